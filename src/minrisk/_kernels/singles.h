/* The longest vector of floats, for loops that screen in float32 what is then settled in float64.
 *
 *   s_load_double(p)         SINGLE_LANES doubles, rounded
 *   s_max(a, b), s_min(a, b) b where either is NaN
 *   s_or(a, b)               the bits of both
 *   s_signs(a)               a bit for each lane, set where the sign is
 *   s_at_most(a, b)          a bit for each lane, set where a <= b
 *   s_if_less(a, b, x, y)    x where a < b, else y
 *   s_to_exponent(a)         the low bits of a, shifted into the exponent field
 *   s_add_pairs(a, b)        the sums of neighbouring lanes, those of a and then those of b
 *   s_greatest(a), s_total(a)   of the lanes; the greatest is unspecified if one is NaN
 */
#ifndef MINRISK_SINGLES_H
#define MINRISK_SINGLES_H

#include "simd.h"

#if LANES > 1 && (defined(__SSE2__) || defined(_M_X64))
V_INLINE float greatest_of_four(__m128 a) {
    a = _mm_max_ps(a, _mm_movehl_ps(a, a));
    return _mm_cvtss_f32(_mm_max_ss(a, _mm_shuffle_ps(a, a, 1)));
}
V_INLINE float total_of_four(__m128 a) {
    a = _mm_add_ps(a, _mm_movehl_ps(a, a));
    return _mm_cvtss_f32(_mm_add_ss(a, _mm_shuffle_ps(a, a, 1)));
}
#endif

#if WIDE_LANES == 8

#define SINGLE_LANES 16
typedef __m512 singles;
#define s_load _mm512_loadu_ps
#define s_store _mm512_storeu_ps
#define s_fill _mm512_set1_ps
#define s_add _mm512_add_ps
#define s_sub _mm512_sub_ps
#define s_mul _mm512_mul_ps
#define s_fma _mm512_fmadd_ps
#define s_max _mm512_max_ps
#define s_min _mm512_min_ps
#define s_or _mm512_or_ps
#define s_greatest _mm512_reduce_max_ps
#define s_total _mm512_reduce_add_ps
V_INLINE singles s_load_double(const double *p) {
    singles low = _mm512_castps256_ps512(_mm512_cvtpd_ps(_mm512_loadu_pd(p)));
    return _mm512_insertf32x8(low, _mm512_cvtpd_ps(_mm512_loadu_pd(p + 8)), 1);
}
V_INLINE singles s_add_pairs(singles a, singles b) {
    __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
    __m512i odd = _mm512_setr_epi32(1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31);
    return s_add(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, odd, b));
}
V_INLINE unsigned s_signs(singles a) { return _mm512_movepi32_mask(_mm512_castps_si512(a)); }
V_INLINE unsigned s_at_most(singles a, singles b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
V_INLINE singles s_if_less(singles a, singles b, singles x, singles y) {
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), y, x);
}
V_INLINE singles s_to_exponent(singles a) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23));
}

#elif LANES == 4

#define SINGLE_LANES 8
typedef __m256 singles;
#define s_load _mm256_loadu_ps
#define s_store _mm256_storeu_ps
#define s_fill _mm256_set1_ps
#define s_add _mm256_add_ps
#define s_sub _mm256_sub_ps
#define s_mul _mm256_mul_ps
#define s_fma _mm256_fmadd_ps
#define s_max _mm256_max_ps
#define s_min _mm256_min_ps
#define s_or _mm256_or_ps
V_INLINE singles s_load_double(const double *p) {
    singles low = _mm256_castps128_ps256(_mm256_cvtpd_ps(_mm256_loadu_pd(p)));
    return _mm256_insertf128_ps(low, _mm256_cvtpd_ps(_mm256_loadu_pd(p + 4)), 1);
}
V_INLINE singles s_add_pairs(singles a, singles b) {
    singles sums = s_add(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xDD));
    return _mm256_castpd_ps(_mm256_permute4x64_pd(_mm256_castps_pd(sums), 0xD8));
}
V_INLINE unsigned s_signs(singles a) { return (unsigned)_mm256_movemask_ps(a); }
V_INLINE unsigned s_at_most(singles a, singles b) {
    return s_signs(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}
V_INLINE singles s_if_less(singles a, singles b, singles x, singles y) {
    return _mm256_blendv_ps(y, x, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}
V_INLINE singles s_to_exponent(singles a) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), 23));
}
V_INLINE float s_greatest(singles a) {
    return greatest_of_four(_mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1)));
}
V_INLINE float s_total(singles a) {
    return total_of_four(_mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1)));
}

#elif LANES == 2 && (defined(__SSE2__) || defined(_M_X64))

