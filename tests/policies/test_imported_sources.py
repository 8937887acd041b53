"""A policy imports its source, and decides as it would have by calling it."""

import copy
import pickle

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from boosters import catboost, frame, lightgbm, numbers, xgboost, xgboost_with_categories
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression

import minrisk
from minrisk import Limit, Policy, col, import_model

COST = {0: {"pass": 0, "ask": 0.3, "stop": 1}, 1: {"pass": col("amount"), "ask": 0.3, "stop": 0}}


def histogram():
    return HistGradientBoostingClassifier(max_iter=10, categorical_features="from_dtype")


def forest():
    return RandomForestClassifier(10, random_state=0)


def gradient():
    return GradientBoostingClassifier(n_estimators=10)


class Opaque:
    """A classifier that cannot be imported, with the probabilities of one that can."""

    def __init__(self, inner):
        self.classes_, self.predict_proba = inner.classes_, inner.predict_proba


@pytest.mark.filterwarnings("ignore:Limit.*rows that tie")
@pytest.mark.parametrize(
    "make",
    [lightgbm, xgboost_with_categories, histogram, catboost, forest, gradient, LogisticRegression],
)
def test_it_decides_alike_in_python_from_a_file_and_compiled(make, tmp_path):
    X, y = frame(1200)
    if make not in (lightgbm, xgboost_with_categories, histogram):
        X = X[["unit price", "age"]]
    source, rng = make().fit(X[:600], y[:600]), np.random.default_rng(0)
    wide = X.assign(amount=rng.lognormal(size=1200), day=pd.Timestamp(0), shop=["a", "b"] * 600)
    rows, y = wide[wide.columns[::-1]][600:], y[600:]
    settings = {"limits": [Limit("ask", 0.1, per="shop")], "calibration": "logistic"}
    policy = Policy(source, COST, **settings).fit(rows, y)
    called = Policy(Opaque(source), COST, features=list(X), **settings).fit(rows, y)
    expected = called.predict(rows)
    assert set(expected) == {"pass", "ask", "stop"}
    assert policy.columns_ == called.columns_
    policy.save(tmp_path / "policy")
    loaded = minrisk.load(tmp_path / "policy")
    for twin in (policy, loaded, pickle.loads(pickle.dumps(policy))):
        assert_array_equal(twin.predict(rows), expected)
        served = rows[twin.columns_].to_numpy().tolist()
        assert_array_equal(list(map(twin.compile().predict, served)), expected)
    plain = rows.astype(dict.fromkeys(rows.select_dtypes("category"), object))
    assert_array_equal(loaded.predict(pl.from_pandas(plain)), expected)


@pytest.mark.parametrize("n_trees", [5, 10, 100])
def test_a_forest_breaks_exact_ties_as_its_source_does(n_trees):
    X, y = numbers()
    source = RandomForestClassifier(n_trees, random_state=0).fit(X, y)
    rows = numbers(2000, seed=1)[0]
    for cost in (None, [[0, 1], [4, 0]], [[0, 3], [7, 0]], [[0, 9], [1, 0]], [[0, 2], [3, 0]]):
        expected = minrisk.decide(source.predict_proba(rows), cost)
        policy = Policy(source, cost).fit(rows)
        assert_array_equal(policy.predict(rows), expected)
        assert_array_equal(policy.predict(pd.DataFrame(rows)), expected)
        assert_array_equal(list(map(policy.compile().predict, rows)), expected)


def test_a_forest_moves_to_other_priors(tmp_path):
    X, y = numbers()
    source, shares = forest().fit(X, y), {"priors": [0.9, 0.1], "train_priors": "uniform"}
    expected = source.predict_proba(X) * [0.9, 0.1]
    for policy in (Policy(source, **shares), Policy(import_model(source, **shares))):
        policy.fit(X).save(tmp_path / "policy")
        predictor = minrisk.load(tmp_path / "policy").compile()
        found = [predictor.predict_proba(row) for row in X]
        assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))
    assert_allclose(np.exp(import_model(source).predict_log_proba(X)), source.predict_proba(X))


def native_lightgbm(X, y, **params):
    return lgb.train({"objective": "binary", "verbose": -1, **params}, lgb.Dataset(X, y), 5)


def native_xgboost(X, y, **params):
    return xgboost(**params).fit(X, y).get_booster()


