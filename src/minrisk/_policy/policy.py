"""The public face of a policy."""

from __future__ import annotations

import copy
import os
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._costs.types import CostLike
from .._decision.classes import Clues
from .._inputs.alignment import check_aligned
from .._inputs.arrays import read_number
from .._inputs.messages import collecting, one_warning
from .._inputs.options import CalibrationMethod, PriorsLike
from .._inputs.picking import Unread
from .._kernels.types import Array, Floats
from .._limits.allocation import read_capacity
from .._models.imported import ImportedModel
from .._rules.decider import Decider
from .._rules.estimator import UNCHANGED, not_fitted, parameter_defaults
from .._rules.evaluating import PricedLimit
from .._rules.predictor import Predictor, compile_rule
from .._rules.rule import Rule
from .._rules.sources import ClassifierSource
from .._storage import archive
from .._storage.migrations import upgrade_estimator
from .._storage.registry import StoredType, register
from .._storage.versions import FORMAT
from .calibration_summary import CalibrationSummary, summary_of
from .exploring import explored, read_reveals
from .fitted import FittedPolicy
from .frontier import Frontier, resized_limits, trace_frontier
from .importing import PLAIN_SOURCES, copied_source, kept_source, read_for_fit
from .learning import learn, read_outcomes, repriced
from .parameters import bare_policy, check_class_order, copied, with_new_terms
from .prices import allocated
from .state import learned_state, saved_state, stored_columns, with_learned
from .trials import PolicyFit, Trials


