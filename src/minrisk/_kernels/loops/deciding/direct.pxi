# Given probabilities of a few classes, weighed in registers and read in place where they can be.
#
# This is only a short cut. It does the sums of `Costs.weigh_tile` in the same order, and stops at
# anything unusual, which it leaves to the general loop to get right or to refuse.

cdef enum:
    FEW_CLASSES = 8
    FEW_ACTIONS = 16
    FEW_CELLS = 64
    STRETCH = 100 * TILE  # rows read in place between two checks
    COPIED_RUN = FEW_CLASSES * TILE  # rows of a few columns that are copied at once

cdef struct Direct:
    Py_ssize_t n_classes, n_actions, positive
    bint is_single
    View proba, prices
    double matrix[FEW_ACTIONS][FEW_CLASSES]
    # Action a has the per-row cells first_cell[a] to first_cell[a + 1].
    int32_t first_cell[FEW_ACTIONS + 1]
    int32_t cell_class[FEW_CELLS]
    int32_t cell_column[FEW_CELLS]

# Where a run of rows lies.
cdef struct Streams:
    const double* proba[FEW_CLASSES]
    const double* prices[FEW_CELLS]

# `weigh_run` is compiled for each form of probabilities, menu of actions and goal. The first two
# types hold nothing, and only pick the version.
cdef struct OneDouble:
    char unused
cdef struct OneFloat:
    char unused
cdef struct Pairs:
    char unused
cdef struct Columns:
    char unused
ctypedef fused Form:
    OneDouble
    OneFloat
    Pairs
    Columns

cdef struct TwoFixed:
    char unused
cdef struct TwoPriced:
    char unused
cdef struct AnyMenu:
    char unused
ctypedef fused Menu:
    TwoFixed
    TwoPriced
    AnyMenu

cdef struct Choosing:
    double labels[FEW_ACTIONS]  # any eight bytes
    double* out
cdef struct Summing:
    const int64_t* taken  # the position of each row's action, or NULL for the best
    const double* weights  # or NULL
    double scale  # of the weights
    bint less_least
    double total
ctypedef fused Goal:
    Choosing
    Summing


cdef void set_prices(
    Direct* direct, View prices, const int32_t* classes, const int32_t* actions
) noexcept nogil:
    """Column c of `prices` is added to the cell of classes[c] and actions[c], in that order."""
    cdef Py_ssize_t a, c
    cdef int32_t n = 0
    direct.prices = prices
    for a in range(direct.n_actions):
        direct.first_cell[a] = n
        for c in range(prices.n_columns):
            if actions[c] == a:
                direct.cell_class[n], direct.cell_column[n] = classes[c], <int32_t>c
                n += 1
    direct.first_cell[direct.n_actions] = n


cdef inline bint repays_directly(const Direct* direct) noexcept nogil:
    """From about this size of a fixed cost, the general product is the faster on many rows."""
    return direct.n_classes * direct.n_actions <= 32 or direct.prices.n_columns > 0


cdef bint plan_direct(
    Direct* direct, GivenProbabilities given, Costs costs, bint is_choosing
) noexcept nogil:
    """Fill all but `proba`, and say whether the short cut applies."""
    cdef Py_ssize_t k, a, n_classes = given.n_classes
    cdef Py_ssize_t n_actions = n_classes if costs is None else costs.n_actions
    if n_classes > FEW_CLASSES or n_actions > FEW_ACTIONS:
        return False
    if given.remainder >= 0 and not given.is_single:
        return False
    if costs is not None:
        if costs.n_implicit or not costs.n_vectors == costs.n_cells <= FEW_CELLS:
            return False
    direct.n_classes, direct.n_actions = n_classes, n_actions
    direct.is_single, direct.positive = given.is_single, given.positive
    direct.prices = View(NULL, 0, False)
    memset(direct.first_cell, 0, sizeof(direct.first_cell))
    if costs is not None and costs.n_vectors:
        set_prices(direct, costs.vectors.view, costs.classes, costs.actions)
    for a in range(n_actions):
        for k in range(n_classes):
            if costs is not None:
                direct.matrix[a][k] = costs.matrix[k * n_actions + a]
            else:  # the most probable class is the one with the least -p, exactly
                direct.matrix[a][k] = -(k == a) if is_choosing else k != a
    return True


