# The most probable class in each of a few rows, with nothing to set up and no scratch memory.
#
# This is only a short cut. It takes the first of the greatest values, as the general loop does,
# and leaves to that loop any call with a bad row.

cdef enum:
    MOST_LIKELIEST_ROWS = 256
    MOST_CELLS_ONE_BY_ONE = 600  # in long rows whose cells do not lie side by side


cdef inline Py_ssize_t likeliest_one_by_one(
    const cython.floating* row, Py_ssize_t n, Py_ssize_t stride
) noexcept nogil:
    """The class, or -1 if the row is bad."""
    cdef Py_ssize_t k, place = 0
    cdef double x, top = 0, lowest = 0, total = 0
    for k in range(n):
        x = (<const cython.floating*>(<const char*>row + k * stride))[0]
        place = k if x > top else place
        top, lowest, total = max(x, top), min(lowest, x), total + x
    return place if lowest == 0 and 1 - TOLERANCE <= total <= 1 + TOLERANCE else -1


cdef inline Py_ssize_t likeliest_along(const cython.floating* row, Py_ssize_t n) noexcept nogil:
    """The same for a contiguous row of at least one vector."""
    cdef Scan scan
    cdef Py_ssize_t place = -1
    scan_for_top(row, n, 2 * TIE, &scan)
    if not scan.has_sign and is_surely_one(scan.total):
        place = scan.place if scan.place >= 0 else find_top(row, n, 2 * TIE, &scan)
    return place if place >= 0 else likeliest_one_by_one(row, n, sizeof(row[0]))


cdef inline bint likeliest_across(
    const cython.floating* first, Py_ssize_t n, Py_ssize_t stride, int32_t* choices
) noexcept nogil:
    """For WIDE_LANES rows that lie side by side. Says whether all are good."""
    cdef Py_ssize_t k
    cdef double places[2 * MAX_LANES]
    cdef wide x, top = w_fill(0), lowest = top, total = top, place = top, at = top
    for k in range(n):
        if cython.floating is float:
            x = w_load_float(<const float*>(<const char*>first + k * stride))
        else:
            x = w_load(<const double*>(<const char*>first + k * stride))
        place, at = w_if_less(top, x, at, place), w_add(at, w_fill(1))
        top, lowest, total = w_max(top, x), w_min(lowest, x), w_add(total, x)
    w_store(places, place)
    for k in range(WIDE_LANES):
        choices[k] = <int32_t>places[k]
    return w_all_within(lowest, 0, 0) and w_all_within(total, 1 - TOLERANCE, 1 + TOLERANCE)


cdef bint choose_likeliest(
    const cython.floating* first,
    const cnp.npy_intp* shape,
    const cnp.npy_intp* strides,
    int32_t* choices,
) noexcept nogil:
    """Says whether every row of the matrix was decided."""
    cdef Py_ssize_t i, at, n_rows = shape[0], n = shape[1], size = sizeof(first[0])
    cdef const cython.floating* row
    cdef bint is_long = n >= LEAST_SCANNED_CLASSES
    if strides[0] == size and n_rows >= WIDE_LANES:
        for i from 0 <= i < n_rows by WIDE_LANES:
            at = min(i, n_rows - WIDE_LANES)  # the last vector overlaps the one before
            if not likeliest_across(first + at, n, strides[1], choices + at):
                return False
        return True
    if is_long and strides[1] != size and n_rows * n > MOST_CELLS_ONE_BY_ONE:
        return False
    for i in range(n_rows):
        row = <const cython.floating*>(<const char*>first + i * strides[0])
        if is_long and strides[1] == size:
            choices[i] = <int32_t>likeliest_along(row, n)
        else:
            choices[i] = <int32_t>likeliest_one_by_one(row, n, strides[1])
        if choices[i] < 0:
            return False
    return True


cdef object decide_likeliest(cnp.ndarray proba, cnp.ndarray labels):
    """For each row of a small matrix, an item of `labels`, or its position; or else None."""
    cdef Py_ssize_t i
    cdef cnp.ndarray out
    cdef int32_t choices[MOST_LIKELIEST_ROWS]
    cdef const cnp.npy_intp* shape = cnp.PyArray_DIMS(proba)
    cdef const cnp.npy_intp* strides = cnp.PyArray_STRIDES(proba)
    cdef const void* first = cnp.PyArray_DATA(proba)
    if shape[0] > MOST_LIKELIEST_ROWS or shape[0] * shape[1] > MOST_SMALL_CELLS:
        return None
    if shape[1] <= FEW_CLASSES and shape[0] > 12 * shape[1]:  # `choose_directly` is faster
        return None
    if cnp.PyArray_TYPE(proba) == cnp.NPY_FLOAT:
        if not choose_likeliest(<const float*>first, shape, strides, &choices[0]):
            return None
    elif not choose_likeliest(<const double*>first, shape, strides, &choices[0]):
        return None
    if labels is None:
        out = cnp.PyArray_EMPTY(1, <cnp.npy_intp*>shape, cnp.NPY_INT64, 0)
        for i in range(shape[0]):
            (<int64_t*>cnp.PyArray_DATA(out))[i] = choices[i]
        return out
    out = empty_like_items(labels, shape[0])
    cdef size_t size = cnp.PyArray_ITEMSIZE(out)
    store_labels(&choices[0], shape[0], cnp.PyArray_BYTES(labels), size, cnp.PyArray_BYTES(out))
    return out
