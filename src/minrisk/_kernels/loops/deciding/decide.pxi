# Conditional risks, and the action of least risk.

include "rounded.pxi"

cdef double LARGEST = 1e300  # so that a sum of costs cannot overflow into a forbidden action
LARGEST_COST = LARGEST


cdef inline vec v_is_cost(vec x) noexcept nogil:
    return v_within(v_select(v_equal(x, v_fill(INFINITY)), v_fill(0), x), -LARGEST, LARGEST)


cdef inline void weigh_zero_one(
    const Shape* shape, const double* proba, Py_ssize_t n_classes, double* risks
) noexcept nogil:
    """The sum of the other classes. Equal classes tie, and a small risk keeps its digits."""
    cdef Py_ssize_t i, k
    cdef vec p, top, rest, risk
    for i from 0 <= i < rows_in(shape) by LANES:
        top, rest = fetch(shape, proba, 0, i), v_fill(0)
        for k in range(1, n_classes):
            p = fetch(shape, proba, k, i)
            rest, top = v_add(rest, v_min(p, top)), v_max(p, top)
        for k in range(n_classes):
            p = fetch(shape, proba, k, i)
            risk = v_max(v_add(top, v_sub(rest, p)), rest)
            put(shape, risks, k, i, v_select(v_equal(p, top), rest, risk))


@cython.final
cdef class Costs:
    """A matrix [class, action], plus a column of per-row costs at each of `cells`.

    With `after_zero_one`, the matrix holds only the actions that follow those of 0-1 cost.
    """

    cdef Arena arena
    cdef readonly Py_ssize_t n_classes, n_actions
    cdef Py_ssize_t width, n_implicit
    cdef const double* panels  # of the finite costs
    cdef const double* zeros
    cdef const double* matrix  # as it was given
    cdef object given
    # Cells outside the product: first those with a column in `vectors`, then the infinite ones.
    cdef Py_ssize_t n_cells, n_vectors
    cdef int32_t* classes
    cdef int32_t* actions
    cdef Rows vectors
    cdef RoundedCosts rounded  # usable only for many classes, and no such cells

    def __cinit__(
        self, matrix, list cells not None, list vectors not None, bint after_zero_one=False
    ):
        cdef Py_ssize_t c, k, a
        self.arena = Arena()
        self.n_classes, self.n_actions = matrix.shape
        if self.n_actions < 1 or len(cells) != len(vectors):
            raise ValueError("the costs are malformed")
        self.width = round_up(self.n_actions, PANEL)
        self.n_implicit = self.n_classes if after_zero_one else 0
        self.given = matrix = np.ascontiguousarray(matrix, np.float64)
        self.matrix = doubles_of(matrix, self.n_classes * self.n_actions)
        forbidden = matrix == INFINITY
        if forbidden.any():
            matrix = np.where(forbidden, 0, matrix)
            cells = cells + (np.argwhere(forbidden) + [0, self.n_implicit]).tolist()
        self.panels = pack_panels(self.arena, matrix, self.n_classes, self.n_actions)
        self.n_actions += self.n_implicit
        self.zeros = self.arena.doubles(self.width)
        self.n_cells, self.n_vectors = len(cells), len(vectors)
        self.classes, self.actions = self.arena.ints(self.n_cells), self.arena.ints(self.n_cells)
        for c, (k, a) in enumerate(cells):
            if not (0 <= k < self.n_classes and 0 <= a < self.n_actions):
                raise ValueError("a cell lies outside the cost matrix")
            self.classes[c], self.actions[c] = k, a
        self.vectors = Rows(vectors) if vectors else None
        if self.n_classes >= LEAST_SCREENED_CLASSES and not self.n_cells:
            round_costs(
                &self.rounded,
                self.arena,
                self.matrix,
                self.n_classes,
                self.n_actions - self.n_implicit,
                after_zero_one,
            )

    cdef inline double row_effort(self) noexcept:
        cdef Py_ssize_t n_listed = self.n_actions - self.n_implicit
        return self.n_classes * n_listed / 8.0 + 2 * (self.n_implicit + self.n_cells)

    cdef int check(self, Py_ssize_t n_classes, Py_ssize_t n_rows) except -1:
        if self.n_classes != n_classes or (self.n_vectors and self.vectors.n_rows != n_rows):
            raise ValueError("the costs do not fit the classes and the rows")
        return 0

    cdef bint weigh_tile(
        self,
        const double* proba,
        Py_ssize_t start,
        Py_ssize_t count,
        Upcoming* upcoming,
        double* risks,
    ) noexcept nogil:
        """Says whether the per-row costs are valid."""
        cdef Py_ssize_t c, i
        cdef double prices[TILE]
        cdef vec p, price, valid = v_true()
        cdef double* listed = risks + self.n_implicit * TILE
        if self.n_implicit:
            weigh_zero_one(<const WholeTile*>NULL, proba, self.n_classes, risks)
        multiply_tile(
            proba, self.panels, self.zeros, self.n_classes, self.width, count, upcoming, listed
        )
        for c in range(self.n_cells):
            if c < self.n_vectors:
                load_column(self.vectors.columns + c, start, count, prices)
            for i from 0 <= i < TILE by LANES:
                p = v_load(proba + self.classes[c] * TILE + i)
                price = v_load(prices + i) if c < self.n_vectors else v_fill(INFINITY)
                v_add_to(
                    risks + self.actions[c] * TILE + i,
                    v_keep(v_less(v_fill(0), p), v_mul(p, price)),
                )
                valid = v_keep(valid, v_is_cost(price))
        return v_all(valid)

    cdef void weigh_row(self, const double* proba, double* risks) noexcept nogil:
        """Only for costs without vectors."""
        cdef Py_ssize_t c
        if self.n_implicit:
            weigh_zero_one(<const OneRow*>NULL, proba, self.n_classes, risks)
        multiply_row(
            proba, self.panels, self.zeros, self.n_classes, self.width, risks + self.n_implicit
        )
        for c in range(self.n_cells):
            if proba[self.classes[c]] > 0:
                risks[self.actions[c]] = INFINITY

    cdef void weigh_panel(
        self, const double* proba, Py_ssize_t first, double* risks
    ) noexcept nogil:
        """`weigh_row` for the PANEL actions from `first` on. Only for a plain finite matrix."""
        cdef const double* panel = self.panels + first * self.n_classes
        multiply_row(proba, panel, self.zeros, self.n_classes, PANEL, risks + first)


