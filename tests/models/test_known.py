import copy
import pickle
from itertools import pairwise

import mpmath as mp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import cross_val_score

import minrisk
from minrisk import LDA, Cost, Estimate, KnownBayes, decision_boundaries

needs_newer_kind = pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="an older SciPy")


def known(*laws, **options):
    return KnownBayes(dict(enumerate(laws)), **options)


def least_risk(densities, breaks, priors=None, cost=None):
    """By quadrature, with the kinks of the least risk found apart."""
    n = len(densities)
    priors, cost = priors or [1 / n] * n, np.array(cost if cost else 1 - np.eye(n))

    def risks(x):
        joint = [p * f(x) for p, f in zip(priors, densities, strict=True)]
        return [mp.fsum(float(c) * j for c, j in zip(a, joint, strict=True)) for a in cost.T]

    def best(x):
        return int(np.argmin(risks(mp.mpf(x))))

    kinks, finite = [], [b for b in breaks if np.isfinite(b)]
    grid = np.unique([np.linspace(a, b, 100)[1:-1] for a, b in pairwise(finite)])
    for low, high in pairwise(grid):
        if best(low) != best(high):
            for _ in range(50):
                middle = (low + high) / 2
                low, high = (middle, high) if best(middle) == best(low) else (low, middle)
            kinks.append(high)
    return float(mp.quad(lambda x: min(risks(x)), sorted([*breaks, *kinks])))


@pytest.mark.parametrize(
    ("laws", "boundaries", "risk"),
    [
        ((stats.cauchy(3, 1), stats.cauchy(5, 1)), [4], 0.25),
        ((stats.laplace(0, 1), stats.laplace(1, 2)), [-2.386294, 0.795431], 0.315547),
        ((stats.expon(scale=1), stats.expon(scale=0.5)), [np.log(2)], 0.375),
        ((stats.poisson(2), stats.poisson(5)), [4], 0.203951),
        ((stats.uniform(0, 1), stats.uniform(2, 1)), [2], 0),
        ((stats.uniform(0, 2), stats.uniform(1, 2)), [2], 0.25),
        ((stats.poisson(2, loc=0.5), stats.poisson(5, loc=0.5)), [4.5], 0.203951),
        ((stats.norm(0, 1e-6), stats.norm(1000, 1e-6)), [500], 0),
        ((stats.multivariate_normal(0, 4), stats.norm(4, 2)), [2], 0.158655),
        ((stats.norm, stats.norm), [], 0.5),
    ],
)
def test_textbook_exercises(laws, boundaries, risk):
    model = known(*laws)
    assert_allclose(decision_boundaries(model), boundaries, atol=5e-7)
    assert model.bayes_risk() == Estimate(approx(risk, abs=5e-7))


def cauchy(centre, scale):
    return lambda x: 1 / (mp.pi * scale * (1 + ((x - centre) / scale) ** 2))


def normal(centre, scale):
    return lambda x: mp.npdf(x, centre, scale)


def test_heavy_tails_with_three_classes_and_a_fourth_action():
    priors, cost = [0.5, 0.3, 0.2], [[0, 1, 2, 0.3], [3, 0, 1, 0.3], [1, 4, 0, 0.3]]
    laws = stats.cauchy(0, 1), stats.cauchy(3, 0.2), stats.norm(-4, 2)
    model = known(*laws, priors=priors, cost=cost)
    breaks = [-np.inf, -200, -40, -10, 0, 2, 3, 4, 10, 100, np.inf]
    expected = least_risk([cauchy(0, 1), cauchy(3, 0.2), normal(-4, 2)], breaks, priors, cost)
    assert model.bayes_risk() == Estimate(approx(expected, abs=1e-9))


def test_bounded_supports_with_poles():
    model = known(stats.beta(0.5, 0.5), stats.beta(2, 5), stats.uniform(0.6, 1))
    densities = [
        lambda x: 1 / (mp.pi * mp.sqrt(x * (1 - x))) if 0 < x < 1 else 0,
        lambda x: 30 * x * (1 - x) ** 4 if 0 < x < 1 else 0,
        lambda x: 1 if 0.6 < x < 1.6 else 0,
    ]
    assert model.bayes_risk().value == approx(least_risk(densities, [0, 0.6, 1, 1.6]), abs=1e-9)
    both = known(stats.gamma(0.5, scale=1), stats.gamma(0.5, scale=4))
    assert_allclose(both.predict_proba([[0]]), [[2 / 3, 1 / 3]])


