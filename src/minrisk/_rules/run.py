"""Run a rule on a batch of rows."""

from typing import Any

import numpy as np

from .._costs.table import no_action_error
from .._decision.priors import log_of
from .._inputs.arrays import deliver, direct_target
from .._inputs.categories import find_categories, positions_in
from .._inputs.messages import one_warning, show_all, warn
from .._inputs.picking import Picker
from .._inputs.table import Table
from .._kernels import isa, prediction
from .._kernels.baseline import ArrayCall, Fault, Rows
from .._kernels.prediction import DECISIONS, LOG_JOINT, LOG_PROBA, PROBA, RISKS
from .._kernels.types import Array, Floats, KernelFault
from .._limits.limit import Parity, groups_of, sizes_of
from .cell_answers import answer_by_cell
from .rule import Rule
from .scoring import Scoring
from .sources import SourceRows

COST_FAULTS = (Fault.BAD_COST, Fault.NO_ACTION)
MANY_ROWS = 10_000  # fewer would not repay the look for a short cut


def run(
    rule: Rule,
    X: Any,
    output: int,
    out: Array | None = None,
    *,
    given: SourceRows | None = None,
    positions: bool = False,
) -> Array:
    """One of the outputs of `prediction` for each row of `X`. Risks include the rule's prices.

    Args:
        out: A float64 array for probabilities or risks.
        given: What `read_source` gave for this `X`, which spares asking the source again.
        positions: Whether decisions are the positions of the actions, and not their labels.
    """
    if type(X) is np.ndarray and out is None and not positions:
        call = _array_call(rule, X)
        if call is not None and (result := call.run(X, output)) is not None:
            return result
    with one_warning():
        X = rule.inputs.read(X)
        if given is None:
            given = rule.source.read(X, rule.inputs)
        has_no_scores = rule.source.log_priors is None or rule.calibration is not None
        if output == LOG_PROBA and has_no_scores:
            direct_target(out, (given.rows.n_rows, len(rule.classes)), np.float64, [])
            return deliver(log_of(_run_kernel(rule, X, given, PROBA, None, False)), out)
        return _run_kernel(rule, X, given, output, out, positions)


def read_source(rule: Rule, X: Any) -> SourceRows:
    """The source's part of `X`, for several calls of `run` with rules on the same source."""
    return rule.source.read(rule.inputs.read(X), rule.inputs)


def log_joint(scoring: Scoring, table: Table, log_priors: Floats) -> Floats:
    """log P(x|y) + log P(y) for each row and class."""
    with one_warning():
        given = scoring.read(table, for_densities=True)
        while True:
            try:
                logs, unseen = prediction.predict(
                    given.scorer, given.rows, log_priors, LOG_JOINT, extra_effort=given.extra_effort
                )
                break
            except KernelFault as fault:
                failure = fault
            given = scoring.recover(given, failure)
        scoring.warn_of_unseen(table, unseen)
        if scoring.shared is not None:
            logs += log_joint(scoring.shared, table, np.zeros(1))
    return logs


def _run_kernel(
    rule: Rule, X: Any, given: SourceRows, output: int, out: Array | None, positions: bool
) -> Array:
    n_rows, columns, actions, target = given.rows.n_rows, None, None, None
    if out is None and n_rows >= MANY_ROWS:
        answers = answer_by_cell(rule, given, output, positions)
        if answers is not None:
            return answers
    if output >= RISKS:
        rule.costs.without_expressions().check_rows(n_rows)
        columns = _charge_columns(rule, X)
    if output == DECISIONS:
        actions = np.arange(len(rule.actions)) if positions else rule.actions
    if out is not None:
        width = len(rule.actions if output == RISKS else rule.classes)
        target = direct_target(out, (n_rows, width), np.float64, given.table.arrays())
    while True:
        try:
            result, job = prediction.run_pipeline(
                given.scorer,
                given.rows,
                rule.pipeline,
                columns,
                output,
                actions,
                target,
                given.extra_effort,
            )
            break
        except KernelFault as fault:
            failure = fault  # handled below, so that the user's error does not mention it
        if failure.fault in COST_FAULTS:
            raise _cost_error(rule, X, failure)
        given = rule.source.recover(given, failure)
    if unseen := job.unseen_columns():
        rule.source.warn_of_unseen(given, unseen)
    if job.has_new_group:
        _warn_of_new_groups(rule, rule.inputs.picker(X))
    return deliver(result, out)


