"""Proofs that no prices can keep a set of limits."""

import numpy as np

from .._kernels.types import Floats
from .caps import Cap, describe

MOST_ORDERED_ACTIONS = 10


def refuse_impossible(
    limits: list[Cap], risks: Floats, proba: Floats, has_fixed_cost: bool
) -> None:
    has_fixed_cost &= all(limit.is_plain for limit in limits)
    _check_room([limit for limit in limits if limit.is_plain], risks)
    n_actions = risks.shape[1]
    all_are_limited = len({limit.action for limit in limits}) == n_actions
    has_bands = has_fixed_cost and proba.shape[1] == 2 and n_actions <= MOST_ORDERED_ACTIONS
    if all_are_limited and has_bands and not _bands_fit(limits, proba, n_actions):
        raise ValueError(
            f"the limits cannot all hold: no thresholds on the probability keep {describe(limits)}"
            ". Rows that tie cannot be split. Loosen a limit, or add an action that has none"
        )


def _check_room(limits: list[Cap], risks: Floats) -> None:
    """The rows that have only limited actions must not outnumber the places."""
    is_allowed = np.isfinite(risks.T, order="C")
    n_allowed = is_allowed.sum(axis=0, dtype=np.int32)
    groups = [[limit] for limit in limits]
    for k in {limit.true_class for limit in limits}:
        groups.append([limit for limit in limits if limit.true_class == k])
    for group in groups:
        n_limited = is_allowed[list({limit.action for limit in group})].sum(axis=0, dtype=np.int32)
        stuck = float((group[0].weights * (n_limited == n_allowed)).sum())
        places = sum(limit.cap for limit in group)
        if stuck > places:
            raise ValueError(
                f"the limits cannot all hold: under {describe(group)} there is room for "
                f"{places:,.10g} rows, but {stuck:,.10g} are allowed no other action"
            )


def _bands_fit(limits: list[Cap], proba: Floats, n_actions: int) -> bool:
    """Whatever the prices, each action wins on one band of probability. This tries every order.

    An action does best to take the longest band that its limits allow, so it is enough to know how
    far each set of actions can reach.
    """
    with np.errstate(divide="ignore", over="ignore"):
        levels, ranks = np.unique(proba[:, 1] / proba[:, 0], return_inverse=True)
    used = [np.append(0, np.bincount(ranks, limit.weights).cumsum()) for limit in limits]

    def end_of_band(start: int, action: int) -> int:
        return min(
            int(below.searchsorted(below[start] + limit.cap * (1 + 1e-9), "right")) - 1
            for limit, below in zip(limits, used, strict=True)
            if limit.action == action
        )

    reach = [0]
    for chosen in range(1, 2**n_actions):
        members = [a for a in range(n_actions) if chosen >> a & 1]
        reach.append(max(end_of_band(reach[chosen ^ 1 << a], a) for a in members))
    return reach[-1] == len(levels)
