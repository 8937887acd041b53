# Scores from decision trees. However a leaf is found, a class adds its leaves in the same order.

from libc.math cimport exp

cdef enum:
    RUN_TILES = 4
    RUN_ROWS = RUN_TILES * TILE  # scored at once; they fill whole vectors of bytes
    FEW_ROWS = 8  # these take less time one by one than a sweep does
    TREES_AT_ONCE = 16

TREE_RUN_ROWS = RUN_ROWS
# Rough cycles for one row, in a sweep: of a split, and of a test of a set.
SPLIT_CYCLES = 1.0 / min(<int>BYTE_LANES, 32)
SHUFFLE_CYCLES = SPLIT_CYCLES * SHUFFLE_EFFORT

include "walk_trees.pxi"
include "sweep_trees.pxi"

cdef enum Link:
    SCORES_LINK, LOG_ODDS_LINK, PROBABILITIES_LINK

# A tree's steps and tests end where those of the next begin. One that is walked has none.
cdef struct Tree:
    int32_t root, first_class, first_leaf, first_step, first_test, is_swept


cdef inline double linked(double total, Link link) noexcept nogil:
    if link == LOG_ODDS_LINK:
        return min(total, 0.0) - log1p(exp(-fabs(total)))
    return log(total) if link == PROBABILITIES_LINK else total


