"""Read the ways of writing a cost."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.arrays import read_number, real_array
from .._inputs.frames import axis_names, index_of, is_frame, is_series
from .._inputs.labels import plain_label, read_label_list
from .._inputs.messages import show, show_all, warn
from .._inputs.table import Table, read_table
from .._inputs.text import words_in
from .._kernels.types import Array
from .expressions import Expression, columns_in, products_in
from .forms import Binary, Cell, Matrix, Times, WithAction, split_cells
from .table import Vector, check_costs

# A first column of numbers could be an action's costs, so it holds the classes only if so headed.
CLASS_HEADINGS = {
    "",
    "class",
    "classes",
    "cls",
    "index",
    "label",
    "true",
    "true class",
    "true_class",
    "truth",
    "unnamed: 0",
    "y",
    "y_true",
}
# Words in the title of an axis that say what it lists.
TRUTH_WORDS = {"actual", "observed", "outcome", "real", "reference", "state", "true", "truth"}
ACTION_WORDS = {"act", "action", "actions", "choice", "decided", "decision", "estimate", "guess"}
ACTION_WORDS |= {"hat", "pred", "predict", "predicted", "prediction", "predictions", "response"}
CLASS_WORDS = {"class", "classes", "label", "labels", "target", "y"}

# Vectors whose values have not been checked yet, each with its name for an error.
Unchecked = list[tuple[Array, str]]


def read_cell(value: Any, name: str, unchecked: Unchecked | None = None) -> Cell:
    """A number, an array or an expression. An array is checked, or else added to `unchecked`."""
    if (type(value) is int or type(value) is float) and abs(value) < 2**53:
        return float(value)
    if isinstance(value, Expression):
        if columns_in([value]):
            return value
        value = sum((a for a, _ in products_in(value)), 0.0)
    if type(value) is not np.ndarray and is_frame(value):
        raise ValueError(
            f"{name} must be a number, one number a row or an array, not a frame, whose labels "
            "would be lost; pass its to_numpy()"
        )
    cell = real_array(value, name)
    if cell.ndim and unchecked is not None:
        unchecked.append((cell, name))
    else:
        check_cell(cell, name)
    return cell if cell.ndim else float(cell)


def check_cell(cell: Array, name: str) -> None:
    axes = ["row"] if cell.ndim <= 1 else [f"axis {i} index" for i in range(cell.ndim)]
    check_costs(cell, name, axes)


def read_matrix(
    spec: Any, classes: Any, actions: Any, unchecked: Unchecked | None = None
) -> Matrix:
    """Any `spec` that `Cost` takes. `unchecked` is as for `read_cell`."""
    classes = None if classes is None else read_label_list(classes, "classes").tolist()
    actions = None if actions is None else read_label_list(actions, "actions").tolist()
    if isinstance(spec, Mapping):
        term = _read_mapping(spec, unchecked)
    else:
        term = _read_frame(spec) if is_frame(spec) else _read_rows(spec) or read_array(spec)
    given = {"classes": classes, "actions": actions}
    for (noun, labels), size in zip(given.items(), term.matrix.shape, strict=True):
        if labels is not None and len(labels) != size:
            raise ValueError(f"{noun} has {len(labels)} labels, but cost has {size} {noun}")
    if classes is not None and term.classes is not None:
        term = term.with_layout(term.lay_out(classes))
    if actions is not None and term.actions is not None:
        layout = term._replace(classes=None, checks_order=False).lay_out([None] * len(term.matrix))
        term = term.with_layout(layout.with_actions(actions))
    return term._replace(classes=classes or term.classes, actions=actions or term.actions)


def _read_rows(spec: Any) -> Matrix | None:
    """Lists of cells, if an expression is among them."""
    if not (isinstance(spec, list | tuple) and all(isinstance(row, list | tuple) for row in spec)):
        return None
    if not any(isinstance(cell, Expression) for row in spec for cell in row):
        return None
    if len(set(map(len, spec))) > 1:
        raise ValueError("cost has rows of different lengths")
    cells = [[read_cell(cell, "cost") for cell in row] for row in spec]
    return Matrix(*split_cells(cells), None, None)


def read_binary(
    cells: list[list[Any]], positive: Any, actions: Any, unchecked: Unchecked | None = None
) -> Binary:
    """`cells[true class][action]` has the negative first. `unchecked` is as for `read_cell`."""
    (true_negative, false_positive), (false_negative, true_positive) = cells
    negatives = [
        read_cell(true_negative, "true_negative", unchecked),
        read_cell(false_positive, "false_positive", unchecked),
    ]
    positives = [
        read_cell(false_negative, "false_negative", unchecked),
        read_cell(true_positive, "true_positive", unchecked),
    ]
    actions = None if actions is None else read_label_list(actions, "actions").tolist()
    if actions is not None and len(actions) != 2:
        raise ValueError(
            f"actions must be two labels, the negative class's first, not {show_all(actions)}"
        )
    positive = None if positive is None else plain_label(positive, "positive")
    return Binary([negatives, positives], positive, actions)


def read_array(spec: Any, checks_rows: bool = True) -> Matrix:
    """An array of costs. Without `checks_rows`, per-row costs are left for the kernels to check."""
    if callable(spec):
        raise TypeError("cost may be a function only on a model; call it on X to get its costs")
    array = real_array(spec, "cost")
    if array.ndim not in (2, 3) or 0 in array.shape[-2:]:
        raise ValueError(
            "cost must be (classes, actions) or (rows, classes, actions), "
            f"not of shape {array.shape}"
        )
    if checks_rows or array.ndim == 2:
        check_costs(array, "cost", ["row", "class", "action"][-array.ndim :])
    if array.ndim == 2:
        return Matrix(array.astype(np.float64), [], None, None)
    vectors = [Vector(k, a, array[:, k, a]) for k, a in np.ndindex(array.shape[1:])]
    return Matrix(np.zeros(array.shape[1:]), vectors, None, None)


def _read_frame(frame: Any) -> Matrix:
    table, classes = read_table(frame, "cost"), index_of(frame)
    names, first = table.names or (), table.column(0)
    is_headed = str(names[0]).strip().casefold() in CLASS_HEADINGS
    row_title, column_title = axis_names(frame)
    if len(names) > 1 and (first.content == "text" or is_headed):
        row_title = names[0]
        codes, levels = first.factorized()
        classes = [None if code < 0 else levels[code] for code in codes]
        table = Table([table.column(j) for j in range(1, len(names))], names[1:], "cost")
    if is_transposed(row_title, column_title):
        raise ValueError(
            f"cost looks transposed: its rows are titled {show(row_title)} and its columns "
            f"{show(column_title)}, but rows are true classes and columns are actions. Pass cost.T"
        )
    cells = np.column_stack([*map(table.column_numbers, range(table.n_columns))])
    if empty := table.first_cell(np.isnan):
        raise table.cell_error(*empty, "a cost is never NaN; has the file an empty row or column?")
    labels = [*table.names, *(classes or ())] if table.names else []
    for label in labels:
        if isinstance(label, str) and label != label.strip():
            warn(f"cost has the label {show(label)}, whose spaces are kept as part of it")
            break
    matrix = read_array(cells)
    return matrix._replace(
        classes=None if classes is None else read_label_list(classes, "cost's index").tolist(),
        actions=read_label_list(table.names, "cost's columns").tolist(),
    )


def is_transposed(row_title: Any, column_title: Any) -> bool:
    """Whether the titles of a frame's axes say that the true classes run across."""

    def leaning(title: Any) -> int:
        words = set(words_in(title))
        if words & (TRUTH_WORDS | ACTION_WORDS):
            return 2 * (bool(words & TRUTH_WORDS) - bool(words & ACTION_WORDS))
        return bool(words & CLASS_WORDS)

    return leaning(row_title) < leaning(column_title)


