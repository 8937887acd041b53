"""Labels of classes and actions: reading them, numbering them and matching them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._kernels import isa, statistics
from .._kernels.baseline import Labels
from .._kernels.factorize import factorize_objects
from .._kernels.strings import factorize_strings
from .._kernels.types import Array, Floats
from .._libraries import if_loaded
from .arrays import check_length, is_sparse, read_weights, real_array, view_tensor
from .columns import Column, as_array, is_missing, read_column
from .frames import is_frame, is_series, read_frame, read_series
from .messages import DataWarning, show, show_all, warn
from .text import check_text_labels

LONGEST_PADDED_LABEL = 128  # NumPy pads every decision to the longest label


class Target(NamedTuple):
    """The sorted classes that have weight, and each row's position among them and weight."""

    classes: Array
    class_weights: Floats
    codes: Array
    weights: Array | None
    declared: list[Any] | None = None  # the classes in the order of an ordered dtype

    def labels(self) -> Labels:
        return isa.loops.Labels(self.codes, self.weights, len(self.classes))

    def count_weighted_rows(self) -> int:
        return len(self.codes) if self.weights is None else int(np.count_nonzero(self.weights))


def read_target(y: Any, sample_weight: Any, n_rows: int | None, name: str = "y") -> Target:
    if sample_weight is not None and type(y) is np.ndarray and y.dtype == object and y.ndim == 1:
        y = _blank_absent(y, sample_weight)
    column = read_vector(y, name)
    n_rows = len(column.values) if n_rows is None else n_rows
    check_length(name, len(column.values), n_rows)
    weights = read_weights(sample_weight, n_rows)
    codes, classes = _number_classes(column, name, weights)
    classes = classes.astype(_native(classes.dtype), copy=False)
    if classes.dtype == object and isinstance(y, list | tuple):
        classes = label_array(classes.tolist())
    target = weigh_classes(classes, codes, weights)
    if column.content == "text":
        check_text_labels(target.classes, name)
    if column.ordered and column.levels is not None:
        present = set(target.classes.tolist())
        return target._replace(declared=[k for k in column.levels.tolist() if k in present])
    return target


def _blank_absent(labels: Array, sample_weight: Any) -> Array:
    """Put None in the rows of weight 0, whose objects may be of any type."""
    weights = real_array(sample_weight, "sample_weight")
    if weights.shape != labels.shape or not weights.any():
        return labels
    return np.where(weights == 0, np.array(None), labels)


def weigh_classes(classes: Array, codes: Array, weights: Array | None) -> Target:
    """Leave out the classes without weight. Their rows, which weigh 0, join class 0."""
    if not len(codes):
        return Target(classes[:0], np.zeros(0), codes, weights)
    totals = statistics.class_weights(isa.loops.Labels(codes, weights, len(classes)))
    if not totals.all():
        present = totals > 0
        codes = ((np.cumsum(present) - 1) * present).astype(np.int32).take(codes)
        classes, totals = classes[present], totals[present]
    return Target(classes, totals, codes, weights)


def read_vector(y: Any, name: str) -> Column:
    if y is None:
        raise ValueError(f"this call requires {name} to be passed, but the target {name} is None")
    if type(y) is np.ndarray and y.ndim == 1:
        return read_column(y, name)
    if is_series(y):
        return read_series(y, name)
    if isinstance(y, str):
        raise ValueError(f"{name} needs a label for each row. Pass a column, such as X[{y!r}]")
    if is_sparse(y):
        raise TypeError(f"{name} must be a dense vector of labels, not sparse")
    data = read_frame(y, name)[1] if is_frame(y) else as_array(view_tensor(y, name), name)
    shape = (len(y), len(data)) if isinstance(data, list) else data.shape
    if len(shape) == 2 and shape[1] == 1:
        note = f"A column-vector {name} was passed when a 1d array was expected; it was flattened"
        warn([note], if_loaded("sklearn.exceptions", "DataConversionWarning") or DataWarning)
    elif len(shape) != 1:
        raise ValueError(f"{name} should be a 1d array of labels, not of shape {shape}")
    return data[0] if isinstance(data, list) else read_column(data.reshape(-1), name)


