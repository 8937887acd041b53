"""A column of numbers with a Gaussian kernel density in each class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._formula import Coding, Lookup
from ..._inputs.batch import Batch
from ..._inputs.schema import Schema
from ..._inputs.sizes import check_table_size
from ..._kernels import statistics
from ..._kernels.threads import map_items
from ..._kernels.types import Array, Floats
from ..._storage.checks import stored_floats
from ..gaussians.variances import check_spread
from .density_table import SPLITS, DensityTable, tabulate
from .family import Axis, Family
from .line import Line, point_line
from .sketch import Sketch
from .smoothing import Smoothing, draw_cells

ODDS_ERROR = 0.04  # of a row's log-odds, which the columns share as independent errors
LEAST_ODDS_ERROR = 0.01
TABLE_EFFORT = 1e7


class Sketched(Family):
    """A block of columns with kernel densities.

    Each column's tally is (n_classes, 2, size): values and weights, padded with zeros.

    The last value of each class is its sketch's step.
    """

    def summarise(self, batch: Batch) -> Self:
        table, target = batch.table, batch.target
        n_classes, n_columns = len(target.classes), len(self.columns)
        cause = f"It has {n_classes} classes × {n_columns} kernel columns of up to {SPLITS} cells"
        check_table_size(n_classes * n_columns * SPLITS // 4, cause)
        moments = statistics.moments(table.numbers(self.columns), target.labels())
        check_spread(moments, table, target, self.columns, allow_missing=True)
        order = np.argsort(target.codes, kind="stable")
        order = order if target.weights is None else order[target.weights[order] > 0]
        weights = None if target.weights is None else target.weights[order].astype(np.float64)
        ends = np.searchsorted(target.codes[order], np.arange(n_classes + 1))

        def tally(j: int) -> Floats:
            values, sketches = table.column_numbers(j)[order].astype(np.float64, copy=False), []
            for own in map(slice, ends[:-1], ends[1:]):
                is_there = ~np.isnan(values[own])
                own_weights = None if weights is None else weights[own][is_there]
                sketches.append(Sketch.of(values[own][is_there], own_weights))
            return _packed(sketches)

        return replace(self, tallies=map_items(tally, self.columns, 100 * table.n_rows))

    def merge(self, other: Self, schema: Schema) -> Self:
        tallies = [
            _packed([Sketch.joined(list(both)) for both in zip(*map(_unpacked, pair), strict=True)])
            for pair in zip(self.tallies, other.tallies, strict=True)
        ]
        return replace(self, tallies=tallies)

    @cached_property
    def _tables(self) -> list[DensityTable | float]:
        """Each column's density table. A constant column has its value, and an empty one NaN."""
        error = max(ODDS_ERROR / np.sqrt(len(self.columns)), LEAST_ODDS_ERROR)

        def table_of(tally: Floats) -> DensityTable | float:
            sketches = _unpacked(tally)
            values = np.concatenate([sketch.values for sketch in sketches])
            if not len(values) or values.min() == values.max():
                return float(values[0]) if len(values) else np.nan
            if not all(len(sketch.values) for sketch in sketches):
                whole = Sketch.joined(sketches)  # for a class that never had the column
                sketches = [sketch if len(sketch.values) else whole for sketch in sketches]
            return tabulate(sketches, error)

        return map_items(table_of, self.tallies, TABLE_EFFORT)

    def term(self, smoothing: Smoothing) -> Lookup:
        nothing = np.zeros((1, len(self.tallies[0])))
        flat = DensityTable(np.empty(0), nothing)
        tables = [flat if isinstance(table, float) else table for table in self._tables]
        return Lookup(
            [Coding(j, table.edges, False) for j, table in zip(self.columns, tables, strict=True)],
            [(i,) for i in range(len(tables))],
            np.vstack([cells for table in tables for cells in (table.logs, nothing)]),
        )

    def draw(self, smoothing: Smoothing, y: Array, rng: np.random.Generator) -> Iterator[Array]:
        for table in self._tables:
            if isinstance(table, float):
                yield np.full(len(y), table)
            else:
                cells = draw_cells(table.masses(), y, rng)
                yield rng.uniform(table.edges[cells], table.edges[cells + 1])

    def outcomes(self, smoothing: Smoothing, i: int) -> Floats:
        if isinstance(table := self._tables[i], float):
            return np.ones((len(self.tallies[i]), 1))
        return np.maximum(table.masses(), 1e-150)

    def line(self, smoothing: Smoothing) -> Line:
        if isinstance(table := self._tables[0], float):
            return point_line(table, len(self.tallies[0]))
        edges, totals = table.edges, np.pad(table.masses().cumsum(axis=1), [(0, 0), (1, 0)])
        return Line(edges, lambda x: np.column_stack([np.interp(x, edges, t) for t in totals]))

    def state(self, n_columns: int) -> dict[str, Any]:
        return {"sketches": list(self.tallies)}

    def restore(self, state: Mapping[str, Any], n_classes: int, n_columns: int) -> Self:
        tallies = []
        for _, stored in zip(self.columns, state["sketches"], strict=True):
            shape = (n_classes, 2, max(np.shape(stored)[-1], 1))
            tallies.append(tally := stored_floats(stored, "sketches", shape))
            is_sound = (tally[:, 1] >= 0).all() and np.abs(tally).max() < 1e155
            if not is_sound or any(
                s.step < 0 or (np.diff(s.values) <= 0).any() for s in _unpacked(tally)
            ):
                raise ValueError("its sketches are not valid")
        return replace(self, tallies=tallies)


class Kernel(Axis):
    kind, family = "kernel", Sketched


def _packed(sketches: list[Sketch]) -> Floats:
    tally = np.zeros((len(sketches), 2, max(len(sketch.values) for sketch in sketches) + 1))
    for own, (values, weights, step) in zip(tally, sketches, strict=True):
        own[:, : len(values)], own[0, -1] = (values, weights), step
    return tally


def _unpacked(tally: Floats) -> list[Sketch]:
    return [
        Sketch(values[weights > 0], weights[weights > 0], values[-1]) for values, weights in tally
    ]
