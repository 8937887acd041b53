"""The expressions of a rule as operations on its columns, and the codes of the text they read."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .._costs.expressions import Expression, products_in, written_form
from .._costs.values import is_matched_by_code
from .._costs.written import LOOKUPS, KeyTable, Token, fold
from .._formula import Coding
from .._inputs.categories import ColumnReader
from .._inputs.messages import show, show_all
from .._kernels.types import Array
from .._steps import Operation, OperationName, Product

NAMES: dict[str, OperationName] = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "at_least": "max",
    "at_most": "min",
    "<": "less",
    "<=": "less_equal",
    "&": "and",
    "|": "or",
    "where": "where",
}


@dataclass(frozen=True, eq=False)
class Codes:
    """Reads a column as positions among `points`, which are text or large integers."""

    kind: ClassVar[str] = "categorical"
    points: Array

    @cached_property
    def positions(self) -> dict[Any, int]:
        return {point: position for position, point in enumerate(self.points.tolist())}

    def coding(self, column: int) -> Coding:
        return Coding(column, np.arange(len(self.points), dtype=np.float64), True)


def key_tables(cells: Iterable[Any]) -> list[KeyTable]:
    """The lookups in those cells that are expressions."""
    forms = (written_form(cell) for cell in cells if isinstance(cell, Expression))
    return [token.data for form in forms if form for token in form.tokens if token.name in LOOKUPS]


def with_keys(known: ColumnReader | None, table: KeyTable) -> ColumnReader | None:
    """The reader of a column that `table` looks up too. None reads it as numbers.

    New keys come after the `known` categories, so that a model and a limit keep their codes.
    """
    if known is None or known.positions is None:
        if not is_matched_by_code(table):
            return None
        if known is not None and known.kind != "blank":
            raise ValueError(
                f"the model or a limit reads column {show(table.column)} as ordinary numbers, but "
                f"a map or an is_in compares it with {show_all(table.keys, 5)}, which are text or "
                "beyond 2**53. Give the column and the keys the same type, or add a copy of it to X"
            )
        return Codes(np.array(table.keys, object))
    points = known.points.tolist()
    if table.keys and points and table.has_text != isinstance(points[0], str):
        raise ValueError(
            f"column {show(table.column)} has the values {show_all(points, 5)}, but a map, an "
            f"is_in or a condition compares it with {show_all(table.keys, 5)}. Give the column and "
            "the keys the same type"
        )
    new = [key for key in table.keys if key not in known.positions]
    return Codes(np.array(points + new, object)) if new else known


class Deriver:
    """Collects the operations that some expressions need. Equal operations are done once.

    `positions` numbers the columns of `X` by their keys, and `readers` has those read as codes.
    """

    def __init__(self, positions: Mapping[Any, int], readers: Mapping[Any, ColumnReader]) -> None:
        self._positions, self._readers = positions, readers
        self._known: dict[object, int] = {}
        self.operations: list[Operation] = []

    def products(self, expression: Expression) -> list[Product]:
        """The expression as a sum of products of given or derived columns."""
        if (form := written_form(expression)) is not None:
            return [Product(1.0, (fold(form.tokens, self._visit),))]
        return [
            Product(coefficient, tuple(self._positions[key] for key in keys))
            for coefficient, keys in products_in(expression)
        ]

    def _visit(self, token: Token, operands: list[int]) -> int:
        name, data = token
        if name in NAMES:
            return self._apply(NAMES[name], *operands)
        if name in LOOKUPS:
            return self._column(data, lambda: self._lookup(data))
        match name, operands:
            case "col", _:
                return self._apply("read", self._positions[data])
            case ">" | ">=", [a, b]:
                return self._apply("less" if name == ">" else "less_equal", b, a)
            case "negative" | "~", [a]:
                return self._apply("sub", self._constant(1.0 if name == "~" else 0.0), a)
            case "clip", [a, low, high]:
                return self._apply("min", self._apply("max", a, low), high)
        return self._constant(data if name == "number" else 0.0)

    def _apply(self, name: OperationName, *operands: int) -> int:
        return self._column((name, operands), lambda: Operation(name, operands))

    def _constant(self, value: float) -> int:
        return self._column(value, lambda: Operation("constant", values=np.array([value])))

    def _lookup(self, table: KeyTable) -> Operation:
        position, reader = self._positions[table.column], self._readers.get(table.column)
        values: list[float | None] = list(table.values)
        coding = Coding(position, np.array([] if reader else table.keys, np.float64), True)
        if reader is not None:
            by_key = dict(zip(table.keys, values, strict=True))
            values = [by_key.get(point, table.default) for point in reader.points.tolist()]
            coding = reader.coding(position)
        by_code = np.array([*values, table.if_missing, table.default], np.float64)
        return Operation("lookup", (position,), by_code, coding._replace(has_unseen_code=True))

    def _column(self, identity: object, make: Callable[[], Operation]) -> int:
        if identity not in self._known:
            self._known[identity] = len(self._positions) + len(self.operations)
            self.operations.append(make())
        return self._known[identity]
