# From log-likelihoods to posteriors, in place on a tile.

# Below this score, neighbouring floats are 0.004 apart.
cdef double FAR = -2.0 ** 44
FAR_SCORE = FAR
# Equal posteriors come out of different sums of logs, so a score this near the best ties with it.
cdef double TIE = 1e-13
TIE_GAP = TIE


cdef Fault judge_scores(
    const double* scores, Py_ssize_t step, Py_ssize_t n_classes, bint squared
) noexcept nogil:
    """Why one row's scores, priors included, give no posterior; or NO_FAULT."""
    cdef Py_ssize_t k
    cdef double score, best = -INFINITY, second = -INFINITY
    for k in range(n_classes):
        score = scores[k * step]
        if not score < INFINITY:
            return OUT_OF_RANGE
        second, best = max(second, min(best, score)), max(best, score)
    if best == -INFINITY:
        return IMPOSSIBLE
    # Far from every class, the gap between two squared distances can be all rounding.
    if squared and best < FAR and best - second < 40 - 1e-14 * best:
        return OUT_OF_RANGE
    return NO_FAULT


cdef inline bint add_priors(
    double* scores, const double* log_priors, Py_ssize_t n_classes, double* best
) noexcept nogil:
    """Also find each row's best score, and say whether all rows are plainly fine."""
    cdef Py_ssize_t i, k, v
    cdef vec score, valid = v_true()
    cdef vec top[STRIP]
    for i from 0 <= i < TILE by STRIP * LANES:
        for v in range(STRIP):
            top[v] = v_fill(-INFINITY)
        for k in range(n_classes):
            for v in range(STRIP):
                score = v_add(v_load(scores + k * TILE + i + v * LANES), v_fill(log_priors[k]))
                v_store(scores + k * TILE + i + v * LANES, score)
                top[v] = v_max(score, top[v])
                valid = v_keep(valid, v_less(score, v_fill(INFINITY)))
        for v in range(STRIP):
            v_store(best + i + v * LANES, top[v])
            valid = v_keep(valid, v_less_equal(v_fill(FAR), top[v]))
    return v_all(valid)


cdef inline double tie_of(Scorer scorer) noexcept nogil:
    """Counts tie. Gaussians that are all but equal still cross in one place, which this keeps."""
    return 0 if scorer.squares_distances else TIE


cdef inline vec gap_to(vec score, vec best, double tie) noexcept nogil:
    """score - best, and exactly 0 for a tie."""
    cdef vec gap = v_sub(score, best)
    return v_keep(v_less(gap, v_fill(-tie)), gap)


cdef inline vec odds_of(vec score, vec best, double tie, bint keep_possible) noexcept nogil:
    """With `keep_possible`, only a score of -inf gives 0, since an infinite cost asks that."""
    cdef vec odds = v_exp(gap_to(score, best, tie))
    if keep_possible:
        odds = v_max(odds, v_keep(v_less(v_fill(-INFINITY), score), v_fill(DBL_MIN)))
    return odds


