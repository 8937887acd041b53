"""How often each class gets each action, and the reverse, with intervals."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._display import Span, cell_text
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .sample import Sample
from .shares import share_interval
from .tallies import Tally


class RatesByClass(NamedTuple):
    """A table whose rows add up to 1, and the ends of each interval along a further axis."""

    values: Floats
    intervals: Floats


def rates_by_class(sample: Sample, confidence: float) -> RatesByClass:
    """P(action | class)."""
    return _rates(sample.tally, sample.truth, sample.taken, sample, confidence)


def _rates(
    tally: Tally, given: Array, outcomes: Array, sample: Sample, confidence: float
) -> RatesByClass:
    """P(outcome | given), where `tally` has a row for each value of `given`."""
    totals = tally.total.sum(axis=1, keepdims=True)
    rates = tally.total / np.where(totals > 0, totals, np.nan)
    ends = share_interval(tally, tally.others(), confidence)
    if sample.clusters is None:
        return RatesByClass(rates, ends)
    for k in np.flatnonzero(totals):
        own = given == k
        n_rows = float(sample.repeats[own].sum())
        sizes = _effective_sizes(
            outcomes[own], sample.weights[own], sample.clusters[own], rates[k], n_rows, confidence
        )
        hits, misses = Tally.of_counts(rates[k] * sizes), Tally.of_counts((1 - rates[k]) * sizes)
        low, high = share_interval(hits, misses, confidence).T
        ends[k, :, 0], ends[k, :, 1] = np.fmin(ends[k, :, 0], low), np.fmax(ends[k, :, 1], high)
    return RatesByClass(rates, ends)


def _effective_sizes(
    outcomes: Array,
    weights: Floats,
    clusters: Array,
    rates: Floats,
    n_rows: float,
    confidence: float,
) -> Floats:
    """How many independent rows the clusters are worth for each rate, as by Korn and Graubard.

    A rate of 0 or 1 shows no spread, so there each cluster counts as one row.
    """
    with IMPORT_LOCK:
        from scipy.special import stdtrit

    clusters, weights = np.unique(clusters, return_inverse=True)[1], weights / weights.sum()
    shares = np.bincount(clusters, weights)
    if len(shares) == 1:
        return np.ones_like(rates)
    n_equal = 1 / float(shares @ shares)
    sizes, rest = np.full_like(rates, n_equal), np.maximum(1 - shares, 1e-12)
    quantiles = stdtrit(np.maximum([n_rows - 1, n_equal - 1], 1), (1 + confidence) / 2)
    for a in np.flatnonzero((rates > 0) & (rates < 1)):
        pulls = np.bincount(clusters, weights * ((outcomes == a) - rates[a])) / rest
        variance = pulls.var() * (len(shares) - 1) * (quantiles[1] / quantiles[0]) ** 2
        sizes[a] = rates[a] * (1 - rates[a]) / max(variance, 1e-300)
    return np.asarray(np.minimum(sizes, n_rows))


def mean_costs(costs: CostTable, truth: Array, shares: Floats) -> Floats:
    """The cost matrix, with each per-row cell averaged over the rows of its class, or else all."""
    matrix: Floats = costs.matrix.copy()
    for vector in costs.vectors:
        is_of_class = truth == vector.true_class
        own = is_of_class if is_of_class.any() else slice(None)
        mean = np.average(vector.values[own], weights=shares[own])
        matrix[vector.true_class, vector.action] += mean
    return matrix


def diagnostics(
    sample: Sample, by_class: RatesByClass, positive: int | None, confidence: float
) -> list[list[Any]]:
    """Sensitivity, specificity and the predictive values, each as a name, a rate and an interval.

    There are none unless there are two classes, each with an action of its own. Without a
    `positive` class, the same rates go by their formulas alone.
    """
    classes, actions = sample.costs.classes.tolist(), sample.costs.actions.tolist()
    if not len(classes) == len(actions) == 2:
        return []
    if set(classes) == set(actions):
        own = [actions.index(label) for label in classes]
    else:
        own = mean_costs(sample.costs, sample.truth, sample.shares).argmin(axis=1).tolist()
    if own[0] == own[1]:
        return []
    by_action = _rates(sample.tally.transposed(), sample.taken, sample.truth, sample, confidence)
    table, recalls, precisions = sample.confusion(1.0), [], []
    for k in (0, 1) if positive is None else (positive, 1 - positive):
        label, decision = cell_text(classes[k]), f"decide {cell_text(actions[own[k]])}"
        recall, precision = f"P({decision} | {label})", f"P({label} | {decision})"
        if positive is not None:
            recall = f"sensitivity, {recall}" if k == positive else f"specificity, {recall}"
            precision = (
                "positive predictive value" if k == positive else "negative predictive value"
            )
        if not np.isnan(rate := float(by_class.values[k, own[k]])):
            recalls.append([recall, rate, Span(*by_class.intervals[k, own[k]].tolist())])
        if total := table[:, own[k]].sum():  # priors change these, so they have no such interval
            span = "" if sample.has_priors else Span(*by_action.intervals[own[k], k].tolist())
            precisions.append([precision, float(table[k, own[k]] / total), span])
    return recalls + precisions
