# The classes and weights of training rows.

cdef inline bint narrow(const int64_t* values, int64_t limit, int32_t* out) noexcept nogil:
    """`to_indices` for a tile of int64, which no vector instruction here turns into doubles."""
    cdef Py_ssize_t i
    cdef uint64_t signs = 0
    for i in range(TILE):
        signs |= <uint64_t>values[i] | (<uint64_t>limit - 1 - <uint64_t>values[i])
        out[i] = <int32_t>values[i]
    return not signs >> 63


@cython.final
cdef class Labels(Source):
    """The class of each row, as 0..n_classes-1, and its weight."""

    cdef readonly Py_ssize_t n_classes
    cdef Rows columns

    def __cinit__(self, codes, weights, Py_ssize_t n_classes):
        if not 0 < n_classes <= INT32_MAX:
            raise ValueError("the number of classes is out of range")
        self.columns = Rows([codes] if weights is None else [codes, weights])
        self.n_rows = self.columns.n_rows
        self.n_classes = n_classes

    cdef int check_rows(self, Source rows, Py_ssize_t start, Py_ssize_t stop) except -1:
        self.check_range(start, stop)
        return rows.check_range(start, stop)

    cdef bint load(
        self, Py_ssize_t start, Py_ssize_t count, int32_t* classes, double* weights
    ) noexcept nogil:
        """Fill a tile of each, and say whether every class is in range."""
        cdef Py_ssize_t i
        cdef const Strided* codes = self.columns.columns
        cdef bint valid
        if codes.dtype == INT64 and codes.stride == 8 and count == TILE:
            fetch_column(codes, start + 2 * TILE, TILE)
            valid = narrow(<const int64_t*>codes.data + start, self.n_classes, classes)
        else:
            load_column(codes, start, count, weights)
            valid = to_indices(weights, TILE, self.n_classes, classes)
        if self.columns.n_columns == 2:
            load_column(self.columns.columns + 1, start, count, weights)
        else:
            for i in range(TILE):
                weights[i] = 1
        return valid
