"""For lint.py: a program as a user would write it, which mypy reads and nothing runs.

A line that ends in `type: ignore` is a mistake that mypy must find. If it finds none there, it
reports the comment as unused.
"""

from typing import assert_type

import numpy as np

import minrisk
from minrisk import LDA, Cost, NaiveBayes, Policy, col

X, y, proba = np.ones((4, 2)), [0, 0, 1, 1], np.full((4, 2), 0.5)
table = {"fraud": {"approve": col("amount"), "block": 0}, "legit": {"approve": 0, "block": 2.5}}
kinds = {"amount": "kernel"}

minrisk.decide(proba, [[0, 1], [5, 0]])
minrisk.decide(proba, 1 - np.eye(2))
minrisk.decide(proba, Cost.zero_one().with_action("ask", 0.2))
model = NaiveBayes(cost=table, priors="uniform", kinds=kinds, alpha="prior").fit(X, y)
assert_type(model, NaiveBayes)
model.predict(X, cost=lambda rows: table)
LDA(priors={"fraud": 0.1, "legit": 0.9}, shrinkage=0.1, missing="ignore")
Policy(model, table, calibration="isotonic")
minrisk.plot.roc(y, proba)
minrisk.export.to_sql(model, "payments", dialect="sqlite")

loaded = minrisk.load("fraud.minrisk")
loaded.predict(X)
if isinstance(loaded, Policy):
    assert_type(loaded, Policy)

minrisk.decied(proba)  # type: ignore[attr-defined]
minrisk.plot.rock(y, proba)  # type: ignore[attr-defined]
loaded.perdict(X)  # type: ignore[union-attr]
minrisk.decide(proba, "high")  # type: ignore[arg-type]
minrisk.decide(proba, 5)  # type: ignore[arg-type]
NaiveBayes(cost=5)  # type: ignore[arg-type]
NaiveBayes(priors="unifrom")  # type: ignore[arg-type]
NaiveBayes(kinds="normal")  # type: ignore[arg-type]
NaiveBayes(strategy="quantiles")  # type: ignore[arg-type]
NaiveBayes(alpha="priors")  # type: ignore[arg-type]
LDA(missing="skip")  # type: ignore[arg-type]
LDA(shrinkage="ledoit")  # type: ignore[arg-type]
Policy(model, calibration="sigmoid")  # type: ignore[arg-type]
minrisk.export.to_sql(model, "payments", dialect="oracle")  # type: ignore[arg-type]
