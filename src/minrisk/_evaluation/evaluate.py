"""What a model's decisions cost on labelled rows, and how sure that figure is."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._costs.cost import as_cost
from .._costs.forms import has_usual_positive
from .._costs.table import CostTable
from .._costs.types import CostLike
from .._decision.classes import Clues, find_positive
from .._decision.proba import read_proba
from .._decision.risks import check_has_weight, costs_for_labels, place_actions, place_classes
from .._inputs.alignment import check_aligned
from .._inputs.arrays import check_length
from .._inputs.labels import Target, label_array, read_target, read_vector
from .._inputs.options import PriorsLike
from .._inputs.sizes import check_memory
from .._inputs.weights import RowWeights, read_row_weights
from .._kernels.threads import map_items
from .._kernels.types import Array, Floats
from .._limits.caps import read_confidence
from .calibration_test import find_misfit
from .rates import diagnostics, rates_by_class
from .recalibration import recalibrated_risk
from .report import Report, cells_to_show
from .sample import JudgedRows, Sample
from .scores import scores_of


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
    target, row_weights = _read_target(y_true, sample_weight, repeats)
    n_rows, given = len(target.codes), None
    if proba is not None:
        given = read_proba(proba, cost, classes, positive, priors=[priors], target=target)
    elif decisions is None:
        raise ValueError("proba may be None only if decisions are given")
    check_has_weight(target.weights, n_rows)
    if given is None:
        costs = costs_for_labels(as_cost(cost), target, decisions, classes, priors)
    else:
        costs = given.costs
    costs.check_rows(n_rows)
    truth, weights = place_classes(target, costs, priors)
    taken = None if decisions is None else place_actions(decisions, costs, n_rows, weights=weights)
    choices = given.choices() if given and taken is None else np.asarray(taken)
    promised = given.mean_risk(taken, weights) if given else None
    # A row without weight is absent, even if it costs inf.
    kept = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
    rows = JudgedRows(
        costs=costs.take(kept),
        truth=truth[kept],
        taken=choices[kept],
        baseline=None
        if baseline is None
        else _read_baseline(baseline, costs, n_rows, weights)[kept],
        repeats=row_weights.repeats[kept],
        importance=None if sample_weight is None else _unless_equal(row_weights.importance[kept]),
        clusters=None if clusters is None else _read_clusters(clusters, n_rows, kept),
        priors=None if priors is None else np.bincount(truth, weights, len(costs.classes)),
    )
    place = _known_positive(costs.classes, Clues(as_cost(cost), None, positive))
    report = _judge_decisions(rows, float(row_weights.repeats.sum()), place, confidence)
    if given is None:
        return report
    risk = report.risk if decisions is None else None
    found = _judge_probabilities(given.matrix()[kept], rows, given.positive, risk, confidence)
    return replace(report, promised_risk=promised, **found)


def _judge_decisions(
    rows: JudgedRows, n_rows: float, positive: int | None, confidence: float
) -> Report:
    """The part of the report that needs no probabilities."""
    costs = rows.costs
    check_memory(
        8 * len(costs.classes) * len(costs.actions), "The report counts each class by action"
    )
    sample = Sample(rows)
    risk, interval = sample.risk(confidence)
    gain, gain_interval = sample.gain(confidence)
    constants, rates = sample.constant_risks(), rates_by_class(sample, confidence)
    return Report(
        risk=risk,
        interval=interval,
        confidence=confidence,
        promised_risk=None,
        constant_risk=float(constants.min()),
        calibration_regret=None,
        confusion=sample.confusion(n_rows),
        classes=costs.classes.copy(),
        actions=costs.actions.copy(),
        gain=gain,
        gain_interval=gain_interval,
        n_rows=int(n_rows) if n_rows.is_integer() else n_rows,
        rates=rates.values,
        rate_intervals=rates.intervals,
        _cost_cells=cells_to_show(costs),
        _is_reweighed=rows.has_priors,
        _is_weighted=rows.importance is not None,
        _diagnostics=diagnostics(sample, rates, positive, confidence),
        _constant_action=costs.actions.tolist()[int(np.argmin(constants))],
    )


def _judge_probabilities(
    proba: Floats, rows: JudgedRows, positive: int, risk: float | None, confidence: float
) -> dict[str, Any]:
    """The scores, the regret and the misfit, by their names in `Report`.

    `risk` is that of the probabilities' own decisions, or None if others were judged.
    """
    tasks: list[Callable[[], Any]] = [
        partial(_calibration_regret, proba, rows, risk),
        partial(find_misfit, proba, rows, positive, 1 - confidence),
        lambda: scores_of(proba, rows.truth, rows.shares(), positive),
    ]
    regret, misfit, scores = map_items(operator.call, tasks, 50 * len(proba))
    return {"calibration_regret": regret, "_misfit": misfit and tuple(misfit), **scores}


def _calibration_regret(proba: Floats, rows: JudgedRows, risk: float | None) -> float | None:
    if risk is None or risk == np.inf:
        return risk
    saved = risk - recalibrated_risk(proba, rows)
    return saved if saved > 1e-12 * abs(risk) else 0.0


def _read_target(y_true: Any, sample_weight: Any, repeats: Any) -> tuple[Target, RowWeights]:
    """The classes of the rows, weighted by both arguments, and those two apart."""
    if sample_weight is None and repeats is None:
        target = read_target(y_true, None, None, "y_true")
        ones = np.ones(len(target.codes))
        return target, RowWeights(ones, ones)
    weights = read_row_weights(sample_weight, repeats, len(read_vector(y_true, "y_true").values))
    if len(weights.repeats) and not weights.repeats.any() and repeats is not None:
        name = "repeats" if sample_weight is None else "repeats or sample_weight"
        raise ValueError(f"{name} is zero for every row")
    return read_target(y_true, weights.total(), None, "y_true"), weights


def _known_positive(classes: Array, clues: Clues) -> int | None:
    """The position of the positive class, or None if it would be a guess."""
    if clues.named_positive() is None and not has_usual_positive(classes.tolist()):
        return None
    return find_positive(classes, clues)


def _unless_equal(importance: Floats) -> Floats | None:
    return None if importance.min() == importance.max() else importance


def _read_baseline(baseline: Any, costs: CostTable, n_rows: int, weights: Array | None) -> Array:
    """The position of the baseline's action in each row."""
    if isinstance(baseline, str | bytes | int | float | np.generic):
        baseline = label_array([baseline]).repeat(n_rows)
    return place_actions(baseline, costs, n_rows, "baseline", weights)


def _read_clusters(clusters: Any, n_rows: int, rows: Array | slice) -> Array:
    """Number the clusters from 0, for the rows that have weight."""
    codes = read_vector(clusters, "clusters").factorized()[0]
    check_length("clusters", len(codes), n_rows)
    if codes.min() < 0:
        raise ValueError(f"clusters has a missing label (None or NaN) in row {codes.argmin()}")
    present, codes = np.unique(codes[rows], return_inverse=True)
    if len(present) < 2:
        raise ValueError("clusters has only one cluster, which says nothing of how they vary")
    return codes
