"""Clips, maps, ratios and conditions in costs and limits."""

import json
import pickle
import zipfile
from math import inf, nan

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from random_terms import SOURCE, random_cost, random_rows, risks_by_hand

import minrisk
import minrisk.dask
from minrisk import Cost, Limit, Policy, col, reference, where

A, B = col("a"), col("b")


def policy_on(cell, X):
    """Its first action's risk is the cell."""
    return Policy(SOURCE, [[cell, 1e9], [0, 0]]).fit(X.assign(p=1.0))


def served(policy, rows):
    """As `c_function` takes them."""
    categories = {name: values.tolist() for name, values in policy.categories_.items()}

    def number(name, cell):
        if cell is None or name not in categories:
            return cell
        return categories[name].index(cell) if cell in categories[name] else -1

    return np.array([[number(name, row[name]) for name in policy.columns_] for row in rows], float)


@pytest.mark.parametrize("seed", range(3))
def test_random_expressions_have_the_risks_found_by_hand(seed, loops):
    rng = np.random.default_rng(seed)
    cost, cells = random_cost(rng)
    rows = random_rows(rng, 100)
    by_hand = [risks_by_hand(cells, row) for row in rows]
    kept = [row for row, risks in zip(rows, by_hand, strict=True) if risks]
    expected, X = [risks for risks in by_hand if risks], pl.DataFrame(kept)
    policy = pickle.loads(pickle.dumps(Policy(SOURCE, cost).fit(X)))
    assert_allclose(policy.predict_risk(X), expected, 1e-12, 1e-12)
    bound = minrisk.conditional_risk(X["p"], Cost(cost).bind(X), positive="bad")
    assert_allclose(bound, expected, 1e-12, 1e-12)
    twin = reference._run_rule(policy._rule("predict"), served(policy, kept))[1]
    assert_allclose(twin, expected, 1e-12, 1e-12)
    for row, risks in zip(rows, by_hand, strict=True):
        if not risks:
            with pytest.raises(ValueError, match="row 1"):
                policy.predict(pl.DataFrame([kept[0], row]))
    choices = [int(np.argmin(risks)) if risks else -1 for risks in by_hand]
    assert policy.predict(X).tolist() == ["abc"[choice] for choice in choices if choice >= 0]
    lenient = Policy(SOURCE, cost, fallback="c").fit(X)
    assert lenient.predict(pl.DataFrame(rows)).tolist() == ["abc"[choice] for choice in choices]
    if isinstance(predictor := compiled(policy), minrisk.Predictor):
        decide, context = predictor.c_function, predictor.c_context
        found = [max(decide(context, x.ctypes.data, len(x)), -1) for x in served(policy, rows)]
        assert found == choices
        assert list(map(predictor.predict, kept)) == policy.predict(X).tolist()


def compiled(policy):
    """Only the build of the kernels that was loaded first has a `Predictor`."""
    is_first = minrisk.Predictor.__base__ is minrisk._kernels.isa.loops.RowPredictor
    return policy.compile() if is_first else None


def test_terms_decide_as_columns_that_were_computed_beforehand(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"p": rng.beta(1, 9, 600), "amount": rng.lognormal(7, 1.5, 600)})
    X["product"] = pd.Categorical(rng.choice(["loan", "card"], 600), ["loan", "unused", "card"])
    X["age"], rates = rng.integers(15, 50, 600), {"card": 0.2, "loan": 0.5}
    X["loss"] = X.amount * X["product"].astype(str).map(rates)
    X["fee"], is_minor = (0.05 * X.amount).clip(25, 500), X.age < 18

    def fitted(loss, fee, barred):
        cost = {"bad": {"yes": loss + barred, "no": 0}, "good": {"yes": barred - fee, "no": 0}}
        return Policy(SOURCE, cost, limits=[Limit("yes", 0.3, weight=fee)]).fit(X)

    X["barred"] = 1e9 * is_minor
    expected = fitted(col("loss"), col("fee"), col("barred")).predict(X)
    loss, fee = col("amount") * col("product").map(rates), (0.05 * col("amount")).clip(25, 500)
    policy = fitted(loss, fee, where(col("age") < 18, inf, 0))
    assert policy.prices_[0] > 0 and set(expected[is_minor]) == {"no"}
    policy.save(tmp_path / "policy")
    for twin in (policy, minrisk.load(tmp_path / "policy")):
        assert twin.predict(X).tolist() == expected.tolist()
    lazy = minrisk.dask.predict(policy, dd.from_pandas(X, 3))
    assert list(lazy.compute(scheduler="sync")) == expected.tolist()
    report = policy.evaluate(X, np.where(rng.random(600) < X.p, "bad", "good"))
    assert np.isfinite(report.risk) and "- (0.05 * amount).clip(25, 500)  " in str(report)


