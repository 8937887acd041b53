"""The risk of a rule: as realised on labelled rows, or as expected under given probabilities."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._costs.cost import Cost, as_cost, cost_for_call
from .._costs.forms import Binary, Matrix, WithAction, map_cells
from .._costs.reading import check_cell
from .._costs.table import CostTable
from .._costs.types import CostLike
from .._inputs.alignment import check_aligned
from .._inputs.arrays import read_weights, real_array, view_tensor
from .._inputs.frames import is_frame
from .._inputs.labels import (
    Target,
    label_array,
    positions_of,
    read_decisions,
    read_label_list,
    read_target,
    renumber,
    sorted_union,
)
from .._inputs.messages import show
from .._inputs.options import PriorsLike
from .._inputs.tensors import read_decision_tensor, read_label_tensor, read_tensor_weights
from .._kernels.statistics import condense
from .._kernels.types import Array, KernelFault
from .classes import check_label_order, plain_arrays
from .coding import check_same_coding
from .priors import plain_priors, read_priors
from .proba import Proba, broadcast_costs, flatten_costs, read_proba

BEST = object()  # in place of decisions
FEW_LABELS = 16


def risk(
    y_true: Any,
    decisions: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    priors: PriorsLike | None = None,
    sample_weight: Any = None,
) -> float:
    """The mean cost that the decisions had on labelled rows.

    Args:
        y_true: The class of each row, in an array of any shape.
        decisions: The action taken in each row, in the same shape. The weights and a cost's
            vectors broadcast to it.
        cost: A `Cost`, or what `Cost` takes. None is 0-1 cost: the error rate.
        classes: The order of plain arrays in `cost` and `priors`. By default the sorted classes
            of the cost, else of `y_true` and the decisions.
        priors: Reweigh the rows so that the classes have these shares.
        sample_weight: What each row counts for. A row of weight 0 may hold anything.

    >>> minrisk.risk([0, 0, 1, 1], [0, 1, 0, 1], [[0, 1], [5, 0]])
    1.5
    """
    return model_risk(y_true, decisions, as_cost(cost), None, classes, priors, sample_weight)


def model_risk(
    y_true: Any,
    decisions: Any,
    cost: Cost,
    trained: Array | None,
    classes: Any,
    priors: Any,
    sample_weight: Any,
) -> float:
    """`risk`, for the decisions of a model that was `trained` on these classes, if known."""
    check_aligned(y_true=y_true, decisions=decisions, sample_weight=sample_weight, cost=cost)
    frame = y_true if is_frame(y_true) else None
    labels = read_label_tensor(y_true, "y_true")
    cost = _without_absent_cells(cost, sample_weight, labels is not None)
    if labels is not None:
        y_true, decisions = (
            labels.ravel(),
            read_decision_tensor(decisions, labels.shape, "y_true", frame).ravel(),
        )
        weights = read_tensor_weights(sample_weight, labels.shape, frame)
        sample_weight = None if weights is None else weights.ravel()
    n_rows = y_true.size if type(y_true) is np.ndarray else 0
    if _are_whole(y_true, n_rows) and _are_whole(decisions, n_rows) and not cost._is_per_row([]):
        weights = read_weights(sample_weight, n_rows)
        check_has_weight(weights, n_rows)
        with suppress(KernelFault):  # one pass finds the labels and counts them, if they are small
            y_true, decisions, sample_weight = condense(
                y_true, decisions, weights, *[FEW_LABELS] * 2
            )
    target = read_target(y_true, sample_weight, None, "y_true")
    check_has_weight(target.weights, len(target.codes))
    codes, taken = read_decisions(decisions, len(target.codes), "decisions", target.weights)
    costs = _lay_out(cost, target, taken, classes, priors, trained)
    if labels is not None:
        costs = flatten_costs(broadcast_costs(cost, costs, labels.shape, frame))
    truth, weights = place_classes(target, costs, priors)
    actions = renumber(codes, positions_of(taken, costs.actions.tolist(), "decisions", "actions"))
    return costs.mean_paid(truth, actions, weights)


def _without_absent_cells(cost: Cost, sample_weight: Any, is_tensor: bool) -> Cost:
    """The cost, with 0 for each NaN or -inf that its vectors have in a row of weight 0."""
    if sample_weight is None or all(_is_number(cell) for cell, _ in cost._unchecked):
        return cost
    is_absent = real_array(sample_weight, "sample_weight") == 0
    is_absent = is_absent if is_tensor else is_absent.ravel()

    def blank(cell: Any) -> Any:
        if not isinstance(cell, np.ndarray):
            return cell
        if not _is_number(cell):
            with suppress(ValueError):  # if the shapes do not fit, the next line refuses the cell
                cell = np.where(is_absent, 0, cell)
        check_cell(cell, "cost")
        return cell

    blanked = cost._of(*(map_cells(step, blank) for step in cost._written))
    blanked._is_bound = cost._is_bound
    return blanked._indexed_like([cost])


def _is_number(cells: Array) -> bool:
    """Whether none is NaN or -inf."""
    return not cells.size or bool(cells.min() > -np.inf)


def costs_for_labels(
    cost: Cost, target: Target, decisions: Any, classes: Any, priors: Any
) -> CostTable:
    """Laid out as `risk` would, where no probabilities name the classes."""
    taken: list[Any] = []
    if classes is None:
        _, taken = read_decisions(decisions, len(target.codes), "decisions", target.weights)
    return _lay_out(cost, target, taken, classes, priors, None)


def _lay_out(
    cost: Cost, target: Target, taken: list[Any], classes: Any, priors: Any, trained: Array | None
) -> CostTable:
    if classes is None:
        costs = cost._on(_infer_classes(cost, target.classes, taken, priors, trained))
    else:
        costs = cost._on(read_label_list(classes, "classes"))
    if classes is None or trained is not None:
        check_label_order(costs.classes, target.declared, plain_arrays(cost, priors))
    return costs


def _infer_classes(
    cost: Cost, observed: Array, taken: list[Any], priors: Any, trained: Array | None
) -> Array:
    if cost._named is not None:
        with suppress(TypeError):
            return np.sort(cost._named)
        return cost._named
    parts = cost._steps
    extra = [part.name for part in parts if isinstance(part, WithAction)]
    own_actions = any(
        getattr(part, "actions", None)
        or (isinstance(part, Matrix) and len(set(part.matrix.shape)) > 1)
        for part in parts
    )
    others = [] if own_actions else [action for action in taken if action not in extra]
    for action in others:
        if isinstance(action, float) and not action.is_integer():
            raise ValueError(
                f"decisions has {action}, which is not a label; call decide on probabilities"
            )
    decided = others if trained is None else trained.tolist()
    by_class = plain_priors(priors)
    others = [*others, *decided, *(by_class if isinstance(by_class, dict) else ())]
    if any(isinstance(part, Binary) for part in parts) and len({*observed.tolist(), *others}) == 1:
        lone = observed.tolist()[0]
        if cost._positive not in (None, lone):
            others.append(cost._positive)
        elif cost._positive is not None and priors is None:  # the other class needs no real name
            return label_array([lone, f"not {lone}"])
        elif lone in (-1, 0, 1):
            others.append(type(lone)(lone != 1))
    classes, n_rows = observed, cost._n_plain_rows()
    if others:
        classes = sorted_union(observed, label_array(others), "y_true with decisions")
    if not isinstance(by_class, dict):
        check_same_coding(observed.tolist(), decided, n_rows)
    if n_rows and classes.dtype.kind in "iuf" and set(classes.tolist()) < set(range(n_rows)):
        return np.arange(n_rows)  # the labels number the rows, and this sample lacks a class
    return classes


def place_classes(target: Target, costs: CostTable, priors: Any) -> tuple[Array, Array | None]:
    """Each row's position among the cost's classes, and its weight once priors are applied."""
    classes = costs.classes.tolist()
    try:
        places = positions_of(target.classes.tolist(), classes, "y_true", "classes")
    except ValueError as error:
        raise ValueError(f"{error}. Name the classes in classes=") from None
    truth = renumber(target.codes, places)
    if priors is None:
        return truth, target.weights
    shares = read_priors(priors, classes)
    absent = set(np.flatnonzero(shares).tolist()) - set(places)
    if absent:
        k = min(absent)
        raise ValueError(
            f"priors gives the class {show(classes[k])} a share of {shares[k]:.6g}, but y_true "
            "has no row of it"
        )
    factors = (shares[places] / target.class_weights).take(target.codes)
    return truth, factors if target.weights is None else factors * target.weights


def check_has_weight(weights: Array | None, n_rows: int) -> None:
    if n_rows == 0:
        raise ValueError("there are no rows to take a risk over")
    if weights is not None and not weights.any():
        raise ValueError("sample_weight is zero for every row")


def place_actions(
    decisions: Any,
    costs: CostTable,
    n_rows: int,
    name: str = "decisions",
    weights: Array | None = None,
) -> Array:
    codes, taken = read_decisions(decisions, n_rows, name, weights)
    return renumber(codes, positions_of(taken, costs.actions.tolist(), name, "actions"))


def _mean_risk(given: Proba, decisions: Any, sample_weight: Any, less_least: bool = False) -> float:
    n_rows, actions, tensor = given.table.n_rows, given.costs.actions, given.tensor
    if tensor is None:
        weights = read_weights(sample_weight, n_rows)
    else:
        weights = read_tensor_weights(sample_weight, tensor.shape, tensor.frame)
    check_has_weight(weights, n_rows)
    if decisions is BEST:
        return given.mean_risk(None, weights)
    if tensor is None:
        decisions = view_tensor(decisions, "decisions")
        are_whole = _are_whole(decisions, n_rows)
    else:
        decisions = read_decision_tensor(decisions, tensor.shape, "proba", tensor.frame)
        are_whole = type(decisions) is np.ndarray and decisions.dtype.kind in "iub"
    if are_whole and actions.tolist() == list(range(len(actions))):
        with suppress(IndexError):  # they are their own positions, unless one is unknown
            return given.mean_risk(decisions, weights, less_least)
    if tensor is not None:
        decisions, weights = decisions.ravel(), None if weights is None else weights.ravel()
    taken = place_actions(decisions, given.costs, n_rows, weights=weights)
    return given.mean_risk(taken, weights, less_least)


def _are_whole(labels: Any, n_rows: int) -> bool:
    return type(labels) is np.ndarray and labels.shape == (n_rows,) and labels.dtype.kind in "iub"


def expected_risk(
    proba: Any,
    decisions: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    axis: int | None = None,
    logits: bool = False,
    multilabel: bool = False,
) -> float:
    """R(h): the mean over rows of the expected cost of the decisions.

    It is exact only when `proba` is the true posterior. `evaluate` checks that on labelled rows.

    Args:
        proba, cost, classes, positive, axis, logits, multilabel: As in `decide`.
        decisions: The action taken in each row.
        sample_weight: What each row counts for, such as P(x). A row of weight 0 may hold anything.

    >>> minrisk.expected_risk([[0.75, 0.25]], [0], [[0, 1], [5, 0]])
    1.25
    """
    cost = _without_absent_cells(cost_for_call(cost), sample_weight, axis is not None or multilabel)
    check_aligned(proba=proba, decisions=decisions, sample_weight=sample_weight, cost=cost)
    given = read_proba(
        proba, cost, classes, positive, axis=axis, logits=logits, multilabel=multilabel
    )
    return _mean_risk(given, decisions, sample_weight)


def bayes_risk(
    proba: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    axis: int | None = None,
    logits: bool = False,
    multilabel: bool = False,
) -> float:
    """R*: the mean over rows of the least expected cost, which no rule can beat.

    It is exact only when `proba` is the true posterior. `evaluate` checks that on labelled rows.

    Args:
        proba, cost, classes, positive, axis, logits, multilabel: As in `decide`.
        sample_weight: What each row counts for, such as P(x). A row of weight 0 may hold anything.

    >>> minrisk.bayes_risk([[0.75, 0.25]], [[0, 1], [5, 0]])
    0.75
    """
    cost = _without_absent_cells(cost_for_call(cost), sample_weight, axis is not None or multilabel)
    check_aligned(proba=proba, sample_weight=sample_weight, cost=cost)
    given = read_proba(
        proba, cost, classes, positive, axis=axis, logits=logits, multilabel=multilabel
    )
    return _mean_risk(given, BEST, sample_weight)


def excess_risk(
    proba: Any,
    decisions: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    sample_weight: Any = None,
    axis: int | None = None,
    logits: bool = False,
    multilabel: bool = False,
) -> float:
    """R(h) − R*: how much more the decisions are expected to cost than the best ones.

    It is exact only when `proba` is the true posterior. `evaluate` checks that on labelled rows.

    Args:
        proba, cost, classes, positive, axis, logits, multilabel: As in `decide`.
        decisions: The action taken in each row.
        sample_weight: What each row counts for, such as P(x). A row of weight 0 may hold anything.

    >>> minrisk.excess_risk([[0.75, 0.25]], [0], [[0, 1], [5, 0]])
    0.5
    """
    cost = _without_absent_cells(cost_for_call(cost), sample_weight, axis is not None or multilabel)
    check_aligned(proba=proba, decisions=decisions, sample_weight=sample_weight, cost=cost)
    given = read_proba(
        proba, cost, classes, positive, axis=axis, logits=logits, multilabel=multilabel
    )
    return _mean_risk(given, decisions, sample_weight, less_least=True)
