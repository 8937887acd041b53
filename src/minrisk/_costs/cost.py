"""What each action costs under each true class."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from .._display import Sheet
from .._inputs.alignment import check_aligned, shared_index
from .._inputs.labels import label_array, plain_label, read_label_list
from .._inputs.messages import collecting, show_all, warn
from .._inputs.picking import Picker
from .._kernels import isa
from .._kernels.types import Array
from .._storage.registry import StoredType, register
from .display import as_sheet, one_line
from .expressions import columns_in
from .forms import (
    Binary,
    Cell,
    Matrix,
    Plus,
    Step,
    WithAction,
    ZeroOne,
    cells_of,
    is_per_row,
    lay_out,
    map_cells,
)
from .reading import (
    Unchecked,
    check_cell,
    read_action,
    read_array,
    read_binary,
    read_factor,
    read_matrix,
)
from .state import cost_state, stored_steps
from .table import CostTable, Vector, bound

MOST_CHECKED_STEPS = 64  # a longer cost is checked when it is used, or building it would be slow
MOST_TEMPLATE_CELLS = 128  # no short cut takes more


class Cost:
    """The cost of each action under each true class: `cost[true class, action]`. Immutable.

    A cell is a number, an expression of `col`, or a vector with one number for each row. A negative
    cell is a gain, and `inf` forbids the action wherever the class is possible. Vectors are not
    copied. Costs add up cell by cell, and a number scales them.

    Args:
        spec: A (classes, actions) array, a (rows, classes, actions) array, a DataFrame with the
            classes as its index, or `{class: {action: cell}}` with every cell given.
        classes: The labels of an array's rows. By default they are the classes of the call that
            uses the cost.
        actions: The labels of an array's columns. By default they are the classes if the array
            is square, and else 0, 1, 2 and so on.

    >>> cost = minrisk.Cost({"ill": {"treat": 1, "wait": 10}, "well": {"treat": 1, "wait": 0}})
    >>> minrisk.decide([[0.2, 0.8], [0.05, 0.95]], cost).tolist()
    ['treat', 'wait']
    """

    __module__ = "minrisk"
    __slots__ = (
        "_cached_call",
        "_cells",
        "_is_bound",
        "_last",
        "_named",
        "_parts",
        "_positive",
        "_row_index",
        "_template",
    )
    # These make `array + cost` and `frame + cost` come here.
    __array_ufunc__ = None
    __pandas_priority__ = 5000

    # The steps, and their vectors that are not checked yet. Read them through `_steps`. None stands
    # for a binary cost of plain `_cells`, whose step `decide` may never need.
    _parts: tuple[tuple[Step, ...], Unchecked] | None
    # A cost that is often built anew for each call is also kept in two parts: all that it says but
    # its cells, as a key for the cache of calls, and those cells. See cached_calls.py.
    _template: tuple[Any, ...] | None
    _cells: list[Cell]
    _named: Array | None  # all the classes, if the cost lists them
    _positive: Any
    _is_bound: bool  # some vectors came from `bind`, and so have one number for each row of a table
    _row_index: Any  # of the pandas series among its cells, if there are any
    _cached_call: object  # the last call of `decide`
    _last: CostTable | None  # the last layout

    def __init__(self, spec: Any, *, classes: Any = None, actions: Any = None) -> None:
        if isinstance(spec, Cost) and (classes is not None or actions is not None):
            raise TypeError("spec is already a Cost, so it cannot take classes= or actions=")
        if isinstance(spec, Cost):
            self._set(spec._steps)
            self._row_index, self._is_bound = spec._row_index, spec._is_bound
            return
        unchecked: Unchecked = []
        step = read_matrix(spec, classes, actions, unchecked)
        self._set((step,))
        self._parts = (step,), unchecked
        if isinstance(spec, Mapping):
            self._indexed_like(cell for row in spec.values() for cell in row.values())
            if classes is None and actions is None and step.matrix.size <= MOST_TEMPLATE_CELLS:
                self._template = (
                    "dict",
                    _label_key(step.classes or []),
                    _label_key(step.actions or []),
                )
                self._cells = step.flat_cells()

    def _set(self, steps: tuple[Step, ...]) -> None:
        listed = [s.classes for s in steps if isinstance(s, Matrix | WithAction) and s.classes]
        positives = [s.positive for s in steps if isinstance(s, Binary) and s.positive is not None]
        # An unsorted listing comes first, since it is the one that makes columns ambiguous.
        named = label_array(min(listed, key=is_sorted)) if listed else None
        self._start(named, positives[0] if positives else None)
        self._parts = steps, []

    def _start(self, named: Array | None, positive: Any) -> None:
        self._named, self._positive = named, positive
        self._parts = self._last = self._cached_call = self._row_index = self._template = None
        self._is_bound = False

    def _read_plain_cells(self) -> tuple[tuple[Step, ...], Unchecked]:
        unchecked: Unchecked = []
        step = read_binary([self._cells[:2], self._cells[2:]], self._positive, None, unchecked)
        parts = self._parts = (step,), unchecked
        return parts

    @property
    def _written(self) -> tuple[Step, ...]:
        return (self._parts or self._read_plain_cells())[0]

    @property
    def _unchecked(self) -> Unchecked:
        return (self._parts or self._read_plain_cells())[1]

    @property
    def _steps(self) -> tuple[Step, ...]:
        """The steps, once their vectors are checked.

        That waits until now because `decide` may need no step, and checks vectors as it reads them.
        """
        steps, unchecked = self._parts or self._read_plain_cells()
        if unchecked:
            for cell, name in unchecked:
                check_cell(cell, name)
            self._parts = steps, []
        return steps

    def _indexed_like(self, parts: Iterable[Any]) -> Cost:
        """Note the pandas index of the cells or costs that this new cost was made from."""
        self._row_index = shared_index(parts)
        return self

    @classmethod
    def _of(cls, *steps: Step) -> Cost:
        cost = object.__new__(cls)
        cost._set(steps)
        return cost

    @classmethod
    def binary(
        cls,
        *,
        false_positive: Any,
        false_negative: Any,
        true_positive: Any = 0,
        true_negative: Any = 0,
        positive: Any = None,
        actions: Any = None,
    ) -> Cost:
        """The cost of a yes-or-no decision. It learns its two classes when it is used.

        Args:
            false_positive, false_negative, true_positive, true_negative: The four cells.
            positive: The positive class. It may be left out for 0/1, -1/1 and False/True.
            actions: Two labels, that of the negative class's action first. By default the classes.

        >>> cost = minrisk.Cost.binary(false_positive=1, false_negative=5)
        >>> minrisk.decide([0.1, 0.2], cost).tolist()
        [0, 1]
        """
        cells = [true_negative, false_positive, false_negative, true_positive]
        cost = object.__new__(cls)
        if actions is None and isa.loops.are_plain_cells(cells):
            positive = None if positive is None else plain_label(positive, "positive")
            cost._start(None, positive)
            cost._template, cost._cells = ("binary", positive, type(positive), None), cells
            return cost
        unchecked: Unchecked = []
        step = read_binary([cells[:2], cells[2:]], positive, actions, unchecked)
        cost._start(None, step.positive)
        cost._parts = (step,), unchecked
        cost._row_index = shared_index(cells)
        action_key = None if step.actions is None else _label_key(step.actions)
        cost._template = "binary", step.positive, type(step.positive), action_key
        cost._cells = step.cells[0] + step.cells[1]
        return cost

    @classmethod
    def zero_one(cls) -> Cost:
        """Every mistake costs 1. It learns its classes when it is used.

        >>> minrisk.decide([[0.2, 0.5, 0.3]], minrisk.Cost.zero_one()).tolist()
        [1]
        """
        return ZERO_ONE if cls is Cost else cls._of(ZeroOne())

    def with_action(self, name: Any, price: Any) -> Cost:
        """A new cost with one more action.

        Args:
            name: The action's label.
            price: One cell for all classes, or `{class: cell}`. A pandas Series is one number a
                row, unless its index is text that names the classes.

        >>> cost = minrisk.Cost.zero_one().with_action("review", 0.2)
        >>> minrisk.decide([0.1, 0.5, 0.9], cost).tolist()
        [0, 'review', 1]
        """
        if self is ZERO_ONE and type(name) in (str, int) and type(price) in (float, int):
            return _zero_one_with_action(isa.loops, name, price)
        unchecked: Unchecked = []
        step = read_action(name, price, unchecked)
        cells = price.values() if isinstance(price, Mapping) else [price]
        addition = self._of(step)._indexed_like(cells)
        addition._parts = (step,), unchecked
        cost = self._followed_by(addition)
        if self._template is not None and step.has_one_price:
            cost._template = *self._template, _label_key([step.name])
            cost._cells = self._cells + step.prices
        return cost

    def bind(self, X: Any) -> Cost:
        """The same cost with each expression replaced by its value in every row of `X`.

        >>> cost = minrisk.Cost.binary(false_positive=10, false_negative=minrisk.col(0))
        >>> minrisk.decide([0.1, 0.1], cost.bind([[5], [500]])).tolist()
        [0, 1]
        """
        if not columns_read(self):
            return self
        rows = X if isinstance(X, Picker) else Picker(X)
        steps = (map_cells(step, lambda cell: bound(cell, rows)) for step in self._steps)
        cost = self._of(*steps)._indexed_like([self, rows.X])
        cost._is_bound = True
        return cost

    def to_dict(self, classes: Any = None) -> dict[Any, dict[Any, Any]]:
        """`{class: {action: cell}}`. `classes` is for a cost that has not learned them.

        >>> (2 * minrisk.Cost.zero_one()).to_dict(["a", "b"])
        {'a': {'a': 0.0, 'b': 2.0}, 'b': {'a': 2.0, 'b': 0.0}}
        """
        if classes is not None:
            labels = read_label_list(classes, "classes").tolist()
        else:
            knows_only_positive = self._named is None and self._positive is not None
            labels = None if knows_only_positive else self._own_classes()
        if labels is None:
            raise ValueError("this cost learns its classes when it is used; name them in classes=")
        layout = lay_out(self._steps, labels)
        cells = layout.whole().tolist()
        for k, a, cell in layout.vectors:
            if isinstance(cells[k][a], float) and cells[k][a] in (0, np.inf):
                cells[k][a] = cells[k][a] or cell
            else:
                cells[k][a] = cells[k][a] + cell
        return {
            k: dict(zip(layout.actions, row, strict=True))
            for k, row in zip(labels, cells, strict=True)
        }

    def _own_classes(self) -> list[Any] | None:
        if self._named is not None:
            return list(self._named.tolist())
        if self._positive is not None:
            return [f"not {self._positive}", self._positive]
        sizes = [
            len(s.cells if isinstance(s, Binary) else s.matrix)
            for s in self._steps
            if isinstance(s, Binary | Matrix)
        ]
        return list(range(sizes[0])) if sizes else None

    def __mul__(self, factor: Any) -> Cost:
        return self._followed_by(self._of(read_factor(factor)))

    __rmul__ = __mul__

    def __add__(self, other: Any) -> Cost:
        return self._followed_by(as_cost(other), Plus())

    def __radd__(self, other: Any) -> Cost:
        is_start_of_sum = type(other) is int and other == 0
        return self if is_start_of_sum else as_cost(other) + self

    def _followed_by(self, other: Cost, *last: Step) -> Cost:
        cost, listings = self._of(), [c._named for c in (self, other) if c._named is not None]
        steps = (*self._written, *other._written, *last)
        cost._parts = steps, self._unchecked + other._unchecked
        cost._is_bound = self._is_bound or other._is_bound
        cost._named = min(listings, key=lambda named: is_sorted(named.tolist()), default=None)
        cost._positive = other._positive if self._positive is None else self._positive
        is_short = len(steps) <= MOST_CHECKED_STEPS
        if is_short and cost._named is not None and not cost._needs_classes():
            with collecting([]):  # fail now if it must; any warning comes with its use
                lay_out(cost._steps, cost._named.tolist())
        return cost._indexed_like([self, other])

    def _on(self, classes: Array) -> CostTable:
        """The cost laid out for these classes. The last layout is kept, for small batches."""
        table = self._last
        if table is None or not _same_labels(table.classes, classes):
            is_constant = classes.flags.owndata and not classes.flags.writeable
            table = self._last = self._lay_out(classes if is_constant else classes.copy())
        return table

    def _lay_out(self, classes: Array) -> CostTable:
        if len(self._steps) == 1 and isinstance(self._steps[0], ZeroOne):
            return CostTable(classes, classes)
        labels = classes.tolist()
        layout = lay_out(self._steps, labels)
        _check_shapes(layout.vectors)
        if layout.after_zero_one:
            extended = _append_labels(classes, layout.actions[len(labels) :])
            return CostTable(classes, extended, layout.matrix, layout.vectors, after_zero_one=True)
        if set(layout.actions) != set(labels):
            if set(map(str, layout.actions)) == set(map(str, labels)):  # as read from a CSV
                actions, known = show_all(layout.actions), show_all(labels)
                warn(f"cost's actions {actions} only look like the classes {known}")
            return CostTable(classes, label_array(layout.actions), layout.matrix, layout.vectors)
        layout = layout.with_actions(labels)
        if not layout.vectors and np.array_equal(layout.matrix, 1 - np.eye(len(labels))):
            return CostTable(classes, classes)
        return CostTable(classes, classes, layout.matrix, layout.vectors)

    def _needs_classes(self) -> bool:
        """Whether the cost has rows that only the order of the classes gives a meaning."""
        return any(isinstance(p, Matrix) and p.classes is None for p in self._steps)

    def _n_plain_rows(self) -> int | None:
        """How many such rows it has, or None."""
        plain = (p for p in self._steps if isinstance(p, Matrix) and p.classes is None)
        return next((len(p.matrix) for p in plain), None)

    def _is_per_row(self, classes: list[Any]) -> bool:
        return any(is_per_row(step, classes) for step in self._steps)

    def _pinned(self, classes: Array) -> Cost:
        """The cost with its unlabelled rows taken in the order of `classes`."""
        if not self._needs_classes():
            return self
        layout = lay_out(self._steps, classes.tolist())
        return self._of(Matrix(layout.whole(), layout.vectors, classes.tolist(), layout.actions))

    def __getstate__(self) -> dict[str, Any]:
        return cost_state(self._steps)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self._set(tuple(stored_steps(state)))

    def __deepcopy__(self, memo: dict[int, Any]) -> Cost:
        """Only the user's vectors can change."""
        if not self._is_per_row([]):
            return self
        cost = self._of(*copy.deepcopy(self._steps, memo))._indexed_like([self])
        cost._is_bound = self._is_bound
        return cost

    def __repr__(self) -> str:
        return one_line(self._written)

    def _sheet(self, keeps_numbers: bool = False) -> Sheet | None:
        with suppress(ValueError, TypeError), collecting([]):
            return as_sheet(self.to_dict(self._own_classes()), keeps_numbers)
        return None

    def __str__(self) -> str:
        return repr(self) if (sheet := self._sheet()) is None else sheet.text()

    def _repr_html_(self) -> str | None:
        return None if (sheet := self._sheet(keeps_numbers=True)) is None else sheet.html()


