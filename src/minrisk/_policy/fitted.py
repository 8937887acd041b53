"""A policy that has been fitted, and how it meets rows."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import Cost, columns_read, table_of
from .._costs.table import CostTable, no_action_error
from .._inputs.categories import match_numbers, positions_in
from .._inputs.frames import is_frame
from .._inputs.messages import one_warning, show_all, warn
from .._inputs.picking import Picker, Unread, find_column
from .._kernels import prediction
from .._kernels.baseline import Fault, Rule
from .._kernels.types import Array, Dense, Floats, KernelFault
from .._limits.limit import Limit, columns_of, groups_of, place_limit, sizes_of, weight_of
from .._models.columns.categorical import Categorical
from .._rules.rule import Price, build_rule
from .source import Classifier, Columns


class Tariff(NamedTuple):
    """What a limit came to: a price, or one for each of `groups`.

    With `is_flat`, the price is on every row rather than on P(among), which was 0 too often.
    """

    prices: Floats
    groups: Array | None = None
    is_flat: bool = False


@dataclass(frozen=True, eq=False)
class FittedPolicy:
    source: Columns | Classifier
    cost: Cost
    limits: tuple[Limit, ...]
    priors: dict[Any, float] | None
    names: tuple[Any, ...] | None  # of the columns of the X that it was fitted on
    n_columns: int
    calibration: tuple[Any, ...] | None = None
    shift: Floats | None = None  # factors that move the probabilities to the priors
    tariffs: tuple[Tariff, ...] = ()
    checks_row_order: bool = True  # not before format 3, whose pickled predictors must open

    @cached_property
    def costs(self) -> CostTable:
        return table_of(self.cost, self.source.classes)

    @cached_property
    def allowed_costs(self) -> CostTable:
        """What decisions minimise before prices: the cost, with inf where a limit of 0 forbids."""
        return self.costs_under(self.limits)

    def costs_under(self, limits: Collection[Limit]) -> CostTable:
        """The cost, with inf where those of these limits that are 0 forbid an action."""
        pairs = zip(self.limits, self.tariffs, strict=False)
        zeros = [(limit, tariff) for limit, tariff in pairs if limit.share == 0 and limit in limits]
        if not zeros:
            return self.costs
        constants = self.costs.matrix.copy()
        for limit, tariff in zeros:
            action, among = place_limit(limit, self.costs)
            constants[slice(None) if among is None or tariff.is_flat else among, action] = np.inf
        return replace(self.costs, constants=constants, after_zero_one=False)

    def check_names(self) -> None:
        """Refuse a column, an action or a class that is named but does not exist."""
        _ = self.columns, self.costs
        for limit in self.limits:
            place_limit(limit, self.costs)

    def _resolved(self, key: Any, user: str = "the policy") -> Any:
        """A position becomes the name that its column had in fitting."""
        j = find_column(key, self.names, self.n_columns, user)
        return j if self.names is None else self.names[j]

    @cached_property
    def source_columns(self) -> list[Any]:
        keys = self.source.columns(self.names, self.n_columns)
        is_all = keys == list(self.names or range(self.n_columns))
        columns = keys if is_all else [self._resolved(key, "source") for key in keys]
        if len(set(columns)) < len(columns):
            raise ValueError(f"the source's columns {show_all(keys)} name one twice")
        return columns

    @cached_property
    def columns(self) -> list[Any]:
        others = [self._resolved(key, "cost") for key in columns_read(self.cost)]
        others += [self._resolved(k, repr(lim)) for lim in self.limits for k in columns_of(lim)]
        return list(dict.fromkeys([*self.source_columns, *others]))

    @cached_property
    def has_two_orders(self) -> bool:
        """Whether a served row has all the columns of fitting, but in another order."""
        in_fitting = list(self.names or range(self.n_columns))
        return len(self.columns) == self.n_columns and self.columns != in_fitting

    @cached_property
    def hands_on_whole(self) -> bool:
        """Whether `X` is only for the source, and so may have any form that the source takes."""
        is_read = columns_read(self.cost) or any(map(columns_of, self.limits))
        return self.source.takes_any_rows and self.names is None and not is_read

    def place_of(self, key: Any) -> int:
        """In a served row."""
        return self.columns.index(self._resolved(key))

    @cached_property
    def categories(self) -> dict[int, Categorical]:
        """By place. Groups that the model lacks come after its own, where it knows no code."""
        axes = self.source.model.likelihood.axes if self.source.model else []
        found = {j: axis for j, axis in enumerate(axes) if isinstance(axis, Categorical)}
        for limit, tariff in zip(self.limits, self.tariffs, strict=False):
            if (groups := tariff.groups) is None:
                continue
            known = found.setdefault(j := self.place_of(limit.per), Categorical(groups))
            if len(new := groups[_positions(groups, known.points) < 0]):
                points = np.concatenate([known.points, new])
                found[j] = Categorical(np.sort(points) if known.positions is None else points)
        return found

    @cached_property
    def given_places(self) -> list[int | None] | None:
        """Of each class's probability, if columns are the source. None is the remainder."""
        if not isinstance(self.source, Columns):
            return None
        return [None if key is None else self.place_of(key) for key in self.source.keys]

    def prices(self) -> list[Price]:
        prices = []
        for limit, (amounts, groups, is_flat) in zip(self.limits, self.tariffs, strict=False):
            if limit.share == 0:
                continue
            (action, among), coding = place_limit(limit, self.costs), None
            if groups is not None:
                axis = self.categories[j := self.place_of(limit.per)]
                coding, by_code = axis.coding(j), np.full(len(axis.points) + 1, np.nan)
                # Groups that differ only beyond float32 can be one category of the model.
                np.fmax.at(by_code, _positions(groups, axis.points), amounts)
                amounts = by_code
            payer = None if is_flat else among
            prices.append(Price(action, payer, weight_of(limit), amounts, coding))
        return prices

    def rule(self, costs: CostTable, prices: Sequence[Price] = ()) -> tuple[Rule, list[int]]:
        """The kernel for these costs and prices, and the places of the columns that it reads."""
        given = [-1 if place is None else place for place in self.given_places or ()]
        return build_rule(costs, self.place_of, given, prices, self.calibration, self.shift)

    @cached_property
    def priced(self) -> tuple[Rule, list[int]]:
        return self.rule(self.allowed_costs, self.prices())

    @cached_property
    def unpriced(self) -> tuple[Rule, list[int]]:
        return self.rule(self.costs)

    def read(self, X: Any) -> Picker:
        """Columns without names are those of fitting, or else those of a served row."""
        if self.hands_on_whole and not is_frame(X):
            return Unread(X, self.n_columns)
        rows = Picker(X, self.names or range(self.n_columns), self.columns)
        if self.names and self.has_two_orders and rows.names and not rows.own_names:
            raise ValueError(
                "X has no column names, so its order may be that of fitting, "
                f"{show_all(self.names)}, or that of columns_, {show_all(self.columns)}. Pass X as "
                "a data frame"
            )
        if rows.names is None:
            raise ValueError(
                f"X has {rows.n_columns} columns without names, but the policy was fitted on "
                f"{self.n_columns} and reads {len(self.columns)}"
            )
        is_by_position = self.names is None and not set(self.columns) <= set(rows.names)
        if is_by_position and rows.n_columns != self.n_columns:
            raise ValueError(
                f"X has {rows.n_columns} columns, but the policy was fitted on {self.n_columns}"
            )
        return rows

    def find(self, X: Picker, key: Any) -> int:
        """Where `X` has a column that the cost or a limit names."""
        return self._find(X, self._resolved(key))

    def _find(self, X: Picker, column: Any) -> int:
        # A name that is a number must not fall back on a position.
        return find_column(column, X.names, 0 if self.names else X.n_columns, "the policy")

    def keyed(self, X: Picker) -> Picker:
        """`X` with the keys of the cost and the limits meaning what they did in fitting."""
        keys = [*columns_read(self.cost), *(k for limit in self.limits for k in columns_of(limit))]
        return X.with_keys({key: self.find(X, key) for key in keys})

    def given(self, X: Picker) -> Dense:
        """The source's probabilities."""
        is_all = X.names is not None and list(X.names) == self.source_columns
        places = (
            list(range(X.n_columns)) if is_all else [self._find(X, c) for c in self.source_columns]
        )
        return self.source.proba(X, places, self.keeps_possible)

    @cached_property
    def keeps_possible(self) -> bool:
        """Whether a tiny probability must not round to 0, since it can forbid an action."""
        return self.costs.forbids or any(limit.share == 0 for limit in self.limits)

    def apply(
        self,
        X: Picker,
        output: int,
        rule: tuple[Rule, list[int]] | None = None,
        given: Dense | None = None,
        positions: bool = False,
    ) -> Array:
        """By default, decisions are priced and risks are not. `given` spares asking the source."""
        kernel, used = rule or (self.priced if output == prediction.DECISIONS else self.unpriced)
        actions = np.arange(len(self.costs.actions)) if positions else self.costs.actions
        with one_warning():
            given = self.given(X) if given is None else given
            others = [self._values(X, j) for j in used] if output != prediction.PROBA else []
            try:
                result, has_unseen = prediction.apply_rule(kernel, given, others, output, actions)
            except KernelFault as fault:
                if fault.fault != Fault.BAD_CELL:
                    raise self._error(X, fault) from None
                return self.apply(X, output, rule, self.source.mended(given), positions)
            if has_unseen:
                warn(self._new_group_warnings(X))
        return result

    def _values(self, X: Picker, place: int) -> Array:
        j = self._find(X, self.columns[place])
        is_group = any(
            lim.per is not None and self.place_of(lim.per) == place for lim in self.limits
        )
        axis = self.categories.get(place) if is_group else None
        if axis is None or axis.positions is None:
            return X.unchecked_numbers(j)
        column = X.column(j)
        if (column.content == "text") != (axis.points.dtype == object) and not column.is_empty():
            raise ValueError(
                f"{X.place(j)} holds {column.describe()}, unlike its groups {show_all(axis.points)}"
            )
        return positions_in(column, axis.positions)[0]

    def _error(self, X: Picker, fault: KernelFault) -> ValueError:
        if fault.fault == Fault.IMPOSSIBLE:
            return ValueError(
                f"row {fault.row} of X is impossible under the priors: all its probability is on "
                "classes whose prior is 0"
            )
        if fault.fault == Fault.BAD_COST:  # each of these names the column and the row
            self.costs.bind(X := self.keyed(X))
            for limit in self.limits:
                sizes_of(limit, X)
                if limit.per is not None:
                    groups_of(X, X.find(limit.per))
        if zeros := [repr(limit) for limit in self.limits if limit.share == 0]:
            return ValueError(
                f"the limits cannot all hold: the cost and {' and '.join(zeros)} leave row "
                f"{fault.row} no action. Loosen a limit, or add an action that has none"
            )
        return no_action_error(fault.row)

    def _new_group_warnings(self, X: Picker) -> list[str]:
        notes = []
        for limit, tariff in zip(self.limits, self.tariffs, strict=True):
            if tariff.groups is not None and limit.share > 0:
                codes, groups = groups_of(X, j := self.find(X, limit.per))
                new = groups[_positions(groups, tariff.groups) < 0].tolist()
                new += [None] if codes.min() < 0 else []
                if new:
                    notes.append(
                        f"{X.place(j)} has groups that are new or missing: {show_all(new, 5)}. "
                        f"They get the highest price of {limit!r}, but the limit is not kept there"
                    )
        return notes


def _positions(groups: Array, known: Array) -> Array:
    """Of each group among the known ones, or -1, matched as the kernels match them."""
    if groups.dtype.kind == known.dtype.kind == "f":
        return match_numbers(groups, known)
    places = {group: j for j, group in enumerate(known.tolist())}
    return np.array([places.get(group, -1) for group in groups.tolist()], np.intp)
