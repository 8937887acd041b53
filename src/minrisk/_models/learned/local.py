"""Tables for the columns whose effect is known only at their training values: times and ids.

Each corrects a model that was learned without the column. It adds nothing for a time beyond the
training rows or for a new id, so those rows get exactly that model.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._inputs.categories import sorted_categories
from ..._inputs.columns import Column
from ..._inputs.labels import Target
from ..._inputs.table import Table
from ..._kernels.types import Array, Floats
from ..columns.categorical import Categorical
from ..columns.edges import quantile_edges, sample_rows
from ..columns.family import Axis
from ..columns.histogram import Histogram
from .groups import comparable, row_hashes

MOST_SCORES = 2**20  # rows × classes
MOST_ROWS_OF_IDS = 2**23  # for two classes, since an id that a sample lacks gets no evidence
MOST_JUDGED_SCORES = 2**15
MOST_BINS = 250
BINS_BY_PASS = (2, 8, 32, 128, MOST_BINS)
N_PASSES_OF_IDS = 3
N_FOLDS = 5
PSEUDO_COUNTS = (0.5, 4.0, 32.0)
PSEUDO_COUNTS_OF_IDS = (0.125, *PSEUDO_COUNTS)  # an id of few rows expects far less than one fraud
LEAST_GAIN = 3.0  # in nats, on held-out rows


class ColumnTable(NamedTuple):
    axis: Axis
    evidence: Floats  # (axis.size, n_classes)


class LocalColumn(NamedTuple):
    position: int
    column: Column
    is_id: bool  # or else a time
    target: Target
    customers: Array | None  # whose rows are held out together


def learn_local_tables(
    columns: list[LocalColumn], table: Table, predict: Callable[[Table, Floats], Floats]
) -> dict[int, ColumnTable]:
    """The tables that help. `predict` gives the model's posteriors under some log priors."""
    n_classes = len(columns[0].target.classes)
    if n_classes == 1:
        return {}
    most_rows = MOST_SCORES // n_classes
    if any(local.is_id for local in columns):
        most_rows = max(most_rows, int(MOST_ROWS_OF_IDS * (2 / n_classes) ** 2))
    rows = sample_rows(table.n_rows, min(table.n_rows, most_rows))
    priors = columns[0].target.class_weights
    sampled = table if len(rows) == table.n_rows else table.take(rows)
    proba = np.ascontiguousarray(predict(sampled, np.log(priors / priors.sum())).T)
    proba = np.maximum(proba, 1e-12)
    added = {}
    for local in columns:
        proba = _normalised(proba * (local.target.class_weights / priors)[:, None])
        priors = local.target.class_weights
        fit = _Fit(local, rows, proba)
        found = _table_of_ids(local.column, fit) if local.is_id else _table_of_times(local, fit)
        if found is not None:
            added[local.position], proba = found, fit.proba
    return added


def _normalised(scores: Floats) -> Floats:
    return np.asarray(scores / scores.sum(axis=0))


