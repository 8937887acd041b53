"""Intervals and tests for the share of hits among weighted rows.

The weight of the hits and that of the misses are each taken as gamma distributed, as by Fay and
Feuer, with one further row on the side that is in doubt. With equal weights, that gives exactly
the Clopper–Pearson interval and the binomial test.
"""

import numpy as np

from .._kernels.types import Floats
from .._libraries import IMPORT_LOCK
from .tallies import Tally, ratio


def share_interval(hits: Tally, misses: Tally, confidence: float) -> Floats:
    """The confidence interval of the share of hits.

    Its low and high end lie along a new last axis, and are NaN where there are no rows.
    """
    tail = (1 - confidence) / 2
    low_hits, low_misses = _least_odds(hits, misses, tail)
    high_misses, high_hits = _least_odds(misses, hits, tail)
    low, high = ratio(low_hits, low_hits + low_misses), ratio(high_hits, high_hits + high_misses)
    has_rows = hits.total + misses.total > 0
    return np.where(has_rows[..., None], np.stack([low, high], axis=-1), np.nan)


def chance_of_so_many(hits: Tally, misses: Tally, shares: Floats, overlap: float) -> Floats:
    """The p-value of at least these hits, if their true share is `shares`.

    `overlap` is how many rows are worth one independent row.
    """
    with IMPORT_LOCK:
        from scipy.special import betainc

    n_hits, hit_weight = hits.as_equal_rows()
    n_misses, miss_weight = misses.with_further_row().as_equal_rows()
    n_hits, n_misses = n_hits / overlap, np.maximum(n_misses - 1, 0) / overlap + 1
    in_rows = ratio(shares * miss_weight, shares * miss_weight + (1 - shares) * hit_weight)
    with np.errstate(invalid="ignore"):
        return np.where(n_hits > 0, betainc(n_hits, n_misses, in_rows), 1)


def _least_odds(hits: Tally, misses: Tally, tail: float) -> tuple[Floats, Floats]:
    """The lower confidence limit of the odds of a hit, as its two terms."""
    with IMPORT_LOCK:
        from scipy.special import betaincinv

    n_hits, hit_weight = hits.as_equal_rows()
    n_misses, miss_weight = misses.with_further_row().as_equal_rows()
    least = np.zeros(n_hits.shape)
    both = (n_hits > 0) & (n_misses > 0)
    is_simple = both & (misses.total == 0)  # most cells of a large table, so spare them the search
    least[is_simple] = tail ** (1 / n_hits[is_simple])
    rest = both & ~is_simple
    least[rest] = betaincinv(n_hits[rest], n_misses[rest], tail)
    return least * hit_weight, (1 - least) * np.where(both, miss_weight, 1)
