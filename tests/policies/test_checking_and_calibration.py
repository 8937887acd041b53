"""A source that is off is repaired or refused, and one that is not is left alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import minrisk
from minrisk import Cost, MinRiskClassifier, Policy

COST, SCORE = Cost.binary(false_positive=1, false_negative=5), {1: 0, 0: None}


def rare(n=4000, seed=0):
    """The rows, their classes, and the true chance of class 1, which is 7% on average."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 1))
    chance = expit(2 * X[:, 0] - 4)
    return X, (rng.random(n) < chance) * 1, chance


def weighted_sources():
    X, y, _ = rare(seed=1)
    yield LogisticRegression(class_weight="balanced").fit(X, y)
    yield GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2).fit(X, y)
    yield LogisticRegression().fit(X, y, np.where(y, 1 / y.mean() - 1, 1))


def test_a_weighted_source_is_refused_until_its_weights_are_stated():
    X, y, chance = rare()
    for source in weighted_sources():
        scores = source.predict_proba(X)[:, 1:]
        for given, rows in ((source, X), (SCORE, scores)):
            with pytest.raises(ValueError, match=r'calibration="logistic".*in priors'):
                Policy(given, COST).fit(rows, y)
            undone = Policy(given, COST, train_priors="uniform").fit(rows, y)
            for policy in (undone, pickle.loads(pickle.dumps(undone))):
                assert np.abs(policy.predict_proba(rows)[:, 1] - chance).mean() < 0.01
            trusting = Policy(given, COST, calibration=None).fit(rows, y)
            assert_allclose(trusting.predict_proba(rows)[:, 1:], scores)


def test_without_labels_stated_weights_are_refused():
    X, _, _ = rare()
    for source in list(weighted_sources())[:2]:
        with pytest.raises(ValueError, match="class_weight='balanced'"):
            Policy(source, COST).fit(X)
        with pytest.raises(ValueError, match="pass y"):
            Policy(source, COST, train_priors="uniform").fit(X)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # scikit-learn is retiring probability=
def test_a_source_that_is_not_off_is_left_alone():
    X, y, _ = rare(1000)
    for source in (
        SVC(class_weight="balanced", probability=True, random_state=0),
        CalibratedClassifierCV(LogisticRegression(class_weight="balanced")),
    ):
        expected = source.fit(X, y).predict_proba(X)
        for rule in (Policy(source, COST), MinRiskClassifier(source, cost=COST)):
            assert_allclose(rule.fit(X, y).predict_proba(X), expected)
        Policy(source, COST).fit(X)
    for source in (
        LGBMClassifier(verbose=-1, n_jobs=1),
        RandomForestClassifier(10, random_state=0),
    ):
        policy = Policy(source.fit(X, y), COST).fit(X, y)  # on the rows that it has memorised
        assert_allclose(policy.predict_proba(X), source.predict_proba(X))


def test_true_probabilities_pass_with_rare_classes_and_skewed_weights():
    rng = np.random.default_rng(0)
    for n in [30, 300, 3000] * 100:
        p = expit(rng.normal(rng.choice([-7, -3, 0]), rng.choice([0.01, 2]), (n, 1)))
        y = (rng.random(n) < p[:, 0]) * 1
        policy = Policy(SCORE, COST).fit(p, y, rng.lognormal(0, rng.choice([0, 1.5]), n))
        assert_array_equal(policy.predict_proba(p)[:, 1:], p)


def test_a_distortion_that_costs_nothing_passes():
    _, y, chance = rare()
    raised = np.maximum(chance, 0.15)[:, None]  # still below the threshold of 1/6
    assert_array_equal(Policy(SCORE, COST).fit(raised, y).predict(raised), chance > 1 / 6)


def test_priors_reweigh_a_sample_that_is_not_fair():
    _, y, chance = rare(20_000)
    kept = (y == 1) | (np.arange(20_000) % 13 == 0)
    X, shares = chance[kept, None], {0: 1 - y.mean(), 1: y.mean()}
    with pytest.raises(ValueError, match="fair sample"):
        Policy(SCORE, COST).fit(X, y[kept])
    policy = Policy(SCORE, COST, priors=shares).fit(X, y[kept])
    assert_array_equal(pickle.loads(pickle.dumps(policy)).predict_proba(X)[:, 1:], X)
    with pytest.raises(ValueError, match="train_priors"):
        Policy(SCORE, COST, priors="uniform").fit(X, y[kept])


