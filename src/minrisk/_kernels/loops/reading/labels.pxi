# The classes and weights of training rows.

cdef inline bint narrow(const int64_t* values, int64_t limit, int32_t* out) noexcept nogil:
    """`to_indices` for a tile of int64, which no vector instruction here turns into doubles."""
    cdef Py_ssize_t i
    cdef uint64_t signs = 0
    for i in range(TILE):
        signs |= <uint64_t>values[i] | (<uint64_t>limit - 1 - <uint64_t>values[i])
        out[i] = <int32_t>values[i]
    return not signs >> 63


cdef inline bint copy_classes(const integer* values, int32_t limit, int32_t* out) noexcept nogil:
    """The same for integers that an int32 holds."""
    cdef Py_ssize_t i
    cdef uint32_t signs = 0
    cdef int32_t copy[TILE]  # local, so that the compiler knows that it overlaps nothing
    for i in range(TILE):
        copy[i] = <int32_t>values[i]
        signs |= <uint32_t>copy[i] | (<uint32_t>limit - 1 - <uint32_t>copy[i])
    memcpy(out, copy, sizeof(copy))
    return not signs >> 31


@cython.final
cdef class Labels(AnyRows):
    """The class of each row, as 0..n_classes-1, and its weight."""

    cdef readonly Py_ssize_t n_classes
    cdef Rows columns

    def __cinit__(self, codes, weights, Py_ssize_t n_classes):
        if not 0 < n_classes <= INT32_MAX:
            raise ValueError("the number of classes is out of range")
        self.columns = Rows([codes] if weights is None else [codes, weights])
        self.n_rows = self.columns.n_rows
        self.n_classes = n_classes

    cdef int check_rows(self, AnyRows rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        self.check_range(start, stop)
        return rows.check_range(start, stop)

    cdef inline bint has_weights(self) noexcept nogil:
        return self.columns.n_columns == 2

    cdef inline bint load_classes(
        self, Py_ssize_t start, Py_ssize_t count, int32_t* classes
    ) noexcept nogil:
        """Fill a tile, and say whether every class is in range."""
        cdef double values[TILE]
        cdef const Strided* codes = self.columns.columns
        cdef int32_t limit = <int32_t>self.n_classes
        if count == TILE and codes.dtype == INT64 and codes.stride == 8:
            fetch_column(codes, start + 2 * TILE, TILE)
            return narrow(<const int64_t*>codes.data + start, limit, classes)
        if count == TILE and codes.dtype == INT32 and codes.stride == 4:
            return copy_classes(<const int32_t*>codes.data + start, limit, classes)
        if count == TILE and codes.dtype == UINT8 and codes.stride == 1:
            return copy_classes(<const uint8_t*>codes.data + start, limit, classes)
        load_column(codes, start, count, values)
        return to_indices(values, TILE, limit, classes)

    cdef bint load(
        self, Py_ssize_t start, Py_ssize_t count, int32_t* classes, double* weights
    ) noexcept nogil:
        """The same, with a tile of the weights."""
        cdef Py_ssize_t i
        if self.has_weights():
            load_column(self.columns.columns + 1, start, count, weights)
        else:
            for i in range(TILE):
                weights[i] = 1
        return self.load_classes(start, count, classes)
