"""An imported model is a minrisk model: it takes costs and priors, saves and compiles."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from boosters import frame, lightgbm, numbers, xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import minrisk
from minrisk import col, import_model

COST = {0: {"pass": 0, "stop": 1}, 1: {"pass": 2 * col("unit price"), "stop": 0}}


def test_a_cost_reads_a_column_that_lightgbm_renamed():
    X, y = frame()
    source = lightgbm().fit(X, y)
    p, model = source.predict_proba(X)[:, 1], import_model(source, cost=COST)
    risks = np.column_stack([2 * p * X["unit price"], 1 - p])
    expected = np.take(["pass", "stop"], risks.argmin(axis=1))
    assert_allclose(model.predict_risk(X), risks)
    assert_array_equal(model.predict(X[X.columns[::-1]]), expected)
    assert_array_equal(list(map(model.compile().predict, X.to_numpy().tolist())), expected)
    paid = np.where(expected == "pass", 2 * y * X["unit price"], 1 - y)
    assert model.score(X, y) == pytest.approx(1 - paid.mean())
    assert_allclose(model.predict_log_proba(X)[:, 1], np.log(p))


def test_a_position_in_a_cost_is_that_of_training():
    X, y = frame()
    model = import_model(lightgbm().fit(X, y), cost=[[0, 1], [col(0), 0]])
    assert_array_equal(model.predict_risk(X[X.columns[::-1]]), model.predict_risk(X))


def test_priors_move_the_probabilities_by_bayes_rule():
    X, y = numbers()
    source = lightgbm().fit(X, y)
    moved = source.predict_proba(X) * [0.9 / 0.4, 0.1 / 0.6]
    moved /= moved.sum(axis=1, keepdims=True)
    unmoved = import_model(source, train_priors=[0.4, 0.6])
    assert_allclose(unmoved.predict_proba(X), source.predict_proba(X))
    for model in (
        import_model(source, priors=[0.9, 0.1], train_priors=[0.4, 0.6]),
        unmoved.replace(priors=[0.9, 0.1]),
    ):
        assert_allclose(model.predict_proba(X), moved)
    with pytest.raises(ValueError, match="priors needs train_priors"):
        import_model(source, priors=[0.9, 0.1])
    with pytest.raises(ValueError, match="priors needs train_priors"):
        import_model(source).replace(priors=[0.9, 0.1])


@pytest.mark.parametrize("make", [lightgbm, xgboost, RandomForestClassifier, LogisticRegression])
@pytest.mark.parametrize("names", [["legit", "fraud"], ["low", "mid", "high"]])
def test_classes_names_them_in_the_order_of_their_numbers(make, names):
    X, y = numbers(100, len(names), holes=False)
    source = make().fit(X, y)
    model = import_model(getattr(source, "booster_", source), classes=names)
    assert model.classes_.tolist() == sorted(names)
    assert_allclose(
        model.predict_proba(X), source.predict_proba(X)[:, np.argsort(names)], atol=1e-6
    )


def test_a_plain_array_is_refused_where_the_classes_have_two_orders(tmp_path):
    X, y = numbers()
    import_model(lightgbm().fit(X, y).booster_, classes=["legit", "fraud"]).save(tmp_path / "model")
    model, plain = minrisk.load(tmp_path / "model"), [[0, 1], [50, 0]]
    for call in (
        lambda: model.replace(cost=plain),
        lambda: model.predict(X, cost=plain),
        lambda: model.predict(X, cost=lambda X: plain),
        lambda: clone(model).set_params(cost=plain).predict(X),
        lambda: clone(model).set_params(train_priors="uniform").replace(priors=[0.99, 0.01]),
        lambda: minrisk.Policy(model, plain).fit(X),
    ):
        with pytest.raises(ValueError, match="ambiguous"):
            call()
    labelled = {"legit": {"pass": 0, "stop": 1}, "fraud": {"pass": col(2), "stop": 0}}
    assert_array_equal(model.predict(X, cost=labelled), model.replace(cost=labelled).predict(X))


def test_classes_cannot_swap_the_names_that_a_model_has():
    X, y = numbers()
    source = lightgbm().fit(X, np.take(["legit", "fraud"], y))
    with pytest.raises(ValueError, match="Leave classes out"):
        import_model(source, classes=["legit", "fraud"])
    with pytest.raises(ValueError, match="3 names"):
        import_model(source.booster_, classes=["a", "b", "c"])


def test_what_is_no_fitted_model_of_a_known_kind():
    with pytest.raises(TypeError, match="not GaussianNB"):
        import_model(GaussianNB().fit(*numbers(holes=False)))
    for make in (lightgbm, RandomForestClassifier, xgboost):
        with pytest.raises(ValueError, match="fit it first"):
            import_model(make())


@pytest.mark.parametrize("make", [lightgbm, LogisticRegression])
def test_copies_and_files_give_the_same_bits(make, tmp_path):
    X, y = frame()
    X = X if make is lightgbm else X[["unit price", "age"]]
    model = import_model(make().fit(X, y), cost=COST, priors=[0.7, 0.3], train_priors="uniform")
    model.save(tmp_path / "model")
    for twin in (minrisk.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), clone(model)):
        assert_array_equal(twin.predict_risk(X), model.predict_risk(X))


def test_files_and_predictors_open_without_the_library(tmp_path):
    X, y = frame()
    source, row = lightgbm().fit(X, y), [1.5, "bath", 40, 10]
    model, policy = import_model(source, cost=COST), minrisk.Policy(source, COST).fit(X, y)
    model.save(tmp_path / "model")
    policy.save(tmp_path / "policy")
    (tmp_path / "pickles").write_bytes(pickle.dumps([model, policy.compile()]))
    program = f"""
import pathlib, pickle, sys
sys.modules.update(lightgbm=None, sklearn=None, pandas=None)
import minrisk
model, predictor = pickle.loads(pathlib.Path("pickles").read_bytes())
predictors = [predictor, *(m.compile() for m in (model, *map(minrisk.load, ["model", "policy"])))]
print(*(predictor.predict_proba({row})[1] for predictor in predictors))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    X.iloc[0] = row
    assert_allclose(np.array(printed.split(), float), [source.predict_proba(X)[0, 1]] * 4)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("n_columns", 2),
        ("names", ["a"]),
        ("names", [1, 2, 3, 4]),
        ("categories", {9: np.array([1.0])}),
        ("categories", {1: np.array(["b", "a"], object)}),
        ("classes", np.array([0, 1, 2])),
        ("reweighting", 3),
    ],
)
def test_a_state_that_does_not_hold_together_is_refused(key, value):
    state = import_model(lightgbm().fit(*frame())).__getstate__()
    state["fitted"][key] = value
    with pytest.raises(ValueError):
        minrisk.ImportedModel().__setstate__(state)


def test_memory_and_file_are_in_step_with_the_model(tmp_path):
    source = lightgbm(n_estimators=1000, num_leaves=16, learning_rate=0.01).fit(*numbers(1000))
    import_model(lightgbm().fit(*numbers()))  # which loads the modules
    tracemalloc.start()
    model = import_model(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    model.save(tmp_path / "model")
    own_size = len(source.booster_.model_to_string())
    assert peak < 6 * own_size
    assert (tmp_path / "model").stat().st_size < own_size / 3
