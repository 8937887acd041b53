# Rows sorted by class a chunk at a time, so that a class's sums can stay in registers.

cdef enum:
    BAND = 8  # columns worked on at once; rows are padded to a multiple of it
    CHUNK_VALUES = 16384

BAND_COLUMNS = BAND


cdef inline void copy_row(const cython.floating* row, Py_ssize_t size, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j from 0 <= j < size - LANES by LANES:
        v_store(out + j, v_load_real(row + j))
    v_store(out + size - LANES, v_load_real(row + size - LANES))


@cython.final
cdef class Groups:
    """A chunk of rows sorted by class, with a spare row after each class."""

    cdef Arena arena
    cdef Rows rows
    cdef Labels labels
    cdef Py_ssize_t capacity, width, n_groups, n_slots
    cdef double* values  # (n_slots, width)
    cdef double* weights  # (n_slots,)
    cdef int32_t* classes  # of each group
    cdef int32_t* bounds  # group g has the slots bounds[g] to bounds[g + 1], the last one spare
    cdef int32_t* cursors  # of each class; all 0 between chunks
    cdef int32_t* slots  # of each row
    cdef double* row_weights
    cdef double* tile
    cdef Upcoming upcoming

    def __cinit__(self, Rows rows not None, Labels labels not None, Py_ssize_t most, values=None):
        """Take up to `most` rows at once, into `values` or else a cache-sized buffer."""
        if rows.n_columns < 1:
            raise ValueError("the rows have no columns")
        self.arena, self.rows, self.labels = Arena(), rows, labels
        self.width = round_up(rows.n_columns, BAND)
        if values is None:
            most = min(most, max(<Py_ssize_t>CHUNK_VALUES // self.width, 4 * TILE))
        self.capacity = round_up(max(most, 1), TILE)
        cdef Py_ssize_t most_groups = min(self.capacity, labels.n_classes)
        self.n_slots = self.capacity + most_groups + 1  # the last takes the rows of weight 0
        if values is None:
            self.values = self.arena.doubles(self.n_slots * self.width)
        elif len(values) >= self.n_slots:
            self.values = doubles_of(values, len(values) * self.width)
        else:
            raise ValueError("the buffer is too short")
        self.weights = self.arena.doubles(self.n_slots)
        self.classes, self.bounds = self.arena.ints(most_groups), self.arena.ints(most_groups + 1)
        self.cursors, self.slots = self.arena.ints(labels.n_classes), self.arena.ints(self.capacity)
        self.row_weights = self.arena.doubles(self.capacity)
        self.tile = self.arena.doubles(0 if is_packed(rows.view) else self.width * TILE)

    cdef bint assign_slots(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t i, g
        cdef int32_t k
        cdef int32_t* slots = self.slots
        cdef int32_t* cursors = self.cursors
        for i from 0 <= i < count by TILE:
            if not self.labels.load(
                start + i, min(<Py_ssize_t>TILE, count - i), slots + i, self.row_weights + i
            ):
                return False
        self.n_groups = 0
        for i in range(count):
            if self.row_weights[i] > 0:
                k = slots[i]
                if cursors[k] == 0:
                    self.classes[self.n_groups] = k
                    self.n_groups += 1
                cursors[k] += 1
        for g in range(self.n_groups):
            k = self.classes[g]
            self.bounds[g + 1] = self.bounds[g] + cursors[k] + 1
            cursors[k] = self.bounds[g]
        for i in range(count):
            if self.row_weights[i] > 0:
                k = slots[i]
                slots[i] = cursors[k]
                cursors[k] += 1
                self.weights[slots[i]] = self.row_weights[i]
            else:
                slots[i] = <int32_t>self.n_slots - 1
        for i in range(count, round_up(count, TILE)):
            slots[i] = <int32_t>self.n_slots - 1
        for g in range(self.n_groups):
            cursors[self.classes[g]] = 0
        return True

    cdef bint load(self, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
        """Sort `count` rows, at most the capacity, and say whether every class is in range."""
        cdef Py_ssize_t first, i, j, lane, width = self.width, n_columns = self.rows.n_columns
        cdef Strided row = self.rows.columns[0]
        cdef const char* source
        cdef double* target
        cdef vec block[MAX_LANES]
        if not self.assign_slots(start, count):
            return False
        self.upcoming = self.rows.upcoming(start + count, count)
        if is_packed(self.rows.view):
            for i in range(count):
                source = row.data + (start + i) * row.stride
                target = self.values + self.slots[i] * width
                if row.dtype == FLOAT64:
                    copy_row(<const double*>source, n_columns, target)
                else:
                    copy_row(<const float*>source, n_columns, target)
            return True
        for first from 0 <= first < count by TILE:
            self.rows.load(start + first, min(<Py_ssize_t>TILE, count - first), NULL, self.tile)
            for i from 0 <= i < TILE by LANES:
                for j from 0 <= j < n_columns by LANES:
                    for lane in range(LANES):
                        block[lane] = v_load(self.tile + (j + lane) * TILE + i)
                    v_transpose(block)
                    for lane in range(LANES):
                        v_store(self.values + self.slots[first + i + lane] * width + j, block[lane])
        return True
