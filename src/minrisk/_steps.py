"""The steps after the posterior as plain data, for the kernels, the reference and the exporters."""

from typing import Any, Literal, NamedTuple, TypeAlias

from numpy.typing import NDArray

from ._formula import Coding

_Floats: TypeAlias = NDArray[Any]


class Logistic(NamedTuple):
    """The softmax of slopes × log(max(p, floors)) + intercepts, each with an entry for a class."""

    slopes: _Floats
    intercepts: _Floats
    floors: _Floats


class Isotonic(NamedTuple):
    """The corners of a rising line, from the second class's probability to its rate."""

    x: _Floats
    y: _Floats


Calibration: TypeAlias = Logistic | Isotonic


OperationName: TypeAlias = Literal[
    "constant", "read", "lookup", "add", "sub", "mul", "div", "max", "min",
    "less", "less_equal", "and", "or", "where",
]  # fmt: skip


class Operation(NamedTuple):
    """Derives a column from earlier ones. The derived columns are numbered after those of `X`.

    NaN is no value, and a condition is 1 or 0. An operand without a value leaves the result
    without one, unless "and" or "or" is settled by the other, or "where" does not take it.

    - "constant" is `values[0]`.
    - "read" is a column of `X`, which has no value where it is missing or beyond 1e300.
    - "lookup" is the item of `values` at the code of a column of `X`, and no value for an infinity.
    - "mul" and "div" have no value beyond 1e300, unless a factor or the dividend is infinite.
      A division by zero has none.
    """

    name: OperationName
    operands: tuple[int, ...] = ()
    values: _Floats | None = None
    coding: Coding | None = None


class Product(NamedTuple):
    """A coefficient times some columns."""

    coefficient: float
    columns: tuple[Any, ...]


class Charge(NamedTuple):
    """What one action costs beyond the cost matrix: the sum of `products`, times a price.

    It is weighed by the probability of `true_class`, or charged in full if that is None. Without
    `prices` it is a cell of the cost, and may be negative. With `groups`, there is a price for
    each of their codes, and a group whose price is NaN pays the highest.

    A cell that `may_forbid` is one derived column, which may be infinite.
    """

    action: int
    true_class: int | None
    products: list[Product]
    prices: _Floats | None = None
    groups: Coding | None = None
    may_forbid: bool = False
