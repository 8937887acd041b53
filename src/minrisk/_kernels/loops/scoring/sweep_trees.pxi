# Find leaves by sweeping all of a tree's splits over a run of rows, with one byte for each row.
#
# A row's byte is the position of its leaf among those made so far, from left to right. Splitting a
# leaf moves up by one its rows that go right, and the rows of all later leaves. So there is no
# branch and no pointer to follow. Bytes are signed, and count from -128.

cdef enum:
    MOST_VECTORS = 6  # of rows, that stay in registers for a whole tree

cdef enum ReadingKind:
    RANK  # the code less `offset`, clipped to a byte
    LOW_BITS  # the code % 16
    HIGH_BIT  # one of seven bits, for the 7 * 16 codes from `offset` on, and 0 for other codes

# A line of RUN_ROWS bytes, made from a slot's codes. Other structs name it by its first byte.
cdef struct Reading:
    int32_t slot, kind, offset

# Makes the line `answers` positive where the line `earlier` is, or where the code is in the table.
cdef struct SetTest:
    int32_t low_bits, high_bit, earlier, answers
    uint8_t table[16]

# Rows of `leaf` go right if their byte in `line` is above `edge`. Both hold a byte four times.
cdef struct Step:
    int32_t line
    uint32_t edge, leaf


cdef inline void read_bytes(
    Reading reading, const int32_t* codes, Py_ssize_t count, uint8_t* line
) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t group, offset = reading.offset
    if reading.kind == LOW_BITS:
        for i in range(count):
            line[i] = codes[i] & 15
    elif reading.kind == HIGH_BIT:
        for i in range(count):
            group = min((<uint32_t>codes[i] - offset) >> 4, <uint32_t>7)
            line[i] = (1 << group) & 127
    else:
        for i in range(count):
            line[i] = <uint8_t>(min(max(codes[i] - reading.offset, <int32_t>0), <int32_t>255) - 128)


cdef inline void test_sets(const SetTest* tests, Py_ssize_t n_tests, uint8_t* lines) noexcept nogil:
    cdef Py_ssize_t t, i
    cdef SetTest test
    cdef octets earlier, low_bits, high_bit
    for t in range(n_tests):
        test = tests[t]  # a copy, which the stores cannot alias
        for i from 0 <= i < RUN_ROWS by BYTE_LANES:
            earlier = b_load(lines + test.earlier + i)
            low_bits = b_load(lines + test.low_bits + i)
            high_bit = b_load(lines + test.high_bit + i)
            b_store(lines + test.answers + i, b_pick(earlier, test.table, low_bits, high_bit))


cdef inline void sweep(
    const Step* steps, Py_ssize_t n_steps, const uint8_t* lines, Py_ssize_t count, int8_t* found
) noexcept nogil:
    """Write the leaf of each of `count` rows in one tree."""
    cdef Py_ssize_t i, s, v, n_vectors = min(RUN_ROWS // BYTE_LANES, <int>MOST_VECTORS)
    cdef const uint8_t* line
    cdef octets edge, leaf
    cdef octets leaves[MOST_VECTORS]
    for i from 0 <= i < count by n_vectors * BYTE_LANES:
        for v in range(n_vectors):
            leaves[v] = b_repeat(0x80808080U)
        for s in range(n_steps):
            line = lines + steps[s].line + i
            edge, leaf = b_repeat(steps[s].edge), b_repeat(steps[s].leaf)
            for v in range(n_vectors):
                leaves[v] = b_split(leaves[v], leaf, b_load(line + v * BYTE_LANES), edge)
        for v in range(n_vectors):
            b_store(<uint8_t*>found + i + v * BYTE_LANES, leaves[v])
