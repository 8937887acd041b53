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


cdef void store_planes(
    const double* tile,
    Py_ssize_t n_columns,
    Py_ssize_t start,
    Py_ssize_t count,
    Py_ssize_t plane_size,
    double* out,
) noexcept nogil:
    """Write a tile's rows, numbered from `start`, to an array (any, n_columns, plane_size)."""
    cdef Py_ssize_t i, j, within, length, done = 0
    cdef double* first
    while done < count:
        within = (start + done) % plane_size
        first = out + (start + done - within) * n_columns + within
        length = min(count - done, plane_size - within)
        for j in range(n_columns):
            for i in range(length):
                first[j * plane_size + i] = tile[j * TILE + done + i]
        done += length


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


cdef Py_ssize_t unfold(
    View view, Py_ssize_t start, Py_ssize_t most, Strided* columns
) noexcept nogil:
    """Fill ordinary columns that begin at row `start`, and return for how many rows they hold."""
    cdef Py_ssize_t j
    cdef const FoldedColumn* folded
    for j in range(view.n_columns):
        columns[j] = view.columns[j]
        if columns[j].dtype == FOLDED:
            folded = <const FoldedColumn*>columns[j].data
            columns[j] = run_from(folded, start)
            most = min(most, left_in_run(folded.folding, start))
        else:
            columns[j].data += start * columns[j].stride
    return most


cdef cnp.ndarray readable_tensor(cnp.ndarray array):
    """As `readable`, but a network's float16 is read in place."""
    if cnp.PyArray_TYPE(array) == cnp.NPY_FLOAT16 and cnp.PyArray_ISBEHAVED_RO(array):
        return array
    return readable(array)


cdef enum:
    LONG_RUN = 100 * TILE  # of a repeated pattern, once it is written out