def test_integer_keys_in_long_batches(loops):
    cells = np.array([1, 3, 2, 1e-20, 1.5, -1, 256, 2.0**52 + 1, -1e300, nan])
    X = pd.DataFrame({"a": [*[1, 3, 2] * 32, *cells.repeat(48)], "p": 1.0})
    for keys in ({0: 4, 1: 5, 3: 6}, {-1: 4, 1: 5, 3: 6}):
        risks = policy_on(A.map({**keys, None: 7}, default=8), X).predict_risk(X)[:, 0]
        assert risks.tolist() == [7 if x != x else keys.get(x, 8) for x in X.a]


def test_a_comparison_rounds_as_it_was_written():
    X = pd.DataFrame({"a": [35.0], "p": 1.0})
    assert 35 / 100 <= 0.35 < 35 * 0.01
    assert policy_on(A / 100 <= 0.35, X).predict_risk(X)[0, 0] == 1


def test_a_class_that_is_merely_very_unlikely_still_forbids():
    cost = [[0, 1], [where(col(0) < -500, inf, 0), 0]]
    model = minrisk.LDA.from_params([[0], [2]], [[1]], cost=cost)
    assert model.predict([[-400.0], [-1000.0]]).tolist() == [0, 1]
    assert [model.compile().predict([x]) for x in (-400.0, -1000.0)] == [0, 1]


@pytest.mark.parametrize(
    ("cell", "good", "bad", "message"),
    [
        (A < 1, 0, nan, "'a' of X has a missing value in row 1"),
        (A.clip(0, 1), 0, inf, "'a' of X has inf in row 1"),
        ((1 / A).clip(0, 5), 1, 0, "divides by zero in row 1"),
        (A * where(A < 1, inf, 1), 1, 0, r"0 \* inf, which is no number, in row 1"),
        (A * where(A < 1, inf, 1), 1, -1, "it is -inf in row 1"),
        (A.clip(0, None) * A + where(A < 0, inf, 0), 1, 1e200, "too large in row 1"),
        (A.map({"x": 1}), "x", "y", "has 'y' in row 1, which the map does not list"),
        (A.map({"x": 1}, default=2), "y", None, "missing value in row 1.*key None"),
        (A.is_in([1]), 2, nan, "missing value in row 1.*list None"),
        (A.map({1: 1, None: 2}, default=3), 1, inf, "'a' of X has inf in row 1"),
        (where(A, 1, 2), 1, 2, "has 2 in row 1.*only True and False"),
    ],
)
def test_a_row_without_a_value_is_refused_with_the_cause(cell, good, bad, message):
    X = pd.DataFrame({"a": [good, bad], "p": 1.0})
    with pytest.raises(ValueError, match=message):
        policy_on(cell, X[:1]).predict(X)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        (where(B > 0, A / B, 7), 7),
        ((A < 1) | (B < 1), 1),
        ((A < 1) & (B > 1), 0),
        (where(A.is_in([None]), 3, A), 3),
        (A.map({"x": 1, None: 4}), 4),
        (where(A.is_in([]), inf, B + 2), 2),
    ],
)
def test_a_value_that_does_not_matter_may_be_missing(cell, expected):
    X = pd.DataFrame({"a": [nan], "b": 0, "p": 1.0})
    assert policy_on(cell, X).predict_risk(X)[0, 0] == expected


@pytest.mark.parametrize(("key", "other"), [(1, "1"), ("1", 1)])
def test_keys_of_another_type_never_fall_to_the_default(key, other):
    cell, X = A.map({key: 5}, default=0), pd.DataFrame({"a": [other], "p": 1.0})
    policy = policy_on(cell, X.assign(a=key))
    for call in (
        policy.predict,
        Cost([[cell]]).bind,
        lambda _: policy.compile().predict([1, other]),
    ):
        with pytest.raises(ValueError, match="same type"):
            call(X)


