"""Costs and priors on top of anyone's classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._costs.table import CostTable
from .._decision.posteriors import prior_factors
from .._decision.priors import read_priors
from .._decision.proba import Proba
from .._inputs.alignment import check_aligned
from .._inputs.frames import frame_names, is_frame
from .._inputs.labels import positions_of, read_classes, read_target, spread
from .._inputs.messages import collecting, one_warning
from .._inputs.table import Table
from .._kernels import prediction
from .._kernels.types import Floats
from .._rules.decider import posterior_rule_of, source_of
from .._rules.estimator import UNCHANGED, clone
from .._rules.foreign import (
    are_positions,
    find_trained,
    own_copy,
    receivers,
    trained_names,
)
from .._rules.formula_source import FormulaSource
from .._rules.inputs import TrainedInputs
from .._rules.rule import Rule
from .._rules.run import run
from .agreement import CLEAR, GROSS, IF_WEIGHTED, Labelled, far_from_shares, is_worthwhile, log_loss
from .base.classifier import Classifier
from .base.fitted import Fitted
from .reweighting import find_reweighting, only_balances

PROBA_NAME = "the estimator's probabilities"
STORED = ("classes", "class_weights", "function_actions", "estimator")
STORED_SINCE_FORMAT_3 = ("fit_names", "weighted_priors", "misfit")


@dataclass(frozen=True, eq=False)
class FittedWrapper(Fitted):
    estimator: Any
    fit_names: tuple[Any, ...] | None = None  # of the columns of the X that it was fitted on
    weighted_priors: Floats | None = None  # what the estimator's class weights made of the shares
    misfit: str | None = None  # how its probabilities miss the shares, if that did no harm in fit

    @cached_property
    def train_priors(self) -> Floats:
        if self.params.train_priors is None:
            if self.weighted_priors is not None:
                return self.weighted_priors
            return np.asarray(self.class_weights / self.class_weights.sum())
        return read_priors(self.params.train_priors, self.classes.tolist(), "train_priors")

    @cached_property
    def trained_names(self) -> list[Any] | None:
        """None if they are not known, or if the estimator checks them itself."""
        names = trained_names(self.estimator)
        is_from_sklearn = type(self.estimator).__module__.startswith("sklearn.")
        if names is not None and is_from_sklearn and receivers(self.estimator) == [self.estimator]:
            return None
        if self.fit_names and (names is None or None in find_trained(names, self.fit_names)):
            return list(self.fit_names) if names is None or are_positions(names) else names
        return names

    @cached_property
    def source_rule(self) -> Rule:
        """It gives the estimator's own probabilities."""
        source = source_of(self.estimator, "estimator")
        if isinstance(source, FormulaSource):
            inputs = posterior_rule_of(self.estimator).inputs
        else:
            by_name = all(hasattr(part, "transformers_") for part in receivers(self.estimator))
            inputs = TrainedInputs(trained=self.trained_names, picks_by_name=by_name)
        return Rule(inputs, source, CostTable(self.classes, self.classes))

    @cached_property
    def factors(self) -> Floats | None:
        stated = self.params.priors, self.params.train_priors, self.weighted_priors
        if all(priors is None for priors in stated):
            return None
        return prior_factors(self.train_priors, self.priors, self.classes.tolist())

    def check_priors_can_move(self) -> None:
        """Raise now if no factors lead from the priors of training to those of deciding."""
        self.factors  # noqa: B018

    @cached_property
    def posterior_rule(self) -> Rule:
        return self.source_rule.shifted(self.factors)


