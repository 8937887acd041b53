# The float32 passes of a `Screening` that weigh probabilities under a few actions, with no copy.
# They add to `risks` [action, row] and to each row's total, which a minus sign makes NaN.

cdef inline unsigned add_columns(
    const RoundedCosts* costs,
    const cython.floating* first,
    Py_ssize_t stride,
    Py_ssize_t left,
    Py_ssize_t right,
    int n_actions,
    float* risks,
    float* totals,
) noexcept nogil:
    """Add the classes from `left`, which is at `first`, to `right` for one vector of rows.

    Returns a bit for each row that has a minus sign.
    """
    cdef Py_ssize_t k, a, offset, step = costs.action_step, size = sizeof(first[0])
    cdef const float* cells = costs.by_action
    cdef const cython.floating* source
    cdef singles p, signs = s_fill(0), mass = signs
    cdef singles sums[MOST_FEW_ACTIONS]
    for a in range(MOST_FEW_ACTIONS):
        sums[a] = s_fill(0)
    for k in range(left, right):
        source = <const cython.floating*>(<const char*>first + (k - left) * stride)
        for offset from 0 <= offset < SINGLE_LANES * size by CACHE_LINE:
            prefetch(source, COLUMNS_AT_ONCE * stride + offset)
        p = s_load_real(source)
        signs, p = s_or(signs, p), s_add(p, s_fill(TINY))
        mass = s_add(mass, p)
        for a in range(MOST_FEW_ACTIONS):
            if a < n_actions:
                sums[a] = s_fma(s_fill(cells[a * step + k]), p, sums[a])
    for a in range(MOST_FEW_ACTIONS):
        if a < n_actions:
            s_add_to(risks + a * PLANE_ROWS, sums[a])
    s_add_to(totals, mass)
    return s_signs(signs)


cdef void weigh_columns(
    const RoundedCosts* costs,
    const cython.floating* first,
    Py_ssize_t stride,
    Py_ssize_t left,
    Py_ssize_t right,
    Py_ssize_t count,
    float* risks,
    float* totals,
) noexcept nogil:
    """`add_columns` for `count` rows, in whole vectors."""
    cdef Py_ssize_t i
    cdef unsigned signs
    for i from 0 <= i < count by SINGLE_LANES:
        if costs.n_actions <= 2:
            signs = add_columns(costs, first + i, stride, left, right, 2, risks + i, totals + i)
        elif costs.n_actions <= 4:
            signs = add_columns(costs, first + i, stride, left, right, 4, risks + i, totals + i)
        elif costs.n_actions <= 6:
            signs = add_columns(costs, first + i, stride, left, right, 6, risks + i, totals + i)
        else:
            signs = add_columns(costs, first + i, stride, left, right, 8, risks + i, totals + i)
        while signs:
            totals[i + first_lane(signs)] = NAN
            signs &= signs - 1


