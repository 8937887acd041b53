"""Plans of measurements, against worked examples and a plain recursion over exact tables."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx

import minrisk

PRICES = {"calories": 0.01, "scan": 0.15}


@pytest.fixture(params=[minrisk.NaiveBayes, minrisk.HistogramBayes])
def clinic(request, five_to_one):
    """Calories, and a scan that is positive for 95% with cancer and 10% without."""
    calories = {"healthy": [1, 10, 89], "cancer": [20, 50, 30]}
    scans = {"healthy": [90, 10], "cancer": [5, 95]}
    rows = [
        (amount, result, label, n * m)
        for label in calories
        for amount, n in zip([1000, 1400, 2000], calories[label], strict=True)
        for result, m in zip(["negative", "positive"], scans[label], strict=True)
    ]
    rows = pd.DataFrame(rows, columns=["calories", "scan", "y", "n"])
    priors = {"healthy": 0.9, "cancer": 0.1}
    model = request.param(cost=five_to_one, priors=priors, bins={"calories": [1200, 1600]}, alpha=0)
    return model.fit(rows[["calories", "scan"]], rows["y"], rows["n"])


def test_the_clinic(clinic):
    def risk(calories, scan):
        return minrisk.plan_measurements(clinic, {"calories": calories, "scan": scan}).risk

    assert risk(np.inf, np.inf) == approx(0.5)
    assert risk(0.01, np.inf) == approx(0.259)
    assert minrisk.plan_measurements(clinic, {}).risk + 0.16 == approx(0.275, abs=5e-4)
    plan = minrisk.plan_measurements(clinic, PRICES)
    assert plan.risk == approx(0.2115)
    assert str(plan).splitlines() == [
        "Expected cost 0.2115, if the model is true",
        "measure calories",
        "  calories < 1200: decide cancer",
        "  calories in [1200, 1600): measure scan",
        "    scan = negative: decide healthy",
        "    scan = positive: decide cancer",
        "  calories >= 1600: decide healthy",
    ]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_next_and_follow(clinic, frame):
    plan = pickle.loads(pickle.dumps(minrisk.plan_measurements(clinic, pd.Series(PRICES))))
    X = frame({"calories": [None, 1199, 1200, 1200, 1600], "scan": [None] * 3 + ["positive", None]})
    measure, decision = plan.next(X)
    assert measure.tolist() == ["calories", None, "scan", None, None]
    assert decision.tolist() == [None, "cancer", None, "cancer", "healthy"]
    X = frame({"id": [1, 2, 3], "calories": [900, 1300, 1700], "scan": [*["negative"] * 2, None]})
    decision, measured = plan.follow(X)
    assert decision.tolist() == ["cancer", "healthy", "healthy"]
    assert measured.tolist() == [[True, False], [True, True], [True, False]]
    assert plan.follow(X[:0])[1].shape == (0, 2)


def test_a_free_column_is_known_or_asked_for_first(clinic):
    plan = minrisk.plan_measurements(clinic, {"scan": 0.15})
    assert plan.risk == approx(0.2015)
    assert plan.next([[None, "positive"], [1300, None]])[0].tolist() == ["calories", "scan"]
    assert plan.follow([[900, "negative"]])[1].tolist() == [[True, False]]
    assert "\ncalories in [1200, 1600): measure scan\n  scan = negative" in str(plan)


def test_two_tests_that_are_worth_nothing_alone():
    model = minrisk.HistogramBayes(alpha=0).fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    assert not minrisk.value_of_information(model, [[None, None]]).any()
    plan = minrisk.plan_measurements(model, {0: 0.1, 1: 0.1})
    assert plan.risk == approx(0.2)
    assert plan.follow([[0, 1], [1, 1]])[1].all()


def brute_force(joint, cost, prices, known):
    """The least cost from a state on, times its chance. `known` has a code or None by column."""
    masses = joint[:, *(slice(None) if k is None else k for k in known)]
    masses = masses.reshape(len(joint), -1).sum(axis=1)
    options = [sum(m * c for m, c in zip(masses, own, strict=True) if m) for own in cost.T]
    for j, price in prices.items():
        if known[j] is None:
            after = [(*known[:j], k, *known[j + 1 :]) for k in range(joint.shape[1 + j])]
            rest = sum(brute_force(joint, cost, prices, state) for state in after)
            options.append(price * masses.sum() + rest)
    return min(options)


@pytest.mark.parametrize("seed", range(40))
def test_random_tables_against_brute_force(seed):
    rng = np.random.default_rng(seed)
    n_classes, sizes = rng.integers(2, 4), rng.integers(1 + seed % 2, 4, rng.integers(1, 5))
    joint = rng.gamma(0.4, size=(n_classes, *sizes)) * (rng.random((n_classes, *sizes)) > 0.3)
    joint.reshape(n_classes, -1)[:, 0] += 0.01
    joint /= joint.sum()
    mistakes = rng.uniform(1, 9, (n_classes, n_classes)) * (1 - np.eye(n_classes))
    cost = np.column_stack([mistakes, rng.uniform(0.5, 3, n_classes)]) - seed % 3
    if seed % 4 < 2:
        cost[0, 1] = np.inf
    prices = {j: rng.choice([0, 0.02, 0.1, 0.3]) for j in range(len(sizes)) if rng.random() < 0.8}
    model = minrisk.HistogramBayes.from_counts(
        joint,
        categories={j: list(range(size)) for j, size in enumerate(sizes)},
        cost=minrisk.Cost(cost, actions=list(range(n_classes + 1))),
    )
    plan = minrisk.plan_measurements(model, prices)
    starts = itertools.product(*([None] if j in prices else range(n) for j, n in enumerate(sizes)))
    best = sum(brute_force(joint, cost, prices, start) for start in starts)
    assert plan.risk == approx(best)

    # Following the plan on every row that can occur costs just that.
    y, *codes = np.nonzero(joint)
    X = np.column_stack(codes)
    decision, measured = plan.follow(X)
    paid = cost[y, decision] + measured @ [prices.get(j, 0) for j in range(len(sizes))]
    assert paid @ joint[joint > 0] == approx(best)
    measure, again = plan.next(np.where(measured, X, np.nan))
    assert set(measure) == {None} and again.tolist() == decision.tolist()
    assert "decide" in str(plan)


def test_a_cost_that_reads_a_category():
    X = pd.DataFrame({"size": [1, 1, 50, 50] * 2, "flag": ["no", "yes"] * 4})
    y, n = ["fraud"] * 4 + ["legit"] * 4, [1, 9, 1, 9, 90, 0, 90, 0]
    cost = {"fraud": {"pass": minrisk.col("size"), "stop": 0}, "legit": {"pass": 0, "stop": 5}}
    model = minrisk.NaiveBayes(cost=cost, kinds="categorical", alpha=0).fit(X, y, n)
    plan = minrisk.plan_measurements(model, {"flag": 0.5})
    # Small payments pass unchecked. Large ones are checked, and a tenth of their frauds is missed.
    assert plan.risk == approx((0.1 * 1 + 0.5 + 0.01 * 50) / 2)


def test_twelve_tests_print_briefly_and_cost_what_is_promised():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    X = rng.random((5000, 12)) < np.where(y, 0.7, 0.3)[:, None]
    model = minrisk.NaiveBayes().fit(X, y)
    plan = minrisk.plan_measurements(model, dict.fromkeys(range(12), 0.004))
    X = np.array(list(itertools.product([False, True], repeat=12)))
    decision, measured = plan.follow(X)
    joint = np.exp(model.predict_joint_log_proba(X))
    paid = joint[np.arange(len(X)), 1 - decision] + 0.004 * measured.sum(axis=1) * joint.sum(axis=1)
    assert plan.risk == approx(paid.sum())
    assert 30 < len(str(plan).splitlines()) <= 101 and str(plan).count(" ...")


def test_a_policy_brings_its_own_cost_and_columns(clinic):
    X = pd.DataFrame({"id": ["a", "b"], "scan": ["positive", "negative"], "calories": [1300, 900]})
    cost = minrisk.Cost.binary(false_positive=2, false_negative=10, positive="cancer")
    policy = minrisk.Policy(clinic, cost).fit(X)
    plan = minrisk.plan_measurements(policy, {"calories": 0.02, "scan": 0.3})
    assert plan.risk == approx(0.423)
    assert plan.follow(X)[0].tolist() == ["cancer", "cancer"]
    limited = minrisk.Policy(clinic, limits=[minrisk.Limit("cancer", 0.5)]).fit(X)
    with pytest.raises(ValueError, match="cannot keep the policy's limits"):
        minrisk.plan_measurements(limited, PRICES)


def test_a_plan_outlives_a_new_fit_of_its_model(clinic):
    plan = minrisk.plan_measurements(clinic, PRICES)
    clinic.fit(pd.DataFrame({"calories": [1, 2000], "scan": ["a", "b"]}), ["cancer", "healthy"])
    assert plan.follow([[1300, "positive"]])[0].tolist() == ["cancer"]


def test_what_is_refused(clinic):
    for prices, message in [
        ([0.01, 0.15], "must be a dict"),
        ({"scna": 1}, "prices names the column 'scna'"),
        ({"scan": -1}, "price of column 'scan'"),
        ({"scan": np.nan}, "price of column 'scan'"),
        ({"scan": 1, 1: 2}, "twice"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            minrisk.plan_measurements(clinic, prices)
    plan = minrisk.plan_measurements(clinic, PRICES)
    with pytest.raises(ValueError, match="'scan' of X is missing in row 1"):
        plan.follow([[900, None], [1300, None]])
    for call in (plan.next, plan.follow):
        with pytest.raises(ValueError, match="'scan' of X has a new category in row 0"):
            call([[1300, "unclear"]])
    with pytest.raises(ValueError, match="allows no action"):
        minrisk.plan_measurements(clinic.replace(cost=[[0, np.inf], [np.inf, 0]]), PRICES)

    copies = minrisk.HistogramBayes(alpha=0).fit([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(ValueError, match="row 0 of X is impossible"):
        minrisk.plan_measurements(copies, {0: 0.1, 1: 0.1}).next([[0, 1]])
    X, y = np.random.default_rng(0).normal(size=(100, 40)), [0, 1] * 50
    with pytest.raises(ValueError, match="needs bins or categories"):
        minrisk.plan_measurements(minrisk.NaiveBayes(kinds="gaussian").fit(X, y), {0: 1})
    with pytest.raises(TypeError, match="HistogramBayes or NaiveBayes, not LDA"):
        minrisk.plan_measurements(minrisk.LDA().fit(X, y), {0: 1})
    for d, shown in [(15, "14,348,907"), (40, "over 1e19")]:
        model = minrisk.NaiveBayes().fit(X[:, :d] > 0, y)
        with pytest.raises(ValueError, match=f"{shown} states, but the limit is 10,000,000"):
            minrisk.plan_measurements(model, dict.fromkeys(range(d), 1))
