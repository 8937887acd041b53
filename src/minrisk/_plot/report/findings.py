"""The parts of the page that come from one `Report`: the summary, the cost and the limits."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._evaluation.limit_checks import BROKEN, KEPT, LimitCheck
from ..._evaluation.report import Report, describe_misfit
from ..._limits.limit import Parity, groups_of
from ..._policy.trials import Trials
from ..._rules.decider import describe
from .segments import LEAST_ROWS, MOST_GROUPS
from .tables import (
    Cell,
    Estimate,
    Table,
    Tone,
    amount,
    between,
    count_cell,
    name_of,
    percent,
    share_cell,
    table_of,
)
from .wording import MOST_LABELS, allowed_text, describe_limit, quoted


class LimitSection(NamedTuple):
    """`groups` has a table for each limit with groups, by the limit's number on the page."""

    table: Table
    groups: dict[int, Table]


def describe_baseline(baseline: Any) -> str | None:
    if baseline is None:
        return None
    if hasattr(baseline, "predict"):
        return f"another {describe(baseline)}"
    if isinstance(baseline, str | bytes | int | float | np.generic):
        return f"giving {quoted(baseline)} to every row"
    return "a given action for each row"


def summary(report: Report) -> dict[str, Cell]:
    """The few findings that stand at the top, by their titles."""
    found = {"Mean cost": Cell(amount(report.risk), _ends(report.interval))}
    if report.gain is None or report.gain_interval is None:
        found["Best single action"] = Cell(amount(report.constant_risk), _single_action(report))
    else:
        low, high = report.gain_interval
        tone: Tone = "good" if low > 0 else "bad" if high < 0 else "doubtful"
        verdict = {"good": "clearly cheaper", "bad": "clearly dearer"}.get(
            tone, "no clear difference"
        )
        note = f"{_ends(report.gain_interval)}, {verdict}"
        found["Saving over the baseline"] = Cell(amount(report.gain), note, tone)
    found["Limits"] = _limits_verdict(report.limit_checks or [])
    if describe_misfit(report) is None:
        found["Probabilities"] = Cell("No misfit found", "against the labels")
    else:
        found["Probabilities"] = Cell("Miscalibrated", "beyond what chance explains", "bad")
    return found


def cost_table(report: Report) -> Table:
    rows: list[list[Any]] = [["This rule", Estimate(report.risk, report.interval)]]
    if report.gain is not None and report.gain_interval is not None:
        rows.append(["The baseline", report.risk + report.gain])
        rows.append(["Saving over the baseline", Estimate(report.gain, report.gain_interval)])
    ignoring = ", whatever the limits" if report.limit_checks else ""
    rows.append(
        [f"The best single action, {_single_action(report)}{ignoring}", report.constant_risk]
    )
    rows.append(["What the probabilities promised for this rule", report.promised_risk])
    return table_of(["", "Mean cost"], rows)


def _ends(interval: tuple[float, float]) -> str:
    is_forbidden = interval[0] == interval[1] and np.isinf(interval[0])
    return "a forbidden action was taken" if is_forbidden else between(interval)


def _single_action(report: Report) -> str:
    return f"{quoted(report._constant_action)} for every row"  # noqa: SLF001


def action_table(report: Report) -> Table | None:
    """For each class, the share of its rows that got each action."""
    if max(report.confusion.shape) > MOST_LABELS:
        return None
    assert report.rates is not None and report.rate_intervals is not None
    rows, total = [], report.confusion.sum()
    for k, label in enumerate(report.classes.tolist()):
        rates = map(share_cell, report.rates[k].tolist(), report.rate_intervals[k].tolist())
        rows.append([name_of(label), count_cell(report.confusion[k].sum()), *rates])
    shares = (report.confusion.sum(axis=0) / total).tolist()
    rows.append(["All rows", count_cell(total), *map(share_cell, shares)])
    header = ["True class", "Rows", *map(name_of, report.actions.tolist())]
    return table_of(header, rows, marked=len(rows) - 1)