def _array_call(rule: Rule, X: Array) -> ArrayCall | None:
    """The kernels' short cut for a small array as wide as `X`, which leaves them every fault."""
    if X.ndim != 2 or X.dtype.kind != "f" or not X.size:
        return None
    n_columns = X.shape[1]
    if n_columns not in rule.array_calls:
        rule.array_calls[n_columns] = _plan_array_call(rule, X[:0])
    return rule.array_calls[n_columns]


def _plan_array_call(rule: Rule, no_rows: Array) -> ArrayCall | None:
    """An array that the general path would refuse gets that error here."""
    found = rule.source.array_scorer()
    reads_text = any(reader.positions is not None for reader in rule.group_readers.values())
    if found is None or reads_text or rule.costs.has_arrays:
        return None
    (scorer, order), X = found, rule.inputs.read(no_rows)
    rule.source.read(X, rule.inputs)
    positions = rule.inputs.source_positions(X)
    try:
        charged = list(map(rule.inputs.picker(X).find, rule.charge_keys))
    except ValueError:  # probabilities need no such column
        return None
    source = [positions[place] for place in order]
    return isa.loops.ArrayCall(scorer, rule.pipeline, source, charged, rule.actions)


def _charge_columns(rule: Rule, X: Any) -> Rows | None:
    """The values of `rule.charge_keys`, unchecked, with a group of text as its code."""
    if not rule.charge_keys:
        return None
    picker, columns = rule.inputs.picker(X), []
    for key in rule.charge_keys:
        j, reader = picker.find(key), rule.group_readers.get(key)
        if reader is None or reader.positions is None:
            columns.append(picker.unchecked_numbers(j))
            continue
        column = picker.column(j)
        if (column.content == "text") != (reader.points.dtype == object) and not column.is_empty():
            raise ValueError(
                f"{picker.place(j)} holds {column.describe()}, unlike its groups "
                + show_all(reader.points)
            )
        columns.append(positions_in(column, reader.positions)[0])
    return isa.loops.Rows(columns)


def _cost_error(rule: Rule, X: Any, fault: KernelFault) -> ValueError:
    if fault.fault == Fault.BAD_COST and rule.charge_keys:
        picker = rule.inputs.picker(X)
        rule.costs.bind(picker)  # each of these raises if it is the cause, and names the cell
        for limit in (price.limit for price in rule.prices):
            sizes_of(limit, picker)
            if limit.per is not None:
                groups_of(picker, picker.find(limit.per))
    if fault.fault == Fault.NO_ACTION and rule.bans:
        return ValueError(
            f"the limits cannot all hold: the cost and {' and '.join(map(repr, rule.bans))} leave "
            f"row {fault.row} no action. Loosen a limit, or add an action that has none"
        )
    return rule.costs.without_expressions().error(fault) or no_action_error(fault.row)


def _warn_of_new_groups(rule: Rule, X: Picker) -> None:
    for price in rule.prices:
        if price.limit.per is None:
            continue
        j = X.find(price.limit.per)
        codes, groups = groups_of(X, j)
        known = rule.group_readers[price.limit.per].points
        is_new = np.isnan(price.amounts[find_categories(groups, known)])
        new = groups[is_new].tolist() + ([None] if codes.min() < 0 else [])
        if new:
            charged = "no price" if isinstance(price.limit, Parity) else "the highest price"
            warn(
                f"{X.place(j)} has groups that are new or missing: {show_all(new, 5)}. They get "
                f"{charged} of {price.limit!r}, but the limit is not kept there"
            )
