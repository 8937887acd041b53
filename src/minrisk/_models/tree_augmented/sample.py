"""The rows on which a TreeAugmentedBayes weighs its tables and looks for pairs."""

from typing import NamedTuple

import numpy as np

from ..._inputs.categories import kernel_input
from ..._inputs.labels import Target
from ..._kernels import isa, statistics
from ..._kernels.types import Array, Floats
from ..columns.family import Axis
from ..learned.customers import even_rates
from ..learned.training import Training
from .copies import MOST_COPIES, observation_weights, repeats_are_copies, row_keys

MOST_SCORES = 2**17  # rows × classes
MOST_CODES = 2**20  # rows × columns
ROWS_FOR_MANY, MOST_SCORES_FOR_MANY = 2**14, 2**20  # many classes need the rows all the more
WANTED_ROWS = 4000  # even beyond those limits, while the effort allows
MOST_EFFORT = 2**25  # rows × classes × columns
FEWEST_ROWS = 250
FEWEST_ROWS_A_CLASS = 10
N_FOLDS = 8
MOST_WEIGHT = 2.0**40  # beyond this more rows change nothing, and squares could overflow


class LearningSample(NamedTuple):
    codes: Array  # (n_columns, n_rows)
    classes: Array
    weights: Floats  # in observations
    left_out: Floats  # the part of each weight that a row takes with it when held out
    units: Floats  # for each class, the training weight that makes one observation
    log_priors: Floats  # of the sample, which favours rare classes
    folds: Array | None  # if they are given, whole folds are held out and not single rows

    def covers_classes(self) -> bool:
        """Whether there are rows enough to learn numbers that belong to a single class."""
        weights = np.bincount(self.classes, self.weights, len(self.log_priors))
        return bool(weights.all() and weights.mean() >= FEWEST_ROWS_A_CLASS)

    def posterior(self, evidence: Floats) -> tuple[Floats, float]:
        """P(y|x) from (n_classes, n_rows) evidence, and the total log-loss."""
        scores = evidence + self.log_priors[:, None]
        scores -= scores.max(axis=0)
        own = scores[self.classes, np.arange(len(self.classes))]
        proba = np.exp(scores, out=scores)
        totals = proba.sum(axis=0)
        proba /= totals
        return proba, float((self.weights * (np.log(totals) - own)).sum())

    def residuals(self, proba: Floats) -> Floats:
        """1 for a row's own class and 0 for the others, less `proba`."""
        residuals = -proba
        residuals[self.classes, np.arange(len(self.classes))] += 1
        return residuals


def sample_size(n_columns: int, n_classes: int) -> int:
    for_many = min(
        ROWS_FOR_MANY, MOST_SCORES_FOR_MANY // n_classes, MOST_EFFORT // (n_classes * n_columns)
    )
    affordable = min(max(MOST_SCORES // n_classes, for_many), MOST_CODES // n_columns)
    wanted = min(WANTED_ROWS, MOST_EFFORT // (n_classes * max(n_columns, 16)))
    return max(affordable, wanted, FEWEST_ROWS)


def draw_sample(training: Training, axes: list[Axis]) -> LearningSample:
    """All rows, or a bounded number of them."""
    table, target = training.batch.table, training.batch.target
    n_classes = len(target.classes)
    rows, rates = _choose_rows(target, sample_size(len(axes), n_classes))
    codings = [axis.coding(j) for j, axis in enumerate(axes)]
    codes, _ = statistics.encode(kernel_input(table.take(rows), dict(enumerate(axes))), codings)
    weights = np.ones(len(rows)) if target.weights is None else target.weights[rows]
    classes, folds = target.codes[rows], None
    if training.groups is None:
        kept, weights = _merge_equal_rows([classes, *codes], weights)
    else:
        folds = training.groups[rows] % N_FOLDS
        kept, weights = _merge_equal_rows([classes, folds, *codes], weights)
        folds = folds[kept]
    codes, classes = codes.take(kept, axis=1), classes[kept].astype(np.intp)
    are_copies = folds is None and repeats_are_copies(codes)
    units = observation_weights(classes, weights, n_classes) if are_copies else np.ones(n_classes)
    units *= max((target.class_weights / units).sum() / MOST_WEIGHT, 1)
    weights = weights / units[classes]
    left_out = np.minimum(weights, MOST_COPIES if are_copies else 1)
    class_weights: Array = np.bincount(classes, weights, n_classes)
    if not class_weights.all():
        class_weights = target.class_weights / units * rates
    return LearningSample(codes, classes, weights, left_out, units, np.log(class_weights), folds)


def _choose_rows(target: Target, size: int) -> tuple[Array, Floats]:
    """About `size` rows, spread over the classes as evenly as can be, and each class's rate."""
    present = None if target.weights is None else np.flatnonzero(target.weights)
    classes = target.codes if present is None else target.codes[present]
    counts = np.bincount(classes, minlength=len(target.classes))
    if len(classes) <= size:
        return np.arange(len(classes)) if present is None else present, np.ones(len(counts))
    rates = even_rates(counts, size)
    rng, step = np.random.default_rng(0), 2**16
    parts = (classes[start : start + step] for start in range(0, len(classes), step))
    rows = np.flatnonzero(np.concatenate([rng.random(len(part)) < rates[part] for part in parts]))
    return rows if present is None else present[rows], rates


def _merge_equal_rows(columns: list[Array], weights: Array) -> tuple[Array, Floats]:
    """One of each distinct row, sorted so that neither order nor copies change any rounding."""
    rows = np.array(columns, ">i4").T  # big-endian bytes sort as numbers
    _, first, inverse = np.unique(row_keys(rows), return_index=True, return_inverse=True)
    merged: Array = np.bincount(inverse, weights)
    return first, merged


def count_folds(training: Training, axes: list[Axis]) -> list[Floats]:
    """For each column, (N_FOLDS, axis.size, n_classes) counts of all rows. It needs `groups`."""
    assert training.groups is not None
    table, target = training.batch.table, training.batch.target
    n_classes = len(target.classes)
    parts = training.groups % N_FOLDS * n_classes + target.codes
    cells = statistics.count_cells(
        kernel_input(table, dict(enumerate(axes))),
        isa.loops.Labels(parts, target.weights, N_FOLDS * n_classes),
        [axis.coding(j) for j, axis in enumerate(axes)],
    )
    by_fold = cells.reshape(-1, N_FOLDS, n_classes).swapaxes(0, 1)
    ends = np.cumsum([axis.size + 1 for axis in axes])
    return [counts[:, :-1] for counts in np.split(by_fold, ends[:-1], axis=1)]
