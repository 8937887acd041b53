"""Run a scorer over rows, through to the output asked for."""

from functools import partial

import numpy as np

from . import isa
from .baseline import AnyRows, Costs, Output, Pipeline, Prediction, RiskSum, Rows, Scorer
from .threads import map_rows, reduce_rows
from .types import Array, Floats, KernelFault

# Plain integers, since an enum's members are slow to look up and to convert.
LOG_JOINT, LOG_PROBA, PROBA = int(Output.LOG_JOINT), int(Output.LOG_PROBA), int(Output.PROBA)
RISKS, DECISIONS = int(Output.RISKS), int(Output.DECISIONS)


def run_pipeline(
    scorer: Scorer,
    rows: AnyRows,
    pipeline: Pipeline,
    columns: Rows | None,
    output: int,
    actions: Array | None = None,
    out: Array | None = None,
    extra_effort: float = 0,
    refused: Array | None = None,
    promises: Floats | None = None,
) -> tuple[Array, Prediction]:
    """The output for all rows, and the finished job, which knows what was unseen in them.

    `columns` are those that the pipeline's charges read. Decisions are items of `actions`. With
    `refused`, a row that faults after its scores is flagged there, and its output means nothing.
    Beside decisions, `promises` is filled with the risk of each, without any prices.
    """
    labels = None
    if actions is not None and actions.dtype.hasobject:  # which a kernel cannot write
        labels, actions, out = actions, np.arange(len(actions)), None
    if out is None and actions is not None:
        out = (np.empty if refused is None else np.zeros)(rows.n_rows, actions.dtype)
    elif out is None:
        out = np.empty((rows.n_rows, pipeline.n_actions if output == RISKS else pipeline.n_classes))
    job = isa.loops.Prediction(
        scorer, rows, pipeline, columns, output, actions, out, refused, promises
    )
    fault = map_rows(job.run, rows.n_rows, job.row_effort + extra_effort)
    if fault is not None:
        raise KernelFault(*fault)
    return out if labels is None else labels.take(np.asarray(out, np.intp)), job


def predict(
    scorer: Scorer,
    rows: AnyRows,
    log_priors: Floats | None,
    output: int,
    costs: Costs | None = None,
    actions: Array | None = None,
    out: Array | None = None,
    extra_effort: float = 0,
) -> tuple[Array, list[int]]:
    """The output under priors and costs alone, and the columns that held an unseen category."""
    pipeline = isa.loops.Pipeline(scorer.n_classes, log_priors, None, costs)
    result, job = run_pipeline(scorer, rows, pipeline, None, output, actions, out, extra_effort)
    return result, job.unseen_columns()


def from_scores(scores: Floats, output: int, costs: Costs | None = None) -> Array:
    """The output for log joint probabilities, (rows, classes). A decision is a position."""
    given, rows = isa.loops.GivenScores(scores.shape[1]), isa.loops.Rows(scores)
    n_actions = scores.shape[1] if costs is None else costs.n_actions
    positions = np.arange(n_actions) if output == DECISIONS else None
    return predict(given, rows, np.zeros(scores.shape[1]), output, costs, positions)[0]


def screen(
    values: Array, costs: Costs | None, logits: bool, actions: Array, out: Array | None
) -> Array | None:
    """Decisions among many classes by the short cut, or None to leave them to `run_pipeline`."""
    job = isa.loops.Screening(values, costs, logits)
    if not job.applies:
        return None
    n_rows = values.size // values.shape[-1]
    written = np.arange(len(actions)) if actions.dtype.hasobject else actions
    if out is None:
        out = np.empty(n_rows, written.dtype)
    if map_rows(partial(job.run, written, out), n_rows, job.row_effort) is not None:
        return None
    return out if written is actions else actions.take(out)


def normalise_long_rows(scores: Array, log_priors: Floats, log: bool, out: Floats) -> bool:
    """Fill `out` with posteriors, or their logs, by the short cut. False if it does not apply."""
    if not isa.loops.suits_posterior_along(scores):
        return False
    task = partial(isa.loops.posterior_along, scores, log_priors, log, out)
    return map_rows(task, scores.size // len(log_priors), 6 * len(log_priors)) is None


def total_risk(job: RiskSum, n_rows: int) -> float:
    totals, fault = reduce_rows(job.add, lambda: np.zeros(1), 1, n_rows, job.row_effort)
    if fault is not None:
        raise KernelFault(*fault)
    return float(sum(total[0] for total in totals))
