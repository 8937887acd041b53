# `decide` and `predict` on a few rows of plain arrays, with no work in Python. Whatever is not
# answered here goes the general way, which words every error and warning.

cdef enum:
    MOST_SMALL_CELLS = 50_000  # more would hold the GIL too long, and may repay a thread
    MOST_SMALL_EFFORT = 800_000  # cycles, beyond which a second thread helps


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyArray_Descr:
        pass
    object PyArray_Empty(int, cnp.npy_intp*, PyArray_Descr*, int)


cdef bint COUNTS_IN_INT64 = np.arange(1).itemsize == sizeof(Py_ssize_t) == 8


cdef inline Py_ssize_t count_columns(object proba) noexcept:
    """1 for a 1-D array, and 0 for all but a small array of floats."""
    if type(proba) is not cnp.ndarray or not COUNTS_IN_INT64:
        return 0
    cdef int n_axes = cnp.PyArray_NDIM(proba), dtype = cnp.PyArray_TYPE(proba)
    if not (1 <= n_axes <= 2 and dtype in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)):
        return 0
    if not (0 < cnp.PyArray_SIZE(proba) <= MOST_SMALL_CELLS and cnp.PyArray_ISBEHAVED_RO(proba)):
        return 0
    return 1 if n_axes == 1 else cnp.PyArray_DIM(proba, 1) if cnp.PyArray_DIM(proba, 1) > 1 else 0


cdef inline View view_matrix(cnp.ndarray proba, Strided* columns) noexcept:
    cdef Py_ssize_t j, n_columns = count_columns(proba)
    columns[0] = first_column(proba)
    for j in range(1, n_columns):
        columns[j] = columns[0]
        columns[j].data += j * cnp.PyArray_STRIDE(proba, 1)
    return view_of(columns, n_columns)


cdef inline cnp.ndarray empty_like_items(cnp.ndarray items, cnp.npy_intp n_rows):
    dtype = <object>cnp.PyArray_DESCR(items)
    Py_INCREF(dtype)  # the next call takes a reference
    return PyArray_Empty(1, &n_rows, <PyArray_Descr*>dtype, 0)


cdef object choose_all(const Direct* direct, cnp.npy_intp n_rows, cnp.ndarray actions):
    cdef cnp.ndarray out
    cdef const char* labels = NULL
    if actions is None or cnp.PyArray_ISOBJECT(actions):
        out = cnp.PyArray_EMPTY(1, &n_rows, cnp.NPY_INT64, 0)
    else:
        labels, out = cnp.PyArray_BYTES(actions), empty_like_items(actions, n_rows)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(out)
    if choose_directly(direct, 0, n_rows, labels, size, cnp.PyArray_BYTES(out)) < n_rows:
        return None
    return out if labels or actions is None else actions.take(out)


cdef inline object signature_of(object classes):
    """What tells one `classes=` from another, type included."""
    if type(classes) is cnp.ndarray:
        return classes.tolist(), classes.dtype
    if (type(classes) is list or type(classes) is tuple) and len(classes):
        return list(classes), [type(label) for label in classes]
    return None if classes is None else object()


@cython.final
cdef class Precedent:
    """A call that went well, which others with the same cost and classes can follow."""

    cdef GivenProbabilities given
    cdef Pipeline pipeline
    cdef cnp.ndarray actions
    cdef object classes, positive
    cdef bint indices, is_direct
    cdef Direct direct

    def __cinit__(
        self, GivenProbabilities given not None, Costs costs, actions, classes, positive, indices
    ):
        if len(actions) != (given.n_classes if costs is None else costs.n_actions):
            raise ValueError("the actions do not fit the costs")
        if costs is not None:
            costs.check(given.n_classes, -1)  # which no per-row costs fit
        self.given, self.actions = given, np.ascontiguousarray(actions)
        self.pipeline = Pipeline(given.n_classes, None, None, costs)
        self.classes, self.positive, self.indices = signature_of(classes), positive, indices
        self.is_direct = plan_direct(&self.direct, given, costs, True)

    cdef object follow(self, proba, classes, positive, bint indices):
        cdef Strided columns[FEW_CLASSES]
        cdef Direct direct
        if count_columns(proba) != self.given.n_columns or indices != self.indices:
            return None
        if type(positive) is not type(self.positive) or positive != self.positive:
            return None
        if signature_of(classes) != self.classes:
            return None
        if self.is_direct:
            direct = self.direct
            direct.proba = view_matrix(proba, columns)
            return choose_all(&direct, cnp.PyArray_DIM(proba, 0), self.actions)
        if cnp.PyArray_ISOBJECT(self.actions) or len(proba) * len(self.actions) > MOST_SMALL_CELLS:
            return None
        rows = Rows([proba] if self.given.is_single else proba)
        out = np.empty(len(proba), self.actions.dtype)
        job = Prediction(self.given, rows, self.pipeline, None, DECISIONS, self.actions, out)
        return None if job.run(0, len(proba)) else out


