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
    cdef bint gives_probabilities  # rather than log-likelihoods
    cdef bint squares_distances

    cdef int prepare(self, Py_ssize_t n_columns, Py_ssize_t n_classes, double effort) except -1:
        if self.arena is not None or n_columns < 1 or n_classes < 1:
            raise ValueError("a scorer is built once, with at least one column and one class")
        self.arena, self.n_columns, self.n_classes = Arena(), n_columns, n_classes
        self.width, self.n_values, self.effort = round_up(n_classes, PANEL), n_columns, effort
        return 0

    cdef int check(self, Source rows) except -1:
        if (<Rows?>rows).n_columns != self.n_columns:
            raise ValueError("the rows do not have the scorer's columns")
        return 0

    cdef bint score_tile(
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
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
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        (<Rows>rows).load(start, count, NULL, scores)
        return True


@cython.final
cdef class GivenProbabilities(Scorer):
    """Rows that already are posteriors. With `lone_class`, one column holds that class of two."""

    cdef bint is_single
    cdef Py_ssize_t positive

    def __init__(self, Py_ssize_t n_classes, lone_class=None):
        self.is_single, self.positive = lone_class is not None, lone_class or 0
        if self.is_single and (n_classes != 2 or lone_class not in (0, 1)):
            raise ValueError("a single column serves two classes")
        self.prepare(1 if self.is_single else n_classes, n_classes, 1)
        self.n_values, self.gives_probabilities = 0, True

    cdef bint score_tile(
        self, Source rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, k, v
        cdef vec p, valid = v_true()
        cdef vec total[STRIP]
        cdef vec least[STRIP]
        (<Rows>rows).load(start, count, NULL, scores + self.positive * TILE)
        for i in range(TILE if self.is_single else 0):
            scores[(1 - self.positive) * TILE + i] = 1 - scores[self.positive * TILE + i]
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
