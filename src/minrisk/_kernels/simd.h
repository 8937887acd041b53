/* A vector of LANES doubles, and the few operations that the kernels need.
 *
 * The compiler's target picks the form; MINRISK_PLAIN_C forces the last one. Everything is a
 * function or macro, never an operator, because MSVC has no operators on vectors.
 *
 *   v_less, v_less_equal, v_equal   give a mask, which is false where either side is NaN
 *   v_keep(mask, a)                 a where the mask is true, else 0; also the "and" of two masks
 *   v_max(a, b), v_min(a, b)        b where either is NaN
 *   v_to_exponent(a)                the low bits of a, shifted into the exponent field
 *   v_store_int(p, a)               truncates; a must fit in an int32
 *   v_transpose(block)              transposes LANES vectors in place
 *
 * A `wide` is the longest vector there is, for loops with rows in the lanes that nothing but
 * arithmetic limits. The others put a few classes or columns there, and would only pad it.
 *
 *   w_if_less(a, b, x, y), w_if_equal   the bits of x where the comparison holds, else those of y
 *   w_unzip(p, pair)                    the even and the odd ones of 2 * WIDE_LANES doubles
 */
#ifndef MINRISK_SIMD_H
#define MINRISK_SIMD_H

#include <stdint.h>
#include <string.h>

#if defined(_MSC_VER)
#define V_INLINE static __forceinline
#else
#define V_INLINE static inline __attribute__((always_inline))
#endif

#if !defined(MINRISK_PLAIN_C) && defined(__AVX2__) && (defined(__FMA__) || defined(_MSC_VER))

