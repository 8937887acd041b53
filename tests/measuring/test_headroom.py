"""Headroom, against the excess risk on known distributions."""

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import sparse, special

import minrisk
from minrisk import col

COST = {
    "fraud": {"approve": col("amount"), "review": 2, "block": 0},
    "legit": {"approve": 0, "review": 2, "block": 30},
}


def unequal_gaussians(**options):
    covariances = [np.eye(2), np.diag([1.0, 4.0])]
    return minrisk.QDA.from_params([[0, 0], [1, 0]], covariances, **options)


def test_it_finds_most_of_what_a_line_loses_on_unequal_gaussians():
    truth = unequal_gaussians()
    line = minrisk.LDA().fit(*truth.sample(20_000, rng=0))
    excess = truth.excess_risk_of(line).value
    found = minrisk.headroom(line, *truth.sample(20_000, rng=1))
    assert excess / 2 < found.interval[0] <= excess
    assert found.risk == approx(truth.risk_of(line).value, abs=0.01)
    assert "would save at least" in str(found)


@pytest.mark.slow
def test_the_bayes_rule_has_no_headroom_under_rare_classes():
    truth = unequal_gaussians(priors=[0.95, 0.05], cost=[[0, 1], [20, 0]])
    found = [minrisk.headroom(truth, *truth.sample(400, rng=seed)) for seed in range(4)]
    assert max(each.interval[0] for each in found) <= 0
    assert "No rule was found" in str(found[0])


def test_stated_priors_hold_for_the_rival_too():
    truth = unequal_gaussians(priors=[0.9, 0.1])
    X, y = truth.replace(priors="uniform").sample(3000, rng=0)
    line = minrisk.LDA(priors=[0.9, 0.1]).fit(X[:500], y[:500])
    found = minrisk.headroom(line, X, y)
    assert found.risk == approx(1 - line.score(X, y))
    assert 0 < found.interval[0] <= truth.excess_risk_of(line).value < found.interval[1] + 0.005


def payments(n, seed):
    """Fraud is likelier for large amounts, which the column "blind" leaves out of account."""
    rng = np.random.default_rng(seed)
    signal, amount = rng.normal(size=n), rng.lognormal(3.5, 1, n)
    chance = special.expit(-3 + signal + 3 * (amount > 60))
    X = {
        "id": [f"t{i}" for i in range(n)],
        "day": pd.Timestamp("2025-01-01") + pd.to_timedelta(rng.integers(90, size=n), "D"),
        "shop": rng.choice(["web", "till"], n),
        "signal": signal,
        "amount": amount,
        "blind": special.expit(-2 + 0.7 * signal),
        "chance": chance,
        "label": np.where(rng.random(n) < chance, "fraud", "legit"),
    }
    return pd.DataFrame(X, index=rng.permutation(n))


def on_column(name, X, **options):
    return minrisk.Policy({"fraud": name, "legit": None}, COST, calibration=None, **options).fit(X)


def true_risk(policy, X):
    decisions, chance = policy.predict(X), X["chance"]
    paid = [chance * X["amount"], 2, 30 * (1 - chance)]
    return np.select(
        [decisions == action for action in ("approve", "review", "block")], paid
    ).mean()


def test_the_rival_keeps_the_limits_and_never_sees_other_columns():
    limits, many = [minrisk.Limit("review", 0.1)], payments(100_000, 0)
    blind, best = (on_column(name, many, limits=limits) for name in ("blind", "chance"))
    excess = true_risk(blind, many) - true_risk(best, many)
    X = payments(3000, 1)
    found = minrisk.headroom(blind, X, X["label"])
    assert found.columns == ["blind", "amount"]
    assert 0 < found.interval[0] < excess < found.interval[1]
    # Lifting the limit would save far more than any of that.
    assert true_risk(best, many) - true_risk(on_column("chance", many), many) > 1
    assert minrisk.headroom(best, X, X["label"]).interval[0] < 0


