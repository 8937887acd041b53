/* Print what each vector operation gives on awkward values, one line for each case.
 * The output does not depend on LANES, so every form of the headers must print the same.
 */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "bytes.h"
#include "quad.h"
#include "simd.h"
#include "singles.h"

enum { N = 16, PAIRS = N * N };

static const double VALUES[N] = {
    0.0, -0.0, 1.0, -1.0, 0.1, -2.75, 3.5, 2147483647.0,
    -2147483648.0, 6755399441056767.0, 5e-324, DBL_MAX, -DBL_MAX, INFINITY, -INFINITY, NAN,
};

static void show(const char *name, int pair, double x) {
    uint64_t bits;
    x = isnan(x) ? NAN : x; /* processors differ in the sign of a new NaN */
    memcpy(&bits, &x, sizeof bits);
    printf("%s %d %016" PRIx64 "\n", name, pair, bits);
}

static vec truncated(vec a) {
    int32_t whole[LANES + 1];
    double lanes[LANES];
    whole[LANES] = 7;
    v_store_int(whole, v_keep(v_less_equal(v_mul(a, a), v_fill(0x1p62)), a));
    for (int i = 0; i < LANES; i++) lanes[i] = whole[LANES] == 7 ? whole[i] : NAN;
    return v_load(lanes);
}

/* 1 where v_all sees that this lane alone is false, and that none is. */
static vec all_works(void) {
    double lanes[LANES];
    for (int i = 0; i < LANES; i++) {
        double probe[LANES] = {0};
        int none = v_all(v_equal(v_load(probe), v_fill(0)));
        probe[i] = 1;
        lanes[i] = none && !v_all(v_equal(v_load(probe), v_fill(0)));
    }
    return v_load(lanes);
}

/* How far v_transpose leaves each item from where it belongs, added up. */
static vec transpose_error(void) {
    double matrix[LANES][LANES], error = 0;
    vec block[LANES];
    for (int i = 0; i < LANES; i++) {
        for (int j = 0; j < LANES; j++) matrix[i][j] = i * LANES + j;
        block[i] = v_load(matrix[i]);
    }
    v_transpose(block);
    for (int i = 0; i < LANES; i++) {
        v_store(matrix[i], block[i]);
        for (int j = 0; j < LANES; j++) error += fabs(matrix[i][j] - (j * LANES + i));
    }
    return v_fill(error);
}

static void show_wide(const double *left, const double *right) {
    double out[PAIRS];
    for (int i = 0; i < PAIRS; i += WIDE_LANES)
        w_store(out + i, w_fma(w_load(left + i), w_fill(-1), w_load(right + i)));
    for (int i = 0; i < PAIRS; i++) show("w_fma", i, out[i]);
}

