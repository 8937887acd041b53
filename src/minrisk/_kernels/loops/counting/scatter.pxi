# Scatter matrices: the weighted sums of outer products of deviations from the class means.

cdef double find_mean(
    const double* rows, const double* weights, Py_ssize_t count, Py_ssize_t width, double* mean
) noexcept nogil:
    """Return the total weight. Sums run from the heaviest row, so a constant column is exact."""
    cdef Py_ssize_t i, j, v, heaviest = 0
    cdef double total = 0, most = 0
    cdef vec origin[BAND]
    cdef vec sums[BAND]
    for i in range(count):
        total += weights[i]
        if weights[i] > most:
            heaviest, most = i, weights[i]
    for j from 0 <= j < width by BAND:
        for v in range(BAND // LANES):
            origin[v], sums[v] = v_load(rows + heaviest * width + j + v * LANES), v_fill(0)
        for i in range(count):
            for v in range(BAND // LANES):
                sums[v] = v_fma(
                    v_sub(v_load(rows + i * width + j + v * LANES), origin[v]),
                    v_fill(weights[i]),
                    sums[v],
                )
        for v in range(BAND // LANES):
            v_store(mean + j + v * LANES, v_add(origin[v], v_div(sums[v], v_fill(total))))
    return total


cdef void centre_group(Groups groups, Py_ssize_t g, double* weights, double* means) noexcept nogil:
    """Merge a group's weight and mean into the totals, and turn its rows into a matrix D for
    which D'D is what the group adds to the scatter. The spare row carries the move of the mean.
    """
    cdef Py_ssize_t i, j, width = groups.width, k = groups.classes[g]
    cdef Py_ssize_t count = groups.bounds[g + 1] - groups.bounds[g] - 1
    cdef const double* row_weights = groups.weights + groups.bounds[g]
    cdef double* rows = groups.values + groups.bounds[g] * width
    cdef double* centre = rows + count * width
    cdef double* row
    cdef vec gap, root
    cdef double weight = find_mean(rows, row_weights, count, width, centre)
    for i in range(count):
        row = rows + i * width
        root = v_fill(1 if row_weights[i] == 1 else sqrt(row_weights[i]))
        for j from 0 <= j < width by LANES:
            v_store(row + j, v_mul(v_sub(v_load(row + j), v_load(centre + j)), root))
    cdef double share = weight / (weights[k] + weight)
    root = v_fill(sqrt(weights[k] * share))
    weights[k] += weight
    for j from 0 <= j < width by LANES:
        gap = v_sub(v_load(centre + j), v_load(means + k * width + j))
        v_add_to(means + k * width + j, v_mul(gap, v_fill(share)))
        v_store(centre + j, v_mul(gap, root))


cdef void add_outer_products(
    const double* rows,
    Py_ssize_t count,
    Py_ssize_t width,
    const char* ahead,
    Py_ssize_t step,
    double* scatter,
) noexcept nogil:
    """Add D'D, in the blocks that touch the upper triangle."""
    cdef Py_ssize_t top, left, _row, p, v, fetched = 0
    cdef vec sums[2 * PANEL]
    cdef vec factor
    cdef const double* down
    cdef const double* across
    for top from 0 <= top < width by PANEL:
        for left from top - top % (2 * LANES) <= left < width by 2 * LANES:
            for p in range(2 * PANEL):
                sums[p] = v_fill(0)
            down, across = rows + top, rows + left
            for _row in range(count):
                prefetch(ahead, fetched)
                fetched += step
                for p in range(PANEL):
                    factor = v_fill(down[p])
                    for v in range(2):
                        sums[2 * p + v] = v_fma(factor, v_load(across + v * LANES), sums[2 * p + v])
                down, across = down + width, across + width
            for p in range(PANEL):
                for v in range(2):
                    v_add_to(scatter + (top + p) * width + left + v * LANES, sums[2 * p + v])


def add_scatter(
    Rows rows not None,
    Labels labels not None,
    Py_ssize_t start,
    Py_ssize_t stop,
    weights,
    means,
    scatter,
):
    """Merge rows into the upper triangles of `scatter`: one matrix a class, or one for all."""
    cdef Py_ssize_t g, count, step
    cdef size_t ahead
    labels.check_rows(rows, start, stop)
    cdef Groups groups = Groups(rows, labels, stop - start)
    cdef Py_ssize_t width = groups.width, area = width * width
    cdef Py_ssize_t n_blocks = width * (width + BAND) // (4 * PANEL * LANES)
    cdef bint pooled = len(scatter) == 1
    cdef double* total_weights = doubles_of(weights, labels.n_classes)
    cdef double* total_means = doubles_of(means, labels.n_classes * width)
    cdef double* matrices = doubles_of(scatter, area if pooled else labels.n_classes * area)
    with nogil:
        while start < stop:
            count = min(groups.capacity, stop - start)
            if not groups.load(start, count):
                break
            ahead = <size_t>groups.upcoming.data
            step = pace(&groups.upcoming, count * n_blocks)
            for g in range(groups.n_groups):
                centre_group(groups, g, total_weights, total_means)
                add_outer_products(
                    groups.values + groups.bounds[g] * width,
                    groups.bounds[g + 1] - groups.bounds[g],
                    width,
                    <char*>(ahead + groups.bounds[g] * n_blocks * step),
                    step,
                    matrices if pooled else matrices + groups.classes[g] * area,
                )
            start += count
    return start if start < stop else None


def centre_rows(
    Rows rows not None,
    Labels labels not None,
    Py_ssize_t start,
    Py_ssize_t stop,
    weights,
    means,
    deviations,
):
    """`add_scatter` up to the products, which are left to BLAS.

    Returns (class, first row, row past the last) for each matrix D in `deviations`.
    """
    cdef Py_ssize_t g
    cdef bint valid
    labels.check_rows(rows, start, stop)
    cdef Groups groups = Groups(rows, labels, stop - start, deviations)
    cdef double* total_weights = doubles_of(weights, labels.n_classes)
    cdef double* total_means = doubles_of(means, labels.n_classes * groups.width)
    with nogil:
        valid = groups.load(start, stop - start)
        for g in range(groups.n_groups):
            centre_group(groups, g, total_weights, total_means)
    if not valid:
        raise ValueError("a class is out of range")
    return [
        (groups.classes[g], groups.bounds[g], groups.bounds[g + 1]) for g in range(groups.n_groups)
    ]