def _as_own_codes(values: Array) -> tuple[Array, Array] | None:
    """Small whole numbers need no numbering. Some of their levels may be unused."""
    if values.dtype.kind not in "iub" or not len(values):
        return None
    highest = int(values.max())
    if highest >= min(len(values) + 2, 2**16) or values.min() < 0:
        return None
    codes = values.view(np.uint8) if values.dtype == bool else values
    return codes, np.arange(highest + 1).astype(values.dtype)


def renumber(codes: Array, places: Any) -> Array:
    """`places[codes]`, as intp."""
    positions = np.asarray(places, np.intp)
    if positions.tobytes() == np.arange(len(positions), dtype=np.intp).tobytes():
        return codes.astype(np.intp, copy=False)
    return positions.take(codes)


def _without_absent(codes: Array, levels: Array, weights: Array | None) -> tuple[Array, Array]:
    """Drop the levels that only rows of weight 0 have. Such rows take the first that is left."""
    if weights is None or weights.all() or not weights.any():
        return codes, levels
    is_present = weights > 0
    is_used = np.bincount(codes.astype(np.intp) + 1, is_present, len(levels) + 1)[1:] > 0
    new_codes = np.append(np.cumsum(is_used) - 1, -1).astype(np.int32)  # -1 stays missing
    return np.where(is_present, new_codes[codes], np.int32(0)), levels[is_used]


def _number_classes(column: Column, name: str, weights: Array | None = None) -> tuple[Array, Array]:
    """Codes into sorted classes, some perhaps unused. Only the distinct labels are sorted."""
    values = column.values
    if column.content in ("date", "duration"):
        raise TypeError(f"{name} holds {column.describe()}; labels are integers, text or booleans")
    if column.levels is None and (numbered := _as_own_codes(values)):
        return numbered
    codes, levels = _without_absent(*column.factorized(), weights)
    if len(codes) and codes.min() < 0:
        raise ValueError(
            f"{name} has a missing label (None or NaN) in row {np.argmin(codes)}. If labels are "
            "missing because of what was decided, as for blocked payments, the other rows alone "
            "would mislead: keep all rows, and give evaluate or Policy.fit each row's chance of "
            "getting its label as propensity=. If these are a file's empty rows, read it without "
            "them"
        )
    if levels.dtype.kind == "f":
        fractional = np.isinf(levels) | (levels != np.trunc(levels))
        if fractional.any() and fractional.take(codes).any():
            row = int(np.argmax(fractional.take(codes)))
            raise ValueError(
                f"Unknown label type: continuous. Row {row} of {name} is {levels[codes[row]]}, "
                "but labels are integers, text or booleans"
            )
    try:
        order = np.argsort(levels)
    except TypeError:
        raise ValueError(f"{name} mixes types of labels: {show_all(levels)}") from None
    classes = levels[order]
    if classes.dtype.kind == "f" and (classes[1:] == classes[:-1]).any():
        raise ValueError(f"{name} mixes floats with integers that float64 cannot tell apart")
    return np.argsort(order).astype(np.int32).take(codes), classes


def read_decisions(
    decisions: Any, n_rows: int, name: str, weights: Array | None = None
) -> tuple[Array, list[Any]]:
    """Codes into the distinct decisions, which unlike classes may be of mixed types.

    A row of weight 0 may hold anything, and is given the action of another row.
    """
    if is_series(decisions) and str(getattr(decisions, "dtype", "")).lower() != "object":
        codes, levels = read_series(decisions, name).factorized()
        actions = levels.tolist()
    else:
        array = as_array(view_tensor(decisions, name), name)
        array = array[:, 0] if array.shape[1:] == (1,) else array
        if array.ndim != 1:
            raise ValueError(f"{name} must have one action a row, not the shape {array.shape}")
        if array.dtype == object:
            codes, actions = factorize_strings(array) or factorize_objects(array)
            for code, action in enumerate(actions):
                if is_missing(action):
                    codes = np.where(codes == code, -1, codes)
        else:
            column = read_column(array, name)
            numbered = _as_own_codes(column.values) if column.levels is None else None
            codes, levels = numbered or column.factorized()
            actions = levels.tolist()
    check_length(name, len(codes), n_rows)
    if weights is not None and not weights.all():
        codes, kept = _without_absent(codes, np.arange(len(actions)), weights)
        actions = [actions[code] for code in kept]
    if len(codes) and codes.min() < 0:
        raise ValueError(f"{name} has a missing action (None or NaN) in row {np.argmin(codes)}")
    counts = statistics.class_weights(isa.loops.Labels(codes, None, len(actions) or 1))
    used = counts[: len(actions)] > 0
    taken = [action for action, is_used in zip(actions, used, strict=True) if is_used]
    return renumber(codes, used.cumsum() - 1), taken


