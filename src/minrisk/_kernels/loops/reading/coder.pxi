# A value becomes a code: its bin or its category.
#
# A column with n codes gives 0..n-1, and n for a missing value or an unseen category.
# An infinity falls in an outer bin, and is refused among categories.

from libc.math cimport nextafter, nextafterf

cdef enum:
    UNSEEN = -1
    MOST_STEPS = 16384

cdef double MARGIN = 1e-6  # of a bin's width: a value this near to an even edge is searched for

cdef struct Coder:
    Py_ssize_t source  # the column of the input
    int32_t n_codes
    int32_t unseen_code  # n_codes, or one more if an unseen category is not a missing value
    bint is_categorical  # the points are categories to match, not edges
    const double* points  # ascending, with NaN on both sides so that no search runs off
    const double* highs  # category i takes the values from points[i] to highs[i]
    # An even grid over the points narrows the search. Its rounding cannot misplace a value:
    # the points go through the same monotonic map, and only comparisons with them decide.
    double low, scale
    int32_t last_slot
    const int32_t* below  # for each slot, the number of points in earlier slots
    int32_t first_step  # of the binary search within a slot
    # Even edges need no search: (x - origin) * density takes them to 1, 2, 3 and so on.
    double origin, density  # the density is 0 for all other points
    # Edges that come from halving lie on a grid whose step is a power of two, so a step's number
    # is exact, and gives the bin. A step with an edge inside it, or at either end, is UNSEEN.
    const int32_t* bins_by_step
    double steps_in_one, first_number
    # A few edges are searched in registers; see key_search.h.
    const float* tree
    int depth
    # Edges within the range of bytes have each byte's bin in a table.
    const int32_t* bins_by_byte
    # Categories that are integers from a short range are looked up directly.
    const int32_t* lookup
    int64_t lookup_low
    uint64_t lookup_size


cdef inline int32_t slot_of(const Coder* coder, double x) noexcept nogil:
    cdef double position = (x - coder.low) * coder.scale
    position = position if position > 0 else 0
    return <int32_t>position if position < coder.last_slot else coder.last_slot


cdef Py_ssize_t lay_grid(
    Coder* coder, const double* points, Py_ssize_t n_points, Py_ssize_t n_slots
) noexcept:
    """Set the grid, and return the most points that share a slot."""
    cdef Py_ssize_t i, run = 1, longest = 1
    coder.last_slot = <int32_t>n_slots
    if n_points < 2:
        return 1
    coder.low = points[0]
    coder.scale = n_slots / (points[n_points - 1] - points[0])
    if not 0 <= coder.scale <= DBL_MAX:
        coder.scale = 0
    for i in range(1, n_points):
        run = run + 1 if slot_of(coder, points[i]) == slot_of(coder, points[i - 1]) else 1
        longest = max(longest, run)
    return longest


cdef int build_search(Coder* coder, const double* points, Py_ssize_t n, Arena arena) except -1:
    cdef Py_ssize_t i, n_slots = 2 * n
    cdef Py_ssize_t crowd = lay_grid(coder, points, n, n_slots)
    while crowd > 1 and n_slots < min(8 * n, 4096):
        n_slots *= 2
        crowd = lay_grid(coder, points, n, n_slots)
    coder.first_step = 1
    while 2 * coder.first_step <= crowd:
        coder.first_step *= 2

    cdef int32_t* below = arena.ints(n_slots + 3)
    for i in range(n):
        below[slot_of(coder, points[i]) + 1] += 1
    for i in range(n_slots):
        below[i + 1] += below[i]
    below[n_slots + 1] = below[n_slots + 2] = <int32_t>n + 1  # the slot of NaN
    coder.below = below

    cdef Py_ssize_t size = n + 2 + 2 * coder.first_step
    cdef double* fenced = arena.doubles(size)
    for i in range(size):
        fenced[i] = points[i - 1] if 1 <= i <= n else NAN
    coder.points = fenced + 1
    return 0


cdef inline double last_that_rounds_to(float rounded, float direction) noexcept:
    cdef double halfway = (<double>rounded + <double>nextafterf(rounded, direction)) / 2
    return halfway if <float>halfway == rounded else nextafter(halfway, rounded)


