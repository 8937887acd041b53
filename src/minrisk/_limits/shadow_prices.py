"""Limits on actions, turned into prices that a rule can obey one row at a time."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._costs.cost import Cost, as_cost
from .._costs.types import CostLike
from .._decision.proba import read_proba
from .._decision.risks import place_classes
from .._inputs.alignment import check_aligned
from .._inputs.labels import read_target
from .._kernels.types import Array, Floats
from .caps import Cap, describe, forbids_outright, read_limits
from .pricing import find_prices
from .search import PriceSearch


def shadow_prices(
    proba: Any,
    cost: CostLike | None,
    *,
    classes: Any = None,
    positive: Any = None,
    y_true: Any = None,
    max_share: Any = None,
    max_rate: Any = None,
    confidence: float | None = None,
) -> Cost:
    """Prices such that `decide(proba, cost + prices)` keeps every limit on these rows.

    The prices are one matrix, even if `cost` is per row, so they carry over to new rows. Rows
    that tie get the same action, and a warning tells when that leaves part of a limit unused.
    A limit of 0 gets an infinite price, which forbids the action on new rows too.

    Args:
        proba, cost, classes, positive: As in `decide`. Use rows that the model was not trained on.
        y_true: The class of each row, by which `max_rate` is counted.
        max_share: `{action: share}`: the greatest share of all rows that may get the action.
        max_rate: `{(class, action): rate}`: the greatest P(action | class). Without `y_true`, a
            row counts toward a class by its probability, so the rate is only as right as `proba`.
        confidence: Tighten the limits by binomial bounds, so that they all hold with this
            probability in the population that the rows came from. Without it, a limit that binds
            is broken there about half the time.

    >>> proba, cost = [0.1, 0.35, 0.45, 0.9], minrisk.Cost.zero_one().with_action("ask", 0.2)
    >>> minrisk.decide(proba, cost).tolist()
    [0, 'ask', 'ask', 1]
    >>> prices = minrisk.shadow_prices(proba, cost, max_share={"ask": 0.25})
    >>> minrisk.decide(proba, cost + prices).tolist()
    [0, 0, 'ask', 1]
    """
    cost = as_cost(cost)
    check_aligned(proba=proba, y_true=y_true, cost=cost)
    target = None if y_true is None else read_target(y_true, None, None, "y_true")
    given = read_proba(proba, cost, classes, positive, target=target)
    costs, n_rows = given.costs, given.table.n_rows
    if not n_rows:
        raise ValueError("proba has no rows to set prices on")
    truth = None if target is None else place_classes(target, costs, None)[0]
    matrix = given.matrix()
    limits = read_limits(max_share, max_rate, confidence, costs, matrix, truth)
    zeros = [limit for limit in limits if limit.fraction == 0]
    limits = [limit for limit in limits if limit.fraction > 0]
    forbidden = np.zeros((len(costs.classes), len(costs.actions)), bool)
    for limit in zeros:
        is_for_all = limit.true_class is None or forbids_outright(limit, matrix)
        forbidden[slice(None) if is_for_all else limit.true_class, limit.actions[0]] = True

    def risks() -> Floats:
        return np.where((matrix > 0) @ forbidden, np.inf, given.risks()) if zeros else given.risks()

    if zeros:
        _check_some_action(risks(), zeros)

    def as_prices(search: PriceSearch | None) -> Cost:
        cells = np.where(forbidden, np.inf, 0)
        if search is not None:
            for j, k in search.charged.items():
                cells[slice(None) if k is None else k, limits[j].actions[0]] += search.prices[j]
        return Cost(cells, classes=costs.classes, actions=costs.actions)

    def choose(search: PriceSearch | None) -> Array:
        return replace(given, costs=(cost + as_prices(search))._on(costs.classes)).choices()

    return as_prices(find_prices(limits, matrix, risks, choose, not costs.vectors))


def _check_some_action(risks: Floats, zeros: list[Cap]) -> None:
    is_stuck = np.isinf(risks).all(axis=1)
    if is_stuck.any():
        raise ValueError(
            f"the limits cannot all hold: {describe(zeros)} leaves row {is_stuck.argmax()} no "
            "action. Loosen a limit, or add an action that has none"
        )
