# Means and sums of squares for each class, with the columns in the lanes.
#
# Each class is centred on its own mean in the chunk before anything is squared, then merged into
# the totals. A value that is infinite, or too large to square, leaves a total that is not finite,
# which the caller checks.

cdef inline vec nonzero(vec weight) noexcept nogil:
    return v_select(v_less(v_fill(0), weight), weight, v_fill(1))


cdef inline void summarise_band(
    const double* values,
    const double* weights,
    Py_ssize_t count,
    Py_ssize_t width,
    const char* ahead,
    Py_ssize_t step,
    vec* weight,
    vec* mean,
    vec* squares,
) noexcept nogil:
    """The observed weight, mean and sum of squared deviations of BAND columns."""
    cdef Py_ssize_t i, v
    cdef vec x, w, observed, zero = v_fill(0)
    cdef vec drift[BAND]
    for v in range(BAND // LANES):
        weight[v] = mean[v] = squares[v] = drift[v] = zero
    for i in range(count):
        prefetch(ahead, i * step)
        w = v_fill(weights[i])
        for v in range(BAND // LANES):
            x = v_load(values + i * width + v * LANES)
            observed = v_observed(x)
            weight[v] = v_add(weight[v], v_keep(observed, w))
            mean[v] = v_fma(v_keep(observed, x), w, mean[v])
    for v in range(BAND // LANES):
        mean[v] = v_div(mean[v], nonzero(weight[v]))
    for i in range(count):
        prefetch(ahead, (count + i) * step)
        w = v_fill(weights[i])
        for v in range(BAND // LANES):
            x = v_load(values + i * width + v * LANES)
            x = v_keep(v_observed(x), v_sub(x, mean[v]))
            drift[v] = v_fma(x, w, drift[v])
            squares[v] = v_fma(v_mul(x, w), x, squares[v])
    # The deviations sum to the rounding error of the mean, so they can take it out again.
    for v in range(BAND // LANES):
        x = v_div(drift[v], nonzero(weight[v]))
        mean[v] = v_add(mean[v], x)
        squares[v] = v_max(zero, v_sub(squares[v], v_mul(x, drift[v])))


cdef void merge_moments(
    Groups groups, double* weights, double* means, double* squares
) noexcept nogil:
    cdef Py_ssize_t g, j, v, at, first, count
    cdef size_t ahead = <size_t>groups.upcoming.data
    cdef Py_ssize_t step = pace(&groups.upcoming, 2 * groups.capacity * groups.width // BAND)
    cdef vec new_weight[BAND]
    cdef vec new_mean[BAND]
    cdef vec new_squares[BAND]
    cdef vec old_weight, share, gap, between
    for g in range(groups.n_groups):
        first, count = groups.bounds[g], groups.bounds[g + 1] - groups.bounds[g] - 1
        for j from 0 <= j < groups.width by BAND:
            summarise_band(
                groups.values + first * groups.width + j,
                groups.weights + first,
                count,
                groups.width,
                <char*>ahead,
                step,
                new_weight,
                new_mean,
                new_squares,
            )
            ahead += 2 * count * step
            for v in range(BAND // LANES):
                at = groups.classes[g] * groups.width + j + v * LANES
                old_weight = v_load(weights + at)
                share = v_div(new_weight[v], nonzero(v_add(old_weight, new_weight[v])))
                gap = v_sub(new_mean[v], v_load(means + at))
                between = v_mul(gap, v_mul(gap, v_mul(old_weight, share)))
                v_add_to(weights + at, new_weight[v])
                v_add_to(means + at, v_mul(gap, share))
                v_add_to(squares + at, v_add(new_squares[v], between))


def add_moments(
    Rows rows not None,
    Labels labels not None,
    Py_ssize_t start,
    Py_ssize_t stop,
    weights,
    means,
    squares,
):
    """Merge rows into three arrays of (n_classes, padded columns), skipping NaN."""
    cdef Py_ssize_t count
    labels.check_rows(rows, start, stop)
    cdef Groups groups = Groups(rows, labels, stop - start)
    cdef Py_ssize_t size = labels.n_classes * groups.width
    cdef double* total_weights = doubles_of(weights, size)
    cdef double* total_means = doubles_of(means, size)
    cdef double* total_squares = doubles_of(squares, size)
    with nogil:
        while start < stop:
            count = min(groups.capacity, stop - start)
            if not groups.load(start, count):
                break
            merge_moments(groups, total_weights, total_means, total_squares)
            start += count
    return start if start < stop else None
