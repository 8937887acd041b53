# Gaussian scores with the missing cells integrated out.
#
# A missing cell can move the whitened row along one row of the root. Integrating over it leaves the
# part of the whitened row that is at right angles to those rows, and a factor for their volume.

cdef double HALF_LOG_PI = 0.5723649429247001


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef double lanes[MAX_LANES]
    cdef double total = 0
    cdef vec sums = v_fill(0)
    for i from 0 <= i < size by LANES:
        sums = v_fma(v_load(a + i), v_load(b + i), sums)
    v_store(lanes, sums)
    for i in range(LANES):
        total += lanes[i]
    return total


cdef inline void add_multiple(
    double* target, double factor, const double* source, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    for i from 0 <= i < size by LANES:
        v_store(target + i, v_fma(v_fill(factor), v_load(source + i), v_load(target + i)))


cdef inline void project_out(
    double* vector, const double* basis, Py_ssize_t n_basis, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(n_basis):
        add_multiple(vector, -dot(vector, basis + b * size, size), basis + b * size, size)


@cython.final
cdef class IncompleteScorer(Scorer):
    """`complete` scores the rows that have every cell, and a `Quadratic` term the others.

    With `is_linear` one root serves all classes, and the part that they share is left out.
    Rows with the same holes share a plan, of which the workspace keeps the latest.
    """

    cdef Scorer complete
    cdef bint is_linear
    cdef Py_ssize_t n_roots, size, plan_size, n_plans
    cdef const double* centre
    cdef const double* roots
    cdef const double* shifts
    cdef const double* peaks

    def __init__(self, Scorer complete not None, bint is_linear, centre, roots, shifts, peaks):
        cdef Py_ssize_t d = complete.n_columns, n_classes = complete.n_classes
        self.prepare(d, n_classes, complete.effort + len(roots) * (d + 8) / 4)
        if len(roots) != (1 if is_linear else n_classes):
            raise ValueError("the roots do not fit the classes")
        self.complete, self.is_linear, self.squares_distances = complete, is_linear, not is_linear
        self.n_roots, self.size = len(roots), round_up(d, PANEL)
        self.centre, self.peaks = self.arena.copy(centre, d), self.arena.copy(peaks, n_classes)
        self.roots = self.arena.padded(roots, self.n_roots * d, d, self.size)
        self.shifts = self.arena.padded(shifts, n_classes, d, self.size)
        # Which cells are missing; each class's peak and shift; each root's basis.
        self.plan_size = self.width + (1 + n_classes + self.n_roots * d) * self.size
        self.n_plans = max(1, min(2 ** 19 // self.plan_size, 256))
        self.n_values = complete.n_values + d + 1
        self.n_values += (self.n_plans * self.plan_size + 3 * self.size) // TILE

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, j, n_holes
        cdef uint64_t key
        cdef double x
        if self.complete.score_tile(rows, start, count, work, scores):
            return True
        cdef double* tile = work.values + self.complete.n_values * TILE
        cdef double* row = tile + self.n_columns * TILE
        cdef double* holes = row + self.size
        cdef double* plan
        (<Rows>rows).load(start, count, self.centre, tile)
        for i in range(TILE):
            n_holes = key = 0
            for j in range(self.n_columns):
                x = tile[j * TILE + i]
                if fabs(x) == INFINITY:
                    return False
                row[j], holes[j] = x if x == x else 0, x != x
                if x != x:
                    n_holes, key = n_holes + 1, (key + j + 1) * <uint64_t>0x9E3779B97F4A7C15ULL
            if n_holes:
                plan = holes + 2 * self.size + (key >> 40) % self.n_plans * self.plan_size
                if memcmp(plan, holes, self.size * sizeof(double)):
                    self.make_plan(holes, plan)
                self.score_holed(row, plan, n_holes, holes + self.size, scores + i)
        return True

    cdef void make_plan(self, const double* holes, double* plan) noexcept nogil:
        cdef Py_ssize_t r, j, k, i, n_basis, d = self.n_columns, size = self.size
        cdef double* peaks = plan + size
        cdef double* shifts = peaks + self.width
        cdef double* basis
        cdef double* vector
        cdef double length, log_volume
        memcpy(plan, holes, size * sizeof(double))
        memcpy(shifts, self.shifts, self.n_classes * size * sizeof(double))
        for r in range(self.n_roots):
            basis, n_basis, log_volume = shifts + (self.n_classes + r * d) * size, 0, 0
            for j in range(d):
                if holes[j]:
                    vector = basis + n_basis * size
                    memcpy(vector, self.roots + (r * d + j) * size, size * sizeof(double))
                    project_out(vector, basis, n_basis, size)
                    length, n_basis = sqrt(dot(vector, vector, size)), n_basis + 1
                    if length > 0:  # or else the column is constant, and carries no evidence
                        log_volume += HALF_LOG_PI - log(length)
                        for i in range(size):
                            vector[i] *= 1 / length
            for k from r <= k < self.n_classes by self.n_roots:
                project_out(shifts + k * size, basis, n_basis, size)
                peaks[k] = self.peaks[k] + log_volume
                if self.is_linear:
                    peaks[k] = -dot(shifts + k * size, shifts + k * size, size)

    cdef void score_holed(
        self, const double* row, const double* plan, Py_ssize_t n_holes, double* z, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t r, j, k, d = self.n_columns, size = self.size
        cdef const double* peaks = plan + size
        cdef const double* shifts = peaks + self.width
        if n_holes == d:  # exactly, so that equal priors tie
            for k in range(self.n_classes):
                scores[k * TILE] = 0
            return
        for r in range(self.n_roots):
            memset(z, 0, size * sizeof(double))
            for j in range(d):
                add_multiple(z, row[j], self.roots + (r * d + j) * size, j + 1)
            if self.is_linear:  # the shifts are at right angles to the basis already
                for k in range(self.n_classes):
                    scores[k * TILE] = peaks[k] - 2 * dot(z, shifts + k * size, size)
            else:
                project_out(z, shifts + (self.n_classes + r * d) * size, n_holes, size)
                add_multiple(z, 1, shifts + r * size, size)
                scores[r * TILE] = peaks[r] - dot(z, z, size)
