"""Weights that only served the training never reach a decision unnoticed."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.class_weight import compute_sample_weight

from minrisk import Cost, MinRiskClassifier, Policy

COST = Cost.binary(false_positive=1, false_negative=30)


def payments(n, offset, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    chance = expit(1.3 * X[:, 0] + offset)
    return X, (rng.random(n) < chance) * 1, chance


@pytest.mark.parametrize("train_priors", [None, "uniform"])
def test_sample_weights_that_balance_the_classes_are_undone(train_priors):
    X, y, chance = payments(8000, -4)
    weights = compute_sample_weight("balanced", y)
    model = MinRiskClassifier(LogisticRegression(), cost=COST, train_priors=train_priors)
    assert np.abs(model.fit(X, y, weights).predict_proba(X)[:, 1] - chance).mean() < 0.01
    model.set_params(estimator=make_pipeline(LogisticRegression()))
    model.fit(X, y, logisticregression__sample_weight=weights)
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.01


def test_uniform_priors_keep_the_balance():
    X, y, _ = payments(2000, -3)
    weights = compute_sample_weight("balanced", y)
    model = MinRiskClassifier(LogisticRegression(), priors="uniform").fit(X, y, weights)
    assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X))


def test_weights_that_undo_sampling_are_kept():
    X, y, chance = payments(20_000, -4)
    kept = (y == 1) | (np.arange(len(y)) % 10 == 0)
    model = MinRiskClassifier(LogisticRegression(), cost=COST)
    model.fit(X[kept], y[kept], np.where(y[kept], 1, 10))
    assert np.abs(model.predict_proba(X)[:, 1] - chance).mean() < 0.01


@pytest.mark.parametrize("train_priors", [None, "uniform"])
def test_deep_trees_are_not_corrected_for_weights_that_they_did_not_follow(train_priors):
    X, y, _ = payments(10_000, -5.5)
    booster = LGBMClassifier(class_weight="balanced", verbose=-1, n_jobs=1)
    with pytest.raises(ValueError, match="Train it without class weights"):
        MinRiskClassifier(booster, cost=COST, train_priors=train_priors).fit(X, y)


def test_few_labels_do_not_clear_a_weighted_source():
    X, y, chance = payments(30_000, -6)
    source = LogisticRegression(class_weight={0: 1, 1: 5}).fit(X, y)
    refused = undone = fitted = 0
    for seed in range(1, 21):
        few = payments(500, -6, seed)[:2]
        try:
            Policy(source, COST).fit(*few)
        except ValueError:
            refused += 1
        wrapper = MinRiskClassifier(FrozenEstimator(source), cost=COST)
        if few[1].any():
            fitted += 1
            undone += wrapper.fit(*few).predict_proba(X)[:, 1].mean() < 1.5 * chance.mean()
        else:
            with pytest.raises(ValueError, match="train_priors"):
                wrapper.fit(*few)
    assert refused >= 15
    assert undone == fitted


@pytest.mark.parametrize(
    "source", [{"legit": "p_fraud", "fraud": "p_legit"}, {"legit": "p_fraud", "fraud": None}]
)
def test_a_column_named_after_another_class_is_refused(source):
    X = pd.DataFrame({"p_fraud": [0.001], "p_legit": [0.999]})
    with pytest.raises(ValueError, match="'p_fraud' mentions 'fraud'"):
        Policy(source).fit(X)
    assert Policy(source, calibration=None).fit(X).predict(X).tolist() == ["fraud"]
    assert Policy({"fraud": "p_fraud", "legit": None}).fit(X).predict(X).tolist() == ["legit"]
