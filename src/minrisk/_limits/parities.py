"""The prices of all the groups of a parity, set at once."""

import numpy as np

from .._kernels.types import Floats
from .bands import Band, Shares, cheapest_band
from .caps import SHARE_ROUNDING, Cap
from .paths import Path
from .priced_risks import PricedRisks

FAR_FROM_IDEAL = 0.02  # in the share at which the groups meet
WORTH_ROUNDING = 0.0025  # of the risk: what an exact band may cost beyond one that rounds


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


def rounding_notes(caps: list[Cap], usage: Floats) -> list[str]:
    """A note if one parity is kept only because some of its groups are rounded to whole rows."""
    shares = {
        cap.group: used / cap.total for cap, used in zip(caps, usage, strict=True) if cap.total
    }
    gap = max(shares.values(), default=0) - min(shares.values(), default=0)
    if gap <= caps[0].fraction + SHARE_ROUNDING:
        return []
    exact = [share for group, share in shares.items() if not caps[group].leeway]
    misses = {g: max(max(exact) - share, share - min(exact)) for g, share in shares.items()}
    furthest = max((g for g in misses if caps[g].leeway), key=misses.__getitem__)
    return [
        f"{caps[0].name} is kept only to within one row in groups that have too few rows to meet "
        f"the others: {caps[furthest].group_name} has a share of {shares[furthest]:.3g}, and the "
        f"large groups have {min(exact):.3g} to {max(exact):.3g}. To close that gap, merge groups"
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
    """The cheapest band on the groups' paths, at the prices of the limits that are not `joined`.

    Tiny groups are rounded only if a band that holds them exactly costs clearly more.
    """
    costs, lengths = _costs(state, paths, joined), [len(path.lows) for path in paths]
    groups = np.repeat(np.arange(len(paths)), lengths)
    exact, rounded, is_usable = [], [], np.ones(len(groups), bool)
    for first in joined:
        caps = state.limits[state.spans[first]]
        by_group = _shares(state, paths, first)
        # A share falls along its path, except where a doubly robust term is negative.
        is_usable &= np.concatenate([~(part > np.minimum.accumulate(part)) for part in by_group])
        shares, leeway = np.concatenate(by_group), np.repeat([cap.leeway for cap in caps], lengths)
        width = max(caps[0].fraction - margin, caps[0].fraction / 2) + SHARE_ROUNDING / 2
        exact.append(Shares(shares, shares, width))
        rounded.append(Shares(shares - leeway, shares + leeway, width))
    points = np.flatnonzero(is_usable)
    band = cheapest_band(points, groups, costs, exact)
    if not any(cap.leeway for first in joined for cap in state.limits[state.spans[first]]):
        return band
    other = cheapest_band(points, groups, costs, rounded)
    if band is None or other is None:
        return band or other
    return other if band.cost - other.cost > WORTH_ROUNDING * state.risk_at_stake() else band


def _costs(state: PricedRisks, paths: list[Path], joined: list[int]) -> Floats:
    """What each point of each path costs beyond the first point of that path."""
    others, costs = state.without(*(state.spans[first] for first in joined)), []
    for j, path in enumerate(paths, joined[0]):
        own, rival = state.contest(j, others)
        weights = 1 if state.row_weights is None else state.row_weights[state.members[j]]
        with np.errstate(invalid="ignore"):  # in rows that cannot switch
            costs.append(path.changes((own - rival) * weights))
    return np.concatenate(costs)


def _shares(state: PricedRisks, paths: list[Path], first: int) -> list[Floats]:
    """For each group, its share at each point, which is NaN if it has no rows to count."""
    span = state.spans[first]
    return [
        path.sums(cap.weights[rows]) / (cap.total or np.nan)
        for cap, path, rows in zip(state.limits[span], paths, state.members[span], strict=True)
    ]
