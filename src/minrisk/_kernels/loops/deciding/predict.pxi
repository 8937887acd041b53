# Take rows through a scorer and a pipeline, one tile at a time, stopping at the output asked for.

cdef struct Tile:
    Py_ssize_t start, count
    Py_ssize_t bad_row  # of a fault, within the tile
    double* scores  # which become the posteriors
    double* columns  # that the charges read
    double* risks
    double* unpriced  # the risks without prices, if those differ and are needed
    double best[TILE]  # each row's greatest score
    Workspace work


cdef inline Py_ssize_t shortest_run(Rows proba, Costs costs) noexcept:
    """Among the folded columns of both, or 0 if there are none."""
    cdef Py_ssize_t ours = proba.shortest_run, theirs = 0
    if costs is not None and costs.n_vectors:
        theirs = costs.vectors.shortest_run
    return min(ours, theirs) if ours and theirs else max(ours, theirs)


@cython.final
cdef class Prediction:
    """One call's work, which threads share by calling it on ranges of rows.

    `columns` are those that the pipeline's charges read. Decisions are written as items of
    `actions`, which holds no objects. For one column of probabilities, a 1-D `out` gets its class.
    A 3-D `out` has the classes or actions on its middle axis, and the rows on the other two.

    With `refused`, a row that faults after its scores sets its flag there, and gets no output.
    Beside decisions, `promises` gets the risk of each, without any prices.
    """

    cdef Scorer scorer
    cdef AnyRows rows
    cdef Pipeline pipeline
    cdef Rows columns
    cdef Output output
    cdef const char* actions
    cdef char* target
    cdef Py_ssize_t n_outputs, first_output, item_size
    cdef Py_ssize_t plane_size  # the last axis of a 3-D `out`, or 0
    cdef object arrays
    cdef Arena arena
    cdef uint8_t* unseen
    cdef uint8_t* refused
    cdef double* promises
    cdef bint takes_likeliest
    cdef readonly uint8_t has_new_group
    cdef bint is_direct, has_long_runs
    cdef Direct direct
    cdef readonly double row_effort

    def __cinit__(
        self,
        Scorer scorer not None,
        AnyRows rows not None,
        Pipeline pipeline not None,
        Rows columns,
        Output output,
        cnp.ndarray actions,
        cnp.ndarray out not None,
        cnp.ndarray refused=None,
        cnp.ndarray promises=None,
    ):
        scorer.check(rows)
        pipeline.check(scorer)
        self.scorer, self.rows, self.pipeline, self.columns = scorer, rows, pipeline, columns
        self.output, self.n_outputs = output, scorer.n_classes
        self.arrays = actions, out, refused, promises
        self.takes_likeliest = output == DECISIONS and pipeline.takes_likeliest and promises is None
        if promises is not None:
            self.promises = doubles_of(promises, rows.n_rows)
        if refused is not None:
            self.refused = <uint8_t*>data_of(refused, cnp.NPY_BOOL, rows.n_rows)
        if scorer.n_codes:
            self.arena = Arena()
            self.unseen = <uint8_t*>self.arena.take(scorer.n_columns)
        self.row_effort = scorer.effort * rows.row_size + 4 * scorer.n_classes + 4
        if pipeline.adjustment is not None:
            self.row_effort += 4 * scorer.n_classes
        if output < PROBA and (scorer.gives_probabilities or pipeline.adjustment is not None):
            raise ValueError("probabilities have no log scores")
        if type(scorer) is GivenProbabilities and output == PROBA and cnp.PyArray_NDIM(out) == 1:
            self.first_output, self.n_outputs = (<GivenProbabilities>scorer).positive, 1
        if output >= RISKS:
            self.prepare_costs()
        if output == DECISIONS:
            self.prepare_decisions(actions, out)
        else:
            self.target = <char*>doubles_of(out, rows.n_rows * self.n_outputs)
            if cnp.PyArray_NDIM(out) == 3:
                if cnp.PyArray_DIM(out, 1) != self.n_outputs:
                    raise ValueError("the middle axis of the output has the wrong length")
                self.plane_size = cnp.PyArray_DIM(out, 2)

    cdef int prepare_costs(self) except -1:
        cdef Costs costs = self.pipeline.costs
        cdef Rows columns = self.columns
        self.n_outputs = self.pipeline.n_actions
        if costs is not None:
            costs.check(self.scorer.n_classes, self.rows.n_rows)
            self.row_effort += costs.row_effort()
        if self.pipeline.charges is not None:
            self.row_effort += self.pipeline.charges.effort
        if self.pipeline.n_columns and (
            columns is None
            or columns.n_rows != self.rows.n_rows
            or columns.n_columns != self.pipeline.n_columns
        ):
            raise ValueError("the columns do not fit the charges")
        return 0

    cdef int prepare_decisions(self, cnp.ndarray actions, cnp.ndarray out) except -1:
        cdef Costs costs = self.pipeline.costs
        if actions is None or cnp.PyArray_ISOBJECT(actions) or actions.dtype != out.dtype:
            raise ValueError("the output does not have the dtype of the actions")
        self.actions = <const char*>data_of(actions, cnp.PyArray_TYPE(out), self.n_outputs)
        self.target = <char*>data_of(out, cnp.PyArray_TYPE(out), self.rows.n_rows)
        self.item_size = cnp.PyArray_ITEMSIZE(out)
        if self.pipeline.adjustment is not None or self.pipeline.charges is not None:
            return 0
        if self.promises:
            return 0
        # From about this size of a fixed cost, the general product is the faster.
        is_small = self.scorer.n_classes * self.n_outputs <= 32 or (costs and costs.n_vectors)
        if type(self.scorer) is GivenProbabilities and is_small:
            self.is_direct = plan_direct(&self.direct, <GivenProbabilities>self.scorer, costs, True)
            self.direct.proba = (<Rows>self.rows).view
        if self.is_direct:
            self.row_effort = direct_effort(&self.direct)
            self.has_long_runs = shortest_run(self.rows, costs) >= 4 * TILE
        return 0

    def unseen_columns(self):
        """The scorer's columns that held a category which it does not know."""
        cdef Py_ssize_t j, n_flags = self.scorer.n_columns if self.unseen else 0
        return [j for j in range(n_flags) if self.unseen[j]]

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        """Return None, or (row, Fault) for the first fault."""
        cdef Fault fault = NO_FAULT
        cdef Tile tile
        self.rows.check_range(start, stop)
        if self.is_direct:
            with nogil:
                start = self.choose_by_runs(start, stop)
        if start == stop:
            return None
        cdef Arena arena = Arena()
        tile.work.values = arena.doubles(self.scorer.n_values * TILE)
        tile.work.codes = arena.ints(self.scorer.n_codes * TILE)
        tile.work.unseen = self.unseen
        cdef Py_ssize_t scored = start, tile_size = self.scorer.width * TILE
        cdef double* scores = arena.doubles(self.scorer.most_tiles * tile_size)
        tile.risks = arena.doubles((self.n_outputs + PANEL + self.pipeline.columns_width) * TILE)
        tile.columns = tile.risks + (self.n_outputs + PANEL) * TILE
        cdef Charges charges = self.pipeline.charges
        tile.unpriced = NULL
        if self.promises and charges is not None and charges.first_price < charges.n_charges:
            tile.unpriced = arena.doubles(self.n_outputs * TILE)
        cdef double* spare = arena.doubles(tile_size) if self.refused else NULL
        tile.start, tile.bad_row = start, 0
        with nogil:
            while tile.start < stop:
                tile.count = min(<Py_ssize_t>TILE, stop - tile.start)
                tile.work.upcoming = self.rows.upcoming(tile.start + TILE, TILE)
                if tile.start < scored:
                    tile.scores += tile_size
                else:
                    scored = min(tile.start + self.scorer.most_tiles * TILE, stop)
                    tile.scores = scores
                    if not self.scorer.score_tile(
                        self.rows, tile.start, scored - tile.start, &tile.work, scores
                    ):
                        fault = BAD_CELL
                        break
                fault = self.run_past_faults(&tile, spare) if spare else self.run_tile(&tile)
                if fault:
                    break
                tile.start += tile.count
        return (tile.start + tile.bad_row, fault) if fault else None

    cdef Py_ssize_t choose_by_runs(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """`choose_directly`, which reads each long run of a tensor in place."""
        cdef Py_ssize_t count, done, size = self.item_size
        cdef Strided proba[FEW_CLASSES]
        cdef Strided prices[FEW_CELLS]
        cdef Direct run
        if not self.has_long_runs:
            return choose_directly(&self.direct, start, stop, self.actions, size, self.target)
        run = self.direct
        while start < stop:
            count = unfold(self.direct.proba, start, stop - start, proba)
            count = unfold(self.direct.prices, start, count, prices)
            run.proba = view_of(proba, run.proba.n_columns)
            if run.prices.n_columns:
                run.prices = view_of(prices, run.prices.n_columns)
            done = choose_directly(&run, 0, count, self.actions, size, self.target + start * size)
            start += done
            if done < count:
                break
        return start

    cdef Fault run_past_faults(self, Tile* tile, double* spare) noexcept nogil:
        """Run a tile, and after a fault each of its rows alone. `spare` keeps their scores."""
        cdef Py_ssize_t i, k, lane, n_classes = self.scorer.n_classes
        memcpy(spare, tile.scores, n_classes * TILE * sizeof(double))
        if not self.run_tile(tile):
            return NO_FAULT
        cdef Tile alone = tile[0]
        alone.count = 1
        for i in range(tile.count):
            alone.start = tile.start + i
            for k in range(n_classes):
                for lane in range(TILE):
                    alone.scores[k * TILE + lane] = spare[k * TILE + i]
            if self.run_tile(&alone):
                self.refused[alone.start] = True
        return NO_FAULT

    cdef inline Fault run_tile(self, Tile* tile) noexcept nogil:
        cdef Fault fault = NO_FAULT
        cdef Py_ssize_t row
        if not self.scorer.gives_probabilities:
            fault = self.normalise(tile)
        if not fault and self.pipeline.adjustment is not None:
            row = adjust(<const WholeTile*>NULL, self.pipeline.adjustment, tile.scores)
            if row < tile.count:
                tile.bad_row, fault = row, IMPOSSIBLE
        if not fault and self.output >= RISKS:
            fault = self.weigh(tile)
        if not fault:
            self.write(tile)
        return fault

    cdef Fault normalise(self, Tile* tile) noexcept nogil:
        """Add the priors, and go on to posteriors or their logs if the output needs them."""
        cdef Py_ssize_t i, n_classes = self.scorer.n_classes
        cdef Fault fault
        cdef double tie = tie_of(self.scorer)
        cdef bint needs_gaps = self.scorer.squares_distances and self.output != LOG_JOINT
        if not add_priors(tile.scores, self.pipeline.log_priors, n_classes, tile.best):
            for i in range(tile.count):
                fault = judge_scores(tile.scores + i, TILE, n_classes, needs_gaps)
                if fault and not (fault == IMPOSSIBLE and self.output == LOG_JOINT):
                    tile.bad_row = i
                    return fault
        if self.output == LOG_PROBA:
            to_log_posteriors(tile.scores, tile.best, n_classes, tie)
        elif self.output >= RISKS and self.pipeline.may_forbid:
            to_posteriors(tile.scores, tile.best, n_classes, tie, True, &tile.work.upcoming)
        elif self.promises or (
            self.output != LOG_JOINT and self.pipeline.needs_posteriors(self.output)
        ):
            to_posteriors(tile.scores, tile.best, n_classes, tie, False, &tile.work.upcoming)
        return NO_FAULT

    cdef Fault weigh(self, Tile* tile) noexcept nogil:
        """Fill the risks, unless the likeliest class is all that is asked for."""
        if self.takes_likeliest:
            return NO_FAULT
        cdef Fault fault = weigh(
            self.pipeline.costs,
            tile.scores,
            self.scorer.n_classes,
            tile.start,
            tile.count,
            &tile.work.upcoming,
            tile.risks,
            &tile.bad_row,
        )
        if fault or self.pipeline.charges is None:
            return fault
        if self.pipeline.n_columns:
            self.columns.load(tile.start, tile.count, NULL, tile.columns)
        cdef bint is_valid = add_charges(
            <const WholeTile*>NULL,
            self.pipeline.charges,
            tile.scores,
            tile.columns,
            tile.risks,
            &self.has_new_group,
            tile.unpriced,
        )
        if not is_valid:
            return BAD_COST
        cdef Py_ssize_t row = TILE
        if self.pipeline.charges_may_leave_no_action:
            row = first_without_action(tile.risks, self.pipeline.n_actions)
        if row < tile.count:
            tile.bad_row = row
            return NO_ACTION
        return NO_FAULT

    cdef void write(self, Tile* tile) noexcept nogil:
        cdef int32_t choices[TILE]
        cdef Py_ssize_t i, n = self.n_outputs
        cdef double* target = <double*>self.target
        cdef double* results = tile.scores + self.first_output * TILE
        if self.output != DECISIONS:
            results = tile.risks if self.output == RISKS else results
            if self.plane_size:
                store_planes(results, n, tile.start, tile.count, self.plane_size, target)
            else:
                store_rows(results, n, tile.count, target + tile.start * n)
            return
        if not self.takes_likeliest:
            choose(tile.risks, n, False, choices)
        elif self.scorer.gives_probabilities or self.pipeline.adjustment is not None:
            choose(tile.scores, n, True, choices)
        else:
            choose_best_score(tile.scores, tile.best, n, tie_of(self.scorer), choices)
        if self.promises:
            results = tile.unpriced if tile.unpriced else tile.risks
            for i in range(tile.count):
                self.promises[tile.start + i] = results[choices[i] * TILE + i]
        cdef char* labels = self.target + tile.start * self.item_size
        store_labels(<const int32_t*>choices, tile.count, self.actions, self.item_size, labels)
