"""Models, wrappers and policies run one rule, so they agree bit for bit, and with the reference."""

import itertools
import warnings
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import LDA, QDA, Cost, HistogramBayes, Limit, NaiveBayes, Policy, col, reference
from minrisk._kernels.prediction import DECISIONS, LOG_PROBA, PROBA, RISKS
from minrisk._rules.decider import rule_of
from minrisk._rules.predictor import row_parts
from minrisk._rules.run import run

OUTPUTS = ["predict", "predict_proba", "predict_log_proba", "predict_risk"]
MODELS = [LDA, QDA, NaiveBayes, HistogramBayes, minrisk.MultinomialBayes]


def compiled(model, loops):
    """`compile()` always takes the build that was chosen at import."""
    return loops.RowPredictor(row_parts(rule_of(model, "a test")))


def draw_cost(rng, n_classes):
    matrix = rng.integers(0, 4, (n_classes, rng.integers(1, 6))).astype(float)
    forbidding = np.column_stack([matrix, np.where(np.arange(n_classes), -1, np.inf)])
    return [
        None,
        Cost(matrix),
        Cost(forbidding),
        Cost.zero_one().with_action("ask", 0.25),
        Cost.zero_one().with_action("ask", 0.05 * col(0) * col(1) + 0.1),
    ][rng.integers(5)]


def draw_rows(rng, n_classes, n_rows):
    """Few distinct values, so that classes tie."""
    y = np.arange(n_rows) % n_classes
    return rng.integers(0, 3, (n_rows, 2)) + (y[:, None] == 0) * 1.0, y


@given(st.integers(0, 2**32), st.sampled_from(MODELS), st.integers(2, 6))
def test_a_policy_or_a_wrapper_on_a_model_is_that_model(loops, seed, kind, n_classes):
    rng = np.random.default_rng(seed)
    X, y = draw_rows(rng, n_classes, 10 * n_classes)
    cost, priors = draw_cost(rng, n_classes), [None, "uniform"][rng.integers(2)]
    model = kind(cost=cost, priors=priors).fit(X, y)
    twins = [Policy(model).fit(X)]
    if priors is None:
        twins.append(minrisk.MinRiskClassifier(kind(), cost=cost).fit(X, y))
    rows = np.vstack([X, X * 1000])  # far out in the tails
    for twin, form in itertools.product(twins, (rows, rows.tolist())):
        for output in OUTPUTS:
            found, expected = getattr(twin, output)(form), getattr(model, output)(rows)
            assert_array_equal(found, expected, strict=True)
        assert twin.score(X, y) == model.score(X, y)
        if kind is not minrisk.MultinomialBayes:
            ours, theirs = compiled(twin, loops), compiled(model, loops)
            for row in rows[::7]:
                assert ours.predict(row) == theirs.predict(row)
                assert_array_equal(ours.predict_proba(row), theirs.predict_proba(row))


def test_a_policy_keeps_the_tails():
    model = LDA.from_params([[0], [2]], [[1]])
    assert Policy(model).fit([[0]]).predict_log_proba([[-1000]])[0, 1] == pytest.approx(-2002)
    moved = Policy(model, priors=[0.9, 0.1]).fit([[0]])
    assert moved.predict_log_proba([[-1000]])[0, 1] == pytest.approx(-2002 - np.log(9), abs=1e-9)
    proba = [[1e-20, 1e-20, 1]]
    assert Policy({0: 0, 1: 1, 2: 2}).fit(proba).predict_risk(proba)[0, 2] == 2e-20
    assert minrisk.conditional_risk(proba)[0, 2] == 2e-20


@pytest.mark.parametrize("price", [None, 0.9])
def test_exact_ties_go_to_the_first_class(loops, price):
    counts = np.random.default_rng(0).integers(1, 5, (5, 2400))
    cost = None if price is None else Cost.zero_one().with_action(5, price)
    model = HistogramBayes.from_counts(counts, bins=np.arange(1, 2400), cost=cost)
    X, first = np.arange(2400.0)[:, None], counts.argmax(axis=0)  # whole numbers tie exactly
    proba = (counts / counts.sum(axis=0)).T
    for found in [
        model.predict(X),
        Policy(model).fit(X).predict(X),
        list(map(compiled(model, loops).predict, X)),
        model.predict_proba(X).argmax(axis=1),
        model.predict_risk(X).argmin(axis=1),
        minrisk.decide(proba, cost),
        Policy(dict(enumerate(range(5))), cost).fit(proba).predict(proba),
    ]:
        assert_array_equal(found, first)


def test_zero_one_risks_are_exact_to_a_few_digits_in_the_last_place(loops):
    proba = np.random.default_rng(0).dirichlet([0.05] * 6, 200)
    exact = [[float(sum(map(Fraction, np.delete(row, k)))) for k in range(6)] for row in proba]
    assert_allclose(minrisk.conditional_risk(proba), exact, rtol=1e-15)


def draw_policy(rng, n_classes):
    """Its `X` has the probabilities or the features first, then an amount and a group."""
    X, y = draw_rows(rng, n_classes, 400)
    source = LDA().fit(X, y)
    if is_given := rng.integers(2):
        X = source.predict_proba(X + rng.normal(size=X.shape))[:, rng.integers(2) :]
        source = dict(zip(range(n_classes - X.shape[1], n_classes), itertools.count()))
        source = {0: None} | source
    width = X.shape[1]
    limits = [
        Limit("ask", 0.1, weight=width),
        Limit(1, 0.3, among=0, per=width + 1),
        Limit(0, 0),
    ][: rng.integers(4)]
    calibration = [None, "logistic", "isotonic"][rng.integers(3 if n_classes == 2 else 2)]
    priors = {"priors": rng.dirichlet([20] * n_classes), "train_priors": "uniform"}
    policy = Policy(
        source,
        Cost.zero_one().with_action("ask", 0.05 + 0.02 * col(width)),
        features=None if is_given else [0, 1],
        limits=limits[-1:] if len(limits) == 3 else limits,
        calibration=calibration,
        **(priors if rng.integers(2) else {}),
    )
    X = np.column_stack([X, rng.gamma(2, size=400), rng.integers(3, size=400)])
    with warnings.catch_warnings(action="ignore", category=minrisk.DataWarning):  # slack from ties
        return policy.fit(X, y), X[:, policy.columns_]


@given(st.integers(0, 2**32), st.integers(2, 5))
def test_tiles_rows_and_small_arrays_match_the_reference(loops, seed, n_classes):
    policy, X = draw_policy(np.random.default_rng(seed), n_classes)
    rule = rule_of(policy, "a test")
    proba, risks = reference._run_rule(rule, X)
    assert_allclose(run(rule, X, PROBA), proba, rtol=1e-10, atol=1e-15)
    assert_allclose(run(rule, X, RISKS), risks, rtol=1e-10, atol=1e-14)
    decisions = run(rule, X, DECISIONS)
    assert_array_equal(decisions, rule.actions[run(rule, X, RISKS).argmin(axis=1)])
    assert rule.array_calls[X.shape[1]].run(X, DECISIONS) is not None
    for output in (LOG_PROBA, PROBA, RISKS, DECISIONS):  # a list takes the general path
        assert_array_equal(run(rule, X, output), run(rule, X.tolist(), output), strict=True)
    predictor = compiled(policy, loops)
    assert [predictor.predict(row) for row in X] == decisions.tolist()
    assert_array_equal([predictor.predict_proba(row) for row in X], run(rule, X, PROBA))
