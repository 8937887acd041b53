# Decisions among many classes under a fixed cost, screened in float32.
#
# This is only a short cut. An action is taken from the rough risks only if no other lies within
# their rounding. Other rows are settled by the general loop's own sums, so ties fall the same way.
# At a bad value it stops, and leaves the call to the general loop.

cdef enum:
    LEAST_SCANNED_CLASSES = 16  # the longest vector
    MOST_SETTLED_ROWS = 16  # more short rows are faster in tiles
    PLANE_ROWS = 192  # rows read from each class's plane at once
    PLANE_STRIP = STRIP * SINGLE_LANES

cdef enum Route:
    BY_TILES  # the short cut does not apply
    BY_SETTLING  # a few short rows
    BY_ROWS  # 0-1 cost, a few actions, or both
    BY_PANELS  # many actions
    BY_PLANES  # rows lie side by side, as the pixels of an image do

cdef struct Decisions:
    const char* labels  # of the actions, or NULL to write their positions as int32
    char* data
    Py_ssize_t item_size

cdef struct ScreenMemory:
    double* cells  # one row, exactly
    double* risks  # and its exact risks
    float* odds  # rows of probabilities, or of odds from logits
    float* rough  # and their risks
    double effort  # spent on settling


@cython.final
cdef class Screening:
    """One call's work, which threads share by calling it on ranges of rows.

    The classes are on the last axis of `values`. `applies` says whether the short cut does.
    """

    cdef Grid grid
    cdef Costs costs
    cdef const RoundedCosts* rounded
    cdef Route route
    cdef bint logits
    cdef Py_ssize_t n_implicit, n_listed, odds_step, rough_step
    cdef double relative_error, error_offset, error_floor
    cdef object values
    cdef readonly double row_effort

    def __init__(self, values, Costs costs, bint logits):
        self.plan(values, costs, logits)

    @property
    def applies(self):
        return self.route != BY_TILES

    cdef int plan(self, values, Costs costs, bint logits) except -1:
        self.values, self.costs, self.logits, self.route = values, costs, logits, BY_TILES
        if not read_grid(values, &self.grid):
            return 0
        cdef Py_ssize_t n = self.grid.n_classes
        if not LEAST_SCREENED_CLASSES <= n <= MOST_SCREENED_CLASSES:
            return 0
        self.n_implicit, self.n_listed, self.row_effort = n, 0, 30 + 0.4 * n
        if costs is not None:
            if costs.n_classes != n or not costs.rounded.is_usable:
                return 0
            self.rounded = &costs.rounded
            self.n_implicit, self.n_listed = costs.n_implicit, costs.rounded.n_actions
            self.row_effort += n * (logits + self.n_listed / 24.0)
        self.route = self.pick_route()
        self.odds_step = round_up(n, 32) + 16  # so that rows do not share the cache's sets
        self.rough_step = round_up(self.n_listed + PANEL, WIDE_PANEL)
        if self.route == BY_PANELS:
            self.rough_step = round_up(self.n_listed, WIDE_PANEL)
        if costs is not None:
            self.bound_rounding()
        return 0

    cdef Route pick_route(self) noexcept:
        cdef Py_ssize_t n = self.grid.n_classes
        cdef const Folding* rows = &self.grid.rows
        cdef bint is_few = self.grid.n_rows <= MOST_SETTLED_ROWS
        if self.n_listed and not self.n_implicit and n * self.n_listed <= MOST_ACROSS_CELLS:
            if self.grid.first_row.dtype == FLOAT32 and rows.strides[0] == sizeof(float):
                if rows.lengths[0] >= PLANE_ROWS // 2:
                    return BY_PLANES
        if n < LEAST_SCANNED_CLASSES:
            return BY_SETTLING if is_few else BY_TILES
        if self.n_listed and self.rounded.by_panel:
            return BY_PANELS if is_few or n * self.n_listed >= 1000 else BY_TILES
        if not self.is_contiguous():
            return BY_ROWS if is_few or n >= 1000 else BY_TILES
        if self.n_listed and not self.rounded.is_flat:
            return BY_ROWS if is_few or n >= 12 * round_up(self.n_listed, PANEL) else BY_TILES
        return BY_ROWS

    cdef inline bint is_contiguous(self) noexcept nogil:
        cdef const Strided* row = &self.grid.first_row
        return is_plain(row) or (row.dtype == FLOAT32 and row.stride == sizeof(float))

    cdef void bound_rounding(self) noexcept:
        """A rough risk r is off by at most relative_error * (|r| + error_offset * total).

        The error of a sum is relative to the sum of its terms' sizes, which gains make larger.
        """
        cdef Py_ssize_t n = self.grid.n_classes, n_terms = n
        if self.route != BY_PLANES:
            n_terms = min(n, <Py_ssize_t>LONGEST_SUM) + n // LONGEST_SUM
        self.relative_error = (n_terms + 32) * FLOAT_ROUNDING + (S_EXP_ERROR if self.logits else 0)
        self.error_offset = -2 * self.rounded.lowest + (1 if self.n_implicit else 0)
        self.error_floor = n * (10 * TINY * self.rounded.largest + 1e-37)

    cdef inline float limit_near(self, double least, double total) noexcept nogil:
        """No action whose rough risk lies above this can be the best."""
        cdef double error = self.relative_error * (fabs(least) + self.error_offset * total)
        return <float>(least + 2.5 * error + self.error_floor)

    def run(self, cnp.ndarray actions, cnp.ndarray out, Py_ssize_t start, Py_ssize_t stop):
        """Write items of `actions` to `out`. Returns None, or `start` if it gave up."""
        if self.route == BY_TILES or not 0 <= start <= stop <= self.grid.n_rows:
            raise ValueError("these rows cannot be screened")
        if actions is None or out is None or actions.dtype != out.dtype or out.dtype.hasobject:
            raise ValueError("the output does not have the dtype of the actions")
        cdef int dtype = cnp.PyArray_TYPE(out)
        cdef Decisions output
        output.labels = <const char*>data_of(actions, dtype, self.n_implicit + self.n_listed)
        output.data = <char*>data_of(out, dtype, self.grid.n_rows)
        output.item_size = cnp.PyArray_ITEMSIZE(out)
        return None if self.decide(&output, start, stop) else start

    cdef int decide(self, const Decisions* output, Py_ssize_t start, Py_ssize_t stop) except -1:
        """Says whether every row was decided."""
        cdef ScreenMemory memory
        cdef bint is_done
        cdef Py_ssize_t n_rows = min(TILE if self.route == BY_PANELS else 1, stop - start)
        cdef Py_ssize_t n_risks = round_up(self.n_implicit + self.n_listed + PANEL, 8)
        cdef Py_ssize_t n_odds = self.odds_step * n_rows
        if self.route == BY_PLANES:
            n_odds = self.odds_step * PLANE_ROWS
        cdef Py_ssize_t n_floats = n_odds + n_rows * self.rough_step
        # Not an Arena: most of this is never touched, and zeroing it would take longer than a row.
        cdef char* block = <char*>malloc(8 * (self.odds_step + n_risks) + 4 * n_floats + CACHE_LINE)
        if not block:
            raise MemoryError()
        memory.cells = <double*>(block + CACHE_LINE - <size_t>block % CACHE_LINE)
        memory.risks = memory.cells + self.odds_step
        memory.odds = <float*>(memory.risks + n_risks)
        memory.rough, memory.effort = memory.odds + n_odds, 0
        if (stop - start) * self.row_effort < 20_000:  # less time than a switch of threads takes
            is_done = self.decide_blocks(output, start, stop, &memory)
        else:
            with nogil:
                is_done = self.decide_blocks(output, start, stop, &memory)
        free(block)
        return is_done

    cdef bint decide_blocks(
        self, const Decisions* output, Py_ssize_t start, Py_ssize_t stop, ScreenMemory* memory
    ) noexcept nogil:
        cdef int32_t choices[PLANE_ROWS]
        cdef Py_ssize_t i, count, row = start, size = output.item_size
        cdef int32_t least = 0
        cdef double tile_effort = self.grid.n_classes * (12 + self.n_listed / 8.0)
        while row < stop:
            count = min(<Py_ssize_t>TILE, stop - row)
            if self.route == BY_PLANES:
                count = min(<Py_ssize_t>PLANE_ROWS, stop - row, left_in_run(&self.grid.rows, row))
                self.choose_by_planes(row, count, memory, choices)
            elif self.route == BY_PANELS:
                self.choose_by_panels(row, count, memory, choices)
            else:
                for i in range(count):
                    choices[i] = <int32_t>self.choose_by_row(row + i, memory)
            for i in range(count):
                least = min(least, choices[i])
            if least < 0:
                return False
            if output.labels:
                store_labels(&choices[0], count, output.labels, size, output.data + row * size)
            else:
                memcpy(output.data + row * size, choices, count * size)
            row += count
            # Where most rows are near ties, tiles settle them faster.
            if row < stop and memory.effort > tile_effort * (row - start + PLANE_ROWS):
                return False
        return True

    cdef Py_ssize_t settle(
        self, Py_ssize_t row, ScreenMemory* memory, const float* rough, float limit
    ) noexcept nogil:
        """The general loop's choice in a row, or -1 if it has a bad value.

        If there are `rough` risks, only the actions with one up to `limit` are weighed.
        """
        cdef Py_ssize_t k, a, choice = 0, n = self.grid.n_classes, n_weighed = 0
        cdef double* cells = memory.cells
        cdef double* risks = memory.risks
        cdef double total = 0, lowest = 0, least = INFINITY
        widen_row(&self.grid, row, cells)
        if self.logits and self.costs is None:
            return -1 if judge_scores(cells, 1, n, False) else first_near_best(cells, n, TIE)
        if self.logits:
            if not normalise_along(cells, NULL, n):
                return -1
        else:
            for k in range(n):
                total, lowest = total + cells[k], min(lowest, cells[k])
            if not (lowest == 0 and 1 - TOLERANCE <= total <= 1 + TOLERANCE):
                return -1
        if self.costs is None:
            return first_near_best(cells, n, 0)
        if not rough:
            self.costs.weigh_row(cells, risks)
            n_weighed = self.n_listed
        for a in range(self.n_implicit + self.n_listed):
            if rough:
                if rough[a] > limit:
                    continue
                if a >= n_weighed:
                    self.costs.weigh_panel(cells, a - a % PANEL, risks)
                    n_weighed = a - a % PANEL + PANEL
                    memory.effort += 4 * n
            if risks[a] < least:
                least, choice = risks[a], a
        memory.effort += n * (8 if rough else 12 + self.n_listed)
        return choice

    cdef inline bint is_ordinary(self, const Scan* scan) noexcept nogil:
        """Whether a row is valid beyond doubt, and float32 can tell its values apart."""
        if self.logits:
            return scan.total == scan.total and fabs(scan.top) < 1e6
        return not scan.has_sign and fabs(scan.total - 1) <= TOLERANCE - 100 * FLOAT_ROUNDING

    cdef inline Py_ssize_t choose_by_row(self, Py_ssize_t row, ScreenMemory* memory) noexcept nogil:
        cdef Py_ssize_t choice
        cdef const char* cells = self.grid.first_row.data + offset_of(&self.grid.rows, row)
        if self.route == BY_SETTLING:
            return self.settle(row, memory, NULL, 0)
        if not self.is_contiguous():
            widen_row(&self.grid, row, memory.cells)
            choice = screen_row(self, memory.cells, memory)
        elif self.grid.first_row.dtype == FLOAT32:
            choice = screen_row(self, <const float*>cells, memory)
        else:
            choice = screen_row(self, <const double*>cells, memory)
        return choice if choice >= 0 else self.settle(row, memory, NULL, 0)

    cdef void choose_by_panels(
        self, Py_ssize_t start, Py_ssize_t count, ScreenMemory* memory, int32_t* choices
    ) noexcept nogil:
        cdef Py_ssize_t i, choice
        cdef double totals[TILE]
        cdef const char* cells
        cdef float* row
        cdef float limit
        for i in range(count):
            cells = self.grid.first_row.data + offset_of(&self.grid.rows, start + i)
            row = memory.odds + i * self.odds_step
            if not self.is_contiguous():
                widen_row(&self.grid, start + i, memory.cells)
                totals[i] = round_row(self, memory.cells, row)
            elif self.grid.first_row.dtype == FLOAT32:
                totals[i] = round_row(self, <const float*>cells, row)
            else:
                totals[i] = round_row(self, <const double*>cells, row)
        multiply_rounded(self.rounded, memory.odds, self.odds_step, count, memory.rough)
        for i in range(count):
            row = memory.rough + i * self.rough_step
            if not totals[i]:
                choice = self.settle(start + i, memory, NULL, 0)
            else:
                limit = self.limit_near(least_of(row, self.n_listed), totals[i])
                choice = only_one_up_to(row, self.n_listed, limit)
                if choice < 0:
                    choice = self.settle(start + i, memory, row, limit)
            choices[i] = <int32_t>choice

    cdef void choose_by_planes(
        self, Py_ssize_t start, Py_ssize_t count, ScreenMemory* memory, int32_t* choices
    ) noexcept nogil:
        """For rows within one run."""
        cdef Py_ssize_t i
        cdef float totals[PLANE_ROWS]
        cdef float rough_choices[PLANE_ROWS]
        cdef int32_t least = 0
        self.read_planes(start, count, memory.odds, totals)
        for i from 0 <= i < count by PLANE_STRIP:
            self.screen_strip(memory.odds + i, totals + i, rough_choices + i)
        for i in range(count):
            choices[i] = <int32_t>rough_choices[i]
            least = min(least, choices[i])
        if least < 0:
            for i in range(count):
                if choices[i] < 0:
                    choices[i] = <int32_t>self.settle(start + i, memory, NULL, 0)

    cdef void read_planes(
        self, Py_ssize_t start, Py_ssize_t count, float* odds, float* totals
    ) noexcept nogil:
        """Fill `odds` [class, row], and each row's total, which is NaN if the row may be bad."""
        cdef Py_ssize_t i, k, n = self.grid.n_classes, stride = self.grid.first_row.stride
        cdef const char* first = self.grid.first_row.data + offset_of(&self.grid.rows, start)
        cdef const float* source
        cdef float* plane
        cdef singles x, gap, nan = s_fill(NAN)
        cdef float extremes[PLANE_ROWS]  # the greatest logit, or the least probability
        cdef bint logits = self.logits
        for i from 0 <= i < PLANE_ROWS by SINGLE_LANES:
            s_store(extremes + i, s_fill(-INFINITY if logits else 0))
            s_store(totals + i, s_fill(0))
        for k in range(n):
            source, plane = <const float*>(first + k * stride), odds + k * PLANE_ROWS
            if count < PLANE_ROWS:
                memset(plane, 0, PLANE_ROWS * sizeof(float))
                source = <const float*>memcpy(plane, source, count * sizeof(float))
            for i from 0 <= i < PLANE_ROWS by SINGLE_LANES:
                x = s_load(source + i)
                if logits:
                    s_store(plane + i, x)
                    s_store(extremes + i, s_max(x, s_load(extremes + i)))
                else:
                    prefetch(source, (PLANE_ROWS + i) * sizeof(float))
                    s_store(plane + i, s_add(x, s_fill(TINY)))
                    s_store(extremes + i, s_min(x, s_load(extremes + i)))
                    s_add_to(totals + i, x)
        if logits:
            for k in range(n):
                plane = odds + k * PLANE_ROWS
                for i from 0 <= i < PLANE_ROWS by SINGLE_LANES:
                    prefetch(first, k * stride + (PLANE_ROWS + i) * sizeof(float))
                    x = s_exp(s_sub(s_load(plane + i), s_load(extremes + i)))
                    s_store(plane + i, x)
                    s_add_to(totals + i, x)
            return
        for i from 0 <= i < PLANE_ROWS by SINGLE_LANES:
            x = s_load(totals + i)
            gap = s_max(s_sub(x, s_fill(1)), s_sub(s_fill(1), x))
            x = s_if_less(gap, s_fill(<float>(TOLERANCE - self.relative_error)), x, nan)
            s_store(totals + i, s_if_less(s_load(extremes + i), s_fill(0), nan, x))

    cdef void screen_strip(
        self, const float* odds, const float* totals, float* choices
    ) noexcept nogil:
        """The best action of PLANE_STRIP rows, or -1 where the second best is too near."""
        cdef Py_ssize_t first, a, v, n = self.grid.n_classes
        cdef singles risk, size, limit
        cdef singles sums[PANEL * STRIP]
        cdef singles least[STRIP]
        cdef singles second[STRIP]
        cdef singles choice[STRIP]
        for v in range(STRIP):
            least[v] = second[v] = s_fill(INFINITY)
            choice[v] = s_fill(-1)
        for first from 0 <= first < self.n_listed by PANEL:
            multiply_across(odds, PLANE_ROWS, self.rounded.by_action + first * n, n, sums)
            for a in range(PANEL):
                if first + a < self.n_listed:
                    for v in range(STRIP):
                        risk = sums[a * STRIP + v]
                        choice[v] = s_if_less(risk, least[v], s_fill(first + a), choice[v])
                        second[v] = s_min(second[v], s_max(risk, least[v]))
                        least[v] = s_min(risk, least[v])
        for v in range(STRIP):  # as in `limit_near`
            size = s_max(least[v], s_sub(s_fill(0), least[v]))
            size = s_fma(s_load(totals + v * SINGLE_LANES), s_fill(<float>self.error_offset), size)
            limit = s_fma(size, s_fill(<float>(2.5 * self.relative_error)), least[v])
            limit = s_add(limit, s_fill(<float>self.error_floor))
            s_store(choices + v * SINGLE_LANES, s_if_less(limit, second[v], choice[v], s_fill(-1)))


