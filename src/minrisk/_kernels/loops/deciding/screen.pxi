# Decisions among many classes under a fixed cost, screened in float32.
#
# This is only a short cut. An action is taken from the rough risks only if no other lies within
# their rounding. Other rows are settled by the general loop's own sums, so ties fall the same way.
# At a bad value it stops, and leaves the call to the general loop.

cdef enum:
    LEAST_SCANNED_CLASSES = 16  # the longest vector
    MOST_UNTILED_ROWS = 16  # so few rows or cells do not repay setting up tiles
    MOST_UNTILED_CELLS = 1200
    GATHERED_ROWS = 8  # copied at once from columns in Fortran order
    PLANE_ROWS = 192  # rows read from each class's plane at once
    MOST_PLANES = 10_000  # a longer sum in float32 would leave too many rows in doubt
    MOST_IN_PLACE = 100_000  # likewise for classes that are added up in blocks
    MOST_FEW_ACTIONS = 2 * PANEL
    COLUMNS_AT_ONCE = 32  # classes in such a block, where rows lie side by side
    CLASSES_AT_ONCE = 1024  # and where classes do; their costs then stay in the nearest cache
    LIKELIEST = -2  # stands for the action that names the likeliest class
    PLANE_STRIP = STRIP * SINGLE_LANES

cdef enum Route:
    BY_TILES  # the short cut does not apply
    BY_SETTLING  # a few short rows
    BY_ROWS  # 0-1 cost, a few actions, or both
    BY_PANELS  # many actions
    BY_PLANES  # rows lie side by side, as the pixels of an image do
    BY_COLUMNS  # the same for probabilities of many classes and a few actions, read in place
    BY_STRETCHES  # such probabilities in several contiguous rows

cdef struct Decisions:
    const char* labels  # of the actions, or NULL to write their positions as int32
    char* data
    Py_ssize_t item_size

cdef struct ScreenMemory:
    double* cells  # one row, exactly
    double* risks  # and its exact risks
    double* gathered  # copies of rows whose classes do not lie side by side
    Py_ssize_t gathered_start, gathered_stop
    float* odds  # rows of probabilities, or of odds from logits
    float* rough  # and their risks
    double effort  # spent on settling


