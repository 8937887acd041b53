/* The longest vector of bytes, for answering one question about many rows at once.
 *
 *   b_answer(cells, bytes, low, span)   twice `cells`, plus 1 where (bytes - low) % 256 <= span
 *   b_repeat(four)                      these four bytes, over and over
 *   b_split(leaves, leaf, bytes, edge)  `leaves`, plus 1 where it is above `leaf`, or is `leaf` and
 *                                       `bytes` is above `edge`. All are signed, and the first two
 *                                       are below 127
 *   b_pick(earlier, table, low, bits)   earlier | (table[low] & bits), for 16 bytes and low < 16
 *
 * SHUFFLE_EFFORT is roughly the time of b_pick, as a multiple of that of b_split.
 */
#ifndef MINRISK_BYTES_H
#define MINRISK_BYTES_H

#include "simd.h"

#if WIDE_LANES == 8

#define BYTE_LANES 64
typedef __m512i octets;
#define b_load _mm512_loadu_si512
#define b_store _mm512_storeu_si512
#define b_zero _mm512_setzero_si512
V_INLINE octets b_answer(octets cells, octets bytes, uint8_t low, uint8_t span) {
    octets past = _mm512_sub_epi8(bytes, _mm512_set1_epi8((char)low));
    __mmask64 yes = _mm512_cmple_epu8_mask(past, _mm512_set1_epi8((char)span));
    cells = _mm512_add_epi8(cells, cells);
    return _mm512_mask_add_epi8(cells, yes, cells, _mm512_set1_epi8(1));
}
#define SHUFFLE_EFFORT 2
V_INLINE octets b_repeat(uint32_t four) { return _mm512_set1_epi32((int)four); }
V_INLINE octets b_split(octets leaves, octets leaf, octets bytes, octets edge) {
    octets one = _mm512_set1_epi8(1), next = _mm512_add_epi8(leaf, one);
    octets least = _mm512_mask_blend_epi8(_mm512_cmplt_epi8_mask(edge, bytes), next, leaf);
    return _mm512_mask_add_epi8(leaves, _mm512_cmple_epi8_mask(least, leaves), leaves, one);
}
V_INLINE octets b_pick(octets earlier, const uint8_t *table, octets low, octets bits) {
    octets entries = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i *)table));
    return _mm512_or_si512(earlier, _mm512_and_si512(_mm512_shuffle_epi8(entries, low), bits));
}

#elif LANES == 4

#define BYTE_LANES 32
typedef __m256i octets;
#define b_zero _mm256_setzero_si256
V_INLINE octets b_load(const uint8_t *p) { return _mm256_loadu_si256((const octets *)p); }
V_INLINE void b_store(uint8_t *p, octets a) { _mm256_storeu_si256((octets *)p, a); }
V_INLINE octets b_answer(octets cells, octets bytes, uint8_t low, uint8_t span) {
    octets past = _mm256_sub_epi8(bytes, _mm256_set1_epi8((char)low));
    octets yes = _mm256_cmpeq_epi8(past, _mm256_min_epu8(past, _mm256_set1_epi8((char)span)));
    return _mm256_sub_epi8(_mm256_add_epi8(cells, cells), yes);
}
#define SHUFFLE_EFFORT 2
V_INLINE octets b_repeat(uint32_t four) { return _mm256_set1_epi32((int)four); }
V_INLINE octets b_split(octets leaves, octets leaf, octets bytes, octets edge) {
    octets raised = _mm256_sub_epi8(leaves, _mm256_cmpgt_epi8(bytes, edge));
    return _mm256_sub_epi8(leaves, _mm256_cmpgt_epi8(raised, leaf));
}
V_INLINE octets b_pick(octets earlier, const uint8_t *table, octets low, octets bits) {
    octets entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table));
    return _mm256_or_si256(earlier, _mm256_and_si256(_mm256_shuffle_epi8(entries, low), bits));
}

