"""How strongly a run of periods speaks for a ratio being above a level.

Let x be a row's top less the level times its bottom, S the sum of x, V that of x², and W that of
the expected square of its negative part. For any number z, exp(z − z²/2) is at most 1 + z, plus
0.26 z² if z is negative. So while the mean of x is not above 0, a bettor who stakes λ on each row,
and whose wealth is exp(λS − λ²(V + 0.52 W)/2), cannot expect to gain. By Ville's inequality, the
chance that this wealth ever reaches 1/c is at most c, however often one looks. The evidence is the
log of the wealth at the best stake. A new bet starts in each period, and they all share c.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._evaluation.tallies import ratio
from .._kernels.types import Array, Floats
from .sums import Moments, Sums, all_groups

DOWNSIDE_WEIGHT = 0.52
# The best stake is found afterwards. That is paid for as a choice among this many stakes, each 1.5
# times the last, of which the nearest gets this share of the evidence.
N_STAKES, NEAREST_STAKE = 32, 0.96
HALVINGS = 14


class Clustered(NamedTuple):
    """The sums of squares and products over buckets of clusters, and how many have rows."""

    top_squares: Floats
    products: Floats
    bottom_squares: Floats
    n_filled: Array

    @classmethod
    def of(cls, buckets: Floats) -> Clustered:
        tops, bottoms = buckets
        pairs = (tops, tops), (tops, bottoms), (bottoms, bottoms)
        squares, products, bottom_squares = (np.einsum("...b,...b", *pair) for pair in pairs)
        count = np.count_nonzero((tops != 0) | (bottoms != 0), axis=-1)
        return cls(squares, products, bottom_squares, count)


class PeriodRuns(NamedTuple):
    """For each period, the sums of the run of periods from `starts` to it: (periods, groups)."""

    starts: Array
    rows: Moments
    clusters: Clustered | None

    def needed(self, chance: Any) -> Floats:
        """The evidence that some run ever reaches by luck with at most this chance."""
        shares = (self.starts + 1.0) ** -0.5 - (self.starts + 2.0) ** -0.5  # these add up to 1
        return np.asarray(np.log(N_STAKES / (chance * shares[:, None])) / NEAREST_STAKE)


def runs_of(periods: Sequence[Sums]) -> Iterator[PeriodRuns]:
    """The runs of 1, 2, 3, 4, 6, 8, 12 and so on periods, until they reach back to the first.

    Longer runs are sums of shorter ones. Differences of running totals would lose their digits
    after one huge amount.
    """
    groups, ends = all_groups(periods), np.arange(len(periods))
    aligned = [sums.for_groups(groups) for sums in periods]
    parts = [np.stack([sums.table for sums in aligned], axis=1)]
    if aligned[0].buckets is not None:
        parts.append(np.stack([np.asarray(sums.buckets) for sums in aligned], axis=1))

    def as_runs(parts: list[Floats], length: int) -> PeriodRuns:
        clusters = Clustered.of(parts[1]) if len(parts) > 1 else None
        return PeriodRuns(np.maximum(ends - length + 1, 0), Moments(*parts[0]), clusters)

    length = 1
    yield as_runs(parts, length)
    while length < len(periods):
        doubled = [_joined(part, part, length) for part in parts]
        yield as_runs(doubled, 2 * length)
        if 2 * length < len(periods):
            tripled = [_joined(*pair, 2 * length) for pair in zip(doubled, parts, strict=True)]
            yield as_runs(tripled, 3 * length)
        parts, length = doubled, 2 * length


def _joined(later: Floats, earlier: Floats, length: int) -> Floats:
    """The runs `later`, which have this length, each with the run that ends just before it."""
    joined = later.copy()
    joined[:, length:] += earlier[:, :-length]
    return joined


def _squares(sums: Moments | Clustered, level: Any) -> Floats:
    """The sum of (top − level × bottom)²."""
    squares = sums.top_squares - 2 * level * sums.products + level**2 * sums.bottom_squares
    return np.asarray(np.maximum(squares, 0))


def evidence(runs: PeriodRuns, level: Any, downside: Any = 0, allowance: Any = 0) -> Floats:
    """The evidence that each run's ratio is above `level`.

    With clusters it is the lesser of that from the rows, which sees rare events, and that from the
    clusters. `downside` is what W has beyond the rows' own, and `allowance` is taken off the
    clusters' S.
    """
    rows = runs.rows
    excess = np.maximum(rows.top - level * rows.bottom, 0)
    variance = _squares(rows, level) + DOWNSIDE_WEIGHT * (rows.downside + downside)
    by_row: Floats = ratio(excess, 2 * variance) * excess
    if (clusters := runs.clusters) is None:
        return by_row
    return np.asarray(np.minimum(by_row, _cluster_evidence(clusters, level, excess - allowance)))


def _cluster_evidence(clusters: Clustered, level: Any, excess: Floats) -> Floats:
    """Chernoff's bound on the chance of this excess, if each cluster's sign were a coin toss.

    A cluster counts for one toss at most. A t-test would take three equal days as proof.
    """
    lean = ratio(excess, np.sqrt(clusters.n_filled * _squares(clusters, level))).clip(0, 1 - 1e-9)
    each = ((1 + lean) * np.log1p(lean) + (1 - lean) * np.log1p(-lean)) / 2
    return np.asarray(clusters.n_filled * each)


def share_evidence(runs: PeriodRuns, level: Any, allowance: Any = 0) -> Floats:
    """The same for a share, whose W is greatest if every row counts in full or not at all."""
    level = np.clip(level, 0, 1)
    downside = level**2 * (1 - level) * runs.rows.bottom_squares
    return np.where(level < 1, evidence(runs, level, downside, allowance), 0)


def least_share(runs: PeriodRuns, needed: Any) -> Floats:
    """The highest level for which there is the evidence `needed` that the share is above it."""
    high = ratio(runs.rows.top, runs.rows.bottom).clip(0, 1)
    low = np.zeros(high.shape)
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        is_above = share_evidence(runs, middle) >= needed
        low, high = np.where(is_above, middle, low), np.where(is_above, high, middle)
    return low


def reference_allowance(runs: PeriodRuns, n_reference: float, chance: float) -> Floats | float:
    """What the reference's error may add to S, if it has clusters that differ as these do."""
    if runs.clusters is None:
        return 0.0
    spread = _squares(runs.clusters, ratio(runs.rows.top, runs.rows.bottom))
    return np.asarray(np.sqrt(-2 * math.log(chance) * spread * runs.rows.bottom / n_reference))
