"""The columns that speak most for a class, row by row."""

from typing import Any

import numpy as np
from numpy.polynomial.legendre import leggauss

from .._inputs.arrays import read_whole_number
from .._inputs.messages import show, show_all
from .._inputs.table import Table
from .._kernels.types import Array, Floats
from .._rules.inputs import PickedInputs
from .._steps import Logistic
from .evidence import Evidence, evidence_of

CHUNK_NUMBERS = 2**22
LEAST_FAVOUR = 1e-12  # less than this is rounding
LARGEST_PART = 700.0  # stands for the infinite part of a column that rules a class out
PATH_POINTS = 32


def reasons(model: Any, X: Any, *, toward: Any, top: int = 3) -> Array:
    """For each row, the columns that most favour one class, strongest first: (rows, top).

    A column is given by its name, or by its position if it has none. Where fewer than `top` columns
    favour the class, None fills the rest. The reasons explain the probability, after any
    calibration. Costs and limits play no part in them.

    Each column gets a share of the log-odds of `toward` against all other classes, from its parts
    in `explain`. With more than two classes, each rival counts by how likely it is, on average
    along the way from knowing no column to knowing them all.

    Args:
        model: A model that `explain` takes, or a wrapper or policy on one, with any calibration.
        X: The rows. One that the model refuses has no reasons, if a policy has a `fallback` for it.
        toward: The class to give reasons for, such as "fraud".
        top: The most reasons for one row.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"channel": ["web", "web", "shop"], "card": ["new", "old", "old"]})
    >>> model = minrisk.NaiveBayes(alpha=1).fit(X, ["fraud", "legit", "legit"])
    >>> minrisk.reasons(model, X, toward="fraud", top=2).tolist()
    [['card', 'channel'], ['channel', None], [None, None]]
    """
    evidence, top = evidence_of(model), read_whole_number(top, "top", 1)
    k = _position_of(toward, evidence.source.classes)
    return reasons_in(evidence, evidence.read(X), k, top)


def reasons_in(evidence: Evidence, table: Table, k: int, top: int) -> Array:
    """The same for rows that `evidence` has read, toward the class at position `k`."""
    rows, is_kept = evidence.numbers(table)
    positions = np.flatnonzero(is_kept)
    names = np.fromiter([*_column_names(evidence, table), None], object)
    found = np.full((table.n_rows, top), None, object)
    step = CHUNK_NUMBERS // (table.n_columns * len(evidence.start)) + 1
    for start in range(0, len(rows), step):
        chunk = slice(start, start + step)
        favour = _favour(evidence, evidence.parts(rows[chunk]), k)
        best = np.argsort(-favour, axis=1, kind="stable")[:, :top]
        is_reason = np.take_along_axis(favour, best, axis=1) > LEAST_FAVOUR
        found[positions[chunk], : best.shape[1]] = names[np.where(is_reason, best, -1)]
    return found


def _position_of(toward: Any, classes: Array) -> int:
    labels = classes.tolist()
    if np.ndim(toward) or toward not in labels:
        raise ValueError(
            f"toward must be one of the classes {show_all(labels)}, not {show(toward)}"
        )
    return int(labels.index(toward))


def _column_names(evidence: Evidence, table: Table) -> list[Any]:
    """As a policy's `columns_` has them. For a model, as `X` spells them if it does."""
    inputs = evidence.rule.inputs
    if table.names is not None and not isinstance(inputs, PickedInputs):
        return list(table.names)
    return inputs.columns[: table.n_columns] or list(range(table.n_columns))


def _favour(evidence: Evidence, parts: Floats, k: int) -> Floats:
    """Each column's share of the log-odds of class `k`: (rows, columns).

    It is the column's parts times the mean gradient of those log-odds, along the straight path
    from the sums at the start to the row's own. So the shares add up to the change on that path.
    """
    parts = np.nan_to_num(parts, neginf=-LARGEST_PART)
    totals = parts.sum(axis=1)
    is_linear = len(evidence.start) == 2 and evidence.link == "scores"
    points, weights = ([0.0], [1.0]) if is_linear else _path_points()
    gradient = np.zeros(totals.shape)
    for point, weight in zip(points, weights, strict=True):
        gradient += weight * _gradient(evidence, evidence.start + point * totals, k)
    return np.asarray(np.einsum("njk,nk->nj", parts, gradient))


def _path_points() -> tuple[list[float], list[float]]:
    """Points from 0 to 1 with their weights. They crowd near 0, where a large part acts."""
    points, weights = leggauss(PATH_POINTS)
    roots = (points + 1) / 2
    return (roots**3).tolist(), (1.5 * roots**2 * weights).tolist()


def _gradient(evidence: Evidence, sums: Floats, k: int) -> Floats:
    """How the calibrated log-odds of class `k` change with each class's sum.

    An isotonic calibration only rises, so it changes no order and is left out.
    """
    calibration, shift = evidence.rule.calibration, evidence.rule.shift
    log_proba = np.maximum(evidence.log_proba(sums), -1e300)
    slopes, scores = np.ones(sums.shape[1]), log_proba.copy()
    if isinstance(calibration, Logistic):
        slopes = calibration.slopes
        scores = slopes * np.maximum(log_proba, np.log(calibration.floors)) + calibration.intercepts
    if shift is not None:
        scores += np.log(np.maximum(shift, np.finfo(float).tiny))
    scores[:, k] = -np.inf
    rivals = np.exp(scores - scores.max(axis=1, keepdims=True))
    by_log_proba = -slopes * rivals / rivals.sum(axis=1, keepdims=True)
    by_log_proba[:, k] = slopes[k]
    by_score = by_log_proba - np.exp(log_proba) * by_log_proba.sum(axis=1, keepdims=True)
    if evidence.link == "log_odds":
        return np.asarray(by_score * np.exp(-np.logaddexp(0, sums)))
    if evidence.link == "probabilities":
        return np.asarray(by_score / np.maximum(sums, LEAST_FAVOUR))
    return np.asarray(by_score)
