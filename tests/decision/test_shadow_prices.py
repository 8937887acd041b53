import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.optimize import linprog
from scipy.special import expit, logit

import minrisk
from minrisk import Cost, DataWarning, decide, shadow_prices

REVIEW = Cost([[0, 1], [3, 0]]).with_action("review", 0.3)


def draw(rng, n, n_classes):
    proba = rng.dirichlet(np.ones(n_classes), n)
    return proba, (rng.random(n)[:, None] > proba.cumsum(axis=1)[:, :-1]).sum(axis=1)


def two_normals(rng, n):
    """Classes at -1 and 1, so that the log odds are 2x."""
    y = rng.integers(0, 2, n)
    return expit(2 * rng.normal(2 * y - 1)), y


def linear_optimum(risks, limits):
    """The least mean risk of any randomised rule; a limit is (weights, action, fraction)."""
    n, n_actions = risks.shape
    allowed = np.isfinite(risks).ravel()
    usage = [np.outer(w / w.sum(), np.eye(n_actions)[a]).ravel() * n for w, a, _ in limits]
    result = linprog(
        np.where(allowed, risks.ravel(), 0),
        A_ub=usage,
        b_ub=[fraction * n for _, _, fraction in limits],
        A_eq=sparse.kron(sparse.eye(n), np.ones((1, n_actions))),
        b_eq=np.ones(n),
        bounds=np.column_stack([np.zeros(len(allowed)), allowed]),
    )
    assert result.success
    return result.fun / n


@pytest.mark.parametrize("seed", range(12))
def test_shares_hold_and_cost_what_the_linear_programme_does(seed):
    rng = np.random.default_rng(seed)
    n, n_classes, n_actions = 1000, 2 + seed % 3, 3 + seed % 2
    proba, _ = draw(rng, n, n_classes)
    cost = rng.uniform(0, 3, (n_classes, n_actions)) * np.ones((n, 1, 1))
    if seed >= 4:
        cost *= rng.lognormal(0, 0.7, cost.shape)
    free, *limited = np.argsort(np.bincount(decide(proba, cost), minlength=n_actions)).tolist()
    if seed >= 8:
        cost[rng.random(n) < 0.3, 0, limited[-1]] = np.inf
    shares = {a: rng.uniform(0.05, 0.3) for a in limited}
    given = cost if seed >= 4 else cost[0]

    decisions = decide(proba, given + shadow_prices(proba, given, max_share=shares))

    assert all(np.mean(decisions == a) <= share for a, share in shares.items())
    assert np.mean(decisions == free) > np.mean(decide(proba, given) == free)
    risks = np.einsum("nk,nka->na", proba, cost)
    best = linear_optimum(risks, [(np.ones(n), a, share) for a, share in shares.items()])
    assert best - 1e-9 <= risks[np.arange(n), decisions].mean() <= 1.01 * best


def test_shares_that_add_up_to_one_are_met_exactly():
    proba, _ = draw(np.random.default_rng(0), 1000, 4)
    prices = shadow_prices(proba, None, max_share={0: 0.1, 1: 0.29, 2: 0.57, 3: 0.04})
    decisions = decide(proba, Cost.zero_one() + prices)
    assert np.bincount(decisions).tolist() == [100, 290, 570, 40]


def test_without_labels_a_rate_is_the_expected_one():
    proba, _ = draw(np.random.default_rng(1), 2000, 3)
    cost = np.array([[0, 1, 2, 0.6], [4, 0, 1, 0.6], [9, 3, 0, 0.6]])
    prices = shadow_prices(proba, cost, max_share={3: 0.2}, max_rate={(0, 1): 0.1, (1, 2): 0.3})
    decisions = decide(proba, cost + prices)
    limits = [(np.ones(2000), 3, 0.2), (proba[:, 0], 1, 0.1), (proba[:, 1], 2, 0.3)]
    assert all(np.average(decisions == a, weights=w) <= cap for w, a, cap in limits)
    risks = proba @ cost
    assert risks[np.arange(2000), decisions].mean() <= 1.01 * linear_optimum(risks, limits)


