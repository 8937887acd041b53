# A fixed cost rounded to float32, and the products that give rough risks from it.

cdef enum:
    LEAST_SCREENED_CLASSES = 9
    MOST_SCREENED_CLASSES = 4_000_000  # so that float32 holds their sums and positions
    LEAST_PANEL_ACTIONS = 12  # fewer would leave most of a panel empty
    MOST_ACROSS_CELLS = 65_536
    WIDE_PANEL = 2 * SINGLE_LANES  # actions computed at once
    ROW_GROUP = 6 + 6 * (SINGLE_LANES // 16)  # rows likewise, so that the sums fill the registers
    LONGEST_SUM = 256  # terms added in one float32 chain, which bounds its rounding

# Added to each probability, and about the least odds, since subnormal floats are slow.
cdef float TINY = 1e-25
cdef double FLOAT_ROUNDING = 6e-8

cdef struct RoundedCosts:
    bint is_usable
    bint is_flat  # no action's cost depends on the class
    Py_ssize_t n_classes, n_actions
    Py_ssize_t action_step  # from one action to the next in `by_action`, in whole cache lines
    double largest, lowest  # the greatest size of a cell, and the least cell or 0
    const float* by_action  # [action, class], padded to whole PANELs of actions; or NULL
    const float* by_panel  # [panel, class, action in the panel]; or NULL


cdef int round_costs(
    RoundedCosts* rounded,
    Arena arena,
    const double* matrix,
    Py_ssize_t n_classes,
    Py_ssize_t n_actions,
    bint after_zero_one,
) except -1:
    """Fill `rounded` from a finite matrix [class, action], unless float32 cannot hold it."""
    cdef Py_ssize_t k, a, first, step, n_cells = n_classes * n_actions
    cdef double highest = 0, lowest = 0
    cdef float* cells
    for k in range(n_cells):
        highest, lowest = max(highest, matrix[k]), min(lowest, matrix[k])
    rounded.n_classes, rounded.n_actions = n_classes, n_actions
    rounded.largest, rounded.lowest = max(highest, -lowest), lowest
    rounded.is_usable = rounded.largest <= 1e25
    if not rounded.is_usable:
        return 0
    rounded.is_flat = not memcmp(matrix, matrix + n_actions, (n_cells - n_actions) * sizeof(double))
    if n_actions >= LEAST_PANEL_ACTIONS and not after_zero_one:
        cells = <float*>arena.take(n_classes * round_up(n_actions, WIDE_PANEL) * sizeof(float))
        rounded.by_panel = cells
        for first from 0 <= first < n_actions by WIDE_PANEL:
            for k in range(n_classes):
                for a in range(min(<Py_ssize_t>WIDE_PANEL, n_actions - first)):
                    cells[a] = <float>matrix[k * n_actions + first + a]
                cells += WIDE_PANEL
    if n_cells <= MOST_ACROSS_CELLS or not rounded.by_panel:
        rounded.action_step = step = round_up(n_classes, CACHE_LINE // sizeof(float))
        cells = <float*>arena.take(step * round_up(n_actions, PANEL) * sizeof(float))
        rounded.by_action = cells
        for a in range(n_actions):
            for k in range(n_classes):
                cells[a * step + k] = <float>matrix[k * n_actions + a]
    return 0


cdef inline void multiply_group(
    const float* rows,
    Py_ssize_t row_step,
    const float* panel,
    Py_ssize_t depth,
    float* risks,
    Py_ssize_t risk_step,
) noexcept nogil:
    """Add ROW_GROUP rows times a panel to their risks."""
    cdef Py_ssize_t i, k = 0
    cdef singles p, left, right
    cdef singles sums[ROW_GROUP][2]
    for i in range(ROW_GROUP):
        sums[i][0] = sums[i][1] = s_fill(0)
    while k < depth:
        left, right = s_load(panel + k * WIDE_PANEL), s_load(panel + k * WIDE_PANEL + SINGLE_LANES)
        for i in range(ROW_GROUP):
            p = s_fill(rows[i * row_step + k])
            sums[i][0], sums[i][1] = s_fma(p, left, sums[i][0]), s_fma(p, right, sums[i][1])
        k = step_without_unrolling(k)
    for i in range(ROW_GROUP):
        s_add_to(risks + i * risk_step, sums[i][0])
        s_add_to(risks + i * risk_step + SINGLE_LANES, sums[i][1])


cdef inline void multiply_one(
    const float* row, const float* panel, Py_ssize_t depth, float* risks
) noexcept nogil:
    """Add one row times a panel to its risks. Four classes go abreast, so that no sum waits."""
    cdef Py_ssize_t i, k, v, whole = depth - depth % 4
    cdef singles cells
    cdef singles sums[2][4]
    for i in range(4):
        sums[0][i] = sums[1][i] = s_fill(0)
    for k from 0 <= k < whole by 4:
        for i in range(4):
            for v in range(2):
                cells = s_load(panel + (k + i) * WIDE_PANEL + v * SINGLE_LANES)
                sums[v][i] = s_fma(s_fill(row[k + i]), cells, sums[v][i])
    for v in range(2):
        for k in range(whole, depth):
            cells = s_load(panel + k * WIDE_PANEL + v * SINGLE_LANES)
            sums[v][0] = s_fma(s_fill(row[k]), cells, sums[v][0])
        cells = s_add(s_add(sums[v][0], sums[v][1]), s_add(sums[v][2], sums[v][3]))
        s_add_to(risks + v * SINGLE_LANES, cells)


cdef void multiply_rounded(
    const RoundedCosts* costs, const float* rows, Py_ssize_t step, Py_ssize_t count, float* risks
) noexcept nogil:
    """The risks of `count` rows, which lie `step` apart. Each is padded to whole panels."""
    cdef Py_ssize_t left, first, i, depth, width = round_up(costs.n_actions, WIDE_PANEL)
    cdef Py_ssize_t grouped = count - count % ROW_GROUP
    cdef const float* panel
    memset(risks, 0, count * width * sizeof(float))
    for left from 0 <= left < costs.n_classes by LONGEST_SUM:
        depth = min(<Py_ssize_t>LONGEST_SUM, costs.n_classes - left)
        for first from 0 <= first < width by WIDE_PANEL:
            panel = costs.by_panel + first * costs.n_classes + left * WIDE_PANEL
            for i from 0 <= i < grouped by ROW_GROUP:
                multiply_group(
                    rows + i * step + left, step, panel, depth, risks + i * width + first, width
                )
            for i in range(grouped, count):
                multiply_one(rows + i * step + left, panel, depth, risks + i * width + first)


cdef inline double add_along(
    const RoundedCosts* costs, const cython.floating* row, Py_ssize_t first, int count, float* risks
) noexcept nogil:
    """`multiply_along` for `count` actions, at most PANEL, from `first` on."""
    cdef Py_ssize_t left, k, a, n = costs.n_classes, whole = n - n % SINGLE_LANES
    cdef Py_ssize_t step = costs.action_step
    cdef const float* cells = costs.by_action + first * step
    cdef singles p, tail = s_keep_last(s_load_real(row + n - SINGLE_LANES), n - whole, 0)
    cdef singles signs = tail, mass = tail
    cdef singles sums[PANEL]
    cdef double total = 0
    for a in range(count):
        sums[a] = s_mul(tail, s_load(cells + a * step + n - SINGLE_LANES))
        risks[first + a] = 0
    for left from 0 <= left < whole by LONGEST_SUM * SINGLE_LANES:
        for k from left <= k < min(left + LONGEST_SUM * SINGLE_LANES, whole) by SINGLE_LANES:
            p = s_load_real(row + k)
            signs, mass, p = s_or(signs, p), s_add(mass, p), s_add(p, s_fill(TINY))
            for a in range(count):
                sums[a] = s_fma(p, s_load(cells + a * step + k), sums[a])
        for a in range(count):
            risks[first + a] += s_total(sums[a])
            sums[a] = s_fill(0)
        total, mass = total + s_total(mass), s_fill(0)
    return NAN if s_signs(signs) else total


cdef double multiply_along(
    const RoundedCosts* costs, const cython.floating* row, float* risks
) noexcept nogil:
    """Fill the risks of a few actions in one row, with the classes in the lanes.

    Returns the row's total, or NaN if it has a minus sign.
    """
    cdef Py_ssize_t first
    cdef double total = NAN
    for first from 0 <= first < costs.n_actions by PANEL:
        if costs.n_actions - first > PANEL // 2:
            total = add_along(costs, row, first, PANEL, risks)
        else:
            total = add_along(costs, row, first, PANEL // 2, risks)
    return total


cdef inline void multiply_across(
    const RoundedCosts* costs, const float* strip, Py_ssize_t step, Py_ssize_t first, singles* sums
) noexcept nogil:
    """The risks of PANEL actions in STRIP vectors of rows. Class k starts at k * step."""
    cdef const float* cells = costs.by_action + first * costs.action_step
    cdef Py_ssize_t a, v, k = 0
    cdef singles cost
    cdef singles p[STRIP]
    for a in range(PANEL * STRIP):
        sums[a] = s_fill(0)
    while k < costs.n_classes:
        for v in range(STRIP):
            p[v] = s_load(strip + k * step + v * SINGLE_LANES)
        for a in range(PANEL):
            cost = s_fill(cells[a * costs.action_step + k])
            for v in range(STRIP):
                sums[a * STRIP + v] = s_fma(cost, p[v], sums[a * STRIP + v])
        k = step_without_unrolling(k)
