"""Check a term of trees, so that no kernel can loop for ever or read outside an array."""

from typing import Any

import numpy as np

from .._formula import Trees
from .types import Array

MOST_DEPTH = 10_000
MOST_ITEMS = 2**29  # in any array, so that positions and codes fit in int32
LARGEST = np.finfo(np.float64).max


def check_trees(term: Trees, n_columns: int) -> None:
    """Raise a ValueError unless the term is as `Trees` describes."""
    _check_shapes(term)
    _check_nodes(term)
    _check_ranges(term, n_columns)
    _check_splits(term, n_columns)
    _check_leaves(term)


def splits_by_depth(term: Trees) -> list[Array]:
    """The splits that are roots, then those that are their children, and so on."""
    levels: list[Array] = []
    nodes = term.roots
    while len(splits := nodes[nodes >= 0]):
        _require(len(levels) < MOST_DEPTH, f"are more than {MOST_DEPTH:,} splits deep")
        levels.append(splits)
        nodes = term.children[splits].ravel()
    return levels


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(f"the trees {fault}")


def _is_array(value: Any, kind: str, *shape: int | None) -> bool:
    """`kind` is that of a dtype, and floats must be float64. A size of None is any size."""
    if not (isinstance(value, np.ndarray) and value.ndim == len(shape)):
        return False
    fits = all(size in (None, found) for size, found in zip(shape, value.shape, strict=True))
    has_kind = value.dtype == np.float64 if kind == "f" else value.dtype.kind == kind
    return fits and has_kind and value.size < MOST_ITEMS


def _are_within(values: Array, low: int, stop: int | Array) -> bool:
    return bool(((low <= values) & (values < stop)).all())


def _check_shapes(term: Trees) -> None:
    fault = "have an array of the wrong type or shape"
    _require(_is_array(term.roots, "i", None) and _is_array(term.columns, "i", None), fault)
    n_trees, n_splits = len(term.roots), len(term.columns)
    fits = [
        _is_array(term.first_classes, "i", n_trees),
        _is_array(term.thresholds, "f", n_splits),
        _is_array(term.missing_goes_right, "b", n_splits),
        _is_array(term.children, "i", n_splits, 2),
        _is_array(term.member_starts, "i", n_splits + 1),
        _is_array(term.members, "i", None),
        _is_array(term.leaves, "f", n_splits + n_trees, None),
        _is_array(term.base, "f", None),
        term.leaf_weights is None or _is_array(term.leaf_weights, "f", n_splits + n_trees),
        isinstance(term.categories, dict),
        isinstance(term.missing_ranges, dict),
        isinstance(term.refuses_missing, bool),
    ]
    _require(all(fits), fault)


def _check_nodes(term: Trees) -> None:
    n_splits, n_leaves = len(term.columns), len(term.leaves)
    nodes = np.concatenate([term.roots, term.children.ravel()], dtype=np.int64)
    _require(_are_within(nodes, -n_leaves, n_splits), "name a node that does not exist")
    _require((np.bincount(nodes + n_leaves) == 1).all(), "use a node twice or not at all")
    is_later = term.children > np.arange(n_splits)[:, None]
    _require((is_later | (term.children < 0)).all(), "have a split that comes before its parent")
    splits_by_depth(term)


def _check_ranges(term: Trees, n_columns: int) -> None:
    for column in [*term.categories, *term.missing_ranges]:
        is_whole = isinstance(column, int | np.integer) and not isinstance(column, bool)
        _require(
            is_whole and 0 <= column < n_columns, "have ranges for a column that does not exist"
        )
    missing = [np.array([ends], np.float64) for ends in term.missing_ranges.values()]
    for ranges in [*term.categories.values(), *missing]:
        _require(_is_array(ranges, "f", None, 2), "have ranges of the wrong type or shape")
        lows, highs = ranges.T
        are_apart = (lows <= highs).all() and (highs[:-1] < lows[1:]).all()
        _require(are_apart, "have ranges that are not ascending and apart")
        _require((np.abs(ranges) < LARGEST).all(), "have a range without an end")


def _check_splits(term: Trees, n_columns: int) -> None:
    _require(_are_within(term.columns, 0, n_columns), "split on a column that does not exist")
    # The kernels need a finite value just above each finite threshold.
    is_usable = (term.thresholds < LARGEST) | (term.thresholds == np.inf)
    _require(is_usable.all(), "have a threshold that is NaN or the largest float")
    starts = term.member_starts
    is_whole = starts[0] == 0 and starts[-1] == len(term.members)
    _require(is_whole and (starts[:-1] <= starts[1:]).all(), "have sets that do not fit together")
    n_categories = np.zeros(n_columns, np.int64)
    for column, ranges in term.categories.items():
        n_categories[column] = len(ranges)
    limits = np.repeat(n_categories[term.columns], np.diff(starts))
    _require(_are_within(term.members, 0, limits), "name a category that does not exist")


def _check_leaves(term: Trees) -> None:
    n_classes, leaf_size = len(term.base), term.leaves.shape[1]
    fits = 0 < leaf_size <= n_classes
    fits = fits and _are_within(term.first_classes, 0, n_classes - leaf_size + 1)
    _require(fits, "add to a class that does not exist")
    is_known = isinstance(term.link, str) and term.link in ("scores", "log_odds", "probabilities")
    _require(is_known, "have a link that is not known")
    for values in (term.leaves, term.base):
        _require(np.isfinite(values).all(), "have a value that is not finite")
        if term.link == "probabilities":
            _require((values >= 0).all(), "have a negative probability")
    if term.leaf_weights is not None:
        are_weights = _are_within(term.leaf_weights, 0, np.asarray(LARGEST / MOST_ITEMS))
        _require(are_weights, "have a leaf whose weight is negative or too large")
