"""How sure a table model can be of its posteriors and decisions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .._costs.table import CostTable, check_costs, no_action_error
from .._display import Printable, Sheet, Span
from .._formula import Lookup
from .._inputs.messages import show
from .._kernels import prediction, statistics
from .._kernels.types import Floats, KernelFault
from .._limits.caps import read_confidence
from .._models.base.fitted import FittedModel
from .._models.base.smoothed import Smoothed, dirichlets_of
from .._models.base.view import ModelView, view_of
from .._rules.decider import rule_for
from .row_costs import RowCosts

DRAWS = 40_000
KEPT_NUMBERS = 2**25
SHOWN_ROWS = 20
JEFFREYS = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Printable):
    """What `uncertainty` found. It prints as a table."""

    low: Floats
    high: Floats
    chance: Floats
    _classes: list[Any]
    _actions: list[Any]
    _confidence: float

    def to_dict(self) -> dict[str, list[Any]]:
        """Each attribute as plain lists."""
        return {name: getattr(self, name).tolist() for name in ("low", "high", "chance")}

    def _parts(self) -> list[Sheet | str]:
        header = [
            "row",
            *(f"P({k}|x)" for k in self._classes),
            *(f"P({a} is best)" for a in self._actions),
        ]
        low, high, chance = (
            part[:SHOWN_ROWS].tolist() for part in (self.low, self.high, self.chance)
        )
        rows = [[i, *map(Span, low[i], high[i]), *chance[i]] for i in range(len(chance))]
        likeliest = {
            (i, 1 + len(self._classes) + row.index(max(row))) for i, row in enumerate(chance)
        }
        caption = f"Posteriors within {100 * self._confidence:.10g}% intervals, and the best action"
        rest = [f"... {len(self.low) - len(rows):,} more rows"] if len(self.low) > len(rows) else []
        return [Sheet(caption, header, rows, likeliest), *rest]


def uncertainty(model: Any, X: Any, *, confidence: float = 0.95, rng: Any = 0) -> Uncertainty:
    """How far each row's posterior and decision rest on the luck of the training sample.

    Priors that were learned are uncertain too. If `alpha` is a number, each class's table is
    Dirichlet(counts + alpha). Otherwise the chance of each cell has Jeffreys' prior. A policy's
    prices stay as they are, and count in which action is the best.

    Args:
        model: A fitted `HistogramBayes`, a `NaiveBayes` whose columns are all counted, or a
            wrapper or an uncalibrated policy on one of them.
        X: The rows.
        confidence: The probability that a posterior lies between its two ends.
        rng: The seed or generator of the 40,000 draws.

    Returns:
        An object with `low` and `high`, (rows, classes), and `chance`, (rows, actions): the
        probability that each action is the best.

    >>> model = minrisk.HistogramBayes.from_counts([[3, 1], [1, 3]], bins=[0], alpha=1)
    >>> minrisk.uncertainty(model, [[1.0]]).chance.round(1).tolist()
    [[0.2, 0.8]]
    """
    view, confidence = view_of(model, Smoothed), read_confidence(confidence)
    if view.is_calibrated:
        raise ValueError(
            "the policy is calibrated, so its posteriors rest on the rows of its own fit, and not "
            "only on the counts of its source. Pass the source, or a policy with calibration=None"
        )
    tables = DrawnTables(view, int(np.random.default_rng(rng).integers(2**63)))
    table, rule = view.read(X), rule_for(model, X)
    costs = RowCosts(rule, X, table.n_rows)
    shared = rule.costs if not rule.prices else CostTable(rule.classes, rule.actions, costs.fixed)
    codes = statistics.encode(view.fitted.likelihood.numbers(table), tables.term.codings)[0]
    cells, inverse = np.unique(codes.T, axis=0, return_inverse=True)
    ends = np.empty((2, table.n_rows, len(rule.classes)))
    chance, tail = np.empty((table.n_rows, len(rule.actions))), (1 - confidence) / 2
    members = np.split(np.argsort(inverse.ravel()), np.cumsum(np.bincount(inverse.ravel())))
    for cell, rows in zip(cells.tolist(), members, strict=False):
        scores = tables.scores(cell)
        ranked = np.sort(prediction.from_scores(scores.T, prediction.PROBA).T)
        ends[:, rows] = ranked.T[[int(tail * DRAWS), -1 - int(tail * DRAWS)], None]
        if not costs.differ_by_row:
            chance[rows] = _chances(scores, shared, int(rows.min()))
            continue
        for row in rows.tolist():
            matrix = costs.matrices(np.array([row]))[0]
            check_costs(matrix, f"the cost of row {row}", ["class", "action"])
            chance[row] = _chances(scores, CostTable(rule.classes, rule.actions, matrix), row)
    if table.n_rows:  # smoothing may put the model's own posterior beyond what the counts suggest
        own = model.predict_proba(X)
        ends[0], ends[1] = np.minimum(ends[0], own), np.maximum(ends[1], own)
    return Uncertainty(
        ends[0], ends[1], chance, rule.classes.tolist(), rule.actions.tolist(), confidence
    )


class DrawnTables:
    """Draws of a model's tables and priors, given its counts.

    Each cell has a seed of its own, so a row's result does not depend on the other rows.
    """

    def __init__(self, view: ModelView, seed: int) -> None:
        fitted = view.fitted
        for j, axis in enumerate(fitted.likelihood.axes):
            if not axis.has_cells:
                raise ValueError(
                    f"{fitted.schema.place(j)} is {axis.kind}, but uncertainty needs counts"
                )
        (term,) = fitted.likelihood.formula.terms
        assert isinstance(term, Lookup)
        self.term, self._seed = term, seed
        self._log_priors = _draw_log_priors(view, np.random.default_rng([seed, len(term.groups)]))
        if isinstance(fitted.params.alpha, str):
            # Such smoothing gives a rare class next to nothing in an empty cell. That predicts
            # well, but as a belief it would be sure that the class cannot occur there.
            tables, self._added = fitted.params._tables(fitted.summary.statistics), JEFFREYS  # noqa: SLF001
        else:
            tables, self._added = [_checked(each, fitted) for each in dirichlets_of(fitted)], 0.0
        self._params = [
            table.reshape(-1, *(term.codings[c].size for c in group))
            for group, table in zip(term.groups, tables, strict=True)
        ]
        self._draws = lru_cache(KEPT_NUMBERS // (DRAWS * len(fitted.classes)))(self._draw)

    def scores(self, cell: list[int]) -> Floats:
        """Draws of log P(x|y) + log P(y), as (n_classes, DRAWS)."""
        total = self._log_priors.copy()
        for t, group in enumerate(self.term.groups):
            total += self._draws(t, tuple(cell[c] for c in group))
        return total

    def _draw(self, t: int, codes: tuple[int, ...]) -> Floats | float:
        """Draws of the log-probability of one cell of table `t`, for each class.

        A sum of a Dirichlet's cells is a beta, so a missing code needs nothing more.
        """
        params, rng = self._params[t], np.random.default_rng([self._seed, t, *codes])
        places = (c if c < n else slice(None) for c, n in zip(codes, params.shape[1:], strict=True))
        chosen = params[:, *places].reshape(len(params), -1)
        if chosen.size == params.size:
            return 0.0
        inside = chosen.sum(axis=1)
        outside = np.maximum(params.reshape(len(params), -1).sum(axis=1) - inside, 1e-300)
        first, second = (_log_gammas(shapes + self._added, rng) for shapes in (inside, outside))
        return np.asarray(first - np.logaddexp(first, second))


def _checked(params: Floats, fitted: FittedModel) -> Floats:
    """A table's Dirichlet parameters, which must be positive. Those of an absent class become 1."""
    is_lacking = (params == 0).any(axis=1) & (fitted.class_weights > 0) & (params.shape[1] > 1)
    if is_lacking.any():
        raise ValueError(
            f"the class {show(fitted.classes[is_lacking][0])} has a cell without rows, which "
            "alpha=0 takes to be impossible for certain. Give alpha a value above 0"
        )
    return np.where(params > 0, params, 1)


