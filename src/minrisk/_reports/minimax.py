"""The priors under which the Bayes risk is greatest."""

from typing import Any

import numpy as np

from .._costs.cost import Cost
from .._costs.table import per_row_error
from .._inputs.messages import collecting, show_all, warn
from .._kernels.types import Floats
from .._models.base.generative import Generative
from .._models.base.rule_risk import risks_by_class
from .._models.base.view import view_of
from .._rules.decider import rule_of

PURPOSE = "least_favourable_priors"
REACH = 36.0  # log-odds; beyond them the greater prior rounds to 1
STEPS = 46
# How far the worst case may exceed the minimax risk, as a share of it, without a warning.
EXACT_SLACK, ROUGH_SLACK = 1e-6, 1e-2


def least_favourable_priors(model: Any) -> Floats:
    """The priors, in the order of `classes_`, at which the Bayes risk is greatest.

    That risk is the minimax risk, and `model.replace(priors=...)` with them is the minimax rule,
    unless the rule would have to toss a coin in a tied cell. Then there is a warning.

    Args:
        model: A model of two classes that has `bayes_risk`, or a wrapper or policy on one. Its
            cost is used, with any limits of 0. A policy may have no calibration and no prices.

    >>> model = minrisk.LDA.from_params([0, 2], 1, cost=[[0, 1], [5, 0]])
    >>> minrisk.least_favourable_priors(model).round(4).tolist()
    [0.636, 0.364]
    """
    view = view_of(model, Generative)
    if view.is_calibrated or rule_of(model, PURPOSE).prices:
        part = "calibration was" if view.is_calibrated else "prices were"
        raise ValueError(
            f"the policy's {part} fitted for its own priors, so no other priors make it the "
            "minimax rule. Pass its source, or a policy without calibration and limits"
        )
    rule, fitted = view.rule_on_model_columns(PURPOSE), view.fitted
    if rule.charge_keys:
        raise per_row_error(PURPOSE)
    matrix = rule.costs.matrix
    if len(fitted.classes) != 2 or not fitted.class_weights.all():
        found = show_all(fitted.classes[fitted.class_weights > 0])
        raise ValueError(f"least_favourable_priors needs two classes, but the model has {found}")
    if view.model is not model:
        with collecting([]):
            model = view.model.replace(
                cost=Cost(matrix, classes=rule.classes, actions=rule.actions)
            )
    is_table = all(axis.has_cells or axis.is_discrete for axis in fitted.likelihood.axes)
    return _search(model, matrix, is_table)


def _search(model: Any, matrix: Floats, is_table: bool) -> Floats:
    """Bisect the log-odds of the priors, for a model whose cost is `matrix`."""
    # The Bayes risk is concave in the prior, and its slope is the gap between the classes' risks.
    low, high, tried = -REACH, REACH, {}
    for _ in range(STEPS):
        log_odds = (low + high) / 2
        priors = 1 / (1 + np.exp([log_odds, -log_odds]))
        with collecting([]):
            rule = model.replace(priors=priors)
        risks = risks_by_class(model.rates_of(rule), matrix)
        tried[log_odds] = risks, priors
        if abs(risks[1] - risks[0]) <= 1e-14 * np.abs(risks).max():
            return np.asarray(priors)
        low, high = (log_odds, high) if risks[1] > risks[0] else (low, log_odds)
    risks, priors = min(
        (tried[end] for end in (low, high) if end in tried), key=lambda t: t[0].max()
    )
    worst, minimax = risks.max(), priors @ risks
    is_exact = is_table and model.bayes_risk().method == "exact"
    if worst - minimax > (EXACT_SLACK if is_exact else ROUGH_SLACK) * abs(worst):
        warn(
            "the minimax rule tosses a coin where two actions tie, which predict never does. With "
            f"these priors its worst case is {worst:.6g}, which is {worst - minimax:.6g} above the "
            f"minimax risk of {minimax:.6g}"
        )
    return np.asarray(priors)
