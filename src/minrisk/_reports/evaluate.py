"""What a model's decisions cost on labelled rows, and how sure that figure is."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._decision.classes import Clues, find_positive
from .._decision.cost import as_cost
from .._decision.limits import read_confidence
from .._decision.proba import read_proba
from .._decision.risks import check_has_weight, costs_for_labels, place_actions, place_classes
from .._inputs.alignment import check_aligned
from .._inputs.arrays import check_length
from .._inputs.labels import label_array, read_target, read_vector
from .._inputs.sizes import check_memory
from .._inputs.weights import read_row_weights
from .._kernels.threads import map_items
from .._kernels.types import Array, Floats
from .calibration_test import find_misfit
from .rates import diagnostics, rates_of
from .recalibration import recalibrated_risk
from .report import Report, cells_to_show
from .sample import Sample
from .scores import scores_of


def evaluate(
    y_true: Any,
    proba: Any,
    cost: Any = None,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: Any = None,
    sample_weight: Any = None,
    repeats: Any = None,
    baseline: Any = None,
    confidence: float = 0.95,
    decisions: Any = None,
    clusters: Any = None,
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

    >>> report = minrisk.evaluate([0, 0, 1, 1], [0.1, 0.3, 0.4, 0.9], [[0, 1], [5, 0]])
    >>> report.risk, report.constant_risk
    (0.25, 0.5)
    """
    confidence = read_confidence(confidence)
    check_aligned(
        y_true=y_true,
        proba=proba,
        cost=cost,
        sample_weight=sample_weight,
        repeats=repeats,
        baseline=baseline,
        decisions=decisions,
        clusters=clusters,
    )
    row_weights = read_row_weights(
        sample_weight, repeats, len(read_vector(y_true, "y_true").values)
    )
    is_weighted = sample_weight is not None or repeats is not None
    target = read_target(y_true, row_weights.effective() if is_weighted else None, None, "y_true")
    n_rows, given = len(target.codes), None
    if proba is not None:
        given = read_proba(proba, cost, classes, positive, priors=[priors], target=target)
    elif decisions is None:
        raise ValueError("proba may be None only if decisions are given")
    check_has_weight(target.weights, n_rows)
    if given:
        costs = given.costs
    else:
        costs = costs_for_labels(as_cost(cost), target, decisions, classes, priors)
    costs.check_rows(n_rows)
    truth, weights = place_classes(target, costs, priors)
    taken = None if decisions is None else place_actions(decisions, costs, n_rows, weights=weights)
    choices = given.choices() if given and taken is None else np.asarray(taken)
    promised = given.mean_risk(taken, weights) if given else None
    if isinstance(baseline, str | bytes | int | float | np.generic):
        baseline = label_array([baseline]).repeat(n_rows)
    others = None if baseline is None else place_actions(baseline, costs, n_rows, "baseline")
    rows: Array | slice = slice(None)
    counts = np.ones(n_rows) if target.weights is None else target.weights.astype(np.float64)
    total = row_weights.repeats.sum()
    factors = _class_factors(truth, counts, weights, len(costs.classes), priors is not None)
    if weights is not None and not weights.all():  # such a row is absent, even if it costs inf
        rows = np.flatnonzero(weights)
        costs, others = costs.take(rows), None if others is None else others[rows]
        truth, counts, choices = truth[rows], counts[rows], choices[rows]
    groups = None if clusters is None else _read_clusters(clusters, n_rows, rows)

    check_memory(
        8 * len(costs.classes) * len(costs.actions), "The report counts each class by action"
    )
    sample = Sample(costs, truth, choices, others, counts, factors, priors is not None, groups)
    risk, interval = sample.risk(confidence)
    gain, gain_interval = sample.gain(confidence)
    constants, misfit, regret = sample.constant_risks(), None, None
    shape, scores = (len(costs.classes), len(costs.actions)), dict[str, Any]()
    rates, rate_intervals = rates_of(sample.truth, sample.taken, shape, sample, confidence)
    if given is None:
        place = find_positive(costs.classes, Clues(as_cost(cost), None, positive))
    else:
        place = given.positive
        matrix, reweighing = given.matrix()[rows], None if priors is None else factors

        def find_regret() -> float | None:
            if decisions is not None:
                return None
            if risk == np.inf:
                return risk
            saved = risk - recalibrated_risk(matrix, costs, truth, counts, factors)
            return saved if saved > 1e-12 * abs(risk) else 0.0

        tasks: list[Callable[[], Any]] = [
            find_regret,
            partial(find_misfit, matrix, truth, counts, reweighing, place, 1 - confidence, groups),
            lambda: scores_of(matrix, truth, counts * factors.take(truth), place),
        ]
        regret, misfit, scores = map_items(operator.call, tasks, 50 * len(truth))
    confusion = sample.confusion(None if priors is None and sample_weight is None else total)
    return Report(
        risk=risk,
        interval=interval,
        confidence=confidence,
        promised_risk=promised,
        constant_risk=float(constants.min()),
        calibration_regret=regret,
        confusion=confusion,
        classes=costs.classes.copy(),
        actions=costs.actions.copy(),
        gain=gain,
        gain_interval=gain_interval,
        n_rows=int(total) if total.is_integer() else float(total),
        rates=rates,
        rate_intervals=rate_intervals,
        **scores,
        _cost_cells=cells_to_show(costs),
        _is_reweighed=priors is not None,
        _diagnostics=diagnostics(
            sample, (rates, rate_intervals), place, priors is not None, confidence
        ),
        _constant_action=costs.actions.tolist()[int(np.argmin(constants))],
        _misfit=misfit and (*misfit,),
    )


def _read_clusters(clusters: Any, n_rows: int, rows: Array | slice) -> Array:
    """For the rows that have weight, codes from 0."""
    codes = read_vector(clusters, "clusters").factorized()[0]
    check_length("clusters", len(codes), n_rows)
    if codes.min() < 0:
        raise ValueError(f"clusters has a missing label (None or NaN) in row {codes.argmin()}")
    present, codes = np.unique(codes[rows], return_inverse=True)
    if len(present) < 2:
        raise ValueError("clusters has only one cluster, which says nothing of how they vary")
    return codes


def _class_factors(
    truth: Array, counts: Floats, weights: Array | None, n_classes: int, has_priors: bool
) -> Floats:
    """What turns the count of a row of each class into its share of the population."""
    if not has_priors:
        return np.full(n_classes, 1 / counts.sum())
    due, drawn = (np.bincount(truth, values, n_classes) for values in (weights, counts))
    return np.asarray(due / due.sum() / np.where(drawn > 0, drawn, 1))
