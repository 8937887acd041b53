"""P(action | class) in closed form: for two Gaussian classes, and for any classes on one column."""

from __future__ import annotations

import numpy as np

from ..._costs.table import CostTable, per_row_error
from ..._inputs.labels import positions_of
from ..._inputs.table import Table
from ..._kernels.types import Array, Floats
from ..._rules.decider import rule_of
from ..._rules.run import log_joint
from ..columns.line import Line
from ..gaussians.exact_risk import action_rates
from .fitted import FittedModel
from .rules import PURPOSE, Asker
from .runs import NO_ACTION, filled_in, find_runs, in_parts
from .view import ModelView, priced_matrix

NEGLIGIBLE = -800  # a log-density
SHORTEST_RUN = 4  # in probes


def exact_rates(truth: FittedModel, asker: Asker, counted: Array) -> Floats | None:
    """P(action | class) of the rule that `asker` asks, or None if there is no closed form.

    Only the rows of the classes that are `counted` are meaningful.
    """
    rates = _gaussian_rates(truth, asker.believed, asker.costs, counted)
    line = truth.likelihood.line() if rates is None else None
    return rates if line is None else _line_rates(truth, line, asker, counted)


def _gaussian_rates(
    truth: FittedModel, view: ModelView | None, costs: CostTable, counted: Array
) -> Floats | None:
    """The rates of a Gaussian rule on two Gaussian classes, or None if either is not that."""
    if view is None or view.is_calibrated or not len(truth.classes) == len(view.priors) == 2:
        return None
    actual, believed = truth.likelihood.gaussians, view.fitted.likelihood.gaussians
    # A column that is always missing here is not Gaussian to a rule that reads it.
    is_mismatched = view.fitted is not truth and "empty" in truth.schema.contents
    if actual is None or believed is None or is_mismatched:
        return None
    own = rule_of(view.decider, PURPOSE)
    if own.costs.has_arrays:
        raise per_row_error(PURPOSE)
    found = action_rates(actual(), believed(), view.priors, priced_matrix(own))
    used, rates = found[counted].any(axis=0), np.zeros(costs.matrix.shape)
    actions = positions_of(own.actions[used].tolist(), costs.actions.tolist(), "rule", "actions")
    rates[:, actions] = found[:, used]
    return rates


def _line_rates(truth: FittedModel, line: Line, asker: Asker, counted: Array) -> Floats | None:
    log_priors = np.where(counted, 0, -np.inf)

    def choose_part(values: Floats) -> Array:
        logs = log_joint(truth.likelihood, Table(values[:, None]), log_priors)
        actions, can_occur = np.full(len(values), NO_ACTION), logs.max(axis=1) > NEGLIGIBLE
        if can_occur.any():
            actions[can_occur] = asker.actions([values[can_occur]])
        return actions

    def choose(values: Floats) -> Array:
        return in_parts(choose_part, values, len(counted))

    probes = line.probes
    believed = None if asker.believed is None else asker.believed.fitted
    is_opaque = believed is None or (
        believed.likelihood.line() is None and not believed.likelihood.axes[0].has_cells
    )
    if len(probes) > 1 and is_opaque:
        probes = filled_in(probes, line.is_discrete)
    elif believed is not None and believed is not truth and len(probes) > 1:
        probes = _with_own(line, believed)
    actions = choose(probes)
    if is_opaque and _is_ragged(probes, actions, line.is_discrete):
        return None
    cuts, taken = find_runs(probes, actions, choose, line.is_discrete)
    below = line.below(cuts) if len(cuts) else np.empty((0, len(counted)))
    rates = np.zeros((len(asker.costs.actions), len(counted)))
    np.add.at(rates, taken, np.maximum(np.diff(below, axis=0, prepend=0, append=1), 0))
    return rates.T


def _is_ragged(probes: Floats, actions: Array, is_discrete: bool) -> bool:
    """Whether a run is so short that there may be others which no probe meets."""
    probes, actions = probes[actions != NO_ACTION], actions[actions != NO_ACTION]
    changes = np.flatnonzero(np.diff(actions))
    if is_discrete:  # nothing hides between neighbours
        changes = changes[np.diff(probes)[changes] > 1]
    return bool((np.diff(changes) < SHORTEST_RUN).any())


def _with_own(line: Line, believed: FittedModel) -> Floats:
    """The probes, and those at which another model may change its mind."""
    other = believed.likelihood.line()
    own = believed.likelihood.axes[0].points if other is None else other.probes
    own = own[(line.probes[0] < own) & (own < line.probes[-1])]
    if line.is_discrete:
        starts = line.probes[np.searchsorted(line.probes, own, "right") - 1]
        own = starts + np.ceil(own - starts)
    return np.union1d(line.probes, own)
