"""Run a rule on a batch of rows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import no_action_error
from .._costs.values import check_kind, codes_in
from .._decision.priors import log_of
from .._inputs.arrays import deliver, direct_target
from .._inputs.categories import find_categories, positions_in
from .._inputs.messages import collecting, one_warning, show_all
from .._inputs.picking import Picker
from .._inputs.table import Table
from .._kernels import isa, prediction
from .._kernels.baseline import ArrayCall, Fault, Rows
from .._kernels.prediction import DECISIONS, LOG_JOINT, LOG_PROBA, PROBA, RISKS
from .._kernels.types import Array, Floats, KernelFault, with_recovery
from .._limits.limit import groups_of, sizes_of, warn_of_new_groups
from .cell_answers import answer_by_cell
from .rule import Rule
from .scoring import Scoring
from .sources import SourceRows

COST_FAULTS = (Fault.BAD_COST, Fault.NO_ACTION)
MANY_ROWS = 10_000  # fewer would not repay the look for a short cut


class Answers(NamedTuple):
    """An output, which means nothing in the rows that are flagged in `refused`."""

    values: Array
    refused: Array | None = None


def run(
    rule: Rule,
    X: Any,
    output: int,
    out: Array | None = None,
    *,
    given: SourceRows | None = None,
    positions: bool = False,
    marks_refused: bool = False,
) -> Array:
    """One of the outputs of `prediction` for each row of `X`. Risks include the rule's prices.

    Args:
        out: A float64 array for probabilities or risks.
        given: What `read_source` gave for this `X`, which spares asking the source again.
        positions: Whether decisions are the positions of the actions, and not their labels.
        marks_refused: Whether a row that gets the rule's fallback has NaN for its probabilities
            and risks. Otherwise it has the other rows' mean probabilities, and an infinite risk
            for every action but the fallback, so that limits and reports can count it.
    """
    if type(X) is np.ndarray and out is None and not positions:
        call = _array_call(rule, X)
        if call is not None and (result := call.run(X, output)) is not None:
            return result
    with one_warning():
        X = rule.inputs.read(X)
        if given is None:
            given = read_source(rule, X)
        is_adjusted = rule.calibration is not None or rule.shift is not None
        if output == LOG_PROBA and (is_adjusted or rule.source.log_priors is None):
            direct_target(out, (given.rows.n_rows, len(rule.classes)), np.float64, [])
            proba = run(rule, X, PROBA, given=given, marks_refused=marks_refused)
            return deliver(log_of(proba), out)
        values, refused = _run_kernel(rule, X, given, output, out, positions)
        if refused is not None and refused.any():
            if output == DECISIONS:
                values[refused] = rule.fallback if positions else rule.actions[rule.fallback]
            elif marks_refused:
                values[refused] = np.nan
            else:
                values[refused] = _estimates(rule, X, given, output, Answers(values, refused))
        return deliver(values, out)


def decide_with_promises(rule: Rule, X: Any, given: SourceRows) -> tuple[Array, Floats]:
    """The position of each row's action, and its risk without prices, in one pass.

    A row that gets the rule's fallback has NaN for its risk. `X` is as `rule.inputs` has read it.
    """
    promises = np.empty(given.rows.n_rows)
    choices, refused = _run_kernel(rule, X, given, DECISIONS, None, True, promises)
    if refused is not None:
        choices[refused], promises[refused] = rule.fallback, np.nan
    return choices, promises


def read_source(rule: Rule, X: Any) -> SourceRows:
    """The source's part of `X`, for several calls of `run` with rules on the same source."""
    read = rule.source.read if rule.fallback is None else rule.source.read_leniently
    return read(rule.inputs.read(X), rule.inputs)


def refused_rows(rule: Rule, X: Any, given: SourceRows, output: int = DECISIONS) -> Array:
    """Whether the rule gives each row its fallback, or with PROBA whether it has no probability."""
    refused = None
    if rule.fallback is not None:
        with collecting([]):
            refused = _run_kernel(rule, rule.inputs.read(X), given, output, None, True).refused
    return np.zeros(given.rows.n_rows, bool) if refused is None else refused


def _estimates(rule: Rule, X: Any, given: SourceRows, output: int, answers: Answers) -> Floats:
    """What stands for the probabilities or the risks of the refused rows."""
    values, refused = answers
    assert refused is not None and rule.fallback is not None
    n_classes = len(rule.classes)
    if output != RISKS:
        proba = np.exp(values[~refused]) if output == LOG_PROBA else values[~refused]
        mean = proba.mean(axis=0) if len(proba) else np.full(n_classes, 1 / n_classes)
        return log_of(mean) if output == LOG_PROBA else mean
    proba = run(rule, X, PROBA, given=given)[refused]
    costs = rule.costs.bind(rule.inputs.picker(X)) if rule.costs.columns else rule.costs
    costs, taken = costs.take(refused), np.full(len(proba), rule.fallback)
    paid = np.column_stack(
        [costs.incurred(np.full_like(taken, k), taken) for k in range(n_classes)]
    )
    risks = np.full((len(proba), len(rule.actions)), np.inf)
    # The row gets the fallback even if its cost forbids that.
    risks[:, rule.fallback] = (proba * np.where(np.isinf(paid), 0, paid)).sum(axis=1)
    return risks


