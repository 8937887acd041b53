"""The class weights with which another library's classifier was trained."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._importers.libraries import booster_params
from .._inputs.labels import Target
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._rules.foreign import wrapped_by
from .base.classifier import Classifier

# As scikit-learn, LightGBM, XGBoost, CatBoost and imbalanced-learn name them, with the value
# that changes nothing.
NEUTRAL = {
    "class_weight": None,
    "class_weights": None,
    "auto_class_weights": "None",
    "scale_pos_weight": 1,
    "is_unbalance": False,
    "fit_prior": True,
    "sampling_strategy": None,
}
BALANCING = ("balanced", "balanced_subsample", "Balanced")


class Reweighting(NamedTuple):
    """A parameter by which a classifier weighs its classes."""

    name: str
    value: Any

    def __str__(self) -> str:
        return f"{self.name}={show(self.value)}"

    def priors(self, classes: Array, shares: Floats) -> Floats | None:
        """What it makes of these shares of the sorted classes, if that can be told."""
        value = self.value
        if self.name in ("is_unbalance", "fit_prior") or (
            isinstance(value, str) and value in BALANCING
        ):
            return np.full(len(classes), 1 / len(classes))
        if self.name == "scale_pos_weight":
            value = [1, value]
        elif isinstance(value, Mapping):
            value = [value.get(label, 1) for label in classes.tolist()]
        if self.name == "sampling_strategy" or np.shape(value) != shares.shape:
            return None
        weighted = shares * value
        return np.asarray(weighted / weighted.sum())


def find_reweighting(estimator: Any) -> Reweighting | None:
    """The parameter by which the estimator, or one inside it, tilts its probabilities."""
    if isinstance(estimator, Classifier):  # which has undone or refused any weights
        return None
    if (params := booster_params(estimator)) is not None:
        return _first_reweighting(params)
    if (wrapped := wrapped_by(estimator)) is not None:
        return find_reweighting(wrapped)
    if hasattr(estimator, "final_estimator_"):  # a stack learns its members' scale anew
        return find_reweighting(estimator.final_estimator_)
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        return None
    params = {name: value for name, value in estimator.get_params().items() if "__" not in name}
    if hasattr(estimator, "calibrated_classifiers_") or params.get("probability") is True:
        return None  # these fit their probabilities afterwards, without the class weights
    members = estimator.estimators_ if hasattr(estimator, "named_estimators_") else params.values()
    return _first_reweighting(params) or next(filter(None, map(find_reweighting, members)), None)


def _first_reweighting(params: Mapping[str, Any]) -> Reweighting | None:
    for name, value in params.items():
        if name in NEUTRAL and not _is_neutral(name, value):
            return Reweighting(name, value)
    return None


def only_balances(target: Target) -> bool:
    """Whether the rows' weights depend on the class alone, and give all classes the same total."""
    if target.weights is None or not len(target.classes):
        return False
    counts = np.bincount(target.codes)
    balancing = (target.class_weights.mean() / counts)[target.codes]
    return bool(np.ptp(counts) and np.allclose(target.weights, balancing, rtol=1e-3, atol=0))


def _is_neutral(name: str, value: Any) -> bool:
    return value is None or bool(np.isscalar(value) and value == NEUTRAL[name])
