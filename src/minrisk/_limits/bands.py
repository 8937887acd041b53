"""The cheapest point on each group's path such that the groups' shares lie in one narrow band."""

from typing import NamedTuple

import numpy as np

from .._kernels.types import Array, Floats

MOST_BANDS = 400  # that are tried for each parity but the last


class Shares(NamedTuple):
    """A share at each point, which falls along a path, and how far apart groups may be.

    It is NaN in a group that has no rows to count.
    """

    values: Floats
    width: float


class Band(NamedTuple):
    """The point of each group, and what they cost together.

    `low` is where the band starts, and `ideal_low` where it would if rows could be split.
    """

    points: Array
    cost: float
    low: float
    ideal_low: float


def cheapest_band(
    points: Array, groups: Array, costs: Floats, parities: list[Shares]
) -> Band | None:
    """The cheapest choice among `points`, or None if no band has one. It is exact for one parity.

    The other arrays hold the points of all paths, one group after another.
    """
    values, width = parities[0].values[points], parities[0].width
    starts = _starts(groups[points])
    # Every group must reach the band, which therefore starts between these two.
    least = np.fmax.reduce(np.minimum.reduceat(values, starts), initial=0) - width
    most = np.fmin.reduce(np.maximum.reduceat(values, starts), initial=1)
    if least > most:
        return None

    def inside(low: float) -> Array:
        return np.asarray(points[~((values < low) | (values > low + width))])

    if len(parities) == 1:
        found = _cheapest_low(groups[points], costs[points], Shares(values, width), least, most)
        if found is None:
            return None
        kept = inside(found[0])
        chosen = kept[_least_of_each(groups[kept], costs[kept])]
        is_whole = len(chosen) == len(starts)
        return Band(chosen, float(costs[chosen].sum()), *found) if is_whole else None
    step = max(width / 8, 1 / MOST_BANDS)
    bands = []
    for low in np.append(np.arange(max(least, 0), most, step), most):
        kept = inside(low)
        if len(kept) and len(_starts(groups[kept])) == len(starts):
            bands.append(cheapest_band(kept, groups, costs, parities[1:]))
    return min(filter(None, bands), key=lambda band: band.cost, default=None)


def _cheapest_low(
    groups: Array, costs: Floats, shares: Shares, least: float, most: float
) -> tuple[float, float] | None:
    """The start of the cheapest band that every group has a point in, and that of any band.

    A group leaves its own best point only as far as the band pushes it, one step at a time. So a
    band costs the steps that it forces, and running sums give that for all bands at once.
    """
    values, width = shares
    if np.isnan(values).all():
        return 0.0, 0.0
    lows = np.unique(values[(values >= least) & (values <= most)])
    if not len(lows):
        return None
    steps = np.flatnonzero((groups[1:] == groups[:-1]) & ~np.isnan(values[1:]))
    upper, lower, rises = values[steps], values[steps + 1], np.diff(costs)[steps]
    is_up = steps < _least_of_each(groups, costs)[groups[steps]]
    totals = _sum_below(lower[is_up], -rises[is_up], lows)
    totals += _sum_below(-upper[~is_up], rises[~is_up], -(lows + width))
    # A step that is wider than the band can jump over it.
    is_wide = upper > lower + width
    n_begun = np.sort(lower[is_wide]).searchsorted(lows)
    fits = n_begun == np.sort(upper[is_wide]).searchsorted(lows + width, "right")
    if not fits.any():
        return None
    return float(lows[fits][totals[fits].argmin()]), float(lows[totals.argmin()])


def _sum_below(keys: Floats, amounts: Floats, bounds: Floats) -> Floats:
    """For each bound, the sum of the amounts whose key is less."""
    order = np.argsort(keys)
    return np.asarray(np.append(0, amounts[order].cumsum())[keys[order].searchsorted(bounds)])


def _starts(groups: Array) -> Array:
    return np.flatnonzero(np.diff(groups, prepend=-1))


def _least_of_each(groups: Array, costs: Floats) -> Array:
    """The position of each group's first point of least cost."""
    starts = _starts(groups)
    least = np.repeat(np.minimum.reduceat(costs, starts), np.diff(starts, append=len(costs)))
    places = np.flatnonzero(costs == least)
    return np.asarray(places[_starts(groups[places])])
