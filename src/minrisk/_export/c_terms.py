"""Terms as loops in C over tables of data, so that the code does not grow with the model."""

import math

import numpy as np

from .._formula import Coding, Diagonal, Lookup, Questions
from .._inputs.categories import category_ranges
from .._kernels.types import Array, Floats
from .c_data import Tables
from .c_function import Value
from .terms import lookup_tables, relative

BINS, RANGES, POSITIONS, ONE_BIN = range(4)  # the kinds of `find_code`
PANEL = 8  # columns of a matrix that are multiplied at once

DIAGONAL = """\
for (int k = 0; k < {n_classes}; k++) $out[k] = 0;
for (int j = 0; j < {n_columns}; j++) {{
    if (is_missing($a[j])) continue;
    for (int k = 0; k < {n_classes}; k++) {{
        int at = j * {n_classes} + k;
        double z = ($a[j] - {centre}[j]) * {scales}[at] + {shifts}[at];
        $out[k] += {peaks}[at] - z * z;
    }}
}}"""

NARROW_PRODUCT = "for (int k = 0; k < {width}; k++) $out[k] = dot($a, {weights} + k * {n}, {n});"

# The sums of one panel stay in registers. A triangular matrix's rows of zeros are skipped.
PRODUCT = """\
for (int p = 0; p < {n_panels}; p++) {{
    double sums[{panel}] = {{0}};
    for (int j = {starts}[p]; j < {n}; j++) {{
        const double x = $a[j], *w = {weights} + (p * {n} + j) * {panel};
{steps}
    }}
    for (int k = 0; k < {panel} && p * {panel} + k < {width}; k++) $out[p * {panel} + k] = sums[k];
}}"""

CODES = """\
for (int j = 0; j < {n_codings}; j++) {{
    const coding *c = {codings} + j;
    $out[j] = find_code(c, {points}, row[c->column]);
}}"""

LOOKUP = """\
for (int k = 0; k < {n_classes}; k++) $out[k] = 0;
for (int t = 0; t < {n_tables}; t++) {{
    int cell = {starts}[t];
    for (int a = t * {n_axes}; a < (t + 1) * {n_axes}; a++) cell += $a[{axes}[a]] * {strides}[a];
    for (int k = 0; k < {n_classes}; k++) $out[k] += {cells}[cell * {n_classes} + k];
}}"""

READINGS = """\
for (int r = 0; r < {n_readings}; r++) $out[r] = {bytes}[{starts}[r] + $a[{codings}[r]]];"""

QUESTIONS = """\
for (int k = 0; k < {n_classes}; k++) $out[k] = 0;
for (int t = 0; t < {n_tables}; t++) {{
    const int *asked = {asked} + 6 * t;
    const unsigned char *low = {lows} + 6 * t, *span = {spans} + 6 * t;
    int cell = 64 * t;
{answers}
    for (int k = 0; k < {width}; k++) $out[{first_class} + k] += {cells}[cell * {width} + k];
}}"""
ANSWER = "    cell += ((unsigned char)($a[asked[{d}]] - low[{d}]) <= span[{d}]) << {d};"


def diagonal_loop(term: Diagonal, x: Value, tables: Tables) -> Value:
    """The scores of independent Gaussians, whose columns are `x`."""
    n_columns, n_classes = term.peaks.shape
    loop = DIAGONAL.format(
        n_columns=n_columns,
        n_classes=n_classes,
        centre=tables.doubles(term.centre),
        scales=tables.doubles(term.scales),
        shifts=tables.doubles(term.shifts),
        peaks=tables.doubles(term.peaks),
    )
    return Value("loop", loop, (x,), n_classes)


