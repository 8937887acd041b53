"""Recording a batch in a monitor, beside predicting it. It should take at most thrice as long."""

import warnings
from functools import cache, partial

import numpy as np
import pandas as pd

import minrisk

from .amounts import Payments, triage

SOURCE = {"fraud": "p", "legit": None}
FEATURES = ["p", "amount"]
POLICIES = (
    "an array and two numbered actions",
    "a column and a fixed cost",
    "a column and amounts",
    "a model and amounts",
    "LightGBM and amounts",
)
RECORDS = ("record", "record with numbers as clusters", "record with text as clusters")
FIT_ROWS = 10_000


@cache
def payments():
    """A frame in which a customer has three rows on average, and its labels."""
    data, rng = Payments(), np.random.default_rng(0)
    numbers = rng.integers(0, len(data.p) // 3, len(data.p))
    ids = [f"C{number:07}" for number in numbers.tolist()]
    X = pd.DataFrame({"p": data.p, "amount": data.amount, "number": numbers, "customer": ids})
    return X, np.where(rng.random(len(X)) < data.p, "fraud", "legit")


def rows_for(kind, n_rows):
    X = payments()[0][:n_rows]
    return X[["p"]].to_numpy() if kind == "an array and two numbered actions" else X


@cache
def policy_of(kind):
    X, y = rows_for(kind, FIT_ROWS), payments()[1][:FIT_ROWS]
    if kind == "an array and two numbered actions":
        return minrisk.Policy({0: None, 1: 0}, [[0, 1], [5, 0]]).fit(X)
    if kind == "a column and a fixed cost":
        return minrisk.Policy(SOURCE, triage(50)).fit(X)
    source = SOURCE
    if kind == "a model and amounts":
        source = minrisk.NaiveBayes().fit(X[FEATURES], y)
    elif kind == "LightGBM and amounts":
        from lightgbm import LGBMClassifier

        source = minrisk.import_model(LGBMClassifier(verbose=-1).fit(X[FEATURES], y))
    cost, limits = triage(minrisk.col("amount")), [minrisk.Limit("review", 0.05)]
    with warnings.catch_warnings(action="ignore"):  # of rows that tie
        return minrisk.Policy(source, cost, limits=limits).fit(X)


def call_of(kind, n_rows, call):
    """The call on that many rows. That of a monitor has a new one to itself."""
    policy, X = policy_of(kind), rows_for(kind, n_rows)
    if call == "predict":
        return partial(policy.predict, X)
    frame, y = (part[:n_rows] for part in payments())
    monitor = minrisk.Monitor(policy, rows_for(kind, FIT_ROWS))
    if call == "resolve":
        y = y if "fraud" in policy.classes_.tolist() else (y == "fraud").astype(int)
        return partial(monitor.resolve, X, y, 1)
    clusters = (None, frame["number"], frame["customer"])[RECORDS.index(call)]
    return partial(monitor.record, X, 1, clusters=clusters)


class Monitoring:
    param_names = ("policy", "rows", "call")
    params = (POLICIES, [100, 100_000], ["predict", *RECORDS, "resolve"])

    def setup(self, policy, rows, call):
        try:
            self.call = call_of(policy, rows, call)
        except ImportError as error:
            raise NotImplementedError from error  # which asv takes as a skip

    def time_call(self, policy, rows, call):
        self.call()
