# What every model gives the decision layer: a log-likelihood for each class of each row.

cpdef enum Fault:
    NO_FAULT
    BAD_CELL  # a value that the scorer refuses, in the row reported or soon after it
    IMPOSSIBLE  # every class has a score of -inf
    OUT_OF_RANGE  # the scores overflowed, or rounding left nothing of their differences
    NO_ACTION  # no action has a finite risk
    WRONG_LENGTH  # of a row given to the C function, which returns minus these numbers
    NO_MEMORY
    BAD_COST  # a per-row cost, in the row reported or soon after it

# Of a row's sum. The last digit allows for the rounding of the sum itself.
cdef double TOLERANCE = 1.001e-3
SUM_TOLERANCE = TOLERANCE
# How far arithmetic in float32 takes a probability past 0 or 1.
cdef double MOST_OVERSHOOT = 2.5e-7
OVERSHOOT = MOST_OVERSHOOT

cdef struct Workspace:
    double* values  # n_values for each row of a tile, or for the one row
    int32_t* codes  # n_codes likewise
    uint8_t* unseen  # one flag for each column
    Upcoming upcoming


cdef class Scorer:
    """Immutable once built. Scores are padded to `width` classes."""

    cdef Arena arena
    cdef readonly Py_ssize_t n_columns, n_classes
    cdef readonly double effort  # roughly the cycles spent on one value of the input
    cdef Py_ssize_t width, n_values, n_codes
    cdef Py_ssize_t most_tiles  # that one call of score_tile can fill, one after another
    cdef bint gives_probabilities  # rather than log-likelihoods
    cdef bint squares_distances

    cdef int prepare(self, Py_ssize_t n_columns, Py_ssize_t n_classes, double effort) except -1:
        if self.arena is not None or n_columns < 1 or n_classes < 1:
            raise ValueError("a scorer is built once, with at least one column and one class")
        self.arena, self.n_columns, self.n_classes = Arena(), n_columns, n_classes
        self.width, self.n_values, self.effort = round_up(n_classes, PANEL), n_columns, effort
        self.most_tiles = 1
        return 0

    cdef int check(self, AnyRows rows) except -1:
        if (<Rows?>rows).n_columns != self.n_columns:
            raise ValueError("the rows do not have the scorer's columns")
        return 0

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        """Fill a tile of scores, and say whether every cell was acceptable."""
        return False

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        """The same for one row. Scorers that cannot be compiled refuse every row."""
        return False


cdef bint all_within(const double* values, Py_ssize_t size, double low, double high) noexcept nogil:
    cdef Py_ssize_t i
    cdef vec valid = v_true()
    for i from 0 <= i < size by LANES:
        valid = v_keep(valid, v_within(v_load(values + i), low, high))
    return v_all(valid)


@cython.final
cdef class GivenScores(Scorer):
    """Rows that already are log-likelihoods."""

    def __init__(self, Py_ssize_t n_classes, bint squares_distances=False):
        self.prepare(n_classes, n_classes, 1)
        self.n_values, self.squares_distances = 0, squares_distances

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        (<Rows>rows).load(start, count, NULL, scores)
        return True


@cython.final
cdef class GivenLogOdds(Scorer):
    """One column: the log-odds of the class `positive` against the other. They may be infinite."""

    cdef Py_ssize_t positive

    def __init__(self, Py_ssize_t positive):
        if not 0 <= positive <= 1:
            raise ValueError("the positive class is not one of two")
        self.prepare(1, 2, 1)
        self.n_values, self.positive = 0, positive

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i
        cdef vec odds, zero = v_fill(0)
        load_column((<Rows>rows).columns, start, count, scores)
        for i from 0 <= i < TILE by LANES:  # the likelier class scores 0, and a NaN is kept
            odds = v_load(scores + i)
            v_store(scores + self.positive * TILE + i, v_min(zero, odds))
            v_store(scores + (1 - self.positive) * TILE + i, v_min(zero, v_sub(zero, odds)))
        return True


@cython.final
cdef class GivenProbabilities(Scorer):
    """Rows that already are posteriors. The class `remainder` has no column, and gets the rest."""

    cdef Py_ssize_t remainder  # or -1
    cdef bint is_single  # one column serves two classes
    cdef Py_ssize_t positive  # the class of that column

    def __init__(self, Py_ssize_t n_classes, remainder=None):
        if remainder is not None and not 0 <= remainder < n_classes:
            raise ValueError("the remainder is not a class")
        self.prepare(n_classes - (remainder is not None), n_classes, 1)
        self.remainder = -1 if remainder is None else remainder
        self.is_single = n_classes == 2 and remainder is not None
        self.positive = 1 - self.remainder if self.is_single else 0
        self.n_values, self.gives_probabilities = 0, True

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t j
        if self.remainder < 0:
            (<Rows>rows).load(start, count, NULL, scores)
            return self.sums_to_one(scores)
        for j in range(self.n_columns):
            load_column(
                (<Rows>rows).columns + j, start, count, scores + (j + (j >= self.remainder)) * TILE
            )
        return self.fill_remainder(scores)

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        """A value that rounding took just past 0 or 1 is put back, as that of a batch would be."""
        cdef Py_ssize_t j, k
        cdef double p, total = 0, most = 1 + TOLERANCE if self.remainder < 0 else 1
        for j in range(self.n_columns):
            p, k = row[j], j + (0 <= self.remainder <= j)
            if not -MOST_OVERSHOOT <= p <= most + MOST_OVERSHOOT:
                return False
            scores[k] = min(max(p, 0.0), most)
            total += scores[k]
        if self.remainder < 0:
            return 1 - TOLERANCE <= total <= 1 + TOLERANCE
        scores[self.remainder] = max(1 - total, 0.0)
        return total <= 1 + TOLERANCE

    cdef inline bint fill_remainder(self, double* scores) noexcept nogil:
        """Also says whether the given probabilities are valid."""
        cdef Py_ssize_t i, k
        cdef vec p, total, valid = v_true()
        for i from 0 <= i < TILE by LANES:
            total = v_fill(0)
            for k in range(self.n_classes):
                if k != self.remainder:
                    p = v_load(scores + k * TILE + i)
                    total, valid = v_add(total, p), v_keep(valid, v_within(p, 0, 1))
            valid = v_keep(valid, v_less_equal(total, v_fill(1 + TOLERANCE)))
            v_store(scores + self.remainder * TILE + i, v_max(v_sub(v_fill(1), total), v_fill(0)))
        return v_all(valid)

    cdef inline bint sums_to_one(self, const double* scores) noexcept nogil:
        """Whether every row does, within the tolerance, and has nothing negative."""
        cdef Py_ssize_t i, k, v
        cdef vec p, valid = v_true()
        cdef vec total[STRIP]
        cdef vec least[STRIP]
        for i from 0 <= i < TILE by STRIP * LANES:
            for v in range(STRIP):
                total[v] = least[v] = v_fill(0)
            for k in range(self.n_classes):
                for v in range(STRIP):
                    p = v_load(scores + k * TILE + i + v * LANES)
                    total[v], least[v] = v_add(total[v], p), v_min(least[v], p)
            for v in range(STRIP):
                valid = v_keep(valid, v_equal(least[v], v_fill(0)))
                valid = v_keep(valid, v_within(total[v], 1 - TOLERANCE, 1 + TOLERANCE))
        return v_all(valid)
