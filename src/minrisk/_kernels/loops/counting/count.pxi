# Counting. Each function adds rows start..stop to its last arguments, and returns None, or a row
# at or before the first fault.

cdef enum:
    HELD_TILES = 8  # counted together, so that each table comes into the cache once for all
    ABREAST = 4  # tables counted in turns, so that a common cell does not wait for its last sum
    BYTE_STRIDE = 256 + 48  # the gap keeps the columns' counts from sharing sets of the cache
    FEW_LABELS = 32
    LABEL_BLOCK = 2048

ctypedef fused tally:
    uint32_t
    double


cdef inline void count_tiles(
    CellLayout tables,
    Py_ssize_t first_table,
    Py_ssize_t n_tables,
    const int32_t* codes,
    const int32_t* classes,
    const double* weights,
    Py_ssize_t n_rows,
    tally* totals,
) noexcept nogil:
    cdef Py_ssize_t t, i, n_coders = tables.encoder.n_coders
    cdef int32_t places[ABREAST][HELD_TILES * TILE]
    cdef tally weight = 1
    for t in range(n_tables):
        for i from 0 <= i < n_rows by TILE:
            tables.locate(first_table + t, codes + i * n_coders, classes + i, places[t] + i)
    for i in range(n_rows):
        if tally is double:
            weight = weights[i]
        for t in range(n_tables):
            totals[places[t][i]] += weight


cdef void count_held(
    CellLayout tables,
    const int32_t* codes,
    const int32_t* classes,
    const double* weights,
    Py_ssize_t n_rows,
    tally* totals,
) noexcept nogil:
    cdef Py_ssize_t t, n_abreast = tables.n_tables - tables.n_tables % ABREAST
    for t from 0 <= t < n_abreast by ABREAST:
        count_tiles(tables, t, ABREAST, codes, classes, weights, n_rows, totals)
    for t in range(n_abreast, tables.n_tables):
        count_tiles(tables, t, 1, codes, classes, weights, n_rows, totals)


cdef Py_ssize_t count_bytes(
    CellLayout tables, Rows rows, Labels labels, Py_ssize_t start, Py_ssize_t stop, double* totals
) except -1:
    """Count the bytes as they lie, and find each one's cell once. Returns the row reached."""
    cdef Py_ssize_t i, j, k, byte, code, count, d = rows.n_columns, stride = rows.columns[0].stride
    cdef int32_t classes[TILE]
    cdef const uint8_t* first = <const uint8_t*>rows.columns[0].data
    cdef Arena arena = Arena()
    cdef uint32_t* seen = <uint32_t*>arena.ints(tables.width * d * BYTE_STRIDE)
    cdef uint32_t* own
    cdef const uint8_t* row
    with nogil:
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            if not labels.load_classes(start, count, classes):
                break
            for i in range(count):
                row = first + (start + i) * stride
                own = seen + classes[i] * d * BYTE_STRIDE
                for j from 0 <= j < d - 7 by 8:  # in eights, for fixed offsets
                    for k in range(8):
                        own[(j + k) * BYTE_STRIDE + row[j + k]] += 1
                for j in range(d - d % 8, d):
                    own[j * BYTE_STRIDE + row[j]] += 1
            start += count
        for j in range(d):
            for byte in range(256):
                code = code_of(tables.encoder.coders + j, byte)
                for k in range(tables.width):
                    count = seen[(k * d + j) * BYTE_STRIDE + byte]
                    totals[tables.offsets[j] + code * tables.width + k] += count
    return start


cdef Py_ssize_t count_in_place(
    CellLayout tables,
    Rows rows,
    Labels labels,
    Py_ssize_t start,
    Py_ssize_t stop,
    int32_t* codes,
    uint32_t* totals,
) noexcept nogil:
    """Columns that share their edges need no transposing. Returns the row reached."""
    cdef Py_ssize_t i, j, d = rows.n_columns
    cdef int32_t classes[TILE]
    cdef const Coder* coder = tables.encoder.coders
    cdef int32_t width = <int32_t>tables.width, stride = (coder.n_codes + 1) * width
    cdef const double* values
    cdef int32_t* places
    while stop - start >= TILE and labels.load_classes(start, TILE, classes):
        values = <const double*>rows.columns[0].data + start * d
        for j in range(d):
            for i from 0 <= i < TILE * 8 by CACHE_LINE:
                prefetch(values + j * TILE, 4096 + i)
            search(coder, values + j * TILE, codes + j * TILE)
        for i in range(TILE):
            places = codes + i * d
            for j in range(d):
                places[j] = places[j] * width + <int32_t>j * stride + classes[i]
        for i in range(TILE * d):
            totals[codes[i]] += 1
        start += TILE
    return start


