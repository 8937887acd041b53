# Codes become the cells of tables.

@cython.final
cdef class CellLayout:
    """Where each row falls in C-ordered tables that lie end to end, with `width` items a cell.

    Each group of coders indexes one table, whose axes have a last place for "missing". A `joint`
    table has no such places: one more cell at its end takes every row with a missing code.
    """

    cdef Arena arena
    cdef Encoder encoder
    cdef bint joint
    cdef bint by_coder  # a table for each coder in turn
    cdef bint by_byte  # and a coder of bytes for each column
    cdef readonly Py_ssize_t n_tables, n_cells, width
    cdef int32_t* offsets  # of each table
    cdef int32_t* bounds  # table t has the axes bounds[t] to bounds[t + 1]
    cdef int32_t* coders  # of each axis
    cdef int32_t* strides  # of each axis

    def __cinit__(self, Encoder encoder not None, list groups, Py_ssize_t width, bint joint):
        """`groups=None` gives each coder a table of its own."""
        cdef Py_ssize_t t, c, axis, n_axes
        cdef int64_t size
        singles = [(c,) for c in range(encoder.n_coders)]
        groups = singles if groups is None else groups
        self.by_coder = not joint and (groups is singles or groups == singles)
        if not 0 < width <= INT32_MAX or (joint and len(groups) != 1):
            raise ValueError("the tables are malformed")
        self.arena, self.encoder, self.joint = Arena(), encoder, joint
        self.n_tables, self.width = len(groups), width
        self.by_byte = self.by_coder and encoder.reads_bytes
        n_axes = sum([len(group) for group in groups])
        self.offsets, self.bounds = self.arena.ints(len(groups)), self.arena.ints(len(groups) + 1)
        self.coders, self.strides = self.arena.ints(n_axes), self.arena.ints(n_axes)
        for t, group in enumerate(groups):
            axis = self.bounds[t] + len(group)
            self.bounds[t + 1], self.offsets[t], size = axis, self.n_cells * width, 1
            for c in reversed(group):
                if not 0 <= c < encoder.n_coders:
                    raise ValueError("a table names a coder that does not exist")
                if encoder.coders[c].unseen_code != encoder.coders[c].n_codes:
                    raise ValueError("a table has no place for the code of an unseen category")
                axis -= 1
                self.coders[axis], self.strides[axis] = c, size * width
                size *= encoder.coders[c].n_codes + (not joint)
                if self.n_cells + size + 1 > INT32_MAX // (2 * width):
                    raise ValueError("the tables are too large to index")
            self.n_cells += size + joint

    cpdef bint counts_bytes(self, Rows rows, Labels labels) except -1:
        """Whether `add_counts` takes these rows as they lie, given enough of them."""
        if rows is None or labels is None or labels.has_weights() or not holds_bytes(rows.view):
            return False
        return self.by_coder and self.encoder.reads_in_turn and self.width * self.n_tables <= 4096

    cdef inline void locate(
        self, Py_ssize_t table, const int32_t* codes, const int32_t* items, int32_t* places
    ) noexcept nogil:
        """The position of each row's cell, or of an item in it, for one tile of codes."""
        cdef Py_ssize_t i, axis
        cdef const int32_t* column
        cdef int32_t stride, missing, offset = self.offsets[table]
        cdef int32_t spare = <int32_t>((self.n_cells - 1) * self.width)
        cdef int32_t found[TILE]  # local, so that the compiler keeps it in registers
        if self.bounds[table + 1] == self.bounds[table] + 1 and not self.joint:
            column, stride = codes + self.coders[self.bounds[table]] * TILE, <int32_t>self.width
            for i in range(TILE):
                places[i] = offset + column[i] * stride + (items[i] if items else 0)
            return
        for i in range(TILE):
            found[i] = offset
        for axis in range(self.bounds[table], self.bounds[table + 1]):
            column, stride = codes + self.coders[axis] * TILE, self.strides[axis]
            for i in range(TILE):
                found[i] += column[i] * stride
            if self.joint:
                missing = self.encoder.coders[self.coders[axis]].n_codes
                for i in range(TILE):
                    found[i] = spare if column[i] == missing else min(found[i], spare)
        for i in range(TILE):
            places[i] = found[i] + (items[i] if items else 0)

    cdef inline Py_ssize_t locate_one(self, Py_ssize_t table, const int32_t* codes) noexcept nogil:
        cdef Py_ssize_t axis, c, place = self.offsets[table]
        for axis in range(self.bounds[table], self.bounds[table + 1]):
            c = self.coders[axis]
            if self.joint and codes[c] == self.encoder.coders[c].n_codes:
                return (self.n_cells - 1) * self.width
            place += codes[c] * self.strides[axis]
        return place


# Rows of three bytes side by side, with what each byte adds to the place of a row's cell.
cdef struct Pixels:
    const uint8_t* data
    const int32_t* red
    const int32_t* green
    const int32_t* blue


