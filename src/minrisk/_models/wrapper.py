"""Costs and priors on top of anyone's classifier."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._costs.types import CostOrFunction
from .._decision.classes import other_order
from .._inputs.alignment import check_aligned
from .._inputs.frames import frame_names, is_frame, pandas_index
from .._inputs.labels import positions_of, read_classes, read_target, spread
from .._inputs.messages import one_warning
from .._inputs.options import PriorsLike
from .._kernels.types import Array, Floats
from .._rules.decider import Decider
from .._rules.estimator import clone
from .._rules.foreign import own_copy
from .agreement import Labelled
from .base.classifier import Classifier, declared_order
from .reweighting import only_balances
from .wrapper_fit import FittedWrapper, Misfit, check_undoing, checked, own_proba

N_FOLDS = 3
STORED = (
    "declared",
    "classes",
    "class_weights",
    "function_actions",
    "estimator",
    "fit_names",
    "weighted_priors",
    "misfit",
)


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
        self,
        estimator: Any,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        train_priors: PriorsLike | None = None,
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
        if not hasattr(self.estimator, "fit"):
            raise TypeError(
                f"estimator must have predict_proba and fit, but {self.estimator!r} has no fit. "
                "Make a classifier that is already fitted the source of a Policy"
            )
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
        declared = other_order(classes, declared_order(inner) or target.declared)
        fitted = FittedWrapper(
            self._unfitted(), classes, weights, None, inner, names, balanced, declared=declared
        )
        with one_warning():
            self._check_label_order(classes, target.declared)
            fitted = self._with_checked_cost(fitted, self._call_cost_function(X))
        ones = np.ones(len(target.codes))
        totals = ones if target.weights is None else target.weights.astype(np.float64)
        rows = Labelled(np.take(places, target.codes), totals, ones)
        if self.train_priors is None and not is_balanced:
            fitted = checked(fitted, X, rows, partial(_held_out, fitted, X, y, fit_params, rows))
        else:
            check_undoing(fitted, X, rows)
        self._fitted = fitted
        return self

    @property
    def estimator_(self) -> Any:
        """The fitted copy of the estimator."""
        estimator = self._require_fit().estimator
        # The rule holds a minrisk model's formula, which a new fit of it would not reach.
        return copy.copy(estimator) if isinstance(estimator, Decider) else estimator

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
        if (fitted := self._fitted) is None:
            return self._state(None)
        stored = {part: getattr(fitted, part) for part in STORED}
        misfit = None if fitted.misfit is None else tuple(fitted.misfit)
        return self._state(stored | {"misfit": misfit})

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if (stored := self._restore_attributes(state)) is not None:
            parts = {part: stored[part] for part in STORED}
            parts["misfit"] = None if stored["misfit"] is None else Misfit(*stored["misfit"])
            self._fitted = FittedWrapper(self._unfitted(), **parts)


def _held_out(
    fitted: FittedWrapper, X: Any, y: Any, fit_params: dict[str, Any], rows: Labelled
) -> Floats | None:
    """Each row's probabilities from a copy of the estimator that was fitted on other rows.

    None if the estimator is frozen, or if a class has too few rows to spare one.
    """
    estimator, truth = fitted.params.estimator, rows.truth
    counts = np.bincount(truth, rows.weights > 0, len(fitted.classes))
    if clone(estimator) is estimator or counts.min() < N_FOLDS:
        return None
    folds, proba = np.empty(len(truth), np.intp), np.empty((len(truth), len(counts)))
    folds[np.lexsort((rows.weights > 0, truth))] = np.arange(len(truth)) % N_FOLDS
    for fold in range(N_FOLDS):
        kept, left_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        params = {
            name: _take_rows(value, kept) if _is_per_row(value, len(truth)) else value
            for name, value in fit_params.items()
        }
        twin = clone(estimator)
        twin.fit(_take_rows(X, kept), _take_rows(y, kept), **params)
        proba[left_out] = own_proba(replace(fitted, estimator=twin), _take_rows(X, left_out))
    return proba


def _is_per_row(value: Any, n_rows: int) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and len(value) == n_rows


def _take_rows(values: Any, rows: Array) -> Any:
    """These rows of a frame, a series, an array, a sparse matrix or a list."""
    if isinstance(values, list | tuple):
        return [values[row] for row in rows]
    if pandas_index(values) is not None or type(values).__module__.startswith("pyarrow"):
        return values.take(rows)
    return values.tocsr()[rows] if hasattr(values, "tocsr") else values[rows]
