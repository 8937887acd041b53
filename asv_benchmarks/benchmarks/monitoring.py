"""Recording a batch in a monitor, beside predicting it. It should take at most thrice as long."""

import numpy as np
import pandas as pd

import minrisk

from .amounts import Payments, triage

SOURCE = {"fraud": "p", "legit": None}
CALLS = ("predict", "record", "record with clusters", "resolve")


def policy_of(kind, X, y):
    cost, limits = triage(minrisk.col("amount")), [minrisk.Limit("review", 0.05)]
    if kind == "a column and a fixed cost":
        return minrisk.Policy(SOURCE, triage(50)).fit(X)
    source = SOURCE if kind == "a column and amounts" else minrisk.NaiveBayes().fit(X, y)
    return minrisk.Policy(source, cost, limits=limits).fit(X)


class Monitoring:
    param_names = ("policy", "rows", "call")
    params = (
        ["a column and a fixed cost", "a column and amounts", "a model and amounts"],
        [100, 100_000],
        CALLS,
    )

    def setup(self, policy, rows, call):
        data = Payments()
        X = pd.DataFrame({"p": data.p[:100_000], "amount": data.amount[:100_000]})
        y = np.where(np.random.default_rng(0).random(len(X)) < X["p"], "fraud", "legit")
        fitted = policy_of(policy, X[:10_000], y[:10_000])
        monitor, X, y = minrisk.Monitor(fitted, X[:10_000]), X[:rows], y[:rows]
        customers = np.arange(len(X)) // 3
        self.call = {
            "predict": lambda: fitted.predict(X),
            "record": lambda: monitor.record(X, 1),
            "record with clusters": lambda: monitor.record(X, 1, clusters=customers),
            "resolve": lambda: monitor.resolve(X, y, 1),
        }[call]

    def time_call(self, policy, rows, call):
        self.call()
