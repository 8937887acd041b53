# The training rows of boosted tables, and the pass that fits one table's cells.
#
# Rows keep probabilities rather than scores, so a table multiplies them and no pass needs an
# exponential. With two classes a row keeps one number, the odds of the second.

cdef enum:
    BATCH = 64  # rows; the arrays are padded to whole blocks with rows of no weight
    FLOAT_RUN = 2048  # rows whose sums are taken in float32

cdef float LEAST_CHANCE = 1e-15  # far from the subnormal numbers, which are slow


@cython.final
cdef class BoostedRows:
    """`state` is (n_rows, width), and changes. `own` gets each row's probability of its class."""

    cdef readonly Py_ssize_t n_rows, n_readings, width
    cdef Py_ssize_t n_classes
    cdef const uint8_t* bytes
    cdef const int32_t* classes
    cdef const float* weights
    cdef float* state
    cdef float* own
    cdef uint8_t* cells
    cdef object arrays
    cdef Arena arena

    def __cinit__(self, bytes_, classes, weights, Py_ssize_t n_classes, state, own):
        self.n_rows, self.n_readings, self.n_classes = len(classes), len(bytes_), n_classes
        self.width = 1 if n_classes == 2 else round_up(n_classes, 4)
        if self.n_rows % BATCH or not 0 <= np.min(classes) <= np.max(classes) < n_classes:
            raise ValueError("the rows are malformed")
        self.arrays, self.arena = (bytes_, classes, weights, state, own), Arena()
        self.bytes = <uint8_t*>data_of(bytes_, cnp.NPY_UINT8, self.n_readings * self.n_rows)
        self.classes = <int32_t*>data_of(classes, cnp.NPY_INT32, self.n_rows)
        self.weights = <float*>data_of(weights, cnp.NPY_FLOAT, self.n_rows)
        self.state = <float*>data_of(state, cnp.NPY_FLOAT, self.n_rows * self.width)
        self.own = <float*>data_of(own, cnp.NPY_FLOAT, self.n_rows)
        self.cells = <uint8_t*>self.arena.take(self.n_rows)

    def advance(self, factors, questions, Py_ssize_t start, Py_ssize_t stop, totals):
        """For these blocks of rows: apply the last table's `factors`, and move to the next table.

        `totals` is None, or (64, 2, width), and gets each cell's descent and curvature.
        """
        cdef Py_ssize_t row, i, first, size = CELLS * 2 * self.width
        if not 0 <= start <= stop <= self.n_rows // BATCH:
            raise ValueError("the blocks are out of range")
        cdef const float* by_cell = <float*>data_of(factors, cnp.NPY_FLOAT, CELLS * self.width)
        cdef const Question* asked = questions_of(questions, 1, self.n_readings)
        cdef double* target = NULL if totals is None else doubles_of(totals, size)
        cdef Arena arena = Arena()
        cdef float* sums = <float*>arena.take(4 * size * sizeof(float))
        with nogil:
            for first from start * BATCH <= first < stop * BATCH by FLOAT_RUN:
                for row from first <= row < min(first + FLOAT_RUN, stop * BATCH) by BATCH:
                    if self.width == 1:
                        self.advance_odds(row, by_cell, asked, sums if target else NULL)
                    elif self.width == 4:  # apart, so that the loops have a known length
                        self.advance_classes(row, by_cell, asked, sums if target else NULL, 4)
                    elif self.width == 8:
                        self.advance_classes(row, by_cell, asked, sums if target else NULL, 8)
                    else:
                        self.advance_classes(
                            row, by_cell, asked, sums if target else NULL, self.width
                        )
                for row in range(0 if not target else 4 if self.width == 1 else 1):
                    for i in range(size):
                        target[i] += sums[row * size + i]
                        sums[row * size + i] = 0

    cdef inline void advance_odds(
        self, Py_ssize_t row, const float* factors, const Question* asked, float* sums
    ) noexcept nogil:
        """Four copies of the sums, so that rows of one cell do not wait for each other."""
        cdef Py_ssize_t i
        cdef float odds[BATCH]
        cdef float pairs[2 * BATCH]
        cdef float own[BATCH]
        cdef float first, second, one = 1, most = 1 / LEAST_CHANCE, least = LEAST_CHANCE
        cdef uint8_t* cells = self.cells + row
        cdef const float* weights = self.weights + row
        cdef const int32_t* classes = self.classes + row
        for i in range(BATCH):
            odds[i] = self.state[row + i] * factors[cells[i]]
        for i in range(BATCH):
            odds[i] = min(max(odds[i], least), most)
            first = one / (one + odds[i])
            second = odds[i] * first
            own[i] = second * <float>classes[i] + first * <float>(1 - classes[i])
            pairs[2 * i] = weights[i] * (
                first * <float>classes[i] - second * <float>(1 - classes[i])
            )
            pairs[2 * i + 1] = weights[i] * first * second
        memcpy(self.state + row, odds, sizeof(odds))
        memcpy(self.own + row, own, sizeof(own))
        find_cells(asked, self.bytes + row, self.n_rows, 64, cells)
        for i in range(BATCH if sums else 0):
            add_floats(sums + ((i & 3) * CELLS + cells[i]) * 2, pairs + 2 * i, 2)

    cdef inline void advance_classes(
        self,
        Py_ssize_t row,
        const float* factors,
        const Question* asked,
        float* sums,
        Py_ssize_t width,
    ) noexcept nogil:
        cdef Py_ssize_t i, k
        cdef float scales[BATCH]
        cdef float lanes[4]
        cdef float weight, one = 1
        cdef float* chances
        cdef float* cell
        cdef const float* factor
        cdef quad p, total, least = q_fill(LEAST_CHANCE)
        for i in range(BATCH):
            chances, total = self.state + (row + i) * width, q_fill(0)
            factor = factors + self.cells[row + i] * width
            for k from 0 <= k < width by 4:
                p = q_max(q_mul(q_load(chances + k), q_load(factor + k)), least)
                q_store(chances + k, p)
                total = q_add(total, p)
            q_store(lanes, total)
            scales[i] = (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])
        for i in range(BATCH):
            scales[i] = one / scales[i]
        find_cells(asked, self.bytes + row, self.n_rows, 64, self.cells + row)
        for i in range(BATCH):
            chances, weight = self.state + (row + i) * width, self.weights[row + i]
            self.own[row + i] = chances[self.classes[row + i]] * scales[i]
            for k from 0 <= k < width by 4:
                q_store(chances + k, q_mul(q_load(chances + k), q_fill(scales[i])))
            if sums:
                cell = sums + self.cells[row + i] * 2 * width
                for k from 0 <= k < width by 4:
                    p = q_load(chances + k)
                    total = q_mul(p, q_fill(weight))
                    q_store(cell + k, q_sub(q_load(cell + k), total))
                    total = q_mul(total, q_sub(q_fill(1), p))
                    q_store(cell + width + k, q_add(q_load(cell + width + k), total))
        for i in range(BATCH if sums else 0):  # apart, since a lone store would stall the vectors
            sums[self.cells[row + i] * 2 * width + self.classes[row + i]] += self.weights[row + i]


