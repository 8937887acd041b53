"""Fitting on labels that only the approved rows got."""

import numpy as np
import pandas as pd
import pytest

import minrisk
from minrisk import ClassLimit, Limit, Parity, Policy

SOURCE = {"bad": "score", "good": None}
COST = {"bad": {"approve": 6, "refuse": 0}, "good": {"approve": 0, "refuse": 1}}
CAP = Limit("refuse", 0.15, among="good")


def applicants(n, seed, let_through=0.1):
    """The score is too low, the more so the riskier the row. Those from 0.15 were refused."""
    rng = np.random.default_rng(seed)
    band = rng.integers(2, size=n)
    p = rng.beta(0.8 + 0.3 * band, 3.5)
    X = pd.DataFrame({"p": p, "score": p / (1 + p), "band": band})
    X["chance"] = np.where(X["score"] < 0.15, 1, let_through)
    y = np.where(rng.random(n) < p, "bad", "good")
    return X, np.where(rng.random(n) < X["chance"], y, None)


@pytest.fixture(scope="module")
def population():
    return applicants(100_000, 10_000)[0]


def refused_of_good(policy, X):
    return np.average(policy.predict(X) == "refuse", weights=1 - X["p"])


@pytest.mark.parametrize(
    "options",
    [
        {"calibration": None},
        {"calibration": "logistic"},
        {"calibration": "isotonic"},
        {"calibration": "logistic", "priors": {"bad": 0.3, "good": 0.7}},
    ],
    ids=str,
)
def test_a_cap_on_good_customers_holds(options, population):
    policy, shares = Policy(SOURCE, COST, limits=[CAP], **options), []
    for seed in range(8):
        X, y = applicants(10_000, seed)
        shares.append(refused_of_good(policy.fit(X, y, propensity="chance"), population))
    assert np.mean(shares) == pytest.approx(0.15, abs=0.008)
    is_seen = pd.notna(y)
    assert refused_of_good(policy.fit(X[is_seen], y[is_seen]), population) > 0.22


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
def test_every_kind_of_limit_holds_on_the_corrected_counts():
    X, y = applicants(10_000, 0)
    factor = pd.notna(y) / X["chance"]
    good = (1 - X["score"]) * (1 - factor) + factor * (y == "good")

    def refused(limit):
        policy = Policy(SOURCE, COST, limits=[limit], calibration=None)
        decisions = policy.fit(X, y, propensity=X["chance"]).predict(X)
        assert np.array_equal(policy.reprice(X, y, propensity="chance").predict(X), decisions)
        return pd.Series(decisions == "refuse")

    assert 0.145 < good[refused(CAP)].sum() / good.sum() <= 0.15
    assert refused(Limit("refuse", 0.2)).sum() == 2000
    assert 0.045 < 1 - good[~refused(ClassLimit("bad", 0.05, among="approve"))].mean() <= 0.05
    lost = good * refused(Parity("refuse", "band", 0.02, among="good"))
    assert 0.01 < np.ptp(lost.groupby(X["band"]).sum() / good.groupby(X["band"]).sum()) <= 0.02


@pytest.mark.parametrize("let_through", [0.1, 0])
def test_reprice_and_evaluate_count_the_same_population_in_spite_of_priors(let_through):
    """The priors are from before launch, and bad rows have become four times as common."""
    options = {"limits": [Limit("refuse", 0.1)], "priors": {"bad": 0.05, "good": 0.95}}
    policy = Policy(SOURCE, COST, calibration="logistic", **options)
    policy.fit(*applicants(4000, 1, let_through=1))
    X, y = applicants(4000, 0, let_through)
    limits = [Limit("refuse", 0.02)]
    repriced = policy.reprice(X, y, propensity="chance", limits=limits)
    assert np.sum(repriced.predict(X) == "refuse") == 80
    assert repriced.evaluate(X, y, propensity="chance").limits == pytest.approx([0.02])
    frontier = policy.frontier(X, y, 0, [0.02], propensity="chance")
    assert frontier.price == pytest.approx(repriced.prices_)
    assert np.array_equal(repriced.predict_proba(X), policy.predict_proba(X))


