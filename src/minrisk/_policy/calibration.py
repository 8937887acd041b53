"""Repair probabilities on labelled rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .._steps import Calibration, Isotonic, Logistic
from .._storage.checks import stored_floats
from .logistic import fit_logistic

OWN_SHARE = 1e-4  # of the input in an isotonic output, so that level stretches keep their order


def fit_isotonic(proba: Floats, truth: Array, weights: Floats) -> Isotonic:
    """The corners of a rising line, from the second class's probability to its rate."""
    with IMPORT_LOCK:
        from scipy.optimize import isotonic_regression

    levels, ranks = np.unique(proba[:, 1].clip(0, 1), return_inverse=True)
    totals = np.bincount(ranks, weights)
    fit = isotonic_regression(np.bincount(ranks, weights * truth) / totals, weights=totals)
    corners = np.union1d(fit.blocks[:-1], fit.blocks[1:] - 1)
    x, least = np.union1d(levels[corners], [0, 1]), 1 / (totals.sum() + 2)
    rates = fit.x[corners][(levels[corners].searchsorted(x, "right") - 1).clip(0)]
    return Isotonic(x, (1 - OWN_SHARE) * rates.clip(least, 1 - least) + OWN_SHARE * x)


METHODS: dict[str, Callable[[Floats, Array, Floats], Calibration]] = {
    "logistic": fit_logistic,
    "isotonic": fit_isotonic,
}


def stored_calibration(method: str, parts: Any, n_classes: int) -> Calibration:
    if method == "logistic":
        slopes, intercepts, floors = parts
        slopes, intercepts, floors = (
            stored_floats(part, "calibration", (n_classes,))
            for part in (slopes, intercepts, floors)
        )
        if floors.min() <= 0 or floors.max() >= 1 or np.abs([slopes, intercepts]).max() > 1e100:
            raise ValueError("its calibration is out of range")
        return Logistic(slopes, intercepts, floors)
    x, y = (stored_floats(part, "calibration", (len(parts[0]),), True) for part in parts)
    if n_classes != 2 or len(x) < 2 or (np.diff(x) <= 0).any() or y.max() > 1:
        raise ValueError("its calibration is out of range")
    return Isotonic(x, y)