cdef inline double direct_effort(const Direct* direct) noexcept nogil:
    cdef Py_ssize_t n_streams = direct.proba.n_columns + direct.prices.n_columns
    return 1 + n_streams + direct.n_classes * direct.n_actions / 8.0


cdef bint weigh_run(
    const Form* form,
    const Menu* menu,
    Goal* goal,
    const Direct* direct,
    const Streams* streams,
    Py_ssize_t n_rows,
) noexcept nogil:
    """For whole strips. Says whether all was ordinary; if not, the results mean nothing."""
    cdef Py_ssize_t i, v, at, k, a, c, last, n_classes = direct.n_classes
    cdef Py_ssize_t n_actions = direct.n_actions if Menu is AnyMenu else 2
    cdef const double* first = streams.proba[0]
    cdef const double* prices
    cdef Goal own = goal[0]  # so that no store can be thought to change it
    cdef wide x, p, total, factor
    cdef wide pair[2]
    cdef wide lower[STRIP]
    cdef wide upper[STRIP]
    cdef wide risk[STRIP]
    cdef wide least[STRIP]
    cdef wide chosen[STRIP]
    cdef wide lowest[STRIP]
    cdef wide sums[STRIP]  # a NaN or an infinity anywhere ends up here
    cdef wide squares = w_fill(0), least_sum = w_fill(1), most_sum = w_fill(1)
    # One column x gives the classes x * sign + offset and x * -sign + (1 - offset).
    cdef double offset = direct.positive, sign = 1 - 2 * offset
    cdef double lanes[2 * MAX_LANES]
    for v in range(STRIP):
        sums[v] = lowest[v] = w_fill(0)
    for i from 0 <= i < n_rows by STRIP_ROWS:
        for v in range(STRIP):
            at = i + v * WIDE_LANES
            if Form is Columns:
                p = total = w_load(first + at)
                for k in range(1, n_classes):
                    x = w_load(streams.proba[k] + at)
                    p, total = w_min(p, x), w_add(total, x)
            elif Form is Pairs:
                w_unzip(first + 2 * at, pair)
                lower[v], upper[v] = pair[0], pair[1]
                p, total = w_min(pair[0], pair[1]), w_add(pair[0], pair[1])
            else:
                x = w_load(first + at) if Form is OneDouble else w_load_float(<float*>first + at)
                lower[v] = w_fma(x, w_fill(sign), w_fill(offset))
                upper[v] = w_fma(x, w_fill(-sign), w_fill(1 - offset))
                p = w_min(lower[v], upper[v])
            lowest[v] = w_min(lowest[v], p)
            if Form is Pairs or Form is Columns:
                least_sum, most_sum = w_min(least_sum, total), w_max(most_sum, total)
            least[v], chosen[v] = w_fill(INFINITY), w_fill(NAN)
        for a in range(n_actions):
            for v in range(STRIP):
                p = w_load(first + i + v * WIDE_LANES) if Form is Columns else lower[v]
                risk[v] = w_mul(w_fill(direct.matrix[a][0]), p)
            for k in range(1, n_classes if Form is Columns else 2):
                factor = w_fill(direct.matrix[a][k])
                for v in range(STRIP):
                    at = i + v * WIDE_LANES
                    p = w_load(streams.proba[k] + at) if Form is Columns else upper[v]
                    risk[v] = w_fma(factor, p, risk[v])
            last = 0 if Menu is TwoFixed else direct.first_cell[a + 1]
            for c in range(0 if Menu is TwoFixed else direct.first_cell[a], last):
                k, prices = direct.cell_class[c], streams.prices[direct.cell_column[c]]
                total = w_fill(0)
                for v in range(STRIP):
                    at = i + v * WIDE_LANES
                    if Form is Columns:
                        p = w_load(streams.proba[k] + at)
                    else:
                        p = upper[v] if k else lower[v]
                    x = w_load(prices + at)
                    risk[v], total = w_add(risk[v], w_mul(p, x)), w_fma(x, x, total)
                squares = w_add(squares, total)
            for v in range(STRIP):
                if Goal is Summing:
                    if own.taken:
                        x = w_load_whole(own.taken + i + v * WIDE_LANES)
                        chosen[v] = w_if_equal(x, w_fill(a), risk[v], chosen[v])
                elif Menu is not AnyMenu and a == 0:
                    chosen[v] = w_fill(own.labels[0])
                else:
                    chosen[v] = w_if_less(risk[v], least[v], w_fill(own.labels[a]), chosen[v])
                # A NaN in proba is in the last risk too, and so is kept.
                least[v] = risk[v] if Menu is not AnyMenu and a == 0 else w_min(least[v], risk[v])
        if Goal is Choosing:
            for v in range(STRIP):
                w_store(own.out + i + v * WIDE_LANES, chosen[v])
        else:
            if own.taken:
                for v in range(STRIP):
                    least[v] = w_fma(least[v], w_fill(-1 if own.less_least else 0), chosen[v])
            if own.weights:
                for v in range(STRIP):
                    x = w_mul(w_load(own.weights + i + v * WIDE_LANES), w_fill(own.scale))
                    least[v] = w_mul(least[v], x)
        for v in range(STRIP):
            sums[v] = w_add(sums[v], least[v])
    for v in range(1, STRIP):
        sums[0], lowest[0] = w_add(sums[0], sums[v]), w_min(lowest[0], lowest[v])
    if not (
        w_all_within(w_add(sums[0], squares), -DBL_MAX, DBL_MAX)
        and w_all_within(lowest[0], 0, 0)
        and w_all_within(least_sum, 1 - TOLERANCE, 1)
        and w_all_within(most_sum, 1, 1 + TOLERANCE)
    ):
        return False
    if Goal is Summing:
        w_store(lanes, sums[0])
        for i in range(WIDE_LANES):
            goal.total += lanes[i]
    return True


