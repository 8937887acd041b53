"""How often a monitor raises a false alarm in a year, and how soon it raises a true one.

    python asv_benchmarks/false_alarms.py [YEARS]

Rows are drawn from the very population that the policy was priced on, and `tolerance` is 0, so
every promise and limit is at the edge of an alarm. Then the odds of fraud double halfway through
the year, under the default tolerance.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd

from minrisk import ClassLimit, Limit, Monitor, Parity, Policy, col

DAYS, ROWS_A_DAY, REFERENCE_DAYS, CHANGE = 365, 300, 30, 182
COST = {
    "fraud": {"approve": col("amount"), "review": 4, "block": 0},
    "legit": {"approve": 0, "review": 4, "block": 10},
}
LIMITS = (
    Limit("review", 0.12),
    Limit("block", 0.03, among="legit"),
    ClassLimit("fraud", 0.06, among="approve"),
    Parity("approve", "region", 0.02),
)


class World(NamedTuple):
    rate: float = 0.1
    skew: float = 1.0
    limits: tuple = ()
    explored: float = 1.0  # the share of the rows that are not approved which get a label
    storms: float = 0.0  # how much days differ
    longest_delay: int = 0  # of a label, in days


WORLDS = {
    "four limits of all kinds": World(limits=LIMITS),
    "0.5% fraud, very skewed amounts": World(rate=0.005, skew=2),
    "a tenth of hidden labels explored": World(limits=LIMITS[:2], explored=0.1, skew=1.5),
    "days that differ, as clusters": World(limits=LIMITS[:2], storms=0.8),
    "labels up to 60 days late": World(limits=LIMITS[:2], longest_delay=60),
}


def population_of(world, rng, n=200_000):
    region = rng.integers(0, 3, n)
    p = rng.beta(0.5, 0.5 / world.rate - 0.5, n) * (0.85 + 0.075 * region)
    return pd.DataFrame({"p": p, "amount": rng.lognormal(3, world.skew, n), "region": region})


def draw(world, population, n_days, rng):
    """Rows and their chances of fraud. A day leans to high or low scores, and to more or less."""
    days, scores = np.repeat(np.arange(n_days), ROWS_A_DAY), population["p"].to_numpy()
    first, second = rng.integers(0, len(population), (2, len(days)))
    lean = world.storms * rng.uniform(-1, 1, n_days)[days]
    is_swapped = (rng.random(len(days)) < abs(lean)) & (
        (scores[second] > scores[first]) == (lean > 0)
    )
    X = population.iloc[np.where(is_swapped, second, first)].assign(day=days)
    p, surprise = X["p"].to_numpy(), world.storms * (rng.gamma(2, 0.5, n_days) - 1)[days]
    return X.reset_index(drop=True), p + surprise * p * (1 - p)


def alarms_of_a_year(world, policy, population, rng, odds, tolerance):
    """The alarms at the first look that finds any. One stays, unless labels come late."""
    monitor = Monitor(policy, draw(world, population, REFERENCE_DAYS, rng)[0], tolerance=tolerance)
    X, p = draw(world, population, DAYS, rng)
    odds = np.where(X["day"] < CHANGE, 1, odds)
    y = pd.Series(np.where(rng.random(len(X)) * (p * odds + 1 - p) < p * odds, "fraud", "legit"))
    X["propensity"] = np.where(policy.predict(X) == "approve", 1, world.explored)
    y = y.where(rng.random(len(X)) < X["propensity"])
    clusters = "day" if world.storms else None
    monitor.record(X, "day", clusters=clusters)
    looks = np.zeros(len(X))
    if world.longest_delay:
        looks = (X["day"] + rng.integers(0, world.longest_delay + 1, len(X))) // 14
    for _, batch in X.groupby(looks):
        monitor.resolve(batch, y[batch.index], "day", propensity="propensity", clusters=clusters)
        if monitor.alarms:
            break
    return monitor.alarms


def main(n_years):
    for name, world in WORLDS.items():
        rng = np.random.default_rng(0)
        population = population_of(world, rng)
        policy = Policy({"fraud": "p", "legit": None}, COST, limits=world.limits).fit(population)
        setting = world, policy, population, rng
        n_false = sum(bool(alarms_of_a_year(*setting, 1, 0)) for _ in range(n_years))
        changed = (alarms_of_a_year(*setting, 2, 0.1) for _ in range(max(n_years // 10, 1)))
        delays = [alarms[0].period + 1 - CHANGE if alarms else np.inf for alarms in changed]
        print(
            f"{name}: false alarms in {n_false} of {n_years} years; "
            f"the change is found after {np.median(delays):g} days at the median",
            flush=True,
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
