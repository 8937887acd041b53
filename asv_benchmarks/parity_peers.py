"""The cost of a Parity beside that of fairlearn's ThresholdOptimizer, at the same gap.

    python asv_benchmarks/parity_peers.py census.parquet

The file has the columns score, employed (0 or 1), sex and race, as in NannyML's US census example.
Both rules are set and judged on all its rows, and the cost is the share of errors. fairlearn tosses
a coin, so its figures are expected values. It needs fairlearn 0.13 or later, for `tol`.
"""

import sys
import time

import numpy as np
import pandas as pd
from fairlearn.postprocessing import ThresholdOptimizer
from sklearn.base import BaseEstimator, ClassifierMixin

import minrisk

CONSTRAINTS = {"demographic_parity": None, "true_positive_rate_parity": 1}


class Score(ClassifierMixin, BaseEstimator):
    """A fitted classifier that gives the column of scores."""

    def fit(self, X, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, X):
        return np.column_stack([1 - X["score"], X["score"]])


def by_minrisk(rows, by, constraint, within):
    parity = minrisk.Parity(1, by, within, among=CONSTRAINTS[constraint])
    policy = minrisk.Policy({1: "score", 0: None}, limits=[parity])
    return policy.fit(rows, rows["employed"]).predict(rows)


def by_fairlearn(rows, by, constraint, within):
    X, y = rows[["score"]], rows["employed"]
    rule = ThresholdOptimizer(
        estimator=Score().fit(X, y), constraints=constraint, prefit=True, tol=within
    )
    rule.fit(X, y, sensitive_features=rows[by])
    return rule._pmf_predict(X, sensitive_features=rows[by])[:, 1]  # noqa: SLF001


def main(path):
    rows = pd.read_parquet(path).astype({"score": float})
    # Without a coin, a group of a few rows has only a few shares, so those are also tried merged.
    sizes = rows["race"].map(rows["race"].value_counts())
    rows["merged"] = rows["race"].where(sizes >= 100, -1)
    print("by     constraint                 within  library    errors   gap     CPU s")
    for by in ("sex", "race", "merged"):
        for constraint, among in CONSTRAINTS.items():
            counted = np.ones(len(rows), bool) if among is None else rows["employed"] == among
            for within in (0.005, 0.02):
                for name, decide in (("minrisk", by_minrisk), ("fairlearn", by_fairlearn)):
                    start = time.process_time()
                    chance = pd.Series(decide(rows, by, constraint, within), rows.index)
                    seconds = time.process_time() - start
                    shares = chance[counted].groupby(rows[by]).mean()
                    errors = (chance - rows["employed"]).abs().mean()
                    print(
                        f"{by:6} {constraint:26} {within:<7} {name:10} {errors:.5f}  "
                        f"{shares.max() - shares.min():.4f}  {seconds:.1f}"
                    )


if __name__ == "__main__":
    main(sys.argv[1])