def test_native_boosters(tmp_path):
    X, y = numbers()
    X = pd.DataFrame(X, columns=["a b", "c", "d", "e"])
    wide, classifier = X[X.columns[::-1]].assign(id="x"), xgboost().fit(X, y)
    trained = native_lightgbm(X, y)
    for booster, expected in [
        (trained, trained.predict(X)),
        (classifier.get_booster(), classifier.predict_proba(X)[:, 1]),
    ]:
        Policy(booster).fit(wide, y).save(tmp_path / "policy")
        found = minrisk.load(tmp_path / "policy").predict_proba(wide)
        assert_allclose(found[:, 1], expected, atol=1e-6)


def test_a_native_booster_that_cannot_be_imported_is_called(tmp_path):
    X, y = numbers(holes=False)
    booster = native_lightgbm(X, y, linear_tree=True)
    policy = pickle.loads(pickle.dumps(Policy(booster).fit(X, y)))
    assert_allclose(policy.predict_proba(X)[:, 1], booster.predict(X))
    for call in (policy.compile, lambda: policy.save(tmp_path / "policy")):
        with pytest.raises(TypeError, match=r"not imported: .* linear leaves"):
            call()
    with pytest.raises(ValueError, match="objective 'regression'"):
        Policy(native_lightgbm(X, y, objective="regression")).fit(X, y)


def test_class_weights_are_still_noticed(tmp_path):
    X, y = numbers()
    import_model(lightgbm(scale_pos_weight=9).fit(X, y)).save(tmp_path / "model")
    for source in (
        lightgbm(scale_pos_weight=9).fit(X, y),
        minrisk.load(tmp_path / "model"),
        native_lightgbm(X, y, scale_pos_weight=9),
        native_xgboost(X, y, scale_pos_weight=9),
    ):
        with pytest.raises(ValueError, match="scale_pos_weight=9"):
            Policy(source).fit(X)
    undone = import_model(source, train_priors=[0.1, 0.9], priors="uniform")
    assert_allclose(Policy(undone).fit(X).predict_proba(X), undone.predict_proba(X))


def test_the_source_stays_the_one_that_was_given():
    X, y = numbers()
    source = lightgbm().fit(X, y)
    policy = Policy(source).fit(X, y)
    for twin in (policy, copy.copy(policy), clone(policy)):
        assert twin.source is twin.get_params()["source"] is source
    unpickled = pickle.loads(pickle.dumps(policy))
    assert unpickled.set_params(source__num_leaves=3).source.num_leaves == 3
    assert_array_equal(clone(policy).fit(X, y).predict_proba(X), policy.predict_proba(X))


def test_features_stand_for_columns_of_other_names(tmp_path):
    X, y = numbers()
    source = lightgbm().fit(pd.DataFrame(X, columns=list("abcd")), y)
    rows = pd.DataFrame(X, columns=list("awxy")).assign(b=0.0)
    Policy(source, features=list("awxy")).fit(rows, y).save(tmp_path / "policy")
    found = minrisk.load(tmp_path / "policy").predict_proba(rows)
    assert_allclose(found[:, 1], source.booster_.predict(X))


def test_a_frame_in_another_order_after_a_fit_on_an_array():
    X, y = numbers()
    named = pd.DataFrame(X, columns=list("abcd"))
    source = forest().fit(named, y)
    policy = Policy(source).fit(X)
    assert_allclose(policy.predict_proba(named[list("dcba")]), source.predict_proba(named))


@pytest.mark.parametrize("make", [lightgbm, xgboost, forest, LogisticRegression])
def test_it_takes_the_rows_that_its_source_takes(make):
    X, y = numbers(holes=False)
    source = make().fit(X, y)
    for policy in (Policy(source).fit(X), Policy(source).fit(sparse.csr_matrix(X))):
        for rows in (sparse.csr_matrix(X), X.tolist(), X.astype(str).astype(object)):
            assert_allclose(policy.predict_proba(rows), source.predict_proba(rows), atol=1e-6)
        assert policy.predict(X[:0]).shape == (0,)


def test_a_source_that_reads_these_rows_in_its_own_way_is_called():
    X, y = numbers()
    source = lightgbm().fit(X, y, categorical_feature=[2])
    rows = pd.DataFrame(X).astype({2: int})
    rows[2] = pd.Categorical.from_codes(rows[2], list("uvwxyz"))  # which LightGBM reads by code
    assert_allclose(Policy(source).fit(rows).predict_proba(rows), source.predict_proba(X))
