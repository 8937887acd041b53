# Mean risks, added up as the rows are read. Each function adds rows start..stop to `totals`.

@cython.final
cdef class RiskSum:
    """Of the actions `taken`, by position, or else of the best; perhaps less that of the best."""

    cdef GivenProbabilities given
    cdef Rows rows, weights
    cdef object taken
    cdef Costs costs
    cdef Summing goal
    cdef Py_ssize_t n_actions
    cdef bint is_direct
    cdef Direct direct
    cdef readonly double row_effort

    def __cinit__(
        self,
        GivenProbabilities given not None,
        Rows rows not None,
        Costs costs,
        taken,
        weights,
        double scale,
        bint less_least,
    ):
        given.check(rows)
        self.given, self.rows, self.costs, self.n_actions = given, rows, costs, given.n_classes
        self.goal = Summing(NULL, NULL, scale, less_least, 0)
        if costs is not None:
            costs.check(given.n_classes, rows.n_rows)
            self.n_actions = costs.n_actions
        if taken is not None:
            self.taken = np.require(taken, np.int64, "CA")
            self.goal.taken = <const int64_t*>data_of(self.taken, cnp.NPY_INT64, rows.n_rows)
        if weights is not None and len(weights) != rows.n_rows:
            raise ValueError("the weights do not fit the rows")
        self.weights = None if weights is None else Rows([weights])
        self.is_direct = plan_direct(&self.direct, given, costs, False)
        self.direct.proba = rows.view
        self.row_effort = 8 + given.n_classes * (4 + self.n_actions / 8.0)
        if self.is_direct:
            self.row_effort = 1 + direct_effort(&self.direct)

    def add(self, Py_ssize_t start, Py_ssize_t stop, totals):
        """Return None, or (row, Fault). An action that is no position is OUT_OF_RANGE."""
        cdef Py_ssize_t count, offset = 0, n = self.n_actions
        cdef Fault fault = NO_FAULT
        cdef Summing goal = self.goal
        cdef Arena arena = Arena()
        cdef Workspace work
        self.rows.check_range(start, stop)
        cdef double* total = doubles_of(totals, 1)
        cdef double* proba = arena.doubles(self.given.width * TILE)
        cdef double* risks = arena.doubles((self.n_actions + PANEL) * TILE)
        cdef double* spare = arena.doubles(TILE)
        cdef bint may_stretch = self.weights is None or all_plain(self.weights.view)
        with nogil:
            while self.is_direct and stop - start >= TILE:
                count = run_length(&self.direct, may_stretch, stop - start)
                self.point(&goal, start, count, spare)
                if not weigh_rows(&self.direct, &goal, start, count):
                    break
                start += count
            while start < stop and not fault:
                count = min(<Py_ssize_t>TILE, stop - start)
                work.upcoming = self.rows.upcoming(start + TILE, TILE)
                self.point(&goal, start, count, spare)
                if not self.given.score_tile(self.rows, start, count, &work, proba):
                    fault = BAD_CELL
                    break
                fault = weigh(self.costs, proba, n, start, count, &work.upcoming, risks, &offset)
                if not fault:
                    fault = add_tile(&goal, risks, self.n_actions, count)
                start += 0 if fault else count
        total[0] += goal.total
        return (start + offset, fault) if fault else None

    cdef inline void point(
        self, Summing* goal, Py_ssize_t start, Py_ssize_t count, double* spare
    ) noexcept nogil:
        if self.goal.taken:
            goal.taken = self.goal.taken + start
        if self.weights is not None:
            point_at(self.weights.view, start, count, spare, &goal.weights)


cdef Fault add_tile(
    Summing* goal, const double* risks, Py_ssize_t n_actions, Py_ssize_t count
) noexcept nogil:
    """A row of weight 0 is absent, even if its risk is infinite or its action unknown."""
    cdef Py_ssize_t i, a
    cdef double least[TILE]
    cdef double risk, weight, total = 0
    memcpy(least, risks, sizeof(least))
    for a in range(1, n_actions):
        for i from 0 <= i < TILE by LANES:
            v_store(least + i, v_min(v_load(least + i), v_load(risks + a * TILE + i)))
    for i in range(count):
        risk, weight = least[i], goal.weights[i] * goal.scale if goal.weights else 1
        if weight > 0 and goal.taken:
            a = <Py_ssize_t>goal.taken[i]
            if not 0 <= a < n_actions:
                return OUT_OF_RANGE
            risk = risks[a * TILE + i]
        if weight > 0:
            total += weight * (risk - least[i] if goal.less_least else risk)
    goal.total += total
    return NO_FAULT


def add_paid(
    Costs costs not None,
    Labels truth not None,
    Labels taken not None,
    double scale,
    Py_ssize_t start,
    Py_ssize_t stop,
    totals,
):
    """What the per-row costs came to, by the weights of `truth` times `scale`."""
    cdef Py_ssize_t i, c, count
    cdef int32_t k, a
    cdef int32_t classes[TILE]
    cdef int32_t actions[TILE]
    cdef double weights[TILE]
    cdef double prices[TILE]
    cdef double paid[TILE]
    cdef double sums[TILE]
    costs.check(truth.n_classes, truth.n_rows)
    truth.check_rows(taken, start, stop)
    cdef double* total = doubles_of(totals, 1)
    with nogil:
        memset(sums, 0, sizeof(sums))
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            if not taken.load(start, count, actions, weights):
                break
            if not truth.load(start, count, classes, weights):
                break
            memset(paid, 0, sizeof(paid))
            for c in range(costs.n_vectors):
                load_column(costs.vectors.columns + c, start, count, prices)
                k, a = costs.classes[c], costs.actions[c]
                for i in range(TILE):
                    paid[i] += prices[i] if (classes[i] == k) & (actions[i] == a) else 0
            for i in range(count):
                sums[i] += paid[i] * (weights[i] * scale) if weights[i] > 0 else 0
            start += count
        for i in range(TILE):
            total[0] += sums[i]
    return start if start < stop else None


def add_pairs(
    Labels first not None, Labels second not None, Py_ssize_t start, Py_ssize_t stop, totals
):
    """The weight, by `first`, of each pair of classes. In four copies, so that no sum waits."""
    cdef Py_ssize_t i, count, width = second.n_classes, size = first.n_classes * width
    cdef int32_t rows[TILE]
    cdef int32_t columns[TILE]
    cdef double weights[TILE]
    first.check_rows(second, start, stop)
    cdef double* table = doubles_of(totals, 4 * size)
    if size > INT32_MAX // 4:
        raise ValueError("the table is too large to index")
    with nogil:
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            if not second.load(start, count, columns, weights):
                break
            if not first.load(start, count, rows, weights):
                break
            for i in range(TILE):
                rows[i] = (rows[i] * <int32_t>width + columns[i]) * 4 + <int32_t>(i & 3)
            for i in range(count):
                table[rows[i]] += weights[i]
            start += count
    return start if start < stop else None
