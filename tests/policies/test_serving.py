"""A policy gives the same answers however it is stored or served."""

import pickle
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pytest
from scipy.special import expit, logit, softmax

import minrisk
import minrisk.dask
from minrisk import Limit, Policy
from minrisk._kernels import prediction
from minrisk._steps import Logistic

SAVED = Path(__file__).parent.parent / "models" / "saved"
LIMITS = [
    Limit("review", 0.1, weight="amount"),
    Limit("block", 0.1, among="legit", per="region"),
]


@pytest.fixture(params=["columns", "isotonic", "model"])
def served(request, cost, payments):
    X, y = payments(1000)
    source = {"fraud": "score", "legit": None}
    if request.param == "model":
        source = minrisk.LDA().fit(X[["score", "p"]], y)
    method = "isotonic" if request.param == "isotonic" else "logistic"
    policy = Policy(source, cost, limits=LIMITS, calibration=method, priors=[0.2, 0.8])
    return policy.fit(X, y), X


def test_saved_and_pickled(served, tmp_path):
    policy, X = served
    policy.save(tmp_path / "policy")
    for twin in (minrisk.load(tmp_path / "policy"), pickle.loads(pickle.dumps(policy))):
        assert twin.prices_ == policy.prices_ and twin.columns_ == policy.columns_
        assert (twin.predict(X) == policy.predict(X)).all()
        assert (twin.predict_proba(X) == policy.predict_proba(X)).all()


def test_compiled(served):
    policy, X = served
    predictor, expected = policy.compile(), policy.predict(X).tolist()
    rows = X[policy.columns_].to_numpy().tolist()
    assert list(map(predictor.predict, rows)) == expected
    assert np.allclose(list(map(predictor.predict_proba, rows)), policy.predict_proba(X))
    assert pickle.loads(pickle.dumps(predictor)).predict(rows[0]) == expected[0]
    rows[0][-2] = np.nan
    with pytest.raises(ValueError, match="'amount'"):
        predictor.predict(rows[0])


def test_the_c_function(served):
    policy, X = served
    predictor, codes = policy.compile(), policy.categories_["region"].searchsorted(X.region)
    rows = np.ascontiguousarray(X.assign(region=codes)[policy.columns_], float)
    rows[0, -2] = np.nan
    found = [predictor.c_function(predictor.c_context, row.ctypes.data, len(row)) for row in rows]
    assert found[0] == -1 and (policy.actions_[found[1:]] == policy.predict(X)[1:]).all()


def test_on_dask(served):
    policy, X = served
    parts = dd.from_pandas(X, 3)
    assert list(minrisk.dask.predict(policy, parts).compute()) == policy.predict(X).tolist()
    assert np.allclose(minrisk.dask.predict_proba(policy, parts).compute(), policy.predict_proba(X))


def test_a_model_and_a_limit_share_a_column_of_groups(cost, payments):
    X, y = payments(1000)
    known = X.region != "north"
    model = minrisk.NaiveBayes().fit(X.loc[known, ["region", "score"]], y[known])
    with pytest.warns(minrisk.DataWarning, match="north"):
        policy = Policy(model, cost, limits=LIMITS).fit(X, y)
        rows = X[policy.columns_].to_numpy().tolist()
        assert list(map(policy.compile().predict, rows)) == policy.predict(X).tolist()


@pytest.mark.parametrize("n", [1, 47, 1000])
def test_the_kernel_is_the_rule_in_numpy(n, loops, cost, payments, risks_of):
    X, y = payments(1000)
    source = {"fraud": "score", "legit": None}
    policy = Policy(source, cost, limits=LIMITS, calibration="logistic").fit(X, y)
    p = policy.predict_proba(X)[:, 0]
    line = np.polyfit(logit(X.score[:50]), logit(p[:50]), 1)
    assert np.allclose(p, expit(np.polyval(line, logit(X.score))), rtol=1e-9, atol=1e-14)
    risks, (by_amount, by_region) = risks_of(p, X), policy.prices_
    risks[:, 1] += by_amount * X.amount
    risks[:, 2] += X.region.map(by_region) * (1 - p)
    assert (policy.predict(X[:n]) == policy.actions_[risks.argmin(1)][:n]).all()


@pytest.mark.parametrize("suffix", ["minrisk", "pickle"])
def test_a_stored_policy_still_opens(suffix, payments, risks_of):
    path = SAVED / f"Policy.{suffix}"
    policy = minrisk.load(path) if suffix == "minrisk" else pickle.loads(path.read_bytes())
    assert list(policy.limits) == LIMITS and policy.columns_ == ["score", "amount", "region"]
    X, y = payments(50_000, seed=1)
    # It was fitted on 50,000 other such rows, so it repairs the score and uses up its limits.
    assert np.allclose(policy.predict_proba(X)[:, 0], X.p, atol=0.02)
    assert np.allclose(policy.predict_risk(X), risks_of(policy.predict_proba(X)[:, 0], X))
    by_amount, by_region = policy.evaluate(X, y).limits
    assert [by_amount, *by_region.values()] == pytest.approx([0.1] * 4, abs=0.015)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_kernel_calibrates_over_the_whole_range(n_classes, loops):
    rng = np.random.default_rng(0)
    proba = softmax(rng.normal(size=(5000, n_classes)) * rng.choice([0.5, 5, 100], (5000, 1)), 1)
    slopes, intercepts = np.full(n_classes, 0.02), rng.normal(size=n_classes)
    logistic, shift = (
        Logistic(slopes, intercepts, np.full(n_classes, 1e-300)),
        rng.random(n_classes),
    )
    adjustment = loops.Adjustment(n_classes, logistic=logistic, shift=shift)
    given, pipeline = (
        loops.GivenProbabilities(n_classes),
        loops.Pipeline(n_classes, None, adjustment),
    )
    out, _ = prediction.run_pipeline(given, loops.Rows(proba), pipeline, None, prediction.PROBA)
    expected = softmax(slopes * np.log(proba.clip(1e-300)) + intercepts + np.log(shift), 1)
    assert np.allclose(out, expected, rtol=1e-13, atol=0)