#define SINGLE_LANES 4
typedef __m128 singles;
#define s_load _mm_loadu_ps
#define s_store _mm_storeu_ps
#define s_fill _mm_set1_ps
#define s_add _mm_add_ps
#define s_sub _mm_sub_ps
#define s_mul _mm_mul_ps
#define s_max _mm_max_ps
#define s_min _mm_min_ps
#define s_or _mm_or_ps
#define s_greatest greatest_of_four
#define s_total total_of_four
V_INLINE singles s_fma(singles a, singles b, singles c) { return s_add(s_mul(a, b), c); }
V_INLINE singles s_load_double(const double *p) {
    return _mm_movelh_ps(_mm_cvtpd_ps(_mm_loadu_pd(p)), _mm_cvtpd_ps(_mm_loadu_pd(p + 2)));
}
V_INLINE singles s_add_pairs(singles a, singles b) {
    return s_add(_mm_shuffle_ps(a, b, 0x88), _mm_shuffle_ps(a, b, 0xDD));
}
V_INLINE unsigned s_signs(singles a) { return (unsigned)_mm_movemask_ps(a); }
V_INLINE unsigned s_at_most(singles a, singles b) { return s_signs(_mm_cmple_ps(a, b)); }
V_INLINE singles s_if_less(singles a, singles b, singles x, singles y) {
    singles mask = _mm_cmplt_ps(a, b);
    return _mm_or_ps(_mm_and_ps(mask, x), _mm_andnot_ps(mask, y));
}
V_INLINE singles s_to_exponent(singles a) {
    return _mm_castsi128_ps(_mm_slli_epi32(_mm_castps_si128(a), 23));
}

#elif LANES == 2

#define SINGLE_LANES 4
typedef float32x4_t singles;
#define s_load vld1q_f32
#define s_store vst1q_f32
#define s_fill vdupq_n_f32
#define s_add vaddq_f32
#define s_sub vsubq_f32
#define s_mul vmulq_f32
#define s_greatest vmaxvq_f32
#define s_total vaddvq_f32
#define s_add_pairs vpaddq_f32
V_INLINE singles s_fma(singles a, singles b, singles c) { return vfmaq_f32(c, a, b); }
V_INLINE singles s_if_less(singles a, singles b, singles x, singles y) {
    return vbslq_f32(vcltq_f32(a, b), x, y);
}
V_INLINE singles s_max(singles a, singles b) { return s_if_less(b, a, a, b); }
V_INLINE singles s_min(singles a, singles b) { return s_if_less(a, b, a, b); }
V_INLINE singles s_or(singles a, singles b) {
    return vreinterpretq_f32_u32(vorrq_u32(vreinterpretq_u32_f32(a), vreinterpretq_u32_f32(b)));
}
V_INLINE singles s_load_double(const double *p) {
    return vcombine_f32(vcvt_f32_f64(vld1q_f64(p)), vcvt_f32_f64(vld1q_f64(p + 2)));
}
V_INLINE unsigned s_signs(singles a) {
    static const int32_t places[4] = {0, 1, 2, 3};
    return vaddvq_u32(vshlq_u32(vshrq_n_u32(vreinterpretq_u32_f32(a), 31), vld1q_s32(places)));
}
V_INLINE unsigned s_at_most(singles a, singles b) {
    return s_signs(vreinterpretq_f32_u32(vcleq_f32(a, b)));
}
V_INLINE singles s_to_exponent(singles a) {
    return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23));
}

#else

#define SINGLE_LANES 1
typedef float singles;
V_INLINE uint32_t bits_of_single(singles a) {
    uint32_t bits;
    memcpy(&bits, &a, sizeof bits);
    return bits;
}
V_INLINE singles single_of_bits(uint32_t bits) {
    singles a;
    memcpy(&a, &bits, sizeof a);
    return a;
}
V_INLINE singles s_load(const float *p) { return *p; }
V_INLINE singles s_load_double(const double *p) { return (float)*p; }
V_INLINE void s_store(float *p, singles a) { *p = a; }
V_INLINE singles s_fill(float a) { return a; }
V_INLINE singles s_add(singles a, singles b) { return a + b; }
V_INLINE singles s_add_pairs(singles a, singles b) { return a + b; }
V_INLINE singles s_sub(singles a, singles b) { return a - b; }
V_INLINE singles s_mul(singles a, singles b) { return a * b; }
V_INLINE singles s_fma(singles a, singles b, singles c) { return a * b + c; }
V_INLINE singles s_max(singles a, singles b) { return a > b ? a : b; }
V_INLINE singles s_min(singles a, singles b) { return a < b ? a : b; }
V_INLINE singles s_or(singles a, singles b) {
    return single_of_bits(bits_of_single(a) | bits_of_single(b));
}
V_INLINE unsigned s_signs(singles a) { return bits_of_single(a) >> 31; }
V_INLINE unsigned s_at_most(singles a, singles b) { return a <= b; }
V_INLINE singles s_if_less(singles a, singles b, singles x, singles y) { return a < b ? x : y; }
V_INLINE singles s_to_exponent(singles a) { return single_of_bits(bits_of_single(a) << 23); }
V_INLINE float s_greatest(singles a) { return a; }
V_INLINE float s_total(singles a) { return a; }

#endif

/* The position of the lowest bit that is set. There must be one. */
V_INLINE int first_lane(unsigned lanes) {
#if defined(__GNUC__) || defined(__clang__)
    return __builtin_ctz(lanes);
#else
    int lane = 0;
    while (!(lanes >> lane & 1))
        lane++;
    return lane;
#endif
}

#endif