cdef void fill_ranges(const double* points, Py_ssize_t n, double* lows, double* highs) noexcept:
    """The least and greatest value that count as each category.

    A fraction is matched in float32, so that 0.7 is one category in columns of either width.
    Whole numbers, and categories that float32 cannot tell apart, are matched exactly.
    """
    cdef Py_ssize_t i
    cdef float rounded
    for i in range(n):
        lows[i] = highs[i] = points[i]
        rounded = <float>points[i]
        if rounded == floor(rounded):
            continue
        if i > 0 and <float>points[i - 1] == rounded:
            continue
        if i + 1 < n and <float>points[i + 1] == rounded:
            continue
        lows[i] = last_that_rounds_to(rounded, -INFINITY)
        highs[i] = last_that_rounds_to(rounded, INFINITY)


def category_ranges(points):
    """The least and greatest value that count as each of these ascending float64 categories."""
    cdef Py_ssize_t n = len(points)
    lows, highs = np.empty(n), np.empty(n)
    fill_ranges(doubles_of(points, n), n, doubles_of(lows, n), doubles_of(highs, n))
    return lows, highs


cdef int build_match(Coder* coder, const double* points, Py_ssize_t n, Arena arena) except -1:
    cdef double* lows = arena.doubles(n)
    cdef double* highs = arena.doubles(n + 2)
    highs[0] = highs[n + 1] = NAN
    fill_ranges(points, n, lows, highs + 1)
    coder.highs = highs + 1
    return build_search(coder, lows, n, arena)


cdef void measure_spacing(Coder* coder, const double* edges, Py_ssize_t n) noexcept:
    cdef Py_ssize_t i
    if n < 2:
        return
    cdef double density = (n - 1) / (edges[n - 1] - edges[0]), origin = edges[0] - 1 / density
    for i in range(n):
        if not fabs((edges[i] - origin) * density - (i + 1)) < MARGIN / 2:
            return
    coder.origin, coder.density = origin, density


cdef int build_steps(Coder* coder, const double* edges, Py_ssize_t n, Arena arena) except -1:
    cdef Py_ssize_t i, s, n_on_grid = 0
    if n < 1 << 7 or coder.density or not 1e-100 < edges[n - 1] - edges[0] <= MOST_STEPS * 1e100:
        return 0
    cdef double scale = 2.0 ** floor(log2(MOST_STEPS / (edges[n - 1] - edges[0])))
    cdef double first = floor(edges[0] * scale) - 1
    for i in range(n):
        if edges[i] != 0 and edges[i] * scale == 0:  # it would be taken for an edge at 0
            return 0
        n_on_grid += edges[i] * scale == floor(edges[i] * scale)
    if n_on_grid < 64 or fabs(first) > 2.0 ** 50:
        return 0
    cdef int32_t* bins = arena.ints(MOST_STEPS + 4)
    i = 0
    for s in range(1, MOST_STEPS + 3):
        while i < n and edges[i] * scale <= first + s:
            i += 1
        bins[s] = UNSEEN if i < n and edges[i] * scale < first + s + 1 else <int32_t>i
    bins[0] = bins[MOST_STEPS + 3] = UNSEEN
    coder.bins_by_step, coder.steps_in_one, coder.first_number = bins, scale, first
    return 0


cdef int build_tree(Coder* coder, const double* edges, Py_ssize_t n, Arena arena) except -1:
    cdef Py_ssize_t level, i, rank
    if not 0 < n < 1 << MOST_KEY_DEPTH or max(fabs(edges[0]), fabs(edges[n - 1])) > 1e38:
        return 0
    for i in range(1, n):  # keys too coarse for the edges would seldom settle a value
        if edges[i] - edges[i - 1] < 1e-4 * max(fabs(edges[i]), 1e-30):
            return 0
    while 1 << coder.depth <= n:
        coder.depth += 1
    cdef float* tree = <float*>arena.take(max(16, 1 << coder.depth) * sizeof(float))
    for level in range(coder.depth):
        for i in range(1 << level):
            rank = ((2 * i + 1) << (coder.depth - level - 1)) - 1
            tree[(1 << level) + i] = <float>(edges[rank] if rank < n else INFINITY)
    coder.tree = tree
    return 0