@pytest.mark.parametrize("key", ["1", 2**60])
def test_a_model_never_reads_codes_for_its_numbers(key):
    model = minrisk.LDA.from_params([[0], [2]], [[1]], cost=[[0, 1], [col(0).is_in([key]), 0]])
    with pytest.raises(ValueError, match="same type"):
        model.compile()


def test_a_row_with_every_action_forbidden_and_an_infinite_weight():
    X, barred = pd.DataFrame({"a": [1] * 70 + [0], "p": 0.5}), where(A < 1, inf, 1)
    with pytest.raises(ValueError, match="no action in row 70"):
        Policy(SOURCE, [[barred, 0], [0, barred]]).fit(X[:1]).predict(X)
    with pytest.raises(ValueError, match="no action in row 70"):
        Policy(SOURCE, [[barred, 0], [0, inf]]).fit(X[:1]).predict(X)
    with pytest.raises(ValueError, match="inf in row 70"):
        Policy(SOURCE, limits=[Limit("bad", 0.5, weight=barred)]).fit(X)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: 0 < A < 1, r"\(a < x\) & \(x < b\)"),
        (lambda: A < 1 or B < 1, "no truth value"),
        (lambda: A < 1 | B, "brackets"),
        (lambda: where(A + 1, 1, 0), "needs a condition"),
        (lambda: A != 1, r"is_in\(\[1\]\)"),
        (lambda: 25 * (A != B), "give no condition"),
        (lambda: A * (A == B), "give no condition"),
        (lambda: where(A == B, 1, 0), "give no condition"),
        (lambda: Cost([[0, A == B], [1, 0]]), "give no condition"),
        (lambda: Cost.binary(false_positive=A != B, false_negative=1), "give no condition"),
        (lambda: A.is_in("XX"), "needs a list"),
        (lambda: A.map({1: 1, "2": 2}), "both text and numbers"),
        (lambda: (A + 1).map({1: 1}), "one column"),
        (lambda: A.map({1: nan}), "NaN"),
        (lambda: A.clip(2, 1), "low <= high"),
        (lambda: where(A < 1, -inf, 0), "never -inf"),
        (lambda: inf * (A < 1), r"where\(condition, inf, 0\)"),
        (lambda: (0 * Cost([[where(A < 1, inf, 0)]])).to_dict(), "cannot be scaled"),
    ],
)
def test_slips_are_refused_as_they_are_written(write, message):
    with pytest.raises((TypeError, ValueError), match=message):
        write()


def test_repr_is_the_expression():
    for text in [
        "col('a') - (col('b').clip(None, 2) - 1) / (col('a') / col('b'))",
        "where(~(col('a') < 1) & (col('b') | col('c').is_in(['x', None])), inf, -0.5)",
        "(col('a') >= 1) < col(0).map({1: 0.1, 2: inf}, default=0)",
    ]:
        assert repr(eval(text)) == text and eval(text) == pickle.loads(pickle.dumps(eval(text)))


@pytest.mark.parametrize(
    ("grow", "message"),
    [
        (lambda x: x.clip(0, 1), "depth of at most 50"),
        (lambda x: x + A.clip(0, 1), "at most 1,000 columns, numbers and operations"),
        (lambda x: where(x < 1, x, x), "at most 1,000 columns, numbers and operations"),
        (lambda x: x * x, "at most 100 columns together"),
    ],
)
def test_a_large_expression_is_refused(grow, message):
    expression = A
    with pytest.raises(ValueError, match=message):
        for _ in range(300):
            expression = grow(expression)


def test_an_endless_list_is_refused():
    with pytest.raises(ValueError, match="at most 100,000 keys"):
        A.is_in(range(10**12))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([["negative", None]] * 60, "depth of at most 50"),
        ([["negative", None]] * 2000, "at most 1,000"),
        ([["+", None]], "lacks an operand"),
        ([["number", 1]], "one value"),
        ([["exec", None]], "unknown operation"),
        ([["number", 1], ["number", 2], ["number", 3], ["where", None]], "lacks its condition"),
    ],
)
def test_an_expression_in_a_file_is_checked(steps, message, tmp_path):
    path = tmp_path / "policy"
    policy_on(A < 1, pd.DataFrame({"a": [0]})).save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    last = json.dumps({"tuple": ["<", None]})
    longer = ", ".join([last, *(json.dumps({"tuple": step}) for step in steps)])
    members["model.json"] = members["model.json"].decode().replace(last, longer)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match=message):
        minrisk.load(path)
