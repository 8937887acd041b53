"""Everything between a row and its decision, as one piece of plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._costs.expressions import Expression, columns_in, may_be_infinite, numbers_in
from .._costs.table import CostTable
from .._costs.written import KeyTable
from .._inputs.categories import ColumnReader
from .._inputs.messages import show, show_all
from .._kernels import isa
from .._kernels.baseline import ArrayCall, Pipeline
from .._kernels.types import Array, Floats
from .._limits.limit import AnyLimit, weight_of
from .._steps import Calibration, Charge, Isotonic, Logistic, Operation
from .derived import Deriver, key_tables, with_keys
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
    # The decision in each cell of a joint table, by whether it is given as a position.
    cell_decisions: dict[bool, Array] = field(default_factory=dict, init=False, repr=False)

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
    def expressions(self) -> list[Expression]:
        """Those of the cost, then the weights of the limits."""
        cells = [cell for _, _, cell in self.costs.vectors if isinstance(cell, Expression)]
        return [*cells, *(weight_of(price.limit) for price in self.prices)]

    @cached_property
    def charge_keys(self) -> list[Any]:
        """The columns that the costs and the prices read."""
        groups = [price.limit.per for price in self.prices if price.limit.per is not None]
        return list(dict.fromkeys([*columns_in(self.expressions), *groups]))

    @cached_property
    def key_tables(self) -> list[KeyTable]:
        """What its expressions look up."""
        return key_tables(self.expressions)

    @cached_property
    def code_readers(self) -> dict[Any, ColumnReader]:
        """For those of `charge_keys` that the kernels get as codes, such as text."""
        readers = {key: r for key, r in self.group_readers.items() if r.positions is not None}
        if not self.key_tables:
            return readers
        # Two keys may name one column. A wrapper knows no places, and serves no rows.
        place_of = self.inputs.place_of if self.inputs.n_columns else lambda key: key
        axes = self.source.scoring.axes if isinstance(self.source, FormulaSource) else []
        known: dict[Any, ColumnReader] = dict(enumerate(axes if self.inputs.n_columns else []))
        known |= {place_of(key): reader for key, reader in self.group_readers.items()}
        by_place = {place_of(key): reader for key, reader in readers.items()}
        for table in self.key_tables:
            place = place_of(table.column)
            if (reader := with_keys(known.get(place), table)) is not None:
                known[place] = by_place[place] = reader
        places = {key: place_of(key) for key in [*readers, *self.charge_keys]}
        return {key: by_place[place] for key, place in places.items() if place in by_place}

    @property
    def charges(self) -> list[Charge]:
        """The cells that read columns, then the prices.

        A column is a position in `charge_keys`, or else one that `operations` derive.
        """
        return self._charges_and_operations[0]

    @property
    def operations(self) -> list[Operation]:
        return self._charges_and_operations[1]

    @cached_property
    def _charges_and_operations(self) -> tuple[list[Charge], list[Operation]]:
        if self.code_readers:
            self._check_computes_with_no_codes()
        positions = {key: j for j, key in enumerate(self.charge_keys)}
        deriver = Deriver(positions, self.code_readers)
        charges = [
            Charge(action, true_class, deriver.products(cell), may_forbid=may_be_infinite(cell))
            for true_class, action, cell in self.costs.vectors
            if isinstance(cell, Expression)
        ]
        for limit, action, true_class, amounts in self.prices:
            per, products = limit.per, deriver.products(weight_of(limit))
            coding = None if per is None else self.group_readers[per].coding(positions[per])
            charges.append(Charge(action, true_class, products, amounts, coding))
        return charges, deriver.operations

    def _check_computes_with_no_codes(self) -> None:
        for key in numbers_in(self.expressions):
            if key in self.code_readers:
                raise ValueError(
                    f"column {show(key)} is matched by its values, such as "
                    f"{show_all(self.code_readers[key].points, 3)}, so no cost or weight can read "
                    "it as a number. Add a copy of it to X"
                )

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
            charges = isa.loops.Charges(*sizes, self.charges, self.operations)
        costs = self.costs.without_expressions().kernel
        return isa.loops.Pipeline(n_classes, self.source.log_priors, adjustment, costs, charges)


def check_builds(rule: Rule) -> None:
    """Raise now whatever would stop the rule's kernel from being built on first need."""
    _ = rule.pipeline
