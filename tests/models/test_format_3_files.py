"""What 0.3.0 stores that no earlier release could: imported models, real terms and monitors.

Running this file with that release installed wrote the files. It never replaces one.
"""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import minrisk
from minrisk import ClassLimit, Limit, Parity, Policy, col, where

SAVED = Path(__file__).with_name("saved") / "format-3"
FEATURES = ["amount", "age", "region"]
RULES = ["trees", "forest", "linear", "boosted", "policy-terms", "policy-logits"]
FORMS = {"minrisk": minrisk.load, "pickle": lambda path: pickle.loads(path.read_bytes())}
each_form = pytest.mark.parametrize("form", FORMS)


def payments(n, first=0):
    """By arithmetic, so that no change in a random generator can move them."""
    i = np.arange(first, first + n)
    age, region = i * 37 % 61 + 18.0, i * 7 % 13 % 3
    logit = (25 - age) / 9 - (region == 1)
    X = pd.DataFrame(
        {
            "amount": (i * 53 % 97) ** 2 / 20 + 1,
            "age": age,
            "region": pd.Categorical.from_codes(region, ["north", "south", "west"]),
            "logit": logit,
        }
    )
    return X, np.where(i * 0.6180339887 % 1 < 1 / (1 + np.exp(-logit)), "fraud", "legit")


def rule_answers(rule, name):
    X = payments(60, first=5000)[0]
    if not name.startswith("policy"):
        X = X[list(rule.feature_names_in_)]
    found = {"proba": rule.predict_proba(X).tolist(), "risks": rule.predict_risk(X).tolist()}
    if name == "trees":
        found["reasons"] = minrisk.reasons(rule, X, toward="fraud").tolist()
    if name == "policy-logits":
        X.loc[::7, "logit"] = np.nan
    return found | {"decisions": rule.predict(X).tolist()}


def monitor_answers(monitor):
    """Its table and alarms after one more period, which shows that it can go on."""
    X, y = payments(500, first=9000)
    monitor.record(X, "2024-04")
    monitor.resolve(X, y, "2024-04")
    table = monitor.report().to_dict()
    found = {name: table[name] for name in ("rows", "promised", "realised")}
    return found | {"alarms": [[period, kind] for period, kind, _ in monitor.alarms]}


def assert_as_released(found, name):
    expected = json.loads((SAVED / f"{name}.json").read_text())
    assert found.keys() == expected.keys()
    for key, values in expected.items():
        if key in ("decisions", "reasons", "alarms"):
            assert found[key] == values
        else:
            assert_allclose(found[key], values, rtol=1e-9)


@each_form
@pytest.mark.parametrize("name", RULES)
def test_a_rule_answers_as_it_did_and_saves_again(name, form, tmp_path):
    rule = FORMS[form](SAVED / f"{name}.{form}")
    assert_as_released(rule_answers(rule, name), name)
    rule.save(tmp_path / "again")
    assert_as_released(rule_answers(minrisk.load(tmp_path / "again"), name), name)


@each_form
def test_a_monitor_keeps_its_alarm_and_goes_on(form):
    found = monitor_answers(FORMS[form](SAVED / f"monitor.{form}"))
    assert ["2024-03", "cost"] in found["alarms"]
    assert_as_released(found, "monitor")


def test_pickled_terms_and_results():
    stored = FORMS["pickle"](SAVED / "objects.pickle")
    assert stored["limits"] == limits()
    assert repr(stored["cost"]) == repr(minrisk.Cost(cost()))
    assert stored["predictor"].predict({"logit": None, "amount": 5, "age": 30}) == "review"
    assert sorted(stored["report"].segments) == ["north", "south", "west"]
    assert len(stored["report"].limit_checks) >= len(limits())
    assert stored["plan"].risk == pytest.approx(0.249 + 0.01)
    assert stored["plan"].follow([[1500]])[0].tolist() == ["cancer"]
    assert stored["test"].risk == pytest.approx(12.6108, abs=1e-4)
    assert stored["test"].run([[1]] * 9) == ("ill", 4)
    for name in ("report", "frontier", "headroom", "robustness", "table"):
        assert str(stored[name])