def add_counts(
    CellLayout tables not None,
    Rows rows not None,
    Labels labels not None,
    Py_ssize_t start,
    Py_ssize_t stop,
    counts,
):
    """Add each row's weight to its cell and class in every table: (n_cells, n_classes)."""
    cdef Py_ssize_t i, count, held = 0, size = tables.n_cells * tables.width
    cdef int32_t classes[HELD_TILES * TILE]
    cdef double weights[HELD_TILES * TILE]
    cdef Arena arena = Arena()
    cdef Encoder encoder = tables.encoder
    cdef Py_ssize_t n_coders = encoder.n_coders
    cdef Py_ssize_t most = min(<Py_ssize_t>HELD_TILES * TILE, round_up(stop - start, TILE))
    encoder.check(rows)
    labels.check_rows(rows, start, stop)
    if tables.width != labels.n_classes:
        raise ValueError("the tables do not have one item for each class")
    cdef double* totals = doubles_of(counts, size)
    # Integers add faster and take half the cache, which repays copying them on enough rows.
    cdef bint is_whole = not labels.has_weights() and stop - start <= INT32_MAX
    if is_whole and tables.counts_bytes(rows, labels) and stop - start >= 512 * tables.width:
        start = count_bytes(tables, rows, labels, start, stop, totals)
        return start if start < stop else None
    is_whole = is_whole and (stop - start) * tables.n_tables >= 8 * size
    cdef uint32_t* whole = <uint32_t*>arena.ints(size if is_whole else 0)
    cdef double* tile = arena.doubles(rows.n_columns * TILE)
    cdef int32_t* codes = arena.ints(most * n_coders)
    cdef bint is_flat = rows.row_major and rows.columns[0].dtype == FLOAT64 and n_coders >= 8
    with nogil:
        if is_whole and is_flat and tables.by_coder and encoder.shares_edges:
            start = count_in_place(tables, rows, labels, start, stop, codes, whole)
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            if not labels.load(start, count, classes + held, weights + held):
                break
            if not encoder.load_tile(rows, start, count, tile, codes + held * n_coders, NULL):
                break
            start, held = start + count, held + count
            if held == most or start == stop:
                if is_whole:
                    count_held(tables, codes, classes, weights, held, whole)
                else:
                    count_held(tables, codes, classes, weights, held, totals)
                held = 0
        for i in range(size if is_whole else 0):
            totals[i] += whole[i]
    return start if start < stop else None


cdef inline Py_ssize_t count_joint(
    ValuePlaces places, Labels labels, Py_ssize_t start, Py_ssize_t stop, tally* totals
) noexcept nogil:
    """Returns the row reached."""
    cdef Py_ssize_t i, count
    cdef int32_t classes[TILE]
    cdef int32_t found[TILE]
    cdef double weights[TILE]
    while start < stop:
        count = min(<Py_ssize_t>TILE, stop - start)
        if tally is double:
            if not labels.load(start, count, classes, weights):
                break
        elif not labels.load_classes(start, count, classes):
            break
        places.locate(start, count, found)
        for i in range(count):
            if tally is double:
                totals[found[i] + classes[i]] += weights[i]
            else:
                totals[found[i] + classes[i]] += 1
        start += count
    return start


def add_joint_counts(
    ValuePlaces places not None, Labels labels not None, Py_ssize_t start, Py_ssize_t stop, counts
):
    """`add_counts` for a joint table of small integers."""
    cdef Py_ssize_t i, size = places.tables.n_cells * places.tables.width
    cdef Arena arena = Arena()
    labels.check_rows(places.rows, start, stop)
    if places.tables.width != labels.n_classes:
        raise ValueError("the table does not have one item for each class")
    cdef double* totals = doubles_of(counts, size)
    cdef bint is_whole = not labels.has_weights() and 4 * size <= stop - start <= INT32_MAX
    cdef uint32_t* whole = <uint32_t*>arena.ints(size if is_whole else 0)
    with nogil:
        if is_whole:
            start = count_joint(places, labels, start, stop, whole)
            for i in range(size):
                totals[i] += whole[i]
        else:
            start = count_joint(places, labels, start, stop, totals)
    return start if start < stop else None