cdef Py_ssize_t first_near_best(const double* values, Py_ssize_t n, double tie) noexcept nogil:
    cdef Py_ssize_t k
    cdef double best = -INFINITY
    for k in range(n):
        best = max(best, values[k])
    k = 0
    while values[k] - best < -tie:
        k += 1
    return k


cdef inline float least_of(float* values, Py_ssize_t n) noexcept nogil:
    """The least of the values, which it first pads with infinity to whole vectors."""
    cdef Py_ssize_t a
    cdef singles least = s_fill(INFINITY)
    for a in range(n, round_up(n, SINGLE_LANES)):
        values[a] = INFINITY
    for a from 0 <= a < n by SINGLE_LANES:
        least = s_min(least, s_load(values + a))
    return -s_greatest(s_sub(s_fill(0), least))


cdef inline Py_ssize_t only_one_up_to(
    const float* values, Py_ssize_t n, float limit
) noexcept nogil:
    """The place of the only value that is at most `limit`, or -1. The values are padded."""
    cdef Py_ssize_t a, place = -1, n_found = 0
    cdef unsigned lanes
    for a from 0 <= a < n by SINGLE_LANES:
        lanes = s_at_most(s_load(values + a), s_fill(limit))
        n_found += (lanes != 0) + (lanes & (lanes - 1) != 0)
        place = a + first_lane(lanes | 1 << SINGLE_LANES) if lanes else place
    return place if n_found == 1 else -1