class MinRiskClassifier(Classifier[FittedWrapper]):
    """Minimum-risk decisions from any classifier that has `predict_proba`.

    Make it the outermost layer: another wrapper's `predict` would ignore the cost, and a pipeline
    would hand a cost function transformed columns.

    Args:
        estimator: The classifier, of which a copy is fitted. Wrap one that is already fitted in
            scikit-learn's `FrozenEstimator`.
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: The priors to decide under. None is the class shares of `y`.
        train_priors: The priors behind the estimator's probabilities, such as "uniform" for
            balanced class weights. None is the class shares of `y`. Class weights that the
            estimator's parameters state are then undone, and other clear distortions refused.

    >>> from sklearn.linear_model import LogisticRegression
    >>> cost = minrisk.Cost.zero_one().with_action("review", 0.3)
    >>> model = minrisk.MinRiskClassifier(LogisticRegression(), cost=cost)
    >>> model.fit([[0], [1], [3], [4]], [0, 0, 1, 1]).predict([[0], [2], [4]]).tolist()
    [0, 'review', 1]
    """

    __module__ = "minrisk"
    _priors_params = ("priors", "train_priors")

    def __init__(
        self, estimator: Any, *, cost: Any = None, priors: Any = None, train_priors: Any = None
    ) -> None:
        self.estimator, self.cost = estimator, cost
        self.priors, self.train_priors = priors, train_priors

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit a copy of the estimator on `X` and `y`, with `sample_weight` and `fit_params`.

        >>> from sklearn.linear_model import LogisticRegression
        >>> model = minrisk.MinRiskClassifier(LogisticRegression()).fit([[0], [9]], ["a", "b"])
        >>> model.predict([[8]]).tolist()
        ['b']
        """
        self._check_params()
        if not (hasattr(self.estimator, "predict_proba") or hasattr(self.estimator, "fit")):
            raise TypeError(f"estimator must have predict_proba, which {self.estimator!r} lacks")
        if sample_weight is not None:
            fit_params["sample_weight"] = sample_weight
        elif steps := getattr(self.estimator, "steps", None):
            # A pipeline takes its classifier's weights by the step's name.
            sample_weight = fit_params.get(f"{steps[-1][0]}__sample_weight")
        check_aligned(X=X, y=y, sample_weight=sample_weight)
        target = read_target(y, sample_weight, None)
        if is_balanced := only_balances(target):
            target = read_target(y, None, None)
        try:
            inner = clone(self.estimator)
        except (AttributeError, RuntimeError, TypeError) as error:
            raise TypeError(
                f"estimator cannot be copied for fitting ({error}). Fit it yourself, then wrap it "
                "in scikit-learn's FrozenEstimator or pass its probabilities to minrisk.decide"
            ) from error
        inner.fit(X, y, **fit_params)
        if inner is self.estimator:  # it is frozen, but what it holds may be fitted again
            inner = own_copy(inner)
        if not hasattr(inner, "predict_proba"):  # a stack has it only once it is fitted
            raise TypeError(f"estimator must have predict_proba, which {self.estimator!r} lacks")
        if not len(target.classes):
            raise ValueError("y has no rows, or sample_weight is zero for every row")
        classes = np.sort(read_classes(inner.classes_, "the estimator's classes_"))
        places = positions_of(target.classes.tolist(), classes.tolist(), "y", "estimator's classes")
        weights = spread(target.class_weights, np.array(places), len(classes))
        names = frame_names(X, "X") if is_frame(X) else None
        balanced = (weights > 0) / np.count_nonzero(weights) if is_balanced else None
        fitted = FittedWrapper(self._unfitted(), classes, weights, None, inner, names, balanced)
        with one_warning():
            self._check_label_order(classes, target.declared)
            fitted = self._with_checked_cost(fitted, self._call_cost_function(X))
        ones = np.ones(len(target.codes))
        totals = ones if target.weights is None else target.weights.astype(np.float64)
        rows = Labelled(np.take(places, target.codes), totals, ones)
        if self.train_priors is None and not is_balanced:
            fitted = _checked(fitted, X, rows)
        else:
            _check_undoing(fitted, X, rows)
        self._fitted = fitted
        return self

    def replace(self, *, cost: Any = UNCHANGED, priors: Any = UNCHANGED) -> Self:
        """A fitted copy with another `cost` or other `priors`. Nothing is refitted.

        >>> from sklearn.linear_model import LogisticRegression
        >>> model = minrisk.MinRiskClassifier(LogisticRegression()).fit([[0], [9]], ["a", "b"])
        >>> model.replace(priors={"a": 0.999, "b": 0.001}).predict([[8]]).tolist()
        ['a']
        """
        if (misfit := self._require_fit().misfit) and self.train_priors is None:
            raise _misfit_error(misfit)
        return super().replace(cost=cost, priors=priors)

    @property
    def estimator_(self) -> Any:
        """The fitted copy of the estimator."""
        return self._require_fit().estimator

    @property
    def n_features_in_(self) -> int:
        """The estimator's number of columns."""
        return int(self.estimator_.n_features_in_)

    @property
    def feature_names_in_(self) -> Any:
        """The estimator's column names."""
        return self.estimator_.feature_names_in_

    def _source_estimator(self) -> Any:
        return self.estimator_

    def _check_cost_and_priors(self, fitted: FittedWrapper) -> None:
        super()._check_cost_and_priors(fitted)
        fitted.check_priors_can_move()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            inner = self.estimator.__sklearn_tags__()
            tags.input_tags, tags.non_deterministic = inner.input_tags, inner.non_deterministic
            if inner.classifier_tags is not None:
                tags.classifier_tags.multi_class = inner.classifier_tags.multi_class
                tags.classifier_tags.poor_score = inner.classifier_tags.poor_score
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return self._state(
            self._fitted
            and {part: getattr(self._fitted, part) for part in (*STORED, *STORED_SINCE_FORMAT_3)}
        )

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if (stored := self._restore_attributes(state)) is not None:
            parts = [stored[part] for part in STORED]
            parts += [stored.get(part) for part in STORED_SINCE_FORMAT_3]
            self._fitted = FittedWrapper(self._unfitted(), *parts)


