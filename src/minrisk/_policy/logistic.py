"""Logistic calibration: a slope and an intercept on each class's log-probability."""

from typing import Any

import numpy as np

from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .._steps import Logistic

# With more than two classes, the precisions of the normal priors on the parameters.
SLOPE_SHRINKAGE = 10.0  # of a class's own slope around the mean slope
INTERCEPT_SHRINKAGE = 0.25
LOWEST_FLOOR = 1e-300
ZEROS_SHARE = 0.005  # of the rows, from which a class's zeros get a floor that is learned
SAMPLE_CELLS = 200_000


def fit_logistic(proba: Floats, truth: Array, weights: Floats) -> Logistic:
    """For each class, the slope, the intercept, and the floor under its probabilities.

    A probability of exactly 0 has no logarithm, and stands for all that rounding or clipping cut
    off. Where many rows have it, the floor that takes its place is learned too.
    """
    problem = _Problem(proba, truth, weights)
    params = problem.start()
    for n_steps in (6, 500):  # the scaling is better once the first steps are taken
        params = problem.improve(params, n_steps)
    slopes, intercepts, log_floors = params
    return Logistic(slopes, intercepts, np.exp(log_floors))


class _Problem:
    """The parameters are three rows by class: slopes, intercepts, and the floors' logarithms."""

    def __init__(self, proba: Floats, truth: Array, weights: Floats) -> None:
        n_rows, n_classes = proba.shape
        self.weights, self.true_cells = weights, (truth, np.arange(n_rows))
        self.logs = np.log(np.maximum(proba.T, LOWEST_FLOOR), order="C")
        self.is_binary = n_classes == 2
        totals = np.bincount(truth, weights, n_classes)
        self.has_contrast = np.count_nonzero(totals) > 1
        # Platt's targets keep the fit finite when the classes are separated: about one row's
        # worth of weight is spread over the wrong classes. One that the rows lack is left to
        # its prior, if it has one.
        self.is_smoothed = (totals > 0) | self.is_binary
        smoothing = 1 / (totals[truth] + 2) / (n_classes - 1)
        self.on_each = weights * smoothing / (n_classes - 1)
        self.on_true = weights - self.on_each * self.is_smoothed.sum()

        zeros = weights @ (proba == 0) / weights.sum()
        self.learned = np.flatnonzero((zeros >= ZEROS_SHARE) & self.has_contrast)
        # Otherwise a 0 goes just below the least other value. Further out, it would set the slope.
        least = proba.min(axis=0, where=proba > 0, initial=1)
        floors = np.minimum(least / 2, np.where(zeros > 0, 1e-3, 1e-15))
        self.log_floors = np.log(floors.clip(LOWEST_FLOOR))

    def start(self) -> Floats:
        """No intercepts, and the one slope that is best on a sample of the rows."""
        rows = slice(None, None, self.logs.size // SAMPLE_CELLS + 1)
        logs = np.maximum(self.logs[:, rows], self.log_floors[:, None])
        own = logs[self.true_cells[0][rows], np.arange(logs.shape[1])]

        def loss(slope: float) -> float:
            return float((np.log(np.exp(slope * logs).sum(0)) - slope * own) @ self.weights[rows])

        slope = min(2.0 ** np.arange(-8, 3), key=loss) if self.has_contrast else 1.0
        return np.array(np.broadcast_arrays(slope, 0.0, self.log_floors))

    def improve(self, start: Floats, n_steps: int) -> Floats:
        """L-BFGS, in coordinates in which the loss is about as curved in every direction."""
        with IMPORT_LOCK:
            from scipy.optimize import Bounds, minimize

        centres, units = self._scaling(start)

        def params_at(point: Floats) -> Floats:
            step = point.reshape(start.shape) * units
            if self.is_binary:
                step[0] = step[0].sum()
            step[1] -= centres * step[0]
            return np.asarray(start + step)

        def loss(point: Floats) -> tuple[float, Floats]:
            value, gradient = self._loss(params_at(point))
            gradient[0] -= centres * gradient[1]
            if self.is_binary:
                gradient[0] = gradient[0].sum()
            return value, (gradient * units).ravel()

        low, high = np.full(start.shape, -np.inf), np.full(start.shape, np.inf)
        for bound, floor in ((low, LOWEST_FLOOR), (high, 0.5)):
            bound[2, self.learned] = (np.log(floor) - start[2])[self.learned]
            bound[2, self.learned] /= units[2, self.learned]
        # A unit is about a standard error, and many classes make each step dear.
        tolerance = 1e-7 if len(self.logs) <= 10 else 1e-2
        options: Any = {"ftol": tolerance**2 / 100, "gtol": tolerance, "maxiter": n_steps}
        bounds = Bounds(low.ravel(), high.ravel())
        found = minimize(
            loss, np.zeros(start.size), jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return params_at(found.x)

    def _scaling(self, params: Floats) -> tuple[Floats, Floats]:
        """The logarithm around which each slope turns, and each parameter's unit: 0 if fixed."""
        logs, proba, _ = self._forward(params)
        curvature = proba * self.weights
        curvature[self.true_cells] += self.weights  # in case the class is far too rare so far
        curvature *= (1 - proba) / 2
        by_intercept = curvature.sum(axis=1) + INTERCEPT_SHRINKAGE
        centres = np.einsum("kn,kn->k", curvature, logs) / by_intercept
        centred = logs - centres[:, None]
        by_slope = np.einsum("kn,kn,kn->k", curvature, centred, centred) + SLOPE_SHRINKAGE
        units = np.zeros(params.shape)
        units[0], units[1] = self.has_contrast / np.sqrt(by_slope), 1 / np.sqrt(by_intercept)
        by_floor = (self._on_floor(curvature, params) + 1) * (params[0, self.learned] ** 2 + 1e-6)
        units[2, self.learned] = 1 / np.sqrt(by_floor)
        return centres, units

    def _forward(self, params: Floats) -> tuple[Floats, Floats, Floats]:
        """The floored logarithms, the calibrated probabilities, and each row's log-normaliser."""
        slopes, intercepts, log_floors = params[:, :, None]
        logs = np.maximum(self.logs, log_floors)
        scores = slopes * logs
        scores += intercepts
        best = scores.max(axis=0)
        scores -= best
        proba = np.exp(scores, out=scores)
        sums = proba.sum(axis=0)
        proba /= sums
        return logs, proba, best + np.log(sums)

    def _on_floor(self, cells: Floats, params: Floats) -> Floats:
        """For each learned floor, the sum of the cells that it holds up."""
        is_held = self.logs[self.learned] <= params[2, self.learned, None]
        return np.asarray(np.einsum("kn,kn->k", cells[self.learned], is_held))

    def _loss(self, params: Floats) -> tuple[float, Floats]:
        """The penalised cross-entropy, and its gradient."""
        (slopes, intercepts, _), truth = params, self.true_cells[0]
        logs, errors, normalisers = self._forward(params)
        true_scores = slopes[truth] * logs[self.true_cells] + intercepts[truth]
        all_scores = (slopes * self.is_smoothed) @ logs + intercepts @ self.is_smoothed
        value = normalisers @ self.weights - true_scores @ self.on_true - all_scores @ self.on_each
        errors *= self.weights
        errors -= self.on_each
        errors[~self.is_smoothed] += self.on_each
        errors[self.true_cells] -= self.on_true
        gradient = np.zeros(params.shape)
        gradient[0], gradient[1] = np.einsum("kn,kn->k", errors, logs), errors.sum(axis=1)
        gradient[2, self.learned] = slopes[self.learned] * self._on_floor(errors, params)
        if not self.is_binary:
            own = slopes - slopes.mean()
            value += SLOPE_SHRINKAGE * own @ own / 2
            value += INTERCEPT_SHRINKAGE * intercepts @ intercepts / 2
            gradient[0] += SLOPE_SHRINKAGE * own
            gradient[1] += INTERCEPT_SHRINKAGE * intercepts
        return float(value), gradient
