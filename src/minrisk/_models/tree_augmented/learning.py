"""From training rows to the finished tables of a TreeAugmentedBayes."""

import numpy as np

from ..._kernels.types import Floats
from ..columns.counted import Counted
from ..columns.family import Axis
from ..columns.histogram import Histogram
from ..learned.training import Training
from .columns import CountedColumn
from .pairs import Pair, learn_pairs
from .sample import count_folds, draw_sample
from .smoothing import entropy_cuts
from .tables import EvidenceTables, RebinnedColumn
from .weights import weigh_columns

MOST_BINS, FEWEST_BINS = 128, 8
MOST_BIN_COUNTS = 2**18  # columns × bins × classes
MOST_ENTROPY_CUTS = 12


def bins_per_column(n_columns: int, n_classes: int) -> int:
    return min(max(MOST_BIN_COUNTS // (n_columns * n_classes), FEWEST_BINS), MOST_BINS)


def learn_tables(training: Training, counted: Counted) -> EvidenceTables:
    axes, class_weights = counted.axes, training.batch.target.class_weights
    if len(class_weights) == 1:
        return _assemble(class_weights, axes, [np.zeros((axis.size, 1)) for axis in axes], [])
    sample = draw_sample(training, axes)
    columns = [_column(a, counts.T / sample.units) for _, a, counts in counted]
    if training.groups is not None:
        pairs = zip(columns, count_folds(training, axes), strict=True)
        columns = [column._replace(by_fold=counts / sample.units) for column, counts in pairs]
    singles = weigh_columns(columns, sample)
    return _assemble(class_weights, axes, singles.tables, learn_pairs(columns, sample, singles))


def _column(axis: Axis, counts: Floats) -> CountedColumn:
    most_cuts = MOST_ENTROPY_CUTS if isinstance(axis, Histogram) else 0
    return CountedColumn(axis, counts, entropy_cuts(counts, most_cuts))


def _assemble(
    class_weights: Floats, axes: list[Axis], singles: list[Floats], pairs: list[Pair]
) -> EvidenceTables:
    rebinned: list[RebinnedColumn] = []
    reading_of: dict[int, int] = {}
    sides = [side for pair in pairs for side in pair.sides]
    for side in sides:
        j = side.column
        if side.cuts is not None and side.size < axes[j].size and j not in reading_of:
            reading_of[j] = len(axes) + len(rebinned)
            rebinned.append(RebinnedColumn(j, Histogram(axes[j].points[side.cuts])))
    groups: list[tuple[int, ...]] = [(j,) for j in range(len(axes))]
    groups += [tuple(reading_of.get(s.column, s.column) for s in pair.sides) for pair in pairs]
    cells = [
        np.pad(table, [(0, 1)] * (table.ndim - 1) + [(0, 0)]).reshape(-1, len(class_weights))
        for table in [*singles, *(pair.table for pair in pairs)]
    ]
    return EvidenceTables(class_weights, axes, rebinned, groups, np.vstack(cells))