def _own_proba(fitted: FittedWrapper, X: Any) -> Floats:
    with collecting([]):
        return run(fitted.source_rule, X, prediction.PROBA)


def _checked(fitted: FittedWrapper, X: Any, rows: Labelled) -> FittedWrapper:
    """Hold the estimator's probabilities against the class shares that they are taken to be for."""
    classes, shares, proba = fitted.classes, fitted.train_priors, _own_proba(fitted, X)
    setting = find_reweighting(fitted.estimator)
    weighted = None if setting is None else setting.priors(classes, shares)
    can_undo = weighted is not None and weighted.all()
    if weighted is not None and can_undo and far_from_shares(proba, rows, classes, IF_WEIGHTED):
        undone = _shifted(proba, shares / weighted)
        # A tree that fits its rows closely follows its weights less than they say.
        is_better = log_loss(undone, rows) < log_loss(proba, rows)
        if is_better and not far_from_shares(undone, rows, classes):
            return replace(fitted, weighted_priors=weighted)
    margin = CLEAR if setting is None or can_undo else IF_WEIGHTED
    if (misfit := far_from_shares(proba, rows, classes, margin)) is None:
        return fitted
    if setting is not None:
        misfit = f"has {setting} and {misfit}"
    if fitted.params.priors is None and not _is_costly(fitted, X, proba, rows):
        return replace(fitted, misfit=misfit)
    raise _undoing_error(misfit) if can_undo else _misfit_error(misfit)


def _check_undoing(fitted: FittedWrapper, X: Any, rows: Labelled) -> None:
    """Refuse to move from training priors that the estimator's probabilities do not follow."""
    old, shares = fitted.train_priors, rows.shares(len(fitted.classes))
    if np.allclose(old, shares, rtol=0.2):
        return
    undone = _shifted(_own_proba(fitted, X), shares / np.where(old > 0, old, 1))
    if misfit := far_from_shares(undone, rows, fitted.classes, GROSS):
        raise _undoing_error(f"with its weights undone {misfit}")


def _is_costly(fitted: FittedWrapper, X: Any, proba: Floats, rows: Labelled) -> bool:
    """Whether moving the probabilities to the class shares would clearly cut the cost."""
    try:
        costs = fitted.costs_for(X)
    except ValueError:  # scikit-learn numbered the labels, and wants only the probabilities
        return True
    moved, shares = proba, rows.shares(len(fitted.classes))
    for _ in range(30):  # iterative proportional fitting
        means = np.average(moved, axis=0, weights=rows.weights)
        moved = _shifted(moved, shares / np.where(means > 0, means, 1))
    before, after = (
        costs.mean_paid(rows.truth, Proba(Table(p), costs).choices(), rows.weights)
        for p in (proba, moved)
    )
    return is_worthwhile(before, after)


def _shifted(proba: Floats, factors: Floats) -> Floats:
    odds = proba * np.maximum(factors, 1e-12)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _misfit_error(misfit: str) -> ValueError:
    return ValueError(
        f"the estimator {misfit}. Give the class shares behind its probabilities in train_priors, "
        'such as "uniform" after balanced weights. If weights are not the cause, wrap it in '
        "scikit-learn's CalibratedClassifierCV"
    )


def _undoing_error(misfit: str) -> ValueError:
    return ValueError(
        f"the estimator {misfit}. It follows its weights too loosely for train_priors to undo "
        "them. Train it without class weights, since the cost does their job, or wrap it in "
        "scikit-learn's CalibratedClassifierCV"
    )
