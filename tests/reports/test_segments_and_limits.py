"""`evaluate` on models and policies: segments, columns by name, baselines and limits."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import stats
from scipy.special import expit, logit

import minrisk
from minrisk import ClassLimit, Limit, Parity, Policy, col

COST = {
    "fraud": {"approve": col("amount"), "review": 3, "block": 0},
    "legit": {"approve": 0, "review": 3, "block": 20},
}
FIXED = {"fraud": {"approve": 50, "block": 0}, "legit": {"approve": 0, "block": 10}}
SOURCE = {"fraud": "score", "legit": None}


def payments(n_rows=3000, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    region = rng.choice(["west", "east", "north"], n_rows)
    score = expit(rng.normal(-3 + shift + 0.7 * (region == "east"), 1.5))
    X = pd.DataFrame(
        {
            "score": score,
            "amount": rng.lognormal(3.5, 1, n_rows),
            "region": region,
            "day": rng.integers(0, 40, n_rows),
            "weight": rng.uniform(0.5, 2, n_rows),
        },
        index=rng.permutation(n_rows),
    )
    return X, pd.Series(np.where(rng.random(n_rows) < score, "fraud", "legit"), X.index)


X, Y = payments()


def paid(rows, y, decisions):
    fixed = np.select([decisions == "review", (decisions == "block") & (y == "legit")], [3, 20], 0)
    return fixed + np.where((decisions == "approve") & (y == "fraud"), rows["amount"], 0)


def assert_same(found, expected):
    found, expected = found.to_dict(), expected.to_dict()
    for name in ("classes", "actions"):
        assert found.pop(name) == expected.pop(name)
    for name, value in expected.items():
        assert (found[name] is None) == (value is None), name
        if value is not None:
            np.testing.assert_allclose(found[name], value, rtol=1e-7, atol=1e-12, err_msg=name)


def test_a_segment_is_the_report_on_its_rows():
    policy = Policy(SOURCE, COST).fit(X)
    options = {"sample_weight": "weight", "clusters": "day", "baseline": "approve"}
    report = policy.evaluate(X, Y, by="region", **options)
    assert list(report.segments) == ["east", "north", "west"]
    costs = paid(X, Y, policy.predict(X))
    for region, segment in report.segments.items():
        own = (X["region"] == region).to_numpy()
        assert segment.risk == pytest.approx(np.average(costs[own], weights=X["weight"][own]))
        assert_same(segment, policy.evaluate(X[own], Y[own], **options))
        assert f"\n{region} " in str(report)
    assert "mean cost" in str(report) and "risk" not in str(report)
    assert pickle.loads(pickle.dumps(report)).segments["east"].risk == report.segments["east"].risk


def test_segments_under_priors_use_the_weights_of_the_whole():
    priors, cost = {"fraud": 0.01, "legit": 0.99}, {"positive": "fraud", "cost": FIXED}
    report = minrisk.evaluate(Y, X["score"], **cost, priors=priors, by=X["region"])
    weights = Y.map(priors) / Y.map(Y.value_counts())
    costs = paid({"amount": 50}, Y, minrisk.decide(X["score"], **cost)).astype(float)
    costs[costs == 20] = 10
    own = X["region"] == "east"
    assert report.segments["east"].risk == pytest.approx(
        np.average(costs[own], weights=weights[own])
    )


def test_missing_absent_and_dated_groups():
    y, proba = [0, 1, 1, 0], [0.2, 0.2, 0.9, 0.9]
    report = minrisk.evaluate(y, proba, by=["b", None, "a", "gone"], sample_weight=[1, 1, 1, 0])
    assert {g: part.risk for g, part in report.segments.items()} == {"a": 0, "b": 0, None: 1}
    assert "(missing)" in str(report)
    months = pd.Series(pd.to_datetime(["2024-02-01", "2024-01-01"] * 2))
    segments = minrisk.evaluate(y, proba, by=months).segments
    assert list(segments) == [datetime.datetime(2024, 1, 1), datetime.datetime(2024, 2, 1)]
    assert segments[pd.Timestamp("2024-01-01")].risk == 1
    by_day = minrisk.evaluate(y, proba, by=[1, 1, 2, 2], clusters=[1, 1, 2, 2])
    assert "all of one cluster" in str(by_day.segments[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "amount"}, "by has 3,000 groups"),
        ({"by": "regoin"}, "by names the column 'regoin'"),
        ({"by": ["region", "day"]}, "by .*one column"),
        ({"by": X["region"][::-1]}, "indexes of X and by"),
        ({"repeats": 1}, "repeats must have one number a row"),
        ({"sample_weight": "region"}, "'region' of X must hold numbers"),
        ({"baseline": Policy(SOURCE).fit(X)}, "baseline has .* not one of the actions"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Policy(SOURCE, COST).fit(X).evaluate(X, Y, **options)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_a_model_is_evaluated_on_a_frame_with_more_columns(convert):
    cost = minrisk.Cost(COST)
    model = minrisk.NaiveBayes(cost=cost).fit(X[["score", "amount"]], Y)
    rival = minrisk.NaiveBayes(cost=FIXED).fit(X[["region"]], Y)
    report = model.evaluate(
        convert(X), Y.to_numpy(), by="region", clusters="day", repeats="weight", baseline=rival
    )
    expected = minrisk.evaluate(
        Y,
        model.predict_proba(X[["score", "amount"]]),
        cost.bind(X),
        clusters=X["day"],
        repeats=X["weight"],
        baseline=rival.predict(X[["region"]]),
    )
    assert_same(report, expected)
    assert report.limits is None and len(report.segments) == 3


def test_the_cost_of_an_imported_model_may_read_other_columns():
    from sklearn.linear_model import LogisticRegression

    source = LogisticRegression().fit(X[["score"]], Y)
    model = minrisk.import_model(source, cost=COST)
    assert model.evaluate(X, Y).risk == pytest.approx(paid(X, Y, model.predict(X)).mean())
    wrapper = minrisk.MinRiskClassifier(LogisticRegression()).fit(X[["score"]], Y)
    assert wrapper.evaluate(X, Y, baseline=source, by="region").gain == 0


def test_a_policy_as_the_baseline():
    free, tight = (
        Policy(SOURCE, COST, limits=each).fit(X) for each in ([], [Limit("review", 0.02)])
    )
    gains = paid(X, Y, tight.predict(X)) - paid(X, Y, free.predict(X))
    assert free.evaluate(X, Y, baseline=tight).gain == pytest.approx(gains.mean())


def exact_interval(is_hit, confidence=0.95):
    return tuple(stats.binomtest(int(is_hit.sum()), len(is_hit)).proportion_ci(confidence))


def test_each_kind_of_limit_has_its_share_and_interval():
    limits = [
        Limit("review", 0.1),
        Limit("block", 0.02, among="legit", per="region"),
        ClassLimit("fraud", 0.5, among="approve"),
        Limit("review", 0.9, weight="amount"),
    ]
    policy = Policy(SOURCE, COST, limits=limits).fit(X, Y)
    rows, y = payments(seed=1)
    taken, report = policy.predict(rows), policy.evaluate(rows, y)
    plain, by_region, of_class, by_amount = report.limit_checks
    assert plain.reached == (taken == "review").mean() and plain.price == policy.prices_[0] > 0
    assert plain.interval == pytest.approx(exact_interval(taken == "review"))
    assert f"one more row would save about {plain.price:.4g}" in str(report)
    for region, check in by_region.groups.items():
        is_blocked = taken[(rows["region"] == region) & (y == "legit")] == "block"
        assert check.reached == pytest.approx(is_blocked.mean()) == report.limits[1][region]
        assert check.interval == pytest.approx(exact_interval(is_blocked, 1 - 0.05 / 3))
    assert by_region.reached == max(report.limits[1].values())
    assert of_class.interval == pytest.approx(exact_interval(y[taken == "approve"] == "fraud"))
    assert by_amount.reached == pytest.approx(np.average(taken == "review", weights=rows["amount"]))
    assert by_amount.status == "kept" and "did not bind" in by_amount.price_text
    assert json.loads(json.dumps(report.to_dict()))["limit_checks"][0]["allowed"] == 0.1


def test_a_broken_limit_stands_out():
    policy = Policy(SOURCE, COST, limits=[Limit("review", 0.1)]).fit(X)
    assert policy.evaluate(X, Y).limit_checks[0].status == "kept"
    assert "BROKEN" not in str(policy.evaluate(X, Y))
    weights = np.where(policy.predict(X) == "review", 1.02, 1)
    slightly = policy.evaluate(X, Y, sample_weight=weights).limit_checks[0]
    assert slightly.status == "over, within chance" and not slightly.is_broken
    report = policy.evaluate(*payments(shift=1), by="region")
    assert report.limit_checks[0].is_broken and "<strong>BROKEN" in report._repr_html_()
    assert report.segments["east"].limit_checks[0].status is None


def test_a_parity_is_checked_by_its_gap():
    policy = Policy(SOURCE, FIXED, limits=[Parity("block", "region", 0.02)]).fit(X)
    check = policy.evaluate(X, Y).limit_checks[0]
    shares = pd.Series(policy.predict(X) == "block", X.index).groupby(X["region"]).mean()
    assert check.reached == pytest.approx(shares.max() - shares.min()) and check.status == "kept"
    assert check.interval[0] == 0 and 0.04 < check.interval[1] < 0.08
    assert "+" in check.price_text and "'east'" in check.price_text
    moved = X.assign(score=np.where(X["region"] == "west", X["score"] ** 0.5, X["score"]))
    assert policy.evaluate(moved, Y).limit_checks[0].is_broken


def test_calibration_saves_only_what_the_limits_allow():
    rows, y = payments(20_000, seed=2)
    high = rows.assign(score=expit(logit(rows["score"]) + 2))
    right, free = (Policy(SOURCE, FIXED).fit(each).evaluate(each, y) for each in (rows, high))
    assert free.calibration_regret == pytest.approx(free.risk - right.risk, rel=0.15)
    regrets = [
        Policy(SOURCE, FIXED, limits=[Limit("block", share)]).fit(high).evaluate(high, y)
        for share in (0.05, 0.5)
    ]
    assert regrets[0].calibration_regret < 0.01 * regrets[0].risk  # the same top 5% either way
    assert regrets[1].calibration_regret == pytest.approx(regrets[1].risk - right.risk, rel=0.15)


def test_the_fitted_calibration_is_shown():
    assert Policy(SOURCE, FIXED).fit(X, Y).calibration_ is None
    high = X.assign(score=expit(2 * logit(X["score"]) + 1))
    policy = Policy(SOURCE, FIXED, calibration="logistic").fit(high, Y)
    found = policy.calibration_
    shift = found.intercepts["fraud"] - found.intercepts["legit"]
    expected = expit(found.slopes["fraud"] * logit(high["score"]) + shift)
    np.testing.assert_allclose(policy.predict_proba(high)[:, 0], expected, rtol=1e-6)
    assert found.method == "logistic" and f"by {found.slopes['legit']:.3g}" in str(found)
    policy = Policy(SOURCE, FIXED, calibration="isotonic").fit(high, Y)
    expected = np.interp(1 - high["score"], policy.calibration_.x, policy.calibration_.y)
    np.testing.assert_allclose(policy.predict_proba(high)[:, 1], expected)
    assert "Isotonic" in str(policy.calibration_)
