"""Judge a model or a policy on labelled rows of `X`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import ZERO_ONE
from .._costs.table import CostTable
from .._decision.classes import Clues, find_positive
from .._evaluation.evaluate import names_positive
from .._evaluation.judging import Judge
from .._evaluation.limit_checks import CountedLimit
from .._evaluation.limited_regret import limited_regret
from .._evaluation.reading import Observed, Placed, judged_rows, read_observed
from .._evaluation.report import Report, cells_to_show
from .._evaluation.rows import JudgedRows
from .._evaluation.segments import read_segments
from .._inputs.labels import positions_of
from .._inputs.picking import Picker
from .._kernels.prediction import DECISIONS, PROBA
from .._kernels.types import Array, Floats
from .._limits.counting import Population, caps_of, group_key
from .._limits.limit import AnyLimit, groups_of, place_limit, sizes_of
from .fallback_costs import check_fallback_costs
from .rule import Rule
from .run import read_source, refused_rows, run


class PricedLimit(NamedTuple):
    """A policy's limit, with its entry of `prices_`, and whether every row is charged alike."""

    limit: AnyLimit
    price: float | Mapping[Any, float]
    is_flat: bool


class JudgedRule(NamedTuple):
    """What `evaluate` asks of a model or a policy. `limits` is None for a model."""

    priced: Rule
    unpriced: Rule
    priors: dict[Any, float] | None
    positive: Any
    limits: Sequence[PricedLimit] | None


@dataclass(frozen=True, eq=False, kw_only=True)
class DecidedRows:
    """Labelled rows of `X`, with what a rule makes of them. `X` is as the rule has read it.

    Attributes:
        picker: The columns of `X`, or None if neither the cost nor a limit reads any.
        proba, taken: For each row of `X`, the probabilities and the position of the action.
        is_refused: Whether each row of `X` gets the fallback.
        is_unscored: Whether it has no probabilities either. None if there is no fallback.
        kept: The rows of `X` that have any weight.
        rows, segments: Those rows with their classes and costs, and each group's positions there.
    """

    rule: JudgedRule
    X: Any
    picker: Picker | None
    observed: Observed
    placed: Placed
    proba: Floats
    taken: Array
    is_refused: Array
    is_unscored: Array | None
    kept: Array | slice
    rows: JudgedRows
    segments: dict[Any, Array] | None


def decide_labelled(
    rule: JudgedRule, X: Any, y: Any, baseline: Any, by: Any = None, **by_row: Any
) -> DecidedRows:
    """`by_row` has the keywords of `read_observed`. No argument names a column any more."""
    priced, unpriced, costs = rule.priced, rule.unpriced, rule.unpriced.costs
    X = priced.inputs.read(X)
    given = read_source(priced, X)
    observed = read_observed(y, "y", given.rows.n_rows, **by_row)
    positions_of(observed.target.classes.tolist(), costs.classes.tolist(), "y", "classes")
    placed = Placed.of(observed, costs, rule.priors if observed.labelling is None else None)
    kept = placed.kept()
    segments = None if by is None else read_segments(by, observed.n_rows, kept)
    proba = run(unpriced, X, PROBA, given=given)
    taken = run(priced, X, DECISIONS, given=given, positions=True)
    check_fallback_costs(unpriced, X, placed.truth, taken, _judged_weights(observed))
    picker = priced.inputs.picker(X) if costs.columns or rule.limits else None
    costs = costs if picker is None else costs.bind(picker)
    return DecidedRows(
        rule=rule,
        X=X,
        picker=picker,
        observed=observed,
        placed=placed,
        proba=proba,
        taken=taken,
        is_refused=refused_rows(priced, X, given),
        is_unscored=None if priced.fallback is None else refused_rows(unpriced, X, given, PROBA),
        kept=kept,
        rows=judged_rows(observed, placed, costs, taken, baseline, proba),
        segments=segments,
    )


def _judged_weights(observed: Observed) -> Array | None:
    """Above 0 for the rows that are present and have a label, or None if all do."""
    if observed.labelling is None:
        return observed.totals
    return np.asarray(observed.weights.total() * observed.labelling.is_seen)


def report_on(decided: DecidedRows, confidence: float) -> Report:
    """What `evaluate` gives for these rows."""
    rule, picker, proba, kept = decided.rule, decided.picker, decided.proba, decided.kept
    costs, limits, clues = rule.unpriced.costs, rule.limits, Clues(ZERO_ONE, None, rule.positive)
    judge = Judge(
        confidence=confidence,
        positive=find_positive(costs.classes, clues),
        names_positive=names_positive(costs.classes, clues),
        follows_proba=not limits,
        cost_cells=cells_to_show(costs),
    )
    counted: list[CountedLimit] | None = None if limits is None else []
    if limits and picker is not None:
        counted = [_counted(each, costs, picker, proba).take(kept) for each in limits]
    n_rows = float(decided.observed.weights.repeats.sum())
    report = judge.report(decided.rows, proba[kept], n_rows, counted, decided.segments)
    # Limits are about all rows, so they cannot be repriced without those that get no label.
    if limits and picker is not None and not report.unverified_share:
        report = replace(report, calibration_regret=_regret(decided, picker))
    return replace(report, _notes=_notes(decided))


def _notes(decided: DecidedRows) -> list[str]:
    notes = []
    if decided.rule.priors is not None and not decided.placed.has_priors:
        notes.append("With propensity the rows are the population, so no priors reweigh them.")
    if n_refused := np.count_nonzero(decided.is_refused[decided.kept]):
        notes.append(
            f"Rows that got the fallback: {n_refused:,}. Their cost is the true one, but a "
            "probability or another action's cost that they lack is the mean of the other rows."
        )
    return notes


def _counted(priced: PricedLimit, costs: CostTable, X: Picker, proba: Floats) -> CountedLimit:
    limit = priced.limit
    caps, groups = caps_of(limit, costs, Population(X, proba, None, None, None))
    labels = [None] if groups is None else groups.tolist()
    prices = priced.price if isinstance(priced.price, Mapping) else {None: priced.price}
    by_key = {group_key(group): price for group, price in prices.items()}
    actions, true_class = place_limit(limit, costs)
    return CountedLimit(
        limit=limit,
        actions=actions,
        true_class=true_class,
        sizes=sizes_of(limit, X),
        codes=None if groups is None else groups_of(X, X.find(limit.per))[0],
        groups=labels,
        allowed=[cap.fraction for cap in caps],
        prices=[prices.get(group, by_key.get(group_key(group))) for group in labels],
        fitted_prices=prices,
        is_flat=priced.is_flat,
    )


def _regret(decided: DecidedRows, X: Picker) -> float | None:
    rule, observed, placed, rows = decided.rule, decided.observed, decided.placed, decided.rows
    labelled, positions = rows.labelled(), np.arange(observed.n_rows)[decided.kept]
    if rows.labelling is not None:
        positions = positions[rows.labelling.is_seen]
    weights: Array | None = None
    if placed.weights is not None:
        weights = np.zeros(observed.n_rows)
        weights[positions] = labelled.weights()
        if labelled.has_priors:
            weights[positions] = labelled.shares() * labelled.repeats.sum()
    population = Population(X, decided.proba, placed.truth, weights, weights)
    limits = [each.limit for each in rule.limits or ()]
    return limited_regret(limits, rule.priced.costs.bind(X), population, labelled, positions)