def test_a_narrow_spike_far_from_the_rest():
    model = known(stats.cauchy(0, 1), stats.cauchy(2, 1), stats.norm(300, 1e-4))
    breaks = [-np.inf, -5, 5, 299.998, 300, 300.002, 400, np.inf]
    expected = least_risk([cauchy(0, 1), cauchy(2, 1), normal(300, 1e-4)], breaks)
    assert model.bayes_risk().value == approx(expected, abs=1e-10)
    assert len(decision_boundaries(model)) == 3


@needs_newer_kind
def test_a_light_spike_inside_a_mixture():
    parts = [stats.Normal(mu=0, sigma=1), stats.Normal(mu=1.7, sigma=1e-7)]
    model = known(stats.Mixture(parts, weights=[1 - 1e-5, 1e-5]), stats.Normal(mu=2, sigma=1))
    densities = [lambda x: (1 - 1e-5) * mp.npdf(x) + 1e-5 * mp.npdf(x, 1.7, 1e-7), normal(2, 1)]
    expected = least_risk(densities, [-12, 1.7 - 2e-6, 1.7, 1.7 + 2e-6, 14])
    assert model.bayes_risk().value == approx(expected, abs=1e-9)
    assert model.sample(5, rng=0)[0].shape == (5, 1)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="an older SciPy")
def test_the_newer_discrete_kind():
    model = known(stats.Binomial(n=5, p=0.2), stats.Binomial(n=5, p=0.8))
    assert model.bayes_risk() == Estimate(approx(0.05792))
    assert decision_boundaries(model).tolist() == [3]


@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (stats.zipf(2), stats.poisson(6), np.arange(200)),
        (stats.poisson(1e7), stats.poisson(1e7 + 3000), 1e7 + np.arange(-40000, 40000)),
        (
            stats.rv_discrete(values=([0.5, 2, 7], [0.2, 0.3, 0.5])),
            stats.binom(7, 0.5),
            np.arange(16) / 2,
        ),
    ],
)
def test_discrete_laws_against_a_plain_sum(first, second, values):
    model = known(first, second)
    expected = np.minimum(first.pmf(values), second.pmf(values)).sum() / 2
    assert model.bayes_risk() == Estimate(approx(expected, abs=2e-8))
    is_large = model.rates_of(lambda X: (X[:, 0] > values[4]).astype(int))[:, 1]
    assert_allclose(is_large, [first.sf(values[4]), second.sf(values[4])], atol=1e-12)


def test_five_bernoullis_follow_the_majority():
    model = known([stats.bernoulli(0.2)] * 5, [stats.bernoulli(0.8)] * 5)
    assert model.predict([[1, 1, 0, 0, 0], [1, 0, 1, 0, 1]]).tolist() == [0, 1]
    risk = model.bayes_risk()
    assert risk.value == approx(0.05792, abs=4 * risk.standard_error)
    assert_allclose(model.predict_proba([[1, *[np.nan] * 4]]), [[0.2, 0.8]])


def test_multivariate_laws():
    means, covariance = [[0, 0], [1, 2]], [[1, 0.3], [0.3, 2]]
    model = known(*(stats.multivariate_normal(mean, covariance) for mean in means))
    twin = LDA.from_params(means, covariance)
    X, y = model.sample(4000, rng=0)
    assert_allclose(model.predict_joint_log_proba(X), twin.predict_joint_log_proba(X))
    assert_allclose(X[y == 1].mean(axis=0), means[1], atol=0.1)
    assert model.predict(X[:1]).shape == (1,) and model.predict(X[:0]).shape == (0,)
    assert_allclose(model.rates_of(model), twin.rates_of(twin), atol=0.005)
    with pytest.raises(ValueError, match="row 1 of X has a missing cell"):
        model.predict([[0, 0], [np.nan, 1]])
    shares = known(stats.dirichlet([2, 1]), stats.dirichlet([1, 2]))
    assert_allclose(shares.predict_proba([[0.3, 0.7]]), [[0.3, 0.7]])
    counts = known(stats.multinomial(2, [0.8, 0.2]), stats.multinomial(2, [0.2, 0.8]))
    assert_allclose(counts.predict_proba([[2, 0]]), [[16 / 17, 1 / 17]])


