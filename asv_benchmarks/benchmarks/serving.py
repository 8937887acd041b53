"""A policy on a probability and an amount, with calibration, three actions and two limits."""

from tempfile import TemporaryDirectory

import numpy as np

import minrisk
from minrisk import Limit, Policy, col, plot

from .data import SMALL

COST = {
    "fraud": {"approve": col(1), "review": 4, "block": 0},
    "legit": {"approve": 0, "review": 4, "block": 10},
}
LIMITS = [Limit("review", 0.05), Limit("block", 0.02, among="legit")]


class Serving:
    def setup(self):
        rng, rows = np.random.default_rng(0), 3000 if SMALL else 1_000_000
        self.p, self.amount = rng.beta(0.7, 3, rows), rng.lognormal(3.5, 0.8, rows)
        self.X = np.column_stack([self.p, self.amount])
        y = np.where(rng.random(rows) < self.p**1.2, "fraud", "legit")
        self.policy = Policy(
            {"fraud": 0, "legit": None}, COST, limits=LIMITS, calibration="logistic"
        )
        self.policy.fit(self.X[:50_000], y[:50_000])
        self.y, self.segment = y, rng.integers(0, 50, rows)
        self.predictor, self.row = self.policy.compile(), self.X[0].tolist()
        self.cost = minrisk.Cost(COST).bind(self.X)
        self.capacity = {"review": rows // 20, "block": rows // 20}

    def allocate(self):
        return minrisk.allocate(self.p, self.cost, self.capacity, positive="fraud")

    def time_one_row(self):
        self.predictor.predict(self.row)

    def time_predict(self):
        self.policy.predict(self.X)

    def time_write_report(self):
        options = {"by": self.segment, "baseline": "approve"}
        with TemporaryDirectory() as folder:
            plot.write_report(f"{folder}/page.html", self.policy, self.X, self.y, **options)

    time_write_report.timeout = 300

    def time_allocate(self):
        self.allocate()