@pytest.mark.parametrize(("seed", "cap"), list(enumerate([1e-9, 0.01, 0.05, 0.1, 0.2, 0.9])))
@pytest.mark.parametrize("capped", [0, 1])
def test_one_rate_gives_the_best_threshold(seed, cap, capped):
    eta, y = two_normals(np.random.default_rng(seed), 500)
    cost = np.array([[0, 1], [2, 0]])
    rules = [(eta > cut).astype(int) for cut in [0, *eta]]
    kept = [rule for rule in rules if np.mean(rule[y == capped] != capped) <= cap]
    best = min(kept, key=lambda rule: np.where(rule, 1 - eta, 2 * eta).sum())
    prices = shadow_prices(eta, cost, y_true=y, max_rate={(capped, 1 - capped): cap})
    np.testing.assert_array_equal(decide(eta, cost + prices), best)


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_that_some_prices_keep_is_kept(seed):
    rng = np.random.default_rng(seed)
    n = 60_000 if seed < 4 else 800  # large inputs start from a sample
    n_classes, n_actions = rng.integers(2, 5), rng.integers(2, 6)
    proba, y = draw(rng, n, n_classes)
    cost = rng.uniform(-1, 2, (n_classes, n_actions)) * rng.lognormal(0, 0.5, (n, 1, n_actions))
    shared = rng.choice(n_actions, seed % 3, replace=False).tolist()
    pairs = [(int(rng.integers(n_classes)), int(rng.integers(n_actions))) for _ in range(2)]
    hidden = np.zeros((n_classes, n_actions))
    hidden[:, shared] = rng.random(len(shared))
    hidden[tuple(zip(*pairs, strict=True))] += 3 * rng.random(2)
    witness = decide(proba, cost + hidden)
    shares = {a: min(np.mean(witness == a) + 0.005, 1) for a in shared}
    rates = {(k, a): min(np.mean(witness[y == k] == a) + 0.005, 1) for k, a in pairs}

    prices = shadow_prices(proba, cost, y_true=y, max_share=shares, max_rate=rates)

    decisions = decide(proba, cost + prices)
    assert all(np.mean(decisions == a) <= share for a, share in shares.items())
    assert all(np.mean(decisions[y == k] == a) <= rate for (k, a), rate in rates.items())
    risks = np.einsum("nk,nka->na", proba, cost)
    assert risks[np.arange(n), decisions].mean() <= risks[np.arange(n), witness].mean() + 0.005


def test_many_rows_fill_the_shares():
    proba, _ = draw(np.random.default_rng(0), 100_000, 3)
    cost = np.array([[0, 1, 2, 0.6], [4, 0, 1, 0.6], [9, 3, 0, 0.6]])
    prices = shadow_prices(proba, cost, max_share={1: 0.35, 2: 0.3, 3: 0.1})
    unused = [35_000, 30_000, 10_000] - np.bincount(decide(proba, cost + prices))[1:]
    assert 0 <= unused.min() <= unused.max() <= 10


def true_rates(cost):
    """P(action | class) for `two_normals`."""
    rates = {}
    for (action, low, high), k in itertools.product(minrisk.thresholds(cost), (0, 1)):
        rates[k, action] = np.diff(stats.norm.cdf(logit([low, high]) / 2, 2 * k - 1))[0]
    return rates


def test_confidence_keeps_a_rate_in_the_population_where_the_observed_rate_does_not():
    rng, cost, broken = np.random.default_rng(0), Cost([[0, 1], [3, 0]]), {None: 0, 0.9: 0}
    for _, confidence in itertools.product(range(400), broken):
        eta, y = two_normals(rng, 1000)
        prices = shadow_prices(eta, cost, y_true=y, max_rate={(0, 1): 0.1}, confidence=confidence)
        broken[confidence] += true_rates(cost + prices)[0, 1] > 0.1
    assert 0.4 < broken[None] / 400 < 0.6
    assert 0.04 < broken[0.9] / 400 < 0.1 + 2 * np.sqrt(0.1 * 0.9 / 400)


def test_confidence_covers_all_limits_together():
    rng, broken = np.random.default_rng(0), 0
    for _ in range(300):
        eta, y = two_normals(rng, 1000)
        limits = {"max_share": {"review": 0.2}, "max_rate": {(0, 1): 0.1}}
        rates = true_rates(REVIEW + shadow_prices(eta, REVIEW, y_true=y, confidence=0.8, **limits))
        broken += rates[0, 1] > 0.1 or (rates[0, "review"] + rates[1, "review"]) / 2 > 0.2
    assert 0.08 < broken / 300 < 0.2 + 2 * np.sqrt(0.2 * 0.8 / 300)


@pytest.mark.parametrize("n", [59, 200, 3000])
def test_confidence_allows_the_count_of_the_binomial_tail(n):
    eta = np.linspace(0.6, 0.9, n)
    prices = shadow_prices(eta, None, max_share={1: 0.05}, confidence=0.95)
    allowed = max(m for m in range(n) if stats.binomtest(m, n, 0.05, "less").pvalue <= 0.05)
    assert decide(eta, Cost.zero_one() + prices).sum() == allowed


