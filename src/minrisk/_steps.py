"""The steps after the posterior as plain data, for the kernels, the reference and the exporters."""

from typing import Any, NamedTuple, TypeAlias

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


class Product(NamedTuple):
    """A coefficient times some columns."""

    coefficient: float
    columns: tuple[Any, ...]


class Charge(NamedTuple):
    """What one action costs beyond the cost matrix: the sum of `products`, times a price.

    It is weighed by the probability of `true_class`, or charged in full if that is None. Without
    `prices` it is a cell of the cost, and may be negative. With `groups`, there is a price for
    each of their codes, and a group whose price is NaN pays the highest.
    """

    action: int
    true_class: int | None
    products: list[Product]
    prices: _Floats | None = None
    groups: Coding | None = None
