"""Limits of 0 on new rows, limits beside a capacity, and limits on weighted rows."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

import minrisk
from minrisk import Cost, Limit, Policy

P = {"fraud": "p", "legit": None}
ACTIONS = np.array(["approve", "review", "block"])


@pytest.mark.parametrize("confidence", [None, 0.9])
@pytest.mark.parametrize(
    "options", [{}, {"among": "legit"}, {"weight": "amount"}, {"per": "region"}], ids=str
)
def test_a_limit_of_zero_forbids_wherever_it_is_served(
    options, confidence, cost, payments, tmp_path
):
    X, y = payments(500)
    limits = [Limit("block", 0, **options), Limit("review", 0.2)]
    policy = Policy(P, cost, limits=limits, confidence=confidence).fit(X, y)
    new = pd.DataFrame({"p": [0.999], "amount": [1e9], "region": ["north"]})
    policy.save(tmp_path / "policy")
    for twin in (policy, minrisk.load(tmp_path / "policy")):
        assert (
            twin.predict(new)[0] == twin.compile().predict(new[twin.columns_].iloc[0]) == "review"
        )
        assert twin.allocate(new, {"review": 0})[0] == "approve"
    assert policy.predict_risk(new)[0, 2] == pytest.approx(0.01)
    with closing(sqlite3.connect(":memory:")) as database:
        new.to_sql("t", database, index=False)
        query = minrisk.export.to_sql(policy, "t", dialect="sqlite")
        assert "review" in database.execute(query).fetchone()


def test_zero_for_one_class_spares_rows_that_cannot_be_of_it():
    X, policy = [[1.0], [0.9]], Policy({1: 0, 0: None}, limits=[Limit(1, 0, among=0)])
    assert policy.fit(X, [1, 0]).predict(X).tolist() == [1, 0]
    assert policy.fit(X, [0, 1]).predict(X).tolist() == [0, 0]
    assert policy.prices_ == [np.inf]


@pytest.mark.parametrize("limit", [{"max_share": {1: 0}}, {"max_rate": {(0, 1): 0}}])
def test_a_shadow_price_forbids_too(limit):
    prices = minrisk.shadow_prices([0.1, 0.2], None, confidence=0.9, **limit)
    assert minrisk.decide([0.999], Cost.zero_one() + prices).tolist() == [0]


def test_not_every_action_can_be_forbidden():
    with pytest.raises(ValueError, match="cannot all hold"):
        minrisk.shadow_prices([0.1], None, max_share={0: 0, 1: 0})
    with pytest.raises(ValueError, match="cannot all hold"):
        Policy({1: 0, 0: None}, limits=[Limit(0, 0), Limit(1, 0)]).fit([[0.1]])


@pytest.mark.parametrize("digits", [1, 12])
@pytest.mark.parametrize(
    "options", [{}, {"among": "legit"}, {"weight": "amount"}, {"per": "region"}], ids=str
)
def test_allocate_keeps_the_other_limits(options, digits, cost, payments, risks_of):
    limits = [Limit("review", 0.3), Limit("block", 0.05, **options)]
    policy = Policy(P, cost, limits=limits).fit(payments(1000)[0])
    X = payments(1000, seed=1)[0].round({"p": digits, "amount": digits - 2})
    size = np.array(1 - X.p if "among" in options else X.get(options.get("weight"), [1] * 1000))
    groups = [X.region == g for g in X.region.unique()] if "per" in options else [1]
    rows = [np.outer(size * g, ACTIONS == "block").ravel() for g in groups]
    bounds = [0.05 * row.sum() for row in rows] + [20]
    rows.append(np.tile(ACTIONS == "review", 1000))
    risks, taken = risks_of(X.p, X), policy.allocate(X, {"review": 20})[:, None] == ACTIONS
    assert (np.array(rows) @ taken.ravel() <= np.array(bounds) + 1e-9).all()
    one_each = sparse.kron(sparse.eye(1000), np.ones((1, 3)))
    best = linprog(risks.ravel(), np.array(rows), bounds, one_each, np.ones(1000)).fun
    assert risks[taken].sum() <= 1.015 * best


def test_allocate_is_refused_only_if_nothing_fits(cost):
    X = pd.DataFrame({"p": [0.5] * 3, "amount": [60, 30, 10]})
    roomy = X.assign(p=0.0)
    policy = Policy(P, cost, limits=[Limit("block", 0.11, weight="amount")]).fit(roomy)
    assert policy.allocate(X, {"approve": 1, "review": 1})[2] == "block"
    with pytest.raises(ValueError, match=r"cannot all hold.*capacity"):
        policy.allocate(X, {"approve": 1, "review": 0})


def test_a_new_groups_warning_says_that_the_limit_is_not_kept(cost, payments):
    X, _ = payments(500)
    policy = Policy(P, cost, limits=[Limit("review", 0.1, per="region")]).fit(X)
    with pytest.warns(minrisk.DataWarning, match=r"'east'.*not kept there"):
        policy.predict(X.assign(region="east"))


def test_the_c_function_refuses_and_forgives_as_predict_does():
    X = pd.DataFrame({"p": [0.1, 0.2], "g": [0.6, 0.7]})
    policy = Policy({1: "p", 0: None}, limits=[Limit(1, 0.5, per="g")]).fit(X)
    predictor = policy.compile()
    rows = np.array([[-1e-7, 0.6], [1 + 1e-7, 0.6], [-1e-5, 0.6], [0.1, np.inf]])
    codes = [predictor.c_function(predictor.c_context, row.ctypes.data, 2) for row in rows]
    assert codes == [0, 1, -1, -1]
    assert policy.predict(rows[:2]).tolist() == [0, 1]
    assert policy.predict(X.astype("float32")).tolist() == [0, 0]
    for row in rows[2:]:
        with pytest.raises(ValueError, match="row 0"):
            policy.predict([row])


def test_the_scale_of_the_weights_changes_nothing(cost, payments):
    X, y = payments(1000)
    options = {"limits": [Limit("review", 0.1)], "confidence": 0.9, "calibration": "logistic"}
    policy = Policy(P, cost, **options)
    plain = policy.fit(X, y).prices_
    for weight in (100, 1e-3):
        assert policy.fit(X, y, np.full(1000, weight)).prices_ == plain
    assert policy.fit(X, y, repeats=np.full(1000, 100)).prices_[0] < plain[0]
    report, scaled = policy.evaluate(X, y, sample_weight=X.amount), 1e3 * X.amount
    assert policy.evaluate(X, y, sample_weight=scaled).interval == pytest.approx(report.interval)
    assert policy.evaluate(X, y, repeats=np.full(1000, 3)).n_rows == 3000


WEIGHTS = {
    "amounts": lambda rng, p: rng.lognormal(4, 1, len(p)),
    "amounts that rise with the score": lambda rng, p: rng.lognormal(3 * p, 1),
    "one row in ten stands for 30": lambda rng, p: np.where(rng.random(len(p)) < 0.1, 30, 1),
    "heavy rows near the threshold": lambda rng, p: np.where(
        (p > 0.9) & (rng.random(len(p)) < 0.1), 10, 1
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", WEIGHTS)
def test_confidence_holds_with_weights(kind):
    rng, broken, refused = np.random.default_rng(0), 0, 0
    population = rng.random(400_000)
    order = np.argsort(population)
    below = np.cumsum(WEIGHTS[kind](rng, population)[order], dtype=float)
    policy = Policy({1: 0, 0: None}, limits=[Limit(1, 0.1)], confidence=0.9)
    for _ in range(300):
        p = rng.random(3000)
        try:
            (price,) = policy.fit(p[:, None], None, WEIGHTS[kind](rng, p)).prices_
        except ValueError:  # one row outweighs too many others for any bound
            refused += 1
            continue
        first_taken = min(population.searchsorted((1 + price) / 2, sorter=order), len(order) - 1)
        broken += 1 - below[first_taken] / below[-1] > 0.1
    print(f"{kind}: broken in {broken} of 300, refused in {refused}")
    assert refused <= 3
    assert broken <= 42  # which a true rate of 10% exceeds once in a hundred
