"""The rows and columns of `X`, whatever form they came in."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._kernels import isa
from .._kernels.baseline import AnyRows, Rows
from .._kernels.types import Array, Dense
from .arrays import is_sparse, view_tensor
from .columns import Column, Content, as_array, read_column
from .frames import is_frame, is_series, named_index, read_frame
from .messages import show
from .text import separator_hint

SCAN_CELLS = 2**18


class Table:
    """`data` is one matrix of numbers, dense or CSR, or a list of columns."""

    __slots__ = ("data", "is_dense_matrix", "n_columns", "n_rows", "name", "names")

    def __init__(self, data: Any, names: tuple[Any, ...] | None = None, name: str = "X") -> None:
        self.data, self.names, self.name = data, names, name
        self.is_dense_matrix = type(data) is np.ndarray
        shape = (len(data[0].values), len(data)) if type(data) is list else data.shape
        self.n_rows: int = shape[0]
        self.n_columns: int = shape[1]

    @property
    def is_sparse(self) -> bool:
        return not self.is_dense_matrix and type(self.data) is not list

    def column(self, j: int) -> Column:
        column: Column = (
            read_column(self.data[:, j], self.name) if self.is_dense_matrix else self.data[j]
        )
        return column

    def place(self, j: int) -> str:
        return f"column {show(self.names[j] if self.names else j)}"

    def name_row(self, row: int) -> str:
        return f"row {row} of {self.name}"

    def name_cell(self, row: int, j: int) -> str:
        return f"in row {row}, {self.place(j)}"

    def take(self, rows: Array | slice) -> Table:
        if type(self.data) is list:
            return Table([column.take(rows) for column in self.data], self.names, self.name)
        return Table(self.data[rows], self.names, self.name)

    def contents(self) -> tuple[Content, ...]:
        if type(self.data) is list:
            return tuple("empty" if c.is_empty() else c.content for c in self.data)
        contents: list[Content] = ["number"] * self.n_columns
        if self.is_dense_matrix and self.n_rows:
            for j in np.isnan(self.data[0]).nonzero()[0]:
                contents[j] = "empty" if self.column(j).is_empty() else "number"
        return tuple(contents)

    def numbers(self, columns: list[int] | None = None) -> Dense:
        """The given columns, or all, as a kernel reads them."""
        if self.is_dense_matrix and (columns is None or len(columns) == self.n_columns):
            matrix: Array = self.data
            return matrix
        return [self.column_numbers(j) for j in columns or range(self.n_columns)]

    def rows_in_place(self) -> Rows:
        """All the numbers, for a kernel that takes tensors, and so needs no copy of float16."""
        if self.is_dense_matrix and self.data.dtype == np.float16:
            return isa.loops.Rows(self.data[None])
        return isa.loops.Rows(self.numbers())

    def kernel_rows(self) -> AnyRows:
        """All of it, as a kernel reads it."""
        if not self.is_sparse:
            return isa.loops.Rows(self.numbers())
        matrix = self.data
        if len(matrix.indptr) != self.n_rows + 1 or len(matrix.indices) != len(matrix.data):
            raise ValueError("X is a malformed sparse matrix: its arrays do not fit its shape")
        return isa.loops.SparseRows(matrix.indptr, matrix.indices, matrix.data, self.n_columns)

    def column_numbers(self, j: int) -> Array:
        column = self.column(j)
        if column.content != "text":
            return column.numbers()
        if column.is_empty():
            return np.full(self.n_rows, np.nan)
        raise ValueError(
            f"{self.place(j)} of {self.name} must hold numbers, not {column.describe()}"
            + separator_hint(self.names)
        )

    def arrays(self) -> list[Array]:
        """The memory that the table reads."""
        if type(self.data) is list:
            return [column.values for column in self.data]
        return [self.data if self.is_dense_matrix else self.data.data]

    def blocks(self, start: int = 0) -> Iterator[tuple[int, Array]]:
        """Small float matrices, each with the number of its first row. Text reads as 0."""
        step = SCAN_CELLS // self.n_columns + 1
        for first in range(start, self.n_rows, step):
            part = self.take(slice(first, first + step))
            block = part.data if part.is_dense_matrix else _stack(part.data)
            with np.errstate(over="ignore"):
                block = block.astype(np.float64, copy=False)
            yield first, block

    def first_cell(
        self, is_bad: Callable[[Array], Array], start: int = 0
    ) -> tuple[int, int, float] | None:
        """The row, column and value of the first bad cell from row `start` on."""
        for first, block in self.blocks(start):
            bad = np.argwhere(is_bad(block))
            if len(bad):
                i, j = bad[0].tolist()
                return first + i, j, float(block[i, j])
        return None

    def rows_with(self, is_bad: Callable[[Array], Array]) -> Array:
        """Whether each row has a bad cell."""
        found = np.zeros(self.n_rows, bool)
        if self.is_sparse:
            entries = np.flatnonzero(is_bad(self.data.data))
            found[self.data.indptr.searchsorted(entries, "right") - 1] = True
            return found
        for first, block in self.blocks():
            found[first + np.flatnonzero(is_bad(block)) // self.n_columns] = True
        return found

    def cell_error(self, row: int, j: int, value: float, reason: str) -> ValueError:
        shown = "a missing value (NaN)" if value != value else value
        return ValueError(f"{self.name} has {shown} {self.name_cell(row, j)}: {reason}")


def _stack(columns: Iterable[Column]) -> Array:
    return np.column_stack(
        [np.where(c.missing(), np.nan, 0) if c.content == "text" else c.numbers() for c in columns]
    )


def read_table(value: Any, name: str = "X", sparse: bool = False) -> Table:
    if type(value) is np.ndarray and value.ndim == 2 and value.dtype.kind in "fiub" and value.size:
        return Table(value, None, name)
    if isinstance(value, Table):
        return value
    if is_frame(value):
        names, data = read_frame(value, name)
        _check_shape((len(value), len(names)), name)
        return Table(data, names, name)
    if is_sparse(value):
        if not sparse:
            raise TypeError(f"{name} is sparse, but dense data is required here")
        _check_shape(value.shape, name)
        if value.dtype.kind not in "fiub":
            raise ValueError(f"Complex data not supported: {name} must be real")
        return Table(value.tocsr(), None, name)
    if hasattr(type(value), "divisions"):  # NumPy would load all of it, and drop its names
        raise TypeError(f"{name} is a Dask frame; use minrisk.dask, or compute it first")
    if isinstance(value, Mapping):
        raise TypeError(f"{name} is a {type(value).__name__}; make a data frame of its columns")
    if isinstance(value, list | tuple) and value and is_series(value[0]) and named_index(value[0]):
        return read_table(sys.modules["pandas"].DataFrame(list(value)), name)
    if isinstance(value, list | tuple) and value and hasattr(value[0], "_fields"):
        return _read_named_tuples(value, name)
    array = as_array(view_tensor(value, name), name)
    if array.ndim == 1 and array.dtype.names:
        columns = [read_column(array[n], f"column {n!r} of {name}") for n in array.dtype.names]
        return Table(columns, array.dtype.names, name)
    _check_shape(array.shape, name)
    if type(array) is np.ndarray and array.dtype.kind in "fiub":
        return Table(array, None, name)
    columns = [read_column(array[:, j], f"column {j} of {name}") for j in range(array.shape[1])]
    return Table(columns, None, name)


def _read_named_tuples(rows: Sequence[Any], name: str) -> Table:
    fields = tuple(rows[0]._fields)
    if any(getattr(row, "_fields", None) != fields for row in rows):
        raise ValueError(f"{name} holds named tuples with different fields; make a frame of them")
    # A field such as _1 stands for a name that Python does not allow, so the names are lost.
    names = None if any(field.startswith("_") for field in fields) else fields
    return Table(read_table([tuple(row) for row in rows], name).data, names, name)


def _check_shape(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        hint = (
            f". Reshape your data: {name}.reshape(-1, 1) is one column, "
            f"and {name}.reshape(1, -1) one row"
        )
        raise ValueError(
            f"{name} must be 2-D, rows by columns, not of shape {shape}"
            + (hint if len(shape) == 1 else "")
        )
    if shape[1] == 0:
        raise ValueError(
            f"{name} has 0 feature(s) (shape={shape}) while a minimum of 1 is required."
        )
