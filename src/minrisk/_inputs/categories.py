"""A table as the numbers that a formula reads, with warnings about unseen categories."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from .._formula import Coding
from .._kernels import isa
from .._kernels.threads import map_items
from .._kernels.types import Array, Dense, Floats
from .columns import Column
from .messages import warn
from .table import Table
from .text import describe_unseen


class ColumnReader(Protocol):
    """What a rule needs to know of how a column is read. A model's `Axis` is one."""

    kind: ClassVar[str]

    @property
    def points(self) -> Array:
        """Its edges or its categories."""

    @property
    def positions(self) -> dict[Any, int] | None:
        """The number that stands for each value, if float64 cannot hold the values themselves."""

    def coding(self, column: int) -> Coding: ...


def category_list(levels: Array) -> list[Any]:
    """Levels as the Python values that an axis keeps."""
    if levels.dtype.kind not in "OS":
        return list(levels.tolist())
    return [
        level.decode(errors="backslashreplace") if isinstance(level, bytes) else str(level)
        for level in levels.tolist()
    ]


def sorted_categories(codes: Array, levels: Array, is_text: bool) -> tuple[Array, Array]:
    """Each row's position among the sorted values that occur, and those values.

    `codes` and `levels` are what `Column.factorized` gave. A missing or infinite cell gets -1.
    """
    occurs = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] > 0
    if is_text:
        levels = np.array(category_list(levels), object)
    elif levels.dtype.kind == "f":
        levels = levels.astype(np.float64)
        occurs &= np.isfinite(levels)
    categories, places = np.unique(levels[occurs], return_inverse=True)
    positions = np.full(len(levels) + 1, -1)
    positions[:-1][occurs] = places
    return positions.take(codes), categories


def match_numbers(values: Array, categories: Array) -> Array:
    """The position of each value among ascending `categories`, or -1, as the kernels find it."""
    lows, highs = category_ranges(categories)
    values = np.asarray(values, np.float64)
    positions = lows.searchsorted(values, "right") - 1
    return np.where(values <= np.append(highs, np.nan)[positions], positions, -1)


def find_categories(values: Array, categories: Array) -> Array:
    """The position of each distinct value among `categories` of any type, or -1."""
    if values.dtype.kind == categories.dtype.kind == "f":
        return match_numbers(values, categories)
    positions = {category: j for j, category in enumerate(categories.tolist())}
    return np.array([positions.get(value, -1) for value in values.tolist()], np.intp)


def category_ranges(categories: Array) -> tuple[Floats, Floats]:
    """The least and greatest number that count as each category: fractions match in float32."""
    return isa.loops.category_ranges(np.ascontiguousarray(categories, np.float64))


def kernel_input(
    table: Table, axes: Mapping[int, ColumnReader], unseen_apart: Collection[int] = ()
) -> Dense:
    """The table as numbers. Text counts as missing in a column that is blank, or has no axis here.

    Unseen and missing categories are both -1, but in the columns `unseen_apart` missing is NaN.
    """
    by_position = {j: known for j, axis in axes.items() if (known := axis.positions) is not None}
    if table.is_dense_matrix and not by_position:
        return table.numbers()

    def read(j: int) -> tuple[Array, list[Any]]:
        column = table.column(j)
        if j in by_position:
            positions, unseen = positions_in(column, by_position[j])
            if j in unseen_apart and (is_missing := column.missing()).any():
                positions = np.where(is_missing, np.nan, positions)
            return positions, unseen
        if column.content == "text" and (j not in axes or axes[j].kind == "blank"):
            return np.broadcast_to(np.nan, table.n_rows), []
        return table.column_numbers(j), []

    read_columns = map_items(read, range(table.n_columns), 4 * table.n_rows if by_position else 0)
    unseen = {j: values for j, (_, values) in enumerate(read_columns) if values}
    warn([describe_unseen(values, axes[j].points, table.place(j)) for j, values in unseen.items()])
    return [values for values, _ in read_columns]


def positions_in(column: Column, known: dict[Any, int]) -> tuple[Array, list[Any]]:
    codes, levels = column.factorized()
    values = category_list(levels)
    found = [known.get(value, -1) for value in values]
    positions = np.array([*found, -1], np.min_scalar_type(-len(known))).take(codes)
    if -1 not in found:
        return positions, []
    if levels.dtype.kind == "f" and np.isinf(levels).any():
        return column.numbers(), []  # for the kernel to refuse
    return positions, [values[code] for code in np.unique(codes[positions < 0]) if code >= 0]


def warn_of_unseen(table: Table, axes: Sequence[ColumnReader], columns: list[int]) -> None:
    """For those of these columns whose categories are plain numbers."""
    notes = []
    for j in columns:
        if axes[j].positions is not None:
            continue
        column = table.column(j)
        values = np.unique(column.values)
        values = values if column.levels is None else column.levels[values[values >= 0]]
        values = np.unique(values[match_numbers(values, axes[j].points) < 0])
        if unseen := values[~np.isnan(values)].tolist():
            notes.append(describe_unseen(unseen, axes[j].points, table.place(j)))
    warn(notes)
