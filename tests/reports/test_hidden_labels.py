"""`evaluate` where only some rows got a label, each with a known chance."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import minrisk
from minrisk import ClassLimit, Limit, Policy, col

COST = {"fraud": {"approve": col("amount"), "block": 0}, "legit": {"approve": 0, "block": 10}}
FIXED = {"fraud": {"approve": 50, "block": 0}, "legit": {"approve": 0, "block": 10}}
SOURCE = {"fraud": "score", "legit": None}
LIMITS = [Limit("block", 0.9, among="legit"), ClassLimit("legit", 0.99, among="block")]


def payments(n_rows, slope=1.0, fraud_share=0.05, spread=1.0):
    """The scores' log-odds are the true ones times `slope`."""
    rng = np.random.default_rng(0)
    is_fraud = rng.random(n_rows) < fraud_share
    log_odds = 3 * rng.normal(3 * is_fraud) - 4.5 + logit(fraud_share)
    amounts = rng.lognormal(3.5 + is_fraud, spread)
    X = pd.DataFrame({"score": expit(slope * log_odds), "amount": amounts, "web": amounts > 40})
    return X, np.where(is_fraud, "fraud", "legit").astype(object)


def hidden(y, propensity, rng):
    return np.where(rng.random(len(y)) < propensity, y, None)


def test_over_every_draw_of_labels_the_means_are_those_of_all_labels():
    y, chances = np.array([0, 1, 2, 1, 0]), np.array([1, 0.5, 0.2, 0.7, 0.1])
    rng = np.random.default_rng(0)
    proba, cost = rng.dirichlet([1, 1, 1], 5), rng.uniform(0, 9, (3, 3))
    options = {"classes": [0, 1, 2], "sample_weight": [1, 2, 3, 1, 2], "baseline": 1}
    names = ("risk", "gain", "confusion")
    means = dict.fromkeys(names, 0)
    for draw in itertools.product([True], *[[False, True]] * 4):
        labels = np.where(draw, y, np.nan)
        report = minrisk.evaluate(labels, proba, cost, propensity=chances, **options)
        for name in names:
            means[name] += np.where(draw, chances, 1 - chances).prod() * getattr(report, name)
    full = minrisk.evaluate(y, proba, cost, **options)
    for name in names:
        np.testing.assert_allclose(means[name], getattr(full, name), atol=1e-12)


def test_each_figure_is_its_corrected_sum():
    X, y = payments(4000, slope=2)
    policy = Policy(SOURCE, COST, limits=LIMITS).fit(X)
    is_blocked, p = policy.predict(X) == "block", X["score"].to_numpy()
    X["chance"] = np.where(is_blocked, 0.3, 1)
    labels = hidden(y, X["chance"], np.random.default_rng(1))
    seen = pd.notna(labels)
    fraud = (p + seen / X["chance"] * ((y == "fraud") - p)).to_numpy()
    costs = np.where(is_blocked, 10 * (1 - fraud), X["amount"] * fraud)
    report = policy.evaluate(X, labels, propensity="chance", by="web", baseline="approve")
    assert report.risk == pytest.approx(costs.mean()) and report.n_labelled == seen.sum()
    assert report.gain == pytest.approx((X["amount"] * fraud - costs).mean())
    assert report.constant_risk == pytest.approx(
        min(10 * (1 - fraud).mean(), (X["amount"] * fraud).mean())
    )
    assert report.segments[True].risk == pytest.approx(costs[X["web"]].mean())
    assert report.rates[0, 1] == pytest.approx(fraud[is_blocked].sum() / fraud.sum())
    legit = 1 - fraud
    assert report.limits == pytest.approx(
        [legit[is_blocked].sum() / legit.sum(), legit[is_blocked].mean()]
    )
    assert report.brier == pytest.approx(np.mean(fraud * (1 - p) ** 2 + legit * p**2))
    clipped = p.clip(1e-16, 1 - 1e-16)
    losses = -fraud * np.log(clipped) - legit * np.log1p(-clipped)
    assert report.log_loss == pytest.approx(losses.mean(), rel=1e-3)
    weights = 1 / X["chance"][seen]
    assert report.auc == pytest.approx(
        roc_auc_score(y[seen] == "fraud", p[seen], sample_weight=weights)
    )
    assert report.calibration_slope == pytest.approx(0.5, abs=0.1)
    assert "cannot be trusted" in str(report) and "have a label" in str(report)


