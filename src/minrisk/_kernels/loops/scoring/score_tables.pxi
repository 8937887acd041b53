# Scores that are sums of table cells. A cell holds its classes side by side, so here the classes
# are in the lanes, and the sums are transposed into the tile at the end.

cdef inline void sum_cells(
    const double* cells,
    const int32_t* places,
    Py_ssize_t n_tables,
    Py_ssize_t n_vectors,
    double* scores,
) noexcept nogil:
    """One or two vectors of classes for a whole tile."""
    cdef Py_ssize_t i, t, v, lane
    cdef const double* cell
    cdef vec sums[2 * MAX_LANES]
    for i from 0 <= i < TILE by LANES:
        for v in range(n_vectors * LANES):
            sums[v] = v_fill(0)
        for t in range(n_tables):
            for lane in range(LANES):
                cell = cells + places[t * TILE + i + lane]
                for v in range(n_vectors):
                    sums[v * LANES + lane] = v_add(sums[v * LANES + lane], v_load(cell + v * LANES))
        for v in range(n_vectors):
            v_transpose(sums + v * LANES)
            for lane in range(LANES):
                v_store(scores + (v * LANES + lane) * TILE + i, sums[v * LANES + lane])


cdef inline bint locate_row(CellLayout tables, const double* row, Workspace* work) noexcept nogil:
    """Fill `work.codes` with the row's codes and then its cells. False if a category is inf."""
    cdef Py_ssize_t c, t, n_coders = tables.encoder.n_coders
    cdef const Coder* coder
    for c in range(n_coders):
        coder = tables.encoder.coders + c
        work.codes[c] = search_one(coder, row[coder.source])
        if work.codes[c] == UNSEEN:
            if fabs(row[coder.source]) == INFINITY:
                return False
            work.codes[c], work.unseen[coder.source] = coder.unseen_code, 1
    for t in range(tables.n_tables):
        work.codes[n_coders + t] = <int32_t>tables.locate_one(t, work.codes)
    return True


cdef struct ByteCells:
    const double* cells  # by column and byte, with NaN for a byte that is no category; or NULL
    Py_ssize_t stride


cdef ByteCells spread_by_byte(CellLayout tables, const double* cells, Arena arena) except *:
    cdef Py_ssize_t j, byte, k, code, n_used = 0, width = tables.width
    cdef const Coder* coders = tables.encoder.coders
    if not tables.by_byte or tables.n_tables * width > 1024:
        return ByteCells(NULL, 0)
    for j in range(tables.n_tables):
        n_used = max(n_used, <Py_ssize_t>coders[j].points[coders[j].n_codes - 1] + 1)
    # With this gap, the used cells of successive columns follow each other in the cache.
    cdef Py_ssize_t stride = (256 + n_used) * width
    cdef double* spread = arena.doubles(tables.n_tables * stride)
    for j in range(tables.n_tables):
        for byte in range(256):
            code = coders[j].lookup[byte]
            for k in range(width):
                spread[j * stride + byte * width + k] = (
                    NAN if code == UNSEEN else cells[tables.offsets[j] + code * width + k]
                )
    return ByteCells(spread, stride)


cdef inline bint sum_byte_cells(
    ByteCells table, View view, Py_ssize_t start, Py_ssize_t width, double* sums
) noexcept nogil:
    """For a whole tile, a row after a row. Says whether every byte was a category."""
    cdef Py_ssize_t i, j, k, r, stride = view.columns[0].stride
    cdef const uint8_t* first
    cdef const double* cells
    cdef wide totals[8]
    cdef bint is_known = True
    for i from 0 <= i < TILE by 8:
        first = <const uint8_t*>view.columns[0].data + (start + i) * stride
        for k from 0 <= k < width by WIDE_LANES:
            for r in range(8):
                totals[r] = w_fill(0)
            for j in range(view.n_columns):
                cells = table.cells + j * table.stride + k
                for r in range(8):
                    totals[r] = w_add(totals[r], w_load(cells + first[r * stride + j] * width))
            for r in range(8):
                w_store(sums + (i + r) * width + k, totals[r])
    for i in range(TILE):
        is_known &= sums[i * width] == sums[i * width]
    return is_known


