"""Another library's fitted classifier: a copy of it, and the columns that it was trained on."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._inputs.frames import frame_column, frame_names, is_frame, pandas_index
from .._inputs.messages import show, show_all


def own_copy(estimator: Any) -> Any:
    """A copy that a later fit of the original cannot reach.

    Only the parts that cannot be copied, such as a lock or a session, are shared with it.
    """
    try:
        return copy.deepcopy(estimator)
    except Exception:  # what fails to copy raises whatever it likes
        shared: dict[int, Any] = {}
        _share_uncopyable(estimator, shared, set())
    return copy.deepcopy(estimator, shared)


def _share_uncopyable(value: Any, shared: dict[int, Any], seen: set[int]) -> None:
    """Add to `shared`, by their ids, the innermost parts of `value` that cannot be copied."""
    if id(value) in seen or _can_copy(value, shared):
        return
    seen.add(id(value))
    if isinstance(value, list | tuple | set):
        parts = list(value)
    else:
        parts = list(
            (value if isinstance(value, dict) else getattr(value, "__dict__", {})).values()
        )
    for part in parts:
        _share_uncopyable(part, shared, seen)
    if _can_copy(value, shared):
        return
    if hasattr(value, "fit"):
        raise TypeError(
            f"a {type(value).__name__} cannot be copied, so fitting it again would change the "
            "decisions. Put the probabilities in a column, and name that in the source of a Policy"
        )
    shared[id(value)] = value


def _can_copy(value: Any, shared: dict[int, Any]) -> bool:
    try:
        copy.deepcopy(value, dict(shared))
    except Exception:
        return False
    return True


def wrapped_by(estimator: Any) -> Any:
    """The estimator to which a search, a threshold or a freeze leaves its work, or None."""
    if type(estimator).__name__ == "FrozenEstimator":
        return estimator.estimator
    if hasattr(estimator, "best_threshold_") or hasattr(estimator, "threshold"):
        return getattr(estimator, "estimator_", None)
    return getattr(estimator, "best_estimator_", None)


def receivers(estimator: Any) -> list[Any]:
    """The innermost estimators that get `X` just as this one does."""
    if (wrapped := wrapped_by(estimator)) is not None:
        inner = [wrapped]
    elif steps := getattr(estimator, "steps", None):
        # Samplers act only in fitting.
        inner = [step for _, step in steps if hasattr(step, "transform")][:1] or [steps[-1][1]]
    elif hasattr(estimator, "calibrated_classifiers_"):
        inner = [estimator.calibrated_classifiers_[0].estimator]
    elif hasattr(estimator, "named_estimators_") or type(estimator).__name__.startswith("OneVs"):
        inner = list(estimator.estimators_)
    else:
        return [estimator]
    return [receiver for member in inner for receiver in receivers(member)]


def trained_names(estimator: Any) -> list[Any] | None:
    """The names of the columns in training, as the estimator spells them, if it had any."""
    for member in (estimator, *receivers(estimator)):
        for attribute in ("feature_names_in_", "feature_names_"):
            if (own := getattr(member, attribute, None)) is None:
                continue
            names = own.tolist() if hasattr(own, "tolist") else list(own)
            return None if names == [f"Column_{j}" for j in range(len(names))] else names
    return None


def find_trained(trained: Sequence[Any], names: Sequence[Any]) -> list[int | None]:
    """The position in `names` of each column of training, or None.

    Boosters turn names into text, and LightGBM puts underscores for spaces.
    """
    exact = {name: j for j, name in enumerate(names)}
    respelled = {str(name).replace(" ", "_"): j for j, name in enumerate(names)}
    return [exact.get(name, respelled.get(name)) for name in trained]


def are_positions(trained: Sequence[Any]) -> bool:
    """Whether the names are only the numbers of an array's columns."""
    return list(map(str, trained)) == [str(j) for j in range(len(trained))]


class PandasCategories(NamedTuple):
    """What LightGBM keeps of the categorical columns of a pandas frame."""

    lists: list[list[Any]]  # the categories of each such column
    positions: set[int]  # of the unordered ones, though it reads the ordered ones by code too

    @classmethod
    def of(cls, booster: Any) -> "PandasCategories":
        params = getattr(booster, "params", {})
        given = params.get("categorical_feature", params.get("categorical_column"))
        positions = {j for j in given if isinstance(j, int)} if isinstance(given, list) else set()
        return cls(booster.pandas_categorical, positions)

    def check(self, X: Any) -> None:
        """Refuse anything but a pandas frame with the same categorical columns."""
        if not is_frame(X) or pandas_index(X) is None:
            raise _codes_error("a pandas frame")
        found = [j for j, dtype in enumerate(X.dtypes) if dtype.name == "category"]
        knows_all = len(self.positions) == len(self.lists)
        if len(found) != len(self.lists) or (knows_all and self.positions != set(found)):
            raise _codes_error("a pandas frame")
        for j, categories in zip(found, self.lists, strict=True):
            _check_kind(X.columns[j], X.dtypes.iloc[j].categories, categories)


class CategoryCheck:
    """Refuses rows whose categories the estimator would take for others without a word."""

    def __init__(self, estimator: Any) -> None:
        self._lightgbm: list[PandasCategories] = []
        self._needs_frame = False
        self._by_value: dict[int, Sequence[Any]] = {}
        for member in receivers(estimator):
            if getattr(getattr(member, "booster_", None), "pandas_categorical", None):
                self._lightgbm.append(PandasCategories.of(member.booster_))
            elif hasattr(member, "get_booster"):
                self._needs_frame |= _xgboost_needs_frame(member)
            elif getattr(member, "is_categorical_", None) is not None:
                self._by_value |= _histogram_categories(member)

    def check(self, X: Any) -> None:
        if self._needs_frame and not is_frame(X):
            raise _codes_error("a data frame")
        for categories in self._lightgbm:
            categories.check(X)
        if self._by_value and is_frame(X):
            for j, name in enumerate(frame_names(X, "X")):
                if j in self._by_value and not (column := frame_column(X, j, "X")).is_empty():
                    values = column.values if column.levels is None else column.levels
                    _check_kind(name, values, self._by_value[j])


def _xgboost_needs_frame(model: Any) -> bool:
    """Whether its categories came from a frame, and were not declared as codes."""
    booster, is_declared = model.get_booster(), getattr(model, "feature_types", None) is not None
    return "c" in (booster.feature_types or ()) and not is_declared


def _histogram_categories(model: Any) -> dict[int, Sequence[Any]]:
    """By column. scikit-learn's histogram boosting has no public list of them."""
    if (preprocessor := getattr(model, "_preprocessor", None)) is None:
        return {}
    lists = preprocessor.named_transformers_["encoder"].categories_
    return dict(zip(model.is_categorical_.nonzero()[0].tolist(), map(list, lists), strict=True))


def _check_kind(name: Any, given: Any, trained: Sequence[Any]) -> None:
    """Refuse text where the categories of training were numbers, and the reverse."""
    if len(given) and trained and isinstance(given[0], str) != isinstance(trained[0], str):
        raise ValueError(
            f"column {show(name)} of X has categories such as {show(given[0])}, but the classifier "
            f"was trained on {show_all(trained, 5)}. Give that column of X the type that it had"
        )


def _codes_error(form: str) -> ValueError:
    return ValueError(
        "the classifier was trained on categorical columns, and would take the values of this X "
        f'for their codes. Pass X as {form} in which just those columns have the type "category"'
    )
