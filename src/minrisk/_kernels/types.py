"""Names for the arrays that pass between the layers, and the faults that kernels report."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from .baseline import Fault

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Dense: TypeAlias = Array | list[Array]  # a matrix, or its columns

Given = TypeVar("Given")
Result = TypeVar("Result")


class KernelFault(Exception):
    """A kernel stopped at bad input. The caller knows the argument, and words the error."""

    def __init__(self, row: int, fault: int = Fault.BAD_CELL) -> None:
        super().__init__(row, fault)
        self.row, self.fault = row, fault


def with_recovery(
    attempt: Callable[[Given], Result], given: Given, recover: Callable[[Given, KernelFault], Given]
) -> Result:
    """Call `attempt` on the rows `given`, and after a fault on what `recover` makes of them.

    `recover` raises the user's error if it cannot get past the fault.
    """
    while True:
        try:
            return attempt(given)
        except KernelFault as fault:
            failure = fault  # handled below, so that the user's error does not mention it
        given = recover(given, failure)
