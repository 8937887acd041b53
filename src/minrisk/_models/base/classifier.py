"""The decision layer of every model: costs and priors on top of posteriors."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

from ..._costs.cost import Cost, cost_on, fixed_cost
from ..._costs.table import per_row_error
from ..._costs.types import CostOrFunction
from ..._decision.classes import check_label_order, plain_arrays
from ..._decision.priors import plain_priors
from ..._inputs.messages import show_all
from ..._inputs.options import PriorsLike
from ..._kernels import prediction
from ..._kernels.types import Array, Floats
from ..._rules.decider import Decider
from ..._rules.estimator import (
    UNCHANGED,
    Estimator,
    not_fitted,
    parameter_defaults,
)
from ..._rules.rule import Rule
from ..._rules.run import run
from ..._storage.migrations import upgrade_estimator
from ..._storage.versions import FORMAT
from .fitted import Fitted

F = TypeVar("F", bound=Fitted)


class Classifier(Decider, Generic[F]):
    cost: Any
    priors: Any
    _fitted: F | None = None
    _priors_params: ClassVar[tuple[str, ...]] = ("priors",)

    def predict(self, X: Any, *, cost: CostOrFunction | None = None) -> Array:
        """The action of least risk for each row of `X`, under `cost` or else the model's.

        >>> counts = {"fraud": [1, 3], "legit": [9, 1]}  # below 100, and from 100
        >>> model = minrisk.HistogramBayes.from_counts(counts, bins=[100])
        >>> model.predict([[50], [500]]).tolist()
        ['legit', 'fraud']
        """
        return run(self._require_fit().rule_for(X, cost), X, prediction.DECISIONS)

    def predict_risk(self, X: Any, *, cost: CostOrFunction | None = None) -> Floats:
        """The expected cost of each action for each row of `X`, under `cost` or the model's.

        >>> counts = {"fraud": [1, 3], "legit": [9, 1]}  # below 100, and from 100
        >>> model = minrisk.HistogramBayes.from_counts(counts, bins=[100])
        >>> cost = {"fraud": {"approve": 40, "block": 0}, "legit": {"approve": 0, "block": 8}}
        >>> model.predict_risk([[500]], cost=cost).round(2).tolist()
        [[30.0, 2.0]]
        """
        return run(self._require_fit().rule_for(X, cost), X, prediction.RISKS)

    def replace(
        self, *, cost: CostOrFunction | None = UNCHANGED, priors: PriorsLike | None = UNCHANGED
    ) -> Self:
        """A fitted copy with another `cost` or other `priors`. Nothing is refitted.

        >>> counts = {"fraud": [1, 3], "legit": [9, 1]}  # below 100, and from 100
        >>> model = minrisk.HistogramBayes.from_counts(counts, bins=[100])
        >>> model.replace(priors={"fraud": 0.01, "legit": 0.99}).predict([[500]]).tolist()
        ['legit']
        """
        self._require_fit()
        twin = self._copy()
        for name, value in (("cost", cost), ("priors", priors)):
            if value is not UNCHANGED:
                setattr(twin, name, _snapshot(value))
        twin._check_cost_and_priors(twin._require_fit())
        return twin

    def set_predict_request(self, *, cost: Any = UNCHANGED) -> Self:
        """Say whether scikit-learn routes `cost` to `predict`: True, False or an alias."""
        return self._request("predict", cost=cost)

    @property
    def classes_(self) -> Array:
        """The sorted classes."""
        return self._require_fit().classes.copy()

    @property
    def actions_(self) -> Array:
        """The actions, in the order of the columns of `predict_risk`."""
        fitted = self._require_fit()
        actions = fitted.function_actions if fitted.costs is None else fitted.costs.actions
        if actions is None:
            raise AttributeError("actions_ is not known, since no fit has called the cost function")
        return actions.copy()

    @property
    def priors_(self) -> Floats:
        """P(y), in the order of `classes_`."""
        return self._require_fit().priors.copy()

    def _rule(self, purpose: str) -> Rule:
        rule = self._require_fit().rule
        if rule is None:
            raise per_row_error(purpose, "as by model.replace(cost=...), or one of minrisk.col")
        return rule

    def _rule_for(self, X: Any) -> Rule:
        return self._require_fit().rule_for(X)

    def _posterior_rule(self) -> Rule:
        return self._require_fit().posterior_rule

    def _positive_class(self) -> Any:
        cost = self._require_fit().cost
        return None if cost is None else cost._positive

    def _stated_priors(self) -> dict[Any, float] | None:
        fitted = self._require_fit()
        if fitted.params.priors is None:
            return None
        return dict(zip(fitted.classes.tolist(), fitted.priors.tolist(), strict=True))

    def _require_fit(self) -> F:
        if self._fitted is None:
            raise not_fitted(self)
        return self._fitted

    def __copy__(self) -> Self:
        return self._copy()

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_clone__(self) -> Self:
        return Estimator.__sklearn_clone__(self._copy())

    def __setattr__(self, name: str, value: Any) -> None:
        """A new parameter takes effect at once, rather than lying beside stale results."""
        super().__setattr__(name, value)
        if self._fitted is None:
            return
        if name == "cost" or name in self._priors_params:
            self._fitted = self._fitted.with_param(name, _snapshot(value))
        elif name in parameter_defaults(type(self)):
            self._fitted = self._fitted.with_param(name, value)

    def _unfitted(self, copied_from: Any = None) -> Self:
        """A twin with copies of the cost and priors, so that later edits change nothing.

        They are those of `copied_from`, or else this model's.
        """
        original = self if copied_from is None else copied_from
        twin = object.__new__(type(self))
        own = vars(self).copy()  # in one step, since another thread's batch may add to them
        vars(twin).update({n: v for n, v in own.items() if n not in ("_fitted", "_lock")})
        for name in ("cost", *self._priors_params):
            vars(twin)[name] = _snapshot(getattr(original, name))
        return twin

    def _copy(self) -> Self:
        """A copy that shares the fit, and has the cost and priors that the model really uses."""
        twin = self._unfitted(self._fitted and self._fitted.params)
        twin._fitted = self._fitted
        return twin

    def _state(self, fitted: Any) -> dict[str, Any]:
        attributes = vars(self._unfitted(self._fitted and self._fitted.params))
        return {"format": FORMAT, "attributes": attributes, "fitted": fitted}

    def _restore_attributes(self, state: Mapping[str, Any]) -> Any:
        """Return the fitted part. A parameter that is newer than the state gets its default."""
        state = upgrade_estimator(type(self), state)
        vars(self).update({**parameter_defaults(type(self)), **state["attributes"]})
        return state["fitted"]

    def _check_params(self) -> None:
        """The checks that need no data."""
        for name in self._priors_params:
            plain_priors(getattr(self, name), name)
        fixed_cost(self.cost)

    def _check_cost_and_priors(self, fitted: F) -> None:
        """Raise unless the cost and the priors fit the classes."""
        fitted.check_priors()
        fitted.check_cost()

    def _call_cost_function(self, X: Any) -> Cost | None:
        """The cost of these rows if the cost is a function, and else None."""
        return None if fixed_cost(self.cost) else cost_on(self.cost, X)

    def _check_label_order(self, classes: Array, declared: list[Any] | None) -> None:
        """Guard a cost or priors without labels against the order that `y` declares."""
        priors = [getattr(self, name) for name in self._priors_params]
        check_label_order(classes, declared, plain_arrays(self.cost, *priors))

    def _with_checked_cost(self, fitted: F, function_cost: Cost | None) -> F:
        """The last step of a fit: note the actions of a cost function, and check cost and priors.

        `cross_val_predict` and ensembles number the sorted labels, and want only probabilities.
        There a cost that does not fit is left for `predict` to refuse.
        """
        try:
            fitted = fitted.with_actions_of(function_cost)
            self._check_cost_and_priors(fitted)
            return fitted
        except ValueError:
            is_coded = fitted.classes.tolist() == list(range(len(fitted.classes)))
            if not (is_coded and self._is_clone):
                raise
        for name in self._priors_params:
            by_class = plain_priors(getattr(self, name), name)
            if isinstance(by_class, dict) and set(by_class) != set(fitted.classes.tolist()):
                raise ValueError(
                    f"{name} has the labels {show_all(by_class)}, but y holds 0, 1 and so on. "
                    "scikit-learn numbers the sorted labels in cross_val_predict and in "
                    f"ensembles: there, give {name} as a list in that order"
                )
        fitted.check_priors()
        return fitted


def declared_order(model: Any) -> list[Any] | None:
    """The classes of a fitted model as its user listed them, or None if they never did."""
    return model._require_fit().declared if isinstance(model, Classifier) else None


def _snapshot(value: Any) -> Any:
    """A deep copy of a cost or priors. A function may hold anything, so it is kept as it is."""
    return value if value is None or callable(value) else copy.deepcopy(value)
