"""Monte Carlo risks of classes so far apart that plain draws never show a mistake."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from minrisk import LDA, QDA, KnownBayes, NaiveBayes

SQUARE = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])


def error_on_a_square(side, cut=0.5):
    """Of the rule that cuts both axes at this share of the side."""
    across = (stats.norm.sf(cut * side) + stats.norm.sf((1 - cut) * side)) / 2
    return across * (2 - across)


def assert_within_its_error(estimate, expected, precision):
    assert estimate.method == "monte carlo"
    assert estimate.value == approx(expected, rel=0, abs=3 * estimate.standard_error)
    assert estimate.value == approx(expected, rel=precision, abs=0)


@pytest.mark.parametrize("side", [8, 12, 30])
def test_the_bayes_risk_of_four_gaussians(side):
    model = LDA.from_params(side * SQUARE, np.eye(2))
    for risk in (model.bayes_risk(), model.risk_of(model)):
        assert_within_its_error(risk, error_on_a_square(side), 0.05)
        assert risk.standard_error < 0.05 * risk.value


def test_whatever_the_model_and_its_units():
    mixing = np.random.default_rng(0).normal(size=(6, 6)) * 10.0 ** np.arange(-2, 4)
    means, covariance = np.pad(12 * SQUARE, [(0, 0), (0, 4)]) @ mixing + 1e4, mixing.T @ mixing
    for model in (
        QDA.from_params(means, [covariance] * 4),
        KnownBayes({k: stats.multivariate_normal(12 * SQUARE[k]) for k in range(4)}),
        KnownBayes(
            {k: [stats.norm(12 * a), stats.norm(36 * b, 3)] for k, (a, b) in enumerate(SQUARE)}
        ),
    ):
        assert_within_its_error(model.bayes_risk(), error_on_a_square(12), 0.05)


def test_unequal_covariances_against_the_exact_risk_of_two_classes():
    means, covariances = [[0, 0], [18, 3], [500, 500]], [np.eye(2), [[6, 1], [1, 2]], np.eye(2)]
    exact = QDA.from_params(means[:2], covariances[:2], priors=[0.8, 0.2]).bayes_risk()
    model = QDA.from_params(means, covariances, priors=[0.4, 0.1, 0.5])
    assert_within_its_error(model.bayes_risk(), exact.value / 2, 0.05)


def test_a_cost_that_every_action_pays_adds_no_noise():
    risk = LDA.from_params(12 * SQUARE, np.eye(2), cost=3 - np.eye(4)).bayes_risk()
    assert risk.value - 2 == approx(error_on_a_square(12), rel=0.05)


def test_the_risk_and_rates_of_another_rule():
    model = LDA.from_params(12 * SQUARE, np.eye(2))

    def rule(X):
        return 2 * (X[:, 0] > 5.4) + (X[:, 1] > 5.4)

    expected = error_on_a_square(12, 0.45)
    assert_within_its_error(model.risk_of(rule), expected, 0.05)
    assert_within_its_error(model.excess_risk_of(rule), expected - error_on_a_square(12), 0.05)
    up, down = stats.norm.sf([5.4, 6.6])
    along = np.array([[1 - up, up], [down, 1 - down]])
    found, rates = model.rates_of(rule), np.kron(along, along)
    assert_allclose(found, rates, rtol=0.1, atol=1e-15)  # the corners are crossed far more rarely


def test_other_models_admit_what_their_draws_may_have_missed():
    model = NaiveBayes(alpha=0).fit([[0] * 41, [1] * 41] * 2, [0, 0, 1, 1], [19, 1, 1, 19])
    risk = model.bayes_risk()
    assert risk.value == approx(stats.binom.sf(20, 41, 0.05), rel=0, abs=3 * risk.standard_error)
    assert risk.standard_error < 1e-5
