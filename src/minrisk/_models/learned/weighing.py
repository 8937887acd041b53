"""How many independent observations some weighted rows are worth."""

import numpy as np

from ..._inputs.weights import RowWeights
from ..._kernels.types import Array, Floats

USUAL_SHARE, GIANT = 0.9, 1.5  # a giant has so many times the rows that most customers stay within
MOST_REPEATS = 2.0**40
DIGITS = 24  # binary ones: weights in other units differ only beyond these


def varies_within_a_class(importance: Floats, classes: Array) -> bool:
    one_of_each = np.zeros(int(classes.max()) + 1)
    one_of_each[classes] = importance
    return bool((importance != one_of_each[classes]).any())


def in_observations(
    weights: RowWeights | None, classes: Array, customers: Array | None = None, likeness: float = 0
) -> Floats | None:
    """Weights that sum, in each class, to the independent rows that are as precise, or None for 1.

    This is Kish's rule, for rows of one customer that have the correlation `likeness`. Tables hold
    P(x|y) up to a factor, so each class can have a scale of its own.
    """
    if weights is None:
        return None
    largest = np.zeros(int(classes.max()) + 1)
    np.maximum.at(largest, classes, weights.importance)
    fractions, exponents = np.frexp(weights.importance / largest[classes])
    importance = np.ldexp(np.round(fractions * 2**DIGITS), exponents - DIGITS)
    totals = importance * weights.repeats
    if customers is not None:  # more than this changes nothing, and its square could overflow
        totals /= max(totals.max() / MOST_REPEATS, 1)
    variances = np.bincount(classes, totals * importance)
    if customers is not None:
        _, cells = np.unique(customers * len(largest) + classes, return_inverse=True)
        shared = np.bincount(classes, totals * np.bincount(cells, totals)[cells])
        variances = (1 - likeness) * variances + likeness * shared
    totals *= (np.bincount(classes, totals) / variances)[classes]
    return None if (totals == 1).all() else totals


def without_giants(
    weights: RowWeights | None, classes: Array, customers: Array, likeness: float
) -> RowWeights:
    """Let a customer with far more rows than others of the class weigh no more than they are worth.

    The rest keep their weight, since the number of a customer's rows may depend on the class.
    """
    importance, repeats = weights or (np.ones(len(classes)), np.ones(len(classes)))
    sizes = np.bincount(customers, repeats)
    class_of = np.zeros(len(sizes), np.intp)
    np.maximum.at(class_of, customers, classes)
    capped = sizes.copy()
    for k in np.unique(class_of):
        own = sizes[class_of == k]
        capped[class_of == k] = np.minimum(own, GIANT * np.quantile(own, USUAL_SHARE))
    kept = (1 - likeness + likeness * capped) / (1 - likeness + likeness * sizes)
    return RowWeights(importance * kept[customers], repeats)