cdef bint tally_classes(
    const integer* codes, Py_ssize_t n_classes, double* totals
) noexcept nogil:
    """Count a block of up to FEW_LABELS classes, unless one is out of range."""
    cdef Py_ssize_t i, k, turn
    cdef uint32_t counts[ABREAST][FEW_LABELS]
    cdef uint16_t n_ones = 0
    cdef uint8_t bits = 0
    if integer is uint8_t:
        if n_classes == 2:
            for i in range(LABEL_BLOCK):
                n_ones += codes[i]
                bits |= codes[i]
            if bits > 1:
                return False
            totals[0] += LABEL_BLOCK - <Py_ssize_t>n_ones
            totals[1] += n_ones
            return True
    memset(counts, 0, sizeof(counts))
    for i from 0 <= i < LABEL_BLOCK by ABREAST:
        for turn in range(ABREAST):
            if <uint64_t>codes[i + turn] >= <uint64_t>n_classes:
                return False
            counts[turn][codes[i + turn]] += 1
    for turn in range(ABREAST):
        for k in range(n_classes):
            totals[k] += counts[turn][k]
    return True


cdef bint tally_block(
    const Strided* codes, Py_ssize_t start, Py_ssize_t n_classes, double* totals
) noexcept nogil:
    """The same if the codes are of a usual type and lie side by side."""
    if codes.dtype == UINT8 and codes.stride == 1:
        return tally_classes(<const uint8_t*>codes.data + start, n_classes, totals)
    if codes.dtype == INT32 and codes.stride == 4:
        return tally_classes(<const int32_t*>codes.data + start, n_classes, totals)
    if codes.dtype == INT64 and codes.stride == 8:
        return tally_classes(<const int64_t*>codes.data + start, n_classes, totals)
    return False


def add_class_weights(Labels labels not None, Py_ssize_t start, Py_ssize_t stop, class_weights):
    cdef Py_ssize_t i, count
    cdef int32_t classes[TILE]
    cdef double weights[TILE]
    labels.check_range(start, stop)
    cdef double* totals = doubles_of(class_weights, labels.n_classes)
    with nogil:
        if labels.n_classes <= FEW_LABELS and not labels.has_weights():
            while stop - start >= LABEL_BLOCK:
                if not tally_block(labels.columns.columns, start, labels.n_classes, totals):
                    break
                start += LABEL_BLOCK
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            if not labels.load(start, count, classes, weights):
                break
            for i in range(count):
                totals[classes[i]] += weights[i]
            start += count
    return start if start < stop else None


def extend_ranges(
    Rows rows not None, Labels labels not None, Py_ssize_t start, Py_ssize_t stop, lows, highs
):
    """Each column's least and greatest finite value, leaving out rows of weight 0."""
    cdef Py_ssize_t i, j, count
    cdef int32_t classes[TILE]
    cdef double weights[TILE]
    cdef double lanes[2 * MAX_LANES]
    cdef vec x, low, high
    cdef Arena arena = Arena()
    labels.check_rows(rows, start, stop)
    cdef double* least = doubles_of(lows, rows.n_columns)
    cdef double* most = doubles_of(highs, rows.n_columns)
    cdef double* tile = arena.doubles(rows.n_columns * TILE)
    with nogil:
        while start < stop:
            count = min(<Py_ssize_t>TILE, stop - start)
            labels.load(start, count, classes, weights)
            rows.load(start, count, NULL, tile)
            for j in range(rows.n_columns):
                low, high = v_fill(least[j]), v_fill(most[j])
                for i from 0 <= i < TILE by LANES:
                    x = v_load(tile + j * TILE + i)
                    x = v_add(x, v_sub(x, x))  # an infinity becomes NaN
                    x = v_select(v_less(v_fill(0), v_load(weights + i)), x, v_fill(NAN))
                    low, high = v_min(x, low), v_max(x, high)
                v_store(lanes, low)
                v_store(lanes + LANES, high)
                for i in range(LANES):
                    least[j], most[j] = min(least[j], lanes[i]), max(most[j], lanes[LANES + i])
            start += count
