# Columns that are derived from those of X, for the charges. `_steps.Operation` defines each one.

cdef enum Opcode:
    OP_CONSTANT, OP_READ, OP_LOOKUP, OP_ADD, OP_SUB, OP_MUL, OP_DIV, OP_MAX, OP_MIN,
    OP_LESS, OP_LESS_EQUAL, OP_AND, OP_OR, OP_WHERE

# By name: the code, and the number of operands.
cdef dict OPCODES = {
    "constant": (OP_CONSTANT, 0),
    "read": (OP_READ, 1),
    "lookup": (OP_LOOKUP, 1),
    "add": (OP_ADD, 2),
    "sub": (OP_SUB, 2),
    "mul": (OP_MUL, 2),
    "div": (OP_DIV, 2),
    "max": (OP_MAX, 2),
    "min": (OP_MIN, 2),
    "less": (OP_LESS, 2),
    "less_equal": (OP_LESS_EQUAL, 2),
    "and": (OP_AND, 2),
    "or": (OP_OR, 2),
    "where": (OP_WHERE, 3),
}

cdef struct Instruction:
    Opcode code
    Py_ssize_t operands[3]
    const double* values
    const Coder* coder
    # For keys that are integers from a short range: the values over all of that range, and then
    # those of any other number, a missing cell and an infinity.
    const double* by_offset


cdef class Derivation:
    """Each of `operations` adds a column to a block that starts with `n_given` columns.

    It is not final, which keeps its long loops from being inlined into those of plain charges.
    """

    cdef Arena arena
    cdef Encoder keys
    cdef Instruction* instructions
    cdef Py_ssize_t n_given, n_derived

    def __cinit__(self, Py_ssize_t n_given, operations):
        cdef Py_ssize_t d, j, n_coders = 0
        cdef Instruction* instruction
        self.arena, self.n_given, self.n_derived = Arena(), n_given, len(operations)
        codings = [given.coding for given in operations if given.name == "lookup"]
        self.keys = Encoder(codings, n_given)
        self.instructions = <Instruction*>self.arena.take(self.n_derived * sizeof(Instruction))
        for d, given in enumerate(operations):
            instruction = self.instructions + d
            instruction.code, n_operands = OPCODES[given.name]
            if len(given.operands) != n_operands:
                raise ValueError("an operation has the wrong number of operands")
            for j, operand in enumerate(given.operands):
                if not 0 <= operand < n_given + d:
                    raise ValueError("an operation reads a column that is not there yet")
                instruction.operands[j] = operand
            if instruction.code == OP_CONSTANT:
                instruction.values = self.arena.copy(given.values, 1)
            elif instruction.code == OP_LOOKUP:
                instruction.coder, n_coders = self.keys.coders + n_coders, n_coders + 1
                instruction.values = self.arena.copy(given.values, instruction.coder.n_codes + 2)
                if instruction.coder.lookup:
                    instruction.by_offset = self.spread(instruction.coder, instruction.values)

    cdef double* spread(self, const Coder* coder, const double* values) except NULL:
        cdef Py_ssize_t i, size = <Py_ssize_t>coder.lookup_size
        cdef double* by_offset = self.arena.doubles(size + 3)
        for i in range(size + 1):
            by_offset[i] = values[coder.unseen_code]
            if i < size and coder.lookup[i] != UNSEEN:
                by_offset[i] = values[coder.lookup[i]]
        by_offset[size + 1], by_offset[size + 2] = values[coder.n_codes], NAN
        return by_offset

    cdef void fill_tile(self, double* columns) noexcept nogil:
        derive(<const WholeTile*>NULL, self, columns)

    cdef void fill_row(self, double* columns) noexcept nogil:
        derive(<const OneRow*>NULL, self, columns)


cdef void derive(const Shape* shape, Derivation derivation, double* columns) noexcept nogil:
    """Fill the derived columns of a block. Those of a tile hold zeros, or an earlier tile's."""
    cdef Py_ssize_t d, n_rows = rows_in(shape)
    cdef const Instruction* instruction
    cdef double* out
    for d in range(derivation.n_derived):
        instruction = derivation.instructions + d
        out = columns + (derivation.n_given + d) * n_rows
        if Shape is WholeTile:
            if instruction.code == OP_CONSTANT and out[0] == instruction.values[0]:
                continue
        if instruction.code == OP_LOOKUP:
            look_up_values(shape, instruction, columns + instruction.operands[0] * n_rows, out)
        else:
            operate(shape, instruction, columns, out)


cdef inline void operate(
    const Shape* shape, const Instruction* instruction, const double* columns, double* out
) noexcept nogil:
    """Each call names its code, so that the compiler writes a loop without branches for it."""
    cdef Opcode code = instruction.code
    if code == OP_CONSTANT:
        fill_column(shape, OP_CONSTANT, instruction, columns, out)
    elif code == OP_READ:
        fill_column(shape, OP_READ, instruction, columns, out)
    elif code == OP_ADD:
        fill_column(shape, OP_ADD, instruction, columns, out)
    elif code == OP_SUB:
        fill_column(shape, OP_SUB, instruction, columns, out)
    elif code == OP_MUL:
        fill_column(shape, OP_MUL, instruction, columns, out)
    elif code == OP_DIV:
        fill_column(shape, OP_DIV, instruction, columns, out)
    elif code == OP_MAX:
        fill_column(shape, OP_MAX, instruction, columns, out)
    elif code == OP_MIN:
        fill_column(shape, OP_MIN, instruction, columns, out)
    elif code == OP_LESS:
        fill_column(shape, OP_LESS, instruction, columns, out)
    elif code == OP_LESS_EQUAL:
        fill_column(shape, OP_LESS_EQUAL, instruction, columns, out)
    elif code == OP_AND:
        fill_column(shape, OP_AND, instruction, columns, out)
    elif code == OP_OR:
        fill_column(shape, OP_OR, instruction, columns, out)
    else:
        fill_column(shape, OP_WHERE, instruction, columns, out)


