"""Costs that depend on columns of `X`, as plain data.

A sum of products of columns is multiplied out, which the kernels add fastest. Any other expression
is computed just as it was written, so that a comparison comes out as it does in NumPy.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from .._inputs.messages import show
from .._inputs.picking import Picker, read_key
from .._kernels.baseline import LARGEST_COST
from .._kernels.types import Array, Floats
from .._storage.registry import StoredType, register
from .._storage.versions import FORMAT
from . import written
from .spelling import spell
from .values import constant_value, values_of, why_no_value
from .written import TooLargeError, Written

MOST_TERMS = 10_000
MOST_FACTORS = 100
Product = tuple[float, tuple[Any, ...]]  # a coefficient, and the columns that it multiplies


def col(name: Any) -> Expression:
    """A column of `X`, by `name` or position, to stand in a cost or a limit.

    Columns and numbers combine with +, -, * and /, and with `clip` and `map`. The comparisons <,
    <=, > and >= and `is_in` give conditions for `where`, which combine with &, | and ~. Unlike a
    function, such an expression can be saved, compiled and exported.

    >>> 0.6 * minrisk.col("amount") + 15
    0.6 * col('amount') + 15
    """
    return Expression([(1.0, (read_key(name, "col's name"),))])


def where(condition: Expression, if_true: Any, otherwise: Any) -> Expression:
    """An expression that is `if_true` in the rows where `condition` holds, and else `otherwise`.

    A row needs a value only for the side that it takes. `inf` forbids the action in that row.

    >>> minrisk.where(minrisk.col("age") < 18, np.inf, 0)
    where(col('age') < 18, inf, 0)
    """
    sides = [
        _as_written(side if isinstance(side, Expression) else written.read_outcome(side))
        for side in (if_true, otherwise)
    ]
    return _of(written.apply("where", _as_condition(condition, "where"), *sides))


col.__module__ = where.__module__ = "minrisk"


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
        if len(columns) > MOST_FACTORS:
            raise ValueError(f"an expression multiplies at most {MOST_FACTORS} columns together")
        key = tuple(sorted(map(repr, columns)))
        before, columns = by_columns.get(key, (0.0, columns))
        by_columns[key] = before + coefficient, columns
    merged = tuple(term for term in by_columns.values() if term != (0, ()))
    if not all(math.isfinite(coefficient) for coefficient, _ in merged):
        raise ValueError("the numbers in an expression must be finite")
    if len(merged) > MOST_TERMS:
        raise ValueError(f"an expression has at most {MOST_TERMS:,} products of columns")
    return merged


@dataclass(frozen=True)
class _Differ:
    """What == and != give for different expressions: a truth value, but no number or condition.

    With a plain True, 25 * (col("a") != col("b")) would silently cost 25 in every row.
    """

    truth: bool
    __array_ufunc__ = None

    def __bool__(self) -> bool:
        return self.truth

    def __repr__(self) -> str:
        return repr(self.truth)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError(
            "== and != between expressions give no condition. For numbers write (a <= b) & "
            "(a >= b), or else add the condition to X as a column"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __and__ = __rand__ = __or__ = __ror__ = __invert__ = _refuse
    __neg__ = __rtruediv__ = __float__ = __array__ = _refuse


class Expression:
    """What `col` gives: a number or a condition for each row of `X`."""

    __slots__ = ("_content", "_most_terms", "_written")
    __array_ufunc__ = None  # so that a NumPy number on the left comes here
    __pandas_priority__ = 4500

    # The products, or None if it is no sum of products. A sum is worked out on first need, so that
    # adding up n columns takes time in step with n.
    _content: tuple[Product, ...] | _Sum | None
    _most_terms: int
    _written: Written | None  # a sum of products may lack it, and is then written term by term

    def __init__(self, terms: Iterable[Product]) -> None:
        self._content = _merged(terms)
        self._most_terms = max(len(self._content), 1)
        self._written = None

    @property
    def _terms(self) -> tuple[Product, ...]:
        content = self._content
        assert content is not None
        if isinstance(content, _Sum):
            content = self._content = _merged(content.terms())
        return content

    def clip(self, low: Any = None, high: Any = None) -> Expression:
        """This value, but at least `low` and at most `high`. Either may be None or an expression.

        >>> (0.02 * minrisk.col("amount")).clip(25, 500)
        (0.02 * col('amount')).clip(25, 500)
        """
        if isinstance(low, Real) and isinstance(high, Real) and high < low:
            raise ValueError(f"clip needs low <= high, but they are {show(low)} and {show(high)}")
        if high is None:
            return self if low is None else _applied("at_least", self, low)
        return _applied("at_most", self, high) if low is None else _applied("clip", self, low, high)

    def map(self, mapping: Mapping[Any, Any], default: Any = None) -> Expression:
        """The number that `mapping` has for this column's value, or else `default`.

        Without a default, another value is an error. So is a missing cell, with or without a
        default, unless `mapping` has the key None.

        >>> minrisk.col("product").map({"card": 0.02, "loan": 0.05})
        col('product').map({'card': 0.02, 'loan': 0.05})
        """
        if not hasattr(mapping, "items"):
            raise TypeError(f"map needs a dict from values to numbers, not {show(mapping)}")
        key = self._column("map")
        if len(mapping):
            return _of(written.lookup("map", key, mapping.items(), default))
        if default is None:
            raise ValueError("map has no keys and no default")
        return _of(written.number(written.read_outcome(default)))

    def is_in(self, values: Iterable[Any]) -> Expression:
        """The condition that this column has one of `values`.

        A missing cell is an error, unless None is among them.

        >>> minrisk.col("country").is_in(["XX", "YY"])
        col('country').is_in(['XX', 'YY'])
        """
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise TypeError(f"is_in needs a list of values, such as [{show(values)}]")
        key = self._column("is_in")
        rest = iter(values.to_pylist() if hasattr(values, "to_pylist") else values)  # Arrow's
        if not (first := list(islice(rest, 1))):
            return _of(written.never())
        return _of(written.lookup("is_in", key, ((value, 1) for value in chain(first, rest)), 0))

    def _column(self, method: str) -> Any:
        name, key = _as_written(self).last
        if name != "col":
            raise TypeError(
                f"{method} works on one column, as in col(name).{method}, not on {self}"
            )
        return key

    def __add__(self, other: Any) -> Expression:
        return _arithmetic("+", self, other)

    def __radd__(self, other: Any) -> Expression:
        return _arithmetic("+", other, self)

    def __sub__(self, other: Any) -> Expression:
        return _arithmetic("-", self, other)

    def __rsub__(self, other: Any) -> Expression:
        return _arithmetic("-", other, self)

    def __mul__(self, other: Any) -> Expression:
        self._check_factor(other)
        return _arithmetic("*", self, other)

    def __rmul__(self, other: Any) -> Expression:
        self._check_factor(other)
        return _arithmetic("*", other, self)

    def _check_factor(self, factor: Any) -> None:
        is_infinite = isinstance(factor, Real) and math.isinf(factor)
        if is_infinite and _as_written(self).is_condition:
            raise ValueError(
                "inf times a condition is no number where the condition fails. Write "
                "where(condition, inf, 0)"
            )

    def __truediv__(self, other: Any) -> Expression:
        if isinstance(other, Real) and not 0 < abs(float(other)) < math.inf:
            raise ValueError(f"an expression cannot be divided by {float(other):g}")
        return _arithmetic("/", self, other)

    def __rtruediv__(self, other: Any) -> Expression:
        return _applied("/", other, self)

    def __neg__(self) -> Expression:
        if self._content is None:
            return _applied("negative", self)
        return _remembering(_negated(self), "negative", self)

    def __pos__(self) -> Expression:
        return self

    def __lt__(self, other: Any) -> Expression:
        return _applied("<", self, other)

    def __le__(self, other: Any) -> Expression:
        return _applied("<=", self, other)

    def __gt__(self, other: Any) -> Expression:
        return _applied(">", self, other)

    def __ge__(self, other: Any) -> Expression:
        return _applied(">=", self, other)

    def __and__(self, other: Any) -> Expression:
        return _logical("&", self, other)

    def __rand__(self, other: Any) -> Expression:
        return _logical("&", other, self)

    def __or__(self, other: Any) -> Expression:
        return _logical("|", self, other)

    def __ror__(self, other: Any) -> Expression:
        return _logical("|", other, self)

    def __invert__(self) -> Expression:
        return _logical("~", self)

    def __eq__(self, other: object) -> Any:
        if isinstance(other, str | Real | np.bool_):  # False would pass for 0 in a cost
            raise TypeError(
                f"== and != give no condition. Write is_in([{show(other)}]), with ~ before it for "
                "!=, or add the condition to X as a column"
            )
        if not isinstance(other, Expression):
            return False
        return self._identity() == other._identity() or _Differ(False)

    def __ne__(self, other: object) -> Any:
        is_equal = self == other
        return _Differ(True) if isinstance(is_equal, _Differ) else not is_equal

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> object:
        return self._written if self._content is None else self._terms

    def __bool__(self) -> bool:
        raise TypeError(
            "an expression has no truth value. Write &, | and ~ for and, or and not, (a < x) & "
            "(x < b) for a < x < b, minrisk.where for if or np.where, and x.clip for min and max"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            (_restored, (_state(self),)) if self._content is None else (Expression, (self._terms,))
        )

    def __repr__(self) -> str:
        return self._text(lambda column: f"col({show(column)})", is_brief=False)

    def __str__(self) -> str:
        return self._text(lambda key: key if isinstance(key, str) else f"col({key})", is_brief=True)

    def _text(self, name_of: Callable[[Any], str], is_brief: bool) -> str:
        if self._content is None:
            return spell(_as_written(self).tokens, name_of, is_brief)
        text = ""
        for coefficient, columns in self._terms or [(0.0, ())]:
            size = [] if abs(coefficient) == 1 and columns else [f"{abs(coefficient):.12g}"]
            product = " * ".join([*size, *map(name_of, columns)])
            text += f" {'-' if coefficient < 0 else '+'} {product}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


def _of(form: Written) -> Expression:
    """An expression that is no sum of products."""
    expression = object.__new__(Expression)
    expression._content, expression._written = None, form
    return expression


def _as_written(value: Any) -> Written:
    if isinstance(value, _Differ):
        value._refuse()
    if not isinstance(value, Expression):
        return written.number(value)
    if value._written is not None:
        return value._written
    total = None
    for coefficient, columns in value._terms:
        factors = [] if coefficient == 1 and columns else [written.number(coefficient)]
        product, *others = [*factors, *map(written.column, columns)]
        for factor in others:
            product = written.apply("*", product, factor)
        total = product if total is None else written.apply("+", total, product)
    return written.number(0) if total is None else total


def _applied(name: str, *operands: Any) -> Expression:
    return _of(written.apply(name, *map(_as_written, operands)))


def _as_condition(value: Any, user: str) -> Written:
    if isinstance(value, bool | np.bool_):
        raise TypeError(
            f"{user} needs a condition on columns, but got {value}. == and != give none: write "
            "is_in([...]), with None for a missing cell"
        )
    return written.as_condition(_as_written(value), user)


def _logical(name: str, *operands: Any) -> Expression:
    return _of(written.apply(name, *(_as_condition(operand, name) for operand in operands)))


def _arithmetic(name: str, left: Any, right: Any) -> Expression:
    """One of +, -, * and /, as a sum of products if it is one."""
    a, b = _as_products(left), _as_products(right)
    if a is None or b is None or (name == "/" and isinstance(right, Expression)):
        return _applied(name, left, right)
    if name == "/":
        result = Expression((factor / float(right), columns) for factor, columns in a._terms)
    elif name == "*":
        result = _multiplied(a, b)
    else:
        result = _added(a, b if name == "+" else _negated(b))
    return _remembering(result, name, left, right)


def _as_products(value: Any) -> Expression | None:
    if isinstance(value, Expression):
        return None if value._content is None else value
    is_finite = isinstance(value, Real) and math.isfinite(value)
    return Expression([(float(value), ())]) if is_finite else None


def _remembering(result: Expression, name: str, *operands: Any) -> Expression:
    """Note how a new sum of products was written, unless that is too long to be of use."""
    sums = (operand for operand in operands if isinstance(operand, Expression))
    if all(operand._written is not None or operand._most_terms == 1 for operand in sums):
        with suppress(TooLargeError):
            result._written = written.apply(name, *map(_as_written, operands))
    return result


def _added(a: Expression, b: Expression) -> Expression:
    assert a._content is not None and b._content is not None
    total = object.__new__(Expression)
    total._content, total._written = _Sum(a._content, b._content), None
    total._most_terms = a._most_terms + b._most_terms
    return total if total._most_terms <= MOST_TERMS else Expression(total._terms)


def _multiplied(a: Expression, b: Expression) -> Expression:
    if len(a._terms) * len(b._terms) > 10 * MOST_TERMS:
        raise ValueError(f"an expression has at most {MOST_TERMS:,} products of columns")
    return Expression((p * q, x + y) for p, x in a._terms for q, y in b._terms)


def _negated(a: Expression) -> Expression:
    return Expression((-coefficient, columns) for coefficient, columns in a._terms)


def written_form(expression: Expression) -> Written | None:
    """How to compute it, or None if `products_in` says that."""
    form = expression._written if expression._content is None else None
    return form if form is not None and written.columns_of(form.tokens) else None


def products_in(expression: Expression) -> tuple[Product, ...]:
    """For a sum of products, and for an expression that reads no column."""
    if expression._content is None:
        return ((constant_value(_as_written(expression)), ()),)
    return expression._terms


def may_be_infinite(cell: Any) -> bool:
    if not isinstance(cell, Expression) or cell._content is not None:
        return False
    return written.has_infinity(_as_written(cell).tokens)


def columns_in(cells: Iterable[Any]) -> list[Any]:
    """Of those cells that are expressions, in order of first mention."""
    columns: list[Any] = []
    for cell in cells:
        if not isinstance(cell, Expression):
            continue
        if cell._content is None:
            columns += written.columns_of(_as_written(cell).tokens)
        else:
            columns += (column for _, factors in cell._terms for column in factors)
    return list(dict.fromkeys(columns))


def numbers_in(cells: Iterable[Any]) -> list[Any]:
    """Those of `columns_in` that are computed with, and not only looked up."""
    columns: list[Any] = []
    for cell in cells:
        if isinstance(cell, Expression) and cell._content is None:
            columns += (key for name, key in _as_written(cell).tokens if name == "col")
        else:
            columns += columns_in([cell])
    return list(dict.fromkeys(columns))


def evaluate(expression: Expression, X: Picker) -> Floats:
    """Its value in each row of `X`, which must be one that a cost can have."""
    values, is_valid = _values(expression, X)
    if is_valid.all():
        return values
    if X.fills_gaps:
        return filled(values, is_valid)
    row = int(np.argmin(is_valid))
    form = _as_written(expression) if expression._content is None else None
    if form is None:
        raise ValueError(f"{expression!r} is too large in row {row}: a cost is at most 1e300")
    reason = why_no_value(form, X, row) or (
        f"it is {values[row]:g} in row {row}, but a cost is a number up to 1e300 in size, or inf"
    )
    raise ValueError(f"cannot compute {expression}: {reason}")


def where_known(expression: Expression, X: Picker) -> Array:
    """Whether it has a value in each row of an `X` that fills gaps."""
    return _values(expression, X)[1]


def filled(values: Floats, is_valid: Array) -> Floats:
    """With the mean of the valid, finite values in place of those that are not valid."""
    known = values[is_valid & np.isfinite(values)]
    return np.where(is_valid, values, (known / len(known)).sum())


def _values(expression: Expression, X: Picker) -> tuple[Floats, Array]:
    """Its value in each row, and whether a cost can have that."""
    if expression._content is not None:
        values = _sum_products(expression._terms, X)
        return values, np.abs(values) <= LARGEST_COST
    values = values_of(_as_written(expression), X)
    return values, (np.abs(values) <= LARGEST_COST) | (values == np.inf)


def _sum_products(terms: Iterable[Product], X: Picker) -> Floats:
    total = np.zeros(X.n_rows)
    with np.errstate(over="ignore", invalid="ignore"):
        for coefficient, columns in terms:
            product: Any = coefficient
            for column in columns:
                product = np.multiply(product, X.numbers(X.find(column)), dtype=np.float64)
            total += product
    return total


def _state(expression: Expression) -> dict[str, Any]:
    if expression._content is None:
        return {"format": FORMAT, "tokens": written.as_state(_as_written(expression))}
    return {"format": FORMAT, "terms": expression._terms}


def _restored(state: dict[str, Any]) -> Expression:
    if "tokens" in state:
        return _of(written.from_state(state["tokens"]))
    return Expression((float(a), tuple(read_key(c, "col") for c in x)) for a, x in state["terms"])


register(Expression, StoredType("col", _state, _restored))
