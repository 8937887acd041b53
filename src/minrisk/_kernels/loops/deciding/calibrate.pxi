# Calibrate probabilities and move them to other priors, in place on a block.

cdef double LEAST_PROBA = 1e-15  # a calibrated class is never ruled out, nor certain
LEAST_CALIBRATED = LEAST_PROBA


cdef inline double log_ratio(double a, double b, double a_floor, double b_floor) noexcept nogil:
    """log(a / b) for numbers up to about 1, raised to floors. Plain arithmetic gets vectorised."""
    cdef uint64_t a_bits, b_bits, gap
    cdef double exponent, s, q, series
    a, b = a if a > a_floor else a_floor, b if b > b_floor else b_floor
    memcpy(&a_bits, &a, 8)
    memcpy(&b_bits, &b, 8)
    # The power of 2 that brings b within a factor of 1.5 of a, plus 1024.
    gap = (a_bits - b_bits + 0x4008000000000000ULL) >> 52
    b_bits += (gap << 52) - 0x4000000000000000ULL
    gap |= 0x4330000000000000ULL
    memcpy(&exponent, &gap, 8)
    memcpy(&b, &b_bits, 8)
    s = (a - b) / (a + b)
    q = s * s
    series = (1 / 3.0 + q * (1 / 5.0)) + q * q * (1 / 7.0 + q * (1 / 9.0)) + q * q * (q * q) * (
        (1 / 11.0 + q * (1 / 13.0)) + q * q * (1 / 15.0 + q * (1 / 17.0) + q * q * (1 / 19.0))
    )
    return (exponent - (2.0 ** 52 + 1024)) * 0.6931471805599453 + 2 * s + 2 * s * q * series


cdef inline double interpolate(const double* corners, Py_ssize_t n, double x) noexcept nogil:
    """`corners` has n ascending x, then their y. Beyond them the line is level."""
    cdef Py_ssize_t low = 0, size = n - 1
    while size > 1:
        low += (size >> 1) if corners[low + (size >> 1)] <= x else 0
        size -= size >> 1
    cdef double share = min(max((x - corners[low]) / (corners[low + 1] - corners[low]), 0.0), 1.0)
    return corners[n + low] + share * (corners[n + low + 1] - corners[n + low])


@cython.final
cdef class Adjustment:
    """A `Logistic` or an `Isotonic` calibration or neither, then factors that shift the priors."""

    cdef Arena arena
    cdef readonly Py_ssize_t n_classes
    cdef const double* slopes
    cdef const double* intercepts
    cdef const double* floors
    cdef const double* corners
    cdef Py_ssize_t n_corners
    cdef const double* shift
    # Two classes with one slope need only one log and one exp, with the shift in the intercept.
    cdef bint is_on_odds
    cdef double odds_intercept

    def __cinit__(self, Py_ssize_t n_classes, *, logistic=None, isotonic=None, shift=None):
        self.arena, self.n_classes = Arena(), n_classes
        if shift is not None:
            self.shift = self.arena.copy(shift, n_classes)
        if logistic is not None:
            self.slopes = self.arena.copy(logistic.slopes, n_classes)
            self.intercepts = self.arena.copy(logistic.intercepts, n_classes)
            self.floors = self.arena.copy(np.maximum(logistic.floors, 1e-300), n_classes)
        elif isotonic is not None:
            self.n_corners = len(isotonic.x)
            if n_classes != 2 or self.n_corners < 2:
                raise ValueError("a line of corners is for two classes")
            self.corners = self.arena.copy(np.append(isotonic.x, isotonic.y), 2 * self.n_corners)
        if self.slopes and n_classes == 2 and self.slopes[0] == self.slopes[1]:
            self.is_on_odds = shift is None or min(shift) > 0
            self.odds_intercept = self.intercepts[1] - self.intercepts[0]
            if self.is_on_odds and shift is not None:
                self.odds_intercept += log(self.shift[1]) - log(self.shift[0])


cdef inline Py_ssize_t adjust(
    const Shape* shape, Adjustment adjustment, double* proba
) noexcept nogil:
    """Returns the first row that the new priors leave no class, else the number of rows."""
    if adjustment.is_on_odds:
        scale_odds(shape, adjustment, proba)
        return rows_in(shape)
    if adjustment.slopes:
        scale_logs(shape, adjustment, proba)
    elif adjustment.corners:
        follow_line(shape, adjustment, proba)
    return shift_and_normalise(shape, adjustment, proba)


