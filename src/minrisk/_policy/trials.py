"""Judge many variants of one rule on the same labelled rows, which are read and scored once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._costs.cost import Cost, table_of
from .._costs.table import CostTable
from .._decision.proba import Proba
from .._evaluation.corrected_sample import sample_of
from .._evaluation.reading import judged_rows
from .._inputs.alignment import check_aligned
from .._inputs.picking import Picker
from .._inputs.table import Table
from .._kernels.prediction import DECISIONS, PROBA
from .._kernels.types import Array
from .._limits.caps import read_confidence
from .._limits.limit import AnyLimit
from .._rules.decider import Decider, judged_rule_of, own_columns, posterior_rule_of
from .._rules.evaluating import column_or_values, judged_weights, read_labelled_rows
from .._rules.fallback_costs import check_fallback_costs
from .._rules.run import read_source, refused_rows, run
from .._rules.sources import CachedSource
from .fitted import FittedPolicy
from .learning import Outcomes, repriced
from .parameters import with_new_terms

Interval = tuple[float, float]


class PolicyFit(NamedTuple):
    """What a policy has learned, and the parameters that it was fitted with."""

    fitted: FittedPolicy
    params: dict[str, Any]


class Variant(NamedTuple):
    """A policy with new prices, and the position of its action in each row."""

    fitted: FittedPolicy
    taken: Array


@dataclass(frozen=True)
class Result:
    """The mean cost of some decisions, and their gain over others if those were given."""

    risk: float
    interval: Interval
    gain: float | None
    gain_interval: Interval | None


class Trials:
    """Labelled rows, with the probabilities and the decisions that a model or policy gives them.

    `fit` is None for a model. `by_row` has `sample_weight`, `repeats`, `clusters` and `propensity`,
    which with `confidence` and `baseline` are as in `evaluate`.

    Attributes:
        rule: The rule that the variants start from.
        proba, taken: For each row of `X`, the probabilities and the position of the action.
        is_refused: Whether each row of `X` gets the fallback.
        kept: The rows of `X` that have any weight.
        rows: Those rows, with their classes and costs.
    """

    def __init__(
        self,
        decider: Decider,
        fit: PolicyFit | None,
        X: Any,
        y: Any,
        by_row: dict[str, Any],
        confidence: float,
        baseline: Any = None,
    ) -> None:
        self.fit, self.confidence = fit, read_confidence(confidence)
        check_aligned(X=X, y=y, baseline=baseline, **by_row)
        names = posterior_rule_of(decider).inputs.names
        by_row = {name: column_or_values(X, given, name, names) for name, given in by_row.items()}
        if hasattr(baseline, "predict"):
            baseline = baseline.predict(own_columns(baseline, X))
        X = own_columns(decider, X)
        self.rule = judged_rule_of(decider, X)
        self.X = self.rule.priced.inputs.read(X)
        given = read_source(self.rule.priced, self.X)
        self._observed, placed = read_labelled_rows(self.rule, y, given.rows.n_rows, by_row)
        self.proba = run(self.rule.unpriced, self.X, PROBA, given=given)
        self.taken = run(self.rule.priced, self.X, DECISIONS, given=given, positions=True)
        counts = judged_weights(self._observed)
        check_fallback_costs(self.rule.unpriced, self.X, placed.truth, self.taken, counts)
        self.is_refused = refused_rows(self.rule.priced, self.X, given)
        self._is_unscored = None
        if self.rule.priced.fallback is not None:
            self._is_unscored = refused_rows(self.rule.unpriced, self.X, given, PROBA)
        self.kept, costs = placed.kept(), self._bound(self.rule.unpriced.costs)
        self.rows = judged_rows(self._observed, placed, costs, self.taken, baseline, self.proba)

    @property
    def limits(self) -> tuple[AnyLimit, ...]:
        return () if self.fit is None else self.fit.fitted.limits

    @cached_property
    def own(self) -> Variant:
        """The policy with prices set on these rows, which is what its variants compare with."""
        return self.reprice()

    def reprice(self, **terms: Any) -> Variant:
        """As `Policy.reprice` does, with another `cost` or other `limits`."""
        assert self.fit is not None
        params, bare = with_new_terms(self.fit.fitted, self.fit.params | terms, self.X)
        bare = replace(bare, source=self._scored, calibration=None)
        observed = self._observed
        outcomes = Outcomes(observed.target, observed.weights, observed.labelling)
        fitted = repriced(bare, params["confidence"], self.X, outcomes)
        return Variant(fitted, run(fitted.priced, self.X, DECISIONS, positions=True))

    def decide(self, cost: Cost) -> Array:
        """The position of each row's action under another cost, within any limits."""
        if self.limits or self._is_unscored is not None:
            return self.reprice(cost=cost).taken
        return Proba(Table(self.proba), self._laid_out(cost)).choices()

    def judge(self, taken: Array, baseline: Array | None, cost: Cost | None = None) -> Result:
        """What the actions `taken` cost, under `cost` or else the rule's own."""
        rows = replace(
            self.rows,
            costs=self.rows.costs if cost is None else self._laid_out(cost).take(self.kept),
            taken=taken[self.kept],
            baseline=None if baseline is None else baseline[self.kept],
        )
        sample = sample_of(rows)
        return Result(*sample.risk(self.confidence), *sample.gain(self.confidence))

    @cached_property
    def _scored(self) -> CachedSource:
        """The calibrated probabilities, before they move to any priors."""
        assert self.fit is not None
        fitted, proba = self.fit.fitted, self.proba
        if fitted.shift is not None:
            proba = run(replace(fitted, shift=None).unpriced, self.X, PROBA)
        return CachedSource(fitted.source.classes, proba, self._is_unscored)

    @cached_property
    def _picker(self) -> Picker:
        return self.rule.priced.inputs.picker(self.X)

    def _laid_out(self, cost: Cost) -> CostTable:
        return self._bound(table_of(cost, self.rule.unpriced.classes))

    def _bound(self, costs: CostTable) -> CostTable:
        return costs.bind(self._picker) if costs.columns else costs
