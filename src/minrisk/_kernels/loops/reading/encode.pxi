# The codes of whole rows.

@cython.final
cdef class Encoder:
    """One coder for each `Coding`, or tuple of its first three fields."""

    cdef Arena arena
    cdef Coder* coders
    cdef bint has_categories
    cdef bint reads_in_turn  # coder j reads column j, and so on for all
    cdef bint shares_edges  # and each has the same edges
    cdef bint reads_bytes  # or each has categories that are bytes
    cdef readonly Py_ssize_t n_coders, n_columns

    def __cinit__(self, list specs not None, Py_ssize_t n_columns):
        cdef Py_ssize_t c, i, n, source
        cdef bint is_categorical
        cdef const double* values
        cdef Coder* coder
        self.arena = Arena()
        self.n_coders, self.n_columns = len(specs), n_columns
        self.coders = <Coder*>self.arena.take(self.n_coders * sizeof(Coder))
        previous = None
        self.reads_in_turn = self.reads_bytes = self.shares_edges = self.n_coders == n_columns
        for c, spec in enumerate(specs):
            source, points, is_categorical = spec[:3]
            coder, n = self.coders + c, len(points)
            if not 0 <= source < n_columns or n > INT32_MAX // 4:
                raise ValueError("a coder is out of range")
            if points is previous and is_categorical == (coder - 1).is_categorical:
                coder[0] = self.coders[c - 1]
            else:
                values = doubles_of(points, n)
                for i in range(n):
                    if not (fabs(values[i]) <= DBL_MAX and (i == 0 or values[i - 1] < values[i])):
                        raise ValueError("the points of a coder must be finite and ascending")
                coder.is_categorical = is_categorical
                coder.n_codes = <int32_t>(n if is_categorical else n + 1)
                if is_categorical:
                    build_match(coder, values, n, self.arena)
                    build_lookup(coder, values, n, self.arena)
                else:
                    build_search(coder, values, n, self.arena)
                    measure_spacing(coder, values, n)
                    build_steps(coder, values, n, self.arena)
                    build_tree(coder, values, n, self.arena)
                    build_byte_bins(coder, values, n, self.arena)
            has_unseen_code = len(spec) > 3 and bool(spec[3])
            coder.source, coder.unseen_code = source, coder.n_codes + has_unseen_code
            self.has_categories |= is_categorical
            self.reads_in_turn &= source == c
            self.reads_bytes &= source == c and coder.lookup_low == 0 and coder.lookup_size == 256
            self.shares_edges &= source == c and (c == 0 or points is previous)
            self.shares_edges &= not is_categorical
            previous = points

    cdef int check(self, Rows rows) except -1:
        if rows.n_columns != self.n_columns:
            raise ValueError("the rows do not have the encoder's columns")
        return 0

    cdef bint encode_tile(
        self,
        Rows rows,
        Py_ssize_t start,
        Py_ssize_t count,
        bint loaded,
        Upcoming* upcoming,
        double* tile,
        int32_t* codes,
        uint8_t* unseen,
    ) noexcept nogil:
        """False for an infinite category. Flags in `unseen` each column with an unseen one."""
        cdef Py_ssize_t c, fetched = 0
        cdef Py_ssize_t share = upcoming.n_bytes // self.n_coders + 1 if self.n_coders else 0
        cdef const Coder* coder
        cdef const Strided* column
        cdef const double* values
        for c in range(self.n_coders):
            while fetched < (c + 1) * share:
                prefetch(upcoming.data, fetched)
                fetched += CACHE_LINE
            coder = self.coders + c
            column = rows.columns + coder.source
            if coder.lookup and column.dtype <= INT64:
                look_up(coder, column, start, count, codes + c * TILE)
            elif coder.bins_by_byte and column.dtype == UINT8 and count == TILE:
                bin_bytes(coder, column, start, codes + c * TILE)
            else:
                values = tile + coder.source * TILE
                if not loaded and count == TILE and is_plain(column):
                    fetch_column(column, start + 2 * TILE, TILE)
                    values = <const double*>column.data + start
                elif not loaded:
                    rows.load_one(coder.source, start, count, NULL, tile)
                if not search(coder, values, codes + c * TILE):
                    return False
        if self.has_categories and has_unseen(codes, self.n_coders * TILE):
            for c in range(self.n_coders):
                if forget_unseen(codes + c * TILE, self.coders[c].unseen_code) and unseen:
                    unseen[self.coders[c].source] = 1
        return True

    cdef bint load_tile(
        self,
        Rows rows,
        Py_ssize_t start,
        Py_ssize_t count,
        double* tile,
        int32_t* codes,
        uint8_t* unseen,
    ) noexcept nogil:
        cdef Upcoming upcoming = rows.upcoming(start + TILE, TILE)
        cdef bint loaded = rows.load_packed(start, count, NULL, tile)
        return self.encode_tile(rows, start, count, loaded, &upcoming, tile, codes, unseen)

    def encode(self, Rows rows not None, Py_ssize_t start, Py_ssize_t stop, out, unseen):
        """Write the codes to `out`, (n_coders, n_rows). Return a row at or before a fault."""
        cdef Py_ssize_t c, count
        cdef Arena arena = Arena()
        self.check(rows)
        rows.check_range(start, stop)
        cdef int32_t* target = <int32_t*>data_of(out, cnp.NPY_INT32, self.n_coders * rows.n_rows)
        cdef uint8_t* flags = <uint8_t*>data_of(unseen, cnp.NPY_BOOL, self.n_columns)
        cdef double* tile = arena.doubles(self.n_columns * TILE)
        cdef int32_t* codes = arena.ints(self.n_coders * TILE)
        with nogil:
            while start < stop:
                count = min(<Py_ssize_t>TILE, stop - start)
                if not self.load_tile(rows, start, count, tile, codes, flags):
                    break
                for c in range(self.n_coders):
                    memcpy(target + c * rows.n_rows + start, codes + c * TILE, count * 4)
                start += count
        return start if start < stop else None
