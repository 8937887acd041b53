# One row at a time, for serving. Only a clean row is answered here: anything that needs a
# conversion, a warning or an error goes to the batch path, so the two cannot disagree about it.
#
# A column's unseen categories go there until it has warned of one. The warning takes hundreds of
# times as long as a row, so it is repeated only when Python's warning filters have changed.

import sys
import warnings

cdef enum:
    STACK_DOUBLES = 1024
    STACK_FLAG_WORDS = 129  # a byte for each of those, and one more

cdef tuple PLAIN_NUMBERS = (float, int, np.float32, np.int64, np.int32, np.bool_)
# Filters that live in a context variable give no sign of a change, so there every row warns.
cdef bint SEES_FILTERS = not getattr(sys.flags, "context_aware_warnings", False)


cdef class RowPredictor:
    """Takes one row through a scorer and a pipeline. `parts` is a `predictor.RowParts`."""

    cdef Scorer scorer
    cdef Pipeline pipeline
    cdef Arena arena
    cdef tuple actions, readers
    cdef bint takes_numbers
    cdef Py_ssize_t fallback  # the action for a row that is refused, or -1
    cdef bint may_repair  # the batch path can take a row of rounded probabilities
    cdef Py_ssize_t n_columns, n_classes, n_scratch
    # A row's flags are bytes: one for an unseen category in each column, then one for a new group.
    cdef Py_ssize_t group_flag, n_flag_words
    cdef bint has_categories  # or groups; without them no flag is ever set
    cdef const int32_t* source_places  # NULL if the scorer reads the start of the row in place
    cdef const int32_t* charge_places
    cdef uint8_t* takes_text  # for each place
    cdef dict warned  # for each column that has warned: the filters then, and a copy of them

    def __cinit__(self, parts, *_):
        cdef Py_ssize_t j
        self.scorer, self.pipeline = <Scorer?>parts.scorer, <Pipeline?>parts.pipeline
        self.actions, self.readers = tuple(parts.actions), tuple(parts.readers)
        self.arena, self.n_columns = Arena(), len(self.readers)
        self.takes_numbers = all([reader is True for reader in self.readers])
        self.takes_text, self.warned = <uint8_t*>self.arena.take(self.n_columns), {}
        for j, reader in enumerate(self.readers):
            self.takes_text[j] = type(reader) is dict and any([type(k) is str for k in reader])
        self.pipeline.check(self.scorer)
        self.n_classes = self.scorer.n_classes
        if self.pipeline.costs is not None:
            self.pipeline.costs.check(self.n_classes, -1)  # which no per-row costs fit
        if len(self.actions) != self.pipeline.n_actions:
            raise ValueError("the actions do not fit the costs")
        self.fallback = -1 if parts.fallback is None else range(len(self.actions))[parts.fallback]
        self.may_repair = type(self.scorer) is GivenProbabilities and self.scorer.n_columns > 1
        self.source_places = self.store_places(parts.source_places, self.scorer.n_columns)
        self.charge_places = self.store_places(parts.charge_places, self.pipeline.n_columns)
        self.n_scratch = self.scorer.width + self.scorer.n_values + self.scorer.n_codes
        self.n_scratch += self.pipeline.n_actions + PANEL + self.pipeline.columns_width
        self.group_flag = max(self.n_columns, self.scorer.n_columns)
        self.n_flag_words = self.group_flag // 8 + 1
        self.n_scratch += self.n_flag_words
        self.has_categories = self.scorer.n_codes > 0 or not self.takes_numbers
        if self.pipeline.charges is not None and self.pipeline.charges.groups.n_coders:
            self.has_categories = True
        if list(parts.source_places) == list(range(self.scorer.n_columns)):
            self.source_places = NULL
        else:
            self.n_scratch += self.scorer.n_columns

    @cython.final
    cdef int32_t* store_places(self, places, Py_ssize_t size) except NULL:
        cdef Py_ssize_t j
        cdef int32_t* stored = self.arena.ints(size)
        if len(places) != size or not all([0 <= place < self.n_columns for place in places]):
            raise ValueError("the rule does not fit the row")
        for j in range(size):
            stored[j] = places[j]
        return stored

    @cython.final
    cdef Py_ssize_t solve(
        self, const double* row, Output output, double* out, uint8_t* unseen
    ) noexcept nogil:
        """Return the action, or write probabilities or risks to `out`; minus the fault if any.

        `unseen` takes the row's flags, and may be NULL.
        """
        cdef double stack[STACK_DOUBLES]
        cdef double* scratch = stack
        if self.n_scratch > STACK_DOUBLES:
            scratch = <double*>malloc(self.n_scratch * sizeof(double))
            if not scratch:
                return -<Py_ssize_t>NO_MEMORY
        if not unseen:
            unseen = <uint8_t*>(scratch + self.n_scratch - self.n_flag_words)
        cdef Py_ssize_t result = self.solve_in(row, output, out, unseen, scratch)
        if scratch != stack:
            free(scratch)
        return result

    @cython.final
    cdef Py_ssize_t solve_in(
        self, const double* row, Output output, double* out, uint8_t* unseen, double* scores
    ) noexcept nogil:
        """The steps of `Prediction.run_tile`. `scores` is the start of the scratch memory."""
        cdef Py_ssize_t k, choice = 0, n_classes = self.n_classes
        cdef double best = -INFINITY, tie = tie_of(self.scorer)
        cdef Workspace work
        cdef Fault fault
        work.values, work.unseen = scores + self.scorer.width, unseen
        work.codes = <int32_t*>(work.values + self.scorer.n_values)
        cdef double* risks = work.values + self.scorer.n_values + self.scorer.n_codes
        cdef double* columns = risks + self.pipeline.n_actions + PANEL
        cdef double* gathered = columns + self.pipeline.columns_width
        for k in range(self.scorer.n_columns if self.source_places else 0):
            gathered[k] = row[self.source_places[k]]
        cdef const double* values = row
        if self.source_places:
            values = gathered
        if not self.scorer.score_row(values, &work, scores):
            return -<Py_ssize_t>BAD_CELL
        if not self.scorer.gives_probabilities:
            for k in range(n_classes):
                scores[k] += self.pipeline.log_priors[k]
                best = max(best, scores[k])
            fault = judge_scores(scores, 1, n_classes, self.scorer.squares_distances)
            if fault:
                return -<Py_ssize_t>fault
            if not self.pipeline.needs_posteriors(output):
                while scores[choice] - best < -tie:
                    choice += 1
                return choice
            normalise_row(scores, n_classes, best, tie, self.pipeline.may_forbid and output > PROBA)
        if self.pipeline.adjustment is not None:
            if not adjust(<const OneRow*>NULL, self.pipeline.adjustment, scores):
                return -<Py_ssize_t>IMPOSSIBLE
        if output == PROBA:
            memcpy(out, scores, n_classes * sizeof(double))
            return 0
        if output == DECISIONS and self.pipeline.takes_likeliest:
            for k in range(1, n_classes):
                choice = k if scores[k] > scores[choice] else choice
            return choice
        choice = self.decide(row, scores, columns, risks, unseen + self.group_flag)
        if output == RISKS and choice >= 0:
            memcpy(out, risks, self.pipeline.n_actions * sizeof(double))
        return choice

    @cython.final
    cdef inline Py_ssize_t decide(
        self,
        const double* row,
        const double* proba,
        double* columns,
        double* risks,
        uint8_t* has_new_group,
    ) noexcept nogil:
        cdef Py_ssize_t k, choice = 0
        if self.pipeline.costs is None:
            weigh_zero_one(<const OneRow*>NULL, proba, self.n_classes, risks)
        else:
            self.pipeline.costs.weigh_row(proba, risks)
        for k in range(self.pipeline.n_columns):
            columns[k] = row[self.charge_places[k]]
        if self.pipeline.charges is not None:
            if not add_charges(
                <const OneRow*>NULL,
                self.pipeline.charges,
                proba,
                columns,
                risks,
                has_new_group,
                NULL,
            ):
                return -<Py_ssize_t>BAD_CELL
        for k in range(1, self.pipeline.n_actions):
            choice = k if risks[k] < risks[choice] else choice
        return choice if risks[choice] < INFINITY else -<Py_ssize_t>NO_ACTION

    @cython.final
    cdef bint read(self, object row, double* values, uint8_t* unseen) except -1:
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
            elif type(reader) is dict and isinstance(cell, (str, int)):
                code = (<dict>reader).get(cell)
                if code is not None:
                    values[j] = code
                elif self.takes_text[j] and isinstance(cell, str):
                    values[j], unseen[j] = UNSEEN, 1
                else:
                    return False
            elif reader is None and isinstance(cell, str):
                values[j] = NAN
            elif cell is None or (type(cell) is float and cell != cell):
                values[j] = NAN
            else:
                return False
        return True

    @cython.final
    cdef Py_ssize_t answer(self, object row, Output output, double* out, bint has_warned) except -2:
        """As `solve`, but -1 for every row that the batch path must see.

        With `has_warned`, that path has just answered this row, which is noted for its columns.
        """
        cdef double stack[STACK_DOUBLES]
        cdef uint64_t stack_flags[STACK_FLAG_WORDS]
        cdef double* values = stack
        cdef uint64_t* flags = stack_flags
        cdef uint64_t any_flag = 0
        cdef Py_ssize_t i
        cdef Arena arena
        if self.group_flag > STACK_DOUBLES:
            arena = Arena()
            values = arena.doubles(self.n_columns)
            flags = <uint64_t*>arena.take(8 * self.n_flag_words)
        cdef Py_ssize_t n_words = self.n_flag_words if self.has_categories else 0
        for i in range(n_words):
            flags[i] = 0
        if not self.read(row, values, <uint8_t*>flags):
            return -1
        cdef Py_ssize_t result = self.solve(values, output, out, <uint8_t*>flags)
        if result < 0 and output == DECISIONS and not self.may_repair:
            result = self.or_fallback(result)
        for i in range(n_words):
            any_flag |= flags[i]
        if any_flag and has_warned:
            self.note_warning(<uint8_t*>flags)
        return -1 if result < 0 or (any_flag and self.must_warn(<uint8_t*>flags)) else result

    @cython.final
    cdef inline Py_ssize_t or_fallback(self, Py_ssize_t result) noexcept nogil:
        """The fallback in place of a fault in the row's values, if there is a fallback."""
        if result >= 0 or self.fallback < 0 or result == -<Py_ssize_t>NO_MEMORY:
            return result
        return self.fallback

    @cython.final
    cdef int note_warning(self, const uint8_t* flags) except -1:
        cdef Py_ssize_t j
        for j in range(self.group_flag):
            if flags[j]:
                self.warned[j] = warnings.filters, list(warnings.filters)
        return 0

    @cython.final
    cdef bint must_warn(self, const uint8_t* flags) except -1:
        cdef Py_ssize_t j
        if flags[self.group_flag] or not SEES_FILTERS:
            return True
        filters = warnings.filters
        for j in range(self.group_flag):
            if flags[j]:
                then = self.warned.get(j)
                if then is None or (<tuple>then)[0] is not filters or (<tuple>then)[1] != filters:
                    return True
        return False

    def predict(self, row, /):
        """predict($self, row, /)\n--\n\nThe action of least risk for a 1-D array, list or tuple."""
        cdef Py_ssize_t choice = self.answer(row, DECISIONS, NULL, False)
        if choice >= 0:
            return self.actions[choice]
        action = self._predict_as_batch(row)
        self.answer(row, DECISIONS, NULL, True)
        return action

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
            and self.answer(row, PROBA, <double*>cnp.PyArray_DATA(result), False) == 0
        ):
            return result
        result = self._predict_proba_as_batch(row, out)
        self.answer(row, DECISIONS, NULL, True)
        return result

    def _risks(self, row, /):
        """The risk of each action, or None for a row that the batch path must see."""
        cdef cnp.npy_intp n_actions = self.pipeline.n_actions
        result = cnp.PyArray_EMPTY(1, &n_actions, cnp.NPY_DOUBLE, 0)
        if self.answer(row, RISKS, <double*>cnp.PyArray_DATA(result), False) < 0:
            return None
        return result

    def _addresses(self):
        return <size_t>&decide_row, <size_t><PyObject*>self


cdef Py_ssize_t decide_row(
    const void* context, const double* row, Py_ssize_t length
) noexcept nogil:
    if not context or not row or length != (<RowPredictor>context).n_columns:
        return -<Py_ssize_t>WRONG_LENGTH
    cdef Py_ssize_t result = (<RowPredictor>context).solve(row, DECISIONS, NULL, NULL)
    return (<RowPredictor>context).or_fallback(result)