cdef inline void choose(
    const double* tile, Py_ssize_t n_options, bint greatest, int32_t* choices
) noexcept nogil:
    """The position of each row's least or greatest value; the first, if several tie."""
    cdef Py_ssize_t i, a, v
    cdef vec x, better, option
    cdef vec best[STRIP]
    cdef vec choice[STRIP]
    for i from 0 <= i < TILE by STRIP * LANES:
        option = v_fill(0)
        for v in range(STRIP):
            best[v], choice[v] = v_load(tile + i + v * LANES), option
        for a in range(1, n_options):
            option = v_add(option, v_fill(1))
            for v in range(STRIP):
                x = v_load(tile + a * TILE + i + v * LANES)
                better = v_less(best[v], x) if greatest else v_less(x, best[v])
                best[v] = v_max(x, best[v]) if greatest else v_min(x, best[v])
                choice[v] = v_max(choice[v], v_keep(better, option))
        for v in range(STRIP):
            v_store_int(choices + i + v * LANES, choice[v])


cdef Py_ssize_t first_without_action(const double* risks, Py_ssize_t n_actions) noexcept nogil:
    """The first row of a tile whose least risk is not finite or that has a NaN, else TILE."""
    cdef Py_ssize_t i, a, lane
    cdef vec x, least, ordered
    cdef double lanes[MAX_LANES]
    for i from 0 <= i < TILE by LANES:
        least, ordered = v_fill(INFINITY), v_true()
        for a in range(n_actions):
            x = v_load(risks + a * TILE + i)
            least, ordered = v_min(x, least), v_keep(ordered, v_observed(x))
        least = v_select(ordered, least, v_fill(NAN))
        if v_all(v_within(least, -DBL_MAX, DBL_MAX)):
            continue
        v_store(lanes, least)
        for lane in range(LANES):
            if not fabs(lanes[lane]) <= DBL_MAX:
                return i + lane
    return TILE


cdef inline Fault weigh(
    Costs costs,
    const double* proba,
    Py_ssize_t n_classes,
    Py_ssize_t start,
    Py_ssize_t count,
    Upcoming* upcoming,
    double* risks,
    Py_ssize_t* row,
) noexcept nogil:
    """Fill a tile of risks, where `costs=None` is 0-1 cost. A fault comes with its `row`."""
    if costs is None:
        weigh_zero_one(<const WholeTile*>NULL, proba, n_classes, risks)
    elif not costs.weigh_tile(proba, start, count, upcoming, risks):
        return BAD_COST
    elif costs.n_cells and first_without_action(risks, costs.n_actions) < count:
        row[0] = first_without_action(risks, costs.n_actions)
        return NO_ACTION
    return NO_FAULT


def first_doubtful_cost(cnp.ndarray values not None, Py_ssize_t start, Py_ssize_t stop):
    """None if none of these contiguous doubles is huge, infinite or NaN; else `start`."""
    cdef Py_ssize_t i, v
    cdef const double* data = doubles_of(values, cnp.PyArray_SIZE(values))
    cdef double rest = 0
    cdef wide x
    cdef wide squares[6]
    if not 0 <= start <= stop <= cnp.PyArray_SIZE(values):
        raise ValueError("the range lies outside the values")
    cdef Py_ssize_t whole = stop - (stop - start) % (6 * WIDE_LANES)
    with nogil:
        for v in range(6):
            squares[v] = w_fill(0)
        for i from start <= i < whole by 6 * WIDE_LANES:
            for v in range(6):
                x = w_load(data + i + v * WIDE_LANES)
                squares[v] = w_fma(x, x, squares[v])
        for i in range(whole, stop):
            rest += data[i] * data[i]
        x = w_fill(rest)
        for v in range(6):
            x = w_add(x, squares[v])
    return None if w_all_within(x, 0, DBL_MAX) else start


cdef inline void copy_labels(
    const integer* choices, Py_ssize_t n, const char* labels, size_t size, size_t piece, char* out
) noexcept nogil:
    """Each as two pieces that may overlap: a copy of a fixed size needs no call."""
    cdef Py_ssize_t i
    for i in range(n):
        memcpy(out + i * size, labels + choices[i] * size, piece)
        if piece < size:
            memcpy(out + (i + 1) * size - piece, labels + (choices[i] + 1) * size - piece, piece)


cdef void store_labels(
    const integer* choices, Py_ssize_t count, const char* labels, size_t size, char* out
) noexcept nogil:
    if size == 8:
        copy_labels(choices, count, labels, 8, 8, out)
    elif 32 < size <= 64:
        copy_labels(choices, count, labels, size, 32, out)
    elif 16 <= size <= 32:
        copy_labels(choices, count, labels, size, 16, out)
    elif 8 < size < 16:
        copy_labels(choices, count, labels, size, 8, out)
    elif size == 4:
        copy_labels(choices, count, labels, 4, 4, out)
    elif size == 1:
        copy_labels(choices, count, labels, 1, 1, out)
    else:
        copy_labels(choices, count, labels, size, size, out)