@pytest.mark.filterwarnings("ignore:.*rows that tie")
def test_an_imported_booster_on_a_frame_with_ids_and_dates():
    train, X = payments(2000, 2), payments(1000, 3)
    features = ["signal", "amount"]
    booster = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(
        train[features], train["label"]
    )
    limits = [minrisk.Limit("review", 0.2, per="shop")]
    policy = minrisk.Policy(booster, COST, limits=limits, calibration=None).fit(train)
    found = minrisk.headroom(policy, X, X["label"], clusters="day")
    assert found.columns == ["signal", "amount", "shop"] and found.value > 0
    other = minrisk.headroom(policy, pl.from_pandas(X), X["label"].tolist(), clusters=X["day"])
    assert other.value == approx(found.value)
    model = minrisk.import_model(booster, cost=COST)
    assert minrisk.headroom(model, X, X["label"]).risk == approx(1 - model.score(X, X["label"]))


@pytest.mark.parametrize("limits", [[], [minrisk.Limit("review", 0.3)]])
def test_rows_that_fall_back_do_so_for_the_rival_too(limits):
    X = payments(1500, 4)
    X["chance"] = X["chance"].mask((X["label"] == "fraud") & (X["signal"] > 0))
    fee = col("shop").map({"web": 1, "till": 2}) + (0.01 * col("amount")).clip(0, 3)
    cost = {label: row | {"review": fee} for label, row in COST.items()}
    source = {"fraud": "chance", "legit": None}
    policy = minrisk.Policy(source, cost, limits=limits, calibration=None, fallback="approve")
    found = minrisk.headroom(policy.fit(X), X, X["label"])
    # A missing score gives the fraud away, so a rival that may block those rows would save most.
    assert found.risk == approx(policy.evaluate(X, X["label"]).risk)
    assert abs(found.value) < 0.1 * found.risk
    with pytest.raises(ValueError, match="cannot be worked out"):
        minrisk.headroom(policy, X.assign(amount=X["amount"].mask(X["signal"] > 1)), X["label"])


def test_a_model_takes_a_frame_with_further_columns():
    X = payments(300, 5)
    model = minrisk.LDA(cost=COST).fit(X[["signal", "amount"]], X["label"])
    found = minrisk.headroom(model, X, X["label"], clusters="day")
    assert found.to_dict()["columns"] == ["signal", "amount"]


@pytest.mark.parametrize("is_told", [True, False])
def test_knowing_a_customer_again_is_no_headroom(is_told):
    rng = np.random.default_rng(0)
    customers = rng.permutation(np.arange(200).repeat(6))
    X, y = rng.normal(size=(200, 4))[customers], rng.integers(2, size=200)[customers]
    coin = minrisk.LDA.from_params(np.eye(2, 4), np.eye(4))  # no rule can beat any other here
    found = minrisk.headroom(coin, X, y, clusters=customers if is_told else None)
    assert found.interval[0] < 0 and found.interval[1] - found.interval[0] > 0.1


def test_three_classes_with_one_too_rare_for_every_fold_and_a_forbidden_action():
    cost = minrisk.Cost([[0, 1, 1], [1, 0, 1], [np.inf, 1, 0]]).with_action("ask", 0.4)
    truth = minrisk.LDA.from_params([[0], [2], [4]], [[1]], cost=cost)
    X, y = truth.replace(priors=[0.5, 0.5, 0]).sample(300, rng=0)
    X[0], y[0] = -1, 2
    assert np.isfinite(minrisk.headroom(truth, X, y).interval).all()


def test_what_is_refused():
    truth = unequal_gaussians()
    X, y = truth.sample(40, rng=0)
    for model, rows, labels, options, message in [
        (truth, X, y[1:], {}, "39"),
        (truth, X, y + 1, {}, "2"),
        (truth, X, y, {"confidence": 95}, "confidence"),
        (truth, X, y, {"clusters": np.arange(40) % 3}, "at least 10 rows or clusters"),
        (truth, X, y, {"clusters": [None, *range(39)]}, "missing label"),
        (truth, X, y, {"clusters": "shop"}, "clusters names the column 'shop'"),
        (lightgbm.LGBMClassifier(), X, y, {}, "source of a Policy"),
        (minrisk.MultinomialBayes().fit(X > 0, y), sparse.csr_array(X > 0), y, {}, "dense table"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            minrisk.headroom(model, rows, labels, **options)
