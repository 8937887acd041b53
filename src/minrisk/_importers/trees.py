"""One plain form for a tree of any library, and how such trees are joined into a term."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from .._formula import Trees
from .._kernels.types import Array, Floats
from .translation import Categories, unsupported


@dataclass
class Tree:
    """Each array has an entry for each node, and node 0 is the root. A leaf's children are -1.

    A number goes right if it is above the threshold. At a node in `right_codes`, the categories
    with those codes go right and all other values left.
    """

    children: Array  # (n_nodes, 2): left and right
    columns: Array
    thresholds: Floats
    missing_goes_right: Array
    values: Floats  # (n_nodes, width): what a leaf adds to the classes from `first_class` on
    weights: Floats | None  # how much of the training rows came to a leaf, if that is known
    first_class: int = 0
    right_codes: dict[int, Array] = field(default_factory=dict)

    def swap_children(self, nodes: int | Array) -> None:
        """Mirror these nodes. A missing cell still reaches the same child."""
        self.children[nodes] = self.children[nodes, ::-1]
        self.missing_goes_right[nodes] ^= True

    def send_unseen_with_missing(self, node: int, n_categories: int) -> None:
        """Mirror a split on categories if need be, so that missing cells go left as unseen do."""
        if self.missing_goes_right[node]:
            self.swap_children(node)
            self.right_codes[node] = np.setdiff1d(np.arange(n_categories), self.right_codes[node])

    def reachable_nodes(self) -> Array:
        """Level by level from the root. Pruning can leave other nodes behind."""
        levels = [np.zeros(1, np.intp)]
        while len(levels[-1]):
            below = self.children[levels[-1]].ravel()
            levels.append(below[below >= 0])
        return np.concatenate(levels)


def bit_positions(words: Array) -> Array:
    """The positions of the bits that are set in a row of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def join_trees(
    trees: Iterable[Tree],
    base: Floats,
    link: Literal["scores", "log_odds", "probabilities"] = "scores",
    categories: dict[int, Categories] | None = None,
    code_ranges: Callable[[Array], Floats] | None = None,
) -> Trees:
    """The trees as one term. They are taken one at a time, which keeps the memory small.

    Args:
        base: The sum of each class before the first tree.
        categories: Those of the columns that are matched by value.
        code_ranges: For other columns of categories, the least and the greatest number that the
            library takes for each of the given codes.
    """
    pieces: list[tuple[Array, ...]] = []
    roots, first_classes, leaf_weights, right_codes = [], [], [], {}
    n_splits = n_leaves = 0
    for tree in trees:
        nodes = tree.reachable_nodes()
        is_leaf = tree.children[nodes, 0] < 0
        splits, leaves = nodes[~is_leaf], nodes[is_leaf]
        numbers = np.full(len(tree.children), -1, np.int32)
        numbers[splits] = n_splits + np.arange(len(splits))
        numbers[leaves] = ~(n_leaves + np.arange(len(leaves)))
        pieces.append(
            (
                tree.columns[splits].astype(np.int32),
                tree.thresholds[splits],
                tree.missing_goes_right[splits],
                numbers[tree.children[splits]],
                tree.values[leaves],
            )
        )
        roots.append(numbers[0])
        first_classes.append(tree.first_class)
        if tree.weights is not None:
            leaf_weights.append(tree.weights[leaves].astype(np.float64))
        for node, codes in tree.right_codes.items():
            if numbers[node] >= 0:
                right_codes[int(numbers[node])] = codes
        n_splits, n_leaves = n_splits + len(splits), n_leaves + len(leaves)
    if not pieces:
        raise unsupported("no trees")
    columns, thresholds, missing_goes_right, children, values = map(
        np.concatenate, zip(*pieces, strict=True)
    )
    if not (np.isfinite(values).all() and np.isfinite(base).all()):
        raise unsupported("a leaf or a starting score that is not finite")
    thresholds[list(right_codes)] = 0
    members, ranges = _find_members(right_codes, columns, categories or {}, code_ranges)
    sizes = np.zeros(n_splits + 1, np.int64)
    for split, found in members.items():
        sizes[split + 1] = len(found)
    return Trees(
        roots=np.array(roots, np.int32),
        first_classes=np.array(first_classes, np.int32),
        columns=columns,
        thresholds=thresholds,
        missing_goes_right=missing_goes_right,
        children=children,
        member_starts=sizes.cumsum(),
        members=np.concatenate([np.empty(0, np.int32), *(members[s] for s in sorted(members))]),
        leaves=values,
        base=base,
        categories=ranges,
        # Text that is missing or unseen has the position -1.
        missing_ranges={
            j: (-1.0, -1.0)
            for j, found in (categories or {}).items()
            if j in ranges and found.are_positions
        },
        link=link,
        leaf_weights=np.concatenate(leaf_weights) if len(leaf_weights) == len(roots) else None,
    )


def _find_members(
    right_codes: dict[int, Array],
    columns: Array,
    categories: dict[int, Categories],
    code_ranges: Callable[[Array], Floats] | None,
) -> tuple[dict[int, Array], dict[int, Floats]]:
    """The members of each split on categories, and the ranges of each column that they index."""
    splits_of: dict[int, list[int]] = {}
    for split in right_codes:
        splits_of.setdefault(int(columns[split]), []).append(split)
    members: dict[int, Array] = {}
    ranges = {}
    for j, splits in splits_of.items():
        if j in categories:
            numbers, positions = categories[j].as_numbers(), np.argsort(categories[j].codes)
            ranges[j] = np.column_stack([numbers, numbers])
            members |= {s: positions[right_codes[s]].astype(np.int32) for s in splits}
        else:
            assert code_ranges is not None
            used = np.unique(np.concatenate([right_codes[s] for s in splits]))
            ranges[j] = code_ranges(used)
            members |= {s: used.searchsorted(right_codes[s]).astype(np.int32) for s in splits}
    return members, ranges


def with_missing_range(term: Trees, columns: Iterable[int], low: float, high: float) -> Trees:
    """The term in which these columns count the values from `low` to `high` as missing."""
    ranges = dict.fromkeys(map(int, columns), (float(low), float(high)))
    return term._replace(missing_ranges=term.missing_ranges | ranges)


def with_classes_in_order(term: Trees, order: Array) -> Trees:
    """The term whose class k is the class `order[k]` of this one."""
    if term.leaves.shape[1] == 1:
        first_classes = np.argsort(order)[term.first_classes].astype(np.int32)
        return term._replace(base=term.base[order], first_classes=first_classes)
    return term._replace(base=term.base[order], leaves=term.leaves.take(order, axis=1))
