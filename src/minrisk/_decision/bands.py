"""For two classes: the range of probability in which each action is best."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._costs.cost import as_cost
from .._costs.table import per_row_error
from .._costs.types import CostLike
from .._inputs.messages import show_all
from .._kernels.types import Floats
from .classes import Clues, name_classes, require_positive

if TYPE_CHECKING:
    from fractions import Fraction


def thresholds(
    cost: CostLike | None, *, classes: Any = None, positive: Any = None
) -> list[tuple[Any, float, float]]:
    """`(action, low, high)` for each action that is best over a band of probability, in order.

    Exactly at a threshold the actions tie, and `decide` takes the one that comes first in the cost.
    An action that an infinite cost allows only at certainty has the band (0, 0) or (1, 1).

    Args:
        cost: One matrix for two classes: a `Cost`, or what `Cost` takes.
        classes: The two labels, if the cost does not give them in sorted order.
        positive: The class of the probability. It may be left out as in `decide`.

    >>> minrisk.thresholds(minrisk.Cost([[0, 1], [3, 0]]).with_action("ask", 0.375))
    [(0, 0.0, 0.125), ('ask', 0.125, 0.625), (1, 0.625, 1.0)]
    """
    clues = Clues(as_cost(cost), classes, positive)
    labels = name_classes(2, clues)
    if len(labels) != 2:
        raise ValueError(f"thresholds needs two classes, but they are {show_all(labels)}")
    costs = clues.cost._on(labels)
    if costs.vectors:
        raise per_row_error("thresholds", "such as one row's; or call decide, which takes these")
    is_second = require_positive(labels, clues, "each threshold") == 1
    matrix = costs.matrix if is_second else costs.matrix[::-1]
    bands = [(a, float(low), float(high)) for a, low, high in exact_bands(matrix)]
    for k, position in ((0, 0), (1, len(bands) + 1)):
        certain = int(np.argmin(matrix[k]))
        if np.isinf(matrix[1 - k, certain]):
            bands.insert(position, (certain, float(k), float(k)))
    actions = costs.actions.tolist()
    return [(actions[a], low, high) for a, low, high in bands]


def exact_bands(matrix: Floats) -> list[tuple[int, Fraction, Fraction]]:
    """The lower envelope of the actions' risks, which are lines in P(class 1), inside (0, 1)."""
    from fractions import Fraction

    lines = {
        a: (Fraction(at_zero), Fraction(at_one) - Fraction(at_zero))
        for a, (at_zero, at_one) in enumerate(matrix.T.tolist())
        if max(at_zero, at_one) < np.inf
    }
    if not lines:
        raise ValueError("cost allows no action where both classes are possible")
    # From the steepest line to the flattest, each takes over where it crosses the last one kept.
    kept: list[tuple[int, Fraction]] = []
    for a in sorted(lines, key=lambda a: (-lines[a][1], lines[a][0])):
        (start, slope), low = lines[a], Fraction(0)
        if kept and slope == lines[kept[-1][0]][1]:
            continue
        while kept:
            last_start, last_slope = lines[kept[-1][0]]
            if (crossing := (start - last_start) / (last_slope - slope)) > kept[-1][1]:
                low = crossing
                break
            kept.pop()
        if low < 1:
            kept.append((a, low))
    highs = [*(low for _, low in kept[1:]), Fraction(1)]
    return [(a, low, high) for (a, low), high in zip(kept, highs, strict=True)]