cdef inline void scale_odds(
    const Shape* shape, Adjustment adjustment, double* proba
) noexcept nogil:
    cdef Py_ssize_t i, n_rows = rows_in(shape)
    cdef vec score, odds, more, less, zero = v_fill(0), one = v_fill(1)
    cdef vec slope = v_fill(adjustment.slopes[0]), intercept = v_fill(adjustment.odds_intercept)
    cdef double first_floor = adjustment.floors[0], second_floor = adjustment.floors[1]
    for i in range(n_rows):
        proba[i] = log_ratio(proba[n_rows + i], proba[i], second_floor, first_floor)
    for i from 0 <= i < n_rows by LANES:
        score = v_fma(fetch(shape, proba, 0, i), slope, intercept)
        put(shape, proba, 0, i, score)
        put(shape, proba, 1, i, v_exp(v_min(score, v_sub(zero, score))))
    for i from 0 <= i < n_rows by LANES:
        score, odds = fetch(shape, proba, 0, i), fetch(shape, proba, 1, i)
        less = v_max(v_div(odds, v_add(one, odds)), v_fill(LEAST_PROBA))
        more = v_sub(one, less)
        put(shape, proba, 0, i, v_select(v_less(zero, score), less, more))
        put(shape, proba, 1, i, v_select(v_less(zero, score), more, less))


cdef void scale_logs(const Shape* shape, Adjustment adjustment, double* proba) noexcept nogil:
    """Leaves each class's odds against the likeliest."""
    cdef Py_ssize_t i, k, n_rows = rows_in(shape)
    cdef vec score, best
    cdef double floor
    for k in range(adjustment.n_classes):
        floor = adjustment.floors[k]
        for i in range(k * n_rows, (k + 1) * n_rows):
            proba[i] = log_ratio(proba[i], 1, floor, 1)
    for i from 0 <= i < n_rows by LANES:
        best = v_fill(-INFINITY)
        for k in range(adjustment.n_classes):
            score = fetch(shape, proba, k, i)
            score = v_fma(score, v_fill(adjustment.slopes[k]), v_fill(adjustment.intercepts[k]))
            put(shape, proba, k, i, score)
            best = v_max(score, best)
        for k in range(adjustment.n_classes):
            score = v_exp(v_sub(fetch(shape, proba, k, i), best))
            put(shape, proba, k, i, v_max(score, v_fill(1e-200)))


cdef void follow_line(const Shape* shape, Adjustment adjustment, double* proba) noexcept nogil:
    cdef Py_ssize_t i, n_rows = rows_in(shape)
    for i in range(n_rows):
        proba[n_rows + i] = interpolate(adjustment.corners, adjustment.n_corners, proba[n_rows + i])
        proba[i] = 1 - proba[n_rows + i]


cdef Py_ssize_t shift_and_normalise(
    const Shape* shape, Adjustment adjustment, double* proba
) noexcept nogil:
    cdef Py_ssize_t i, k, lane, n_classes = adjustment.n_classes
    cdef const double* shift = adjustment.shift
    cdef bint is_calibrated = adjustment.slopes or adjustment.corners
    cdef vec p, total
    cdef double totals[MAX_LANES]
    for i from 0 <= i < rows_in(shape) by LANES:
        total = v_fill(0)
        for k in range(n_classes):
            p = v_mul(fetch(shape, proba, k, i), v_fill(shift[k] if shift else 1))
            put(shape, proba, k, i, p)
            total = v_add(total, p)
        if not v_all(v_less(v_fill(0), total)):
            v_store(totals, total)
            for lane in range(LANES):
                if not totals[lane] > 0:
                    return i + lane
        for k in range(n_classes):
            p = v_div(fetch(shape, proba, k, i), total)
            if is_calibrated and not (shift and shift[k] == 0):
                p = v_min(v_max(p, v_fill(LEAST_PROBA)), v_fill(1 - LEAST_PROBA))
            put(shape, proba, k, i, p)
    return rows_in(shape)
