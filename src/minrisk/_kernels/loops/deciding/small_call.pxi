# `decide` and `predict` on plain arrays, with no work in Python. Whatever is not answered here goes
# the general way, which words every error and warning.

cdef enum:
    MOST_SMALL_CELLS = 50_000  # more would hold the GIL too long, and may repay a thread
    MOST_CACHED_TEMPLATES = 256


cdef extern from "numpy/arrayobject.h":
    ctypedef struct PyArray_Descr:
        pass
    object PyArray_Empty(int, cnp.npy_intp*, PyArray_Descr*, int)


cdef bint COUNTS_IN_INT64 = np.arange(1).itemsize == sizeof(Py_ssize_t) == 8


cdef inline Py_ssize_t count_columns(object proba) noexcept:
    """1 for a 1-D array, and 0 for all but an array of floats."""
    if type(proba) is not cnp.ndarray or not COUNTS_IN_INT64:
        return 0
    cdef int n_axes = cnp.PyArray_NDIM(proba), dtype = cnp.PyArray_TYPE(proba)
    if not (1 <= n_axes <= 2 and dtype in (cnp.NPY_DOUBLE, cnp.NPY_FLOAT)):
        return 0
    if not (cnp.PyArray_SIZE(proba) > 0 and cnp.PyArray_ISBEHAVED_RO(proba)):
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


include "likeliest.pxi"


@cython.final
cdef class DirectJob:
    """A call of `choose_directly` that threads share. It keeps all that its pointers lead to."""

    cdef Direct direct
    cdef Strided proba[FEW_CLASSES]
    cdef Strided prices[FEW_CELLS]
    cdef cnp.ndarray labels, out
    cdef object inputs

    cdef void copy_plan(self, const Direct* direct) noexcept:
        cdef Py_ssize_t j
        self.direct = direct[0]
        for j in range(direct.proba.n_columns):
            self.proba[j] = direct.proba.columns[j]
        for j in range(direct.prices.n_columns):
            self.prices[j] = direct.prices.columns[j]
        self.direct.proba.columns, self.direct.prices.columns = self.proba, self.prices

    def run(self, Py_ssize_t start, Py_ssize_t stop):
        """Return None, or the row from which the general way is needed."""
        if self.out is None or not 0 <= start <= stop <= cnp.PyArray_SIZE(self.out):
            raise ValueError("the range lies outside the rows")
        cdef const char* labels = NULL if self.labels is None else cnp.PyArray_BYTES(self.labels)
        cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(self.out)
        cdef char* out = cnp.PyArray_BYTES(self.out)
        with nogil:
            start = choose_directly(&self.direct, start, stop, labels, size, out)
        return start if start < stop else None


cdef bint choose_on_threads(
    const Direct* direct, cnp.ndarray labels, cnp.ndarray out, inputs
) except -1:
    try:
        from .threads import map_rows  # which imports the kernels
    except ImportError:  # Python is shutting down, and only the general way still works
        return False

    cdef DirectJob job = DirectJob()
    job.copy_plan(direct)
    job.labels, job.out, job.inputs = labels, out, inputs
    return map_rows(job.run, len(out), direct_effort(direct)) is None


cdef object choose_all(const Direct* direct, cnp.ndarray rows, cnp.ndarray actions, prices):
    """An item of `actions` for each of `rows`, or its position if that is None; or else None.

    `rows` and `prices` own the memory that `direct` reads.
    """
    cdef cnp.npy_intp n_rows = cnp.PyArray_DIM(rows, 0)
    cdef Py_ssize_t n_columns = direct.proba.n_columns + direct.prices.n_columns
    cdef bint is_small = n_rows * n_columns <= MOST_SMALL_CELLS
    if not (is_small or repays_directly(direct)):
        return None
    cdef cnp.ndarray out, labels = None
    cdef const char* items = NULL
    if actions is None or cnp.PyArray_ISOBJECT(actions):
        out = cnp.PyArray_EMPTY(1, &n_rows, cnp.NPY_INT64, 0)
    else:
        labels, items, out = actions, cnp.PyArray_BYTES(actions), empty_like_items(actions, n_rows)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(out)
    if is_small:
        if choose_directly(direct, 0, n_rows, items, size, cnp.PyArray_BYTES(out)) < n_rows:
            return None
    elif not choose_on_threads(direct, labels, out, (rows, prices)):
        return None
    return out if labels is actions else actions.take(out)


