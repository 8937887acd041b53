"""Decision trees as a program's operations: what they read, and how their sums become scores."""

from collections.abc import Sequence

import numpy as np

from .._formula import Trees
from .._inputs.categories import ColumnReader
from .._kernels.types import Array, Floats
from .program import Block, Code, CodedColumn, Forest, Program

UNSEEN = -1.0  # the position of a text that is no category


def tree_sums(
    program: Program, trees: Trees, axes: Sequence[ColumnReader], n_columns: int
) -> Block:
    """For each class, the base plus the leaves that a row reaches."""
    if trees.refuses_missing:
        program.require(program.numbers(range(n_columns)).is_missing().choose(1, 0) < 1)
    trees = _without_constant_trees(trees)
    sums = program.constant(trees.base)
    if len(trees.roots):
        sums = sums + program.sum_leaves(_forest(program, trees, axes))
    return sums


def linked(trees: Trees, sums: Block) -> Block:
    """The scores that the sums stand for."""
    if trees.link == "log_odds":
        return sums.clip(-np.inf, 0) - ((-abs(sums)).exp() + 1).log()
    if trees.link == "probabilities":
        return (sums > 0).choose(sums.at_least(np.finfo(float).tiny).log(), -np.inf)
    return sums


def _without_constant_trees(trees: Trees) -> Trees:
    """Move each tree that is only a leaf into the base."""
    is_leaf, base = trees.roots < 0, trees.base.astype(np.float64)
    for root, first in zip(trees.roots[is_leaf], trees.first_classes[is_leaf], strict=True):
        leaf = trees.leaves[~root]
        base[first : first + len(leaf)] += leaf
    return trees._replace(
        roots=trees.roots[~is_leaf], first_classes=trees.first_classes[~is_leaf], base=base
    )


def _forest(program: Program, trees: Trees, axes: Sequence[ColumnReader]) -> Forest:
    """Read the columns that some split tests, and no others."""
    inputs, sets = np.empty(len(trees.columns), int), np.full(len(trees.columns), -1)
    numeric, coded = list[int](), list[CodedColumn]()
    for column in np.unique(trees.columns).tolist():
        splits = np.flatnonzero(trees.columns == column)
        if column not in trees.categories and axes[column].positions is None:
            inputs[splits] = len(numeric)
            numeric.append(column)
            continue
        code, examples = _code(program, trees, column, axes[column])
        goes_right = _goes_right(trees, column, splits, examples)
        distinct: dict[bytes, int] = {}
        sets[splits] = [distinct.setdefault(row.tobytes(), len(distinct)) for row in goes_right]
        inputs[splits] = len(coded)
        coded.append(CodedColumn(code, np.array([np.frombuffer(row, bool) for row in distinct])))
    numbers = _numbers(program, trees, numeric) if numeric else None
    return Forest(trees, numbers, coded, inputs, sets)


def _numbers(program: Program, trees: Trees, columns: list[int]) -> Block:
    """Read the columns, and make the values in their `missing_ranges` missing."""
    x = program.numbers(columns)
    if trees.missing_ranges.keys().isdisjoint(columns):
        return x
    lows, highs = np.transpose([trees.missing_ranges.get(j, (1.0, -1.0)) for j in columns])
    is_outside: Block = (x < lows) | (x > highs)
    return is_outside.choose(x, np.nan)


def _code(program: Program, trees: Trees, column: int, axis: ColumnReader) -> tuple[Code, Floats]:
    """The code of a column of categories, and for each code a value that has it."""
    if axis.positions is not None:
        examples = np.append(np.arange(len(axis.points), dtype=float), [np.nan, UNSEEN])
        return program.match(column, axis.points, has_unseen_code=True), examples
    lows, highs = trees.categories[column].T
    if column in trees.missing_ranges:
        low, high = trees.missing_ranges[column]
        lows, highs = np.append(lows, low), np.append(highs, high)
    edges = np.union1d(lows, np.nextafter(highs, np.inf))
    code = program.search(program.numbers([column]), edges)
    return code, np.concatenate([[-np.inf], edges, [np.nan]])


def _goes_right(trees: Trees, column: int, splits: Array, values: Floats) -> Array:
    """Whether each of the column's splits sends each value right, as (n_splits, n_values)."""
    if column in trees.categories:
        lows, highs = trees.categories[column].T
        nearest = lows.searchsorted(values, "right") - 1
        categories = np.where(values <= np.append(highs, np.nan)[nearest], nearest, -1)
        is_member = np.zeros((len(splits), len(lows) + 1), bool)  # the last is for no category
        for row, split in zip(is_member, splits, strict=True):
            row[trees.members_of(split)] = True
        goes_right = is_member[:, categories]
    else:
        goes_right = values > trees.thresholds[splits, None]
    low, high = trees.missing_ranges.get(column, (np.nan, np.nan))
    is_missing = np.isnan(values) | ((low <= values) & (values <= high))
    return np.where(is_missing, trees.missing_goes_right[splits, None], goes_right)