cdef void read_columns(
    Screening job, const cython.floating* first, Py_ssize_t count, float* risks, float* totals
) noexcept nogil:
    """For rows that lie side by side.

    The last vector of rows reads on towards the next class, and its spare lanes are ignored. The
    last classes are copied first, since there it would read past the end of the array.
    """
    cdef Py_ssize_t i, k, n = job.grid.n_classes, stride = job.grid.first_row.stride
    cdef Py_ssize_t spare = (round_up(count, SINGLE_LANES) - count) * sizeof(first[0])
    cdef Py_ssize_t right, n_in_place = max(n - (spare + stride - 1) // stride, 0)
    cdef const cython.floating* source
    cdef float copied[PLANE_ROWS]
    memset(copied, 0, sizeof(copied))
    for k from 0 <= k < n_in_place by COLUMNS_AT_ONCE:
        source = <const cython.floating*>(<const char*>first + k * stride)
        right = min(k + COLUMNS_AT_ONCE, n_in_place)
        weigh_columns(job.rounded, source, stride, k, right, count, risks, totals)
    for k in range(n_in_place, n):
        source = <const cython.floating*>(<const char*>first + k * stride)
        for i in range(count):
            copied[i] = <float>source[i]
        weigh_columns(job.rounded, <const float*>copied, 0, k, k + 1, count, risks, totals)


cdef inline void add_stretch(
    const RoundedCosts* costs,
    const cython.floating* row,
    Py_ssize_t stride,
    Py_ssize_t left,
    Py_ssize_t right,
    int n_actions,
    singles* parts,
) noexcept nogil:
    """Weigh classes left..right of one row, with the classes in the lanes.

    The sums for action a go to parts[a * SINGLE_LANES], and those of the row itself after the last.
    """
    cdef Py_ssize_t k, a, offset, step = costs.action_step, size = sizeof(row[0])
    cdef Py_ssize_t last = right - SINGLE_LANES, n_last = (right - left - 1) % SINGLE_LANES + 1
    cdef const float* cells = costs.by_action
    # The last vector may overlap the one before.
    cdef singles mass = s_keep_last(s_load_real(row + last), n_last, 0), signs = mass
    cdef singles p = s_add(mass, s_fill(TINY))
    cdef singles sums[MOST_FEW_ACTIONS]
    for a in range(MOST_FEW_ACTIONS):
        sums[a] = s_mul(p, s_load(cells + a * step + last)) if a < n_actions else p
    for k from left <= k < last by SINGLE_LANES:
        for offset from 0 <= offset < SINGLE_LANES * size by CACHE_LINE:
            prefetch(row + k, 2 * stride + offset)
        p = s_load_real(row + k)
        signs, p = s_or(signs, p), s_add(p, s_fill(TINY))
        mass = s_add(mass, p)
        for a in range(MOST_FEW_ACTIONS):
            if a < n_actions:
                sums[a] = s_fma(p, s_load(cells + a * step + k), sums[a])
    for a in range(MOST_FEW_ACTIONS):
        if a < n_actions:
            parts[a * SINGLE_LANES] = sums[a]
    parts[MOST_FEW_ACTIONS * SINGLE_LANES] = s_fill(NAN) if s_signs(signs) else mass


cdef void weigh_stretches(
    const RoundedCosts* costs,
    const cython.floating* first,
    Py_ssize_t stride,
    Py_ssize_t count,
    float* risks,
    float* totals,
) noexcept nogil:
    """For up to SINGLE_LANES contiguous rows, which lie `stride` apart."""
    cdef Py_ssize_t left, right, i, a
    cdef const cython.floating* row
    cdef singles parts[(MOST_FEW_ACTIONS + 1) * SINGLE_LANES]
    for left from 0 <= left < costs.n_classes by CLASSES_AT_ONCE:
        right = min(left + CLASSES_AT_ONCE, costs.n_classes)
        for i in range(count):
            row = <const cython.floating*>(<const char*>first + i * stride)
            if costs.n_actions <= 2:
                add_stretch(costs, row, stride, left, right, 2, &parts[i])
            elif costs.n_actions <= 4:
                add_stretch(costs, row, stride, left, right, 4, &parts[i])
            elif costs.n_actions <= 6:
                add_stretch(costs, row, stride, left, right, 6, &parts[i])
            else:
                add_stretch(costs, row, stride, left, right, 8, &parts[i])
        for i in range(count, SINGLE_LANES):
            for a in range(MOST_FEW_ACTIONS + 1):
                parts[a * SINGLE_LANES + i] = s_fill(0)
        for a in range(costs.n_actions):
            s_add_to(risks + a * PLANE_ROWS, s_totals(&parts[a * SINGLE_LANES]))
        s_add_to(totals, s_totals(&parts[MOST_FEW_ACTIONS * SINGLE_LANES]))


cdef void weigh_few(
    Screening job, const cython.floating* first, Py_ssize_t count, float* risks, float* totals
) noexcept nogil:
    """Fill `risks`, and each row's total, which is NaN if the row may be bad."""
    cdef Py_ssize_t i, a, n_rows, stride = job.grid.rows.strides[0]
    cdef Py_ssize_t padded = round_up(count, PLANE_STRIP)
    cdef const cython.floating* row
    cdef singles total, gap, one = s_fill(1)
    cdef singles most_gap = s_fill(<float>(TOLERANCE - job.relative_error))
    for a in range(round_up(job.n_listed, PANEL)):
        memset(risks + a * PLANE_ROWS, 0, padded * sizeof(float))
    memset(totals, 0, padded * sizeof(float))
    if job.route == BY_COLUMNS:
        read_columns(job, first, count, risks, totals)
    else:
        for i from 0 <= i < count by SINGLE_LANES:
            row = <const cython.floating*>(<const char*>first + i * stride)
            n_rows = min(<Py_ssize_t>SINGLE_LANES, count - i)
            weigh_stretches(job.rounded, row, stride, n_rows, risks + i, totals + i)
    for i from 0 <= i < count by SINGLE_LANES:
        total = s_load(totals + i)
        gap = s_max(s_sub(total, one), s_sub(one, total))
        s_store(totals + i, s_if_less(gap, most_gap, total, s_fill(NAN)))
