"""A limit counted on some rows: its caps, and the shares that decisions reach."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._inputs.categories import find_categories
from .._inputs.messages import show, show_all
from .._inputs.picking import Picker
from .._kernels.types import Array, Floats
from .caps import Cap, Kind, usage_of, with_leeway
from .limit import AnyLimit, ClassLimit, Parity, groups_of, place_limit, share_of, sizes_of

MOST_GROUPS = 10_000


class Population(NamedTuple):
    """The rows that limits are counted on. `weights` are `counts` once priors are applied.

    Where labels are missing, `memberships` has what each row counts for in each class. Those are
    doubly robust terms, which may be negative.
    """

    X: Picker
    proba: Floats
    truth: Array | None
    counts: Array | None
    weights: Array | None
    memberships: Floats | None = None

    def of_class(self, k: int) -> Array:
        """Whether each row is of the class, or without labels its probability."""
        if self.memberships is not None:
            return self.memberships[:, k].copy()
        return self.proba[:, k].copy() if self.truth is None else np.asarray(self.truth == k)


def caps_of(limit: AnyLimit, costs: CostTable, rows: Population) -> tuple[list[Cap], Array | None]:
    """One for each group, with no bound set yet; and the groups. A row without one is in none."""
    actions, k = place_limit(limit, costs)
    name, sizes, every_row = repr(limit), sizes_of(limit, rows.X), np.ones(len(rows.proba), bool)
    if isinstance(limit, ClassLimit):
        assert k is not None
        masses = _product(every_row, sizes, rows.weights)
        weights = masses * (rows.of_class(k) - limit.share)
        cap = Cap(name, limit.share, actions, k, weights, float(masses.sum()), 0, sizes)
        return [cap._replace(kind=Kind.CLASS, masses=masses)], None
    # Priors weigh all the rows of one true class alike.
    row_weights = rows.weights if k is None or rows.truth is None else rows.counts
    weights = _product(every_row if k is None else rows.of_class(k), sizes, row_weights)
    share = share_of(limit)
    fraction = np.nan if isinstance(share, Mapping) else share
    kind = Kind.PARITY if isinstance(limit, Parity) else Kind.SHARE
    cap = Cap(name, fraction, actions, k, weights, float(weights.sum()), 0, sizes, kind=kind)
    if limit.per is None:
        return [cap], None
    codes, groups = groups_of(rows.X, rows.X.find(limit.per, name))
    if rows.weights is not None:  # a group whose rows are all absent is absent too
        kept = np.bincount(codes + 1, rows.weights, len(groups) + 1)[1:] > 0
        codes = np.append(np.where(kept, kept.cumsum() - 1, -1), -1).take(codes)
        groups = groups[kept]
    if len(groups) > MOST_GROUPS:
        raise ValueError(f"{name} has {len(groups):,} groups, where the most is {MOST_GROUPS:,}")
    cap = cap._replace(weights=weights * (codes >= 0), groups=np.maximum(codes, 0))
    totals = np.bincount(np.maximum(codes, 0), cap.weights, len(groups)).tolist()
    fractions = _shares_by_group(share, groups)
    caps = [
        cap._replace(fraction=fractions[g], total=totals[g], group=g, group_name=show(group))
        for g, group in enumerate(groups.tolist())
    ]
    return with_leeway(caps) if caps and kind is Kind.PARITY else caps, groups


def _product(weights: Array, *factors: Array | None) -> Array:
    for factor in factors:
        weights = weights if factor is None else np.multiply(weights, factor, dtype=np.float64)
    return weights


def _shares_by_group(share: float | Mapping[Any, float], groups: Array) -> list[float]:
    """NaN for a group that a dict does not list."""
    if not isinstance(share, Mapping):
        return [share] * len(groups)
    shares = np.full(len(groups) + 1, np.nan)
    shares[_places_of(list(share), groups)] = list(share.values())
    return list(shares[:-1].tolist())


def group_key(group: Any) -> Any:
    """What a group is known by, whether it comes as an integer, a float32 or a float64."""
    if not isinstance(group, float):
        return group
    return int(group) if group.is_integer() else float(str(np.float32(group)))


def _places_of(keys: list[Any], groups: Array) -> Array:
    """Of each key among the groups, or -1. A fraction is one group in float32 and float64."""
    if groups.dtype.kind == "f" and all(isinstance(key, int | float) for key in keys):
        return find_categories(np.array(keys, float), groups)
    places = {group: g for g, group in enumerate(groups.tolist())}
    return np.array([places.get(key, -1) for key in keys], int)


def check_has_shares(caps: list[Cap]) -> None:
    """Refuse a dict of shares that leaves out a group of the rows."""
    unlisted = [cap.group_name for cap in caps if np.isnan(cap.fraction)]
    if unlisted:
        raise ValueError(
            f"{caps[0].name} has no share for the group {unlisted[0]}. Add it to share, with 1 "
            "if it has no limit"
        )


def check_has_groups(limit: AnyLimit, groups: Array | None) -> None:
    """Refuse a dict of shares that limits a group for which no price can be set."""
    if isinstance(limit, Parity) or not isinstance(limit.share, Mapping) or groups is None:
        return
    limited = [key for key, share in limit.share.items() if share < 1]
    absent = [key for key, g in zip(limited, _places_of(limited, groups), strict=True) if g < 0]
    if absent:
        raise ValueError(
            f"{limit!r} has no rows of {show_all(absent)} to set a price on. Fit on rows of each "
            "group, or leave those out of share"
        )


def shares_of(caps: list[Cap], choices: Array) -> list[float]:
    """The share that each cap of one limit reached, or NaN where there was nothing to count."""
    usage = usage_of(caps, choices)
    with np.errstate(invalid="ignore"):
        if caps and (masses := caps[0].masses) is not None:
            shares = usage / masses[caps[0].takes(choices)].sum() + caps[0].fraction
            return list(shares.round(12).clip(0, 1).tolist())
        return list((usage / [cap.total for cap in caps]).tolist())
