"""The action of least expected cost."""

from typing import Any

import numpy as np

from .._costs.cached_calls import cache_call
from .._costs.cost import ZERO_ONE
from .._costs.types import CostLike
from .._inputs.arrays import position_dtype
from .._inputs.messages import one_warning
from .._kernels import isa, prediction
from .._kernels.types import Array, Floats
from .proba import read_proba


def conditional_risk(
    proba: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    out: Floats | None = None,
    axis: int | None = None,
    logits: bool = False,
    multilabel: bool = False,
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
        axis, logits, multilabel: As in `decide`. The actions take the place of the classes, or
            with `multilabel` come last.

    >>> minrisk.conditional_risk([[0.75, 0.25]], [[0, 1], [5, 0]]).tolist()
    [[1.25, 0.75]]
    """
    given = read_proba(
        proba, cost, classes, positive, axis=axis, logits=logits, multilabel=multilabel
    )
    return given.run(prediction.RISKS, None, out)


def decide(
    proba: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    indices: bool = False,
    out: Array | None = None,
    axis: int | None = None,
    logits: bool = False,
    multilabel: bool = False,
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
        out: An array to fill, of any integer type that holds the actions. It needs `indices=True`.
        axis: That of the classes, which an array of more than two dimensions needs. The decisions
            have the other axes, and a cost's vectors broadcast to them.
        logits: Whether `proba` holds scores before the softmax, where -inf masks a class. One
            number for two classes is then their log-odds.
        multilabel: Whether each cell is about "yes" in a two-class problem of its own, and gets
            a decision of its own.

    >>> minrisk.decide([[0.75, 0.25]], [[0, 1], [5, 0]], classes=["well", "ill"]).tolist()
    ['ill']
    """
    if out is None and axis is None and not logits and not multilabel:
        if cost is None and classes is None and positive is None:
            result = isa.loops.decide_plain(proba)
            if result is not None:
                return result
        known = ZERO_ONE if cost is None else cost
        result = isa.loops.decide_small(proba, known, classes, positive, indices)
        if result is not None:
            return result
    if out is not None and not indices:
        raise ValueError("out needs indices=True")
    with one_warning() as warnings:
        given = read_proba(
            proba, cost, classes, positive, axis=axis, logits=logits, multilabel=multilabel
        )
    actions = given.costs.actions
    if indices:
        actions = np.arange(len(actions), dtype=position_dtype(out, len(actions)))
    result = given.run(prediction.DECISIONS, actions, out)
    if given.tensor is None and not logits and not warnings:
        cache_call(proba, cost, classes, positive, indices, given.scorer, given.costs)
    return result
