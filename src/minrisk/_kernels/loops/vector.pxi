# The operations of simd.h, and the block sizes built on them.

cdef extern from "simd.h" nogil:
    enum: LANES
    ctypedef struct vec:
        pass
    vec v_load(const double*)
    vec v_load_float(const float*)
    void v_store(double*, vec)
    void v_store_int(int32_t*, vec)
    vec v_fill(double)
    vec v_add(vec, vec)
    vec v_sub(vec, vec)
    vec v_mul(vec, vec)
    vec v_div(vec, vec)
    vec v_fma(vec, vec, vec)
    vec v_max(vec, vec)
    vec v_min(vec, vec)
    vec v_less(vec, vec)
    vec v_less_equal(vec, vec)
    vec v_equal(vec, vec)
    vec v_keep(vec, vec)
    vec v_select(vec, vec, vec)
    bint v_all(vec)
    vec v_to_exponent(vec)
    void v_transpose(vec*)
    enum: WIDE_LANES
    ctypedef struct wide:
        pass
    wide w_load(const double*)
    void w_store(double*, wide)
    wide w_fill(double)
    wide w_fma(wide, wide, wide)
    wide w_add(wide, wide)
    wide w_mul(wide, wide)
    wide w_min(wide, wide)
    wide w_max(wide, wide)
    wide w_load_float(const float*)
    wide w_load_whole(const int64_t*)
    wide w_if_less(wide, wide, wide, wide)
    wide w_if_equal(wide, wide, wide, wide)
    void w_unzip(const double*, wide*)
    void prefetch(const void*, Py_ssize_t)
    Py_ssize_t step_without_unrolling(Py_ssize_t)

cdef extern from "quad.h" nogil:
    ctypedef struct quad:
        pass
    quad q_load(const float*)
    void q_store(float*, quad)
    quad q_fill(float)
    quad q_add(quad, quad)
    quad q_sub(quad, quad)
    quad q_mul(quad, quad)
    quad q_div(quad, quad)
    quad q_max(quad, quad)
    void q_unzip(quad, quad, quad*)
    void add_pair(float*, const float*)

cdef extern from "singles.h" nogil:
    enum: SINGLE_LANES
    ctypedef struct singles:
        pass
    singles s_load(const float*)
    singles s_load_double(const double*)
    void s_store(float*, singles)
    singles s_fill(float)
    singles s_add(singles, singles)
    singles s_add_pairs(singles, singles)
    singles s_sub(singles, singles)
    singles s_mul(singles, singles)
    singles s_fma(singles, singles, singles)
    singles s_max(singles, singles)
    singles s_min(singles, singles)
    singles s_or(singles, singles)
    singles s_if_less(singles, singles, singles, singles)
    singles s_to_exponent(singles)
    unsigned s_signs(singles)
    unsigned s_at_most(singles, singles)
    float s_greatest(singles)
    float s_total(singles)
    int first_lane(unsigned)

cdef extern from "bytes.h" nogil:
    enum: BYTE_LANES
    ctypedef struct octets:
        pass
    octets b_load(const uint8_t*)
    void b_store(uint8_t*, octets)
    octets b_zero()
    octets b_answer(octets, octets, uint8_t, uint8_t)
    enum: SHUFFLE_EFFORT
    octets b_repeat(uint32_t)
    octets b_split(octets, octets, octets, octets)
    octets b_pick(octets, const uint8_t*, octets, octets)

cdef extern from "key_search.h" nogil:
    enum: MOST_KEY_DEPTH
    bint search_keys(const float*, int, int32_t, const double*, int32_t*)

cdef enum:
    MAX_LANES = 4
    TILE = 48  # rows worked on at once; column j of a tile starts at j * TILE
    PANEL = 4  # outputs computed at once; class axes are padded to a multiple of it
    CACHE_LINE = 64

TILE_ROWS = TILE


cdef inline Py_ssize_t round_up(Py_ssize_t size, Py_ssize_t multiple) noexcept nogil:
    return (size + multiple - 1) // multiple * multiple


cdef inline vec v_load_real(const cython.floating* source) noexcept nogil:
    if cython.floating is float:
        return v_load_float(source)
    else:
        return v_load(source)


cdef inline vec v_true() noexcept nogil:
    return v_equal(v_fill(0), v_fill(0))


cdef inline vec v_observed(vec x) noexcept nogil:
    return v_equal(x, x)


cdef inline vec v_within(vec x, double low, double high) noexcept nogil:
    return v_keep(v_less_equal(v_fill(low), x), v_less_equal(x, v_fill(high)))


