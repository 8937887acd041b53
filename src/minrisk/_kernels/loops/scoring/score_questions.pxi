# Scores from tables of questions, on top of any plain tables.

cdef enum:
    SMALL_TABLES_AT_ONCE = 16  # tables, which then stay in the nearest cache for a whole run
    VECTOR_TABLES_AT_ONCE = 8
    MOST_SMALL_CLASSES = 4
    MOST_ROWS_ASKED_APART = 3  # so few take less time one by one than a tile does


@cython.final
cdef class QuestionScorer(LookupScorer):
    """Each of `readings` is a coder and a byte for each of its codes, the missing one included.

    `questions` is (n_tables, 6, 3), and `answers` has their cells, (n_tables, 64, n_classes).
    """

    cdef Py_ssize_t n_readings, n_asked, own_codes, own_values
    cdef Py_ssize_t first_class  # 1 if there are two, and the answers for the first are all 0
    cdef Py_ssize_t cell_size  # the classes from that one on, with any padding
    cdef int32_t* sources
    cdef uint8_t** bytes
    cdef const Question* questions
    # A few classes are added one by one, from small tables. More go side by side in the lanes.
    cdef const double* small_answers  # (cell_size, n_tables, CELLS), or NULL
    cdef const double* answers  # (n_tables, CELLS, cell_size), or else that cut into vectors
    cdef object arrays

    def __init__(self, Encoder encoder not None, list groups, cells, readings, questions, answers):
        cdef Py_ssize_t r
        LookupScorer.__init__(self, encoder, groups, cells)
        self.n_readings, self.n_asked = len(readings), len(questions)
        self.sources = self.arena.ints(self.n_readings)
        self.bytes = <uint8_t**>self.arena.take(self.n_readings * sizeof(uint8_t*))
        self.arrays = [np.array(by_code, np.uint8) for _, by_code in readings]
        for r, (source, _) in enumerate(readings):
            if not 0 <= source < encoder.n_coders:
                raise ValueError("a reading names a coder that does not exist")
            self.sources[r] = source
            self.bytes[r] = <uint8_t*>data_of(
                self.arrays[r], cnp.NPY_UINT8, encoder.coders[self.sources[r]].unseen_code + 1
            )
        self.arrays.append(np.array(questions, np.int32))
        self.questions = questions_of(self.arrays[self.n_readings], self.n_asked, self.n_readings)
        self.store_answers(answers)
        self.effort += self.n_asked * (1 + self.cell_size / 4.0) / 2 / self.n_columns
        # After the plain tables' scratch come a run's sums, and its line of bytes for each reading.
        self.most_tiles, self.own_values, self.own_codes = RUN_TILES, self.n_values, self.n_codes
        self.n_values += self.cell_size * RUN_TILES
        self.n_codes += self.n_readings

    cdef int store_answers(self, answers) except -1:
        self.first_class = self.n_classes == 2 and not answers[..., 0].any()
        self.cell_size, answers = self.n_classes - self.first_class, answers[..., self.first_class:]
        if self.cell_size == 1 or (WIDE_LANES == 8 and self.cell_size <= MOST_SMALL_CLASSES):
            self.small_answers = small_tables(self.arena, np.moveaxis(answers, 2, 0))
        else:
            self.cell_size = round_up(self.n_classes, WIDE_LANES)
            answers = np.pad(answers, [(0, 0), (0, 0), (0, self.cell_size - self.n_classes)])
            answers = answers.reshape(self.n_asked, CELLS, self.cell_size // WIDE_LANES, WIDE_LANES)
            answers = answers.swapaxes(1, 2)
        self.answers = self.arena.copy(answers, self.n_asked * CELLS * self.cell_size)
        return 0

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t first, size, n_rows = round_up(count, TILE)
        cdef uint8_t* lines = <uint8_t*>(work.codes + self.own_codes * TILE)
        cdef double* sums = work.values + self.own_values * TILE
        cdef bint loaded
        for first from 0 <= first < count by TILE:
            size = min(<Py_ssize_t>TILE, count - first)
            work.upcoming = rows.upcoming(start + first + TILE, TILE)
            loaded = (<Rows>rows).load_packed(start + first, size, NULL, work.values)
            if not self.score_loaded(
                <Rows>rows, start + first, size, loaded, work, scores + first * self.width
            ):
                return False
            self.read_tile(work.codes, lines + first)
        if count <= MOST_ROWS_ASKED_APART:
            for first in range(count):
                self.add_row(lines + first, RUN_ROWS, sums, scores + first, TILE)
            repeat_last_row(scores, self.n_classes, count)
            return True
        memset(sums, 0, self.cell_size * RUN_ROWS * sizeof(double))
        if self.small_answers:
            self.add_by_class(lines, n_rows, sums, scores)
        else:
            self.add_in_lanes(lines, n_rows, sums, scores)
        return True

    cdef void read_tile(self, const int32_t* codes, uint8_t* lines) noexcept nogil:
        cdef Py_ssize_t r, i
        cdef const int32_t* column
        cdef const uint8_t* by_code
        for r in range(self.n_readings):
            column, by_code = codes + self.sources[r] * TILE, self.bytes[r]
            for i in range(TILE):
                lines[r * RUN_ROWS + i] = by_code[column[i]]

    cdef Py_ssize_t ask(
        self, Py_ssize_t first, Py_ssize_t most, const uint8_t* lines, Py_ssize_t n_rows,
        uint8_t* cells,
    ) noexcept nogil:
        """Write a line of cells for each table from `first` on. Return how many, up to `most`."""
        cdef Py_ssize_t t, n_tables = min(most, self.n_asked - first)
        for t in range(n_tables):
            find_cells(
                self.questions + (first + t) * DEPTH, lines, RUN_ROWS, n_rows, cells + t * RUN_ROWS
            )
        return n_tables

    cdef void add_by_class(
        self, const uint8_t* lines, Py_ssize_t n_rows, double* sums, double* scores
    ) noexcept nogil:
        """`sums` is (cell_size, RUN_ROWS)."""
        cdef Py_ssize_t first, k, n_tables
        cdef uint8_t cells[SMALL_TABLES_AT_ONCE * RUN_ROWS]
        cdef const double* tables
        for first from 0 <= first < self.n_asked by SMALL_TABLES_AT_ONCE:
            n_tables = self.ask(first, SMALL_TABLES_AT_ONCE, lines, n_rows, cells)
            for k in range(self.cell_size):
                tables = self.small_answers + (k * self.n_asked + first) * CELLS
                add_cells(tables, n_tables, cells, 0, n_rows, sums + k * RUN_ROWS)
        for k in range(self.cell_size):
            self.add_to_tiles(sums + k * RUN_ROWS, 1, n_rows, self.first_class + k, scores)

    cdef void add_in_lanes(
        self, const uint8_t* lines, Py_ssize_t n_rows, double* sums, double* scores
    ) noexcept nogil:
        """`sums` is (cell_size / WIDE_LANES, RUN_ROWS, WIDE_LANES)."""
        cdef Py_ssize_t first, k, lane, n_tables, table_size = CELLS * self.cell_size
        cdef uint8_t cells[VECTOR_TABLES_AT_ONCE * RUN_ROWS]
        cdef const double* tables
        for first from 0 <= first < self.n_asked by VECTOR_TABLES_AT_ONCE:
            n_tables = self.ask(first, VECTOR_TABLES_AT_ONCE, lines, n_rows, cells)
            for k from 0 <= k < self.cell_size by WIDE_LANES:
                tables = self.answers + first * table_size + k * CELLS
                add_vectors(tables, table_size, n_tables, cells, n_rows, sums + k * RUN_ROWS)
        for k in range(self.n_classes):
            lane = k % WIDE_LANES
            self.add_to_tiles(sums + (k - lane) * RUN_ROWS + lane, WIDE_LANES, n_rows, k, scores)

    cdef inline void add_to_tiles(
        self, const double* sums, Py_ssize_t stride, Py_ssize_t n_rows, Py_ssize_t k, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t first, i
        for first from 0 <= first < n_rows by TILE:
            for i in range(TILE):
                scores[first * self.width + k * TILE + i] += sums[(first + i) * stride]

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t r
        cdef uint8_t* bytes = <uint8_t*>(work.codes + self.own_codes)
        if not LookupScorer.score_row(self, row, work, scores):
            return False
        for r in range(self.n_readings):
            bytes[r] = self.bytes[r][work.codes[self.sources[r]]]
        self.add_row(bytes, 1, work.values + self.own_values, scores, 1)
        return True

    cdef inline void add_row(
        self,
        const uint8_t* bytes,
        Py_ssize_t reading_stride,
        double* sums,
        double* scores,
        Py_ssize_t class_stride,
    ) noexcept nogil:
        """Add one row's answers to its scores. `sums` is room for one cell."""
        cdef Py_ssize_t t, k, cell, n_tables = self.n_asked, size = self.cell_size
        cdef const Question* questions = self.questions
        cdef const double* answers = self.answers
        cdef const double* first
        cdef double total = 0
        cdef double totals[MOST_SMALL_CLASSES]  # which stay in registers, as `sums` could not
        memset(sums, 0, size * sizeof(double))
        if size == 1:
            for t in range(n_tables):
                total += answers[t * CELLS + cell_of(questions + t * DEPTH, bytes, reading_stride)]
            sums[0] = total
        elif self.small_answers:
            for k in range(MOST_SMALL_CLASSES):
                totals[k] = 0
            for t in range(n_tables):
                cell = t * CELLS + cell_of(questions + t * DEPTH, bytes, reading_stride)
                for k in range(MOST_SMALL_CLASSES):
                    if k < size:
                        totals[k] += answers[cell * size + k]
            for k in range(MOST_SMALL_CLASSES):
                if k < size:
                    sums[k] = totals[k]
        else:
            for t in range(n_tables):
                cell = cell_of(questions + t * DEPTH, bytes, reading_stride)
                first = answers + t * CELLS * size + cell * WIDE_LANES
                # Read from `self` at each turn, or the compiler unrolls a loop of one or two turns.
                k = 0
                while k < self.cell_size:
                    w_store(sums + k, w_add(w_load(sums + k), w_load(first + k * CELLS)))
                    k += WIDE_LANES
        for k in range(self.first_class, self.n_classes):
            scores[k * class_stride] += sums[k - self.first_class]


cdef inline void add_vectors(
    const double* tables,
    Py_ssize_t table_size,
    Py_ssize_t n_tables,
    const uint8_t* cells,
    Py_ssize_t n_rows,
    double* sums,
) noexcept nogil:
    """Like `add_cells`, where each cell and each sum is a vector."""
    cdef Py_ssize_t i, t, r, cell
    cdef const double* table
    cdef wide totals[8]
    for i from 0 <= i < n_rows by 8:
        for r in range(8):
            totals[r] = w_load(sums + (i + r) * WIDE_LANES)
        for t in range(n_tables):
            table = tables + t * table_size
            for r in range(8):
                cell = cells[t * RUN_ROWS + i + r]
                totals[r] = w_add(totals[r], w_load(table + cell * WIDE_LANES))
        for r in range(8):
            w_store(sums + (i + r) * WIDE_LANES, totals[r])
