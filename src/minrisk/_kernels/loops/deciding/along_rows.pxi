# Many classes, or very few rows, read along each row. A tile would be too large or mostly empty.

cdef enum:
    CHUNK = 64 * SINGLE_LANES  # classes that are searched again for the place of the greatest
    MOST_SMALL_ROWS = 128  # more are normalised faster in tiles, unless they are long
    LEAST_LONG_ROW = 200
    MOST_UNSHARED_EFFORT = 800_000  # cycles, beyond which a second thread helps

# An array whose last axis is that of the classes.
cdef struct Grid:
    Strided first_row  # along the classes
    Py_ssize_t n_rows, n_classes
    Folding rows


cdef inline bint read_grid(object array, Grid* grid) noexcept:
    """Fill `grid`, and say whether this is an array of floats that can be read in place."""
    if type(array) is not cnp.ndarray or cnp.PyArray_NDIM(array) < 2:
        return False
    cdef int dtype = cnp.PyArray_TYPE(array), last = cnp.PyArray_NDIM(array) - 1
    if dtype not in (cnp.NPY_FLOAT, cnp.NPY_DOUBLE, cnp.NPY_FLOAT16):
        return False
    grid.first_row = first_column(array)
    grid.first_row.stride = cnp.PyArray_STRIDE(array, last)
    grid.n_rows, grid.n_classes = fold(array, last, &grid.rows), cnp.PyArray_DIM(array, last)
    return cnp.PyArray_ISBEHAVED_RO(array) and cnp.PyArray_SIZE(array) > 0


cdef inline void widen_row(const Grid* grid, Py_ssize_t row, double* out) noexcept nogil:
    cdef Strided cells = grid.first_row
    cells.data += offset_of(&grid.rows, row)
    widen(&cells, 0, grid.n_classes, out)


# What one pass over a row finds, in float32.
cdef struct Scan:
    float top
    float rival  # the greatest value outside the chunk of `top`
    Py_ssize_t chunk  # where the first chunk that holds `top` starts
    double total
    bint has_sign  # some value is negative, or is -0.0


cdef inline void scan_row(const cython.floating* row, Py_ssize_t n, Scan* scan) noexcept nogil:
    """For at least one vector of classes. A NaN shows in the total."""
    cdef Py_ssize_t left, right, k, v
    cdef float greatest
    cdef singles x, signs = s_fill(0)
    cdef singles top[4]
    cdef singles sums[4]
    scan.top, scan.rival, scan.chunk, scan.total = -INFINITY, -INFINITY, 0, 0
    left = 0
    while left < n:
        right, k = end_of_chunk(left, n), left
        for v in range(4):
            top[v], sums[v] = s_fill(-INFINITY), s_fill(0)
        while k + 4 * SINGLE_LANES <= right:
            for v in range(4):
                x = s_load_real(row + k + v * SINGLE_LANES)
                top[v], sums[v], signs = s_max(top[v], x), s_add(sums[v], x), s_or(signs, x)
            k += 4 * SINGLE_LANES
        for v in range(3):
            if k + SINGLE_LANES <= right:
                x = s_load_real(row + k)
                top[v], sums[v], signs = s_max(top[v], x), s_add(sums[v], x), s_or(signs, x)
                k += SINGLE_LANES
        if k < right:  # the last vector overlaps the one before
            x = s_load_real(row + right - SINGLE_LANES)
            top[3], signs = s_max(top[3], x), s_or(signs, x)
            sums[3] = s_add(sums[3], s_keep_last(x, right - k))
        scan.total += s_total(s_add(s_add(sums[0], sums[1]), s_add(sums[2], sums[3])))
        greatest = s_greatest(s_max(s_max(top[0], top[1]), s_max(top[2], top[3])))
        scan.rival = max(scan.rival, min(scan.top, greatest))
        if greatest > scan.top:
            scan.top, scan.chunk = greatest, left
        left = right
    scan.has_sign = s_signs(signs) != 0


cdef inline Py_ssize_t end_of_chunk(Py_ssize_t left, Py_ssize_t n) noexcept nogil:
    """The last chunk takes in a remainder that is too short for a vector."""
    return left + CHUNK if left + CHUNK + SINGLE_LANES <= n else n


