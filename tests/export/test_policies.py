"""Calibration, priors, costs on columns and prices, on each engine."""

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import minrisk
from minrisk import ClassLimit, Limit, Parity, Policy, col

NAN, INF = np.nan, np.inf
SOURCE = {"fraud": "p", "legit": None}
COST = {
    "fraud": {"approve": col("amount"), "review": 4, "block": 0},
    "legit": {"approve": 0, "review": 4, "block": 10},
}
LIMITS = [
    Limit("review", 0.05),
    Limit("block", 0.02, among="legit", per="region"),
    Limit("block", 0.3, weight=col("amount") + 1, per="shop"),
]


def payments(n, seed=0):
    rng = np.random.default_rng(seed)
    p = rng.beta(0.7, 3, n)
    X = {
        "region": rng.choice(["north", "south", "west"], n).tolist(),
        "shop": rng.integers(0, 3, n).tolist(),
        "amount": rng.lognormal(3.5, 0.8, n).tolist(),
        "p": p.tolist(),
    }
    return X, np.where(rng.random(n) < p**1.3, "fraud", "legit")


def test_five_rows_by_hand_and_a_missing_amount(engine):
    p, amounts = [0.01, 0.1, 0.3, 0.5, 0.9, 0.5, 0.5], [100, 100, 100, 10, 100, None, NAN]
    rows = pa.table({"p": p, "amount": amounts})
    decisions, proba = engine.answers(Policy(SOURCE, COST).fit(rows[:5]), rows)
    assert decisions == ["approve", "review", "review", "review", "block", None, None]
    assert_allclose(proba[:, 0], [*p[:5], NAN, NAN])


@pytest.mark.parametrize("priors", [None, {"fraud": 0.02, "legit": 0.98}])
@pytest.mark.parametrize("calibration", [None, "logistic", "isotonic"])
def test_calibration_priors_and_prices_by_group(calibration, priors, agrees):
    X, y = payments(4000)
    old = priors and calibration is None and {"fraud": 0.2, "legit": 0.8}
    policy = Policy(
        SOURCE,
        COST,
        limits=LIMITS,
        calibration=calibration,
        priors=priors,
        train_priors=old or None,
    )
    policy.fit(pa.table(X), y)
    assert priors or len(set(policy.prices_[1].values())) == 3
    rows, _ = payments(500, seed=1)
    rows["p"][:11] = [NAN, None, -0.01, 1.01, INF, 0, 1, 1e-320, 1 + 2e-16, -1e-17, 1 - 1e-16]
    rows["amount"][11:17] = [-2, 1e301, -INF, 1e300, 1e-320, 0]
    rows["region"][100:200], rows["shop"][150:250] = ["east", None] * 50, [7, None] * 50
    assert agrees(policy, rows) == [0, 1, 2, 3, 4, 11, 12, 13]


@pytest.mark.parametrize("calibration", [None, "logistic"])
@pytest.mark.parametrize("last", ["c", None])
def test_three_classes_with_rounded_probabilities(calibration, last, agrees):
    rng = np.random.default_rng(0)
    P = rng.dirichlet([1, 1, 1], 600)
    y = (rng.random((600, 1)) > P.cumsum(axis=1)).sum(axis=1)
    X = pa.table(dict(zip("abc", P.T, strict=True)))
    policy = Policy({0: "a", 1: "b", 2: last}, limits=[Limit(0, 0.2)], calibration=calibration)
    P = np.vstack([[[0.7, 0.5, 0], [-0.1, 0.5, 0.6], [0.505, 0.505, 0], [1, 0, 0]], P.round(2)])
    refused = agrees(policy.fit(X, y), dict(zip("abc", P.T, strict=True)), near_ties=True)
    assert refused[:3] == [0, 1, 2]


def test_only_the_rounding_that_a_row_shows_is_forgiven(agrees):
    P = np.random.default_rng(0).dirichlet([0.3, 1, 1], 40)
    three_digits = np.vectorize(lambda p: float(f"{p:.3g}"))(P)
    rounded = [P.round(2), P.round(3), P.round(2).astype("f4"), three_digits, P.astype("f2")]
    rows = np.vstack([*rounded, P * 0.99, (P * 0.99).round(4)]).astype(float)
    policy = Policy({0: "a", 1: "b", 2: "c"}).fit(pa.table(dict(zip("abc", P.T, strict=True))))
    refused = agrees(policy, dict(zip("abc", rows.T, strict=True)), near_ties=True)
    assert refused == list(range(200, 280))


def test_an_infinite_group_and_groups_in_float32(agrees):
    X, _ = payments(2000)
    X["shop"] = [[0.6, 0.7, 0.8][shop] for shop in X["shop"]]
    policy = Policy(SOURCE, COST, limits=[Limit("review", 0.05, per="shop")]).fit(pa.table(X))
    expected = policy.predict(pa.table(X)).tolist()
    X["shop"] = np.float32(X["shop"])
    assert policy.predict(pa.table(X)).tolist() == expected
    X["shop"][:2] = INF, -INF
    assert agrees(policy, pa.table(X)[:300]) == [0, 1]


def test_a_row_that_the_priors_rule_out(agrees):
    X = pa.table({"p": [0.0, 0.5, 1.0]})
    policy = Policy(SOURCE, priors={"fraud": 0, "legit": 1}, train_priors="uniform").fit(X[:2])
    assert agrees(policy, X) == [2]


