"""How often the 95% intervals of `evaluate` cover the truth, and how wide they are.

    python asv_benchmarks/coverage_of_intervals.py [samples]

A payment's score is normal, and 3 higher for a fraud. A false alarm costs 10, and a miss costs the
amount. The gain is over a rule whose threshold is 1 higher. All true values are integrals.

In the second table a policy hides its own labels, and the gain is over approving every payment.
Samples are drawn from a population of a million rows, whose plain sums are the true values.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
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


class HiddenCase(NamedTuple):
    n_rows: int = 5000
    fraud_share: float = 0.05
    fraud_log_amount: float = LEGIT_LOG_AMOUNT
    spread: float = 1.0
    slope: float = 1.0  # the model's log-odds are the true ones times this, plus `shift`
    shift: float = 0.0
    let_through: float = 0.1  # the propensity of a blocked row
    checked: float = 1.0  # that of an approved row
    design: str = "plain"


HIDDEN_CASES = {
    "Calibrated scores": HiddenCase(),
    "Log-odds three times too bold": HiddenCase(slope=3),
    "Log-odds too high by 2": HiddenCase(shift=2),
    "Log-odds too low by 2": HiddenCase(shift=-2),
    "Too bold, skewed amounts, spread 2": HiddenCase(slope=3, spread=2),
    "Too bold, 10 frauds, 12 times larger": HiddenCase(5000, 0.002, 6, slope=2),
    "Too high, 40 frauds in 20,000 rows, 12 times larger": HiddenCase(20_000, 0.002, 6, shift=2),
    "Too bold, 500 rows": HiddenCase(500, slope=3),
    "Too bold, and only 10% of approved rows checked": HiddenCase(
        5000, 0.05, 6, slope=2, checked=0.1
    ),
    "Too bold, and rows chosen by `explore`": HiddenCase(slope=2, design="explore"),
    "Too bold, 50 days that differ, as clusters": HiddenCase(slope=2, design="days"),
    "Too bold, and no blocked row let through": HiddenCase(slope=2, let_through=0),
}
POPULATION, DAY = 1_000_000, 100
LOOSE_LIMITS = [
    minrisk.Limit("block", 0.999, among="legit"),
    minrisk.Limit("approve", 0.999, among="fraud", weight="amount"),
    minrisk.ClassLimit("legit", 0.999, among="block"),
    minrisk.Parity("block", "half", 0.999, among="legit"),
]


def population_of(case: HiddenCase, rng: np.random.Generator) -> pd.DataFrame:
    by_day = rng.normal(0, 0.7 * (case.design == "days"), POPULATION // DAY).repeat(DAY)
    y = rng.random(POPULATION) < special.expit(special.logit(case.fraud_share) + by_day)
    half = np.arange(POPULATION) % 2
    log_odds = GAP * rng.normal(GAP * y) - GAP**2 / 2 + special.logit(case.fraud_share)
    log_amounts = np.where(y, case.fraud_log_amount, LEGIT_LOG_AMOUNT)
    return pd.DataFrame(
        {
            "score": special.expit(case.slope * log_odds + case.shift + 0.5 * half),
            "amount": rng.lognormal(log_amounts, case.spread),
            "half": half,
            "is_fraud": y,
        }
    )


def hidden_truths(rows: pd.DataFrame, is_blocked: np.ndarray) -> list[float]:
    """The risk, the gain, the share of frauds missed, and what each of the limits counts."""
    y, amounts, half = (rows[name].to_numpy() for name in ("is_fraud", "amount", "half"))
    risk = np.mean(FALSE_ALARM * (is_blocked & ~y) + amounts * (~is_blocked & y))
    return [
        risk,
        np.mean(amounts * y) - risk,
        np.mean(~is_blocked[y]),
        np.mean(is_blocked[~y]),
        np.average(~is_blocked[y], weights=amounts[y]),
        np.mean(~y[is_blocked]),
        abs(is_blocked[~y & (half == 0)].mean() - is_blocked[~y & (half == 1)].mean()),
    ]


def simulate_hidden(case: HiddenCase, n_samples: int) -> tuple[list[Coverage], float]:
    """The coverage of each of `hidden_truths`, and the risk's bias in its standard errors."""
    rng = np.random.default_rng(0)
    cost = {
        "fraud": {"approve": minrisk.col("amount"), "block": 0},
        "legit": {"approve": 0, "block": FALSE_ALARM},
    }
    rows = population_of(case, rng)
    policy = minrisk.Policy({"fraud": "score", "legit": None}, cost, limits=LOOSE_LIMITS)
    is_blocked = policy.fit(rows[:50_000]).predict(rows) == "block"
    propensity = np.where(is_blocked, case.let_through, case.checked)
    if case.design == "explore":
        propensity = policy.explore(rows, reveals="approve", budget=0.05, rng=rng)[1]
    labels, found = np.where(rows["is_fraud"], "fraud", "legit").astype(object), []
    for _ in range(n_samples):
        drawn, days = rng.integers(POPULATION, size=case.n_rows), None
        if case.design == "days":
            days = np.arange(case.n_rows) // DAY
            drawn = drawn[days] // DAY * DAY + np.arange(case.n_rows) % DAY
        y = np.where(rng.random(case.n_rows) < propensity[drawn], labels[drawn], None)
        report = policy.evaluate(
            rows.iloc[drawn], y, propensity=propensity[drawn], baseline="approve", clusters=days
        )
        found.append(
            [
                (report.risk, *report.interval),
                (report.gain, *report.gain_interval),
                (report.rates[0, 0], *report.rate_intervals[0, 0]),
                *((check.reached, *check.interval) for check in report.limit_checks),
            ]
        )
    truths, figures = hidden_truths(rows, is_blocked), np.array(found).swapaxes(0, 1)
    risks = figures[0, :, 0]
    coverages = [
        Coverage.of(truth, each[:, 0], each[:, 1:])
        for truth, each in zip(truths, figures, strict=True)
    ]
    return coverages, (risks.mean() - truths[0]) / (risks.std() / np.sqrt(n_samples))


def print_row(name: str, coverages: list[Coverage], last: str) -> None:
    cells = [f"{found.share:.1%} ({found.width:.1f})" for found in coverages]
    print(f"| {name} | {' | '.join(cells)} | {last} |", flush=True)


if __name__ == "__main__":
    n_samples = int(sys.argv[1]) if sys.argv[1:] else 500
    print("| Case | Mean cost | Gain | Frauds missed | False verdicts |\n" + "|---" * 5 + "|")
    for name, each in CASES.items():
        coverages, verdicts = simulate(each, n_samples)
        print_row(name, coverages, f"{verdicts:.1%}")
    print(
        "\n| Case | Mean cost | Gain | Frauds missed | `Limit` | By amount | `ClassLimit` | "
        "`Parity` | Bias |\n" + "|---" * 9 + "|"
    )
    for name, hidden in HIDDEN_CASES.items():
        coverages, bias = simulate_hidden(hidden, n_samples)
        print_row(name, coverages, f"{bias:+.1f}")