cdef void settle_zero_one(Direct* direct) noexcept:
    """Make 0-1 cost choose the most probable class exactly, as `plan_direct` does."""
    cdef Py_ssize_t k, a
    if direct.n_actions != direct.n_classes or direct.prices.n_columns:
        return
    for a in range(direct.n_actions):
        for k in range(direct.n_classes):
            if direct.matrix[a][k] != (k != a):
                return
    for a in range(direct.n_actions):
        for k in range(direct.n_classes):
            direct.matrix[a][k] = -(k == a)


cdef inline object signature_of(object classes):
    """What tells one `classes=` from another, type included."""
    if type(classes) is cnp.ndarray and cnp.PyArray_NDIM(classes) == 1:
        if not cnp.PyArray_ISOBJECT(classes):
            return classes.tobytes(), classes.dtype
    elif type(classes) is not list and type(classes) is not tuple:
        return None if classes is None else object()
    return tuple(classes), tuple([type(label) for label in classes]), type(classes)


@cython.final
cdef class CachedCall:
    """A call of `decide` that went well, for others with the same `Cost` and the same classes."""

    cdef GivenProbabilities given
    cdef Pipeline pipeline
    cdef cnp.ndarray actions, written  # the labels, and what the kernel writes for them
    cdef object classes, positive
    cdef bint indices, is_direct, is_zero_one
    cdef Direct direct

    def __cinit__(
        self, GivenProbabilities given not None, Costs costs, actions, classes, positive, indices
    ):
        if len(actions) != (given.n_classes if costs is None else costs.n_actions):
            raise ValueError("the actions do not fit the costs")
        self.given = given
        self.actions = self.written = np.ascontiguousarray(actions)
        if cnp.PyArray_ISOBJECT(self.actions):
            self.written = np.arange(len(actions))
        self.pipeline = Pipeline(given.n_classes, None, None, costs)
        self.classes, self.positive, self.indices = signature_of(classes), positive, indices
        self.is_direct = plan_direct(&self.direct, given, costs, True)
        self.is_zero_one = costs is None and given.remainder < 0 and not given.is_single

    cdef bint matches(self, proba, classes, positive, bint indices) except -1:
        cdef Costs costs = self.pipeline.costs
        if count_columns(proba) != self.given.n_columns or indices != self.indices:
            return False
        if costs is not None and costs.n_vectors and costs.vectors.n_rows != len(proba):
            return False
        if positive is not self.positive:
            if type(positive) is not type(self.positive) or positive != self.positive:
                return False
        return self.classes is None if classes is None else signature_of(classes) == self.classes

    cdef object decide(self, cnp.ndarray proba):
        cdef Strided columns[FEW_CLASSES]
        cdef Direct direct
        cdef Py_ssize_t n_rows = cnp.PyArray_DIM(proba, 0)
        if self.is_zero_one:
            out = decide_likeliest(proba, self.written)
            if out is not None:
                return out if self.written is self.actions else self.actions.take(out)
        if self.is_direct:
            direct = self.direct
            direct.proba = view_matrix(proba, columns)
            return choose_all(&direct, proba, self.actions, self)
        if self.given.remainder < 0:
            screened = decide_screened(proba, self.pipeline.costs, self.actions)
            if screened is not None:
                return screened
        if cnp.PyArray_SIZE(proba) > 2 * MOST_SMALL_CELLS:
            return None
        rows = Rows([proba] if self.given.is_single else proba)
        out = empty_like_items(self.written, n_rows)
        job = Prediction(self.given, rows, self.pipeline, None, DECISIONS, self.written, out)
        if job.row_effort * n_rows > MOST_UNSHARED_EFFORT or job.run(0, n_rows) is not None:
            return None
        return out if self.written is self.actions else self.actions.take(out)


