"""The cost of a Parity beside that of fairlearn's ThresholdOptimizer, at the same gap.

    python asv_benchmarks/parity_peers.py census.parquet

The file has the columns score, employed (0 or 1), sex and race, as in NannyML's US census example.
Both rules are set and judged on all its rows, and the cost is the share of errors. fairlearn tosses
a coin, so its errors are expected values. There are three gaps: between the groups of 1,000 rows or
more, between all groups in expectation, and between all groups in one run.
It needs fairlearn 0.13 or later, for `tol`.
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
    decisions = policy.fit(rows, rows["employed"]).predict(rows)
    return decisions, decisions


def by_fairlearn(rows, by, constraint, within):
    X, y = rows[["score"]], rows["employed"]
    rule = ThresholdOptimizer(
        estimator=Score().fit(X, y), constraints=constraint, prefit=True, tol=within
    )
    rule.fit(X, y, sensitive_features=rows[by])
    chances = rule._pmf_predict(X, sensitive_features=rows[by])[:, 1]  # noqa: SLF001
    return chances, np.random.default_rng(0).random(len(rows)) < chances


def gap(decisions, groups, is_counted):
    return np.ptp(pd.Series(decisions, groups.index)[is_counted].groupby(groups).mean())


def main(path):
    rows = pd.read_parquet(path).astype({"score": float})
    print(
        "by    constraint                 within  library    errors   large   all     run     CPU s"
    )
    for by in ("sex", "race"):
        groups = rows[by]
        is_large = groups.map(groups.value_counts()) >= 1000
        for constraint, among in CONSTRAINTS.items():
            counted = np.ones(len(rows), bool) if among is None else rows["employed"] == among
            for within in (0.005, 0.02):
                for name, decide in (("minrisk", by_minrisk), ("fairlearn", by_fairlearn)):
                    start = time.process_time()
                    chances, decisions = decide(rows, by, constraint, within)
                    seconds = time.process_time() - start
                    errors = (chances - rows["employed"]).abs().mean()
                    print(
                        f"{by:5} {constraint:26} {within:<7} {name:10} {errors:.5f}  "
                        f"{gap(chances, groups, counted & is_large):.4f}  "
                        f"{gap(chances, groups, counted):.4f}  "
                        f"{gap(decisions, groups, counted):.4f}  {seconds:.1f}"
                    )


if __name__ == "__main__":
    main(sys.argv[1])
