"""Read scikit-learn's trees and its logistic regression from their attributes."""

# ruff: noqa: SLF001

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._formula import Linear, Trees
from .._inputs.columns import is_missing
from .._kernels.types import Array, Floats
from .float32 import last_at_most
from .translation import Categories, Translation, comes_from, read_categories, unsupported
from .trees import Tree, bit_positions, join_trees


def translate_forest(model: Any) -> Translation:
    """From a `RandomForestClassifier`, an `ExtraTreesClassifier` or a `DecisionTreeClassifier`."""
    if model.n_outputs_ > 1:
        raise unsupported("several labels for each row", "Import one model for each label")

    def trees() -> Iterator[Tree]:
        for member in getattr(model, "estimators_", [model]):
            tree = _read_tree(member.tree_)
            totals = tree.values.sum(axis=1, keepdims=True)
            tree.values /= np.where(totals > 0, totals, 1)
            yield tree

    term = join_trees(trees(), np.zeros(len(model.classes_)), "probabilities")
    return _translation(model, term._replace(refuses_missing=_refuses_missing(model)))


def translate_gradient_boosting(model: Any) -> Translation:
    """From a `GradientBoostingClassifier`."""
    start = model.init_
    is_dummy = comes_from(start, "sklearn", "DummyClassifier") and start.strategy != "stratified"
    if not (is_dummy or isinstance(start, str)):
        raise unsupported("an estimator as its init")
    factor = 2 if model.loss == "exponential" else 1  # that loss learns half the log-odds
    base = factor * model._raw_predict_init(np.zeros((1, model.n_features_in_), np.float32))[0]

    def trees() -> Iterator[Tree]:
        for stage in model.estimators_:
            for k, member in enumerate(stage):
                tree = _read_tree(member.tree_)
                tree.values *= factor * model.learning_rate
                tree.first_class = 1 if len(stage) == 1 else k
                yield tree

    term = join_trees(trees(), _for_each_class(base))
    return _translation(model, term._replace(refuses_missing=_refuses_missing(model)))


def translate_histogram_boosting(model: Any) -> Translation:
    """From a `HistGradientBoostingClassifier`, which has no public form of its trees."""
    columns, lists = np.arange(model.n_features_in_), {}
    if model.is_categorical_ is not None:
        columns = np.argsort(~model.is_categorical_, kind="stable")  # it moves those to the front
        encoder = model._preprocessor.named_transformers_["encoder"]
        for j, listed in zip(columns.tolist(), encoder.categories_, strict=False):
            if any(value is None for value in listed):
                raise unsupported("None as a category, apart from the missing value NaN")
            lists[j] = [value for value in listed.tolist() if not is_missing(value)]
    categories = {j: read_categories(listed) for j, listed in lists.items()}

    def trees() -> Iterator[Tree]:
        for stage in model._predictors:
            for k, predictor in enumerate(stage):
                tree = _read_histogram_tree(predictor, columns, categories)
                tree.first_class = 1 if len(stage) == 1 else k
                yield tree

    def predict_proba(coded: Floats) -> Any:
        rows = coded.astype(object) if lists else coded
        for j, listed in lists.items():
            codes = np.nan_to_num(coded[:, j], nan=-1).astype(np.intp)
            rows[:, j] = np.array([*listed, np.nan], object)[codes]
        return _ask(model, rows)

    base = _for_each_class(model._baseline_prediction.ravel())
    term = join_trees(trees(), base, categories=categories)
    return _translation(model, term)._replace(categories=categories, predict_proba=predict_proba)


def translate_logistic_regression(model: Any) -> Translation:
    """From a `LogisticRegression`."""
    coefficients = model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_
    slopes = np.array(coefficients.T, np.float64, order="C")
    offsets = np.zeros(slopes.shape[1]) + model.intercept_
    strategy = getattr(model, "multi_class", None)  # which older versions have
    if len(offsets) == 1:
        factor = 2 if strategy == "multinomial" else 1
        slopes = np.column_stack([np.zeros_like(slopes), factor * slopes])
        offsets = _for_each_class(factor * offsets)
    elif strategy == "ovr" or (strategy != "multinomial" and model.solver == "liblinear"):
        raise unsupported("one logistic regression for each class (multi_class='ovr')")
    return _translation(model, Linear(np.zeros(len(slopes)), slopes, offsets))


def _translation(model: Any, term: Trees | Linear) -> Translation:
    names = model.feature_names_in_.tolist() if hasattr(model, "feature_names_in_") else None
    return Translation(term, int(model.n_features_in_), names, {}, partial(_ask, model))


def _ask(model: Any, rows: Array) -> Any:
    """The model's probabilities. It warns of an array if it was trained on columns with names."""
    if not hasattr(model, "feature_names_in_") or find_spec("pandas") is None:
        return model.predict_proba(rows)
    import pandas as pd

    return model.predict_proba(
        pd.DataFrame(rows, columns=model.feature_names_in_, dtype=rows.dtype)
    )


def _for_each_class(scores: Floats) -> Floats:
    """One score is the log-odds of the second of two classes."""
    return np.array([0, scores[0]] if len(scores) == 1 else scores, np.float64)


def _refuses_missing(model: Any) -> bool:
    """That depends on the version and on several settings, so the model is asked."""
    try:
        _ask(model, np.full((1, model.n_features_in_), np.nan))
    except ValueError:
        return True
    return False


def _read_tree(tree: Any) -> Tree:
    return Tree(
        np.column_stack([tree.children_left, tree.children_right]),
        tree.feature,
        last_at_most(tree.threshold),
        tree.missing_go_to_left == 0,
        np.array(tree.value[:, 0]),
        np.maximum(tree.weighted_n_node_samples, 0),
    )


def _read_histogram_tree(predictor: Any, columns: Any, categories: dict[int, Categories]) -> Tree:
    """`columns` has the place in `X` of each column as the tree numbers them."""
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"] != 0
    children = np.column_stack([nodes["left"], nodes["right"]]).astype(np.intp)
    tree = Tree(
        np.where(is_leaf[:, None], -1, children),
        columns[nodes["feature_idx"]],
        nodes["num_threshold"],
        nodes["missing_go_to_left"] == 0,
        nodes["value"][:, None],
        nodes["count"],
    )
    for node in np.flatnonzero(~is_leaf & (nodes["is_categorical"] != 0)).tolist():
        n_categories = len(categories[tree.columns[node]].codes)
        left = bit_positions(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
        tree.right_codes[node] = np.setdiff1d(np.arange(n_categories), left)
        tree.send_unseen_with_missing(node, n_categories)
    return tree
