"""Single columns of `X`, by name or position. The other columns are never read."""

from __future__ import annotations

import copy
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from .._kernels.types import Array
from .columns import Column
from .frames import frame_column, frame_columns, frame_names, is_frame
from .messages import show, show_all
from .table import Table, read_table


def read_key(key: Any, name: str) -> Any:
    key = key.item() if isinstance(key, np.generic) else key
    if key is None or isinstance(key, bool) or not isinstance(key, str | int | float | tuple):
        raise TypeError(f"{name} must be a column's name or position, not {show(key)}")
    return key


def find_column(key: Hashable, names: Sequence[Any] | None, n_columns: int, user: str) -> int:
    """The column that a name stands for, else a position."""
    if names is not None and key in names:
        return names.index(key)
    if isinstance(key, int) and 0 <= key < n_columns:
        return key
    has = f"has {n_columns} columns without names" if names is None else f"has {show_all(names)}"
    raise ValueError(f"{user} names the column {show(key)}, which X does not have: it {has}")


class Picker:
    """`names` serve an `X` that has none of its own, if they are as many as its columns.

    With `fills_gaps`, a cost or a weight that cannot be worked out in a row is no error. It
    takes the mean of the other rows.
    """

    fills_gaps = False

    def __init__(self, X: Any, *names: Sequence[Any] | None) -> None:
        self.X, self._table = X, None if is_frame(X) else read_table(X, sparse=True)
        self.own_names = frame_names(X, "X") if self._table is None else self._table.names
        self.n_rows = len(X) if self._table is None else self._table.n_rows
        self.n_columns = len(self.own_names or ()) if self._table is None else self._table.n_columns
        fitting = (given for given in names if given is not None and len(given) == self.n_columns)
        self.names = self.own_names or next(fitting, None)
        self._numbers: dict[int, Array] = {}
        self._keys: dict[Any, int] = {}

    def find(self, key: Any, user: str = "the cost") -> int:
        if key in self._keys:
            return self._keys[key]
        return find_column(key, self.names, self.n_columns, user)

    def with_keys(self, keys: dict[Any, int], fills_gaps: bool = False) -> Picker:
        """A twin in which these keys stand for these columns."""
        twin = copy.copy(self)
        vars(twin).update(_keys=keys, fills_gaps=fills_gaps)
        return twin

    def place(self, j: int) -> str:
        return f"column {show(self.names[j] if self.names else j)} of X"

    def column(self, j: int) -> Column:
        if self._table is None:
            return frame_column(self.X, j, self.place(j))
        if self._table.is_sparse:
            return Column(self._table.data[:, [j]].toarray()[:, 0])
        return self._table.column(j)

    def unchecked_numbers(self, j: int) -> Array:
        column = self.column(j)
        if column.content == "number":
            return column.numbers()
        if column.is_empty():
            return np.full(self.n_rows, np.nan)
        raise ValueError(f"{self.place(j)} must hold numbers, not {column.describe()}")

    def numbers(self, j: int) -> Array:
        """For a cost or a limit, which need every cell unless gaps are filled."""
        if j not in self._numbers:
            values = self.unchecked_numbers(j)
            if not (self.fills_gaps or (is_finite := np.isfinite(values)).all()):
                row = int(np.argmin(is_finite))
                found = "a missing value" if np.isnan(values[row]) else values[row]
                raise ValueError(
                    f"{self.place(j)} has {found} in row {row}, but a cost or a limit needs a "
                    "finite number there"
                )
            self._numbers[j] = values
        return self._numbers[j]

    def select(self, columns: list[int]) -> Any:
        """These columns, in the form that `X` has."""
        if columns == list(range(self.n_columns)):
            return self.X
        if self._table is None:
            return frame_columns(self.X, columns)
        if isinstance(self.X, Table):
            names = None if self.X.names is None else tuple(self.X.names[j] for j in columns)
            return Table([self.column(j) for j in columns], names)
        if isinstance(self.X, np.ndarray) and self.own_names:
            return self.X[[self.own_names[j] for j in columns]]
        data = self._table.data
        return (np.asarray(self.X, object) if isinstance(data, list) else data)[:, columns]


class Unread(Picker):
    """Rows in any form, such as texts or dicts, that are only handed on whole."""

    def __init__(self, X: Any, n_columns: int = 1) -> None:
        shape = getattr(X, "shape", None)
        if not (shape or hasattr(X, "__len__")) or isinstance(X, str | bytes | dict):
            raise TypeError(f"X must have one entry for each row, but is {show(X)}")
        self.X, self._table, self._numbers, self._keys = X, None, {}, {}
        self.n_rows, self.n_columns = shape[0] if shape else len(X), n_columns
        self.own_names, self.names = None, range(n_columns)

    def column(self, j: int) -> Column:
        raise ValueError("X is no table, so it has no columns to read. Pass a data frame")