def test_too_few_rows_for_the_confidence():
    with pytest.raises(ValueError, match=r"too few rows.*at least 59 rows, but there are 58"):
        shadow_prices(np.linspace(0.6, 0.9, 58), None, max_share={1: 0.05}, confidence=0.95)


def test_ties_leave_slack_and_say_how_much():
    eta = np.repeat([0.1, 0.7, 0.9], [50, 30, 20])
    with pytest.warns(DataWarning, match=r"allows 0.35.*use 0.2,.*15 of 100 rows.*tie") as caught:
        prices = shadow_prices(eta, None, max_share={1: 0.35})
    assert len(caught) == 1
    np.testing.assert_array_equal(decide(eta, Cost.zero_one() + prices), eta == 0.9)


def test_actions_that_differ_by_a_constant_cannot_share_rows():
    eta = np.random.default_rng(0).random(2000)
    cost = Cost.zero_one().with_action("junior", 0.1).with_action("senior", 0.15)
    with pytest.warns(DataWarning, match="senior.*100 of 2,000 rows.*tie"):
        prices = shadow_prices(eta, cost, max_share={"junior": 0.1, "senior": 0.05})
    assert 198 <= np.sum(decide(eta, cost + prices) == "junior") <= 200


def test_prices_that_overshoot_among_tied_actions_come_back_down():
    proba, _ = draw(np.random.default_rng(0), 2000, 3)
    cost = np.array(
        [[0, 1.1, 2.8, 0.46, 0.49], [0.7, 0, 2.2, 0.46, 0.49], [2.8, 2.6, 0, 0.46, 0.49]]
    )
    hidden = np.array([[0, 0, 0, 0.64, 0.51], [0.6, 0, 0, 0.64, 0.51], [0, 0, 0.5, 0.64, 0.51]])
    witness = decide(proba, cost + hidden)
    shares = {a: np.mean(witness == a) + 0.005 for a in (3, 4)}
    rates = {
        (k, a): np.average(witness == a, weights=proba[:, k]) + 0.005 for k, a in [(1, 0), (2, 2)]
    }
    with pytest.warns(DataWarning, match="tie"):
        prices = shadow_prices(proba, cost, max_share=shares, max_rate=rates)
    found = minrisk.expected_risk(proba, decide(proba, cost + prices), cost)
    assert found <= 1.01 * minrisk.expected_risk(proba, witness, cost)


def test_rows_that_rule_out_their_own_class_are_still_moved():
    eta, y = np.array([1, 1, 0.8, 0.1]), [0, 0, 1, 0]
    with pytest.warns(DataWarning, match="tie"):
        prices = shadow_prices(eta, None, y_true=y, max_rate={(0, 1): 0.4})
    assert decide(eta, Cost.zero_one() + prices).tolist() == [0, 0, 0, 0]


def test_overconfident_probabilities_get_prices_as_large():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 1000)
    odds = 60 * rng.normal(y)
    proba = np.column_stack([expit(-odds), expit(odds)])
    prices = shadow_prices(proba, None, y_true=y, max_rate={(0, 1): 0.05})
    assert decide(proba, Cost.zero_one() + prices)[y == 0].sum() == np.sum(y == 0) // 20


@pytest.mark.parametrize("unit", [1e-100, 1, 1e100])
@pytest.mark.parametrize("offset", [0, 1e6])
def test_units_and_offsets_change_no_decision(unit, offset):
    eta = np.random.default_rng(0).random(1000)
    cost = unit * np.array([[offset, offset + 1], [3 - offset, -offset]])
    decisions = decide(eta, cost + shadow_prices(eta, cost, max_share={1: 0.3}))
    np.testing.assert_array_equal(decisions, eta >= np.sort(eta)[700])


def test_rows_that_only_rounding_tells_apart_keep_the_limit():
    eta = 0.5 + np.arange(200) * 2.0**-53
    cost = np.array([[1e9, 1e9 + 1], [3 - 1e9, -1e9]])
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        for share in np.linspace(0.05, 0.95, 10):
            prices = shadow_prices(eta, cost, max_share={1: share})
            assert decide(eta, cost + prices).mean() <= share


