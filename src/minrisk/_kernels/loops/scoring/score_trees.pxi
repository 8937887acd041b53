# Scores from decision trees. However a leaf is found, a class adds its leaves in the same order.

from libc.math cimport exp

cdef enum:
    MOST_ROWS_APART = 8  # so few take less time one by one than a sweep does
    TREES_AT_ONCE = 16
    MANY_NODES = 50000
    MOST_RUNS = 8  # that share one visit to each tree, in a forest of many nodes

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

# The scratch memory of a run. Each array has RUN_ROWS columns.
cdef struct Run:
    Py_ssize_t count  # of its rows, rounded up to whole tiles
    int32_t* codes  # by slot
    uint8_t* lines
    double* sums  # by class


cdef inline double linked(double total, Link link) noexcept nogil:
    if link == LOG_ODDS_LINK:
        return min(total, 0.0) - log1p(exp(-fabs(total)))
    return log(total) if link == PROBABILITIES_LINK else total


cdef inline bint to_shares(double* sums, Py_ssize_t stride, Py_ssize_t n_classes) noexcept nogil:
    """Divide one row's sums by their total, or else return False."""
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(n_classes):
        total += sums[k * stride]
    if not 0 < total < INFINITY:
        return False
    for k in range(n_classes):
        sums[k * stride] /= total
    return True


