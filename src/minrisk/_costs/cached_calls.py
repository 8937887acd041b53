"""Remember a call of `decide`, so that the kernels can answer the next one like it alone.

A `Cost` keeps its last call. A cost that is written anew for each call, with other amounts, is
recognised by its template: its labels and their order, without its cells. Either way the general
path has settled once which class and action each number belongs to.
"""

from typing import Any

import numpy as np

from .._kernels import isa
from .._kernels.baseline import Scorer
from .._kernels.types import Array
from .cost import MOST_TEMPLATE_CELLS, Cost, as_cost
from .forms import Binary, Matrix, Step, WithAction, lay_out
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
    is_cacheable = cost is None or isinstance(cost, Cost) or _is_plain_dict(cost)
    if not is_cacheable or type(proba) is not np.ndarray:
        return
    if not (classes is None or type(classes) in (list, tuple, np.ndarray)):
        return
    written = as_cost(cost)
    actions = np.arange(len(table.actions), dtype=np.intp) if indices else table.actions
    call = classes, positive, indices
    written._cached_call = isa.loops.CachedCall(scorer, table.kernel, actions, *call)
    template = written._template
    if template is None or isa.loops.CachedTemplate.is_stored(template, proba, *call):
        return
    has_class_actions = table.actions is table.classes
    sources = _cell_sources(written, table)
    cached = isa.loops.CachedTemplate(scorer, sources, actions, has_class_actions)
    cached.store(template, proba, *call)


def _is_plain_dict(cost: Any) -> bool:
    """Whether the kernels can read it, and it is cheap to read once more here."""
    if type(cost) is not dict or not all(type(row) is dict for row in cost.values()):
        return False
    cells = (cell for row in cost.values() for cell in row.values())
    is_small = sum(map(len, cost.values())) <= MOST_TEMPLATE_CELLS
    return is_small and all(
        type(cell) is np.ndarray or isinstance(cell, int | float) for cell in cells
    )


def _cell_sources(cost: Cost, table: CostTable) -> Array:
    """For each class and action, the position of its cell in `cost._cells`.

    It lays out a cost of the same template, whose cells are those positions.
    """
    numbered: list[Step] = []
    n_cells = 0
    for step in cost._steps:
        if isinstance(step, Binary):
            numbered.append(step._replace(cells=[[0.0, 1.0], [2.0, 3.0]]))
            n_cells = 4
        elif isinstance(step, Matrix):
            n_cells = step.matrix.size
            positions = np.arange(n_cells, dtype=np.float64).reshape(step.matrix.shape)
            numbered.append(step._replace(matrix=positions, vectors=[]))
        else:
            assert isinstance(step, WithAction)
            numbered.append(step._replace(prices=[float(n_cells)]))
            n_cells += 1
    cells = lay_out(numbered, table.classes.tolist()).with_actions(table.actions.tolist())
    return cells.matrix.astype(np.intp)
