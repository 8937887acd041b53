"""No route leads around the checks on another library's probabilities, or to a shared fit."""

import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from boosters import frame, lightgbm, xgboost
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import minrisk
from minrisk import MinRiskClassifier, Policy

COST = [[0, 1], [10, 0]]


def rare(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2))
    chance = expit(2 * X[:, 0] - 4)
    return X, (rng.random(n) < chance) * 1, chance


def harmlessly_off():
    """Its probabilities are too high, but under this cost every row gets the same action."""
    X, y, _ = rare()
    source = FrozenEstimator(LogisticRegression().fit(X, y, 1 + 9 * y))
    return MinRiskClassifier(source, cost=[[0, 1], [0, 1]]).fit(X, y), X


@pytest.mark.parametrize("change", [{"cost": COST}, {"priors": [0.5, 0.5]}])
def test_a_misfit_that_did_no_harm_is_refused_under_other_terms(change):
    model, X = harmlessly_off()
    with pytest.raises(ValueError, match="train_priors"):
        model.replace(**change)
    with pytest.raises(ValueError, match="train_priors"):
        model.predict(X, cost=COST)
    assert not model.replace().set_params(priors=None).predict(X).any()
    model.set_params(**change)
    for twin in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="train_priors"):
            twin.predict(X)
    assert len(model.set_params(train_priors=[0.57, 0.43]).predict(X)) == len(X)


class Memoriser(ClassifierMixin, BaseEstimator):
    """It repeats the label of a row that it knows, and follows its weights on any other."""

    def __init__(self, class_weight=None):
        self.class_weight = class_weight

    def fit(self, X, y, sample_weight=None):
        X, y = np.asarray(X), np.asarray(y)
        self.inner_ = LogisticRegression(class_weight=self.class_weight).fit(X, y, sample_weight)
        self.classes_, self.known_ = self.inner_.classes_, dict(zip(X[:, 0], y, strict=True))
        return self

    def predict_proba(self, X):
        X = np.asarray(X)
        guesses = self.inner_.predict_proba(X)[:, 1]
        p = np.array([self.known_.get(x, guess) for x, guess in zip(X[:, 0], guesses, strict=True)])
        return np.column_stack([1 - p, p])


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist, pd.DataFrame, pl.DataFrame])
def test_weights_that_memorised_rows_hide_are_found_on_held_out_ones(form):
    (X, y, _), (new, _, chance) = rare(), rare(seed=1)
    model = MinRiskClassifier(Memoriser("balanced"), cost=COST).fit(form(X), y, np.ones(len(y)))
    assert np.abs(model.predict_proba(form(new))[:, 1] - chance).mean() < 0.02


def test_a_frozen_estimator_is_not_cleared_by_rows_that_it_memorised():
    X, y, _ = rare()
    frozen = FrozenEstimator(Memoriser("balanced").fit(X, y))
    with pytest.raises(ValueError, match="knows these rows too well"):
        MinRiskClassifier(frozen, cost=COST).fit(X, y)


def test_a_forest_that_ignores_its_weights_is_left_as_it_is():
    (X, y, _), (new, new_y, _) = rare(), rare(seed=1)
    forest = RandomForestClassifier(20, class_weight="balanced_subsample", random_state=0)
    model = MinRiskClassifier(forest, cost=COST).fit(X, y)
    assert_allclose(model.predict_proba(new), model.estimator_.predict_proba(new))
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(new_y.mean(), rel=0.25)


def test_weights_that_a_wrapper_has_undone_do_not_count_against_it():
    X, y, _ = rare()
    wrapper = MinRiskClassifier(LogisticRegression(class_weight="balanced")).fit(X, y)
    policy = Policy(FrozenEstimator(wrapper)).fit(X)
    assert_allclose(policy.predict_proba(X), wrapper.predict_proba(X))


def test_a_new_fit_of_a_minrisk_estimator_does_not_part_a_wrapper_from_its_pickle():
    X, y, _ = rare()
    wrapper = MinRiskClassifier(minrisk.LDA()).fit(X, y)
    wrapper.estimator_.fit(X, 1 - y)
    assert_array_equal(pickle.loads(pickle.dumps(wrapper)).predict(X), wrapper.predict(X))


def test_a_pipeline_that_holds_a_lock_is_copied_but_for_the_lock():
    X, y, _ = rare()
    source = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    source[0].guards, expected = {"all": [threading.Lock()]}, source.predict_proba(X)
    policy = Policy(source).fit(X)
    source.fit(X + 5, 1 - y)
    assert_allclose(policy.predict_proba(X), expected)


def test_a_source_that_cannot_be_copied_at_all_is_refused():
    class Unique(Memoriser):
        def __deepcopy__(self, memo):
            raise TypeError("there is only one")

    X, y, _ = rare(300)
    with pytest.raises(TypeError, match="Unique cannot be copied"):
        Policy(Unique().fit(X, y)).fit(X)


def test_a_cost_with_names_on_numbered_classes_says_how_to_name_them():
    X, y, _ = rare(300)
    cost = {"fraud": {"pass": 9, "stop": 0}, "legit": {"pass": 0, "stop": 1}}
    with pytest.raises(ValueError, match=r"import_model\(source, classes="):
        Policy(xgboost().fit(X, y), cost).fit(X)


def test_an_old_policy_opens_with_features_that_a_new_fit_would_refuse():
    X, y = frame()
    X = pd.DataFrame({"t0": X["unit price"], "t1": X.age, "t2": X.age[::-1].to_numpy()})
    source = lightgbm().fit(X[["t0", "t1"]], y)
    state = Policy(source, calibration=None).fit(X).__getstate__()
    attributes = state["attributes"] | {"features": ["t1", "t2"]}
    policy = Policy(None)
    policy.__setstate__({"format": 2, "attributes": attributes, "fitted": state["fitted"]})
    assert_allclose(policy.predict_proba(X), source.predict_proba(X[["t1", "t2"]]))
