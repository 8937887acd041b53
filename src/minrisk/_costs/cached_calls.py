"""Remember a call of `decide`, so that the kernels can answer the next one like it alone."""

from typing import Any

import numpy as np

from .._kernels import isa
from .._kernels.baseline import Scorer
from .cost import Cost, as_cost
from .table import CostTable


def cache_call(
    proba: Any,
    cost: Any,
    classes: Any,
    positive: Any,
    indices: bool,
    scorer: Scorer,
    table: CostTable,
) -> None:
    """Note a call that gave no warning: its arguments, and the scorer and table they led to."""
    if type(proba) is not np.ndarray or table.vectors:
        return
    if cost is None or isinstance(cost, Cost):
        actions = np.arange(len(table.actions), dtype=np.intp) if indices else table.actions
        call = isa.loops.Precedent(scorer, table.kernel, actions, classes, positive, indices)
        as_cost(cost)._precedent = call
