"""Relative weights and repeats in the two learned models."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, cross_val_predict

from minrisk import BoostedBayes, TreeAugmentedBayes

pytestmark = pytest.mark.parametrize("Model", [TreeAugmentedBayes, BoostedBayes])


def rows(n, is_coarse, slope=1.0):
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (n, 4)) if is_coarse else rng.normal(size=(n, 4))
    return X, rng.random(n) < expit(slope * X[:, 0] - 1.4), rng.lognormal(4, 1, n)


@pytest.mark.parametrize("is_coarse", [True, False])
def test_the_scale_of_the_weights_changes_nothing(Model, is_coarse):
    X, y, amounts = rows(800, is_coarse)
    plain = Model().fit(X, y).predict_proba(X)
    for weight in (1000, 1 / len(y)):
        assert_allclose(Model().fit(X, y, np.full(len(y), weight)).predict_proba(X), plain)
    weighted = Model().fit(X, y, amounts)
    assert_allclose(weighted.priors_[1], np.average(y, weights=amounts))
    shares = Model().fit(X, y, amounts / amounts.sum())
    assert_allclose(shares.predict_proba(X), weighted.predict_proba(X))


@pytest.mark.parametrize("is_coarse", [True, False])
@pytest.mark.parametrize("power", [1, 1.5])
def test_skewed_amounts_find_nothing_in_noise(Model, is_coarse, power):
    X, y, amounts = rows(15_000, is_coarse, slope=0)
    proba = Model().fit(X[:5000], y[:5000], amounts[:5000] ** power).predict_proba(X[5000:])
    assert log_loss(y[5000:], proba) < 1.02 * log_loss(y[5000:], np.full(10_000, expit(-1.4)))


def test_weights_undo_a_biased_sample(Model):
    X, y, _ = rows(40_000, True)
    chances = np.where(~y & (X[:, 0] > 0), 0.1, 0.5)
    kept = np.random.default_rng(1).random(len(y)) < chances
    model = Model().fit(X[kept], y[kept], 1 / chances[kept])
    levels = np.arange(-2, 3)
    means = [model.predict_proba(X[X[:, 0] == level])[:, 1].mean() for level in levels]
    assert_allclose(means, expit(levels - 1.4), atol=0.03)  # unweighted, two are off by over 0.25


@pytest.mark.parametrize("is_coarse", [True, False])
@pytest.mark.parametrize("is_weighted", [True, False])
def test_repeats_are_copies(Model, is_coarse, is_weighted):
    X, y, amounts = rows(500, is_coarse)
    repeats = np.random.default_rng(1).integers(4, size=len(y))
    copies = np.arange(len(y)).repeat(repeats)
    counted = Model().fit(X, y, amounts if is_weighted else None, repeats=repeats)
    copied = Model().fit(X[copies], y[copies], amounts[copies] if is_weighted else None)
    assert_allclose(counted.predict_proba(X), copied.predict_proba(X))


@pytest.mark.parametrize("weights", [None, [1, 2, 1, 2]])
def test_a_table_of_large_counts(Model, weights):
    repeats = np.array([7, 9, 3, 1]) * 10**7
    model = Model().fit([["a"], ["b"]] * 2, [0, 0, 1, 1], weights, repeats=repeats)
    assert_allclose(model.predict_proba([["a"], ["b"]])[:, 1], [0.3, 0.1], atol=0.01)


def test_the_order_of_weighted_rows_changes_nothing(Model):
    X, y, amounts = rows(800, True)
    backwards = Model().fit(X[::-1], y[::-1], amounts[::-1])
    assert_allclose(backwards.predict_proba(X), Model().fit(X, y, amounts).predict_proba(X))


@pytest.mark.parametrize("name", ["sample_weight", "repeats", "groups"])
def test_what_does_not_match_the_rows_is_refused(Model, name):
    X, y, _ = rows(50, True)
    values = pd.Series(np.arange(1, 51))
    with pytest.raises(ValueError, match=f"{name} hold the same labels in another order"):
        Model().fit(pd.DataFrame(X), y, **{name: values[::-1]})
    with pytest.raises(ValueError, match=name):
        Model().fit(X, y, **{name: values[1:]})
    with pytest.raises(ValueError, match=name):
        Model().fit(X, y, **{name: 0 * values})


def test_repeats_and_groups_are_routed(Model):
    X, y, _ = rows(300, False)
    given = {"repeats": 1 + np.arange(300) % 3, "groups": np.arange(300) // 5}
    with sklearn.config_context(enable_metadata_routing=True):
        model = Model().set_fit_request(repeats=True, groups=True)
        routed = cross_val_predict(
            model, X, y, cv=GroupKFold(2), params=given, method="predict_proba"
        )
    train, test = next(GroupKFold(2).split(X, y, given["groups"]))
    model = Model().fit(X[train], y[train], **{name: v[train] for name, v in given.items()})
    assert_array_equal(routed[test], model.predict_proba(X[test]))
