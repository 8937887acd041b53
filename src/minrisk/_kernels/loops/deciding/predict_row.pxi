# One row at a time, for serving. Only a clean row is answered here: anything that needs a
# conversion, a warning or an error goes to the batch path, so the two cannot disagree about it.

cdef enum:
    STACK_DOUBLES = 1024

cdef tuple PLAIN_NUMBERS = (float, int, np.float32, np.int64, np.int32, np.bool_)


cdef class RowPredictor:
    """`readers` has, for each column, True if it takes numbers, else a dict from value to code.
    It has None for a column of text that nothing reads.

    A `rule` takes the place of `costs`, and of the scorer too if the row holds probabilities.
    """

    cdef Scorer scorer
    cdef Costs costs
    cdef Rule rule
    cdef Arena arena
    cdef const double* log_priors
    cdef tuple actions, readers
    cdef bint takes_numbers
    cdef Py_ssize_t n_columns, n_classes, n_scratch, rule_start

    def __cinit__(
        self, Scorer scorer, log_priors, Costs costs, tuple actions, readers, Rule rule=None, *_
    ):
        if scorer is None and rule is None:
            raise ValueError("there is nothing to compile")
        self.scorer, self.costs, self.rule, self.arena = scorer, costs, rule, Arena()
        self.actions, self.readers, self.n_columns = actions, readers, len(readers)
        self.takes_numbers = all([reader is True for reader in readers])
        self.n_classes = n_actions = rule.n_classes if scorer is None else scorer.n_classes
        if scorer is not None:
            if len(readers) < scorer.n_columns or scorer.gives_probabilities:
                raise ValueError("the scorer cannot be compiled")
            self.log_priors = self.arena.copy(log_priors, scorer.n_classes)
            self.n_scratch = scorer.width + len(actions) + PANEL + scorer.n_values + scorer.n_codes
        if costs is not None:
            costs.check(self.n_classes, -1)  # which no per-row costs fit
            n_actions = costs.n_actions
        if rule is not None:
            if rule.n_places > len(readers) or rule.n_classes != self.n_classes:
                raise ValueError("the rule does not fit the row")
            n_actions, self.rule_start = rule.n_actions, self.n_scratch
            self.n_scratch += rule.n_scratch() * LANES
        if len(actions) != n_actions:
            raise ValueError("the actions do not fit the costs")

    @cython.final
    cdef Py_ssize_t solve(self, const double* row, double* proba, uint8_t* unseen) noexcept nogil:
        """Fill `proba` and return 0, or without it return the action; minus the fault if any."""
        cdef double stack[STACK_DOUBLES]
        cdef double* scratch = stack
        if self.n_scratch > STACK_DOUBLES:
            scratch = <double*>malloc(self.n_scratch * sizeof(double))
            if not scratch:
                return -<Py_ssize_t>NO_MEMORY
        cdef Py_ssize_t result = self.solve_in(row, proba, unseen, scratch)
        if scratch != stack:
            free(scratch)
        return result

    @cython.final
    cdef Py_ssize_t solve_in(
        self, const double* row, double* proba, uint8_t* unseen, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t k, choice = 0, n_classes = self.n_classes
        cdef Workspace work
        if self.scorer is None:
            return self.rule.solve(row, NULL, proba, unseen, scores)
        work.values, work.unseen = scores + self.scorer.width, unseen
        work.codes = <int32_t*>(work.values + self.scorer.n_values)
        cdef double* risks = work.values + self.scorer.n_values + self.scorer.n_codes
        if not self.scorer.score_row(row, &work, scores):
            return -<Py_ssize_t>BAD_CELL
        for k in range(n_classes):
            scores[k] += self.log_priors[k]
            choice = k if scores[k] > scores[choice] else choice
        cdef Fault fault = judge_scores(scores, 1, n_classes, self.scorer.squares_distances)
        if fault:
            return -<Py_ssize_t>fault
        if self.rule is not None:
            normalise_row(scores, n_classes, scores[choice], self.rule.forbids)
            return self.rule.solve(row, scores, proba, unseen, scores + self.rule_start)
        if proba:
            normalise_row(scores, n_classes, scores[choice], False)
            memcpy(proba, scores, n_classes * sizeof(double))
            return 0
        if self.costs is None:
            return choice
        normalise_row(scores, n_classes, scores[choice], self.costs.n_cells > 0)
        self.costs.weigh_row(scores, risks)
        choice = 0
        for k in range(1, self.costs.n_actions):
            choice = k if risks[k] < risks[choice] else choice
        return choice if risks[choice] < INFINITY else -<Py_ssize_t>NO_ACTION

    @cython.final
    cdef bint read(self, object row, double* values) except -1:
        """Convert a row, and say whether it was clean."""
        cdef Py_ssize_t j, n_columns = self.n_columns
        cdef Strided column
        if type(row) is cnp.ndarray:
            if cnp.PyArray_NDIM(row) != 1 or cnp.PyArray_DIM(row, 0) != n_columns:
                return False
            if cnp.PyArray_TYPE(row) <= cnp.NPY_DOUBLE and cnp.PyArray_ISBEHAVED_RO(row):
                column = first_column(row)
                widen(&column, 0, n_columns, values)
                return self.takes_numbers
            if not (cnp.PyArray_ISOBJECT(row) or cnp.PyArray_ISSTRING(row)):
                return False
        elif not (type(row) is list or type(row) is tuple) or len(row) != n_columns:
            return False
        cells = PySequence_Tuple(row) if type(row) is cnp.ndarray else row
        for j in range(n_columns):
            cell = PySequence_GetItem(cells, j)
            if self.takes_numbers and type(cell) is float:
                values[j] = PyFloat_AsDouble(cell)
                continue
            reader = self.readers[j]
            if reader is True and isinstance(cell, PLAIN_NUMBERS):
                try:
                    values[j] = PyFloat_AsDouble(cell)
                except OverflowError:
                    return False
            elif type(reader) is dict and isinstance(cell, (str, int)) and cell in <dict>reader:
                values[j] = (<dict>reader)[cell]
            elif reader is None and isinstance(cell, str):
                values[j] = NAN
            elif cell is None or (type(cell) is float and cell != cell):
                values[j] = NAN
            else:
                return False
        return True

    @cython.final
    cdef Py_ssize_t answer(self, object row, double* proba) except -2:
        """As `solve`, but -1 for every row that the batch path must see."""
        cdef double stack[STACK_DOUBLES]
        cdef double* values = stack
        cdef uint8_t unseen = 0
        cdef Arena arena
        if self.n_columns > STACK_DOUBLES:
            arena = Arena()
            values = arena.doubles(self.n_columns)
        if not self.read(row, values):
            return -1
        cdef Py_ssize_t result = self.solve(values, proba, &unseen)
        return -1 if result < 0 or unseen else result

    def predict(self, row, /):
        """predict($self, row, /)\n--\n\nThe action of least risk for a 1-D array, list or tuple."""
        cdef Py_ssize_t choice = self.answer(row, NULL)
        return self.actions[choice] if choice >= 0 else self._predict_as_batch(row)

    def predict_proba(self, row, /, out=None):
        """predict_proba($self, row, /, out=None)\n--\n\nThe posterior of one row, (n_classes,)."""
        cdef cnp.npy_intp n_classes = self.n_classes
        result = cnp.PyArray_EMPTY(1, &n_classes, cnp.NPY_DOUBLE, 0) if out is None else out
        if (
            type(result) is cnp.ndarray
            and cnp.PyArray_TYPE(result) == cnp.NPY_DOUBLE
            and cnp.PyArray_ISCARRAY(result)
            and cnp.PyArray_NDIM(result) == 1
            and cnp.PyArray_DIM(result, 0) == n_classes
            and result is not row
            and self.answer(row, <double*>cnp.PyArray_DATA(result)) == 0
        ):
            return result
        return self._predict_proba_as_batch(row, out)

    def _addresses(self):
        return <size_t>&decide_row, <size_t><PyObject*>self


cdef inline void normalise_row(
    double* scores, Py_ssize_t n_classes, double best, bint keep_possible
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(n_classes, round_up(n_classes, LANES)):
        scores[k] = -INFINITY
    for k from 0 <= k < n_classes by LANES:
        v_store(scores + k, odds_of(v_load(scores + k), v_fill(best), keep_possible))
    for k in range(n_classes):
        total += scores[k]
    total = 1 / total
    for k in range(n_classes):
        scores[k] *= total


cdef Py_ssize_t decide_row(
    const void* context, const double* row, Py_ssize_t length
) noexcept nogil:
    cdef uint8_t unseen = 0
    if not context or not row or length != (<RowPredictor>context).n_columns:
        return -<Py_ssize_t>WRONG_LENGTH
    return (<RowPredictor>context).solve(row, NULL, &unseen)
