"""Expressions with clips, maps, ratios and conditions, on each engine."""

import math

import numpy as np
import pyarrow as pa
import pytest
from random_terms import SOURCE, random_cost, random_rows, risks_by_hand

import minrisk
from minrisk import Limit, Policy, col, where

ACTIONS = ["a", "b", "c"]


@pytest.mark.parametrize("seed", range(2))
def test_random_expressions_decide_as_they_do_by_hand(seed, engine):
    rng = np.random.default_rng(seed)
    cost, cells = random_cost(rng)
    rows = random_rows(rng, 300)
    expected = [risks_by_hand(cells, row) for row in rows]
    kept = [row for row, risks in zip(rows, expected, strict=True) if risks is not None]
    assert 30 < len(kept) < len(rows)
    policy = Policy(SOURCE, cost).fit(pa.Table.from_pylist(kept))
    decisions, _ = engine.answers(policy, pa.Table.from_pylist(rows))
    for row, risks, decision in zip(rows, expected, decisions, strict=True):
        assert decision == (risks and ACTIONS[int(np.argmin(risks))]), row


@pytest.mark.filterwarnings("ignore:.*slack")
def test_a_column_that_a_model_a_limit_and_two_maps_read(agrees):
    rng = np.random.default_rng(0)
    shop, x = rng.choice(["m", "n", "o"], 400), rng.normal(size=400)
    X, y = pa.table({"shop": shop, "x": x}), (x + (shop == "n") + rng.normal(size=400) > 1) * 1
    fee = col("shop").map({"a": 9, "n": 3, None: 0.5}, default=2)
    cost = [[0, 1], [fee + where(col("shop").is_in(["z", None]), math.inf, 0), 0]]
    limit = Limit(1, 0.3, per="shop", weight=col("shop").map({"b": 5, None: 1}, default=2))
    model = minrisk.NaiveBayes(cost=cost).fit(X, y)
    policy = Policy(model, cost, limits=[limit], calibration=None).fit(X)
    assert policy.categories_["shop"].tolist() == ["m", "n", "o", "a", "z", "b"]
    shops = ["m", "n", "o", "a", "z", "b", "new", None]
    rows = {"shop": shops * 30, "x": rng.normal(size=240).tolist()}
    assert agrees(model, rows) == agrees(policy, rows) == []


def test_overflow_is_refused_and_large_integers_are_told_apart(agrees):
    listed = where(col("id").is_in([2**60]), math.inf, 0)
    cost = {"bad": {"a": col("x") / col("y") * col("y") + listed, "b": 1}, "good": {"a": 0, "b": 1}}
    x, y = [1.0, 1.0, 1e200, 1e-200, 1.7e308, 1.0], [1.0, 1.0, 1e-200, 1e200, 1.0, -0.0]
    rows = {"p": [0.5] * 6, "x": x, "y": y, "id": [2**60, *[2**60 + 1] * 5]}
    policy = Policy(SOURCE, cost).fit(pa.table(rows)[:2])
    assert policy.predict(pa.table(rows)[:2]).tolist() == ["b", "a"]
    assert agrees(policy, rows) == [2, 4, 5]


@pytest.fixture
def patient_spark(engine):
    """Spark gives up on a deep query unless this is raised, as its error and the manual say."""
    session, setting = getattr(engine, "session", None), "spark.sql.analyzer.maxIterations"
    if session is not None:
        session.conf.set(setting, 1000)
    yield
    if session is not None:
        session.conf.unset(setting)


@pytest.mark.slow
def test_the_largest_expressions(agrees, patient_spark):
    deep, long = col("x"), col("x").clip(0, 1)
    for i in range(50):
        deep = deep / col("x") if i % 2 else deep.clip(i, None)
    for _ in range(498):
        long = long + col("x")
    wide = col("x") < 0
    for i in range(248):
        wide |= col("x") < i
    rows = {"p": [0.5] * 3, "x": [0.001, 100.0, 0.0]}
    policy = Policy(SOURCE, [[deep, long], [wide, 0]]).fit(pa.table(rows)[:2])
    assert agrees(policy, rows) == [2]
