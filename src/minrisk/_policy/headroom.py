"""How much a better rule on the same columns would save."""

# ruff: noqa: SLF001

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import Cost
from .._costs.table import CostTable
from .._decision.decisions import decide
from .._decision.risks import place_actions, place_classes
from .._display import Printable, Sheet, Span
from .._evaluation.evaluate import evaluate
from .._evaluation.report import Report
from .._inputs.alignment import check_aligned
from .._inputs.columns import Column
from .._inputs.labels import read_target, weigh_classes
from .._inputs.messages import collecting, one_warning, show_all
from .._inputs.picking import Unread
from .._inputs.table import Table, read_table
from .._kernels.types import Array, Floats
from .._models.boosted.model import BoostedBayes
from .._models.learned.customers import find_customers
from .._models.learned.groups import read_groups
from .._models.learned.times import passing_times
from .._reports.row_costs import RowCosts
from .._rules.decider import posterior_rule_of, rule_for
from .._rules.inputs import Inputs, PickedInputs
from .._rules.named_columns import column_or_values, trained_columns
from .._rules.run import read_source, refused_rows
from .policy import Policy

Interval = tuple[float, float]
Judge = Callable[..., Report]  # `evaluate` on the given rows, for a cost and decisions

N_FOLDS = 5
FEWEST_CLUSTERS = 10
LEAST_PROBA = 1e-12  # a class that a fold lacks stays possible, so an infinite cost still forbids


@dataclass(frozen=True, repr=False)
class Headroom(Printable):
    """What `headroom` found.

    Attributes:
        value: How much less the rival rule cost in a row. It is negative if the rival did worse.
        interval: (low, high) for that. The low end is a lower bound on the excess risk.
        confidence: That of the interval.
        risk: The mean cost of the rule that was judged.
        columns: Those that the rival could use, beside the rule's own probabilities.
    """

    value: float
    interval: Interval
    confidence: float
    risk: float
    columns: list[Any]

    def to_dict(self) -> dict[str, Any]:
        """Each attribute as plain Python numbers and lists."""
        return asdict(self) | {"interval": list(self.interval)}

    def _parts(self) -> list[Sheet | str]:
        header = ["", "cost per row", f"{100 * self.confidence:.10g}% interval"]
        rows = [["risk", self.risk, ""], ["headroom", self.value, Span(*self.interval)]]
        if self.interval[0] > 0:
            verdict = f"A better rule would save at least {self.interval[0]:.4g} a row."
        else:
            verdict = "No rule was found that is clearly better, though one may exist."
        return [
            Sheet("What a better rule would save", header, rows),
            f"{verdict} The search used the columns {show_all(self.columns)}.",
        ]


class PricedDecisions(NamedTuple):
    """A rule's decisions, and what each row cost with the prices of the limits added."""

    decisions: Array
    priced_costs: Floats


