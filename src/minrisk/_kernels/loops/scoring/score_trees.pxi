# Scores from decision trees. However a leaf is found, a class adds its leaves in the same order.

from libc.math cimport exp

cdef enum:
    FEW_ROWS = 8  # these take less time one by one than a sweep does
    TREES_AT_ONCE = 16

# Rough cycles for one row, in a sweep: of a split, and of a test of a set.
SPLIT_CYCLES = 1.0 / min(<int>BYTE_LANES, 32)
SHUFFLE_CYCLES = SPLIT_CYCLES * SHUFFLE_EFFORT

include "walk_trees.pxi"
include "sweep_trees.pxi"

cdef enum Link:
    SCORES_LINK, LOG_ODDS_LINK, PROBABILITIES_LINK

cdef enum Method:
    WALKED
    SWEPT
    SWEPT_SMALL  # and its leaves are also in small tables, one for each of its classes

# A tree's steps and tests end where those of the next begin. One that is walked has none.
cdef struct Tree:
    int32_t root, first_class, first_leaf, first_step, first_test, method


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
    cdef const double* small_leaves  # (leaf_size, n_small, CELLS)
    cdef const double* base
    cdef Py_ssize_t n_trees, n_small, n_readings, leaf_size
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
        self.leaf_size, self.n_small = layout.leaves.shape[1], layout.small_leaves.shape[1]
        self.small_leaves = small_tables(self.arena, layout.small_leaves)
        self.base = doubles_of(layout.base, self.n_classes)
        self.link = <Link><int>("scores", "log_odds", "probabilities").index(layout.link)
        self.refuses_missing = layout.refuses_missing
        # A run's sums follow a tile's values, and its lines of bytes follow its codes.
        self.most_tiles = RUN_TILES
        self.n_values += self.n_classes * RUN_TILES
        self.n_codes = self.encoder.n_coders * RUN_TILES + layout.n_lines

    cdef bint score_tile(
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double* sums = work.values + self.n_columns * TILE
        for i from 0 <= i < count by TILE:
            if not self.encode(
                <Rows>rows, start + i, min(<Py_ssize_t>TILE, count - i), work.values, work.codes + i
            ):
                return False
        if count > FEW_ROWS:
            self.add_trees(work.codes, round_up(count, TILE), sums)
            self.write_scores(sums, round_up(count, TILE), scores)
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
        cdef Py_ssize_t k, t, stop, last, first_class, first = 0
        cdef int32_t places[RUN_ROWS]
        cdef double total
        cdef double* sums
        for k in range(self.n_classes):
            scores[k * class_stride] = self.base[k]
        while first < self.n_trees:
            first_class = self.trees[first].first_class
            stop, last = first, min(first + RUN_ROWS, self.n_trees)
            while stop < last and self.trees[stop].first_class == first_class:
                places[stop - first] = self.trees[stop].root
                stop += 1
            walk(self.nodes, codes, coder_stride, 0, stop - first, places)
            sums = scores + first_class * class_stride
            for k in range(self.leaf_size):
                total = sums[k * class_stride]
                for t in range(stop - first):
                    total += self.leaves[~places[t] * self.leaf_size + k]
                sums[k * class_stride] = total
            first = stop
        for k in range(self.n_classes):
            scores[k * class_stride] = linked(scores[k * class_stride], self.link)

    cdef void add_trees(self, int32_t* codes, Py_ssize_t count, double* sums) noexcept nogil:
        """Fill `sums`, (n_classes, RUN_ROWS), for `count` rows that are whole tiles."""
        cdef Py_ssize_t r, i, k, n_added, position = 0, n_small = 0
        cdef uint8_t* lines = <uint8_t*>(codes + self.encoder.n_coders * RUN_ROWS)
        cdef const int32_t* column
        cdef const Tree* tree
        cdef double* own
        for r in range(self.n_readings):
            column = codes + <Py_ssize_t>self.readings[r].coder * RUN_ROWS
            read_bytes(self.readings[r], column, count, lines + r * RUN_ROWS)
        memset(lines + self.n_readings * RUN_ROWS, 0, RUN_ROWS)  # the answers of the empty set
        for k in range(self.n_classes):
            for i in range(RUN_ROWS):
                sums[k * RUN_ROWS + i] = self.base[k]
        while position < self.n_trees:
            tree, n_added = self.trees + position, 1
            own = sums + <Py_ssize_t>tree.first_class * RUN_ROWS
            if tree.method == SWEPT_SMALL:
                n_added = self.add_small(tree, n_small, lines, count, own)
                n_small += n_added
            elif tree.method == SWEPT:
                self.add_swept(tree, lines, count, own)
            else:
                self.add_walked(tree, codes, count, own)
            position += n_added

    cdef void sweep_tree(
        self, const Tree* tree, uint8_t* lines, Py_ssize_t count, int8_t* found
    ) noexcept nogil:
        cdef const Step* steps = self.steps + tree.first_step
        test_sets(self.tests + tree.first_test, tree[1].first_test - tree.first_test, lines)
        sweep(steps, tree[1].first_step - tree.first_step, lines, count, found)

    cdef Py_ssize_t add_small(
        self, const Tree* tree, Py_ssize_t n_earlier, uint8_t* lines, Py_ssize_t count, double* sums
    ) noexcept nogil:
        """Add this small tree and some like it that follow, and return how many that makes."""
        cdef Py_ssize_t k, n = 0
        cdef int8_t found[TREES_AT_ONCE * RUN_ROWS]
        cdef const double* tables
        while n < TREES_AT_ONCE and tree[n].method == SWEPT_SMALL:
            if tree[n].first_class != tree.first_class:
                break
            self.sweep_tree(tree + n, lines, count, found + n * RUN_ROWS)
            n += 1
        for k in range(self.leaf_size):
            tables = self.small_leaves + (k * self.n_small + n_earlier) * CELLS
            add_cells(tables, n, <uint8_t*>found, 128, count, sums + k * RUN_ROWS)
        return n

    cdef void add_swept(
        self, const Tree* tree, uint8_t* lines, Py_ssize_t count, double* sums
    ) noexcept nogil:
        cdef Py_ssize_t k
        cdef int8_t found[RUN_ROWS]
        cdef const double* leaves = self.leaves + tree.first_leaf * self.leaf_size
        self.sweep_tree(tree, lines, count, found)
        for k in range(self.leaf_size):
            add_leaves(leaves + k, self.leaf_size, found, count, sums + k * RUN_ROWS)

    cdef void add_walked(
        self, const Tree* tree, const int32_t* codes, Py_ssize_t count, double* sums
    ) noexcept nogil:
        cdef Py_ssize_t i, k, leaf_size = self.leaf_size
        cdef int32_t places[RUN_ROWS]
        for i in range(count):
            places[i] = tree.root
        walk(self.nodes, codes, RUN_ROWS, 1, count, places)
        for k in range(leaf_size):
            for i in range(count):
                sums[k * RUN_ROWS + i] += self.leaves[~places[i] * leaf_size + k]

    cdef void write_scores(
        self, const double* sums, Py_ssize_t count, double* scores
    ) noexcept nogil:
        """Apply the link, and cut the run into tiles."""
        cdef Py_ssize_t first, i, k
        cdef double* column
        for first from 0 <= first < count by TILE:
            for k in range(self.n_classes):
                column = scores + first * self.width + k * TILE
                for i in range(TILE):
                    column[i] = linked(sums[k * RUN_ROWS + first + i], self.link)


cdef void* records_of(cnp.ndarray rows, Py_ssize_t record_size) except NULL:
    """The data of a matrix of int32, each row of which is one struct."""
    return data_of(rows, cnp.NPY_INT32, len(rows) * (record_size // 4))
