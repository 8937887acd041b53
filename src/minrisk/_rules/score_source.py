"""Columns of scores, such as log-odds or scorecard points, as the source of a rule."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._inputs.table import Table
from .._kernels import isa
from .._kernels.baseline import Fault, Scorer
from .._kernels.types import Array, Floats, KernelFault
from .sources import ColumnSource, SourceRows


class Units(NamedTuple):
    """A score becomes a logit as (score - centre) × scale. Each column has its own centre."""

    centres: Floats
    scale: float


@dataclass(frozen=True, eq=False)
class ScoreSource(ColumnSource):
    """The softmax of the logits gives the probabilities. A class without a column has the logit 0.

    A logit of -inf rules its class out, and a lone column may be +inf too.
    """

    units: Units

    @property
    def log_priors(self) -> Floats:  # type: ignore[override]
        return np.zeros(len(self.classes))

    def logits(self, scores: Floats) -> Floats:
        """(rows, classes), from the columns of scores."""
        with np.errstate(over="ignore"):
            logits = (scores - self.units.centres) * self.units.scale
        return logits if self.remainder is None else np.insert(logits, self.remainder, 0, axis=1)

    def rows_of(self, table: Table) -> SourceRows:
        return SourceRows(self.array_scorer()[0], isa.loops.Rows(table.numbers()), table)

    def refuses(self, table: Table) -> Array:
        return table.rows_with(self._are_bad)

    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        if fault.fault != Fault.BAD_CELL:
            raise ValueError(
                f"row {fault.row} of X is impossible: each class scores -inf or has a prior of 0"
            )
        cell = given.table.first_cell(self._are_bad, fault.row)
        assert cell is not None
        reason = "a score must be a number"
        if not np.isnan(cell[2]):
            reason = "among several columns of scores, an infinite one can only rule its class out"
        raise given.table.cell_error(*cell, reason)

    def array_scorer(self) -> tuple[Scorer, list[int]]:
        scorer = isa.loops.GivenLogits(len(self.classes), self.remainder, *self.units)
        return scorer, self.given_places

    def _are_bad(self, scores: Floats) -> Array:
        if len(self.given_places) == 1:
            return np.asarray(np.isnan(scores))
        with np.errstate(over="ignore"):
            return np.asarray(~((scores - self.units.centres) * self.units.scale < np.inf))