cdef inline double fill_odds(
    const cython.floating* logits, Py_ssize_t n, float top, float* odds
) noexcept nogil:
    """Fill exp(logit - top), padded to whole vectors, and return the total."""
    cdef Py_ssize_t k, left
    cdef double total = 0
    cdef singles x, sums
    for k in range(n):
        odds[k] = <float>(logits[k] - top)
    for k in range(n, round_up(n, SINGLE_LANES)):
        odds[k] = -INFINITY
    for left from 0 <= left < n by CHUNK:
        sums = s_fill(0)
        for k from left <= k < min(left + CHUNK, n) by SINGLE_LANES:
            x = s_exp(s_load(odds + k))
            s_store(odds + k, x)
            sums = s_add(sums, x)
        total += s_total(sums)
    return total


cdef double round_row(Screening job, const cython.floating* row, float* odds) noexcept nogil:
    """Fill a row's rough odds. Returns their total, or 0 if the row must be settled."""
    cdef Py_ssize_t k, at, n = job.grid.n_classes
    cdef Scan scan
    scan_row(row, n, &scan)
    if not job.is_ordinary(&scan):
        memset(odds, 0, n * sizeof(float))
        return 0
    if job.logits:
        return fill_odds(row, n, scan.top, odds)
    for k from 0 <= k < n by SINGLE_LANES:
        at = min(k, n - SINGLE_LANES)
        s_store(odds + at, s_add(s_load_real(row + at), s_fill(TINY)))
    return scan.total


