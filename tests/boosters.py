"""Small models of other libraries, and the tables that they are trained on."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

CITIES = ["york", "bath", "leeds", "hull", "ely", "derby"]


def numbers(n=400, n_classes=2, seed=0, holes=True):
    """Four columns: a measure, one with holes, small integers, and one that is often 0."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    X[:, 2], X[:, 3] = rng.integers(0, 6, n), X[:, 3] * (rng.random(n) < 0.6)
    is_hole = (rng.random(n) < 0.15) & holes
    score = X[:, 0] + np.where(is_hole, 2, X[:, 1]) + 2 * (X[:, 2] % 2) - 2 * (X[:, 3] == 0)
    X[is_hole, 1] = np.nan
    score += rng.logistic(size=n) / 2
    return X, np.searchsorted(np.quantile(score, np.arange(1, n_classes) / n_classes), score)


def frame(n=600, seed=0):
    """Categories of text and of numbers, in an order of their own, with holes. Labels are 0, 1."""
    rng = np.random.default_rng(seed)
    city, plan = rng.choice([*CITIES, None], n), rng.choice([30, 10, 20], n)
    X = pd.DataFrame(
        {
            "unit price": rng.lognormal(size=n),
            "city": pd.Categorical(city, CITIES),
            "age": rng.integers(18, 80, n),
            "plan": pd.Categorical(plan, [30, 10, 20]),
        }
    )
    score = np.log(X["unit price"]) + 3 * X.city.isin(["bath", "ely"]) + 2 * X.city.isna()
    return X, (rng.random(n) < expit(score - 3 * (plan == 10))).to_numpy(int)


def lightgbm(**settings):
    library = pytest.importorskip("lightgbm")
    small = {"n_estimators": 12, "num_leaves": 8, "min_child_samples": 5, "min_data_per_group": 5}
    return library.LGBMClassifier(**{"verbose": -1, "n_jobs": 1, **small, **settings})


def xgboost(**settings):
    library = pytest.importorskip("xgboost")
    return library.XGBClassifier(**{"n_estimators": 8, "max_depth": 3, "n_jobs": 1, **settings})


def xgboost_with_categories(**settings):
    pytest.importorskip("xgboost", "3.1", reason="it keeps the values of categories since 3.1")
    return xgboost(enable_categorical=True, **settings)


def catboost(**settings):
    library = pytest.importorskip("catboost")
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return library.CatBoostClassifier(**{"iterations": 8, "depth": 3, **quiet, **settings})