cdef inline bint is_surely_one(double total) noexcept nogil:
    """Whether a row's rough total is within the tolerance, however it was rounded."""
    return fabs(total - 1) <= TOLERANCE - (LONGEST_SUM + 32) * FLOAT_ROUNDING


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
    cdef double near  # two values further apart than this cannot tie as the likeliest class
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
        self.near = 2 * TIE + (1e-15 * n if logits else 0)
        self.odds_step = round_up(n, 32) + 16  # so that rows do not share the cache's sets
        self.rough_step = round_up(self.n_listed + PANEL, WIDE_PANEL)
        if self.route == BY_PANELS:
            self.rough_step = round_up(self.n_listed, WIDE_PANEL)
        if costs is not None:
            self.bound_rounding()
        return 0

    cdef Route pick_route(self) noexcept:
        cdef Py_ssize_t n = self.grid.n_classes
        cdef Py_ssize_t n_rows = self.grid.n_rows
        cdef bint is_few = n_rows <= MOST_UNTILED_ROWS or n_rows * n <= MOST_UNTILED_CELLS
        if not self.n_implicit and self.rounded.by_action:
            if not self.logits and self.n_listed <= MOST_FEW_ACTIONS and n <= MOST_IN_PLACE:
                if self.has_columns():
                    return BY_COLUMNS
                if self.has_stretches():
                    return BY_STRETCHES
            if n <= MOST_PLANES and self.has_planes():
                return BY_PLANES
        if n < LEAST_SCANNED_CLASSES:
            return BY_SETTLING if is_few else BY_TILES
        if self.n_listed and self.rounded.by_panel:
            return BY_PANELS if is_few or n * self.n_listed >= 1000 else BY_TILES
        if not self.is_contiguous():
            return BY_ROWS if is_few or n >= 300 else BY_TILES
        if self.n_listed and not self.rounded.is_flat:
            return BY_ROWS if is_few or n >= 12 * round_up(self.n_listed, PANEL) else BY_TILES
        return BY_ROWS

    cdef inline bint has_planes(self) noexcept:
        """Whether runs of rows lie side by side. Large float64 logits must not be rounded."""
        cdef Py_ssize_t stride = self.grid.rows.strides[0]
        if self.grid.rows.lengths[0] < 24:
            return False
        if self.grid.first_row.dtype == FLOAT64:
            return stride == sizeof(double) and not self.logits
        return self.grid.first_row.dtype == FLOAT32 and stride == sizeof(float)

    cdef inline bint has_columns(self) noexcept:
        """Whether a few rows lie side by side, and their many classes follow at a distance."""
        cdef const Strided* row = &self.grid.first_row
        cdef Py_ssize_t size = sizeof(double) if row.dtype == FLOAT64 else sizeof(float)
        if row.dtype == FLOAT16 or self.grid.n_classes < COLUMNS_AT_ONCE:
            return False
        return self.grid.rows.strides[0] == size < row.stride and self.grid.rows.lengths[0] >= 5

    cdef inline bint has_stretches(self) noexcept:
        """Whether contiguous rows are long and many enough to repay adding up their lanes."""
        cdef Py_ssize_t n = self.grid.n_classes
        if n < LEAST_SCANNED_CLASSES or n < 3 * self.n_listed or not self.is_contiguous():
            return False
        return self.grid.rows.lengths[0] >= (12 if n < CLASSES_AT_ONCE else 6)

    cdef inline bint weighs_in_place(self) noexcept nogil:
        return self.route == BY_COLUMNS or self.route == BY_STRETCHES

    cdef inline bint is_contiguous(self) noexcept nogil:
        cdef const Strided* row = &self.grid.first_row
        return is_plain(row) or (row.dtype == FLOAT32 and row.stride == sizeof(float))

    cdef void bound_rounding(self) noexcept:
        """A rough risk r is off by at most relative_error * (|r| + error_offset * total).

        The error of a sum is relative to the sum of its terms' sizes, which gains make larger.
        """
        cdef Py_ssize_t n = self.grid.n_classes, n_terms = n
        if self.route == BY_COLUMNS:  # up to a vector's worth of classes are added singly
            n_terms = COLUMNS_AT_ONCE + n // COLUMNS_AT_ONCE + SINGLE_LANES
        elif self.route == BY_STRETCHES:
            n_terms = CLASSES_AT_ONCE // SINGLE_LANES + n // CLASSES_AT_ONCE + SINGLE_LANES
        elif self.route != BY_PLANES:
            n_terms = min(n, <Py_ssize_t>LONGEST_SUM) + n // LONGEST_SUM
        self.relative_error = (n_terms + 32) * FLOAT_ROUNDING + (S_EXP_ERROR if self.logits else 0)
        self.error_offset = -2 * self.rounded.lowest + (1 if self.n_implicit else 0)
        self.error_floor = n * (10 * TINY * self.rounded.largest + 1e-37)

    cdef inline float limit_near(self, double least, double total) noexcept nogil:
        """No action whose rough risk lies above this can be the best."""
        cdef double error = self.relative_error * (fabs(least) + self.error_offset * total)
        return <float>(least + 2.5 * error + self.error_floor)

    cdef inline Py_ssize_t best_by_far(
        self, const float* rough, double least, double total
    ) noexcept nogil:
        """The best action, or -1 if another is near it. `least` is the risk of LIKELIEST."""
        cdef Py_ssize_t a, choice = LIKELIEST
        cdef double risk, second = INFINITY
        for a in range(self.n_listed):
            risk = rough[a]
            choice = self.n_implicit + a if risk < least else choice
            second, least = min(second, max(least, risk)), min(least, risk)
        return choice if second > self.limit_near(least, total) else -1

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
        elif self.weighs_in_place():
            n_odds = MOST_FEW_ACTIONS * PLANE_ROWS
        cdef Py_ssize_t n_floats = n_odds + n_rows * self.rough_step
        cdef Py_ssize_t n_gathered = 0 if self.is_contiguous() else min(GATHERED_ROWS, stop - start)
        cdef Py_ssize_t n_doubles = self.odds_step * (1 + n_gathered) + n_risks
        # Not an Arena: most of this is never touched, and zeroing it would take longer than a row.
        cdef char* block = <char*>malloc(8 * n_doubles + 4 * n_floats + CACHE_LINE)
        if not block:
            raise MemoryError()
        memory.cells = <double*>(block + CACHE_LINE - <size_t>block % CACHE_LINE)
        memory.risks = memory.cells + self.odds_step
        memory.gathered, memory.gathered_start, memory.gathered_stop = memory.risks + n_risks, 0, 0
        memory.odds = <float*>(memory.cells + n_doubles)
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
            if self.route == BY_PLANES or self.weighs_in_place():
                count = min(<Py_ssize_t>PLANE_ROWS, stop - row, left_in_run(&self.grid.rows, row))
                self.choose_by_planes(row, count, memory, choices)
            elif self.route == BY_PANELS:
                self.choose_by_panels(row, count, memory, choices)
            elif self.route == BY_ROWS:
                count = min(count, left_in_run(&self.grid.rows, row))
                self.choose_by_rows(row, count, memory, choices)
            else:
                for i in range(count):
                    choices[i] = <int32_t>self.settle(row + i, memory, NULL, 0)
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
            if not normalise_along(cells, n):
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
        return not scan.has_sign and is_surely_one(scan.total)

    cdef const double* gather(
        self, Py_ssize_t row, Py_ssize_t stop, ScreenMemory* memory
    ) noexcept nogil:
        """A contiguous copy of a row. Rows before `stop` that lie beside it are copied along."""
        cdef const Grid* grid = &self.grid
        cdef Py_ssize_t count, step = self.odds_step, stride = grid.rows.strides[0]
        cdef const char* first
        if not memory.gathered_start <= row < memory.gathered_stop:
            first = grid.first_row.data + offset_of(&grid.rows, row)
            count = min(<Py_ssize_t>GATHERED_ROWS, stop - row, left_in_run(&grid.rows, row))
            if count > 3 and grid.first_row.dtype == FLOAT32 and stride == sizeof(float):
                gather_rows(<const float*>first, grid, count, step, memory.gathered)
            elif count > 3 and grid.first_row.dtype == FLOAT64 and stride == sizeof(double):
                gather_rows(<const double*>first, grid, count, step, memory.gathered)
            else:
                count = 1
                widen_row(grid, row, memory.gathered)
            memory.gathered_start, memory.gathered_stop = row, row + count
        return memory.gathered + (row - memory.gathered_start) * step

    cdef void choose_by_rows(
        self, Py_ssize_t start, Py_ssize_t count, ScreenMemory* memory, int32_t* choices
    ) noexcept nogil:
        """For rows within one run."""
        cdef Py_ssize_t i, choice, stride = self.grid.rows.strides[0]
        cdef const char* first = self.grid.first_row.data + offset_of(&self.grid.rows, start)
        cdef bint is_contiguous = self.is_contiguous()
        cdef const double* doubles
        for i in range(count):
            if is_contiguous and self.grid.first_row.dtype == FLOAT32:
                choice = screen_row(self, <const float*>(first + i * stride), memory)
            else:
                doubles = <const double*>(first + i * stride)
                if not is_contiguous:
                    doubles = self.gather(start + i, start + count, memory)
                choice = screen_row(self, doubles, memory)
            if choice < 0:
                choice = self.settle(start + i, memory, NULL, 0)
            choices[i] = <int32_t>choice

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
                totals[i] = round_row(self, self.gather(start + i, start + count, memory), row)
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
        cdef const char* first = self.grid.first_row.data + offset_of(&self.grid.rows, start)
        if self.weighs_in_place() and self.grid.first_row.dtype == FLOAT32:
            weigh_few(self, <const float*>first, count, memory.odds, totals)
        elif self.weighs_in_place():
            weigh_few(self, <const double*>first, count, memory.odds, totals)
        elif self.grid.first_row.dtype == FLOAT32:
            read_planes(self, <const float*>first, count, memory.odds, totals)
        else:
            read_planes(self, <const double*>first, count, memory.odds, totals)
        for i from 0 <= i < count by PLANE_STRIP:
            self.screen_strip(memory.odds + i, totals + i, rough_choices + i)
        for i in range(count):
            choices[i] = <int32_t>rough_choices[i]
            least = min(least, choices[i])
        if least < 0:
            for i in range(count):
                if choices[i] < 0:
                    choices[i] = <int32_t>self.settle(start + i, memory, NULL, 0)

    cdef void screen_strip(
        self, const float* odds, const float* totals, float* choices
    ) noexcept nogil:
        """The best action of PLANE_STRIP rows, or -1 where the second best is too near.

        If the rows were weighed in place, `odds` already holds the risks.
        """
        cdef Py_ssize_t first, a, v
        cdef singles risk, size, limit
        cdef singles sums[PANEL * STRIP]
        cdef singles least[STRIP]
        cdef singles second[STRIP]
        cdef singles choice[STRIP]
        for v in range(STRIP):
            least[v] = second[v] = s_fill(INFINITY)
            choice[v] = s_fill(-1)
        for first from 0 <= first < self.n_listed by PANEL:
            if self.weighs_in_place():
                for a in range(PANEL):
                    for v in range(STRIP):
                        risk = s_load(odds + (first + a) * PLANE_ROWS + v * SINGLE_LANES)
                        sums[a * STRIP + v] = risk
            else:
                multiply_across(self.rounded, odds, PLANE_ROWS, first, sums)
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


include "screen_loops.pxi"
include "screen_few.pxi"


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
