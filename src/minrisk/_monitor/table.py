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
from .batches import allowed_shares, needs_labels
from .periods import Period
from .sums import Figures, Sums

SHOWN_PERIODS = 60


class Entry(NamedTuple):
    """All that is kept of one period. A side that has had no rows is None."""

    period: Period
    recorded: Figures | None = None
    resolved: Figures | None = None


class Line(NamedTuple):
    """One period as the table and the plot show it. What is not known is NaN."""

    period: Period
    n_rows: int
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
    n_rows = n_resolved = n_labels = n_unknowable = 0
    promised = realised = excess = math.nan
    shares = np.full(n_actions, np.nan)
    if resolved is not None:
        labels, costs = resolved["labels"].moments, resolved["excess"].moments
        n_resolved, n_labels = int(labels.bottom[0]), int(labels.top[0])
        n_unknowable = int(resolved["unknowable"].moments.top[0])
        promised, excess = costs.bottom.item() / n_resolved, costs.shown_top.item() / n_resolved
        if resolved["forbidden"].moments.top[0]:
            excess = math.inf
        realised = promised + excess
    if recorded is not None:
        actions = recorded["actions"].moments
        n_rows, shares = int(actions.bottom[0]), actions.shown()
        promised = recorded["promise"].moments.shown().item()
    reached = []
    for i, limit in enumerate(limits):
        figures = resolved if needs_labels(limit) else recorded
        reached.append(math.nan if figures is None else _reached(limit, figures[f"limit {i}"]))
    counts = n_resolved, n_labels, n_unknowable
    return Line(entry.period, n_rows, shares, promised, *counts, realised, excess, reached)


def _reached(limit: AnyLimit, sums: Sums) -> float:
    """A parity's widest gap, or the share of the group that is furthest above what is allowed."""
    shares = sums.moments.shown()
    if np.isnan(shares).all():
        return math.nan
    if isinstance(limit, Parity):
        return float(np.nanmax(shares) - np.nanmin(shares))
    return float(shares[np.nanargmax(shares - allowed_shares(limit, sums.groups))])


class MonitorTable(RuleTable):
    """One row for each period. It prints as a table, and `to_dict()` gives its columns."""

    def __init__(self, entries: list[Entry], checks: Checks, findings: list[Finding]) -> None:
        self.actions, self.limits, self.findings = checks.actions.tolist(), checks.limits, findings
        self.reference_shares = checks.baseline.figures["actions"].moments.shown()
        self.lines = lines = [_line(entry, len(self.actions), self.limits) for entry in entries]
        raised = {(found.period.key, found.kind) for found in findings}
        kinds = [[kind for kind in KINDS if (line.period.key, kind) in raised] for line in lines]
        columns: list[tuple[str, list[Any]]] = [
            ("period", [line.period.label for line in lines]),
            ("rows", [line.n_rows for line in lines]),
        ]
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
                "model's word for them, and no alarm can come from them."
            )
        return [Sheet("The rule after launch, period by period", header, rows), *notes]
