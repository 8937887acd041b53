"""Costs that depend on columns of `X`, as plain data: a sum of products of columns."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .._inputs.messages import show
from .._inputs.picking import read_key
from .._kernels.types import Array, Floats
from .._storage.registry import StoredType, register
from .._storage.versions import FORMAT

MOST_TERMS = 10_000
Product = tuple[float, tuple[Any, ...]]  # a coefficient, and the columns that it multiplies


def col(name: Any) -> Expression:
    """A column of `X`, by `name` or position, to stand in a cost or a limit.

    Combine columns and numbers with +, - and *, and divide by a number. Unlike a function, such
    an expression can be saved and compiled.

    >>> 0.6 * minrisk.col("amount") + 15
    0.6 * col('amount') + 15
    """
    return Expression([(1.0, (read_key(name, "col's name"),))])


col.__module__ = "minrisk"


@dataclass(frozen=True, eq=False)
class _Sum:
    """Two sums of products that are yet to be added."""

    left: tuple[Product, ...] | _Sum
    right: tuple[Product, ...] | _Sum

    def terms(self) -> Iterator[Product]:
        """From left to right, without recursion, since a sum may be thousands deep."""
        waiting = [self.right, self.left]
        while waiting:
            part = waiting.pop()
            if isinstance(part, _Sum):
                waiting += [part.right, part.left]
            else:
                yield from part


def _merged(terms: Iterable[Product]) -> tuple[Product, ...]:
    """With the products of the same columns added up."""
    by_columns: dict[tuple[str, ...], Product] = {}
    for coefficient, columns in terms:
        key = tuple(sorted(map(repr, columns)))
        before, columns = by_columns.get(key, (0.0, columns))
        by_columns[key] = before + coefficient, columns
    merged = tuple(term for term in by_columns.values() if term != (0, ()))
    if not all(math.isfinite(coefficient) for coefficient, _ in merged):
        raise ValueError("the numbers in an expression must be finite")
    if len(merged) > MOST_TERMS:
        raise ValueError(f"an expression has at most {MOST_TERMS:,} products of columns")
    return merged


class Expression:
    """What `col` gives: a sum of products of columns."""

    __slots__ = ("_content", "_most_terms")
    __array_ufunc__ = None  # so that a NumPy number on the left comes here
    __pandas_priority__ = 4500

    # A sum is worked out on first need, so that adding up n columns takes time in step with n.
    _content: tuple[Product, ...] | _Sum
    _most_terms: int

    def __init__(self, terms: Iterable[Product]) -> None:
        self._content = _merged(terms)
        self._most_terms = max(len(self._content), 1)

    @property
    def _terms(self) -> tuple[Product, ...]:
        content = self._content
        if isinstance(content, _Sum):
            content = self._content = _merged(content.terms())
        return content

    def __add__(self, other: Any) -> Expression:
        other = other if isinstance(other, Expression) else Expression(_terms_of(other))
        total = object.__new__(Expression)
        total._content = _Sum(self._content, other._content)
        total._most_terms = self._most_terms + other._most_terms
        return total if total._most_terms <= MOST_TERMS else Expression(total._terms)

    def __radd__(self, other: Any) -> Expression:
        return Expression(_terms_of(other)) + self

    def __mul__(self, other: Any) -> Expression:
        if isinstance(other, Expression) and len(self._terms) * len(other._terms) > 10 * MOST_TERMS:
            raise ValueError(f"an expression has at most {MOST_TERMS:,} products of columns")
        return Expression((a * b, x + y) for a, x in self._terms for b, y in _terms_of(other))

    __rmul__ = __mul__

    def __neg__(self) -> Expression:
        return self * -1

    def __pos__(self) -> Expression:
        return self

    def __sub__(self, other: Any) -> Expression:
        return self + -Expression(_terms_of(other))

    def __rsub__(self, other: Any) -> Expression:
        return Expression(_terms_of(other)) - self

    def __truediv__(self, other: Any) -> Expression:
        if isinstance(other, Expression):
            self.__rtruediv__(other)
        ((divisor, _),) = _terms_of(other)
        if not 0 < abs(divisor) < math.inf:
            raise ValueError(f"an expression cannot be divided by {divisor:g}")
        return Expression((coefficient / divisor, columns) for coefficient, columns in self._terms)

    def __rtruediv__(self, other: Any) -> Expression:
        raise TypeError("nothing can be divided by a column; add the ratio to X as a column")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str | Real):  # False would pass for 0 in a cost
            raise TypeError("a column cannot be compared; add the condition to X as a column")
        return isinstance(other, Expression) and self._terms == other._terms

    def __hash__(self) -> int:
        return hash(self._terms)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value; add the condition to X as a column")

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self._terms,)

    def __repr__(self) -> str:
        return self._written(lambda column: f"col({show(column)})")

    def __str__(self) -> str:
        return self._written(lambda column: column if isinstance(column, str) else f"col({column})")

    def _written(self, name_of: Callable[[Any], str]) -> str:
        text = ""
        for coefficient, columns in self._terms or [(0.0, ())]:
            size = [] if abs(coefficient) == 1 and columns else [f"{abs(coefficient):.12g}"]
            product = " * ".join([*size, *map(name_of, columns)])
            text += f" {'-' if coefficient < 0 else '+'} {product}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


def _terms_of(value: Any) -> tuple[Product, ...]:
    if isinstance(value, Expression):
        return value._terms
    if not isinstance(value, Real):
        raise TypeError(f"an expression holds only columns and numbers, not {show(value)}")
    return ((float(value), ()),)


def products_in(expression: Expression) -> tuple[Product, ...]:
    return expression._terms


def columns_in(cells: Iterable[Any]) -> list[Any]:
    """Of those cells that are expressions, in order of first mention."""
    terms = (term for cell in cells if isinstance(cell, Expression) for term in cell._terms)
    return list(dict.fromkeys(column for _, columns in terms for column in columns))


def evaluate(expression: Expression, numbers: Callable[[Any], Array], n_rows: int) -> Floats:
    total = np.zeros(n_rows)
    with np.errstate(over="ignore", invalid="ignore"):
        for coefficient, columns in expression._terms:
            product: Any = coefficient
            for column in columns:
                product = np.multiply(product, numbers(column), dtype=np.float64)
            total += product
    is_valid = np.abs(total) <= 1e300
    if not is_valid.all():
        row = np.argmin(is_valid)
        raise ValueError(f"{expression!r} is too large in row {row}: a cost is at most 1e300")
    return total


def _restored(state: dict[str, Any]) -> Expression:
    return Expression((float(a), tuple(read_key(c, "col") for c in x)) for a, x in state["terms"])


register(Expression, StoredType("col", lambda e: {"format": FORMAT, "terms": e._terms}, _restored))
