"""Split the sums of a term of trees among its columns, with the kernel in tree_shap.pyx."""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from .._formula import Trees
from .threads import map_rows
from .tree_checks import check_trees, splits_by_depth
from .tree_shap import Walk
from .types import Array, Floats

POINT_CYCLES = 3  # for one row at one node and one point


class ShapLayout(NamedTuple):
    """What the kernel reads. The first fields are those of `Trees`."""

    roots: Array
    first_classes: Array
    columns: Array
    thresholds: Floats
    missing_goes_right: Array
    children: Array
    member_starts: Array
    members: Array
    leaves: Floats
    edge_shares: Floats  # (n_splits, 2): the parts of a split's weight that go left and right
    has_categories: Array  # by column
    n_points: Array  # by tree
    points: Floats  # row n starts with the n points of Gauss between 0 and 1
    point_weights: Floats
    depth: int
    most_categories: int
    n_classes: int


class TreeShap:
    """TreeSHAP for a term that has `leaf_weights`.

    `mean` has each class's sum on average in training. A row's values add up to its sums less that.
    """

    def __init__(self, term: Trees, n_columns: int) -> None:
        check_trees(term, n_columns)
        levels = splits_by_depth(term)
        edge_shares = _edge_shares(term, levels)
        self._term, self._layout = term, _lay_out(term, n_columns, levels, edge_shares)
        self.mean = _mean_sums(term, levels, edge_shares)

    def values(self, rows: Floats) -> Floats:
        """Each column's part of each class's sum: (rows, columns, classes)."""
        layout, coded = self._layout, _coded(self._term, rows)
        out = np.empty((*coded.shape, layout.n_classes))

        def task(start: int, stop: int) -> None:
            Walk(layout).run(coded[start:stop], out[start:stop])

        steps = 2 * layout.leaves.size * layout.n_points.mean()
        map_rows(task, len(coded), POINT_CYCLES * steps + out[:1].size)
        return out


def _edge_shares(term: Trees, levels: list[Array]) -> Floats:
    """Where no training row came to a split, each side gets half."""
    assert term.leaf_weights is not None
    # Arrays over all nodes end in the leaves, backwards, so that ~leaf indexes them.
    weights = np.concatenate([np.zeros(len(term.columns)), term.leaf_weights[::-1]])
    for level in reversed(levels):
        weights[level] = weights[term.children[level]].sum(axis=1)
    sides = weights[term.children]
    totals = sides.sum(axis=1, keepdims=True)
    return np.asarray(np.divide(sides, totals, out=np.full(sides.shape, 0.5), where=totals > 0))


def _mean_sums(term: Trees, levels: list[Array], edge_shares: Floats) -> Floats:
    leaf_size = term.leaves.shape[1]
    means = np.vstack([np.zeros((len(term.columns), leaf_size)), term.leaves[::-1]])
    for level in reversed(levels):
        means[level] = (edge_shares[level, :, None] * means[term.children[level]]).sum(axis=1)
    sums = term.base.copy()
    np.add.at(sums, term.first_classes[:, None] + np.arange(leaf_size), means[term.roots])
    return sums


def _lay_out(term: Trees, n_columns: int, levels: list[Array], edge_shares: Floats) -> ShapLayout:
    heights = np.zeros(len(term.columns) + len(term.leaves), np.int32)
    for level in reversed(levels):
        heights[level] = 1 + heights[term.children[level]].max(axis=1)
    # n points are exact for a path that reads up to 2n columns.
    n_points = (np.minimum(heights[term.roots], n_columns) + 1) // 2
    points, point_weights = _gauss_points(n_points)

    def indices(values: Array) -> Array:
        return np.ascontiguousarray(values, np.int32)

    return ShapLayout(
        roots=indices(term.roots),
        first_classes=indices(term.first_classes),
        columns=indices(term.columns),
        thresholds=np.ascontiguousarray(term.thresholds),
        missing_goes_right=term.missing_goes_right.astype(np.uint8),
        children=indices(term.children),
        member_starts=indices(term.member_starts),
        members=indices(term.members),
        leaves=np.ascontiguousarray(term.leaves),
        edge_shares=np.ascontiguousarray(edge_shares),
        has_categories=np.isin(np.arange(n_columns), list(term.categories)).astype(np.uint8),
        n_points=indices(n_points),
        points=points,
        point_weights=point_weights,
        depth=len(levels),
        most_categories=max(map(len, term.categories.values()), default=0),
        n_classes=len(term.base),
    )


def _gauss_points(n_points: Array) -> tuple[Floats, Floats]:
    most = int(n_points.max(initial=1))
    points, weights = np.zeros((2, most + 1, most))
    for n in np.unique(n_points[n_points > 0]).tolist():
        points[n, :n], weights[n, :n] = leggauss(n)
    return (points + 1) / 2, weights / 2


def _coded(term: Trees, rows: Floats) -> Floats:
    """A copy with NaN for all that is missing, and a category as its position, or -1 for none."""
    coded = np.array(rows, np.float64, order="C")
    for j, (low, high) in term.missing_ranges.items():
        coded[(low <= coded[:, j]) & (coded[:, j] <= high), j] = np.nan
    for j, ranges in term.categories.items():
        values = coded[:, j]
        positions = ranges[:, 0].searchsorted(values, "right") - 1
        highs = np.append(ranges[:, 1], np.nan)[positions]
        coded[:, j] = np.where(np.isnan(values), np.nan, np.where(values <= highs, positions, -1))
    return coded