class _Fit:
    """The posteriors of some rows, (n_classes, n_rows), as corrections are added to them."""

    def __init__(self, local: LocalColumn, rows: Array, proba: Floats) -> None:
        self.rows, self.proba, self.held_out = rows, proba, proba
        self.pseudo_counts = PSEUDO_COUNTS_OF_IDS if local.is_id else PSEUDO_COUNTS
        self.classes = local.target.codes[rows].astype(np.intp)
        weights = local.target.weights
        self.weights = np.ones(len(rows)) if weights is None else weights[rows]
        if local.customers is None:
            # Sorted first, so that the order of the rows does not matter.
            contents = [comparable(local.column.take(rows)), self.classes]
            order = np.lexsort((proba[0].astype(np.float32), row_hashes(contents, len(rows))))
            owners = np.empty(len(rows), np.intp)
            owners[order] = np.arange(len(rows))
        else:
            owners = local.customers[rows]
        draws = np.random.default_rng(0).permutation(int(owners.max()) + 1)[owners]
        self.folds = draws % N_FOLDS
        self.judged = np.flatnonzero(draws <= draws.max() * MOST_JUDGED_SCORES / proba.size)

    def correct(self, cells: Array, size: int) -> Floats:
        """Add a table of observed over expected counts if it helps held-out rows, and return it.

        `cells` has each row's cell, or `size` if it has none. The result is (size, n_classes).
        """
        n_classes, width = len(self.proba), size + 1
        places = self.folds * width + cells
        shape = (n_classes, N_FOLDS, width)
        observed = np.bincount(
            self.classes * (N_FOLDS * width) + places, self.weights, np.prod(shape)
        ).reshape(shape)
        expected = np.reshape(
            [np.bincount(places, self.weights * p, N_FOLDS * width) for p in self.held_out], shape
        )
        observed[..., size] = expected[..., size] = 0
        others = [
            np.maximum(counts.sum(axis=1, keepdims=True) - counts, 0).reshape(n_classes, -1)
            for counts in (observed, expected)
        ]
        ratios = {a: (others[0] + a) / (others[1] + a) for a in self.pseudo_counts}
        gains = {a: self._gain(ratio, places) for a, ratio in ratios.items()}
        best = max(gains, key=gains.__getitem__)
        if gains[best] < LEAST_GAIN:
            return np.zeros((size, n_classes))
        self.held_out = _normalised(self.held_out * ratios[best].take(places, axis=1))
        totals = np.array([np.bincount(cells, self.weights * p, width) for p in self.proba])
        totals[:, size] = 0
        ratio = (observed.sum(axis=1) + best) / (totals + best)
        self.proba = _normalised(self.proba * ratio.take(cells, axis=1))
        return np.asarray(np.log(ratio[:, :size].T))

    def _gain(self, ratios: Floats, places: Array) -> float:
        rows = self.judged
        ratios = ratios.take(places[rows], axis=1)
        own = ratios[self.classes[rows], np.arange(len(rows))]
        totals = (ratios * self.held_out.take(rows, axis=1)).sum(axis=0)
        return float((self.weights[rows] * np.log(own / totals)).sum())


def _table_of_times(local: LocalColumn, fit: _Fit) -> ColumnTable | None:
    """From few bins to many, with one more at each end for what lies beyond the training rows."""
    times = local.column.numbers().astype(np.float64)
    values = times[fit.rows]
    is_known = np.isfinite(values)
    inner, _ = quantile_edges(values[is_known], None, MOST_BINS)
    if not len(inner):
        return None
    size = len(inner) + 1
    bins = inner.searchsorted(values, "right")
    evidence = np.zeros((size, len(fit.proba)))
    for n_bins in np.minimum(BINS_BY_PASS, size).tolist():
        merged = np.where(is_known, bins * n_bins // size, n_bins)
        evidence += fit.correct(merged, n_bins)[np.arange(size) * n_bins // size]
    if not evidence.any():
        return None
    times = times[np.isfinite(times)]
    low, high = times.min(), times.max()
    margins = (times[times > low].min() - low) / 2, (high - times[times < high].max()) / 2
    ends = low - margins[0], max(high + margins[1], np.nextafter(high, np.inf))
    edges = np.r_[ends[0], inner, ends[1]]
    return ColumnTable(Histogram(edges), np.pad(evidence, [(1, 1), (0, 0)]))


def _table_of_ids(column: Column, fit: _Fit) -> ColumnTable | None:
    codes, levels = column.take(fit.rows).factorized()
    cells, categories = sorted_categories(codes, levels, column.content == "text")
    cells[cells < 0] = len(categories)
    evidence = np.zeros((len(categories), len(fit.proba)))
    for _ in range(N_PASSES_OF_IDS):
        evidence += fit.correct(cells, len(categories))
    return ColumnTable(Categorical(categories), evidence) if evidence.any() else None