def headroom(
    model: Any, X: Any, y: Any, *, clusters: Any = None, confidence: float = 0.95, rng: Any = 0
) -> Headroom:
    """How much less a better rule on the same columns would cost, as `value` and `interval`.

    A rival `BoostedBayes` learns from the columns that the rule reads and from its probabilities.
    Each row is decided by a rival that has not seen it, under the same cost, priors and limits.
    The low end of the interval bounds the rule's excess risk from below. Nothing bounds it from
    above, since the rival may miss what a still better rule would find.

    Args:
        model: A fitted model or policy.
        X, y: Rows that it was not trained on, and their classes.
        clusters: A label for each row, or the name of a column of them. The rows of one cluster,
            such as a customer, are held out together. By default, repeated customers are sought
            as in `BoostedBayes`.
        confidence: That of the interval.
        rng: The seed or generator that deals the rows into folds.

    >>> truth = minrisk.QDA.from_params(means=[[0], [0]], covariances=[[[1]], [[9]]])
    >>> line = minrisk.LDA().fit(*truth.sample(1000, rng=0))
    >>> minrisk.headroom(line, *truth.sample(1000, rng=1)).interval[0] > 0.1
    True
    """
    check_aligned(X=X, y=y, clusters=clusters)
    inputs = posterior_rule_of(model).inputs
    clusters = column_or_values(X, clusters, "clusters", inputs.names)
    X = trained_columns(model, X, inputs)
    rule, rng = rule_for(model, X), np.random.default_rng(rng)
    with one_warning():
        decisions, log_proba = model.predict(X), model.predict_log_proba(X)
        columns, table = _columns_read(rule.inputs, X)
        # This also refuses, before the slow part, whatever cannot be judged.
        risk = model.evaluate(X, y, clusters=clusters, confidence=confidence).risk
        costs, priors = model._unpriced_rule_for(X).costs, model._stated_priors()
        costs = costs.bind(rule.inputs.picker(rule.inputs.read(X))) if costs.columns else costs
        truth = place_classes(read_target(y, None, table.n_rows), costs, priors)[0]
    cost = _as_cost(costs)

    with collecting([]):  # what the folds would warn of is no fault in the user's input
        if clusters is None:
            clusters = find_customers(table, truth, _are_categories(table))
        labels = costs.classes[truth]
        judge: Judge = partial(
            evaluate, labels, None, priors=priors, clusters=clusters, confidence=confidence
        )

        groups = _numbered(clusters, len(truth))
        lasting = _lasting_columns(table, truth, costs.classes, groups)
        features = Table([*map(table.column, lasting), *_scores(log_proba)])
        proba = _cross_fitted(features, truth, groups, costs.classes, priors, rng)

        if rule.prices or rule.bans or rule.fallback is not None:
            own = _decided_as(model, X, np.exp(log_proba), truth)
            rival = _decided_as(model, X, proba, truth)
            value, interval = _saving(judge, cost, own.decisions, rival.decisions)
            if rule.prices and np.isfinite(value):
                # The prices depend on these rows too. Charging them brings in that uncertainty.
                saved = own.priced_costs - rival.priced_costs
                below, above = _margins(judge, costs.classes, saved)
                interval = min(interval[0], value - below), max(interval[1], value + above)
        else:
            rival_decisions = decide(proba, cost, classes=costs.classes)
            value, interval = _saving(judge, cost, decisions, rival_decisions)
    return Headroom(value, interval, float(confidence), risk, [columns[j] for j in lasting])


def _saving(judge: Judge, cost: Cost, own: Array, rival: Array) -> tuple[float, Interval]:
    """How much less the rival's decisions cost than the rule's own, and the interval for that."""
    report = judge(cost, decisions=rival, baseline=own)
    assert report.gain is not None and report.gain_interval is not None
    return report.gain, report.gain_interval


def _margins(judge: Judge, classes: Array, amounts: Floats) -> tuple[float, float]:
    """How far the interval for the mean of these amounts reaches below it and above it."""
    cost = Cost({label: {"amount": amounts} for label in classes.tolist()})
    report = judge(cost, decisions=np.full(len(amounts), "amount"))
    return report.risk - report.interval[0], report.interval[1] - report.risk


def _numbered(clusters: Any, n_rows: int) -> Array:
    """Each row's cluster, from 0. Without clusters, each row is one."""
    is_column = isinstance(clusters, Column)
    given = clusters.factorized()[0] if is_column else read_groups(clusters, n_rows)
    groups = np.arange(n_rows) if given is None else np.unique(given, return_inverse=True)[1]
    if (n_groups := groups.max() + 1) < FEWEST_CLUSTERS:
        raise ValueError(
            f"headroom needs at least {FEWEST_CLUSTERS} rows or clusters, to hold some out in "
            f"turn, but there are {n_groups}"
        )
    return groups


def _columns_read(inputs: Inputs, X: Any) -> tuple[list[Any], Table]:
    """The names and the values of the columns that the rule reads.

    The others are left alone, since they may hold the outcome or be known only after it.
    """
    rows = inputs.read(X)
    if not isinstance(inputs, PickedInputs) or isinstance(rows, Unread):
        try:
            table = read_table(inputs.for_source(rows))
        except (TypeError, ValueError) as error:
            raise TypeError(
                "headroom learns from the rule's columns, so X must be a dense table or a frame"
            ) from error
        return list(table.names or range(table.n_columns)), table
    others = map(inputs.picker(rows).find, inputs.other_keys)
    positions = list(dict.fromkeys([*inputs.source_positions(rows), *others]))
    return [rows.names[j] for j in positions], Table([rows.column(j) for j in positions])


