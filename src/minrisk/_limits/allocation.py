"""The cheapest decisions for a queue that cannot overflow."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._costs.types import CostLike
from .._decision.proba import read_proba
from .._inputs.arrays import read_whole_number
from .._inputs.labels import plain_label, positions_of
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .assignment import cheapest_assignment


def allocate(
    proba: Any, cost: CostLike | None, capacity: Any, *, classes: Any = None, positive: Any = None
) -> Array:
    """The decisions of least total expected cost in which no action exceeds its count.

    It is exact. Of rows that tie, the earlier ones get the scarce action.

    Args:
        proba, cost, classes, positive: As in `decide`.
        capacity: `{action: most rows}`. An action that is not listed has room for all.

    >>> cost = minrisk.Cost.zero_one().with_action("ask", 0.2)
    >>> minrisk.allocate([0.1, 0.35, 0.45, 0.9], cost, {"ask": 1}).tolist()
    [0, 0, 'ask', 1]
    """
    given = read_proba(proba, cost, classes, positive)
    counts = read_capacity(capacity, given.costs.actions)
    return fill(given.risks(), counts, given.costs.actions)


def read_capacity(capacity: Any, actions: Array) -> dict[int, int]:
    """The most rows, by the position of the action."""
    if not isinstance(capacity, Mapping):
        raise TypeError(f"capacity must be a dict, {{action: most rows}}, not {show(capacity)}")
    labels = [plain_label(action, "capacity") for action in capacity]
    counts = [int(n) if isinstance(n, float) and n.is_integer() else n for n in capacity.values()]
    places = positions_of(labels, actions.tolist(), "capacity", "actions")
    return {
        a: read_whole_number(n, f"capacity[{show(actions[a])}]", 0)
        for a, n in zip(places, counts, strict=True)
    }


def fill(risks: Floats, counts: dict[int, int], actions: Array) -> Array:
    room = np.array([min(counts.get(a, len(risks)), len(risks)) for a in range(len(actions))])
    if room.sum() < len(risks):
        raise ValueError(f"capacity has room for {room.sum():,} rows, but there are {len(risks):,}")
    choices = cheapest_assignment(risks, room)
    if isinstance(choices, int):
        raise ValueError(
            f"capacity cannot hold: in the actions that cost allows them, there is no room for "
            f"all the rows up to row {choices}"
        )
    return actions.take(choices)
