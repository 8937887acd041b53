"""The net benefit of treating where the probability reaches a threshold."""

from typing import Any

import numpy as np

from .._inputs.arrays import finite_array
from .._inputs.messages import one_warning
from .._kernels.types import Floats
from .labelled import Ranked, read_labelled


def net_benefit(
    y_true: Any,
    proba: Any,
    thresholds: Any,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: Any = None,
    sample_weight: Any = None,
) -> Floats:
    """For each threshold t, the share of true positives less t / (1 − t) times that of false ones.

    A row is treated at p ≥ t, as is usual in decision curve analysis.

    Args:
        y_true: The class of each row.
        proba, classes: As in `decide`, for two classes.
        thresholds: Probabilities from 0 to below 1.
        positive: The class that treatment helps. It may be left out as in `decide`.
        priors: Reweigh the rows so that the classes have these shares. `proba` is used as it is.
        sample_weight: What each row counts for.

    >>> minrisk.net_benefit([0, 0, 1, 1], [0.1, 0.3, 0.4, 0.9], [0.2, 0.5]).tolist()
    [0.4375, 0.25]
    """
    thresholds = read_thresholds(thresholds)
    with one_warning():
        rows = read_labelled(
            y_true, proba, classes, positive, priors, sample_weight, about_one="net_benefit"
        )
    return benefit_at(rows.ranked(), thresholds)


def read_thresholds(thresholds: Any) -> Floats:
    values = np.atleast_1d(finite_array(thresholds, "thresholds"))
    if values.ndim != 1:
        raise ValueError(f"thresholds must be 1-D, not of shape {values.shape}")
    bad = values[(values < 0) | (values >= 1)]
    if len(bad):
        raise ValueError(f"thresholds has {bad[0]}, but each is a probability from 0 to below 1")
    return values


def benefit_at(ranked: Ranked, thresholds: Floats) -> Floats:
    false, true = ranked.treated(thresholds, at_a_tie=True)
    return np.asarray(true - thresholds / (1 - thresholds) * false)