def log_joint(scoring: Scoring, table: Table, log_priors: Floats) -> Floats:
    """log P(x|y) + log P(y) for each row and class."""

    def attempt(given: SourceRows) -> tuple[Array, list[int]]:
        return prediction.predict(
            given.scorer, given.rows, log_priors, LOG_JOINT, extra_effort=given.extra_effort
        )

    with one_warning():
        given = scoring.read(table, for_densities=True)
        logs, unseen = with_recovery(attempt, given, scoring.recover)
        scoring.warn_of_unseen(table, unseen)
        if scoring.shared is not None:
            logs += log_joint(scoring.shared, table, np.zeros(1))
    return logs


def _run_kernel(
    rule: Rule,
    X: Any,
    given: SourceRows,
    output: int,
    out: Array | None,
    positions: bool,
    promises: Floats | None = None,
) -> Answers:
    """The values are written to `out` only if the kernel can do that."""
    n_rows, columns, actions, target = given.rows.n_rows, None, None, None
    width = len(rule.actions if output == RISKS else rule.classes)
    if out is None and promises is None and n_rows >= MANY_ROWS:
        answers = answer_by_cell(rule, given, output, positions)
        if answers is not None:
            return Answers(answers, given.refused)
    if output >= RISKS:
        rule.costs.without_expressions().check_rows(n_rows)
        columns = _charge_columns(rule, X)
    if output == DECISIONS:
        actions = np.arange(len(rule.actions)) if positions else rule.actions
    if out is not None:
        target = direct_target(out, (n_rows, width), np.float64, given.table.arrays())
    refused = None if rule.fallback is None else np.zeros(n_rows, bool)

    def attempt(given: SourceRows) -> Array:
        if refused is not None and given.refused is not None:
            np.logical_or(refused, given.refused, out=refused)
            if refused.all():
                return np.empty((n_rows, width)) if actions is None else actions[:1].repeat(n_rows)
        result, job = prediction.run_pipeline(
            given.scorer,
            given.rows,
            rule.pipeline,
            columns,
            output,
            actions,
            target,
            given.extra_effort,
            refused,
            promises,
        )
        if unseen := job.unseen_columns():
            rule.source.warn_of_unseen(given, unseen)
        if job.has_new_group:
            _report_new_groups(rule, rule.inputs.picker(X))
        return result

    return Answers(with_recovery(attempt, given, partial(_recovered, rule, X)), refused)


def _recovered(rule: Rule, X: Any, given: SourceRows, fault: KernelFault) -> SourceRows:
    """The rows in a form that gets past the fault. A fallback lets the bad ones be set aside."""
    if fault.fault in COST_FAULTS:
        raise _cost_error(rule, X, fault)
    if rule.fallback is not None and (is_refused := rule.source.refuses(given.table)).any():
        return rule.source.set_aside(given.table, is_refused)
    return rule.source.recover(given, fault)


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
    if found is None or rule.code_readers or rule.costs.has_arrays:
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
    """The values of `rule.charge_keys`, unchecked, with text as its code."""
    if not rule.charge_keys:
        return None
    picker = rule.inputs.picker(X)
    return isa.loops.Rows([_charge_column(rule, picker, key) for key in rule.charge_keys])


def _charge_column(rule: Rule, X: Picker, key: Any) -> Array:
    j, reader = X.find(key), rule.code_readers.get(key)
    tables = [table for table in rule.key_tables if table.column == key]
    if reader is None and not tables:
        return X.unchecked_numbers(j)
    column = X.column(j)
    for table in tables:
        check_kind(table, column, X.place(j))
    if reader is None or reader.positions is None:
        if column.content != "number" and not column.is_empty():
            raise ValueError(
                f"{X.place(j)} holds {column.describe()}, but a map or is_in that lists only None "
                "takes numbers. Use map with a default, and list one of the column's values too"
            )
        return column.numbers() if column.content == "number" else X.unchecked_numbers(j)
    if tables:
        return codes_in(column, reader.positions)
    has_text = any(isinstance(point, str) for point in reader.points[:1])
    if (column.content == "text") != has_text and not column.is_empty():
        raise ValueError(
            f"{X.place(j)} holds {column.describe()}, unlike its groups " + show_all(reader.points)
        )
    return positions_in(column, reader.positions)[0]


def _cost_error(rule: Rule, X: Any, fault: KernelFault) -> ValueError:
    if fault.fault == Fault.BAD_COST and rule.charge_keys:
        picker = rule.inputs.picker(X)
        rule.costs.bind(picker)  # each of these raises if it is the cause, and names the cell
        for price in rule.prices:
            limit = price.limit
            sizes_of(limit, picker)
            if limit.per is not None:
                groups_of(picker, picker.find(limit.per))
    if fault.fault == Fault.NO_ACTION and rule.bans:
        return ValueError(
            f"the limits cannot all hold: the cost and {' and '.join(map(repr, rule.bans))} leave "
            f"row {fault.row} no action. Loosen a limit, or add an action that has none"
        )
    return rule.costs.without_expressions().error(fault) or no_action_error(fault.row)


def _report_new_groups(rule: Rule, X: Picker) -> None:
    for price in rule.prices:
        if price.limit.per is None:
            continue
        j = X.find(price.limit.per)
        codes, groups = groups_of(X, j)
        known = rule.group_readers[price.limit.per].points
        is_new = np.isnan(price.amounts[find_categories(groups, known)])
        new = groups[is_new].tolist() + ([None] if codes.min() < 0 else [])
        if new:
            warn_of_new_groups(price.limit, X.place(j), new)
