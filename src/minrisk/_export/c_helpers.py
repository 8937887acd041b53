"""The small functions and the types that generated C may use."""

import re

# Each comes after the ones that it calls itself.
HELPERS = {
    "greater": "static inline double greater(double a, double b) { return a > b ? a : b; }",
    "lesser": "static inline double lesser(double a, double b) { return a < b ? a : b; }",
    "choose": """\
/* A look-up, since a branch on the data would often be mispredicted. */
static inline double choose(int condition, double if_true, double otherwise) {
    const double options[2] = {otherwise, if_true};
    return options[condition];
}""",
    "is_missing": "static inline int is_missing(double x) { return x != x; }",
    "count_at_most": """\
/* How many of n ascending edges are at most x. There is at least one edge. */
static inline int count_at_most(const double *edges, int n, double x) {
    int count = 0;
    for (; n > 1; n -= n / 2) count += edges[count + n / 2 - 1] <= x ? n / 2 : 0;
    return count + (edges[count] <= x);
}""",
    "find_bin": """\
static inline int find_bin(const double *edges, int n, double x) {
    return is_missing(x) ? n + 1 : count_at_most(edges, n, x);
}""",
    "find_range": """\
/* Category i takes the values from lows[i] to highs[i], and a missing cell gets the code n. */
static inline int find_range(const double *lows, const double *highs, int n, int unseen, double x) {
    int i = count_at_most(lows, n, x) - 1;
    return is_missing(x) ? n : i >= 0 && x <= highs[i] ? i : unseen;
}""",
    "find_position": """\
/* The same where the categories are 0, 1, ..., n - 1. */
static inline int find_position(int n, int unseen, double x) {
    return is_missing(x) ? n : x >= 0 && x < n && x == (int)x ? (int)x : unseen;
}""",
    "coding": """\
/* How a column becomes a code. Its edges, or the lows and then the highs of its categories, start
   at `first` in a table of points. */
typedef struct { int column, kind, first, size, unseen; } coding;""",
    "find_code": """\
/* The kinds are 0 for bins, 1 for ranges, 2 for positions and 3 for one bin that holds all. */
static inline int find_code(const coding *c, const double *points, double x) {
    const double *own = points + c->first;
    if (c->kind == 0) return find_bin(own, c->size, x);
    if (c->kind == 1) return find_range(own, own + c->size, c->size, c->unseen, x);
    return c->kind == 2 ? find_position(c->size, c->unseen, x) : is_missing(x);
}""",
    "dot": """\
/* Four sums, so that an addition need not wait for the one before. */
static inline double dot(const double *x, const double *weights, int n) {
    double a = 0, b = 0, c = 0, d = 0;
    for (int j = 0; j < n - n % 4; j += 4) {
        a += x[j] * weights[j];
        b += x[j + 1] * weights[j + 1];
        c += x[j + 2] * weights[j + 2];
        d += x[j + 3] * weights[j + 3];
    }
    for (int j = n - n % 4; j < n; j++) a += x[j] * weights[j];
    return (a + c) + (b + d);
}""",
    "has_bit": """\
static inline int has_bit(const unsigned char *bits, int i) {
    return bits[i >> 3] >> (i & 7) & 1;
}""",
    "find_text": """\
/* The position that goes with a text among n sorted ones, or -1. */
static int find_text(const char *const *texts, const int *positions, int n, const char *text) {
    int low = 0, high = n;
    while (low < high) {
        int middle = low + (high - low) / 2, order = strcmp(text, texts[middle]);
        if (order == 0) return positions[middle];
        if (order < 0) high = middle;
        else low = middle + 1;
    }
    return -1;
}""",
    "tree_node": """\
/* A row goes on to the node `left`, or to the one after it if its value is above the threshold.
   A leaf leads to itself. */
typedef struct { double threshold; int value, left; } tree_node;""",
}


def helpers_for(code: str) -> list[str]:
    """The definitions that the code needs. A compiler would warn of the others."""
    words, found = set(re.findall(r"\w+", code)), []
    for name, definition in reversed(HELPERS.items()):
        if name in words:
            found.append(definition)
            words.update(re.findall(r"(\w+)\(", definition))
    return found[::-1]
