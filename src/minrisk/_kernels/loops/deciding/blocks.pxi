# A block holds some numbers for each row: a tile of rows, or one served row.
#
# A step that takes a `Shape` is written once and compiled for both, so a row gets the same bits in
# either. The two types hold nothing, and only pick the version.

cdef struct WholeTile:
    char unused
cdef struct OneRow:
    char unused
ctypedef fused Shape:
    WholeTile
    OneRow


cdef inline Py_ssize_t rows_in(const Shape* shape) noexcept nogil:
    """Column j of a block starts at j times this."""
    if Shape is OneRow:
        return 1
    else:
        return TILE


cdef inline vec fetch(
    const Shape* shape, const double* block, Py_ssize_t j, Py_ssize_t i
) noexcept nogil:
    """Column j from row i on. A lone row fills every lane."""
    if Shape is OneRow:
        return v_fill(block[j])
    else:
        return v_load(block + j * TILE + i)


cdef inline void put(
    const Shape* shape, double* block, Py_ssize_t j, Py_ssize_t i, vec x
) noexcept nogil:
    cdef double lanes[MAX_LANES]
    if Shape is OneRow:
        v_store(lanes, x)
        block[j] = lanes[0]
    else:
        v_store(block + j * TILE + i, x)
