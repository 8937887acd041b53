"""The classes' distributions along a single column, from which its risks are exact."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.types import Floats


class Line(NamedTuple):
    """The classes' distribution functions along a column, and where to probe a rule on it.

    The probes ascend, and are so close that a decision cannot change and change back between.
    """

    probes: Floats
    below: Callable[[Floats], Floats]  # P(X < x | class), as (len(x), n_classes)
    is_discrete: bool = False  # so that the values between two probes are whole steps apart


def point_line(value: float, n_classes: int) -> Line:
    """The line of a column that has one value."""
    return Line(np.array([value]), lambda x: np.outer(x > value, np.ones(n_classes)), True)
