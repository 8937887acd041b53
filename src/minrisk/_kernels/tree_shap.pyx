"""Shapley's values of trees, where an unknown column sends a row both ways as in training.

Take one leaf. For a column on its path, let `share` be the part of the training weight that its
splits let through, and `passes` be 1 if they let the row through, and else 0. The column's factor
is share × (1 - t) + passes × t. Its value from that leaf is the integral, for t from 0 to 1, of

    leaf × the product of all the factors × (passes - share) / the column's own factor.

That is a polynomial, so a few of Gauss's points give it exactly. One pass over a tree takes the
products down and brings their sums up. Each step works on a block of rows, so its divisions are
shared, and its loops have no branch.
"""

import numpy as np

cimport cython
from libc.math cimport isnan
from libc.stdint cimport int32_t, uint8_t

cdef enum:
    BLOCK = 48  # rows


# What going down one edge does at one point: to the product, and to the credit of its column.
cdef struct Effect:
    double factor_if_passes, factor_if_leaves, factor_if_gone
    double credit_if_passes, credit_if_leaves


# A node on the path from the root. `shadowed` is the level of the last edge above on its column.
cdef struct Level:
    int32_t node, next_side, column, shadowed
    double edge_share, share


cdef inline Effect effect_at(double t, Level* level, double share_above) noexcept nogil:
    """For a row that still passes, one that leaves the path here, and one that left it above."""
    cdef double above = share_above * (1 - t) + t, below = level.share * (1 - t) + t
    cdef double credit_above = (1 - share_above) / above
    return Effect(
        factor_if_passes=below / above,
        factor_if_leaves=level.share * (1 - t) / above,
        factor_if_gone=level.edge_share,
        credit_if_passes=(1 - level.share) / below - credit_above,
        credit_if_leaves=-1 / (1 - t) - credit_above,
    )


