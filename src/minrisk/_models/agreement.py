"""Tests of whether probabilities agree with the labels of the same rows."""

from typing import NamedTuple

import numpy as np

from .._inputs.messages import show
from .._kernels.types import Array, Floats

BACKWARDS_ERRORS = 3.0
WORTHWHILE_SAVING = 0.05


class Margin(NamedTuple):
    """How far a mean probability must be from a share: in standard errors, and as an odds ratio."""

    errors: float
    odds: float


CLEAR = Margin(errors=4, odds=1.25)
GROSS = Margin(errors=4, odds=2)
IF_WEIGHTED = Margin(errors=1, odds=1.25)  # class weights in training are evidence in themselves


class Labelled(NamedTuple):
    """Each row's class and weight. `repeats` is how many observations share that weight."""

    truth: Array
    weights: Floats
    repeats: Floats

    def squares(self) -> Floats:
        """The sum of the squared weights of each row's observations."""
        return self.weights**2 / np.where(self.repeats > 0, self.repeats, 1)

    def shares(self, n_classes: int) -> Floats:
        totals = np.bincount(self.truth, self.weights, n_classes)
        return np.asarray(totals / totals.sum())


def far_from_shares(
    proba: Floats, rows: Labelled, classes: Array, margin: Margin = CLEAR
) -> str | None:
    """In words, a class whose mean probability is clearly far from its share, if there is one."""
    total, squares, n_classes = rows.weights.sum(), rows.squares(), len(classes)
    means, shares = rows.weights @ proba / total, rows.shares(n_classes)
    own = proba[np.arange(len(proba)), rows.truth]
    second_moments = np.einsum("n,nk,nk->k", squares, proba, proba)
    # The variance that the probabilities promise, or that of the residuals if it is greater.
    promised = squares @ proba - second_moments
    seen = second_moments + np.bincount(rows.truth, squares * (1 - 2 * own), n_classes)
    errors = np.sqrt(np.maximum(promised, seen).clip(0)) / total
    high, low = np.maximum(means, shares), np.minimum(means, shares)
    odds_differ = high * (1 - low) > margin.odds * low * (1 - high)
    is_far = (high - low > margin.errors * errors) & odds_differ
    if not is_far.any():
        return None
    k = int(np.argmax(np.where(is_far, means - shares, -np.inf)))
    return (
        f"gives the class {show(classes[k])} a mean probability of {means[k]:.3g}, where its share "
        f"of the rows is {shares[k]:.3g}"
    )


def backwards_class(proba: Floats, rows: Labelled) -> int | None:
    """A class that is clearly rarer where its probability is higher, if there is one."""
    n_classes, squares = proba.shape[1], rows.squares()
    centred = proba - rows.weights @ proba / rows.weights.sum()
    own, shares = centred[np.arange(len(proba)), rows.truth], rows.shares(n_classes)
    covariances = np.bincount(rows.truth, rows.weights * own, n_classes)
    # As they would be if the probabilities said nothing of the class.
    variances = shares * (1 - shares) * np.einsum("n,nk,nk->k", squares, centred, centred)
    is_backwards = covariances < -BACKWARDS_ERRORS * np.sqrt(variances) - 1e-9 * rows.weights.sum()
    return int(np.argmax(is_backwards)) if is_backwards.any() else None


def log_loss(proba: Floats, rows: Labelled) -> float:
    own = proba[np.arange(len(proba)), rows.truth]
    return float(np.average(-np.log(np.maximum(own, 1e-300)), weights=rows.weights))


def is_worthwhile(before: float, after: float) -> bool:
    """Whether a cost, which may be negative or infinite, fell by enough to matter."""
    return after < before * (1 - WORTHWHILE_SAVING if before > 0 else 1 + WORTHWHILE_SAVING)
