# Tables that are indexed by six yes-or-no questions. Each asks whether a byte lies in a range.

cdef enum:
    DEPTH = 6
    CELLS = 64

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


cdef inline void find_cells(
    const Question* questions, const uint8_t* bytes, Py_ssize_t stride, uint8_t* cells
) noexcept nogil:
    """For 64 rows. Question d gives bit d."""
    cdef Py_ssize_t d, i
    cdef const Question* asked
    cdef octets found
    for i from 0 <= i < 64 by BYTE_LANES:
        found = b_zero()
        for d in range(DEPTH):
            asked = questions + DEPTH - 1 - d
            found = b_answer(
                found, b_load(bytes + asked.reading * stride + i), asked.low, asked.span
            )
        b_store(cells + i, found)
