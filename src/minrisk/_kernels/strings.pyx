"""Number the distinct strings of an Arrow or an object column, in order of first appearance.

Or deal them into buckets by their CRC-32, which needs no memory of the strings.
"""

import numpy as np

cimport cython
cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer
from cpython.unicode cimport PyUnicode_AsUTF8AndSize, PyUnicode_DecodeUTF8
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcmp, memcpy, strcmp

cnp.import_array()

cdef extern from "simd.h" nogil:
    void prefetch(const void*, Py_ssize_t)

# The structures of Arrow's C data interface, whose layout its specification fixes.
cdef struct ArrowSchema:
    const char* format
    const char* name
    const char* metadata
    int64_t flags, n_children
    void* children
    void* dictionary
    void (*release)(ArrowSchema*) noexcept
    void* private_data

cdef struct ArrowArray:
    int64_t length, null_count, offset, n_buffers, n_children
    const void** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowStream:
    int (*get_schema)(ArrowStream*, ArrowSchema*) noexcept
    int (*get_next)(ArrowStream*, ArrowArray*) noexcept

# Up to 16 bytes, a string is known by its size and these two words.
cdef struct Entry:
    uint64_t head, tail
    const char* text
    Py_ssize_t size
    int32_t number  # the code plus 1, or 0 in an empty slot


cdef inline uint64_t word_of(const char* text, size_t size) noexcept nogil:
    cdef uint64_t word = 0
    memcpy(&word, text, size)
    return word


cdef inline Py_ssize_t integer_at(const void* buffer, Py_ssize_t i, bint is_long) noexcept nogil:
    """A buffer that came off a socket may lie at any address."""
    cdef int32_t narrow
    cdef int64_t wide
    if is_long:
        memcpy(&wide, <const char*>buffer + 8 * i, 8)
        return wide
    memcpy(&narrow, <const char*>buffer + 4 * i, 4)
    return narrow


cdef inline Entry entry_of(const char* text, Py_ssize_t size) noexcept nogil:
    """Reads that overlap cover any size, and never pass the string's end."""
    cdef Entry entry = Entry(0, 0, text, size, 0)
    if size >= 8:
        entry.head, entry.tail = word_of(text, 8), word_of(text + size - 8, 8)
    elif size >= 4:
        entry.head, entry.tail = word_of(text, 4), word_of(text + size - 4, 4)
    elif size > 0:
        entry.head = <uint8_t>text[0] | <uint8_t>text[size >> 1] << 8
        entry.tail = <uint8_t>text[size - 1]
    return entry


# What each byte adds to the checksum, when that many bytes follow it.
cdef uint32_t[8][256] CRC_TABLES


cdef void fill_crc_tables() noexcept:
    cdef uint32_t byte, state
    cdef int following, _
    for byte in range(256):
        state = byte
        for following in range(8):
            for _ in range(8):
                state = state >> 1 ^ (0xEDB88320U if state & 1 else 0U)
            CRC_TABLES[following][byte] = state


fill_crc_tables()


cdef inline uint32_t crc32(const uint8_t* text, Py_ssize_t size) noexcept nogil:
    """The checksum that `zlib.crc32` gives, eight bytes at a time."""
    cdef uint32_t before, state = 0xFFFFFFFFU
    cdef Py_ssize_t i
    while size >= 8:
        before, state = state, 0
        for i in range(4):
            state ^= CRC_TABLES[7 - i][text[i] ^ <uint8_t>(before >> 8 * i)]
            state ^= CRC_TABLES[3 - i][text[4 + i]]
        text += 8
        size -= 8
    for i in range(size):
        state = state >> 8 ^ CRC_TABLES[0][text[i] ^ <uint8_t>state]
    return ~state


@cython.final
cdef class Index:
    """Open addressing. The strings themselves must outlive it.

    With `n_buckets` it keeps nothing, and a string's code is its bucket.
    """

    cdef Entry* slots
    cdef uint64_t mask
    cdef int32_t n_codes
    cdef uint32_t n_buckets

    def __cinit__(self, uint32_t n_buckets=0):
        self.n_buckets = n_buckets
        self.resize(64)

    def __dealloc__(self):
        free(self.slots)

    cdef inline Entry* find(self, Entry key) noexcept nogil:
        cdef Py_ssize_t i
        cdef uint64_t state = key.head + <uint64_t>key.size
        cdef Entry* slot
        for i from 8 <= i < key.size - 8 by 8:
            state = (state ^ state >> 29) * 0xBF58476D1CE4E5B9ULL + word_of(key.text + i, 8)
        state = (state ^ state >> 29) * 0x9E3779B97F4A7C15ULL + key.tail
        state = (state ^ state >> 32) * 0x9E3779B97F4A7C15ULL >> 32
        while True:
            slot = self.slots + (state & self.mask)
            if (slot.head == key.head) & (slot.tail == key.tail) & (slot.size == key.size):
                if key.size <= 16 or not memcmp(slot.text, key.text, key.size):
                    return slot
            if not slot.number:
                return slot
            state += 1

    cdef int resize(self, size_t n_slots) except -1:
        cdef size_t i, n_old = self.mask + 1 if self.slots else 0
        cdef Entry* old = self.slots
        cdef Entry* new = <Entry*>calloc(n_slots, sizeof(Entry)) if n_slots <= INT32_MAX else NULL
        if not new:
            raise MemoryError()
        self.slots, self.mask = new, n_slots - 1
        for i in range(n_old):
            if old[i].number:
                self.find(old[i])[0] = old[i]
        free(old)
        return 0

    cdef inline int32_t code_of(self, const char* text, Py_ssize_t size) except -2 nogil:
        if self.n_buckets:
            return crc32(<const uint8_t*>text, size) % self.n_buckets
        cdef Entry key = entry_of(text, size)
        cdef Entry* slot = self.find(key)
        if slot.number:
            return slot.number - 1
        key.number = self.n_codes = self.n_codes + 1
        slot[0] = key
        # A small index is kept nearly empty, since each collision is a mispredicted branch.
        if <uint64_t>self.n_codes > self.mask // (16 if self.mask < 8192 else 2):
            with gil:
                self.resize(2 * (self.mask + 1))
        return key.number - 1

    cdef list levels(self):
        cdef size_t i
        cdef Entry* slot
        cdef list levels = [None] * self.n_codes
        for i in range(self.mask + 1):
            slot = self.slots + i
            if slot.number:
                levels[slot.number - 1] = PyUnicode_DecodeUTF8(slot.text, slot.size, NULL)
        return levels


