"""Each alarm is raised when it should be, and false ones are as rare as promised."""

import numpy as np
import pandas as pd
import pytest
from monitoring.payments import labels, launched, payments

from minrisk import ClassLimit, Limit, Monitor, Parity, Policy

ONE_SCORE = {0: None, 1: 0}


def kinds(monitor):
    return {alarm.kind for alarm in monitor.alarms}


def watched(launch, X, y, n_periods=10, **options):
    monitor, periods = Monitor(*launch, **options), np.arange(len(X)) * n_periods // len(X)
    monitor.record(X, periods)
    monitor.resolve(X, y, periods)
    return monitor


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_a_cost_alarm_is_raised_after_the_change_and_stays(rng):
    monitor, seen = Monitor(*launched(rng)), []
    for day in range(14):
        X, y = payments(rng, 2000, odds=3 if 5 <= day < 8 else 1)
        monitor.record(X, day)
        monitor.resolve(X, y, day)
        seen.append(monitor.alarms)
    ((period, kind, message),) = seen[-1]
    assert kind == "cost" and 5 <= period < 8 and "realised cost" in message
    assert seen == [[]] * period + [seen[-1]] * (14 - period)


def test_tolerance_is_a_share_of_the_promise(rng):
    X = np.full((100_000, 1), 0.2)
    launch, y = (Policy(ONE_SCORE).fit(X), X), rng.random(len(X)) < 0.26
    assert kinds(watched(launch, X, y, tolerance=0.25)) == {"cost"}
    assert kinds(watched(launch, X, y, tolerance=0.3)) == set()


@pytest.mark.parametrize(("rate", "expected"), [(0.05, set()), (0.11, set()), (0.15, {"cost"})])
def test_a_promised_profit_may_fall_short_by_the_tolerance(rng, rate, expected):
    X = np.full((100_000, 1), 0.1)  # which promises a profit of 0.5, less 0.05 for each point more
    launch = Policy(ONE_SCORE, [[-1, 0], [4, 0]]).fit(X), X
    assert kinds(watched(launch, X, rng.random(len(X)) < rate)) == expected


def test_a_promise_of_nothing_is_broken_by_any_steady_cost(rng):
    X = np.zeros((10_000, 1))
    launch = Policy(ONE_SCORE).fit(X), X
    assert kinds(watched(launch, X, np.zeros(len(X), int))) == set()
    assert kinds(watched(launch, X, rng.random(len(X)) < 0.01)) == {"cost"}
    assert kinds(watched(launch, X + 0.2, rng.random(len(X)) < 0.2)) == {"drift"}


def test_rounding_raises_no_alarm(rng):
    X = rng.uniform(0.3, 0.7, (20_000, 1))
    launch = Policy(ONE_SCORE, [[0, 1, 0.1], [1, 0, 0.1]]).fit(X), X
    assert watched(launch, X, rng.random(len(X)) < X[:, 0], tolerance=0).alarms == []


def test_an_infinite_cost_is_an_alarm_at_once():
    X = np.array([[0.0], [0.5]])
    monitor = watched((Policy(ONE_SCORE, [[0, 1], [np.inf, 0]]).fit(X), X), X, [1, 1], 2)
    assert [alarm[:2] for alarm in monitor.alarms] == [(0, "cost")]
    assert monitor.report().to_dict()["realised"] == [np.inf, 0]


def test_one_huge_amount_does_not_blind_later_periods(rng):
    launch, (X, y) = (
        launched(rng, [Limit("block", 0), Limit("review", 0)]),
        payments(rng, 40_000, odds=3),
    )
    X.loc[0, "amount"] = 1e30
    assert "cost" in kinds(watched(launch, X, y))


@pytest.mark.parametrize(("rate", "verb"), [(0.2, "rose"), (0.04, "fell")])
def test_drift_needs_no_labels(rng, rate, verb):
    monitor = Monitor(*launched(rng))
    monitor.record(payments(rng, 20_000)[0], 1)
    monitor.record(payments(rng, 20_000, rate=rate)[0], 2)
    assert {alarm[:2] for alarm in monitor.alarms} == {(2, "drift")}
    for subject in ("the promised cost", "the share of 'review'"):
        assert any(f"{subject} {verb}" in alarm.message for alarm in monitor.alarms)


def test_drift_allows_for_a_small_reference(rng):
    policy, X = launched(rng, n=200_000)
    for start in range(0, 2000, 100):
        monitor = Monitor(policy, X[start : start + 100], tolerance=0)
        monitor.record(X, 1)
        assert monitor.alarms == []


def more_in_the_west(X):
    return X.assign(p=X["p"].where(X["region"] != "west", X["p"] ** 0.3))


