# What actions cost beyond the cost matrix: cells that read columns, and the prices of limits.

cdef struct Charge:
    Py_ssize_t action
    Py_ssize_t true_class  # whose probability weighs the charge, or -1 for every row in full
    Py_ssize_t first_product, end_product
    double least  # that the sum of the products may be
    double price  # of a row whose group is not known, and of every row if there are no groups
    Py_ssize_t coder  # of the groups, or -1
    const double* group_prices  # by code, and NaN where a group has none
    # A simple charge has no groups, and is `coefficient` times at most one column.
    bint is_simple
    double coefficient
    Py_ssize_t column  # or -1
    bint may_forbid  # it is not simple, but just `column`, which may be infinite


@cython.final
cdef class Charges:
    """Each of `charges` is a `_steps.Charge`, on `n_columns` and those that `operations` add."""

    cdef Arena arena
    cdef readonly Py_ssize_t n_classes, n_actions, n_columns, effort
    cdef Py_ssize_t n_charges
    cdef Py_ssize_t first_price  # the cells of the cost come before it
    cdef Py_ssize_t width  # the number of columns, with the derived ones
    cdef bint may_forbid, may_forbid_all  # some action, and every action
    cdef Derivation derivation
    cdef Charge* charges
    cdef double* coefficients  # of each product
    cdef int32_t* first_factor  # of each product, in `factors`
    cdef int32_t* factors
    cdef Encoder groups

    def __cinit__(
        self,
        Py_ssize_t n_classes,
        Py_ssize_t n_actions,
        Py_ssize_t n_columns,
        charges,
        operations=(),
    ):
        cdef Py_ssize_t c, n_products = 0, n_coders = 0
        cdef Charge* charge
        self.n_classes, self.n_actions, self.n_columns = n_classes, n_actions, n_columns
        self.arena, self.n_charges = Arena(), len(charges)
        self.first_price = sum([given.prices is None for given in charges])
        self.derivation = Derivation(n_columns, operations)
        forbidden = {given.action for given in charges if given.may_forbid}
        self.may_forbid, self.may_forbid_all = len(forbidden) > 0, len(forbidden) == n_actions
        self.width = n_columns + len(operations)
        self.store_products([product for given in charges for product in given.products])
        self.groups = Encoder([given.groups for given in charges if given.groups], n_columns)
        self.charges = <Charge*>self.arena.take(self.n_charges * sizeof(Charge))
        for c, given in enumerate(charges):
            charge = self.charges + c
            charge.action = given.action
            charge.true_class = -1 if given.true_class is None else given.true_class
            if not (0 <= charge.action < n_actions and -1 <= charge.true_class < n_classes):
                raise ValueError("a charge lies outside the cost matrix")
            charge.first_product = n_products
            n_products += len(given.products)
            charge.end_product, charge.coder = n_products, -1
            charge.least = -LARGEST if given.prices is None else 0
            charge.price = 1 if given.prices is None else np.nanmax(given.prices)
            if given.groups:
                charge.coder, n_coders = n_coders, n_coders + 1
                charge.group_prices = self.arena.copy(given.prices, given.groups.size + 1)
            elif len(given.products) == 1:
                coefficient, columns = given.products[0]
                charge.is_simple, charge.coefficient = len(columns) <= 1, coefficient
                charge.column = columns[0] if len(columns) else -1
            if given.may_forbid:
                if not (charge.is_simple and charge.column >= 0 and charge.true_class >= 0):
                    raise ValueError("a charge that may forbid is one column in one cell")
                charge.may_forbid, charge.is_simple = True, False

    cdef int store_products(self, list products) except -1:
        cdef Py_ssize_t p, n_factors = 0
        self.coefficients = self.arena.doubles(len(products))
        self.first_factor = self.arena.ints(len(products) + 1)
        self.factors = self.arena.ints(sum([len(columns) for _, columns in products]))
        for p, (coefficient, columns) in enumerate(products):
            for column in columns:
                if not 0 <= column < self.width:
                    raise ValueError("a product names a column that does not exist")
                self.factors[n_factors] = column
                n_factors += 1
            self.coefficients[p], self.first_factor[p + 1] = coefficient, <int32_t>n_factors
        self.effort = 2 * self.n_charges + len(products) + n_factors + self.derivation.n_derived
        return 0


cdef inline bint adds_bare_column(const Charge* charge) noexcept:
    """Whether a charge only adds a column, as it is, to one cell of the cost."""
    cdef bint is_price = charge.least == 0  # of a limit
    if not charge.is_simple or is_price or charge.true_class < 0:
        return False
    return charge.column >= 0 and charge.coefficient == 1


