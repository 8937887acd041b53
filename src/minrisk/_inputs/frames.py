"""Frames and series of pandas, Polars and Arrow: which they are, and what columns they have."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from .._kernels.threads import map_items
from .._kernels.types import Array
from .columns import EXACT_INTEGERS, Column, is_missing, with_missing
from .series import POLARS_FLOATS, read_native

SMALL_FRAME_CELLS = 2**20


def _library(value: object) -> str | None:
    """The frame library that a value comes from, if any.

    narwhals can tell too, but every call asks this, and one on arrays must not have to load it.
    """
    return _library_of(type(value))  # type: ignore[arg-type]


@lru_cache(maxsize=256)
def _library_of(value_type: type) -> str | None:
    packages = (cls.__module__.partition(".")[0] for cls in value_type.__mro__)
    return next((p for p in packages if p in ("pandas", "polars", "pyarrow", "narwhals")), None)


def is_frame(value: object) -> bool:
    # The class is asked, since a pandas Series offers its labels as attributes.
    return _library(value) is not None and hasattr(type(value), "columns")


def is_series(value: object) -> bool:
    return _library(value) is not None and not hasattr(type(value), "columns")


def pandas_index(value: Any) -> Any:
    """The index of a pandas frame or series, and None for anything else."""
    return value.index if _library(value) == "pandas" and hasattr(value, "loc") else None


def index_of(value: Any) -> list[Any] | None:
    """The row labels of a pandas frame or series."""
    index = pandas_index(value)
    return None if index is None else index.tolist()


def axis_names(value: Any) -> tuple[Any, Any]:
    """The titles of a pandas frame's or series' rows and columns."""
    if _library(value) != "pandas" or not hasattr(value, "loc"):
        return None, None
    return value.index.name, value.columns.name if is_frame(value) else None


def stacked(value: Any) -> Any:
    """A series or an array of objects with a vector in each cell as a list of rows, else itself."""
    is_objects = type(value) is np.ndarray and value.dtype == object and value.ndim == 1
    if not (is_objects or (is_series(value) and hasattr(value, "__len__"))) or not len(value):
        return value
    first = _as_list(_by_position(value)[:1])[0]
    is_vector = hasattr(first, "__len__") and not isinstance(first, str | bytes | dict)
    return _as_list(value) if is_vector else value


def _as_list(values: Any) -> Any:
    if hasattr(values, "to_pylist"):  # Arrow
        return values.to_pylist()
    return values.to_list() if hasattr(values, "to_list") else values.tolist()


def _by_position(value: Any) -> Any:
    """What to index by position: pandas has `iloc` for that, and the others need nothing."""
    return getattr(value, "iloc", value)


def take_rows(values: Any, rows: Array) -> Any:
    """The rows at these positions of a frame, a series, an array or a list, in the same form."""
    if isinstance(values, list | tuple):
        return [values[row] for row in rows.tolist()]
    return values.take(rows) if _library(values) == "pyarrow" else _by_position(values)[rows]


def named_index(value: Any) -> list[Any] | None:
    """The row labels, unless they are only the default 0, 1, 2 and so on."""
    labels = index_of(value)
    return None if labels is None or labels == list(range(len(labels))) else labels


def frame_names(frame: Any, name: str) -> tuple[Any, ...]:
    """The names of a frame's columns, which must differ. Errors call the frame `name`."""
    frame, library = _eager(frame, name)
    labels = frame.column_names if library == "pyarrow" else frame.columns
    names = column_names(labels.tolist() if library == "pandas" else labels)
    if len(set(names)) < len(names):
        repeated = next(label for label in names if names.count(label) > 1)
        raise ValueError(f"{name} has more than one column named {repeated!r}")
    return names


def frame_column(frame: Any, j: int, name: str) -> Column:
    """Read the column at position `j`."""
    frame, library = _eager(frame, name)
    if library == "pandas":
        return read_native(frame.iloc[:, j].array, library, name)
    column = frame.to_series(j) if library == "polars" else frame.column(j)
    return read_native(column, library, name)


def frame_columns(frame: Any, columns: list[int]) -> Any:
    """A frame of the same library with only the columns at these positions."""
    frame, library = _eager(frame, "X")
    if library == "pyarrow":
        return frame.select(columns)
    return _by_position(frame)[:, columns]


def frame_rows(frame: Any, rows: Array) -> Any:
    """A frame of the same library with the rows at these positions."""
    frame, library = _eager(frame, "X")
    return frame.take(rows) if library == "pyarrow" else _by_position(frame)[rows]


