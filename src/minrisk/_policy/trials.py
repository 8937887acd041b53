"""Judge many variants of one rule on the same labelled rows, which are read and scored once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from .._costs.cost import Cost, table_of
from .._costs.table import CostTable
from .._decision.proba import Proba
from .._evaluation.corrected_sample import sample_of
from .._evaluation.report import Report
from .._evaluation.sample import Interval
from .._inputs.table import Table
from .._kernels.prediction import DECISIONS, PROBA
from .._kernels.types import Array
from .._limits.caps import read_confidence
from .._limits.limit import AnyLimit
from .._rules.decider import Decider, decided_rows
from .._rules.evaluating import report_on
from .._rules.run import run
from .._rules.sources import CachedSource
from .fitted import FittedPolicy
from .learning import GivenLabels, repriced
from .parameters import with_new_terms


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
    The attributes are as in `DecidedRows`.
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
        self._decided = decided = decided_rows(decider, X, y, baseline, by_row)
        self.rule, self.X = decided.rule, decided.X
        self.kept, self.rows = decided.kept, decided.rows
        self.proba, self.taken, self.is_refused = decided.proba, decided.taken, decided.is_refused

    def report(self) -> Report:
        """What `evaluate` gives for the rule itself."""
        return report_on(self._decided, self.confidence)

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
        observed = self._decided.observed
        outcomes = GivenLabels(observed.target, observed.weights, observed.labelling)
        fitted = repriced(bare, params["confidence"], self.X, outcomes)
        return Variant(fitted, run(fitted.priced, self.X, DECISIONS, positions=True))

    def decide(self, cost: Cost) -> Array:
        """The position of each row's action under another cost, within any limits."""
        if self.limits or self._decided.is_unscored is not None:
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
        return CachedSource(fitted.source.classes, proba, self._decided.is_unscored)

    def _laid_out(self, cost: Cost) -> CostTable:
        costs = table_of(cost, self.rule.unpriced.classes)
        return costs.bind(self.rule.priced.inputs.picker(self.X)) if costs.columns else costs
