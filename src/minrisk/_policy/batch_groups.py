"""The groups of a batch in which `allocate` can keep a limit, and what the other rows pay."""

from collections.abc import Mapping

import numpy as np

from .._costs.table import CostTable
from .._inputs.messages import show_all, warn
from .._kernels.types import Array, Floats
from .._limits.caps import Cap
from .._limits.counting import Population, caps_of
from .._limits.limit import AnyLimit, Parity, groups_of, place_limit, sizes_of, warn_of_new_groups
from .._limits.paths import HIGHEST_PRICE
from .fitted import LimitPrices


def rows_left_out(limit: AnyLimit, costs: CostTable, rows: Population, is_refused: Array) -> Array:
    """Whether each row is in no group where the limit can be kept. It warns of such rows."""
    if limit.per is None:
        return np.zeros_like(is_refused)
    j = rows.X.find(limit.per)
    codes, groups = groups_of(rows.X, j)
    is_kept = np.ones(len(groups), bool)
    if isinstance(limit, Parity):
        # The fallback fixes the share of such a group, and all the others would have to follow.
        is_kept = np.bincount(codes + 1, ~is_refused, len(groups) + 1)[1:] > 0
        if not is_kept.all():
            warn(
                f"every row of {show_all(groups[~is_kept].tolist(), 5)} in {rows.X.place(j)} gets "
                f"the fallback, so {limit!r} is kept only among the other groups"
            )
    elif isinstance(limit.share, Mapping):
        is_kept = ~np.isnan([cap.fraction for cap in caps_of(limit, costs, rows)[0]])
    is_left_out: Array = ~np.append(is_kept, False).take(codes)
    if len(new := np.unique(codes[is_left_out & ~is_refused])):
        names = [*groups.tolist(), None]
        warn_of_new_groups(limit, rows.X.place(j), [names[code] for code in new])
    return is_left_out


def caps_without(
    is_left_out: Array, limit: AnyLimit, costs: CostTable, rows: Population
) -> list[Cap]:
    """The caps of a limit that neither counts those rows nor charges them a group's price."""
    if not is_left_out.any():
        return caps_of(limit, costs, rows)[0]
    caps, sizes = (
        caps_of(limit, costs, rows._replace(weights=~is_left_out))[0],
        sizes_of(limit, rows.X),
    )
    sizes = np.where(is_left_out, 0.0, 1.0 if sizes is None else sizes)
    return [cap._replace(sizes=sizes) for cap in caps]


def with_highest_price(
    risks: Floats,
    is_left_out: Array,
    limit: AnyLimit,
    found: LimitPrices,
    costs: CostTable,
    rows: Population,
) -> Floats:
    """The risks, with the rows that a limit leaves out charged as `predict` charges them."""
    if isinstance(limit, Parity):
        return risks
    actions, among = place_limit(limit, costs)
    units = is_left_out.astype(float)
    if (sizes := sizes_of(limit, rows.X)) is not None:
        units *= sizes
    if among is not None and not found.is_flat:
        units *= rows.proba[:, among]
    price, is_limited = found.prices.max(), np.isin(np.arange(risks.shape[1]), actions)
    if price < HIGHEST_PRICE:
        return risks + np.outer(price * units, is_limited)
    has_other_action = np.isfinite(risks[:, ~is_limited]).any(axis=1)
    return np.where(np.outer((units > 0) & has_other_action, is_limited), np.inf, risks)
