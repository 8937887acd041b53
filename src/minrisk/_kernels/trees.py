"""Lay a term of trees out for `TreeScorer`.

A value becomes a code. That is 0 if it is missing, and else 1 plus the number of thresholds below
it. In a column of categories it is 1 for a value in none, and else 2 plus the category's position.
Each column has two slots of codes, and in the second a missing value is LAST_CODE.

Every tree can be walked, which is how one row goes. For a batch, a tree is swept if that is less
work. The loops in walk_trees.pxi and sweep_trees.pxi describe the records that are made here.
"""

from typing import NamedTuple

import numpy as np

from .._formula import Coding, Trees
from . import isa
from .tree_checks import MOST_ITEMS, check_trees, splits_by_depth
from .types import Array, Floats

MOST_SWEPT_LEAVES = 256
MOST_SMALL_LEAVES = 64
NODE_CYCLES = 4  # of one step of a walk
RANKS_IN_BYTE = 255
CODES_IN_TABLE = 7 * 16
LAST_CODE = 2**30
RANK, LOW_BITS, HIGH_BIT = range(3)
WALKED, SWEPT, SWEPT_SMALL = range(3)


class TreeLayout(NamedTuple):
    """What the kernel reads. Each row of a matrix of int32 is one of its structs."""

    codings: list[Coding]
    codes_by_bin: list[Array]
    trees: Array  # with one more row, of class -1, where the last tree ends
    has_walks: bool
    nodes: Array
    sets: Array | None
    readings: Array
    tests: Array
    steps: Array
    n_lines: int
    leaves: Floats
    small_leaves: Floats  # (leaf size, n_small, 64): again, for the trees that are SWEPT_SMALL
    base: Floats
    link: str
    refuses_missing: bool
    row_cycles: float


class _Order(NamedTuple):
    """Trees by class. Within a tree, splits are depth first and leaves from left to right."""

    trees: Array  # the term's position of each tree, in the new order; the next two likewise
    splits: Array
    leaves: Array
    roots: Array  # the nodes by their new numbers, as in the term
    children: Array  # from here on, all is in the new order
    first_leaves: Array  # (n_trees + 1,)
    tree_of_split: Array
    leaves_to_left: Array  # of each split, within its tree
    mean_depths: Floats  # of each tree's leaves


class _Splits(NamedTuple):
    """The splits in their new order, as tests of codes."""

    slots: Array
    is_set: Array
    edges: Array  # of numeric splits: a greater code goes right
    member_splits: Array  # with `member_codes`, each pair of a set and a code that goes right
    member_codes: Array


class _Sweeps(NamedTuple):
    readings: Array
    tests: Array
    steps: Array
    n_lines: int
    first_tests: Array  # (n_trees + 1,), like the next
    first_steps: Array


def lay_out(term: Trees, n_columns: int) -> TreeLayout:
    """Check the term, and arrange it for the kernels that are in use."""
    check_trees(term, n_columns)
    order = _order(term)
    columns = np.unique(term.columns).tolist() or [0]  # even a leaf reads the first slot
    splits, thresholds = _coded_splits(term, columns, order.splits)
    binnings = [_binning(term, j, own) for j, own in zip(columns, thresholds, strict=True)]
    n_codes = np.array([len(term.categories.get(j, ())) + 2 for j in columns], np.int64)
    sets, first_bits = _bitmaps(splits, n_codes)
    nodes, roots = _nodes(order, splits.slots, np.where(splits.is_set, ~first_bits, splits.edges))
    is_swept, cycles = _choose_sweeps(order, splits)
    sweeps = _sweeps(order, splits, is_swept)
    is_small = is_swept & (np.diff(order.first_leaves) <= MOST_SMALL_LEAVES)
    methods = np.select([is_small, is_swept], [SWEPT_SMALL, SWEPT], WALKED)
    leaves = np.ascontiguousarray(term.leaves[order.leaves])
    return TreeLayout(
        codings=[coding for coding, _ in binnings],
        codes_by_bin=[codes for _, codes in binnings],
        trees=_records(
            np.append(roots, 0),
            np.append(term.first_classes[order.trees], np.int64(-1)),
            order.first_leaves,
            sweeps.first_steps,
            sweeps.first_tests,
            np.append(methods, WALKED),
        ),
        has_walks=not is_swept.all(),
        nodes=nodes,
        sets=sets if splits.is_set.any() else None,
        readings=sweeps.readings,
        tests=sweeps.tests,
        steps=sweeps.steps,
        n_lines=sweeps.n_lines,
        leaves=leaves,
        small_leaves=_small_tables(leaves, order.first_leaves[:-1][is_small]),
        base=term.base.copy(),
        link=term.link,
        refuses_missing=term.refuses_missing,
        row_cycles=cycles + len(term.roots) * term.leaves.shape[1] + 8 * len(columns),
    )


