"""Sampling, and the risks of rules under a model's own distribution."""

import itertools

import mpmath
import numpy as np
import pandas as pd
import pytest
from awkward import rngs
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import integrate, stats

import minrisk
from minrisk import LDA, QDA, Estimate, HistogramBayes, NaiveBayes
from minrisk._models.gaussians.quadratic_form import tails

REVIEW = np.array([[0, 1, 0.3], [4, -0.2, 0.5]])


def test_known_bayes_errors():
    apart = np.array([np.zeros(8), 2.56 * np.eye(8)[0]])
    for model, expected in [
        (LDA.from_params(apart, np.eye(8)), 0.1002725680),
        (QDA.from_params(apart, [np.eye(8)] * 2), 0.1002725680),
        (QDA.from_params(0 * apart, [np.eye(8), 4 * np.eye(8)]), 0.0900132715),
    ]:
        assert model.bayes_risk() == Estimate(approx(expected, abs=5e-11), 0, "exact")


def risk_by_quadrature(means, deviations, priors, cost):
    """The least conditional risk integrated over one column, split where it has kinks."""

    def risks(x):
        return (priors * stats.norm.pdf(np.asarray(x)[..., None], means, deviations)) @ cost

    from scipy.optimize import brentq

    grid = np.unique(means + deviations * np.linspace(-9, 9, 4001)[:, None])
    best = risks(grid).argmin(axis=1)
    kinks = [
        brentq(
            lambda x, i=i: np.diff(risks(x)[best[i : i + 2]]).item(),
            grid[i],
            grid[i + 1],
            xtol=1e-14,
        )
        for i in np.flatnonzero(np.diff(best))
    ]
    ends = [-np.inf, *kinks, np.inf]
    actions = [best[0], *best[np.flatnonzero(np.diff(best)) + 1]]
    masses = np.diff(stats.norm.cdf(np.array(ends)[:, None], means, deviations), axis=0)
    return sum((priors * mass) @ cost[:, a] for mass, a in zip(masses, actions, strict=True)), kinks


@given(rngs)
def test_one_column_risk_and_boundaries_for_any_priors_and_costs(rng):
    means, priors = rng.normal(size=2), rng.dirichlet([1, 1])
    deviations = np.exp([0, rng.normal() * rng.choice([0, 1e-7, 1e-3, 1, 3])])
    cost = REVIEW * rng.random((2, 3))
    expected, kinks = risk_by_quadrature(means, deviations, priors, cost)
    models = [QDA.from_params(means, deviations**2, priors=priors, cost=cost)]
    models += [LDA.from_params(means, 1, priors=priors, cost=cost)] * int(deviations[1] == 1)
    for model in models:
        assert model.bayes_risk().value == approx(expected, abs=1e-10)
        found = minrisk.decision_boundaries(model)
        near = (np.abs(found[:, None] - means) < 9 * deviations).any(axis=1)
        assert_allclose(found[near], kinks, atol=1e-8)


@settings(max_examples=25)
@given(rngs)
def test_the_quadratic_form_of_two_terms_against_quadrature(rng):
    a = rng.normal(size=2) * [1, rng.choice([0, 1e-12, 1e-5, 0.1, 1])]
    b, t = (
        rng.normal(size=2) * rng.choice([0, 1e-3, 1, 10], 2),
        rng.normal() * rng.choice([0.01, 3]),
    )

    def given_second(u):
        room = (t - a[1] * u**2 - b[1] * u) / a[0] + (b[0] / a[0] / 2) ** 2
        inside = np.diff(
            stats.norm.cdf(np.sqrt(max(room, 0)) * np.array([-1, 1]) - b[0] / a[0] / 2)
        )
        return stats.norm.pdf(u) * (inside if a[0] > 0 else 1 - inside).item()

    kinks = [r.real for r in np.roots([a[1], b[1], -t - b[0] ** 2 / a[0] / 4]) if abs(r) < 9]
    expected = integrate.quad(given_second, -9, 9, points=kinks, epsabs=1e-11, limit=200)[0]
    assert tails(a, b, t) == approx((expected, 1 - expected), abs=1e-9)


@pytest.mark.parametrize("d", [1, 2, 5, 200])
@pytest.mark.parametrize("shift", [0, 0.5, 30])
def test_the_quadratic_form_against_the_noncentral_chi_square(d, shift):
    law = stats.ncx2(d, d * shift**2) if shift else stats.chi2(d)
    for tail in (1e-12, 1e-3, 0.5):
        found = tails(np.ones(d), np.full(d, 2.0 * shift), law.isf(tail) - d * shift**2)
        assert found[1] == approx(tail, rel=1e-7)
    assert tails(np.ones(d), np.full(d, 2.0 * shift), -1 - d * shift**2) == (0, 1)


