"""The cheapest point on each group's path such that the groups' shares lie in one narrow band."""

from typing import NamedTuple

import numpy as np

from .._kernels.types import Array, Floats

MOST_BANDS = 400  # that are tried for each parity but the last


class Shares(NamedTuple):
    """A share at each point, which falls along a path, and how far apart groups may be.

    A share counts as anything from its floor to its ceiling, which differ only in a group that is
    rounded to whole rows. Both are NaN in a group that has no rows to count.
    """

    floors: Floats
    ceilings: Floats
    width: float

    def take(self, points: Array) -> "Shares":
        return Shares(self.floors[points], self.ceilings[points], self.width)

    def are_inside(self, low: float) -> Array:
        """Whether each point is in the band that starts at `low`."""
        return np.asarray(~((self.ceilings < low) | (self.floors > low + self.width)))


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
    shares, starts = parities[0].take(points), _starts(groups[points])
    # Every group must reach the band, which therefore starts between these two.
    least = np.fmax.reduce(np.minimum.reduceat(shares.floors, starts), initial=0) - shares.width
    most = np.fmin.reduce(np.maximum.reduceat(shares.ceilings, starts), initial=1)
    if least > most:
        return None
    if len(parities) > 1:
        lows = np.arange(max(least, 0), most, max(shares.width / 8, 1 / MOST_BANDS))
        return _cheapest_of_several(np.append(lows, most), points, groups, costs, parities)
    found = _cheapest_low(groups[points], costs[points], shares, least, most)
    if found is None:
        return None
    kept = points[shares.are_inside(found[0])]
    chosen = kept[_least_of_each(groups[kept], costs[kept])]
    return Band(chosen, float(costs[chosen].sum()), *found) if len(chosen) == len(starts) else None


def _cheapest_of_several(
    lows: Floats, points: Array, groups: Array, costs: Floats, parities: list[Shares]
) -> Band | None:
    """Try these bands of the first parity, and inside each the cheapest band of the others.

    The others can only add to what a band costs, so the bands are tried in the order of that cost,
    until one cannot beat the best.
    """
    shares, own_groups, own_costs = parities[0].take(points), groups[points], costs[points]
    n_groups, bounds = len(_starts(own_groups)), np.full(len(lows), np.inf)
    for i, low in enumerate(lows):
        inside = np.flatnonzero(shares.are_inside(low))
        starts = _starts(own_groups[inside])
        if len(starts) == n_groups:
            bounds[i] = np.minimum.reduceat(own_costs[inside], starts).sum()
    best = None
    for i in np.argsort(bounds, kind="stable"):
        if bounds[i] >= (np.inf if best is None else best.cost):
            break
        band = cheapest_band(points[shares.are_inside(lows[i])], groups, costs, parities[1:])
        if band is not None and (best is None or band.cost < best.cost):
            best = band
    return best


def _cheapest_low(
    groups: Array, costs: Floats, shares: Shares, least: float, most: float
) -> tuple[float, float] | None:
    """The start of the cheapest band that every group has a point in, and that of any band.

    A group leaves its own best point only as far as the band pushes it, one step at a time. So a
    band costs the steps that it forces, and running sums give that for all bands at once.
    """
    floors, ceilings, width = shares
    if np.isnan(ceilings).all():
        return 0.0, 0.0
    lows = np.unique(ceilings[(ceilings >= least) & (ceilings <= most)])
    if not len(lows):
        return None
    steps = np.flatnonzero((groups[1:] == groups[:-1]) & ~np.isnan(ceilings[1:]))
    upper, lower, rises = floors[steps], ceilings[steps + 1], np.diff(costs)[steps]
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
    """The position of each group's first point."""
    is_first = np.ones(len(groups), bool)
    is_first[1:] = groups[1:] != groups[:-1]
    return np.flatnonzero(is_first)


def _least_of_each(groups: Array, costs: Floats) -> Array:
    """The position of each group's first point of least cost."""
    starts = _starts(groups)
    least = np.repeat(np.minimum.reduceat(costs, starts), np.diff(starts, append=len(costs)))
    places = np.flatnonzero(costs == least)
    return np.asarray(places[_starts(groups[places])])
