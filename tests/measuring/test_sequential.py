"""Sequential tests, against the gambler's ruin and against simulation."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import minrisk


def coin(right, mistake=100, **options):
    """A result of 0 or 1 that equals the class with the chance `right`."""
    counts = [[right, 1 - right], [1 - right, right]]
    options = {"cost": [[0, mistake], [mistake, 0]]} | options
    return minrisk.HistogramBayes.from_counts(counts, bins=[0.5], **options)


def ruin(right, mistake, price, lead):
    """The risk of going on until one result leads by `lead`."""
    wrong = special.expit(-lead * special.logit(right))
    return mistake * wrong + price * lead * (1 - 2 * wrong) / (2 * right - 1)


def value_iteration(start, refer=np.inf):
    """For `coin(0.7)`: the least cost and that of stopping, at leads from −20 to 20."""
    p = special.expit(special.logit(start) + np.arange(-20, 21) * special.logit(0.7))
    stopping, up = np.minimum(100 * np.minimum(p, 1 - p), refer), (0.3 + 0.4 * p)[1:-1]
    values = stopping.copy()
    for _ in range(300):
        values[1:-1] = np.minimum(stopping[1:-1], 1 + up * values[2:] + (1 - up) * values[:-2])
    return values, stopping


def test_going_on_until_one_result_leads_by_four():
    test = pickle.loads(pickle.dumps(minrisk.sequential_test(coin(0.7), 1)))
    assert round(test.risk, 4) == 12.6108
    low, high = test.bounds
    assert 7**3 / (7**3 + 3**3) < high < 7**4 / (7**4 + 3**4) and low == approx(1 - high)
    for start, goes_on in [(low - 1e-4, False), (low + 1e-4, True)]:
        values, stopping = value_iteration(start)
        assert (values[20] < stopping[20]) == goes_on
    assert test.run([1, 1, 1, 1, 0]) == (1, 4)
    assert test.run(np.array([[1], [0], [0], [0], [0], [0], [1]])) == (0, 6)
    assert test.run(pd.Series([1, 1, None, 1, 1])) == (1, 5)
    assert test.run([1, 1, 1]) == (None, 3)
    assert test.run([]) == (None, 0)


@pytest.mark.parametrize(
    ("right", "mistake", "price"),
    [(0.99, 1e12, 1), (0.55, 1, 1e-4), (0.501, 1e7, 1), (0.50001, 1e11, 1), (0.6, 12, 1)],
)
def test_strong_and_faint_evidence_against_the_gamblers_ruin(right, mistake, price):
    best = ruin(right, mistake, price, np.arange(300_000)).min()
    assert minrisk.sequential_test(coin(right, mistake), price).risk == approx(best, rel=2e-3)


def simulated(model, test, price, cost, n_cases=100_000):
    """The mean cost of stopping at the bounds, and its standard error."""
    X, y = model.replace(priors="uniform").sample(400_000, rng=1)
    evidence = np.diff(model.replace(priors="uniform").predict_log_proba(X))[:, 0]
    rng, (low, high) = np.random.default_rng(2), special.logit(test.bounds)
    truth = (rng.random(n_cases) < model.priors_[1]).astype(int)
    log_odds, n_used = np.full(n_cases, special.logit(model.priors_[1])), np.zeros(n_cases)
    pools = evidence[y == 0], evidence[y == 1]
    while (goes_on := (low < log_odds) & (log_odds < high)).any():
        n_used += goes_on
        for k, pool in enumerate(pools):
            cases = np.flatnonzero(goes_on & (truth == k))
            log_odds[cases] += rng.choice(pool, len(cases))
    paid = price * n_used + cost[truth, (log_odds >= high).astype(int)]
    return paid.mean(), paid.std() / np.sqrt(n_cases)


COST = np.array([[1.0, 30], [120, -2]])
SETTINGS = {"cost": COST, "priors": [0.8, 0.2]}
MODELS = {
    "gaussians": lambda: minrisk.QDA.from_params(
        [[0, 0], [0.5, 0]], [np.eye(2), np.diag([1, 2])], **SETTINGS
    ),
    "counts": lambda: minrisk.KnownBayes({0: stats.poisson(2), 1: stats.poisson(3)}, **SETTINGS),
    "certain results": lambda: minrisk.HistogramBayes.from_counts(
        [[1, 6, 3, 0], [0, 4, 5, 1]], bins=[1, 2, 3], **SETTINGS
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_stated_risk_is_what_simulation_gives(name):
    model = MODELS[name]()
    test = minrisk.sequential_test(model, 0.5)
    mean, error = simulated(model, test, 0.5, COST)
    assert error < 0.01 * mean
    assert test.risk == approx(mean, abs=4 * error)


def test_an_action_in_between_splits_the_bounds():
    cost = minrisk.Cost([[0, 100], [100, 0]]).with_action("refer", 10)
    model = coin(0.7, cost=cost, priors=[0.1, 0.9])
    test = minrisk.sequential_test(model, 1)
    values, stopping = value_iteration(0.9, refer=10)
    assert test.risk == approx(values[20], rel=1e-4) and test.risk < 10
    n_down = int(np.argmax((values == stopping)[20::-1]))
    assert test.run([0] * 9) == ("refer", n_down)
    with pytest.raises(ValueError, match=r"no single pair of bounds.*between .* or between"):
        _ = test.bounds


def test_the_bounds_are_about_the_positive_class(clinic, five_to_one):
    model = clinic.replace(cost=five_to_one)
    test = minrisk.sequential_test(model, 0.01)
    other = minrisk.sequential_test(model, 0.01, positive="healthy")
    assert test.bounds[0] < 0.1 < 1 / 6 < test.bounds[1]
    assert other.bounds == approx((1 - test.bounds[1], 1 - test.bounds[0]))
    assert test.run([1000] * 9)[0] == "cancer" and "P(cancer)" in str(test)
    with pytest.raises(ValueError, match="Pass positive="):
        minrisk.sequential_test(clinic, 0.01)


@pytest.mark.parametrize(("right", "price"), [(0.7, 60), (0.5, 1e-6)])
def test_observations_that_are_not_worth_their_price(right, price):
    test = minrisk.sequential_test(coin(right, priors=[0.3, 0.7]), price)
    assert (test.risk, test.bounds, test.run([0, 0])) == (approx(30), (0.5, 0.5), (1, 0))


def test_what_is_refused():
    X, y = np.arange(30.0)[:, None], np.arange(30)
    for model, price, message in [
        (coin(0.7), 0, "price must be above 0"),
        (coin(0.7), np.nan, "price must be a finite number"),
        (coin(0.7, np.inf), 1, "needs a finite cost"),
        (coin(0.7, priors=[0, 1]), 1, "a prior above 0"),
        (minrisk.LDA().fit(X, y % 3), 1, "needs two classes"),
        (minrisk.TreeAugmentedBayes().fit(X, y % 2), 1, "not TreeAugmentedBayes"),
        (minrisk.Policy(coin(0.7), calibration="logistic").fit(X, y > 0), 1, "calibration=None"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            minrisk.sequential_test(model, price)
    bounded = minrisk.KnownBayes({0: stats.uniform(0, 2), 1: stats.uniform(1, 2)})
    test = minrisk.sequential_test(bounded, 0.01)
    assert test.risk == approx(0.02, rel=0.01) and test.run([1.5, 2.5, 0.5]) == (1, 2)
    with pytest.raises(ValueError, match="row 1 of X is impossible"):
        test.run([1.5, 7])
