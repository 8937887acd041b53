"""A table model's whole rule, cell by cell."""

from itertools import pairwise
from typing import Any

import numpy as np

from .._display import Printable, Sheet
from .._inputs.columns import Content
from .._kernels import prediction
from .._kernels.types import Array
from .._limits.limit import actions_of
from .._models.base.binned import Binned
from .._models.base.generative import Generative
from .._models.base.view import view_of
from .._models.columns import cells
from .._models.columns.categorical import Categorical
from .._models.columns.family import Axis
from .._rules.rule import Rule
from .._rules.run import run

MOST_CELLS = 100_000
SHOWN_CELLS = 60


class RuleTable(Printable):
    """One row for each cell. It prints as a table, and `to_dict()` gives its columns."""

    def __init__(self, columns: list[tuple[str, list[Any]]]) -> None:
        self._columns = columns

    def to_dict(self) -> dict[str, list[Any]]:
        """Each column by its heading, ready for `pandas.DataFrame` or JSON."""
        result: dict[str, list[Any]] = {}
        for heading, values in reversed(self._columns):  # the user's names give way to ours
            while heading in result:
                heading += "_"
            result[heading] = list(values)
        return dict(reversed(result.items()))

    def __len__(self) -> int:
        return len(self._columns[0][1])

    def _parts(self) -> list[Sheet]:
        header = [heading for heading, _ in self._columns]
        rows: list[Any] = list(zip(*(v[:SHOWN_CELLS] for _, v in self._columns), strict=True))
        places = {heading: j for j, heading in enumerate(header)}
        winners = {(i, places.get(f"R({row[-1]}|x)", 0)) for i, row in enumerate(rows)}
        if len(self) > SHOWN_CELLS:
            rows.append([f"... {len(self) - SHOWN_CELLS} more"] + [""] * (len(self._columns) - 1))
        caption = "The rule, cell by cell. The risk of the action that is taken is in bold"
        return [Sheet(caption, header, rows, {(i, j) for i, j in winners if j})]


def rule_table(model: Any) -> RuleTable:
    """For each cell: P(x), the likelihoods, the posteriors, each action's risk and the decision.

    A cell that no class can produce has None for its posteriors, risks and decision. The risks
    are the true ones. An action that a policy limits also has its risk with the price added, by
    which the policy decides.

    Args:
        model: A fitted `HistogramBayes`, a `NaiveBayes` whose columns are all counted, or a
            wrapper or policy on one of them.

    >>> model = minrisk.HistogramBayes.from_counts([[3, 1], [1, 3]], bins=[10])
    >>> minrisk.rule_table(model).to_dict()["decision"]
    [0, 1]
    """
    view = view_of(model, Binned, Generative)
    rule = view.rule_on_model_columns("rule_table")
    axes, schema = view.fitted.likelihood.axes, view.fitted.schema
    _check_can_be_listed(axes)
    codes = [np.concatenate(parts) for parts in zip(*cells.all_cells(axes), strict=True)]
    rows = cells.corner_rows(axes, schema, codes, set())
    likelihoods = view.fitted.densities(rows)

    columns = []
    for j, axis in enumerate(axes):
        labels = cell_labels(axis, schema.contents[j])
        columns.append((schema.title(j), [labels[code] for code in codes[j]]))
    columns.append(("P(x)", (likelihoods @ view.priors).tolist()))
    for label, values in zip(rule.classes, likelihoods.T, strict=True):
        columns.append((f"P(x|{label})", values.tolist()))

    possible = likelihoods @ view.source_priors > 0
    unpriced = view.unpriced_rule_on_model_columns("rule_table")
    for heading, values in _working(rule, unpriced, rows[possible]):
        found = iter(values.tolist())
        columns.append((heading, [next(found) if occurs else None for occurs in possible]))
    return RuleTable(columns)


def _check_can_be_listed(axes: list[Axis]) -> None:
    for axis in axes:
        if not axis.has_cells:
            raise ValueError(f"model has a {axis.kind} column, which has no cells to list")
    if (n_cells := cells.n_cells(axes)) > MOST_CELLS:
        raise ValueError(f"model has {n_cells:,} cells; rule_table lists up to {MOST_CELLS:,}")


def _working(rule: Rule, unpriced: Rule, rows: Array) -> list[tuple[str, Array]]:
    """The headings and values of the posteriors, the risks and the decision."""
    proba, risks = run(rule, rows, prediction.PROBA), run(unpriced, rows, prediction.RISKS)
    columns = [(f"P({label}|x)", proba[:, k]) for k, label in enumerate(rule.classes)]
    columns += [(f"R({action}|x)", risks[:, a]) for a, action in enumerate(rule.actions)]
    limits = [*rule.bans, *(price.limit for price in rule.prices)]
    limited = [action for limit in limits for action in actions_of(limit)]
    if limited:
        priced = run(rule, rows, prediction.RISKS)
        for a, action in enumerate(rule.actions.tolist()):
            if action in limited:
                columns.append((f"R({action}|x) + price", priced[:, a]))
    return [*columns, ("decision", run(rule, rows, prediction.DECISIONS))]


def cell_labels(axis: Axis, content: Content) -> list[Any]:
    """What to print for each bin or category of a column."""
    if isinstance(axis, Categorical) and content not in ("date", "duration"):
        return list(axis.points.tolist())
    if content in ("date", "duration"):
        points = [str(time) for time in cells.as_times(axis.points, content).tolist()]
    else:  # as few digits as keep the edges apart
        spellings = ([f"{edge:.{digits}g}" for edge in axis.points] for digits in range(6, 18))
        points = next(words for words in spellings if len(set(words)) == len(words))
    if isinstance(axis, Categorical) or not points:
        return points or ["any"]
    inner = [f"[{low}, {high})" for low, high in pairwise(points)]
    return [f"< {points[0]}", *inner, f">= {points[-1]}"]
