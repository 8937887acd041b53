"""Dask collections as aligned partitions, and what a task does about errors and warnings."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import dask
import dask.array as da
import numpy as np

from .._inputs.arrays import check_length
from .._inputs.messages import collecting

FAN_IN = 4


def whole_rows(X: Any) -> Any:
    """`X` with all of a row's columns in one partition."""
    if not (isinstance(X, da.Array) or (dask.is_dask_collection(X) and hasattr(X, "divisions"))):
        raise TypeError(
            f"X must be a Dask array or data frame, not {type(X).__name__}; for data in memory, "
            "call the model's own method"
        )
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D, rows by columns, not {X.ndim}-D")
    if not isinstance(X, da.Array) or X.numblocks[1] == 1:
        return X
    return X.rechunk({1: -1})


def split(X: Any, y: Any, sample_weight: Any) -> list[tuple[Any, Any, Any]]:
    """The rows, labels and weights of each partition, as tasks."""
    if y is None:
        raise ValueError("this call requires y to be passed, but the target y is None")
    rows = _tasks(X)
    labels = _beside(X, y, "y")
    weights = _beside(X, sample_weight, "sample_weight")
    return list(zip(rows, labels, weights, strict=True))


def _tasks(collection: Any) -> list[Any]:
    # Optimised apart, X and y would each read, sample or shuffle their common source on their
    # own, and their rows could come in different orders.
    return list(np.ravel(np.asarray(collection.to_delayed(optimize_graph=False), object)))


def _known_lengths(collection: Any) -> tuple[int, ...] | None:
    if isinstance(collection, da.Array) and not np.isnan(collection.shape[0]):
        return tuple(collection.chunks[0])
    return None


def _beside(X: Any, values: Any, name: str) -> list[Any]:
    lengths = _known_lengths(X)
    n_partitions = X.numblocks[0] if isinstance(X, da.Array) else X.npartitions
    if values is None:
        return [None] * n_partitions
    if not dask.is_dask_collection(values):
        if lengths is None:
            raise TypeError(
                f"{name} must be a Dask array or series with the partitions of X, since their "
                "lengths are not known"
            )
        if not hasattr(values, "__len__"):
            raise TypeError(f"{name} must have one value a row, not be a {type(values).__name__}")
        check_length(name, len(values), sum(lengths))
        rows, ends = getattr(values, "iloc", values), np.cumsum(lengths).tolist()
        pieces = (rows[end - length : end] for end, length in zip(ends, lengths, strict=True))
        return [dask.delayed(piece, traverse=False) for piece in pieces]
    if getattr(values, "ndim", 0) == 0 or values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must be a Dask array or series with one value a row")
    if lengths is not None and _known_lengths(values) is not None:
        check_length(name, values.shape[0], sum(lengths))
        values = values.rechunk({0: lengths})
    tasks = _tasks(values)
    if len(tasks) != n_partitions:
        raise ValueError(
            f"{name} has {len(tasks)} partitions and X has {n_partitions}, and their lengths are "
            "not known. Take both from one frame, or make them arrays of known chunk sizes"
        )
    return tasks


def reduce_in_tree(combine: Callable[..., Any], tasks: list[Any]) -> Any:
    """Combine the tasks in a tree.

    The tree is fixed, so the rounding does not depend on which task ends first.
    """
    while len(tasks) > 1:
        groups = (tasks[start : start + FAN_IN] for start in range(0, len(tasks), FAN_IN))
        tasks = [dask.delayed(combine)(*group) for group in groups]
    return tasks[0].compute()


@contextmanager
def working_on(place: str) -> Iterator[list[str]]:
    """Name `place` in any error, and collect what would have been warnings."""
    try:
        with collecting([], Warning) as notes:
            yield notes
    except Exception as error:
        if type(error) in (ValueError, TypeError):
            raise type(error)(f"{place}: {error}") from error
        error.add_note(place)
        raise
