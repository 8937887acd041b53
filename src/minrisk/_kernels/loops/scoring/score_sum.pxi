# Any terms add up. The scorers that fuse several terms are only faster ways to the same sum.

@cython.final
cdef class SumScorer(Scorer):
    """The sum of the scores of `parts`, which read the same rows."""

    cdef tuple parts
    cdef PyObject** scorers  # the same, for use without the GIL
    cdef Py_ssize_t n_parts

    def __init__(self, parts):
        cdef Py_ssize_t p
        cdef Scorer part = <Scorer?>parts[0]
        self.prepare(part.n_columns, part.n_classes, 0)
        self.parts, self.n_parts = tuple(parts), len(parts)
        self.scorers = <PyObject**>self.arena.take(self.n_parts * sizeof(PyObject*))
        for p, part in enumerate(self.parts):
            if part is None or part.gives_probabilities or part.n_classes != self.n_classes:
                raise ValueError("the scorers of a sum must give scores for the same classes")
            if part.n_columns != self.n_columns:
                raise ValueError("the scorers of a sum must read the same columns")
            self.scorers[p] = <PyObject*>part
            self.effort += part.effort
            self.squares_distances |= part.squares_distances
            self.n_values = max(self.n_values, part.n_values)
            self.n_codes = max(self.n_codes, part.n_codes)
        self.n_values += self.width  # for the scores of one part

    cdef int check(self, AnyRows rows) except -1:
        for part in self.parts:
            (<Scorer>part).check(rows)
        return 0

    cdef bint score_tile(
        self, AnyRows rows, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t p, i
        cdef double* own = work.values + (self.n_values - self.width) * TILE
        memset(scores, 0, self.n_classes * TILE * sizeof(double))
        for p in range(self.n_parts):
            if not (<Scorer>self.scorers[p]).score_tile(rows, start, count, work, own):
                return False
            for i in range(self.n_classes * TILE):
                scores[i] += own[i]
        return True

    cdef bint score_row(self, const double* row, Workspace* work, double* scores) noexcept nogil:
        cdef Py_ssize_t p, k
        cdef double* own = work.values + self.n_values - self.width
        memset(scores, 0, self.n_classes * sizeof(double))
        for p in range(self.n_parts):
            if not (<Scorer>self.scorers[p]).score_row(row, work, own):
                return False
            for k in range(self.n_classes):
                scores[k] += own[k]
        return True
