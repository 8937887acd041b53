"""Each column's part in a decision, and the worth of a column that is missing."""

from typing import Any

import numpy as np

from .._costs.table import CostTable, no_action_error
from .._formula import Questions
from .._inputs.messages import one_warning
from .._kernels.types import Floats
from .._models.base.abilities import Additive, Measurable, fitted_model
from ..reference import _evidence
from .credit import credits

CHUNK_NUMBERS = 2**20


def explain(model: Any, X: Any) -> Floats:
    """Each column's log-likelihood for each class: (rows, columns, classes).

    Summed over the columns and added to the log priors, it gives the log-posterior up to a
    constant. A missing cell or a new category gives 0, except in `BoostedBayes`. There being
    missing may be evidence, and a column that is averaged out still gets a part.

    Args:
        model: A fitted `NaiveBayes`, `TreeAugmentedBayes` or `BoostedBayes`.
        X: The rows.

    >>> model = minrisk.NaiveBayes(alpha=0).fit([["a"], ["a"], ["a"], ["b"]], [0, 0, 1, 1])
    >>> np.exp(minrisk.explain(model, [["a"]])).tolist()
    [[[1.0, 0.5]]]
    """
    fitted = fitted_model(model, Additive)
    rows = fitted.likelihood.numbers(fitted.read(X))
    formula = fitted.likelihood.formula
    parts = np.zeros((rows.shape[1], len(rows), len(fitted.classes)))
    for term in formula.terms:
        if isinstance(term, Questions):
            for j, scores in credits(term, rows):
                parts[j] += scores
            continue
        for columns, scores in _evidence(formula._replace(terms=(term,)), rows):
            for j in columns:  # the columns of a pair get half each
                parts[j] += scores / len(columns)
    return np.ascontiguousarray(parts.swapaxes(0, 1))


def value_of_information(model: Any, X: Any) -> Floats:
    """The expected fall in risk from measuring each missing cell alone: (rows, columns).

    A cell that is not missing gives 0. A measurement is worth buying if its price is lower.

    Args:
        model: A fitted `NaiveBayes` or `HistogramBayes`, whose cost is used.
        X: The rows.

    >>> model = minrisk.NaiveBayes(alpha=0).fit([["a"], ["b"]], [0, 1])
    >>> minrisk.value_of_information(model, [[None], ["a"]]).tolist()
    [[0.5], [0.0]]
    """
    fitted = fitted_model(model, Measurable)
    table, costs = fitted.read(X), fitted.costs_for(X)
    costs.check_rows(table.n_rows)
    with one_warning():
        log_proba, numbers = model.predict_log_proba(X), fitted.likelihood.numbers(table)
    # A class that is possible stays so, however unlikely: an infinite cost depends on it.
    proba = np.where(log_proba > -np.inf, np.maximum(np.exp(log_proba), 1e-150), 0)
    values = np.zeros((table.n_rows, table.n_columns))
    assert fitted.likelihood.outcomes is not None
    for j in range(table.n_columns):
        rows = np.flatnonzero(table.column(j).missing())
        if not len(rows):
            continue
        n_outcomes = fitted.likelihood.outcomes(j, numbers[:0]).shape[-1]
        step = CHUNK_NUMBERS // (n_outcomes * sum(costs.matrix.shape) + costs.matrix.size) + 1
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            outcomes = fitted.likelihood.outcomes(j, numbers[chunk])
            values[chunk, j] = _fall_in_risk(proba[chunk], outcomes, costs.take(chunk), chunk)
    return values


def _fall_in_risk(proba: Floats, outcomes: Floats, costs: CostTable, rows: Any) -> Floats:
    cells = np.tile(costs.matrix, (len(proba), 1, 1))
    for k, a, values in costs.vectors:
        cells[:, k, a] += values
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
