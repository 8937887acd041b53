"""The forms that a cost can take before its classes are known. Each lays itself out on classes.

A cost is a flat sequence of such steps in postfix order, so that a long sum needs no recursion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from .._inputs.labels import match_classes, positions_of
from .._inputs.messages import show, show_all
from .._kernels.types import Array, Floats
from .expressions import Expression, may_be_infinite
from .table import Vector, check_costs, zero_one_matrix

Cell: TypeAlias = float | Array | Expression
# 0-1 cost on more classes is left implicit: a product with its matrix would round ties apart.
MOST_LISTED_CLASSES = 3


class CostCells(NamedTuple):
    """Cells whose rows are in the order of the classes."""

    actions: list[Any]
    matrix: Floats
    vectors: list[Vector]
    after_zero_one: bool = False  # the matrix has only the actions that follow those of 0-1 cost

    def whole(self) -> Floats:
        if not self.after_zero_one:
            return self.matrix
        return np.hstack([zero_one_matrix(len(self.matrix)), self.matrix])

    def plus(self, other: CostCells) -> CostCells:
        if set(self.actions) != set(other.actions):
            raise ValueError(
                "costs that are added must have the same actions, but one has "
                f"{show_all(self.actions)} and the other {show_all(other.actions)}"
            )
        other = other.with_actions(self.actions)
        return CostCells(self.actions, self.whole() + other.matrix, self.vectors + other.vectors)

    def with_actions(self, actions: list[Any]) -> CostCells:
        """The same cells with the actions in another order."""
        if actions == self.actions:
            return CostCells(actions, self.whole(), self.vectors)
        moved = positions_of(self.actions, actions, "cost", "actions")
        vectors = [Vector(k, moved[a], values) for k, a, values in self.vectors]
        return CostCells(actions, self.whole()[:, np.argsort(moved)], vectors)


def has_usual_positive(classes: list[Any]) -> bool:
    """Whether these are 0/1, -1/1 or False/True, whose positive class needs no naming."""
    return len(classes) == 2 and set(classes) in ({0, 1}, {-1, 1})


def split_cells(cells: list[list[Cell]]) -> tuple[Floats, list[Vector]]:
    """The numbers as a matrix, with 0 in place of the other cells, and those others."""
    matrix = np.array([[c if isinstance(c, float) else 0.0 for c in row] for row in cells])
    vectors = [
        Vector(k, a, cell)
        for k, row in enumerate(cells)
        for a, cell in enumerate(row)
        if not isinstance(cell, float)
    ]
    return matrix, vectors


class Matrix(NamedTuple):
    matrix: Floats
    vectors: list[Vector]
    classes: list[Any] | None
    actions: list[Any] | None
    checks_order: bool = True  # whether unlabelled rows are refused beside reordered actions

    def lay_out(self, classes: list[Any]) -> CostCells:
        n_classes, n_actions = self.matrix.shape
        if self.classes is None:
            self._check_unlabelled(classes)
            rows = list(range(n_classes))
        else:
            if set(self.actions or ()) == set(classes) != set(self.classes):
                raise ValueError(
                    f"cost looks transposed: its rows are {show_all(self.classes)} and its "
                    f"columns are the classes {show_all(classes)}. Write cost[true class][action]"
                )
            rows = match_classes(self.classes, classes, "cost")
        default = (self.classes or classes) if n_classes == n_actions else list(range(n_actions))
        moved = np.argsort(rows).tolist()
        vectors = [Vector(moved[k], a, values) for k, a, values in self.vectors]
        return CostCells(self.actions or default, self.matrix[rows], vectors)

    def flat_cells(self) -> list[Cell]:
        """Class by class. Each cell must be either a number or a vector, as in a dict."""
        cells = self.matrix.tolist()
        for k, a, values in self.vectors:
            cells[k][a] = values
        return [cell for row in cells for cell in row]

    def with_layout(self, layout: CostCells) -> Matrix:
        return self._replace(matrix=layout.matrix, vectors=layout.vectors, actions=layout.actions)

    def _check_unlabelled(self, classes: list[Any]) -> None:
        n_rows, n_actions = self.matrix.shape
        if n_rows != len(classes):
            hint = " It looks transposed: write cost[true class, action]."
            raise ValueError(
                f"cost has {n_rows} rows, but needs one for each of the {len(classes)} classes "
                f"{show_all(classes)}.{hint if n_actions == len(classes) else ''}"
            )
        listed = [action for action in self.actions or () if action in classes]
        if self.checks_order and len(listed) == len(classes) and listed != classes:
            raise ValueError(
                f"the rows of cost have no labels, and its columns name the classes "
                f"{show_all(classes)} in another order, {show_all(listed)}. Name its rows with "
                "Cost(..., classes=...)"
            )


class ZeroOne(NamedTuple):
    def lay_out(self, classes: list[Any]) -> CostCells:
        if len(classes) > MOST_LISTED_CLASSES:
            return CostCells(classes, np.zeros((len(classes), 0)), [], after_zero_one=True)
        return CostCells(classes, zero_one_matrix(len(classes)), [])


class Binary(NamedTuple):
    """`cells[true][action]`, with the negative class first."""

    cells: list[list[Cell]]
    positive: Any
    actions: list[Any] | None = None

    def lay_out(self, classes: list[Any]) -> CostCells:
        if len(classes) != 2:
            raise ValueError(f"Cost.binary needs two classes, but they are {show_all(classes)}")
        if self.positive is None and not has_usual_positive(classes):
            raise ValueError(
                f"Cost.binary needs positive= to say which of {show_all(classes)} is positive"
            )
        positive = 1 if self.positive is None else self.positive
        if positive not in classes:
            raise ValueError(
                f"cost has positive={show(positive)}, which is not one of the classes "
                f"{show_all(classes)}"
            )
        order = [int(label == positive) for label in classes]
        if self.actions:
            return CostCells(self.actions, *split_cells([self.cells[k] for k in order]))
        return CostCells(classes, *split_cells([[self.cells[k][a] for a in order] for k in order]))


class WithAction(NamedTuple):
    """Extends the step before. `prices` has a cell for each of `classes`, or else one for all.

    If that one came as a Series with a class among its text `labels`, it is matched by label.
    """

    name: Any
    prices: list[Cell]
    classes: list[Any] | None
    labels: list[Any] | None = None

    def is_by_label(self, classes: list[Any]) -> bool:
        words = {label for label in self.labels or () if isinstance(label, str)}
        return bool(words) and not words.isdisjoint(classes)

    @property
    def has_one_price(self) -> bool:
        """Whether its price is the same under every class, whatever the classes turn out to be."""
        return self.classes is None and self.labels is None

    def extend(self, base: CostCells, classes: list[Any]) -> CostCells:
        if self.is_by_label(classes):
            prices: list[Cell] = np.asarray(self.prices[0], float).tolist()
            return WithAction(self.name, prices, self.labels).extend(base, classes)
        if self.labels and set(self.labels) == set(classes):
            raise ValueError(
                f"the price of {show(self.name)} is a Series whose index is the classes "
                f"{show_all(classes)}, so it could be by class or by row. Pass price.to_dict() for "
                "a price by class, or price.to_numpy() for one by row"
            )
        if self.name in base.actions:
            raise ValueError(f"cost already has the action {show(self.name)}")
        if self.classes is not None:
            rows = match_classes(self.classes, classes, f"the price of {show(self.name)}")
            column, vectors = split_cells([[self.prices[row]] for row in rows])
        elif isinstance(self.prices[0], float):
            column, vectors = np.full((len(classes), 1), self.prices[0]), []
        else:
            column, vectors = split_cells([self.prices] * len(classes))
        return CostCells(
            [*base.actions, self.name],
            np.hstack([base.matrix, column]),
            base.vectors + [vector._replace(action=len(base.actions)) for vector in vectors],
            base.after_zero_one,
        )


class Times(NamedTuple):
    """Scales the step before."""

    factor: float

    def extend(self, base: CostCells, classes: list[Any]) -> CostCells:
        matrix = self._scaled(base.whole())
        vectors = [vector.with_values(self._scaled(vector.values)) for vector in base.vectors]
        return CostCells(base.actions, matrix, vectors)

    def _scaled(self, cells: Any) -> Any:
        is_expression = isinstance(cells, Expression)
        if self.factor <= 0 and (
            may_be_infinite(cells) if is_expression else np.isinf(cells).any()
        ):
            raise ValueError(f"a cost that forbids an action cannot be scaled by {self.factor:g}")
        if is_expression:
            return cells * self.factor
        with np.errstate(over="ignore"):
            scaled = np.multiply(cells, self.factor, dtype=np.float64)
        overflowed = np.isinf(scaled) & np.isfinite(cells)
        check_costs(np.where(overflowed, -np.inf, scaled).ravel(), "the scaled cost", ["cell"])
        return scaled


class Plus(NamedTuple):
    """Adds the two costs before it."""


Step: TypeAlias = Matrix | ZeroOne | Binary | WithAction | Times | Plus
T = TypeVar("T")


def fold(
    steps: Iterable[Step],
    start: Callable[[Matrix | ZeroOne | Binary], T],
    extend: Callable[[WithAction | Times, T], T],
    add: Callable[[T, T], T],
) -> T:
    """Work through steps in postfix order, with a function for each kind of step."""
    stack: list[T] = []
    for step in steps:
        if isinstance(step, Plus):
            stack[-2:] = [add(stack[-2], stack[-1])]
        elif isinstance(step, WithAction | Times):
            stack[-1] = extend(step, stack[-1])
        else:
            stack.append(start(step))
    (result,) = stack
    return result


def lay_out(steps: Iterable[Step], classes: list[Any]) -> CostCells:
    return fold(
        steps, lambda s: s.lay_out(classes), lambda s, base: s.extend(base, classes), CostCells.plus
    )


def map_cells(step: Step, change: Callable[[Any], Any]) -> Step:
    """The step with each cell changed that may not be a plain number."""
    if isinstance(step, Binary):
        return step._replace(cells=[list(map(change, row)) for row in step.cells])
    if isinstance(step, WithAction):
        return step._replace(prices=list(map(change, step.prices)))
    if isinstance(step, Matrix):
        return step._replace(vectors=[Vector(k, a, change(cell)) for k, a, cell in step.vectors])
    return step


def cells_of(steps: Iterable[Step]) -> list[Cell]:
    cells: list[Cell] = []
    for step in steps:
        map_cells(step, cells.append)
    return cells


def is_per_row(step: Step, classes: list[Any]) -> bool:
    """Whether it has a vector, which belongs to particular rows."""
    if isinstance(step, WithAction) and step.is_by_label(classes):
        return False
    if isinstance(step, Matrix) and not step.vectors:
        return False
    return any(isinstance(cell, np.ndarray) for cell in cells_of([step]))
