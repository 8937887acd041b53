"""What a kind of column supplies: an `Axis` for one column, and a `Family` for a block of them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from ..._formula import Coding, Term
from ..._inputs.batch import Batch
from ..._inputs.columns import Content
from ..._inputs.schema import Schema
from ..._kernels.types import Array, Floats
from .line import Line
from .settings import AxisSettings
from .smoothing import Smoothing

KINDS: dict[str, type[Axis]] = {}


@dataclass(frozen=True, eq=False)
class Axis:
    """How one column is read. A subclass that sets `family` can be named in `kinds=`, and saved."""

    points: Array = field(default_factory=lambda: np.empty(0))  # such as edges or categories

    kind: ClassVar[str]
    family: ClassVar[type[Family]]
    has_cells: ClassVar[bool] = False  # so that it can be counted, listed and joined with others
    is_discrete: ClassVar[bool] = False  # it has no cells, yet takes separate values

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            KINDS[cls.kind] = cls

    @classmethod
    def choose(
        cls, batch: Batch, settings: AxisSettings, columns: list[int], n_joint: int
    ) -> list[Axis]:
        """Axes for columns of this kind, in a table that joins `n_joint` columns."""
        return [cls()] * len(columns)

    @property
    def size(self) -> int:
        return 1

    @property
    def positions(self) -> dict[Any, int] | None:
        """The number that stands for each value, if float64 cannot hold the values themselves."""
        return None

    def coding(self, column: int) -> Coding:
        return Coding(column, self.points, False)

    def union(self, other: Axis, place: str) -> Axis:
        """The axis that serves the rows of this one and of another of its kind."""
        return self

    def places_in(self, wider: Axis) -> Array:
        """Where this axis's cells lie in its union with another."""
        return np.arange(self.size)

    def values(self, content: Content, codes: Array, share: Floats | float, far: bool) -> Array:
        """The values `share` of the way through their cells. Without cells, codes are values."""
        return codes

    def is_valid(self, content: Content) -> bool:
        """Whether stored points, which are ascending, suit this kind."""
        return self.points.dtype == np.float64 and not len(self.points) and content != "text"

    def state(self) -> dict[str, Any]:
        return {"kind": self.kind, "points": self.points}


def stored_axis(state: Mapping[str, Any], content: Content) -> Axis:
    kind, points = state["kind"], state["points"]
    if not isinstance(points, np.ndarray) or points.ndim != 1:
        raise ValueError("a column's edges or categories are not an array")
    axis = KINDS[kind](np.asarray(points)) if kind in KINDS else None
    if not (axis and axis.is_valid(content) and (points[:-1] < points[1:]).all() and axis.size):
        raise ValueError("a column's edges or categories are not valid")
    return axis


def stored_axes(states: list[Mapping[str, Any]], schema: Schema, need_cells: bool) -> list[Axis]:
    if len(states) != len(schema.contents):
        raise ValueError("it does not describe each of its columns once")
    axes = list(map(stored_axis, states, schema.contents))
    for axis in axes:
        if need_cells and not axis.has_cells:
            raise ValueError(f"it has a {axis.kind} column")
    return axes


@dataclass(frozen=True, eq=False)
class Family(ABC):
    """A block of columns with their statistics. They share one pass over the rows and one term."""

    columns: list[int]
    axes: list[Axis]
    tallies: list[Floats] = field(default_factory=list)  # each with the classes first

    @abstractmethod
    def summarise(self, batch: Batch) -> Self:
        """The block with its tallies."""

    @abstractmethod
    def merge(self, other: Self, schema: Schema) -> Self: ...

    @abstractmethod
    def term(self, smoothing: Smoothing) -> Term: ...

    @abstractmethod
    def draw(self, smoothing: Smoothing, y: Array, rng: np.random.Generator) -> Iterator[Array]:
        """For each column, a code or a value for rows of the classes `y`."""

    @abstractmethod
    def outcomes(self, smoothing: Smoothing, i: int) -> Floats:
        """P(outcome | class) for all that measuring the block's column `i` could give."""

    def line(self, smoothing: Smoothing) -> Line | None:
        """The distributions along a block of one column. Cells need none: they can be listed."""
        return None

    @abstractmethod
    def state(self, n_columns: int) -> dict[str, Any]:
        """Plain data, under keys of its own, for a model of `n_columns` in all."""

    @abstractmethod
    def restore(self, state: Mapping[str, Any], n_classes: int, n_columns: int) -> Self:
        """The block with its tallies again. It trusts nothing, and raises ValueError."""
