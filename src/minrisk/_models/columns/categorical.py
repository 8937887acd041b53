"""A column of categories, matched by value."""

from functools import cached_property
from typing import Any

import numpy as np

from ..._formula import Coding
from ..._inputs.batch import Batch
from ..._inputs.categories import category_list, category_ranges, match_numbers
from ..._inputs.columns import EXACT_INTEGERS, Column, Content, fits_float
from ..._inputs.labels import sorted_union
from ..._kernels.threads import map_items
from ..._kernels.types import Array, Floats
from .counted import BLANK, Counted
from .family import Axis
from .settings import AxisSettings

SHORT_RANGE = 256  # integers within this range are counted before their categories are known


class Categorical(Axis):
    """The points are the sorted categories."""

    kind, family, has_cells = "categorical", Counted, True

    @classmethod
    def choose(
        cls, batch: Batch, settings: AxisSettings, columns: list[int], n_joint: int
    ) -> list[Axis]:
        """Some of the categories may turn out to have no weight."""
        table, n_classes = batch.table, len(batch.target.classes)
        room = min(SHORT_RANGE, 2**21 // (n_classes * len(columns)), table.n_rows)
        if table.is_dense_matrix and (shared := _short_range(table.data, room)):
            return [shared] * len(columns)
        return map_items(lambda j: _categories_of(table.column(j), room), columns, 4 * table.n_rows)

    @property
    def size(self) -> int:
        return len(self.points)

    @cached_property
    def positions(self) -> dict[Any, int] | None:
        points = self.points
        if points.dtype != object and max(-points.item(0), points.item(-1)) < EXACT_INTEGERS:
            return None
        return {category: position for position, category in enumerate(points.tolist())}

    def coding(self, column: int) -> Coding:
        points = self.points if self.positions is None else np.arange(self.size)
        return Coding(column, points.astype(np.float64), True)

    def union(self, other: Axis, place: str) -> Axis:
        points = sorted_union(self.points, _renamed(other.points, self.points), place)
        return self if points is self.points else Categorical(points)

    def places_in(self, wider: Axis) -> Array:
        if wider is self:
            return np.arange(self.size)
        points = _renamed(self.points, wider.points)
        places = {category: place for place, category in enumerate(wider.points.tolist())}
        return np.array([places[category] for category in points.tolist()])

    def values(self, content: Content, codes: Array, share: Floats | float, far: bool) -> Array:
        return np.asarray(self.points[codes])

    def is_valid(self, content: Content) -> bool:
        if content == "text":
            return self.points.dtype == object and all(type(p) is str for p in self.points)
        return self.points.dtype.kind in "biuf" and bool(np.isfinite(self.points).all())


def _renamed(categories: Array, known: Array) -> Array:
    """The categories, with each fraction that is a known one in float32 replaced by that one."""
    if categories.dtype.kind != "f" or known.dtype.kind != "f":
        return categories
    lows, highs = category_ranges(categories)
    positions = match_numbers(categories, known)
    return np.where((lows < highs) & (positions >= 0), known[positions], categories)


def _short_range(values: Array, room: int) -> Axis | None:
    if values.dtype.kind not in "iub":
        return None
    if values.dtype == np.uint8 and room >= 256:  # every byte fits, so the data need no pass
        return Categorical(np.arange(256, dtype=np.uint8))
    low, high = int(values.min()), int(values.max())
    if high - low >= room or not fits_float(np.array([low, high])):
        return None
    return Categorical(np.arange(low, high + 1).astype(values.dtype.newbyteorder("=")))


def _categories_of(column: Column, room: int) -> Axis:
    if column.levels is None and (axis := _short_range(column.values, room)):
        return axis
    levels = column.factorized()[1]
    if column.content == "text":
        return Categorical(np.array(sorted(set(category_list(levels))), object))
    levels = np.unique(levels[np.isfinite(levels)])
    dtype = np.float64 if levels.dtype.kind == "f" else levels.dtype.newbyteorder("=")
    return Categorical(np.unique(levels.astype(dtype))) if len(levels) else BLANK
