# The float32 passes of a `Screening`: over planes of classes, and along one row.

cdef void read_planes(
    Screening job, const cython.floating* first, Py_ssize_t count, float* odds, float* totals
) noexcept nogil:
    """Fill `odds` [class, row], and each row's total, which is NaN if the row may be bad."""
    cdef Py_ssize_t i, k, stride = job.grid.first_row.stride
    cdef Py_ssize_t whole = count - count % SINGLE_LANES, padded = round_up(count, PLANE_STRIP)
    cdef const cython.floating* source
    cdef float* plane
    for k in range(job.grid.n_classes):
        source = <const cython.floating*>(<const char*>first + k * stride)
        plane = odds + k * PLANE_ROWS
        for i from 0 <= i < whole by SINGLE_LANES:
            s_store(plane + i, s_load_real(source + i))
        for i from whole <= i < padded by SINGLE_LANES:
            s_store(plane + i, s_fill(0))
        for i in range(whole, count):
            plane[i] = <float>source[i]
    for i from 0 <= i < padded by PLANE_STRIP:
        if job.logits:
            to_rough_odds(job, first + i, odds + i, totals + i)
        else:
            check_strip(job, first + i, odds + i, totals + i)


cdef inline void fetch_next_strip(
    Screening job, const cython.floating* source, Py_ssize_t k
) noexcept nogil:
    """Ask for the strip of class k that lies PLANE_ROWS after this one."""
    cdef Py_ssize_t offset, size = sizeof(source[0])
    for offset from 0 <= offset < PLANE_STRIP * size by CACHE_LINE:
        prefetch(source, k * job.grid.first_row.stride + PLANE_ROWS * size + offset)


cdef inline void to_rough_odds(
    Screening job, const cython.floating* source, float* strip, float* totals
) noexcept nogil:
    """Turn a strip of logits into odds. A NaN, or a greatest logit that is infinite, gives NaN."""
    cdef Py_ssize_t k, v
    cdef singles x
    cdef singles top[STRIP]
    cdef singles sums[STRIP]
    for v in range(STRIP):
        top[v], sums[v] = s_fill(-INFINITY), s_fill(0)
    for k in range(job.grid.n_classes):
        for v in range(STRIP):
            top[v] = s_max(s_load(strip + k * PLANE_ROWS + v * SINGLE_LANES), top[v])
    for k in range(job.grid.n_classes):
        fetch_next_strip(job, source, k)
        for v in range(STRIP):
            x = s_exp(s_sub(s_load(strip + k * PLANE_ROWS + v * SINGLE_LANES), top[v]))
            s_store(strip + k * PLANE_ROWS + v * SINGLE_LANES, x)
            sums[v] = s_add(sums[v], x)
    for v in range(STRIP):
        s_store(totals + v * SINGLE_LANES, sums[v])


cdef inline void check_strip(
    Screening job, const cython.floating* source, float* strip, float* totals
) noexcept nogil:
    """Add up a strip of probabilities. One that is negative by less than any float counts as 0."""
    cdef Py_ssize_t k, v
    cdef singles x, gap, one = s_fill(1), nan = s_fill(NAN)
    cdef singles least[STRIP]
    cdef singles sums[STRIP]
    for v in range(STRIP):
        least[v] = sums[v] = s_fill(0)
    for k in range(job.grid.n_classes):
        fetch_next_strip(job, source, k)
        for v in range(STRIP):
            x = s_load(strip + k * PLANE_ROWS + v * SINGLE_LANES)
            s_store(strip + k * PLANE_ROWS + v * SINGLE_LANES, s_add(x, s_fill(TINY)))
            least[v], sums[v] = s_min(x, least[v]), s_add(sums[v], x)
    for v in range(STRIP):
        gap = s_max(s_sub(sums[v], one), s_sub(one, sums[v]))
        x = s_if_less(gap, s_fill(<float>(TOLERANCE - job.relative_error)), sums[v], nan)
        s_store(totals + v * SINGLE_LANES, s_if_less(least[v], s_fill(0), nan, x))


cdef Py_ssize_t first_near_best(const double* values, Py_ssize_t n, double tie) noexcept nogil:
    cdef Py_ssize_t k
    cdef double best = -INFINITY
    for k in range(n):
        best = max(best, values[k])
    k = 0
    while values[k] - best < -tie:
        k += 1
    return k


