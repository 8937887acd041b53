"""`robustness` on policies, against sums in NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minrisk import LDA, Cost, Limit, Policy, robustness

SOURCE = {"fraud": "p", "legit": None}
ACTIONS = ["approve", "review", "block"]


def with_block(cost, block):
    return cost | {"legit": cost["legit"] | {"block": block}}


def test_the_regret_is_that_of_the_decisions_under_the_limits(payments, cost):
    (fitting, _), (X, _) = payments(2000), payments(1500, seed=1)
    blocks, limits = [3, 10, 40], [Limit("review", 0.05)]
    policies = {b: Policy(SOURCE, with_block(cost, b), limits=limits).fit(fitting) for b in blocks}
    found = robustness(policies, X=X)

    taken = np.array([[ACTIONS.index(a) for a in each.predict(X)] for each in policies.values()])
    p, amount = X["p"].to_numpy(), X["amount"].to_numpy()
    means = np.array(
        [[np.choose(own, [p * amount, 4, b * (1 - p)]).mean() for b in blocks] for own in taken]
    )
    expected = means - means.diagonal()
    assert_allclose(found.regret, expected, atol=1e-12)
    assert_array_equal(found.stable, np.ptp(taken, axis=0) == 0)
    assert found.safest == blocks[expected.max(axis=1).argmin()]
    assert found.decisions is None and found.to_dict()["decisions"] is None
    assert f"The safest scenario to assume is {found.safest}." in repr(found)

    pairs = {b: (X["p"], with_block(cost, b)) for b in blocks}
    without_limits = robustness(pairs, X=X, positive="fraud")
    assert abs(without_limits.regret - expected).max() > 0.5


def test_a_policy_without_limits_is_its_pair_whatever_the_order_of_actions(payments, cost):
    X, _ = payments(300)
    turned = {k: dict(reversed(row.items())) for k, row in with_block(cost, 30).items()}
    pairs = {"a": (X["p"], cost), "b": (X["p"], turned)}
    expected = robustness(pairs, X=X, positive="fraud")
    mixed = pairs | {"b": Policy(SOURCE, turned).fit(X)}
    found = robustness(mixed, X=X, positive="fraud")
    assert expected.regret.max() > 0.1 and found.decisions is None
    assert_allclose(found.regret, expected.regret, atol=1e-12)


def test_a_looser_limit_has_a_negative_regret(payments, cost):
    X, _ = payments(500)
    policies = {s: Policy(SOURCE, cost, limits=[Limit("review", s)]).fit(X) for s in (0, 0.2)}
    regret = robustness(policies, X=X).regret
    assert regret[1, 0] < 0 and regret[0, 1] == pytest.approx(-regret[1, 0])


def test_an_action_that_the_truth_forbids_has_an_infinite_regret(payments, cost):
    X, _ = payments(200)
    costs = {"may block": cost, "may not": with_block(cost, np.inf)}
    found = robustness({name: Policy(SOURCE, c).fit(X) for name, c in costs.items()}, X=X)
    assert found.regret[0, 1] == np.inf and found.safest == "may not"


def test_models_are_scenarios_too():
    model = LDA.from_params(means=[[0], [2]], covariance=[[1]])
    dear = model.replace(cost=Cost.binary(false_positive=1, false_negative=9))
    p = 1 / (1 + np.exp(2 - 2 * 0.5))  # only the middle row is in doubt
    found = robustness({"even": model, "dear": dear}, X=[[-3], [0.5], [4]])
    assert_allclose(found.regret, [[0, (9 * p - (1 - p)) / 3], [(1 - 2 * p) / 3, 0]])


def test_errors_name_the_scenario(payments, cost):
    X, _ = payments(50)
    policy = Policy(SOURCE, cost).fit(X)
    for scenarios, rows, message in [
        ({"a": policy}, None, "'a': a Policy needs X"),
        ({"a": policy}, X[:0], "'a': X has no rows"),
        ({"a": policy, "b": Policy(SOURCE, cost)}, X, "'b': .*fit"),
        ({"a": policy, "b": Policy(SOURCE).fit(X)}, X, "'b': the actions are"),
        ({"a": policy, "b": (X["p"][::-1], cost)}, X, "another order"),
    ]:
        with pytest.raises(ValueError, match=message):
            robustness(scenarios, X=rows, positive="fraud")