cdef inline Py_ssize_t screen_row(
    Screening job, const cython.floating* row, ScreenMemory* memory
) noexcept nogil:
    """A row's best action, or -1 if it must be settled."""
    cdef Py_ssize_t a, choice = -1, n = job.grid.n_classes
    cdef Scan scan
    scan_row(row, n, &scan)
    if not job.is_ordinary(&scan):
        return -1
    if not job.n_listed:
        return find_top(row, n, &scan)
    cdef double total = fill_odds(row, n, scan.top, memory.odds) if job.logits else scan.total
    cdef double risk, least = INFINITY, second = INFINITY
    if job.rounded.is_flat:
        for a in range(job.n_listed):
            memory.rough[a] = <float>(job.costs.matrix[a] * total)
    elif job.logits:
        multiply_along(job.rounded, <const float*>memory.odds, memory.rough)
    else:
        multiply_along(job.rounded, row, memory.rough)
    if job.n_implicit:  # the risk of naming the likeliest class
        least = total - (scan.top if not job.logits else top_odds(memory.odds, n))
    for a in range(job.n_listed):
        risk = memory.rough[a]
        choice = job.n_implicit + a if risk < least else choice
        second, least = min(second, max(least, risk)), min(least, risk)
    if not second > job.limit_near(least, total):
        return -1
    return choice if choice >= 0 else find_top(row, n, &scan)


