# Score, add priors, normalise, weigh and decide, one tile at a time, stopping where asked.

cpdef enum Output:
    LOG_JOINT
    LOG_PROBA
    PROBA
    RISKS
    DECISIONS


@cython.final
cdef class Prediction:
    """One call's work, which threads share by calling it on ranges of rows.

    `costs=None` is 0-1 cost. Decisions are written as items of `actions`, which holds no objects.
    For given probabilities, `priors` is None or factors to reweigh them by, and a 1-D `out` gets
    the class of their one column. For scores, it is the log priors.
    """

    cdef Scorer scorer
    cdef Source rows
    cdef Costs costs
    cdef Output output
    cdef const double* priors
    cdef const char* actions
    cdef char* target
    cdef Py_ssize_t n_outputs, first_output, item_size
    cdef object arrays
    cdef Arena arena
    cdef uint8_t* unseen
    cdef bint is_direct
    cdef Direct direct
    cdef readonly double row_effort

    def __cinit__(
        self,
        Scorer scorer not None,
        Source rows not None,
        priors,
        Costs costs,
        cnp.ndarray actions,
        Output output,
        cnp.ndarray out not None,
    ):
        scorer.check(rows)
        self.scorer, self.rows, self.costs, self.output = scorer, rows, costs, output
        self.arrays, self.arena = (priors, actions, out), Arena()
        self.unseen = <uint8_t*>self.arena.take(scorer.n_columns if scorer.n_codes else 0)
        self.n_outputs = scorer.n_classes
        self.row_effort = scorer.effort * rows.row_size + 4 * scorer.n_classes + 4
        if priors is not None or not scorer.gives_probabilities:
            self.priors = doubles_of(priors, scorer.n_classes)
        if scorer.gives_probabilities and output < PROBA:
            raise ValueError("probabilities have no log scores")
        if scorer.gives_probabilities and output == PROBA and cnp.PyArray_NDIM(out) == 1:
            self.first_output, self.n_outputs = (<GivenProbabilities>scorer).positive, 1
        if costs is not None:
            if output < RISKS:
                raise ValueError("this output takes no costs")
            costs.check(scorer.n_classes, rows.n_rows)
            self.n_outputs = costs.n_actions
            self.row_effort += costs.n_classes * costs.n_actions / 8.0 + 2 * costs.n_cells
        if output == DECISIONS:
            if actions is None or cnp.PyArray_ISOBJECT(actions) or actions.dtype != out.dtype:
                raise ValueError("the output does not have the dtype of the actions")
            self.actions = <const char*>data_of(actions, cnp.PyArray_TYPE(out), self.n_outputs)
            self.target = <char*>data_of(out, cnp.PyArray_TYPE(out), rows.n_rows)
            self.item_size = cnp.PyArray_ITEMSIZE(out)
            # From about this size of a fixed cost, the general product is the faster.
            is_small = scorer.n_classes * self.n_outputs <= 32 or (costs and costs.n_vectors)
            if scorer.gives_probabilities and priors is None and is_small:
                self.is_direct = plan_direct(&self.direct, <GivenProbabilities>scorer, costs, True)
                self.direct.proba = (<Rows>rows).view
            if self.is_direct:
                self.row_effort = direct_effort(&self.direct)
        else:
            self.target = <char*>doubles_of(out, rows.n_rows * self.n_outputs)

    def unseen_columns(self):
        cdef Py_ssize_t j, n_flags = self.scorer.n_columns if self.scorer.n_codes else 0
        return [j for j in range(n_flags) if self.unseen[j]]

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        """Return None, or (row, Fault) for the first fault."""
        cdef Py_ssize_t count, offset = 0
        cdef Fault fault = NO_FAULT
        cdef Workspace work
        self.rows.check_range(start, stop)
        if self.is_direct:
            with nogil:
                start = choose_directly(
                    &self.direct, start, stop, self.actions, self.item_size, self.target
                )
        if start == stop:
            return None
        cdef Arena arena = Arena()
        work.values = arena.doubles(self.scorer.n_values * TILE)
        work.codes = arena.ints(self.scorer.n_codes * TILE)
        work.unseen = self.unseen
        cdef double* scores = arena.doubles(self.scorer.width * TILE)
        cdef double* risks = arena.doubles((self.n_outputs + PANEL) * TILE)
        with nogil:
            while start < stop:
                count = min(<Py_ssize_t>TILE, stop - start)
                work.upcoming = self.rows.upcoming(start + TILE, TILE)
                fault = self.find_posteriors(start, count, &work, scores, &offset)
                if not fault:
                    fault = self.finish(start, count, &work, scores, risks, &offset)
                if fault:
                    break
                start += count
        return (start + offset, fault) if fault else None

    cdef Fault find_posteriors(
        self, Py_ssize_t start, Py_ssize_t count, Workspace* work, double* scores, Py_ssize_t* row
    ) noexcept nogil:
        cdef Py_ssize_t i, n_classes = self.scorer.n_classes
        cdef double best[TILE]
        cdef Fault fault
        cdef bint needs_gaps = self.scorer.squares_distances and self.output != LOG_JOINT
        if not self.scorer.score_tile(self.rows, start, count, work, scores):
            return BAD_CELL
        if self.scorer.gives_probabilities:
            i = reweigh(scores, self.priors, n_classes) if self.priors else TILE
            row[0] = i if i < count else 0
            return IMPOSSIBLE if i < count else NO_FAULT
        if not add_priors(scores, self.priors, n_classes, best):
            for i in range(count):
                fault = judge_scores(scores + i, TILE, n_classes, needs_gaps)
                if fault and not (fault == IMPOSSIBLE and self.output == LOG_JOINT):
                    row[0] = i
                    return fault
        if self.output == LOG_PROBA:
            to_log_posteriors(scores, best, n_classes)
        elif self.costs is not None and self.costs.n_cells:
            to_posteriors(scores, best, n_classes, True, &work.upcoming)
        elif self.costs is not None or self.output == PROBA or self.output == RISKS:
            to_posteriors(scores, best, n_classes, False, &work.upcoming)
        return NO_FAULT

    cdef Fault finish(
        self,
        Py_ssize_t start,
        Py_ssize_t count,
        Workspace* work,
        double* scores,
        double* risks,
        Py_ssize_t* row,
    ) noexcept nogil:
        cdef int32_t choices[TILE]
        cdef Py_ssize_t n = self.n_outputs
        cdef Fault fault = NO_FAULT
        if self.costs is not None or self.output == RISKS:
            fault = weigh(self.costs, scores, n, start, count, &work.upcoming, risks, row)
        if fault:
            return fault
        if self.output != DECISIONS:
            scores = risks if self.output == RISKS else scores + self.first_output * TILE
            store_rows(scores, n, count, <double*>self.target + start * n)
            return NO_FAULT
        if self.costs is None:
            choose(scores, n, True, choices)
        else:
            choose(risks, n, False, choices)
        cdef char* labels = self.target + start * self.item_size
        store_labels(<const int32_t*>choices, count, self.actions, self.item_size, labels)
        return NO_FAULT
