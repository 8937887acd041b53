"""The value of a written expression in each row, and the reason where it has none.

NaN stands for no value. It spreads, except to a result that does not depend on it.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._inputs.categories import category_list, match_numbers
from .._inputs.columns import EXACT_INTEGERS, Column
from .._inputs.messages import show, show_all
from .._inputs.picking import Picker
from .._kernels.baseline import LARGEST_COST
from .._kernels.types import Array, Floats
from .written import LOOKUPS, KeyTable, Token, Written, fold

COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def values_of(written: Written, X: Picker) -> Floats:
    """One number for each row of `X`, and NaN where there is none."""

    def visit(token: Token, operands: list[Any]) -> Any:
        return _computed(token, operands) if operands else _leaf(token, X)

    values: Floats = np.broadcast_to(fold(written.tokens, visit), X.n_rows).copy()
    return values


def constant_value(written: Written) -> float:
    """The value of an expression that reads no column."""
    return float(values_of(written, Picker(np.zeros((1, 1))))[0])


def _leaf(token: Token, X: Picker, rows: slice = slice(None)) -> Any:
    if token.name in LOOKUPS:
        return _looked_up(token.data, X, rows)
    if token.name != "col":
        return np.float64(token.data or 0)
    values = X.unchecked_numbers(X.find(token.data))[rows].astype(np.float64, copy=False)
    return np.where(np.abs(values) <= LARGEST_COST, values, np.nan)


@np.errstate(all="ignore")
def _computed(token: Token, operands: list[Any]) -> Any:
    match token.name, operands:
        case "+", [a, b]:
            return a + b
        case "-", [a, b]:
            return a - b
        case "*", [a, b]:
            return _unless_too_large(a * b, np.isinf(a) | np.isinf(b))
        case "/", [a, b]:
            return _unless_too_large(a / np.where(b == 0, np.nan, b), np.isinf(a))
        case "negative", [a]:
            return -a
        case "at_least", [a, low]:
            return np.maximum(a, low)
        case "at_most", [a, high]:
            return np.minimum(a, high)
        case "clip", [a, low, high]:
            return np.minimum(np.maximum(a, low), high)
        case "~", [a]:
            return 1 - a
        case "&", [a, b]:
            return np.where((a == 0) | (b == 0), 0.0, a * b)
        case "|", [a, b]:
            return np.where((a == 1) | (b == 1), 1.0, a + b)
        case "where", [condition, a, b]:
            return np.where(condition == 1, a, np.where(condition == 0, b, np.nan))
    a, b = operands
    return np.where(np.isnan(a) | np.isnan(b), np.nan, COMPARISONS[token.name](a, b))


def _unless_too_large(result: Any, has_infinite_operand: Any) -> Any:
    """An overflow must not pass for the infinity that forbids an action."""
    return np.where((np.abs(result) <= LARGEST_COST) | has_infinite_operand, result, np.nan)


def is_matched_by_code(table: KeyTable) -> bool:
    """Whether its keys are text, or integers that a float cannot tell apart."""
    if not table.keys or table.has_text:
        return table.has_text
    return bool(max(-table.keys[0], table.keys[-1]) >= EXACT_INTEGERS)


def check_kind(table: KeyTable, column: Column, place: str) -> None:
    """Refuse a column that no key could match, in which every row would get the default."""
    is_same = column.content == ("text" if table.has_text else "number")
    if is_same or not table.keys or column.is_empty():
        return
    raise ValueError(
        f"{place} holds {column.describe()}, but a map, an is_in or a condition compares it with "
        f"{show_all(table.keys, 5)}. Give the column and the keys the same type"
    )


def codes_in(column: Column, positions: Mapping[Any, int]) -> Array:
    """The position of each cell: -1 for another value, NaN if it is missing, and inf for inf."""
    codes, levels = column.factorized()
    found = [positions.get(level, -1) for level in category_list(levels)]
    by_code = np.array([*found, np.nan], np.float32 if len(positions) < 2**24 else np.float64)
    if levels.dtype.kind == "f":
        by_code[:-1][np.isinf(levels)] = np.inf
    return by_code.take(codes)


def _looked_up(table: KeyTable, X: Picker, rows: slice) -> Floats:
    j = X.find(table.column)
    check_kind(table, column := X.column(j), X.place(j))
    column = column.take(rows)
    if is_matched_by_code(table) or column.content != "number":
        cells = codes_in(column, {key: place for place, key in enumerate(table.keys)})
        places = np.where(np.isfinite(cells), cells, -1).astype(np.intp)
    else:
        cells = column.numbers()
        places = match_numbers(cells, np.array(table.keys, np.float64))
    values = np.array([*table.values, table.default], np.float64).take(places)
    values[np.isnan(cells)] = np.nan if table.if_missing is None else table.if_missing
    values[np.isinf(cells)] = np.nan
    return values


class _Traced(NamedTuple):
    """A value in one row, with the reason if it is NaN."""

    value: Any
    reason: str | None = None


def why_no_value(written: Written, X: Picker, row: int) -> str | None:
    """The cause of the expression's NaN in this row, in words."""

    def visit(token: Token, operands: list[_Traced]) -> _Traced:
        if not operands:
            value = np.ravel(_leaf(token, X, slice(row, row + 1)))[0]
            return _Traced(value, _why_unread(token, X, row) if np.isnan(value) else None)
        value = _computed(token, [operand.value for operand in operands])
        if not np.isnan(value):
            return _Traced(value)
        if token.name == "where":
            condition, if_true, otherwise = operands
            operands = [condition, if_true if condition.value == 1 else otherwise]
        for operand in operands:
            if operand.reason is not None:
                return _Traced(value, operand.reason)
        return _Traced(value, _why_undefined(token.name, operands[0].value, operands[1].value, row))

    return fold(written.tokens, visit).reason


def _why_undefined(name: str, a: float, b: float, row: int) -> str:
    if name == "/" and b == 0:
        problem = "divides by zero"
    elif np.isinf(a) or np.isinf(b):
        problem = f"comes to {a:g} {name} {b:g}, which is no number,"
    else:
        return f"it is too large in row {row}: {a:g} {name} {b:g} is beyond 1e300"
    return f"it {problem} in row {row}. Say with where(...) what such a row costs"


def _why_unread(token: Token, X: Picker, row: int) -> str:
    j = X.find(token.data if token.name == "col" else token.data.column)
    codes, levels = X.column(j).take(slice(row, row + 1)).factorized()
    if codes[0] < 0:
        remedies = {
            "map": "Give the map a value for the key None, or fill the cell",
            "is_in": (
                "Fill the cell, or list None if it counts as one of the values. If it does not, "
                "put ~col(...).is_in([None]) & before the condition"
            ),
        }
        remedy = remedies.get(token.name, "Fill the cell, or test for it with is_in([None])")
        return f"{X.place(j)} has a missing value in row {row}. {remedy}"
    (cell,) = category_list(levels[codes])
    found = f"{X.place(j)} has {show(cell)} in row {row}"
    if token.name == "flag":
        return f"{found}, but a column that serves as a condition holds only True and False"
    if token.name == "col" or cell in (np.inf, -np.inf):
        return f"{found}, but a cost or a limit needs a finite number of up to 1e300 there"
    return f"{found}, which the map does not list. Add that key, or give the map a default"