def score_table(report: Report) -> Table:
    scores = {
        "What calibrating on these rows would save a row": report.calibration_regret,
        "Calibration slope (1 is ideal, and below 1 is too bold)": report.calibration_slope,
        "Area under the ROC curve": report.auc,
        "Brier score": report.brier,
        "Log-loss": report.log_loss,
    }
    rows = [
        [name, Cell(amount(score), is_figure=True)]
        for name, score in scores.items()
        if score is not None
    ]
    return table_of(["", "Value"], rows)


def limit_section(report: Report, trials: Trials) -> LimitSection | None:
    if not report.limit_checks:
        return None
    rows, groups = [], {}
    for number, check in enumerate(report.limit_checks, 1):
        title, price_text = f"{number}. {describe_limit(check.limit)}", check.price_text
        reached = share_cell(check.reached, check.interval)
        if check.groups is not None:
            what = "the widest gap" if isinstance(check.limit, Parity) else "the worst group"
            title += f" (the figures are for {what})"
            if max(len(check.groups), len(check.price)) > MOST_GROUPS:
                price_text = "Each group has a price of its own. They are too many to list."
            elif (table := _group_table(check, trials)) is not None:
                groups[number] = table
        rows.append([Cell(title, price_text), _allowed(check), reached, _status(check)])
    return LimitSection(table_of(["Limit and price", "Allowed", "Reached", "Status"], rows), groups)


def _group_table(check: LimitCheck, trials: Trials) -> Table | None:
    X = trials.rule.priced.inputs.picker(trials.X)
    codes, labels = groups_of(X, X.find(check.limit.per))
    sizes = np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
    is_shown = dict(zip(labels.tolist(), sizes >= LEAST_ROWS, strict=True))
    rows: list[list[Any]] = [
        [
            name_of(group),
            np.nan if part.price is None else part.price,
            _allowed(part),
            share_cell(part.reached, part.interval),
            _status(part),
        ]
        for group, part in (check.groups or {}).items()
        if is_shown[group]
    ]
    header = [name_of(check.limit.per), "Price", "Allowed", "Reached", "Status"]
    if isinstance(check.limit, Parity):  # which sets no bound on one group
        header = [header[0], "Price", "Reached"]
        rows = [[name, price, reached] for name, price, _, reached, _ in rows]
    return table_of(header, rows) if rows else None


def _allowed(check: LimitCheck) -> Cell:
    return Cell(allowed_text(check.allowed), is_figure=True)


def _status(check: LimitCheck) -> Cell:
    if check.status is None:
        return Cell()
    tone: Tone = "bad" if check.status == BROKEN else "good" if check.status == KEPT else "doubtful"
    return Cell(check.status.capitalize(), tone=tone)


def _limits_verdict(checks: list[LimitCheck]) -> Cell:
    if not checks:
        return Cell("None", "the rule has no limits")
    n_broken = sum(check.is_broken for check in checks)
    n_kept = sum(check.status == KEPT for check in checks)
    if n_broken:
        return Cell(f"{n_broken} of {len(checks)} broken", "beyond what chance explains", "bad")
    if n_kept < len(checks):
        return Cell(f"{n_kept} of {len(checks)} kept", "none is clearly broken", "doubtful")
    return Cell(f"{n_kept} of {len(checks)} kept", "on these rows", "good")


def row_counts(report: Report, trials: Trials) -> dict[str, str]:
    rows, counts = trials.rows, {"Rows judged": f"{report.n_rows:,}"}
    truth = rows.truth
    if rows.labelling is not None:
        truth = truth[rows.labelling.is_seen]
        counts["Rows with a label"] = f"{len(truth):,}"
        counts["Rows that had no chance of a label"] = percent(report.unverified_share)
    if len(report.classes) <= MOST_LABELS:
        by_class = np.bincount(truth, minlength=len(report.classes)).tolist()
        for label, count in zip(report.classes.tolist(), by_class, strict=True):
            counts[f"Rows labelled {quoted(label)}"] = f"{count:,}"
    if trials.rule.priced.fallback is not None:
        counts["Rows that got the fallback"] = f"{trials.is_refused.sum():,}"
    if rows.clusters is not None:
        counts["Clusters"] = f"{rows.clusters.max() + 1:,}"
    return counts
