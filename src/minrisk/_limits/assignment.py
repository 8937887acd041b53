"""Caps on numbers of rows, solved exactly: the cheapest assignment, and prices that give it."""

import numpy as np

from .._inputs.sizes import check_memory
from .._kernels import transport
from .._kernels.types import Array, Floats


def cheapest_assignment(risks: Floats, capacity: Array) -> Array | int:
    """Each row's action, or else how many of the first rows can have one."""
    n_seats = int(capacity[capacity < len(risks)].sum())
    check_memory(
        4 * n_seats * len(capacity), f"It has {n_seats:,} places × {len(capacity)} actions"
    )
    return transport.assign(np.ascontiguousarray(risks), capacity.astype(np.intp))


def separating_prices(risks: Floats, choices: Array, margin: float) -> Floats | None:
    """The least prices under which each row's own action wins by `margin`, if there are any."""
    n_actions = risks.shape[1]
    temptations = np.full((n_actions, n_actions), -np.inf)  # [own action, another]
    for a in np.unique(choices):
        theirs = risks[choices == a]
        temptations[a] = (theirs[:, a, None] - theirs).max(axis=0) + margin
    np.fill_diagonal(temptations, 0)
    prices: Floats = np.zeros(n_actions)
    for _ in range(n_actions + 1):
        prices, before = (prices[:, None] + temptations).max(axis=0), prices
        if np.array_equal(prices, before):
            return np.asarray(prices)
    return None
