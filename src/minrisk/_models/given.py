"""Counts, means and covariances that the user gives, matched to the classes by their labels."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._costs.cost import as_cost, fixed_cost
from .._costs.reading import is_transposed
from .._decision.classes import SORTED, ClassOrder, Clues, PlainArray, check_order, plain_arrays
from .._inputs.arrays import real_array
from .._inputs.frames import axis_names, is_frame, is_series, named_index
from .._inputs.labels import match_classes, read_classes, read_label_list
from .._inputs.messages import show_all
from .._inputs.table import read_table


def rows_by_class(value: Any, classes: Any, name: str, *cost_and_priors: Any) -> tuple[Any, Any]:
    """The entries of a dict, or of a frame with labelled rows, in the order of the classes.

    Without `classes`, those are the sorted labels. Anything else is returned as it is.
    `cost_and_priors` are those of the same call, which may rely on the order of the rows.
    """
    if isinstance(value, Mapping):
        labels, rows = list(value), list(value.values())
    elif index := named_index(value):
        labels, rows = index, list(value.to_numpy())
    else:
        return value, classes
    known = read_classes(labels, name)
    if classes is None and cost_and_priors:
        listed = ClassOrder(known.tolist(), f"the rows of {name}")
        check_order(
            ClassOrder(np.sort(known).tolist(), SORTED), listed, plain_arrays(*cost_and_priors)
        )
    classes = np.sort(known) if classes is None else read_classes(classes)
    return [rows[i] for i in match_classes(known.tolist(), classes.tolist(), name)], classes


def check_rows_are_classes(
    counts: Any, classes: Any, cost: Any, priors: Any, categories: Any
) -> None:
    """Refuse a frame of counts whose header, rather than its rows, seems to be the classes."""
    if not is_frame(counts):
        return
    header = read_table(counts, "counts").names or ()
    rows = named_index(counts) or range(len(counts))
    clues = Clues(as_cost(fixed_cost(cost)), priors=[priors])
    if labels := set(clues.mentioned() if classes is None else read_classes(classes).tolist()):
        runs_across = labels <= set(header) and not labels <= set(rows)
    elif categories is None and _are_words(header) and not _are_words(rows):
        runs_across = True  # bins are named by numbers or ranges, and classes more often by words
    else:
        runs_across = is_transposed(*axis_names(counts))
    if runs_across:
        raise ValueError(
            "counts needs a row for each class, but its columns look like the classes. If they "
            "are, pass counts.T. If not, name the rows in classes="
        )


def _are_words(names: Iterable[Any]) -> bool:
    return all(isinstance(name, str) and not re.search(r"\d", name) for name in names)


def align_params(
    means: Any, covariances: Any, name: str, classes: Any, is_pooled: bool, *cost_and_priors: Any
) -> tuple[Any, Any, Any]:
    """The means, the covariances and the classes, all in one order of classes and of columns."""
    listed = list(means) if isinstance(means, Mapping) else named_index(means)
    columns = list(read_table(means, "means").names or ()) if is_frame(means) else None
    is_sorted_by_us = classes is None
    means, classes = rows_by_class(means, classes, "means", *cost_and_priors)
    if isinstance(means, list | tuple) and any(map(is_series, means)):
        columns = next(filter(None, map(named_index, means)), None)
        means = [real_array(m, "means")[order_of(named_index(m), columns, "means")] for m in means]
    if is_pooled or is_frame(covariances):
        return means, _by_label(covariances, columns, name), classes
    if isinstance(covariances, Mapping):
        covariances, classes = rows_by_class(covariances, classes, name)
    elif is_sorted_by_us and listed:
        check_order(
            ClassOrder(read_label_list(classes, "classes").tolist(), SORTED),
            ClassOrder(listed, "the rows of means"),
            [PlainArray(f"the {name}", "Label them, with a dict from class to matrix")],
        )
    if isinstance(covariances, list | tuple):
        covariances = [_by_label(matrix, columns, name) for matrix in covariances]
    return means, covariances, classes


def _by_label(matrix: Any, columns: list[Any] | None, name: str) -> Any:
    if not is_frame(matrix):
        return matrix
    header = list(read_table(matrix, name).names or ())
    if len(header) != len(matrix):
        return matrix
    rows, columns = named_index(matrix) or header, columns or header
    cells = real_array(matrix, name)
    return cells[order_of(rows, columns, name)][:, order_of(header, columns, name)]


def order_of(labels: list[Any] | None, columns: list[Any] | None, name: str) -> list[int] | slice:
    if not (labels and columns):
        return slice(None)
    if len(labels) == len(columns) and set(labels) == set(columns):
        return [labels.index(column) for column in columns]
    if list(range(len(labels))) not in (labels, columns):
        raise ValueError(
            f"{name} has the labels {show_all(labels)}, not {show_all(columns)}. Rename them, or "
            "pass its to_numpy() to have it read by position"
        )
    return slice(None)
