"""How often each class gets each action, and the reverse, with intervals."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._display import Span, cell_text
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .corrected_rates import corrected_rates
from .corrected_sample import CorrectedSample, sample_of
from .rows import JudgedRows, members_of, renumbered
from .sample import Interval, Sample
from .shares import share_interval
from .tallies import Tally


class RatesByClass(NamedTuple):
    """A table whose rows add up to 1, and the ends of each interval along a further axis."""

    values: Floats
    intervals: Floats


def rates_by_class(sample: Sample, confidence: float) -> RatesByClass:
    """P(action | class)."""
    if not isinstance(sample, CorrectedSample):
        return _rates(sample.tally, sample.truth, sample.taken, sample.rows, confidence)
    one_group, shape = np.zeros(len(sample.taken), np.intp), (1, len(sample.costs.actions))
    found = [
        _rates_in_class(sample, k, one_group, sample.taken, shape, confidence)
        for k in range(len(sample.costs.classes))
    ]
    return RatesByClass(*map(np.concatenate, zip(*found, strict=True)))


def shares_by_group(
    rows: JudgedRows, k: int | None, groups: Array, n_groups: int, is_hit: Array, confidence: float
) -> RatesByClass:
    """The share of hits in each group, among the rows of class `k` or else among all.

    Rows that all have labels must all be of that class.
    """
    outcomes, shape = is_hit.astype(np.intp), (n_groups, 2)
    if k is None or rows.labelling is None:
        tally = Tally.of_rows(groups, outcomes, shape, rows.repeats, rows.importance)
        found = _rates(tally, groups, outcomes, rows, confidence)
    else:
        found = _rates_in_class(CorrectedSample(rows), k, groups, outcomes, shape, confidence)
    return RatesByClass(found.values[:, 1], found.intervals[:, 1])


def class_share(rows: JudgedRows, k: int, confidence: float) -> tuple[float, Interval]:
    """The share of class `k` in the rows, as the mean of a cost that is 1 for it and else 0."""
    classes = rows.costs.classes
    indicator = CostTable(classes, np.zeros(1), (np.arange(len(classes)) == k)[:, None] * 1.0)
    counted = replace(rows, costs=indicator, taken=np.zeros_like(rows.taken), baseline=None)
    share, interval = sample_of(counted).risk(confidence)
    share, low, high = np.clip([share, *interval], 0, 1).round(12).tolist()
    return share, (low, high)


def _rates(
    tally: Tally, given: Array, outcomes: Array, rows: JudgedRows, confidence: float
) -> RatesByClass:
    """P(outcome | given), where `tally` has a row for each value of `given`."""
    totals = tally.total.sum(axis=1, keepdims=True)
    rates = tally.total / np.where(totals > 0, totals, np.nan)
    found = RatesByClass(rates, share_interval(tally, tally.others(), confidence))
    return _allowing_for_clusters(found, given, outcomes, rows, rows.weights(), confidence)


def _rates_in_class(
    sample: CorrectedSample,
    k: int,
    groups: Array,
    outcomes: Array,
    shape: tuple[int, int],
    confidence: float,
) -> RatesByClass:
    """P(outcome | class `k`, group), where labels may be missing."""
    found = RatesByClass(*corrected_rates(sample, k, groups, outcomes, shape, confidence))
    weights = sample.weights * sample.memberships[:, k]
    return _allowing_for_clusters(found, groups, outcomes, sample.rows, weights, confidence)


def _allowing_for_clusters(
    found: RatesByClass,
    given: Array,
    outcomes: Array,
    rows: JudgedRows,
    weights: Floats,
    confidence: float,
) -> RatesByClass:
    if rows.clusters is None:
        return found
    rates, ends = found.values, found.intervals.copy()
    for k, own in enumerate(members_of(given, len(rates))):
        if weights[own].sum() <= 0:
            continue
        n_rows = float(rows.repeats[own].sum())
        sizes = _effective_sizes(
            outcomes[own], weights[own], rows.clusters[own], rates[k], n_rows, confidence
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

    clusters, weights = renumbered(clusters), weights / weights.sum()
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
    by_action = _rates_by_action(sample, confidence)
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
            precisions.append([precision, float(np.clip(table[k, own[k]] / total, 0, 1)), span])
    return recalls + precisions


def _rates_by_action(sample: Sample, confidence: float) -> RatesByClass:
    """P(class | action), for two classes and two actions."""
    if not isinstance(sample, CorrectedSample):
        return _rates(
            sample.tally.transposed(), sample.taken, sample.truth, sample.rows, confidence
        )
    values, intervals = np.full((2, 2), np.nan), np.full((2, 2, 2), np.nan)
    for action, members in enumerate(members_of(sample.taken, 2)):
        if len(members):
            share, (low, high) = class_share(sample.rows.take(members), 1, confidence)
            values[action], intervals[action] = (
                (1 - share, share),
                ((1 - high, 1 - low), (low, high)),
            )
    return RatesByClass(values, intervals)