cdef class LookupScorer(Scorer):
    """`cells` is (n_cells, n_classes), laid out as by `CellLayout(encoder, groups, ..., joint)`."""

    cdef Encoder encoder
    cdef CellLayout tables
    cdef const double* cells
    cdef ByteCells by_byte

    def __init__(self, Encoder encoder not None, list groups, cells, bint joint=False):
        self.prepare(encoder.n_columns, cells.shape[1], 4 + cells.shape[1] / 4)
        self.encoder, self.tables = encoder, CellLayout(encoder, groups, self.width, joint)
        self.cells = self.arena.padded(cells, self.tables.n_cells, self.n_classes, self.width)
        self.n_codes = encoder.n_coders + self.tables.n_tables
        if self.width % WIDE_LANES == 0:
            self.by_byte = spread_by_byte(self.tables, self.cells, self.arena)
        if joint or self.by_byte.cells:
            self.n_values += self.width

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef View view = (<Rows>rows).view
        cdef Py_ssize_t width = self.width
        if self.by_byte.cells and holds_bytes(view) and count == TILE and (
            sum_byte_cells(self.by_byte, view, start, 8, work.values)  # apart, so that it shifts
            if width == 8
            else sum_byte_cells(self.by_byte, view, start, width, work.values)
        ):
            transpose_in(work.values, width * sizeof(double), TILE, width, NULL, scores)
            return True
        cdef bint loaded = (<Rows>rows).load_packed(start, count, NULL, work.values)
        return self.score_loaded(<Rows>rows, start, count, loaded, work, scores)

    cdef bint score_loaded(
        self,
        Rows rows,
        Py_ssize_t start,
        Py_ssize_t count,
        bint loaded,
        Workspace* work,
        double* scores,
    ) noexcept nogil:
        cdef Py_ssize_t t, k = 0, n_tables = self.tables.n_tables
        cdef int32_t* places = work.codes + self.encoder.n_coders * TILE
        if not self.encoder.encode_tile(
            rows, start, count, loaded, &work.upcoming, work.values, work.codes, work.unseen
        ):
            return False
        for t in range(n_tables):
            self.tables.locate(t, work.codes, NULL, places + t * TILE)
        while k + LANES < self.n_classes:
            sum_cells(self.cells + k, places, n_tables, 2, scores + k * TILE)
            k += 2 * LANES
        if k < self.n_classes:
            sum_cells(self.cells + k, places, n_tables, 1, scores + k * TILE)
        if self.tables.joint:
            self.score_incomplete(places, work, scores)
        return True

    cdef void score_incomplete(
        self, const int32_t* places, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef double* sums = work.values + self.n_columns * TILE
        for i in range(TILE):
            if places[i] == (self.tables.n_cells - 1) * self.width:
                self.sum_out(work.codes + i, TILE, sums)
                for k in range(self.n_classes):
                    scores[k * TILE + i] = sums[k]

    cdef void sum_out(self, const int32_t* codes, Py_ssize_t step, double* scores) noexcept nogil:
        """The log of the joint table's total over the cells that fit the codes which are there."""
        cdef Py_ssize_t k
        memset(scores, 0, self.width * sizeof(double))
        self.add_fitting_cells(codes, step, 0, self.cells, scores)
        for k in range(self.n_classes):
            scores[k] = log(scores[k])

    cdef void add_fitting_cells(
        self,
        const int32_t* codes,
        Py_ssize_t step,
        Py_ssize_t first_axis,
        const double* cell,
        double* sums,
    ) noexcept nogil:
        cdef Py_ssize_t axis, k, c, code, n_codes
        for axis in range(first_axis, self.tables.bounds[1]):
            c = self.tables.coders[axis]
            n_codes = self.encoder.coders[c].n_codes
            if codes[c * step] < n_codes:
                cell += codes[c * step] * self.tables.strides[axis]
                continue
            for code in range(n_codes):
                self.add_fitting_cells(
                    codes, step, axis + 1, cell + code * self.tables.strides[axis], sums
                )
            return
        for k from 0 <= k < self.n_classes by LANES:
            v_add_to(sums + k, v_exp(v_load(cell + k)))

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t t, k
        cdef int32_t* places = work.codes + self.encoder.n_coders
        cdef vec total
        if not locate_row(self.tables, row, work):
            return False
        if self.tables.joint and places[0] == (self.tables.n_cells - 1) * self.width:
            self.sum_out(work.codes, 1, scores)
            return True
        for k from 0 <= k < self.width by LANES:
            total = v_fill(0)
            for t in range(self.tables.n_tables):
                total = v_add(total, v_load(self.cells + places[t] + k))
            v_store(scores + k, total)
        return True


cdef inline Py_ssize_t copy_answers(
    ValuePlaces places,
    Py_ssize_t start,
    Py_ssize_t stop,
    const char* answers,
    size_t size,
    char* out,
) noexcept nogil:
    """Returns the row reached."""
    cdef Py_ssize_t i, count
    cdef int32_t found[TILE]
    cdef Pixels pixels = places.pixels
    if pixels.data:
        for i in range(start, stop):
            memcpy(out + i * size, answers + place_of_pixel(pixels, i) * size, size)
        return stop
    while start < stop:
        count = min(<Py_ssize_t>TILE, stop - start)
        if not places.locate(start, count, found):
            break
        for i in range(count):
            memcpy(out + (start + i) * size, answers + found[i] * size, size)
        start += count
    return start


@cython.final
cdef class CellAnswers:
    """Gives each row the answer of its cell in a joint table. Threads share it.

    `places` has one item a cell. `answers` and `out` have a row for each cell and for each row.
    """

    cdef ValuePlaces places
    cdef object arrays
    cdef const char* answers
    cdef char* out
    cdef size_t size  # of an answer, in bytes

    def __cinit__(
        self, ValuePlaces places not None, cnp.ndarray answers not None, cnp.ndarray out not None
    ):
        cdef Py_ssize_t n_cells = places.tables.n_cells - 1, dtype = cnp.PyArray_TYPE(answers)
        cdef Py_ssize_t width = cnp.PyArray_SIZE(answers) // n_cells
        if places.tables.width != 1 or answers.dtype.hasobject or answers.dtype != out.dtype:
            raise ValueError("the answers do not fit the table or the output")
        self.places, self.arrays = places, (answers, out)
        self.answers = <const char*>data_of(answers, dtype, n_cells * width)
        self.out = <char*>data_of(out, dtype, places.rows.n_rows * width)
        self.size = width * cnp.PyArray_ITEMSIZE(answers)

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        """Return None, or a row at or before the first with an unseen category."""
        self.places.rows.check_range(start, stop)
        with nogil:
            if self.size == 1:  # apart, since a copy of a fixed size needs no call
                start = copy_answers(self.places, start, stop, self.answers, 1, self.out)
            elif self.size == 8:
                start = copy_answers(self.places, start, stop, self.answers, 8, self.out)
            elif self.size == 16:
                start = copy_answers(self.places, start, stop, self.answers, 16, self.out)
            elif self.size == 4:
                start = copy_answers(self.places, start, stop, self.answers, 4, self.out)
            else:
                start = copy_answers(self.places, start, stop, self.answers, self.size, self.out)
        return start if start < stop else None