def _check_shapes(vectors: list[Vector]) -> None:
    shapes = {vector.values.shape for vector in vectors if isinstance(vector.values, np.ndarray)}
    if len(shapes) < 2:
        return
    try:
        np.broadcast_shapes(*shapes)
    except ValueError:
        found = [shape if len(shape) > 1 else shape[0] for shape in sorted(shapes)]
        raise ValueError(f"cost has per-row cells of different lengths: {found}") from None


def _label_key(labels: list[Any]) -> tuple[Any, ...]:
    """Labels as a key that tells 1 from True and 1.0."""
    return *labels, *map(type, labels)


def _same_labels(first: Array, second: Array) -> bool:
    if first is second:
        return True
    if first.dtype != second.dtype:
        return False
    if first.dtype.hasobject:
        return _label_key(first.tolist()) == _label_key(second.tolist())
    return first.tobytes() == second.tobytes()


def _append_labels(classes: Array, others: list[Any]) -> Array:
    """`label_array` of both, which takes no look at each class if the types must differ."""
    if classes.dtype.hasobject or all(type(label) is type(classes.item(0)) for label in others):
        return label_array([*classes.tolist(), *others])
    return np.concatenate([classes, np.array(others, object)], dtype=object)


@lru_cache(maxsize=8, typed=True)
def _zero_one_with_action(loops: Any, name: str | int, price: float) -> Cost:
    """One object for equal costs, so that it is laid out once for each build of the kernels."""
    return ZERO_ONE._followed_by(Cost._of(read_action(name, price)))


