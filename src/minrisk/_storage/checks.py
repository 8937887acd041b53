"""Checks on stored state, which is never trusted."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.columns import CONTENT_WORDS
from .._inputs.frames import column_names
from .._inputs.labels import read_classes, read_label_list
from .._inputs.schema import Schema
from .._kernels.types import Array, Floats


def stored_floats(
    value: Any, name: str, shape: tuple[int, ...], non_negative: bool = False
) -> Floats:
    if not (isinstance(value, np.ndarray) and value.dtype == np.float64 and value.shape == shape):
        raise ValueError(f"its {name} are not float64 of shape {shape}")
    if not np.isfinite(value).all() or (non_negative and (value < 0).any()):
        raise ValueError(f"its {name} are out of range")
    return np.asarray(value)


def stored_labels(value: Any, name: str) -> Array:
    if not isinstance(value, np.ndarray) or value.ndim != 1:
        raise ValueError(f"its {name} are not an array of labels")
    return read_label_list(np.asarray(value), name)


def stored_classes(value: Any) -> Array:
    classes = read_classes(stored_labels(value, "classes"))
    if not (classes[:-1] < classes[1:]).all():
        raise ValueError("its classes are not sorted")
    return classes


def is_index(value: Any, size: int) -> bool:
    return type(value) is int and 0 <= value < size


def stored_names(names: Any, n_columns: int) -> tuple[Any, ...] | None:
    if names is not None and not len(names) == len(set(names)) == n_columns:
        raise ValueError("its column names do not fit its columns")
    return None if names is None else column_names(names)


def stored_schema(state: Mapping[str, Any]) -> Schema:
    contents = tuple(state["contents"])
    if not contents or not all(content in CONTENT_WORDS for content in contents):
        raise ValueError("its column types are not known")
    names = stored_names(state["names"], len(contents))
    zoned = dict(state.get("zoned", {}))
    if not all(contents[j] == "date" and type(is_zoned) is bool for j, is_zoned in zoned.items()):
        raise ValueError("its time zones do not fit its columns")
    return Schema(contents, names, zoned)


def stored_order(value: Any, classes: Array) -> list[Any] | None:
    """Some or all of the `classes` in the order that a user listed them, or None."""
    if value is None:
        return None
    listed: list[Any] = read_classes(value, "its order of classes").tolist()
    if not set(listed) <= set(classes.tolist()):
        raise ValueError("its two lists of classes differ")
    return listed
