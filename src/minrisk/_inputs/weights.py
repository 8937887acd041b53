"""How much each row matters, and how many times it was observed."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.types import Floats
from .arrays import read_weights


class RowWeights(NamedTuple):
    """`importance` is `sample_weight` with its scale taken out: the largest is 1.

    A row that is absent, by either argument, has 0 in both.
    """

    importance: Floats
    repeats: Floats

    def total(self) -> Floats:
        """What each row counts for in a mean."""
        return self.importance * self.repeats

    def effective(self) -> Floats:
        """`total`, scaled to sum to the number of equal rows that are as precise (Kish's rule)."""
        total = self.total()
        squares = float(total @ self.importance)
        return total * (float(total.sum()) / squares) if squares else total


def read_row_weights(sample_weight: Any, repeats: Any, n_rows: int) -> RowWeights:
    """Read the two arguments, of which one that is None is 1 in every row."""
    importance = _or_ones(sample_weight, n_rows, "sample_weight")
    counts = _or_ones(repeats, n_rows, "repeats")
    is_present = (importance > 0) & (counts > 0)
    if is_present.any():
        importance = importance / importance[is_present].max()
    return RowWeights(np.where(is_present, importance, 0), np.where(is_present, counts, 0))


def _or_ones(given: Any, n_rows: int, name: str) -> Floats:
    weights = read_weights(given, n_rows, name)
    return np.ones(n_rows) if weights is None else weights.astype(np.float64)
