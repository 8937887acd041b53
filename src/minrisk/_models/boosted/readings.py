"""Ways to turn a column's codes into bytes, about which a table's questions are asked."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._kernels.baseline import Order
from ..._kernels.types import Array, Floats
from ..columns.family import Axis
from ..columns.histogram import Histogram
from ..tree_augmented.smoothing import even_cuts
from .rows import BoostingRows

MOST_RANKS = 64
MOST_UNRANKED = 32  # categories, beyond which they are only ranked
FEWEST_RANKED = 5
MOST_RANKINGS = 2
PSEUDO_ROWS = 10  # which pull a category's class shares toward those of all rows
FOLDS = 8
PERSONAL_ROWS = 10  # for each category, below which a column must show that it is of use
CHANCE_DEVIATIONS = 5
UNKNOWN = 254  # the byte of a value that training never showed; only holes make bins reach it


class ColumnReading(NamedTuple):
    """`by_code` has a byte for each of the column's codes, and `by_row` for each training row.

    A code that no training row could teach has the byte `UNKNOWN`, and comes last.
    """

    column: int
    order: Order
    by_code: Array
    by_row: Array

    @property
    def size(self) -> int:
        return int(self.by_row.max()) + 1


def read_rows(
    rows: BoostingRows, axes: list[Axis], n_classes: int, rng: np.random.Generator
) -> tuple[BoostingRows, list[ColumnReading]]:
    """The readings of all columns, and the rows that they are about."""
    folds = np.zeros(len(rows.weights), np.uint8)
    if any(not isinstance(axis, Histogram) and axis.size > MOST_UNRANKED for axis in axes):
        rows, folds = rows.in_folds(FOLDS, rng)
    return rows, [r for j, a in enumerate(axes) for r in _readings(j, a, rows, folds, n_classes)]


def _readings(
    j: int, axis: Axis, rows: BoostingRows, folds: Array, n_classes: int
) -> list[ColumnReading]:
    codes = rows.codes[j]
    totals = _sums(codes, rows.weights, axis.size + 1)
    if np.count_nonzero(totals) < 2:
        return []

    if isinstance(axis, Histogram):
        bins = np.arange(axis.size)
        by_code = np.append(bins + 1, 0) if totals[-1] else np.append(bins, UNKNOWN)
        by_code = by_code.astype(np.uint8)
        order = Order.GAPPED if totals[-1] else Order.RANKED
        return [ColumnReading(j, order, by_code, by_code.take(codes))]

    def reading(order: Order, by_code: Array, by_row: Array | None = None) -> ColumnReading:
        by_code = np.append(by_code, [UNKNOWN]).astype(np.uint8)  # for a new category
        if not totals[-1]:
            by_code[-2] = UNKNOWN
        return ColumnReading(j, order, by_code, by_code.take(codes) if by_row is None else by_row)

    if axis.size <= MOST_UNRANKED:
        found = [reading(Order.UNRANKED, np.roll(np.arange(axis.size + 1), -1))]
        if axis.size >= FEWEST_RANKED:
            for leanings in _leanings(codes, rows, None, totals, n_classes):
                found.append(reading(Order.RANKED, _ranks(leanings, totals)))
        return found
    # A training row is ranked without its fold, or a rare category would give its class away. Even
    # its frequency would, since a row's weight can depend on its class.
    frequencies = _with_and_without(codes, rows.weights, folds, len(totals))
    frequencies[1:] *= FOLDS / (FOLDS - 1)
    orders = [frequencies, *_leanings(codes, rows, folds, totals, n_classes)]
    ranks = (_ranks(values, totals).astype(np.uint8) for values in orders)
    found = [reading(Order.RANKED, own[0], own[folds + 1, codes]) for own in ranks]
    # Some table would ask about noise by chance, and the model would keep all these categories.
    is_personal = len(codes) < PERSONAL_ROWS * axis.size
    if is_personal and not any(_differs_by_class(r.by_row, rows, n_classes) for r in found):
        return []
    return found


def _differs_by_class(ranks: Array, rows: BoostingRows, n_classes: int) -> bool:
    """Whether the classes' mean ranks are further apart than chance would put them."""
    gaps = ranks - np.average(ranks, weights=rows.weights)
    sums = _sums(rows.classes, gaps * rows.weights, n_classes)
    totals = _sums(rows.classes, rows.weights, n_classes)
    between = (sums**2 / np.maximum(totals, 1e-300)).sum()
    # By chance, the ratio to the variance is chi-squared. Two rows of a category rank each other,
    # which doubles it.
    freedom = n_classes - 1
    bound = 2 * (freedom + CHANCE_DEVIATIONS * math.sqrt(2 * freedom))
    return bool(between > bound * np.average(gaps**2, weights=rows.weights))


def _ranks(values: Floats, totals: Floats) -> Array:
    """Bins of about equal weight, cut by the first row of `values` if it has several."""
    levels, places = np.unique(np.atleast_2d(values)[0], return_inverse=True)
    cuts = even_cuts(_sums(places, totals, len(levels)), MOST_RANKS)
    return np.asarray((levels[cuts] / 2 + levels[cuts + 1] / 2).searchsorted(values))


def _leanings(
    codes: Array, rows: BoostingRows, folds: Array | None, totals: Floats, n_classes: int
) -> Iterator[Floats]:
    """Each category's smoothed class shares, along the directions in which those differ most.

    With folds, further rows give the same without each fold.
    """
    size, codes = len(totals), codes.astype(np.intp)
    shares = _sums(rows.classes, rows.weights, n_classes) / totals.sum()
    counts = _sums(codes * n_classes + rows.classes, rows.weights, size, n_classes)
    gaps = (counts - np.outer(totals, shares)) / np.sqrt(totals + PSEUDO_ROWS)[:, None]
    directions = np.linalg.eigh(np.einsum("ck,cl->kl", gaps, gaps))[1].T[::-1]
    weights = _with_and_without(codes, rows.weights, folds, size)
    for direction in directions[: min(n_classes - 1, MOST_RANKINGS)]:
        pulls = (direction - direction @ shares).take(rows.classes) * rows.weights
        yield _with_and_without(codes, pulls, folds, size) / (weights + PSEUDO_ROWS)


def _with_and_without(codes: Array, values: Floats, folds: Array | None, size: int) -> Floats:
    """Each code's sum over all rows and, with folds, then without each of them."""
    if folds is None:
        return _sums(codes, values, size)
    # Subtracting a fold from the whole would leave a trace of it in the rounding.
    is_in = np.vstack([np.ones(FOLDS), 1 - np.eye(FOLDS)])
    return np.asarray(
        np.einsum("sf,fc->sc", is_in, _sums(folds * size + codes, values, FOLDS, size))
    )


def _sums(places: Array, values: Floats, *shape: int) -> Floats:
    return np.asarray(np.bincount(places, values, math.prod(shape)), np.float64).reshape(shape)


def coarsened(axis: Axis, totals: Floats, n_bins: int) -> Axis:
    """Fewer bins, of which a common value takes only one, and the tails more than their share."""
    if not isinstance(axis, Histogram) or axis.size <= n_bins:
        return axis
    ascending = np.sort(totals)
    sums = np.cumsum(ascending)[-n_bins:]
    cap = (sums / np.arange(1, n_bins + 1)).min()
    below = np.cumsum(np.minimum(totals, cap))
    shares = np.append(0, below / below[-1])
    spread = shares + np.arccos(1 - 2 * shares) / np.pi
    return Histogram(axis.points[even_cuts(np.diff(spread), n_bins)])
