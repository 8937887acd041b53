# Sums of Gaussian kernels, from which a column's table is built.

cdef double REACH_SQUARED = 60  # a kernel this far behind the nearest one adds 1e-13 of it


def sum_kernels(values, weights, points, double bandwidth, out):
    """log Σ weight × exp(-((point - value) / bandwidth)² / 2). Values and points ascend."""
    cdef Py_ssize_t p, i, lane, near = 0, n = len(values), n_points = len(points)
    cdef Arena arena = Arena()
    if not n:
        raise ValueError("there are no values")
    cdef const double* centres = arena.padded(values, 1, n, n + LANES)
    cdef const double* masses = arena.padded(weights, 1, n, n + LANES)
    cdef const double* places = doubles_of(points, n_points)
    cdef double* target = doubles_of(out, n_points)
    cdef double lanes[MAX_LANES]
    cdef double x, least, reach, total, scale = sqrt(0.5) / bandwidth
    cdef vec z, sums
    with nogil:
        for p in range(n_points):
            x = places[p]
            while near + 1 < n and centres[near + 1] - x < x - centres[near]:
                near += 1
            least = ((x - centres[near]) * scale) ** 2
            reach, i, sums = sqrt(least + REACH_SQUARED / 2) / scale, near, v_fill(0)
            while i > 0 and x - centres[i - 1] <= reach:
                i -= 1
            while i <= near or (i < n and centres[i] - x <= reach):
                z = v_mul(v_sub(v_fill(x), v_load(centres + i)), v_fill(scale))
                z = v_min(v_sub(v_fill(least), v_mul(z, z)), v_fill(0))
                sums = v_fma(v_exp(z), v_load(masses + i), sums)
                i += LANES
            v_store(lanes, sums)
            total = 0
            for lane in range(LANES):
                total += lanes[lane]
            target[p] = log(total) - least
