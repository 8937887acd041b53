"""Bin edges for rows that no one machine holds, from summaries of each column that merge."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._inputs.batch import Batch
from .._inputs.labels import spread
from .._inputs.schema import Schema
from .._inputs.sizes import check_table_size
from .._inputs.table import read_table
from .._kernels.types import Array, Floats
from .._models.base.summary import Summary
from .._models.columns import edges as binning
from .._models.columns.choosing import choose_kinds, default_kind
from .._models.columns.family import KINDS
from .._models.columns.histogram import Histogram
from .._models.columns.settings import AxisSettings

POINTS_PER_BIN = 32


class EdgeSample(NamedTuple):
    """A column's sorted distinct values and their weights, or a selection of them."""

    values: Floats
    weights: Floats
    n_points: int  # how fine a selection the bins need

    @classmethod
    def of(cls, values: Array, weights: Array | None, n_points: int) -> EdgeSample:
        values = np.asarray(values, np.float64)
        kept = ~np.isnan(values) if weights is None else ~np.isnan(values) & (weights > 0)
        if weights is None:
            distinct, counts = np.unique(values[kept], return_counts=True)
            return cls(distinct, counts.astype(np.float64), n_points)
        distinct, codes = np.unique(values[kept], return_inverse=True)
        return cls(distinct, np.bincount(codes, weights[kept]).astype(np.float64), n_points)

    def merge(self, other: EdgeSample) -> EdgeSample:
        values, weights = np.append(self.values, other.values), [self.weights, other.weights]
        return self.of(values, np.concatenate(weights), self.n_points)

    def thinned(self) -> EdgeSample:
        """Values evenly spaced by weight and by rank, each with the weight of those it replaces.

        The ends stay, and no quantile moves by more than 1 / n_points.
        """
        if len(self.values) <= 2 * self.n_points:
            return self
        running = np.cumsum(self.weights)
        by_weight = running.searchsorted(np.arange(self.n_points) / self.n_points * running[-1])
        by_rank = np.linspace(0, len(self.values) - 1, self.n_points).astype(np.intp)
        kept = np.union1d(by_weight, by_rank)
        if np.isinf(self.values[[0, -1]]).any():  # the finite ends stay too
            kept = np.union1d(kept, [1, len(self.values) - 2])
        weights = np.add.reduceat(self.weights, np.append(0, kept[:-1] + 1))
        return EdgeSample(self.values[kept], weights, self.n_points)


class Survey(NamedTuple):
    """A sketch of each column that needs edges. Up to `binning.ALL_ROWS` rows, it is exact."""

    sketches: dict[int, EdgeSample]
    n_rows: int
    class_weights: Floats

    def for_classes(self, positions: Array, n_classes: int) -> Survey:
        return self._replace(class_weights=spread(self.class_weights, positions, n_classes))

    def merge(self, other: Survey, schema: Schema) -> Survey:
        sketches = {**self.sketches, **other.sketches}
        for j in self.sketches.keys() & other.sketches.keys():
            sketches[j] = self.sketches[j].merge(other.sketches[j])
        n_rows = self.n_rows + other.n_rows
        if n_rows > binning.ALL_ROWS:
            sketches = {j: sketch.thinned() for j, sketch in sketches.items()}
        return Survey(sketches, n_rows, self.class_weights + other.class_weights)


def needs_edges(settings: AxisSettings, no_rows: Any) -> bool:
    """Whether, going by the types of the columns, any of them has bins without given edges."""
    table = read_table(no_rows, sparse=True)
    if table.is_sparse:
        return False  # for the counting pass to refuse
    schema = Schema.of(table)
    kinds = [
        KINDS[kind] if kind else default_kind(table, j)
        for j, kind in enumerate(settings.kinds(schema))
    ]
    asked = zip(kinds, settings.bins(schema), strict=True)
    return any(kind is Histogram and not isinstance(bins, np.ndarray) for kind, bins in asked)


def survey(settings: AxisSettings, batch: Batch) -> Survey:
    table, weights, kinds = batch.table, batch.target.weights, choose_kinds(batch, settings)
    n_rows = batch.target.count_weighted_rows()
    sketches = {}
    for j, bins in enumerate(settings.bins(batch.schema)):
        if kinds[j] is Histogram and not isinstance(bins, np.ndarray):
            n_points = POINTS_PER_BIN * max(bins or 0, binning.MOST_AUTO_BINS)
            sketch = EdgeSample.of(table.column_numbers(j), weights, n_points)
            sketches[j] = sketch.thinned() if n_rows > binning.ALL_ROWS else sketch
    return Survey(sketches, n_rows, batch.target.class_weights)


def choose_bins(settings: AxisSettings, summary: Summary, is_joint: bool) -> dict[Any, Any]:
    """A value for `bins=` that gives every partition the same edges."""
    schema, found = summary.schema, summary.statistics
    n_joint = sum(content != "empty" for content in schema.contents) if is_joint else 1
    auto = binning.auto_bins(float(found.class_weights.sum()), n_joint)
    asked = settings.bins(schema)
    bins: dict[int, Any] = {
        j: "auto" if given is None else given for j, given in settings.named_bins(schema).items()
    }
    for j, given in enumerate(asked):
        if j in found.sketches:
            n_bins = auto if given is None else int(given)
            bins[j] = _edges(found.sketches[j], n_bins, settings.strategy)
    return {schema.key(j): value for j, value in bins.items()}


def _edges(sketch: EdgeSample, n_bins: int, strategy: str) -> Floats:
    if strategy == "uniform" and len(sketch.values):
        check_table_size(n_bins, f"bins asks for {n_bins} bins", copies=8)
        return binning.uniform_edges(*binning.finite_range(sketch.values), n_bins)
    return binning.quantile_edges(sketch.values, sketch.weights, n_bins)[0]
