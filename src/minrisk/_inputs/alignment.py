"""Rows are paired by position, so pandas inputs must not say that they pair another way."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .frames import pandas_index
from .messages import show

WITHOUT_INDEX = frozenset([type(None), int, float, list, np.ndarray])


def check_aligned(**inputs: Any) -> None:
    """Refuse two inputs whose pandas indexes hold the same labels in another order.

    Each keyword is an argument with one entry for each row, or a `Cost`, whose vectors may have
    come as series. Inputs without an index are passed over.
    """
    indexed: list[tuple[str, Any]] = []
    for name, value in inputs.items():
        if type(value) not in WITHOUT_INDEX and (index := _row_index(value)) is not None:
            for other_name, other in indexed:
                _check_pair(other_name, other, name, index)
            indexed.append((name, index))


def shared_index(cells: Iterable[Any]) -> Any:
    """The pandas index of a cost's cells, which must not disagree in order, or None."""
    first = None
    for cell in cells:
        if type(cell) not in WITHOUT_INDEX and (index := _row_index(cell)) is not None:
            first = index if first is None else first
            _check_pair("one part of the cost", first, "another", index)
    return first


def _row_index(value: Any) -> Any:
    """The pandas index of the rows of a frame, a series or a `Cost`, or None."""
    if hasattr(type(value), "_row_index"):
        return value._row_index  # noqa: SLF001
    return pandas_index(value)


def _check_pair(first_name: str, first: Any, second_name: str, second: Any) -> None:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return
    if not (first.isin(second).all() and second.isin(first).all()):
        return
    pairs = enumerate(zip(first, second, strict=True))
    differences = ((row, a, b) for row, (a, b) in pairs if show(a) != show(b) and a != b)
    if (difference := next(differences, None)) is None:
        return
    row, ours, theirs = difference
    raise ValueError(
        f"the indexes of {first_name} and {second_name} hold the same labels in another order: row "
        f"{row} is {show(ours)} in one and {show(theirs)} in the other. To pair the rows by label, "
        "reindex one like the other; to pair them by position, pass its to_numpy()"
    )
