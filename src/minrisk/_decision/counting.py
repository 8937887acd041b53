"""Histograms by class."""

from typing import Any

import numpy as np

from .._inputs.alignment import check_aligned
from .._inputs.arrays import (
    check_length,
    edge_array,
    read_edges,
    read_weights,
    read_whole_number,
    real_array,
)
from .._inputs.sizes import check_table_size
from .._inputs.table import read_table
from .._kernels import isa, statistics
from .._kernels.baseline import Labels
from .._kernels.types import Array, Dense, Floats, KernelFault

LARGE_TABLE, BAND_NUMBERS = 2**20, 2**16
LEAST_BAND_COLUMNS = 16  # fewer would use little of each cache line of a row


def count(
    X: Any, y: Any, edges: Any, *, n_classes: int | None = None, sample_weight: Any = None
) -> Floats:
    """Count the rows of each class in each bin of each column.

    Args:
        X: (rows, columns) of numbers. NaN is skipped.
        y: The class of each row, as 0 to `n_classes` - 1.
        edges: Increasing edges for all columns. Bins are closed on the left, and the outer two
            are open-ended, and take the infinities.
        n_classes: By default, one more than the largest of `y`.
        sample_weight: What each row counts for.

    Returns:
        (n_classes, columns, len(edges) + 1) of float64.

    >>> minrisk.count([[1000], [1200], [2000]], [1, 1, 0], [1200, 1600]).tolist()
    [[[0.0, 0.0, 1.0]], [[1.0, 1.0, 0.0]]]
    """
    small = isa.loops.count_small(X, y, edges, n_classes, sample_weight)
    if small is not None:
        return small
    check_aligned(X=X, y=y, sample_weight=sample_weight)
    table, points = read_table(X), edge_array(edges, "edges")
    codes, n_classes = _read_codes(y, table.n_rows, n_classes)
    labels = isa.loops.Labels(codes, read_weights(sample_weight, table.n_rows), n_classes)
    d, n_bins = table.n_columns, len(points) + 1
    if is_large := n_classes * d * n_bins > LARGE_TABLE:
        cause = f"It has {n_classes} classes × {d} columns × {n_bins} bins"
        check_table_size(n_classes * d * n_bins, cause, copies=1)
    data = table.numbers()
    try:
        if is_large:
            return _count_in_bands(data, d, labels, points)
        return _count_columns(data, d, labels, points).copy()
    except ValueError:  # the kernel checks the edges faster, but does not say what is wrong
        read_edges(points, "edges")
        raise
    except KernelFault:
        _check_codes(codes, (codes >= 0) & (codes <= n_classes - 1), n_classes)
        raise


def _count_columns(data: Dense, d: int, labels: Labels, edges: Floats) -> Floats:
    """A view of the kernel's cells, with the classes first and no place for "missing"."""
    cells = statistics.count_cells(data, labels, [(j, edges, False) for j in range(d)])
    return cells.reshape(d, len(edges) + 2, labels.n_classes)[:, :-1].transpose(2, 0, 1)


def _count_in_bands(data: Dense, d: int, labels: Labels, edges: Floats) -> Floats:
    """Take a few columns at a time, so that their cells stay in the cache until they are copied."""
    counts = np.empty((labels.n_classes, d, len(edges) + 1))
    step = max(BAND_NUMBERS * d // counts.size, LEAST_BAND_COLUMNS)
    for j in range(0, d, step):
        band = data[j : j + step] if isinstance(data, list) else data[:, j : j + step]
        counts[:, j : j + step] = _count_columns(band, min(step, d - j), labels, edges)
    return counts


def _read_codes(y: Any, n_rows: int, n_classes: int | None) -> tuple[Array, int]:
    codes = real_array(y, "y")
    if codes.ndim != 1:
        raise ValueError(f"y must have one class a row, not the shape {codes.shape}")
    check_length("y", len(codes), n_rows)
    if codes.dtype.kind == "f":
        _check_codes(codes, np.isfinite(codes) & (codes == np.trunc(codes)), n_classes)
    if n_classes is not None:
        n_classes = read_whole_number(n_classes, "n_classes", 1)
    else:
        n_classes = max(int(codes.max()) + 1, 1) if n_rows else 1
    if n_classes > 2**28:
        check_table_size(n_classes, "y must number its classes from 0")
    return codes, n_classes


def _check_codes(codes: Array, valid: Array, n_classes: int | None) -> None:
    if not valid.all():
        row, top = np.argmin(valid), "n_classes - 1" if n_classes is None else n_classes - 1
        raise ValueError(
            f"y must hold whole numbers from 0 to {top}, but row {row} is {codes[row]}"
        ) from None
