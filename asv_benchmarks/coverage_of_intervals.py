"""How often the 95% intervals of `evaluate` cover the truth, and how wide they are.

    python asv_benchmarks/coverage_of_intervals.py [samples]

A payment's score is normal, and 3 higher for a fraud. A false alarm costs 10, and a miss costs the
amount. The gain is over a rule whose threshold is 1 higher. All true values are integrals.
"""

import sys
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import minrisk

GAP, THRESHOLD, FALSE_ALARM = 3.0, 2.6, 10.0
LEGIT_LOG_AMOUNT = 3.5


class Case(NamedTuple):
    n_rows: int = 2000
    fraud_share: float = 0.05
    fraud_log_amount: float = LEGIT_LOG_AMOUNT
    spread: float = 1.0  # the standard deviation of the amounts' logarithm
    design: str = "plain"


CASES = {
    "4 frauds in 2,000 rows, 12 times larger": Case(2000, 0.002, 6),
    "40 frauds in 20,000 rows, 12 times larger": Case(20_000, 0.002, 6),
    "100 frauds in 2,000 rows, 12 times smaller": Case(fraud_log_amount=1),
    "Skewed amounts, spread 1.5": Case(spread=1.5),
    "Skewed amounts, spread 2": Case(spread=2),
    "The threshold falls as the amount grows": Case(fraud_log_amount=6, design="by amount"),
    "Amounts as weights, 0-1 cost": Case(fraud_log_amount=6, design="amounts"),
    "3% of legit rows kept, at a weight of 1 / 0.03": Case(50_000, 0.002, 6, design="by class"),
    "3% of approved rows kept, likewise": Case(50_000, 0.002, 6, design="by action"),
    "3% of one half of the rows kept, likewise": Case(4000, design="by half"),
    "1 fraud in 500 rows, 12 times larger": Case(500, 0.002, 6),
    "4 frauds in 2,000 rows, 12 times larger, spread 2": Case(2000, 0.002, 6, 2),
}


def threshold_of(case: Case, amounts: np.ndarray) -> np.ndarray:
    if case.design != "by amount":
        return np.full(amounts.shape, THRESHOLD)
    odds = FALSE_ALARM / amounts * (1 - case.fraud_share) / case.fraud_share
    return np.log(odds) / GAP + GAP / 2


def true_values(case: Case, raised: float) -> tuple[float, float]:
    """The risk and the share of frauds missed, with the threshold `raised`."""
    nodes, masses = np.polynomial.hermite_e.hermegauss(80)
    legit = np.exp(LEGIT_LOG_AMOUNT + case.spread * nodes)
    fraud = np.exp(case.fraud_log_amount + case.spread * nodes)
    legit_mass, fraud_mass = (1 - case.fraud_share) * masses, case.fraud_share * masses
    alarms = stats.norm.sf(threshold_of(case, legit) + raised)
    misses = stats.norm.cdf(threshold_of(case, fraud) + raised - GAP)
    if case.design == "amounts":
        legit_mass, fraud_mass = legit_mass * legit, fraud_mass * fraud
        paid = legit_mass @ alarms + fraud_mass @ misses
    else:
        paid = FALSE_ALARM * legit_mass @ alarms + fraud_mass @ (misses * fraud)
    return paid / (legit_mass + fraud_mass).sum(), fraud_mass @ misses / fraud_mass.sum()


def report_on(case: Case, rng: np.random.Generator) -> minrisk.Report:
    """Evaluate one sample, with probabilities that are calibrated under its weights."""
    y = rng.random(case.n_rows) < case.fraud_share
    score = rng.normal(GAP * y)
    is_thinned = {
        "by class": ~y,
        "by action": score <= THRESHOLD,
        "by half": np.arange(len(y)) % 2 == 0,
    }.get(case.design, np.zeros(len(y), bool))
    kept = ~is_thinned | (rng.random(len(y)) < 0.03)
    y, score, weights = y[kept], score[kept], np.where(is_thinned[kept], 1 / 0.03, 1)
    amounts = rng.lognormal(np.where(y, case.fraud_log_amount, LEGIT_LOG_AMOUNT), case.spread)
    log_odds = GAP * score - GAP**2 / 2 + special.logit(case.fraud_share)
    cost = minrisk.Cost.binary(false_positive=FALSE_ALARM, false_negative=amounts)
    if case.design == "amounts":
        cost, weights = None, amounts
        log_odds += case.fraud_log_amount - LEGIT_LOG_AMOUNT
    excess = score - threshold_of(case, amounts)
    return minrisk.evaluate(
        y.astype(int),
        special.expit(log_odds),
        cost,
        classes=[0, 1],
        sample_weight=weights,
        decisions=(excess > 0).astype(int),
        baseline=(excess > 1).astype(int),
    )


class Coverage(NamedTuple):
    """`width` is the mean, over that of a normal interval which knows the true standard error."""

    share: float
    width: float

    @classmethod
    def of(cls, truth: float, values: list[float], ends: list[tuple[float, float]]) -> "Coverage":
        is_known = ~np.isnan(values)  # a sample without frauds has no rate of misses
        low, high = np.array(ends)[is_known].T
        width = np.mean(high - low) / (2 * 1.96 * np.nanstd(values))
        return cls(float(np.mean((low <= truth) & (truth <= high))), float(width))


def simulate(case: Case, n_samples: int) -> tuple[list[Coverage], float]:
    """The coverage of the risk, the gain and the rate of misses, and the share distrusted."""
    rng = np.random.default_rng(0)
    reports = [report_on(case, rng) for _ in range(n_samples)]
    risk, missed = true_values(case, 0)
    gain = true_values(case, 1)[0] - risk
    found = [
        Coverage.of(risk, [r.risk for r in reports], [r.interval for r in reports]),
        Coverage.of(gain, [r.gain for r in reports], [r.gain_interval for r in reports]),
        Coverage.of(
            missed, [r.rates[1, 0] for r in reports], [r.rate_intervals[1, 0] for r in reports]
        ),
    ]
    return found, float(np.mean(["cannot be trusted" in str(report) for report in reports]))


if __name__ == "__main__":
    print("| Case | Risk | Gain | Share of frauds missed | False verdicts |\n|---|---|---|---|---|")
    for name, each in CASES.items():
        coverages, verdicts = simulate(each, int(sys.argv[1]) if sys.argv[1:] else 500)
        cells = [f"{found.share:.1%} ({found.width:.1f})" for found in coverages]
        print(f"| {name} | {' | '.join(cells)} | {verdicts:.1%} |", flush=True)
