"""For last_release.py: `FOLDER save` with one version of minrisk, and `FOLDER check` with another.

Saving may use only what the last release has.
"""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.linear_model import LogisticRegression

import minrisk

rng = np.random.default_rng(0)
codes = rng.integers(0, 3, 600)
LABELS = np.array(["low", "middle", "high"])[codes]
NUMBERS = pd.DataFrame({"x": rng.gamma(2 + codes), "n": rng.poisson(1 + codes)})
MIXED = NUMBERS.assign(
    x=NUMBERS["x"].mask(rng.random(600) < 0.1),
    town=np.array(["Köln", "Oslo", "Pisa", "Riga"])[codes + rng.integers(0, 2, 600)],
    day=np.datetime64("2024-03-01") + rng.integers(0, 9, 600) + 3 * codes,
)


def models() -> Iterator[tuple[str, Any, Any]]:
    """A name, a fitted model and rows for it."""
    cost = minrisk.Cost([[0, 1, 7], [2, 0, 1], [3, 1, 0]]).with_action("ask", 0.4)
    stakes = {"cost": cost, "priors": {"low": 0.5, "middle": 0.3, "high": 0.2}}
    learners = [
        (minrisk.NaiveBayes(kinds={"x": "gaussian", "n": "categorical"}, **stakes), MIXED),
        (minrisk.HistogramBayes(bins=2, **stakes), MIXED),
        (minrisk.TreeAugmentedBayes(**stakes), MIXED),
        (minrisk.BoostedBayes(**stakes), MIXED),
        (minrisk.NaiveBayes(kinds={"x": "kernel", "n": "poisson"}, alpha="prior"), MIXED),
        (minrisk.LDA(ddof=1, **stakes), NUMBERS),
        (minrisk.QDA(shrinkage="auto", **stakes), NUMBERS),
        (minrisk.MultinomialBayes(**stakes), NUMBERS),
        (minrisk.MinRiskClassifier(LogisticRegression(), **stakes), NUMBERS),
    ]
    for number, (model, X) in enumerate(learners):
        name = f"{type(model).__name__}-{number}"
        yield name, model.fit(X, LABELS), X
        if hasattr(model, "partial_fit"):
            stream = type(model)().partial_fit(NUMBERS[:300], LABELS[:300])
            yield f"{name}-streamed", stream.partial_fit(NUMBERS[300:], LABELS[300:]), NUMBERS
    x = NUMBERS[["x"]].to_numpy()
    yield "counts", minrisk.HistogramBayes.from_counts([[1, 4, 9], [5, 3, 1]], bins=[1, 3]), x
    yield "LDA-given", minrisk.LDA.from_params([[1], [3]], [[2]]), x
    yield "QDA-given", minrisk.QDA.from_params([[1], [3]], [[[1]], [[4]]]), x
    yield "KnownBayes", minrisk.KnownBayes({"low": stats.gamma(2), "high": stats.gamma(4)}), x
    yield from policies()


def policies() -> Iterator[tuple[str, Any, Any]]:
    cost = minrisk.Cost.zero_one().with_action("ask", 0.1 + 0.02 * minrisk.col("n"))
    limits = [minrisk.Limit("ask", 0.1, per="town"), minrisk.Limit("high", 0.1, among="low")]
    X = NUMBERS.assign(town=MIXED["town"])
    for name, source in [
        ("Policy", minrisk.NaiveBayes().fit(X, LABELS)),
        ("Policy-foreign", LogisticRegression().fit(NUMBERS, LABELS)),
    ]:
        policy = minrisk.Policy(source, cost, limits=limits, calibration="logistic")
        yield name, policy.fit(X, LABELS), X


def answers(model: Any, X: Any) -> list[Any]:
    return [model.predict(X), model.predict_proba(X), model.predict_risk(X)]


def save(folder: Path) -> None:
    for name, model, X in models():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((model, X, answers(model, X))))
        if not name.startswith(("MinRiskClassifier", "KnownBayes", "Policy-foreign")):
            model.save(folder / f"{name}.minrisk")


def check(folder: Path) -> None:
    for path in sorted(folder.iterdir()):
        print(path.name, flush=True)
        model, X, (decisions, *numbers) = pickle.loads(path.with_suffix(".pickle").read_bytes())
        if path.suffix == ".minrisk":
            model = minrisk.load(path)
        found, *found_numbers = answers(model, X)
        assert_array_equal(found, decisions)
        for new, old in zip(found_numbers, numbers, strict=True):
            assert_allclose(new, old, rtol=1e-9, atol=1e-12)


if __name__ == "__main__":
    {"save": save, "check": check}[sys.argv[2]](Path(sys.argv[1]))
