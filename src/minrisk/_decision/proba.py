"""Probabilities from any model: their forms, their checks, and the kernel that reads them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from .._costs.cost import Cost, cost_for_call
from .._costs.table import CostTable
from .._inputs.alignment import check_aligned
from .._inputs.arrays import check_length, deliver, direct_target, real_array
from .._inputs.frames import is_frame, is_series, stacked
from .._inputs.labels import Target
from .._inputs.messages import show_all
from .._inputs.table import Table, read_table
from .._inputs.tensors import (
    Shape,
    Tensor,
    broadcast,
    check_runs_along_last_axis,
    missing_axis_error,
    needs_tensor,
    read_tensor,
)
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
    """Probabilities, with the cost laid out for their classes.

    `positive` is the position of the class that one number is about. With `is_single`, the table's
    one column is about that class. With `logits`, the table holds scores before the softmax, or
    log-odds. `factors` move the probabilities to other priors as they are read. `tensor` is the
    array that was given, if it has an axis of classes or is multi-label: results take its shape.
    """

    table: Table
    costs: CostTable
    positive: int = 1
    is_single: bool = False
    factors: Floats | None = None
    logits: bool = False
    tensor: Tensor | None = None

    @property
    def scorer(self) -> Scorer:
        n_classes = len(self.costs.classes)
        if not self.logits:
            return proba_scorer(n_classes, 1 - self.positive if self.is_single else None)
        if self.is_single:
            return isa.loops.GivenLogOdds(self.positive)
        return isa.loops.GivenScores(n_classes)

    def run(self, output: int, actions: Array | None = None, out: Array | None = None) -> Array:
        """The risks, or with `actions` the decisions, in the shape that the user expects."""
        tensor, n_actions, target = self.tensor, len(self.costs.actions), None
        shape = (self.table.n_rows,) if tensor is None else tensor.shape
        if actions is None:
            shape = (*shape, n_actions) if tensor is None else tensor.shape_with(n_actions)
        if out is not None:
            inputs = self.table.arrays() + [values for _, _, values in self.costs.vectors]
            dtype = np.float64 if actions is None else actions.dtype
            target = direct_target(out, shape, dtype, inputs)
        if tensor is None:
            return deliver(self._run_into(target, output, actions), out)
        if actions is None:
            target = np.empty(shape) if target is None else target
            self._run_into(tensor.for_kernel(target), output)
        elif target is None:
            target = self._run_into(None, output, actions).reshape(shape)
        else:
            self._run_into(target.reshape(-1), output, actions)
        return deliver(target, out)

    def _run_into(self, out: Array | None, output: int, actions: Array | None = None) -> Array:
        if actions is not None and self._may_screen():
            costs = self.costs.kernel
            result = prediction.screen(self.table.data, costs, self.logits, actions, out)
            if result is not None:
                return result
        n_classes, shift = len(self.costs.classes), None
        if self.factors is not None:
            shift = isa.loops.Adjustment(n_classes, shift=self.factors)
        costs = None if output == prediction.PROBA else self.costs.kernel
        log_priors = np.zeros(n_classes) if self.logits else None
        pipeline = isa.loops.Pipeline(n_classes, log_priors, shift, costs)
        result, _ = self._checked(
            lambda rows: prediction.run_pipeline(
                self.scorer, rows, pipeline, None, output, actions, out
            )
        )
        return result

    def _may_screen(self) -> bool:
        is_plain = self.table.is_dense_matrix and self.factors is None and not self.costs.vectors
        return is_plain and not self.is_single

    def matrix(self) -> Floats:
        return self._run_into(None, prediction.PROBA)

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

        return self._checked(add_up, weights) / (n_rows if weights is None else 1)

    def _checked(self, work: Callable[[Rows], T], weights: Array | None = None) -> T:
        """Do the work. If only rounding spoiled the probabilities, repair them and do it again."""
        if self.tensor is None:
            self.costs.check_rows(self.table.n_rows)
        try:
            return work(self.table.rows_in_place())
        except KernelFault as fault:
            if self.logits or fault.fault != Fault.BAD_CELL:
                raise self._error(fault) from None
        self.table = repair_rounding(self.table, self.is_single, weights)
        try:
            return work(self.table.rows_in_place())
        except KernelFault as fault:
            raise self._error(fault) from None

    def _error(self, fault: KernelFault) -> Exception:
        table = self.tensor or self.table
        if fault.fault in (Fault.BAD_COST, Fault.NO_ACTION):
            return self._cost_error(fault)
        if self.logits and (error := _logit_error(table, fault.row, self.is_single)):
            return error
        if fault.fault == Fault.OUT_OF_RANGE:
            return IndexError("an action is not a position")
        return ValueError(
            f"{table.name_row(fault.row)} is impossible under the new priors: all its probability "
            "is on classes whose prior is 0"
        )

    def _cost_error(self, fault: KernelFault) -> ValueError:
        if self.tensor is None:
            return cast(ValueError, self.costs.error(fault))
        error = flatten_costs(self.costs).error(fault)
        return ValueError(
            f"{error}. Rows are counted in C order over the shape {self.tensor.shape}"
        )


def _logit_error(table: Table, row: int, are_log_odds: bool) -> ValueError | None:
    """Why a row of logits gives no probabilities, or None if it does."""
    _, cells = next(table.take(slice(row, row + 1)).blocks())
    is_bad = np.isnan(cells[0]) if are_log_odds else ~(cells[0] < np.inf)
    if is_bad.any():
        j = int(is_bad.argmax())
        reason = "log-odds are numbers" if are_log_odds else "a logit is a number or -inf"
        return table.cell_error(row, j, float(cells[0, j]), reason)
    if not are_log_odds and cells.max() == -np.inf:
        return ValueError(f"{table.name_row(row)} is -inf for every class, so none is possible")
    return None


def broadcast_costs(cost: Cost, costs: CostTable, shape: Shape, frame: Any) -> CostTable:
    """The layout of `cost` with each vector viewed in the shape of the decisions.

    `frame` is the data frame of that shape, if there is one.
    """
    costs._check_bound()
    if cost._is_bound or cost._row_index is not None:
        for length in {len(v.values) for v in costs.vectors if v.values.ndim == 1}:
            check_runs_along_last_axis("a vector of cost", length, cost._row_index, shape, frame)
    return _with_vectors(costs, lambda values: broadcast(values, shape, "a vector of cost"))


def flatten_costs(costs: CostTable) -> CostTable:
    """The cost with each vector as one number a row, which copies those that were broadcast."""
    return _with_vectors(costs, np.ravel)


def _with_vectors(costs: CostTable, change: Callable[[Array], Array]) -> CostTable:
    if not costs.vectors:
        return costs
    distinct = {id(values): values for _, _, values in costs.vectors}  # classes may share a price
    changed = {key: change(values) for key, values in distinct.items()}
    return replace(costs, vectors=[v.with_values(changed[id(v.values)]) for v in costs.vectors])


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
    axis: int | None = None,
    logits: bool = False,
    multilabel: bool = False,
) -> Proba:
    """Read probabilities, find their classes, and lay the cost out for those.

    `priors` and the true labels in `target` may name the classes where nothing else does.
    """
    clues = Clues(cost_for_call(cost), classes, positive, priors, target, trusts_target)
    table: Table
    tensor = None
    if multilabel:
        table = tensor = _read_multilabel(proba, axis, clues, name)
        is_single = True
    elif needs_tensor(proba, axis):
        table = tensor = read_tensor(proba, axis, name)
        is_single = False
    else:
        check_aligned(proba=proba, cost=clues.cost)
        table, is_single = _read_numbers(proba, name)
    if not is_single and table.n_columns == 1:
        _check_lone_column(table, logits)
    if target is not None:
        check_length("y_true", len(target.codes), table.n_rows)
    if is_single:
        labels = name_classes(2, clues)
    else:
        table, labels = name_columns(table, clues)
    if len(labels) != (2 if is_single else table.n_columns):
        raise ValueError(
            f"{name} {_describe(table, is_single)}, but the classes are {show_all(labels)}"
        )
    costs = clues.cost._on(labels)
    if tensor is not None:
        costs = broadcast_costs(clues.cost, costs, tensor.shape, tensor.frame)
    if not is_single:
        return Proba(table, costs, find_positive(labels, clues), logits=logits, tensor=tensor)
    title = getattr(proba, "name", None) if is_series(proba) else None
    if title:
        check_is_header((title,), name, clues.mentioned())
    subject = f"each cell of {name}" if multilabel else f"the 1-D {name}"
    position = require_positive(labels, clues, subject, title)
    return Proba(table, costs, position, True, logits=logits, tensor=tensor)


def _describe(table: Table, is_single: bool) -> str:
    """How many classes the table has, for an error."""
    if not isinstance(table, Tensor):
        return "is 1-D, which means two classes" if is_single else f"has {table.n_columns} columns"
    if is_single:
        return "is multi-label, which means two classes in each cell"
    return f"has {table.n_columns} classes on axis {table.axis}"


def _read_numbers(proba: Any, name: str) -> tuple[Table, bool]:
    """The table, and whether it was 1-D."""
    if is_frame(proba):
        table = read_table(proba, name)
        table.numbers()  # refuses text before anything is said about the classes
        return table, False
    array = real_array(stacked(proba), name)
    if array.ndim == 0:
        raise ValueError(
            f"{name} is one number, but must have one for each row: pass [{array}], and take "
            "the first result"
        )
    if array.ndim == 1:
        return Table(array[:, None], None, name), True
    if array.ndim > 2:
        others = (
            ", or multilabel=True if each cell is a label. Only decide and the risks take these"
        )
        raise missing_axis_error(name, array.shape, others)
    return read_table(array, name), False


def _read_multilabel(proba: Any, axis: int | None, clues: Clues, name: str) -> Tensor:
    if axis is not None:
        raise ValueError("multilabel=True decides every cell, so there is no axis of classes")
    if not is_frame(proba):
        check_aligned(proba=proba, cost=clues.cost)
        return Tensor(real_array(stacked(proba), name), None, name)
    numbers = read_table(proba, name).numbers()
    cells = np.column_stack(numbers) if isinstance(numbers, list) else numbers
    return Tensor(cells, None, name, proba)


def _check_lone_column(table: Table, logits: bool) -> None:
    """One column is most often about one class of two, and must not be taken as the only class."""
    if isinstance(table, Tensor):
        remedy = "if each cell is about one class of two, pass multilabel=True in place of axis="
    else:
        remedy = "pass one class's probability as a 1-D array" + separator_hint(table.names)
    if logits:
        remedy = remedy.replace("probability", "log-odds")
        raise ValueError(f"{table.name} has the logits of only one class; {remedy}")
    if cell := table.first_cell(lambda p: ~(abs(p - 1) <= 1e-12)):
        raise table.cell_error(*cell, f"a lone column must be all 1; {remedy}")