def test_a_tiny_risk_keeps_its_digits():
    found = LDA.from_params([0, 20], 1).bayes_risk().value
    assert found == approx(float(mpmath.ncdf(-10)), rel=1e-9, abs=0)


def test_degenerate_cases():
    assert QDA.from_params([0, 0], [1, 1], priors=[0.3, 0.7]).bayes_risk().value == approx(0.3)
    assert LDA.from_params([0, 1], 1, priors=[0, 1], cost=REVIEW).bayes_risk().value == approx(-0.2)
    assert LDA.from_params([0, 9], 1, cost=[[0, 1], [np.inf, 0]]).bayes_risk().value == 0.5
    collinear = LDA.from_params([[0, 0], [2, 4]], [[1, 2], [2, 4]])
    assert collinear.bayes_risk().value == approx(stats.norm.cdf(-1))
    assert_allclose(collinear.sample(50, rng=0)[0] @ [2, -1], 0, atol=1e-12)


@pytest.mark.parametrize("rule", [LDA(), QDA(), NaiveBayes(kinds="gaussian")], ids=repr)
def test_the_exact_risk_of_a_gaussian_rule_agrees_with_simulation(rule):
    rng = np.random.default_rng(0)
    means, factors = rng.normal(size=(2, 4)), rng.normal(size=(2, 4, 4))
    truth = QDA.from_params(means, factors @ factors.swapaxes(1, 2), priors=[0.7, 0.3], cost=REVIEW)
    rule = rule.fit(*truth.sample(60, rng=1)).replace(cost=REVIEW)
    y = (rng.random(400_000) < 0.3).astype(int)
    X = means[y] + np.einsum("nij,nj->ni", factors[y], rng.normal(size=(len(y), 4)))
    costs, exact, sampled = (
        REVIEW[y, rule.predict(X)],
        truth.risk_of(rule),
        truth.risk_of(rule.predict),
    )
    assert (exact.method, sampled.method) == ("exact", "monte carlo")
    assert exact.value == approx(costs.mean(), abs=4 * stats.sem(costs))
    assert sampled.value == approx(exact.value, abs=4 * sampled.standard_error)
    assert truth.excess_risk_of(rule).value == approx(exact.value - truth.bayes_risk().value)


def test_monte_carlo_is_seeded_and_its_error_is_honest():
    model, expected = (
        LDA.from_params([[0, 0], [2, 0], [4, 0]], np.eye(2)),
        4 / 3 * stats.norm.cdf(-1),
    )
    estimates = [model.bayes_risk(rng=seed) for seed in range(20)]
    assert model.bayes_risk() == estimates[0] != estimates[1]
    errors = [(e.value - expected) / e.standard_error for e in estimates]
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.5
    assert model.excess_risk_of(model) == Estimate(0, 0, "monte carlo")


def test_a_product_of_tables_against_enumeration():
    rng, cost = np.random.default_rng(0), np.array([[0, 1], [2, 0.5], [3, 0]])
    X, y = rng.integers(0, 3, (50, 3)), rng.integers(0, 3, 50)
    model = NaiveBayes(kinds={1: "categorical"}, alpha=1, cost=cost).fit(X, y)
    tables = [(c + 1) / (c + 1).sum(axis=1, keepdims=True) for c in model.counts_.values()]
    joint = np.einsum("k,ka,kb,kc->abck", model.priors_, *tables)
    assert model.bayes_risk() == Estimate(approx((joint @ cost).min(axis=-1).sum()))
    expected = sum(
        joint[x] @ cost[:, int(x[1] == 2)] for x in itertools.product(range(3), repeat=3)
    )
    assert model.risk_of(lambda X: (X[:, 1] == 2).astype(int)) == Estimate(approx(expected))
    with pytest.raises(ValueError, match="splits a bin"):
        model.risk_of(lambda X: (X[:, 0] > X[:, 2]).astype(int))


def test_too_many_cells_are_sampled():
    model = NaiveBayes(alpha=0).fit([[0] * 25, [1] * 25] * 2, [0, 0, 1, 1], [3, 2, 2, 3])
    found = model.bayes_risk()
    assert found.method == "monte carlo"
    assert found.value == approx(stats.binom.cdf(12, 25, 0.6), abs=4 * found.standard_error)
    with pytest.raises(ValueError, match="splits a bin"):
        model.risk_of(lambda X: (X[:, 7] > 0.9).astype(int))


def test_cells_that_cannot_occur_are_left_out():
    model = HistogramBayes.from_counts([[3, 0, 1], [1, 0, 3]], bins=[1, 2])
    assert model.bayes_risk().value == approx(0.25)
    assert minrisk.decision_boundaries(model).tolist() == [2]
    assert minrisk.rule_table(model).to_dict()["decision"] == [0, None, 1]


