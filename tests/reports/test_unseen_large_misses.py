"""The interval allows for a large miss that the sample happened not to hold."""

import numpy as np
import pytest

from minrisk import Cost, evaluate

SAMPLES = 300


def coverage(samples, true_risk):
    covered = []
    for is_fraud, amounts, is_blocked, clusters in samples:
        cost = Cost.binary(false_positive=10, false_negative=amounts)
        low, high = evaluate(is_fraud, None, cost, decisions=is_blocked, clusters=clusters).interval
        covered.append(low <= true_risk <= high)
    return np.mean(covered)


@pytest.mark.slow
@pytest.mark.parametrize("n_rows", [4000, 12_000])
def test_a_few_large_frauds_among_many_small_ones(n_rows):
    rng = np.random.default_rng(7)

    def draw():
        is_fraud = rng.random(n_rows) < 0.005
        typical = np.where(is_fraud, np.where(rng.random(n_rows) < 0.15, 2000, 3), 50)
        is_blocked = rng.random(n_rows) < np.where(is_fraud, 0.7, 0.01)
        return is_fraud, typical * rng.lognormal(-0.125, 0.5, n_rows), is_blocked, None

    true_risk = 0.005 * 0.3 * (0.15 * 2000 + 0.85 * 3) + 0.995 * 0.01 * 10
    assert coverage((draw() for _ in range(SAMPLES)), true_risk) >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("spread", [0, 1])
def test_fraudsters_who_are_caught_or_missed_with_all_their_rows(spread):
    rng, n = np.random.default_rng(7), 2000

    def draw():
        is_fraudster = rng.random(n) < 0.004
        owners = np.repeat(np.arange(n), rng.geometric(np.where(is_fraudster, 1 / 7, 1 / 2)))
        amounts = np.where(is_fraudster, 600, 50) * rng.lognormal(-(spread**2) / 2, spread, n)
        is_blocked = rng.random(n) < np.where(is_fraudster, 0.7, 0.01)
        return is_fraudster[owners], amounts[owners], is_blocked[owners], owners

    true_risk = (0.004 * 7 * 0.3 * 600 + 0.996 * 2 * 0.01 * 10) / (0.004 * 7 + 0.996 * 2)
    assert coverage((draw() for _ in range(SAMPLES)), true_risk) >= 0.9


def test_a_column_name_is_not_taken_for_clusters():
    with pytest.raises(ValueError, match=r"X\['region'\]"):
        evaluate([0, 1], [0.1, 0.9], clusters="region")
