"""Each tree as one CASE on whole numbers, which gives the number of a leaf.

A column of numbers is first searched among its thresholds, so each threshold is written once. A
split's simpler side is nested, and the other goes on in the same CASE. So a tree of n leaves nests
at most log2(n) deep, whatever its own depth.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .program import Code, Forest, Program


class TreeCase(NamedTuple):
    """`template` is SQL in which {i} stands for `codes[i]`. It gives a position in `leaves`."""

    template: str
    codes: list[Code]
    leaves: list[int]
    nesting: int  # the most CASEs inside one another


def tree_cases(program: Program, forest: Forest) -> Iterator[TreeCase]:
    """The CASE of each tree, in order."""
    splits = _Splits(program, forest)
    for root in forest.trees.roots.tolist():
        codes, leaves = dict[Code, int](), list[int]()
        template = splits.case(root, codes, leaves)
        yield TreeCase(template, list(codes), leaves, splits.nesting(root))


class _Splits:
    def __init__(self, program: Program, forest: Forest) -> None:
        self.forest, trees = forest, forest.trees
        self.children = trees.children.tolist()
        self._nestings = [0] * len(self.children)
        for split in reversed(range(len(self.children))):
            nested, rest = sorted(map(self.nesting, self.children[split]))
            self._nestings[split] = max(nested + 1, rest)

        # For each number, how many of its thresholds it is above, and the greatest such count.
        self.ranks: list[tuple[Code, int]] = []
        self.last_left = np.zeros(len(self.children), int)  # the greatest rank that goes left
        if forest.numbers is None:
            return
        for i in range(forest.numbers.width):
            splits = (forest.inputs == i) & (forest.sets < 0)
            thresholds = np.unique(trees.thresholds[splits])
            self.last_left[splits] = thresholds.searchsorted(trees.thresholds[splits])
            edges = np.nextafter(thresholds[thresholds < np.inf], np.inf)
            self.ranks.append((program.search(forest.numbers[i], edges), len(edges)))

    def case(self, node: int, codes: dict[Code, int], leaves: list[int]) -> str:
        """The SQL of a subtree. The codes that it reads and its leaves are added to those given."""
        branches = []
        while node >= 0:
            left, right = self.children[node]
            nests_right = self.nesting(right) < self.nesting(left)
            nested, rest = (right, left) if nests_right else (left, right)
            code, test = self._test(node, nests_right)
            position = codes.setdefault(code, len(codes))
            branches.append(f"WHEN {{{position}}} {test} THEN {self.case(nested, codes, leaves)}")
            node = rest
        leaves.append(~node)
        last = str(len(leaves) - 1)
        return f"CASE {' '.join(branches)} ELSE {last} END" if branches else last

    def nesting(self, node: int) -> int:
        """The most CASEs inside one another in the SQL of a subtree."""
        return self._nestings[node] if node >= 0 else 0

    def _test(self, split: int, goes_right: bool) -> tuple[Code, str]:
        """The code that a split reads, and the end of a condition that holds on the given side."""
        forest = self.forest
        if forest.sets[split] >= 0:
            code, sets = forest.coded[forest.inputs[split]]
            is_taken = sets[forest.sets[split]] == goes_right
            if 2 * is_taken.sum() <= len(is_taken):
                return code, f"IN ({_listed(np.flatnonzero(is_taken).tolist())})"
            return code, f"NOT IN ({_listed(np.flatnonzero(~is_taken).tolist())})"
        (code, greatest), last_left = self.ranks[forest.inputs[split]], self.last_left[split]
        if forest.trees.missing_goes_right[split]:  # a missing value ranks above all others
            return code, f"{'>' if goes_right else '<='} {last_left}"
        return code, f"{'BETWEEN' if goes_right else 'NOT BETWEEN'} {last_left + 1} AND {greatest}"


def _listed(codes: list[int]) -> str:
    """A list in SQL cannot be empty, so it then holds a code that no row has."""
    return ", ".join(map(str, codes or [-1]))
