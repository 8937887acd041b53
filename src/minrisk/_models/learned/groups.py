"""Rows that belong together: how alike they are, and how they are dealt into folds."""

from typing import Any, NamedTuple

import numpy as np

from ..._inputs.arrays import check_length
from ..._inputs.columns import Column
from ..._inputs.labels import Target, read_vector
from ..._inputs.table import Table
from ..._kernels.types import Array

MIXER = np.uint64(0x9E3779B97F4A7C15)
MOST_COLUMNS = 32  # on which likeness is measured
HIGH_LIKENESS = 0.5
LEAST_NAMED = 0.8  # the share of the groups that an id tells apart


class Likeness(NamedTuple):
    """Correlations between two rows of one group."""

    labels: float
    rows: float  # of what the rows teach a table, which takes like labels and like columns


def read_groups(groups: Any, n_rows: int) -> Array | None:
    """A number for each row's group. A row without a label is a group of its own."""
    if groups is None:
        return None
    codes, _ = read_vector(groups, "groups").factorized()
    check_length("groups", len(codes), n_rows)
    return np.where(codes < 0, -1 - np.arange(n_rows), codes)


def comparable(column: Column) -> Array:
    """Integers that are equal where the cells are, whatever the order of the rows."""
    if column.levels is not None:
        return np.append(np.argsort(np.argsort(column.levels.astype(object))), -1)[column.values]
    numbers = np.add(column.values, 0.0, dtype=np.float64)  # -0.0 becomes 0.0
    return np.where(np.isnan(numbers), np.nan, numbers).view(np.int64)


def row_hashes(columns: Any, n_rows: int) -> Array:
    """One number for each row of some integer columns, which unequal rows all but never share."""
    hashes = np.zeros(n_rows, np.uint64)
    for column in columns:
        hashes += column.astype(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        hashes *= MIXER
        hashes ^= hashes >> np.uint64(29)
    return hashes


def shuffled_groups(customers: Array | None, table: Table, target: Target) -> Array:
    """Number the customers, or else the rows, class by class and at random within a class.

    They are first sorted by what they hold, so that the order of the rows does not matter.
    """
    hashes = row_hashes(map(comparable, map(table.column, range(table.n_columns))), table.n_rows)
    owners = np.arange(table.n_rows) if customers is None else customers
    contents, classes = np.zeros((2, int(owners.max()) + 1), np.uint64)
    np.add.at(contents, owners, row_hashes([hashes, target.codes], table.n_rows))
    np.maximum.at(classes, owners, target.codes.astype(np.uint64))
    order = np.lexsort((np.bincount(owners, target.weights), contents))
    order = np.random.default_rng(0).permutation(order)
    numbers = np.empty(len(order), np.intp)
    numbers[order[np.argsort(classes[order], kind="stable")]] = np.arange(len(order))
    return numbers[owners]


def label_likeness(groups: Array, classes: Array) -> float:
    """From 0 if the labels in a group agree only by chance, to 1 if they always do."""
    sizes = np.bincount(groups)[groups]
    _, cells, counts = np.unique(
        groups * (int(classes.max()) + 1) + classes, return_inverse=True, return_counts=True
    )
    has_mates = sizes > 1
    agreement = ((counts[cells] - 1)[has_mates] / (sizes - 1)[has_mates]).mean()
    chance = ((np.bincount(classes[has_mates]) / has_mates.sum()) ** 2).sum()
    return float(np.clip((agreement - chance) / (1 - chance), 0, 1)) if chance < 1 else 1.0


def likeness_within(groups: Array, table: Table, classes: Array) -> Likeness:
    labels = label_likeness(groups, classes)
    if labels > HIGH_LIKENESS:
        return Likeness(labels, labels)
    step = -(-table.n_columns // MOST_COLUMNS)
    shares = [_share_between(groups, table.column(j)) for j in range(0, table.n_columns, step)]
    varying = [share for share in shares if share is not None]
    return Likeness(labels, labels * round(float(np.median(varying or [0])), 2))


def _share_between(groups: Array, column: Column) -> float | None:
    """The share of the variance of a column's ranks that lies between groups, if it varies."""
    values = column.values if column.levels is None else comparable(column)
    distinct, ranks = np.unique(values, return_inverse=True)
    if len(distinct) < 2:
        return None
    sizes = np.bincount(groups)
    within = ((ranks - (np.bincount(groups, ranks) / sizes)[groups]) ** 2).sum()
    return max(1 - float(within / (len(ranks) - len(sizes)) / ranks.var()), 0)


def ids_of_groups(groups: Array, table: Table, is_categorical: list[bool]) -> list[int]:
    """The categorical columns that have one value in each group, and another in nearly each.

    Groups of one row need no value of their own, since they may be guests.
    """
    has_several = np.bincount(groups) > 1
    fewest = LEAST_NAMED * np.count_nonzero(has_several)
    ids = []
    for j in np.flatnonzero(is_categorical).tolist():
        codes, levels = table.column(j).factorized()
        if len(levels) >= fewest:
            one_of_each = np.zeros(len(has_several), codes.dtype)
            one_of_each[groups] = codes
            is_constant = (one_of_each[groups] == codes).all()
            if is_constant and _names_groups(one_of_each, has_several):
                ids.append(j)
    return ids


def _names_groups(codes: Array, has_several: Array) -> bool:
    """Whether these codes, one for each group, tell nearly all the groups of several rows apart."""
    n_sharing = np.bincount(codes + 1)[codes[has_several] + 1]
    return bool((1 / n_sharing).mean() >= LEAST_NAMED)