def test_a_reversed_score():
    rng = np.random.default_rng(0)
    p = rng.beta(0.5, 0.5, (2000, 1))
    y = (rng.random(2000) < p[:, 0]) * 1
    with pytest.raises(ValueError, match="ranks backwards"):
        Policy(SCORE).fit(1 - p, y)
    with pytest.raises(ValueError, match="no rising curve"):
        Policy(SCORE, calibration="isotonic").fit(1 - p, y)
    with pytest.warns(minrisk.DataWarning, match="reversed"):
        policy = Policy(SCORE, calibration="logistic").fit(1 - p, y)
    assert_allclose(policy.predict_proba(1 - p)[:, 1:], p, atol=0.04)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(class_weight={1: 8}),
        GridSearchCV(LogisticRegression(), {"class_weight": ["balanced"]}, cv=2),
        LGBMClassifier(scale_pos_weight=10, num_leaves=3, verbose=-1, n_jobs=1),
    ],
)
def test_the_wrapper_undoes_the_class_weights_that_it_can_read(estimator):
    X, y, chance = rare()
    model = pickle.loads(pickle.dumps(MinRiskClassifier(estimator, cost=COST).fit(X, y)))
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.02


def test_the_wrapper_refuses_weights_that_it_cannot_read():
    X, y, chance = rare()
    frozen = FrozenEstimator(list(weighted_sources())[-1])
    with pytest.raises(ValueError, match="train_priors"):
        MinRiskClassifier(frozen, cost=COST).fit(X, y)
    model = MinRiskClassifier(frozen, cost=COST, train_priors="uniform").fit(X, y)
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.01


DISTORTIONS = {
    "rounded to 1": lambda z: expit(30 * z),
    "in float32": lambda z: expit(12 * z).astype(np.float32),
    "rounded to 0": lambda z: 1 - expit(-30 * z),
    "three decimals": lambda z: expit(6 * z).round(3),
}


@pytest.mark.parametrize("label", ["a", "z"])
@pytest.mark.parametrize("kind", DISTORTIONS)
def test_scores_that_pile_up_at_an_end(kind, label, tmp_path):
    rng = np.random.default_rng(0)
    z = rng.normal(0, 1.5, 8000)
    X, is_hit = pd.DataFrame({"p": DISTORTIONS[kind](z)}), rng.random(8000) < expit(z)
    policy = Policy({label: "p", "m": None}, calibration="logistic")
    policy.fit(X, np.where(is_hit, label, "m")).save(tmp_path / "policy")
    found = minrisk.load(tmp_path / "policy").predict_proba(X)[:, int(label == "z")]
    for band in (
        X.p == X.p.max(),
        X.p <= X.p.quantile(0.1),
        abs(z - 0.9) < 0.3,
        abs(z + 0.9) < 0.3,
    ):
        assert found[band].mean() == pytest.approx(expit(z[band]).mean(), abs=0.04)


def test_a_class_that_the_rows_lack_stays_rare():
    rng = np.random.default_rng(0)
    X = rng.dirichlet([3, 3, 0.01], 2000)
    policy = Policy({0: 0, 1: 1, 2: 2}, calibration="logistic")
    proba = policy.fit(X, (rng.random(2000) < X[:, 1]) * 1).predict_proba(X)
    assert 0 < proba[:, 2].mean() < 0.005 and np.abs(proba - X).mean() < 0.03
    for method in ("logistic", "isotonic"):
        policy = Policy(SCORE, calibration=method).fit(X[:, :1], np.zeros(2000, int))
        low, high = policy.predict_proba([[0.1], [0.6]])[:, 1]
        assert 0 < low < high < 0.01


def test_many_classes_with_few_rows_each():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(2000, 200))
    y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    X, true = softmax(2 * logits, axis=1), softmax(logits, axis=1)[1000:]
    policy = Policy({k: k for k in range(200)}, calibration="logistic").fit(X[:1000], y[:1000])
    divergences = [
        (true * np.log(true / p)).sum(axis=1).mean()
        for p in (policy.predict_proba(X[1000:]), X[1000:])
    ]
    assert divergences[0] < 0.25 * divergences[1]
