"""Rows under the tables so far, on which the next table's cells are fitted."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._kernels import isa
from ..._kernels.baseline import TABLE_DEPTH
from ..._kernels.threads import map_rows, reduce_rows
from ..._kernels.types import Array, Floats
from .readings import ColumnReading
from .rows import BoostingRows

RATE = 0.1
MOST_STEP = 2.0  # of one table, in log-odds
BATCH = 64  # rows, to which the kernels want them padded
N_CELLS = 2**TABLE_DEPTH


class Booster:
    """The kernel's rows lag one table behind, since the pass that applies it also fits the next.

    With two classes, a cell has one number: the log-odds of the second.
    """

    def __init__(
        self,
        rows: BoostingRows,
        readings: list[ColumnReading],
        weights: Floats,
        priors: Floats,
        ridge: float,
    ) -> None:
        """Of the rows that have `weights`."""
        kept, self.n_classes, self._ridge = np.flatnonzero(weights), len(priors), ridge
        size = -(-len(kept) // BATCH) * BATCH
        width = 1 if self.n_classes == 2 else -(-self.n_classes // 4) * 4
        self.weights, self.own = np.zeros((2, size), np.float32)
        bytes_, classes = np.zeros((len(readings), size), np.uint8), np.zeros(size, np.int32)
        sources = [*(reading.by_row for reading in readings), rows.classes, weights]
        for padded, values in zip([*bytes_, classes, self.weights], sources, strict=True):
            padded[: len(kept)] = values if len(kept) == len(values) else values.take(kept)
        state = np.zeros((size, width), np.float32)
        state[:, : self.n_classes] = priors[1] / priors[0] if width == 1 else priors
        self.own[:] = priors.take(classes)
        self.rows = isa.loops.BoostedRows(
            bytes_, classes, self.weights, self.n_classes, state, self.own
        )
        self._factors = np.zeros((N_CELLS, width), np.float32)
        self._factors[:, : self.n_classes] = 1
        self._extent = size // BATCH, BATCH * (4 + 2 * width)

    def fit(self, questions: Array) -> Floats:
        """A damped Newton step for each cell, which the rows then take."""
        cells = np.empty(self._factors.shape)
        parts, _ = reduce_rows(
            partial(self.rows.advance, self._factors, questions),
            partial(np.zeros, (N_CELLS, 2, self.rows.width)),
            cells.size,
            *self._extent,
        )
        isa.loops.newton_steps(sum(parts[1:], parts[0]), RATE, self._ridge, MOST_STEP, cells)
        cells = cells[:, : self.n_classes]
        self._factors[:, : self.n_classes] = np.exp(cells)
        return cells

    def take(self, questions: Array, cells: Floats) -> None:
        """A table that was fitted on other rows."""
        map_rows(partial(self.rows.advance, self._factors, questions, totals=None), *self._extent)
        self._factors[:, : self.n_classes] = np.exp(cells)

    def loss(self) -> float:
        return -float((np.log(self.own) * self.weights).sum(dtype=np.float64))
