# Rows that lie along several axes of an array, numbered as in C order.

cdef enum:
    MOST_AXES = 64  # NumPy's own limit

# Axes that one stride can walk are merged. The innermost comes first, and one pass along it is
# called a run.
cdef struct Folding:
    Py_ssize_t n_axes
    Py_ssize_t lengths[MOST_AXES]
    Py_ssize_t strides[MOST_AXES]


cdef Py_ssize_t fold(cnp.ndarray array, int n_axes, Folding* folding) noexcept:
    """Describe the first `n_axes` axes of an array, and return how many rows they hold."""
    cdef Py_ssize_t length, stride, n = 0, n_rows = 1
    cdef int axis
    folding.lengths[0], folding.strides[0] = 1, cnp.PyArray_ITEMSIZE(array)
    for axis in range(n_axes - 1, -1, -1):
        length, stride = cnp.PyArray_DIM(array, axis), cnp.PyArray_STRIDE(array, axis)
        n_rows *= length
        if length == 1:
            continue
        if n and stride == folding.lengths[n - 1] * folding.strides[n - 1]:
            folding.lengths[n - 1] *= length
        else:
            folding.lengths[n], folding.strides[n] = length, stride
            n += 1
    folding.n_axes = max(n, 1)
    return n_rows


cdef inline Py_ssize_t offset_of(const Folding* folding, Py_ssize_t row) noexcept nogil:
    """The bytes from the first row to this one."""
    cdef Py_ssize_t axis, offset = 0, last = folding.n_axes - 1
    for axis in range(last):
        offset += row % folding.lengths[axis] * folding.strides[axis]
        row //= folding.lengths[axis]
    return offset + row * folding.strides[last]


cdef inline Py_ssize_t left_in_run(const Folding* folding, Py_ssize_t row) noexcept nogil:
    return folding.lengths[0] - row % folding.lengths[0]
