"""`KnownBayes` with angles, transformed distributions, shares and counts."""

import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

from minrisk import Estimate, KnownBayes

PI = np.pi
needs_newer_kind = pytest.mark.skipif(not hasattr(stats, "truncate"), reason="an older SciPy")


def known(*laws):
    return KnownBayes(dict(enumerate(laws)))


def wrapped_cauchy(c, centre):
    return lambda x: (1 - c * c) / (2 * PI * (1 + c * c - 2 * c * np.cos(x - centre)))


@pytest.mark.parametrize(
    ("laws", "densities", "turn"),
    [
        ((stats.vonmises(2, 3), stats.vonmises(2, -3)), (None, None), (-PI, PI)),
        ((stats.vonmises(kappa=8, loc=20), stats.vonmises(0.5)), (None, None), (-PI, PI)),
        ((stats.vonmises(200, 3.1), stats.vonmises(300, -3.1)), (None, None), (-PI, PI)),
        ((stats.vonmises(2, 23, 12 / PI), stats.vonmises(1, 3, 12 / PI)), (None, None), (-12, 12)),
        ((stats.vonmises(2, 5), stats.uniform(0, 2 * PI)), (None, None), (0, 2 * PI)),
        ((stats.vonmises(2, 3), stats.uniform(-PI, 2 * PI)), (None, None), (-PI, PI)),
        ((stats.vonmises(2, 3), stats.norm(0, 2)), (None, None), (-PI, PI)),
        ((stats.vonmises_line(2, 3), stats.norm(4, 1)), (None, None), (3 - PI, 3 + PI)),
        (
            (stats.wrapcauchy(0.5, 3), stats.wrapcauchy(0.7)),
            (wrapped_cauchy(0.5, 3), wrapped_cauchy(0.7, 0)),
            (0, 2 * PI),
        ),
        ((stats.vonmises(2, 1), stats.wrapcauchy(0.7)), (None, wrapped_cauchy(0.7, 0)), (-PI, PI)),
    ],
)
def test_angles_against_an_integral_over_one_turn(laws, densities, turn):
    edges = np.linspace(*turn, 100_001)
    x = (edges[1:] + edges[:-1]) / 2
    first, second = ((density or law.pdf)(x) for law, density in zip(laws, densities, strict=True))
    expected = np.minimum(first, second).mean() * np.ptp(turn) / 2
    model = pickle.loads(pickle.dumps(known(*laws)))
    assert model.bayes_risk() == Estimate(approx(expected, abs=2e-6))
    X, y = model.sample(20_000, rng=0)
    assert np.mean(model.predict(X) != y) == approx(expected, abs=0.012)


def test_an_angle_may_be_given_on_any_turn():
    model = known(stats.vonmises(2, 3), stats.wrapcauchy(0.5, 1))
    proba = model.predict_proba(2.5 + 2 * PI * np.arange(-2, 3)[:, None])
    assert_allclose(proba, proba[[2] * 5])


@needs_newer_kind
def test_transformed_distributions():
    first, second = stats.Normal(), stats.Normal(mu=2, sigma=1)
    for transform, twins, X in [
        (stats.exp, (stats.lognorm(1), stats.lognorm(1, scale=np.exp(2))), [[0.1], [5]]),
        (stats.abs, (stats.halfnorm(), stats.foldnorm(2)), [[0], [1]]),
        (
            lambda law: stats.truncate(law, 0, 3),
            (stats.truncnorm(0, 3), stats.truncnorm(-2, 1, loc=2)),
            [[0], [1], [3]],
        ),
    ]:
        model, twin = known(transform(first), transform(second)), known(*twins)
        assert_allclose(model.predict_proba(X), twin.predict_proba(X))
        assert model.bayes_risk() == Estimate(approx(twin.bayes_risk().value, abs=1e-8))


def test_the_boundary_of_a_dirichlet_is_as_for_a_beta():
    X = np.array([[0.0, 1], [0.3, 0.7], [1, 0]])
    for first, second in [([1, 2], [2, 1]), ([1, 1], [1, 3]), ([0.5, 1], [0.5, 3])]:
        model = known(stats.dirichlet(first), stats.dirichlet(second))
        expected = known(stats.beta(*first), stats.beta(*second)).predict_proba(X[:, :1])
        for rows in (X, X.astype(np.float32)):
            assert_allclose(model.predict_proba(rows), expected, atol=1e-6)
    with pytest.raises(ValueError, match="impossible under every class"):
        model.predict([[-0.1, 1.1]])


def test_draws_from_an_urn():
    urns = [stats.multivariate_hypergeom(balls, 3) for balls in ([5, 3, 1], [2, 6, 2])]
    X = np.array([x for x in itertools.product(range(4), range(4), range(3)) if sum(x) == 3])
    masses, model = np.transpose([urn.pmf(X) for urn in urns]), known(*urns)
    assert_allclose(model.predict_proba(X), masses / masses.sum(axis=1, keepdims=True))
    risk = model.bayes_risk()
    assert risk.value == approx(masses.min(axis=1).sum() / 2, abs=4 * risk.standard_error)
    with pytest.raises(ValueError, match="impossible under every class"):
        model.predict([[1.5, 2.5, 0]])
