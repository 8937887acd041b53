# Tables that are indexed by six yes-or-no questions. Each asks whether a byte lies in a range.

cdef enum:
    DEPTH = 6

TABLE_DEPTH = DEPTH

cdef struct Question:
    int32_t reading, low, span


cdef const Question* questions_of(
    cnp.ndarray questions, Py_ssize_t n_tables, Py_ssize_t n_readings
) except NULL:
    cdef Py_ssize_t q
    cdef const Question* found = <Question*>data_of(questions, cnp.NPY_INT32, 3 * DEPTH * n_tables)
    for q in range(DEPTH * n_tables):
        if not 0 <= found[q].reading < n_readings:
            raise ValueError("a question names a reading that does not exist")
    return found


cdef inline uint8_t is_yes(Question question, uint8_t byte) noexcept nogil:
    return <uint8_t>(byte - <uint8_t>question.low) <= <uint8_t>question.span


cdef inline Py_ssize_t cell_of(
    const Question* questions, const uint8_t* bytes, Py_ssize_t stride
) noexcept nogil:
    """`find_cells` for one row."""
    cdef Py_ssize_t d, cell = 0
    for d in range(DEPTH):
        cell += is_yes(questions[d], bytes[questions[d].reading * stride]) << d
    return cell


cdef inline void find_cells(
    const Question* questions,
    const uint8_t* bytes,
    Py_ssize_t stride,
    Py_ssize_t n_rows,
    uint8_t* cells,
) noexcept nogil:
    """Write the cell of one table for `n_rows`, rounded up to whole vectors of bytes.

    Question d gives bit d. Reading r starts at `bytes + r * stride`.
    """
    cdef Py_ssize_t d, i
    cdef Question asked[DEPTH]  # copies, which the stores cannot alias
    cdef octets found
    for d in range(DEPTH):
        asked[d] = questions[DEPTH - 1 - d]
    for i from 0 <= i < n_rows by BYTE_LANES:
        found = b_zero()
        for d in range(DEPTH):
            found = b_answer(
                found, b_load(bytes + asked[d].reading * stride + i), asked[d].low, asked[d].span
            )
        b_store(cells + i, found)
