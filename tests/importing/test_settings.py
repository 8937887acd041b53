"""Under settings drawn at random, an import gives its source's probabilities or says why not."""

import numpy as np
import pytest
from boosters import catboost, frame, lightgbm, numbers, xgboost
from numpy.testing import assert_allclose
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from minrisk import import_model

FOREST = {
    "max_depth": [None, 1, 4],
    "class_weight": [None, "balanced"],
    "max_leaf_nodes": [None, 7],
    "ccp_alpha": [0.0, 0.01],
    "criterion": ["gini", "entropy"],
    "random_state": [0],
}
SETTINGS = {
    lightgbm: {
        "boosting_type": ["gbdt", "dart", "rf"],
        "colsample_bytree": [0.7],
        "zero_as_missing": [False, True],
        "use_missing": [True, True, False],
        "max_bin": [3, 255, 1000],
        "num_leaves": [2, 8, 60],
        "sigmoid": [1.0, 0.4],
        "extra_trees": [False, True],
        "boost_from_average": [True, False],
        "max_cat_to_onehot": [1, 10],
        "class_weight": [None, "balanced"],
        "linear_tree": [False] * 7 + [True],
    },
    xgboost: {
        "booster": ["gbtree", "dart"],
        "tree_method": ["hist", "approx"],
        "missing": [np.nan, 0, 1, -999.0],
        "grow_policy": ["depthwise", "lossguide"],
        "max_depth": [1, 3, 8],
        "gamma": [0, 4],
        "base_score": [None, 0.1],
        "num_parallel_tree": [1, 2],
        "max_cat_to_onehot": [1, 10],
        "max_bin": [4, 256],
        "enable_categorical": [True],
    },
    catboost: {
        "grow_policy": ["SymmetricTree", "Depthwise", "Lossguide"],
        "nan_mode": ["Min", "Max"],
        "depth": [1, 4],
        "border_count": [3, 300],
        "auto_class_weights": [None, "Balanced"],
        "ignored_features": [None, [0]],
        "loss_function": [None, "MultiClass", "MultiClassOneVsAll"],
    },
    HistGradientBoostingClassifier: {
        "max_iter": [1, 6],
        "max_bins": [8, 255],
        "max_leaf_nodes": [2, 31],
        "early_stopping": [False, True],
        "class_weight": [None, "balanced"],
        "categorical_features": ["from_dtype"],
        "random_state": [0],
    },
    GradientBoostingClassifier: {
        "n_estimators": [1, 5],
        "init": [None, "zero"],
        "subsample": [1.0, 0.6],
        "max_leaf_nodes": [None, 5],
        "loss": ["log_loss", "exponential"],
        "random_state": [0],
    },
    RandomForestClassifier: {"n_estimators": [1, 4], **FOREST},
    ExtraTreesClassifier: {"n_estimators": [3], **FOREST},
    DecisionTreeClassifier: {"splitter": ["best", "random"], **FOREST},
    LogisticRegression: {"C": [0.01, 100], "fit_intercept": [True, False], "max_iter": [500]},
}
TAKE_CATEGORIES = (lightgbm, xgboost, HistGradientBoostingClassifier)
TAKE_HOLES = (*TAKE_CATEGORIES, catboost, RandomForestClassifier)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("make", SETTINGS, ids=lambda make: make.__name__)
def test_the_same_probabilities_or_a_named_feature(make, seed):
    rng = np.random.default_rng(seed)
    settings = {name: some[rng.integers(len(some))] for name, some in SETTINGS[make].items()}
    if settings.get("linear_tree"):
        settings["zero_as_missing"] = False  # LightGBM cannot train with both
    if make in TAKE_CATEGORIES and seed % 3 == 0:
        X, y = frame(600, seed)
    else:
        n_classes = 2 if settings.get("loss") == "exponential" else rng.choice([2, 4])
        X, y = numbers(600, n_classes, seed, holes=make in TAKE_HOLES)
    source = make(**settings).fit(X[:300], y[:300])
    try:
        imported = import_model(source)
    except ValueError as error:
        assert ("linear leaves" if settings.get("linear_tree") else "since version") in str(error)
        return
    expected = source.predict_proba(X)
    assert_allclose(
        imported.predict_proba(X),
        expected / expected.sum(axis=1, keepdims=True),
        rtol=0,
        atol=1e-5 if make is xgboost else 1e-12,
    )
