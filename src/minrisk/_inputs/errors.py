"""Find and name the cell at which a kernel stopped."""

import numpy as np

from .._kernels.baseline import LARGEST_COUNT
from .._kernels.types import Array
from .table import Table


def first_infinity(
    table: Table, start: int = 0, columns: list[int] | None = None
) -> tuple[int, int, float] | None:
    """The row, column and value of the first infinite cell in `columns`, by default all."""
    is_checked = True if columns is None else np.isin(np.arange(table.n_columns), columns)
    return table.first_cell(lambda block: np.isinf(block) & is_checked, start)


def infinity_error(table: Table, start: int = 0, columns: list[int] | None = None) -> ValueError:
    cell = first_infinity(table, start, columns)
    if cell is None:
        return ValueError(
            f"{table.name} has a value near row {start} that is too far from the training data"
        )
    reason = "infinite values are allowed only in a binned column; use NaN for a missing cell"
    return table.cell_error(*cell, reason)


def incomplete_error(table: Table, start: int = 0) -> ValueError | None:
    cell = table.first_cell(lambda block: ~np.isfinite(block), start)
    if cell is None:
        return None
    reason = 'this model needs every cell, unless it has missing="ignore"'
    return table.cell_error(
        *cell, reason if np.isnan(cell[2]) else "infinite values are not allowed"
    )


def count_error(table: Table, start: int) -> ValueError:
    def is_bad(values: Array) -> Array:
        return np.asarray(~((values >= 0) & (values < np.inf)))

    cell = None if table.is_sparse else table.first_cell(is_bad, start)
    if table.is_sparse and (bad := is_bad(table.data.data)).any():
        entry = int(np.argmax(bad))
        row = int(np.searchsorted(table.data.indptr, entry, "right")) - 1
        cell = row, int(table.data.indices[entry]), float(table.data.data[entry])
    if cell is None:
        return ValueError(
            f"X is a malformed sparse matrix: an index near row {start} is out of range"
        )
    reason = (
        "Negative values in data are not counts" if cell[2] < 0 else "a count is a finite number"
    )
    return table.cell_error(*cell, reason)


def poisson_error(
    table: Table, columns: list[int], start: int = 0, weights: Array | None = None
) -> ValueError | None:
    """For the first cell of these columns, in a row with weight, that is not a count or missing."""
    for first, block in table.blocks(start):
        x = block if len(columns) == table.n_columns else block[:, columns]
        is_bad = (x < 0) | (x > np.floor(x)) | (x > LARGEST_COUNT)
        if weights is not None:
            is_bad &= weights[first : first + len(x), None] > 0
        if is_bad.any():
            i, c = np.argwhere(is_bad)[0].tolist()
            reason = 'a "poisson" column holds counts: whole numbers from 0 to 1e15'
            return table.cell_error(first + i, columns[c], float(x[i, c]), reason)
    return None
