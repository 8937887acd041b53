import pickle

import numpy as np
import pytest
from scipy.optimize import minimize

import minrisk
from minrisk import Limit, Policy, col

SOURCE = {"fraud": "p", "legit": None}
BLOCKING = {
    "fraud": {"approve": col("amount"), "block": 0},
    "legit": {"approve": 0, "block": 0.3 * col("amount")},
}


def test_reprice_keeps_the_calibration_and_leaves_the_old_policy(payments, cost):
    (X, y), (new, _) = payments(2000), payments(2000, seed=1)
    source = {"fraud": "score", "legit": None}
    old = Policy(source, cost, calibration="logistic", limits=[Limit("review", 0.2)]).fit(X, y)
    before = old.predict(new)
    policy = old.reprice(new, limits=[Limit("review", 0.05)])
    assert np.array_equal(policy.predict_proba(new), old.predict_proba(new))
    assert (policy.predict(new) == "review").sum() == 100
    assert (old.reprice(new).predict(new) == "review").sum() == 400
    assert np.array_equal(old.predict(new), before)
    assert (old.limits, policy.limits) == ([Limit("review", 0.2)], [Limit("review", 0.05)])
    assert old.reprice(new, limits=[]).prices_ == []


def test_new_terms_may_read_columns_that_the_fit_lacked(payments, cost, tmp_path):
    X, y = payments(1000)
    model = minrisk.LDA().fit(X[["p"]].to_numpy(), y)
    terms = {"cost": cost, "limits": [Limit("block", 0.05, among="legit", per="region")]}
    policy = Policy(model).fit(X[["p"]]).reprice(X, y, **terms)
    expected = Policy(model, features=["p"], calibration=None, **terms).fit(X, y).predict(X)
    policy.save(tmp_path / "policy.minrisk")
    loaded = minrisk.load(tmp_path / "policy.minrisk")
    for twin in (policy, loaded, pickle.loads(pickle.dumps(policy))):
        assert np.array_equal(twin.predict(X), expected)


def test_reprice_with_priors_takes_a_sample_or_the_population(payments, cost):
    X, y = payments(30_000)
    is_sampled = (y == "fraud") | (np.arange(len(y)) % 5 == 0)
    priors = {"fraud": (y == "fraud").mean(), "legit": (y == "legit").mean()}
    policy = Policy(
        SOURCE, cost, limits=[Limit("review", 0.1)], calibration="logistic", priors=priors
    ).fit(X[is_sampled], y[is_sampled])
    for rows in (X, X[is_sampled]):
        assert (policy.reprice(rows).predict(X) == "review").mean() == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("budget", [0, 0.05, 1])
def test_explore_spends_its_budget(payments, budget):
    X, _ = payments(20_000)
    policy = Policy(SOURCE, BLOCKING).fit(X)
    decisions, propensity = policy.explore(X, reveals="approve", budget=budget, rng=0)
    is_blocked = policy.predict(X) == "block"
    extra = is_blocked * (X["p"] - 0.3 * (1 - X["p"])) * X["amount"]
    assert (propensity * extra).mean() == pytest.approx(budget)
    assert (extra * (decisions == "approve")).mean() == pytest.approx(budget, rel=0.25)
    assert (decisions[~is_blocked] == "approve").all()
    assert (propensity[~is_blocked] == 1).all()


def test_explore_gives_the_least_variance_for_the_money(payments):
    X, _ = payments(60)
    policy = Policy(SOURCE, BLOCKING).fit(X)
    is_blocked = policy.predict(X) == "block"
    found = policy.explore(X, reveals="approve", budget=1)[1][is_blocked]
    p, amount = X["p"].to_numpy()[is_blocked], X["amount"].to_numpy()[is_blocked]
    extra, variance = (p - 0.3 * (1 - p)) * amount, p * (1 - p) * (0.3 * amount) ** 2
    even = np.full(len(p), 60 / extra.sum())

    def loss(chances):
        return (variance / chances).sum() / (variance / even).sum()

    spending = {"type": "eq", "fun": lambda chances: chances @ extra / 60 - 1}
    best = minimize(loss, even, bounds=[(1e-3, 1)] * len(p), constraints=spending)
    assert loss(found) == pytest.approx(best.fun, rel=0.002)
    assert loss(found) < 0.9


