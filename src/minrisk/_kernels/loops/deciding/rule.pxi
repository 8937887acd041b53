# A whole deployed rule: mend the probabilities, weigh costs that read columns, add prices, decide.
#
# Every step works on `width` rows side by side: a tile, or one row in all the lanes of a vector.
# So a batch and a served row have the same bits. Without mending or prices, the sums are also
# those of `Costs.weigh_tile`.

cdef double LEAST_CALIBRATED = 1e-15
cdef double FLOAT32_OVERSHOOT = 2.5e-7  # how far rounding takes a probability past 0 or 1

# A sum of products of columns, charged on an action.
cdef struct Charge:
    Py_ssize_t action
    Py_ssize_t payer  # the class whose probability weighs it, or -1 for every row in full
    Py_ssize_t first_term, end_term
    const double* prices  # to multiply by, or NULL; with groups, NaN where one is not known
    Py_ssize_t coder  # of the groups, or -1
    double highest
    bint is_simple  # one product of at most one column, and no groups


cdef inline double log_ratio(double a, double b, double a_floor, double b_floor) noexcept nogil:
    """Of numbers up to about 1, raised to floors. In plain arithmetic, which gets vectorised."""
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


@cython.final
cdef class Rule:
    """`given` has, for each class, its place in a served row, or -1 for the remainder.

    `used` are the places of the other columns. Products and codings count among these. A charge is
    (action, payer, products, prices, coder). A calibration is None, (slopes, intercepts, floors) on
    the logs, or the (x, y) corners of a line. One floor may serve all classes.
    """

    cdef Arena arena
    cdef readonly Py_ssize_t n_classes, n_actions, n_used, n_places
    cdef readonly double row_effort
    cdef readonly bint forbids
    cdef Py_ssize_t remainder, n_charges, n_corners
    cdef int32_t* given
    cdef int32_t* used
    cdef const double* constants
    cdef Charge* charges
    cdef double* coefficients
    cdef int32_t* first_factor
    cdef int32_t* factors_of
    cdef Encoder groups
    cdef const double* slopes
    cdef const double* intercepts
    cdef const double* floors
    cdef double odds_intercept
    cdef bint is_on_odds
    cdef const double* corners
    cdef const double* shift

    def __cinit__(
        self, list given, list used, constants, list charges, list codings, calibration, shift
    ):
        cdef Py_ssize_t i, n_terms = 0, n_factors = 0
        self.arena, self.n_used, self.n_charges = Arena(), len(used), len(charges)
        self.n_classes, self.n_actions = len(given), constants.shape[1]
        if min(used + [0]) < 0 or min(given) < -1 or given.count(-1) > 1 or not self.n_actions:
            raise ValueError("the rule is malformed")
        self.n_places = max(given + used) + 1
        self.remainder = given.index(-1) if -1 in given else -1
        self.given, self.used = self.arena.ints(len(given)), self.arena.ints(len(used))
        for i in range(self.n_classes):
            self.given[i] = given[i]
        for i in range(self.n_used):
            self.used[i] = used[i]
        if constants.shape[0]:
            self.constants = self.arena.copy(constants, self.n_classes * self.n_actions)
        self.forbids, self.groups = np.isinf(constants).any(), Encoder(codings, len(used))
        products = [product for charge in charges for product in charge[2]]
        self.charges = <Charge*>self.arena.take(len(charges) * sizeof(Charge))
        self.coefficients = self.arena.doubles(len(products))
        self.first_factor = self.arena.ints(len(products) + 1)
        self.factors_of = self.arena.ints(sum([len(columns) for _, columns in products]))
        for i, (coefficient, columns) in enumerate(products):
            for column in columns:
                if not 0 <= column < self.n_used:
                    raise ValueError("a product names a column that does not exist")
                self.factors_of[n_factors], n_factors = column, n_factors + 1
            self.coefficients[i], self.first_factor[i + 1] = coefficient, <int32_t>n_factors
        for i, (action, payer, terms, prices, coder) in enumerate(charges):
            if not (0 <= action < self.n_actions and -1 <= payer < self.n_classes):
                raise ValueError("a charge lies outside the cost matrix")
            if not -1 <= coder < (0 if prices is None else len(codings)):
                raise ValueError("a charge has no such groups")
            self.charges[i] = Charge(
                action, payer, n_terms, n_terms + len(terms), NULL, coder, 1, False
            )
            self.charges[i].is_simple = coder < 0 and len(terms) == 1 and len(terms[0][1]) <= 1
            n_terms += len(terms)
            if prices is not None:
                size = 1 if coder < 0 else len(codings[coder][1]) + 1
                self.charges[i].prices = self.arena.copy(prices, size)
                self.charges[i].highest = np.nanmax(prices)
        if calibration is not None and len(calibration) == 3:
            self.slopes = self.arena.copy(calibration[0], self.n_classes)
            self.intercepts = self.arena.copy(calibration[1], self.n_classes)
            floors = np.maximum(calibration[2], np.full(self.n_classes, 1e-300))
            self.floors = self.arena.copy(floors, self.n_classes)
        elif calibration is not None:
            self.n_corners = len(calibration[0])
            if self.n_classes != 2 or self.n_corners < 2:
                raise ValueError("a line of corners is for two classes")
            self.corners = self.arena.copy(np.concatenate(calibration), 2 * self.n_corners)
        if shift is not None:
            self.shift = self.arena.copy(shift, self.n_classes)
        if self.slopes and self.n_classes == 2 and self.slopes[0] == self.slopes[1]:
            self.is_on_odds = shift is None or min(shift) > 0
            self.odds_intercept = self.intercepts[1] - self.intercepts[0]
            if self.is_on_odds and shift is not None:
                self.odds_intercept += np.log(shift[1]) - np.log(shift[0])
        self.row_effort = 10 + 8 * self.n_classes + constants.size / 2 + n_terms + n_factors

    cdef inline Py_ssize_t n_scratch(self) noexcept nogil:
        """For each row: its probabilities, its other columns, its risks and its choice."""
        return self.n_classes + self.n_used + self.n_actions + 1

    cdef inline bint complete(self, double* proba, Py_ssize_t width, bint is_whole) noexcept nogil:
        """Fill in the remainder unless all classes are there, and say whether all is valid."""
        cdef Py_ssize_t i, k, rest = -1 if is_whole else self.remainder
        cdef vec p, total, valid = v_true()
        if rest >= 0 and self.n_classes == 2:
            for i from 0 <= i < width by LANES:
                p = v_load(proba + (1 - rest) * width + i)
                valid = v_keep(valid, v_within(p, 0, 1))
                v_store(proba + rest * width + i, v_sub(v_fill(1), p))
            return v_all(valid)
        for i from 0 <= i < width by LANES:
            total = v_fill(0)
            for k in range(self.n_classes):
                if k != rest:
                    p = v_load(proba + k * width + i)
                    total = v_add(total, p)
                    valid = v_keep(valid, v_within(p, 0, 1 + TOLERANCE if rest < 0 else 1))
            valid = v_keep(valid, v_within(total, 1 - TOLERANCE if rest < 0 else 0, 1 + TOLERANCE))
            if rest >= 0:
                v_store(proba + rest * width + i, v_max(v_sub(v_fill(1), total), v_fill(0)))
        return v_all(valid)

    cdef inline void scale_odds(self, double* proba, Py_ssize_t width) noexcept nogil:
        """All of `mend` for two classes with one slope, which need only one log and one exp."""
        cdef Py_ssize_t i
        cdef vec score, odds, more, less, zero = v_fill(0), one = v_fill(1)
        cdef vec slope = v_fill(self.slopes[0]), intercept = v_fill(self.odds_intercept)
        cdef double first_floor = self.floors[0], second_floor = self.floors[1]
        for i in range(width):
            proba[i] = log_ratio(proba[width + i], proba[i], second_floor, first_floor)
        for i from 0 <= i < width by LANES:
            score = v_fma(v_load(proba + i), slope, intercept)
            v_store(proba + i, score)
            v_store(proba + width + i, v_exp(v_min(score, v_sub(zero, score))))
        for i from 0 <= i < width by LANES:
            score, odds = v_load(proba + i), v_load(proba + width + i)
            less = v_max(v_div(odds, v_add(one, odds)), v_fill(LEAST_CALIBRATED))
            more = v_sub(one, less)
            v_store(proba + i, v_select(v_less(zero, score), less, more))
            v_store(proba + width + i, v_select(v_less(zero, score), more, less))

    cdef inline bint mend(self, double* proba, Py_ssize_t width) noexcept nogil:
        """Calibrate and move to the new priors. Says whether every row has some class left."""
        cdef Py_ssize_t i, k
        cdef vec p, best, total, valid = v_true()
        cdef double floor
        cdef bint is_calibrated = self.slopes or self.corners
        if not (is_calibrated or self.shift):
            return True
        if self.is_on_odds:
            self.scale_odds(proba, width)
            return True
        for k in range(self.n_classes if self.slopes else 0):
            floor = self.floors[k]
            for i in range(k * width, (k + 1) * width):
                proba[i] = log_ratio(proba[i], 1, floor, 1)
        for i in range(width if self.corners else 0):
            proba[width + i] = interpolate(self.corners, self.n_corners, proba[width + i])
            proba[i] = 1 - proba[width + i]
        for i from 0 <= i < width by LANES:
            best, total = v_fill(-INFINITY), v_fill(0)
            for k in range(self.n_classes if self.slopes else 0):
                p = v_load(proba + k * width + i)
                p = v_fma(p, v_fill(self.slopes[k]), v_fill(self.intercepts[k]))
                v_store(proba + k * width + i, p)
                best = v_max(p, best)
            for k in range(self.n_classes):
                p = v_load(proba + k * width + i)
                if self.slopes:
                    p = v_max(v_exp(v_sub(p, best)), v_fill(1e-200))
                p = v_mul(p, v_fill(self.shift[k])) if self.shift else p
                v_store(proba + k * width + i, p)
                total = v_add(total, p)
            valid = v_keep(valid, v_less(v_fill(0), total))
            for k in range(self.n_classes):
                p = v_div(v_load(proba + k * width + i), total)
                if is_calibrated and not (self.shift and self.shift[k] == 0):
                    p = v_min(v_max(p, v_fill(LEAST_CALIBRATED)), v_fill(1 - LEAST_CALIBRATED))
                v_store(proba + k * width + i, p)
        return v_all(valid)

    cdef inline bint weigh(self, double* proba, Py_ssize_t width, uint8_t* unseen) noexcept nogil:
        """Fill the risks, and say whether every charge is valid. Flags any group not known."""
        cdef Py_ssize_t i, k, a, c, t, f, lane
        cdef const double* values = proba + self.n_classes * width
        cdef double* risks = proba + (self.n_classes + self.n_used) * width
        cdef const Charge* charge
        cdef double cell
        cdef double prices[MAX_LANES]
        cdef vec p, total, product, valid = v_true()
        for a in range(self.n_actions):
            for i from 0 <= i < width by LANES:
                v_store(risks + a * width + i, v_fill(0))
            for k in range(self.n_classes if self.constants else 0):
                cell = self.constants[k * self.n_actions + a]
                for i from 0 <= i < (width if cell else 0) by LANES:
                    p, total = v_load(proba + k * width + i), v_load(risks + a * width + i)
                    if cell < INFINITY:
                        total = v_fma(v_fill(cell), p, total)
                    else:
                        total = v_add(total, v_keep(v_less(v_fill(0), p), v_fill(INFINITY)))
                    v_store(risks + a * width + i, total)
        for c in range(self.n_charges):
            charge = self.charges + c
            if charge.is_simple:
                valid = v_keep(valid, self.charge_simply(charge, proba, risks, width))
                continue
            for i from 0 <= i < width by LANES:
                total = v_fill(0)
                for t in range(charge.first_term, charge.end_term):
                    product = v_fill(self.coefficients[t])
                    for f in range(self.first_factor[t], self.first_factor[t + 1]):
                        product = v_mul(product, v_load(values + self.factors_of[f] * width + i))
                    total = v_add(total, product)
                valid = v_keep(valid, v_within(total, 0 if charge.prices else -LARGEST, LARGEST))
                if charge.coder >= 0:
                    for lane in range(LANES):
                        prices[lane] = self.price_of(charge, values + i + lane, width, unseen)
                    valid = v_keep(valid, v_within(v_load(prices), 0, INFINITY))
                    total = v_mul(total, v_load(prices))
                elif charge.prices:
                    total = v_mul(total, v_fill(charge.highest))
                if charge.payer >= 0:
                    total = v_mul(v_load(proba + charge.payer * width + i), total)
                v_add_to(risks + charge.action * width + i, total)
        return v_all(valid)

    cdef inline vec charge_simply(
        self, const Charge* charge, const double* proba, double* risks, Py_ssize_t width
    ) noexcept nogil:
        """The sums of `weigh`, with nothing left to look up in the loop."""
        cdef Py_ssize_t i, t = charge.first_term, f = self.first_factor[t]
        cdef const double* payer = proba + charge.payer * width if charge.payer >= 0 else NULL
        cdef const double* column = NULL
        cdef double least = 0 if charge.prices else -LARGEST
        cdef vec coefficient = v_fill(self.coefficients[t]), price = v_fill(charge.highest)
        cdef vec total, valid = v_true()
        if f < self.first_factor[t + 1]:
            column = proba + (self.n_classes + self.factors_of[f]) * width
        risks += charge.action * width
        for i from 0 <= i < width by LANES:
            total = v_mul(coefficient, v_load(column + i)) if column else coefficient
            valid = v_keep(valid, v_within(total, least, LARGEST))
            total = v_mul(total, price)
            v_add_to(risks + i, v_mul(v_load(payer + i), total) if payer else total)
        return valid

    cdef inline double price_of(
        self, const Charge* charge, const double* row, Py_ssize_t width, uint8_t* unseen
    ) noexcept nogil:
        """The price in the row's group, or NaN if that is infinite, which no group can be."""
        cdef const Coder* coder = self.groups.coders + charge.coder
        cdef double group = row[coder.source * width]
        if group == INFINITY or group == -INFINITY:
            return NAN
        cdef int32_t code = search_one(coder, group)
        cdef double price = charge.prices[coder.n_codes if code == UNSEEN else code]
        if price != price:
            unseen[0] = 1
            return charge.highest
        return price

    cdef inline Fault apply(
        self, double* scratch, Py_ssize_t width, bint is_whole, bint weighs, uint8_t* unseen
    ) noexcept nogil:
        cdef Py_ssize_t i, a, n_actions = self.n_actions
        cdef double* risks = scratch + (self.n_classes + self.n_used) * width
        cdef vec risk, least, choice, place, valid = v_true()
        if not self.complete(scratch, width, is_whole):
            return BAD_CELL
        if not self.mend(scratch, width):
            return IMPOSSIBLE
        if not weighs:
            return NO_FAULT
        if not self.weigh(scratch, width, unseen):
            return BAD_COST
        for i from 0 <= i < width by LANES:
            least, choice, place = v_load(risks + i), v_fill(0), v_fill(0)
            for a in range(1, n_actions):
                risk, place = v_load(risks + a * width + i), v_add(place, v_fill(1))
                choice, least = v_select(v_less(risk, least), place, choice), v_min(risk, least)
            v_store(risks + n_actions * width + i, choice)
            valid = v_keep(valid, v_less(least, v_fill(INFINITY)))
        return NO_FAULT if v_all(valid) else NO_ACTION

    cdef inline double without_overshoot(self, double p) noexcept nogil:
        """A probability that rounding took just past 0 or 1, put back as a batch's would be."""
        if p < 0:
            return 0 if p >= -FLOAT32_OVERSHOOT else p
        if p > 1 and self.remainder >= 0:
            return 1 if p <= 1 + FLOAT32_OVERSHOOT else p
        return p

    cdef Py_ssize_t solve(
        self, const double* row, double* posterior, double* proba, uint8_t* unseen, double* work
    ) noexcept nogil:
        """As `RowPredictor.solve`. `posterior` is a model's, or NULL if the row has it."""
        cdef Py_ssize_t k, j
        for k in range(self.n_classes):
            if posterior:
                v_store(work + k * LANES, v_fill(posterior[k]))
            elif k != self.remainder:
                v_store(work + k * LANES, v_fill(self.without_overshoot(row[self.given[k]])))
        for j in range(self.n_used):
            v_store(work + (self.n_classes + j) * LANES, v_fill(row[self.used[j]]))
        cdef Fault fault = self.apply(work, LANES, posterior != NULL, proba == NULL, unseen)
        if fault:
            return -<Py_ssize_t>(BAD_CELL if fault == BAD_COST else fault)
        for k in range(self.n_classes if proba else 0):
            proba[k] = work[k * LANES]
        return 0 if proba else <Py_ssize_t>work[(self.n_scratch() - 1) * LANES]

    def run(
        self,
        Rows proba not None,
        Rows others,
        int output,
        cnp.ndarray actions,
        cnp.ndarray out not None,
        unseen,
        Py_ssize_t start,
        Py_ssize_t stop,
    ):
        """As `Prediction.run`. `proba` may lack the remainder; `others` has the used columns."""
        cdef Py_ssize_t i, k, count, step = TILE, n_classes = self.n_classes
        cdef bint is_whole = proba.n_columns == n_classes, weighs = output != PROBA
        cdef Py_ssize_t n_outputs = self.n_actions if weighs else n_classes
        cdef Py_ssize_t item_size = cnp.PyArray_ITEMSIZE(out)
        cdef Py_ssize_t n_used = self.n_used if weighs else 0
        cdef int32_t choices[TILE]
        cdef const char* labels = NULL
        cdef char* target
        cdef Fault fault = NO_FAULT
        cdef Arena arena = Arena()
        proba.check_range(start, stop)
        if not is_whole and (self.remainder < 0 or proba.n_columns != n_classes - 1):
            raise ValueError("the probabilities do not fit the rule")
        shape = None if others is None else (others.n_rows, others.n_columns)
        if n_used and shape != (proba.n_rows, n_used):
            raise ValueError("the columns do not fit the rule")
        if output == DECISIONS:
            if actions is None or cnp.PyArray_ISOBJECT(actions) or actions.dtype != out.dtype:
                raise ValueError("the output does not have the dtype of the actions")
            labels = <const char*>data_of(actions, cnp.PyArray_TYPE(out), n_outputs)
            target = <char*>data_of(out, cnp.PyArray_TYPE(out), proba.n_rows)
        else:
            target = <char*>doubles_of(out, proba.n_rows * n_outputs)
        cdef uint8_t* flag = <uint8_t*>data_of(unseen, cnp.NPY_BOOL, 1)
        cdef double* work = arena.doubles(self.n_scratch() * TILE)
        cdef double* results = work + (n_classes + self.n_used) * TILE if weighs else work
        with nogil:
            while start < stop:
                count = min(step, stop - start)
                if is_whole:
                    proba.load(start, count, NULL, work)
                for k in range(0 if is_whole else n_classes - 1):
                    i = k + (k >= self.remainder)
                    load_column(proba.columns + k, start, count, work + i * TILE)
                if n_used:
                    others.load(start, count, NULL, work + n_classes * TILE)
                fault = self.apply(work, TILE, is_whole, weighs, flag)
                if fault and count == 1:
                    break
                if fault:  # go on one row at a time, to find it
                    step = 1
                    continue
                if labels:
                    for i from 0 <= i < TILE by LANES:
                        v_store_int(choices + i, v_load(results + n_outputs * TILE + i))
                    store_labels(&choices[0], count, labels, item_size, target + start * item_size)
                else:
                    store_rows(results, n_outputs, count, <double*>target + start * n_outputs)
                start += count
        return (start, fault) if fault else None


cdef inline double interpolate(const double* corners, Py_ssize_t n, double x) noexcept nogil:
    """`corners` has n ascending x, then their y. Beyond them the line is level."""
    cdef Py_ssize_t low = 0, size = n - 1
    while size > 1:
        low += (size >> 1) if corners[low + (size >> 1)] <= x else 0
        size -= size >> 1
    cdef double share = min(max((x - corners[low]) / (corners[low + 1] - corners[low]), 0.0), 1.0)
    return corners[n + low] + share * (corners[n + low + 1] - corners[n + low])
