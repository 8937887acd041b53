"""Simulated payments whose true chance of fraud is known, and a policy for them."""

import numpy as np
import pandas as pd

from minrisk import Policy, col

SOURCE = {"fraud": "p", "legit": None}
COST = {
    "fraud": {"approve": col("amount"), "review": 4, "block": 0},
    "legit": {"approve": 0, "review": 4, "block": 10},
}


def payments(rng, n, *, rate=0.1, skew=1.0, odds=1.0):
    """The column `p` is the chance of fraud, unless `odds` multiplies its true odds."""
    p = rng.beta(0.5, 0.5 / rate - 0.5, n)
    X = pd.DataFrame(
        {
            "p": p,
            "amount": rng.lognormal(3, skew, n),
            "region": pd.Categorical.from_codes(rng.integers(0, 3, n), ["east", "north", "west"]),
        }
    )
    return X, labels(rng, p, odds)


def labels(rng, p, odds=1.0):
    is_legit = rng.random(len(p)) >= p * odds / (p * odds + 1 - p)
    return pd.Series(pd.Categorical.from_codes(is_legit.astype(int), ["fraud", "legit"]))


def launched(rng, limits=(), n=5000, **kinds):
    """A policy and its reference rows."""
    X, _ = payments(rng, n, **kinds)
    return Policy(SOURCE, COST, limits=limits).fit(X), X


def paid(X, y, decisions):
    """Each row's cost, written out."""
    is_fraud = np.asarray(y) == "fraud"
    if_approved, if_blocked = np.where(is_fraud, X["amount"], 0), np.where(is_fraud, 0, 10)
    return np.select([decisions == "approve", decisions == "block"], [if_approved, if_blocked], 4)
