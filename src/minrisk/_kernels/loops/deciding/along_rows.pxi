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


cdef void gather_rows(
    const cython.floating* first, const Grid* grid, Py_ssize_t count, Py_ssize_t step, double* out
) noexcept nogil:
    """Copy rows that lie side by side to rows `step` apart, and so read each cache line once."""
    cdef Py_ssize_t i, k, stride = grid.first_row.stride
    cdef const cython.floating* cells
    for k in range(grid.n_classes):
        cells = <const cython.floating*>(<const char*>first + k * stride)
        prefetch(cells, 16 * stride + (count - 1) * sizeof(first[0]))
        for i in range(count):
            out[i * step + k] = cells[i]


# What one pass finds in a row of at least one vector, in float32. A NaN shows in the total.
cdef struct Scan:
    float top
    float rival  # the greatest value outside the chunk of `top`
    Py_ssize_t chunk  # where the first chunk that holds `top` starts
    Py_ssize_t place  # of `top`, if the pass saw that no other value is near it; else -1
    double total
    bint has_sign  # some value is negative, or is -0.0


cdef inline float limit_below(float top, double near) noexcept nogil:
    """A value that rounds to a float below this is more than `near` behind the greatest."""
    return <float>(top - 4 * FLOAT_ROUNDING * fabs(top) - 2 * near)


cdef inline void scan_with_places(
    const cython.floating* row, Py_ssize_t n, double near, Scan* scan
) noexcept nogil:
    """For one chunk. Each lane keeps the place of its greatest value, to save a second pass."""
    cdef Py_ssize_t k = SINGLE_LANES
    cdef float places[SINGLE_LANES]
    cdef singles x, top = s_load_real(row), second = s_fill(-INFINITY)
    cdef singles sums = top, signs = top, at = s_fill(0), place = at
    while k < n:
        if k + SINGLE_LANES <= n:
            x, at = s_load_real(row + k), s_add(at, s_fill(SINGLE_LANES))
            sums, signs = s_add(sums, x), s_or(signs, x)
        else:  # the last vector overlaps the one before
            x, at = s_load_real(row + n - SINGLE_LANES), s_fill(n - SINGLE_LANES)
            sums, signs = s_add(sums, s_keep_last(x, n - k, 0)), s_or(signs, x)
            x = s_keep_last(x, n - k, -INFINITY)
        place = s_if_less(top, x, at, place)
        second, top = s_max(second, s_min(top, x)), s_max(top, x)
        k += SINGLE_LANES
    scan.top, scan.rival, scan.chunk = s_greatest(top), -INFINITY, 0
    scan.total, scan.has_sign, scan.place = s_total(sums), s_signs(signs) != 0, -1
    cdef singles limit = s_fill(limit_below(scan.top, near))
    cdef unsigned lanes = s_at_most(limit, top)
    if lanes and not (lanes & (lanes - 1) | s_at_most(limit, second)):
        s_store(places, place)
        scan.place = <Py_ssize_t>places[first_lane(lanes)] + first_lane(lanes)


cdef void scan_in_chunks(const cython.floating* row, Py_ssize_t n, Scan* scan) noexcept nogil:
    cdef Py_ssize_t left, right, k, v
    cdef float greatest
    cdef singles x, signs = s_fill(0)
    cdef singles top[4]
    cdef singles sums[4]
    scan.top, scan.rival, scan.chunk, scan.total = -INFINITY, -INFINITY, 0, 0
    scan.place, left = -1, 0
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
            sums[3] = s_add(sums[3], s_keep_last(x, right - k, 0))
        scan.total += s_total(s_add(s_add(sums[0], sums[1]), s_add(sums[2], sums[3])))
        greatest = s_greatest(s_max(s_max(top[0], top[1]), s_max(top[2], top[3])))
        scan.rival = max(scan.rival, min(scan.top, greatest))
        if greatest > scan.top:
            scan.top, scan.chunk = greatest, left
        left = right
    scan.has_sign = s_signs(signs) != 0


