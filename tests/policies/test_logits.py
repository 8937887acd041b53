"""A policy on columns of scores."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import minrisk
from minrisk import Limit, Policy

SOURCE = {"bad": "score", "good": None}
COST = {
    "bad": {"approve": 5, "refer": 0.7, "decline": 0},
    "good": {"approve": 0, "refer": 0.7, "decline": 1},
}


def loans(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-2, 1.5, n)
    return log_odds, np.where(rng.random(n) < expit(log_odds), "bad", "good")


def table(scores):
    return pd.DataFrame({"score": scores})


def test_log_odds_decide_as_their_probabilities_do():
    z, y = loans()
    settings = {"limits": [Limit("refer", 0.02)], "priors": {"bad": 0.1, "good": 0.9}}
    settings["train_priors"] = {"bad": 0.19, "good": 0.81}
    policy = Policy(SOURCE, COST, logits=True, **settings).fit(table(z), y)
    plain = Policy(SOURCE, COST, **settings).fit(table(expit(z)), y)
    for method in ("predict_proba", "predict_log_proba", "predict_risk"):
        assert_allclose(getattr(policy, method)(table(z)), getattr(plain, method)(table(expit(z))))
    assert_array_equal(policy.predict(table(z)), plain.predict(table(expit(z))))
    assert policy.evaluate(table(z), y).risk == plain.evaluate(table(expit(z)), y).risk


def test_extreme_log_odds_keep_their_tails():
    policy = Policy(SOURCE, logits=True).fit(table([0.0]))
    rows = [[-np.inf], [-2000], [np.inf]]
    assert policy.predict_log_proba(rows).tolist() == [[-np.inf, 0], [-2000, 0], [0, -np.inf]]
    assert [policy.compile().predict(row) for row in rows] == ["good", "good", "bad"]


@pytest.mark.parametrize("source", [{"c": 0, "a": 1, "b": 2}, {"c": 0, "a": 1, "b": None}])
def test_several_columns_go_through_a_softmax(source):
    X = np.random.default_rng(0).normal(0, 3, (200, 3)) * [1, 1, source["b"] is not None]
    X[::7, 0] = -np.inf
    policy, expected = Policy(source, logits=True).fit(X), softmax(X[:, [1, 2, 0]], axis=1)
    assert_allclose(policy.predict_proba(X), expected, atol=1e-15)
    predictor = policy.compile()
    assert_allclose([predictor.predict_proba(row[policy.columns_]) for row in X], expected)
    with pytest.raises(ValueError, match=r"inf in row 1, column 1.*rule its class out"):
        policy.predict([[0, 0, 0], [0, np.inf, 0]])


@pytest.mark.parametrize(("offset", "factor"), [(600, -20 / np.log(2)), (5e4, 300), (0.5, 1e-6)])
def test_scorecard_points_run_either_way(offset, factor, tmp_path):
    (z, y), new = loans(), np.linspace(-9, 5, 50)
    points, new_points = table(offset + factor * z), table(offset + factor * new)
    policy = Policy(SOURCE, COST, logits=True, calibration="logistic").fit(points, y)
    plain = Policy(SOURCE, COST, calibration="logistic").fit(table(expit(z)), y)
    expected = plain.predict_proba(table(expit(new)))
    shown = policy.calibration_
    logits = (new_points.score - shown.centres["bad"]) * shown.scale
    shift = shown.intercepts["bad"] - shown.intercepts["good"]
    assert_allclose(expit(shown.slopes["bad"] * logits + shift), expected[:, 0], rtol=1e-4)
    policy.save(tmp_path / "policy")
    twins = minrisk.load(tmp_path / "policy"), pickle.loads(pickle.dumps(policy))
    for twin in (policy, *twins, policy.reprice(points, limits=[Limit("refer", 0.01)])):
        assert_allclose(twin.predict_proba(new_points), expected, rtol=1e-4)

    policy = Policy(SOURCE, COST, logits=True, calibration="isotonic").fit(points, y)
    plain = Policy(SOURCE, COST, calibration="isotonic").fit(table(expit(z)), y)
    assert_allclose(policy.predict_proba(points), plain.predict_proba(table(expit(z))), atol=1e-4)


def test_points_for_three_classes():
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.5, (4000, 3))
    y, points = (z + rng.gumbel(size=z.shape)).argmax(axis=1), [600, 500, 650] - 40 * z
    policy = Policy({0: 0, 1: 1, 2: 2}, logits=True, calibration="logistic").fit(points, y)
    assert np.abs(policy.predict_proba(points) - softmax(z, axis=1)).mean() < 0.015


def test_columns_that_are_no_logits_are_refused():
    z, y = loans()
    for scores, message in [(600 - 29 * z, "look like points"), (expit(z), "like probabilities")]:
        with pytest.raises(ValueError, match=message):
            Policy(SOURCE, logits=True).fit(table(scores))
        Policy(SOURCE, logits=True, calibration=None).fit(table(scores))
    with pytest.raises(ValueError, match="ranks backwards"):
        Policy(SOURCE, COST, logits=True).fit(table(-z), y)
    with pytest.raises(ValueError, match=r"NaN.* in row 1, column 'score'"):
        Policy(SOURCE, logits=True).fit(table([0, np.nan]))
    with pytest.raises(ValueError, match="this source is a classifier"):
        Policy(minrisk.LDA().fit(table(z), y), logits=True).fit(table(z))
    with pytest.raises(TypeError, match="True or False"):
        Policy(SOURCE, logits="yes").fit(table(z))
