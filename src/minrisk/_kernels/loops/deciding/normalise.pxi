# From log-likelihoods to posteriors, in place on a tile.

# Below this score, neighbouring floats are 0.004 apart.
cdef double FAR = -2.0 ** 44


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


cdef inline vec odds_of(vec score, vec best, bint keep_possible) noexcept nogil:
    """With `keep_possible`, only a score of -inf gives 0, since an infinite cost asks that."""
    cdef vec odds = v_exp(v_sub(score, best))
    if keep_possible:
        odds = v_max(odds, v_keep(v_less(v_fill(-INFINITY), score), v_fill(DBL_MIN)))
    return odds


cdef inline void to_posteriors(
    double* scores, const double* best, Py_ssize_t n_classes, bint keep_possible, Upcoming* upcoming
) noexcept nogil:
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
            odds = odds_of(v_load(column + i), v_load(best + i), keep_possible)
            v_store(column + i, odds)
            v_add_to(totals + i, odds)
    for i from 0 <= i < TILE by LANES:
        v_store(totals + i, v_div(v_fill(1), v_load(totals + i)))
    for k in range(n_classes):
        column = scores + k * TILE
        for i from 0 <= i < TILE by LANES:
            v_store(column + i, v_mul(v_load(column + i), v_load(totals + i)))


cdef void to_log_posteriors(
    double* scores, const double* best, Py_ssize_t n_classes
) noexcept nogil:
    """The best class is left out of the sum, so that log1p keeps a posterior near 1 exact."""
    cdef Py_ssize_t i, k
    cdef double others[TILE]
    cdef vec gap, behind, total, ties
    for i from 0 <= i < TILE by LANES:
        total, ties = v_fill(0), v_fill(-1)
        for k in range(n_classes):
            gap = v_sub(v_load(scores + k * TILE + i), v_load(best + i))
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


cdef Py_ssize_t reweigh(double* proba, const double* factors, Py_ssize_t n_classes) noexcept nogil:
    """Multiply and normalise. Returns the first row with nothing left, else TILE."""
    cdef Py_ssize_t i, k, lane
    cdef vec total
    cdef double lanes[MAX_LANES]
    cdef double* at
    for i from 0 <= i < TILE by LANES:
        total = v_fill(0)
        for k in range(n_classes):
            at = proba + k * TILE + i
            v_store(at, v_mul(v_load(at), v_fill(factors[k])))
            total = v_add(total, v_load(at))
        if not v_all(v_less(v_fill(0), total)):
            v_store(lanes, total)
            for lane in range(LANES):
                if not lanes[lane] > 0:
                    return i + lane
        for k in range(n_classes):
            v_store(proba + k * TILE + i, v_div(v_load(proba + k * TILE + i), total))
    return TILE
