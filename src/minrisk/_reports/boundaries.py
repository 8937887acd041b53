"""Where the decision of a one-column model changes."""

from dataclasses import replace
from typing import Any

import numpy as np

from .._inputs.table import Table
from .._kernels import isa, prediction
from .._kernels.types import Array, Floats
from .._models.base.binned import Binned
from .._models.base.generative import Generative
from .._models.base.runs import NO_ACTION, PART_NUMBERS, find_runs, in_parts
from .._models.base.view import ModelView, priced_matrix, view_of
from .._models.columns.categorical import Categorical
from .._models.columns.histogram import bin_ends
from .._rules.rule import Rule
from .._rules.run import log_joint, run
from .._rules.sources import SourceRows

FAR = -1e13  # a log-density below which `predict` may refuse a near tie


def decision_boundaries(model: Any) -> Floats:
    """The sorted values at which the decision changes. A time is in seconds.

    Each is the least value that can occur and gets the new decision.

    Args:
        model: A fitted model on one column of numbers, or a wrapper or policy on such a model.

    >>> minrisk.decision_boundaries(minrisk.LDA.from_params([[0], [2]], [[1]])).round(9).tolist()
    [1.0]
    """
    view = view_of(model, Binned, Generative, any_will_do=True)
    rule, likelihood = view.rule_on_model_columns("decision_boundaries"), view.fitted.likelihood
    axis, *others = likelihood.axes
    if others:
        raise ValueError(f"decision_boundaries needs a model of one column, not {len(others) + 1}")
    line = likelihood.line()
    if isinstance(axis, Categorical) or not (axis.has_cells or line):
        raise ValueError(f"the model's column is {axis.kind} and has no boundaries; see rule_table")
    along = RuleAlongColumn(view, rule)
    if line is None:
        starts = bin_ends(axis.points, "number", far=False)[0]
        actions = along.actions(starts)
        starts, actions = starts[actions != NO_ACTION], actions[actions != NO_ACTION]
        return np.asarray(starts[1:][actions[1:] != actions[:-1]])
    probes, width = line.probes, len(rule.classes) + len(rule.actions)
    if len(probes) * len(rule.classes) > PART_NUMBERS:
        probes = probes[_near_changes(in_parts(along.actions, probes, width))]
    actions = in_parts(along.clear_actions, probes, width)
    return find_runs(probes, actions, along.actions, line.is_discrete).cuts


class RuleAlongColumn:
    """Asks a rule what it does at values of its model's one column."""

    def __init__(self, view: ModelView, rule: Rule) -> None:
        self._view, self._rule = view, rule
        # Actions with the same costs always tie, so only one of them counts as a rival.
        self._distinct = np.unique(priced_matrix(rule), axis=1, return_index=True)[1]
        # For scores that already hold the priors.
        flat = replace(view.source, log_priors=np.zeros(len(rule.classes)))
        self._after_priors = replace(rule, source=flat)

    def actions(self, values: Floats) -> Array:
        """The position of each value's action, or `NO_ACTION` if it cannot occur."""
        scores = self._log_joint(values)
        best, actions = scores.max(axis=1), np.full(len(values), NO_ACTION)
        actions[best > FAR] = self._run(values[best > FAR], prediction.DECISIONS)
        if (is_far := (best <= FAR) & (best > -np.inf)).any():
            actions[is_far] = self._decide_from(scores[is_far])
        return actions

    def clear_actions(self, values: Floats) -> Array:
        """The same, with `NO_ACTION` also at near ties, which rounding makes flicker.

        Nothing flickers where the densities are flat, or on a step of a calibration.
        """
        scores = self._log_joint(values)
        best = scores.max(axis=1)
        is_near = best > FAR
        is_clear = ~is_near
        if self._view.fitted.likelihood.gaussians is None:
            is_clear |= _is_flat(scores)
        risks = self._run(values[is_near], prediction.RISKS)[:, self._distinct]
        is_clear[is_near] |= _is_clear(risks, best[is_near])
        if self._view.is_calibrated and len(risks):
            is_clear[is_near] |= _is_flat(risks)
        return np.where(is_clear, self.actions(values), NO_ACTION)

    def _log_joint(self, values: Floats) -> Floats:
        source = self._view.source
        return log_joint(source.scoring, Table(values[:, None]), source.log_priors)

    def _run(self, values: Floats, output: int) -> Array:
        return run(self._rule, Table(values[:, None]), output, positions=True)

    def _decide_from(self, scores: Floats) -> Array:
        given = SourceRows(
            isa.loops.GivenScores(scores.shape[1]), isa.loops.Rows(scores), Table(scores)
        )
        return run(self._after_priors, None, prediction.DECISIONS, given=given, positions=True)


def _is_flat(values: Floats) -> Array:
    """Where a row equals both its neighbours."""
    equals_next = np.append((values[1:] == values[:-1]).all(axis=1), False)
    return np.asarray(equals_next & np.roll(equals_next, 1))


def _near_changes(decisions: Array) -> Array:
    """The probes beside a change of decision, and a few of the others."""
    changes = np.append(decisions[1:] != decisions[:-1], True)
    return np.asarray(
        (np.convolve(changes, np.ones(9), "same") > 0) | (np.arange(len(changes)) % 64 == 0)
    )


def _is_clear(risks: Floats, scores: Floats) -> Array:
    """Where the best action wins by more than the rounding of scores of this size."""
    best, rival = np.sort(np.column_stack([risks, np.full(len(risks), np.inf)]))[:, :2].T
    return np.asarray(rival - best > 1e-14 * (1 + np.abs(scores)) * np.abs(best))