def _read_mapping(spec: Mapping[Any, Any], unchecked: Unchecked | None) -> Matrix:
    classes = read_label_list(list(spec), "cost").tolist()
    if not all(isinstance(row, Mapping) for row in spec.values()):
        raise TypeError("a cost dict must be written {true class: {action: cost}}")
    mentioned = dict.fromkeys(action for row in spec.values() for action in row)
    actions = read_label_list(list(mentioned), "cost").tolist()
    cells = []
    for label, row in zip(classes, spec.values(), strict=True):
        absent = [action for action in actions if action not in row]
        if absent:
            raise ValueError(f"cost has no cell for class {show(label)} and {show_all(absent)}")
        name = f"cost[{show(label)}]"
        cells.append([read_cell(row[a], f"{name}[{show(a)}]", unchecked) for a in actions])
    return Matrix(*split_cells(cells), classes, actions)


def read_factor(factor: Any) -> Times:
    return Times(read_number(factor, "a cost's factor", -1e300, 1e300))


def read_action(name: Any, price: Any, unchecked: Unchecked | None = None) -> WithAction:
    name = plain_label(name, "name")
    if not isinstance(price, Mapping):
        return WithAction(name, [read_cell(price, "price", unchecked)], None, _short_index(price))
    prices = [read_cell(cell, f"price[{show(label)}]", unchecked) for label, cell in price.items()]
    return WithAction(name, prices, read_label_list(list(price), "price").tolist())


def _short_index(price: Any) -> list[Any] | None:
    """The labels of a pandas Series that could be classes."""
    index = index_of(price[:1001]) if is_series(price) else None
    if not index or len(index) > 1000:
        return None
    if all(isinstance(label, str) for label in index):
        return index
    is_column = getattr(price, "name", None) is not None and axis_names(price)[0] is None
    return index if not is_column and all(isinstance(label, int) for label in index) else None
