"""Tests of whether probabilities agree with the labels of the same rows."""

from typing import NamedTuple

import numpy as np

from .._inputs.messages import show
from .._kernels.types import Array, Floats

FAR_ERRORS = 4.0  # standard errors between a mean probability and a share
FAR_ODDS = 1.25  # and the least ratio of their odds
BACKWARDS_ERRORS = 3.0
WORTHWHILE_SAVING = 0.05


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


def far_from_shares(proba: Floats, rows: Labelled, classes: Array) -> str | None:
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
    is_far = (high - low > FAR_ERRORS * errors) & (high * (1 - low) > FAR_ODDS * low * (1 - high))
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


def is_worthwhile(before: float, after: float) -> bool:
    """Whether a cost, which may be negative or infinite, fell by enough to matter."""
    return after < before * (1 - WORTHWHILE_SAVING if before > 0 else 1 + WORTHWHILE_SAVING)