# `choose_of_two` is compiled for what each of its actions costs: numbers alone, or nothing but a
# per-row cell under the first class or under the second. These types too only pick the version.
cdef struct Fixed:
    char unused
cdef struct PricedLower:
    char unused
cdef struct PricedUpper:
    char unused
ctypedef fused FirstAction:
    Fixed
    PricedLower
    PricedUpper
ctypedef fused SecondAction:
    Fixed
    PricedLower
    PricedUpper


cdef inline bint is_simple(const Direct* direct, Py_ssize_t action) noexcept nogil:
    """Whether an action is of one of those kinds."""
    cdef Py_ssize_t n_cells = direct.first_cell[action + 1] - direct.first_cell[action]
    cdef bint is_free = direct.matrix[action][0] == 0 and direct.matrix[action][1] == 0
    return n_cells == 0 or (n_cells == 1 and is_free)


cdef inline wide simple_risk(
    const FirstAction* kind,
    const wide* fixed,
    const double* prices,
    Py_ssize_t row,
    wide lower,
    wide upper,
    wide* check,
) noexcept nogil:
    """Adds the squares of the prices to `check`, which any bad price takes out of range."""
    cdef wide price
    if FirstAction is Fixed:
        return w_fma(fixed[1], upper, w_mul(fixed[0], lower))
    else:
        price = w_load(prices + row)
        check[0] = w_fma(price, price, check[0])
        return w_mul(lower if FirstAction is PricedLower else upper, price)


