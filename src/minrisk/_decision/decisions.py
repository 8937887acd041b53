"""The action of least expected cost."""

from typing import Any

import numpy as np

from .._costs.cost import ZERO_ONE, Cost, as_cost
from .._inputs.messages import collecting, warn
from .._kernels import isa, prediction
from .._kernels.types import Array, Floats
from .proba import read_proba


def conditional_risk(
    proba: Any,
    cost: Any = None,
    *,
    classes: Any = None,
    positive: Any = None,
    out: Floats | None = None,
) -> Floats:
    """The expected cost of each action in each row: R(a|x) = Σ P(y|x) C(y, a).

    Args:
        proba: (rows, classes) from any model, or 1-D for the class `positive` of two.
        cost: A `Cost`, or what `Cost` takes. None is 0-1 cost.
        classes: The labels of the columns of `proba`. By default a frame's column names, else
            the cost's classes, else 0, 1, 2 and so on.
        positive: The class of a 1-D `proba`. It may be left out if the cost has a `positive`,
            or the labels are 0/1, -1/1 or False/True.
        out: A float64 array of (rows, actions) to fill.

    >>> minrisk.conditional_risk([[0.75, 0.25]], [[0, 1], [5, 0]]).tolist()
    [[1.25, 0.75]]
    """
    return read_proba(proba, cost, classes, positive).run(prediction.RISKS, None, out)


def decide(
    proba: Any,
    cost: Any = None,
    *,
    classes: Any = None,
    positive: Any = None,
    indices: bool = False,
    out: Array | None = None,
) -> Array:
    """The action of least expected cost in each row. An exact tie goes to the first action.

    Args:
        proba: (rows, classes) from any model, or 1-D for the class `positive` of two.
        cost: A `Cost`, or what `Cost` takes. None is 0-1 cost: the most probable class.
        classes: The labels of the columns of `proba`. By default a frame's column names, else
            the cost's classes, else 0, 1, 2 and so on.
        positive: The class of a 1-D `proba`. It may be left out if the cost has a `positive`,
            or the labels are 0/1, -1/1 or False/True.
        indices: Whether to return the positions of the actions rather than their labels.
        out: An intp array to fill. It needs `indices=True`.

    >>> minrisk.decide([[0.75, 0.25]], [[0, 1], [5, 0]], classes=["well", "ill"]).tolist()
    ['ill']
    """
    if out is None:
        known = ZERO_ONE if cost is None else cost
        result = isa.loops.decide_small(proba, known, classes, positive, indices)
        if result is not None:
            return result
    elif not indices:
        raise ValueError("out needs indices=True")
    with collecting([]) as warnings:
        given = read_proba(proba, cost, classes, positive)
    warn(warnings)
    costs = given.costs
    actions = np.arange(len(costs.actions), dtype=np.intp) if indices else costs.actions
    result = given.run(prediction.DECISIONS, actions, out)
    is_reusable = cost is None or isinstance(cost, Cost)
    if is_reusable and type(proba) is np.ndarray and not (warnings or costs.vectors):
        call = given.scorer, costs.kernel, actions, classes, positive, indices
        as_cost(cost)._precedent = isa.loops.Precedent(*call)
    return result
