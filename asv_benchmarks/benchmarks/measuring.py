"""The time to plan measurements, and to set up a sequential test."""

import numpy as np

import minrisk


class Measuring:
    def setup(self):
        rng = np.random.default_rng(0)
        y = rng.integers(2, size=5000)
        X = rng.random((5000, 12)) < np.where(y, 0.7, 0.3)[:, None]
        self.model = minrisk.NaiveBayes().fit(X, y)

    def time_plan_of_twelve_tests(self):
        minrisk.plan_measurements(self.model, dict.fromkeys(range(12), 0.004))

    def time_sequential_test(self):
        minrisk.sequential_test(self.model, 0.004)
