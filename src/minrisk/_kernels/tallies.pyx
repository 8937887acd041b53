"""Add up a monitor's decisions and their promised costs in one pass, by bucket of clusters."""

import numpy as np

from libc.math cimport fabs, isnan
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

cdef enum:
    # Clusters are dealt into this many buckets by their labels, so that memory is bounded and a
    # cluster stays whole however its rows arrive. It is prime, which keeps consecutive days apart.
    BUCKETS = 67
    RUN_ROWS = 1024  # are added up apart, so that a long sum does not gather rounding

N_BUCKETS = BUCKETS

ctypedef fused Label:
    int64_t
    uint64_t
    double


cdef inline int32_t bucket_of(Label label) noexcept nogil:
    """The remainder, never negative. A float that is no whole number counts as its bits."""
    cdef int64_t whole
    if Label is uint64_t:
        return label % <uint64_t>BUCKETS
    else:
        if Label is int64_t:
            whole = label
        elif fabs(label) < 2.0 ** 63 and <double><int64_t>label == label:
            whole = <int64_t>label
        else:
            memcpy(&whole, &label, sizeof(whole))
        if whole >= 0:
            return <uint64_t>whole % <uint64_t>BUCKETS
        return BUCKETS - 1 - <uint64_t>~whole % <uint64_t>BUCKETS


def bucket_numbers(const Label[::1] labels):
    """The bucket of each label. A whole number has the same one as an integer and as a float."""
    buckets = np.empty(labels.shape[0], np.int32)
    cdef int32_t[::1] out = buckets
    cdef Py_ssize_t row
    with nogil:
        for row in range(labels.shape[0]):
            out[row] = bucket_of(labels[row])
    return buckets


def add_rows(
    const Py_ssize_t[::1] choices not None,
    const double[::1] promises not None,
    const int32_t[::1] buckets,
    double low,
    double high,
    Py_ssize_t start,
    Py_ssize_t stop,
    totals,
):
    """Add these rows to `totals`, which are three arrays. Without `buckets` there is one bucket.

    The first counts each action, as (actions, buckets). The second is (2, buckets), with the sum
    of the heights and the number of rows without a promise. A height is how far a promise lies
    above `low`, once it is held between the caps. The third has the sums of the promises and of
    the squared heights.
    """
    cdef int64_t[:, ::1] counts = totals[0]
    cdef double[:, ::1] by_bucket = totals[1]
    cdef double[::1] overall = totals[2]
    cdef bint has_buckets = buckets is not None
    cdef Py_ssize_t first, row, bucket = 0
    cdef double promise, height, heights, squares, uncapped
    with nogil:
        for first from start <= first < stop by RUN_ROWS:
            heights = squares = uncapped = 0
            for row in range(first, min(first + RUN_ROWS, stop)):
                if has_buckets:
                    bucket = buckets[row]
                counts[choices[row], bucket] += 1
                promise = promises[row]
                if isnan(promise):
                    by_bucket[1, bucket] += 1
                    continue
                height = min(max(promise, low), high) - low
                uncapped += promise
                squares += height * height
                if has_buckets:
                    by_bucket[0, bucket] += height
                else:
                    heights += height
            by_bucket[0, 0] += heights
            overall[0] += uncapped
            overall[1] += squares