cdef dict CACHED_TEMPLATES = {}


cdef inline tuple template_key(template, proba, classes, positive, bint indices):
    return template, count_columns(proba), signature_of(classes), positive, type(positive), indices


cdef inline bint read_plain_number(cell, double* number) except -1:
    """Says whether it is an int or a float, and so small that a float holds any such int."""
    cdef int overflow = 0
    if type(cell) is int:
        number[0] = <double>PyLong_AsLongLongAndOverflow(cell, &overflow)
    elif type(cell) is float:
        number[0] = PyFloat_AsDouble(cell)
    else:
        return False
    return not overflow and fabs(number[0]) < 9007199254740992.0


def are_plain_cells(list cells not None, /):
    """Whether each is a plain number or a vector, so that `read_cell` would refuse none."""
    cdef double number
    for cell in cells:
        if not (read_plain_number(cell, &number) or is_real_array(cell, 1)):
            return False
    return True


cdef tuple split_dict(dict cost, list cells):
    """The `_template` of `Cost(cost)`, or None. Its `_cells` are added to `cells`, unread."""
    actions = None
    for row in cost.values():
        if type(row) is not dict:
            return None
        if actions is None:
            actions = list(<dict>row)
        if len(<dict>row) != len(actions):
            return None
        for action in actions:
            cells.append((<dict>row).get(action))
    if actions is None:
        return None
    return "dict", label_key(list(cost)), label_key(actions)


cdef inline tuple label_key(list labels):
    return tuple(labels + [type(label) for label in labels])


@cython.final
cdef class CachedTemplate:
    """The same for costs that differ only in their cells, which each call reads anew.

    `sources` is (classes, actions), and says which of the cost's cells belongs in each place.
    """

    cdef Direct direct
    cdef cnp.ndarray actions
    cdef bint has_class_actions  # the actions are the classes
    cdef Py_ssize_t n_cells
    # For each place, in the order in which the general way adds vectors.
    cdef int32_t place_cell[FEW_CLASSES * FEW_ACTIONS]
    cdef int32_t place_class[FEW_CLASSES * FEW_ACTIONS]
    cdef int32_t place_action[FEW_CLASSES * FEW_ACTIONS]

    def __cinit__(self, GivenProbabilities given not None, sources, actions, has_class_actions):
        cdef Py_ssize_t i, place, n_actions = len(actions)
        if sources.shape != (given.n_classes, n_actions) or sources.min() < 0:
            raise ValueError("the cells do not fit the classes and the actions")
        if not (n_actions <= FEW_ACTIONS and plan_direct(&self.direct, given, None, True)):
            return  # with no cells, it answers no call
        self.direct.n_actions, self.n_cells = n_actions, sources.max() + 1
        self.actions, self.has_class_actions = np.ascontiguousarray(actions), has_class_actions
        for i, place in enumerate(sources.argsort(axis=None, kind="stable").tolist()):
            self.place_cell[i] = sources.item(place)
            self.place_class[i], self.place_action[i] = place // n_actions, place % n_actions

    def store(self, template, proba, classes, positive, bint indices):
        """Let this answer the calls that have these arguments."""
        if len(CACHED_TEMPLATES) >= MOST_CACHED_TEMPLATES:
            CACHED_TEMPLATES.clear()
        CACHED_TEMPLATES[template_key(template, proba, classes, positive, indices)] = self

    @staticmethod
    def is_stored(template, proba, classes, positive, bint indices):
        return template_key(template, proba, classes, positive, indices) in CACHED_TEMPLATES

    cdef object decide(self, cnp.ndarray proba, list cells):
        cdef Strided columns[FEW_CLASSES]
        cdef Strided prices[FEW_CELLS]
        cdef int32_t classes[FEW_CELLS]
        cdef int32_t actions[FEW_CELLS]
        cdef Direct direct = self.direct
        cdef Py_ssize_t i, n_prices = 0
        cdef double number
        if not 0 < self.n_cells == len(cells):
            return None
        if count_columns(proba) != (1 if direct.is_single else direct.n_classes):
            return None
        for i in range(direct.n_classes * direct.n_actions):
            cell, number = cells[self.place_cell[i]], 0
            if n_prices < FEW_CELLS and is_row_vector(cell, cnp.PyArray_DIM(proba, 0)):
                prices[n_prices] = first_column(cell)
                classes[n_prices], actions[n_prices] = self.place_class[i], self.place_action[i]
                n_prices += 1
            elif not read_plain_number(cell, &number):
                if not isinstance(cell, float):
                    return None
                number = PyFloat_AsDouble(cell)
            if not fabs(number) <= LARGEST:
                return None
            direct.matrix[self.place_action[i]][self.place_class[i]] = number
        if n_prices:
            set_prices(&direct, view_of(prices, n_prices), classes, actions)
        elif self.has_class_actions:
            settle_zero_one(&direct)
        direct.proba = view_matrix(proba, columns)
        return choose_all(&direct, proba, self.actions, cells)


