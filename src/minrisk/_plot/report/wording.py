"""The rule in words."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._costs.expressions import Expression
from ..._limits.limit import AnyLimit, ClassLimit, Parity, actions_of, share_of
from ..._policy.policy import Policy
from ..._policy.trials import Trials
from ..._policy.wrong_costs import cells_of
from ..._rules.decider import Decider
from ..._rules.evaluating import JudgedRule
from .tables import Cell, Table, between, name_of, percent, table_of

MOST_LABELS = 20  # classes or actions, in a table
MOST_COLUMNS = 60


class RuleInWords(NamedTuple):
    """`facts` are sentences by their topic. `costs` is None if it is too large to show."""

    facts: dict[str, str]
    costs: Table | None


def describe_rule(decider: Decider, trials: Trials) -> RuleInWords:
    rule = trials.rule
    facts = {"Source": _source(decider, trials)}
    if rule.priced.inputs.names is not None:
        facts["Columns read"] = _listed(rule.priced.inputs.columns)
    if isinstance(decider, Policy):
        calibration = decider.calibration_
        unchanged = "None: the policy does not recalibrate the source's probabilities."
        facts["Calibration"] = unchanged if calibration is None else calibration.describe()
    if rule.priors is not None:
        shares = [f"{name_of(label)} {percent(share)}" for label, share in rule.priors.items()]
        facts["Class shares"] = f"It decides for a population with {_listed(shares)}"
    elif rule.priced.shift is not None or (trials.fit and trials.fit.fitted.shift is not None):
        facts["Class shares"] = "The probabilities are moved to the class shares of the fit."
    facts["Decision"] = "Each row gets the action of least expected cost."
    if trials.limits:
        facts["Decision"] += " The price of each limit is added first, but nobody pays it."
    params = {} if trials.fit is None else trials.fit.params
    if trials.limits and params["confidence"] is not None:
        facts["Decision"] += (
            " The limits were tightened so as to hold on new rows with a probability of "
            f"{percent(params['confidence'])}."
        )
    if params.get("fallback") is not None:
        facts["Fallback"] = f"A row that cannot be read gets {quoted(params['fallback'])}."
    return RuleInWords(facts, _cost_table(rule))


def quoted(label: Any) -> str:
    return f"“{name_of(label)}”"


def describe_limit(limit: AnyLimit) -> str:
    actions, share = " or ".join(map(quoted, actions_of(limit))), share_of(limit)
    if isinstance(limit, ClassLimit):
        rows = _weighted(limit.weight, f"the rows that get {actions}")
        return f"At most {allowed_text(share)} of {rows} may be {quoted(limit.label)}"
    rows = "the rows" if limit.among is None else f"the {quoted(limit.among)} rows"
    if isinstance(limit, Parity):
        return (
            f"The share of {rows} that get {actions} may differ by at most "
            f"{allowed_text(share).removesuffix('%')} percentage points between the groups of "
            + quoted(limit.by)
        )
    most = allowed_text(share) + (", by group," if isinstance(share, Mapping) else "")
    where = "" if limit.per is None else f", in each group of {quoted(limit.per)}"
    return f"At most {most} of {_weighted(limit.weight, rows)} may get {actions}{where}"


def allowed_text(share: float | Mapping[Any, float]) -> str:
    """In full, since it is a setting and no estimate."""
    if isinstance(share, Mapping):
        return between([min(share.values()), max(share.values())], allowed_text)
    return percent(share, digits=8)


def libraries_behind(decider: Decider) -> dict[str, str]:
    """The version of the library of each source, where that is loaded."""
    versions = {}
    source: Any = decider
    while (source := _inner(source)) is not None:
        package = type(source).__module__.partition(".")[0]
        version = getattr(sys.modules.get(package), "__version__", None)
        if isinstance(version, str):
            versions[package] = version
    return versions


def _inner(source: Any) -> Any:
    if isinstance(source, Policy):
        return source.source
    return getattr(source, "estimator", None) if isinstance(source, Decider) else None


def _source(decider: Decider, trials: Trials) -> str:
    """Only the kind of a model, since its parameters may hold anything."""
    source = _inner(decider)
    if not isinstance(source, Mapping):
        kind = type(decider if source is None else source).__name__
        kind = "model of another library" if kind == "ImportedModel" else kind
        return f"The probabilities come from a fitted {kind}."
    is_logits = trials.fit is not None and trials.fit.params.get("logits")
    kind = "scores" if is_logits else "probabilities"
    if all(label == column for label, column in source.items()):
        return f"The {kind} come with the rows, each in a column that has the name of its class."
    given = [
        f"that of {quoted(label)} in the column {quoted(column)}"
        for label, column in source.items()
        if column is not None
    ]
    return f"The {kind} come with the rows: {_listed(given)}"


def _listed(labels: list[Any]) -> str:
    n_more = len(labels) - MOST_COLUMNS
    rest = f" and {n_more:,} more" if n_more > 0 else ""
    return ", ".join(map(name_of, labels[:MOST_COLUMNS])) + f"{rest}."


def _weighted(weight: Any, rows: str) -> str:
    return rows if weight is None else f"the total {quoted(weight)} of {rows}"


def _cost_table(rule: JudgedRule) -> Table | None:
    costs = rule.unpriced.costs
    if max(len(costs.classes), len(costs.actions)) > MOST_LABELS:
        return None
    rows = [
        [name_of(label), *map(_cost_cell, cells)]
        for label, cells in zip(costs.classes.tolist(), cells_of(costs), strict=True)
    ]
    return table_of(["True class", *map(name_of, costs.actions.tolist())], rows)


def _cost_cell(cell: Any) -> Cell:
    if isinstance(cell, Expression):
        return Cell(name_of(cell))
    if isinstance(cell, np.ndarray):
        return Cell("differs by row")
    return Cell("forbidden" if cell == np.inf else f"{cell + 0:,.10g}")
