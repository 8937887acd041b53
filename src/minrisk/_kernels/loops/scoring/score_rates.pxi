# Poisson scores. Each rate is set against the greatest of its column, so that large counts cost no
# digits, and what is the same for all classes is added only for densities.

cdef double MOST_COUNT = 1e15
LARGEST_COUNT = MOST_COUNT
# Stands for the log of a rate of 0, so that a count of 0 adds nothing.
cdef double NEVER = -1e290


cdef inline bint is_count(double x) noexcept nogil:
    return 0 <= x <= MOST_COUNT and x == floor(x)


@cython.final
cdef class RateScorer(DiagonalScorer):
    """Tables, Gaussians, and for each of `counted` that is not missing, x * slope + gap.

    `slopes` and `gaps` are (len(counted), n_classes). With `tops`, the Poisson log-probability of
    x at that rate is added to every class.
    """

    cdef Py_ssize_t n_rates
    cdef int32_t* counted
    cdef const double* slopes
    cdef const double* gaps
    cdef const double* total_gaps
    cdef const double* tops

    def __init__(self, counted, slopes, gaps, tops, *others):
        cdef Py_ssize_t r, n = len(counted)
        DiagonalScorer.__init__(self, *others)
        self.n_rates, self.counted = n, self.arena.ints(n)
        for r in range(n):
            if not 0 <= counted[r] < self.n_columns:
                raise ValueError("a rate names a column that does not exist")
            self.counted[r] = counted[r]
        self.slopes = self.arena.padded(np.maximum(slopes, NEVER), n, self.n_classes, self.width)
        self.gaps = self.arena.padded(gaps, n, self.n_classes, self.width)
        self.total_gaps = self.arena.copy(np.sum(gaps, axis=0), self.n_classes)
        if tops is not None:
            self.tops = self.arena.copy(tops, n)

    cdef inline double shared(self, Py_ssize_t r, double x) noexcept nogil:
        return (x * log(self.tops[r]) if x else 0) - self.tops[r] - lgamma(x + 1)

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t r
        if not DiagonalScorer.score_tile(self, rows, start, count, work, scores):
            return False
        for r in range(0 if is_packed((<Rows>rows).view) else self.n_rates):
            (<Rows>rows).load_one(self.counted[r], start, count, NULL, work.values)
        if self.tops or not self.are_counts(work.values, &work.upcoming):
            for r in range(self.n_rates):
                if not self.prepare_column(r, work.values + self.counted[r] * TILE, scores):
                    return False
        self.add_products(work.values, &work.upcoming, scores)
        return True

    cdef bint are_counts(self, const double* tile, Upcoming* upcoming) noexcept nogil:
        cdef Py_ssize_t r, i, fetched = 0
        cdef const char* ahead = upcoming.data
        cdef Py_ssize_t step = pace(upcoming, 3 * self.n_rates)
        cdef wide x, whole, verdict, overall = w_fill(0), zero = w_fill(0)
        cdef wide rounder = w_fill(2.0 ** 52), undo = w_fill(-2.0 ** 52), most = w_fill(MOST_COUNT)
        for r in range(self.n_rates):
            verdict = zero
            for i in range(3):
                prefetch(ahead, fetched)
                fetched += step
            for i from 0 <= i < TILE by WIDE_LANES:
                x = w_load(tile + self.counted[r] * TILE + i)
                whole = w_min(w_max(w_add(w_add(x, rounder), undo), zero), most)
                verdict = w_if_equal(x, whole, verdict, most)
            overall = w_max(overall, verdict)
        return w_all_within(overall, 0, 0)

    cdef bint prepare_column(self, Py_ssize_t r, double* values, double* scores) noexcept nogil:
        """Add what the products leave out, and turn a missing cell into one that adds nothing."""
        cdef Py_ssize_t i, k
        cdef double shared
        for i in range(TILE):
            if values[i] != values[i]:
                values[i] = 0
                for k in range(self.n_classes):
                    scores[k * TILE + i] -= self.gaps[r * self.width + k]
            elif not is_count(values[i]):
                return False
            elif self.tops:
                shared = self.shared(r, values[i])
                for k in range(self.n_classes):
                    scores[k * TILE + i] += shared
        return True

    cdef void add_products(
        self, const double* tile, Upcoming* upcoming, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, r, k, v, fetched = 0
        cdef Py_ssize_t sweep = min(<Py_ssize_t>SWEEP, TILE // WIDE_LANES)
        cdef const char* ahead = upcoming.data
        cdef Py_ssize_t n_sweeps = self.n_classes * (TILE // (sweep * WIDE_LANES))
        cdef Py_ssize_t step = pace(upcoming, n_sweeps * self.n_rates)
        cdef const double* column
        cdef double* target
        cdef wide sums[SWEEP]
        cdef wide slope
        for k in range(self.n_classes):
            for i from 0 <= i < TILE by sweep * WIDE_LANES:
                target = scores + k * TILE + i
                for v in range(sweep):
                    sums[v] = w_add(w_load(target + v * WIDE_LANES), w_fill(self.total_gaps[k]))
                for r in range(self.n_rates):
                    prefetch(ahead, fetched)
                    fetched += step
                    column = tile + self.counted[r] * TILE + i
                    slope = w_fill(self.slopes[r * self.width + k])
                    for v in range(sweep):
                        sums[v] = w_fma(w_load(column + v * WIDE_LANES), slope, sums[v])
                for v in range(sweep):
                    w_store(
                        target + v * WIDE_LANES,
                        w_if_less(sums[v], w_fill(NEVER / 2), w_fill(-INFINITY), sums[v]),
                    )

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t r, k
        cdef double x
        if self.tops or not DiagonalScorer.score_row(self, row, work, scores):
            return False
        for r in range(self.n_rates):
            x = row[self.counted[r]]
            if is_count(x):
                for k in range(self.n_classes):
                    scores[k] += x * self.slopes[r * self.width + k] + self.gaps[r * self.width + k]
            elif x == x:
                return False
        for k in range(self.n_classes):
            scores[k] = -INFINITY if scores[k] < NEVER / 2 else scores[k]
        return True
