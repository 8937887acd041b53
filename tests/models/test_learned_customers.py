"""Repeated customers, merchants and identifiers in the two learned models."""

import ipaddress
import pickle
import uuid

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


def payments(n_customers, seed, share=0.8, base=-4):
    """About seven rows each, with two traits that stay. A `share` of a fraudster's are frauds."""
    rng = np.random.default_rng(seed)
    owners = np.arange(n_customers).repeat(rng.geometric(0.15, n_customers))
    income, age = rng.normal(size=n_customers), rng.integers(18, 80, n_customers)
    is_fraudster = rng.random(n_customers) < expit(base + income)
    X = pd.DataFrame(rng.normal(size=(len(owners), 5))).add_prefix("x")
    X = X.assign(income=income[owners], age=age[owners], id=[f"c{seed}-{i}" for i in owners])
    return X, is_fraudster[owners] & (rng.random(len(owners)) < share)


@both_models
@pytest.mark.filterwarnings("ignore:.*not seen in training")
@pytest.mark.parametrize("share", [0.5, 0.8])
@pytest.mark.parametrize("sign", ["id", "income", "two coarse traits"])
def test_few_steady_columns_give_away_customers_whose_labels_vary(Model, share, sign):
    def shown(X):
        X = X if sign == "income" else X.round({"income": 1})
        return X if sign == "id" else X.drop(columns="id")

    (X, y), (X_new, y_new) = payments(1500, 1, share, -3.5), payments(3000, 2, share, -3.5)
    proba = Model().fit(shown(X), y).predict_proba(shown(X_new))[:, 1]
    assert log_loss(y_new, proba) < log_loss(y_new, np.full(len(y_new), y.mean()))
    assert 0.75 < proba.mean() / y.mean() < 1.33


@both_models
@pytest.mark.parametrize(
    ("size", "others"),
    [(2, ""), (3, "sorted"), (3, "guest"), (3, None), (3, "wide"), (10, ""), (30, "")],
)
def test_ids_with_one_label_each_are_not_stored(Model, size, others):
    rng, n_customers = np.random.default_rng(0), 1000 if size < 10 else 300
    is_fraudster = rng.random(n_customers) < 0.1
    ids = np.array([f"customer{i}" for i in range(n_customers)], object)
    if others == "sorted":
        is_fraudster.sort()
    if others in ("guest", None):
        ids[rng.random(n_customers) < np.where(is_fraudster, 0.7, 0.3)] = others
    y = is_fraudster.repeat(size)
    X = pd.DataFrame(rng.normal(size=(len(y), 100 if others == "wide" else 1))).add_prefix("x")
    model = Model().fit(X.assign(who=ids.repeat(size)), y)
    assert b"customer1" not in pickle.dumps(model)
    assert ("who" in model.categories_) == (others == "guest")


@both_models
@pytest.mark.parametrize(
    ("n_customers", "size", "share"), [(1000, 3, 1), (50, 60, 1), (500, 8, 0.5)]
)
def test_addresses_are_stored_only_if_kinds_names_them(Model, n_customers, size, share):
    rng, owners = np.random.default_rng(0), np.arange(n_customers).repeat(size)
    y = (rng.random(n_customers) < 0.2)[owners] & (rng.random(len(owners)) < share)
    X = pd.DataFrame({"email": [f"u{i}@example.com" for i in owners], "x": rng.random(len(y))})
    assert b"@example.com" not in pickle.dumps(Model().fit(X, y))
    named = Model(kinds={"email": "categorical"}).fit(X, y)
    assert named.predict_proba(X[y])[:, 1].mean() > 2 * y.mean()


@both_models
@pytest.mark.parametrize("n_rows", [4000, 12_000])
def test_merchants_of_few_rows_stay_useful(Model, n_rows):
    rng = np.random.default_rng(0)
    merchants = rng.integers(400, size=2 * n_rows)
    rates = np.where(merchants < 40, 0.5, 0.005)
    y = rng.random(2 * n_rows) < rates
    X = pd.DataFrame({"merchant": [f"m{i}" for i in merchants], "x": rng.normal(size=len(y))})
    proba = Model().fit(X[:n_rows], y[:n_rows]).predict_proba(X[n_rows:])
    assert log_loss(y[n_rows:], proba) < 1.3 * log_loss(y[n_rows:], rates[n_rows:])


def test_prices_that_frauds_favour_are_no_customers():
    rng = np.random.default_rng(0)
    prices, y = rng.lognormal(3, 1, 30_000).round(2), rng.random(30_000) < 0.03
    is_test = y & (rng.random(30_000) < 0.5)
    prices[is_test] = rng.choice([0.99, 4.99, 9.99, 19.99, 49.99], is_test.sum())
    assert found_in(prices[:, None], y) is None


@both_models
@pytest.mark.parametrize(
    "id_of",
    [
        lambda i: f"10.{i % 7}.{i // 250}.{i % 250}",
        lambda i: f"192.168.{100 + i // 100}.{100 + i % 100}",
        lambda i: uuid.UUID(int=i) if i else None,
        ipaddress.ip_address,
    ],
)
def test_ip_addresses_and_uuids_are_identifiers(Model, id_of):
    X, y, *_ = customers(300, 1)
    with_ids = X.assign(who=[id_of(i) for i in range(300)])
    model = Model().fit(with_ids, y)
    assert not model.categories_
    assert_allclose(model.predict_proba(with_ids), Model().fit(X, y).predict_proba(X), atol=0.1)
