"""A monitor's figures as a table by period."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._display import Sheet
from .._kernels.types import Floats
from .._limits.limit import AnyLimit, Parity
from .._reports.rule_table import RuleTable
from .alarms import KINDS, Checks, Finding
from .batches import allowed_shares, kinds_in, needs_labels
from .periods import Period
from .sums import Figures, Sums

SHOWN_PERIODS = 60
FEWEST_CLUSTERS = 13  # that can raise an alarm, at the usual confidence


class Entry(NamedTuple):
    """All that is kept of one period. A side that has had no rows is None."""

    period: Period
    recorded: Figures | None = None
    resolved: Figures | None = None


class Line(NamedTuple):
    """One period as the table and the plot show it. What is not known is NaN."""

    period: Period
    n_rows: int
    n_fallbacks: int
    shares: Floats
    promised: float
    n_resolved: int
    n_labels: int
    n_unknowable: int
    realised: float
    excess: float
    limits: list[float]


def _line(entry: Entry, n_actions: int, limits: Sequence[AnyLimit]) -> Line:
    recorded, resolved = entry.recorded, entry.resolved
    n_rows = n_fallbacks = n_resolved = n_labels = n_unknowable = 0
    promised = realised = excess = math.nan
    shares = np.full(n_actions, np.nan)
    if resolved is not None:
        kinds, costs = kinds_in(resolved), resolved["excess"].moments
        n_resolved = int(resolved["rows"].moments.bottom[0])
        n_labels, n_unknowable = kinds.labelled, kinds.unknowable
        if kinds.promised:
            promised = costs.bottom.item() / kinds.promised
            excess = math.inf if kinds.forbidden else costs.shown_top.item() / kinds.promised
        realised = promised + excess
    if recorded is not None:
        actions = recorded["actions"].moments
        n_rows, shares = int(actions.bottom[0]), actions.shown()
        promised = recorded["promise"].moments.shown().item()
        n_fallbacks = n_rows - int(recorded["promise"].moments.bottom[0])
    reached = []
    for i, limit in enumerate(limits):
        figures = resolved if needs_labels(limit) else recorded
        reached.append(math.nan if figures is None else _reached(limit, figures[f"limit {i}"]))
    counts = n_resolved, n_labels, n_unknowable
    return Line(
        entry.period, n_rows, n_fallbacks, shares, promised, *counts, realised, excess, reached
    )


def _reached(limit: AnyLimit, sums: Sums) -> float:
    """A parity's widest gap, or the share of the group that is furthest above what is allowed."""
    shares = sums.moments.shown()
    if np.isnan(shares).all():
        return math.nan
    if isinstance(limit, Parity):
        return float(np.nanmax(shares) - np.nanmin(shares))
    return float(shares[np.nanargmax(shares - allowed_shares(limit, sums.groups))])


def _fewest_clusters(entries: list[Entry]) -> float:
    """How many buckets have rows, among the recorded or the resolved. Infinite without clusters."""
    recorded = [entry.recorded["actions"].buckets for entry in entries if entry.recorded]
    resolved = [entry.resolved["rows"].buckets for entry in entries if entry.resolved]
    counts = [
        int(np.count_nonzero(np.array(side).sum(axis=0)[1, 0]))
        for side in (recorded, resolved)
        if side and side[0] is not None
    ]
    return min(counts, default=math.inf)


def _uneven_note(line: Line) -> str:
    counts = f"Period {line.period.text} has {line.n_rows:,} recorded rows and {line.n_resolved:,}"
    if line.n_resolved > line.n_rows:
        return f"{counts} resolved ones. A batch that is resolved twice counts twice."
    return (
        f"{counts} resolved ones. Its figures and alarms hold only if those are a fair sample, "
        "which the frauds alone or the approved rows alone are not. Resolve every row, with "
        "propensity if some have no label."
    )


class MonitorTable(RuleTable):
    """One row for each period. It prints as a table, and `to_dict()` gives its columns."""

    def __init__(self, entries: list[Entry], checks: Checks, findings: list[Finding]) -> None:
        self.actions, self.limits, self.findings = checks.actions.tolist(), checks.limits, findings
        self.reference_shares = checks.baseline.figures["actions"].moments.shown()
        self.lines = lines = [_line(entry, len(self.actions), self.limits) for entry in entries]
        self._n_clusters = _fewest_clusters(entries)
        raised = {(found.period.key, found.kind) for found in findings}
        kinds = [[kind for kind in KINDS if (line.period.key, kind) in raised] for line in lines]
        columns: list[tuple[str, list[Any]]] = [
            ("period", [line.period.label for line in lines]),
            ("rows", [line.n_rows for line in lines]),
        ]
        if any(line.n_fallbacks for line in lines):
            columns.append(("fallbacks", [line.n_fallbacks for line in lines]))
        for a, action in enumerate(self.actions):
            columns.append((f"P({action})", [float(line.shares[a]) for line in lines]))
        columns += [
            ("promised", [line.promised for line in lines]),
            ("resolved", [line.n_resolved for line in lines]),
            ("labels", [line.n_labels for line in lines]),
            ("realised", [line.realised for line in lines]),
            ("excess", [line.excess for line in lines]),
        ]
        for i, limit in enumerate(self.limits):
            columns.append((repr(limit), [line.limits[i] for line in lines]))
        super().__init__([*columns, ("alarms", [", ".join(found) for found in kinds])])

    def _parts(self) -> list[Any]:
        header = [heading for heading, _ in self._columns]
        columns = [[line.period.text for line in self.lines]]
        columns += [values for _, values in self._columns[1:]]
        rows = [
            ["" if cell != cell else cell for cell in row]
            for row in zip(*(values[-SHOWN_PERIODS:] for values in columns), strict=True)
        ]
        if len(self) > SHOWN_PERIODS:
            rows.insert(0, [f"... {len(self) - SHOWN_PERIODS} earlier"] + [""] * (len(header) - 1))
        notes = [f"Alarm ({found.kind}): {found.message}." for found in self.findings]
        if n_unknowable := sum(line.n_unknowable for line in self.lines):
            notes.append(
                f"{n_unknowable:,} resolved rows had no chance of a label. The table takes the "
                "model's word for them, and the alarms assume the best of them."
            )
        if uneven := [line for line in self.lines if 0 < line.n_rows != line.n_resolved > 0]:
            notes.append(_uneven_note(uneven[0]))
        if self._n_clusters < FEWEST_CLUSTERS:
            notes.append(
                f"There are about {self._n_clusters} clusters so far. An alarm needs "
                f"{FEWEST_CLUSTERS} or more."
            )
        return [Sheet("The rule after launch, period by period", header, rows), *notes]