cdef class AnyRows:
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
cdef class Rows(AnyRows):
    """A view of an array whose last axis is the columns, or of a list of arrays as columns.

    Rows that lie along several axes are numbered in C order. `chosen` picks some columns of a 2-D
    array, in any order.
    """

    cdef Strided* columns
    cdef View view
    cdef bint row_major
    cdef list arrays
    cdef Arena arena  # for folded columns
    cdef Py_ssize_t shortest_run  # of those, or 0 if there are none
    cdef bint has_adjacent_runs  # the columns are those of one folded array, side by side

    def __cinit__(self, source, tuple chosen=None):
        cdef bint is_list = isinstance(source, list)
        self.arrays = []
        if not is_list and cnp.PyArray_NDIM(<cnp.ndarray?>source) < 2:
            raise ValueError("a matrix must be 2-D")
        if chosen is not None and (is_list or cnp.PyArray_NDIM(source) != 2):
            raise ValueError("only the columns of a matrix can be chosen")
        if is_list:
            self.read_list(source)
        elif cnp.PyArray_NDIM(source) == 2:
            self.read_matrix(readable(source), chosen)
        else:
            self.read_tensor(readable_tensor(source))
        self.view = view_of(self.columns, self.n_columns)

    cdef int allocate(self, Py_ssize_t n_rows, Py_ssize_t n_columns) except -1:
        self.n_rows, self.n_columns, self.row_size = n_rows, n_columns, n_columns
        self.columns = <Strided*>calloc(<size_t>n_columns + 1, sizeof(Strided))
        if not self.columns:
            raise MemoryError()
        return 0

    cdef int read_matrix(self, cnp.ndarray array, tuple chosen) except -1:
        cdef Py_ssize_t j, position, width = cnp.PyArray_DIM(array, 1)
        cdef Strided first = first_column(array)
        self.arrays.append(array)
        self.allocate(cnp.PyArray_DIM(array, 0), width if chosen is None else len(chosen))
        self.row_major = chosen is None and cnp.PyArray_IS_C_CONTIGUOUS(array)
        for j in range(self.n_columns):
            position = j if chosen is None else chosen[j]
            if not 0 <= position < width:
                raise ValueError("a chosen column does not exist")
            self.columns[j] = first
            self.columns[j].data += position * cnp.PyArray_STRIDE(array, 1)
        return 0

    cdef int read_tensor(self, cnp.ndarray array) except -1:
        cdef Py_ssize_t j
        cdef int last = cnp.PyArray_NDIM(array) - 1
        cdef Folding* folding = self.new_folding()
        cdef Strided first = first_column(array)
        cdef Py_ssize_t step = cnp.PyArray_STRIDE(array, last)
        self.arrays.append(array)
        self.allocate(fold(array, last, folding), cnp.PyArray_DIM(array, last))
        cdef FoldedColumn* folded = <FoldedColumn*>self.arena.take(
            self.n_columns * sizeof(FoldedColumn)
        )
        for j in range(self.n_columns):
            self.columns[j] = self.column_along(first, folding, folded + j)
            first.data = <const char*>(<size_t>first.data + step)
        if self.shortest_run:
            self.has_adjacent_runs = first.dtype in (FLOAT32, FLOAT64) and step == array.itemsize
        else:
            self.row_major = cnp.PyArray_IS_C_CONTIGUOUS(array)
        return 0

    cdef int read_list(self, list arrays) except -1:
        cdef Py_ssize_t j
        cdef cnp.ndarray array
        if not arrays or arrays[0] is None:
            raise ValueError("there must be a column")
        self.allocate(cnp.PyArray_SIZE(<cnp.ndarray?>arrays[0]), len(arrays))
        for j in range(self.n_columns):
            array = <cnp.ndarray?>arrays[j]
            if array is None or cnp.PyArray_SIZE(array) != self.n_rows:
                raise ValueError("columns must be equally long")
            if j and array is arrays[j - 1]:  # such as one price for every class
                self.columns[j] = self.columns[j - 1]
            elif cnp.PyArray_NDIM(array) == 1:
                array = readable(array)
                self.arrays.append(array)
                self.columns[j] = first_column(array)
            else:
                self.columns[j] = self.read_folded(readable_tensor(array))
        return 0

    cdef Strided read_folded(self, cnp.ndarray array) except *:
        """All the cells of an array as one column."""
        cdef Folding* folding = self.new_folding()
        fold(array, cnp.PyArray_NDIM(array), folding)
        cdef Py_ssize_t last = folding.n_axes - 1, period = LONG_RUN
        if self.n_rows and folding.strides[last] == 0:
            period = self.n_rows // folding.lengths[last]
        # A short pattern that repeats, such as a cost for each label, is read faster in long runs.
        if period < LONG_RUN // 2:
            pattern = array.flat[:period].astype(np.float64)
            array = np.tile(pattern, min(LONG_RUN // period, folding.lengths[last]))
            folding.n_axes, folding.strides[0], folding.strides[1] = 2, sizeof(double), 0
            folding.lengths[0], folding.lengths[1] = len(array), self.n_rows // len(array) + 1
        self.arrays.append(array)
        cdef FoldedColumn* folded = <FoldedColumn*>self.arena.take(sizeof(FoldedColumn))
        return self.column_along(first_column(array), folding, folded)

    cdef Folding* new_folding(self) except NULL:
        if self.arena is None:
            self.arena = Arena()
        return <Folding*>self.arena.take(sizeof(Folding))

    cdef Strided column_along(
        self, Strided first, const Folding* folding, FoldedColumn* folded
    ) noexcept:
        """The column that starts at `first`: an ordinary one if possible, else one in `folded`."""
        first.stride = folding.strides[0]
        if folding.n_axes == 1 and first.dtype != FLOAT16:
            return first
        folded.first_run, folded.folding = first, folding
        if not 0 < self.shortest_run <= folding.lengths[0]:
            self.shortest_run = folding.lengths[0]
        return Strided(<const char*>folded, 0, FOLDED)

    def __dealloc__(self):
        free(self.columns)

    cdef Upcoming upcoming(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t stride = self.columns[0].stride
        if not (self.row_major and start + count <= self.n_rows):
            return AnyRows.upcoming(self, start, count)
        return Upcoming(self.columns[0].data + start * stride, count * stride)

    cdef bint load_packed(
        self, Py_ssize_t start, Py_ssize_t count, const double* centre, double* tile
    ) noexcept nogil:
        """Load every column if that is cheaper than one at a time, and say whether it was."""
        cdef Strided run
        cdef View first = View(self.columns, 1, False)
        if self.has_adjacent_runs and unfold(first, start, count, &run) == count:
            return load_packed(View(&run, self.n_columns, True), 0, count, centre, tile)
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
