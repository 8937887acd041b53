"""The tables by segment. Small groups are pooled, so that no line is about a few people."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._costs.expressions import Expression
from ..._evaluation.judging import Judge
from ..._evaluation.report import Report
from ..._evaluation.rows import members_of
from ..._evaluation.segments import read_segments
from ..._inputs.alignment import check_aligned
from ..._inputs.messages import show
from ..._kernels.types import Array
from ..._policy.trials import Trials
from ..._rules.named_columns import column_or_values
from .tables import Bar, Cell, Estimate, Table, count_cell, name_of, share_cell, table_of

LEAST_ROWS = 20
MOST_GROUPS = 200
MOST_ACTIONS = 4  # whose shares fit beside the costs


class Split(NamedTuple):
    """One way to split the rows. `codes` are positions in `names`, or beyond for the pool."""

    title: str
    names: list[str]
    codes: Array
    n_pooled: int  # groups


class SegmentSection(NamedTuple):
    """`n_left_out` counts the rows of small groups that are too few even together."""

    title: str
    table: Table | None
    n_left_out: int


def read_splits(by: Any, X: Any, trials: Trials) -> list[Split]:
    if isinstance(by, Mapping):
        titled = [(name_of(title), given) for title, given in by.items()]
    else:
        # So long a list has a label for each row, as `evaluate` takes it.
        is_list = isinstance(by, list | tuple) and not LEAST_ROWS <= len(by) == len(trials.taken)
        listed = by if is_list else [] if by is None else [by]
        titled = [(_title(given), given) for given in listed]
    return [_split(title, given, X, trials) for title, given in titled]


def _title(given: Any) -> str:
    if isinstance(given, int | np.integer):
        return f"column {given}"
    name = str(given) if isinstance(given, str | Expression) else getattr(given, "name", None)
    return name_of(name) if name else "segment"


def _split(title: str, given: Any, X: Any, trials: Trials) -> Split:
    check_aligned(X=X, by=given)
    values = column_or_values(X, given, "by", trials.rule.priced.inputs.names)
    n_rows = len(trials.taken)
    groups = read_segments(values, n_rows, slice(None))
    if len(groups) > MOST_GROUPS:
        raise ValueError(
            f"by has {len(groups):,} groups in {show(title)}, where a page takes {MOST_GROUPS}. "
            "Put its values in bands first. For the rows of one customer, use clusters="
        )
    large = {group: rows for group, rows in groups.items() if len(rows) >= LEAST_ROWS}
    codes = np.full(n_rows, len(large))
    for code, rows in enumerate(large.values()):
        codes[rows] = code
    return Split(title, list(map(name_of, large)), codes, len(groups) - len(large))


def segment_section(split: Split, trials: Trials, whole: Report) -> SegmentSection:
    *members, pool = members_of(split.codes[trials.kept], len(split.names) + 1)
    named = list(zip(split.names, members, strict=True))
    n_left_out = len(pool) if len(pool) < LEAST_ROWS else 0
    if len(pool) >= LEAST_ROWS:
        named.append((f"{split.n_pooled:,} small groups together", pool))
    if not named:
        return SegmentSection(split.title, None, n_left_out)
    lines = [*_judge_segments(named, trials), (Cell("All rows"), whole)]
    shows_actions = len(whole.actions) <= MOST_ACTIONS
    header = ["Segment", "Rows", "Mean cost", "", "Promised"]
    header += [] if whole.gain is None else ["Saving"]
    header += map(_heading, whole.actions.tolist()) if shows_actions else []
    rows = []
    for (name, part), bar in zip(lines, _bars([part for _, part in lines]), strict=True):
        risk = Estimate(part.risk, part.interval)
        row: list[Any] = [name, count_cell(part.n_rows), risk, Cell(bar=bar), part.promised_risk]
        if part.gain is not None and part.gain_interval is not None:
            row.append(Estimate(part.gain, part.gain_interval))
        if shows_actions:
            row += map(share_cell, (part.confusion.sum(axis=0) / part.confusion.sum()).tolist())
        rows.append(row)
    return SegmentSection(split.title, table_of(header, rows, len(rows) - 1), n_left_out)


def _judge_segments(named: list[tuple[str, Array]], trials: Trials) -> list[tuple[Cell, Report]]:
    """As `evaluate` does with `by`, but without the limits and regrets, which take longest."""
    judge = Judge(
        confidence=trials.confidence,
        positive=0,
        names_positive=False,
        follows_proba=False,
        cost_cells="",
    )
    all_rows, proba, lines = trials.rows.with_priors_as_weights(), trials.proba[trials.kept], []
    for name, members in named:
        rows = all_rows.take(members)
        is_one_cluster = all_rows.clusters is not None and rows.clusters is None
        note = "one cluster, so its intervals hold only for that one" if is_one_cluster else ""
        lines.append((Cell(name, note), judge.report(rows, proba[members], float(len(members)))))
    return lines


def _heading(action: Any) -> str:
    """Short, since it is repeated on every printed sheet. The cost table has it in full."""
    name = name_of(action)
    return name if len(name) <= 24 else f"{name[:13]}…{name[-10:]}"


def _bars(reports: list[Report]) -> list[Bar | None]:
    """Each mean cost with its interval, on one scale. The last, of all rows, is the guide."""
    figures = np.array([[*report.interval, report.risk, reports[-1].risk] for report in reports])
    is_finite = np.isfinite(figures).all(axis=1)
    if not is_finite.any():
        return [None] * len(reports)
    # One very wide interval must not squeeze the rest, so it runs off the edge.
    lows, highs, risks, _ = figures[is_finite].T
    left = min(risks.min(), np.quantile(lows, 0.1))
    right = max(risks.max(), np.quantile(highs, 0.9))
    places = ((figures - left) / (right - left or 1)).clip(0, 1).tolist()
    return [Bar(*own) if shown else None for own, shown in zip(places, is_finite, strict=True)]
