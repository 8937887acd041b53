"""What the public functions take as a cost, for a user's type checker."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from .._inputs.options import Values
from .cost import Cost

CostLike: TypeAlias = Cost | Mapping[Any, Any] | Values
# Where there are rows, the cost may also be a function of them.
CostOrFunction: TypeAlias = CostLike | Callable[[Any], CostLike]