def plain_label(label: Any, name: str) -> Any:
    label = label.item() if isinstance(label, np.generic) else label
    if not hasattr(label, "__len__") and is_missing(label):
        raise ValueError(f"{name} has a missing label (None or NaN)")
    if not isinstance(label, str | bytes | int | float):
        raise TypeError(f"{name} has {show(label)}, but a label is a number, text or a boolean")
    return label


def label_array(labels: Iterable[Any]) -> Array:
    """An array that keeps each label's type: of objects if their types differ, or one is long."""
    listed = list(labels)
    is_even = len({type(label) for label in listed}) == 1
    if is_even and isinstance(listed[0], str | bytes):
        is_even = max(map(len, listed)) <= LONGEST_PADDED_LABEL
    array = np.array(listed) if is_even else None
    if array is None or array.tolist() != listed or type(array.item(0)) is not type(listed[0]):
        return np.fromiter(listed, object, len(listed))
    return array


def read_label_list(labels: Any, name: str) -> Array:
    """Distinct labels, in the order and the type given."""
    if type(labels) not in (list, tuple, np.ndarray) and (
        isinstance(labels, str | bytes | set | frozenset | Mapping) or not np.iterable(labels)
    ):
        raise TypeError(f"{name} must be a list of labels, not {show(labels)}")
    is_plain = type(labels) is np.ndarray and labels.ndim == 1
    given = getattr(labels, "tolist" if is_plain else "to_pylist", lambda: labels)()
    listed = [k if type(k) in (int, str) else plain_label(k, name) for k in given]
    if not listed:
        raise ValueError(f"{name} is empty")
    if len(set(listed)) < len(listed):
        repeated = next(label for label in listed if listed.count(label) > 1)
        raise ValueError(f"{name} has {show(repeated)} more than once")
    return np.array(labels, _native(labels.dtype)) if is_plain else label_array(listed)


def _native(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def read_classes(classes: Any, name: str = "classes") -> Array:
    """Labels that a model can sort."""
    array = read_label_list(classes, name)
    _number_classes(read_column(array, name), name)
    return array


def positions_of(labels: list[Any], known: list[Any], name: str, noun: str) -> list[int]:
    """Where each label stands among the known ones."""
    index = {label: position for position, label in enumerate(known)}
    for label in labels:
        if label not in index:
            raise ValueError(
                f"{name} has {show(label)}, which is not one of the {noun} {show_all(known)}"
            )
    return [index[label] for label in labels]


def match_classes(labels: list[Any], classes: list[Any], name: str) -> list[int]:
    """Where each class stands among labels that must name exactly the classes."""
    positions_of(labels, classes, name, "classes")
    index = {label: position for position, label in enumerate(labels)}
    for label in classes:
        if label not in index:
            raise ValueError(f"{name} has nothing for the class {show(label)}")
    return [index[label] for label in classes]


def sorted_union(first: Array, second: Array, name: str) -> Array:
    """The labels of both, which must be of one kind."""
    if first.dtype == second.dtype and np.array_equal(first, second):
        return first
    labels = {*first.tolist(), *second.tolist()}
    try:
        ordered = sorted(labels)
    except TypeError:
        raise ValueError(
            f"{name} mixes types of labels: {show_all(first, 3)} and {show_all(second, 3)}"
        ) from None
    kinds = {first.dtype.kind, second.dtype.kind}
    dtype = np.result_type(first, second)
    return label_array(ordered) if kinds == {"i", "u"} else np.array(ordered, dtype)


def spread(by_class: Array, positions: Array, n_classes: int) -> Floats:
    """Move each class's entry to its position among more classes, with zeros between."""
    result = np.zeros((n_classes, *by_class.shape[1:]))
    result[positions] = by_class
    return result
