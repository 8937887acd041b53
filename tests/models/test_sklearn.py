"""The models and MinRiskClassifier inside scikit-learn's tools."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_val_score,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

import minrisk
from minrisk import LDA, Cost, MinRiskClassifier, NaiveBayes, make_scorer

NAMES = ["NaiveBayes", "HistogramBayes", "TreeAugmentedBayes", "LDA", "QDA", "MultinomialBayes"]
NAMES += ["BoostedBayes"]
MODELS = [getattr(minrisk, name)() for name in NAMES]
MODELS += [NaiveBayes(kinds="gaussian"), MinRiskClassifier(LogisticRegression())]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)

COST = np.array([[0, 1, 4], [6, 0, 1], [2, 9, 0]])
FOLDS = KFold(3, shuffle=True, random_state=0)


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 300, p=[0.5, 0.3, 0.2])
    return rng.gamma(2 + np.eye(3)[y] * 2), y, rng.integers(1, 5, 300)


def risks_by_hand(model, X, y, weights=None, cost=COST):
    risks = []
    for train, test in FOLDS.split(X):
        weighted = {} if weights is None else {"sample_weight": weights[train]}
        decisions = clone(model).fit(X[train], y[train], **weighted).predict(X[test])
        risks.append(
            np.average(cost[y[test], decisions], weights=None if weights is None else weights[test])
        )
    return np.array(risks)


@every_model
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(model):
    expected = {}
    if isinstance(model, minrisk.HistogramBayes):
        reason = "it has 30 columns, and a joint table over them would hold over 2**30 numbers"
        expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    is_learned = isinstance(model, minrisk.TreeAugmentedBayes | minrisk.BoostedBayes)
    if is_learned:
        reason = "its weights are relative; test_learned_weights.py tests that repeats are copies"
        expected = {"check_sample_weight_equivalence_on_dense_data": reason}
    results = check_estimator(model, expected_failed_checks=expected, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    excused = {r["check_name"]: r["exception"] for r in results if r["status"] == "xfail"}
    assert excused.keys() == expected.keys()
    cause = "is not equivalent to fitting with" if is_learned else "the table would be too large"
    assert all(cause in str(error) for error in excused.values())
    check_dataframe_column_names_consistency(type(model).__name__, model)


@every_model
def test_pipeline_and_cross_validation(rows, model):
    X, y, _ = rows
    model = clone(model).set_params(cost=COST)
    pipeline = make_pipeline(MaxAbsScaler(), model)
    scaled = X / X.max(axis=0)
    assert_array_equal(clone(pipeline).fit(X, y).predict(X), model.fit(scaled, y).predict(scaled))
    expected = risks_by_hand(pipeline, X, y)
    assert_allclose(cross_val_score(pipeline, X, y, cv=FOLDS), 1 - expected)
    assert_allclose(cross_val_score(pipeline, X, y, cv=FOLDS, scoring=make_scorer(COST)), -expected)


@every_model
def test_grid_search(rows, model):
    X, y, _ = rows
    costs = [None, Cost(COST), COST.T]
    search = GridSearchCV(model, {"cost": costs}, scoring=make_scorer(COST), cv=FOLDS).fit(X, y)
    expected = [risks_by_hand(clone(model).set_params(cost=c), X, y).mean() for c in costs]
    assert_allclose(-search.cv_results_["mean_test_score"], expected)
    assert search.best_index_ == 1


@every_model
def test_costs_go_outside_calibration(rows, model):
    X, y, _ = rows
    calibrated = CalibratedClassifierCV(clone(model).set_params(cost=COST), cv=FOLDS)
    proba = clone(calibrated).fit(X, y).predict_proba(X)
    best = (proba @ COST).argmin(axis=1)
    assert (calibrated.fit(X, y).predict(X) != best).any()
    assert_array_equal(MinRiskClassifier(calibrated, cost=COST).fit(X, y).predict(X), best)


@every_model
def test_weights_are_routed(rows, model):
    X, y, weights = rows
    params = {"sample_weight": weights}
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate(model, X, y, params=params)
        asking = clone(clone(model).set_fit_request(sample_weight=True))
        scorer = make_scorer(COST).set_score_request(sample_weight=True)
        asking, scorer = pickle.loads(pickle.dumps((asking, scorer)))
        scores = cross_val_score(asking, X, y, cv=FOLDS, scoring=scorer, params=params)
    assert_allclose(-scores, risks_by_hand(model, X, y, weights))


def test_aliases_and_costs_are_routed_through_a_pipeline(rows):
    X, y, weights = rows
    with sklearn.config_context(enable_metadata_routing=True):
        model = LDA().set_fit_request(sample_weight="exposure").set_predict_request(cost=True)
        pipeline = make_pipeline(MaxAbsScaler(), model).fit(X, y, exposure=weights)
        decisions = pipeline.predict(X, cost=COST)
    assert_array_equal(decisions, LDA(cost=COST).fit(X, y, weights).predict(X))


def test_a_search_weighs_its_scores_without_routing(rows):
    X, y, weights = rows
    scoring = {"risk": make_scorer(COST), "accuracy": "accuracy"}
    for scorer, key in [(scoring["risk"], "score"), (scoring, "risk")]:
        search = GridSearchCV(LDA(), {"ddof": [0]}, scoring=scorer, cv=FOLDS, refit=False)
        scores = search.fit(X, y, sample_weight=weights).cv_results_[f"mean_test_{key}"]
        assert_allclose(-scores, risks_by_hand(LDA(), X, y, weights).mean())


@pytest.mark.parametrize(
    ("cost", "y_true", "expected"),
    [
        (Cost.binary(false_positive=1, false_negative=5, true_positive=0.5), [1, 1], 0.5),
        ([[0, 1], [5, 0.25]], [1, 1], 0.25),
        ({1: {0: 5, 1: 2}, 0: {0: 0, 1: 1}}, [1, 0], 1.5),
        (None, [1, 7], 0.5),
    ],
)
def test_a_scorer_on_a_fold_with_other_classes(cost, y_true, expected):
    model = LogisticRegression().fit([[0], [1]], [0, 1])
    assert make_scorer(cost)(model, [[5], [6]], y_true) == -expected


def fraud_cost(X):
    return Cost.binary(false_positive=3, false_negative=X["amount"])


def test_per_row_costs_follow_their_rows_past_a_scaler(rows):
    X, y, _ = rows
    frame = pd.DataFrame(X, columns=["amount", "b", "c"], index=np.arange(300)[::-1])
    y, inner = (y == 0).astype(int), make_pipeline(StandardScaler(), LogisticRegression())
    expected = []
    for train, test in FOLDS.split(X):
        eta, amount = clone(inner).fit(X[train], y[train]).predict_proba(X[test])[:, 1], X[test, 0]
        blocked = eta * amount > (1 - eta) * 3
        expected.append(np.where(blocked, 3 * (1 - y[test]), amount * y[test]).mean())
    model = MinRiskClassifier(inner, cost=fraud_cost)
    scores = cross_val_score(model, frame, y, cv=FOLDS, scoring=make_scorer(fraud_cost))
    assert_allclose(-scores, expected)
    assert_allclose(1 - cross_val_score(model, frame, y, cv=FOLDS), expected)
    with pytest.raises(ValueError, match="a per-row cost has length 300"):
        cross_val_score(model.set_params(cost=fraud_cost(frame)), frame, y, error_score="raise")


def test_a_pipeline_hands_a_cost_function_transformed_columns(rows):
    X, y, _ = rows
    seen = []
    make_pipeline(MaxAbsScaler(), LDA(cost=seen.append)).fit(X, y)
    MinRiskClassifier(make_pipeline(MaxAbsScaler(), LDA()), cost=seen.append).fit(X, y)
    assert [given.max() for given in seen] == [1, X.max()]


def test_gradient_boosting_with_an_extra_action_and_new_priors(rows):
    X, codes, _ = rows
    y, priors = np.array(["a", "b", "c"])[codes], {"c": 0.6, "a": 0.1, "b": 0.3}
    booster = HistGradientBoostingClassifier(max_iter=8, random_state=0)
    model = MinRiskClassifier(booster, cost=Cost(COST).with_action("ask", 0.8), priors=priors)
    model.fit(X, y)
    assert not hasattr(booster, "classes_")
    proba = booster.fit(X, y).predict_proba(X) * [0.1, 0.3, 0.6] / np.bincount(codes)
    proba /= proba.sum(axis=1, keepdims=True)
    risks = proba @ np.column_stack([COST, [0.8] * 3])
    assert_allclose(model.predict_proba(X), proba)
    assert_allclose(model.predict_log_proba(X), np.log(proba))
    assert_allclose(model.predict_risk(X), risks)
    assert_array_equal(model.predict(X), np.array(["a", "b", "c", "ask"])[risks.argmin(axis=1)])
    assert "ask" in model.predict(X)
    assert_allclose(model.replace(priors=None).predict_proba(X), booster.predict_proba(X))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_risk(X), risks)


def test_a_frozen_estimator_is_not_refitted(rows):
    X, y, _ = rows
    balanced = LDA(priors="uniform").fit(X, y)
    model = MinRiskClassifier(FrozenEstimator(balanced), train_priors="uniform")
    some = np.flatnonzero(y != 1)[:40]
    expected = LDA(priors=np.bincount(y[some]) / 40).fit(X, y).predict_proba(X)
    assert_allclose(clone(model).fit(X[some], y[some]).predict_proba(X), expected)
    with pytest.raises(ValueError, match="y has 3, which is not one of the estimator's classes"):
        model.fit(X, y + 1)
    with pytest.raises(ValueError, match="the old prior of the class 1 is 0"):
        model.set_params(train_priors=None, priors="uniform").fit(X[some], y[some])


def test_weights_count_toward_the_training_priors(rows):
    X, y, _ = rows
    weights = 1 + 5 * (y == 2)
    expected = LDA(priors="uniform").fit(X, y, weights).predict_proba(X)
    model = MinRiskClassifier(LDA(), priors="uniform").fit(X, y, weights)
    assert_allclose(model.predict_proba(X), expected)
    model = MinRiskClassifier(make_pipeline(MaxAbsScaler(), LDA()), priors="uniform")
    assert_allclose(model.fit(X, y, lda__sample_weight=weights).predict_proba(X), expected)


class Stated(ClassifierMixin, BaseEstimator):
    """Its probabilities are its input, and its classes are not sorted."""

    def fit(self, X, y):
        self.classes_ = np.array(["c", "a", "b"])
        return self

    def predict_proba(self, X):
        return np.asarray(X)


def test_an_estimators_order_of_classes_and_bad_probabilities():
    model = MinRiskClassifier(Stated()).fit(np.eye(3), ["a", "b", "c"])
    assert model.predict_proba([[0.5, 0.375, 0.125]]).tolist() == [[0.375, 0.125, 0.5]]
    assert model.predict([[0.5, 0.375, 0.125]]).tolist() == ["c"]
    with pytest.raises(ValueError, match=r"estimator's probabilities has a missing .* row 1"):
        model.predict([[1, 0, 0], [np.nan, 0, 1]])


def test_inner_parameters_and_bad_settings(rows):
    X, y, _ = rows
    model = MinRiskClassifier(LogisticRegression(), cost=COST)
    search = GridSearchCV(model, {"estimator__C": [1e-9, 1]}, cv=FOLDS).fit(X, y)
    assert search.best_estimator_.estimator_.C == 1
    with pytest.raises(TypeError, match="estimator must have predict_proba"):
        MinRiskClassifier(LinearSVC()).fit(X, y)
    with pytest.raises(ValueError, match="Invalid parameter 'costs'"):
        model.set_params(priors="uniform", costs=1)
    with pytest.raises(ValueError, match="Invalid parameter 'D'"):
        model.set_params(priors="uniform", estimator__D=1)
    assert model.priors is None
    with pytest.raises(NotFittedError):
        model.predict(X)


def test_minrisk_never_imports_scikit_learn():
    script = """