@cython.final
cdef class Chunk:
    cdef ArrowArray array

    def __dealloc__(self):
        if self.array.release:
            self.array.release(&self.array)

    cdef int encode(self, Index index, char layout, int32_t* codes) except -1 nogil:
        cdef Py_ssize_t row, start, size
        cdef const void** buffers = self.array.buffers
        cdef const uint8_t* valid = <const uint8_t*>buffers[0] if self.array.null_count else NULL
        cdef const char* view
        cdef const char* text
        for row in range(self.array.offset, self.array.offset + self.array.length):
            if valid and not valid[row >> 3] >> (row & 7) & 1:
                codes[row - self.array.offset] = -1
                continue
            if layout == b"v":  # a size, then 12 bytes or else a prefix, a buffer and an offset
                view = <const char*>buffers[1] + 16 * row
                size, text = integer_at(view, 0, False), view + 4
                if size > 12:
                    start = integer_at(view, 3, False)
                    text = <const char*>buffers[2 + integer_at(view, 2, False)] + start
            else:
                start = integer_at(buffers[1], row, layout == b"U")
                size = integer_at(buffers[1], row + 1, layout == b"U") - start
                text = <const char*>(<size_t>buffers[2] + start)  # the buffer may be NULL
            codes[row - self.array.offset] = index.code_of(text, size)
        return 0


def factorize_stream(capsule, Py_ssize_t n_rows):
    """The codes, with -1 for a null, and the strings; or None if the stream holds other things."""
    return encode_stream(capsule, n_rows, Index())


def factorize_strings(cnp.ndarray column not None):
    """The same for objects, with -1 for None and NaN; or None if any is something else."""
    return encode_strings(column, Index())


def bucket_stream(capsule, Py_ssize_t n_rows, n_buckets):
    """Each string's CRC-32 modulo `n_buckets`, with -1 and None as in `factorize_stream`."""
    found = encode_stream(capsule, n_rows, Index(n_buckets))
    return found and found[0]


def bucket_strings(cnp.ndarray column not None, n_buckets):
    """The same for objects."""
    found = encode_strings(column, Index(n_buckets))
    return found and found[0]


cdef encode_stream(capsule, Py_ssize_t n_rows, Index index):
    cdef ArrowStream* stream = <ArrowStream*>PyCapsule_GetPointer(capsule, "arrow_array_stream")
    cdef ArrowSchema schema
    cdef Py_ssize_t done = 0
    cdef Chunk chunk
    if stream.get_schema(stream, &schema):
        return None
    cdef char layout = schema.format[0]
    cdef bint is_text = not (
        strcmp(schema.format, "u") and strcmp(schema.format, "U") and strcmp(schema.format, "vu")
    )
    schema.release(&schema)
    cdef cnp.ndarray codes = np.empty(n_rows, np.int32)
    chunks = []
    while is_text:
        chunks.append(chunk := Chunk())
        if stream.get_next(stream, &chunk.array):
            return None
        if not chunk.array.release:
            return (codes, index.levels()) if done == n_rows else None
        if done + chunk.array.length > n_rows:
            return None
        with nogil:
            chunk.encode(index, layout, <int32_t*>cnp.PyArray_DATA(codes) + done)
        done += chunk.array.length


cdef encode_strings(cnp.ndarray column, Index index):
    if cnp.PyArray_NDIM(column) != 1 or not cnp.PyArray_ISOBJECT(column):
        raise ValueError("the column must be 1-D and hold objects")
    cdef Py_ssize_t row, size, n_known, n_rows = len(column)
    cdef cnp.ndarray codes = np.empty(n_rows, np.int32)
    cdef int32_t* out = <int32_t*>cnp.PyArray_DATA(codes)
    cdef PyObject* cell
    cdef const char* text
    cdef list firsts = []  # these keep the index's strings alive
    for row in range(n_rows):
        memcpy(&cell, cnp.PyArray_GETPTR1(column, row), sizeof(cell))
        item = <object>cell if cell else None
        memcpy(&cell, cnp.PyArray_GETPTR1(column, min(row + 24, n_rows - 1)), sizeof(cell))
        prefetch(cell, 0)  # the strings lie all over the heap
        prefetch(cell, 48)
        if type(item) is str:
            try:
                text = PyUnicode_AsUTF8AndSize(item, &size)
            except UnicodeEncodeError:  # a lone surrogate
                return None
            n_known = index.n_codes
            out[row] = index.code_of(text, size)
            if index.n_codes > n_known:
                firsts.append(item)
        elif item is None or (type(item) is float and item != item):
            out[row] = -1
        else:
            return None
    return codes, firsts
