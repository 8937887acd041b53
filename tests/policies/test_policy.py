"""A policy's sources, calibration, answers and errors."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit, softmax
from sklearn.base import clone
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import minrisk
from minrisk import Limit, Policy, col

P, SCORE = {"fraud": "p", "legit": None}, {"fraud": "score", "legit": None}
ACTIONS = np.array(["approve", "review", "block"])


def test_five_rows(cost, five):
    policy = Policy(P, cost).fit(five)
    for X in (five, five[["amount", "p"]].assign(other="x"), pl.from_pandas(five), five.to_numpy()):
        assert policy.predict(X).tolist() == ["approve", "review", "review", "review", "block"]
        assert policy.predict_risk(X).min(1).mean() == pytest.approx(2.8)
    assert policy.columns_ == ["p", "amount"] and policy.classes_.tolist() == ["fraud", "legit"]
    assert np.allclose(policy.predict_log_proba(five)[:, 0], np.log(five.p))
    assert policy.predict(five[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("column", "value"), [("amount", np.nan), ("amount", np.inf), ("p", np.nan), ("p", 1.5)]
)
def test_a_bad_cell_is_named(column, value, cost, five):
    policy, five = Policy(P, cost).fit(five), five.astype(float)
    five.loc[3, column] = value
    with pytest.raises(ValueError, match="row 3") as caught:
        policy.predict(five)
    assert repr(column) in str(caught.value)
    with pytest.raises(ValueError, match="row 3"):
        policy.fit(five)


def test_nobody_pays_a_price(cost, payments, risks_of):
    X, y = payments(2000)
    policy = Policy(P, cost, limits=[Limit("review", 0.05)]).fit(X)
    decisions = policy.predict(X)
    paid = risks_of(y == "fraud", X)[decisions[:, None] == ACTIONS].mean()
    report = policy.evaluate(X, y, baseline="approve")
    assert policy.prices_[0] > 0 and np.allclose(policy.predict_risk(X), risks_of(X.p, X))
    assert report.risk == pytest.approx(paid) == pytest.approx(1 - policy.score(X, y))
    assert report.limits == [pytest.approx(np.mean(decisions == "review"))]
    assert "best single action, without limits: " in str(report)


def test_logistic_calibration_is_a_regression_on_the_logit(payments):
    X, y = payments(20_000)
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(scores := logit(X[["score"]].to_numpy()), y)
    proba = Policy(SCORE, calibration="logistic").fit(X, y).predict_proba(X)
    assert np.allclose(proba, peer.predict_proba(scores), atol=1e-3)
    assert np.allclose(proba[:, 0], X.p, atol=0.02)


def test_isotonic_calibration(payments):
    X, y = payments(3000)
    expected = IsotonicRegression().fit_transform(X.score, y == "fraud")
    proba = Policy(SCORE, calibration="isotonic").fit(X, y).predict_proba(X)
    assert np.allclose(proba[:, 0], expected, atol=1e-3)


def test_calibration_of_three_classes():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(30_000, 3))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    X = softmax(3 * logits + [1, 0, -1], axis=1)
    policy = Policy({0: 0, 1: 1, 2: 2}, calibration="logistic").fit(X, y)
    assert np.allclose(policy.predict_proba(X), softmax(logits, axis=1), atol=0.03)


@pytest.mark.parametrize("method", ["logistic", "isotonic"])
def test_calibration_takes_certainty_and_never_gives_it(method):
    X, y = np.repeat([[0.0], [1]], 50, axis=0), np.repeat([0, 1], 50)
    proba = Policy({0: None, 1: 0}, calibration=method).fit(X, y).predict_proba([[0], [1]])
    assert 0 < proba[0, 1] < 0.05 and 0.95 < proba[1, 1] < 1


def test_repeats_are_repeated_rows(cost, payments):
    X, y = payments(600)
    counts = np.random.default_rng(1).integers(0, 4, 600)
    policy = Policy(SCORE, cost, calibration="logistic", limits=[Limit("review", 0.1)])
    rows = np.repeat(np.arange(600), counts)
    weighted, repeated = (
        clone(policy).fit(X, y, repeats=counts),
        clone(policy).fit(X.iloc[rows], y[rows]),
    )
    assert np.allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
    assert weighted.prices_ == pytest.approx(repeated.prices_, rel=1e-3)


def test_priors_move_the_odds(payments):
    X, _ = payments(100)
    new = {"fraud": 0.1, "legit": 0.9}
    policy = Policy(SCORE, priors=new, train_priors={"fraud": 0.5, "legit": 0.5}).fit(X)
    assert np.allclose(policy.predict_proba(X)[:, 0], X.p)
    with pytest.raises(ValueError, match="train_priors"):
        Policy(SCORE, priors=new).fit(X)


def test_priors_move_from_the_shares_of_y_after_calibration(payments):
    X, y = payments(1000)
    plain = Policy(SCORE, calibration="logistic").fit(X, y).predict_proba(X)[:, 0]
    moved = Policy(SCORE, calibration="logistic", priors={"fraud": 0.5, "legit": 0.5}).fit(X, y)
    expected = expit(logit(plain) - logit(np.mean(y == "fraud")))
    assert np.allclose(moved.predict_proba(X)[:, 0], expected)


def booster(X, y, **options):
    return lightgbm.LGBMClassifier(
        n_estimators=30, max_depth=2, verbose=-1, n_jobs=1, **options
    ).fit(X, y)


def test_lightgbm_sees_only_its_columns_and_is_never_refitted(cost, payments, risks_of):
    (X, y), (new, new_y) = payments(2000), payments(500, 1)
    source = booster(X[["score"]], y)
    p = source.predict_proba(new[["score"]])[:, 0]
    policy = clone(Policy(source, cost)).fit(new, new_y)
    assert policy.predict(new).tolist() == ACTIONS[risks_of(p, new).argmin(1)].tolist()
    assert policy.columns_ == ["score", "amount"]
    assert policy.compile().predict(new[policy.columns_].iloc[0]) == policy.predict(new)[0]


def test_calibration_repairs_a_reweighted_booster(cost, payments):
    (X, y), held_out, (new, new_y) = (payments(5000, seed) for seed in range(3))
    source = booster(X[["score"]], y, class_weight={"fraud": 10, "legit": 1})
    with pytest.raises(ValueError, match="calibration"):
        Policy(source, cost).fit(*held_out)
    raw = Policy(source, cost, calibration=None).fit(*held_out)
    repaired = Policy(source, cost, calibration="logistic").fit(*held_out)
    assert repaired.evaluate(new, new_y).risk < 0.9 * raw.evaluate(new, new_y).risk


def test_a_failed_fit_changes_nothing(cost, payments):
    X, y = payments(500)
    policy = Policy(SCORE, cost, calibration="logistic", limits=[Limit("review", 0.1)]).fit(X, y)
    before = policy.prices_, policy.predict(X).tolist()
    with pytest.raises(ValueError, match=r"'amount'.*row 9"):
        policy.fit(X.assign(amount=X.amount.mask(X.index == 9)), y[::-1])
    assert (policy.prices_, policy.predict(X).tolist()) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"calibration": "platt"}, "calibration must be"),
        ({"calibration": "logistic"}, "needs y"),
        ({"limits": [Limit("refund", 0.1)]}, "refund"),
        ({"limits": [Limit("block", 0.1, among="good")]}, "good"),
        ({"limits": [Limit("block", 0.1, per="city")]}, "city"),
        ({"limits": [Limit("block", 0.1, weight=col("amount") - 50)]}, "row 3.*negative"),
        ({"limits": [Limit("block", 0.1, weight="amount")], "confidence": 0.9}, "a weight"),
        ({"limits": [Limit("block", 0.1)], "confidence": 0.9, "priors": "uniform"}, "priors"),
        ({"limits": [Limit(action, 0.2) for action in ACTIONS]}, "Limit"),
    ],
)
def test_what_is_refused(options, cause, cost, five):
    with pytest.raises(ValueError, match=cause):
        Policy(P, cost, **options).fit(five)


@pytest.mark.parametrize("group", ["east", None])
def test_a_new_group_gets_the_highest_price(group, cost, payments):
    X, _ = payments(1000)
    policy = Policy(P, cost, limits=[Limit("review", 0.1, per="region")]).fit(X)
    dearest = max(policy.prices_[0], key=policy.prices_[0].get)
    with pytest.warns(minrisk.DataWarning, match="highest"):
        decisions = policy.predict(X.assign(region=pd.Series([group] * 1000, dtype=object)))
    assert decisions.tolist() == policy.predict(X.assign(region=dearest)).tolist()


def test_a_sources_priors_follow_its_own_order_of_classes():
    class Unsorted:
        classes_, priors_ = np.array(["legit", "other", "fraud"]), np.array([0.7, 0.2, 0.1])

        def predict_proba(self, X):
            return np.tile(self.priors_, (len(X), 1))

    policy = Policy(Unsorted(), priors={"fraud": 0.5, "legit": 0.3, "other": 0.2}).fit([[0]])
    assert np.allclose(policy.predict_proba([[0]]), [[0.5, 0.3, 0.2]])


def test_setting_a_sources_parameter_needs_a_new_fit_and_leaves_the_model():
    model = minrisk.LDA.from_params([[0], [2]], [[1]])
    policy = Policy(model).fit([[1]])
    for changed in (clone(policy), policy):
        changed.set_params(source__priors=[0.9, 0.1])
        with pytest.raises(ValueError, match="not fitted"):
            changed.predict([[1]])
        assert np.allclose(changed.fit([[1]]).predict_proba([[1]]), [[0.9, 0.1]])
        assert model.priors is None


def test_no_cost_is_routed_to_predict_which_takes_none():
    assert not hasattr(Policy, "set_predict_request")
    assert Policy(P).get_metadata_routing().predict.requests == {}