def test_a_full_queue_is_not_free(payments, cost, risks_of):
    X, _ = payments(3000)
    policy = Policy(SOURCE, cost, limits=[Limit("review", 0.05)]).fit(X)
    decisions, propensity = policy.explore(X, reveals=["review", "approve"], budget=0.1, rng=1)
    risks = risks_of(X["p"], X) + np.array([0, policy.prices_[0], 0])
    extra = risks[:, :2].min(axis=1) - risks.min(axis=1)
    assert (propensity * extra).mean() == pytest.approx(0.1)
    switched = decisions != policy.predict(X)
    assert np.array_equal(decisions[switched] == "review", risks[switched, :2].argmin(axis=1) == 1)


@pytest.mark.parametrize("budget", [0.1, 1e300])
def test_explore_never_takes_a_forbidden_action(payments, budget):
    X, _ = payments(1000)
    shares = {"north": 0, "south": 1, "west": 1}
    for limit, is_forbidden in [
        (Limit("approve", shares, per="region"), X["region"] == "north"),
        (Limit("approve", 0), np.ones(len(X), bool)),
    ]:
        policy = Policy(SOURCE, BLOCKING, limits=[limit]).fit(X)
        decisions, propensity = policy.explore(X, reveals="approve", budget=budget, rng=0)
        assert (decisions[is_forbidden] == "block").all()
        assert np.array_equal(propensity == 0, is_forbidden)


def test_explore_leaves_knock_outs_and_fallbacks_alone(payments):
    X, _ = payments(1000)
    barred = minrisk.where(col("amount") > 80, np.inf, 0)
    cost = {k: cells | {"approve": cells["approve"] + barred} for k, cells in BLOCKING.items()}
    X["p"] = X["p"].mask(X.index < 10)
    policy = Policy(SOURCE, cost, fallback="block").fit(X)
    decisions, propensity = policy.explore(X, reveals="approve", budget=1e6, rng=0)
    assert np.array_equal(decisions == "block", (X["amount"] > 80) | (X.index < 10))
    assert np.array_equal(propensity, decisions == "approve")


def test_a_confident_row_is_checked_too():
    X = np.array([[1.0], [0.7]])
    policy = Policy({"fraud": 0, "legit": None}).fit(X)
    assert policy.explore(X, reveals="legit", budget=0.05)[1].min() > 0.01


def test_explore_names_a_bad_argument(five):
    policy = Policy(SOURCE, BLOCKING).fit(five)
    with pytest.raises(ValueError, match=r"reveals.*'allow'"):
        policy.explore(five, reveals="allow", budget=1)
    with pytest.raises(ValueError, match="reveals lists no action"):
        policy.explore(five, reveals=[], budget=1)
    with pytest.raises(ValueError, match="budget must be"):
        policy.explore(five, reveals="approve", budget=-1)
    assert [len(part) for part in policy.explore(five[:0], reveals="approve", budget=1)] == [0, 0]


def test_rows_of_certain_cost_are_explored_too(payments, cost, risks_of):
    X, _ = payments(3000)
    policy = Policy(SOURCE, cost).fit(X)
    propensity = policy.explore(X, reveals="approve", budget=0.01, rng=0)[1]
    risks = risks_of(X["p"], X)
    spent = propensity * (risks[:, 0] - risks.min(axis=1)) / len(X)
    is_reviewed = policy.predict(X) == "review"
    assert propensity.min() > 0
    assert [spent[is_reviewed].sum(), spent.sum()] == pytest.approx([0.0025, 0.01])


def test_a_policy_as_the_source_needs_no_column_of_the_log(payments, cost):
    X, y = payments(1000)
    old = Policy(SOURCE, cost).fit(X)
    new = Policy(old, cost, calibration="logistic").fit(X.assign(label=y), y)
    expected = Policy(SOURCE, cost, calibration="logistic").fit(X, y).predict(X)
    for twin in (new, pickle.loads(pickle.dumps(new))):
        assert twin.columns_ == old.columns_
        assert np.array_equal(twin.predict(X), expected)
