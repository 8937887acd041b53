# Rows of counts, dense or in compressed sparse rows: their sums and their scores.

cdef enum:
    RUN = 256  # sparse entries converted at once

cdef struct Entries:
    double values[RUN + MAX_LANES]
    int32_t columns[RUN + MAX_LANES]


@cython.final
cdef class SparseRows(AnyRows):
    """A view of the three arrays of a CSR matrix. Their contents are checked as they are read."""

    cdef Rows bounds, entries

    def __cinit__(self, indptr, indices, data, Py_ssize_t n_columns):
        self.bounds, self.entries = Rows([indptr]), Rows([indices, data])
        if self.bounds.n_rows < 1 or not 0 < n_columns <= INT32_MAX:
            raise ValueError("the sparse matrix is malformed")
        self.n_rows, self.n_columns = self.bounds.n_rows - 1, n_columns
        self.row_size = 1 + 4 * self.entries.n_rows // self.bounds.n_rows  # each is a cache miss

    cdef bint load_bounds(self, Py_ssize_t start, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t i
        widen(self.bounds.columns, start, count + 1, out)
        for i in range(count):
            if not 0 <= out[i] <= out[i + 1] <= self.entries.n_rows:
                return False
        return True

    cdef bint load_entries(self, Py_ssize_t first, Py_ssize_t count, Entries* out) noexcept nogil:
        fetch_column(self.entries.columns, first + 2 * RUN, count)
        fetch_column(self.entries.columns + 1, first + 2 * RUN, count)
        v_store(out.values + count, v_fill(0))
        widen(self.entries.columns, first, count, out.values)
        if not to_indices(out.values, count, self.n_columns, out.columns):
            return False
        widen(self.entries.columns + 1, first, count, out.values)
        return all_within(out.values, count, 0, DBL_MAX)


cdef bint add_sparse_tile(
    SparseRows rows,
    Py_ssize_t start,
    Py_ssize_t count,
    const int32_t* classes,
    const double* weights,
    double* sums,
) noexcept nogil:
    cdef Py_ssize_t i, e, first, last, size
    cdef double bounds[TILE + 1]
    cdef Entries run
    cdef double* totals
    if not rows.load_bounds(start, count, bounds):
        return False
    for i in range(count):
        first, last = <Py_ssize_t>bounds[i], <Py_ssize_t>bounds[i + 1]
        totals = sums + classes[i] * rows.n_columns
        while first < last:
            size = min(<Py_ssize_t>RUN, last - first)
            if not rows.load_entries(first, size, &run):
                return False
            for e in range(size):
                prefetch(totals + run.columns[e], 0)
            for e in range(size):
                totals[run.columns[e]] += weights[i] * run.values[e]
            first += size
    return True


def add_sums(
    AnyRows rows not None, Labels labels not None, Py_ssize_t start, Py_ssize_t stop, sums
):
    """Add the weighted rows to (n_classes, n_columns), refusing what is negative or not finite."""
    cdef Py_ssize_t i, j, count, d = rows.n_columns
    cdef int32_t classes[TILE]
    cdef double weights[TILE]
    cdef bint sparse = isinstance(rows, SparseRows)
    cdef Rows dense = None if sparse else <Rows?>rows
    cdef Arena arena = Arena()
    labels.check_rows(rows, start, stop)
    cdef double* totals = doubles_of(sums, labels.n_classes * d)
    cdef double* tile = arena.doubles(0 if sparse else d * TILE)
    with nogil:
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            if not labels.load(start, count, classes, weights):
                break
            if sparse:
                if not add_sparse_tile(<SparseRows>rows, start, count, classes, weights, totals):
                    break
            else:
                dense.load(start, count, NULL, tile)
                if not all_within(tile, d * TILE, 0, DBL_MAX):
                    break
                for i in range(count):
                    for j in range(d):
                        totals[classes[i] * d + j] += weights[i] * tile[j * TILE + i]
            start += count
    return start if start < stop else None


@cython.final
cdef class DenseCountScorer(Scorer):
    """x @ log_rates, where a count of 0 times a log-rate of -inf is 0."""

    cdef const double* panels  # of the finite log-rates
    cdef const double* zero_rates  # panels of 1 where the rate is 0, if anywhere
    cdef const double* zeros

    def __init__(self, log_rates):
        cdef Py_ssize_t d = len(log_rates), n_classes = log_rates.shape[1]
        self.prepare(d, n_classes, 1 + n_classes / 8.0)
        never = np.isneginf(log_rates)
        self.panels = pack_panels(self.arena, np.where(never, 0, log_rates), d, n_classes)
        self.zeros = self.arena.doubles(self.width)
        if never.any():
            self.zero_rates = pack_panels(self.arena, never, d, n_classes)
            self.n_values += self.width

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, d = self.n_columns
        cdef Upcoming* ahead = &work.upcoming
        cdef double* impossible = work.values + d * TILE
        (<Rows>rows).load(start, count, NULL, work.values)
        if not all_within(work.values, d * TILE, 0, DBL_MAX):
            return False
        multiply_tile(work.values, self.panels, self.zeros, d, self.width, count, ahead, scores)
        if self.zero_rates:
            multiply_tile(
                work.values, self.zero_rates, self.zeros, d, self.width, count, ahead, impossible
            )
            for i in range(self.width * TILE):
                scores[i] = -INFINITY if impossible[i] > 0 else scores[i]
        return True


@cython.final
cdef class SparseCountScorer(Scorer):
    """The same on sparse rows, with the classes in the lanes."""

    cdef const double* log_rates

    def __init__(self, log_rates):
        self.prepare(len(log_rates), log_rates.shape[1], 1 + log_rates.shape[1] / 8)
        self.log_rates = self.arena.padded(log_rates, self.n_columns, self.n_classes, self.width)
        self.n_values = self.width

    cdef int check(self, AnyRows rows) except -1:
        if (<SparseRows?>rows).n_columns != self.n_columns:
            raise ValueError("the rows do not have the scorer's columns")
        return 0

    cdef void add_run(self, const Entries* run, Py_ssize_t size, double* sums) noexcept nogil:
        cdef Py_ssize_t e, k, width = self.width
        cdef vec total
        for e in range(size):
            prefetch(self.log_rates + run.columns[e] * width, 0)
        for k from 0 <= k < self.n_classes by LANES:
            total = v_load(sums + k)
            for e in range(size):
                if run.values[e] > 0:  # a stored zero must not meet -inf
                    total = v_fma(
                        v_fill(run.values[e]),
                        v_load(self.log_rates + run.columns[e] * width + k),
                        total,
                    )
            v_store(sums + k, total)

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, k, first, last, size
        cdef double bounds[TILE + 1]
        cdef Entries run
        cdef double* sums = work.values
        if not (<SparseRows>rows).load_bounds(start, count, bounds):
            return False
        for i in range(TILE):
            if i < count:
                first, last = <Py_ssize_t>bounds[i], <Py_ssize_t>bounds[i + 1]
                memset(sums, 0, self.width * sizeof(double))
                while first < last:
                    size = min(<Py_ssize_t>RUN, last - first)
                    if not (<SparseRows>rows).load_entries(first, size, &run):
                        return False
                    self.add_run(&run, size, sums)
                    first += size
            for k in range(self.n_classes):
                scores[k * TILE + i] = sums[k]
        return True