def _draw_log_priors(view: ModelView, rng: np.random.Generator) -> Floats:
    """Draws of log P(y), (n_classes, DRAWS), up to a constant in each. Given priors are fixed."""
    log_priors, weights = view.source.log_priors, view.fitted.class_weights
    if view.has_given_priors:
        return np.repeat(log_priors[:, None], DRAWS, axis=1)
    has_rows = weights > 0
    shift = np.full(len(weights), -np.inf)  # from the model's priors to those of the rule
    shift[has_rows] = log_priors[has_rows] - view.fitted.log_priors[has_rows]
    return np.asarray(_log_gammas(weights + JEFFREYS, rng) + shift[:, None])


def _log_gammas(shapes: Floats, rng: np.random.Generator) -> Floats:
    """Logs of gamma draws, (len(shapes), DRAWS). With a small shape the draws would underflow."""
    size, shapes = (len(shapes), DRAWS), shapes[:, None]
    return np.asarray(
        np.log(rng.gamma(shapes + 1, size=size)) - rng.exponential(size=size) / shapes
    )


def _chances(scores: Floats, costs: CostTable, row: int) -> Floats:
    """The share of the draws in which each action is the best. `row` is for the error."""
    try:
        taken = prediction.from_scores(scores.T, prediction.DECISIONS, costs.kernel)
    except KernelFault:
        raise no_action_error(row) from None
    return np.bincount(taken, minlength=len(costs.actions)) / DRAWS
