"""A test of whether classes occur as often as their probabilities say.

The rows are grouped by each class's probability, in fixed bins and in every run of bins from either
end. A count of unequal chances has lighter tails than the binomial with their mean, so binomial
tails with Bonferroni's correction keep the level at any sample size.

That fails where weights differ, since one heavy miss can claim more than all the hits. There the
test is whether the hits' weighted errors, 1 − p, balance those of the misses, p. Its level is
approximate.
"""

from typing import NamedTuple

import numpy as np

from .._formula import Coding
from .._kernels import isa, statistics
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .rows import JudgedRows
from .shares import chance_of_so_many
from .tallies import Tally, ratio

EDGES = np.array([0, 0.001, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99, 0.999, 1])
_N_BINS = len(EDGES) - 1
_RUNS = [(0, _N_BINS), *((i, i + 1) for i in range(1, _N_BINS - 1))]
_RUNS += [run for i in range(1, _N_BINS) for run in ((0, i), (i, _N_BINS))]
_IS_IN_RUN = np.array([[start <= i < stop for start, stop in _RUNS] for i in range(_N_BINS)], float)


class Misfit(NamedTuple):
    """The group of rows that fits worst: its class's position, and the claimed and true shares."""

    position: int
    n_rows: float
    claimed: float
    observed: float


def find_misfit(proba: Floats, rows: JudgedRows, positive: int, level: float) -> Misfit | None:
    """The run that fits worst, if chance does not explain it at this `level`."""
    n_classes, weights = proba.shape[1], rows.weights()
    sampled, shares = proba, weights
    if rows.has_priors:  # a class that was oversampled is that much likelier in the sample
        factors = rows.class_factors()
        sampled = proba / np.where(factors > 0, factors * weights.sum(), 1)
        sampled /= (sampled @ np.ones(n_classes))[:, None]
        shares = weights * factors[rows.truth]
    classes = [positive] if n_classes == 2 else range(n_classes)
    bar = level / (2 * len(_RUNS) * len(classes))
    worst, least = None, bar
    for k in classes:
        bins = _Bins(proba[:, k], rows.truth == k)
        if rows.importance is None:
            misses, hits = map(Tally.of_counts, bins.by_run(weights))
            expected = bins.by_run(weights * sampled[:, k]).sum(axis=0)
            chances = ratio(expected, hits.total + misses.total).clip(0, 1)
        else:
            misses, hits = bins.errors(rows.repeats, rows.importance, sampled[:, k])
            chances = np.full(len(_RUNS), 0.5)
        overlap = _overlap(rows, bins.is_hit, sampled[:, k], bar)
        tails = np.minimum(
            chance_of_so_many(hits, misses, chances, overlap),
            chance_of_so_many(misses, hits, 1 - chances, overlap),
        )
        if tails.min() < least:
            run, least = int(tails.argmin()), tails.min()
            sides = bins.by_run(shares)[:, run]
            claimed = bins.by_run(shares * proba[:, k])[:, run].sum() / sides.sum()
            n_rows = bins.by_run(rows.repeats)[:, run].sum()
            worst = Misfit(k, float(n_rows), float(claimed), float(sides[1] / sides.sum()))
    return worst


class _Bins(NamedTuple):
    """Rows by their probability of one class, and by whether they have that class."""

    chances: Floats
    is_hit: Array

    def by_bin(self, values: Floats) -> Floats:
        """The sums of `values` over the misses and over the hits, as (2, bins)."""
        labels = isa.loops.Labels(self.is_hit, values, 2)
        totals = statistics.count_cells([self.chances], labels, [Coding(0, EDGES[1:-1], False)])
        return np.asarray(totals[:_N_BINS].T)

    def by_run(self, values: Floats) -> Floats:
        return np.asarray(self.by_bin(values) @ _IS_IN_RUN)

    def errors(self, repeats: Floats, importance: Floats, claimed: Floats) -> tuple[Tally, Tally]:
        """The weighted errors of the misses and of the hits in each run."""
        weights = repeats * importance
        totals = self.by_bin(weights)
        bins = Tally.of_sums(self.by_bin(repeats), totals, self.by_bin(weights * importance))
        mean_claim = ratio(self.by_bin(weights * claimed).sum(axis=0), totals.sum(axis=0))
        further = bins.further * np.array([mean_claim, 1 - mean_claim]) * totals.any(axis=0)
        errors = importance * np.abs(self.is_hit - claimed)
        runs = Tally(
            self.by_run(repeats * errors),
            self.by_run(repeats * errors**2),
            (further[:, :, None] * _IS_IN_RUN).max(axis=1),
        )
        return runs.part(0), runs.part(1)


def _overlap(rows: JudgedRows, is_hit: Array, chances: Floats, bar: float) -> float:
    """How many rows of a cluster are worth one independent row."""
    if rows.clusters is None:
        return 1.0
    with IMPORT_LOCK:
        from scipy.special import ndtri, stdtrit

    weights, errors = rows.weights(), is_hit - chances
    gaps = np.bincount(rows.clusters, weights * errors)
    expected = float(weights @ (chances * (1 - chances)))
    if rows.importance is not None:
        expected *= float(ratio((weights * rows.importance) @ errors**2, weights @ errors**2))
    overlap = max(len(gaps) * gaps.var(ddof=1) / max(expected, 1e-300), 1)
    return float(overlap * (stdtrit(len(gaps) - 1, bar) / ndtri(bar)) ** 2)
