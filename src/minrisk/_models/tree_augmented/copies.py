"""Tell copies of a row from rows that agree by chance.

Leaving a row out proves nothing while its copies stay in. Oversampling and `repeats` make
copies, so their weight must be counted in observations.
"""

import math

import numpy as np

from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK

FEWEST_ROWS = 30
LEAST_ROOM = 4  # likely combinations of values, for each one that occurs
LEAST_UNSHARED = 0.9  # the share of rows whose values occur in no earlier class
MOST_COPIES = 10  # times the median: a heavier row is taken for a common value


def row_keys(rows: Array) -> Array:
    """One item for each row, for sorting and comparing whole rows."""
    return np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()


def repeats_are_copies(codes: Array, n_in_all: int = 0) -> bool:
    """Whether rows that differ in their codes or class are so scattered that few meet by chance.

    Rows that meet by chance would fill the likely combinations, or differ in class. `codes` may be
    a sample of `n_in_all` rows.
    """
    with IMPORT_LOCK:
        from scipy.special import entr

    n_rows = codes.shape[1]
    entropy = sum(entr(np.bincount(column) / n_rows).sum() for column in codes)
    if n_rows < FEWEST_ROWS or entropy < math.log(LEAST_ROOM * max(n_rows, n_in_all)):
        return False
    return bool(len(np.unique(row_keys(codes.T))) >= LEAST_UNSHARED * n_rows)


def observation_weights(classes: Array, weights: Floats, n_classes: int) -> Floats:
    """What one observation weighs in each class: Kish's mean, of distinct rows sorted by class."""
    overall = _typical(weights)
    by_class = np.split(weights, np.cumsum(np.bincount(classes, minlength=n_classes))[:-1])
    return np.array([_typical(own) if len(own) else overall for own in by_class])


def _typical(weights: Floats) -> float:
    median = np.median(weights)
    ratios = weights[weights / MOST_COPIES <= median] / median
    return float(median * ((ratios**2).sum() / ratios.sum()))