def test_samples_of_a_table(clinic):
    X, y = clinic.sample(200_000, rng=0)
    assert_array_equal(X, clinic.sample(200_000, rng=0)[0])
    assert (y == "cancer").mean() == approx(0.1, abs=0.003)
    counts = minrisk.count(X, y == "cancer", [1200, 1600])[:, 0]
    assert_allclose(
        counts / counts.sum(1)[:, None], [[0.01, 0.1, 0.89], [0.2, 0.5, 0.3]], atol=0.012
    )
    assert (X.min(), X.max()) == (np.nextafter(1200, 0), 1600)
    assert stats.kstest(X[(X >= 1200) & (X < 1600)], stats.uniform(1200, 400).cdf).pvalue > 0.001


def test_samples_of_gaussians():
    covariances = np.array([[[1, 0.8], [0.8, 1]], [[4, -1], [-1, 1]]]) * np.outer(
        [1, 1e6], [1, 1e6]
    )
    X, y = QDA.from_params([[0, 0], [5, 1e6]], covariances).sample(200_000, rng=0)
    assert_allclose([np.cov(X[y == k].T) for k in (0, 1)], covariances, rtol=0.03)
    assert_allclose(X[y == 1].mean(axis=0), [5, 1e6], rtol=0.02)


def test_samples_of_text_and_dates_are_rows_that_the_model_takes():
    days = np.datetime64("2020-01-01") + np.arange(8)
    X = [[day, "ab"[i // 4], float(i)] for i, day in enumerate(days)]
    model = NaiveBayes(kinds={2: "gaussian"}, alpha=0).fit(X, np.arange(8) // 4)
    assert model.score(*model.sample(100, rng=0)) == 1
    table = NaiveBayes(alpha=0).fit([row[:2] for row in X], np.arange(8) // 4)
    assert table.risk_of(table) == Estimate(0)


@pytest.mark.parametrize(
    ("rule", "message"),
    [(3, "rule must be"), (lambda X: [0], "length 1"), (lambda X: ["ill"] * len(X), "'ill'")],
)
def test_a_bad_rule(clinic, rule, message):
    with pytest.raises((TypeError, ValueError), match=message):
        clinic.risk_of(rule)


@pytest.mark.parametrize("cost", [[[1, 0], [0, 1]], [[0, 1], [1, 0]]])
def test_a_rule_that_ties_everywhere_takes_its_first_action(cost):
    cost, expected = minrisk.Cost(cost, actions=["go", "stop"]), 0.9 * cost[0][0] + 0.1 * cost[1][0]
    truth = LDA.from_params([0, 2], 1, cost=cost, priors=[0.9, 0.1])
    assert truth.risk_of(LDA(cost=cost).fit([[1], [1]], [0, 1])).value == approx(expected)


def test_a_column_that_is_always_missing_is_missing_for_the_rule_too():
    x, y = np.array([0.0, 1, 2, 3, 5, 7]), [0, 0, 0, 1, 1, 1]
    truth = NaiveBayes(kinds="gaussian").fit(np.column_stack([x, x * np.nan]), y)
    rule = NaiveBayes(kinds="gaussian").fit(np.column_stack([x, x + 50]), y)
    assert truth.excess_risk_of(rule).value == 0


def test_time_bins_too_narrow_for_rows_are_refused():
    model = NaiveBayes(bins=4).fit(np.arange(8).astype("m8[ns]")[:, None], np.arange(8) % 2)
    with pytest.raises(ValueError, match="microsecond"):
        model.bayes_risk()


def test_rounding_makes_no_boundaries():
    x = np.random.default_rng(0).normal(size=30)
    same = QDA().fit(np.append(x, x[::-1])[:, None], np.arange(60) // 30)
    assert minrisk.decision_boundaries(same).tolist() == []
    assert_allclose(
        minrisk.decision_boundaries(QDA.from_params([0, 1e-10], [1, 1])), [0], atol=1e-4
    )
    twins = LDA.from_params([0, 2], 1, cost=[[0, 0, 1], [1, 1, 0]])
    assert_allclose(minrisk.decision_boundaries(twins), [1])


def test_a_rule_fitted_on_other_columns_is_refused():
    frame, y = (
        pd.DataFrame(np.random.default_rng(0).random((20, 2)), columns=["a", "b"]),
        [0, 1] * 10,
    )
    for rule in (LDA(), minrisk.MinRiskClassifier(LDA())):
        with pytest.raises(ValueError, match="same order"):
            LDA().fit(frame, y).risk_of(rule.fit(frame[["b", "a"]], y))
