"""The table for one pair of columns: a smoothed Newton step, judged on held-out rows."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ..._kernels.types import Array, Floats
from .sample import N_FOLDS, LearningSample
from .smoothing import smooth

RIDGES = (1.0, 8.0)


class Side(NamedTuple):
    """A column as one axis of a table of pairs."""

    column: int
    cuts: Array | None  # which of the column's edges are kept; None for categories
    codes: Array
    size: int
    sharings: list[Floats | None]


class Correction(NamedTuple):
    table: Floats  # (size, size, n_classes)
    held_out: Floats  # (n_classes, n_rows): what it gives each row if that is held out


class _Cells:
    """The cells of a pair, (size, size, folds, n_classes), and the rows that lie in them.

    Where single rows are held out, there is one fold.
    """

    def __init__(self, first: Side, second: Side, sample: LearningSample) -> None:
        self.first, self.second, self.weights = first, second, sample.weights
        self.shape = (first.size + 1, second.size + 1, 1 if sample.folds is None else N_FOLDS)
        self.places = first.codes.astype(np.intp) * self.shape[1] + second.codes
        if sample.folds is not None:
            self.places = self.places * N_FOLDS + sample.folds

    def add_up(self, values: Floats) -> Floats:
        size = math.prod(self.shape)
        sums = [np.bincount(self.places, self.weights * row, size) for row in values]
        return np.stack(sums, axis=1, dtype=np.float64).reshape(*self.shape, -1)[:-1, :-1]

    def of_rows(self, table: Floats, missing: float) -> Floats:
        padded = np.pad(table, [(0, 1), (0, 1), (0, 0), (0, 0)], constant_values=missing)
        return padded.reshape(-1, table.shape[-1]).T.take(self.places, axis=1)

    def smoothings(self, pull: Floats, stiffness: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Both, for each way in which neighbouring cells can share."""
        both = np.stack([pull, stiffness], axis=2)
        downs = [smooth(sharing, both) for sharing in self.first.sharings]
        for down, across in product(downs, self.second.sharings):
            shared = smooth(across, down, 1)
            yield shared[:, :, 0], shared[:, :, 1]


def pair_correction(
    first: Side, second: Side, sample: LearningSample, proba: Floats, price: float
) -> Correction | None:
    """The best smoothing's step, or None if the held-out log-loss would not fall by `price`."""
    cells, n_classes, by_fold = _Cells(first, second, sample), len(proba), sample.folds is not None
    residuals, curvatures = sample.residuals(proba), proba * (1 - proba)
    pull, stiffness = cells.add_up(residuals), cells.add_up(curvatures)
    # A row's own pull is taken out of a cell's: with its fold, or else as `noise`.
    left_out = 0 if by_fold else sample.left_out
    noise = 0 if by_fold else cells.add_up(left_out * residuals**2)
    best_gain, best = price, None
    for shared in cells.smoothings(pull, stiffness):
        shared_pull, shared_stiffness = map(_other_folds, shared) if by_fold else shared
        for ridge in RIDGES:
            damping = shared_stiffness + ridge
            slope = ((pull * shared_pull - noise) / damping).sum()
            bend = (stiffness * (shared_pull / damping) ** 2).sum() * n_classes / (n_classes - 1)
            step = min(slope / bend, 1) if slope > 0 and bend > 0 else 0
            gain = step * slope - step**2 * bend / 2
            if gain > best_gain:
                best_gain, best = gain, (step, shared, ridge, shared_pull, damping)
    if best is None:
        return None
    step, shared, ridge, shared_pull, damping = best
    step *= 1 - price / best_gain
    held_out = step * (cells.of_rows(shared_pull, 0) - left_out * residuals)
    held_out /= cells.of_rows(damping, np.inf) - left_out * curvatures
    return Correction(step * shared[0].sum(axis=2) / (shared[1].sum(axis=2) + ridge), held_out)


def _other_folds(sums: Floats) -> Floats:
    return np.asarray(sums.sum(axis=2, keepdims=True) - sums)
