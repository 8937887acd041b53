"""The cheapest decisions for one batch under counts and other limits together."""

from contextlib import suppress

import numpy as np

from .._inputs.messages import collecting
from .._kernels.types import Array, Floats
from .allocation import fill
from .assignment import cheapest_assignment
from .caps import Cap, LimitsError, all_hold, describe, usage_of
from .pricing import find_prices
from .programme import solve_programme
from .search import PriceSearch

TIE_BREAK = 1e-7  # of a typical risk


def fill_under_limits(
    risks: Floats, proba: Floats, counts: dict[int, int], limits: list[Cap], actions: Array
) -> Array:
    """The position of each row's action. `counts` has the most rows, by the action's position."""
    n_rows, positions = len(risks), np.arange(len(actions))
    choices = fill(risks, counts, positions)
    if _keeps(limits, choices):
        return choices
    every_row = np.ones(n_rows, bool)
    limits = limits + [
        Cap(f"capacity[{actions.item(a)!r}]", count / n_rows, (a,), None, every_row, n_rows, count)
        for a, count in counts.items()
        if count < n_rows
    ]
    # Limits on a plain share of the rows are counts too, and those are solved exactly.
    room = np.full(len(actions), n_rows)
    for limit in limits:
        if limit.is_plain and limit.true_class is None:
            room[limit.actions[0]] = min(room[limit.actions[0]], limit.cap)
    if room.sum() < n_rows:
        raise _conflict(limits)
    exact = cheapest_assignment(risks, room)
    if isinstance(exact, int):  # the first row that found no place
        raise _conflict(limits)
    if _keeps(limits, exact):
        return exact
    with suppress(ValueError), collecting([]):  # prices may fail where single rows decide
        return _by_prices(risks, proba, limits)
    return _by_integer_programme(risks, limits)


def _keeps(limits: list[Cap], choices: Array) -> bool:
    return all_hold(limits, usage_of(limits, choices))


def _by_prices(risks: Floats, proba: Floats, limits: list[Cap]) -> Array:
    """Prices cannot split rows that tie, so later rows pay a trifle more for a limited action."""
    limited = np.unique([action for limit in limits for action in limit.actions])
    trifle = TIE_BREAK * (np.abs(risks[np.isfinite(risks)]).mean() or 1)
    risks = risks.copy()
    risks[:, limited] += trifle * np.outer(np.linspace(0, 1, len(risks)), limited + 1)

    def choose(search: PriceSearch | None) -> Array:
        return risks.argmin(axis=1) if search is None else search.choices()

    return choose(find_prices(limits, proba, lambda: risks, choose, has_fixed_cost=False))


def _by_integer_programme(risks: Floats, limits: list[Cap]) -> Array:
    """Slower, but it finds decisions whenever there are any."""
    found = solve_programme(risks, limits, is_whole=True)
    if found is None:
        raise _conflict(limits)
    choices: Array = found.argmax(axis=1)
    if not _keeps(limits, choices):  # they held only within the solver's tolerance
        raise _conflict(limits)
    return choices


def _conflict(limits: list[Cap]) -> LimitsError:
    return LimitsError(
        f"the limits cannot all hold on these rows: no decisions keep {describe(limits)}. Allow "
        "more rows in capacity"
    )
