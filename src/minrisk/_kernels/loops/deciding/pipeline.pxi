# Everything after a source's scores: priors, calibration, costs and prices.
#
# `Prediction` takes tiles through these steps, and `RowPredictor` one row.

cpdef enum Output:
    LOG_JOINT
    LOG_PROBA
    PROBA
    RISKS
    DECISIONS


@cython.final
cdef class Pipeline:
    """`log_priors` are for a source of scores, and `costs=None` is 0-1 cost. Immutable."""

    cdef Arena arena
    cdef readonly Py_ssize_t n_classes, n_actions
    cdef const double* log_priors
    cdef Adjustment adjustment
    cdef Costs costs
    cdef Charges charges
    cdef Py_ssize_t n_columns  # that the charges read
    cdef Py_ssize_t columns_width  # the same with those that they derive
    cdef bint takes_likeliest  # the best action is the likeliest class, so no risk is needed
    cdef bint may_forbid  # some cost may be infinite
    cdef bint charges_may_leave_no_action

    def __cinit__(
        self,
        Py_ssize_t n_classes,
        log_priors=None,
        Adjustment adjustment=None,
        Costs costs=None,
        Charges charges=None,
    ):
        self.n_classes, self.n_actions = n_classes, n_classes if costs is None else costs.n_actions
        self.adjustment, self.costs, self.charges = adjustment, costs, charges
        for step in (adjustment, costs, charges):
            if step is not None and step.n_classes != n_classes:
                raise ValueError("a step of the pipeline has other classes")
        if charges is not None and charges.n_actions != self.n_actions:
            raise ValueError("the charges do not fit the actions")
        if log_priors is not None:
            self.arena = Arena()
            self.log_priors = self.arena.copy(log_priors, n_classes)
        self.n_columns = 0 if charges is None else charges.n_columns
        self.columns_width = 0 if charges is None else charges.width
        self.takes_likeliest = costs is None and charges is None
        self.may_forbid = costs is not None and costs.n_cells > 0
        if charges is not None and charges.may_forbid:
            self.charges_may_leave_no_action = self.may_forbid or charges.may_forbid_all
            self.may_forbid = True

    cdef int check(self, Scorer scorer) except -1:
        if scorer.n_classes != self.n_classes:
            raise ValueError("the scorer does not have the pipeline's classes")
        if scorer.gives_probabilities == (self.log_priors != NULL):
            raise ValueError("scores need log priors, and probabilities take none")
        return 0

    cdef inline bint needs_posteriors(self, Output output) noexcept nogil:
        """Otherwise the scores alone decide."""
        return output != DECISIONS or not self.takes_likeliest or self.adjustment is not None
