"""Probabilities from any model: their forms, their checks, and the kernel that reads them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np

from .._costs.cost import cost_for_call
from .._costs.table import CostTable
from .._inputs.alignment import check_aligned
from .._inputs.arrays import check_length, deliver, direct_target, real_array
from .._inputs.frames import is_frame, is_series, stacked
from .._inputs.labels import Target
from .._inputs.messages import show_all
from .._inputs.table import Table, read_table
from .._inputs.text import separator_hint
from .._kernels import isa, prediction
from .._kernels.baseline import Fault, Rows, Scorer
from .._kernels.types import Array, Floats, KernelFault
from .classes import Clues, find_positive, name_classes, name_columns, require_positive
from .headers import check_is_header
from .rounding import repair_rounding

T = TypeVar("T")


@dataclass
class Proba:
    """`positive` is the position of the class that one number is about.

    With `is_single`, the table's one column is the probability of that class. `factors` move the
    probabilities to other priors as they are read.
    """

    table: Table
    costs: CostTable
    positive: int = 1
    is_single: bool = False
    factors: Floats | None = None

    @property
    def scorer(self) -> Scorer:
        return proba_scorer(len(self.costs.classes), 1 - self.positive if self.is_single else None)

    def run(self, output: int, actions: Array | None = None, out: Array | None = None) -> Array:
        costs, table, target = self.costs, self.table, None
        if out is not None:
            shape = (table.n_rows, len(costs.actions))[: 2 if actions is None else 1]
            inputs = table.arrays() + [values for _, _, values in costs.vectors]
            target = direct_target(out, shape, np.float64 if actions is None else np.intp, inputs)
        return deliver(self._run_into(target, output, actions), out)

    def _run_into(self, out: Array | None, output: int, actions: Array | None = None) -> Array:
        n_classes, shift = len(self.costs.classes), None
        if self.factors is not None:
            shift = isa.loops.Adjustment(n_classes, shift=self.factors)
        costs = None if output == prediction.PROBA else self.costs.kernel
        pipeline = isa.loops.Pipeline(n_classes, None, shift, costs)
        result, _ = self._checked(
            lambda rows: prediction.run_pipeline(
                self.scorer, rows, pipeline, None, output, actions, out
            )
        )
        return result

    def matrix(self) -> Floats:
        return self.run(prediction.PROBA)

    def as_given(self) -> Floats:
        """The matrix, or the positive class's column if that is all that was given."""
        out = np.empty(self.table.n_rows) if self.is_single else None
        return self._run_into(out, prediction.PROBA)

    def risks(self) -> Floats:
        return self.run(prediction.RISKS)

    def choices(self) -> Array:
        """The position of each row's best action."""
        return self.run(prediction.DECISIONS, np.arange(len(self.costs.actions), dtype=np.intp))

    def mean_risk(
        self, taken: Array | None, weights: Array | None, less_least: bool = False
    ) -> float:
        """Of the actions `taken`, or else of the best. IndexError if one is not a position."""
        n_rows = self.table.n_rows
        scale = 1.0 if weights is None else 1 / float(weights.sum(dtype=np.float64))

        def add_up(rows: Rows) -> float:
            job = isa.loops.RiskSum(
                self.scorer, rows, self.costs.kernel, taken, weights, scale, less_least
            )
            return prediction.total_risk(job, n_rows)

        return self._checked(add_up) / (n_rows if weights is None else 1)

    def _checked(self, work: Callable[[Rows], T]) -> T:
        """Probabilities that only rounding spoiled are mended, and the work is done again."""
        self.costs.check_rows(self.table.n_rows)
        try:
            return work(isa.loops.Rows(self.table.numbers()))
        except KernelFault as fault:
            if fault.fault == Fault.OUT_OF_RANGE:
                raise IndexError("an action is not a position") from None
            if fault.fault != Fault.BAD_CELL:
                raise self.costs.error(fault) or ValueError(
                    f"row {fault.row} of proba is impossible under the new priors: all its "
                    "probability is on classes whose prior is 0"
                ) from None
        self.table = repair_rounding(self.table, self.is_single)
        return self._checked(work)


def proba_scorer(n_classes: int, remainder: int | None) -> Scorer:
    """The kernel that reads and checks probabilities. The class `remainder` has no column."""
    return _cached_scorer(isa.loops, n_classes, remainder)


@lru_cache(maxsize=32)
def _cached_scorer(loops: Any, n_classes: int, remainder: int | None) -> Scorer:
    scorer: Scorer = loops.GivenProbabilities(n_classes, remainder)
    return scorer


def read_proba(
    proba: Any,
    cost: Any,
    classes: Any,
    positive: Any = None,
    *,
    priors: Sequence[Any] = (),
    target: Target | None = None,
    trusts_target: bool = False,
    name: str = "proba",
) -> Proba:
    """`priors` and the true labels in `target` may name the classes where nothing else does."""
    clues = Clues(cost_for_call(cost), classes, positive, priors, target, trusts_target)
    check_aligned(proba=proba, cost=clues.cost)
    table, is_single = _read_numbers(proba, name)
    if target is not None:
        check_length("y_true", len(target.codes), table.n_rows)
    if is_single:
        labels = name_classes(2, clues)
    else:
        table, labels = name_columns(table, clues)
    if len(labels) != (2 if is_single else table.n_columns):
        found = "is 1-D, which means two classes" if is_single else f"has {table.n_columns} columns"
        raise ValueError(f"{name} {found}, but the classes are {show_all(labels)}")
    costs = clues.cost._on(labels)
    if not is_single:
        return Proba(table, costs, find_positive(labels, clues))
    title = getattr(proba, "name", None) if is_series(proba) else None
    if title:
        check_is_header((title,), name, clues.mentioned())
    return Proba(table, costs, require_positive(labels, clues, f"the 1-D {name}", title), True)


def _read_numbers(proba: Any, name: str) -> tuple[Table, bool]:
    """The table, and whether it was 1-D."""
    if is_frame(proba):
        table = read_table(proba, name)
        table.numbers()  # refuses text before anything is said about the classes
    else:
        array = real_array(stacked(proba), name)
        if array.ndim == 0:
            raise ValueError(
                f"{name} is one number, but must have one for each row: pass [{array}], and take "
                "the first result"
            )
        if array.ndim == 1:
            return Table(array[:, None], None, name), True
        table = read_table(array, name)
    if table.n_columns == 1 and (cell := table.first_cell(lambda p: ~(abs(p - 1) <= 1e-12))):
        remedy = "pass one class's probability as a 1-D array" + separator_hint(table.names)
        raise table.cell_error(*cell, f"a lone column must be all 1; {remedy}")
    return table, False