def test_the_risk_of_other_rules():
    model, cut = known(stats.cauchy(3, 1), stats.cauchy(5, 1)), 4.7
    expected = (stats.cauchy(3).sf(cut) + stats.cauchy(5).cdf(cut)) / 2
    for rule in (lambda X: (X[:, 0] > cut).astype(int), LDA.from_params([cut - 1, cut + 1], 1)):
        assert model.risk_of(rule) == Estimate(approx(expected, abs=1e-10))
        assert model.excess_risk_of(rule).value == approx(expected - 0.25, abs=1e-10)
    ragged = model.risk_of(lambda X: (np.sin(1e6 * X[:, 0]) > 0).astype(int))
    assert (ragged.method, ragged.value) == ("monte carlo", approx(0.5, abs=0.01))


def test_labels_costs_and_copies():
    laws = {"legit": stats.expon(scale=50), "fraud": stats.expon(scale=400)}
    cost = {"fraud": {"approve": minrisk.col(0), "block": 0}, "legit": {"approve": 0, "block": 10}}
    model = KnownBayes(laws, cost=cost, priors={"legit": 0.99, "fraud": 0.01})
    X = pd.DataFrame({"amount": [20.0, 900.0]})
    laws["fraud"] = laws["legit"]
    for twin in (
        model,
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
        model.fit(X, None),
    ):
        assert twin.predict(X).tolist() == ["approve", "block"]
    assert minrisk.Policy(model, cost).fit(X).predict(X).tolist() == ["approve", "block"]
    assert_allclose(model.set_params(likelihoods=laws).predict_proba(X), [[0.01, 0.99]] * 2)
    with pytest.raises(ValueError, match="the priors"):
        KnownBayes(laws, priors=[0.99, 0.01])
    with pytest.raises(ValueError, match="the rows of cost"):
        KnownBayes(laws, cost=[[0, 1], [5, 0]])
    plain = known(stats.norm(0), stats.norm(9), cost=Cost.zero_one())
    assert_array_equal(cross_val_score(clone(plain), *plain.sample(30, rng=0), cv=2), 1)


def test_what_it_cannot_do(tmp_path):
    model = known(stats.norm(0), stats.norm(1))
    policy = minrisk.Policy(model).fit([[0.0]])
    for each in (model, policy):
        for call in (
            each.compile,
            lambda e=each: e.save(tmp_path / "m"),
            lambda e=each: minrisk.export.to_sql(e, "t"),
        ):
            with pytest.raises(TypeError, match="KnownBayes cannot be"):
                call()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1], [2.5]], "row 1 of X is impossible under every class"),
        ([[1], [0], [-1]], "row 2 of X is impossible under every class"),
        ([[np.inf]], "inf in row 0"),
        ([["a"]], "column 0"),
        ([[1, 2]], "X has 2 features"),
    ],
)
def test_bad_rows(X, message):
    with pytest.raises(ValueError, match=message):
        known(stats.poisson(2), stats.poisson(5)).predict(X)


@pytest.mark.parametrize(
    ("likelihoods", "message"),
    [
        ([stats.norm(), stats.norm()], "must be a dict"),
        ({}, "likelihoods is empty"),
        ({0: stats.norm(), 1: stats.poisson(1)}, "column 0 is discrete in likelihoods\\[1\\]"),
        ({0: stats.norm(), 1: [stats.norm()] * 2}, "has 2 columns, but"),
        ({0: stats.norm(), 1: stats.poisson}, "has no parameters yet"),
        ({0: stats.norm(), 1: stats.norm(0, -1)}, "not valid"),
        ({0: stats.norm(), 1: stats.norm([0, 1])}, "arrays for parameters"),
        ({0: stats.norm(), 1: np.exp}, "must be a SciPy distribution"),
        ({0: stats.norm(), 1: []}, "must be a SciPy distribution"),
    ],
)
def test_bad_likelihoods(likelihoods, message):
    with pytest.raises((TypeError, ValueError), match=message):
        KnownBayes(likelihoods)
