"""The few operations that an engine must supply. All else is written in terms of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from .._formula import Term, Trees
from .._kernels.baseline import Fault
from .._kernels.types import Array, Floats

Operation: TypeAlias = Literal[
    "add", "sub", "mul", "div", "max", "min", "abs", "exp", "log",
    "less", "and", "or", "missing", "where",
]  # fmt: skip
Operand: TypeAlias = "Block | Floats | float"
Code: TypeAlias = Any  # for each row a position in a table, in the program's own form


@dataclass(frozen=True, eq=False)
class Block:
    """`width` numbers or truth values for each row. Operators broadcast, as in NumPy.

    Engines disagree on NaN, which is NULL in some and the greatest number in others. So test a
    doubtful value only as in `value < bound`, which fails in them all.
    """

    program: Program
    handle: Any
    width: int

    __array_ufunc__ = None  # so that an array on the left comes here

    def __add__(self, other: Operand) -> Block:
        return self.program.apply("add", self, other)

    def __sub__(self, other: Operand) -> Block:
        return self.program.apply("sub", self, other)

    def __rsub__(self, other: Operand) -> Block:
        return self.program.apply("sub", other, self)

    def __mul__(self, other: Operand) -> Block:
        return self.program.apply("mul", self, other)

    def __truediv__(self, other: Operand) -> Block:
        return self.program.apply("div", self, other)

    def __neg__(self) -> Block:
        return 0.0 - self

    def __abs__(self) -> Block:
        return self.program.apply("abs", self)

    def __lt__(self, other: Operand) -> Block:
        return self.program.apply("less", self, other)

    def __gt__(self, other: Operand) -> Block:
        return self.program.apply("less", other, self)

    def __and__(self, other: Block) -> Block:
        return self.program.apply("and", self, other)

    def __or__(self, other: Block) -> Block:
        return self.program.apply("or", self, other)

    def __matmul__(self, matrix: Floats) -> Block:
        return self.program.dot(self, matrix)

    def __getitem__(self, place: int) -> Block:
        return self.program.pick(self, place)

    def sum(self) -> Block:
        return self.program.reduce("add", self)

    def max(self) -> Block:
        return self.program.reduce("max", self)

    def min(self) -> Block:
        return self.program.reduce("min", self)

    def exp(self) -> Block:
        """The exponential of numbers that are not positive."""
        return self.program.apply("exp", self)

    def log(self) -> Block:
        """The logarithm of positive numbers."""
        return self.program.apply("log", self)

    def at_least(self, low: Operand) -> Block:
        return self.program.apply("max", self, low)

    def clip(self, low: Operand, high: Operand) -> Block:
        return self.program.apply("min", self.at_least(low), high)

    def is_missing(self) -> Block:
        return self.program.apply("missing", self)

    def choose(self, if_true: Operand, otherwise: Operand) -> Block:
        return self.program.apply("where", self, if_true, otherwise)


class CodedColumn(NamedTuple):
    """A column that trees split by sets of codes."""

    code: Code
    sets: Array  # (n_sets, n_codes): whether each code goes right, that of a missing cell too


class Forest(NamedTuple):
    """Trees that each have a split, and what they read of a row.

    A split whose entry in `sets` is -1 compares one of `numbers` with its threshold. Any other
    looks a code up in that set of one of the `coded` columns. `inputs` says which one it reads.
    """

    trees: Trees
    numbers: Block | None
    coded: list[CodedColumn]
    inputs: Array  # (n_splits,)
    sets: Array  # (n_splits,)


class Program(ABC):
    """An engine's program, as it is being built. A place is a position in a served row."""

    def __init__(self) -> None:
        self._conditions: list[Block] = []

    def require(self, condition: Block, fault: Fault = Fault.BAD_CELL) -> None:
        """Refuse the rows in which any part of `condition` fails. Only C reports the `fault`."""
        self._conditions.append(self.reduce("and", condition))

    def require_either(self, usual: Block, rare: Callable[[], Block]) -> None:
        """Refuse the rows in which both fail. An engine may skip `rare` where `usual` holds."""
        self.require(usual | rare())

    def require_within(self, values: Block, low: float, high: float) -> None:
        self.require(values < np.nextafter(high, np.inf))
        self.require(-values < np.nextafter(-low, np.inf))

    def is_accepted(self) -> Block:
        return self.combine("and", self._conditions)

    def apply(self, operation: Operation, *operands: Operand) -> Block:
        blocks = [x if isinstance(x, Block) else self.constant(x) for x in operands]
        return Block(self, self._apply(operation, blocks), max(block.width for block in blocks))

    def combine(self, operation: Operation, blocks: Sequence[Block]) -> Block:
        """Apply the operation to the blocks from left to right, as for their sum."""
        total = blocks[0]
        for block in blocks[1:]:
            total = self.apply(operation, total, block)
        return total

    def quotient(self, dividend: Block, divisor: Block) -> Block:
        """A division by any number but 0, whose result may overflow or underflow."""
        return dividend / divisor

    def own_scores(self, term: Term) -> Block | None:
        """The term's scores, if the engine has a better form for them than these operations."""
        return None

    @abstractmethod
    def _apply(self, operation: Operation, blocks: list[Block]) -> Any:
        """The handle of the result."""

    @abstractmethod
    def constant(self, values: Floats | float) -> Block: ...

    @abstractmethod
    def numbers(self, places: Sequence[int]) -> Block:
        """Read these places of the row as numbers, with times in seconds."""

    @abstractmethod
    def match(self, place: int, categories: Array, has_unseen_code: bool = False) -> Code:
        """The position of the input among `categories`, or else their number.

        With `has_unseen_code`, a value that is not missing gets one more than their number.
        """

    @abstractmethod
    def search(self, value: Block, edges: Floats) -> Code:
        """How many `edges` are at most the value. A missing one gets one more than them all."""

    @abstractmethod
    def answer(self, values: Sequence[Block], ranges: Array) -> Code:
        """A code whose bit i is set where `values[i]` lies within `ranges[i]`, ends included."""

    @abstractmethod
    def sum_leaves(self, forest: Forest) -> Block:
        """The sum of one leaf from each tree, for each class, without the base."""

    @abstractmethod
    def gather(self, table: Floats, codes: Sequence[Code]) -> Block:
        """`table[*codes]`, where the table has one axis more."""

    @abstractmethod
    def dot(self, values: Block, matrix: Floats) -> Block: ...

    @abstractmethod
    def reduce(self, operation: Operation, values: Block) -> Block: ...

    @abstractmethod
    def pick(self, values: Block, place: int) -> Block: ...

    @abstractmethod
    def join(self, blocks: Sequence[Block]) -> Block:
        """Put the blocks side by side."""