import pickle, sys, minrisk
assert not {"scipy", "narwhals", "pandas", "dask"} & set(sys.modules)
X, y = [[0], [1], [3], [5]], [0, 0, 1, 1]
model = minrisk.MinRiskClassifier(minrisk.LDA()).set_fit_request(sample_weight=True)
try:
    model.predict(X)
except ValueError as error:
    print(error)
model = pickle.loads(pickle.dumps(model.set_params(estimator__ddof=1).fit(X, y)))
print(minrisk.make_scorer(None)(model, X, y) == 0, "sklearn" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.splitlines() == [
        "This MinRiskClassifier is not fitted yet: call fit first",
        "True False",
    ], result.stderr


def two_labels(n=4000, share=0.3):
    model = LDA.from_params(
        [[1.5], [0]], [[1]], classes=["fraud", "legit"], priors=[share, 1 - share]
    )
    return model.sample(n, rng=0)


def test_a_threshold_tuned_by_risk():
    X, y = two_labels(20_000)
    cost = Cost.binary(false_positive=1, false_negative=5, positive="fraud")
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(cost)).fit(X, y)
    assert tuned.best_threshold_ == pytest.approx(1 / 6, abs=0.03)
    with pytest.raises(TypeError, match="cannot be a function"):
        TunedThresholdClassifierCV(LDA(), scoring=make_scorer(lambda X: cost)).fit(X, y)


def test_cross_val_predict_recodes_the_labels():
    (X, y), cost = two_labels(), {"fraud": {"go": 5, "stop": 0}, "legit": {"go": 0, "stop": 1}}

    def proba(**settings):
        return cross_val_predict(LDA(**settings), X, y, method="predict_proba")

    assert_allclose(proba(cost=cost), proba())
    assert_allclose(proba(cost=lambda X: cost), proba())
    with pytest.raises(ValueError, match="give priors as a list in that order"):
        proba(priors={"legit": 0.9, "fraud": 0.1})
    for model in (LDA(cost=cost), make_pipeline(LDA(cost=cost))):
        with pytest.raises(ValueError, match="'fraud', which is not one of the classes"):
            model.fit(X, y == "fraud").predict(X)