cdef inline bint add_charges(
    const Shape* shape,
    Charges charges,
    const double* proba,
    double* columns,
    double* risks,
    uint8_t* has_new_group,
    double* unpriced,
) noexcept nogil:
    """Add to a block of risks, and say whether every charge was valid.

    `columns` has room for the derived ones. If there are prices and `unpriced` is not NULL, it gets
    the risks as they were before them.
    """
    cdef Py_ssize_t c, i, action, true_class
    cdef const Charge* charge
    cdef double amounts[TILE]
    cdef double prices[TILE]
    cdef double least
    cdef bint has_groups
    cdef vec amount, price, valid = v_true()
    if charges.width > charges.n_columns:
        if Shape is OneRow:
            charges.derivation.fill_row(columns)
        else:
            charges.derivation.fill_tile(columns)
    for c in range(charges.n_charges):
        charge = charges.charges + c
        if unpriced and c == charges.first_price:
            memcpy(unpriced, risks, charges.n_actions * rows_in(shape) * sizeof(double))
        if charge.is_simple:
            valid = v_keep(valid, add_simple_charge(shape, charge, proba, columns, risks))
            continue
        if charge.may_forbid:
            valid = v_keep(valid, add_forbidding_charge(shape, charge, proba, columns, risks))
            continue
        action, true_class, least = charge.action, charge.true_class, charge.least
        price, has_groups = v_fill(charge.price), charge.coder >= 0
        sum_products(shape, charges, charge, columns, amounts)
        if has_groups:
            if not find_group_prices(shape, charges, charge, columns, prices, has_new_group):
                return False
        for i from 0 <= i < rows_in(shape) by LANES:
            amount = fetch(shape, amounts, 0, i)
            valid = v_keep(valid, v_within(amount, least, LARGEST))
            amount = v_mul(amount, fetch(shape, prices, 0, i) if has_groups else price)
            if true_class >= 0:
                amount = v_mul(fetch(shape, proba, true_class, i), amount)
            put(shape, risks, action, i, v_add(fetch(shape, risks, action, i), amount))
    return v_all(valid)


cdef inline vec add_simple_charge(
    const Shape* shape,
    const Charge* charge,
    const double* proba,
    const double* columns,
    double* risks,
) noexcept nogil:
    """The same sums in one pass. Returns a mask of the lanes in which all was valid."""
    cdef Py_ssize_t i, action = charge.action, true_class = charge.true_class
    cdef Py_ssize_t column = charge.column
    cdef double least = charge.least
    cdef vec coefficient = v_fill(charge.coefficient), price = v_fill(charge.price)
    cdef vec amount, valid = v_true() if column >= 0 else v_within(coefficient, least, LARGEST)
    for i from 0 <= i < rows_in(shape) by LANES:
        amount = coefficient
        if column >= 0:
            amount = v_mul(coefficient, fetch(shape, columns, column, i))
            valid = v_keep(valid, v_within(amount, least, LARGEST))
        amount = v_mul(amount, price)
        if true_class >= 0:
            amount = v_mul(fetch(shape, proba, true_class, i), amount)
        put(shape, risks, action, i, v_add(fetch(shape, risks, action, i), amount))
    return valid


cdef inline vec add_forbidding_charge(
    const Shape* shape,
    const Charge* charge,
    const double* proba,
    const double* columns,
    double* risks,
) noexcept nogil:
    """As `add_simple_charge`, but an infinite cost counts only where its class is possible."""
    cdef Py_ssize_t i, action = charge.action, true_class = charge.true_class
    cdef Py_ssize_t column = charge.column
    cdef vec p, amount, valid = v_true()
    for i from 0 <= i < rows_in(shape) by LANES:
        p, amount = fetch(shape, proba, true_class, i), fetch(shape, columns, column, i)
        valid = v_keep(valid, v_is_cost(amount))
        amount = v_keep(v_less(v_fill(0), p), v_mul(p, amount))
        put(shape, risks, action, i, v_add(fetch(shape, risks, action, i), amount))
    return valid


cdef inline void sum_products(
    const Shape* shape, Charges charges, const Charge* charge, const double* columns, double* sums
) noexcept nogil:
    cdef Py_ssize_t p, f, i, first, end, n_rows = rows_in(shape)
    cdef double product[TILE]
    cdef double* target
    cdef const double* column
    cdef double coefficient
    if charge.first_product == charge.end_product:
        memset(sums, 0, n_rows * sizeof(double))
    for p in range(charge.first_product, charge.end_product):
        target = sums if p == charge.first_product else product
        coefficient = charges.coefficients[p]
        first, end = charges.first_factor[p], charges.first_factor[p + 1]
        if first == end:
            for i in range(n_rows):
                target[i] = coefficient
        for f in range(first, end):
            column = columns + charges.factors[f] * n_rows
            if f == first:
                for i in range(n_rows):
                    target[i] = coefficient * column[i]
            else:
                for i in range(n_rows):
                    target[i] *= column[i]
        if target != sums:
            for i in range(n_rows):
                sums[i] += product[i]


cdef inline bint find_group_prices(
    const Shape* shape,
    Charges charges,
    const Charge* charge,
    const double* columns,
    double* prices,
    uint8_t* has_new_group,
) noexcept nogil:
    """A group without a price gets the highest. Says whether no value was infinite."""
    cdef Py_ssize_t i
    cdef const Coder* coder = charges.groups.coders + charge.coder
    cdef const double* values = columns + coder.source * rows_in(shape)
    cdef int32_t code
    for i in range(rows_in(shape)):
        if fabs(values[i]) == INFINITY:
            return False
        code = search_one(coder, values[i])
        prices[i] = charge.group_prices[coder.n_codes if code == UNSEEN else code]
        if prices[i] != prices[i]:
            has_new_group[0], prices[i] = 1, charge.price
    return True
