"""Probabilities that the kernel refused: repair what rounding did to them, or name the fault."""

from typing import NamedTuple

import numpy as np

from .._inputs.messages import show, warn
from .._inputs.table import Table
from .._kernels.baseline import OVERSHOOT, SUM_TOLERANCE
from .._kernels.types import Array, Floats

DECIMALS = (2, 3, 4, 5)  # to which a row may have been rounded; 0.5 counts as 0.50
SIGNIFICANT_DIGITS = 3  # as R and spreadsheets print small numbers
HALF_PRECISION_ERROR = 2**-7  # of a softmax in bfloat16, which is coarser than float16
MOST_ROUNDING = 0.05


def allowed_rounding(n_classes: int, decimals: int = DECIMALS[0]) -> float:
    """How far from 1 the sum of a row may be that was rounded to so many decimals."""
    return min(n_classes * 0.5 / 10.0**decimals, MOST_ROUNDING) + OVERSHOOT


def repair_rounding(table: Table, is_single: bool, weights: Array | None = None) -> Table:
    """A copy that the kernel accepts, if only rounding was at fault.

    Rows of weight 0 are not looked at, and become uniform. The other valid rows are unchanged.
    """
    repaired, n_rescaled, example = np.empty((table.n_rows, table.n_columns)), 0, ""
    for first, given in table.blocks():
        block = given
        if weights is not None:
            is_present = weights.flat[first : first + len(given)] > 0
            block = np.where(is_present[:, None], given, 1 / table.n_columns)
        inside, cells, sums, off, is_bad = _judge(block, is_single)
        if is_bad.any():
            i = int(is_bad.argmax())
            raise _row_error(table, first + i, block[i], inside[i])
        cells[off] /= sums[off, None]
        repaired[first : first + len(cells)] = cells
        if len(off) and not n_rescaled:
            example = f"{_short_row_name(table, first + off[0])} sums to {sums[off[0]]:.6g}"
        n_rescaled += len(off)
    if n_rescaled:
        warn(
            f"{table.name} looks rounded: {example}, not to 1. Such rows were rescaled, "
            f"{n_rescaled:,} in all"
        )
    return Table(repaired, table.names, table.name)


def beyond_repair(table: Table, is_single: bool) -> Array:
    """Whether `repair_rounding` would refuse each row."""
    return np.concatenate([_judge(block, is_single).is_bad for _, block in table.blocks()])


class _Verdict(NamedTuple):
    inside: Array  # whether each cell is a probability, but for rounding
    cells: Floats  # moved to within the bounds
    sums: Floats
    off: Array  # the rows whose sums are not 1
    is_bad: Array


def _judge(block: Floats, is_single: bool) -> _Verdict:
    inside = (block >= -OVERSHOOT) & (block <= 1 + (OVERSHOOT if is_single else SUM_TOLERANCE))
    cells = np.where(inside, block, 0).clip(0, 1 if is_single else None)
    sums = np.ones(len(cells)) if is_single else cells.cumsum(axis=1)[:, -1]
    is_bad = np.asarray(~inside.all(axis=1))
    off = np.flatnonzero(~is_bad & ((sums < 1 - SUM_TOLERANCE) | (sums > 1 + SUM_TOLERANCE)))
    is_bad[off] = abs(sums[off] - 1) > _rounding_error(cells[off])
    return _Verdict(inside, cells, sums, off, is_bad)


def _short_row_name(table: Table, row: int) -> str:
    return table.name_row(row).removesuffix(f" of {table.name}")


def _rounding_error(rows: Floats) -> Floats:
    """The most by which each row's sum can be off, given the digits that its numbers show."""
    error = np.zeros(len(rows))

    def allow(rounded: Floats, most: float) -> None:
        is_rounded = np.isclose(rows, rounded, rtol=OVERSHOOT, atol=0).all(axis=1)
        error[is_rounded] = np.maximum(error[is_rounded], most)

    for decimals in DECIMALS:
        allow(rows.round(decimals), allowed_rounding(rows.shape[1], decimals))
    last_digit = 10.0 ** (np.floor(np.log10(rows.clip(1e-300))) - SIGNIFICANT_DIGITS + 1)
    allow((rows / last_digit).round() * last_digit, 5 / 10**SIGNIFICANT_DIGITS)
    fractions, exponents = np.frexp(rows)  # float16 has 11 bits, and bfloat16 has 8
    allow(np.ldexp((fractions * 2**11).round() / 2**11, exponents), HALF_PRECISION_ERROR)
    return error


def _row_error(table: Table, row: int, cells: Floats, inside: Array) -> ValueError:
    j = int(np.argmin(inside))
    if table.names and str(table.names[0]).casefold() in ("", "id", "index", "unnamed: 0"):
        hint = f"; is column {show(table.names[0])} a file's row numbers?"
    elif inside.all():
        hint = (
            ", and rounding does not explain that. Give every class, or rescale the rows. If each "
            "cell is a label of its own, decide and the risks take multilabel=True"
        )
    elif np.isnan(cells[j]):
        hint = ""
    elif table.n_columns == 1:
        hint = " (for log-odds, pass logits=True or, lacking that, call scipy.special.expit first)"
    else:
        hint = " (for logits, pass logits=True or, lacking that, call minrisk.posterior first)"
    if inside.all():
        return ValueError(f"{table.name_row(row)} sums to {cells.sum():.6g}, not to 1{hint}")
    return table.cell_error(row, j, cells[j], f"a probability lies between 0 and 1{hint}")
