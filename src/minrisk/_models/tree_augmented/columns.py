"""What one column's counts say about the class, at several degrees of smoothing."""

from typing import NamedTuple

import numpy as np

from ..._kernels.types import Array, Floats
from ..columns.family import Axis
from ..columns.histogram import Histogram
from .smoothing import bell, blocks, smooth

BELL_WIDTHS = (0.15, 0.04)
BIN_PSEUDO_COUNT = 2.0
CATEGORY_PSEUDO_COUNTS = (0.25, 2.0, 16.0)
N_VIEWS = len(CATEGORY_PSEUDO_COUNTS)  # for bins: the bells, and the blocks between entropy cuts
MOST_DEVIATIONS = 4


class CountedColumn(NamedTuple):
    axis: Axis
    counts: Floats  # (axis.size, n_classes)
    cuts: Array  # by entropy
    by_fold: Floats | None = None  # (n_folds, axis.size, n_classes), if folds are held out

    def views(self) -> list[tuple[Floats, float]]:
        """The counts at several degrees of smoothing, each with its pseudo-count."""
        if not isinstance(self.axis, Histogram):
            return [(self.counts, pseudo_count) for pseudo_count in CATEGORY_PSEUDO_COUNTS]
        size = self.axis.size
        sharings = [*(bell(size, width) for width in BELL_WIDTHS), blocks(size, self.cuts)]
        return [(smooth(sharing, self.counts), BIN_PSEUDO_COUNT) for sharing in sharings]

    def trend(self) -> Floats:
        """The standardised value of each bin or of two categories, and 0 for more categories."""
        edges, totals = self.axis.points, self.counts.sum(axis=1)
        if self.axis.size == 2:
            values = np.arange(2.0)
        elif isinstance(self.axis, Histogram) and self.axis.size > 2:
            edges = edges / abs(edges).max()
            edges = np.r_[2 * edges[0] - edges[1], edges, 2 * edges[-1] - edges[-2]]
            values = edges[:-1] + edges[1:]
        else:
            return np.zeros(self.axis.size)
        values = values - np.average(values, weights=totals)
        spread = np.sqrt(np.average(values**2, weights=totals))
        return np.asarray(np.clip(values / (spread or 1), -MOST_DEVIATIONS, MOST_DEVIATIONS))


def _log_ratio(counts: Floats, totals: Floats, shares: Floats, pseudo_count: float) -> Floats:
    """log P(x|y) / P(x): counts over what the class shares alone would put there."""
    return np.asarray(np.log((counts + pseudo_count) / (totals * shares + pseudo_count)))


def _less_one(counts: Floats) -> Floats:
    return np.maximum(counts - 1, 0)


def evidence_of(column: CountedColumn) -> list[Floats]:
    """(axis.size, n_classes) for each view."""
    if column.axis.size < 2:
        return [np.zeros_like(column.counts)] * N_VIEWS
    shares = column.counts.sum(axis=0) / (column.counts.sum() or 1)
    return [_log_ratio(c, c.sum(axis=1, keepdims=True), shares, a) for c, a in column.views()]


def held_out_evidence(column: CountedColumn, cells: Array) -> Floats:
    """(2, views, cells, classes), less one row: of another class, and of the class itself."""
    if column.by_fold is not None:
        return _evidence_without_folds(column, column.by_fold, cells)
    evidence = np.zeros((2, N_VIEWS, len(cells), column.counts.shape[1]))
    class_weights = column.counts.sum(axis=0)
    others = class_weights.sum() - 1
    if column.axis.size < 2 or others <= 0:
        return evidence
    observed = cells < column.axis.size
    for view, (counts, pseudo_count) in enumerate(column.views()):
        counts = counts[cells[observed]]
        totals = _less_one(counts.sum(axis=1, keepdims=True))
        evidence[0, view, observed] = _log_ratio(
            counts, totals, class_weights / others, pseudo_count
        )
        evidence[1, view, observed] = _log_ratio(
            _less_one(counts), totals, _less_one(class_weights) / others, pseudo_count
        )
    return evidence


def _evidence_without_folds(column: CountedColumn, by_fold: Floats, cells: Array) -> Floats:
    """Less a whole fold, whatever the class. A cell is fold * (axis.size + 1) + code."""
    evidence = np.zeros((N_VIEWS, len(cells), column.counts.shape[1]))
    folds, codes = np.divmod(cells, column.axis.size + 1)
    for fold in range(len(by_fold)):
        own = (folds == fold) & (codes < column.axis.size)
        # Subtracting a fold from the whole would leave a trace of it in the rounding.
        others = column._replace(counts=np.delete(by_fold, fold, axis=0).sum(axis=0))
        evidence[:, own] = [view[codes[own]] for view in evidence_of(others)]
    return np.broadcast_to(evidence, (2, *evidence.shape))
