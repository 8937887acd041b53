"""How often the low end of `headroom` exceeds the true excess risk, on known distributions."""

import numpy as np
from scipy.special import expit

import minrisk

N_TRIALS = 100
COST = {
    "fraud": {"approve": minrisk.col(1), "review": 2, "block": 0},
    "legit": {"approve": 0, "review": 2, "block": 30},
}


def gaussians(**options):
    return minrisk.QDA.from_params([[0, 0], [1, 0]], [np.eye(2), np.diag([1, 4])], **options)


def payments(n_rows, rng):
    """Rows of a score that is blind to the amount, the amount, and the true chance of fraud."""
    rng = np.random.default_rng(rng)
    signal, amount = rng.normal(size=n_rows), rng.lognormal(3.5, 1, n_rows)
    chance = expit(-5 + signal + 3 * (amount > 60))
    y = np.where(rng.random(n_rows) < chance, "fraud", "legit")
    return np.column_stack([expit(-3.5 + 0.8 * signal), amount, chance]), y


def cases():
    """Each case's name, rule, excess risk, sampler and number of rows."""
    truth = gaussians()
    line = minrisk.LDA().fit(*truth.sample(20_000, rng=N_TRIALS))
    yield "LDA on unequal Gaussians", line, truth.excess_risk_of(line).value, truth.sample, 20_000
    yield "their Bayes rule", truth, 0, truth.sample, 8000
    rare = gaussians(priors=[0.95, 0.05], cost=[[0, 1], [20, 0]])
    yield "their Bayes rule, with a rare class", rare, 0, rare.sample, 500

    X, limits = payments(1_000_000, N_TRIALS)[0], [minrisk.Limit("review", 0.1)]
    by_action = {"approve": X[:, 2] * X[:, 1], "review": 2, "block": 30 * (1 - X[:, 2])}
    policies, risks = [], []
    for score in (0, 2):
        policies.append(minrisk.Policy({"fraud": score, "legit": None}, COST, limits=limits).fit(X))
        decisions = policies[-1].predict(X)
        risks.append(sum(np.mean((decisions == a) * cost) for a, cost in by_action.items()))
    yield "a blind score, amounts and a queue", policies[0], risks[0] - risks[1], payments, 8000
    yield "the true chance, amounts and a queue", policies[1], 0, payments, 8000


if __name__ == "__main__":
    for name, rule, excess, sample, n_rows in cases():
        found = [minrisk.headroom(rule, *sample(n_rows, rng=seed)) for seed in range(N_TRIALS)]
        lows = np.array([each.interval[0] for each in found])
        print(
            f"{name}, {n_rows:,} rows: excess risk {excess:.4f}; low end {lows.mean():.4f} on "
            f"average and {lows.min():.4f} at least, too high in {np.sum(lows > excess)} trials",
            flush=True,
        )
