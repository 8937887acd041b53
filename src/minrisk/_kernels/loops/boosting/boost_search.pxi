# The search for a table's questions, on histograms of a sample's descents and curvatures.
#
# A row has a pair of those for each of a few channels: one for two classes, else one for each class
# or group of classes. A reading's histogram is by byte, then cell, then channel.

cpdef enum Order:
    RANKED  # the bytes are in order
    GAPPED  # the same, but 0 is a missing value, which may go with either end
    UNRANKED  # each byte is tried against the rest

cdef enum:
    MOST_FLOATS = 512  # of one byte: 32 cells of 8 pairs

cdef struct Choice:
    Question question
    float gain


cdef inline float gain_of(
    const float* part, const float* whole, Py_ssize_t size, float ridge
) noexcept nogil:
    """Σ descent² / (curvature + ridge) on both sides. 8 divides `size`."""
    cdef Py_ssize_t k
    cdef float lanes[4]
    cdef quad pair[2]
    cdef quad rest[2]
    cdef quad yes, no, total = q_fill(0)
    for k from 0 <= k < size by 8:
        q_unzip(q_load(part + k), q_load(part + k + 4), pair)
        q_unzip(q_load(whole + k), q_load(whole + k + 4), rest)
        rest[0] = q_sub(rest[0], pair[0])
        no = q_add(q_max(q_sub(rest[1], pair[1]), q_fill(0)), q_fill(ridge))
        yes = q_add(q_max(pair[1], q_fill(0)), q_fill(ridge))
        pair[0] = q_add(q_mul(q_mul(pair[0], pair[0]), no), q_mul(q_mul(rest[0], rest[0]), yes))
        total = q_add(total, q_div(pair[0], q_mul(yes, no)))
    q_store(lanes, total)
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3])


