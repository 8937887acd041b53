/* Add up, for a run of rows, one cell from each of some tables of 64 doubles.
 *
 *   arrange_table(table)   puts a table, in place, in the order that add_cells reads
 *   add_cells(tables, n_tables, cells, first, count, sums)
 *                          for each table t in turn, sums[i] += its cell cells[192 * t + i] - first
 *
 * `first` is a multiple of 64, and `count` of 48. Up to 192 of the sums may change.
 */
#ifndef MINRISK_SMALL_TABLES_H
#define MINRISK_SMALL_TABLES_H

#include "simd.h"

#if WIDE_LANES == 8

/* One permutation picks from 64 words for 32 rows, so a table is kept as four planes of words. */
static inline void arrange_table(double *table) {
    uint16_t words[64][4], planes[4][64];
    memcpy(words, table, sizeof words);
    for (int cell = 0; cell < 64; cell++)
        for (int plane = 0; plane < 4; plane++)
            planes[plane][cell] = words[cell][plane];
    memcpy(table, planes, sizeof planes);
}

V_INLINE void add_32_cells(const double *table, const uint8_t *cells, wide *totals) {
    /* The unpacking below stays within quarters of a vector. This order of rows makes up for it. */
    __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    __m512i index = _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)cells)), words[4];
    index = _mm512_permutexvar_epi32(order, index);
    for (int plane = 0; plane < 4; plane++) {
        const double *own = table + 16 * plane;
        words[plane] =
            _mm512_permutex2var_epi16(_mm512_loadu_si512(own), index, _mm512_loadu_si512(own + 8));
    }
    __m512i lows[2], highs[2];
    lows[0] = _mm512_unpacklo_epi16(words[0], words[1]);
    lows[1] = _mm512_unpackhi_epi16(words[0], words[1]);
    highs[0] = _mm512_unpacklo_epi16(words[2], words[3]);
    highs[1] = _mm512_unpackhi_epi16(words[2], words[3]);
    for (int half = 0; half < 2; half++) {
        wide *pair = totals + 2 * half;
        __m512i low = lows[half], high = highs[half];
        pair[0] = w_add(pair[0], _mm512_castsi512_pd(_mm512_unpacklo_epi32(low, high)));
        pair[1] = w_add(pair[1], _mm512_castsi512_pd(_mm512_unpackhi_epi32(low, high)));
    }
}

/* For 32 rows in each of up to three parts. */
V_INLINE void add_parts(
    const double *tables, intptr_t n_tables, const uint8_t *cells, int n_parts, double *sums
) {
    wide totals[12];
    for (int v = 0; v < 4 * n_parts; v++)
        totals[v] = w_load(sums + 8 * v);
    for (intptr_t t = 0; t < n_tables; t++)
        for (int part = 0; part < n_parts; part++)
            add_32_cells(tables + 64 * t, cells + 192 * t + 32 * part, totals + 4 * part);
    for (int v = 0; v < 4 * n_parts; v++)
        w_store(sums + 8 * v, totals[v]);
}

V_INLINE void add_cells(
    const double *tables, intptr_t n_tables, const uint8_t *cells, int first, intptr_t count,
    double *sums
) {
    (void)first; /* the permutation reads only the low six bits */
    for (intptr_t i = 0; i < count; i += 96) {
        if (count - i <= 64)
            add_parts(tables, n_tables, cells + i, 2, sums + i);
        else
            add_parts(tables, n_tables, cells + i, 3, sums + i);
    }
}

#else

static inline void arrange_table(double *table) { (void)table; }

V_INLINE void add_cells(
    const double *tables, intptr_t n_tables, const uint8_t *cells, int first, intptr_t count,
    double *sums
) {
    for (intptr_t i = 0; i < count; i += 12) {
        double totals[12];
        for (int r = 0; r < 12; r++)
            totals[r] = sums[i + r];
        for (intptr_t t = 0; t < n_tables; t++) {
            const double *table = tables + 64 * t;
            for (int r = 0; r < 12; r++)
                totals[r] += table[(intptr_t)cells[192 * t + i + r] - first];
        }
        for (int r = 0; r < 12; r++)
            sums[i + r] = totals[r];
    }
}

#endif

#endif