def test_a_propensity_of_one_changes_nothing():
    X, y = payments(500)
    policy = Policy(SOURCE, COST, limits=LIMITS).fit(X)
    assert str(policy.evaluate(X, y, propensity=1)) == str(policy.evaluate(X, y))


def test_repeats_are_copies_and_labels_may_be_missing_in_any_library():
    labels, proba = ["fraud", "legit", None, "legit", "fraud"], [0.1, 0.1, 0.6, 0.6, 0.6]
    chances, counts = [1, 1, 0.1, 0.1, 0.1], [5, 400, 90, 4, 6]
    options = {"cost": FIXED, "positive": "fraud"}
    table = minrisk.evaluate(
        pl.Series(labels), proba, propensity=chances, repeats=counts, **options
    )
    labels, proba, chances = (np.repeat(each, counts) for each in (labels, proba, chances))
    rows = minrisk.evaluate(
        pd.Series(labels, dtype="category"), proba, propensity=chances, **options
    )
    assert table.risk == pytest.approx((5 * 50 + 40 * 10) / 505)
    np.testing.assert_allclose(table.interval, rows.interval)
    np.testing.assert_allclose(table.rate_intervals, rows.rate_intervals)
    decisions = np.where(proba > 0.5, "block", "approve")
    bare = minrisk.evaluate(labels, None, FIXED, decisions=decisions, propensity=chances)
    assert bare.risk == pytest.approx(table.risk)


def test_rows_that_never_get_a_label_count_at_their_best_and_worst():
    X, y = payments(4000, slope=2)
    policy = Policy(SOURCE, COST, limits=[Limit("block", 0.05, among="legit")]).fit(X)
    is_blocked = policy.predict(X) == "block"
    report = policy.evaluate(X, np.where(is_blocked, None, y), propensity=~is_blocked, by="web")
    best, worst = (policy.evaluate(X, np.where(is_blocked, k, y)) for k in ("fraud", "legit"))
    assert report.interval == pytest.approx((best.interval[0], worst.interval[1]), rel=0.03)
    assert report.unverified_share == pytest.approx(is_blocked.mean())
    assert report.unverified_risk == pytest.approx(np.mean(is_blocked * 10 * (1 - X["score"])))
    assert f"{report.unverified_risk:.4g} of the mean cost" in str(report)
    check = report.limit_checks[0]
    assert check.interval == pytest.approx((0, worst.limit_checks[0].interval[1]), rel=0.03)
    assert check.status == "cannot be told"
    blocked = policy.evaluate(
        X, np.where(is_blocked, None, y), propensity=~is_blocked, by=is_blocked
    )
    assert blocked.segments[True].interval == pytest.approx((0, 10))


def test_a_tiny_propensity_is_not_much_worse_than_none():
    X, y = payments(4000)
    policy = Policy(SOURCE, COST).fit(X)
    is_blocked = policy.predict(X) == "block"
    tiny, none = (
        policy.evaluate(X, np.where(is_blocked, None, y), propensity=np.where(is_blocked, each, 1))
        for each in (1e-9, 0)
    )
    assert none.interval[1] < tiny.interval[1] < 4 * none.interval[1]


