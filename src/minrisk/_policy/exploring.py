"""Switch a few decisions at random, so that a policy learns the labels that it would hide."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from .._costs.table import CostTable
from .._inputs.labels import plain_label, positions_of
from .._inputs.picking import Picker
from .._kernels import prediction
from .._kernels.types import Array, Floats
from .._limits.paths import HIGHEST_PRICE
from .._rules.run import read_source, run
from .._rules.sources import SourceRows
from .fitted import FittedPolicy

DOUBT = 0.02  # the share of each row's probability that is spread evenly over the classes
FOR_CERTAIN_COSTS = 0.25  # the share of the budget that is kept for rows whose cost is certain


def read_reveals(given: Any, actions: Array) -> Array:
    """The sorted positions of the actions after which a label is learned."""
    is_list = np.iterable(given) and not isinstance(given, str | bytes)
    labels = [plain_label(label, "reveals") for label in (given if is_list else [given])]
    if not labels:
        raise ValueError("reveals lists no action. Name those after which the label is learned")
    return np.unique(positions_of(labels, actions.tolist(), "reveals", "actions"))


def explored(
    fitted: FittedPolicy, X: Picker, reveals: Array, budget: float, rng: np.random.Generator
) -> tuple[Array, Floats]:
    """The decisions, and each row's chance of getting one of the actions `reveals`."""
    given, rows = read_source(fitted.priced, X), np.arange(X.n_rows)
    choices = run(fitted.priced, X, prediction.DECISIONS, given=given, positions=True)
    proba = run(fitted.unpriced, X, prediction.PROBA, given=given)
    risks = run(fitted.priced, X, prediction.RISKS, given=given)
    offered = np.where(_is_priced_out(fitted, X, given, risks), np.inf, risks)[:, reveals]
    cheapest, least = reveals[offered.argmin(axis=1)], offered.min(axis=1)

    is_hidden = ~np.isin(choices, reveals)
    can_switch = is_hidden & np.isfinite(least)
    extra = np.maximum(least[can_switch] - risks[rows, choices][can_switch], 0)
    spread = _spread_of_cost(fitted.costs.bind(fitted.inputs.picker(X)), proba, choices)
    propensity = np.where(is_hidden, 0.0, 1.0)
    propensity[can_switch] = _chances(spread[can_switch], extra, budget * X.n_rows)

    switches = is_hidden & (rng.random(X.n_rows) < propensity)
    return fitted.costs.actions.take(np.where(switches, cheapest, choices)), propensity


def _is_priced_out(fitted: FittedPolicy, X: Picker, given: SourceRows, risks: Floats) -> Array:
    """Which of `risks` hold the highest price, by which a limit forbids an action to one group."""
    rule = fitted.priced
    if not any((price.amounts >= HIGHEST_PRICE).any() for price in rule.prices):
        return np.zeros(risks.shape, bool)
    lifted = tuple(
        price._replace(amounts=np.where(price.amounts >= HIGHEST_PRICE, 0, price.amounts))
        for price in rule.prices
    )
    return np.asarray(risks > run(replace(rule, prices=lifted), X, prediction.RISKS, given=given))


def _spread_of_cost(costs: CostTable, proba: Floats, choices: Array) -> Floats:
    """The standard deviation of what each row's action costs, over the classes that it may have."""
    n_rows, n_classes = proba.shape
    paid = np.column_stack([costs.incurred(np.full(n_rows, k), choices) for k in range(n_classes)])
    is_finite = np.isfinite(paid)  # the others are classes of probability 0
    paid = np.where(is_finite, paid, 0)
    chances = ((1 - DOUBT) * proba + DOUBT / n_classes) * is_finite
    chances /= chances.sum(axis=1, keepdims=True)
    paid -= paid[np.arange(n_rows), chances.argmax(axis=1), None]  # equal costs give exactly 0
    deviations = paid - (chances * paid).sum(axis=1, keepdims=True)
    return np.asarray(np.sqrt((chances * deviations**2).sum(axis=1)))


def _chances(spread: Floats, extra: Floats, money: float) -> Floats:
    """Each row's chance of a switch that costs `extra`, for an expected total of `money`.

    The variance of the estimated risk is the sum of spread² / chance, which is least for chances
    in proportion to spread / √extra. The label of a row whose cost is certain, as a review's may
    be, says nothing of that risk. But a new fit and the cost of any other rule need it, so such
    rows get a part of the money too.
    """
    chances = np.ones(len(extra))  # a free label is always taken
    uncertain, certain = (extra > 0) & (spread > 0), (extra > 0) & (spread == 0)
    left = money - extra[uncertain].sum()
    kept = min(max(FOR_CERTAIN_COSTS * money, left), extra[certain].sum())
    parts = (uncertain, spread, money - kept), (certain, np.ones(len(extra)), kept)
    for rows, worth, amount in parts:
        chances[rows] = _in_proportion(worth[rows] / np.sqrt(extra[rows]), extra[rows], amount)
    return chances


def _in_proportion(merit: Floats, extra: Floats, money: float) -> Floats:
    """min(1, scale × merit), with the scale at which the expected sum of `extra` is `money`."""
    if money >= extra.sum():
        return np.ones(len(merit))
    order = np.argsort(-merit)
    # Suppose that the first i rows are at 1. A wrong i overstates the cost, and so understates
    # the scale.
    spent_on_first = np.append(0, np.cumsum(extra[order])[:-1])
    rate_of_rest = np.cumsum((merit * extra)[order][::-1])[::-1]
    scale = ((money - spent_on_first) / rate_of_rest).max()
    return np.asarray(np.minimum(scale * merit, 1))
