# Rows times a matrix: the inner loop of linear scores, quadratic scores and conditional risks.
#
# The matrix is stored as panels of PANEL outputs each, so that a panel is read in one sweep.
# STRIP vectors of rows times PANEL outputs fill the sixteen registers of AVX2, and are enough sums
# to keep AVX-512 busy too.

cdef enum:
    STRIP = 3
    STRIP_ROWS = STRIP * WIDE_LANES
    SLAB = 64  # columns of a tile that stay in the nearest cache while every panel passes


cdef double* pack_panels(
    Arena arena, object matrix, Py_ssize_t depth, Py_ssize_t n_outputs
) except NULL:
    cdef Py_ssize_t j, k
    matrix = np.ascontiguousarray(matrix, np.float64)
    cdef const double* source = doubles_of(matrix, depth * n_outputs)
    cdef double* panels = arena.doubles(depth * round_up(n_outputs, PANEL))
    for j in range(depth):
        for k in range(n_outputs):
            panels[(k - k % PANEL) * depth + j * PANEL + k % PANEL] = source[j * n_outputs + k]
    return panels


cdef inline void start_sums(const double* offsets, wide* sums) noexcept nogil:
    cdef Py_ssize_t k, v
    for k in range(PANEL):
        for v in range(STRIP):
            sums[k * STRIP + v] = w_fill(offsets[k])


cdef inline void load_sums(const double* strip, wide* sums) noexcept nogil:
    cdef Py_ssize_t k, v
    for k in range(PANEL):
        for v in range(STRIP):
            sums[k * STRIP + v] = w_load(strip + k * TILE + v * WIDE_LANES)


cdef inline void store_sums(const wide* sums, double* strip) noexcept nogil:
    cdef Py_ssize_t k, v
    for k in range(PANEL):
        for v in range(STRIP):
            w_store(strip + k * TILE + v * WIDE_LANES, sums[k * STRIP + v])


cdef inline void add_column(
    const double* column, const double* factors, Py_ssize_t n_outputs, wide* sums
) noexcept nogil:
    cdef Py_ssize_t k, v
    cdef wide x[STRIP]
    for v in range(STRIP):
        x[v] = w_load(column + v * WIDE_LANES)
    for k in range(n_outputs):
        for v in range(STRIP):
            sums[k * STRIP + v] = w_fma(w_fill(factors[k]), x[v], sums[k * STRIP + v])


cdef inline void multiply_triangle(
    const double* strip, const double* panel, Py_ssize_t depth, const double* offsets, wide* sums
) noexcept nogil:
    """For a panel that starts on the diagonal of a lower triangle, and whole panels of depth."""
    cdef Py_ssize_t j, p
    start_sums(offsets, sums)
    for p in range(PANEL):
        add_column(strip + p * TILE, panel + p * PANEL, p + 1, sums)
    for j from PANEL <= j < depth by PANEL:
        for p in range(PANEL):
            add_column(strip + (j + p) * TILE, panel + (j + p) * PANEL, PANEL, sums)


cdef void multiply_tile(
    const double* tile,
    const double* panels,
    const double* offsets,
    Py_ssize_t depth,
    Py_ssize_t n_outputs,
    Py_ssize_t count,
    Upcoming* upcoming,
    double* out,
) noexcept nogil:
    """Strips past the first `count` rows are left as they were."""
    cdef Py_ssize_t left, first, i, j, stop, fetched = 0, n_strips = TILE // STRIP_ROWS
    cdef const char* ahead = upcoming.data
    cdef Py_ssize_t step = pace(upcoming, depth * n_outputs // PANEL * n_strips)
    cdef wide sums[PANEL * STRIP]
    for left from 0 <= left < depth by SLAB:
        for first from 0 <= first < n_outputs by PANEL:
            for i from 0 <= i < count by STRIP_ROWS:
                if left == 0:
                    start_sums(offsets + first, sums)
                else:
                    load_sums(out + first * TILE + i, sums)
                j, stop = left, min(left + SLAB, depth)
                while j < stop:
                    prefetch(ahead, fetched)
                    fetched += step
                    add_column(tile + j * TILE + i, panels + first * depth + j * PANEL, PANEL, sums)
                    j = step_without_unrolling(j)
                store_sums(sums, out + first * TILE + i)


cdef inline void multiply_row(
    const double* row,
    const double* panels,
    const double* offsets,
    Py_ssize_t depth,
    Py_ssize_t n_outputs,
    double* out,
) noexcept nogil:
    """The same sums in the same order for one row, with the outputs in the lanes."""
    cdef Py_ssize_t first, j, k
    cdef const double* panel
    cdef vec total
    for first from 0 <= first < n_outputs by PANEL:
        panel = panels + first * depth
        for k from 0 <= k < PANEL by LANES:
            total = v_load(offsets + first + k)
            for j in range(depth):
                total = v_fma(v_load(panel + j * PANEL + k), v_fill(row[j]), total)
            v_store(out + first + k, total)