cdef inline void add_floats(float* target, const float* source, Py_ssize_t size) noexcept nogil:
    """`size` is 2, or a multiple of 4."""
    cdef Py_ssize_t k
    if size == 2:
        add_pair(target, source)
    else:
        for k from 0 <= k < size by 4:
            q_store(target + k, q_add(q_load(target + k), q_load(source + k)))


def newton_steps(totals, double rate, double ridge, double most, cells):
    """From `advance`'s totals to (64, width) `cells`.

    The ridge pulls a cell toward the step for its first five answers, that one toward the step for
    four, and so on. So where rows are few, a table acts as a smaller one.
    """
    cdef Py_ssize_t k, c, size, width = cnp.PyArray_SIZE(<cnp.ndarray?>cells) // CELLS
    cdef const double* sums = doubles_of(totals, 2 * CELLS * width)
    cdef double* target = doubles_of(cells, CELLS * width)
    # A table of `size` cells lies from `size` on.
    cdef double descents[2 * CELLS]
    cdef double curvatures[2 * CELLS]
    cdef double steps[2 * CELLS]
    for k in range(width):
        for c in range(CELLS):
            descents[CELLS + c] = sums[2 * c * width + k]
            curvatures[CELLS + c] = sums[(2 * c + 1) * width + k]
        size = CELLS
        while size > 2:
            size //= 2
            for c in range(size, 2 * size):
                descents[c] = descents[c + size] + descents[c + 2 * size]
                curvatures[c] = curvatures[c + size] + curvatures[c + 2 * size]
        steps[1] = 0
        while size <= CELLS:
            for c in range(size, 2 * size):
                steps[c] = descents[c] + ridge * steps[size // 2 + c % (size // 2)]
                steps[c] /= curvatures[c] + ridge
            size *= 2
        for c in range(CELLS):
            target[c * width + k] = min(max(rate * steps[CELLS + c], -most), most)