cdef inline void scan_for_top(
    const cython.floating* row, Py_ssize_t n, double near, Scan* scan
) noexcept nogil:
    """The faster scan for a row in which the place of the greatest value is wanted."""
    if n <= (CHUNK // 2 if sizeof(row[0]) == sizeof(float) else CHUNK):
        scan_with_places(row, n, near, scan)
    else:
        scan_in_chunks(row, n, scan)


cdef inline Py_ssize_t end_of_chunk(Py_ssize_t left, Py_ssize_t n) noexcept nogil:
    """The last chunk takes in a remainder that is too short for a vector."""
    return left + CHUNK if left + CHUNK + SINGLE_LANES <= n else n


cdef Py_ssize_t find_top(
    const cython.floating* row, Py_ssize_t n, double near, const Scan* scan
) noexcept nogil:
    """The first place of the greatest value, or -1 if an earlier one is within `near` of it."""
    cdef Py_ssize_t k, at, place = -1, left = scan.chunk, right = end_of_chunk(scan.chunk, n)
    cdef unsigned lanes
    cdef double x, best = -INFINITY, before = -INFINITY
    if cython.floating is float and fabs(scan.top) > 1e8 * near:  # so no other float is near
        for k from left <= k < right by SINGLE_LANES:
            at = min(k, right - SINGLE_LANES)
            lanes = s_at_most(s_fill(scan.top), s_load_real(row + at))
            if lanes:
                return at + first_lane(lanes)
        return -1
    cdef float limit = limit_below(scan.top, near)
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
    return place if best - before > near else -1


cdef inline double best_along(const double* scores, Py_ssize_t n) noexcept nogil:
    """The greatest score, or -inf if one is NaN or +inf."""
    cdef Py_ssize_t k, whole = n - n % LANES
    cdef double lanes[MAX_LANES]
    cdef double best = -INFINITY
    cdef vec x, top = v_fill(-INFINITY), valid = v_true()
    for k from 0 <= k < whole by LANES:
        x = v_load(scores + k)
        top, valid = v_max(x, top), v_keep(valid, v_less(x, v_fill(INFINITY)))
    v_store(lanes, top)
    for k in range(LANES):
        best = max(best, lanes[k])
    for k in range(whole, n):
        if not scores[k] < INFINITY:
            return -INFINITY
        best = max(best, scores[k])
    return best if v_all(valid) else -INFINITY


cdef inline vec load_tail(const double* scores, Py_ssize_t count) noexcept nogil:
    """Up to a vector of scores, followed by -inf."""
    cdef Py_ssize_t lane
    cdef double lanes[MAX_LANES]
    if count >= LANES:
        return v_load(scores)
    for lane in range(LANES):
        lanes[lane] = scores[lane] if lane < count else -INFINITY
    return v_load(lanes)


cdef bint normalise_along(double* scores, Py_ssize_t n) noexcept nogil:
    """`to_posteriors` for one row, with the same bits. Says whether the row has posteriors."""
    cdef Py_ssize_t k, lane, whole = n - n % LANES
    cdef double tail[MAX_LANES]
    cdef double total = 0, best = best_along(scores, n)
    if best == -INFINITY:
        return False
    for k from 0 <= k < whole by LANES:
        v_store(scores + k, odds_of(v_load(scores + k), v_fill(best), TIE, False))
        for lane in range(LANES):
            total += scores[k + lane]
    v_store(tail, odds_of(load_tail(scores + whole, n - whole), v_fill(best), TIE, False))
    for lane in range(LANES):
        if whole + lane < n:
            scores[whole + lane] = tail[lane]
            total += tail[lane]
    total = 1 / total
    for k in range(n):
        scores[k] *= total
    return True


cdef bint log_normalise_along(double* scores, Py_ssize_t n) noexcept nogil:
    """The same for `to_log_posteriors`."""
    cdef Py_ssize_t k, lane
    cdef double lanes[MAX_LANES]
    cdef double gap, total = 0, n_ties = -1, best = best_along(scores, n)
    cdef vec gaps, behind, ties = v_fill(0)
    if best == -INFINITY:
        return False
    for k from 0 <= k < n by LANES:
        gaps = gap_to(load_tail(scores + k, n - k), v_fill(best), TIE)
        behind = v_less(gaps, v_fill(0))
        ties = v_add(ties, v_select(behind, v_fill(0), v_fill(1)))
        v_store(lanes, v_keep(behind, v_exp(gaps)))
        for lane in range(LANES):
            total += lanes[lane]
    v_store(lanes, ties)
    for lane in range(LANES):
        n_ties += lanes[lane]
    total = log1p(total + n_ties)
    for k in range(n):
        gap = scores[k] - best
        scores[k] = (gap if gap < -TIE else 0) - total
    return True


cdef bint normalise_grid(
    const Grid* grid,
    const double* log_priors,
    bint as_logs,
    Py_ssize_t start,
    Py_ssize_t stop,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t row, k, n = grid.n_classes
    cdef double* scores
    for row in range(start, stop):
        scores = out + row * n
        widen_row(grid, row, scores)
        if log_priors:
            for k in range(n):
                scores[k] += log_priors[k]
        if not (log_normalise_along(scores, n) if as_logs else normalise_along(scores, n)):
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


def posterior_along(
    scores, log_priors, bint as_logs, cnp.ndarray out, Py_ssize_t start, Py_ssize_t stop, /
):
    """Write the posteriors of some rows. Returns None, or `start` if one of them has none."""
    cdef Grid grid
    cdef bint is_done
    if not (read_grid(scores, &grid) and 0 <= start <= stop <= grid.n_rows):
        raise ValueError("these are not rows of an array of floats")
    cdef const double* priors = doubles_of(log_priors, grid.n_classes)
    cdef double* target = doubles_of(out, grid.n_rows * grid.n_classes)
    with nogil:
        is_done = normalise_grid(&grid, priors, as_logs, start, stop, target)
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
    return out if normalise_grid(&grid, NULL, False, 0, grid.n_rows, target) else None


include "screen.pxi"
