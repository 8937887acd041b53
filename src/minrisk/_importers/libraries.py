"""Find the reader for a model."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from . import catboost, lightgbm, sklearn, xgboost
from .translation import Translation, comes_from, unsupported


class Reader(NamedTuple):
    library: str
    class_name: str
    translate: Callable[[Any], Translation]


READERS = [
    Reader("lightgbm", "LGBMClassifier", lightgbm.translate),
    Reader("xgboost", "XGBClassifier", xgboost.translate),
    Reader("catboost", "CatBoostClassifier", catboost.translate),
    Reader("sklearn", "HistGradientBoostingClassifier", sklearn.translate_histogram_boosting),
    Reader("sklearn", "GradientBoostingClassifier", sklearn.translate_gradient_boosting),
    Reader("sklearn", "RandomForestClassifier", sklearn.translate_forest),
    Reader("sklearn", "ExtraTreesClassifier", sklearn.translate_forest),
    Reader("sklearn", "DecisionTreeClassifier", sklearn.translate_forest),
    Reader("sklearn", "LogisticRegression", sklearn.translate_logistic_regression),
]


def as_classifier(model: Any) -> Any:
    """A native booster with `classes_` and `predict_proba`, and anything else as it is."""
    if comes_from(model, "lightgbm", "Booster"):
        return lightgbm.BoosterClassifier(model)
    if comes_from(model, "xgboost", "Booster"):
        return xgboost.BoosterClassifier(model)
    return model


def booster_params(model: Any) -> dict[str, Any] | None:
    """The parameters with which a native booster weighs its classes, or None for another model."""
    if comes_from(model, "lightgbm", "Booster"):
        return lightgbm.weight_params(model)
    if comes_from(model, "xgboost", "Booster"):
        return xgboost.weight_params(model)
    return None


def reader_of(
    model: Any, category_names: Collection[Any] = ()
) -> Callable[[Any], Translation] | None:
    """The function that translates this classifier, if there is one.

    `category_names` are the categorical columns of a frame for it, which LightGBM does not keep.
    """
    translate = _translation_of(model)
    if translate is lightgbm.translate:
        return partial(lightgbm.translate, category_names=category_names)
    return translate


def _translation_of(model: Any) -> Callable[[Any], Translation] | None:
    if isinstance(model, lightgbm.BoosterClassifier):
        return lightgbm.translate
    if isinstance(model, xgboost.BoosterClassifier):
        return xgboost.translate
    for library, class_name, translate in READERS:
        if comes_from(model, library, class_name):
            _check_predicts_as_its_library(model, library)
            return translate
    return None


def _check_predicts_as_its_library(model: Any, library: str) -> None:
    """Someone's own method may differ on rows that no comparison would think of."""
    for name in ("predict_proba", "decision_function"):
        owner = next((cls for cls in type(model).__mro__ if name in vars(cls)), None)
        is_foreign = owner is not None and owner.__module__.partition(".")[0] != library
        if is_foreign or name in vars(model):
            raise unsupported(f"a {name} of its own")