@cython.final
cdef class TreeScorer(Scorer):
    """`layout` is a `TreeLayout`, which `lay_out` makes only of a term that it has checked."""

    cdef Encoder encoder
    cdef object layout
    cdef const int32_t** codes_by_bin
    cdef const Tree* trees
    cdef Nodes nodes
    cdef const Reading* readings
    cdef const SetTest* tests
    cdef const Step* steps
    cdef const double* leaves
    cdef const double* base
    cdef Py_ssize_t n_trees, n_readings, leaf_size
    cdef Link link
    cdef bint refuses_missing

    def __init__(self, layout, Py_ssize_t n_columns):
        cdef Py_ssize_t c
        self.prepare(n_columns, len(layout.base), layout.row_cycles / n_columns)
        self.layout, self.encoder = layout, Encoder(layout.codings, n_columns)
        self.codes_by_bin = <const int32_t**>self.arena.take(self.encoder.n_coders * sizeof(void*))
        for c in range(self.encoder.n_coders):
            self.codes_by_bin[c] = <int32_t*>data_of(
                layout.codes_by_bin[c], cnp.NPY_INT32, self.encoder.coders[c].n_codes + 1
            )
            # That short cut scales the edges, and the one just above 0 would underflow.
            self.encoder.coders[c].bins_by_step = NULL
        self.n_trees, self.n_readings = len(layout.trees) - 1, len(layout.readings)
        self.trees = <Tree*>records_of(layout.trees, sizeof(Tree))
        self.nodes.splits = <Node*>records_of(layout.nodes, sizeof(Node))
        self.nodes.n_numeric = layout.n_numeric
        if layout.n_numeric < self.encoder.n_coders:
            self.nodes.sets = <uint8_t*>data_of(layout.sets, cnp.NPY_UINT8, len(layout.sets))
        self.readings = <Reading*>records_of(layout.readings, sizeof(Reading))
        self.tests = <SetTest*>records_of(layout.tests, sizeof(SetTest))
        self.steps = <Step*>records_of(layout.steps, sizeof(Step))
        self.leaves = doubles_of(layout.leaves, layout.leaves.size)
        self.leaf_size = layout.leaves.shape[1]
        self.base = doubles_of(layout.base, self.n_classes)
        self.link = <Link><int>("scores", "log_odds", "probabilities").index(layout.link)
        self.refuses_missing = layout.refuses_missing
        # A run's codes, then its lines of bytes, each as large as one code for a tile.
        self.most_tiles = RUN_TILES
        self.n_codes = self.encoder.n_coders * RUN_TILES + layout.n_lines

    cdef bint score_tile(
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        for i from 0 <= i < count by TILE:
            if not self.encode(
                <Rows>rows, start + i, min(<Py_ssize_t>TILE, count - i), work.values, work.codes + i
            ):
                return False
        if count > FEW_ROWS:
            self.score_run(work.codes, round_up(count, TILE), scores)
            return True
        for i in range(count):
            self.score_codes(work.codes + i, RUN_ROWS, scores + i, TILE)
        for k in range(self.n_classes):  # a short tile repeats its last row
            for i in range(count, TILE):
                scores[k * TILE + i] = scores[k * TILE + count - 1]
        return True

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t c, j
        cdef const Coder* coder
        if self.refuses_missing:
            for j in range(self.n_columns):
                if row[j] != row[j]:
                    return False
        for c in range(self.encoder.n_coders):
            coder = self.encoder.coders + c
            work.codes[c] = self.codes_by_bin[c][search_one(coder, row[coder.source])]
        self.score_codes(work.codes, 1, scores, 1)
        return True

    cdef bint encode(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, double* tile, int32_t* codes
    ) noexcept nogil:
        """Write one tile's part of a run's codes. False for a missing cell that is refused."""
        cdef Py_ssize_t c, i
        cdef int32_t bins[TILE]
        cdef const Coder* coder
        cdef const int32_t* by_bin
        cdef bint loaded = True
        if self.refuses_missing:
            rows.load(start, count, NULL, tile)
            if not all_within(tile, self.n_columns * TILE, -INFINITY, INFINITY):
                return False
        else:
            loaded = rows.load_packed(start, count, NULL, tile)
        for c in range(self.encoder.n_coders):
            coder, by_bin = self.encoder.coders + c, self.codes_by_bin[c]
            if not loaded:
                rows.load_one(coder.source, start, count, NULL, tile)
            search(coder, tile + coder.source * TILE, bins)
            for i in range(TILE):
                codes[c * RUN_ROWS + i] = by_bin[bins[i]]
        return True

    cdef void score_codes(
        self, const int32_t* codes, Py_ssize_t coder_stride, double* scores, Py_ssize_t class_stride
    ) noexcept nogil:
        """Score one row, by walking many of its trees at once."""
        cdef Py_ssize_t k, t, first = 0, stop
        cdef int32_t places[RUN_ROWS]
        cdef double total
        cdef double* sums
        for k in range(self.n_classes):
            scores[k * class_stride] = self.base[k]
        while first < self.n_trees:
            stop = first
            while stop < min(first + RUN_ROWS, self.n_trees) and self.shares_classes(first, stop):
                places[stop - first] = self.trees[stop].root
                stop += 1
            walk(self.nodes, codes, coder_stride, 0, stop - first, places)
            sums = scores + self.trees[first].first_class * class_stride
            for k in range(self.leaf_size):
                total = sums[k * class_stride]
                for t in range(stop - first):
                    total += self.leaves[~places[t] * self.leaf_size + k]
                sums[k * class_stride] = total
            first = stop
        for k in range(self.n_classes):
            scores[k * class_stride] = linked(scores[k * class_stride], self.link)

    cdef inline bint shares_classes(self, Py_ssize_t tree, Py_ssize_t other) noexcept nogil:
        return self.trees[tree].first_class == self.trees[other].first_class

    cdef void score_run(self, int32_t* codes, Py_ssize_t count, double* scores) noexcept nogil:
        """Score `count` rows, which are whole tiles."""
        cdef Py_ssize_t r, i, k, first, tree = 0
        cdef uint8_t* lines = <uint8_t*>(codes + self.encoder.n_coders * RUN_ROWS)
        cdef double* sums
        for r in range(self.n_readings):
            read_bytes(
                self.readings[r], codes + <Py_ssize_t>self.readings[r].coder * RUN_ROWS, count,
                lines + r * RUN_ROWS,
            )
        memset(lines + self.n_readings * RUN_ROWS, 0, RUN_ROWS)  # the answers of the empty set
        for first from 0 <= first < count by TILE:
            for k in range(self.n_classes):
                sums = scores + first * self.width + k * TILE
                for i in range(TILE):
                    sums[i] = self.base[k]
        while tree < self.n_trees:
            if self.trees[tree].is_swept:
                tree = self.add_swept(tree, lines, count, scores)
            else:
                self.add_walked(self.trees + tree, codes, count, scores)
                tree += 1
        if self.link == SCORES_LINK:
            return
        for first from 0 <= first < count by TILE:
            sums = scores + first * self.width
            for i in range(self.n_classes * TILE):
                sums[i] = linked(sums[i], self.link)

    cdef Py_ssize_t add_swept(
        self, Py_ssize_t first, uint8_t* lines, Py_ssize_t count, double* scores
    ) noexcept nogil:
        """Add tree `first` and some like it that follow. Return the first tree not added."""
        cdef Py_ssize_t i, k, t, n = 0
        cdef int8_t found[TREES_AT_ONCE * RUN_ROWS]
        cdef const double* tables[TREES_AT_ONCE]
        cdef const Tree* tree = self.trees + first
        cdef double* sums
        while n < TREES_AT_ONCE and tree.is_swept and self.shares_classes(first, first + n):
            test_sets(self.tests + tree.first_test, tree[1].first_test - tree.first_test, lines)
            sweep(
                self.steps + tree.first_step, tree[1].first_step - tree.first_step, lines, count,
                found + n * RUN_ROWS,
            )
            tables[n] = self.leaves + tree.first_leaf * self.leaf_size
            n, tree = n + 1, tree + 1
        for k in range(self.leaf_size):
            for i from 0 <= i < count by TILE:
                sums = scores + i * self.width + (self.trees[first].first_class + k) * TILE
                if self.leaf_size == 1:  # apart, so that the compiler drops the product
                    add_leaves(tables, 1, found + i, n, sums)
                else:
                    add_leaves(tables, self.leaf_size, found + i, n, sums)
            for t in range(n):
                tables[t] += 1
        return first + n

    cdef void add_walked(
        self, const Tree* tree, const int32_t* codes, Py_ssize_t count, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t first, i, k, leaf_size = self.leaf_size
        cdef int32_t places[RUN_ROWS]
        cdef double* sums
        for i in range(count):
            places[i] = tree.root
        walk(self.nodes, codes, RUN_ROWS, 1, count, places)
        for first from 0 <= first < count by TILE:
            for k in range(leaf_size):
                sums = scores + first * self.width + (tree.first_class + k) * TILE
                for i in range(TILE):
                    sums[i] += self.leaves[~places[first + i] * leaf_size + k]


cdef void* records_of(cnp.ndarray rows, Py_ssize_t record_size) except NULL:
    """The data of a matrix of int32, each row of which is one struct."""
    return data_of(rows, cnp.NPY_INT32, len(rows) * (record_size // 4))
