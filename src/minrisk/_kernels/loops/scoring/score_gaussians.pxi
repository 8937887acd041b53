# Gaussian scores. Rows are moved to a centre among the classes first, so that a large offset in
# a column costs no digits. A cell that is not finite spoils every score of its row, so the cells
# are checked only when the first class's scores are not finite.

cdef enum:
    SWEEP = 12  # the most vectors of rows whose sums stay in registers


cdef inline bint is_finite(const double* values, Py_ssize_t size) noexcept nogil:
    return all_within(values, size, -DBL_MAX, DBL_MAX)


cdef inline bint centre_row(
    const double* row, const double* centre, Py_ssize_t n_columns, double* out
) noexcept nogil:
    cdef Py_ssize_t j
    cdef bint finite = True
    for j in range(n_columns):
        finite &= fabs(row[j]) <= DBL_MAX
        out[j] = row[j] - centre[j]
    return finite


cdef class DiagonalScorer(LookupScorer):
    """Tables for some columns, and an independent Gaussian for each of `columns`.

    A Gaussian column adds peak - ((x - centre) * scale + shift)**2, unless it is missing.
    `scales`, `shifts` and `peaks` are (len(columns), n_classes).
    """

    cdef Py_ssize_t n_gaussians
    cdef int32_t* columns
    cdef double* centre
    cdef const double* scales
    cdef const double* shifts
    cdef const double* peaks
    cdef const double* total_peaks

    def __init__(
        self, Encoder encoder not None, list groups, cells, columns, centre, scales, shifts, peaks
    ):
        cdef Py_ssize_t g, n = len(columns)
        LookupScorer.__init__(self, encoder, groups, cells)
        self.n_gaussians, self.squares_distances, self.columns = n, n > 0, self.arena.ints(n)
        self.centre = self.arena.doubles(self.n_columns)  # 0 for the columns of tables
        for g in range(n):
            if not 0 <= columns[g] < self.n_columns:
                raise ValueError("a Gaussian names a column that does not exist")
            self.columns[g], self.centre[columns[g]] = columns[g], centre[g]
        self.scales = self.arena.padded(scales, n, self.n_classes, self.width)
        self.shifts = self.arena.padded(shifts, n, self.n_classes, self.width)
        self.peaks = self.arena.padded(peaks, n, self.n_classes, self.width)
        self.total_peaks = self.arena.copy(np.sum(peaks, axis=0), self.n_classes)

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t g
        cdef bint loaded = (<Rows>rows).load_packed(start, count, self.centre, work.values)
        if not self.score_loaded(<Rows>rows, start, count, loaded, work, scores):
            return False
        if not loaded:
            for g in range(self.n_gaussians):
                (<Rows>rows).load_one(self.columns[g], start, count, self.centre, work.values)
        if not self.n_gaussians or self.add_complete(work.values, &work.upcoming, scores):
            return True
        return self.add_observed(work.values, scores)

    @cython.final
    cdef bint add_complete(
        self, const double* tile, Upcoming* upcoming, double* scores
    ) noexcept nogil:
        """Add nothing, and say so, if a cell may be missing."""
        cdef double distances[TILE]
        cdef Py_ssize_t i, g, k, v, fetched = 0
        cdef Py_ssize_t sweep = min(<Py_ssize_t>SWEEP, TILE // WIDE_LANES)
        cdef Py_ssize_t n_sweeps = self.n_classes * (TILE // (sweep * WIDE_LANES))
        cdef const char* ahead = upcoming.data
        cdef Py_ssize_t step = pace(upcoming, n_sweeps * self.n_gaussians)
        cdef const double* column
        cdef wide sums[SWEEP]
        cdef wide z, scale, shift
        for k in range(self.n_classes):
            for i from 0 <= i < TILE by sweep * WIDE_LANES:
                for v in range(sweep):
                    sums[v] = w_fill(0)
                for g in range(self.n_gaussians):
                    prefetch(ahead, fetched)
                    fetched += step
                    column = tile + self.columns[g] * TILE + i
                    scale = w_fill(self.scales[g * self.width + k])
                    shift = w_fill(self.shifts[g * self.width + k])
                    for v in range(sweep):
                        z = w_fma(w_load(column + v * WIDE_LANES), scale, shift)
                        sums[v] = w_fma(z, z, sums[v])
                for v in range(sweep):
                    w_store(distances + i + v * WIDE_LANES, sums[v])
            if k == 0 and not is_finite(distances, TILE):
                return False
            for i in range(TILE):
                scores[k * TILE + i] += self.total_peaks[k] - distances[i]
        return True

    @cython.final
    cdef bint add_observed(self, const double* tile, double* scores) noexcept nogil:
        cdef Py_ssize_t i, g, k, at
        cdef vec x, z, term, observed, finite = v_true()
        for g in range(self.n_gaussians):
            for i from 0 <= i < TILE by LANES:
                x = v_load(tile + self.columns[g] * TILE + i)
                observed = v_observed(x)
                finite = v_keep(finite, v_within(v_keep(observed, x), -DBL_MAX, DBL_MAX))
                for k in range(self.n_classes):
                    at = g * self.width + k
                    z = v_fma(x, v_fill(self.scales[at]), v_fill(self.shifts[at]))
                    term = v_sub(v_fill(self.peaks[at]), v_mul(z, z))
                    v_add_to(scores + k * TILE + i, v_keep(observed, term))
        return v_all(finite)

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t g, k, at
        cdef double x
        cdef vec z, total
        if not LookupScorer.score_row(self, row, work, scores):
            return False
        for k from 0 <= k < self.width by LANES:
            total = v_fill(0)
            for g in range(self.n_gaussians):
                x, at = row[self.columns[g]] - self.centre[self.columns[g]], g * self.width + k
                if fabs(x) <= DBL_MAX:
                    z = v_fma(v_fill(x), v_load(self.scales + at), v_load(self.shifts + at))
                    total = v_add(total, v_sub(v_load(self.peaks + at), v_mul(z, z)))
                elif x == x:
                    return False
            v_add_to(scores + k, total)
        return True


@cython.final
cdef class LinearScorer(Scorer):
    """(x - centre) @ slopes + offsets."""

    cdef const double* centre
    cdef const double* panels
    cdef const double* offsets

    def __init__(self, centre, slopes, offsets):
        self.prepare(len(centre), len(offsets), 1 + len(offsets) / 8)
        self.centre = self.arena.copy(centre, self.n_columns)
        self.panels = pack_panels(self.arena, slopes, self.n_columns, self.n_classes)
        self.offsets = self.arena.padded(offsets, 1, self.n_classes, self.width)

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        (<Rows>rows).load(start, count, self.centre, work.values)
        multiply_tile(
            work.values,
            self.panels,
            self.offsets,
            self.n_columns,
            self.width,
            count,
            &work.upcoming,
            scores,
        )
        return is_finite(scores, TILE) or is_finite(work.values, self.n_columns * TILE)

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        if not centre_row(row, self.centre, self.n_columns, work.values):
            return False
        multiply_row(work.values, self.panels, self.offsets, self.n_columns, self.width, scores)
        return True


@cython.final
cdef class QuadraticScorer(Scorer):
    """peaks[k] - |(x - centre) @ roots[k] + shifts[k]|**2, each root lower triangular."""

    cdef Py_ssize_t n_outputs
    cdef const double* centre
    cdef const double* shifts
    cdef const double* peaks
    cdef double** roots

    def __init__(self, centre, roots, shifts, peaks):
        cdef Py_ssize_t k, d = len(centre)
        self.prepare(d, len(peaks), 1 + len(peaks) * (d + 8) / 16)
        self.n_outputs, self.squares_distances = round_up(d, PANEL), True
        self.centre = self.arena.copy(centre, d)
        self.shifts = self.arena.padded(shifts, self.n_classes, d, self.n_outputs)
        self.peaks = self.arena.copy(peaks, self.n_classes)
        self.roots = <double**>self.arena.take(self.n_classes * sizeof(double*))
        self.n_values, padded = self.n_outputs, np.zeros((self.n_outputs, d))
        for k in range(self.n_classes):
            padded[:d] = roots[k]
            self.roots[k] = pack_panels(self.arena, padded, self.n_outputs, d)

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t k
        (<Rows>rows).load(start, count, self.centre, work.values)
        cdef const char* ahead = work.upcoming.data
        cdef Py_ssize_t step = pace(&work.upcoming, self.n_classes * self.n_outputs)
        for k in range(self.n_classes):
            self.score_class(work.values, k, ahead, step, scores + k * TILE)
        return is_finite(scores, TILE) or is_finite(work.values, self.n_columns * TILE)

    cdef void score_class(
        self, const double* tile, Py_ssize_t k, const char* ahead, Py_ssize_t step, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t first, i, p, v, d = self.n_outputs
        cdef wide z[PANEL * STRIP]
        cdef wide total
        memset(scores, 0, TILE * sizeof(double))
        for first from 0 <= first < d by PANEL:  # the columns before `first` meet only zeros
            for p in range(PANEL):
                prefetch(ahead, (k * d + first + p) * step)
            for i from 0 <= i < TILE by STRIP_ROWS:
                multiply_triangle(
                    tile + first * TILE + i,
                    self.roots[k] + first * (d + PANEL),
                    d - first,
                    self.shifts + k * d + first,
                    z,
                )
                for v in range(STRIP):
                    total = w_load(scores + i + v * WIDE_LANES)
                    for p in range(PANEL):
                        total = w_fma(z[p * STRIP + v], z[p * STRIP + v], total)
                    w_store(scores + i + v * WIDE_LANES, total)
        for i in range(TILE):
            scores[i] = self.peaks[k] - scores[i]

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t k, first, d = self.n_columns
        cdef double z[PANEL]
        cdef double total
        if not centre_row(row, self.centre, d, work.values):
            return False
        for k in range(self.n_classes):
            total = 0
            for first from 0 <= first < d by PANEL:
                multiply_row(
                    work.values + first,
                    self.roots[k] + first * (self.n_outputs + PANEL),
                    self.shifts + k * self.n_outputs + first,
                    d - first,
                    PANEL,
                    z,
                )
                total += (z[0] * z[0] + z[1] * z[1]) + (z[2] * z[2] + z[3] * z[3])
            scores[k] = self.peaks[k] - total
        return True
