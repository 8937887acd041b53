"""Each column's part in a decision, and the worth of a column that is missing."""

from typing import Any

import numpy as np

from .._costs.table import no_action_error
from .._formula import Questions
from .._inputs.messages import one_warning
from .._kernels.types import Array, Floats
from .._models.base.abilities import Additive, Measurable
from .._models.base.view import ModelView, view_of
from .._rules.decider import rule_for
from .._steps import Logistic
from ..reference import _evidence
from .credit import credits
from .row_costs import RowCosts

CHUNK_NUMBERS = 2**20


def explain(model: Any, X: Any) -> Floats:
    """Each column's log-likelihood for each class: (rows, columns, classes).

    Summed over the columns and added to the log priors, it gives the log-posterior up to a
    constant. A missing cell or a new category gives 0, except in `BoostedBayes`. There being
    missing may be evidence, and a column that is averaged out still gets a part.

    A policy's logistic calibration of two classes scales the parts, so that they add up to its
    own log-odds, less a constant. No other calibration keeps them additive.

    Args:
        model: A fitted `NaiveBayes`, `TreeAugmentedBayes` or `BoostedBayes`, or a wrapper or
            policy on one. The columns are that model's, which come first in a policy's `columns_`.
        X: The rows.

    >>> model = minrisk.NaiveBayes(alpha=0).fit([["a"], ["a"], ["a"], ["b"]], [0, 0, 1, 1])
    >>> np.exp(minrisk.explain(model, [["a"]])).tolist()
    [[[1.0, 0.5]]]
    """
    view = view_of(model, Additive)
    calibration = view.posterior_rule.calibration
    if calibration is None:
        return _log_likelihoods(view, X)
    if not isinstance(calibration, Logistic) or len(calibration.slopes) != 2:
        kind = "isotonic" if len(view.priors) == 2 else "logistic on more than two classes"
        raise ValueError(
            f"the policy's calibration is {kind}, so its log-posterior is no sum over the columns. "
            "Pass the policy's source, to explain the evidence before calibration"
        )
    return _calibrated(_log_likelihoods(view, X), view.source.log_priors, calibration)


def _log_likelihoods(view: ModelView, X: Any) -> Floats:
    """Each column's part of the model's formula, as (rows, columns, classes)."""
    likelihood = view.fitted.likelihood
    rows, formula = likelihood.numbers(view.read(X)), likelihood.formula
    parts = np.zeros((rows.shape[1], len(rows), len(view.priors)))
    for term in formula.terms:
        if isinstance(term, Questions):
            for j, scores in credits(term, rows):
                parts[j] += scores
            continue
        for columns, scores in _evidence(formula._replace(terms=(term,)), rows):
            for j in columns:  # the columns of a pair get half each
                parts[j] += scores / len(columns)
    return np.ascontiguousarray(parts.swapaxes(0, 1))


def _calibrated(parts: Floats, log_priors: Floats, calibration: Logistic) -> Floats:
    """The parts of two classes, scaled so that they add up to the calibrated log-odds.

    Calibration puts a floor under each probability. Where it binds, a row's parts shrink alike.
    """
    totals = parts.sum(axis=1)
    is_certain = ~np.isfinite(totals + log_priors).all(axis=1)
    if is_certain.any():
        raise ValueError(
            f"the source rules out a class in row {is_certain.argmax()}, and calibration gives it "
            "a chance that no column accounts for. Pass the policy's source"
        )
    log_proba = totals + log_priors
    log_proba -= np.logaddexp.reduce(log_proba, axis=1, keepdims=True)
    lifts = np.maximum(np.log(calibration.floors) - log_proba, 0)
    evidence, lost = totals[:, 1] - totals[:, 0], lifts[:, 0] - lifts[:, 1]
    kept = 1 - np.divide(lost, evidence, out=np.zeros(len(parts)), where=evidence != 0)
    return np.asarray(parts * (calibration.slopes[0] * kept)[:, None, None])


def value_of_information(model: Any, X: Any) -> Floats:
    """The expected fall in risk from measuring each missing cell alone: (rows, columns).

    A cell that is not missing gives 0. A measurement is worth buying if its price is lower. A
    policy's risks include the prices of its limits here, since a row that takes a limited action
    takes it from another.

    Args:
        model: A fitted `NaiveBayes` or `HistogramBayes`, or a wrapper or an uncalibrated policy on
            one. Its cost is used, and the columns are that model's.
        X: The rows.

    >>> model = minrisk.NaiveBayes(alpha=0).fit([["a"], ["b"]], [0, 1])
    >>> minrisk.value_of_information(model, [[None], ["a"]]).tolist()
    [[0.5], [0.0]]
    """
    view = view_of(model, Measurable)
    if view.is_calibrated:
        raise ValueError(
            "the policy is calibrated, so its posteriors are no longer the mean of those after a "
            "measurement, and the value would be wrong. Use a policy with calibration=None"
        )
    table, likelihood = view.read(X), view.fitted.likelihood
    costs = RowCosts(rule_for(model, X), X, table.n_rows)
    with one_warning():
        log_proba, numbers = model.predict_log_proba(X), likelihood.numbers(table)
    # A class that is possible stays so, however unlikely: an infinite cost depends on it.
    proba = np.where(log_proba > -np.inf, np.maximum(np.exp(log_proba), 1e-150), 0)
    values = np.zeros((table.n_rows, table.n_columns))
    assert likelihood.outcomes is not None
    for j in range(table.n_columns):
        rows = np.flatnonzero(table.column(j).missing())
        if not len(rows):
            continue
        n_outcomes = likelihood.outcomes(j, numbers[:0]).shape[-1]
        step = CHUNK_NUMBERS // (n_outcomes * sum(costs.fixed.shape) + costs.fixed.size) + 1
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            outcomes = likelihood.outcomes(j, numbers[chunk])
            values[chunk, j] = _fall_in_risk(proba[chunk], outcomes, costs.matrices(chunk), chunk)
    return values


def _fall_in_risk(proba: Floats, outcomes: Floats, cells: Floats, rows: Array) -> Floats:
    """The value of one measurement in each row.

    `outcomes` is P(outcome | class), `cells` has each row's cost matrix, and `rows` their numbers.
    """
    weighted = proba[:, :, None] * np.where(proba[:, :, None] > 0, cells, 0)
    forbidden = np.isinf(weighted)
    now = weighted.sum(axis=1)
    if np.isinf(now.min(axis=1)).any():
        raise no_action_error(rows[np.argmax(now.min(axis=1))])
    risks = np.where(forbidden, 0, weighted).swapaxes(1, 2) @ outcomes
    if forbidden.any():
        risks[forbidden.swapaxes(1, 2) @ (outcomes > 0)] = np.inf
    # Outcome by outcome, so that the value is exactly 0 where no decision would change.
    unchanged = risks[np.arange(len(proba)), now.argmin(axis=1)]
    return np.asarray((unchanged - risks.min(axis=1)).sum(axis=1))