def as_cost(cost: Any) -> Cost:
    if isinstance(cost, Cost):
        return cost
    return ZERO_ONE if cost is None else Cost(cost)


def cost_for_call(cost: Any) -> Cost:
    """For a call whose kernel reads every per-row cost, so that they need no pass of their own."""
    return Cost._of(read_array(cost, False)) if type(cost) is np.ndarray else as_cost(cost)


def fixed_cost(cost: Any) -> Cost | None:
    """None if the cost is a function, which only rows can turn into a `Cost`."""
    return None if callable(cost) else as_cost(cost)


def cost_on(cost: Any, X: Any, names: tuple[Any, ...] | None = None) -> Cost:
    """For these rows. `names` are those of their columns, if they have none of their own."""
    found = fixed_cost(cost) or as_cost(cost(X))
    check_aligned(X=X, cost=found)
    return found.bind(Picker(X, names)) if columns_read(found) else found


def columns_read(cost: Cost) -> list[Any]:
    return columns_in(cells_of(cost._steps))


def table_of(cost: Cost, classes: Array) -> CostTable:
    return cost._on(classes)


def _restored(state: Mapping[str, Any]) -> Cost:
    cost = Cost._of()
    cost.__setstate__(state)
    return cost


ZERO_ONE = Cost._of(ZeroOne())
register(Cost, StoredType("cost", Cost.__getstate__, _restored))


def is_sorted(labels: list[Any]) -> bool:
    with suppress(TypeError):
        return labels == sorted(labels)
    return False