def _records(*fields: Array) -> Array:
    """Structs of int32. A field that is a matrix is an array within the struct."""
    return np.ascontiguousarray(np.column_stack([field.astype(np.int32) for field in fields]))


def _starts(sizes: Array) -> Array:
    """Where each of some consecutive stretches starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def _small_tables(leaves: Floats, first_leaves: Array) -> Floats:
    """The leaves from each of these on, by class. Those past the tree's own are never read."""
    return leaves.T.take(first_leaves[:, None] + np.arange(MOST_SMALL_LEAVES), 1, mode="clip")


def _order(term: Trees) -> _Order:
    # Arrays over all nodes end in the leaves, backwards, so that ~leaf indexes them.
    n_splits, n_trees, levels = len(term.columns), len(term.roots), splits_by_depth(term)
    n_nodes, (left, right) = n_splits + len(term.leaves), term.children.T
    n_below = np.ones(n_nodes, np.int64)  # leaves
    for level in reversed(levels):
        n_below[level] = n_below[left[level]] + n_below[right[level]]
    trees = np.argsort(term.first_classes, kind="stable")
    roots = term.roots[trees]
    first_leaves = _starts(n_below[roots])

    first_leaf, position = np.empty(n_nodes, np.int64), np.empty(n_nodes, np.int64)
    first_leaf[roots], position[roots] = first_leaves[:-1], first_leaves[:-1] - np.arange(n_trees)
    for level in levels:
        n_left = n_below[left[level]]
        first_leaf[left[level]] = first_leaf[level]
        first_leaf[right[level]] = first_leaf[level] + n_left
        position[left[level]] = position[level] + 1
        position[right[level]] = position[level] + n_left
    new_node = np.concatenate([position[:n_splits], ~first_leaf[n_splits:]])

    splits = _inverse(position[:n_splits])
    tree_of_split = np.repeat(np.arange(n_trees), n_below[roots] - 1)
    return _Order(
        trees=trees,
        splits=splits,
        leaves=_inverse(first_leaf[n_splits:][::-1]),
        roots=new_node[roots],
        children=new_node[term.children[splits]],
        first_leaves=first_leaves,
        tree_of_split=tree_of_split,
        leaves_to_left=first_leaf[splits] - first_leaves[tree_of_split],
        mean_depths=np.bincount(tree_of_split, n_below[splits], n_trees) / n_below[roots],
    )


def _nodes(order: _Order, slots: Array, edges: Array) -> tuple[Array, Array]:
    """The nodes of walks, and the position of each root. A split's children lie side by side."""
    n_splits, n_trees = len(slots), len(order.roots)
    roots = 2 * order.first_leaves[:-1] - np.arange(n_trees)
    lefts = 2 * np.arange(n_splits) + order.tree_of_split + 1
    positions = np.empty(n_splits + len(order.leaves), np.int64)
    positions[order.roots], positions[order.children] = roots, lefts[:, None] + [0, 1]
    leaves = np.arange(len(order.leaves))
    nodes = np.empty((len(positions), 3), np.int32)
    nodes[positions[:n_splits]] = _records(slots, edges, lefts)
    nodes[positions[~leaves]] = _records(0 * leaves, LAST_CODE + leaves, positions[~leaves])
    return nodes, roots