cdef inline float top_odds(const float* odds, Py_ssize_t n) noexcept nogil:
    """Only about 1 for float64 logits, whose greatest the scan rounded."""
    cdef Py_ssize_t k
    cdef singles top = s_fill(0)
    for k from 0 <= k < n by SINGLE_LANES:
        top = s_max(top, s_load(odds + k))
    return s_greatest(top)


cdef object decide_screened(proba, Costs costs, cnp.ndarray actions):
    """The decisions of a small matrix of probabilities, or None to leave it to the general way.

    `actions` is contiguous, and has an item for each action.
    """
    cdef Screening job = Screening.__new__(Screening)
    cdef Decisions output
    cdef cnp.ndarray out
    job.plan(proba, costs, False)
    if job.route == BY_TILES or cnp.PyArray_NDIM(proba) != 2:
        return None
    cdef cnp.npy_intp n_rows = job.grid.n_rows
    if n_rows > TILE and n_rows * job.row_effort > MOST_UNSHARED_EFFORT:
        return None
    if n_rows * job.row_effort > 50 * MOST_UNSHARED_EFFORT:  # so that Ctrl-C gets through
        return None
    if cnp.PyArray_SIZE(actions) != job.n_implicit + job.n_listed:
        return None
    if cnp.PyArray_ISOBJECT(actions):
        out = cnp.PyArray_EMPTY(1, &n_rows, cnp.NPY_INT32, 0)
        output.labels = NULL
    else:
        out = empty_like_items(actions, n_rows)
        output.labels = cnp.PyArray_BYTES(actions)
    output.data, output.item_size = cnp.PyArray_BYTES(out), cnp.PyArray_ITEMSIZE(out)
    if not job.decide(&output, 0, n_rows):
        return None
    return out if output.labels else actions.take(out)