cdef inline bint w_all_within(wide x, double low, double high) noexcept nogil:
    cdef Py_ssize_t i
    cdef double lanes[2 * MAX_LANES]
    cdef vec valid = v_true()
    w_store(lanes, x)
    for i from 0 <= i < WIDE_LANES by LANES:
        valid = v_keep(valid, v_within(v_load(lanes + i), low, high))
    return v_all(valid)


cdef inline void v_add_to(double* target, vec x) noexcept nogil:
    v_store(target, v_add(v_load(target), x))


cdef inline vec v_exp(vec x) noexcept nogil:
    """exp(x) for x <= 0. Results too small for a normal float become 0: subnormals are slow."""
    cdef vec in_range = v_less(v_fill(-708.39), x)
    x = v_keep(in_range, x)
    # Adding 1.5 * 2**52 rounds x / ln 2 to an integer n, and leaves n + 1023 in the low bits.
    cdef vec rounder = v_fill(6755399441055744.0 + 1023)
    cdef vec biased = v_fma(x, v_fill(1.4426950408889634), rounder)
    cdef vec n = v_sub(biased, rounder)
    # ln 2 in two parts, the first so short that its product with n is exact.
    cdef vec r = v_fma(n, v_fill(-0.693145751953125), x)
    r = v_fma(n, v_fill(-1.4286068203094173e-06), r)
    # The Taylor series to r**13, as even and odd halves that run side by side.
    cdef vec square = v_mul(r, r)
    cdef vec even = v_fma(square, v_fill(1 / 479001600.0), v_fill(1 / 3628800.0))
    cdef vec odd = v_fma(square, v_fill(1 / 6227020800.0), v_fill(1 / 39916800.0))
    even = v_fma(square, even, v_fill(1 / 40320.0))
    odd = v_fma(square, odd, v_fill(1 / 362880.0))
    even = v_fma(square, even, v_fill(1 / 720.0))
    odd = v_fma(square, odd, v_fill(1 / 5040.0))
    even = v_fma(square, even, v_fill(1 / 24.0))
    odd = v_fma(square, odd, v_fill(1 / 120.0))
    even = v_fma(square, even, v_fill(1 / 2.0))
    odd = v_fma(square, odd, v_fill(1 / 6.0))
    cdef vec series = v_add(v_fill(1), v_fma(square, v_fma(r, odd, even), r))
    return v_keep(in_range, v_mul(series, v_to_exponent(biased)))


cdef inline singles s_load_real(const cython.floating* source) noexcept nogil:
    if cython.floating is float:
        return s_load(source)
    else:
        return s_load_double(source)


cdef inline void s_add_to(float* target, singles x) noexcept nogil:
    s_store(target, s_add(s_load(target), x))


cdef inline singles s_totals(const singles* vectors) noexcept nogil:
    """The total of each of SINGLE_LANES vectors."""
    cdef Py_ssize_t i
    cdef singles sums[2 * SINGLE_LANES]  # a tree, whose node i has the children 2i and 2i + 1
    for i in range(SINGLE_LANES):
        sums[SINGLE_LANES + i] = vectors[i]
    for i in range(SINGLE_LANES - 1, 0, -1):
        sums[i] = s_add_pairs(sums[2 * i], sums[2 * i + 1])
    return sums[1]


cdef float[16] LANE_NUMBERS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]


cdef inline singles s_keep_last(singles x, Py_ssize_t count, float rest) noexcept nogil:
    """The last `count` lanes, with `rest` in the others."""
    return s_if_less(s_load(LANE_NUMBERS), s_fill(SINGLE_LANES - count), s_fill(rest), x)


cdef double S_EXP_ERROR = 1.5e-5  # relative, with the rounding of its argument


cdef inline singles s_exp(singles x) noexcept nogil:
    """A rough exp(x) for x up to about 0, by the steps of `v_exp`. It is never below 6e-26."""
    x = s_max(s_fill(-58), x)
    cdef singles rounder = s_fill(12582912 + 127)
    cdef singles biased = s_fma(x, s_fill(1.44269504), rounder)
    cdef singles r = s_fma(s_sub(biased, rounder), s_fill(-0.693147181), x)
    cdef singles series = s_fma(r, s_fill(1 / 120.0), s_fill(1 / 24.0))
    series = s_fma(r, s_fma(r, series, s_fill(1 / 6.0)), s_fill(0.5))
    series = s_fma(r, s_fma(r, series, s_fill(1)), s_fill(1))
    return s_mul(series, s_to_exponent(biased))