#elif LANES == 2 && (defined(__SSE2__) || defined(_M_X64))

#define BYTE_LANES 16
typedef __m128i octets;
#define b_zero _mm_setzero_si128
V_INLINE octets b_load(const uint8_t *p) { return _mm_loadu_si128((const octets *)p); }
V_INLINE void b_store(uint8_t *p, octets a) { _mm_storeu_si128((octets *)p, a); }
V_INLINE octets b_answer(octets cells, octets bytes, uint8_t low, uint8_t span) {
    octets past = _mm_sub_epi8(bytes, _mm_set1_epi8((char)low));
    octets yes = _mm_cmpeq_epi8(past, _mm_min_epu8(past, _mm_set1_epi8((char)span)));
    return _mm_sub_epi8(_mm_add_epi8(cells, cells), yes);
}
#define SHUFFLE_EFFORT 12
V_INLINE octets b_repeat(uint32_t four) { return _mm_set1_epi32((int)four); }
V_INLINE octets b_split(octets leaves, octets leaf, octets bytes, octets edge) {
    octets raised = _mm_sub_epi8(leaves, _mm_cmpgt_epi8(bytes, edge));
    return _mm_sub_epi8(leaves, _mm_cmpgt_epi8(raised, leaf));
}
V_INLINE octets b_pick(octets earlier, const uint8_t *table, octets low, octets bits) {
    uint8_t picked[16]; /* SSE2 cannot shuffle bytes */
    b_store(picked, low);
    for (int i = 0; i < 16; i++)
        picked[i] = table[picked[i] & 15];
    return _mm_or_si128(earlier, _mm_and_si128(b_load(picked), bits));
}

#elif LANES == 2

#define BYTE_LANES 16
typedef uint8x16_t octets;
#define b_load vld1q_u8
#define b_store vst1q_u8
V_INLINE octets b_zero(void) { return vdupq_n_u8(0); }
V_INLINE octets b_answer(octets cells, octets bytes, uint8_t low, uint8_t span) {
    octets yes = vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(low)), vdupq_n_u8(span));
    return vsubq_u8(vaddq_u8(cells, cells), yes);
}
#define SHUFFLE_EFFORT 2
V_INLINE octets b_repeat(uint32_t four) { return vreinterpretq_u8_u32(vdupq_n_u32(four)); }
V_INLINE octets b_above(octets a, octets b) {
    return vcgtq_s8(vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b));
}
V_INLINE octets b_split(octets leaves, octets leaf, octets bytes, octets edge) {
    return vsubq_u8(leaves, b_above(vsubq_u8(leaves, b_above(bytes, edge)), leaf));
}
V_INLINE octets b_pick(octets earlier, const uint8_t *table, octets low, octets bits) {
    return vorrq_u8(earlier, vandq_u8(vqtbl1q_u8(vld1q_u8(table), low), bits));
}

#else

#define BYTE_LANES 1
typedef uint8_t octets;
V_INLINE octets b_load(const uint8_t *p) { return *p; }
V_INLINE void b_store(uint8_t *p, octets a) { *p = a; }
V_INLINE octets b_zero(void) { return 0; }
V_INLINE octets b_answer(octets cells, octets bytes, uint8_t low, uint8_t span) {
    return (octets)(2 * cells + ((uint8_t)(bytes - low) <= span));
}
#define SHUFFLE_EFFORT 1
V_INLINE octets b_repeat(uint32_t four) { return (octets)four; }
V_INLINE octets b_split(octets leaves, octets leaf, octets bytes, octets edge) {
    return (octets)(leaves + ((leaves ^ 128) + ((bytes ^ 128) > (edge ^ 128)) > (leaf ^ 128)));
}
V_INLINE octets b_pick(octets earlier, const uint8_t *table, octets low, octets bits) {
    return (octets)(earlier | (table[low & 15] & bits));
}

#endif

#endif