cdef object decide_by_template(template, list cells, proba, classes, positive, bint indices):
    if template is None:
        return None
    try:
        cached = CACHED_TEMPLATES.get(template_key(template, proba, classes, positive, indices))
    except TypeError:  # something that is no label
        return None
    return None if cached is None else (<CachedTemplate>cached).decide(proba, cells)


cdef object decide_by_matrix(cnp.ndarray proba, cnp.ndarray cost):
    cdef Strided columns[FEW_CLASSES]
    cdef Direct direct
    cdef Py_ssize_t k, a, n_columns = count_columns(proba)
    cdef int dtype = cnp.PyArray_TYPE(cost)
    cdef double cell
    if not (n_columns <= FEW_CLASSES and cnp.PyArray_ISBEHAVED_RO(cost)):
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
    settle_zero_one(&direct)
    return choose_all(&direct, proba, None, None)


def decide_plain(proba, /):
    """The decisions of a call that has no other argument, or None."""
    cdef Strided columns[FEW_CLASSES]
    cdef Direct direct
    cdef Py_ssize_t k, a, n_columns = count_columns(proba)
    if n_columns > 1:
        out = decide_likeliest(<cnp.ndarray>proba, None)
        if out is not None:
            return out
    if not 0 < n_columns <= FEW_CLASSES:
        return None
    direct.n_classes = direct.n_actions = max(n_columns, 2)
    direct.is_single, direct.positive = n_columns == 1, 1
    direct.proba, direct.prices = view_matrix(proba, columns), View(NULL, 0, False)
    memset(direct.first_cell, 0, sizeof(direct.first_cell))
    for a in range(direct.n_actions):
        for k in range(direct.n_classes):
            direct.matrix[a][k] = -(k == a)
    return choose_all(&direct, proba, None, None)


def decide_small(proba, cost, classes, positive, bint indices, /):
    """The decisions, or None. All but a plain matrix need an earlier call in a cache."""
    cdef list cells
    if not count_columns(proba):
        return None
    if type(cost) is cnp.ndarray:
        return decide_by_matrix(proba, cost) if classes is None and positive is None else None
    if type(cost) is dict:
        cells = []
        return decide_by_template(split_dict(cost, cells), cells, proba, classes, positive, indices)
    cached = getattr(cost, "_cached_call", cost)
    if cached is cost:  # it is no Cost
        return None
    if type(cached) is CachedCall:
        if (<CachedCall>cached).matches(proba, classes, positive, indices):
            return (<CachedCall>cached).decide(proba)
    template = cost._template
    if template is None:
        return None
    return decide_by_template(template, cost._cells, proba, classes, positive, indices)


