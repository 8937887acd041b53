"""Rows are paired by position, so pandas inputs must not say that they pair another way."""

from typing import Any

from .frames import pandas_index
from .messages import show


def check_aligned(**inputs: Any) -> None:
    """Refuse two inputs whose pandas indexes hold the same labels in another order.

    Each keyword is an argument with one entry for each row, or a `Cost`, whose vectors may have
    come as series. Inputs without an index are passed over.
    """
    indexed: list[tuple[str, Any]] = []
    for name, value in inputs.items():
        if value is not None and (index := row_index(value)) is not None:
            for other_name, other in indexed:
                _check_pair(other_name, other, name, index)
            indexed.append((name, index))


def row_index(value: Any) -> Any:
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
        f"reindex {second_name} like {first_name}; to pair them by position, pass "
        f"{second_name}.to_numpy()"
    )