def test_labels_and_the_positive_class_are_followed():
    eta, y = two_normals(np.random.default_rng(0), 400)
    labels = np.where(y, "ill", "well")
    cost = Cost.binary(false_positive=1, false_negative=5, positive="ill")
    frame = pd.DataFrame({"well": 1 - eta, "ill": eta})
    expected = np.where(eta > np.sort(eta[y == 0])[-1 - np.sum(y == 0) // 10], "ill", "well")
    for proba, classes in [(eta, ["ill", "well"]), (eta, ["well", "ill"]), (frame, None)]:
        limit = {("well", "ill"): 0.1}
        prices = shadow_prices(proba, cost, classes=classes, y_true=labels, max_rate=limit)
        np.testing.assert_array_equal(decide(proba, cost + prices, classes=classes), expected)


def test_a_limit_that_already_holds_is_free():
    prices = shadow_prices([0.01, 0.2, 0.99], REVIEW, max_share={"review": 0.5, 1: 1})
    assert not minrisk.conditional_risk(np.eye(2), prices).any()


def test_limits_that_cannot_all_hold():
    eta, y = two_normals(np.random.default_rng(0), 1000)
    with pytest.raises(ValueError, match=r"cannot all hold.*room for 800 rows, but 1,000"):
        shadow_prices(eta, None, max_share={0: 0.4, 1: 0.4})
    with pytest.raises(ValueError, match=r"cannot all hold.*room for 500 rows, but 1,000"):
        shadow_prices(eta, [[0, 1], [np.inf, 0]], max_share={1: 0.5})
    rates = {(0, 1): 0.01, (1, 0): 0.01}
    with pytest.raises(ValueError, match=r"cannot all hold.*max_rate\[\(0, 1\)\] = 0.01"):
        shadow_prices(eta, None, y_true=y, max_rate=rates)
    with pytest.raises(ValueError, match="cannot all hold"):
        shadow_prices(eta, REVIEW, y_true=y, max_rate=rates, max_share={"review": 0.05})
    with pytest.raises(ValueError, match=r"cannot all hold.*tie"):
        shadow_prices([0.7] * 10, None, max_share={0: 0.6, 1: 0.6})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, "nothing to price"),
        ({"max_share": 0.1}, TypeError, "max_share must be a dict"),
        ({"max_share": {"ask": 0.1}}, ValueError, "'ask', which is not one of the actions"),
        ({"max_share": {1: 10}}, ValueError, r"max_share\[1\] must be"),
        ({"max_share": {1: np.nan}}, ValueError, r"max_share\[1\] must be"),
        ({"max_rate": {1: 0.1}}, TypeError, r"needs \(class, action\)"),
        ({"max_rate": {("review", 0): 0.1}}, ValueError, "not one of the classes"),
        ({"max_rate": {(0, 1): 0.1}, "y_true": [1, 1]}, ValueError, "no row of it"),
        ({"max_rate": {(0, 1): 0.1}, "y_true": [0]}, ValueError, "y_true has length 1"),
        ({"max_rate": {(0, 1): 0.1}, "confidence": 0.9}, ValueError, "needs y_true"),
        ({"max_share": {1: 0.5}, "confidence": 1}, ValueError, "confidence must"),
        ({"max_share": {1: 0.5}, "proba": [0.5, np.nan]}, ValueError, "[Rr]ow 1"),
        ({"max_share": {1: 0.5}, "proba": np.empty(0)}, ValueError, "no rows"),
    ],
)
def test_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        shadow_prices(**{"proba": [0.2, 0.9], "cost": REVIEW, **arguments})


@pytest.mark.parametrize("n_classes", [2, 6])
@pytest.mark.parametrize(
    ("n_rows", "n_actions", "share", "n_free"), [(2000, 100, 0.008, 1), (1000, 20, 0.05, 0)]
)
def test_many_limits(n_classes, n_rows, n_actions, share, n_free):
    from scipy.optimize import linear_sum_assignment

    rng = np.random.default_rng(0)
    proba, cost = rng.dirichlet(np.ones(n_classes), n_rows), rng.random((n_classes, n_actions))
    limits = dict.fromkeys(range(n_free, n_actions), share)
    decisions = decide(proba, Cost(cost) + shadow_prices(proba, cost, max_share=limits))
    cap = round(share * n_rows)
    assert np.bincount(decisions)[n_free:].max() <= cap
    risks = proba @ cost
    extra = (risks[:, n_free:] - risks[:, :1]).clip(None, 0 if n_free else np.inf).repeat(cap, 1)
    least = risks[:, 0].mean() + extra[linear_sum_assignment(extra)].sum() / n_rows
    assert minrisk.expected_risk(proba, decisions, cost) == pytest.approx(least, rel=1e-9)


def test_a_failed_search_does_not_claim_a_proof():
    with pytest.raises(ValueError, match="no prices were found") as caught:
        shadow_prices([[0.5, 0.3, 0.2]] * 10, None, max_share=dict.fromkeys(range(3), 0.5))
    assert "cannot all hold" not in str(caught.value)