def test_a_model_as_the_source_with_groups_that_it_never_saw(agrees):
    X, y = payments(3000)
    X, is_west = pa.table(X), np.equal(X["region"], "west")
    model = minrisk.NaiveBayes().fit(X.select(["p", "region"]).filter(~is_west), y[~is_west])
    with pytest.warns(minrisk.DataWarning, match="west"):
        policy = Policy(model, COST, limits=LIMITS, calibration="logistic").fit(X, y)
    assert agrees(policy, X[:500]) == []


def test_columns_by_position(agrees):
    X = np.column_stack([np.arange(50.0), np.full(50, 7), np.linspace(0, 1, 50)])
    cost = minrisk.Cost.binary(false_positive=9.5, false_negative=col(0), positive="fraud")
    assert agrees(Policy({"fraud": 2, "legit": None}, cost).fit(X), X) == []


def test_a_factor_that_is_one_in_float32(engine):
    cost = {0: {"a": 1.00000001 * col("x"), "b": 1}, 1: {"a": 0, "b": 0}}
    rows = pa.table({"p": [0.0], "x": [1.0]})
    assert engine.answers(Policy({1: "p", 0: None}, cost).fit(rows), rows)[0] == ["b"]


@pytest.mark.parametrize("per", [None, "region"])
def test_a_limit_of_zero_forbids_its_action_on_new_rows(per, engine):
    X, y = payments(500)
    policy = Policy(SOURCE, COST, limits=[Limit("block", 0, per=per)], calibration=None)
    rows = pa.table({"p": [1.0, 0.999, 0.0], "amount": [1e9] * 3, "region": ["west", "new", None]})
    assert engine.answers(policy.fit(pa.table(X), y), rows)[0] == ["review", "review", "approve"]


@pytest.mark.parametrize(
    "limits",
    [
        [
            ClassLimit("fraud", 0.02, among="approve", weight="amount"),
            Parity("block", "shop", 0.005),
        ],
        [Parity(["review", "block"], "region", 0.005, among="legit")],
        [Limit(["review", "block"], {"north": 0, "south": 0.2, "west": 1}, per="region")],
    ],
    ids=str,
)
def test_prices_of_either_sign(limits, agrees):
    X, y = payments(2000)
    table = pa.table(X)
    policy = Policy(SOURCE, COST, limits=limits, calibration=None).fit(table, y)
    rows, _ = payments(500, seed=1)
    rows["region"][100:200], rows["shop"][150:250] = ["east", None] * 50, [7, None] * 50
    assert (policy.predict(table) != Policy(SOURCE, COST).fit(table).predict(table)).any()
    assert agrees(policy, rows) == []


@pytest.mark.parametrize("logits", [False, True])
def test_a_fallback_takes_the_refused_rows(logits, engine):
    p, amounts = [0.01, 0.9, None, NAN, 0.5, 0.5], [1, 100, 100, 100, None, INF]
    rows = pa.table({"p": p, "amount": amounts})
    policy = Policy(SOURCE, COST, logits=logits, fallback="review").fit(rows[:2])
    decisions, proba = engine.answers(policy, rows)
    assert decisions == ["approve", "block", *["review"] * 4]
    assert_allclose(proba[:2], policy.predict_proba(rows[:2]))
    assert np.isnan(proba[2:4]).all()


def test_a_fallback_takes_the_rows_that_an_expression_refuses(engine):
    loss = col("plan").map({"card": 1, "loan": 1000}) / col("term")
    cost = {**COST, "fraud": {**COST["fraud"], "approve": loss}}
    plans, terms = ["card", "loan", "gift", None, "card"], [1.0, 1, 1, 1, 0]
    rows = pa.table({"p": [0.9] * 5, "plan": plans, "term": terms})
    policy = Policy(SOURCE, cost, fallback="review").fit(rows[:2])
    assert engine.answers(policy, rows)[0] == ["approve", "block", "review", "review", "review"]


def test_a_fallback_does_not_hide_a_column_of_the_wrong_type(database):
    rows = pa.table({"p": [0.5], "amount": [1.0]})
    policy = Policy(SOURCE, COST, fallback="review").fit(rows)
    if database.dialect != "postgres":  # which fails
        assert database.answers(policy, pa.table({"p": [0.5], "amount": ["1"]}))[0] == [None]


@pytest.mark.parametrize("calibration", [None, "logistic", "isotonic"])
def test_scores_and_points(calibration, agrees):
    X, y = payments(500)
    z = np.log(X["p"]) - np.log1p(-np.array(X["p"]))
    X["p"] = (z if calibration is None else 600 - 29 * z).tolist()
    policy = Policy(SOURCE, COST, logits=True, calibration=calibration).fit(pa.table(X), y)
    X["p"][:5] = [None, NAN, INF, -INF, 1e4]
    assert agrees(policy, X) == [0, 1]


@pytest.mark.parametrize("third", [2, None])
def test_several_columns_of_scores(third, agrees):
    X = np.random.default_rng(0).normal(0, 3, (30, 3))
    policy = Policy({"c": 0, "a": 1, "b": third}, logits=True).fit(X)
    X[:4] = [[NAN, 0, 0], [INF, 0, 0], [-INF, 0, 0], [-INF] * 3]
    assert agrees(policy, X) == ([0, 1, 3] if third else [0, 1])
