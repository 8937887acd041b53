"""A cost laid out for given classes: what every decision and risk is computed from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import check_length
from .._inputs.messages import show_all
from .._inputs.picking import Picker
from .._inputs.sizes import check_memory
from .._kernels import isa, statistics
from .._kernels.baseline import LARGEST_COST, TILE_ROWS, Costs, Fault
from .._kernels.threads import map_rows
from .._kernels.types import Array, Floats, KernelFault
from .expressions import Expression, columns_in, evaluate, may_be_infinite


class Vector(NamedTuple):
    """What each row adds to one cell of a cost: an array, or an expression until it is bound."""

    true_class: int
    action: int
    values: Any

    def with_values(self, values: Any) -> Vector:
        return Vector(self.true_class, self.action, values)


@dataclass(frozen=True, eq=False)
class CostTable:
    classes: Array
    actions: Array
    constants: Floats | None = None  # None is 0-1 cost, which may have too many classes to store
    vectors: list[Vector] = field(default_factory=list)
    after_zero_one: bool = False  # the constants are only those of the actions after 0-1 cost's

    @cached_property
    def matrix(self) -> Floats:
        """The part of the cost that is the same in every row."""
        if self.constants is not None and not self.after_zero_one:
            return self.constants
        zero_one = zero_one_matrix(len(self.classes))
        return zero_one if self.constants is None else np.hstack([zero_one, self.constants])

    @cached_property
    def kernel(self) -> Costs | None:
        if self.constants is None:
            return None
        self._check_bound()
        cells = [(vector.true_class, vector.action) for vector in self.vectors]
        columns = [vector.values for vector in self.vectors]
        return isa.loops.Costs(self.constants, cells, columns, self.after_zero_one)

    @cached_property
    def columns(self) -> list[Any]:
        """Those that its expressions read."""
        return columns_in(vector.values for vector in self.vectors)

    @property
    def has_arrays(self) -> bool:
        """Whether any cell belongs to particular rows, as an expression does not."""
        return any(isinstance(vector.values, np.ndarray) for vector in self.vectors)

    def without_expressions(self) -> CostTable:
        """The part of the cost that needs no column of `X`."""
        return self._arrays_only if self.vectors and self.columns else self

    @cached_property
    def _arrays_only(self) -> CostTable:
        arrays = [vector for vector in self.vectors if not isinstance(vector.values, Expression)]
        return replace(self, vectors=arrays)

    def bind(self, X: Picker) -> CostTable:
        return replace(self, vectors=[v.with_values(bound(v.values, X)) for v in self.vectors])

    def _check_bound(self) -> None:
        if self.vectors and self.columns:
            raise ValueError(
                f"cost reads the columns {show_all(self.columns)}, but this call has no X to take "
                "them from. Pass cost.bind(X)"
            )

    def check_rows(self, n_rows: int) -> None:
        self._check_bound()
        for vector in self.vectors:
            if vector.values.ndim > 1:
                raise ValueError(
                    "a per-row cost must be a number or one number a row, not of shape "
                    f"{vector.values.shape}; only decide and the risks take tensors, with axis= or "
                    "multilabel=True"
                )
            check_length("a per-row cost", len(vector.values), n_rows)

    @cached_property
    def forbids(self) -> bool:
        if any(may_be_infinite(vector.values) for vector in self.vectors):
            return True
        constants = [] if self.constants is None else [self.constants]
        vectors = [v.values for v in self.vectors if isinstance(v.values, np.ndarray)]
        return any(np.isinf(cells).any() for cells in [*constants, *vectors])

    def take(self, rows: Array | slice) -> CostTable:
        if not self.vectors:
            return self
        vectors = [vector.with_values(vector.values[rows]) for vector in self.vectors]
        return replace(self, vectors=vectors)

    def incurred(self, classes: Array, actions: Array) -> Floats:
        """The cost of each row, from the positions of its class and its action."""
        if self.constants is None:
            return np.asarray(classes != actions, np.float64)
        self.check_rows(len(classes))
        listed = actions - len(self.classes) if self.after_zero_one else actions
        paid: Floats = self.constants[classes, np.maximum(listed, 0)]
        if self.after_zero_one:
            paid = np.where(listed < 0, classes != actions, paid)
        for k, a, values in self.vectors:
            paid += np.where((classes == k) & (actions == a), values, 0)
        return paid

    def mean_paid(self, classes: Array, actions: Array, weights: Array | None) -> float:
        """The mean of `incurred`. A row of weight 0 is absent, even if its cost is infinite."""
        self.check_rows(len(classes))
        shape = len(self.classes), len(self.actions)
        total = len(classes) if weights is None else float(weights.sum(dtype=np.float64))
        *pairs, counts = statistics.condense(classes, actions, weights, *shape)
        paid = (replace(self, vectors=[]) if self.vectors else self).incurred(*pairs)
        if counts is None:
            mean = paid.mean()
        else:
            mean = (np.where(counts > 0, paid, 0) * (counts / total)).sum()
        if self.kernel is None or not self.vectors:
            return float(mean)
        truth = isa.loops.Labels(classes, weights, shape[0])
        taken = isa.loops.Labels(actions, None, shape[1])
        return float(mean) + statistics.per_row_paid(self.kernel, truth, taken, 1 / total)

    def error(self, fault: KernelFault) -> ValueError | None:
        """For a kernel's fault, if the cost is its cause."""
        if fault.fault == Fault.BAD_COST:
            rows = slice(fault.row, fault.row + TILE_ROWS)
            places = np.argwhere(_are_bad(np.column_stack([v.values[rows] for v in self.vectors])))
            if len(places):
                row, (k, a, values) = fault.row + places[0, 0], self.vectors[places[0, 1]]
                return _cost_error("cost", f"{values[row]} at row {row}, class {k}, action {a}")
        return no_action_error(fault.row) if fault.fault == Fault.NO_ACTION else None