#include <immintrin.h>
#define LANES 4
typedef __m256d vec;
#define v_load _mm256_loadu_pd
#define v_store _mm256_storeu_pd
#define v_fill _mm256_set1_pd
#define v_add _mm256_add_pd
#define v_sub _mm256_sub_pd
#define v_mul _mm256_mul_pd
#define v_div _mm256_div_pd
#define v_fma _mm256_fmadd_pd
#define v_max _mm256_max_pd
#define v_min _mm256_min_pd
#define v_keep _mm256_and_pd
V_INLINE vec v_less(vec a, vec b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
V_INLINE vec v_less_equal(vec a, vec b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
V_INLINE vec v_equal(vec a, vec b) { return _mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
V_INLINE vec v_select(vec mask, vec a, vec b) { return _mm256_blendv_pd(b, a, mask); }
V_INLINE int v_all(vec mask) { return _mm256_movemask_pd(mask) == 15; }
V_INLINE vec v_load_float(const float *p) { return _mm256_cvtps_pd(_mm_loadu_ps(p)); }
V_INLINE void v_store_int(int32_t *p, vec a) {
    _mm_storeu_si128((__m128i *)p, _mm256_cvttpd_epi32(a));
}
V_INLINE vec v_to_exponent(vec a) {
    return _mm256_castsi256_pd(_mm256_slli_epi64(_mm256_castpd_si256(a), 52));
}
V_INLINE void v_transpose(vec *block) {
    vec even01 = _mm256_unpacklo_pd(block[0], block[1]);
    vec odd01 = _mm256_unpackhi_pd(block[0], block[1]);
    vec even23 = _mm256_unpacklo_pd(block[2], block[3]);
    vec odd23 = _mm256_unpackhi_pd(block[2], block[3]);
    block[0] = _mm256_permute2f128_pd(even01, even23, 0x20);
    block[1] = _mm256_permute2f128_pd(odd01, odd23, 0x20);
    block[2] = _mm256_permute2f128_pd(even01, even23, 0x31);
    block[3] = _mm256_permute2f128_pd(odd01, odd23, 0x31);
}

#elif !defined(MINRISK_PLAIN_C) && (defined(__SSE2__) || defined(_M_X64))

#include <emmintrin.h>
#define LANES 2
typedef __m128d vec;
#define v_load _mm_loadu_pd
#define v_store _mm_storeu_pd
#define v_fill _mm_set1_pd
#define v_add _mm_add_pd
#define v_sub _mm_sub_pd
#define v_mul _mm_mul_pd
#define v_div _mm_div_pd
#define v_max _mm_max_pd
#define v_min _mm_min_pd
#define v_keep _mm_and_pd
#define v_less _mm_cmplt_pd
#define v_less_equal _mm_cmple_pd
#define v_equal _mm_cmpeq_pd
V_INLINE vec v_fma(vec a, vec b, vec c) { return _mm_add_pd(_mm_mul_pd(a, b), c); }
V_INLINE vec v_select(vec mask, vec a, vec b) {
    return _mm_or_pd(_mm_and_pd(mask, a), _mm_andnot_pd(mask, b));
}
V_INLINE int v_all(vec mask) { return _mm_movemask_pd(mask) == 3; }
V_INLINE vec v_load_float(const float *p) { return _mm_set_pd(p[1], p[0]); }
V_INLINE void v_store_int(int32_t *p, vec a) {
    __m128i whole = _mm_cvttpd_epi32(a);
    memcpy(p, &whole, 2 * sizeof *p);
}
V_INLINE vec v_to_exponent(vec a) {
    return _mm_castsi128_pd(_mm_slli_epi64(_mm_castpd_si128(a), 52));
}
V_INLINE void v_transpose(vec *block) {
    vec first = _mm_unpacklo_pd(block[0], block[1]);
    block[1] = _mm_unpackhi_pd(block[0], block[1]);
    block[0] = first;
}

#elif !defined(MINRISK_PLAIN_C) && (defined(__aarch64__) || defined(_M_ARM64))

#include <arm_neon.h>
#define LANES 2
typedef float64x2_t vec;
#define v_load vld1q_f64
#define v_store vst1q_f64
#define v_fill vdupq_n_f64
#define v_add vaddq_f64
#define v_sub vsubq_f64
#define v_mul vmulq_f64
#define v_div vdivq_f64
V_INLINE vec v_fma(vec a, vec b, vec c) { return vfmaq_f64(c, a, b); }
V_INLINE vec v_less(vec a, vec b) { return vreinterpretq_f64_u64(vcltq_f64(a, b)); }
V_INLINE vec v_less_equal(vec a, vec b) { return vreinterpretq_f64_u64(vcleq_f64(a, b)); }
V_INLINE vec v_equal(vec a, vec b) { return vreinterpretq_f64_u64(vceqq_f64(a, b)); }
V_INLINE vec v_select(vec mask, vec a, vec b) {
    return vbslq_f64(vreinterpretq_u64_f64(mask), a, b);
}
V_INLINE vec v_max(vec a, vec b) { return v_select(v_less(b, a), a, b); }
V_INLINE vec v_min(vec a, vec b) { return v_select(v_less(a, b), a, b); }
V_INLINE vec v_keep(vec mask, vec a) {
    return vreinterpretq_f64_u64(vandq_u64(vreinterpretq_u64_f64(mask), vreinterpretq_u64_f64(a)));
}
V_INLINE int v_all(vec mask) { return vminvq_u32(vreinterpretq_u32_f64(mask)) != 0; }
V_INLINE vec v_load_float(const float *p) { return vcvt_f64_f32(vld1_f32(p)); }
V_INLINE void v_store_int(int32_t *p, vec a) { vst1_s32(p, vmovn_s64(vcvtq_s64_f64(a))); }
V_INLINE vec v_to_exponent(vec a) {
    return vreinterpretq_f64_u64(vshlq_n_u64(vreinterpretq_u64_f64(a), 52));
}
V_INLINE void v_transpose(vec *block) {
    vec first = vzip1q_f64(block[0], block[1]);
    block[1] = vzip2q_f64(block[0], block[1]);
    block[0] = first;
}

#else

#define LANES 1
typedef double vec;
V_INLINE vec v_load(const double *p) { return *p; }
V_INLINE void v_store(double *p, vec a) { *p = a; }
V_INLINE vec v_fill(double a) { return a; }
V_INLINE vec v_add(vec a, vec b) { return a + b; }
V_INLINE vec v_sub(vec a, vec b) { return a - b; }
V_INLINE vec v_mul(vec a, vec b) { return a * b; }
V_INLINE vec v_div(vec a, vec b) { return a / b; }
V_INLINE vec v_fma(vec a, vec b, vec c) { return a * b + c; }
V_INLINE vec v_max(vec a, vec b) { return a > b ? a : b; }
V_INLINE vec v_min(vec a, vec b) { return a < b ? a : b; }
V_INLINE vec v_less(vec a, vec b) { return a < b; }
V_INLINE vec v_less_equal(vec a, vec b) { return a <= b; }
V_INLINE vec v_equal(vec a, vec b) { return a == b; }
V_INLINE vec v_select(vec mask, vec a, vec b) { return mask != 0 ? a : b; }
V_INLINE vec v_keep(vec mask, vec a) { return mask != 0 ? a : 0; }
V_INLINE int v_all(vec mask) { return mask != 0; }
V_INLINE vec v_load_float(const float *p) { return *p; }
V_INLINE void v_store_int(int32_t *p, vec a) { *p = (int32_t)a; }
V_INLINE vec v_to_exponent(vec a) {
    uint64_t bits;
    memcpy(&bits, &a, sizeof bits);
    bits <<= 52;
    memcpy(&a, &bits, sizeof bits);
    return a;
}
V_INLINE void v_transpose(vec *block) { (void)block; }

#endif

#if LANES == 4 && defined(__AVX512F__)
#define WIDE_LANES 8
typedef __m512d wide;
#define w_load _mm512_loadu_pd
#define w_store _mm512_storeu_pd
#define w_fill _mm512_set1_pd
#define w_fma _mm512_fmadd_pd
#define w_add _mm512_add_pd
#define w_mul _mm512_mul_pd
#define w_min _mm512_min_pd
#define w_max _mm512_max_pd
V_INLINE wide w_load_float(const float *p) { return _mm512_cvtps_pd(_mm256_loadu_ps(p)); }
V_INLINE wide w_load_whole(const int64_t *p) { return _mm512_cvtepi64_pd(_mm512_loadu_si512(p)); }
V_INLINE wide w_if_less(wide a, wide b, wide x, wide y) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_LT_OQ), y, x);
}
V_INLINE wide w_if_equal(wide a, wide b, wide x, wide y) {
    return _mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ), y, x);
}
V_INLINE void w_unzip(const double *p, wide *pair) {
    wide first = w_load(p), second = w_load(p + 8);
    pair[0] = _mm512_permutex2var_pd(first, _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14), second);
    pair[1] = _mm512_permutex2var_pd(first, _mm512_setr_epi64(1, 3, 5, 7, 9, 11, 13, 15), second);
}
#else
#define WIDE_LANES LANES
typedef vec wide;
#define w_load v_load
#define w_store v_store
#define w_fill v_fill
#define w_fma v_fma
#define w_add v_add
#define w_mul v_mul
#define w_min v_min
#define w_max v_max
#define w_load_float v_load_float
V_INLINE wide w_load_whole(const int64_t *p) {
    double values[LANES];
    for (int i = 0; i < LANES; i++)
        values[i] = (double)p[i];
    return v_load(values);
}
V_INLINE wide w_if_less(wide a, wide b, wide x, wide y) { return v_select(v_less(a, b), x, y); }
V_INLINE wide w_if_equal(wide a, wide b, wide x, wide y) { return v_select(v_equal(a, b), x, y); }
V_INLINE void w_unzip(const double *p, wide *pair) {
    double even[LANES], odd[LANES];
    for (int i = 0; i < LANES; i++) {
        even[i] = p[2 * i];
        odd[i] = p[2 * i + 1];
    }
    pair[0] = v_load(even);
    pair[1] = v_load(odd);
}
#endif

/* Ask for the cache line `offset` bytes past p. That address need not be valid. */
V_INLINE void prefetch(const void *p, intptr_t offset) {
    const char *line = (const char *)((uintptr_t)p + (uintptr_t)offset);
#if defined(__GNUC__) || defined(__clang__)
    __builtin_prefetch(line, 0, 2);
#elif defined(_M_X64) && !defined(MINRISK_PLAIN_C)
    _mm_prefetch(line, _MM_HINT_T1);
#else
    (void)line;
#endif
}

/* i + 1, hidden from the compiler so that it cannot unroll the loop. GCC spills a register when it
 * unrolls one whose sums fill the sixteen of SSE2 or AVX2. */
V_INLINE intptr_t step_without_unrolling(intptr_t i) {
#if defined(__GNUC__) && defined(__x86_64__) && !defined(__AVX512F__)
    __asm__("" : "+r"(i));
#endif
    return i + 1;
}

#endif
