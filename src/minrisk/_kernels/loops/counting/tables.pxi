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
