"""What a rule loses if one of its costs is really higher or lower."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import Cost
from .._costs.expressions import Expression
from .._costs.table import CostTable
from .trials import Result, Trials


class CostItem(NamedTuple):
    """One figure that the user chose: the cells of an action for one class, or for all alike."""

    classes: tuple[int, ...]
    action: int


class WrongCost(NamedTuple):
    """What would follow if an item were really `factor` times as large.

    `switched` is the share of the rows whose action would change, `kept_risk` the mean cost if
    none did, and `adapted` the result of changing them, with its gain over not doing so.
    """

    switched: float
    kept_risk: float
    adapted: Result


def cells_of(costs: CostTable) -> list[list[Any]]:
    """Each cell as a number, an expression, or an array with a number for each row."""
    cells: list[list[Any]] = costs.matrix.tolist()
    for k, a, values in costs.vectors:
        if not _is_number(cells[k][a], np.inf):
            cells[k][a] = values if _is_number(cells[k][a], 0) else values + cells[k][a]
    return cells


def cost_items(trials: Trials) -> list[CostItem]:
    """The costs that scaling would change, with those first on which most is expected to go."""
    cells, items = cells_of(trials.rule.unpriced.costs), []
    for a, column in enumerate(zip(*cells, strict=True)):
        classes = [k for k, cell in enumerate(column) if not _is_number(cell, 0, np.inf)]
        if len(classes) == len(column) and all(_are_equal(cell, column[0]) for cell in column):
            items.append(CostItem(tuple(classes), a))
        else:
            items += [CostItem((k,), a) for k in classes]
    return sorted(items, key=lambda item: -_expected_size(trials, item))


def try_wrong_cost(trials: Trials, item: CostItem, factor: float) -> WrongCost:
    costs = trials.rule.unpriced.costs
    cells, actions = cells_of(costs), costs.actions.tolist()
    for k in item.classes:
        cells[k][item.action] = factor * cells[k][item.action]
    rows = (dict(zip(actions, row, strict=True)) for row in cells)
    cost = Cost(dict(zip(costs.classes.tolist(), rows, strict=True)))
    # Both get their prices from these rows, so that the two differ by the cost alone.
    before, after = trials.own.taken if trials.limits else trials.taken, trials.decide(cost)
    adapted = trials.judge(after, before, cost)
    assert adapted.gain is not None
    switched = float(trials.rows.shares() @ (before != after)[trials.kept])
    return WrongCost(switched, adapted.risk + adapted.gain, adapted)


def _expected_size(trials: Trials, item: CostItem) -> float:
    rows, proba, total = trials.rows, trials.proba[trials.kept], 0.0
    taking = np.flatnonzero(rows.taken == item.action)
    costs = rows.costs.take(taking)
    for k in item.classes:
        paid = costs.incurred(np.full(len(taking), k), rows.taken[taking])
        total += float(proba[taking, k] @ np.where(np.isfinite(paid), np.abs(paid), 0))
    return total


def _is_number(cell: Any, *numbers: float) -> bool:
    return isinstance(cell, float) and cell in numbers


def _are_equal(first: Any, second: Any) -> bool:
    if isinstance(first, Expression) or isinstance(second, Expression):
        return repr(first) == repr(second)
    return np.array_equal(first, second)
