"""Models of other libraries, and policies on them, on each engine."""

import numpy as np
import pyarrow as pa
import pytest
from boosters import catboost, frame, lightgbm, numbers, xgboost, xgboost_with_categories
from numpy.testing import assert_allclose
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression

from minrisk import Limit, Policy, col, import_model

COST = {0: {"pass": 0, "ask": 0.3, "stop": 1}, 1: {"pass": col("amount"), "ask": 0.3, "stop": 0}}
WITH_CATEGORIES = {
    "LightGBM": lightgbm,
    "XGBoost": xgboost_with_categories,
    "histograms": lambda: HistGradientBoostingClassifier(
        max_iter=10, categorical_features="from_dtype"
    ),
}
ON_NUMBERS = {
    "CatBoost": catboost,
    "forest": lambda: RandomForestClassifier(4, random_state=0),
    "gradient": lambda: GradientBoostingClassifier(n_estimators=10),
    "logistic": LogisticRegression,
}
THREE_CLASSES = {
    "zeros as missing": lambda: lightgbm(zero_as_missing=True, n_estimators=4),
    "one against all": lambda: lightgbm(objective="multiclassova", n_estimators=4),
    "float32": lambda: xgboost(n_estimators=4),
}
pytestmark = pytest.mark.filterwarnings("ignore::minrisk.DataWarning")


@pytest.mark.parametrize("name", [*WITH_CATEGORIES, *ON_NUMBERS])
def test_a_policy_on_each_library(name, agrees):
    X, y = frame(1200)
    X = X if name in WITH_CATEGORIES else X[["unit price", "age"]]
    source = (WITH_CATEGORIES | ON_NUMBERS)[name]().fit(X[:600], y[:600])
    amounts = np.random.default_rng(0).lognormal(size=600)
    rows = X[600:].assign(amount=amounts, shop=["a", "b"] * 300)
    policy = Policy(source, COST, limits=[Limit("ask", 0.1, per="shop")], calibration="logistic")
    assert set(policy.fit(rows, y[600:]).predict(rows)) == {"pass", "ask", "stop"}

    cells = rows.astype(object).where(rows.notna(), None).to_dict("list")
    cells["amount"][0] = cells["age"][1] = None
    if name in WITH_CATEGORIES:
        cells["city"][10:50], cells["plan"][30:90] = ["new"] * 40, [15, None] * 30
    assert agrees(policy, cells) == ([0, 1] if name in ("gradient", "logistic") else [0])


def test_a_forests_exact_ties_go_to_the_first_action(engine):
    X, y = numbers(holes=False)
    forest, new = RandomForestClassifier(4, random_state=0).fit(X, y), numbers(seed=1)[0]
    new = np.nan_to_num(new)
    shares = forest.predict_proba(new)[:, 1]
    assert (shares == 0.25).sum() > 10
    model = import_model(forest, cost=[[0, 1], [3, 0]])
    rows = pa.table({f"x{j}": column for j, column in enumerate(new.T)})
    assert engine.answers(model, rows)[0] == (shares > 0.25).astype(int).tolist()


@pytest.mark.parametrize("name", THREE_CLASSES)
def test_the_probabilities_are_the_librarys_own(name, engine):
    X, y = numbers(n_classes=3)
    source = THREE_CLASSES[name]().fit(X, y)
    rows = pa.table({f"x{j}": column for j, column in enumerate(X.T)})
    _, proba = engine.answers(import_model(source), rows)
    expected = source.predict_proba(X)
    expected = expected / expected.sum(axis=1, keepdims=True)
    assert_allclose(proba, expected, 0, 1e-5 if name == "float32" else 1e-12)