def test_an_infinite_cost_counts_only_if_it_occurred():
    cost, options = [[0, 1], [np.inf, 0]], {"propensity": [0.5] * 4, "baseline": 0}
    avoided = minrisk.evaluate([0, None, 0, None], [0.5, 0.5, 0, 0], cost, **options)
    assert avoided.risk == 0.5 and np.isfinite([avoided.gain, *avoided.interval]).all()
    incurred = minrisk.evaluate([0, None, 1, None], [0.5, 0.5, 0, 0], cost, **options)
    assert incurred.risk == np.inf


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([0, None], {}, "missing label .* row 1.* propensity="),
        ([0, None], {"propensity": [1, 1]}, "row 1, where propensity is 1"),
        ([0, 1], {"propensity": [1, 0]}, "row 1, where propensity is 0"),
        ([0, None], {"propensity": [1, 10]}, "propensity is 10 in row 1"),
        ([0, None], {"propensity": [1, np.nan]}, "propensity must be finite"),
        ([0, None], {"propensity": [1]}, "propensity has length 1"),
        ([None, None], {"propensity": 0.5}, "no label in any row"),
        ([0, 1], {"propensity": 0.5, "priors": [0.5, 0.5]}, "priors and propensity"),
        ([0, 1], {"propensity": 0.1, "repeats": [50, 50]}, "100 labels .* about 10"),
        ([0, 1], {"propensity": [1, 0.1], "repeats": [500, 11]}, "11 labels .* Pass all rows"),
    ],
)
def test_labels_that_do_not_fit_the_propensities_are_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        minrisk.evaluate(y, [0.2, 0.8], **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", [{"slope": 3, "spread": 2}, {"slope": 2, "fraud_share": 0.005}], ids=str
)
def test_with_a_tenth_of_blocked_rows_let_through_the_intervals_cover(case):
    X, y = payments(300_000, **case)
    policy, rng = Policy(SOURCE, COST, limits=LIMITS).fit(X[:20_000]), np.random.default_rng(1)
    is_blocked, is_fraud = policy.predict(X) == "block", y == "fraud"
    truths = [
        np.mean(np.where(is_blocked, 10 * ~is_fraud, X["amount"] * is_fraud)),
        np.mean(~is_blocked[is_fraud]),
        np.mean(is_blocked[~is_fraud]),
        np.mean(~is_fraud[is_blocked]),
    ]
    X["chance"], risks, ends = np.where(is_blocked, 0.1, 1), [], []
    for _ in range(200):
        drawn = rng.integers(len(X), size=2000)
        rows = X.iloc[drawn]
        report = policy.evaluate(rows, hidden(y[drawn], rows["chance"], rng), propensity="chance")
        risks.append(report.risk)
        checks = [check.interval for check in report.limit_checks]
        ends.append([report.interval, report.rate_intervals[0, 0], *checks])
    low, high = np.moveaxis(ends, 2, 0)
    assert ((low <= truths) & (truths <= high)).mean(axis=0).min() >= 0.92
    assert abs(np.mean(risks) - truths[0]) < 3 * np.std(risks) / np.sqrt(len(risks))
    assert np.ptp(report.interval) < 1.5 * np.ptp(policy.evaluate(rows, y[drawn]).interval)


@pytest.mark.parametrize("clusters", [None, np.arange(200) // 2])
def test_a_label_in_every_row_is_refused_where_luck_cannot_give_it(clusters):
    y, proba = np.array(["fraud", "legit"] * 100, object), np.full((200, 2), 0.5)
    with pytest.raises(ValueError, match="dropped or filled in"):
        minrisk.evaluate(y, proba, FIXED, propensity=0.85, clusters=clusters)
    # All 200 get a label about one time in seven, and one cluster at 0.3 more often.
    minrisk.evaluate(y, proba, FIXED, propensity=0.99, clusters=clusters)
    chances, groups = np.where(np.arange(200) < 20, 0.3, 1), np.arange(200) // 20
    minrisk.evaluate(y, proba, FIXED, propensity=chances, clusters=groups)