@cython.final
cdef class ArrayCall:
    """A rule's run on a small matrix of floats, with no work in Python.

    `source` and `charged` are the positions of the columns for the scorer and for the charges.
    """

    cdef Scorer scorer
    cdef Pipeline pipeline
    cdef tuple source, charged
    cdef cnp.ndarray actions, written  # the labels, and what the kernel writes for them
    # Given probabilities are weighed directly if each charge is a bare column.
    cdef bint is_direct
    cdef Direct direct
    cdef Py_ssize_t n_columns  # that X must have at least
    cdef Py_ssize_t proba_places[FEW_CLASSES]
    cdef Py_ssize_t price_places[FEW_CELLS]

    def __cinit__(
        self, Scorer scorer not None, Pipeline pipeline not None, source, charged, actions
    ):
        self.scorer, self.pipeline = scorer, pipeline
        self.source, self.charged = tuple(source), tuple(charged)
        self.actions = self.written = np.ascontiguousarray(actions)
        if cnp.PyArray_ISOBJECT(self.actions):
            self.written = np.arange(len(actions))
        if len(actions) != pipeline.n_actions or len(self.charged) != pipeline.n_columns:
            raise ValueError("the actions or the columns do not fit the pipeline")
        if len(self.source) != scorer.n_columns or min(self.source + self.charged) < 0:
            raise ValueError("the columns do not fit the scorer")
        pipeline.check(scorer)
        self.n_columns = max(self.source + self.charged) + 1
        self.is_direct = self.plan_directly()

    cdef bint plan_directly(self) except -1:
        cdef Py_ssize_t j, c
        cdef int32_t classes[FEW_CELLS]
        cdef int32_t actions[FEW_CELLS]
        cdef Costs costs = self.pipeline.costs
        cdef Charges charges = self.pipeline.charges
        if type(self.scorer) is not GivenProbabilities or self.pipeline.adjustment is not None:
            return False
        if not plan_direct(&self.direct, <GivenProbabilities>self.scorer, costs, True):
            return False
        if self.direct.prices.n_columns:
            return False
        for j in range(self.scorer.n_columns):
            self.proba_places[j] = self.source[j]
        if charges is None:
            return True
        if costs is None or charges.n_charges > FEW_CELLS or charges.width > charges.n_columns:
            return False
        for c in range(charges.n_charges):
            if not adds_bare_column(charges.charges + c):
                return False
            self.price_places[c] = self.charged[charges.charges[c].column]
            classes[c], actions[c] = charges.charges[c].true_class, charges.charges[c].action
        set_prices(&self.direct, View(NULL, charges.n_charges, False), classes, actions)
        return True

    cdef object decide_directly(self, cnp.ndarray X):
        cdef Py_ssize_t j
        cdef Strided proba[FEW_CLASSES]
        cdef Strided prices[FEW_CELLS]
        cdef Direct direct = self.direct
        for j in range(self.scorer.n_columns):
            proba[j] = column_of(X, self.proba_places[j])
        direct.proba = View(&proba[0], self.scorer.n_columns, False)
        for j in range(direct.prices.n_columns):
            prices[j] = column_of(X, self.price_places[j])
        direct.prices.columns = prices
        return choose_all(&direct, X, self.actions, None)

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
        if self.is_direct and output == DECISIONS and count_columns(X) >= self.n_columns:
            decisions = self.decide_directly(X)
            if decisions is not None:
                return decisions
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
        if job.row_effort * shape[0] > MOST_UNSHARED_EFFORT or job.run(0, shape[0]) is not None:
            return None
        if job.has_new_group or (job.unseen and job.unseen_columns()):
            return None
        if output == DECISIONS and self.written is not self.actions:
            return self.actions.take(out)
        return out
