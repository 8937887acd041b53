"""Estimate the class shares of unlabelled rows from their probabilities."""

from typing import Any

import numpy as np

from .._inputs.messages import show
from .._kernels.types import Floats

VANISHED = 0.01  # the part of its old prior below which a class is estimated to be gone
PLAINLY_GONE = 0.1  # the part of its old prior below which proba itself says so
STANDARD_ERRORS = 3


def check_priors_explain(
    likelihoods: Floats, priors: Floats, before: Floats, mean_proba: Floats, labels: list[Any]
) -> None:
    """Refuse estimated `priors` that drop a class which the rows do not show to be gone.

    `before` are the old priors, and `mean_proba` the mean probabilities under those.
    """
    evidence = likelihoods @ priors
    for k in np.flatnonzero((priors < VANISHED * before) & (mean_proba > PLAINLY_GONE * before)):
        if not _could_average_one(likelihoods[:, k] / evidence):
            raise ValueError(
                f"no priors explain proba, not even a share of 0 for the class {show(labels[k])}. "
                "So more than the priors has moved, or proba is not calibrated for the priors in "
                "old. Check old, or count the classes in a labelled sample"
            )


def likeliest_priors(likelihoods: Floats, priors: Floats, tol: float, max_iter: int) -> Floats:
    """Maximise the likelihood of the rows by expectation maximisation, from `priors`."""

    def step(start: Floats) -> Floats:
        shares = start * ((1 / (likelihoods @ start)) @ likelihoods)
        return np.asarray(shares / shares.sum())

    def fit(shares: Floats) -> float:
        return float(np.log(likelihoods @ shares).sum())

    for _ in range(max_iter):
        once = step(priors)
        if np.abs(once - priors).max() <= tol:
            return once
        twice = step(once)
        leap = step(_extrapolated(priors, once, twice))
        priors = leap if fit(leap) >= fit(twice) else twice
    raise ValueError(
        f"estimate_priors did not converge in {max_iter} steps, as when proba barely tells the "
        "classes apart. Raise max_iter"
    )


def _extrapolated(start: Floats, once: Floats, twice: Floats) -> Floats:
    """Where many more steps would lead (Varadhan and Roland's SQUAREM), short of any share of 0."""
    velocity, bend = once - start, twice - 2 * once + start
    length = float(np.linalg.norm(velocity)) / max(float(np.linalg.norm(bend)), 1e-30)
    while length > 1:
        ahead = start + 2 * length * velocity + length**2 * bend
        if (ahead >= start / 10).all():
            return ahead
        length /= 2
    return twice


def _could_average_one(ratios: Floats) -> bool:
    """Whether an absent class's likelihood ratios could have a mean of 1, as they then must.

    Much of that mean may lie in a tail that the rows rarely reach, so a log-normal tail counts too.
    """
    n_rows = len(ratios)
    error = ratios.std() / np.sqrt(n_rows) + 2 * max(ratios.max(), 1) / n_rows
    if ratios.mean() + STANDARD_ERRORS * error >= 1:
        return True
    centre, upper = np.quantile(np.log(ratios.clip(1e-300)), [0.5, 0.97725])
    variance = ((upper - centre) / 2) ** 2
    log_error = np.sqrt((2 * variance + 2 * variance**2) / n_rows)
    return bool(variance > 1 and centre + variance / 2 + STANDARD_ERRORS * log_error >= 0)