@pytest.mark.parametrize(
    ("limit", "words"),
    [
        (Limit("block", 0.01), ""),
        (Limit(["review", "block"], 0.4, weight="amount"), ""),
        (Limit("block", {"east": 0.1, "north": 1, "west": 0.01}, per="region"), "group 'west'"),
        (Limit("block", 0.01, among="legit"), ""),
        (Limit("block", 0.01, among="legit", per="region"), "group 'west'"),
        (ClassLimit("fraud", 0.05, among="approve"), ""),
        (Parity("approve", "region", 0.02), "group 'west'"),
        (Parity("approve", "region", 0.02, among="legit"), "group 'west'"),
    ],
    ids=str,
)
def test_a_limit_is_an_alarm_only_when_it_is_exceeded(rng, limit, words):
    launch, (X, y) = launched(rng, [limit], n=20_000), payments(rng, 40_000)
    assert watched(launch, X, y, 2).alarms == []
    X = more_in_the_west(X)
    monitor = watched(launch, X, labels(rng, X["p"].to_numpy(), odds=1.5), 2)
    (message,) = [alarm.message for alarm in monitor.alarms if alarm.kind == "limit"]
    assert repr(limit) in message and words in message


def test_exploring_finds_what_the_blocked_rows_hide(rng):
    policy, reference = launched(rng, [Limit("block", 0.05, among="legit")], rate=0.3)
    X, y = payments(rng, 100_000, rate=0.3)
    is_blocked = policy.predict(X) == "block"
    y = y.mask(is_blocked, "legit")
    for chance, expected in [(0.1, {"cost", "limit"}), (0, set())]:
        monitor, chances = Monitor(policy, reference), np.where(is_blocked, chance, 1)
        monitor.resolve(X, y.where(rng.random(len(X)) < chances), 1, propensity=chances)
        assert kinds(monitor) == expected


def test_rows_without_a_chance_of_a_label_may_make_up_for_the_others(rng):
    X = np.repeat([[0.2], [0.6]], 20_000, axis=0)
    monitor = Monitor(Policy(ONE_SCORE).fit(X), X)
    y = pd.Series(rng.random(len(X)) < 0.4, dtype=float).where(X[:, 0] < 0.5)
    monitor.resolve(X, y, 1, propensity=1.0 * y.notna())
    assert monitor.alarms == []  # the promise is kept if all the hidden rows are of class 1


def stormy_days(rng, n_days, n_rows, excess=0.0):
    """Days differ widely, in their scores and in what those mean, but are right on average."""
    days = np.repeat(np.arange(n_days), n_rows)
    p = rng.random(len(days)) * rng.uniform(0.3, 0.9, n_days)[days]
    chance = p + p * (1 - p) * (rng.uniform(-0.9, 0.9, n_days)[days] + excess)
    return p[:, None], rng.random(len(days)) < chance, days


def test_clusters_tell_a_bad_day_from_a_change(rng):
    reference = stormy_days(rng, 10, 2000)[0]
    policy = Policy(ONE_SCORE).fit(reference)

    def found(X, y, days, clusters):
        monitor = Monitor(policy, reference)
        monitor.record(X, days // 7, clusters=clusters)
        monitor.resolve(X, y, days // 7, clusters=clusters)
        return kinds(monitor)

    X, y, days = stormy_days(rng, 140, 2000)
    assert found(X, y, days, None)
    assert found(X, y, days, days) == set()
    X, y, days = stormy_days(rng, 140, 2000, excess=1.5)
    assert found(X, y, days, days) == {"cost"}
    assert "drift" in found(X / 4, y, days, days)


@pytest.mark.slow
@pytest.mark.parametrize("world", ["limits", "rare and skewed", "explored", "stormy"])
def test_false_alarms_in_a_year_are_as_rare_as_promised(rng, world):
    """With no tolerance, every promise and limit is at the very edge of an alarm.

    An alarm stays, so asking at the end finds those of every day.
    """
    n_years, days, n_false = 5, np.repeat(np.arange(365), 60), 0
    limits = [Limit("review", 0.06), Limit("block", 0.005, among="legit")]
    shape = {"rate": 0.005, "skew": 2} if world == "rare and skewed" else {}
    if world == "stormy":
        policy = Policy(ONE_SCORE).fit([[0.5]])
    else:
        policy, population = launched(rng, limits * (world == "limits"), 50_000, **shape)
    for _ in range(n_years):
        chances = clusters = None
        if world == "stormy":
            reference, (X, y, clusters) = stormy_days(rng, 30, 60)[0], stormy_days(rng, 365, 60)
        else:
            reference, X = (
                population.sample(n, replace=True, random_state=rng) for n in (2000, len(days))
            )
            y = labels(rng, X["p"].to_numpy()).to_numpy()
        if world == "explored":
            chances = np.where(policy.predict(X) == "approve", 1, 0.05)
            y = np.where(rng.random(len(y)) < chances, y, None)
        monitor = Monitor(policy, reference, tolerance=0, confidence=0.8)
        monitor.record(X, days, clusters=clusters)
        monitor.resolve(X, y, days, propensity=chances, clusters=clusters)
        n_false += bool(monitor.alarms)
    assert n_false <= 0.2 * n_years
