# Scores from tables of questions, on top of any plain tables.

cdef enum:
    SMALL_TABLES_AT_ONCE = 16  # tables, which then stay in the nearest cache for a whole run
    VECTOR_TABLES_AT_ONCE = 8


@cython.final
cdef class QuestionScorer(LookupScorer):
    """Each of `readings` is a coder and a byte for each of its codes, the missing one included.

    `questions` is (n_tables, 6, 3), and `answers` has their cells, (n_tables, 64, n_classes).
    """

    cdef Py_ssize_t n_readings, n_asked, own_codes, own_values
    cdef int32_t* sources
    cdef uint8_t** bytes
    cdef const Question* questions
    cdef const double* answers  # (n_tables, width / LANES, CELLS, LANES), or (n_tables, CELLS)
    cdef const double* odds  # the latter as small tables, if only the second of two classes scores
    cdef object arrays

    def __init__(self, Encoder encoder not None, list groups, cells, readings, questions, answers):
        cdef Py_ssize_t r, n_cells = len(questions) * CELLS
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
        if self.n_classes == 2 and not answers[..., 0].any():
            self.answers = self.arena.copy(answers[..., 1], n_cells)
            self.odds = small_tables(self.arena, answers[..., 1])
        else:
            padded = np.pad(answers, [(0, 0), (0, 0), (0, self.width - self.n_classes)])
            by_vector = padded.reshape(self.n_asked, CELLS, self.width // LANES, LANES)
            self.answers = self.arena.copy(by_vector.swapaxes(1, 2), n_cells * self.width)
        self.effort += self.n_asked * self.width / 4.0 / self.n_columns
        # After the plain tables' scratch come a run's sums, and its line of bytes for each reading.
        self.most_tiles, self.own_values, self.own_codes = RUN_TILES, self.n_values, self.n_codes
        self.n_values += self.width * RUN_TILES
        self.n_codes += self.n_readings

    cdef bint score_tile(
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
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
        if self.odds:
            self.add_odds(lines, n_rows, sums, scores)
        else:
            self.add_classes(lines, n_rows, sums, scores)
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

    cdef void add_odds(
        self, const uint8_t* lines, Py_ssize_t n_rows, double* sums, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t first, i, n_tables
        cdef uint8_t cells[SMALL_TABLES_AT_ONCE * RUN_ROWS]
        memset(sums, 0, RUN_ROWS * sizeof(double))
        for first from 0 <= first < self.n_asked by SMALL_TABLES_AT_ONCE:
            n_tables = self.ask(first, SMALL_TABLES_AT_ONCE, lines, n_rows, cells)
            add_cells(self.odds + first * CELLS, n_tables, cells, 0, n_rows, sums)
        for first from 0 <= first < n_rows by TILE:
            for i in range(TILE):
                scores[first * self.width + TILE + i] += sums[first + i]

    cdef void add_classes(
        self, const uint8_t* lines, Py_ssize_t n_rows, double* sums, double* scores
    ) noexcept nogil:
        """The classes are in the lanes, so `sums` is (width / LANES, n_rows, LANES)."""
        cdef Py_ssize_t first, i, k, n_tables, table_size = CELLS * self.width
        cdef uint8_t cells[VECTOR_TABLES_AT_ONCE * RUN_ROWS]
        cdef const double* own
        memset(sums, 0, self.width * n_rows * sizeof(double))
        for first from 0 <= first < self.n_asked by VECTOR_TABLES_AT_ONCE:
            n_tables = self.ask(first, VECTOR_TABLES_AT_ONCE, lines, n_rows, cells)
            for k from 0 <= k < self.n_classes by LANES:
                own = self.answers + first * table_size + k * CELLS
                add_vectors(own, table_size, n_tables, cells, n_rows, sums + k * n_rows)
        for k in range(self.n_classes):
            own = sums + (k - k % LANES) * n_rows + k % LANES
            for first from 0 <= first < n_rows by TILE:
                for i in range(TILE):
                    scores[first * self.width + k * TILE + i] += own[(first + i) * LANES]

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t r, t, d, k, cell
        cdef const Question* asked
        cdef const double* table
        cdef uint8_t* bytes = <uint8_t*>(work.codes + self.own_codes)
        cdef double* sums = work.values + self.own_values
        cdef double log_odds = 0
        if not LookupScorer.score_row(self, row, work, scores):
            return False
        for r in range(self.n_readings):
            bytes[r] = self.bytes[r][work.codes[self.sources[r]]]
        memset(sums, 0, self.width * sizeof(double))
        for t in range(self.n_asked):
            asked, cell = self.questions + t * DEPTH, 0
            for d in range(DEPTH):
                cell += is_yes(asked[d], bytes[asked[d].reading]) << d
            if self.odds:
                log_odds += self.answers[t * CELLS + cell]
                continue
            table = self.answers + t * CELLS * self.width
            for k from 0 <= k < self.n_classes by LANES:
                v_add_to(sums + k, v_load(table + k * CELLS + cell * LANES))
        if self.odds:
            sums[1] = log_odds
        for k in range(self.n_classes):
            scores[k] += sums[k]
        return True


cdef inline void add_vectors(
    const double* tables,
    Py_ssize_t table_size,
    Py_ssize_t n_tables,
    const uint8_t* cells,
    Py_ssize_t n_rows,
    double* sums,
) noexcept nogil:
    """Like `add_cells`, where each cell and each sum is a vector."""
    cdef Py_ssize_t i, t, r
    cdef const double* table
    cdef vec totals[8]
    for i from 0 <= i < n_rows by 8:
        for r in range(8):
            totals[r] = v_load(sums + (i + r) * LANES)
        for t in range(n_tables):
            table = tables + t * table_size
            for r in range(8):
                totals[r] = v_add(totals[r], v_load(table + cells[t * RUN_ROWS + i + r] * LANES))
        for r in range(8):
            v_store(sums + (i + r) * LANES, totals[r])