#define SHOW(expression)                                                 \
    for (int i = 0; i < PAIRS; i += LANES) {                             \
        vec a = v_load(left + i), b = v_load(right + i);                 \
        (void)a, (void)b;                                                \
        v_store(out + i, expression);                                    \
    }                                                                    \
    for (int i = 0; i < PAIRS; i++) show(#expression, i, out[i]);

#define SHOW_QUAD(statement)                                             \
    for (int i = 0; i < PAIRS; i += 4) {                                 \
        quad a = q_load(left + i), b = q_load(right + i), q[2] = {a, b}; \
        statement;                                                       \
        q_store(out, q[0]), q_store(out + 4, q[1]);                      \
        for (int j = 0; j < 8; j++) show(#statement, i, out[j]);         \
    }

static void show_quads(const float *left, const float *right) {
    float out[8];
    SHOW_QUAD(q[0] = q_add(a, b); q[1] = q_sub(a, b))
    SHOW_QUAD(q[0] = q_mul(a, b); q[1] = q_div(a, b))
    SHOW_QUAD(q[0] = q_max(a, b); q[1] = q_fill(left[i]))
    SHOW_QUAD(q_unzip(a, b, q))
    SHOW_QUAD(q_store(out, a); add_pair(out + 1, right + i); q[0] = q_load(out))
}

#define SHOW_SINGLES(expression)                                         \
    for (int i = 0; i < PAIRS; i += SINGLE_LANES) {                      \
        singles a = s_load(left + i), b = s_load(right + i);             \
        (void)a, (void)b;                                                \
        s_store(out + i, expression);                                    \
    }                                                                    \
    for (int i = 0; i < PAIRS; i++) show(#expression, i, out[i]);

/* 1 in the lanes whose bit is set, which first_lane finds one by one. */
static singles lanes_of(unsigned bits) {
    float lanes[SINGLE_LANES] = {0};
    for (; bits; bits &= bits - 1) lanes[first_lane(bits)] = 1;
    return s_load(lanes);
}

/* 1 where s_greatest and s_total both see a value that stands in this lane alone. */
static singles reductions_work(void) {
    float lanes[SINGLE_LANES];
    for (int i = 0; i < SINGLE_LANES; i++) {
        float probe[SINGLE_LANES] = {0};
        probe[i] = 3;
        lanes[i] = s_greatest(s_load(probe)) == 3 && s_total(s_load(probe)) == 3;
    }
    return s_load(lanes);
}

/* 1 where s_add_pairs has the sum of the two neighbours that belong in this lane. */
static singles pairs_add_up(void) {
    float values[2 * SINGLE_LANES], lanes[SINGLE_LANES];
    for (int i = 0; i < 2 * SINGLE_LANES; i++) values[i] = (float)(i * i);
    s_store(lanes, s_add_pairs(s_load(values), s_load(values + SINGLE_LANES)));
    for (int i = 0; i < SINGLE_LANES; i++) lanes[i] = lanes[i] == values[2 * i] + values[2 * i + 1];
    return s_load(lanes);
}

static void show_singles(const float *left, const float *right, const double *doubles) {
    float out[PAIRS];
    SHOW_SINGLES(s_add(a, b))
    SHOW_SINGLES(s_sub(a, b))
    SHOW_SINGLES(s_mul(a, b))
    SHOW_SINGLES(s_fma(a, s_fill(-1), b))
    SHOW_SINGLES(s_max(a, b))
    SHOW_SINGLES(s_min(a, b))
    SHOW_SINGLES(s_or(a, b))
    SHOW_SINGLES(s_if_less(a, b, s_fill(1), s_fill(2)))
    SHOW_SINGLES(s_to_exponent(a))
    SHOW_SINGLES(s_load_double(doubles + i))
    SHOW_SINGLES(lanes_of(s_signs(a)))
    SHOW_SINGLES(lanes_of(s_at_most(a, b)))
    SHOW_SINGLES(reductions_work())
    SHOW_SINGLES(pairs_add_up())
}

/* Every byte's answers to eight questions, whose ends are where signed and unsigned differ. */
static void show_bytes(void) {
    const uint8_t questions[8][2] = {{0, 0},     {0, 255},   {255, 1}, {127, 1},
                                     {128, 127}, {200, 128}, {1, 254}, {7, 30}};
    uint8_t bytes[256];
    for (int i = 0; i < 256; i++) bytes[i] = (uint8_t)i;
    for (int i = 0; i < 256; i += BYTE_LANES) {
        octets cells = b_zero();
        for (int q = 0; q < 8; q++)
            cells = b_answer(cells, b_load(bytes + i), questions[q][0], questions[q][1]);
        b_store(bytes + i, cells);
    }
    for (int i = 0; i < 256; i++) show("b_answer", i, bytes[i]);
    const uint8_t table[16] = {1, 2, 4, 8, 16, 32, 64, 127, 0, 3, 5, 9, 17, 33, 65, 85};
    uint8_t low[256], leaves[256], picked[256];
    for (int i = 0; i < 256; i++) low[i] = (uint8_t)(i * 7 % 16);
    for (int i = 0; i < 256; i += BYTE_LANES) {
        octets found = b_repeat(0x80808080u), values = b_load(bytes + i);
        for (uint32_t s = 0; s < 255; s++) {
            octets leaf = b_repeat((s * 3 / 4 ^ 128) * 0x01010101u);
            found = b_split(found, leaf, values, b_repeat(s * 37 % 256 * 0x01010101u));
        }
        b_store(leaves + i, found);
        b_store(picked + i, b_pick(b_repeat(0x10101010u), table, b_load(low + i), values));
    }
    for (int i = 0; i < 256; i++) show("b_split", i, leaves[i]);
    for (int i = 0; i < 256; i++) show("b_pick", i, picked[i]);
}

int main(void) {
    double left[PAIRS], right[PAIRS], out[PAIRS];
    float left_singles[PAIRS], right_singles[PAIRS];
    vec one = v_fill(1), two = v_fill(2);
    for (int i = 0; i < PAIRS; i++) {
        left[i] = VALUES[i % N];
        right[i] = VALUES[(i + i / N) % N];
        left_singles[i] = (float)left[i];
        right_singles[i] = (float)right[i];
    }
    printf("%d lanes\n", WIDE_LANES);
    prefetch(left, 1 << 30);
    SHOW(v_add(a, b))
    SHOW(v_sub(a, b))
    SHOW(v_mul(a, b))
    SHOW(v_div(a, b))
    SHOW(v_fma(a, v_fill(-1), b)) /* an exact product, since only some forms fuse */
    SHOW(v_max(a, b))
    SHOW(v_min(a, b))
    SHOW(v_select(v_less(a, b), one, two))
    SHOW(v_select(v_less_equal(a, b), one, two))
    SHOW(v_select(v_equal(a, b), one, two))
    SHOW(v_select(v_less(a, one), a, b))
    SHOW(v_keep(v_less(a, one), b))
    SHOW(v_keep(v_keep(v_less(a, one), v_less(b, one)), two))
    SHOW(v_to_exponent(a))
    SHOW(v_load_float(left_singles + i))
    SHOW(truncated(a))
    SHOW(all_works())
    SHOW(transpose_error())
    show_wide(left, right);
    show_quads(left_singles, right_singles);
    show_singles(left_singles, right_singles, left);
    show_bytes();
    return 0;
}
