# One column of any real dtype and stride, read as doubles.

include "folding.pxi"

ctypedef fused integer:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t

ctypedef fused real:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float
    double

# The types up to INT64 are those of `integer`. FLOAT16 is found only within a FOLDED column.
cdef enum Dtype:
    INT8, UINT8, INT16, UINT16, INT32, UINT32, INT64, UINT64, FLOAT32, FLOAT64, FLOAT16, FOLDED

cdef struct Strided:
    const char* data
    Py_ssize_t stride  # in bytes
    Dtype dtype

# What the data of a FOLDED column points to. Only `widen` and `unfold` read such a column.
cdef struct FoldedColumn:
    Strided first_run
    const Folding* folding


cdef cnp.ndarray readable(cnp.ndarray array):
    """The array itself, or a copy for the rare forms that the loops do not read."""
    cdef int dtype = cnp.PyArray_TYPE(array)
    if dtype == cnp.NPY_FLOAT16 or dtype == cnp.NPY_LONGDOUBLE:
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    if dtype > cnp.NPY_DOUBLE:
        raise TypeError(f"a kernel cannot read {array.dtype}")
    if not cnp.PyArray_ISBEHAVED_RO(array):
        return array.astype(array.dtype.newbyteorder("="))
    return array


cdef Strided first_column(cnp.ndarray array) noexcept:
    cdef Strided column
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    column.data = cnp.PyArray_BYTES(array)
    column.stride = cnp.PyArray_STRIDE(array, 0)
    if cnp.PyArray_ISFLOAT(array):
        column.dtype = FLOAT64 if size == 8 else FLOAT32 if size == 4 else FLOAT16
    elif cnp.PyArray_ISSIGNED(array):
        column.dtype = INT8 if size == 1 else INT16 if size == 2 else INT32 if size == 4 else INT64
    else:
        column.dtype = (
            UINT8 if size == 1 else UINT16 if size == 2 else UINT32 if size == 4 else UINT64
        )
    return column


cdef inline bint is_plain(const Strided* column) noexcept nogil:
    """Whether a loop can read it in place."""
    return column.dtype == FLOAT64 and column.stride == sizeof(double)


cdef inline void widen_from(
    const real* source, Py_ssize_t stride, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    if stride == sizeof(real):  # apart, so that the compiler vectorises it
        for i in range(count):
            out[i] = <double>source[i]
    else:
        for i in range(count):
            out[i] = <double>(<const real*>(<const char*>source + i * stride))[0]


cdef void widen_halves(
    const char* first, Py_ssize_t stride, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t half, size, bits
    cdef float x, subnormal
    for i in range(count):
        half = (<const uint16_t*>(first + i * stride))[0]
        size = half & 0x7FFF
        # The exponent's bias grows by 112, and that of infinity and NaN becomes all ones.
        bits = (size << 13) + ((224 if size >= 0x7C00 else 112) << 23)
        memcpy(&x, &bits, sizeof(x))
        subnormal = <float>(<int32_t>size) * <float>(1 / 16777216.0)
        x = subnormal if size < 0x400 else x
        out[i] = -x if half >> 15 else x


cdef inline Strided run_from(const FoldedColumn* column, Py_ssize_t row) noexcept nogil:
    """The rest of the run that holds `row`, as a column that starts there."""
    cdef Strided run = column.first_run
    run.data += offset_of(column.folding, row)
    return run


cdef void widen_folded(
    const FoldedColumn* column, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t length, done = 0
    cdef Strided run
    while done < count:
        run = run_from(column, start + done)
        length = min(count - done, left_in_run(column.folding, start + done))
        fetch_column(&run, 2 * TILE, length)
        widen(&run, 0, length, out + done)
        done += length


cdef void widen(
    const Strided* column, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    cdef Py_ssize_t stride = column.stride
    cdef const char* first = column.data + start * stride
    if column.dtype == FLOAT64:
        widen_from(<const double*>first, stride, count, out)
    elif column.dtype == FLOAT32:
        widen_from(<const float*>first, stride, count, out)
    elif column.dtype == INT64:
        widen_from(<const int64_t*>first, stride, count, out)
    elif column.dtype == INT32:
        widen_from(<const int32_t*>first, stride, count, out)
    elif column.dtype == INT16:
        widen_from(<const int16_t*>first, stride, count, out)
    elif column.dtype == INT8:
        widen_from(<const int8_t*>first, stride, count, out)
    elif column.dtype == UINT64:
        widen_from(<const uint64_t*>first, stride, count, out)
    elif column.dtype == UINT32:
        widen_from(<const uint32_t*>first, stride, count, out)
    elif column.dtype == UINT16:
        widen_from(<const uint16_t*>first, stride, count, out)
    elif column.dtype == UINT8:
        widen_from(<const uint8_t*>first, stride, count, out)
    elif column.dtype == FLOAT16:
        widen_halves(first, stride, count, out)
    else:
        widen_folded(<const FoldedColumn*>column.data, start, count, out)


cdef inline void fetch_column(
    const Strided* column, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """Prefetch a stretch of a dense column: the hardware cannot follow many streams at once."""
    cdef Py_ssize_t offset
    if 0 < column.stride <= 8:
        for offset from 0 <= offset < count * column.stride by CACHE_LINE:
            prefetch(column.data, start * column.stride + offset)


cdef inline void load_column(
    const Strided* column, Py_ssize_t start, Py_ssize_t count, double* out
) noexcept nogil:
    """Fill one column of a tile. A short tile repeats its last row, which adds no new fault."""
    cdef Py_ssize_t i
    fetch_column(column, start + 2 * TILE, TILE)
    widen(column, start, count, out)
    cdef double last = out[count - 1]
    for i in range(count, TILE):
        out[i] = last


cdef inline bint to_indices(
    const double* values, Py_ssize_t count, Py_ssize_t limit, int32_t* out
) noexcept nogil:
    """Whether all values lie in [0, limit). Both buffers are padded to whole vectors."""
    cdef Py_ssize_t i
    cdef vec x, inside, valid = v_true()
    for i from 0 <= i < count by LANES:
        x = v_load(values + i)
        inside = v_within(x, 0, limit - 1)
        valid = v_keep(valid, inside)
        v_store_int(out + i, v_keep(inside, x))
    return v_all(valid)
