# Scores from tables of questions, on top of any plain tables.

cdef enum:
    TABLES_AT_ONCE = 32


@cython.final
cdef class QuestionScorer(LookupScorer):
    """Each of `readings` is a coder and a byte for each of its codes, the missing one included.

    `questions` is (n_tables, 6, 3), and `answers` has their cells, (n_tables, 64, n_classes).
    """

    cdef Py_ssize_t n_readings, n_asked, cell_size, own_codes
    cdef int32_t* sources
    cdef uint8_t** bytes
    cdef const Question* questions
    cdef const double* answers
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
            self.cell_size, self.answers = 1, self.arena.copy(answers[..., 1], n_cells)
        else:
            self.cell_size = self.width
            self.answers = self.arena.padded(answers, n_cells, self.n_classes, self.width)
        self.effort += self.n_asked * (1 + self.cell_size / 4.0) / self.n_columns
        # Room for the rows' sums, and for 64 bytes of each reading.
        self.n_values, self.own_codes = self.n_values + self.width, self.n_codes
        self.n_codes += self.n_readings // 3 + 1

    cdef bint score_tile(
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t r, i, k, t, first, n
        cdef uint8_t cells[TABLES_AT_ONCE * 64]
        cdef uint8_t* bytes = <uint8_t*>(work.codes + self.own_codes * TILE)
        cdef double* sums = work.values + (self.n_values - self.width) * TILE
        cdef const int32_t* codes
        cdef const uint8_t* by_code
        cdef bint loaded = (<Rows>rows).load_packed(start, count, NULL, work.values)
        if not self.score_loaded(<Rows>rows, start, count, loaded, work, scores):
            return False
        for r in range(self.n_readings):
            codes, by_code = work.codes + self.sources[r] * TILE, self.bytes[r]
            for i in range(TILE):
                bytes[r * 64 + i] = by_code[codes[i]]
        memset(sums, 0, self.cell_size * TILE * sizeof(double))
        for first from 0 <= first < self.n_asked by TABLES_AT_ONCE:
            n = min(<Py_ssize_t>TABLES_AT_ONCE, self.n_asked - first)
            for t in range(n):
                find_cells(self.questions + (first + t) * DEPTH, bytes, 64, cells + t * 64)
            if self.cell_size == 1:
                add_odds(self.answers + first * CELLS, <const uint8_t*>cells, n, sums)
            else:
                self.add_classes(self.answers + first * CELLS * self.width, cells, n, sums)
        for k in range(self.cell_size == 1, self.n_classes):
            for i in range(TILE):
                scores[k * TILE + i] += sums[i * self.cell_size + k % self.cell_size]
        return True

    cdef void add_classes(
        self, const double* answers, const uint8_t* cells, Py_ssize_t n_tables, double* sums
    ) noexcept nogil:
        cdef Py_ssize_t i, k, r, t, width = self.width
        cdef const double* table
        cdef vec totals[8]
        for k from 0 <= k < self.n_classes by LANES:
            for i from 0 <= i < TILE by 8:
                for r in range(8):
                    totals[r] = v_load(sums + (i + r) * width + k)
                for t in range(n_tables):
                    table = answers + t * CELLS * width + k
                    for r in range(8):
                        totals[r] = v_add(totals[r], v_load(table + cells[t * 64 + i + r] * width))
                for r in range(8):
                    v_store(sums + (i + r) * width + k, totals[r])

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t r, t, d, k, cell
        cdef const Question* asked
        cdef uint8_t* bytes = <uint8_t*>(work.codes + self.own_codes)
        cdef double* sums = work.values + self.n_values - self.width
        if not LookupScorer.score_row(self, row, work, scores):
            return False
        for r in range(self.n_readings):
            bytes[r] = self.bytes[r][work.codes[self.sources[r]]]
        memset(sums, 0, self.cell_size * sizeof(double))
        for t in range(self.n_asked):
            asked, cell = self.questions + t * DEPTH, t * CELLS
            for d in range(DEPTH):
                cell += is_yes(asked[d], bytes[asked[d].reading]) << d
            for k in range(self.cell_size):
                sums[k] += self.answers[cell * self.cell_size + k]
        for k in range(self.cell_size == 1, self.n_classes):
            scores[k] += sums[k % self.cell_size]
        return True


cdef inline void add_odds(
    const double* answers, const uint8_t* cells, Py_ssize_t n_tables, double* sums
) noexcept nogil:
    cdef Py_ssize_t i, t, r
    cdef double totals[12]
    for i from 0 <= i < TILE by 12:
        for r in range(12):
            totals[r] = sums[i + r]
        for t in range(n_tables):
            for r in range(12):
                totals[r] += answers[t * CELLS + cells[t * 64 + i + r]]
        for r in range(12):
            sums[i + r] = totals[r]
