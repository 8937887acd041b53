"""From the labels of clusters to their buckets, which are the same in every batch and process."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from .._inputs.arrays import check_length
from .._inputs.columns import Column
from .._inputs.frames import frame_names, is_frame
from .._inputs.labels import read_vector
from .._inputs.messages import show
from .._kernels.strings import bucket_stream, bucket_strings
from .._kernels.tallies import N_BUCKETS, bucket_numbers
from .._kernels.types import Array
from .._libraries import if_loaded
from .._rules.named_columns import column_or_values


def read_buckets(X: Any, clusters: Any, n_rows: int) -> Array:
    """The bucket of each row. `clusters` are labels, one label for all, or a column of `X`."""
    if isinstance(clusters, int | np.integer):
        raise TypeError(
            f"clusters is {show(clusters)}, which could be a column's position or the label of "
            f"one cluster. Pass the column, or np.full(len(X), {show(clusters)})"
        )
    is_column = isinstance(clusters, str) and is_frame(X) and clusters in frame_names(X, "X")
    buckets = _buckets_of_plain_text(X[clusters] if is_column else clusters)
    if buckets is None:
        buckets = _buckets_of_labels(column_or_values(X, clusters, "clusters"), n_rows)
    check_length("clusters", len(buckets), n_rows)
    if buckets.min(initial=0) < 0:
        raise ValueError(f"clusters has a missing label (None or NaN) in row {buckets.argmin()}")
    return buckets


def _buckets_of_plain_text(labels: Any) -> Array | None:
    """The buckets of strings, read where they lie, with -1 for a missing one. Or else None.

    Most ids in a batch differ, so numbering them first would take far longer than deciding.
    """
    if isinstance(labels, if_loaded("pandas", "Series") or ()):
        return _buckets_of_pandas_text(labels.array)
    if type(labels) is np.ndarray and labels.dtype == object and labels.ndim == 1:
        return bucket_strings(labels, N_BUCKETS)
    if isinstance(labels, if_loaded("polars", "Series") or ()):
        return _buckets_of_stream(labels) if type(labels.dtype).__name__ == "String" else None
    if isinstance(labels, if_loaded("pyarrow", "ChunkedArray") or ()):
        return _buckets_of_stream(labels)
    return None


def _buckets_of_stream(labels: Any) -> Array | None:
    export = getattr(labels, "__arrow_c_stream__", None)  # which old versions lack
    return bucket_stream(export(), len(labels), N_BUCKETS) if export else None


def _buckets_of_pandas_text(array: Any) -> Array | None:
    if array.dtype.name == "category":
        buckets = _buckets_of_pandas_text(array.categories.array)
        return None if buckets is None else _by_code(buckets, array.codes)
    storage = getattr(array.dtype, "storage", None)
    if array.dtype.name == "object" or storage == "python":
        return _buckets_of_plain_text(np.asarray(array, object))
    return None if storage is None else _buckets_of_plain_text(array.__arrow_array__())


def _buckets_of_labels(labels: Any, n_rows: int) -> Array:
    """The buckets of labels of any kind, with -1 for a missing one."""
    if not hasattr(labels, "__len__"):  # one label for the whole batch
        return _buckets_of_labels([labels], 1).repeat(n_rows)
    column = labels if isinstance(labels, Column) else read_vector(labels, "clusters")
    if column.levels is None:
        return _buckets_of_numbers(column.values)
    if column.content != "text":
        return _by_code(_buckets_of_numbers(column.levels), column.values)
    buckets = bucket_strings(column.levels.astype(object), N_BUCKETS)
    if buckets is None:
        checksums = [zlib.crc32(_as_bytes(label)) for label in column.levels.tolist()]
        buckets = _buckets_of_numbers(np.array(checksums, np.int64))
    return _by_code(buckets, column.values)


def _by_code(buckets: Array, codes: Array) -> Array:
    return np.append(buckets, np.int32(-1)).take(codes)


def _as_bytes(label: str | bytes) -> bytes:
    return label if isinstance(label, bytes) else label.encode("utf-8", "surrogatepass")


def _buckets_of_numbers(labels: Array) -> Array:
    widest = {"f": np.float64, "u": np.uint64}.get(labels.dtype.kind, np.int64)
    buckets = bucket_numbers(np.require(labels, widest, ["C", "A"]))
    if labels.dtype.kind == "f":
        buckets[np.isnan(labels)] = -1
    return buckets