@cython.final
cdef class QuestionSearch:
    """The workspace of one search at a time. `sizes` counts each reading's bytes."""

    cdef BoostedRows rows
    cdef Arena arena
    cdef const int32_t* sizes
    cdef const int32_t* orders
    cdef Py_ssize_t most_rows, most_readings, most_size, size, stride
    cdef readonly Py_ssize_t n_channels
    cdef int32_t* sampled
    cdef int32_t* active  # the rows that answered yes to the last question, as are the next two
    cdef int32_t* places
    cdef float* active_pairs
    cdef float* pairs
    cdef uint8_t* cells
    cdef float* histograms
    cdef object arrays

    def __cinit__(
        self, BoostedRows rows not None, sizes, orders,
        Py_ssize_t most_rows, Py_ssize_t most_readings,
    ):
        self.rows, self.arena, self.arrays = rows, Arena(), (sizes, orders)
        self.sizes = <int32_t*>data_of(sizes, cnp.NPY_INT32, rows.n_readings)
        self.orders = <int32_t*>data_of(orders, cnp.NPY_INT32, rows.n_readings)
        if not (rows.arrays[0].max(axis=1) < sizes).all() or sizes.max() > 255 or most_rows < 1:
            raise ValueError("a reading has a byte that is out of range")
        self.most_rows, self.most_readings, self.most_size = most_rows, most_readings, sizes.max()
        self.n_channels = min(rows.width, 8)
        self.size = 2 * self.n_channels
        self.stride = CELLS // 2 * self.size + 16  # the gap spreads the bytes over the cache
        self.sampled, self.active = self.arena.ints(most_rows + 1), self.arena.ints(most_rows + 1)
        self.places = self.arena.ints(most_rows + 1)
        self.cells = <uint8_t*>self.arena.take(most_rows)
        self.pairs = <float*>self.arena.doubles((most_rows + 1) * self.n_channels)
        self.active_pairs = <float*>self.arena.doubles((most_rows + 1) * self.n_channels)
        self.histograms = <float*>self.arena.take(
            most_readings * self.most_size * self.stride * sizeof(float)
        )

    def run(
        self,
        readings,
        channels,
        Py_ssize_t start,
        Py_ssize_t stop,
        float rate,
        uint32_t phase,
        float ridge,
        questions,
        gains,
    ):
        """Write six `questions` about `readings`, and in `gains` the most that each offered.

        A row is sampled with the chance `rate` × its weight × the probability of other classes,
        and weighed up to make good for it. `channels` has that of each class.
        """
        cdef Py_ssize_t i, n, n_readings = len(readings)
        cdef const int32_t* listed = <int32_t*>data_of(readings, cnp.NPY_INT32, n_readings)
        cdef const int32_t* groups = <int32_t*>data_of(channels, cnp.NPY_INT32, self.rows.n_classes)
        cdef Question* found = <Question*>data_of(questions, cnp.NPY_INT32, 3 * DEPTH)
        cdef double* offered = doubles_of(gains, n_readings)
        cdef bint is_sound = 0 < n_readings <= self.most_readings and 0 < rate <= FLT_MAX
        for i in range(n_readings):
            is_sound &= 0 <= listed[i] < self.rows.n_readings
        for i in range(self.rows.n_classes):
            is_sound &= 0 <= groups[i] < self.n_channels
        if not (is_sound and 0 <= start <= stop <= self.rows.n_rows):
            raise ValueError("the search is malformed")
        with nogil:
            n = self.sample(start, stop, rate, phase, groups)
            if self.size == 2:  # apart, so that the loops have a known length
                self.grow(n, listed, n_readings, ridge, found, offered, 2)
            elif self.size == 8:
                self.grow(n, listed, n_readings, ridge, found, offered, 8)
            else:
                self.grow(n, listed, n_readings, ridge, found, offered, 16)

    cdef inline uint32_t chance_of(self, Py_ssize_t row, float rate) noexcept nogil:
        """In 65,536ths."""
        cdef float one = 1, chance = rate * self.rows.weights[row] * (one - self.rows.own[row])
        return <uint32_t><int32_t>(max(min(chance, one), <float>0) * <float>65536)

    cdef Py_ssize_t sample(
        self, Py_ssize_t start, Py_ssize_t stop, float rate, uint32_t phase, const int32_t* groups
    ) noexcept nogil:
        """Take a row each time that the running sum of the chances passes a whole number."""
        cdef Py_ssize_t row, i, k, size, n = 0
        cdef uint32_t chances[BATCH]
        cdef float weight, first, second, one = 1
        cdef float* pair
        cdef const float* state
        for row from start <= row < stop by BATCH:
            size = min(<Py_ssize_t>BATCH, stop - row, self.most_rows - n)
            for i in range(size):
                chances[i] = self.chance_of(row + i, rate)
            for i in range(size):
                phase = (phase & 0xFFFF) + chances[i]
                self.sampled[n] = <int32_t>(row + i)
                n += phase >> 16
        for i in range(n):
            row, pair = self.sampled[i], self.pairs + i * self.size
            weight = self.rows.weights[row] * <float>65536 / <float>self.chance_of(row, rate)
            state = self.rows.state + row * self.rows.width
            if self.size == 2:
                first = one / (one + state[0])
                second = state[0] * first
                pair[0] = weight * (<float>self.rows.classes[row] - second)
                pair[1] = weight * first * second
                continue
            memset(pair, 0, self.size * sizeof(float))
            for k in range(self.rows.n_classes):
                pair[2 * groups[k]] += state[k]
            for k in range(self.n_channels):
                first = pair[2 * k]
                pair[2 * k], pair[2 * k + 1] = -weight * first, weight * first * (one - first)
            pair[2 * groups[self.rows.classes[row]]] += weight
        return n

    cdef inline void grow(
        self,
        Py_ssize_t n,
        const int32_t* readings,
        Py_ssize_t n_readings,
        float ridge,
        Question* found,
        double* offered,
        Py_ssize_t size,
    ) noexcept nogil:
        """Only the rows that answer yes are counted again. The others are what is left."""
        cdef Py_ssize_t d, r, n_active = n
        cdef float whole[MOST_FLOATS]
        cdef float nothing[MOST_FLOATS]
        cdef float before
        cdef Choice best, choice
        memset(nothing, 0, sizeof(nothing))
        memset(self.cells, 0, n)
        memset(self.places, 0, n * sizeof(int32_t))
        memcpy(self.active, self.sampled, n * sizeof(int32_t))
        memcpy(self.active_pairs, self.pairs, n * size * sizeof(float))
        for d in range(DEPTH):
            found[d] = Question(readings[0], 255, 0)  # which no byte answers with yes
        for d in range(DEPTH):
            for r from 0 <= r < n_readings by 4:
                self.count(readings, r, min(n_readings - r, 4), n_active, d, size)
            self.add_up(self.sizes[readings[0]], max(size << d, 8), whole)
            before = gain_of(nothing, whole, max(size << d, 8), ridge)
            best = Choice(found[d], before * <float>1.00001)
            for r in range(n_readings):
                choice = self.best_question(r, readings[r], whole, max(size << d, 8), ridge)
                offered[r] = max(offered[r] if d else 0, choice.gain - before)
                best = choice if choice.gain > best.gain else best
            if best.question.low == 255:
                return
            found[d] = best.question
            if d + 1 < DEPTH:
                n_active = self.split(found + d, n, d, size)

    cdef inline float* histogram(self, Py_ssize_t r) noexcept nogil:
        return self.histograms + r * self.most_size * self.stride

    cdef inline void count(
        self,
        const int32_t* readings,
        Py_ssize_t first,
        Py_ssize_t n_abreast,
        Py_ssize_t n_active,
        Py_ssize_t depth,
        Py_ssize_t size,
    ) noexcept nogil:
        cdef Py_ssize_t r, i, b, k, row, stride = self.stride
        cdef Py_ssize_t half = (size << depth) // 2 if depth else 0
        cdef const uint8_t* columns[4]
        cdef float* targets[4]
        cdef float* cells
        cdef const float* pair
        for r in range(n_abreast):
            columns[r] = self.rows.bytes + readings[first + r] * self.rows.n_rows
            targets[r] = self.histogram(first + r)
            for b in range(self.sizes[readings[first + r]]):
                cells = targets[r] + b * stride
                for k from max(half, 8 * (depth > 0)) <= k < max(size << depth, 8) by 4:
                    q_store(cells + k, q_fill(0))
        for i in range(n_active):
            row, b, pair = self.active[i], self.places[i], self.active_pairs + i * size
            if n_abreast == 4:
                for r in range(4):
                    add_floats(targets[r] + columns[r][row] * stride + b, pair, size)
            else:
                for r in range(n_abreast):
                    add_floats(targets[r] + columns[r][row] * stride + b, pair, size)
        for r in range(n_abreast if depth else 0):
            for b in range(self.sizes[readings[first + r]]):
                cells = targets[r] + b * stride
                if half == 2:
                    cells[0], cells[1] = cells[0] - cells[2], cells[1] - cells[3]
                for k from 0 <= k < half - 2 by 4:
                    q_store(cells + k, q_sub(q_load(cells + k), q_load(cells + half + k)))

    cdef inline void add_up(self, Py_ssize_t n_bytes, Py_ssize_t size, float* whole) noexcept nogil:
        cdef Py_ssize_t b
        memset(whole, 0, size * sizeof(float))
        for b in range(n_bytes):
            add_floats(whole, self.histograms + b * self.stride, size)

    cdef Choice best_question(
        self, Py_ssize_t r, int32_t reading, const float* whole, Py_ssize_t size, float ridge
    ) noexcept nogil:
        cdef int32_t low, b, order = self.orders[reading]
        cdef float part[MOST_FLOATS]
        cdef float gain
        cdef const float* cells
        cdef Choice best = Choice(Question(reading, 255, 0), 0)
        for low in range(2 if order == GAPPED else 1):
            memset(part, 0, size * sizeof(float))
            for b in range(low, self.sizes[reading] - (order != UNRANKED)):
                cells = self.histogram(r) + b * self.stride
                if order != UNRANKED:
                    add_floats(part, cells, size)
                gain = gain_of(cells if order == UNRANKED else part, whole, size, ridge)
                if gain > best.gain:
                    best.gain, best.question.low = gain, b if order == UNRANKED else low
                    best.question.span = b - best.question.low
        return best

    cdef inline Py_ssize_t split(
        self, Question* question, Py_ssize_t n, Py_ssize_t depth, Py_ssize_t size
    ) noexcept nogil:
        """Turn the question round if that makes yes the rarer answer, and list those rows."""
        cdef Py_ssize_t i, n_yes = 0
        cdef uint8_t bit = 1 << depth, flip
        cdef Question asked = question[0]
        cdef const uint8_t* column = self.rows.bytes + asked.reading * self.rows.n_rows
        cdef uint8_t* cells = self.cells
        cdef const int32_t* sampled = self.sampled
        cdef int32_t* active = self.active
        for i in range(n):
            flip = is_yes(asked, column[sampled[i]])
            cells[i] |= flip << depth
            n_yes += flip
        flip = bit if 2 * n_yes > n else 0
        if flip:  # a range of bytes wraps round
            question.low, question.span = asked.low + asked.span + 1, 254 - asked.span
        n_yes = 0
        for i in range(n):
            cells[i] ^= flip
            active[n_yes] = <int32_t>i
            n_yes += cells[i] >> depth
        for i in range(n_yes):
            memcpy(
                self.active_pairs + i * size, self.pairs + active[i] * size, size * sizeof(float)
            )
            self.places[i], active[i] = cells[active[i]] * <int32_t>size, sampled[active[i]]
        return n_yes
