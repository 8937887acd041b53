# Trees and tables of questions score a run of several tiles at once, with one byte for each row.

cdef enum:
    RUN_TILES = 4
    RUN_ROWS = RUN_TILES * TILE  # these fill whole vectors of bytes; small_tables.h assumes 192
    CELLS = 64  # in a small table

ROWS_IN_RUN = RUN_ROWS

cdef extern from "small_tables.h" nogil:
    void arrange_table(double*)
    void add_cells(const double*, Py_ssize_t, const uint8_t*, int, Py_ssize_t, double*)


cdef const double* small_tables(Arena arena, cnp.ndarray cells) except NULL:
    """A copy of these tables, (..., CELLS), in the order that `add_cells` reads."""
    cdef Py_ssize_t t, size = cnp.PyArray_SIZE(cells)
    cdef double* tables = arena.copy(cells, size)
    for t in range(size // CELLS):
        arrange_table(tables + t * CELLS)
    return tables


cdef void repeat_last_row(double* scores, Py_ssize_t n_classes, Py_ssize_t count) noexcept nogil:
    """Fill up a short tile, as the loader does."""
    cdef Py_ssize_t i, k
    for k in range(n_classes):
        for i in range(count, TILE):
            scores[k * TILE + i] = scores[k * TILE + count - 1]
