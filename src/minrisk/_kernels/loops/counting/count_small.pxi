# `count` straight into its result, for plain arrays with few values or few for each cell. Whatever
# is not answered here goes the general way, which words every error.

cdef enum:
    FEW_VALUES = 2000  # which take about as long as the general way takes to start
    MOST_SMALL_VALUES = 100_000  # more would hold the GIL too long
    MOST_SMALL_COUNTS = 16_777_216


cdef inline bint is_real_array(array, int n_axes) noexcept:
    return (
        type(array) is cnp.ndarray
        and cnp.PyArray_NDIM(array) == n_axes
        and cnp.PyArray_TYPE(array) <= cnp.NPY_DOUBLE
        and cnp.PyArray_ISBEHAVED_RO(array)
    )


cdef inline bint is_row_vector(array, Py_ssize_t n_rows) noexcept:
    return is_real_array(array, 1) and cnp.PyArray_DIM(array, 0) == n_rows


cdef inline Strided column_of(cnp.ndarray matrix, Py_ssize_t j) noexcept:
    cdef Strided column = first_column(matrix)
    column.data += j * cnp.PyArray_STRIDE(matrix, 1)
    return column


cdef bint are_edges(const double* points, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    for i in range(n):
        if not (fabs(points[i]) <= DBL_MAX and (i == 0 or points[i - 1] < points[i])):
            return False
    return True


cdef inline void find_bins(
    const double* edges, Py_ssize_t n_edges, const double* values, Py_ssize_t count, int32_t* bins
) noexcept nogil:
    """A binary search among one edge or more, with all values in step so that none waits."""
    cdef Py_ssize_t i
    cdef int32_t half
    memset(bins, 0, count * sizeof(int32_t))
    while n_edges > 1:
        half = <int32_t>(n_edges >> 1)
        for i in range(count):
            bins[i] += half & -<int32_t>(edges[bins[i] + half - 1] <= values[i])
        n_edges -= half
    for i in range(count):
        bins[i] += edges[bins[i]] <= values[i]


def count_small(X, y, edges, n_classes, sample_weight, /):
    """The counts, or None."""
    cdef Py_ssize_t i, j, start, count, n_rows, n_columns, n_edges
    cdef cnp.npy_intp shape[3]
    cdef Strided column, weight_column, class_column
    cdef double values[TILE]
    cdef double weights[TILE]
    cdef Py_ssize_t offsets[TILE]
    cdef int32_t bins[TILE]
    if not (is_real_array(X, 2) and is_real_array(edges, 1) and cnp.PyArray_SIZE(X)):
        return None
    n_rows, n_columns, n_edges = cnp.PyArray_DIM(X, 0), cnp.PyArray_DIM(X, 1), len(edges)
    if not (n_edges and is_row_vector(y, n_rows) and cnp.PyArray_ISINTEGER(y)):
        return None
    cdef bint has_weights = sample_weight is not None
    if has_weights and not is_row_vector(sample_weight, n_rows):
        return None
    cdef Py_ssize_t n_values = cnp.PyArray_SIZE(X)
    if n_values > MOST_SMALL_VALUES:
        return None
    if n_classes is None:
        n_classes = y.item(y.argmax()) + 1
    if type(n_classes) is not int or not 0 < n_classes <= MOST_SMALL_COUNTS:
        return None
    shape[0], shape[1], shape[2] = n_classes, n_columns, n_edges + 1
    cdef double n_cells = <double>shape[0] * shape[1] * shape[2]
    if n_cells > MOST_SMALL_COUNTS or n_values > FEW_VALUES + n_cells / 4:
        return None
    if not (cnp.PyArray_TYPE(edges) == cnp.NPY_DOUBLE and cnp.PyArray_ISCARRAY_RO(edges)):
        edges = np.array(edges, np.float64)
    cdef const double* points = doubles_of(edges, n_edges)
    if not are_edges(points, n_edges):
        return None
    counts = cnp.PyArray_ZEROS(3, shape, cnp.NPY_DOUBLE, 0)
    cdef double* totals = <double*>cnp.PyArray_DATA(counts)
    class_column = first_column(y)
    weight_column = first_column(sample_weight) if has_weights else class_column
    for start from 0 <= start < n_rows by TILE:
        count = min(<Py_ssize_t>TILE, n_rows - start)
        widen(&class_column, start, count, values)
        if has_weights:
            widen(&weight_column, start, count, weights)
        for i in range(count):
            weights[i] = weights[i] if has_weights else 1
            if not (0 <= values[i] < shape[0] and 0 <= weights[i] <= 1e290):
                return None
            offsets[i] = <Py_ssize_t>values[i] * n_columns * shape[2]
        for j in range(n_columns):
            column = column_of(X, j)
            widen(&column, start, count, values)
            find_bins(points, n_edges, values, count, bins)
            for i in range(count):
                if values[i] == values[i]:
                    totals[offsets[i] + j * shape[2] + bins[i]] += weights[i]
    return counts
