"""Risk as a scikit-learn score."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from .._costs.cost import as_cost, cost_on, fixed_cost
from .._costs.types import CostOrFunction
from .._decision.risks import model_risk, risk
from .._inputs.alignment import check_aligned
from .._inputs.labels import read_classes


def make_scorer(cost: CostOrFunction | None) -> RiskScorer:
    """A value for scikit-learn's `scoring=`: minus the mean cost of a classifier's `predict`.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. Per-row costs must
            come from `col` or a function, since each fold has other rows.

    >>> model = minrisk.LDA.from_params([[0], [2]], [[1]])
    >>> minrisk.make_scorer([[0, 1], [5, 0]])(model, [[0], [0.5]], [0, 1])
    -2.5
    """
    return RiskScorer(fixed_cost(cost) or cost)


class RiskScorer:
    """What `make_scorer` gives."""

    def __init__(self, cost: Any, weight_request: Any = None) -> None:
        self._cost, self._weight_request = cost, weight_request

    def __call__(self, estimator: Any, X: Any, y_true: Any, sample_weight: Any = None) -> float:
        check_aligned(X=X, y_true=y_true, sample_weight=sample_weight)
        cost = cost_on(self._cost, X)
        trained = None
        if hasattr(estimator, "classes_") and (cost._named is None or cost._needs_classes()):
            trained = np.sort(read_classes(estimator.classes_, "the estimator's classes_"))
        # A test fold may have a class that the training fold lacked. But the rows of a plain
        # matrix are the estimator's classes, so there is no room for another.
        classes = trained if cost._needs_classes() else None
        return -model_risk(
            y_true, estimator.predict(X), cost, trained, classes, None, sample_weight
        )

    # `TunedThresholdClassifierCV` takes a scorer apart into these three.
    _sign = -1

    @property
    def _kwargs(self) -> dict[str, Any]:
        positive = as_cost(fixed_cost(self._cost))._positive
        return {} if positive is None else {"pos_label": positive}

    def _score_func(
        self, y_true: Any, y_pred: Any, sample_weight: Any = None, pos_label: Any = None
    ) -> float:
        if fixed_cost(self._cost) is None:
            raise TypeError(
                "scikit-learn tunes a threshold without X, so cost cannot be a function here. "
                "MinRiskClassifier gives each row its own threshold"
            )
        return risk(y_true, y_pred, self._cost, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: Any) -> Self:
        """Say whether scikit-learn routes `sample_weight` here: True, False or an alias."""
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner="make_scorer")
        routing.score.add_request(param="sample_weight", alias=self._weight_request)
        return routing

    def _accept_sample_weight(self) -> bool:
        """scikit-learn's searches ask this when routing is off."""
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return make_scorer, (self._cost,), {"_weight_request": self._weight_request}

    def __repr__(self) -> str:
        return f"make_scorer({self._cost!r})"


make_scorer.__module__ = "minrisk"
