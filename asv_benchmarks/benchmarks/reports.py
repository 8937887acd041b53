"""The time to evaluate a policy with limits on a million rows, in 50 segments."""

import numpy as np
import pandas as pd

import minrisk

from .data import SMALL

N_ROWS = 5000 if SMALL else 1_000_000


class Reports:
    def setup(self):
        rng = np.random.default_rng(0)
        scores, amounts = rng.beta(0.2, 4, N_ROWS), rng.lognormal(4, 1, N_ROWS)
        shops = rng.integers(50, size=N_ROWS)
        self.X = pd.DataFrame({"score": scores, "amount": amounts, "shop": shops})
        self.y = (rng.random(N_ROWS) < scores).astype(float)
        cost = {
            1: {"approve": minrisk.col("amount"), "review": 4, "block": 0},
            0: {"approve": 0, "review": 4, "block": 20},
        }
        limits = [minrisk.Limit("review", 0.05), minrisk.Limit("block", 0.02, among=0)]
        self.policy = minrisk.Policy({1: "score", 0: None}, cost, limits=limits)
        is_blocked = self.policy.fit(self.X[:50_000]).predict(self.X) == "block"
        self.propensity = np.where(is_blocked, 0.1, 1)
        self.known = np.where(rng.random(N_ROWS) < self.propensity, self.y, np.nan)

    def time_segments(self):
        self.policy.evaluate(self.X, self.y, by="shop")

    def time_segments_with_hidden_labels(self):
        self.policy.evaluate(self.X, self.known, by="shop", propensity=self.propensity)
