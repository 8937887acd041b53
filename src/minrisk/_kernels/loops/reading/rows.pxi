# The one loader: rows of any real dtype and layout become tiles of doubles.

# Input that is needed next. A long loop fetches it a little at each turn, so that waiting for
# memory overlaps with arithmetic: a burst of prefetches would stall like the loads themselves.
cdef struct Upcoming:
    const char* data
    Py_ssize_t n_bytes


cdef inline Py_ssize_t pace(Upcoming* upcoming, Py_ssize_t n_turns) noexcept nogil:
    """The bytes to advance at each turn. What that does not cover is left for a later loop.

    Read `upcoming.data` before the call.
    """
    if upcoming.n_bytes <= 0 or n_turns == 0:
        return 0
    cdef Py_ssize_t step = min(upcoming.n_bytes // n_turns + 1, <Py_ssize_t>CACHE_LINE)
    upcoming.data = <const char*>(<size_t>upcoming.data + step * n_turns)
    upcoming.n_bytes -= step * n_turns
    return step


cdef inline void transpose_in(
    const cython.floating* first,
    Py_ssize_t stride,
    Py_ssize_t count,
    Py_ssize_t n_columns,
    const double* centre,
    double* tile,
) noexcept nogil:
    """Two vectors of rows at a time, which fill whole cache lines of the tile."""
    cdef Py_ssize_t i, j, half, lane, left
    cdef const char* rows[2 * MAX_LANES]
    cdef vec block[MAX_LANES]
    for i from 0 <= i < TILE by 2 * LANES:
        for lane in range(2 * LANES):  # a short tile repeats its last row
            rows[lane] = <const char*>first + min(i + lane, count - 1) * stride
        for j from 0 <= j < n_columns by LANES:
            left = min(j, n_columns - LANES)  # the last block overlaps the one before
            for half in range(2):
                for lane in range(LANES):
                    block[lane] = v_load_real(
                        <const cython.floating*>rows[half * LANES + lane] + left
                    )
                    if centre:
                        block[lane] = v_sub(block[lane], v_load(centre + left))
                v_transpose(block)
                for lane in range(LANES):
                    v_store(tile + (left + lane) * TILE + i + half * LANES, block[lane])


cdef void store_rows(
    const double* tile, Py_ssize_t n_columns, Py_ssize_t count, double* out
) noexcept nogil:
    """Write the first `count` rows of a tile to a C-ordered matrix."""
    cdef Py_ssize_t i, j, lane, left
    cdef Py_ssize_t whole = count - count % LANES if n_columns >= LANES else 0
    cdef vec block[MAX_LANES]
    for i from 0 <= i < whole by LANES:
        for j from 0 <= j < n_columns by LANES:
            left = min(j, n_columns - LANES)
            for lane in range(LANES):
                block[lane] = v_load(tile + (left + lane) * TILE + i)
            v_transpose(block)
            for lane in range(LANES):
                v_store(out + (i + lane) * n_columns + left, block[lane])
    for j in range(n_columns):
        for i in range(whole, count):
            out[i * n_columns + j] = tile[j * TILE + i]


cdef struct View:
    const Strided* columns
    Py_ssize_t n_columns
    bint is_adjacent  # floats or bytes that lie side by side in each row


cdef inline View view_of(const Strided* columns, Py_ssize_t n_columns) noexcept nogil:
    cdef Dtype dtype = columns[0].dtype
    cdef Py_ssize_t j, size = 8 if dtype == FLOAT64 else 4 if dtype == FLOAT32 else dtype == UINT8
    cdef bint is_adjacent = size > 0
    for j in range(1, n_columns):
        is_adjacent &= columns[j].dtype == dtype and columns[j].stride == columns[0].stride
        is_adjacent &= <size_t>columns[j].data == <size_t>columns[0].data + j * size
    return View(columns, n_columns, is_adjacent)


cdef inline bint holds_bytes(View view) noexcept nogil:
    return view.is_adjacent and view.columns[0].dtype == UINT8


cdef inline bint is_packed(View view) noexcept nogil:
    return view.is_adjacent and view.n_columns >= LANES and not holds_bytes(view)


cdef bint load_packed(
    View view, Py_ssize_t start, Py_ssize_t count, const double* centre, double* tile
) noexcept nogil:
    if not is_packed(view):
        return False
    cdef Py_ssize_t stride = view.columns[0].stride
    cdef const char* first = view.columns[0].data + start * stride
    if view.columns[0].dtype == FLOAT32:
        transpose_in(<const float*>first, stride, count, view.n_columns, centre, tile)
    elif centre:
        transpose_in(<const double*>first, stride, count, view.n_columns, centre, tile)
    else:
        transpose_in(<const double*>first, stride, count, view.n_columns, NULL, tile)
    return True


cdef class Source:
    """Rows of input, dense or sparse."""

    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly Py_ssize_t row_size  # the mean number of values in a row

    cdef int check_range(self, Py_ssize_t start, Py_ssize_t stop) except -1:
        if not 0 <= start <= stop <= self.n_rows:
            raise ValueError(f"rows {start} to {stop} are not among {self.n_rows} rows")
        return 0

    cdef Upcoming upcoming(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        # Loops prefetch even when nothing is due, and an unmapped address would be slow.
        return Upcoming(<const char*>&self.n_rows, 0)


@cython.final
cdef class Rows(Source):
    """A view of a 2-D array, or of a list of 1-D arrays as columns.

    `chosen` picks some columns of a 2-D array, in any order.
    """

    cdef Strided* columns
    cdef View view
    cdef bint row_major
    cdef object arrays

    def __cinit__(self, source, tuple chosen=None):
        cdef Py_ssize_t j, position
        cdef cnp.ndarray array
        cdef bint is_matrix = not isinstance(source, list)
        self.arrays = [readable(<cnp.ndarray?>part) for part in ([source] if is_matrix else source)]
        array = self.arrays[0]
        if is_matrix and cnp.PyArray_NDIM(array) != 2:
            raise ValueError("a matrix must be 2-D")
        self.n_rows = len(array)
        self.n_columns = cnp.PyArray_DIM(array, 1) if is_matrix else len(source)
        if chosen is not None:
            self.n_columns = len(chosen)
        self.row_size = self.n_columns
        self.columns = <Strided*>calloc(<size_t>self.n_columns + 1, sizeof(Strided))
        if not self.columns:
            raise MemoryError()
        if chosen is not None:
            for j in range(self.n_columns):
                position = chosen[j]
                if not (is_matrix and 0 <= position < cnp.PyArray_DIM(array, 1)):
                    raise ValueError("a chosen column does not exist")
                self.columns[j] = first_column(array)
                self.columns[j].data += position * cnp.PyArray_STRIDE(array, 1)
        elif is_matrix:
            self.columns[0] = first_column(array)
            for j in range(1, self.n_columns):
                self.columns[j] = self.columns[0]
                self.columns[j].data += j * cnp.PyArray_STRIDE(array, 1)
            self.row_major = cnp.PyArray_IS_C_CONTIGUOUS(array)
        else:
            for j, array in enumerate(self.arrays):
                if cnp.PyArray_NDIM(array) != 1 or len(array) != self.n_rows:
                    raise ValueError("columns must be 1-D and equally long")
                self.columns[j] = first_column(array)
        self.view = view_of(self.columns, self.n_columns)

    def __dealloc__(self):
        free(self.columns)

    cdef Upcoming upcoming(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t stride = self.columns[0].stride
        if not (self.row_major and start + count <= self.n_rows):
            return Source.upcoming(self, start, count)
        return Upcoming(self.columns[0].data + start * stride, count * stride)

    cdef bint load_packed(
        self, Py_ssize_t start, Py_ssize_t count, const double* centre, double* tile
    ) noexcept nogil:
        """Load every column if that is cheaper than one at a time, and say whether it was."""
        return load_packed(self.view, start, count, centre, tile)

    cdef inline void load_one(
        self, Py_ssize_t j, Py_ssize_t start, Py_ssize_t count, const double* centre, double* tile
    ) noexcept nogil:
        cdef Py_ssize_t i
        load_column(self.columns + j, start, count, tile + j * TILE)
        if centre:
            for i from j * TILE <= i < (j + 1) * TILE by LANES:
                v_store(tile + i, v_sub(v_load(tile + i), v_fill(centre[j])))

    cdef void load(
        self, Py_ssize_t start, Py_ssize_t count, const double* centre, double* tile
    ) noexcept nogil:
        """Fill a tile with the rows, less `centre` unless that is NULL."""
        cdef Py_ssize_t j
        if not self.load_packed(start, count, centre, tile):
            for j in range(self.n_columns):
                self.load_one(j, start, count, centre, tile)
