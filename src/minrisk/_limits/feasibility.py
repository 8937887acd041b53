"""Refusals of limits that no prices can keep, or only with a rule that decides nothing."""

from collections.abc import Callable

import numpy as np

from .._kernels.types import Array, Floats
from .caps import Cap, Kind, LimitsError, describe, spans_of
from .programme import solve_programme

MOST_ORDERED_ACTIONS = 10
MOST_PROGRAMME_CELLS = 60_000  # rows × actions, for a proof that takes seconds


def refuse_impossible(
    limits: list[Cap], risks: Floats, proba: Floats, has_fixed_cost: bool
) -> None:
    has_fixed_cost &= all(limit.is_plain and limit.weights.min() >= 0 for limit in limits)
    _check_room([limit for limit in limits if limit.is_plain], risks)
    n_actions = risks.shape[1]
    all_are_limited = len({limit.actions[0] for limit in limits}) == n_actions
    has_bands = has_fixed_cost and proba.shape[1] == 2 and n_actions <= MOST_ORDERED_ACTIONS
    if all_are_limited and has_bands and not _bands_fit(limits, proba, n_actions):
        raise LimitsError(
            f"the limits cannot all hold: no thresholds on the probability keep {describe(limits)}"
            ". Rows that tie cannot be split. Loosen a limit, or add an action that has none"
        )


def refuse_conflict(limits: list[Cap], risks: Floats) -> None:
    """Name the limits that not even a coin could keep together, if there are any."""
    if risks.size > MOST_PROGRAMME_CELLS:
        return
    allowed = np.where(np.isfinite(risks), 0, np.inf)

    def can_hold(caps: list[Cap]) -> bool:
        return solve_programme(allowed, caps, is_whole=False) is not None

    if not can_hold(limits):
        needed = fewest_in_conflict(limits, can_hold)
        raise LimitsError(
            f"the limits cannot all hold: no decisions on these rows keep {describe(needed)}. "
            "Loosen a limit, or add an action that has none"
        )


def fewest_in_conflict(limits: list[Cap], can_hold: Callable[[list[Cap]], bool]) -> list[Cap]:
    """Of limits that cannot hold together, leave out each one without which they still cannot."""
    needed = limits
    for span in spans_of(limits):
        others = [limit for limit in needed if limit.name != limits[span.start].name]
        if others and not can_hold(others):
            needed = others
    return needed


def refuse_trivial(limit: Cap, choices: Array, limits: list[Cap]) -> None:
    """Refuse decisions that keep one of `limits` by making its action a constant."""
    taken = limit.takes(choices)[slice(None) if limit.masses is None else limit.masses > 0]
    if taken.any() and (limit.kind is Kind.CLASS or not taken.all()):
        return
    others = [other for other in limits if other.name != limit.name]
    beside = f", beside {describe(others)}," if others else ""
    remedy = "Raise its share, or forbid the action with a Limit of 0"
    if limit.kind is Kind.PARITY:
        remedy = "Raise within, or merge groups that have few rows or many that tie"
    raise LimitsError(
        f"{limit.name}{beside} is kept only by giving the action to "
        f"{'every' if taken.any() else 'no'} row. {remedy}"
    )


def refuse_lone_row(caps: list[Cap], choices: Array, free_choices: Array) -> None:
    """Refuse a parity in which a group of one row dragged all groups to a share of 0 or 1."""
    first = caps[0]
    if first.kind is not Kind.PARITY or first.groups is None:
        return
    is_lone = np.bincount(first.groups, first.weights > 0, len(caps)) == 1
    lone = [cap.group for cap in caps if is_lone[cap.group] and not cap.leeway]
    if not lone:
        return
    share = round(first.usage(choices)[lone[0]] / caps[lone[0]].total)
    free_share = first.usage(free_choices).sum() / first.weights.sum()
    n_groups = sum(cap.total > 0 for cap in caps)
    if n_groups > 1 and abs(share - free_share) > first.fraction:
        raise LimitsError(
            f"{first.name} has only one row to count in the group {caps[lone[0]].group_name}, so "
            f"every group's share would have to be near {share}. Merge the small groups"
        )


def refuse_fixed_group(
    caps: list[Cap], free_choices: Array, get_risks: Callable[[], Floats]
) -> None:
    """Refuse a parity in which a group that has no choice drags all groups to a share of 0 or 1."""
    first = caps[0]
    if first.kind is not Kind.PARITY or first.groups is None:
        return
    is_allowed = np.isfinite(get_risks())
    is_limited = np.isin(np.arange(is_allowed.shape[1]), first.actions)
    free_share = first.usage(free_choices).sum() / first.weights.sum()
    for share, ways_out, verb in ((0, is_limited, "can get"), (1, ~is_limited, "can avoid")):
        can_move = is_allowed[:, ways_out].any(axis=1) & (first.weights != 0)
        n_movable = np.bincount(first.groups, can_move, len(caps))
        fixed = [cap for cap in caps if cap.total > 0 and not (n_movable[cap.group] or cap.leeway)]
        if fixed and abs(share - free_share) > first.fraction:
            raise LimitsError(
                f"no row of the group {fixed[0].group_name} {verb} the action of {first.name}, "
                "because of an infinite cost, a limit of 0 or the fallback, so every group's share "
                f"would have to be near {share}. Leave out those rows, or merge the group with "
                "another"
            )


def _check_room(limits: list[Cap], risks: Floats) -> None:
    """The rows that have only limited actions must not outnumber the places."""
    is_allowed = np.isfinite(risks.T, order="C")
    n_allowed = is_allowed.sum(axis=0, dtype=np.int32)
    groups = [[limit] for limit in limits]
    for k in {limit.true_class for limit in limits}:
        groups.append([limit for limit in limits if limit.true_class == k])
    for group in groups:
        actions = list({limit.actions[0] for limit in group})
        n_limited = is_allowed[actions].sum(axis=0, dtype=np.int32)
        stuck = float((group[0].weights * (n_limited == n_allowed)).sum())
        places = sum(limit.cap for limit in group)
        if stuck > places:
            raise LimitsError(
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
            if limit.actions == (action,)
        )

    reach = [0]
    for chosen in range(1, 2**n_actions):  # each bit stands for an action
        members = [a for a in range(n_actions) if chosen & (1 << a)]
        reach.append(max(end_of_band(reach[chosen - (1 << a)], a) for a in members))
    return reach[-1] == len(levels)
