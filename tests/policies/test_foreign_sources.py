"""Other libraries' classifiers get the columns of their training, or the call is refused."""

import copy
import pickle
import threading
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import minrisk
from minrisk import Limit, MinRiskClassifier, Policy, col


def lightgbm(_=None):
    return LGBMClassifier(n_estimators=20, num_leaves=4, verbose=-1, n_jobs=1)


def xgboost(_=None):
    library = pytest.importorskip("xgboost")
    return library.XGBClassifier(n_estimators=8, max_depth=2, enable_categorical=True, n_jobs=1)


def catboost(categorical=None):
    library = pytest.importorskip("catboost")
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return library.CatBoostClassifier(20, 0.3, 2, cat_features=categorical, **quiet)


def histogram(_=None):
    return HistGradientBoostingClassifier(max_iter=20, max_depth=2)


def search(_=None):
    return GridSearchCV(make_pipeline(lightgbm()), {}, cv=2)


def two_columns(names=("a", "b")):
    """Only the first says anything of the class."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=list(names))
    return X, (rng.random(400) < expit(3 * X[names[0]])).to_numpy(int)


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost, search])
@pytest.mark.parametrize("names", [("a", "b"), ("unit price", "age"), (7, 3), (0, 1)])
def test_columns_are_found_by_their_names(make, names):
    X, y = two_columns(names)
    source, turned = make().fit(X, y), X[list(names[::-1])]
    expected = source.predict_proba(X)
    for rule in (
        Policy(source).fit(turned.assign(id=1), y),
        Policy(source, features=names[::-1]).fit(X, y),
        MinRiskClassifier(make()).fit(X, y),
    ):
        assert_allclose(rule.predict_proba(turned), expected, atol=1e-6)


def test_a_frozen_booster_keeps_the_order_of_its_own_training():
    X, y = two_columns()
    source = lightgbm().fit(X, y)
    model = MinRiskClassifier(FrozenEstimator(source)).fit(X[["b", "a"]], y)
    assert_array_equal(model.predict(X[["b", "a"]]), source.predict(X))
    with pytest.raises(ValueError, match=r"lacks the columns \['a'\]"):
        model.predict(X.rename(columns={"a": "c"}))


def test_integer_names_that_scikit_learn_forgets_are_kept():
    X, y = two_columns((7, 3))
    model = MinRiskClassifier(LogisticRegression()).fit(X, y)
    assert_array_equal(model.predict(X[[3, 7]]), model.predict(X))


def test_a_pipeline_need_not_get_the_columns_that_it_drops():
    X, y = two_columns()
    inner = make_pipeline(make_column_transformer(("passthrough", ["a"])), LogisticRegression())
    model = MinRiskClassifier(inner).fit(X, y)
    assert_array_equal(model.predict(X[["a"]]), model.predict(X))


def test_features_that_are_partly_out_of_place_are_refused():
    X, y = two_columns()
    with pytest.raises(ValueError, match="in features, in that order"):
        Policy(lightgbm().fit(X, y), features=["b", "c"]).fit(X.assign(c=X.a))


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost])
def test_a_booster_that_was_trained_on_an_array(make):
    X, y = two_columns()
    source = make().fit(X.to_numpy(), y)
    for rows in (X, X.to_numpy()):
        assert_array_equal(Policy(source).fit(rows, y).predict(rows), source.predict(X.to_numpy()))
    with pytest.raises(ValueError, match="features="):
        Policy(source).fit(X.assign(id=1), y)


@pytest.mark.filterwarnings("ignore:X .* feature names")
@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost, histogram, search])
def test_categories_are_never_read_as_codes(make):
    X = pd.DataFrame({"n": [0, 1] * 150, "c": pd.Categorical([10, 20, 30] * 100)})
    y = (np.random.default_rng(0).random(300) < [0.1, 0.8, 0.1] * 100) * 1
    source, plain = make([1]).fit(X, y), X.astype(int)
    expected, wrapper = source.predict_proba(X), MinRiskClassifier(FrozenEstimator(source))
    for rule in (Policy(source).fit(X, y), wrapper.fit(X, y)):
        turned = X.assign(c=X.c.cat.reorder_categories([20, 30, 10]))
        assert_allclose(rule.predict_proba(turned), expected, atol=1e-6)
        as_text = X.assign(c=plain.c.astype(str).astype("category"))
        for rows in (pl.from_pandas(plain), plain.to_numpy(), plain, as_text):
            try:
                found = rule.predict_proba(rows)
            except ValueError:
                continue
            assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("reader", "rows"),
    [
        (DictVectorizer(), [{"kind": "a"}, {"kind": "b"}] * 20),
        (CountVectorizer(), ["good day", "cheap pills"] * 20),
        (CountVectorizer(), pd.Series(["good day", "cheap pills"] * 20)),
        (CountVectorizer(analyzer=list), [["good"], ["cheap", "pills"]] * 20),
    ],
)
def test_texts_and_dicts_go_to_the_source_as_they_are(reader, rows):
    y = [0, 1] * 20
    source = make_pipeline(reader, LogisticRegression()).fit(rows, y)
    policy = Policy(source, calibration="logistic", limits=[Limit(1, 0.6)]).fit(rows, y)
    assert pickle.loads(pickle.dumps(policy)).predict(rows[:2]).tolist() == [0, 1]
    assert policy.predict(rows[:1]).tolist() == [0]
    assert policy.evaluate(rows, y).risk == 0


@pytest.mark.parametrize("make", [LogisticRegression, lightgbm, minrisk.LDA])
def test_refitting_a_source_changes_no_policy(make):
    X, y = two_columns()
    source = make().fit(X, y)
    policy, wrapper = Policy(source).fit(X), MinRiskClassifier(FrozenEstimator(source)).fit(X, y)
    rules = [policy, wrapper, copy.copy(policy), pickle.loads(pickle.dumps(policy))]
    expected = source.predict_proba(X)
    source.fit(X, 1 - y)
    rules[-1].source.fit(X, 1 - y)
    for rule in [*rules, pickle.loads(pickle.dumps(policy))]:
        assert_allclose(rule.predict_proba(X), expected)


def test_setting_a_sources_parameter_leaves_the_original():
    source = LogisticRegression().fit(*two_columns())
    assert Policy(source).set_params(source__max_iter=5).source.max_iter == 5
    assert source.max_iter == 100


def test_a_source_that_holds_a_lock():
    X, y = two_columns()
    source = LogisticRegression().fit(X, y)
    source.lock, expected = threading.Lock(), source.predict(X)
    policy = Policy(source).fit(X)
    source.fit(X, 1 - y)
    assert_array_equal(policy.predict(X), expected)


def test_a_stack_gets_a_cost():
    X, y = two_columns()
    stack = StackingClassifier([("lr", LogisticRegression(class_weight={0: 1, 1: 9}))], cv=2)
    model = MinRiskClassifier(stack, cost=[[0, 1], [4, 0]]).fit(X, y)
    assert_array_equal(model.predict(X), stack.fit(X, y).predict_proba(X)[:, 1] > 0.2)


FEES = {0: {"approve": 0, "block": 10}, 1: {"approve": 100 + col("fee"), "block": 0}}


def test_a_bare_row_with_two_possible_orders_is_refused():
    X = pd.DataFrame({"fee": [0.5, 0.9], "score": [0.01, 0.2]})
    policy = Policy({1: "score", 0: None}, FEES).fit(X)
    assert policy.compile().predict([0.01, 0.5]) == "approve"
    with pytest.raises(ValueError, match="Pass X as a data frame"):
        policy.predict([[0.01, 0.5]])
    unnamed = Policy({0: None, 1: 1}, [[0, 1], [col(0), 0]]).fit(X.to_numpy())
    assert unnamed.predict([[9, 0.2]]).tolist() == [1]
    with pytest.raises(ValueError, match=r"order \[1, 0\]"):
        unnamed.compile()


def test_a_named_tuple_is_read_by_name():
    X = pd.DataFrame({"score": [0.01, 0.2], "fee": [0.5, 0.9]})
    policy = Policy({1: "score", 0: None}, FEES).fit(X)
    row = namedtuple("Row", "fee score")(0.5, 0.01)
    assert policy.predict([row])[0] == policy.compile().predict(row) == "approve"
    X, y = two_columns()
    predictor = minrisk.LDA().fit(X, y).compile()
    assert predictor.predict(namedtuple("Row", "b a")(-3, 3)) == 1
    with pytest.raises(ValueError, match="names"):
        predictor.predict(namedtuple("Row", "b c")(-3, 3))


def test_series_in_another_order_are_refused():
    X, y = two_columns()
    y, ones = pd.Series(y), pd.Series(np.ones(400))[::-1]
    policy = Policy(LogisticRegression().fit(X, y)).fit(X)
    for call in (
        lambda: policy.fit(X, y[::-1]),
        lambda: policy.fit(X, y, repeats=ones),
        lambda: policy.score(X, y, ones),
        lambda: policy.evaluate(X, y.to_numpy(), baseline=y[::-1]),
        lambda: policy.evaluate(X, y.to_numpy(), clusters=y[::-1]),
        lambda: MinRiskClassifier(LogisticRegression()).fit(X, y[::-1]),
        lambda: minrisk.shadow_prices(expit(X.a), None, y_true=y[::-1], max_share={1: 0.1}),
        lambda: minrisk.allocate(
            expit(X.a), minrisk.Cost.binary(false_positive=1, false_negative=ones), {1: 5}
        ),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()