class Policy(Decider):
    """The whole rule that is deployed: probabilities, their repair, the cost and the limits.

    Args:
        source: A fitted classifier or a native booster, which `fit` imports if it can and else
            copies. Or a dict from every class to the column of `X` with its probability, where
            one class may have None for the remainder.
        cost: A `Cost`, or what `Cost` takes, with `col` for what differs by row. None is the cost
            of a minrisk model as the source, and else 0-1 cost.
        features: The columns for the classifier. By default those that it names, else all.
        limits: A list of `Limit`, `ClassLimit` and `Parity`, each of which gets a price.
        confidence: Tighten the limits so that they all hold on new rows with this probability.
        calibration: "logistic", or for two classes "isotonic", repairs the probabilities. "check"
            never changes them, but refuses a source that is clearly off. None trusts the source.
        priors: The class shares of the population to decide for.
        train_priors: Those behind the source, without `calibration`. By default its `priors_`.
            The probabilities move from these to `priors`, or else to the class shares of `y`.
        logits: Whether the columns of a dict source hold scores, such as log-odds, in place of
            probabilities. The class with None scores 0. With calibration, scorecard points will
            do, whichever way they run.
        fallback: The action for a row that would be refused for its values, such as a missing
            score or amount. Such a row counts towards the limits and the mean cost. It has NaN in
            `predict_risk`, and in `predict_proba` too if the source refuses it.

    >>> cost = {
    ...     "fraud": {"approve": minrisk.col(1), "review": 4, "block": 0},
    ...     "legit": {"approve": 0, "review": 4, "block": 10},
    ... }
    >>> X = [[0.01, 100], [0.1, 100], [0.3, 100], [0.9, 100]]  # a probability and an amount
    >>> limits = [minrisk.Limit("review", 0.25)]
    >>> minrisk.Policy({"fraud": 0, "legit": None}, cost, limits=limits).fit(X).predict(X).tolist()
    ['approve', 'review', 'block', 'block']
    """

    __module__ = "minrisk"
    _fitted: FittedPolicy | None = None
    _why_not_imported: str | None = None
    _own: dict[str, Any]  # copies of the parameters as they were in fitting, or the imported source

    def __init__(
        self,
        source: Any,
        cost: CostLike | None = None,
        *,
        features: Any = None,
        limits: Any = (),
        confidence: float | None = None,
        calibration: CalibrationMethod | None = "check",
        priors: PriorsLike | None = None,
        train_priors: PriorsLike | None = None,
        logits: bool = False,
        fallback: Any = None,
    ) -> None:
        self.source, self.cost, self.features, self.limits = source, cost, features, limits
        self.confidence, self.calibration = confidence, calibration
        self.priors, self.train_priors = priors, train_priors
        self.logits, self.fallback = logits, fallback

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        repeats: Any = None,
        propensity: Any = None,
    ) -> Self:
        """Calibrate, then set the prices, on rows `X` that the source was not trained on.

        The classes `y` are needed to calibrate or check the source, and for a limit with `among`
        and confidence. `sample_weight` says how much each row matters, whatever its scale, and
        `repeats` how many times it was observed.

        `propensity` is the chance that each row had of getting its label. With it, `y` may have
        missing labels, and the calibration, the check and the limits are corrected for them. It
        may be the name of a column of `X`, and so may the weights.

        >>> X = np.array([[0.1], [0.6], [0.7], [0.9]])
        >>> limit = minrisk.Limit("fraud", 0.25)
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}, limits=[limit])
        >>> policy.fit(X).predict(X).tolist()
        ['legit', 'legit', 'legit', 'fraud']
        """
        check_aligned(X=X, y=y, sample_weight=sample_weight, repeats=repeats, propensity=propensity)
        params, rows = copied(self.get_params(deep=False)), read_for_fit(self.source, X)
        params["source"], why_not_imported = kept_source(
            self.source, params["features"], rows, self.fallback is not None
        )
        with one_warning():
            bare = bare_policy(params, rows.own_names, rows.n_columns)
            outcomes = read_outcomes(y, sample_weight, repeats, propensity, rows)
            check_class_order(
                bare, params["source"], outcomes.target, params["priors"], params["train_priors"]
            )
            read = rows if isinstance(rows, Unread) else bare.inputs.read(X)
            fitted = learn(bare, params, read, outcomes)
        vars(self).update(_fitted=fitted, _own=params, _why_not_imported=why_not_imported)
        self._note_why_not_imported()
        return self

    def reprice(
        self,
        X: Any,
        y: Any = None,
        *,
        cost: CostLike | None = UNCHANGED,
        limits: Any = UNCHANGED,
        sample_weight: Any = None,
        repeats: Any = None,
        propensity: Any = None,
    ) -> Self:
        """A new policy with the same source and calibration, and prices set on the rows `X`.

        `cost` and `limits` replace the policy's own if they are given. `y`, `sample_weight`,
        `repeats` and `propensity` are as in `fit`, but only serve to count the limits.

        >>> X = np.array([[0.1], [0.6], [0.7], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> policy.reprice(X, limits=[minrisk.Limit("fraud", 0.25)]).predict(X).tolist()
        ['legit', 'legit', 'legit', 'fraud']
        """
        old = self._require_fit()
        check_aligned(X=X, y=y, sample_weight=sample_weight, repeats=repeats, propensity=propensity)
        terms = {"cost": cost, "limits": limits}
        changes = {name: value for name, value in terms.items() if value is not UNCHANGED}
        rows = old.inputs.read(X)
        with one_warning():
            params, bare = with_new_terms(old, self._params() | copied(changes), rows)
            outcomes = read_outcomes(y, sample_weight, repeats, propensity, rows)
            check_class_order(bare, params["source"], outcomes.target)
            fitted = repriced(bare, params["confidence"], bare.inputs.read(X), outcomes)
        twin = copy.copy(self)
        vars(twin).update(
            changes, features=copy.copy(params["features"]), _fitted=fitted, _own=params
        )
        twin._note_why_not_imported()  # noqa: SLF001
        return twin

    def frontier(
        self,
        X: Any,
        y: Any,
        limit: int,
        shares: Any,
        *,
        sample_weight: Any = None,
        repeats: Any = None,
        clusters: Any = None,
        propensity: Any = None,
        confidence: float = 0.95,
    ) -> Frontier:
        """The price and the mean cost at other sizes of one limit, with the other limits kept.

        For each share it does what `reprice` and then `evaluate` do on these rows.

        Args:
            X, y: Rows that the source was not trained on, and their classes.
            limit: The position of the limit in `limits`.
            shares: The shares to try. For a `Parity` they are values of `within`, and with `per`
                each may be a dict by group.
            sample_weight, repeats, clusters, propensity, confidence: As in `evaluate`.

        Returns:
            A table with the arrays `share`, `price`, `risk` and `interval`. `gain` and
            `gain_interval` say what each share saves over the limit's own. Where the limits cannot
            hold, `feasible` is False and the figures are NaN. `plot.frontier` draws it.

        >>> X, y = [[0.1], [0.6], [0.7], [0.9]], ["legit", "legit", "fraud", "fraud"]
        >>> limits = [minrisk.Limit("fraud", 0.25)]
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}, limits=limits).fit(X)
        >>> policy.frontier(X, y, 0, [0, 0.25, 0.5]).risk.tolist()
        [0.5, 0.25, 0.0]
        """
        resized = resized_limits(self._require_fit().limits, limit, shares)
        by_row = {
            "sample_weight": sample_weight,
            "repeats": repeats,
            "clusters": clusters,
            "propensity": propensity,
        }
        with one_warning():
            trials = Trials(self, fit_of(self), X, y, by_row, confidence)
            return trace_frontier(trials, limit, resized)

    def explore(
        self, X: Any, *, reveals: Any, budget: float, rng: Any = None
    ) -> tuple[Array, Floats]:
        """Decide as `predict` does, but switch a few rows at random so as to learn their labels.

        It returns the decisions, and each row's chance of getting its label. Keep those chances,
        and pass them as `propensity` to `evaluate` and `fit`. The switched rows come on top of
        what the limits allow.

        Args:
            X: The rows to decide.
            reveals: The action after which a row's label is learned, or a list of them. A row
                that switches gets the cheapest, and never one that is forbidden to it.
            budget: The expected extra cost for each row of `X`, with the prices of any limits.
                Most of it goes to the rows where it makes the estimated risk most precise. What
                one call cannot spend is lost, so small batches explore less.
            rng: A seed or a NumPy `Generator`. Give each batch new random numbers.

        >>> X = np.array([[0.1], [0.6], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> decisions, propensity = policy.explore(X, reveals="legit", budget=0.05, rng=0)
        >>> propensity.round(2).tolist()
        [1.0, 0.33, 0.1]
        """
        fitted = self._require_fit()
        revealing = read_reveals(reveals, fitted.costs.actions)
        budget, generator = read_number(budget, "budget", 0), np.random.default_rng(rng)
        with one_warning():
            return explored(fitted, fitted.inputs.read(X), revealing, budget, generator)

    def allocate(self, X: Any, capacity: Any) -> Array:
        """The cheapest decisions for all of `X` in which no action exceeds its count.

        A count in `capacity`, `{action: most rows}`, replaces a limit on the plain share of that
        action. Every other limit is kept on these rows, with `among` counted from the
        probabilities.

        >>> X = np.array([[0.1], [0.6], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> policy.allocate(X, {"fraud": 1}).tolist()
        ['legit', 'legit', 'fraud']
        """
        fitted = self._require_fit()
        counts = read_capacity(capacity, fitted.costs.actions)
        return allocated(fitted, fitted.inputs.read(X), counts)

    def compile(self) -> Predictor:
        """An immutable, thread-safe `Predictor` for one row, which holds the values of `columns_`.

        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit([[0.1], [0.9]])
        >>> policy.compile().predict([0.8])
        'fraud'
        """
        fitted = self._require_fit()
        fitted.check_row_order()
        twin = copy.copy(self)
        vars(twin)["source"] = self._own["source"]  # so the predictor needs no other library
        return compile_rule(fitted.priced, fitted.unpriced, twin)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy to one file at `path`, atomically. `minrisk.load` reads it.

        >>> X = np.array([[0.1], [0.6], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> policy.save("policy.minrisk")
        >>> minrisk.load("policy.minrisk").predict([[0.8]]).tolist()
        ['fraud']
        """
        archive.write(path, self)

    @property
    def classes_(self) -> Array:
        """The sorted classes."""
        return self._require_fit().source.classes.copy()

    @property
    def actions_(self) -> Array:
        """The actions, in the order of the columns of `predict_risk`."""
        return self._require_fit().costs.actions.copy()

    @property
    def columns_(self) -> list[Any]:
        """The columns that it reads: the source's, then the others in order of first mention."""
        return list(self._require_fit().inputs.columns)

    @property
    def categories_(self) -> dict[Any, Array]:
        """By column: the source's categories, the groups of limits and the text in expressions."""
        return self._require_fit().plain_categories()

    @property
    def prices_(self) -> list[Any]:
        """For each limit a float, or with groups a dict by group. That of a share of 0 is inf."""
        return self._require_fit().plain_prices()

    @property
    def calibration_(self) -> CalibrationSummary | None:
        """The calibration that was fitted, or None. It prints, and has its `method` and numbers."""
        fitted = self._require_fit()
        if fitted.calibration is None:
            return None
        return summary_of(fitted.calibration, fitted.source)

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name. The policy then needs a new fit.

        `source__name` sets that of a copy of the source, and leaves the original as it is.
        """
        if any(key.startswith("source__") for key in params):
            params = {"source": copied_source(params.get("source", self.source))} | {
                key: value for key, value in params.items() if key != "source"
            }
        return super().set_params(**params)

    def _require_fit(self) -> FittedPolicy:
        if self._fitted is None:
            raise not_fitted(self)
        return self._fitted

    def _rule(self, purpose: str) -> Rule:
        return self._require_fit().priced

    def _rule_for(self, X: Any) -> Rule:
        return self._require_fit().priced

    def _unpriced_rule_for(self, X: Any) -> Rule:
        return self._require_fit().unpriced

    def _posterior_rule(self) -> Rule:
        return self._require_fit().unpriced

    def _positive_class(self) -> Any:
        fitted = self._require_fit()
        return Clues(fitted.cost, None, fitted.positive).named_positive()

    def _priced_limits(self) -> list[PricedLimit]:
        fitted = self._require_fit()
        entries = zip(fitted.limits, self.prices_, fitted.limit_prices, strict=True)
        return [PricedLimit(limit, price, found.is_flat) for limit, price, found in entries]

    def _source_estimator(self) -> Any:
        self._require_fit()
        return None if isinstance(self._own["source"], Mapping) else self._own["source"]

    def _stated_priors(self) -> dict[Any, float] | None:
        fitted, source = self._require_fit(), self._source_estimator()
        is_unchanged = fitted.calibration is None and fitted.shift is None
        if fitted.priors is None and is_unchanged and isinstance(source, Decider):
            return source._stated_priors()  # noqa: SLF001
        return fitted.priors

    def _params(self) -> dict[str, Any]:
        return copied(self.get_params(deep=False) if self._fitted is None else self._own)

    def _note_why_not_imported(self) -> None:
        """Tell a source that is called, for the errors of `save`, `compile` and the exports."""
        if isinstance(source := self._require_fit().source, ClassifierSource):
            source.why_not_imported = self._why_not_imported

    def _imported_source(self) -> ImportedModel | None:
        """What the fit made of another library's source, if it could import that."""
        if self._fitted is None or isinstance(self.source, ImportedModel):
            return None
        source = self._own["source"]
        return source if isinstance(source, ImportedModel) else None

    def __setattr__(self, name: str, value: Any) -> None:
        """Prices belong to the parameters that they were set for, so a new one needs a new fit."""
        super().__setattr__(name, value)
        if self._fitted is not None and name in parameter_defaults(type(self)):
            self._fitted = None

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_clone__(self) -> Self:
        source = copy.copy(self.source) if isinstance(self.source, Mapping) else self.source
        twin = type(self)(**{**self._params(), "source": source})
        vars(twin)["_requests"] = self._requests
        return twin

    def __copy__(self) -> Self:
        """It shares what was learned, which is never altered, and so needs no new source."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self) | self._params() | {"source": self.source})
        return twin

    def __getstate__(self) -> dict[str, Any]:
        others = {n: v for n, v in vars(self).items() if n not in ("_fitted", "_own")}
        attributes = others | self._params()
        fitted = None if self._fitted is None else learned_state(self._fitted)
        state = {"format": FORMAT, "attributes": attributes, "fitted": fitted}
        if (imported := self._imported_source()) is not None:
            attributes["source"], state["imported"] = self.source, imported
        return state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        state = upgrade_estimator(type(self), state)
        vars(self).update({**parameter_defaults(type(self)), **state["attributes"]})
        if state["fitted"] is not None:
            self._own = params = copied(self.get_params(deep=False))
            params["source"] = copied_source(state.get("imported", self.source))
            with collecting([]):  # its warnings were given when it was fitted
                bare = bare_policy(params, *stored_columns(state["fitted"]), is_stored=True)
            self._fitted = with_learned(bare, params["calibration"], state["fitted"])
            self._note_why_not_imported()

    def _saved_state(self) -> dict[str, Any]:
        fitted, params = self._require_fit(), self._params()
        if self._why_not_imported is not None:
            fitted.source.check_is_plain("saved")
        if not isinstance(params["source"], PLAIN_SOURCES):
            raise TypeError(
                "save needs a dict, a minrisk model or a classifier that minrisk.import_model "
                f"takes as the source, but this {type(self.source).__name__} was not imported. "
                "Pickle this policy, or put the probabilities in a column and name that in source"
            )
        return saved_state(fitted, params)


def fit_of(model: Any) -> PolicyFit | None:
    """What a policy has learned, or None for anything else."""
    if not isinstance(model, Policy):
        return None
    return PolicyFit(model._require_fit(), model._params())  # noqa: SLF001


def _restored(state: dict[str, Any]) -> Policy:
    if not set(state["params"]) <= set(parameter_defaults(Policy)) or state["fitted"] is None:
        raise ValueError("it has parameters that Policy does not, or no fit")
    policy = object.__new__(Policy)
    policy.__setstate__(
        {"format": state["format"], "attributes": state["params"], "fitted": state["fitted"]}
    )
    return policy


register(Policy, StoredType("Policy", Policy._saved_state, _restored))  # noqa: SLF001