def _as_cost(costs: CostTable) -> Cost:
    """The cost of particular rows, in the form that the public functions take."""
    cells = costs.matrix.tolist()
    for vector in costs.vectors:
        row = cells[vector.true_class]
        row[vector.action] = row[vector.action] + vector.values
    actions = costs.actions.tolist()
    by_action = [dict(zip(actions, row, strict=True)) for row in cells]
    return Cost(dict(zip(costs.classes.tolist(), by_action, strict=True)))


def _are_categories(table: Table) -> list[bool]:
    columns = map(table.column, range(table.n_columns))
    return [column.content == "text" or column.categorical for column in columns]


def _lasting_columns(table: Table, truth: Array, classes: Array, groups: Array) -> list[int]:
    """All but the times whose effect passes. Hindsight of a bad week is no better rule."""
    customers = groups if groups.max() + 1 < len(groups) else None
    target = weigh_classes(classes, truth, None)
    passing = passing_times(table, target, _are_categories(table), customers)
    return [j for j in range(table.n_columns) if j not in passing]


def _scores(log_proba: Floats) -> list[Column]:
    """The rule's own opinion as columns: the log-odds of two classes, else each log-probability."""
    scores = np.diff(log_proba, axis=1) if log_proba.shape[1] == 2 else log_proba
    return [Column(np.ascontiguousarray(score)) for score in scores.T]


def _cross_fitted(
    features: Table,
    truth: Array,
    groups: Array,
    classes: Array,
    priors: dict[Any, float] | None,
    rng: np.random.Generator,
) -> Floats:
    """Each row's probabilities, from a model that was fitted on the other folds."""
    folds, proba = _folds(groups, truth, rng), np.zeros((len(truth), len(classes)))
    for fold in range(N_FOLDS):
        train, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        rival = BoostedBayes(random_state=int(rng.integers(2**31)))
        rival.fit(features.take(train), truth[train], groups=groups[train])
        found = rival.predict_proba(features.take(held))
        if priors is not None:
            found *= np.array([priors[k] for k in classes[rival.classes_].tolist()]) / rival.priors_
        proba[np.ix_(held, rival.classes_)] = found
    proba = np.maximum(proba, LEAST_PROBA)
    return np.asarray(proba / proba.sum(axis=1, keepdims=True))


def _folds(groups: Array, truth: Array, rng: np.random.Generator) -> Array:
    """Deal whole groups into folds, so that each fold gets its share of the rarer classes."""
    rarest = np.full(groups.max() + 1, len(truth))  # the size of each group's rarest class
    np.minimum.at(rarest, groups, np.bincount(truth)[truth])
    order = np.lexsort((rng.random(len(rarest)), rarest))
    return np.asarray(np.argsort(order)[groups] % N_FOLDS)


def _decided_as(policy: Policy, X: Any, proba: Floats, truth: Array) -> PricedDecisions:
    """Decide by these probabilities, with prices that keep the policy's limits on these rows.

    Both rules are priced anew, so that neither gains by using more of a limit than the other. A
    row that gets the policy's fallback keeps it.
    """
    fitted = policy._require_fit()
    is_refused = refused_rows(fitted.priced, X, read_source(fitted.priced, X))
    proba = np.where(is_refused[:, None], np.nan, proba)
    rows, keys = fitted.inputs.picker(fitted.inputs.read(X)), fitted.inputs.other_keys
    source = {label: ("probability of", label) for label in policy.classes_.tolist()}
    columns = [*(rows.column(rows.find(key)) for key in keys), *map(Column, proba.T.copy())]
    table, priors = Table(columns, (*keys, *source.values())), policy._stated_priors()
    twin = Policy(
        source,
        fitted.cost,
        limits=fitted.limits,
        confidence=policy.confidence,
        calibration=None,
        priors=priors,
        train_priors=priors,
        fallback=policy.fallback,
    )
    try:
        twin.fit(table, policy.classes_[truth])
    except ValueError as error:
        raise ValueError(
            f"headroom holds the policy and a rival to the same terms on these rows, but {error}"
        ) from None
    decisions, every_row = twin.predict(table), np.arange(len(truth))
    taken = place_actions(decisions, fitted.costs, len(truth))
    matrices = RowCosts(rule_for(twin, table), table, len(truth)).matrices(every_row)
    return PricedDecisions(decisions, matrices[every_row, truth, taken])
