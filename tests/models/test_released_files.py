"""What 0.2.0 stored beyond plain models: costs on columns, policies, predictors and reports.

Running this file with that release installed wrote the files. It never replaces one.
"""

import json
import operator
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import minrisk
from minrisk import Cost, Limit, Policy, col

SAVED = Path(__file__).with_name("saved")
SCORE = {"fraud": "score", "legit": None}
COST = {
    "fraud": {"approve": col("amount") + 15, "review": 4, "block": 0},
    "legit": {"approve": 0, "review": 4, "block": 10 + 0.02 * col("amount")},
}
FEATURES = ["amount", "age", "region", "time"]
# Those that have a saved file as well as a pickle, and the columns that each reads.
COLUMNS = {
    "NaiveBayes-col": FEATURES,
    "BoostedBayes-col": FEATURES,
    "LDA-long-cost": ["amount", "age"],
    "Policy-col": ["score", "amount"],
    "Policy-groups": ["score", "amount", "region", "shop"],
    "Policy-model": FEATURES,
}
PICKLED_ONLY = {"Policy-sklearn": ["amount", "age"], "Policy-lightgbm": ["amount", "age"]}


def payments(n, first=0):
    """By arithmetic, so that no change in a random generator can move them."""
    i = np.arange(first, first + n)
    age, region = i * 37 % 61 + 18.0, i * 7 % 13 % 3
    score = 1 / (1 + np.exp((age - 25) / 9 + (region == 1)))
    X = pd.DataFrame(
        {
            "score": score,
            "amount": (i * 53 % 97) ** 2 / 20 + 1,
            "age": age,
            "region": np.array(["north", "south", "west"])[region],
            "shop": i % 2 + 10,
            "time": pd.Timestamp("2024-03-01", tz="UTC") + pd.to_timedelta(i * 29 % 48, "h"),
        }
    )
    return X, np.where(i * 0.6180339887 % 1 < score, "fraud", "legit")


def answers(model, name):
    X = payments(40, first=5000)[0][(COLUMNS | PICKLED_ONLY)[name]]
    return {
        "proba": model.predict_proba(X).tolist(),
        "risks": model.predict_risk(X).tolist(),
        "decisions": model.predict(X).tolist(),
    }


def assert_as_released(model, name):
    expected, found = json.loads((SAVED / f"{name}.json").read_text()), answers(model, name)
    assert_allclose(found["proba"], expected["proba"], rtol=1e-9)
    assert_allclose(found["risks"], expected["risks"], rtol=1e-9)
    assert found["decisions"] == expected["decisions"]


