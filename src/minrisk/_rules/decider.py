"""The base of every model, wrapper and policy: all its answers come from its rule."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from typing import Any

from .._costs.cost import ZERO_ONE
from .._decision.risks import check_has_weight, model_risk, place_classes
from .._evaluation.report import Report
from .._inputs.alignment import check_aligned
from .._inputs.labels import read_target
from .._inputs.messages import one_warning
from .._kernels.prediction import DECISIONS, LOG_PROBA, PROBA, RISKS
from .._kernels.types import Array, Floats
from .._limits.caps import read_confidence
from .estimator import Estimator
from .evaluating import DecidedRows, JudgedRule, PricedLimit, decide_labelled, report_on
from .fallback_costs import check_fallback_costs
from .formula_source import FormulaSource
from .imported_source import ImportedInputs
from .inputs import Inputs
from .named_columns import column_or_values, trained_columns
from .predictor import Predictor, compile_rule
from .rule import Rule
from .run import run
from .sources import ClassifierSource, Source


class Decider(Estimator, ABC):
    """A subclass gives its rule, and gets `predict`, its kin, `score`, `evaluate` and `compile`."""

    @abstractmethod
    def _rule(self, purpose: str) -> Rule:
        """The rule, which must not belong to particular rows. `purpose` names the call if so."""

    def _rule_for(self, X: Any) -> Rule:
        """The rule for these rows, on which its cost may depend."""
        return self._rule("predict")

    def _unpriced_rule_for(self, X: Any) -> Rule:
        """The same with only the costs that someone pays."""
        return self._rule_for(X)

    def _posterior_rule(self) -> Rule:
        """A rule with the same probabilities, which works even where the cost does not."""
        return self._rule("predict_proba")

    def _source_estimator(self) -> Any:
        """The estimator that its probabilities come from, which may be itself, or None."""
        return self

    @abstractmethod
    def _stated_priors(self) -> dict[Any, float] | None:
        """The class shares of the population that it decides for, if the user gave them."""

    @abstractmethod
    def _positive_class(self) -> Any:
        """The class that its cost or its source names as the positive one, or None."""

    def _priced_limits(self) -> list[PricedLimit] | None:
        """A policy's limits with their prices. A model has None."""
        return None

    def predict(self, X: Any) -> Array:
        """For each row of `X`, the action of least expected cost, with the prices of any limits.

        >>> X = np.array([[0.1], [0.6], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> policy.predict(X).tolist()
        ['legit', 'fraud', 'fraud']
        """
        return run(self._rule_for(X), X, DECISIONS)

    def predict_risk(self, X: Any) -> Floats:
        """The true expected cost of each action for each row of `X`: nobody pays a price.

        >>> X = np.array([[0.1], [0.6], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> policy.predict_risk([[0.25]]).tolist()
        [[0.75, 0.25]]
        """
        return run(self._unpriced_rule_for(X), X, RISKS, marks_refused=True)

    def predict_proba(self, X: Any, *, out: Floats | None = None) -> Floats:
        """P(y|x) for each row of `X`, in the order of `classes_`, written to `out` if given.

        >>> counts = {"fraud": [1, 3], "legit": [9, 1]}  # below 100, and from 100
        >>> model = minrisk.HistogramBayes.from_counts(counts, bins=[100])
        >>> model.predict_proba([[500]]).round(2).tolist()
        [[0.75, 0.25]]
        """
        return run(self._posterior_rule(), X, PROBA, out, marks_refused=True)

    def predict_log_proba(self, X: Any, *, out: Floats | None = None) -> Floats:
        """log P(y|x) for each row of `X`, written to `out` if given.

        >>> model = minrisk.LDA.from_params(means=[[0], [2]], covariance=[[1]])
        >>> model.predict_log_proba([[-1000]]).round().tolist()  # too small for predict_proba
        [[0.0, -2002.0]]
        """
        return run(self._posterior_rule(), X, LOG_PROBA, out, marks_refused=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """1 minus the mean cost of `predict` on `X` and `y`, which by default is the accuracy.

        With `priors`, the rows are reweighed to those class shares. `sample_weight` says how much
        each row matters.

        >>> model = minrisk.NaiveBayes().fit([["web"], ["shop"]], ["fraud", "legit"])
        >>> model.score([["web"], ["web"]], ["fraud", "legit"])
        0.5
        """
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        rule, priors = self._rule_for(X), self._stated_priors()
        costs = self._unpriced_rule_for(X).costs if rule.bans else rule.costs
        if costs.constants is None and priors is None:  # a class that it never saw is a mistake
            decisions = run(rule, X, DECISIONS)
            return 1 - model_risk(y, decisions, ZERO_ONE, rule.classes, None, None, sample_weight)
        X = rule.inputs.read(X)
        choices = run(rule, X, DECISIONS, positions=True)
        target = read_target(y, sample_weight, len(choices))
        check_has_weight(target.weights, len(choices))
        truth, weights = place_classes(target, costs, priors)
        check_fallback_costs(rule, X, truth, choices, weights)
        costs = costs.bind(rule.inputs.picker(X)) if costs.columns else costs
        return 1 - costs.mean_paid(truth, choices, weights)

    def evaluate(
        self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        repeats: Any = None,
        baseline: Any = None,
        clusters: Any = None,
        propensity: Any = None,
        by: Any = None,
        confidence: float = 0.95,
    ) -> Report:
        """Judge `predict` on rows that it was not fitted on, at the true cost.

        Args:
            X, y: The rows and their classes. `X` may have more columns than are read.
            sample_weight, repeats, clusters, propensity, by: As in `minrisk.evaluate`, or the name
                of a column of `X`.
            baseline: What to measure the gain over: another fitted model or policy, an action
                for each row, or one for all.
            confidence: The probability with which each interval should cover the truth.

        >>> X = np.array([[0.1], [0.6], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> report = policy.evaluate(X, ["legit", "legit", "fraud"], by=["web", "web", "shop"])
        >>> round(report.risk, 2), report.segments["web"].risk
        (0.33, 0.5)
        """
        confidence = read_confidence(confidence)
        by_row = {
            "sample_weight": sample_weight,
            "repeats": repeats,
            "clusters": clusters,
            "propensity": propensity,
            "by": by,
        }
        with one_warning():
            return report_on(decided_rows(self, X, y, baseline, by_row), confidence)

    def compile(self) -> Predictor:
        """An immutable, thread-safe `Predictor` that decides one row at a time.

        A policy's row holds the values of its `columns_`.

        >>> model = minrisk.NaiveBayes().fit([["web"], ["shop"]], ["fraud", "legit"])
        >>> model.compile().predict(["web"])
        'fraud'
        """
        twin = copy.copy(self)  # which no other thread's batch can reach
        rule = twin._rule("compile")
        return compile_rule(rule, rule, twin)


def own_columns(model: Any, X: Any) -> Any:
    """`X` as this model takes it, which may be another library's."""
    inputs = model._posterior_rule().inputs if isinstance(model, Decider) else None
    return trained_columns(model, X, inputs)


def rule_of(model: Any, purpose: str) -> Rule:
    """The rule of a fitted model, wrapper or policy, for the call named `purpose`."""
    return _decider(model)._rule(purpose)


def rule_for(model: Any, X: Any) -> Rule:
    """The same for the rows `X`, on which the cost may depend."""
    return _decider(model)._rule_for(X)


def posterior_rule_of(model: Any) -> Rule:
    """The same where only the probabilities matter."""
    return _decider(model)._posterior_rule()


def decided_rows(model: Any, X: Any, y: Any, baseline: Any, by_row: dict[str, Any]) -> DecidedRows:
    """Read the arguments of `evaluate`, and decide the rows. Those in `by_row` may name columns."""
    decider = _decider(model)
    names = decider._posterior_rule().inputs.names
    check_aligned(X=X, y=y, baseline=baseline, **by_row)
    by_row = {name: column_or_values(X, given, name, names) for name, given in by_row.items()}
    if hasattr(baseline, "predict"):
        baseline = baseline.predict(own_columns(baseline, X))
    X = own_columns(decider, X)
    rule = JudgedRule(
        priced=decider._rule_for(X),
        unpriced=decider._unpriced_rule_for(X),
        priors=decider._stated_priors(),
        positive=decider._positive_class(),
        limits=decider._priced_limits(),
    )
    return decide_labelled(rule, X, y, baseline, **by_row)


def source_of(estimator: Any, role: str) -> Source:
    """The formula of a fitted minrisk model, and else a source that calls `predict_proba`."""
    if getattr(type(estimator), "predict_proba", None) is Decider.predict_proba:
        rule = posterior_rule_of(estimator)
        is_bare = type(rule.inputs) in (Inputs, ImportedInputs) and rule.calibration is None
        if is_bare and isinstance(rule.source, FormulaSource):
            return rule.source
    return ClassifierSource(estimator, role)


def source_estimator(model: Any) -> Any:
    """The estimator at the bottom of any policies and wrappers, or None if there is none."""
    while isinstance(model, Decider) and (inner := model._source_estimator()) is not model:
        model = inner
    return model


def _decider(model: Any) -> Decider:
    if isinstance(model, Decider):
        return model
    raise TypeError(
        f"model must be a minrisk model or a Policy, not {describe(model)}; make another "
        "library's classifier the source of a Policy"
    )


def describe(model: Any) -> str:
    """What an error calls an object that was passed as a model."""
    return f"the class {model.__name__} itself" if isinstance(model, type) else type(model).__name__
