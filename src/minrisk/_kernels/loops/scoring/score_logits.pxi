# Columns of scores, which a centre and a scale turn into logits.

@cython.final
cdef class GivenLogits(Scorer):
    """The class `remainder` has no column, and its logit is 0. A lone column may be infinite."""

    cdef Py_ssize_t remainder  # or n_classes
    cdef const double* centres
    cdef double scale

    def __init__(self, Py_ssize_t n_classes, remainder, centres, double scale):
        if n_classes < 2 or not (remainder is None or 0 <= remainder < n_classes):
            raise ValueError("the remainder is not one of several classes")
        self.prepare(n_classes - (remainder is not None), n_classes, 1)
        self.remainder = n_classes if remainder is None else remainder
        self.centres, self.scale = self.arena.copy(centres, self.n_columns), scale

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        (<Rows>rows).load(start, count, NULL, work.values)
        return fill_logits(<const WholeTile*>NULL, self, work.values, scores)

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        return fill_logits(<const OneRow*>NULL, self, row, scores)


cdef inline bint fill_logits(
    const Shape* shape, GivenLogits scorer, const double* values, double* scores
) noexcept nogil:
    """Also says whether every logit is valid."""
    cdef Py_ssize_t i, j, k
    cdef double highest = INFINITY if scorer.n_columns == 1 else DBL_MAX
    cdef vec logit, zero = v_fill(0), scale = v_fill(scorer.scale), valid = v_true()
    for i from 0 <= i < rows_in(shape) by LANES:
        if scorer.remainder < scorer.n_classes:
            put(shape, scores, scorer.remainder, i, zero)
        for j in range(scorer.n_columns):
            k = j + (j >= scorer.remainder)
            logit = v_mul(v_sub(fetch(shape, values, j, i), v_fill(scorer.centres[j])), scale)
            valid = v_keep(valid, v_within(logit, -INFINITY, highest))
            if scorer.n_columns == 1:  # the likelier class scores 0, so that no score is +inf
                put(shape, scores, scorer.remainder, i, v_min(zero, v_sub(zero, logit)))
                logit = v_min(zero, logit)
            put(shape, scores, k, i, logit)
    return v_all(valid)
