"""Refuse integers that are read as float64, where it cannot tell them apart."""

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.columns import fits_float
from ..._kernels.types import Array
from .edges import sample_rows

SAMPLE_ROWS = 1000
LARGEST_SHARE = 0.01  # of the rows, that different integers may have in one float


def check_precision(batch: Batch, columns: list[int]) -> None:
    """Large integers that lie far apart, such as times in nanoseconds, lose nothing and pass."""
    table, weights = batch.table, batch.target.weights
    if table.is_dense_matrix:
        wide = columns if _is_wide(table.data) else []
    else:
        own = {j: table.column(j) for j in columns}
        wide = [j for j, c in own.items() if _is_wide(c.values if c.levels is None else c.levels)]
    if not wide or not table.n_rows:
        return
    is_small = table.n_rows <= SAMPLE_ROWS
    rows = np.arange(table.n_rows) if is_small else sample_rows(table.n_rows, SAMPLE_ROWS)
    rows = rows if weights is None else rows[weights[rows] > 0]
    if table.is_dense_matrix and fits_float(table.data[rows]):
        return
    for j in wide:
        column = table.column(j)
        values = column.values[rows]
        values = values if column.levels is None else column.levels[values[values >= 0]]
        if not fits_float(values) and _merged_share(values) > LARGEST_SHARE:
            raise ValueError(
                f"{table.place(j)} of X has integers beyond 2**53 that lie too close together for "
                "float64 to tell them apart. Subtract an offset from it, or if they are codes, "
                "make it categorical in kinds="
            )


def _is_wide(values: Array) -> bool:
    return values.dtype.kind in "iu" and values.dtype.itemsize == 8


def _merged_share(integers: Array) -> float:
    """The greatest share of the values that round to one float without all being equal."""
    integers = np.sort(integers)
    _, starts, sizes = np.unique(integers.astype(np.float64), return_index=True, return_counts=True)
    is_merged = integers[starts] != integers[starts + sizes - 1]
    return float(sizes.max(where=is_merged, initial=0) / len(integers))
