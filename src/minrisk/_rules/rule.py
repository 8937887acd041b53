"""Everything between a row and its decision, as one piece of plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._costs.expressions import Expression, columns_in, products_in
from .._costs.table import CostTable
from .._inputs.categories import ColumnReader
from .._kernels import isa
from .._kernels.baseline import ArrayCall, Pipeline
from .._kernels.types import Array, Floats
from .._limits.limit import AnyLimit, weight_of
from .._steps import Calibration, Charge, Isotonic, Logistic, Product
from .formula_source import FormulaSource
from .inputs import Inputs
from .sources import Source


class Price(NamedTuple):
    """What a limit adds to one action: its amount, times the limit's weight in the row.

    It is weighed by the probability of `true_class`, unless that is None. A limit with `per` has
    an amount for each code of that column, and NaN where none is known. Amounts may be negative,
    and one limit may have several prices.
    """

    limit: AnyLimit
    action: int
    true_class: int | None
    amounts: Floats


@dataclass(frozen=True, eq=False)
class Rule:
    """source → calibration → shift → costs + prices → the action of least risk.

    `run.py` runs it on a batch, `predictor.py` on one row, and `reference` in plain NumPy.

    Attributes:
        inputs: Where its columns are in `X`.
        source: Where its probabilities come from.
        costs: Laid out for the source's classes. A limit of 0 is an infinite cost here.
        calibration: What repairs the probabilities, if anything does.
        shift: Factors that move the probabilities to other priors.
        prices: Those of its limits. They steer decisions, but nobody pays them.
        bans: Its limits of 0, for the error when they leave a row no action.
        group_readers: How each column is read that a limit names in `per`.
        fallback: The position of the action for a row that would be refused for its values.
    """

    inputs: Inputs
    source: Source
    costs: CostTable
    calibration: Calibration | None = None
    shift: Floats | None = None
    prices: tuple[Price, ...] = ()
    bans: tuple[AnyLimit, ...] = ()
    group_readers: Mapping[Any, ColumnReader] = field(default_factory=dict)
    fallback: int | None = None
    # The short cut of `run` for small arrays, by their number of columns.
    array_calls: dict[int, ArrayCall | None] = field(default_factory=dict, init=False, repr=False)

    @property
    def classes(self) -> Array:
        return self.source.classes

    @property
    def actions(self) -> Array:
        return self.costs.actions

    def shifted(self, factors: Floats | None) -> Rule:
        """With the probabilities moved to other priors by `factors`, on a rule without a shift."""
        if factors is None:
            return self
        if self.calibration is None and isinstance(self.source, FormulaSource):
            return replace(self, source=self.source.shifted(factors))  # which keeps the tails
        return replace(self, shift=factors)

    @cached_property
    def charge_keys(self) -> list[Any]:
        """The columns that the costs and the prices read."""
        cells = [cell for _, _, cell in self.costs.vectors]
        keys = columns_in([*cells, *(weight_of(price.limit) for price in self.prices)])
        groups = [price.limit.per for price in self.prices if price.limit.per is not None]
        return list(dict.fromkeys([*keys, *groups]))

    @cached_property
    def charges(self) -> list[Charge]:
        """The cells that read columns, then the prices. A column is a position in `charge_keys`."""
        positions = {key: j for j, key in enumerate(self.charge_keys)}

        def products(expression: Expression) -> list[Product]:
            return [
                Product(coefficient, tuple(positions[key] for key in keys))
                for coefficient, keys in products_in(expression)
            ]

        charges = [
            Charge(action, true_class, products(cell))
            for true_class, action, cell in self.costs.vectors
            if isinstance(cell, Expression)
        ]
        for limit, action, true_class, amounts in self.prices:
            per = limit.per
            coding = None if per is None else self.group_readers[per].coding(positions[per])
            charges.append(Charge(action, true_class, products(weight_of(limit)), amounts, coding))
        return charges

    @cached_property
    def pipeline(self) -> Pipeline:
        """The kernel for all that follows the source."""
        n_classes, calibration = len(self.classes), self.calibration
        adjustment = charges = None
        if calibration is not None or self.shift is not None:
            adjustment = isa.loops.Adjustment(
                n_classes,
                logistic=calibration if isinstance(calibration, Logistic) else None,
                isotonic=calibration if isinstance(calibration, Isotonic) else None,
                shift=self.shift,
            )
        if self.charges:
            sizes = n_classes, len(self.actions), len(self.charge_keys)
            charges = isa.loops.Charges(*sizes, self.charges)
        costs = self.costs.without_expressions().kernel
        return isa.loops.Pipeline(n_classes, self.source.log_priors, adjustment, costs, charges)


def check_builds(rule: Rule) -> None:
    """Raise now whatever would stop the rule's kernel from being built on first need."""
    _ = rule.pipeline
