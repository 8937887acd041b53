"""Each column's part in a decision, and the worth of a column that is missing."""

from typing import Any

import numpy as np

from .._costs.table import no_action_error
from .._inputs.messages import one_warning
from .._kernels.types import Array, Floats
from .._models.base.abilities import Measurable
from .._models.base.view import view_of
from .._rules.decider import rule_for
from .._steps import Calibration, Logistic
from .evidence import Evidence, evidence_of
from .row_costs import RowCosts

CHUNK_NUMBERS = 2**20


def explain(model: Any, X: Any) -> Floats:
    """Each column's part in each class's score: (rows, columns, classes).

    For minrisk's own models a part is a log-likelihood. Summed over the columns and added to the
    log priors, the parts give the log-posterior up to a constant. A missing cell or a new category
    gives 0, except in `BoostedBayes`. There being missing may be evidence, and a column that is
    averaged out still gets a part.

    For imported trees the parts are TreeSHAP's values. They add up to the trees' own output, less
    its mean in training. That output is the raw score of a booster, and the probability of a
    forest or a single tree.

    A policy's logistic calibration of two classes scales the parts, so that they add up to its
    own log-odds, less a constant. No other calibration keeps them additive. `reasons` takes any.

    Args:
        model: A fitted `NaiveBayes`, `TreeAugmentedBayes` or `BoostedBayes`, imported trees, or a
            wrapper or policy on one. The columns are that model's, which come first in a policy's
            `columns_`.
        X: The rows. One that the model refuses has NaN, if a policy has a `fallback` for it.

    >>> model = minrisk.NaiveBayes(alpha=0).fit([["a"], ["a"], ["a"], ["b"]], [0, 0, 1, 1])
    >>> np.exp(minrisk.explain(model, [["a"]])).tolist()
    [[[1.0, 0.5]]]
    """
    evidence = evidence_of(model)
    calibration = evidence.rule.calibration
    if calibration is not None:
        _check_is_additive(evidence, calibration)
    numbers, is_kept = evidence.numbers(evidence.read(X))
    parts = evidence.parts(numbers)
    if isinstance(calibration, Logistic):
        parts *= _calibrated_scales(evidence, parts, calibration)[:, None, None]
    if is_kept.all():
        return parts
    padded = np.full((len(is_kept), *parts.shape[1:]), np.nan)
    padded[is_kept] = parts
    return padded


def _check_is_additive(evidence: Evidence, calibration: Calibration) -> None:
    if not isinstance(calibration, Logistic):
        kind = "isotonic"
    elif len(calibration.slopes) > 2:
        kind = "logistic on more than two classes"
    elif evidence.link == "log_odds":
        kind = "logistic on one model for each class"
    else:
        return
    raise ValueError(
        f"the policy's calibration is {kind}, so its log-posterior is no sum over the columns. "
        "Pass the policy's source, to explain the evidence before calibration, or call reasons"
    )


def _calibrated_scales(evidence: Evidence, parts: Floats, calibration: Logistic) -> Floats:
    """For each row of two classes, what makes its parts add up to the calibrated log-odds.

    That is the calibration's slope, unless its floor under a probability binds, or the parts are
    those of a forest's probabilities.
    """
    totals = parts.sum(axis=1)
    with np.errstate(invalid="ignore"):
        log_proba = evidence.log_proba(evidence.start + totals)
    is_certain = ~np.isfinite(log_proba).all(axis=1)
    if is_certain.any():
        raise ValueError(
            f"the source rules out a class in row {is_certain.argmax()}, and calibration gives it "
            "a chance that no column accounts for. Pass the policy's source"
        )
    floored = np.maximum(log_proba, np.log(calibration.floors))
    changes = np.diff(floored - evidence.log_proba(evidence.start))[:, 0]
    sums = np.diff(totals)[:, 0]
    # Where a row's parts cancel, the ratio is that of the smallest step from the start.
    at_start = 1 / (2 * evidence.start.prod()) if evidence.link == "probabilities" else 1.0
    ratios = np.divide(changes, sums, out=np.full(len(sums), at_start), where=np.abs(sums) > 1e-7)
    return np.asarray(calibration.slopes[0] * ratios)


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