def unpickled(name):
    return pickle.loads((SAVED / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", COLUMNS)
def test_a_saved_file_answers_as_it_did_and_saves_again(name, tmp_path):
    model = minrisk.load(SAVED / f"{name}.minrisk")
    assert_as_released(model, name)
    model.save(tmp_path / "again")
    assert_as_released(minrisk.load(tmp_path / "again"), name)


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", COLUMNS | PICKLED_ONLY)
def test_a_pickle_answers_as_it_did(name):
    if name == "Policy-lightgbm":
        pytest.importorskip("lightgbm")
    assert_as_released(unpickled(name), name)


def test_stored_parameters_keep_the_defaults_of_their_time():
    assert minrisk.load(SAVED / "NaiveBayes-col.minrisk").alpha == 1.0
    assert minrisk.load(SAVED / "Policy-col.minrisk").calibration is None


def test_a_stored_model_goes_on_learning():
    model, (X, y) = minrisk.load(SAVED / "NaiveBayes-col.minrisk"), payments(500, first=2000)
    before = model.counts_["region"]
    added = model.partial_fit(X[FEATURES], y).counts_["region"] - before
    assert added.tolist() == pd.crosstab(y, X["region"]).to_numpy().tolist()


def test_functions_and_reports_that_the_second_release_pickled():
    stored = unpickled("objects-0.2")
    assert len(stored["functions"]) == 40
    for path, function in stored["functions"].items():
        assert function is operator.attrgetter(path)(minrisk)
    assert stored["limit"] == Limit("block", 0.1, among="legit", weight=2 * col("x"), per="g")
    assert stored["expression"] == 2 * col("x") + 1
    assert stored["predictor"].predict([0.2, 500]) == "review"
    report = stored["report"]
    assert report.risk == stored["risk"] and report.limits == stored["limits"]
    assert "Limit('review', 0.1)" in str(report) and report.to_dict()["risk"] == stored["risk"]
    assert stored["uncertainty"].low.shape == (1, 2) and str(stored["uncertainty"])
    assert stored["robustness"].stable.tolist() == [True, False] and str(stored["robustness"])


def models():
    from lightgbm import LGBMClassifier
    from sklearn.linear_model import LogisticRegression

    X, y = payments(2000)
    numbers, review = X[["amount", "age"]], [Limit("review", 0.1)]
    by_group = [Limit("review", 0.1, per="region"), Limit("block", 0.1, among="legit", per="shop")]
    boosted = minrisk.BoostedBayes(cost=COST, max_tables=64).fit(X[FEATURES], y)
    yield "NaiveBayes-col", minrisk.NaiveBayes(cost=COST).fit(X[FEATURES], y)
    yield "BoostedBayes-col", boosted
    long_cost = sum(Cost(COST) * (1 / 40) for _ in range(40))
    yield "LDA-long-cost", minrisk.LDA(cost=long_cost).fit(numbers, y)
    yield "Policy-col", Policy(SCORE, COST).fit(X[COLUMNS["Policy-col"]])
    policy = Policy(SCORE, COST, limits=by_group, confidence=0.9, calibration="isotonic")
    yield "Policy-groups", policy.fit(X[COLUMNS["Policy-groups"]], y)
    policy = Policy(boosted, limits=review, priors={"fraud": 0.1, "legit": 0.9})
    yield "Policy-model", policy.fit(X[FEATURES], y)
    for name, source in [
        ("Policy-sklearn", LogisticRegression()),
        ("Policy-lightgbm", LGBMClassifier(n_estimators=5, num_leaves=4, verbose=-1)),
    ]:
        policy = Policy(source.fit(numbers, y), COST, limits=review, calibration="logistic")
        yield name, policy.fit(numbers, y)


def objects():
    X, y = payments(2000)
    policy = Policy(SCORE, COST, limits=[Limit("review", 0.1)]).fit(X)
    report, counted = policy.evaluate(X, y), minrisk.NaiveBayes().fit(X[["region"]], y)
    modules = {"": minrisk, "export.": minrisk.export, "plot.": minrisk.plot, "dask.": minrisk.dask}
    functions = {
        prefix + name: value
        for prefix, module in modules.items()
        for name in module.__all__
        if callable(value := getattr(module, name)) and not isinstance(value, type)
    }
    scenarios = {"low": ([0.1, 0.3], [[0, 1], [1, 0]]), "high": ([0.1, 0.3], [[0, 1], [5, 0]])}
    return {
        "functions": functions,
        "limit": Limit("block", 0.1, among="legit", weight=2 * col("x"), per="g"),
        "expression": 2 * col("x") + 1,
        "predictor": Policy(SCORE, COST).fit(X).compile(),
        "report": report,
        "risk": report.risk,
        "limits": report.limits,
        "uncertainty": minrisk.uncertainty(counted, [["north"]]),
        "robustness": minrisk.robustness(scenarios),
    }


def write_once(name, data):
    with open(SAVED / name, "xb") as file:
        file.write(data)


if __name__ == "__main__":
    stored = pickle.dumps(objects(), protocol=4)
    for name, model in list(models()):
        write_once(f"{name}.pickle", pickle.dumps(model, protocol=4))
        write_once(f"{name}.json", f"{json.dumps(answers(model, name))}\n".encode())
        if name in COLUMNS:
            model.save(SAVED / f"{name}.minrisk")
    write_once("objects-0.2.pickle", stored)