def _inverse(permutation: Array) -> Array:
    inverse = np.empty_like(permutation)
    inverse[permutation] = np.arange(len(permutation))
    return inverse


def _coded_splits(term: Trees, columns: list[int], order: Array) -> tuple[_Splits, list[Floats]]:
    """The splits in this order, and the distinct thresholds of each of the columns."""
    coder_of = np.zeros(max(columns) + 1, np.int64)
    coder_of[columns] = np.arange(len(columns))
    coders, values = coder_of[term.columns[order]], term.thresholds[order]
    is_set = np.array([j in term.categories for j in columns], bool)[coders]
    missing_goes_right = term.missing_goes_right[order]

    ranks, thresholds = np.empty(len(order), np.int64), []
    by_coder, starts = np.argsort(coders), _starts(np.bincount(coders, minlength=len(columns)))
    for coder in range(len(columns)):
        own = by_coder[starts[coder] : starts[coder + 1]]
        distinct, ranks[own] = np.unique(values[own], return_inverse=True)
        thresholds.append(distinct)

    with_missing = np.flatnonzero(is_set & missing_goes_right)
    owners = np.repeat(_inverse(order), np.diff(term.member_starts))
    splits = _Splits(
        slots=2 * coders + (missing_goes_right & ~is_set),
        is_set=is_set,
        edges=ranks + 1,
        member_splits=np.concatenate([owners, with_missing]),
        member_codes=np.concatenate([term.members.astype(np.int64) + 2, 0 * with_missing]),
    )
    return splits, thresholds


def _binning(term: Trees, column: int, thresholds: Floats) -> tuple[Coding, Array]:
    """Bins within which a column's code is constant, and the code of each, the missing one last."""
    categories = term.categories.get(column)
    missing = np.array(term.missing_ranges.get(column, ()), np.float64).reshape(-1, 2)
    ranges = missing if categories is None else np.vstack([categories, missing])
    tops = ranges[:, 1] if categories is not None else np.append(ranges[:, 1], thresholds)
    with np.errstate(under="ignore"):
        edges = np.union1d(ranges[:, 0], np.nextafter(tops[tops < np.inf], np.inf))
    least = np.append(-np.inf, edges)  # value of each bin
    if categories is None:
        codes = 1 + np.searchsorted(thresholds, least)
    else:
        codes = 2 + _range_of(least, categories)
    codes[_range_of(least, missing) >= 0] = 0
    return Coding(column, edges, False), np.append(codes, 0).astype(np.int32)


def _range_of(values: Floats, ranges: Floats) -> Array:
    """The position of the range that holds each value, or -1."""
    n_begun = np.searchsorted(ranges[:, 0], values, "right")
    n_ended = np.searchsorted(ranges[:, 1], values, "left")
    return np.where(n_begun > n_ended, n_ended, -1)


