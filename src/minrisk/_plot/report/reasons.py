"""The commonest reasons behind each action."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

import numpy as np

from ..._kernels.types import Array
from ..._policy.trials import Trials
from ..._reports.evidence import evidence_of
from ..._reports.reasons import reasons_in
from ..._rules.decider import Decider
from .segments import LEAST_ROWS
from .tables import Bar, Cell, Table, name_of, share_cell, table_of

MOST_ROWS = 2000  # for one action, which gives each share to about 2 points
MOST_ACTIONS = 6
SHOWN_COLUMNS = 6
TOP = 3


class ReasonSection(NamedTuple):
    """The reasons for the class `toward` in `n_used` of the `n_rows` that got the action."""

    action: str
    toward: str
    n_rows: int
    n_used: int
    table: Table


def reason_sections(decider: Decider, trials: Trials) -> list[ReasonSection] | None:
    """None if the source cannot be split among its columns."""
    try:
        evidence = evidence_of(decider)
    except TypeError:
        return None
    table, rng = evidence.read(trials.X), np.random.default_rng(0)
    costs, weights, proba = trials.rows.costs, trials.rows.shares(), trials.proba[trials.kept]
    positions, overall = np.arange(len(trials.taken))[trials.kept], weights @ proba
    is_decided = ~trials.is_refused[trials.kept]  # no column is the reason for a fallback
    counts = np.bincount(trials.rows.taken[is_decided], minlength=len(costs.actions))
    sections = []
    for a in sorted(np.argsort(-counts, kind="stable")[:MOST_ACTIONS].tolist()):
        if counts[a] < LEAST_ROWS:
            continue
        rows = np.flatnonzero(is_decided & (trials.rows.taken == a))
        # The class whose probability is most raised in these rows is why they got the action.
        k = int(np.argmax(weights[rows] @ proba[rows] / np.where(overall > 0, overall, 1)))
        if len(rows) > MOST_ROWS:
            rows = np.sort(rng.choice(rows, MOST_ROWS, replace=False))
        found = reasons_in(evidence, table.take(positions[rows]), k, TOP)
        if (shown := _reason_table(found, weights[rows] / weights[rows].sum())) is not None:
            names = name_of(costs.actions.item(a)), name_of(costs.classes.item(k))
            sections.append(ReasonSection(*names, int(counts[a]), len(rows), shown))
    return sections


def _reason_table(found: Array, weights: Array) -> Table | None:
    first: Counter[object] = Counter()
    among_top: Counter[object] = Counter()
    for columns, weight in zip(found.tolist(), weights.tolist(), strict=True):
        first.update({columns[0]: weight})
        among_top.update({column: weight for column in columns if column is not None})
    commonest = sorted(among_top, key=lambda column: (-first[column], -among_top[column]))
    rows = [
        [
            f"column {column}" if isinstance(column, int) else name_of(column),
            share_cell(round(first[column], 12)),
            Cell(bar=Bar(0, first[column])),
            share_cell(round(among_top[column], 12)),
        ]
        for column in commonest[:SHOWN_COLUMNS]
    ]
    return table_of(["Column", "Main reason", "", "Among the top three"], rows) if rows else None