def bound(cell: Any, X: Picker) -> Any:
    if not isinstance(cell, Expression):
        return cell
    return evaluate(cell, X)


def check_costs(costs: Array, name: str, axes: list[str]) -> None:
    """Refuse NaN, -inf and huge numbers. `name` and `axes` say where they are in the error."""
    if costs.dtype == np.float64 and costs.flags.c_contiguous and costs.flags.aligned:
        if map_rows(partial(isa.loops.first_doubtful_cost, costs), costs.size, 1) is None:
            return
    elif (
        not costs.size or -LARGEST_COST <= float(costs.min()) <= float(costs.max()) <= LARGEST_COST
    ):
        return
    places = np.argwhere(np.atleast_1d(_are_bad(costs)))
    if len(places):
        place = places[0].tolist()
        where = ", ".join(f"{axis} {i}" for axis, i in zip(axes, place, strict=True))
        raise _cost_error(name, f"{costs[tuple(place)]} at {where}" if costs.ndim else costs)


def _are_bad(costs: Array) -> Array:
    return np.asarray(~((np.abs(costs.astype(np.float64)) <= LARGEST_COST) | (costs == np.inf)))


def _cost_error(name: str, found: object) -> ValueError:
    return ValueError(
        f"{name} has {found}: a cost is a number up to 1e300 in size, or inf to forbid the action, "
        "and never NaN"
    )


def no_action_error(row: int) -> ValueError:
    return ValueError(f"cost allows no action in row {row}: each has an infinite risk")


def zero_one_matrix(n_classes: int) -> Floats:
    check_memory(2 * n_classes**2, f"This needs the cost of {n_classes:,} classes as one matrix")
    return 1 - np.eye(n_classes)


def per_row_error(purpose: str, remedy: str = "as by model.replace(cost=...)") -> ValueError:
    return ValueError(
        f"{purpose} needs one cost matrix for all rows, but cost is a function or has per-row "
        f"costs, which belong to particular rows. Use a fixed cost, {remedy}"
    )
