"""The three kinds of limit that a policy can be given, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, TypeAlias

import numpy as np

from .._costs.expressions import Expression, col, columns_in, filled
from .._costs.table import CostTable, bound
from .._inputs.arrays import read_number
from .._inputs.categories import sorted_categories
from .._inputs.labels import plain_label, positions_of
from .._inputs.messages import show, show_all, warn
from .._inputs.picking import Picker, read_key
from .._kernels.types import Array, Floats
from .._storage.registry import StoredType, register
from .._storage.versions import FORMAT

ONE = Expression([(1.0, ())])


@dataclass(frozen=True, repr=False)
class Limit:
    """At most `share` of the rows may get `action`.

    Args:
        action: One of the cost's actions, or a list of those that count together.
        share: From 0 to 1. A share of 0 forbids the action, on new rows too. With `per`, it may
            be a dict or a Series with a share for each group.
        among: Count only the rows of this true class.
        weight: A column or an expression that is never negative, such as an amount. The share is
            then one of its total.
        per: A column. The limit then holds in each of its groups.

    >>> minrisk.Limit("block", 0.02, among="legit", per="region")
    Limit('block', 0.02, among='legit', per='region')
    """

    __module__ = "minrisk"
    action: Any
    share: float | Mapping[Any, float] = field(hash=False)
    among: Any = field(default=None, kw_only=True)
    weight: Any = field(default=None, kw_only=True)
    per: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        vars(self).update(
            action=_read_actions(self.action, "action"),
            share=_read_shares(self.share, has_groups=self.per is not None),
            among=None if self.among is None else plain_label(self.among, "among"),
            weight=_read_weight(self.weight),
            per=None if self.per is None else _read_column(self.per, "per"),
        )

    def __eq__(self, other: object) -> bool:
        return _are_equal(self, other)

    def __repr__(self) -> str:
        return _written(self)


@dataclass(frozen=True, repr=False)
class ClassLimit:
    """At most `share` of the rows that get the action `among` may be of the class `label`.

    Args:
        label: One of the classes.
        share: From 0 to 1. A share of 0 forbids the action wherever the class is possible.
        among: One of the cost's actions, or a list of those that count together.
        weight: A column or an expression that is never negative, such as an amount. The share is
            then one of its total over the rows that get the action.

    >>> minrisk.ClassLimit("bad", 0.12, among="approve")
    ClassLimit('bad', 0.12, among='approve')
    """

    __module__ = "minrisk"
    label: Any
    share: float
    among: Any = field(kw_only=True)
    weight: Any = field(default=None, kw_only=True)
    per = None  # it has no groups

    def __post_init__(self) -> None:
        vars(self).update(
            label=plain_label(self.label, "label"),
            share=read_number(self.share, "share", 0, 1),
            among=_read_actions(self.among, "among"),
            weight=_read_weight(self.weight),
        )

    def __eq__(self, other: object) -> bool:
        return _are_equal(self, other)

    def __repr__(self) -> str:
        return _written(self)


@dataclass(frozen=True, repr=False)
class Parity:
    """The shares of the groups of `by` that get `action` may differ by at most `within`.

    The rule reads a row's group when it decides, which the law may forbid. A group of very few rows
    may miss the others by less than one of its rows, so that it does not dictate their shares.

    Args:
        action: One of the cost's actions, or a list of those that count together.
        by: The column of the groups.
        within: The greatest share less the least, from 0 to 1.
        among: Count only the rows of this true class, which is equal opportunity.

    >>> minrisk.Parity("approve", "sex", 0.02, among="good")
    Parity('approve', 'sex', 0.02, among='good')
    """

    __module__ = "minrisk"
    action: Any
    by: Any
    within: float
    among: Any = field(default=None, kw_only=True)
    weight = None  # it counts rows

    def __post_init__(self) -> None:
        vars(self).update(
            action=_read_actions(self.action, "action"),
            by=_read_column(self.by, "by"),
            within=read_number(self.within, "within", 0, 1),
            among=None if self.among is None else plain_label(self.among, "among"),
        )

    @property
    def per(self) -> Any:
        """The column `by`, under the name that `Limit` has for its groups."""
        return self.by

    def __repr__(self) -> str:
        return _written(self)


AnyLimit: TypeAlias = Limit | ClassLimit | Parity


def _read_actions(given: Any, argument: str) -> Any:
    """One label, or a tuple of several."""
    if not isinstance(given, list | tuple):
        return plain_label(given, argument)
    labels = tuple(dict.fromkeys(plain_label(label, argument) for label in given))
    if not labels:
        raise ValueError(f"{argument} lists no action")
    return labels if len(labels) > 1 else labels[0]


def _read_shares(given: Any, has_groups: bool) -> float | dict[Any, float]:
    if not hasattr(given, "items"):  # a pandas Series has them too
        return read_number(given, "share", 0, 1)
    if not has_groups:
        raise TypeError("share is a dict by group, so it needs per, the column of the groups")
    shares = {}
    for group, share in given.items():
        key = group.item() if isinstance(group, np.generic) else group
        if key in shares:
            raise ValueError(f"share lists the group {show(key)} twice")
        shares[key] = read_number(share, f"share[{show(key)}]", 0, 1)
    return shares


def _read_weight(given: Any) -> Any:
    return given if given is None or isinstance(given, Expression) else read_key(given, "weight")


def _read_column(given: Any, argument: str) -> Any:
    keys = columns_in([given])
    is_lone = len(keys) == 1 and given == col(keys[0])
    return read_key(keys[0] if is_lone else given, argument)


def _are_equal(limit: AnyLimit, other: Any) -> bool:
    """The kinds of weight come first, since an expression refuses to be compared with a name."""
    if type(other) is not type(limit):
        return False
    if isinstance(limit.weight, Expression) != isinstance(other.weight, Expression):
        return False
    return vars(limit) == vars(other)


def _written(limit: AnyLimit) -> str:
    arguments = []
    for entry in fields(limit):
        value = getattr(limit, entry.name)
        if entry.name in ("share", "within") and isinstance(value, float):
            arguments.append(f"{value:g}")
        elif value is not None:
            is_actions = isinstance(value, tuple) and entry.name in ("action", "among")
            text = repr(list(value)) if is_actions else show(value)
            arguments.append(f"{entry.name}={text}" if entry.kw_only else text)
    return f"{type(limit).__name__}({', '.join(arguments)})"


def actions_of(limit: AnyLimit) -> list[Any]:
    given = limit.among if isinstance(limit, ClassLimit) else limit.action
    return list(given) if isinstance(given, tuple) else [given]


def class_of(limit: AnyLimit) -> Any:
    """The true class that it counts, or None."""
    return limit.label if isinstance(limit, ClassLimit) else limit.among


def share_of(limit: AnyLimit) -> Any:
    """What the limit allows: a share, a dict of them by group, or a gap."""
    return limit.within if isinstance(limit, Parity) else limit.share


def is_ban(limit: AnyLimit) -> bool:
    """Whether it forbids its actions, and so needs no price."""
    return not isinstance(limit, Parity) and limit.share == 0


def can_bind(limit: AnyLimit) -> bool:
    """Whether it may need a price."""
    return limit.within < 1 if isinstance(limit, Parity) else limit.share not in (0, 1)


def weight_of(limit: AnyLimit) -> Expression:
    if limit.weight is None or isinstance(limit.weight, Expression):
        return ONE if limit.weight is None else limit.weight
    return col(limit.weight)


def columns_of(limit: AnyLimit) -> list[Any]:
    return columns_in([weight_of(limit)]) + ([] if limit.per is None else [limit.per])


def place_limit(limit: AnyLimit, costs: CostTable) -> tuple[tuple[int, ...], int | None]:
    """The positions of its actions, and of its class if it has one."""
    places = positions_of(actions_of(limit), costs.actions.tolist(), repr(limit), "actions")
    actions, label = tuple(sorted(places)), class_of(limit)
    if label is None:
        return actions, None
    return actions, positions_of([label], costs.classes.tolist(), repr(limit), "classes")[0]


def sizes_of(limit: AnyLimit, X: Picker) -> Floats | None:
    if limit.weight is None:
        return None
    sizes: Floats = bound(weight_of(limit), X)
    if (is_bad := (sizes < 0) | (sizes == np.inf)).any():
        if X.fills_gaps:
            return filled(sizes, ~is_bad)
        row = int(np.argmax(is_bad))
        raise ValueError(
            f"the weight of {limit!r} is {sizes[row]:g} in row {row}, but may not be negative "
            "or infinite"
        )
    return sizes


def groups_of(X: Picker, j: int) -> tuple[Array, Array]:
    """Each row's code, or -1 if it is missing, and the sorted groups."""
    column = X.column(j)
    if column.content in ("date", "duration"):
        raise TypeError(f"{X.place(j)} holds times, which are no groups that new rows could be in")
    codes, levels = column.factorized()
    if levels.dtype.kind == "f" and np.isinf(levels).any():
        X.numbers(j)  # which names the row, unless that gets a policy's fallback
    return sorted_categories(codes, levels, column.content == "text")


def warn_of_new_groups(limit: AnyLimit, place: str, groups: list[Any]) -> None:
    charged = "no price" if isinstance(limit, Parity) else "the highest price"
    warn(
        f"{place} has groups that are new or missing: {show_all(groups, 5)}. They get "
        f"{charged} of {limit!r}, but the limit is not kept there"
    )


def _register(kind: type[AnyLimit], name: str) -> None:
    def restored(state: dict[str, Any]) -> AnyLimit:
        return kind(**{entry.name: state[entry.name] for entry in fields(kind)})

    register(kind, StoredType(name, lambda limit: {"format": FORMAT, **vars(limit)}, restored))


_register(Limit, "limit")
_register(ClassLimit, "class_limit")
_register(Parity, "parity")
