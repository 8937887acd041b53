"""Bayes' theorem on arrays: normalising, and changing or estimating the priors."""

from typing import Any

import numpy as np

from .._costs.cost import as_cost
from .._inputs.arrays import deliver, direct_target, read_number, read_whole_number, view_tensor
from .._inputs.frames import is_series
from .._inputs.messages import show
from .._inputs.options import PriorsLike
from .._inputs.table import Table, read_table
from .._inputs.tensors import Tensor, missing_axis_error, needs_tensor, read_tensor
from .._kernels import isa, prediction
from .._kernels.baseline import Fault
from .._kernels.types import Floats, KernelFault
from .classes import Clues, follow_header
from .prior_estimation import check_priors_explain, likeliest_priors
from .priors import log_of, read_priors, required_priors
from .proba import read_proba


def posterior(
    log_likelihood: Any,
    priors: PriorsLike | None = None,
    *,
    log: bool = False,
    out: Floats | None = None,
    axis: int | None = None,
) -> Floats:
    """P(y|x) from log P(x|y), by Bayes' theorem.

    Args:
        log_likelihood: (rows, classes). -inf is allowed, and a constant added to a row changes
            nothing. A frame's column names are the classes.
        priors: P(y): an array or a mapping. None is uniform.
        log: Whether to return log P(y|x), which stays exact in the tails.
        out: A float64 array of the same shape to fill.
        axis: That of the classes, which an array of more than two dimensions needs.

    >>> minrisk.posterior(np.log([[0.1, 0.5]]), priors=[0.9, 0.1]).round(3).tolist()
    [[0.643, 0.357]]
    """
    if priors is None and out is None and axis is None and not log:
        result = isa.loops.posterior_small(log_likelihood)
        if result is not None:
            return result
    table = _read_scores(log_likelihood, priors, axis)
    n_classes = table.n_columns
    log_priors = np.zeros(n_classes)
    if priors is not None:
        classes = list(range(n_classes))
        if table.names:
            clues = Clues(as_cost(None), priors=[priors])
            classes = follow_header(list(table.names), table.name, clues)
        log_priors = log_of(read_priors(priors, classes))
    shape = table.shape_with(n_classes) if isinstance(table, Tensor) else (table.n_rows, n_classes)
    result = direct_target(out, shape, np.float64, table.arrays())
    if result is None:
        result = np.empty(shape)
    _normalise(
        table, log_priors, log, table.for_kernel(result) if isinstance(table, Tensor) else result
    )
    return deliver(result, out)


def _normalise(table: Table, log_priors: Floats, log: bool, out: Floats) -> None:
    if out.ndim == 2 and prediction.normalise_long_rows(table.data, log_priors, log, out):
        return
    scorer = isa.loops.GivenScores(table.n_columns)
    output = prediction.LOG_PROBA if log else prediction.PROBA
    try:
        prediction.predict(scorer, table.rows_in_place(), log_priors, output, out=out)
    except KernelFault as fault:
        raise _likelihood_error(table, fault) from None


def _read_scores(log_likelihood: Any, priors: Any, axis: int | None) -> Table:
    """Read the scores, but refuse one number a row, which is most often a log-odds."""
    name = "log_likelihood"
    table: Table | None = None
    scores = view_tensor(log_likelihood, name)
    if needs_tensor(scores, axis):
        table = read_tensor(scores, axis, name)
    elif isinstance(scores, np.ndarray) and scores.ndim > 2:
        raise missing_axis_error(name, scores.shape)
    elif not _is_vector(scores):
        table = read_table(scores, name)
    if table is None or (table.n_columns == 1 and priors is None):
        raise ValueError(
            "log_likelihood must be 2-D with a column for each class, but has one number a row. "
            "For the log-odds z of two classes, pass np.column_stack([np.zeros_like(z), z]), or "
            "give z to decide with logits=True. If there is only one class, say so with priors=[1]"
        )
    return table


def _is_vector(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and np.isscalar(value[0])
    return is_series(value) or (
        isinstance(value, np.ndarray) and value.ndim == 1 and not value.dtype.names
    )


def _likelihood_error(table: Table, fault: KernelFault) -> ValueError:
    cell = table.first_cell(lambda block: ~(block < np.inf), fault.row)
    if fault.fault == Fault.IMPOSSIBLE or cell is None:
        return ValueError(
            f"{table.name_row(fault.row)} is impossible: it is -inf for every class whose "
            "prior is above 0"
        )
    return table.cell_error(*cell, "a log-likelihood is a number or -inf")


def shift_priors(
    proba: Any, old: Any, new: Any, *, classes: Any = None, positive: Any = None
) -> Floats:
    """The posteriors that the same likelihoods give under other priors.

    Args:
        proba: (rows, classes), or 1-D for the class `positive`. The result has the same form.
        old: The priors behind `proba`: an array, a mapping or "uniform".
        new: The priors to change to.
        classes, positive: As in `decide`. Priors with labels name the classes too.

    >>> minrisk.shift_priors([[0.5, 0.5]], "uniform", [0.9, 0.1]).round(3).tolist()
    [[0.9, 0.1]]
    """
    given = read_proba(proba, None, classes, positive, priors=[old, new])
    labels = given.costs.classes.tolist()
    given.factors = prior_factors(
        required_priors(old, labels, "old"), required_priors(new, labels, "new"), labels
    )
    return given.as_given()


def prior_factors(old: Floats, new: Floats, classes: list[Any]) -> Floats:
    unknown = (old == 0) & (new > 0)
    if unknown.any():
        raise ValueError(
            f"the old prior of the class {show(classes[np.argmax(unknown)])} is 0, so the "
            "probabilities say nothing about it and it cannot be given a new one"
        )
    log_ratios = log_of(new) - log_of(np.where(old > 0, old, 1))
    return np.asarray(np.exp(log_ratios - log_ratios.max()))


def estimate_priors(
    proba: Any,
    old: Any,
    *,
    classes: Any = None,
    positive: Any = None,
    tol: float = 1e-10,
    max_iter: int = 10_000,
) -> Floats:
    """The class shares of unlabelled rows, by expectation maximisation.

    This assumes that `proba` is calibrated, and that only the priors have changed since training.
    It raises `ValueError` where the rows show that to be false.

    Args:
        proba: (rows, classes), or 1-D for the class `positive`.
        old: The priors behind `proba`: an array, a mapping or "uniform".
        classes, positive: As in `decide`. The result is in the order of the classes.
        tol: Stop when a step moves no prior by more than this.
        max_iter: Give up, with an error, after this many steps.

    >>> proba = [[0.9, 0.1]] * 7 + [[0.1, 0.9]] * 3
    >>> minrisk.estimate_priors(proba, "uniform").round(3).tolist()
    [0.75, 0.25]
    """
    tol, max_iter = read_number(tol, "tol", 0), read_whole_number(max_iter, "max_iter", 1)
    given = read_proba(proba, None, classes, positive, priors=[old])
    labels = given.costs.classes.tolist()
    before = required_priors(old, labels, "old")
    if not given.table.n_rows:
        raise ValueError("proba has no rows")
    mean_proba = given.matrix().mean(axis=0)
    given.factors = prior_factors(before, np.full(len(labels), 1 / len(labels)), labels)
    likelihoods = given.matrix()
    priors = likeliest_priors(likelihoods, before, tol, max_iter)
    check_priors_explain(likelihoods, priors, before, mean_proba, labels)
    return priors
