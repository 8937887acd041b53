"""shift_priors and estimate_priors against Bayes' theorem and direct maximisation."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

from minrisk import estimate_priors, shift_priors

# The clinic: P(cancer | x) under equal priors, and under 0.9 and 0.1.
EVEN = np.array([20 / 21, 50 / 60, 30 / 119])
CLINIC = np.array([20 / 29, 5 / 14, 10 / 277])


def posteriors(likelihoods, priors):
    joint = likelihoods * priors
    return joint / joint.sum(axis=1, keepdims=True)


@pytest.fixture
def likelihoods():
    rng = np.random.default_rng(0)
    means = np.array([0.0, 2.0, 4.0])
    x = rng.normal(rng.choice(means, 4000, p=[0.1, 0.3, 0.6]))
    return stats.norm.pdf(x[:, None], means)


def test_the_clinic():
    assert_allclose(shift_priors(EVEN, "uniform", [0.9, 0.1]), CLINIC, rtol=1e-14)
    assert_allclose(shift_priors(CLINIC, [0.9, 0.1], "uniform"), EVEN, rtol=1e-14)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_priors_are_matched_to_columns_by_label(frame):
    proba = frame({"healthy": 1 - EVEN, "cancer": EVEN})
    new = pd.Series({"cancer": 0.1, "healthy": 0.9})
    assert_allclose(shift_priors(proba, "uniform", new)[:, 1], CLINIC)
    assert_allclose(shift_priors(proba, "uniform", new, classes=list(new.index))[:, 0], CLINIC)


def test_a_shift_gives_the_posteriors_of_the_new_priors(likelihoods):
    old, new = [0.7, 0.2, 0.1], [0.0, 0.25, 0.75]
    proba = posteriors(likelihoods, old)
    proba.flags.writeable = False
    assert_allclose(shift_priors(proba, old, new), posteriors(likelihoods, new), rtol=1e-12)


def test_extreme_priors():
    assert_allclose(shift_priors([[1e-300, 1]], [1e-300, 1], "uniform"), [[0.5, 0.5]])
    assert shift_priors([[0, 1]], [0, 1], [0, 1]).tolist() == [[0, 1]]
    assert shift_priors(np.empty((0, 2)), "uniform", [0.3, 0.7]).shape == (0, 2)


@pytest.mark.parametrize(
    ("proba", "old", "new", "error", "message"),
    [
        ([[0, 1]], [0, 1], "uniform", ValueError, "old prior of the class 0 is 0"),
        ([[0.5, 0.5], [1, 0]], "uniform", [0, 1], ValueError, "row 1 of proba is impossible"),
        ([[0.5, 0.5], [np.nan, 1]], "uniform", [0, 1], ValueError, "row 1"),
        ([[0.5, 0.5]], [0.9, 0.9], "uniform", ValueError, "old must sum to 1"),
        ([[0.5, 0.5]], "uniform", [0.5, 0.25, 0.25], ValueError, "new has 3 numbers"),
        ([[0.5, 0.5]], "uniform", {"a": 0.5, "b": 0.5}, ValueError, "new has 'a'"),
        ([[0.5, 0.5]], None, "uniform", TypeError, "old must be priors"),
    ],
)
def test_bad_shifts(proba, old, new, error, message):
    with pytest.raises(error, match=message):
        shift_priors(proba, old, new)


@pytest.mark.parametrize("old", [[1 / 3] * 3, [0.8, 0.15, 0.05]])
def test_the_estimate_maximises_the_likelihood(likelihoods, old):
    best = optimize.minimize(
        lambda logits: -np.log(likelihoods @ special.softmax([0, *logits])).mean(),
        [0, 0],
        method="Nelder-Mead",
        options={"xatol": 1e-9, "fatol": 1e-15},
    )
    found = estimate_priors(posteriors(likelihoods, old), old)
    assert_allclose(found, special.softmax([0, *best.x]), atol=1e-6)
    assert_allclose(found, [0.1, 0.3, 0.6], atol=0.03)


def test_rows_in_the_clinics_exact_shares_give_its_priors():
    eta = np.repeat(EVEN, [29, 140, 831])
    assert_allclose(estimate_priors(eta, "uniform"), [0.9, 0.1], atol=1e-8)
    old = {"cancer": 0.5, "healthy": 0.5}
    found = estimate_priors(eta, old, classes=["healthy", "cancer"], positive="cancer")
    assert_allclose(found, [0.9, 0.1], atol=1e-8)


def test_an_absent_class_and_rows_without_evidence():
    assert_allclose(estimate_priors([[0.8, 0.2]] * 5, "uniform"), [1, 0], atol=1e-9)
    assert_allclose(estimate_priors([[0.7, 0.3]] * 5, [0.7, 0.3]), [0.7, 0.3])


def test_an_estimate_that_has_not_converged_is_refused(likelihoods):
    with pytest.raises(ValueError, match=r"did not converge in 1 steps.*Raise max_iter"):
        estimate_priors(posteriors(likelihoods, 1 / 3), "uniform", max_iter=1)


def gaussian_proba(x, distance, prior):
    """Of class 1 at `distance`, against class 0 at 0, both with unit variance."""
    return special.expit(distance * x - distance**2 / 2 + special.logit(prior))


@pytest.mark.parametrize("distance", [0.2, 1, 2, 3, 6])
@pytest.mark.parametrize("n", [100, 5000])
def test_a_class_that_is_really_absent_is_estimated_near_zero(distance, n):
    rng = np.random.default_rng(0)
    for _ in range(20):
        found = estimate_priors(gaussian_proba(rng.normal(size=n), distance, 0.3), [0.7, 0.3])
        assert found[1] < 4 / np.sqrt(n * min(np.expm1(distance**2), 1))


@pytest.mark.parametrize("distance", [0.5, 1, 1.5])
def test_an_estimate_is_refused_where_the_rows_moved_too(distance):
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000) + distance * (rng.random(5000) < 0.13) - 0.7
    with pytest.raises(ValueError, match="more than the priors has moved"):
        estimate_priors(gaussian_proba(x, distance, 0.3), [0.7, 0.3])
    with pytest.raises(ValueError, match="more than the priors has moved"):
        estimate_priors(np.linspace(0.15, 0.4, 1000), [0.8, 0.2])


def test_bad_estimates():
    with pytest.raises(ValueError, match="proba has no rows"):
        estimate_priors(np.empty((0, 2)), "uniform")
    with pytest.raises(ValueError, match=r"row 0 of proba sums to 0\.5"):
        estimate_priors([[0.25, 0.25]], "uniform")
    with pytest.raises(ValueError, match="max_iter must be at least 1"):
        estimate_priors([0.5], "uniform", max_iter=0)
