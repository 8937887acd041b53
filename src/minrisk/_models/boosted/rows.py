"""The distinct training rows, in an order that does not depend on how they were given."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._inputs.categories import kernel_input
from ..._inputs.labels import Target
from ..._inputs.table import Table
from ..._kernels import statistics
from ..._kernels.types import Array, Floats
from ..columns.family import Axis
from ..tree_augmented.copies import observation_weights, repeats_are_copies

PART_CODES = 2**22
JUDGED_ROWS = 2**14  # to tell copies from chance
MIXER = np.uint64(0x9E3779B97F4A7C15)
MOST_WEIGHT = 1e9  # in all, so that float32 can hold the product of three sums


class BoostingRows(NamedTuple):
    """Weights count observations. With `are_copies`, all of a row's weight is held out together.

    So are the rows that have the same number in `groups`.
    """

    codes: list[Array]
    classes: Array
    weights: Floats
    are_copies: bool
    groups: Array | None = None

    def in_folds(self, n_folds: int, rng: np.random.Generator) -> tuple[BoostingRows, Array]:
        """The rows and the fold of each. Those that met by chance are parted again.

        Else all of a category's other folds would be of another class, and so give it away.
        """
        if self.groups is not None:
            return self, self.groups % n_folds
        if self.are_copies or self.weights.max() <= 1:
            return self, np.arange(len(self.weights)) % n_folds
        parts = np.column_stack(list(self.held_out(n_folds, rng)))
        kept, folds = np.nonzero(parts)
        codes = [column.take(kept) for column in self.codes]
        return BoostingRows(codes, self.classes.take(kept), parts[kept, folds], False), folds

    def held_out(self, n_folds: int, rng: np.random.Generator) -> Iterator[Floats]:
        """For one fold after another, the weight that each row has in it."""
        if self.groups is not None:
            yield from (self.weights * (self.groups % n_folds == fold) for fold in range(n_folds))
            return
        if self.are_copies or self.weights.max() <= 1:
            narrow = self.classes.astype(np.min_scalar_type(self.classes.max()))
            folds = np.empty(len(narrow), np.uint8)
            folds[np.argsort(narrow, kind="stable")] = np.arange(len(narrow)) % n_folds
            yield from (self.weights * (folds == fold) for fold in range(n_folds))
            return
        left = np.ceil(self.weights).astype(np.int64)
        unit = self.weights / left
        for n_left in range(n_folds, 0, -1):
            left -= (drawn := rng.binomial(left, 1 / n_left))
            yield drawn * unit


def distinct_rows(
    table: Table, target: Target, groups: Array | None, axes: list[Axis], seed: int
) -> BoostingRows:
    """Shuffled by a hash of their codes, class and group, which also finds the equal ones."""
    codes = _codes(table, axes)
    keys = target.codes.astype(np.uint64) + np.uint64(seed)
    for column in codes if groups is None else [*codes, groups.astype(np.uint64)]:
        keys *= MIXER
        keys ^= keys >> np.uint64(29)
        keys += column
    keys *= MIXER
    order = np.argsort(keys)
    order = order if target.weights is None else order[target.weights[order] > 0]
    keys = keys.take(order)
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if target.weights is None:
        weights = np.diff(starts, append=len(order)).astype(np.float64)
    else:
        weights = np.add.reduceat(target.weights.take(order), starts, dtype=np.float64)
    firsts = order.take(starts)
    rows = BoostingRows(
        [c.take(firsts) for c in codes], target.codes.take(firsts).astype(np.int32), weights, False
    )
    if groups is None:
        rows = _in_observations(rows, len(target.classes))
    else:
        rows = rows._replace(groups=groups.take(firsts).astype(np.intp))
    return rows._replace(weights=rows.weights / max(rows.weights.sum() / MOST_WEIGHT, 1))


def _codes(table: Table, axes: list[Axis]) -> list[Array]:
    data = kernel_input(table, dict(enumerate(axes)))
    codings = [axis.coding(j) for j, axis in enumerate(axes)]
    codes = [np.empty(table.n_rows, np.min_scalar_type(axis.size)) for axis in axes]
    for start in range(0, table.n_rows, step := PART_CODES // len(axes) + 1):
        rows = slice(start, start + step)
        part = [column[rows] for column in data] if isinstance(data, list) else data[rows]
        for column, found in zip(codes, statistics.encode(part, codings)[0], strict=True):
            column[rows] = found
    return codes


def _in_observations(rows: BoostingRows, n_classes: int) -> BoostingRows:
    weights, are_copies = rows.weights, True
    if not (weights == 1).all():
        judged = np.array([column[:JUDGED_ROWS] for column in rows.codes], np.int32)
        if are_copies := repeats_are_copies(judged, len(weights)):
            order = np.argsort(rows.classes, kind="stable")
            units = observation_weights(rows.classes[order], weights[order], n_classes)
            weights = weights / units[rows.classes]
    return rows._replace(weights=weights, are_copies=are_copies)