cdef int build_lookup(Coder* coder, const double* points, Py_ssize_t n, Arena arena) except -1:
    cdef Py_ssize_t i
    if n == 0 or points[n - 1] - points[0] > 4 * n + 256:
        return 0
    for i in range(n):
        if points[i] != floor(points[i]) or fabs(points[i]) > 1e15:
            return 0
    cdef bint are_bytes = points[0] >= 0 and points[n - 1] < 256
    cdef double low = 0 if are_bytes else points[0]
    cdef Py_ssize_t size = 256 if are_bytes else <Py_ssize_t>(points[n - 1] - low) + 1
    cdef int32_t* lookup = arena.ints(size)
    for i in range(size):
        lookup[i] = UNSEEN
    for i in range(n):
        lookup[<Py_ssize_t>(points[i] - low)] = <int32_t>i
    coder.lookup, coder.lookup_low, coder.lookup_size = lookup, <int64_t>low, size
    return 0


cdef inline int32_t match(const Coder* coder, double x, int32_t n_at_most) noexcept nogil:
    return n_at_most - 1 if x <= coder.highs[n_at_most - 1] or x != x else UNSEEN


cdef inline int32_t search_one(const Coder* coder, double x) noexcept nogil:
    cdef int32_t found = coder.below[slot_of(coder, x) if x == x else coder.last_slot + 1]
    cdef int32_t step = coder.first_step
    while step:
        found += step * (x >= coder.points[found + step - 1])
        step >>= 1
    return match(coder, x, found) if coder.is_categorical else found


cdef inline int32_t code_of(const Coder* coder, double x) noexcept nogil:
    cdef int32_t code = search_one(coder, x)
    return coder.unseen_code if code == UNSEEN else code


cdef int build_byte_bins(Coder* coder, const double* edges, Py_ssize_t n, Arena arena) except -1:
    cdef Py_ssize_t byte
    cdef int32_t n_below = 0
    if n == 0 or edges[0] < 0 or not 8 <= edges[n - 1] <= 256:  # the data are unlikely to be bytes
        return 0
    cdef int32_t* bins = arena.ints(256)
    for byte in range(256):
        while n_below < n and edges[n_below] <= byte:
            n_below += 1
        bins[byte] = n_below
    coder.bins_by_byte = bins
    return 0


cdef inline void bin_bytes(
    const Coder* coder, const Strided* column, Py_ssize_t start, int32_t* codes
) noexcept nogil:
    """For a whole tile."""
    cdef Py_ssize_t i, stride = column.stride
    cdef const int32_t* bins = coder.bins_by_byte
    cdef const uint8_t* first = <const uint8_t*>column.data + start * stride
    for i in range(TILE):
        codes[i] = bins[first[i * stride]]


cdef inline bint divide_evenly(
    const Coder* coder, const double* values, int32_t* codes
) noexcept nogil:
    """Bin a tile's column, and say whether every value is finite and clear of the edges."""
    cdef Py_ssize_t i
    cdef vec position, gap, clear = v_true()
    cdef vec origin = v_fill(coder.origin), density = v_fill(coder.density)
    cdef vec last = v_fill(coder.n_codes - 1), rounder = v_fill(1.5 * 2.0 ** 52)
    cdef vec least_square = v_fill(MARGIN * MARGIN)
    for i from 0 <= i < TILE by LANES:
        position = v_mul(v_sub(v_load(values + i), origin), density)
        gap = v_sub(position, v_sub(v_add(position, rounder), rounder))
        clear = v_keep(clear, v_less(least_square, v_mul(gap, gap)))
        v_store_int(codes + i, v_min(v_max(position, v_fill(0)), last))
    return v_all(clear)


cdef inline bint count_steps(
    const Coder* coder, const double* values, int32_t* codes
) noexcept nogil:
    """Bin a tile's column, unless many values need a search."""
    cdef Py_ssize_t i, n_left = 0
    cdef const int32_t* bins = coder.bins_by_step
    cdef vec x, position, nearest, rounder = v_fill(1.5 * 2.0 ** 52)
    cdef vec step = v_fill(1 / coder.steps_in_one)
    cdef vec scale = v_fill(coder.steps_in_one), first = v_fill(coder.first_number)
    for i from 0 <= i < TILE by LANES:
        x = v_load(values + i)
        nearest = v_sub(v_fma(x, scale, rounder), rounder)
        position = v_sub(nearest, v_keep(v_less(x, v_mul(nearest, step)), v_fill(1)))
        position = v_sub(position, first)
        v_store_int(codes + i, v_min(v_max(position, v_fill(0)), v_fill(MOST_STEPS + 3)))
    for i in range(TILE):
        codes[i] = bins[codes[i]]
    if not has_unseen(codes, TILE):
        return True
    for i in range(TILE):
        if codes[i] == UNSEEN:
            n_left += values[i] == values[i]
            if n_left > 8:
                return False
            codes[i] = search_one(coder, values[i])
    return True