cdef void* records_of(cnp.ndarray rows, Py_ssize_t record_size) except NULL:
    """The data of a matrix of int32, each row of which is one struct."""
    return data_of(rows, cnp.NPY_INT32, len(rows) * (record_size // 4))


@cython.final
cdef class TreeScorer(Scorer):
    """`layout` is a `TreeLayout`, which `lay_out` makes only of a term that it has checked.

    With `as_probabilities` the scores are the classes' shares of the sums, and no link applies.
    """

    cdef Encoder encoder
    cdef object layout
    cdef const int32_t** codes_by_bin
    cdef const Tree* trees
    cdef Forest forest
    cdef const Reading* readings
    cdef const SetTest* tests
    cdef const Step* steps
    cdef const double* leaves
    cdef const double* small_leaves  # (leaf_size, n_small, CELLS)
    cdef const double* base
    cdef Py_ssize_t n_trees, n_small, n_slots, n_readings, n_lines, leaf_size
    cdef Link link
    cdef bint refuses_missing

    def __init__(self, layout, Py_ssize_t n_columns, bint as_probabilities=False):
        cdef Py_ssize_t c
        self.prepare(n_columns, len(layout.base), layout.row_cycles / n_columns)
        self.layout, self.encoder = layout, Encoder(layout.codings, n_columns)
        if not self.encoder.n_coders:
            raise ValueError("trees need a coding, since even a leaf reads the first slot")
        self.codes_by_bin = <const int32_t**>self.arena.take(self.encoder.n_coders * sizeof(void*))
        for c in range(self.encoder.n_coders):
            self.codes_by_bin[c] = <int32_t*>data_of(
                layout.codes_by_bin[c], cnp.NPY_INT32, self.encoder.coders[c].n_codes + 1
            )
            # That short cut scales the edges, and the one just above 0 would underflow.
            self.encoder.coders[c].bins_by_step = NULL
        self.n_trees, self.n_slots = len(layout.trees) - 1, 2 * self.encoder.n_coders
        self.trees = <Tree*>records_of(layout.trees, sizeof(Tree))
        self.forest.nodes = <Node*>records_of(layout.nodes, sizeof(Node))
        self.forest.is_large = len(layout.nodes) > MANY_NODES
        if layout.sets is not None:
            self.forest.sets = <uint8_t*>data_of(layout.sets, cnp.NPY_UINT8, len(layout.sets))
        self.n_readings, self.n_lines = len(layout.readings), layout.n_lines
        self.readings = <Reading*>records_of(layout.readings, sizeof(Reading))
        self.tests = <SetTest*>records_of(layout.tests, sizeof(SetTest))
        self.steps = <Step*>records_of(layout.steps, sizeof(Step))
        self.leaves = doubles_of(layout.leaves, layout.leaves.size)
        self.leaf_size, self.n_small = layout.leaves.shape[1], layout.small_leaves.shape[1]
        self.small_leaves = small_tables(self.arena, layout.small_leaves)
        self.base = doubles_of(layout.base, self.n_classes)
        self.link = <Link><int>("scores", "log_odds", "probabilities").index(layout.link)
        if as_probabilities:
            self.link, self.gives_probabilities = SCORES_LINK, True
        self.refuses_missing = layout.refuses_missing
        cdef Py_ssize_t n_runs = MOST_RUNS if self.forest.is_large and layout.has_walks else 1
        self.most_tiles = n_runs * RUN_TILES
        self.n_values += self.most_tiles * self.n_classes
        self.n_codes = n_runs * (self.n_slots * RUN_TILES + self.n_lines)

    cdef inline Run run_at(self, Workspace* work, Py_ssize_t r, Py_ssize_t count) noexcept nogil:
        """The memory of run r of `count` rows. A line of bytes is as large as a tile's codes."""
        cdef Run run
        run.count = round_up(min(count - r * RUN_ROWS, <Py_ssize_t>RUN_ROWS), TILE)
        run.codes = work.codes + r * (self.n_slots * RUN_ROWS + self.n_lines * TILE)
        run.lines = <uint8_t*>(run.codes + self.n_slots * RUN_ROWS)
        run.sums = work.values + self.n_columns * TILE + r * self.n_classes * RUN_ROWS
        return run

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t first, size, r, n_runs = round_up(count, RUN_ROWS) // RUN_ROWS
        cdef Run runs[MOST_RUNS]
        cdef int32_t* codes
        for r in range(n_runs):
            runs[r] = self.run_at(work, r, count)
        for first from 0 <= first < count by TILE:
            size = min(<Py_ssize_t>TILE, count - first)
            codes = runs[first // RUN_ROWS].codes + first % RUN_ROWS
            if not self.encode(<Rows>rows, start + first, size, work.values, codes):
                return False
        if count <= MOST_ROWS_APART:
            for r in range(count):
                self.walk_row(runs[0].codes + r, RUN_ROWS, scores + r, TILE)
            repeat_last_row(scores, self.n_classes, count)
        else:
            for r in range(n_runs):
                self.begin_run(runs[r])
            self.add_trees(runs, n_runs)
            for r in range(n_runs):
                self.write_scores(runs[r], scores + r * RUN_ROWS * self.width)
        if self.gives_probabilities:
            for first from 0 <= first < count by TILE:
                for r in range(TILE):
                    if not to_shares(scores + first * self.width + r, TILE, self.n_classes):
                        return False
        return True

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t c, j
        cdef const Coder* coder
        cdef int32_t code
        if self.refuses_missing:
            for j in range(self.n_columns):
                if row[j] != row[j]:
                    return False
        for c in range(self.encoder.n_coders):
            coder = self.encoder.coders + c
            code = self.codes_by_bin[c][search_one(coder, row[coder.source])]
            work.codes[2 * c], work.codes[2 * c + 1] = code, code if code else LAST_CODE
        self.walk_row(work.codes, 1, scores, 1)
        return not self.gives_probabilities or to_shares(scores, 1, self.n_classes)

    cdef bint encode(
        self, Rows rows, Py_ssize_t start, Py_ssize_t count, double* tile, int32_t* codes
    ) noexcept nogil:
        """Write one tile's part of a run's codes. False for a missing cell that is refused."""
        cdef Py_ssize_t c, i
        cdef int32_t bins[TILE]
        cdef int32_t* slot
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
            slot = codes + 2 * c * RUN_ROWS
            for i in range(TILE):
                slot[i] = by_bin[bins[i]]
            for i in range(TILE):
                slot[RUN_ROWS + i] = slot[i] if slot[i] else LAST_CODE
        return True

    cdef inline void walk_row(
        self, const int32_t* codes, Py_ssize_t slot_stride, double* scores, Py_ssize_t class_stride
    ) noexcept nogil:
        """Score one row, by walking many trees of the same classes at once."""
        cdef Py_ssize_t k, t, n, first_class, first = 0
        cdef uint32_t places[RUN_ROWS]
        cdef int32_t found[RUN_ROWS]
        cdef double total
        for k in range(self.n_classes):
            scores[k * class_stride] = self.base[k]
        while first < self.n_trees:
            n, first_class = 0, self.trees[first].first_class
            while n < RUN_ROWS and self.trees[first + n].first_class == first_class:
                places[n] = self.trees[first + n].root
                n += 1
            walk(self.forest, codes, slot_stride, 0, n, places, found)
            for k in range(self.leaf_size):
                total = scores[(first_class + k) * class_stride]
                for t in range(n):
                    total += self.leaves[found[t] * self.leaf_size + k]
                scores[(first_class + k) * class_stride] = total
            first += n
        for k in range(self.n_classes):
            scores[k * class_stride] = linked(scores[k * class_stride], self.link)

    cdef void begin_run(self, Run run) noexcept nogil:
        """Make the lines of bytes from the codes, and start the sums."""
        cdef Py_ssize_t r, i, k
        cdef const int32_t* codes
        for r in range(self.n_readings):
            codes = run.codes + <Py_ssize_t>self.readings[r].slot * RUN_ROWS
            read_bytes(self.readings[r], codes, run.count, run.lines + r * RUN_ROWS)
        memset(run.lines + self.n_readings * RUN_ROWS, 0, RUN_ROWS)  # the empty set's answers
        for k in range(self.n_classes):
            for i in range(RUN_ROWS):
                run.sums[k * RUN_ROWS + i] = self.base[k]

    cdef void add_trees(self, const Run* runs, Py_ssize_t n_runs) noexcept nogil:
        cdef Py_ssize_t r, n, first = 0, n_small = 0
        cdef const Tree* tree
        while first < self.n_trees:
            tree, n = self.trees + first, 1
            if tree.method == SWEPT_SMALL:
                while n < TREES_AT_ONCE and are_alike(tree, tree + n):
                    n += 1
                for r in range(n_runs):
                    self.add_small(tree, n, n_small, runs[r])
                n_small += n
            elif tree.method == SWEPT:
                for r in range(n_runs):
                    self.add_swept(tree, runs[r])
            else:
                for r in range(n_runs):
                    self.add_walked(tree, runs[r])
            first += n

    cdef void sweep_tree(self, const Tree* tree, Run run, int8_t* found) noexcept nogil:
        cdef const Step* steps = self.steps + tree.first_step
        test_sets(self.tests + tree.first_test, tree[1].first_test - tree.first_test, run.lines)
        sweep(steps, tree[1].first_step - tree.first_step, run.lines, run.count, found)

    cdef void add_small(
        self, const Tree* trees, Py_ssize_t n_trees, Py_ssize_t first_table, Run run
    ) noexcept nogil:
        cdef Py_ssize_t k, t
        cdef int8_t found[TREES_AT_ONCE * RUN_ROWS]
        cdef const double* tables
        cdef double* sums
        for t in range(n_trees):
            self.sweep_tree(trees + t, run, found + t * RUN_ROWS)
        for k in range(self.leaf_size):
            tables = self.small_leaves + (k * self.n_small + first_table) * CELLS
            sums = run.sums + (trees.first_class + k) * RUN_ROWS
            add_cells(tables, n_trees, <uint8_t*>found, 128, run.count, sums)

    cdef void add_swept(self, const Tree* tree, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef int8_t bytes[RUN_ROWS]
        cdef int32_t found[RUN_ROWS]
        self.sweep_tree(tree, run, bytes)
        for i in range(run.count):
            found[i] = tree.first_leaf + bytes[i] + 128
        self.add_leaves(tree, found, run)

    cdef void add_walked(self, const Tree* tree, Run run) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint32_t places[RUN_ROWS]
        cdef int32_t found[RUN_ROWS]
        for i in range(run.count):
            places[i] = tree.root
        walk(self.forest, run.codes, RUN_ROWS, 1, run.count, places, found)
        self.add_leaves(tree, found, run)

    cdef void add_leaves(self, const Tree* tree, const int32_t* found, Run run) noexcept nogil:
        cdef Py_ssize_t i, k, leaf_size = self.leaf_size
        cdef double* sums
        for k in range(leaf_size):
            sums = run.sums + (tree.first_class + k) * RUN_ROWS
            for i in range(run.count):
                sums[i] += self.leaves[found[i] * leaf_size + k]

    cdef void write_scores(self, Run run, double* scores) noexcept nogil:
        """Apply the link, and cut the run into tiles."""
        cdef Py_ssize_t first, i, k
        cdef double* column
        for first from 0 <= first < run.count by TILE:
            for k in range(self.n_classes):
                column = scores + first * self.width + k * TILE
                for i in range(TILE):
                    column[i] = linked(run.sums[k * RUN_ROWS + first + i], self.link)


cdef inline bint are_alike(const Tree* tree, const Tree* other) noexcept nogil:
    return tree.method == other.method and tree.first_class == other.first_class