cdef bint choose_of_two(
    const Form* form,
    const FirstAction* first,
    const SecondAction* second,
    const Choosing* goal,
    const Direct* direct,
    const Streams* streams,
    Py_ssize_t n_rows,
) noexcept nogil:
    """`weigh_run` for two classes and two simple actions, with no branch and all in registers."""
    cdef Py_ssize_t v, row
    cdef const double* proba = streams.proba[0]
    cdef const double* first_prices = NULL
    cdef const double* second_prices = NULL
    cdef double* out = goal.out
    cdef wide first_label = w_fill(goal.labels[0]), second_label = w_fill(goal.labels[1])
    cdef wide x, lower, upper, first_risk, second_risk
    cdef wide fixed[4]
    cdef wide pair[2]
    cdef wide check = w_fill(0)  # a NaN or an infinity anywhere ends up here
    cdef wide lowest = w_fill(0), least_sum = w_fill(1), most_sum = w_fill(1)
    cdef double offset = direct.positive, sign = 1 - 2 * offset
    for v in range(4):
        fixed[v] = w_fill(direct.matrix[v // 2][v % 2])
    if FirstAction is not Fixed:
        first_prices = streams.prices[direct.cell_column[0]]
    if SecondAction is not Fixed:
        second_prices = streams.prices[direct.cell_column[direct.first_cell[1]]]
    for row from 0 <= row < n_rows by WIDE_LANES:
        if Form is Pairs:
            w_unzip(proba + 2 * row, pair)
            lower, upper = pair[0], pair[1]
            x = w_add(lower, upper)
            least_sum, most_sum = w_min(least_sum, x), w_max(most_sum, x)
        else:
            x = w_load(proba + row) if Form is OneDouble else w_load_float(<float*>proba + row)
            lower = w_fma(x, w_fill(sign), w_fill(offset))
            upper = w_fma(x, w_fill(-sign), w_fill(1 - offset))
        first_risk = simple_risk(first, fixed, first_prices, row, lower, upper, &x)
        second_risk = simple_risk(second, fixed + 2, second_prices, row, lower, upper, &x)
        lowest, check = w_min(lowest, w_min(lower, upper)), w_add(check, x)
        w_store(out + row, w_if_less(second_risk, first_risk, second_label, first_label))
    return (
        w_all_within(check, -DBL_MAX, DBL_MAX)
        and w_all_within(lowest, 0, 0)
        and w_all_within(least_sum, 1 - TOLERANCE, 1)
        and w_all_within(most_sum, 1, 1 + TOLERANCE)
    )


cdef inline bint choose_with_first(
    const Form* form,
    const FirstAction* first,
    const Choosing* goal,
    const Direct* direct,
    const Streams* streams,
    Py_ssize_t n_rows,
) noexcept nogil:
    """Pick the version for the second action."""
    cdef Py_ssize_t cell = direct.first_cell[1]
    if direct.first_cell[2] == cell:
        return choose_of_two(form, first, <const Fixed*>NULL, goal, direct, streams, n_rows)
    if direct.cell_class[cell] == 0:
        return choose_of_two(form, first, <const PricedLower*>NULL, goal, direct, streams, n_rows)
    return choose_of_two(form, first, <const PricedUpper*>NULL, goal, direct, streams, n_rows)


cdef inline bint choose_simply(
    const Form* form,
    const Choosing* goal,
    const Direct* direct,
    const Streams* streams,
    Py_ssize_t n_rows,
) noexcept nogil:
    """Pick the version for the first action."""
    if direct.first_cell[1] == 0:
        return choose_with_first(form, <const Fixed*>NULL, goal, direct, streams, n_rows)
    if direct.cell_class[0] == 0:
        return choose_with_first(form, <const PricedLower*>NULL, goal, direct, streams, n_rows)
    return choose_with_first(form, <const PricedUpper*>NULL, goal, direct, streams, n_rows)


cdef bint weigh_form(
    const Form* form, Goal* goal, const Direct* direct, const Streams* streams, Py_ssize_t n_rows
) noexcept nogil:
    if direct.n_actions != 2:
        return weigh_run(form, <const AnyMenu*>NULL, goal, direct, streams, n_rows)
    if Goal is Choosing and Form is not Columns:
        if is_simple(direct, 0) and is_simple(direct, 1):
            return choose_simply(form, goal, direct, streams, n_rows)
    if direct.prices.n_columns:
        return weigh_run(form, <const TwoPriced*>NULL, goal, direct, streams, n_rows)
    return weigh_run(form, <const TwoFixed*>NULL, goal, direct, streams, n_rows)


cdef inline bint all_plain(View view) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(view.n_columns):
        if not is_plain(view.columns + j):
            return False
    return True


cdef void point_at(
    View view, Py_ssize_t start, Py_ssize_t count, double* tile, const double** columns
) noexcept nogil:
    """At the columns themselves if they can be read in place, and else at a copy of the run."""
    cdef Py_ssize_t j
    if count > TILE:
        for j in range(view.n_columns):
            if is_plain(view.columns + j):
                columns[j] = <const double*>view.columns[j].data + start
            else:
                widen(view.columns + j, start, count, tile + j * count)
                columns[j] = tile + j * count
        return
    cdef bint loaded = view.n_columns > 1 and load_packed(view, start, count, NULL, tile)
    for j in range(view.n_columns):
        columns[j] = tile + j * TILE
        if not loaded and count >= TILE and is_plain(view.columns + j):
            columns[j] = <const double*>view.columns[j].data + start
        elif not loaded:
            load_column(view.columns + j, start, count, tile + j * TILE)
    if loaded:
        for j from 0 <= j < count * view.n_columns * 8 by CACHE_LINE:
            prefetch(view.columns[0].data, (start + 2 * TILE) * view.columns[0].stride + j)


cdef inline bint has_own_form(const Direct* direct) noexcept nogil:
    cdef const Strided* first = direct.proba.columns
    if direct.is_single:
        return first.dtype == FLOAT32 and first.stride == 4
    if direct.n_classes != 2 or not direct.proba.is_adjacent:
        return False
    return first.dtype == FLOAT64 and first.stride == 16


cdef inline Py_ssize_t run_length(
    const Direct* direct, bint may_stretch, Py_ssize_t n_left
) noexcept nogil:
    """Many tiles if nothing needs copying, some if little does, and else one or a part of one."""
    if not may_stretch or n_left < TILE:
        return min(<Py_ssize_t>TILE, n_left)
    cdef bint is_in_place = has_own_form(direct) or all_plain(direct.proba)
    if is_in_place and all_plain(direct.prices):
        return min(<Py_ssize_t>STRETCH, n_left - n_left % TILE)
    # The buffers of `weigh_rows` must hold the copies.
    cdef bint has_room = direct.prices.n_columns * COPIED_RUN <= FEW_CELLS * TILE
    if has_room and (is_in_place or direct.is_single):
        return min(<Py_ssize_t>COPIED_RUN, n_left - n_left % TILE)
    return TILE


cdef bint weigh_rows(
    const Direct* direct, Goal* goal, Py_ssize_t start, Py_ssize_t count
) noexcept nogil:
    """For a `run_length` of rows. A short tile is padded to whole strips."""
    cdef Streams streams
    cdef double proba[FEW_CLASSES * TILE]
    cdef double prices[FEW_CELLS * TILE]
    cdef const Strided* first = direct.proba.columns
    cdef Py_ssize_t n_rows = round_up(count, STRIP_ROWS)
    point_at(direct.prices, start, count, prices, streams.prices)
    if count >= TILE and has_own_form(direct):
        streams.proba[0] = <const double*>(first.data + start * first.stride)
        if direct.is_single:
            return weigh_form(<const OneFloat*>NULL, goal, direct, &streams, n_rows)
        return weigh_form(<const Pairs*>NULL, goal, direct, &streams, n_rows)
    point_at(direct.proba, start, count, proba, streams.proba)
    if direct.is_single:
        return weigh_form(<const OneDouble*>NULL, goal, direct, &streams, n_rows)
    return weigh_form(<const Columns*>NULL, goal, direct, &streams, n_rows)


cdef Py_ssize_t choose_directly(
    const Direct* direct,
    Py_ssize_t start,
    Py_ssize_t stop,
    const char* actions,
    Py_ssize_t item_size,
    char* out,
) noexcept nogil:
    """Write items of `actions`, or positions if that is NULL. Returns the row reached."""
    cdef Py_ssize_t count, askew
    cdef int64_t a
    cdef int64_t choices[TILE]
    cdef double spare[TILE]
    cdef Choosing goal
    cdef bint is_whole = item_size == 8
    for a in range(direct.n_actions):
        memcpy(goal.labels + a, actions + 8 * a if is_whole and actions else <const char*>&a, 8)
    while start < stop:
        count = run_length(direct, is_whole, stop - start)
        # Stores that straddle cache lines are slow, and large arrays are all askew alike.
        askew = (<size_t>out + 8 * start) % CACHE_LINE // 8 if count > 4 * TILE else 0
        count = TILE if askew else count
        goal.out = <double*>out + start if is_whole and count >= TILE else spare
        if not weigh_rows(direct, &goal, start, count):
            break
        if not is_whole:
            memcpy(choices, spare, sizeof(choices))
            store_labels(&choices[0], count, actions, item_size, out + start * item_size)
        elif count < TILE:
            memcpy(out + 8 * start, spare, 8 * count)
        start += count - askew
    return start