def _bitmaps(splits: _Splits, n_codes: Array) -> tuple[Array, Array]:
    """For walks, the bits of all sets end to end, and the first bit of each split."""
    first_bits = 1 + _starts(np.where(splits.is_set, n_codes[splits.slots // 2], 0))
    if first_bits[-1] >= 2**31:
        raise ValueError("the trees have too many splits on columns with this many categories")
    # A split on a number reads the very first bit.
    bits = np.append(0, first_bits[splits.member_splits] + splits.member_codes)
    sets = np.zeros(first_bits[-1] // 8 + 1, np.uint8)
    np.bitwise_or.at(sets, bits // 8, (1 << bits % 8).astype(np.uint8))
    return sets, first_bits[:-1]


def _distinct_pairs(firsts: Array, seconds: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs in order, as two arrays, and the position of each pair among them."""
    keys, positions = np.unique(firsts.astype(np.int64) << 32 | seconds, return_inverse=True)
    return keys >> 32, keys & 0xFFFFFFFF, positions


def _choose_sweeps(order: _Order, splits: _Splits) -> tuple[Array, float]:
    """Which trees to sweep, and the cycles that a row then takes to find all its leaves."""
    tested, _, _ = _distinct_pairs(splits.member_splits, splits.member_codes // CODES_IN_TABLE)
    n_tests = np.bincount(order.tree_of_split[tested], minlength=len(order.roots))
    n_leaves = np.diff(order.first_leaves)
    sweeping = (n_leaves - 1) * isa.loops.SPLIT_CYCLES + n_tests * isa.loops.SHUFFLE_CYCLES
    walking = order.mean_depths * NODE_CYCLES
    is_swept = (n_leaves <= MOST_SWEPT_LEAVES) & (sweeping <= walking)
    return is_swept, float(np.where(is_swept, sweeping, walking).sum())


def _sweeps(order: _Order, splits: _Splits, is_swept: Array) -> _Sweeps:
    """The lines of bytes are the readings, one of zeros, and the answers to one tree's sets."""
    n_trees, is_step = len(is_swept), is_swept[order.tree_of_split]
    numeric = np.flatnonzero(is_step & ~splits.is_set)
    windows, edges_in_window = np.divmod(splits.edges[numeric], RANKS_IN_BYTE)

    # A set takes one test for each table's worth of codes in which it has members.
    is_kept = is_step[splits.member_splits]
    parts, codes_in_part = np.divmod(splits.member_codes[is_kept], CODES_IN_TABLE)
    tested, parts, test_of_member = _distinct_pairs(splits.member_splits[is_kept], parts)
    tables = np.zeros((len(tested), 16), np.uint8)
    bits = (1 << codes_in_part // 16).astype(np.uint8)
    np.bitwise_or.at(tables, (test_of_member, codes_in_part % 16), bits)

    readings, (rank_lines, low_lines, high_lines) = _readings(
        _records(splits.slots[numeric], np.full_like(windows, RANK), windows * RANKS_IN_BYTE),
        _records(splits.slots[tested], np.full_like(parts, LOW_BITS), np.zeros_like(parts)),
        _records(splits.slots[tested], np.full_like(parts, HIGH_BIT), parts * CODES_IN_TABLE),
    )
    zeros_line = len(readings)
    sets, first_of_set = np.unique(tested, return_index=True)
    tree_of_set = order.tree_of_split[sets]
    set_in_tree = np.arange(len(sets)) - np.searchsorted(tree_of_set, tree_of_set)

    lines, edges = np.full(len(is_step), zeros_line), np.zeros(len(is_step), np.int64)
    lines[numeric], edges[numeric] = rank_lines, edges_in_window - 128
    lines[sets] = zeros_line + 1 + set_in_tree
    earlier = lines[tested]
    earlier[first_of_set] = zeros_line
    leaves = order.leaves_to_left[is_step] - 128
    n_lines, run = int(lines.max(initial=zeros_line)) + 1, isa.loops.ROWS_IN_RUN
    if n_lines * run >= MOST_ITEMS:
        raise ValueError("the trees split on too many columns")
    test_lines = np.column_stack([low_lines, high_lines, earlier, lines[tested]])
    return _Sweeps(
        readings=readings,
        tests=_records(test_lines * run, tables.view(np.int32)),
        steps=_records(lines[is_step] * run, _four_times(edges[is_step]), _four_times(leaves)),
        n_lines=n_lines,
        first_tests=_starts(np.bincount(order.tree_of_split[tested], minlength=n_trees)),
        first_steps=_starts(np.bincount(order.tree_of_split[is_step], minlength=n_trees)),
    )


def _readings(*needs: Array) -> tuple[Array, list[Array]]:
    """The distinct ones of these (slot, kind, offset), and the line that meets each need."""
    slots, kinds, offsets = np.vstack(needs).astype(np.int64).T
    keys, offsets, lines = _distinct_pairs(4 * slots + kinds, offsets)
    ends = np.cumsum([len(need) for need in needs])
    return _records(keys // 4, keys % 4, offsets), np.split(lines, ends[:-1])


def _four_times(signed_bytes: Array) -> Array:
    """Each byte repeated across an int32, which a processor spreads faster than one byte."""
    return np.repeat(signed_bytes.astype(np.int8), 4).view(np.int32)
