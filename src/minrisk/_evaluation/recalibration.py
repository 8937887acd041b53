"""The risk that decisions would have if the probabilities were first calibrated."""

from typing import NamedTuple

import numpy as np

from .._decision.proba import Proba
from .._inputs.table import Table
from .._kernels import cross_fit
from .._kernels.threads import map_items
from .._kernels.types import Array, Floats
from .rows import JudgedRows


class Recalibrated(NamedTuple):
    """Pieces of rows: the row of each, its share of the population, and its new probabilities."""

    rows: Array
    shares: Floats
    proba: Floats


def calibration_regret(proba: Floats, sample: JudgedRows) -> float:
    """How much less than the rows' own decisions the best under calibrated probabilities cost."""
    risk = sample.costs.mean_paid(sample.truth, sample.taken, sample.shares())
    if risk == np.inf:
        return risk
    rows, shares, fitted = recalibrate(proba, sample)
    costs = sample.costs.take(rows)
    choices = Proba(Table(fitted), costs).choices()
    return saving(risk, costs.mean_paid(sample.truth.take(rows), choices, shares))


def saving(before: float, after: float) -> float:
    """The fall in a risk, or 0 if there is none beyond rounding."""
    return before - after if before - after > 1e-12 * abs(before) else 0.0


def recalibrate(proba: Floats, sample: JudgedRows) -> Recalibrated:
    """Cross-fitted: each fold is calibrated by isotonic regressions that were fitted on the others.

    The repeats of a row are dealt into the folds one by one. Its importance is never split, or it
    would be judged by a fit that had seen it.
    """
    costs, truth, counts = sample.costs, sample.truth, sample.repeats
    is_mirrored = proba.shape[1] == 2  # then one regression serves both classes
    keys, order = _sorted(_bits(proba[:, 1]) if is_mirrored else _hashed(proba))
    truth = truth.astype(np.min_scalar_type(proba.shape[1])).take(order).astype(np.intp)
    counts = counts if counts.min() == counts.max() else counts.take(order)
    pieces, folds, parts = cross_fit.deal(keys, truth, counts)
    if len(pieces) > len(order):
        keys, order, truth = keys.take(pieces), order.take(pieces), truth.take(pieces)
    shares = parts * sample.class_factors().take(truth)
    if sample.importance is not None:
        shares *= sample.importance.take(order)
    if is_mirrored:
        x = keys.view(np.float64)
        given = np.array([proba[:, 0].take(order) if costs.forbids else 1 - x.clip(0, 1), x])
        rates = _isotonic(x, folds, shares, truth == 1)
        fitted = np.array([1 - rates, rates])
    else:
        given = np.ascontiguousarray(proba.take(order, axis=0).T)
        fitted = np.empty_like(given)
        for k, column in enumerate(given):
            keys, rows = _sorted(_bits(column))
            fitted[k, rows] = _isotonic(
                keys.view(float), folds[rows], shares[rows], truth[rows] == k
            )
    fitted += 1e-9 * given  # what was possible stays possible
    if costs.forbids:
        fitted[given == 0] = 0
    fitted /= fitted.sum(axis=0)
    return Recalibrated(order, shares, fitted.T)


def _sorted(keys: Array) -> tuple[Array, Array]:
    """The keys in order, and their rows. This takes a quarter of the time of `np.argsort`."""
    rows = cross_fit.roughly_sorted(keys)
    keys = keys.take(rows)
    finer = np.argsort(keys, kind="stable")  # quick on what is all but sorted
    return keys.take(finer), rows.take(finer)


def _bits(values: Floats) -> Array:
    """Integers in the order of these floats, which are not negative. Adding 0 turns -0.0 into 0."""
    return (values + 0.0).view(np.uint64)


def _hashed(proba: Floats) -> Array:
    keys = np.zeros(len(proba), np.uint64)
    for column in proba.T:
        keys = (keys ^ column.view(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def _isotonic(x: Floats, folds: Array, weights: Floats, is_hit: Array) -> Floats:
    """Calibrate each fold on the others. One that has no others keeps its probabilities."""
    rates, hits = x.copy(), weights * is_hit
    map_items(
        lambda fold: cross_fit.fit_without(fold, folds, x, weights, hits, rates),
        range(cross_fit.FOLDS),
        10 * len(x),
    )
    return rates
