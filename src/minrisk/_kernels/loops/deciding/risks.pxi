# Mean risks, added up as the rows are read. Each function adds rows start..stop to `totals`.

cdef struct RiskMemory:
    double* proba
    double* risks
    const double* log_priors  # zeros
    double weights[TILE]
    int64_t taken[TILE]
    Py_ssize_t bad_row


@cython.final
cdef class RiskSum:
    """The weighted sum of the risks of the actions `taken`, by position, or else of the best ones.

    `given` reads probabilities or logits. With `less_least`, each row's least risk is taken off.
    """

    cdef Scorer given
    cdef Rows rows, weights, taken
    cdef Costs costs
    cdef Summing goal
    cdef Py_ssize_t n_actions
    cdef bint is_direct
    cdef Direct direct
    cdef readonly double row_effort

    def __cinit__(
        self,
        Scorer given not None,
        Rows rows not None,
        Costs costs,
        taken,
        weights,
        double scale,
        bint less_least,
    ):
        given.check(rows)
        if not isinstance(given, (GivenProbabilities, GivenScores, GivenLogOdds)):
            raise TypeError("a risk is summed from given probabilities or logits")
        self.given, self.rows, self.costs, self.n_actions = given, rows, costs, given.n_classes
        self.goal = Summing(NULL, NULL, scale, less_least, 0)
        self.row_effort = 8 + given.n_classes * (6 if given.gives_probabilities else 12)
        if costs is not None:
            costs.check(given.n_classes, rows.n_rows)
            self.n_actions = costs.n_actions
            self.row_effort += costs.row_effort()
        if taken is not None:
            if taken.ndim == 1:
                taken = np.require(taken, np.int64, ["C", "A"])
            self.taken = Rows([taken])
            if self.taken.columns.dtype == INT64 and self.taken.columns.stride == sizeof(int64_t):
                self.goal.taken = <const int64_t*>self.taken.columns.data
        self.weights = None if weights is None else Rows([weights])
        for column in (self.taken, self.weights):
            if column is not None and column.n_rows != rows.n_rows:
                raise ValueError("the actions or the weights do not fit the rows")
        if given.gives_probabilities:
            self.is_direct = plan_direct(&self.direct, <GivenProbabilities>given, costs, False)
            self.direct.proba = rows.view
        if self.is_direct:
            self.row_effort = 1 + direct_effort(&self.direct)

    def add(self, Py_ssize_t start, Py_ssize_t stop, totals):
        """Return None, or (row, Fault). An action that is no position is OUT_OF_RANGE."""
        cdef Py_ssize_t count
        cdef Fault fault = NO_FAULT
        cdef Summing goal = self.goal
        cdef Arena arena = Arena()
        cdef RiskMemory memory
        self.rows.check_range(start, stop)
        cdef double* total = doubles_of(totals, 1)
        memory.proba = arena.doubles(self.given.width * TILE)
        memory.risks = arena.doubles((self.n_actions + PANEL) * TILE)
        memory.log_priors = arena.doubles(self.given.width)
        cdef bint may_stretch = self.weights is None or all_plain(self.weights.view)
        may_stretch &= self.taken is None or self.goal.taken != NULL
        with nogil:
            while self.is_direct and stop - start >= TILE:
                count = run_length(&self.direct, may_stretch, stop - start)
                self.point(&goal, start, count, &memory)
                if not weigh_rows(&self.direct, &goal, start, count):
                    break
                start += count
            while start < stop and not fault:
                count = min(<Py_ssize_t>TILE, stop - start)
                fault = self.add_rows(&goal, start, count, &memory)
                if fault and self.weights is not None:
                    fault = self.add_present_rows(&goal, start, count, &memory)
                start += count
        total[0] += goal.total
        return (memory.bad_row, fault) if fault else None

    cdef Fault add_rows(
        self, Summing* goal, Py_ssize_t start, Py_ssize_t count, RiskMemory* memory
    ) noexcept nogil:
        """Add up to a tile of rows, or nothing if there is a fault."""
        cdef Py_ssize_t offset = 0, n = self.given.n_classes
        cdef Fault fault = NO_FAULT
        cdef Workspace work
        work.upcoming = self.rows.upcoming(start + TILE, TILE)
        self.point(goal, start, count, memory)
        if not self.given.score_tile(self.rows, start, count, &work, memory.proba):
            fault = BAD_CELL
        elif not self.given.gives_probabilities:
            fault = self.normalise(count, memory, &work.upcoming, &offset)
        if not fault:
            fault = weigh(
                self.costs, memory.proba, n, start, count, &work.upcoming, memory.risks, &offset
            )
        memory.bad_row = start + offset
        return fault if fault else add_tile(goal, memory.risks, self.n_actions, count)

    cdef Fault normalise(
        self, Py_ssize_t count, RiskMemory* memory, Upcoming* upcoming, Py_ssize_t* bad_row
    ) noexcept nogil:
        cdef Py_ssize_t i, n_classes = self.given.n_classes
        cdef double best[TILE]
        cdef bint may_forbid = self.costs is not None and self.costs.n_cells > 0
        if not add_priors(memory.proba, memory.log_priors, n_classes, best):
            for i in range(count):
                if judge_scores(memory.proba + i, TILE, n_classes, False):
                    bad_row[0] = i
                    return IMPOSSIBLE
        to_posteriors(memory.proba, best, n_classes, TIE, may_forbid, upcoming)
        return NO_FAULT

    cdef Fault add_present_rows(
        self, Summing* goal, Py_ssize_t start, Py_ssize_t count, RiskMemory* memory
    ) noexcept nogil:
        """Add each stretch of a tile between its rows of weight 0, which may hold anything."""
        cdef Py_ssize_t i, first = 0
        cdef Fault fault = NO_FAULT
        cdef double weights[TILE]
        widen(self.weights.columns, start, count, weights)
        for i in range(count + 1):
            if i < count and weights[i] > 0:
                continue
            if first < i:
                fault = self.add_rows(goal, start + first, i - first, memory)
            if fault:
                break
            first = i + 1
        return fault

    cdef inline void point(
        self, Summing* goal, Py_ssize_t start, Py_ssize_t count, RiskMemory* memory
    ) noexcept nogil:
        """Give the goal the actions and weights of these rows."""
        cdef Py_ssize_t i
        cdef double* positions = memory.weights  # before the weights need the room
        if self.goal.taken:
            goal.taken = self.goal.taken + start
        elif self.taken is not None:
            widen(self.taken.columns, start, count, positions)
            for i in range(count):
                memory.taken[i] = <int64_t>min(positions[i], <double>INT32_MAX)
            goal.taken = memory.taken
        if self.weights is not None:
            point_at(self.weights.view, start, count, memory.weights, &goal.weights)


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