@cython.final
cdef class Walk:
    """The memory for taking blocks of rows through the trees of a checked `ShapLayout`."""

    cdef const int32_t[::1] roots, first_classes, columns, member_starts, members, n_points
    cdef const int32_t[:, ::1] children
    cdef const double[::1] thresholds
    cdef const uint8_t[::1] missing_goes_right, has_categories
    cdef const double[:, ::1] edge_shares, leaves, points, point_weights

    cdef Level[::1] path
    cdef int32_t[::1] last_level  # by column: its lowest edge on the path, or 0
    cdef uint8_t[::1] is_member  # by category, from the second entry on
    cdef double[:, ::1] values  # (column, row)
    cdef double[:, ::1] goes_right, passes  # (level, row), as 0 or 1
    cdef double[:, :, ::1] products  # (level, point, row)
    cdef double[:, :, :, ::1] sums  # (level, class of a leaf, point, row)
    cdef double[:, :, ::1] credits  # (column, class, row)
    cdef Effect[:, ::1] effects  # (level, point)
    cdef Py_ssize_t n_rows, tree

    def __cinit__(self, layout):
        self.roots, self.first_classes = layout.roots, layout.first_classes
        self.columns, self.thresholds = layout.columns, layout.thresholds
        self.children, self.edge_shares = layout.children, layout.edge_shares
        self.member_starts, self.members = layout.member_starts, layout.members
        self.missing_goes_right, self.leaves = layout.missing_goes_right, layout.leaves
        self.has_categories, self.n_points = layout.has_categories, layout.n_points
        self.points, self.point_weights = layout.points, layout.point_weights

        n_levels, n_columns = layout.depth + 1, len(layout.has_categories)
        most_points, leaf_size = layout.points.shape[1], layout.leaves.shape[1]
        level = [(name, np.int32) for name in ("node", "next_side", "column", "shadowed")]
        self.path = np.zeros(n_levels, [*level, ("edge_share", float), ("share", float)])
        self.effects = np.zeros((n_levels, most_points), "f8,f8,f8,f8,f8")
        self.last_level = np.zeros(n_columns, np.int32)
        self.is_member = np.zeros(layout.most_categories + 1, np.uint8)
        self.values = np.zeros((n_columns, BLOCK))
        self.goes_right, self.passes = np.ones((2, n_levels, BLOCK))
        self.products = np.ones((n_levels, most_points, BLOCK))
        self.sums = np.zeros((n_levels, leaf_size, most_points, BLOCK))
        self.credits = np.zeros((n_columns, layout.n_classes, BLOCK))
        self.path[0].share = 1

    def run(self, const double[:, ::1] rows, double[:, :, ::1] out):
        """Write the values of `rows` to `out`, which is (rows, columns, classes)."""
        cdef Py_ssize_t start = 0, n_columns = self.values.shape[0]
        fits = rows.shape[1] == out.shape[1] == n_columns and rows.shape[0] == out.shape[0]
        if not fits or out.shape[2] != self.credits.shape[1]:
            raise ValueError("the rows do not fit the trees")
        with nogil:
            while start < rows.shape[0]:
                self.n_rows = min(BLOCK, rows.shape[0] - start)
                self.run_block(&rows[start, 0], &out[start, 0, 0])
                start += BLOCK

    cdef void run_block(self, const double* rows, double* out) noexcept nogil:
        cdef Py_ssize_t i, j, k, tree
        cdef Py_ssize_t n_columns = self.credits.shape[0], n_classes = self.credits.shape[1]
        for i in range(self.n_rows):
            for j in range(n_columns):
                self.values[j, i] = rows[i * n_columns + j]
        for tree in range(self.roots.shape[0]):
            self.tree = tree
            self.walk_tree()
        for i in range(self.n_rows):
            for j in range(n_columns):
                for k in range(n_classes):
                    out[(i * n_columns + j) * n_classes + k] = self.credits[j, k, i]
                    self.credits[j, k, i] = 0

    cdef void walk_tree(self) noexcept nogil:
        """Depth first, with a stack of its own, since a tree may be thousands of splits deep."""
        cdef int32_t depth = 0
        cdef Level* level
        self.path[0].node, self.path[0].next_side = self.roots[self.tree], 0
        while depth >= 0:
            level = &self.path[depth]
            if level.node >= 0 and level.next_side < 2:
                if level.next_side == 0:
                    self.route(level.node, &self.goes_right[depth, 0])
                depth += 1
                self.descend(depth, level.node, level.next_side)
                level.next_side += 1
                continue
            if depth > 0:
                self.ascend(depth)
            depth -= 1

    cdef void route(self, int32_t split, double* goes_right) noexcept nogil:
        cdef Py_ssize_t i, column = self.columns[split]
        cdef const double* values = &self.values[column, 0]
        cdef double threshold = self.thresholds[split], if_missing = self.missing_goes_right[split]
        if not self.has_categories[column]:
            for i in range(self.n_rows):
                goes_right[i] = if_missing if isnan(values[i]) else <double>(values[i] > threshold)
            return
        self.mark_members(split, 1)
        for i in range(self.n_rows):
            goes_right[i] = if_missing if isnan(values[i]) else self.is_member[<int>values[i] + 1]
        self.mark_members(split, 0)

    cdef void mark_members(self, int32_t split, uint8_t mark) noexcept nogil:
        cdef Py_ssize_t m
        for m in range(self.member_starts[split], self.member_starts[split + 1]):
            self.is_member[self.members[m] + 1] = mark

    cdef void descend(self, int32_t depth, int32_t split, int32_t side) noexcept nogil:
        """Go down one edge to `depth`, and put its column's new factor in the products."""
        cdef Level* level = &self.path[depth]
        level.node, level.next_side = self.children[split, side], 0
        level.column, level.edge_share = self.columns[split], self.edge_shares[split, side]
        level.shadowed = self.last_level[level.column]
        self.last_level[level.column] = depth
        cdef double share_above = self.path[level.shadowed].share
        level.share = share_above * level.edge_share

        cdef Py_ssize_t i, q, n_rows = self.n_rows, n_points = self.n_points[self.tree]
        cdef const double* passed = &self.passes[level.shadowed, 0]
        cdef const double* goes_right = &self.goes_right[depth - 1, 0]
        cdef double* passes = &self.passes[depth, 0]
        for i in range(n_rows):
            passes[i] = passed[i] * (1 - side + (2 * side - 1) * goes_right[i])

        cdef Effect effect
        cdef const double* above
        cdef double* below
        for q in range(n_points):
            effect = effect_at(self.points[n_points, q], level, share_above)
            self.effects[depth, q] = effect
            above, below = &self.products[depth - 1, q, 0], &self.products[depth, q, 0]
            for i in range(n_rows):
                below[i] = above[i] * (
                    passes[i] * effect.factor_if_passes
                    + (passed[i] - passes[i]) * effect.factor_if_leaves
                    + (1 - passed[i]) * effect.factor_if_gone
                )

    cdef void ascend(self, int32_t depth) noexcept nogil:
        """Credit the edge's column with the leaves below it, and add those to the parent's."""
        cdef Level* level = &self.path[depth]
        cdef Py_ssize_t i, k, q, n_rows = self.n_rows, n_points = self.n_points[self.tree]
        cdef const double* passed = &self.passes[level.shadowed, 0]
        cdef const double* passes = &self.passes[depth, 0]
        cdef const double* below
        cdef double* above
        cdef double* credits
        cdef double scale, if_passes, if_leaves
        cdef bint is_leaf = level.node < 0, is_left = self.path[depth - 1].next_side == 1
        for k in range(self.leaves.shape[1]):
            credits = &self.credits[level.column, self.first_classes[self.tree] + k, 0]
            scale = self.leaves[~level.node, k] if is_leaf else 1
            for q in range(n_points):
                below = &self.products[depth, q, 0] if is_leaf else &self.sums[depth, k, q, 0]
                above = &self.sums[depth - 1, k, q, 0]
                if_passes = if_leaves = scale * self.point_weights[n_points, q]
                if_passes *= self.effects[depth, q].credit_if_passes
                if_leaves *= self.effects[depth, q].credit_if_leaves
                for i in range(n_rows):
                    credits[i] += below[i] * (
                        passes[i] * if_passes + (passed[i] - passes[i]) * if_leaves
                    )
                if is_left:
                    for i in range(n_rows):
                        above[i] = scale * below[i]
                else:
                    for i in range(n_rows):
                        above[i] += scale * below[i]
        self.last_level[level.column] = level.shadowed
