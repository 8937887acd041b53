"""What a policy has learned, and the rules that follow from it."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import Cost, table_of
from .._costs.table import CostTable
from .._inputs.categories import find_categories
from .._inputs.messages import show_all
from .._kernels.types import Array, Floats
from .._limits.limit import AnyLimit, Parity, is_ban, place_limit
from .._limits.paths import HIGHEST_PRICE
from .._models.columns.categorical import Categorical
from .._rules.formula_source import FormulaSource
from .._rules.inputs import PickedInputs
from .._rules.rule import Price, Rule
from .._rules.sources import ColumnSource, Source
from .._steps import Calibration


class LimitPrices(NamedTuple):
    """What a limit came to: a price, or one for each of `groups`.

    With `is_flat`, the price is on every row rather than on P(among), which was 0 too often. A
    `ClassLimit` charges P(label) less `rebate`.
    """

    prices: Floats
    groups: Array | None = None
    is_flat: bool = False
    rebate: float = 0.0


@dataclass(frozen=True, eq=False)
class FittedPolicy:
    """The parameters as they were read, and then what a fit adds to them."""

    inputs: PickedInputs
    source: Source
    cost: Cost
    limits: tuple[AnyLimit, ...]
    priors: dict[Any, float] | None
    calibration: Calibration | None = None
    shift: Floats | None = None  # factors that move the probabilities to the priors
    limit_prices: tuple[LimitPrices, ...] = ()
    checks_row_order: bool = True
    fallback: int | None = None  # the position of that action

    @cached_property
    def costs(self) -> CostTable:
        return table_of(self.cost, self.source.classes)

    @cached_property
    def unpriced(self) -> Rule:
        """The rule without its limits, whose risks are the true ones."""
        rule = Rule(self.inputs, self.source, self.costs, self.calibration, fallback=self.fallback)
        return rule.shifted(self.shift)

    @cached_property
    def priced(self) -> Rule:
        """The rule that decides."""
        if not self.limits:
            return self.unpriced
        keys = [limit.per for limit in self.limits if limit.per is not None]
        readers = {key: self.categories[self.inputs.place_of(key)] for key in keys}
        return replace(self.with_bans(self.limits), prices=self._prices(), group_readers=readers)

    def with_bans(self, limits: Collection[AnyLimit]) -> Rule:
        """The rule without prices, in which those of these limits that are 0 forbid an action."""
        pairs = zip(self.limits, self.limit_prices, strict=False)
        bans = {limit: found for limit, found in pairs if is_ban(limit) and limit in limits}
        if not bans:
            return self.unpriced
        constants = self.costs.matrix.copy()
        for limit, found in bans.items():
            actions, among = place_limit(limit, self.costs)
            classes = slice(None) if among is None or found.is_flat else among
            constants[classes, list(actions)] = np.inf
        costs = replace(self.costs, constants=constants, after_zero_one=False)
        return replace(self.unpriced, costs=costs, bans=tuple(bans))

    def plain_prices(self) -> list[Any]:
        """For each limit a float, or with groups a dict by group. That of a share of 0 is inf."""
        found = []
        for limit, (amounts, groups, *_) in zip(self.limits, self.limit_prices, strict=True):
            prices = np.where(is_ban(limit) | (amounts >= HIGHEST_PRICE), np.inf, amounts).tolist()
            found.append(
                prices[0] if groups is None else dict(zip(groups.tolist(), prices, strict=True))
            )
        return found

    def plain_categories(self) -> dict[Any, Array]:
        """By column: the source's categories, the groups of limits and the text in expressions."""
        points = {j: axis.points for j, axis in self.categories.items()}
        for key, reader in self.priced.code_readers.items():
            points[self.inputs.place_of(key)] = reader.points
        return {self.inputs.columns[j]: values.copy() for j, values in points.items()}

    def check_row_order(self) -> None:
        """Refuse to serve rows whose columns are in another order than those of `X`."""
        inputs = self.inputs
        if inputs.names is None and inputs.has_two_orders and self.checks_row_order:
            raise ValueError(
                f"a served row would hold the columns in the order {show_all(inputs.columns)}, "
                "and so be mistaken for a row of X. Fit the policy on an X that has its columns in "
                "that order, or on a data frame"
            )

    @property
    def positive(self) -> Any:
        """The class that a report is about, if the source is one column for two classes."""
        source = self.source
        if isinstance(source, ColumnSource) and len(source.classes) == 2:
            return None if source.remainder is None else source.classes.item(1 - source.remainder)
        return None

    @cached_property
    def categories(self) -> dict[int, Categorical]:
        """By place. Groups that the model lacks come after its own, where it knows no code."""
        axes = self.source.scoring.axes if isinstance(self.source, FormulaSource) else []
        found = {j: axis for j, axis in enumerate(axes) if isinstance(axis, Categorical)}
        for limit, prices in zip(self.limits, self.limit_prices, strict=False):
            if (groups := prices.groups) is None:
                continue
            place = self.inputs.place_of(limit.per)
            known = found.setdefault(place, Categorical(groups))
            if len(new := groups[find_categories(groups, known.points) < 0]):
                points = np.concatenate([known.points, new])
                found[place] = Categorical(np.sort(points) if known.positions is None else points)
        return found

    def _prices(self) -> tuple[Price, ...]:
        prices = []
        for limit, found in zip(self.limits, self.limit_prices, strict=False):
            if is_ban(limit):
                continue
            actions, among = place_limit(limit, self.costs)
            amounts = self._by_code(limit, found)
            if isinstance(limit, Parity):
                # A new group is neither charged nor paid. The NaN that reports it would cost it
                # the highest amount, and so stands in a price of its own that is 0.
                prices.append(Price(limit, actions[0], None, np.abs(amounts) * 0))
                amounts = np.nan_to_num(amounts)
            for action in actions:
                prices.append(Price(limit, action, None if found.is_flat else among, amounts))
                if found.rebate:
                    prices.append(Price(limit, action, None, -found.rebate * amounts))
        return tuple(prices)

    def _by_code(self, limit: AnyLimit, found: LimitPrices) -> Floats:
        """The prices in the order of the codes of the limit's column, if it has groups."""
        if found.groups is None:
            return found.prices
        reader = self.categories[self.inputs.place_of(limit.per)]
        by_code = np.full(len(reader.points) + 1, np.nan)
        # Groups that differ only beyond float32 can be one category of the model.
        np.fmax.at(by_code, find_categories(found.groups, reader.points), found.prices)
        return by_code