def product_loop(x: Value, matrix: Floats, tables: Tables) -> Value:
    """x @ matrix."""
    n, width = matrix.shape
    if width <= PANEL:
        loop = NARROW_PRODUCT.format(n=n, width=width, weights=tables.doubles(matrix.T))
        return Value("loop", loop, (x,), width)
    padded = np.pad(matrix, [(0, 0), (0, -width % PANEL)])
    panels = padded.reshape(n, -1, PANEL).swapaxes(0, 1)
    loop = PRODUCT.format(
        n=n,
        width=width,
        panel=PANEL,
        n_panels=len(panels),
        starts=tables.integers(panels.any(axis=2).argmax(axis=1)),
        weights=tables.doubles(panels),
        steps="\n".join(f"        sums[{k}] += x * w[{k}];" for k in range(PANEL)),
    )
    return Value("loop", loop, (x,), width)


def lookup_loop(term: Lookup, tables: Tables) -> Value:
    """The sum of one cell from each table. One with fewer axes is padded with strides of 0."""
    cells, n_classes = lookup_tables(term), term.cells.shape[-1]
    n_axes = max(map(len, term.groups))
    axes, strides = np.zeros((2, len(cells), n_axes), int)
    for t, (group, table) in enumerate(zip(term.groups, cells, strict=True)):
        for a, coding in enumerate(group):
            axes[t, a], strides[t, a] = coding, math.prod(table.shape[a + 1 : -1])
    loop = LOOKUP.format(
        n_classes=n_classes,
        n_tables=len(cells),
        n_axes=n_axes,
        starts=tables.integers(_starts([table.size // n_classes for table in cells])),
        axes=tables.integers(axes),
        strides=tables.integers(strides),
        cells=tables.doubles(np.concatenate([table.ravel() for table in cells])),
    )
    return Value("loop", loop, (_codes(term.codings, tables),), n_classes)


def question_loop(term: Questions, tables: Tables) -> Value:
    """The sum of the cells that the answers pick. Only what some question asks about is read."""
    used, asked = np.unique(term.questions[..., 0].ravel(), return_inverse=True)
    cells, n_classes = relative(term.cells), term.cells.shape[-1]
    first_class = int(n_classes > 1 and not cells[..., 0].any())
    loop = QUESTIONS.format(
        n_classes=n_classes,
        n_tables=len(cells),
        asked=tables.integers(asked),
        lows=tables.integers(term.questions[..., 1], "unsigned char"),
        spans=tables.integers(term.questions[..., 2], "unsigned char"),
        answers="\n".join(ANSWER.format(d=d) for d in range(6)),
        first_class=first_class,
        width=n_classes - first_class,
        cells=tables.doubles(cells[..., first_class:]),
    )
    return Value("loop", loop, (_bytes(term, used.tolist(), tables),), n_classes)


def _bytes(term: Questions, used: list[int], tables: Tables) -> Value:
    """The byte of each of these readings."""
    needed, positions = np.unique([term.readings[r][0] for r in used], return_inverse=True)
    by_code = [term.readings[r][1] for r in used]
    loop = READINGS.format(
        n_readings=len(used),
        bytes=tables.integers(np.concatenate(by_code).astype(int), "unsigned char"),
        starts=tables.integers(_starts(list(map(len, by_code)))),
        codings=tables.integers(positions),
    )
    codes = _codes([term.codings[c] for c in needed], tables)
    return Value("loop", loop, (codes,), len(used), "int")


def _codes(codings: list[Coding], tables: Tables) -> Value:
    """The code of each coding's column in the row."""
    records, points = [], [0.0]  # an array in C cannot be empty
    for coding in codings:
        size, first = len(coding.points), len(points)
        if not coding.is_categorical:
            kind = BINS if size else ONE_BIN
            points.extend(coding.points)
        elif np.array_equal(coding.points, np.arange(size)):
            kind = POSITIONS
        else:
            kind = RANGES
            points.extend(np.concatenate(category_ranges(coding.points)))
        records.append((coding.column, kind, first, size, size + coding.has_unseen_code))
    loop = CODES.format(
        n_codings=len(codings),
        codings=tables.records("coding", records),
        points=tables.doubles(np.array(points)),
    )
    return Value("loop", loop, (), len(codings), "int")


def _starts(sizes: list[int]) -> Array:
    return np.cumsum([0, *sizes[:-1]])