cdef inline void to_two_posteriors(
    double* scores, double tie, bint keep_possible, Upcoming* upcoming
) noexcept nogil:
    """`to_posteriors` with the same bits from half the exponentials: the best class has odds 1."""
    cdef const char* ahead = upcoming.data
    cdef Py_ssize_t i, step = pace(upcoming, TILE // LANES)
    cdef double lesser_odds[TILE]
    cdef vec first, second, odds, greater, lesser, is_first_lesser
    for i from 0 <= i < TILE by LANES:
        prefetch(ahead, i // LANES * step)
        first, second = v_load(scores + i), v_load(scores + TILE + i)
        odds = odds_of(v_min(first, second), v_max(first, second), tie, keep_possible)
        v_store(lesser_odds + i, odds)
    for i from 0 <= i < TILE by LANES:
        odds = v_load(lesser_odds + i)
        greater = v_div(v_fill(1), v_add(v_fill(1), odds))
        lesser = v_mul(odds, greater)
        is_first_lesser = v_less(v_load(scores + i), v_load(scores + TILE + i))
        v_store(scores + i, v_select(is_first_lesser, lesser, greater))
        v_store(scores + TILE + i, v_select(is_first_lesser, greater, lesser))


cdef inline void to_posteriors(
    double* scores,
    const double* best,
    Py_ssize_t n_classes,
    double tie,
    bint keep_possible,
    Upcoming* upcoming,
) noexcept nogil:
    if n_classes == 2:
        to_two_posteriors(scores, tie, keep_possible, upcoming)
        return
    cdef const char* ahead = upcoming.data
    cdef Py_ssize_t i, k, fetched = 0, step = pace(upcoming, n_classes * (TILE // LANES))
    cdef double totals[TILE]
    cdef vec odds
    cdef double* column
    memset(totals, 0, sizeof(totals))
    for k in range(n_classes):
        column = scores + k * TILE
        for i from 0 <= i < TILE by LANES:
            prefetch(ahead, fetched)
            fetched += step
            odds = odds_of(v_load(column + i), v_load(best + i), tie, keep_possible)
            v_store(column + i, odds)
            v_add_to(totals + i, odds)
    for i from 0 <= i < TILE by LANES:
        v_store(totals + i, v_div(v_fill(1), v_load(totals + i)))
    for k in range(n_classes):
        column = scores + k * TILE
        for i from 0 <= i < TILE by LANES:
            v_store(column + i, v_mul(v_load(column + i), v_load(totals + i)))


cdef void to_log_posteriors(
    double* scores, const double* best, Py_ssize_t n_classes, double tie
) noexcept nogil:
    """The best class is left out of the sum, so that log1p keeps a posterior near 1 exact."""
    cdef Py_ssize_t i, k
    cdef double others[TILE]
    cdef vec gap, behind, total, ties
    for i from 0 <= i < TILE by LANES:
        total, ties = v_fill(0), v_fill(-1)
        for k in range(n_classes):
            gap = gap_to(v_load(scores + k * TILE + i), v_load(best + i), tie)
            v_store(scores + k * TILE + i, gap)
            behind = v_less(gap, v_fill(0))
            total = v_add(total, v_keep(behind, v_exp(gap)))
            ties = v_add(ties, v_select(behind, v_fill(0), v_fill(1)))
        v_store(others + i, v_add(total, ties))
    for i in range(TILE):
        others[i] = log1p(others[i])
    for k in range(n_classes):
        for i in range(TILE):
            scores[k * TILE + i] -= others[i]


cdef inline void normalise_row(
    double* scores, Py_ssize_t n_classes, double best, double tie, bint keep_possible
) noexcept nogil:
    """`to_posteriors` for one row, with the classes in the lanes."""
    cdef Py_ssize_t k
    cdef double total = 0
    for k in range(n_classes, round_up(n_classes, LANES)):
        scores[k] = -INFINITY
    for k from 0 <= k < n_classes by LANES:
        v_store(scores + k, odds_of(v_load(scores + k), v_fill(best), tie, keep_possible))
    for k in range(n_classes):
        total += scores[k]
    total = 1 / total
    for k in range(n_classes):
        scores[k] *= total


cdef inline void choose_best_score(
    const double* scores, const double* best, Py_ssize_t n_classes, double tie, int32_t* choices
) noexcept nogil:
    """The first class that ties with each row's `best`, which would have the greatest posterior."""
    cdef Py_ssize_t i, k, v
    cdef vec is_behind
    cdef vec choice[STRIP]
    for i from 0 <= i < TILE by STRIP * LANES:
        for v in range(STRIP):
            choice[v] = v_fill(n_classes - 1)
        for k in range(n_classes - 2, -1, -1):
            for v in range(STRIP):
                is_behind = v_less(
                    v_sub(v_load(scores + k * TILE + i + v * LANES), v_load(best + i + v * LANES)),
                    v_fill(-tie),
                )
                choice[v] = v_select(is_behind, choice[v], v_fill(k))
        for v in range(STRIP):
            v_store_int(choices + i + v * LANES, choice[v])
