"""The finished tables of a BoostedBayes, which say nothing of how they were learned."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._formula import Formula, Lookup, Questions
from ..._inputs.schema import Schema
from ..._kernels.baseline import TABLE_DEPTH
from ..._kernels.types import Array, Floats
from ..._storage.checks import is_index, stored_floats
from ..columns.categorical import Categorical
from ..columns.counted import BLANK
from ..columns.family import Axis, stored_axes
from ..learned.local import ColumnTable
from ..tree_augmented.tables import EvidenceTables
from .booster import N_CELLS
from .old_tables import sample_from_shares, with_unknown_bytes
from .readings import ColumnReading
from .rows import BoostingRows
from .unknown import ANSWERS, Shifts, WeightedCodes, fit_shifts, sample_of, with_stand_ins

SHARE_ROWS = 2**14  # on which the share of each answer is counted


class BoostedTables(NamedTuple):
    """The four fields after `axes` are those of `Questions`, and `pairs` adds to them.

    So do `shifts`, where a value is unknown.
    """

    class_weights: Floats
    axes: list[Axis]
    readings: list[tuple[int, Array]]
    questions: Array
    yes_shares: Floats
    cells: Floats
    shifts: Shifts
    pairs: EvidenceTables | None = None

    @classmethod
    def of(
        cls,
        class_weights: Floats,
        axes: list[Axis],
        readings: list[ColumnReading],
        rows: BoostingRows,
        questions: Array,
        cells: Floats,
    ) -> BoostedTables:
        """With only the readings that are asked about."""
        used, places = np.unique(questions[..., 0], return_inverse=True)
        kept, questions = [readings[r] for r in used], questions.copy()
        questions[..., 0] = places.reshape(questions.shape[:2])
        weights = rows.weights[:SHARE_ROWS] / rows.weights[:SHARE_ROWS].sum()
        shares = np.reshape(
            [np.bincount(r.by_row[:SHARE_ROWS], weights, 256) for r in kept], (-1, 256)
        )
        # Twice over, since a question's range of bytes may wrap round.
        below = np.cumsum(np.hstack([0 * shares[:, :1], shares, shares]), axis=1)
        asked, lows, spans = np.moveaxis(questions, 2, 0)
        yes_shares = (below[asked, lows + spans + 1] - below[asked, lows]).clip(0, 1)
        by_codes = [(r.column, r.by_code) for r in kept]
        shifts = Shifts.empty(len(class_weights))
        tables = cls(class_weights, axes, by_codes, questions, yes_shares, cells, shifts)
        return tables._averaged(sample_of(rows, tables.read_columns(), tables._priors()))._merged()

    def read_columns(self) -> set[int]:
        """The columns that the questions ask about."""
        return {column for column, _ in self.readings}

    def blended(self, pairs: EvidenceTables, share: float) -> BoostedTables:
        """The weighted mean of this evidence and that of `pairs`, which gets `share`."""
        return self._replace(
            cells=(1 - share) * self.cells,
            shifts=self.shifts._replace(cells=(1 - share) * self.shifts.cells),
            pairs=pairs._replace(cells=share * pairs.cells),
        )

    def without_unread_categories(self) -> BoostedTables:
        """With each categorical column that no table reads blank, so that none of it is kept."""
        unread = {j for j, axis in enumerate(self.axes) if isinstance(axis, Categorical)}
        unread -= self.read_columns()
        if self.pairs is not None:
            unread &= self.pairs.unread_columns()
        return self._replace(
            axes=[BLANK if j in unread else axis for j, axis in enumerate(self.axes)],
            pairs=self.pairs and self.pairs.without(unread),
        )

    def with_columns(self, added: dict[int, ColumnTable]) -> BoostedTables:
        """With a table for each of these columns. One that a question reads keeps its own axis."""
        axes = list(self.axes)
        for j in added.keys() - self.read_columns():
            axes[j] = added[j].axis
        pairs = self.pairs or EvidenceTables.empty(self.class_weights, self.axes)
        return self._replace(axes=axes, pairs=pairs.with_columns(added))

    def formula(self) -> Formula:
        columns = sorted(self.read_columns())
        places = {column: place for place, column in enumerate(columns)}
        codings = [self.axes[j].coding(j) for j in columns]
        questions, cells = self.shifts
        term = Questions(
            [coding._replace(has_unseen_code=coding.is_categorical) for coding in codings],
            [(places[column], by_code) for column, by_code in self.readings],
            np.concatenate([self.questions, questions]),
            np.concatenate([self.yes_shares, np.zeros(questions.shape[:2])]),
            np.concatenate([self.cells, cells]),
        )
        if self.pairs is None:
            return Formula(len(self.axes), (term,))
        return Formula(len(self.axes), (_without_empty_tables(self.pairs.term()), term))

    def _priors(self) -> Floats:
        return np.asarray(self.class_weights / self.class_weights.sum())

    def _averaged(self, sample: WeightedCodes) -> BoostedTables:
        """With each column averaged out, over the sample, where its value is unknown."""
        if not len(self.questions):
            return self
        readings, questions = with_stand_ins(self.readings, self.questions, sample)
        shifts = fit_shifts(readings, questions, self.cells, sample, self._priors())
        return self._replace(readings=readings, questions=questions, shifts=shifts)

    def _merged(self) -> BoostedTables:
        """Tables that ask the same questions, in any order, become one."""
        keys = self.questions @ np.array([2**16, 2**8, 1], np.int64)
        orders = np.argsort(keys, axis=1, kind="stable")
        tables = np.arange(len(keys))[:, None]
        # For each cell under the new order of the questions, its place under the old one.
        cells = self.cells[tables, 2**orders @ ANSWERS.T]
        _, firsts, kinds = np.unique(
            keys[tables, orders], axis=0, return_index=True, return_inverse=True
        )
        kinds = kinds.ravel()
        for t in np.flatnonzero(firsts[kinds] != tables[:, 0]):
            cells[firsts[kinds[t]]] += cells[t]
        firsts.sort()
        return self._replace(
            questions=self.questions[tables, orders][firsts],
            yes_shares=self.yes_shares[tables, orders][firsts],
            cells=cells[firsts],
        )

    def state(self) -> dict[str, Any]:
        return self._asdict() | {
            "axes": [axis.state() for axis in self.axes],
            "readings": [{"column": j, "bytes": by_code} for j, by_code in self.readings],
            "shifts": self.shifts._asdict(),
            "pairs": None if self.pairs is None else self.pairs.state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], schema: Schema, n_classes: int) -> BoostedTables:
        axes = stored_axes(state["axes"], schema, need_cells=True)
        readings = [(reading["column"], reading["bytes"]) for reading in state["readings"]]
        is_old = "shifts" not in state
        for j, by_code in readings:
            if not is_index(j, len(axes)):
                raise ValueError("its readings do not fit its columns")
            has_unseen_code = isinstance(axes[j], Categorical) and not is_old
            if not _is_array(by_code, np.uint8, (axes[j].size + 1 + has_unseen_code,)):
                raise ValueError("its readings do not fit its columns")
        questions, cells = _stored_tables(state, len(readings), n_classes)
        shifts = Shifts.empty(n_classes)
        if not is_old:
            shifts = Shifts(*_stored_tables(state["shifts"], len(readings), n_classes))
        pairs = None
        if state["pairs"] is not None:
            pairs = EvidenceTables.from_state(state["pairs"], schema, n_classes)
        if pairs and any(a.positions != b.positions for a, b in zip(axes, pairs.axes, strict=True)):
            raise ValueError("its tables disagree on the categories")
        tables = cls(
            stored_floats(state["class_weights"], "class weights", (n_classes,), True),
            axes,
            readings,
            questions,
            stored_floats(state["yes_shares"], "shares", questions.shape[:2], True),
            cells,
            shifts,
            pairs or None,
        )
        if not is_old:
            return tables
        sample = sample_from_shares(readings, questions, tables.yes_shares)
        return tables._replace(readings=with_unknown_bytes(readings, axes))._averaged(sample)


def _without_empty_tables(term: Lookup) -> Lookup:
    """The same evidence, from only the tables that give any and the codings that they need."""
    kept = [pair for pair in zip(term.groups, term.tables(), strict=True) if pair[1].any()]
    used = sorted({c for group, _ in kept for c in group})
    places, n_classes = {c: place for place, c in enumerate(used)}, term.cells.shape[1]
    return Lookup(
        [term.codings[c] for c in used],
        [tuple(places[c] for c in group) for group, _ in kept],
        np.vstack([term.cells[:0], *(table.reshape(-1, n_classes) for _, table in kept)]),
    )


def _stored_tables(
    state: Mapping[str, Any], n_readings: int, n_classes: int
) -> tuple[Array, Floats]:
    questions = state["questions"]
    if not (
        _is_array(questions, np.int32, (len(questions), TABLE_DEPTH, 3))
        and ((questions >= 0) & (questions < [n_readings, 256, 256])).all()
    ):
        raise ValueError("its questions are out of range")
    return questions, stored_floats(state["cells"], "cells", (len(questions), N_CELLS, n_classes))


def _is_array(value: Any, dtype: type, shape: tuple[int, ...]) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == dtype and value.shape == shape
