"""How good probabilities are, whatever the cost. The rows' `shares` add up to 1."""

import numpy as np

from .._kernels import cross_fit
from .._kernels.types import Array, Floats
from .rows import JudgedRows

EPSILON = float(np.finfo(np.float64).eps)
PART_ROWS = 2**14  # so that a pass stays in the cache


def scores_of(
    proba: Floats, truth: Array, shares: Floats, positive: int
) -> dict[str, float | None]:
    """The scores of the probabilities, by their names in `Report`."""
    own = proba.ravel().take(np.arange(0, proba.size, proba.shape[1]) + truth)
    log_loss = -_mean(np.log(own.clip(EPSILON, 1 - EPSILON)), shares)
    if proba.shape[1] != 2:
        squares = np.einsum("nk,nk->n", proba, proba) - own**2 + (1 - own) ** 2
        return {"log_loss": log_loss, "brier": _mean(squares, shares)}
    chances, is_positive = np.ascontiguousarray(proba[:, positive]), truth == positive
    with np.errstate(divide="ignore"):
        logits = np.log(chances) - np.log(proba[:, 1 - positive])
    return {
        "log_loss": log_loss,
        "brier": _mean((chances - is_positive) ** 2, shares),
        "auc": area_under_curve(chances, is_positive, shares),
        "calibration_slope": _slope(logits, is_positive, shares),
    }


def corrected_scores(proba: Floats, rows: JudgedRows, positive: int) -> dict[str, float | None]:
    """The same where labels are missing, for the rows that had a chance of one.

    The mean scores are those of doubly robust terms. The AUC and the slope are no means over rows,
    and come from the labelled rows with a weight of 1 / propensity.
    """
    assert rows.labelling is not None
    labelled = rows.labelled()
    scores = scores_of(proba[rows.labelling.is_seen], labelled.truth, labelled.shares(), positive)
    shares = rows.weights() * (rows.labelling.propensity > 0)
    shares /= shares.sum()
    memberships = rows.labelling.memberships(proba, rows.truth)
    losses = -np.einsum("nk,nk->n", memberships, np.log(proba.clip(EPSILON, 1 - EPSILON)))
    squares = 1 + np.einsum("nk,nk->n", proba, proba - 2 * memberships)
    brier = _mean(squares, shares) / (2 if proba.shape[1] == 2 else 1)
    return scores | {"log_loss": max(_mean(losses, shares), 0.0), "brier": max(brier, 0.0)}


def _mean(values: Floats, shares: Floats) -> float:
    return float(np.einsum("n,n->", values, shares))


def area_under_curve(chances: Floats, is_positive: Array, shares: Floats) -> float | None:
    """The chance that a positive row outranks a negative one, with half for a tie."""
    if is_positive.all() or not is_positive.any():
        return None
    # Floats that are not negative sort as their bits do, and that leaves a bit for the class.
    keys = chances.view(np.uint64) << np.uint64(1)
    keys |= is_positive
    if shares.min() == shares.max():
        keys.sort()
    else:
        order = np.argsort(keys)
        keys, shares = keys[order], shares[order]
    return min(cross_fit.share_in_order(keys, shares), 1.0)


def _slope(logits: Floats, is_positive: Array, shares: Floats) -> float | None:
    """The slope of a logistic regression on the logit.

    Rows at exactly 0 or 1 have no logit, and are left out.
    """
    if not (is_finite := np.isfinite(logits)).all():
        logits, is_positive, shares = logits[is_finite], is_positive[is_finite], shares[is_finite]
    fit = _regression(logits, is_positive, shares)
    return None if fit is None else float(fit[1])


def _regression(x: Floats, is_positive: Array, shares: Floats) -> Floats | None:
    """The intercept and the slope by Newton's method, or None where the classes do not overlap."""
    start = _regression(x[::16], is_positive[::16], shares[::16]) if len(x) > 2**15 else None
    if start is None:
        sides = x[is_positive], x[~is_positive]
        if not all(map(len, sides)) or any(a.min() >= b.max() for a, b in (sides, sides[::-1])):
            return None
    centre = _mean(x, shares) / shares.sum()
    fit = np.zeros(2) if start is None else start + np.array([start[1] * centre, 0])
    least, step = np.inf, np.zeros(2)
    for _ in range(200):
        parts = (slice(i, i + PART_ROWS) for i in range(0, len(x), PART_ROWS))
        loss, *sums = np.sum(
            [_derivatives(fit, x[p] - centre, is_positive[p], shares[p]) for p in parts], axis=0
        )
        if loss > least * (1 + 1e-12) or sums[2] * sums[4] <= sums[3] ** 2:
            fit -= (step := step / 2)
            continue
        least, step = loss, np.linalg.solve([sums[2:4], sums[3:5]], sums[:2])
        fit += step
        # What a step leaves is about its square.
        if (np.abs(step) <= (1e-6 if start is None else 1e-4) * (1 + np.abs(fit))).all():
            return np.array([fit[0] - fit[1] * centre, fit[1]])
    return None


def _derivatives(fit: Floats, x: Floats, is_positive: Array, shares: Floats) -> Floats:
    """The loss, two entries of its descent, and three of its curvature."""
    margins = (fit[0] + fit[1] * x) * (signs := 2.0 * is_positive - 1)
    odds = np.exp(-margins.clip(-700))
    rights = 1 / (1 + odds)
    wrongs = odds * rights * shares
    pulls, bends = wrongs * signs, wrongs * rights
    loss = _mean(np.log1p(odds), shares)
    return np.array(
        [loss, pulls.sum(), _mean(pulls, x), bends.sum(), _mean(bends, x), _mean(bends * x, x)]
    )