def cost():
    rate = col("region").map({"north": 0.02, "south": 0.05}, default=0.03)
    is_barred = (col("age") < 19) | (col("region").is_in(["west"]) & ~(col("amount") <= 450))
    barred = where(is_barred, np.inf, 0)
    lost_sale = (rate * col("amount")).clip(2, 9) + col("amount") / col("age")
    return {
        "fraud": {"approve": col("amount") + barred, "review": 4, "block": 0},
        "legit": {"approve": barred, "review": 4, "block": lost_sale},
    }


def limits():
    return [
        Limit(["review", "block"], {"north": 0.5, "south": 0.4, "west": 0.5}, per="region"),
        ClassLimit("fraud", 0.05, among="approve"),
        Parity("review", "region", 0.1),
    ]


def rules():
    from lightgbm import LGBMClassifier
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    (X, y), (later, labels) = payments(2000), payments(2000, first=2000)
    booster = LGBMClassifier(n_estimators=20, num_leaves=4, verbose=-1).fit(X[FEATURES], y)
    forest, numbers = RandomForestClassifier(3, max_depth=3, random_state=0), X[["amount", "age"]]
    plain = {
        "fraud": {"approve": col("amount"), "review": 4, "block": 0},
        "legit": {"approve": 0, "review": 4, "block": col("amount") / col("age")},
    }
    scored = Policy({"fraud": "logit", "legit": None}, plain, logits=True, fallback="review")
    trees = minrisk.import_model(booster)
    terms = Policy(trees, cost(), limits=limits(), calibration="logistic")
    return {
        "trees": trees,
        "forest": minrisk.import_model(forest.fit(numbers, y)),
        "linear": minrisk.import_model(LogisticRegression().fit(numbers, y)),
        "boosted": minrisk.BoostedBayes(max_tables=32).fit(X[FEATURES], y),
        "policy-terms": terms.fit(later, labels),
        "policy-logits": scored.fit(later),
    }


def alarmed_monitor(policy):
    monitor, (X, _) = minrisk.Monitor(policy, payments(2000)[0]), payments(3000, first=6000)
    monitor.record(X, "2024-03")
    monitor.resolve(X, ["fraud"] * len(X), "2024-03")
    return monitor


def objects(fitted, monitor):
    policy, (X, y) = fitted["policy-terms"], payments(2000, first=4000)
    from_counts, classes = minrisk.HistogramBayes.from_counts, ["healthy", "cancer"]
    clinic = from_counts(
        [[1, 10, 89], [20, 50, 30]], bins=[1200, 1600], classes=classes, priors=[0.9, 0.1]
    ).replace(cost=minrisk.Cost([[0, 1], [5, 0]], classes=classes))
    noisy = from_counts([[7, 3], [3, 7]], bins=[0.5], classes=["well", "ill"])
    noisy = noisy.replace(cost=100 * minrisk.Cost.zero_one())
    return {
        "limits": limits(),
        "cost": minrisk.Cost(cost()),
        "predictor": fitted["policy-logits"].compile(),
        "report": policy.evaluate(X, y, by="region"),
        "frontier": policy.frontier(X, y, 1, [0.05, 0.1]),
        "robustness": minrisk.robustness({"a": policy, "b": policy.reprice(X, limits=[])}, X=X),
        "headroom": minrisk.headroom(fitted["trees"], X[FEATURES], y),
        "plan": minrisk.plan_measurements(clinic, {0: 0.01}),
        "test": minrisk.sequential_test(noisy, 1, positive="ill"),
        "table": monitor.report(),
    }


def write_once(name, data):
    with open(SAVED / name, "xb") as file:
        file.write(data)


def store(name, stored, answers):
    write_once(f"{name}.pickle", pickle.dumps(stored, protocol=4))
    stored.save(SAVED / f"{name}.minrisk")
    write_once(f"{name}.json", f"{json.dumps(answers())}\n".encode())


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    fitted = rules()
    monitor = alarmed_monitor(fitted["policy-terms"])
    write_once("objects.pickle", pickle.dumps(objects(fitted, monitor), protocol=4))
    for name, rule in fitted.items():
        store(name, rule, lambda name=name: rule_answers(fitted[name], name))
    store("monitor", monitor, lambda: monitor_answers(monitor))