cdef inline bint search(const Coder* coder, const double* values, int32_t* codes) noexcept nogil:
    """`search_one` on a tile's column. False for an infinity among categories."""
    cdef Py_ssize_t i
    cdef const double* points = coder.points
    cdef const int32_t* below = coder.below
    cdef int32_t found, crowds = 0, step = coder.first_step
    cdef vec x, slot, least = v_fill(0), most = v_fill(0)
    cdef vec low = v_fill(coder.low), scale = v_fill(coder.scale)
    cdef vec last = v_fill(coder.last_slot), missing = v_fill(coder.last_slot + 1)
    if coder.density and divide_evenly(coder, values, codes):
        return True
    if coder.bins_by_step and count_steps(coder, values, codes):
        return True
    if coder.tree and search_keys(coder.tree, coder.depth, coder.n_codes, values, codes):
        return True
    for i from 0 <= i < TILE by LANES:
        x = v_load(values + i)
        least, most = v_min(x, least), v_max(x, most)
        slot = v_min(v_max(v_mul(v_sub(x, low), scale), v_fill(0)), last)
        v_store_int(codes + i, v_select(v_observed(x), slot, missing))
    if step == 1:
        for i in range(TILE):
            found = below[codes[i]]
            codes[i] = found + (values[i] >= points[found])
    else:
        for i in range(TILE):
            found = below[codes[i]]
            crowds |= below[codes[i] + 1] - found
            codes[i] = found
        while step > crowds:  # the crowded slots may be those that few values reach
            step >>= 1
        while step:
            for i in range(TILE):
                codes[i] += step * (values[i] >= points[codes[i] + step - 1])
            step >>= 1
    if not coder.is_categorical:
        return True
    for i in range(TILE):
        codes[i] = match(coder, values[i], codes[i])
    return v_all(v_keep(v_less(v_fill(-INFINITY), least), v_less(most, v_fill(INFINITY))))


cdef inline void look_up_from(
    const Coder* coder, const integer* first, Py_ssize_t stride, Py_ssize_t count, int32_t* codes
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const int32_t* lookup = coder.lookup
    cdef uint64_t position, low = <uint64_t>coder.lookup_low, size = coder.lookup_size
    if integer is uint8_t:
        if low == 0 and size == 256 == coder.n_codes and count == TILE:  # a byte is its own code
            for i in range(TILE):
                codes[i] = first[i * stride]
            return
        if low == 0 and size >= 256 and count == TILE:  # no value can fall outside
            for i in range(TILE):
                codes[i] = lookup[first[i * stride]]
            return
    for i in range(count):
        position = <uint64_t>(<const integer*>(<const char*>first + i * stride))[0] - low
        codes[i] = lookup[position] if position < size else UNSEEN


cdef void look_up(
    const Coder* coder, const Strided* column, Py_ssize_t start, Py_ssize_t count, int32_t* codes
) noexcept nogil:
    cdef Py_ssize_t i, stride = column.stride
    cdef const char* first = column.data + start * stride
    if column.dtype == UINT8:
        look_up_from(coder, <const uint8_t*>first, stride, count, codes)
    elif column.dtype == INT8:
        look_up_from(coder, <const int8_t*>first, stride, count, codes)
    elif column.dtype == UINT16:
        look_up_from(coder, <const uint16_t*>first, stride, count, codes)
    elif column.dtype == INT16:
        look_up_from(coder, <const int16_t*>first, stride, count, codes)
    elif column.dtype == UINT32:
        look_up_from(coder, <const uint32_t*>first, stride, count, codes)
    elif column.dtype == INT32:
        look_up_from(coder, <const int32_t*>first, stride, count, codes)
    else:
        look_up_from(coder, <const int64_t*>first, stride, count, codes)
    for i in range(count, TILE):
        codes[i] = codes[count - 1]


cdef inline bint has_unseen(const int32_t* codes, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef int32_t signs = 0
    for i in range(size):
        signs |= codes[i]
    return signs < 0


cdef inline bint forget_unseen(int32_t* codes, int32_t unseen_code) noexcept nogil:
    cdef Py_ssize_t i
    if not has_unseen(codes, TILE):
        return False
    for i in range(TILE):
        codes[i] = unseen_code if codes[i] == UNSEEN else codes[i]
    return True
