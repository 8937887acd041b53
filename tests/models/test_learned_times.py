"""Times and running numbers beyond the training rows, in the two learned models."""

import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import minrisk
from minrisk import BoostedBayes, TreeAugmentedBayes

pytestmark = pytest.mark.parametrize("Model", [TreeAugmentedBayes, BoostedBayes])
N, N_TRAINING = 8000, 6000
HOURS = pd.date_range("2024-01-01", periods=N, freq="h")
CLOCKS = {
    "time": HOURS,
    "day": HOURS.floor("D"),
    "running number": np.arange(N) + 10**6,
    "number with gaps": np.random.default_rng(0).integers(1, 6, N).cumsum(),
    "unix milliseconds": HOURS.as_unit("ms").astype("int64"),
    "date in digits": HOURS.strftime("%Y%m%d").astype(int),
    "hour in digits": HOURS.strftime("%Y%m%d%H").astype("int64"),
}


def rows(effect, clock):
    """Training rows in random order, then the later rows."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"x": rng.normal(size=N), "when": CLOCKS[clock]})
    y = rng.random(N) < expit(X.x.to_numpy() + effect)
    early = rng.permutation(N_TRAINING)
    return X.iloc[early], y[early], X[N_TRAINING:], y[N_TRAINING:]


def storms():
    """Each five days have their own weather, and the last of training have a storm."""
    weather = np.random.default_rng(2).normal(-1, 1, N)
    weather[N_TRAINING // 120 - 1] = 2
    return weather[np.arange(N) // 120]


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_passing_effect_counts_only_within_the_training_rows(Model, clock):
    X, y, X_later, _ = rows(storms(), clock)
    model, without = Model().fit(X[:5000], y[:5000]), Model().fit(X[:5000][["x"]], y[:5000])
    assert_allclose(model.predict_proba(X_later), without.predict_proba(X_later[["x"]]), atol=0.05)
    within = log_loss(y[5000:], model.predict_proba(X[5000:]))
    assert within < 0.92 * log_loss(y[5000:], without.predict_proba(X[5000:][["x"]]))


def test_a_count_of_days_is_a_clock_if_the_rows_are_in_its_order(Model):
    X, y, X_later, _ = rows(storms(), "running number")
    X, y = X.sort_index(), y[np.argsort(X.index)]
    X, X_later = (part.assign(when=part.index // 24) for part in (X, X_later))
    without = Model().fit(X[["x"]], y).predict_proba(X_later[["x"]])
    assert_allclose(Model().fit(X, y).predict_proba(X_later), without, atol=0.05)


@pytest.mark.parametrize("clock", ["day", "running number"])
@pytest.mark.parametrize("first_risky", [3000, 5400, 5800])
def test_new_accounts_stay_risky(Model, clock, first_risky):
    X, y, X_later, y_later = rows(np.where(np.arange(N) >= first_risky, 0.5, -3), clock)
    assert abs(Model().fit(X, y).predict_proba(X_later)[:, 1].mean() - y_later.mean()) < 0.15


@pytest.mark.parametrize("lag", ["a twelfth", "half", "gradual"])
def test_frauds_that_are_not_yet_reported_are_no_trend(Model, lag):
    X, y, X_later, y_later = rows(-2.5, "time")
    ages = 1 - X.index.to_numpy() / N_TRAINING
    delays = np.random.default_rng(3).exponential(0.15, N_TRAINING)
    y = y & (ages > {"a twelfth": 1 / 12, "half": 0.5, "gradual": delays}[lag])
    without = log_loss(y_later, Model().fit(X[["x"]], y).predict_proba(X_later[["x"]]))
    assert log_loss(y_later, Model().fit(X, y).predict_proba(X_later)) < 1.02 * without


@pytest.mark.parametrize(
    "fall", [np.linspace(-1, -4, N), np.where(np.arange(N) < 3000, -1.5, -3.5)]
)
def test_a_lasting_fall_is_a_trend(Model, fall):
    X, y, X_later, y_later = rows(fall, "time")
    without = log_loss(y_later, Model().fit(X[["x"]], y).predict_proba(X_later[["x"]]))
    assert log_loss(y_later, Model().fit(X, y).predict_proba(X_later)) < 0.9 * without


def test_the_row_numbers_of_a_file_sorted_by_class_are_no_trend(Model):
    X, y, X_later, y_later = rows(0, "running number")
    order = np.argsort(y)
    model = Model().fit(X.iloc[order].assign(when=np.arange(N_TRAINING) + 10**6), y[order])
    best = log_loss(y_later, expit(X_later.x))
    assert log_loss(y_later, model.predict_proba(X_later)) < 1.02 * best


def test_a_saved_compiled_or_exported_model_agrees(Model, tmp_path):
    X, y, X_later, _ = rows(storms(), "running number")
    X = X.assign(when=np.where(X.x > 2, np.inf, X.when))
    model, X = Model().fit(X, y), pd.concat([X[:20], X_later[:20]])
    expected = model.predict_proba(X)
    model.save(tmp_path / "model")
    assert_allclose(minrisk.load(tmp_path / "model").predict_proba(X), expected)
    assert_allclose([model.compile().predict_proba(row) for row in X.to_numpy()], expected)
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database, index=False)
    answers = database.execute(minrisk.export.to_sql(model, "t", dialect="sqlite")).fetchall()
    database.close()
    assert_allclose([row[-1] for row in answers], expected[:, 1])
