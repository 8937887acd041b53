"""A rule as a graph of scalar operations, for SQL. A block is a list of nodes."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._inputs.categories import category_ranges
from .._kernels.types import Array, Floats
from .program import Block, Code, Forest, Operation, Program
from .sql_dialects import Dialect
from .sql_trees import tree_cases

MOST_OPERATIONS = 500_000
FAN = 16  # operands of one sum or function, which keeps expressions far from the engines' limits
MOST_NESTED_INLINE = 9
TINY, HUGE = 1e-304, 1e304
BYTES_A_NUMBER = 25
IDLE = {"add": 0, "mul": 1, "and": True}
FOLDS: dict[str, Callable[..., Any]] = {
    "add": lambda *values: sum(values),
    "sub": operator.sub,
    "mul": lambda *values: math.prod(values),
    "div": operator.truediv,
    "max": max,
    "min": min,
    "abs": abs,
    "less": operator.lt,
}


class Categories(NamedTuple):
    """Category i takes the values from `lows[i]` to `highs[i]`."""

    lows: tuple[Any, ...]
    highs: tuple[Any, ...]
    has_unseen_code: bool


@dataclass(frozen=True, eq=False)
class Node:
    operation: str
    operands: tuple[Node, ...] = ()
    data: Any = None  # a constant, a place, or the points or cells of a table
    needs_column: bool = False  # its SQL nests too deeply to stand inside other SQL

    @property
    def is_constant(self) -> bool:
        return self.operation == "constant"

    def equals(self, value: Any) -> bool:
        return self.is_constant and self.data == value


class Nodes(Program):
    """Equal operations are one node, and what is known beforehand is worked out here."""

    def __init__(self, dialect: Dialect, is_text: list[bool]) -> None:
        super().__init__()
        self._dialect, self._is_text, self._n_cells = dialect, is_text, 0
        self._known: dict[tuple[Any, ...], Node] = {}

    def constant(self, values: Floats | float) -> Block:
        return self._block([self._constant(float(value)) for value in np.ravel(values)])

    def numbers(self, places: Sequence[int]) -> Block:
        return self._block([self._node("number", data=place) for place in places])

    def match(self, place: int, categories: Array, has_unseen_code: bool = False) -> Code:
        if not len(categories):
            return self._constant(0.0)
        if self._is_text[place]:
            value = self._node("text", data=place)
            lows = highs = tuple(map(str, categories.tolist()))
        else:
            value = self._node("number", data=place)
            lows, highs = (tuple(ends.tolist()) for ends in category_ranges(categories))
        return self._node("match", value, data=Categories(lows, highs, has_unseen_code))

    def search(self, value: Block, edges: Floats) -> Code:
        return self._node("search", *value.handle, data=tuple(edges.tolist()))

    def answer(self, values: Sequence[Block], ranges: Array) -> Code:
        nodes = (value.handle[0] for value in values)
        return self._node("answer", *nodes, data=tuple(map(tuple, ranges.tolist())))

    def sum_leaves(self, forest: Forest) -> Block:
        trees = forest.trees
        _check_operations(len(trees.columns), "fewer or smaller trees")
        by_class = [[self._constant(0.0)] for _ in trees.base]
        for tree, first_class in zip(tree_cases(self, forest), trees.first_classes, strict=True):
            self._dialect.check_nesting(tree.nesting)
            leaf = Node("tree", tuple(tree.codes), tree.template, tree.nesting > MOST_NESTED_INLINE)
            for k, value in enumerate(self.gather(trees.leaves[tree.leaves], [leaf]).handle):
                by_class[first_class + k].append(value)
        return self._block([self._many("add", values) for values in by_class])

    def gather(self, table: Floats, codes: Sequence[Code]) -> Block:
        table = table[tuple(0 if code.is_constant else slice(None) for code in codes)]
        codes = [code for code in codes if not code.is_constant]
        index = self._node("index", *codes, data=table.shape[:-1])
        index = codes[0] if len(codes) == 1 else index
        nodes = []
        for cells in table.reshape(-1, table.shape[-1]).T:
            if (cells == cells[0]).all():
                nodes.append(self._constant(float(cells[0])))
            else:
                self._n_cells += len(cells)
                self._dialect.check_length(BYTES_A_NUMBER * self._n_cells)
                nodes.append(Node("gather", (index,), cells))
        return self._block(nodes)

    def dot(self, values: Block, matrix: Floats) -> Block:
        _check_operations(int(np.count_nonzero(matrix)))
        return self.join([(values * column).sum() for column in matrix.T])

    def reduce(self, operation: Operation, values: Block) -> Block:
        return self._block([self._many(operation, values.handle)])

    def combine(self, operation: Operation, blocks: Sequence[Block]) -> Block:
        if operation == "mul":
            return super().combine(operation, blocks)
        return self._block([self._many(operation, nodes) for nodes in _abreast(blocks)])

    def quotient(self, dividend: Block, divisor: Block) -> Block:
        if not self._dialect.raises_out_of_range:
            return dividend / divisor
        size, unit = abs(dividend), abs(divisor)
        overflows = unit.clip(0, 1) * HUGE < size
        underflows = size < unit.clip(1, HUGE) * TINY
        infinite = (dividend < 0).choose(-np.inf, np.inf)
        return overflows.choose(infinite, underflows.choose(0, dividend)) / divisor

    def pick(self, values: Block, place: int) -> Block:
        return self._block([values.handle[place]])

    def join(self, blocks: Sequence[Block]) -> Block:
        return self._block([node for block in blocks for node in block.handle])

    def is_readable(self, results: list[Node]) -> Block:
        """Whether each column that these nodes depend on holds a cell of the right type."""
        cells = [node for node in graph_of(results) if node.operation in ("number", "text")]
        checks = [self._node("readable", data=(node.operation, node.data)) for node in cells]
        return self._block([self._many("and", checks or [self._constant(True)])])

    def _apply(self, operation: Operation, blocks: list[Block]) -> list[Node]:
        is_guarded = self._dialect.raises_out_of_range and operation in ("mul", "exp")
        build = self._guarded if is_guarded else self._folded
        return [build(operation, *nodes) for nodes in _abreast(blocks)]

    def _guarded(self, operation: str, *operands: Node) -> Node:
        """Multiply or exponentiate on an engine that raises on an overflow or an underflow."""
        do, number = self._folded, self._constant
        if operation == "exp":
            is_zero = do("less", *operands, number(math.log(TINY)))
            return do("where", is_zero, number(0.0), do("exp", *operands))
        a, b = sorted(operands, key=lambda node: not node.is_constant)
        if b.is_constant or a.equals(0) or a.equals(1):
            return do("mul", a, b)
        size, one = do("abs", a), number(1.0)
        low = do("div", number(TINY), do("min", do("max", size, number(TINY)), one))
        high = do("div", number(HUGE), do("max", size, one))
        return self._node("bounded product", a, b, low, high)

    def _many(self, operation: str, nodes: Sequence[Node]) -> Node:
        nodes = list(nodes if operation == "add" else dict.fromkeys(nodes))
        while len(nodes) > 1:
            nodes = [
                self._folded(operation, *nodes[i : i + FAN]) for i in range(0, len(nodes), FAN)
            ]
        return nodes[0]

    def _folded(self, operation: str, *operands: Node) -> Node:
        if operation in IDLE:
            kept = tuple(node for node in operands if not node.equals(IDLE[operation]))
            operands = kept or operands[:1]
        if len(operands) == 1 and operation in (*IDLE, "max", "min"):
            return operands[0]
        if operation in FOLDS and all(node.is_constant for node in operands):
            return self._constant(FOLDS[operation](*(node.data for node in operands)))
        if operation == "mul" and any(node.equals(0) for node in operands):
            return self._constant(0.0)
        if operation == "sub" and operands[1].equals(0):
            return operands[0]
        if operation == "where" and operands[1] is operands[2]:
            return operands[1]
        return self._node(operation, *operands)

    def _constant(self, value: float | bool) -> Node:
        return self._node("constant", data=value)

    def _node(self, operation: str, *operands: Node, data: Any = None) -> Node:
        if (key := (operation, operands, type(data), data)) not in self._known:
            _check_operations(len(self._known))
            self._known[key] = Node(operation, operands, data)
        return self._known[key]

    def _block(self, nodes: list[Node]) -> Block:
        return Block(self, nodes, len(nodes))


def graph_of(results: list[Node]) -> dict[Node, tuple[Node, ...]]:
    """The results and all that they depend on, each with its operands."""
    graph, waiting = {}, list(results)
    while waiting:
        if (node := waiting.pop()) not in graph:
            graph[node] = node.operands
            waiting.extend(node.operands)
    return graph


def _abreast(blocks: Sequence[Block]) -> list[list[Node]]:
    width = max(block.width for block in blocks)
    return [[block.handle[i % block.width] for block in blocks] for i in range(width)]


def _check_operations(count: int, remedy: str = "fewer columns or classes") -> None:
    if count > MOST_OPERATIONS:
        raise ValueError(
            f"the model is too large for SQL: the limit is {MOST_OPERATIONS:,} operations a row. "
            f"Use to_onnx or to_c, or {remedy}"
        )