def read_frame(frame: Any, name: str) -> tuple[tuple[Any, ...], Array | list[Column]]:
    """The column names, and either one matrix of numbers or the columns."""
    names = frame_names(frame, name)
    frame, library = _eager(frame, name)
    if library == "pandas":
        numbers, columns = _pandas_numbers(frame), _pandas_arrays(frame)
    elif library == "polars":
        numbers, columns = _polars_numbers(frame), frame
    else:
        numbers, columns = None, frame.columns
    if numbers is not None:
        return names, numbers
    # Strings are numbered without the GIL.
    return names, map_items(
        lambda pair: read_native(pair[1], library, f"column {pair[0]!r} of {name}"),
        list(zip(names, columns, strict=True)),
        4 * len(frame),
    )


def column_names(labels: Iterable[Any]) -> tuple[Any, ...]:
    """The labels as a tuple that equals itself, since NaN, NaT and NA all become one object."""
    names = tuple(labels)
    if set(map(type, names)) <= {str, int}:
        return names
    return tuple(np.nan if _is_nan(name) else name for name in names)


def _is_nan(name: Any) -> bool:
    return name is not None and not isinstance(name, tuple) and is_missing(name)


def _eager(value: Any, name: str) -> tuple[Any, str | None]:
    """The native frame or series, and its library."""
    library = _library(value)
    if hasattr(type(value), "collect"):
        raise TypeError(f"{name} is a lazy frame; collect it first")
    if type(value).__name__ in ("Expr", "Expression", "Then", "ChainedThen", "Selector"):
        raise TypeError(
            f"{name} is a {library} expression, which has no values until it is given a frame. "
            'Pass the column itself, such as frame["amount"], or in a cost minrisk.col("amount")'
        )
    return _eager(value.to_native(), name) if library == "narwhals" else (value, library)


def _pandas_numbers(frame: Any) -> Array | list[Column] | None:
    """A frame of plain numbers in one step, if that takes no copy or a small one.

    Making a Series of each column would cost more than predicting a few rows.
    """
    is_narrow = frame.shape[1] <= 24  # `dtypes` builds a Series, which costs as much as that many
    given = [a.dtype for a in _pandas_arrays(frame)] if is_narrow else frame.dtypes.values.tolist()
    is_small = len(frame) * len(given) <= SMALL_FRAME_CELLS
    is_plain = all(map(_is_numpy, set(map(type, given))))
    dtypes = given if is_plain else [getattr(dtype, "numpy_dtype", dtype) for dtype in given]
    if not dtypes or not all(map(_is_numpy, set(map(type, dtypes)))):
        return None
    distinct = set(dtypes)
    if not all(dtype.kind in "fiub" for dtype in distinct):
        return None
    if is_plain and len(distinct) == 1 and (is_small or _is_one_block(frame)):
        return np.asarray(frame.to_numpy())
    if not is_small:
        return None
    matrix = frame.to_numpy(np.float64, **({} if is_plain else {"na_value": np.nan}))
    whole = [j for j, dtype in enumerate(dtypes) if dtype.kind != "f"]
    if not whole:
        return np.asarray(matrix)
    if (np.abs(matrix[:, whole]) >= EXACT_INTEGERS).any():
        return None
    columns = list(map(Column, matrix.T))
    for j in whole:
        columns[j] = _whole_column(matrix[:, j], dtypes[j])
    return columns


def _whole_column(floats: Array, dtype: np.dtype[Any]) -> Column:
    """Integers or booleans again, from the floats that they were read as."""
    missing = np.isnan(floats)
    values = np.where(missing, 0, floats).astype(dtype)
    return with_missing(Column(values, categorical=dtype.kind == "b"), missing)


def _pandas_arrays(frame: Any) -> Iterator[Any]:
    """The array behind each column.

    The public way builds a Series of each, which makes predicting one row four times as slow. It
    is used if pandas ever drops the private one.
    """
    arrays = getattr(frame, "_iter_column_arrays", None)
    yield from arrays() if arrays else (column.array for _, column in frame.items())


def _is_numpy(dtype_class: type) -> bool:
    return issubclass(dtype_class, np.dtype)


def _is_one_block(frame: Any) -> bool:
    return bool(np.may_share_memory(frame.iloc[:1].to_numpy(), frame.iloc[:, 0].to_numpy()))


def _polars_numbers(frame: Any) -> Array | None:
    dtypes = {type(dtype).__name__ for dtype in frame.dtypes}
    if dtypes <= POLARS_FLOATS and 0 < frame.height * frame.width <= SMALL_FRAME_CELLS:
        return np.asarray(frame.to_numpy())
    return None


def read_series(series: Any, name: str) -> Column:
    series, library = _eager(series, name)
    if library == "pandas":
        import pandas as pd

        series = pd.Series(series, copy=False).array
    return read_native(series, library, name)