def test_calibration_and_the_check_see_the_whole_population():
    """Labels are likelier in one band, whose risk the score does not know of."""
    rng = np.random.default_rng(0)
    band, score = rng.integers(2, size=40_000), rng.uniform(0.1, 0.5, 40_000)
    X = pd.DataFrame({"score": score, "chance": np.where(band, 0.1, 1)})
    y = np.where(rng.random(40_000) < score * np.where(band, 1.6, 0.4), "bad", "good")
    y = np.where(rng.random(40_000) < X["chance"], y, None)
    policy = Policy(SOURCE, COST, calibration="logistic").fit(X, y, propensity="chance")
    assert np.abs(policy.predict_proba(X)[:, 0] - score).max() < 0.03
    Policy(SOURCE, COST).fit(X, y, propensity="chance")
    with pytest.raises(ValueError, match="mean probability"):
        Policy(SOURCE, COST).fit(X.assign(score=0.45 * score), y, propensity="chance")


@pytest.mark.parametrize("weights", ["sample_weight", "repeats"])
def test_weights_and_propensity_name_columns_as_in_evaluate(weights):
    X, y = applicants(2000, 0)
    X["size"] = 1 + 3 * X["band"]
    policy = Policy(SOURCE, COST, limits=[CAP], calibration="logistic")
    expected = policy.fit(X, y, propensity=X["chance"], **{weights: X["size"]}).prices_
    named = {"propensity": minrisk.col("chance"), weights: "size"}
    assert policy.fit(X, y, **named).prices_ == expected
    assert policy.reprice(X, y, **named).prices_ == expected
    assert policy.fit(X, y, propensity="chance").prices_ != expected


def test_propensities_of_one_change_nothing():
    X, y = applicants(2000, 0, let_through=1)
    policy = Policy(SOURCE, COST, limits=[CAP], calibration="logistic")
    plain = policy.fit(X, y).predict(X)
    assert np.array_equal(policy.fit(X, y, propensity="chance").predict(X), plain)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limits": [CAP]}, "may really be at"),
        ({"limits": [Parity("refuse", "band", 0.02, among="good")]}, "may really be at"),
        ({"limits": [CAP], "confidence": 0.9}, "which confidence needs"),
        ({"calibration": "isotonic"}, "isotonic curve knows nothing"),
        ({"priors": "uniform"}, "counting the class shares"),
    ],
)
@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
def test_what_rows_of_propensity_zero_make_unknowable_is_refused(options, cause):
    X, y = applicants(3000, 0, let_through=0)
    policy = Policy(SOURCE, COST, **{"calibration": "logistic"} | options)
    with pytest.raises(ValueError, match=f"propensity is 0 in .*{cause}.*explore"):
        policy.fit(X, y, propensity="chance")


def test_rows_of_propensity_zero_that_break_no_limit_are_reported():
    X, y = applicants(3000, 0, let_through=0)
    limits = [ClassLimit("bad", 0.05, among="approve")]
    policy = Policy(SOURCE, COST, limits=limits, calibration="logistic")
    with pytest.warns(minrisk.DataWarning, match=f"propensity is 0 in {pd.isna(y).sum():,} of"):
        policy.fit(X, y, propensity="chance")
    assert 0.04 < np.mean(y[policy.predict(X) == "approve"] == "bad") <= 0.05


def test_a_missing_label_points_to_propensity():
    X, y = applicants(200, 0)
    with pytest.raises(ValueError, match="propensity="):
        Policy(SOURCE, COST).fit(X, y)
    with pytest.raises(ValueError, match="propensity needs y"):
        Policy(SOURCE, COST).fit(X, propensity="chance")
    with pytest.raises(ValueError, match="propensity names the column 'odds'"):
        Policy(SOURCE, COST).fit(X, y, propensity="odds")
