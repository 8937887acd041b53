"""One column of pandas, Polars or Arrow, without an object for each cell."""

from typing import Any

import numpy as np

from .._kernels.strings import factorize_stream
from .._kernels.types import Array
from .columns import Column, from_levels, read_column, with_missing

POLARS_FLOATS = {"Float32", "Float64"}
_POLARS_WHOLE = {"Boolean", *(f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64))}


def read_native(native: Any, library: str | None, name: str) -> Column:
    """Read one column of `library`, which errors call `name`.

    Numbers and strings take a short cut, since narwhals needs 100 microseconds a column.
    """
    if library == "pandas":
        return _read_pandas(native, name)
    if library == "polars":
        return _read_polars(native, name)
    return _read_arrow(native, name)


def _read_polars(series: Any, name: str) -> Column:
    kind = type(series.dtype).__name__
    if kind in POLARS_FLOATS or (kind in _POLARS_WHOLE and not series.null_count()):
        return read_column(series.to_numpy(), name)
    if kind == "String" and (column := _read_text(series)):
        return column
    if kind == "Categorical" and (column := _read_text(series.cast(str))):
        return column._replace(categorical=True)
    return _read_by_narwhals(series, "polars", name)


def _read_arrow(native: Any, name: str) -> Column:
    import pyarrow as pa

    native = native if isinstance(native, pa.ChunkedArray) else pa.chunked_array([native])
    if pa.types.is_floating(native.type) or (
        pa.types.is_integer(native.type) and not native.null_count
    ):
        return Column(native.to_numpy())
    return _read_text(native) or _read_by_narwhals(native, "pyarrow", name)


def _read_pandas(array: Any, name: str) -> Column:
    dtype = array.dtype
    if isinstance(dtype, np.dtype):
        return read_column(np.asarray(array), name)
    kind = str(dtype.name)
    if kind == "category":
        levels = dtype.categories.tolist() if len(array) else []
        return from_levels(array.codes, levels, name, categorical=True)._replace(ordered=True)
    if kind.startswith("dictionary"):
        return _read_arrow(array.__arrow_array__(), name)
    if getattr(dtype, "storage", None) == "python":
        return read_column(np.asarray(array, object), name)
    if (
        "str" in kind
        and hasattr(dtype, "storage")
        and (text := _read_text(array.__arrow_array__()))
    ):
        return text
    if kind.startswith("Sparse"):
        return read_column(np.asarray(array.to_dense()), name)
    if kind.startswith("period"):
        return read_column(np.asarray(array.start_time), name)
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype"):
        filled = array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return with_missing(read_column(filled, name), array.isna())
    import pandas as pd

    return _read_by_narwhals(pd.Series(array, copy=False), "pandas", name)


def _read_text(column: Any) -> Column | None:
    """Arrow's strings where they lie, if these are strings and their library is new enough."""
    export = getattr(column, "__arrow_c_stream__", None)
    found = None if export is None else factorize_stream(export(), len(column))
    return Column(found[0], "text", np.array(found[1], object)) if found else None


def _read_by_narwhals(native: Any, library: str | None, name: str) -> Column:
    import narwhals.stable.v2 as nw

    series = nw.from_native(native, series_only=True)
    dtype = series.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        codes, levels = (
            _category_codes(native, library) if len(series) else (np.empty(0, np.int32), [])
        )
        if dtype == nw.String:
            return Column(codes, "text", np.array(levels, object))
        column = from_levels(codes, levels, name, categorical=True)
        return column._replace(ordered=_declares_order(native, library))
    if dtype.is_nested():
        raise TypeError(f"{name} has the type {dtype}, which is not numbers, text or time")
    if series.null_count() == len(series) > 0:
        return Column(np.full(len(series), np.nan))
    if dtype == nw.Date:
        series, dtype = series.cast(nw.Datetime("ms")), nw.Datetime("ms")
    if isinstance(dtype, nw.Datetime) and dtype.time_zone is not None:
        series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return read_column(series.to_numpy(), name)._replace(zoned=True)
    if dtype == nw.Time:
        return read_column(_since_midnight(native, library), name)
    if dtype == nw.Decimal:  # Arrow's own cast turns 2.3 into 2.3000000000000003
        series = series.cast(nw.String).cast(nw.Float64)
    elif dtype in (nw.Int128, nw.UInt128):
        if len(series) and not -(2**63) <= series.min() <= series.max() < 2**63:
            raise ValueError(f"{name} has integers that do not fit in 64 bits")
        return read_native(series.cast(nw.Int64).to_native(), library, name)
    elif (dtype.is_integer() or dtype == nw.Boolean) and series.null_count():
        filled = series.fill_null(False if dtype == nw.Boolean else 0).to_numpy()
        return with_missing(read_column(filled, name), series.is_null().to_numpy())
    return read_column(series.to_numpy(), name)


def _since_midnight(native: Any, library: str | None) -> Array:
    if library == "polars":
        import polars as pl

        return np.asarray(native.to_physical().cast(pl.Duration("ns")).to_numpy())
    import pyarrow as pa

    times = pa.array(native) if library == "pandas" else native
    durations = times.cast(pa.time64("ns")).cast(pa.int64()).cast(pa.duration("ns"))
    return np.asarray(durations)


def _category_codes(native: Any, library: str | None) -> tuple[Array, list[Any]]:
    """narwhals has no category codes, so each library gives its own."""
    if library == "pandas":
        codes, levels = native.array.factorize()
        return codes.astype(np.int32), levels.tolist()
    if library == "polars":
        import polars as pl

        is_enum = native.dtype == pl.Enum
        levels = (
            native.dtype.categories if is_enum else native.unique().drop_nulls().cast(pl.String)
        )
        codes = native.cast(pl.Enum(levels)).to_physical().cast(pl.Int32).fill_null(-1)
        return codes.to_numpy(), levels.to_list()
    import pyarrow as pa

    if not pa.types.is_dictionary(native.type):
        encoded = native.dictionary_encode().combine_chunks()
        return encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist()
    known: dict[Any, int] = {}
    parts = []
    for chunk in native.chunks:  # each may have its own dictionary, with repeats and nulls
        places = [known.setdefault(level, len(known)) for level in chunk.dictionary.to_pylist()]
        keys = chunk.indices.cast(pa.int64()).fill_null(-1).to_numpy()
        parts.append(np.array([*places, -1], np.int32).take(keys))
    return np.concatenate(parts), list(known)


def _declares_order(native: Any, library: str | None) -> bool:
    """Whether the user chose the order of the categories, which is otherwise that of the rows."""
    if library == "polars":
        return type(native.dtype).__name__ == "Enum"
    return bool(native.type.ordered)
