"""A rule's operations in C. A block is a `Value`, and so is a code, whose type is int."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .._formula import Coding, Diagonal, Lookup, Questions, Term
from .._inputs.categories import category_ranges
from .._kernels.baseline import Fault
from .._kernels.types import Array, Floats
from .c_data import Tables, number
from .c_function import Check, Value
from .c_terms import diagonal_loop, lookup_loop, product_loop, question_loop
from .c_trees import tree_loop
from .program import Block, Code, Forest, Operation, Program
from .terms import finite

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
    "where": "choose($a, $b, $c)",
}
CONDITIONS = ("less", "and", "or", "missing")

MOST_WRITTEN_OUT = 48  # tables of a lookup, which is faster than a loop but slow to compile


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
            finite(self, [place], may_be_missing=True)
        if self._is_text[place] or np.array_equal(categories, np.arange(size)):
            return _integer(f"find_position({size}, {size + has_unseen_code}, $a)", x.handle)
        lows, highs = map(self.tables.doubles, category_ranges(categories))
        call = f"find_range({lows}, {highs}, {size}, {size + has_unseen_code}, $a)"
        return _integer(call, x.handle)

    def search(self, value: Block, edges: Floats) -> Code:
        if not len(edges):
            return _integer("is_missing($a)", value.handle)
        return _integer(f"find_bin({self.tables.doubles(edges)}, {len(edges)}, $a)", value.handle)

    def answer(self, values: Sequence[Block], ranges: Array) -> Code:
        raise NotImplementedError("`own_scores` writes all questions as one loop")

    def own_scores(self, term: Term) -> Block | None:
        """One loop over tables of data, for the terms whose code would grow with the model."""
        match term:
            case Diagonal():
                x = finite(self, term.columns, may_be_missing=True)
                return self._block(diagonal_loop(term, x.handle, self.tables))
            case Lookup() if len(term.groups) > MOST_WRITTEN_OUT:
                self._refuse_infinite_categories(term.codings)
                return self._block(lookup_loop(term, self.tables))
            case Questions() if len(term.questions):
                self._refuse_infinite_categories(term.codings)
                return self._block(question_loop(term, self.tables))
        return None

    def _refuse_infinite_categories(self, codings: list[Coding]) -> None:
        if columns := [coding.column for coding in codings if coding.is_categorical]:
            finite(self, columns, may_be_missing=True)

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
        return self._block(product_loop(values.handle, matrix, self.tables))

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
