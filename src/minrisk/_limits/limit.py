"""A cap on the share of rows that get an action."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from .._costs.expressions import Expression, col, columns_in, products_in
from .._costs.table import CostTable, bound
from .._inputs.arrays import read_number
from .._inputs.categories import category_list
from .._inputs.labels import plain_label, positions_of
from .._inputs.messages import show
from .._inputs.picking import Picker, read_key
from .._kernels.types import Array, Floats
from .._storage.registry import StoredType, register
from .._storage.versions import FORMAT
from .caps import Cap

ONE = Expression([(1.0, ())])
MOST_GROUPS = 10_000


@dataclass(frozen=True, repr=False)
class Limit:
    """At most `share` of the rows may get `action`.

    Args:
        action: One of the cost's actions.
        share: From 0 to 1. A share of 0 forbids the action, on new rows too.
        among: Count only the rows of this true class.
        weight: A column or an expression that is never negative, such as an amount. The share is
            then one of its total.
        per: A column. The limit then holds in each of its groups.

    >>> minrisk.Limit("block", 0.02, among="legit", per="region")
    Limit('block', 0.02, among='legit', per='region')
    """

    __module__ = "minrisk"
    action: Any
    share: float
    among: Any = field(default=None, kw_only=True)
    weight: Any = field(default=None, kw_only=True)
    per: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        read = {
            "action": plain_label(self.action, "action"),
            "share": read_number(self.share, "share", 0, 1),
        }
        if self.among is not None:
            read["among"] = plain_label(self.among, "among")
        if not (self.weight is None or isinstance(self.weight, Expression)):
            read["weight"] = read_key(self.weight, "weight")
        if self.per is not None:
            keys = columns_in([self.per])
            is_lone = len(keys) == 1 and products_in(self.per) == ((1, (keys[0],)),)
            read["per"] = read_key(keys[0] if is_lone else self.per, "per")
        vars(self).update(read)

    def __repr__(self) -> str:
        options = ((name, getattr(self, name)) for name in ("among", "weight", "per"))
        given = "".join(f", {name}={show(value)}" for name, value in options if value is not None)
        return f"Limit({show(self.action)}, {self.share:g}{given})"


def weight_of(limit: Limit) -> Expression:
    if limit.weight is None or isinstance(limit.weight, Expression):
        return ONE if limit.weight is None else limit.weight
    return col(limit.weight)


def columns_of(limit: Limit) -> list[Any]:
    return columns_in([weight_of(limit)]) + ([] if limit.per is None else [limit.per])


def place_limit(limit: Limit, costs: CostTable) -> tuple[int, int | None]:
    """The positions of its action, and of its class if it has one."""
    (action,) = positions_of([limit.action], costs.actions.tolist(), repr(limit), "actions")
    if limit.among is None:
        return action, None
    return action, positions_of([limit.among], costs.classes.tolist(), repr(limit), "classes")[0]


def sizes_of(limit: Limit, X: Picker) -> Floats | None:
    if limit.weight is None:
        return None
    sizes: Floats = bound(weight_of(limit), X)
    if (sizes < 0).any():
        row = int(np.argmax(sizes < 0))
        raise ValueError(
            f"the weight of {limit!r} is {sizes[row]:g} in row {row}, but may not be negative"
        )
    return sizes


def groups_of(X: Picker, j: int) -> tuple[Array, Array]:
    """Each row's code, or -1 if it is missing, and the sorted groups."""
    column = X.column(j)
    if column.content in ("date", "duration"):
        raise TypeError(f"{X.place(j)} holds times, which are no groups that new rows could be in")
    codes, levels = column.factorized()
    if column.content == "text":
        levels = np.array(category_list(levels), object)
    elif levels.dtype.kind == "f":
        levels = levels.astype(np.float64)
        if np.isinf(levels).any():
            X.numbers(j)  # which names the row
    present = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0
    groups, places = np.unique(levels[present], return_inverse=True)
    renumbered = np.full(len(levels) + 1, -1)
    renumbered[:-1][present] = places
    return renumbered.take(codes), groups


class Population(NamedTuple):
    """The rows that limits are counted on. `weights` are `counts` once priors are applied."""

    X: Picker
    proba: Floats
    truth: Array | None
    counts: Array | None
    weights: Array | None


def caps_of(limit: Limit, costs: CostTable, rows: Population) -> tuple[list[Cap], Array | None]:
    """One for each group, with no bound set yet; and the groups. A row without one is in none."""
    action, k = place_limit(limit, costs)
    sizes, weights = sizes_of(limit, rows.X), np.ones(len(rows.proba), bool)
    if k is not None:
        weights = rows.proba[:, k].copy() if rows.truth is None else rows.truth == k
    # Priors weigh all the rows of one true class alike.
    for factor in (sizes, rows.weights if k is None or rows.truth is None else rows.counts):
        weights = weights if factor is None else np.multiply(weights, factor, dtype=np.float64)
    cap = Cap(repr(limit), limit.share, action, k, weights, float(weights.sum()), 0, sizes)
    if limit.per is None:
        return [cap], None
    codes, groups = groups_of(rows.X, rows.X.find(limit.per, repr(limit)))
    if rows.weights is not None:  # a group whose rows are all absent is absent too
        kept = np.bincount(codes + 1, rows.weights, len(groups) + 1)[1:] > 0
        codes = np.append(np.where(kept, kept.cumsum() - 1, -1), -1).take(codes)
        groups = groups[kept]
    if len(groups) > MOST_GROUPS:
        raise ValueError(f"{limit!r} has {len(groups):,} groups, where the most is {MOST_GROUPS:,}")
    cap = cap._replace(weights=weights * (codes >= 0), groups=np.maximum(codes, 0))
    totals = np.bincount(np.maximum(codes, 0), cap.weights, len(groups)).tolist()
    return [
        cap._replace(name=f"{cap.name} in the group {show(group)}", total=totals[g], group=g)
        for g, group in enumerate(groups.tolist())
    ], groups


def _restored(state: dict[str, Any]) -> Limit:
    return Limit(**{entry.name: state[entry.name] for entry in fields(Limit)})


register(Limit, StoredType("limit", lambda limit: {"format": FORMAT, **vars(limit)}, _restored))
