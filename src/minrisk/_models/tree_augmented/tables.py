"""The finished tables of a TreeAugmentedBayes, which say nothing of how they were learned."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._formula import Lookup
from ..._inputs.schema import Schema
from ..._kernels.types import Floats
from ..._storage.checks import is_index, stored_floats
from ..columns.categorical import Categorical
from ..columns.counted import BLANK
from ..columns.family import Axis, stored_axes, stored_axis
from ..columns.histogram import Histogram
from ..learned.local import ColumnTable


class RebinnedColumn(NamedTuple):
    """One way to turn a column into codes."""

    column: int
    axis: Axis


class EvidenceTables(NamedTuple):
    """The learned tables. A row's log-likelihood is the sum of one cell from each.

    A group lists the readings that index a table: first come the columns' own axes, then the
    `rebinned` ones. Each axis of a table ends in a place for "missing", which holds zeros.
    """

    class_weights: Floats
    axes: list[Axis]
    rebinned: list[RebinnedColumn]
    groups: list[tuple[int, ...]]
    cells: Floats  # (n_cells, n_classes): the tables end to end

    def term(self) -> Lookup:
        readings = [*enumerate(self.axes), *self.rebinned]
        return Lookup([axis.coding(column) for column, axis in readings], self.groups, self.cells)

    @classmethod
    def empty(cls, class_weights: Floats, axes: list[Axis]) -> EvidenceTables:
        """Tables that give no evidence."""
        cells = np.zeros((sum(axis.size + 1 for axis in axes), len(class_weights)))
        return cls(class_weights, axes, [], [(j,) for j in range(len(axes))], cells)

    def with_columns(self, added: Mapping[int, ColumnTable]) -> EvidenceTables:
        """A copy with another axis and table for each of these columns, which are in no pair."""
        axes, tables = list(self.axes), self._flat_tables()
        for j, (axis, evidence) in added.items():
            axes[j], tables[self.groups.index((j,))] = axis, np.pad(evidence, [(0, 1), (0, 0)])
        return self._replace(axes=axes, cells=np.vstack(tables))

    def unread_columns(self) -> set[int]:
        """The categorical columns to which no table gives evidence."""
        tables = zip(self.groups, self._flat_tables(), strict=True)
        read = {j for group, cells in tables if len(group) > 1 or cells.any() for j in group}
        return {j for j, axis in enumerate(self.axes) if isinstance(axis, Categorical)} - read

    def without(self, columns: Iterable[int]) -> EvidenceTables:
        """A copy with these unread columns blank, so that their categories are not kept."""
        blank = ColumnTable(BLANK, np.zeros((1, len(self.class_weights))))
        return self.with_columns(dict.fromkeys(columns, blank))

    def _flat_tables(self) -> list[Floats]:
        return [table.reshape(-1, len(self.class_weights)) for table in self.term().tables()]

    def state(self) -> dict[str, Any]:
        return {
            "class_weights": self.class_weights,
            "axes": [axis.state() for axis in self.axes],
            "rebinned": [{"column": j, "axis": axis.state()} for j, axis in self.rebinned],
            "groups": [list(group) for group in self.groups],
            "cells": self.cells,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], schema: Schema, n_classes: int) -> EvidenceTables:
        axes = stored_axes(state["axes"], schema, need_cells=True)
        rebinned = [_stored_reading(reading, axes) for reading in state["rebinned"]]
        groups = [tuple(group) for group in state["groups"]]
        n_readings = len(axes) + len(rebinned)
        if not groups or not all(g and all(is_index(r, n_readings) for r in g) for g in groups):
            raise ValueError("its tables are not indexed by its columns")
        class_weights = stored_floats(state["class_weights"], "class weights", (n_classes,), True)
        stored = cls(class_weights, axes, rebinned, groups, state["cells"])
        stored_floats(
            stored.cells, "cells", (sum(map(math.prod, stored.term().shapes())), n_classes)
        )
        for table in stored.term().tables():
            if any(table.take(-1, axis).any() for axis in range(table.ndim - 1)):
                raise ValueError("its tables give evidence to a missing cell")
        return stored


def _stored_reading(state: Mapping[str, Any], axes: list[Axis]) -> RebinnedColumn:
    column, axis = state["column"], stored_axis(state["axis"], "number")
    if not (
        is_index(column, len(axes)) and all(isinstance(a, Histogram) for a in (axis, axes[column]))
    ):
        raise ValueError("it bins a column that has no bins")
    return RebinnedColumn(column, axis)