cdef inline Py_ssize_t place_of_pixel(Pixels pixels, Py_ssize_t row) noexcept nogil:
    cdef const uint8_t* pixel = pixels.data + 3 * row
    return pixels.red[pixel[0]] + pixels.green[pixel[1]] + pixels.blue[pixel[2]]


@cython.final
cdef class ValuePlaces:
    """Where rows of 8-bit or 16-bit integers fall in a joint table, without a search.

    For each axis and each possible value, it holds the code times the axis's stride.
    """

    cdef Arena arena
    cdef CellLayout tables
    cdef Rows rows
    cdef Py_ssize_t n_axes
    cdef Strided* columns  # of each axis
    cdef int32_t** steps  # of each axis, by the value's bits; negative for an unseen category
    cdef Pixels pixels  # with no data unless the rows are such, and are binned

    @staticmethod
    def suits(CellLayout tables not None, Rows rows not None):
        """Whether the columns are such integers, and the rows enough to repay the preparation."""
        cdef Py_ssize_t axis
        cdef Dtype dtype
        tables.encoder.check(rows)
        if not tables.joint:
            return False
        for axis in range(tables.bounds[1]):
            dtype = rows.columns[tables.encoder.coders[tables.coders[axis]].source].dtype
            if dtype not in (INT8, UINT8, INT16, UINT16) or rows.n_rows < 2 * n_values_of(dtype):
                return False
        return True

    def __cinit__(self, CellLayout tables not None, Rows rows not None):
        cdef Py_ssize_t axis
        cdef const Coder* coder
        if not ValuePlaces.suits(tables, rows):
            raise ValueError("the table is not joint, or the rows are not many small integers")
        self.arena, self.tables, self.rows, self.n_axes = Arena(), tables, rows, tables.bounds[1]
        self.columns = <Strided*>self.arena.take(self.n_axes * sizeof(Strided))
        self.steps = <int32_t**>self.arena.take(self.n_axes * sizeof(int32_t*))
        for axis in range(self.n_axes):
            coder = tables.encoder.coders + tables.coders[axis]
            self.columns[axis] = rows.columns[coder.source]
            self.steps[axis] = self.arena.ints(n_values_of(self.columns[axis].dtype))
            fill_steps(coder, self.columns[axis].dtype, tables.strides[axis], self.steps[axis])
        if self.n_axes != 3 or tables.encoder.has_categories:
            return
        if holds_bytes(view_of(self.columns, 3)) and self.columns[0].stride == 3:
            self.pixels = Pixels(
                <const uint8_t*>self.columns[0].data, self.steps[0], self.steps[1], self.steps[2]
            )

    cdef inline bint locate(
        self, Py_ssize_t start, Py_ssize_t count, int32_t* places
    ) noexcept nogil:
        """`CellLayout.locate` for a tile of rows. Says whether every category was known."""
        cdef Py_ssize_t i
        cdef Pixels pixels = self.pixels
        if not pixels.data:
            return self.locate_by_column(start, count, places)
        for i in range(count):
            places[i] = <int32_t>place_of_pixel(pixels, start + i)
        return True

    cdef bint locate_by_column(
        self, Py_ssize_t start, Py_ssize_t count, int32_t* places
    ) noexcept nogil:
        cdef Py_ssize_t i, axis, stride
        cdef const char* first
        cdef const int32_t* steps
        cdef int64_t sums[TILE]
        cdef int64_t signs = 0, spare = (self.tables.n_cells - 1) * self.tables.width
        memset(sums, 0, sizeof(sums))
        for axis in range(self.n_axes):
            steps, stride = self.steps[axis], self.columns[axis].stride
            first = self.columns[axis].data + start * stride
            if n_values_of(self.columns[axis].dtype) == 256:
                for i in range(count):
                    sums[i] += steps[(<const uint8_t*>first)[i * stride]]
            else:
                for i in range(count):
                    sums[i] += steps[(<const uint16_t*>(first + i * stride))[0]]
        for i in range(count):
            signs |= sums[i]
            places[i] = <int32_t>(spare if sums[i] < 0 else sums[i])
        return signs >= 0


cdef inline Py_ssize_t n_values_of(Dtype dtype) noexcept nogil:
    return 256 if dtype == INT8 or dtype == UINT8 else 65536


cdef void fill_steps(const Coder* coder, Dtype dtype, int32_t stride, int32_t* steps) noexcept:
    cdef Py_ssize_t bits, n_values = n_values_of(dtype)
    cdef bint is_signed = dtype == INT8 or dtype == INT16
    cdef int32_t code
    for bits in range(n_values):
        code = search_one(coder, bits - n_values if is_signed and 2 * bits >= n_values else bits)
        steps[bits] = -INT32_MAX if code == UNSEEN else code * stride