cdef inline Py_ssize_t find_top(
    const cython.floating* row, Py_ssize_t n, const Scan* scan
) noexcept nogil:
    """The first place of the greatest value, or -1 if an earlier one is near enough to tie."""
    cdef Py_ssize_t k, at, place = -1, left = scan.chunk, right = end_of_chunk(scan.chunk, n)
    cdef unsigned lanes
    cdef double x, best = -INFINITY, before = -INFINITY
    if cython.floating is float and fabs(scan.top) > 1e-5:  # no other float is so near
        for k from left <= k < right by SINGLE_LANES:
            at = min(k, right - SINGLE_LANES)
            lanes = s_at_most(s_fill(scan.top), s_load_real(row + at))
            if lanes:
                return at + first_lane(lanes)
        return -1
    cdef float limit = <float>(scan.top - 4 * FLOAT_ROUNDING * fabs(scan.top) - 4 * TIE)
    if scan.rival >= limit:
        left, right = 0, n
    for k from left <= k < right by SINGLE_LANES:
        at = min(k, right - SINGLE_LANES)
        lanes = s_at_most(s_fill(limit), s_load_real(row + at))
        while lanes:
            x = row[at + first_lane(lanes)]
            if x > best:
                before, best, place = best, x, at + first_lane(lanes)
            lanes &= lanes - 1
    return place if best - before > 2 * TIE else -1


cdef bint normalise_along(double* scores, const double* log_priors, Py_ssize_t n) noexcept nogil:
    """Turn a row of scores into the posteriors that a tile gives. Says whether it has any."""
    cdef Py_ssize_t k, lane, whole = n - n % LANES
    cdef double tail[MAX_LANES]
    cdef double lanes[MAX_LANES]
    cdef double best = -INFINITY, total = 0
    cdef vec x, top, valid
    if log_priors:
        for k in range(n):
            scores[k] += log_priors[k]
    for lane in range(LANES):
        tail[lane] = scores[whole + lane] if whole + lane < n else -INFINITY
    top = v_load(tail)
    valid = v_less(top, v_fill(INFINITY))
    for k from 0 <= k < whole by LANES:
        x = v_load(scores + k)
        top, valid = v_max(x, top), v_keep(valid, v_less(x, v_fill(INFINITY)))
    v_store(lanes, top)
    for lane in range(LANES):
        best = max(best, lanes[lane])
    if not v_all(valid) or best == -INFINITY:
        return False
    for k from 0 <= k < whole by LANES:
        v_store(scores + k, odds_of(v_load(scores + k), v_fill(best), TIE, False))
        for lane in range(LANES):
            total += scores[k + lane]
    if whole < n:
        v_store(tail, odds_of(v_load(tail), v_fill(best), TIE, False))
    for k in range(whole, n):
        scores[k] = tail[k - whole]
        total += scores[k]
    total = 1 / total
    for k in range(n):
        scores[k] *= total
    return True


cdef bint normalise_grid(
    const Grid* grid, const double* log_priors, Py_ssize_t start, Py_ssize_t stop, double* out
) noexcept nogil:
    cdef Py_ssize_t row, n = grid.n_classes
    for row in range(start, stop):
        widen_row(grid, row, out + row * n)
        if not normalise_along(out + row * n, log_priors, n):
            return False
    return True


cdef inline bint normalises_along(const Grid* grid) noexcept:
    return grid.n_classes > 1 and (
        grid.n_rows <= MOST_SMALL_ROWS or grid.n_classes >= LEAST_LONG_ROW
    )


def suits_posterior_along(scores, /):
    """Whether `posterior_along` takes these scores, and is faster on them than tiles."""
    cdef Grid grid
    return read_grid(scores, &grid) and normalises_along(&grid)


def posterior_along(scores, log_priors, cnp.ndarray out, Py_ssize_t start, Py_ssize_t stop, /):
    """Write the posteriors of some rows. Returns None, or `start` if one of them has none."""
    cdef Grid grid
    cdef bint is_done
    if not (read_grid(scores, &grid) and 0 <= start <= stop <= grid.n_rows):
        raise ValueError("these are not rows of an array of floats")
    cdef const double* priors = doubles_of(log_priors, grid.n_classes)
    cdef double* target = doubles_of(out, grid.n_rows * grid.n_classes)
    with nogil:
        is_done = normalise_grid(&grid, priors, start, stop, target)
    return None if is_done else start


def posterior_small(scores, /):
    """The posteriors of a small matrix under equal priors, or None if this is no such case."""
    cdef Grid grid
    if not (read_grid(scores, &grid) and cnp.PyArray_NDIM(scores) == 2 and normalises_along(&grid)):
        return None
    if 6 * grid.n_rows * grid.n_classes > MOST_UNSHARED_EFFORT:
        return None
    cdef cnp.ndarray out = cnp.PyArray_EMPTY(2, cnp.PyArray_DIMS(scores), cnp.NPY_DOUBLE, 0)
    cdef double* target = <double*>cnp.PyArray_DATA(out)
    return out if normalise_grid(&grid, NULL, 0, grid.n_rows, target) else None


include "screen.pxi"
