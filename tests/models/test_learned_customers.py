"""Repeated customers, merchants and identifiers in the two learned models."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score, log_loss

from minrisk import BoostedBayes, DataWarning, TreeAugmentedBayes
from minrisk._inputs.table import read_table
from minrisk._models.learned.customers import find_customers

both_models = pytest.mark.parametrize("Model", [TreeAugmentedBayes, BoostedBayes])
KINDS = {
    "monthly": {},
    "few customers": {"n_customers": 40, "size": 50},
    "pairs": {"n_customers": 2000, "size": 2},
    "coarse columns": {"n_levels": 5},
    "barely most columns": {"n_steady": 6, "n_varying": 4, "n_levels": 8},
    "few steady columns": {"n_steady": 2, "n_varying": 4},
    "labels that vary": {"n_customers": 150, "size": 40, "quirk": 2},
    "cells that change": {"change": 0.1},
    "a rare class": {"n_customers": 3000, "size": 4, "base": -4.5},
}


def customers(
    n_customers=500, size=8, n_steady=7, n_varying=1, n_levels=0, quirk=0, change=0, base=-1
):
    """Training rows with their classes and owners, and one row each of 5,000 new customers."""
    rng, shape = np.random.default_rng(0), (n_customers + 5000, n_steady)
    traits = rng.integers(n_levels, size=shape) - 2.0 if n_levels else rng.normal(size=shape)
    owners = np.r_[np.arange(n_customers).repeat(size), n_customers : shape[0]]
    chances = expit(base + traits[:, 0] + quirk * rng.normal(size=shape[0]))[owners]
    y = (rng.random(len(owners)) if quirk else rng.random(shape[0])[owners]) < chances
    X = traits[owners]
    X = np.where(rng.random(X.shape) < change, rng.normal(size=X.shape), X)
    X = pd.DataFrame(np.c_[X, rng.normal(size=(len(X), n_varying))]).add_prefix("x")
    return X[:-5000], y[:-5000], owners[:-5000], X[-5000:], y[-5000:]


def found_in(X, y):
    return find_customers(read_table(X), y.astype(np.intp), [False] * X.shape[1])


@pytest.mark.parametrize("kind", KINDS)
def test_customers_are_found(kind):
    X, y, owners, *_ = customers(**KINDS[kind])
    order = np.random.default_rng(1).permutation(len(y))
    assert adjusted_rand_score(owners[order], found_in(X.iloc[order], y[order])) > 0.9


@pytest.mark.parametrize(("n_levels", "n_columns"), [(2, 3), (2, 10), (4, 6), (12, 3), (300, 2)])
@pytest.mark.parametrize("noise", [0, 0.3])
def test_independent_rows_with_coarse_columns_are_no_customers(n_levels, n_columns, noise):
    rng = np.random.default_rng(0)
    X = rng.integers(n_levels, size=(6000, n_columns))
    assert found_in(X, (X.sum(axis=1) % 2 == 1) ^ (rng.random(6000) < noise)) is None


@both_models
@pytest.mark.parametrize("kind", KINDS)
def test_new_customers_do_better_than_the_class_shares(Model, kind):
    X, y, _, X_new, y_new = customers(**KINDS[kind])
    constant = log_loss(y_new, np.full(len(y_new), y.mean()))
    assert log_loss(y_new, Model().fit(X, y).predict_proba(X_new)) < constant


@both_models
@pytest.mark.parametrize("size", [8, np.random.default_rng(1).zipf(1.8, 500).clip(max=1500)])
def test_groups_are_as_good_as_one_row_for_each(Model, size):
    X, y, owners, X_new, y_new = customers(size=size)
    X = X + np.random.default_rng(1).normal(0, 0.01, X.shape)  # so that no two cells agree
    first = np.unique(owners, return_index=True)[1]
    grouped = Model().fit(X, y, groups=[f"c{i}" for i in owners]).predict_proba(X_new)
    single = Model().fit(X.iloc[first], y[first]).predict_proba(X_new)
    assert log_loss(y_new, grouped) < 1.05 * log_loss(y_new, single)


@both_models
def test_a_few_large_groups_keep_what_their_rows_teach(Model):
    rng = np.random.default_rng(0)
    X, hospitals = rng.normal(size=(12_000, 2)), rng.integers(4, size=12_000)
    y = rng.random(12_000) < expit(2 * np.sin(3 * X[:, 0]) + hospitals / 2 - 1)
    losses = [
        log_loss(y[6000:], Model().fit(X[:6000], y[:6000], groups=groups).predict_proba(X[6000:]))
        for groups in (hospitals[:6000], None)
    ]
    assert losses[0] < 1.02 * losses[1]


@both_models
@pytest.mark.parametrize("is_given", [True, False])
def test_a_merchant_keeps_its_signal_and_a_new_one_is_average(Model, is_given):
    rng = np.random.default_rng(0)
    merchants, rates = rng.integers(200, size=15_000), np.where(np.arange(200) < 20, 0.5, 0.005)
    X = pd.DataFrame({"id": [f"m{i}" for i in merchants], "x": rng.normal(size=15_000)})
    X["city"] = rng.integers(5, size=200)[merchants]
    y = rng.random(15_000) < rates[merchants]
    model = Model().fit(X, y, groups=merchants if is_given else None)
    assert abs(model.predict_proba(X)[:, 1] - rates[merchants]).mean() < 0.02
    with pytest.warns(DataWarning, match="not seen"):
        new = model.predict_proba(X.assign(id="new"))[:, 1]
    assert 0.5 < new.mean() / y.mean() < 2


@both_models
@pytest.mark.parametrize("kind", ["distinct", "guests", "no signal", "customers"])
def test_addresses_are_not_stored(Model, kind):
    X, y, owners, *_ = customers(1000, 3) if kind == "customers" else customers(3000, 1)
    emails = np.array([f"user{i}@example.com" for i in owners], object)
    if kind == "no signal":
        emails = emails[owners // 3]
    if kind == "distinct":
        emails[:30] = emails[30:60]
    if kind == "guests":
        emails[np.random.default_rng(1).random(3000) < np.where(y, 0.9, 0.4)] = "guest"
    X = X.assign(email=emails)
    model = Model().fit(X, y)
    assert b"@example.com" not in pickle.dumps(model)
    assert ("email" in model.categories_) == (kind == "guests")
    if kind != "guests":
        row = X.iloc[0].tolist()
        assert_allclose(model.compile().predict_proba(row), model.predict_proba(X[:1])[0])


@both_models
def test_numbers_as_text_are_not_taken_for_identifiers(Model):
    X, y, *_ = customers(300, 1)
    with pytest.raises(ValueError, match="'price' is text, but nearly all of it looks like"):
        Model().fit(X.assign(price=[f"{i},50" for i in range(300)]), y)
