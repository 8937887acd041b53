"""Arrays whose rows lie along any number of axes, such as the output of a network."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .._kernels.types import Array
from .arrays import check_weights, real_array, view_tensor
from .columns import as_array
from .frames import frame_names, is_frame, is_series, pandas_index
from .messages import show, show_all
from .table import Table

Shape = tuple[int, ...]


class Tensor(Table):
    """A table whose columns lie along `axis` of an array. Its rows are numbered in C order.

    With `axis=None`, each cell is a row of one column. `shape` is that of the rows, and `frame` is
    the data frame that the array came from, if any.
    """

    __slots__ = ("axis", "frame", "shape")

    def __init__(self, array: Array, axis: int | None, name: str, frame: Any = None) -> None:
        if axis is None:
            data = array[..., None]
        else:
            data = array.transpose(*range(axis), *range(axis + 1, array.ndim), axis)
        super().__init__(data if data.ndim > 1 else data[None], None, name)
        self.axis, self.shape, self.frame = axis, data.shape[:-1], frame
        self.n_rows, self.n_columns = math.prod(self.shape), data.shape[-1]

    def take(self, rows: Array | slice) -> Table:
        numbers = np.arange(*rows.indices(self.n_rows)) if isinstance(rows, slice) else rows
        return Table(self.data[np.unravel_index(numbers, self.data.shape[:-1])], None, self.name)

    def name_row(self, row: int) -> str:
        return self._subscript(row, ":")

    def name_cell(self, row: int, j: int) -> str:
        return f"at {self._subscript(row, j)}"

    def _subscript(self, row: int, column: object) -> str:
        """Such as proba[0, :, 4]."""
        index: list[object] = list(np.unravel_index(row, self.shape))
        if self.axis is not None:
            index.insert(self.axis, column)
        return f"{self.name}[{', '.join(map(str, index))}]"

    def shape_with(self, n_columns: int) -> Shape:
        """The shape of a result that has `n_columns` where the columns were, or else last."""
        axis = len(self.shape) if self.axis is None else self.axis
        return (*self.shape[:axis], n_columns, *self.shape[axis:])

    def for_kernel(self, result: Array) -> Array:
        """A contiguous result of such a shape, with the rows before and after that axis merged."""
        axis = len(self.shape) if self.axis is None else self.axis
        before, after = math.prod(self.shape[:axis]), math.prod(self.shape[axis:])
        n_columns = result.shape[axis]
        return result.reshape((before, n_columns) if after == 1 else (before, n_columns, after))


def read_tensor(value: Any, axis: Any, name: str) -> Tensor:
    """An array with the classes along `axis`."""
    if isinstance(axis, bool) or not isinstance(axis, int | np.integer):
        raise TypeError(f"axis must be a whole number, not {show(axis)}")
    if is_frame(value) or is_series(value):
        raise ValueError(f"{name} has labels, which axis={axis} would lose; pass its to_numpy()")
    array = real_array(value, name)
    if not -array.ndim <= axis < array.ndim:
        raise ValueError(f"axis={axis} is not an axis of {name}, whose shape is {array.shape}")
    if array.shape[axis] == 0:
        raise ValueError(f"{name} has no classes on axis {axis}: its shape is {array.shape}")
    return Tensor(array, int(axis) % array.ndim, name)


def needs_tensor(value: Any, axis: Any) -> bool:
    """Whether `axis` says more than that a frame's columns are the classes."""
    return axis is not None and not (is_frame(value) and axis in (1, -1))


def missing_axis_error(name: str, shape: Shape, other_remedy: str = "") -> ValueError:
    return ValueError(
        f"{name} must be 2-D, rows by classes, but has the shape {shape}. Pass axis= to say which "
        f"axis has the classes{other_remedy}"
    )


def broadcast(array: Array, shape: Shape, name: str) -> Array:
    """A view with one item for each decision. It has at least one axis, as the kernels need."""
    try:
        return np.broadcast_to(array, shape or (1,))
    except ValueError:
        raise ValueError(
            f"{name} has the shape {array.shape}, which does not broadcast to that of the "
            f"decisions, {shape}"
        ) from None


def check_runs_along_last_axis(
    name: str, length: int, index: Any, shape: Shape, frame: Any
) -> None:
    """Refuse a table's column that NumPy would broadcast along the last axis, not the first.

    `index` is its pandas index or None, and `frame` is the data frame of that `shape`, or None.
    """
    if len(shape) < 2:
        return
    if index is not None and is_frame(frame):
        labels, columns = index.tolist(), list(frame_names(frame, name))
        _check_order(name, labels, columns)
        rows = pandas_index(frame)
        if labels == columns and (rows is None or not rows.equals(index)):
            return
    if length == shape[0] > 1:
        by_row = (length, *[1] * (len(shape) - 1))
        raise ValueError(
            f"{name} comes from a series or a table's column, and its {length} numbers could run "
            f"along the first axis of the decisions, {shape}, or along the last. Pass a NumPy "
            f"array: of shape {by_row} for one number a row, or ({shape[-1]},) for the last axis"
        )


def check_same_columns(frame: Any, other: Any, name: str) -> None:
    """Refuse a second frame with the same columns in another order: cells pair by position."""
    if is_frame(frame) and is_frame(other):
        _check_order(name, list(frame_names(other, name)), list(frame_names(frame, name)))


def _check_order(name: str, labels: list[Any], columns: list[Any]) -> None:
    if labels != columns and set(labels) == set(columns):
        raise ValueError(
            f"{name} has the labels {show_all(columns)} in another order, {show_all(labels)}. "
            "Reorder it like the columns; to pair them by position, pass its to_numpy()"
        )


def read_tensor_weights(given: Any, shape: Shape, frame: Any) -> Array | None:
    """Weights viewed in the `shape` of the decisions, which is that of `frame` if there is one."""
    if given is None:
        return None
    check_same_columns(frame, given, "sample_weight")
    if is_series(given):
        check_runs_along_last_axis("sample_weight", len(given), pandas_index(given), shape, frame)
    weights = real_array(given, "sample_weight")
    spread = broadcast(weights, shape, "sample_weight")
    check_weights(weights, spread.size, "sample_weight")
    return spread


def read_label_tensor(value: Any, name: str) -> Array | None:
    """Labels along several axes, or None if they are a vector or a column."""
    if isinstance(value, list | tuple):
        if not value or np.isscalar(value[0]):
            return None
    elif len(getattr(value, "shape", ())) < 2 or value.shape[1:] == (1,):
        return None
    array = as_array(view_tensor(value, name), name)
    return None if array.ndim < 2 or array.shape[1:] == (1,) else array


def read_decision_tensor(value: Any, shape: Shape, owner: str, frame: Any) -> Array:
    """Decisions, which must have the `shape` that the argument `owner` gives them."""
    check_same_columns(frame, value, "decisions")
    array = as_array(view_tensor(value, "decisions"), "decisions")
    if array.shape != shape:
        raise ValueError(f"decisions has the shape {array.shape}, but {owner} calls for {shape}")
    return array.reshape(shape or (1,))
