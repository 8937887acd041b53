"""Awkward arrays and sizes, shared by the tests."""

import numpy as np
from hypothesis import strategies as st


def strided(array):
    wide = np.zeros([2 * size + 1 for size in array.shape], array.dtype)
    view = wide[(slice(1, None, 2),) * array.ndim]
    view[...] = array
    return view


def unaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    view[...] = array
    return view


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


LAYOUTS = {
    "plain": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": strided,
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "rows reversed": lambda array: array[::-1].copy()[::-1],
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "unaligned": unaligned,
    "read-only": read_only,
}
FLOATS = ["f8", "f4"]
# The short cuts of `decide` are off where NumPy counts in 32 bits, as version 1 does on Windows.
HAS_SHORT_CUTS = np.arange(1).itemsize == 8
DTYPES = [*FLOATS, "f2", "g", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "?"]

rngs = st.integers(0, 2**32).map(np.random.default_rng)
layouts = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)
dtypes = st.sampled_from(FLOATS) | st.sampled_from(DTYPES)
# Around the sizes of a vector, a strip, a tile and a chunk.
row_counts = st.sampled_from([1, 2, 3, 5, 13, 47, 48, 49, 96, 101, 700])
widths = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 13, 33])


def values(rng, shape, dtype, missing=False):
    """Small numbers with many ties, and NaN if asked and the dtype has it."""
    kind = np.dtype(dtype).kind
    low, high = (0, 2) if kind == "b" else (0, 9) if kind == "u" else (-4, 5)
    array = rng.integers(low, high, shape).astype(dtype)
    if kind == "f":
        array += (rng.random(shape) * (rng.random(shape) < 0.5)).astype(dtype)
        if missing:
            array[rng.random(shape) < rng.choice([0, 0.01, 0.3])] = np.nan
    return array
