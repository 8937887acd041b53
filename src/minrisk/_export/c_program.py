"""A rule's operations in C. A block is a `Value`, and so is a code, whose type is int."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .._inputs.categories import category_ranges
from .._kernels.baseline import Fault
from .._kernels.types import Array, Floats
from .c_data import Tables, number
from .c_function import Check, Value
from .c_trees import tree_loop
from .program import AnswerTables, Block, Code, Forest, Operation, Program

EXPRESSIONS = {
    "add": "($a + $b)",
    "sub": "($a - $b)",
    "mul": "($a * $b)",
    "div": "($a / $b)",
    "max": "greater($a, $b)",
    "min": "lesser($a, $b)",
    "abs": "fabs($a)",
    "exp": "exp($a)",
    "log": "log($a)",
    "less": "($a < $b)",
    "and": "($a & $b)",
    "or": "($a | $b)",
    "missing": "is_missing($a)",
    "where": "($a ? $b : $c)",
}
CONDITIONS = ("less", "and", "or", "missing")

TABLE_LOOP = """\
for (int k = 0; k < {n_classes}; k++) $out[k] = 0;
for (int t = 0; t < {n_tables}; t++) {{
    const int *asked = {asked} + 6 * t;
    const unsigned char *low = {lows} + 6 * t, *span = {spans} + 6 * t;
    int cell = 64 * t;
{questions}
    for (int k = 0; k < {width}; k++) $out[{first_class} + k] += {cells}[cell * {width} + k];
}}"""
QUESTION = "    cell += ((unsigned)($a[asked[{d}]] - low[{d}]) <= span[{d}]) << {d};"


class CProgram(Program):
    """`is_text` says which places of the row hold the position of a category."""

    def __init__(self, is_text: list[bool]) -> None:
        super().__init__()
        self._is_text = is_text
        self.tables = Tables()
        self.checks: list[Check] = []

    def require(self, condition: Block, fault: Fault = Fault.BAD_CELL) -> None:
        self.checks.append(Check((self.reduce("and", condition).handle,), fault))

    def require_either(self, usual: Block, rare: Callable[[], Block]) -> None:
        self.checks.append(Check((usual.handle, rare().handle), Fault.BAD_CELL))

    def constant(self, values: Floats | float) -> Block:
        values = np.ravel(values).astype(np.float64)
        if len(values) == 1:
            return self._block(Value("each", number(values[0])))
        return self._block(Value("each", f"{self.tables.doubles(values)}[$i]", width=len(values)))

    def numbers(self, places: Sequence[int]) -> Block:
        if len(places) == 1:
            element = f"row[{places[0]}]"
        elif list(places) == list(range(len(places))):
            element = "row[$i]"
        else:
            element = f"row[{self.tables.integers(places)}[$i]]"
        return self._block(Value("each", element, width=len(places)))

    def match(self, place: int, categories: Array, has_unseen_code: bool = False) -> Code:
        x, size = self.numbers([place]), len(categories)
        if not size:
            return _integer("0")
        if self._is_text[place]:
            self.require(x.is_missing() | (abs(x) < np.inf))
        if self._is_text[place] or np.array_equal(categories, np.arange(size)):
            return _integer(f"find_position({size}, {size + has_unseen_code}, $a)", x.handle)
        lows, highs = map(self.tables.doubles, category_ranges(categories))
        call = f"find_range({lows}, {highs}, {size}, {size + has_unseen_code}, $a)"
        return _integer(call, x.handle)

    def search(self, value: Block, edges: Floats) -> Code:
        if not len(edges):
            return _integer("is_missing($a)", value.handle)
        return _integer(f"find_bin({self.tables.doubles(edges)}, {len(edges)}, $a)", value.handle)

    def sum_tables(self, tables: AnswerTables) -> Block:
        n_tables, _, n_classes = tables.cells.shape
        first_class = int(n_classes > 1 and not tables.cells[..., 0].any())
        lows, highs = tables.ranges[..., 0], tables.ranges[..., 1]
        is_empty = highs < lows  # such a question gets a value that no range holds
        values = [_integer("(int)$a", value.handle) for value in tables.values]
        loop = TABLE_LOOP.format(
            n_tables=n_tables,
            n_classes=n_classes,
            first_class=first_class,
            width=n_classes - first_class,
            asked=self.tables.integers(np.where(is_empty, len(values), tables.asked)),
            lows=self.tables.integers(np.where(is_empty, 0, lows), "unsigned char"),
            spans=self.tables.integers(np.where(is_empty, 0, highs - lows), "unsigned char"),
            questions="\n".join(QUESTION.format(d=d) for d in range(6)),
            cells=self.tables.doubles(tables.cells[..., first_class:]),
        )
        return self._block(Value("loop", loop, (_joined([*values, _integer("-1")]),), n_classes))

    def sum_leaves(self, forest: Forest) -> Block:
        numbers = self.constant(0.0) if forest.numbers is None else forest.numbers
        operands = [numbers.handle]
        if forest.coded:
            operands.append(_joined([_integer("0"), *(column.code for column in forest.coded)]))
        loop = tree_loop(forest, numbers.width, self.tables)
        return self._block(Value("loop", loop, tuple(operands), len(forest.trees.base)))

    def gather(self, table: Floats, codes: Sequence[Code]) -> Block:
        index, width = codes[0], table.shape[-1]
        for size, code in zip(table.shape[1:-1], codes[1:], strict=True):
            index = _integer(f"($a * {size} + $b)", index, code)
        place = "$a" if width == 1 else f"$a * {width} + $i"
        return self._block(Value("each", f"{self.tables.doubles(table)}[{place}]", (index,), width))

    def dot(self, values: Block, matrix: Floats) -> Block:
        n, width = matrix.shape
        weights = self.tables.doubles(matrix.T)
        loop = f"for (int k = 0; k < {width}; k++) $out[k] = dot($a, {weights} + k * {n}, {n});"
        return self._block(Value("loop", loop, (values.handle,), width))

    def reduce(self, operation: Operation, values: Block) -> Block:
        if values.width == 1:
            return values
        operand = values.handle
        return self._block(Value("reduce", EXPRESSIONS[operation], (operand,), 1, operand.c_type))

    def pick(self, values: Block, place: int) -> Block:
        return self._block(Value("pick", str(place), (values.handle,), 1, values.handle.c_type))

    def join(self, blocks: Sequence[Block]) -> Block:
        return self._block(_joined([block.handle for block in blocks]))

    def _apply(self, operation: Operation, blocks: list[Block]) -> Value:
        operands = tuple(block.handle for block in blocks)
        width = max(block.width for block in blocks)
        c_type = "int" if operation in CONDITIONS else "double"
        return Value("each", EXPRESSIONS[operation], operands, width, c_type)

    def _block(self, value: Value) -> Block:
        return Block(self, value, value.width)


def _integer(template: str, *operands: Value) -> Value:
    return Value("each", template, operands, c_type="int")


def _joined(values: list[Value]) -> Value:
    if len(values) == 1:
        return values[0]
    return Value("join", "", tuple(values), sum(v.width for v in values), values[0].c_type)
