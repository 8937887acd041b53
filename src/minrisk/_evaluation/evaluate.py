"""What a model's decisions cost on labelled rows, and how sure that figure is."""

from typing import Any

from .._costs.cost import as_cost
from .._costs.forms import has_usual_positive
from .._costs.types import CostLike
from .._decision.classes import Clues, find_positive
from .._decision.proba import read_proba
from .._decision.risks import costs_for_labels, place_actions
from .._inputs.alignment import check_aligned
from .._inputs.options import PriorsLike
from .._kernels.types import Array
from .._limits.caps import read_confidence
from .judging import Judge
from .reading import Placed, judged_rows, read_observed
from .report import Report, cells_to_show
from .segments import read_segments


def evaluate(
    y_true: Any,
    proba: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: PriorsLike | None = None,
    sample_weight: Any = None,
    repeats: Any = None,
    baseline: Any = None,
    confidence: float = 0.95,
    decisions: Any = None,
    clusters: Any = None,
    propensity: Any = None,
    by: Any = None,
) -> Report:
    """Judge the decisions of `decide(proba, cost)` on rows that the model was not trained on.

    Args:
        y_true: The class of each row.
        proba, cost, classes, positive: As in `decide`. `y_true` names the classes too, and
            `positive` is also the class of the sensitivity.
        priors: Reweigh the rows so that the classes have these shares. `proba` is used as it is,
            so it should already be under these priors.
        sample_weight: How much each row matters. Scaling all the weights changes nothing.
        repeats: How many times each row was observed, as in a table of counts.
        baseline: Another rule's action for each row, or one for all, to measure the gain over.
        confidence: The probability with which each interval should cover the truth.
        decisions: An action for each row, to judge instead. Then `proba` may be None.
        clusters: A label for each row, shared by rows that are not independent, as of one day.
        propensity: The chance that each row had of getting its label. Then `y_true` is None or NaN
            where it got none, and every figure is corrected for those rows.
        by: A label for each row, such as its region. The report's `segments` then has a report
            for each group.

    >>> report = minrisk.evaluate([0, 0, 1, 1], [0.1, 0.3, 0.4, 0.9], [[0, 1], [5, 0]])
    >>> report.risk, report.constant_risk
    (0.25, 0.5)
    """
    confidence = read_confidence(confidence)
    by_row = {
        "sample_weight": sample_weight,
        "repeats": repeats,
        "clusters": clusters,
        "propensity": propensity,
    }
    check_aligned(
        y_true=y_true,
        proba=proba,
        cost=cost,
        baseline=baseline,
        decisions=decisions,
        by=by,
        **by_row,
    )
    if proba is None and decisions is None:
        raise ValueError("proba may be None only if decisions are given")
    observed, given = read_observed(y_true, "y_true", None, **by_row), None
    n_rows, target = observed.n_rows, observed.target
    if proba is None:
        named = target._replace(weights=observed.totals)  # rows without a label name actions too
        costs = costs_for_labels(as_cost(cost), named, decisions, classes, priors)
    else:
        given = read_proba(proba, cost, classes, positive, priors=[priors], target=target)
        costs = given.costs
    costs.check_rows(n_rows)
    placed = Placed.of(observed, costs, priors)
    if given is not None and decisions is None:
        taken = given.choices()
    else:
        taken = place_actions(decisions, costs, n_rows, weights=placed.weights)
    matrix, kept = None if given is None else given.matrix(), placed.kept()
    rows = judged_rows(observed, placed, costs, taken, baseline, matrix)
    segments = None if by is None else read_segments(by, n_rows, kept)
    clues = Clues(as_cost(cost), None, positive)
    judge = Judge(
        confidence=confidence,
        positive=find_positive(costs.classes, clues) if given is None else given.positive,
        names_positive=names_positive(costs.classes, clues),
        follows_proba=decisions is None,
        cost_cells=cells_to_show(costs),
    )
    n_counted = float(observed.weights.repeats.sum())
    return judge.report(rows, None if matrix is None else matrix[kept], n_counted, None, segments)


def names_positive(classes: Array, clues: Clues) -> bool:
    """Whether the positive class is known, and would not be a guess."""
    return clues.named_positive() is not None or has_usual_positive(classes.tolist())