cdef inline void fill_column(
    const Shape* shape,
    Opcode code,
    const Instruction* instruction,
    const double* columns,
    double* out,
) noexcept nogil:
    cdef Py_ssize_t i, first = instruction.operands[0], second = instruction.operands[1]
    cdef Py_ssize_t third = instruction.operands[2]
    cdef double largest = LARGEST
    cdef vec a, b, x = v_fill(instruction.values[0] if code == OP_CONSTANT else 0)
    for i from 0 <= i < rows_in(shape) by LANES:
        if code != OP_CONSTANT:
            a, b = fetch(shape, columns, first, i), fetch(shape, columns, second, i)
            if code == OP_WHERE:
                x = v_select(v_equal(a, v_fill(1)), b, fetch(shape, columns, third, i))
                x = only_where(v_observed(a), x)
            else:
                x = combined(code, a, b, largest)
        put(shape, out, 0, i, x)


cdef inline vec combined(Opcode code, vec a, vec b, double largest) noexcept nogil:
    cdef vec x, zero = v_fill(0), one = v_fill(1)
    if code == OP_READ:
        return only_where(v_within(a, -largest, largest), a)
    if code == OP_ADD:
        return v_add(a, b)
    if code == OP_SUB:
        return v_sub(a, b)
    if code == OP_MUL:
        x = v_mul(a, b)
        if v_all(v_within(x, -largest, largest)):
            return x
        return unless_too_large(x, v_max(v_size(a), v_size(b)), largest)
    if code == OP_DIV:
        x = v_div(a, v_select(v_equal(b, zero), v_fill(NAN), b))
        return unless_too_large(x, v_size(a), largest)
    if code == OP_MAX:
        return only_where(v_observed(a), v_max(a, b))
    if code == OP_MIN:
        return only_where(v_observed(a), v_min(a, b))
    if code == OP_LESS:
        return v_select(v_less(a, b), one, only_where(v_less_equal(b, a), zero))
    if code == OP_LESS_EQUAL:
        return v_select(v_less_equal(a, b), one, only_where(v_less(b, a), zero))
    if code == OP_AND:
        return v_select(v_equal(a, zero), zero, v_select(v_equal(b, zero), zero, v_mul(a, b)))
    return v_select(v_equal(a, one), one, v_select(v_equal(b, one), one, v_add(a, b)))


cdef inline vec only_where(vec mask, vec x) noexcept nogil:
    return v_select(mask, x, v_fill(NAN))


cdef inline vec v_size(vec x) noexcept nogil:
    return v_max(x, v_sub(v_fill(0), x))


cdef inline vec unless_too_large(vec x, vec operand_size, double largest) noexcept nogil:
    """An overflow must not pass for the infinity that forbids an action."""
    cdef vec is_infinite = v_equal(operand_size, v_fill(INFINITY))
    cdef vec bound = v_select(is_infinite, operand_size, v_fill(largest))
    return only_where(v_less_equal(v_size(x), bound), x)


cdef inline void find_offsets(
    const Coder* coder, const double* cells, int32_t* offsets
) noexcept nogil:
    """The places of a tile's column in `by_offset`."""
    cdef Py_ssize_t i
    cdef double size = <double>coder.lookup_size
    cdef vec x, offset, beyond, is_listed, is_every_listed = v_true()
    cdef vec low = v_fill(<double>coder.lookup_low), rounder = v_fill(1.5 * 2.0 ** 52)
    for i from 0 <= i < TILE by LANES:
        x = v_load(cells + i)
        offset = v_sub(v_sub(v_add(x, rounder), rounder), low)
        offset = v_min(v_max(offset, v_fill(0)), v_fill(size - 1))
        is_every_listed = v_keep(is_every_listed, v_equal(v_add(offset, low), x))
        v_store_int(offsets + i, offset)
    if v_all(is_every_listed):
        return
    for i from 0 <= i < TILE by LANES:
        x = v_load(cells + i)
        offset = v_sub(x, low)
        is_listed = v_equal(v_sub(v_add(x, rounder), rounder), x)
        is_listed = v_keep(is_listed, v_within(offset, 0, size - 1))
        beyond = v_select(v_observed(x), v_fill(size + 2), v_fill(size + 1))
        beyond = v_select(v_within(x, -DBL_MAX, DBL_MAX), v_fill(size), beyond)
        v_store_int(offsets + i, v_select(is_listed, offset, beyond))


cdef inline void look_up_values(
    const Shape* shape, const Instruction* instruction, const double* cells, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    cdef const Coder* coder = instruction.coder
    cdef const double* values = instruction.values
    cdef int32_t codes[TILE]
    if Shape is WholeTile:
        if instruction.by_offset:
            values = instruction.by_offset
            find_offsets(coder, cells, codes)
            for i in range(TILE):
                out[i] = values[codes[i]]
            return
        if search(coder, cells, codes):
            forget_unseen(codes, coder.unseen_code)
            for i in range(TILE):
                out[i] = values[codes[i]]
            return
    for i in range(rows_in(shape)):
        out[i] = NAN if fabs(cells[i]) == INFINITY else values[code_of(coder, cells[i])]
