"""Find the rows that another library refuses, and put others in their place."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._inputs.frames import frame_rows, is_frame
from .._inputs.table import Table, read_table
from .._kernels.types import Array


def stand_ins(is_refused: Array) -> Array:
    """For each row its own position, or if it is refused that of the first row which is not."""
    return np.where(is_refused, np.argmin(is_refused), np.arange(len(is_refused)))


def take_rows(X: Any, rows: Array) -> Any:
    """These rows of a dense table, in the form that it has."""
    if is_frame(X):
        return frame_rows(X, rows)
    if isinstance(X, Table):
        return X.take(rows)
    return X[rows] if isinstance(X, np.ndarray) else [X[i] for i in rows.tolist()]


def refused_for_gaps(X: Any, predict: Callable[[Any], Any]) -> Array:
    """Which rows another library's `predict` refuses for their missing or infinite cells.

    It is asked about one row for each pattern of such cells, unless simpler patterns settle that.
    """
    try:
        blocks = [block for _, block in read_table(X).blocks()]
    except (TypeError, ValueError):  # texts or dicts have no cells
        return np.zeros(0, bool)
    gaps = np.vstack([np.hstack([np.isnan(block), np.isinf(block)]) for block in blocks])
    packed = np.packbits(gaps, axis=1)
    keys = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, examples, pattern_of_row = np.unique(keys, return_index=True, return_inverse=True)
    patterns = gaps[examples]
    is_refused, is_taken = np.zeros(len(patterns), bool), np.zeros(gaps.shape[1], bool)
    for p in np.argsort(patterns.sum(axis=1)).tolist():
        if is_refused[p] or is_taken[patterns[p]].all():
            continue
        try:
            predict(take_rows(X, examples[p : p + 1]))
        except ValueError:
            is_refused |= patterns[:, patterns[p]].all(axis=1)
        else:
            is_taken |= patterns[p]
    return np.asarray(is_refused[pattern_of_row])