cdef inline float least_of(float* values, Py_ssize_t n) noexcept nogil:
    """The least of the values, which it first pads with infinity to whole vectors."""
    cdef Py_ssize_t a
    cdef singles least = s_fill(INFINITY)
    for a in range(n, round_up(n, SINGLE_LANES)):
        values[a] = INFINITY
    for a from 0 <= a < n by SINGLE_LANES:
        least = s_min(least, s_load(values + a))
    return -s_greatest(s_sub(s_fill(0), least))


cdef inline Py_ssize_t only_one_up_to(
    const float* values, Py_ssize_t n, float limit
) noexcept nogil:
    """The place of the only value that is at most `limit`, or -1. The values are padded."""
    cdef Py_ssize_t a, place = -1, n_found = 0
    cdef unsigned lanes
    for a from 0 <= a < n by SINGLE_LANES:
        lanes = s_at_most(s_load(values + a), s_fill(limit))
        n_found += (lanes != 0) + (lanes & (lanes - 1) != 0)
        place = a + first_lane(lanes | 1 << SINGLE_LANES) if lanes else place
    return place if n_found == 1 else -1


cdef inline double fill_odds(
    const cython.floating* logits, Py_ssize_t n, float top, float* odds
) noexcept nogil:
    """Fill exp(logit - top), padded to whole vectors, and return the total."""
    cdef Py_ssize_t k, left
    cdef double total = 0
    cdef singles x, sums
    for k in range(n):
        odds[k] = <float>(logits[k] - top)
    for k in range(n, round_up(n, SINGLE_LANES)):
        odds[k] = -INFINITY
    for left from 0 <= left < n by CHUNK:
        sums = s_fill(0)
        for k from left <= k < min(left + CHUNK, n) by SINGLE_LANES:
            x = s_exp(s_load(odds + k))
            s_store(odds + k, x)
            sums = s_add(sums, x)
        total += s_total(sums)
    return total


cdef double round_row(Screening job, const cython.floating* row, float* odds) noexcept nogil:
    """Fill a row's rough odds. Returns their total, or 0 if the row must be settled."""
    cdef Py_ssize_t k, at, n = job.grid.n_classes
    cdef Scan scan
    scan_in_chunks(row, n, &scan)
    if not job.is_ordinary(&scan):
        memset(odds, 0, n * sizeof(float))
        return 0
    if job.logits:
        return fill_odds(row, n, scan.top, odds)
    for k from 0 <= k < n by SINGLE_LANES:
        at = min(k, n - SINGLE_LANES)
        s_store(odds + at, s_add(s_load_real(row + at), s_fill(TINY)))
    return scan.total


cdef inline Py_ssize_t screen_row(
    Screening job, const cython.floating* row, ScreenMemory* memory
) noexcept nogil:
    """A row's best action, or -1 if it must be settled."""
    cdef Py_ssize_t a, n = job.grid.n_classes
    cdef double total, least = INFINITY
    cdef Scan scan
    if not (job.n_implicit or job.logits):  # the product checks the row as it goes
        total = multiply_along(job.rounded, row, memory.rough)
        return job.best_by_far(memory.rough, least, total) if is_surely_one(total) else -1
    if job.n_implicit:
        scan_for_top(row, n, job.near, &scan)
    else:
        scan_in_chunks(row, n, &scan)
    if not job.is_ordinary(&scan):
        return -1
    if job.n_listed:
        total = fill_odds(row, n, scan.top, memory.odds) if job.logits else scan.total
        if job.rounded.is_flat:
            for a in range(job.n_listed):
                memory.rough[a] = <float>(job.costs.matrix[a] * total)
        elif job.logits:
            multiply_along(job.rounded, <const float*>memory.odds, memory.rough)
        else:
            multiply_along(job.rounded, row, memory.rough)
        if job.n_implicit:
            least = total - (top_odds(memory.odds, n) if job.logits else scan.top)
        a = job.best_by_far(memory.rough, least, total)
        if a != LIKELIEST:
            return a
    return scan.place if scan.place >= 0 else find_top(row, n, job.near, &scan)


cdef inline float top_odds(const float* odds, Py_ssize_t n) noexcept nogil:
    """Only about 1 for float64 logits, whose greatest the scan rounded."""
    cdef Py_ssize_t k
    cdef singles top = s_fill(0)
    for k from 0 <= k < n by SINGLE_LANES:
        top = s_max(top, s_load(odds + k))
    return s_greatest(top)
