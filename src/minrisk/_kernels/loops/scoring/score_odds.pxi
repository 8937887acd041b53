# Tables for two classes, with one number in a cell: the log-odds of the second.

cdef inline void sum_odds(
    const double* cells,
    Py_ssize_t table_step,
    const integer* places,
    Py_ssize_t row_step,
    Py_ssize_t place_step,
    Py_ssize_t n_tables,
    double* sums,
) noexcept nogil:
    """Eight rows at a time, so that no sum waits for the one before."""
    cdef Py_ssize_t i, t, r
    cdef double totals[8]
    for i from 0 <= i < TILE by 8:
        for r in range(8):
            totals[r] = 0
        for t in range(n_tables):
            for r in range(8):
                totals[r] += cells[t * table_step + places[(i + r) * row_step + t * place_step]]
        for r in range(8):
            sums[i + r] = totals[r]


@cython.final
cdef class OddsScorer(Scorer):
    """The first class scores 0, so this gives posteriors but no densities. All cells are finite."""

    cdef CellLayout tables
    cdef const double* cells
    cdef ByteCells by_byte

    def __init__(self, Encoder encoder not None, list groups, odds):
        self.prepare(encoder.n_columns, 2, 3)
        self.tables = CellLayout(encoder, groups, 1, False)
        self.cells = self.arena.copy(odds, self.tables.n_cells)
        self.by_byte = spread_by_byte(self.tables, self.cells, self.arena)
        self.n_codes = encoder.n_coders + self.tables.n_tables

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t t, n_tables = self.tables.n_tables
        cdef int32_t* places = work.codes + self.tables.encoder.n_coders * TILE
        cdef View view = (<Rows>rows).view
        cdef Py_ssize_t stride = view.columns[0].stride
        cdef const uint8_t* first = <const uint8_t*>view.columns[0].data + start * stride
        cdef double* odds = scores + TILE
        memset(scores, 0, TILE * sizeof(double))
        if self.by_byte.cells and holds_bytes(view) and count == TILE:
            sum_odds(self.by_byte.cells, self.by_byte.stride, first, stride, 1, n_tables, odds)
            if all_within(odds, TILE, -DBL_MAX, DBL_MAX):
                return True
        if not self.tables.encoder.load_tile(
            <Rows>rows, start, count, work.values, work.codes, work.unseen
        ):
            return False
        for t in range(n_tables):
            self.tables.locate(t, work.codes, NULL, places + t * TILE)
        sum_odds(self.cells, 0, <const int32_t*>places, 1, TILE, n_tables, odds)
        return True

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t t
        cdef double odds = 0
        if not locate_row(self.tables, row, work):
            return False
        for t in range(self.tables.n_tables):
            odds += self.cells[work.codes[self.tables.encoder.n_coders + t]]
        scores[0], scores[1] = 0, odds
        return True