cdef object follow_matrix(proba, cnp.ndarray cost):
    cdef Strided columns[FEW_CLASSES]
    cdef Direct direct
    cdef Py_ssize_t k, a, n_columns = count_columns(proba)
    cdef int dtype = cnp.PyArray_TYPE(cost)
    cdef double cell
    if not (0 < n_columns <= FEW_CLASSES and cnp.PyArray_ISBEHAVED_RO(cost)):
        return None
    if dtype != cnp.NPY_DOUBLE and dtype != cnp.NPY_INT64 or cnp.PyArray_NDIM(cost) != 2:
        return None
    direct.n_classes, direct.n_actions = cnp.PyArray_DIM(cost, 0), cnp.PyArray_DIM(cost, 1)
    if direct.n_classes != max(n_columns, 2) or not 0 < direct.n_actions <= FEW_ACTIONS:
        return None
    direct.is_single, direct.positive = n_columns == 1, 1
    direct.proba, direct.prices = view_matrix(proba, columns), View(NULL, 0, False)
    memset(direct.first_cell, 0, sizeof(direct.first_cell))
    for a in range(direct.n_actions):
        for k in range(direct.n_classes):
            if dtype == cnp.NPY_DOUBLE:
                cell = (<const double*>cnp.PyArray_GETPTR2(cost, k, a))[0]
            else:
                cell = (<const int64_t*>cnp.PyArray_GETPTR2(cost, k, a))[0]
            if not fabs(cell) <= LARGEST:
                return None
            direct.matrix[a][k] = cell
    return choose_all(&direct, cnp.PyArray_DIM(proba, 0), None)


def decide_small(proba, cost, classes, positive, bint indices, /):
    """The decisions, or None. `cost` is a plain array, or has the last `_precedent`."""
    if type(cost) is cnp.ndarray:
        return follow_matrix(proba, cost) if classes is None and positive is None else None
    precedent = getattr(cost, "_precedent", None)
    if type(precedent) is not Precedent:
        return None
    return (<Precedent>precedent).follow(proba, classes, positive, indices)


@cython.final
cdef class ArrayCall:
    """A rule's run on a small matrix of floats, with no work in Python.

    `source` and `charged` are the positions of the columns for the scorer and for the charges.
    """

    cdef Scorer scorer
    cdef Pipeline pipeline
    cdef tuple source, charged
    cdef cnp.ndarray actions, written  # the labels, and what the kernel writes for them

    def __cinit__(
        self, Scorer scorer not None, Pipeline pipeline not None, source, charged, actions
    ):
        self.scorer, self.pipeline = scorer, pipeline
        self.source, self.charged = tuple(source), tuple(charged)
        self.actions = self.written = np.ascontiguousarray(actions)
        if cnp.PyArray_ISOBJECT(self.actions):
            self.written = np.arange(len(actions))

    def run(self, cnp.ndarray X not None, Output output, /):
        """The output, or None if the rows are many, or need an error or a warning."""
        cdef cnp.npy_intp shape[2]
        cdef cnp.ndarray out
        cdef Rows columns = None
        cdef bint has_scores = not self.scorer.gives_probabilities
        if output < PROBA and not (has_scores and self.pipeline.adjustment is None):
            return None
        if cnp.PyArray_NDIM(X) != 2 or not 0 < cnp.PyArray_SIZE(X) <= MOST_SMALL_CELLS:
            return None
        shape[0] = cnp.PyArray_DIM(X, 0)
        shape[1] = self.pipeline.n_actions if output == RISKS else self.pipeline.n_classes
        if shape[0] * max(self.pipeline.n_actions, self.pipeline.n_classes) > MOST_SMALL_CELLS:
            return None
        if output == DECISIONS:
            out = empty_like_items(self.written, shape[0])
        else:
            out = cnp.PyArray_EMPTY(2, shape, cnp.NPY_DOUBLE, 0)
        if output >= RISKS and self.charged:
            columns = Rows(X, self.charged)
        cdef Prediction job = Prediction(
            self.scorer, Rows(X, self.source), self.pipeline, columns, output, self.written, out
        )
        if job.row_effort * shape[0] > MOST_SMALL_EFFORT or job.run(0, shape[0]) is not None:
            return None
        if job.has_new_group or (job.unseen and job.unseen_columns()):
            return None
        if output == DECISIONS and self.written is not self.actions:
            return self.actions.take(out)
        return out
