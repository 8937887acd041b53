"""The prices of all the groups of a parity, set at once."""

import numpy as np

from .._kernels.types import Array, Floats
from .bands import Band, Shares, cheapest_band
from .caps import SHARE_ROUNDING
from .paths import Path
from .priced_risks import PricedRisks

FAR_FROM_IDEAL = 0.02  # in the share at which the groups meet


def parity_prices(
    state: PricedRisks, first: int, joined: list[int], margin: float
) -> Floats | None:
    """All prices, with those of one parity set for its cheapest band. None if it has no band.

    Args:
        first: The parity's first cap.
        joined: The first caps of the parities that the band must keep, this one's among them.
        margin: By how much to narrow the band, if a narrower one exists.
    """
    paths = _paths(state, first)
    band = _band(state, paths, joined, margin)
    if band is None and margin:
        band = _band(state, paths, joined, 0)
    if band is None:
        return None
    prices, n_before = state.prices.copy(), 0
    for j, (path, point) in enumerate(zip(paths, band.points, strict=True), first):
        prices[j] = path.price_at(point - n_before, prices[j], state.scale)
        n_before += len(path.lows)
    return prices


def siblings_of(state: PricedRisks, first: int) -> list[int]:
    """The parities on the same actions and groups as a limit, as in equalised odds."""
    limit = state.limits[first]
    return [
        j
        for j in state.firsts
        if state.is_parity[j]
        and state.is_parity[first]
        and state.limits[j].actions == limit.actions
        and np.array_equal(np.asarray(state.limits[j].groups), np.asarray(limit.groups))
    ]


def coarse_group_notes(state: PricedRisks, first: int) -> list[str]:
    """A note if the groups meet far from the cheapest share, because one of them cannot have it."""
    span, paths = state.spans[first], _paths(state, first)
    band = _band(state, paths, [first], 0)
    if band is None or abs(band.low - band.ideal_low) <= FAR_FROM_IDEAL:
        return []
    widest_steps = {
        cap.group_name: -np.diff(path.sums(cap.weights[rows])).min(initial=0) / cap.total
        for cap, path, rows in zip(state.limits[span], paths, state.members[span], strict=True)
        if cap.total
    }
    coarsest = max(widest_steps, key=widest_steps.__getitem__)
    return [
        f"{state.limits[first].name} holds at shares from {band.low:.3g}, where "
        f"{band.ideal_low:.3g} would cost less: groups such as {coarsest} have too few rows, or "
        "too many that tie. Merge small groups, or raise within"
    ]


def _paths(state: PricedRisks, first: int) -> list[Path]:
    span = state.spans[first]
    others = state.without(span)
    return [state.path(j, others) for j in range(span.start, span.stop)]


def _band(state: PricedRisks, paths: list[Path], joined: list[int], margin: float) -> Band | None:
    """The cheapest band on the groups' paths, at the prices of the limits that are not `joined`."""
    others, costs = state.without(*(state.spans[first] for first in joined)), []
    for j, path in enumerate(paths, joined[0]):
        own, rival = state.contest(j, others)
        weights = 1 if state.row_weights is None else state.row_weights[state.members[j]]
        with np.errstate(invalid="ignore"):  # in rows that cannot switch
            costs.append(path.changes((own - rival) * weights))
    groups = np.repeat(np.arange(len(paths)), [len(path.lows) for path in paths])
    parities = [_shares(state, paths, first, margin) for first in joined]
    is_usable = np.logical_and.reduce([_are_new_lows(shares.values, paths) for shares in parities])
    return cheapest_band(np.flatnonzero(is_usable), groups, np.concatenate(costs), parities)


def _are_new_lows(values: Floats, paths: list[Path]) -> Array:
    """The points at which a share is its least so far. All are, unless weights are negative."""
    parts = np.split(values, np.cumsum([len(path.lows) for path in paths])[:-1])
    return np.concatenate([~(part > np.minimum.accumulate(part)) for part in parts])


def _shares(state: PricedRisks, paths: list[Path], first: int, margin: float) -> Shares:
    span, within = state.spans[first], state.limits[first].fraction
    values = [
        path.sums(cap.weights[rows]) / (cap.total or np.nan)  # NaN in a group with no rows to count
        for cap, path, rows in zip(state.limits[span], paths, state.members[span], strict=True)
    ]
    return Shares(np.concatenate(values), max(within - margin, within / 2) + SHARE_ROUNDING / 2)
