"""Binning, categories and counting in NaiveBayes and HistogramBayes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from awkward import rngs
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.naive_bayes import CategoricalNB

import minrisk
from minrisk import DataWarning, HistogramBayes, NaiveBayes

nan = np.nan
both = pytest.mark.parametrize("cls", [NaiveBayes, HistogramBayes])


def column(values):
    return np.array(values)[:, None]


def bin_counts(values, weights=None, **params):
    model = NaiveBayes(**params).fit(column(values), np.zeros(len(values), int), weights)
    return model.counts_[0][0].tolist()


@pytest.mark.parametrize(
    ("values", "bins", "expected"),
    [
        ([0] * 9 + [7], 4, [9, 1]),
        ([1e-9, 2e-9, 3e-9, 4e-9], 2, [2, 2]),
        ([1, np.nextafter(1, 2)], 2, [1, 1]),
        ([-1.7e308, 1.7e308], 2, [1, 1]),
        ([1, 2, 3, *[9] * 20], 2, [3, 20]),
        (range(12), 4, [3, 3, 3, 3]),
        ([5, 5, nan], 4, [2]),
    ],
)
def test_quantile_bins(values, bins, expected):
    assert bin_counts(values, bins=bins) == expected


def test_uniform_bins_ignore_absent_rows():
    assert bin_counts([0, 1, 2, 10, 99], [1, 1, 1, 1, 0], bins=5, strategy="uniform") == [
        2,
        1,
        0,
        0,
        1,
    ]


def test_a_rare_value_gets_its_bin_although_edges_come_from_a_sample():
    values = np.zeros(400_000)
    values[[17, 300_001, 300_002]] = 7, -1, 3
    assert bin_counts(values, bins=4) == [1, 399_997, 1, 1]


def test_sampled_edges_are_repeatable_and_near_the_quantiles():
    values = np.tile(np.arange(10.0), 30_000) + np.random.default_rng(0).random(300_000)
    assert bin_counts(values, bins=7) == bin_counts(values, bins=7)
    assert_allclose(bin_counts(values, bins=7), 300_000 / 7, rtol=0.05)


def test_auto_bins_grow_with_weight_and_shrink_with_joint_columns():
    X, y = np.random.default_rng(0).random((1000, 3)), np.arange(1000) % 2
    assert NaiveBayes().fit(X, y).counts_[0].shape == (2, 10)
    assert NaiveBayes().fit(X, y, np.full(1000, 8)).counts_[0].shape == (2, 20)
    assert HistogramBayes().fit(X, y).counts_.shape == (2, 4, 4, 4)


@both
@pytest.mark.parametrize("code", [1, 1000, 2_000_000_000, -7, 2.5, 2**62 + 1, "b"])
def test_categories_are_labels_whatever_their_codes(cls, code):
    first = "a" if code == "b" else 2**62 if code == 2**62 + 1 else 0
    model = cls(kinds="categorical", alpha=1).fit(column([first] * 3 + [code]), [0, 0, 0, 1])
    assert_allclose(model.predict_proba([[code]])[0, 1], 10 / 19)
    assert set(model.categories_[0].tolist()) == {first, code}


@given(rngs)
def test_categorical_columns_agree_with_scikit_learn(rng):
    X, y = (
        np.vstack([np.tile(np.arange(4)[:, None], 5), rng.integers(0, 4, (60, 5))]),
        np.arange(64) % 3,
    )
    weights = rng.random(64)
    ours = NaiveBayes(kinds="categorical", alpha=0.3).fit(X, y, weights)
    theirs = CategoricalNB(alpha=0.3).fit(X, y, weights)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-12)


@pytest.mark.parametrize(
    "model",
    [
        NaiveBayes(bins=4),
        NaiveBayes(kinds="gaussian"),
        HistogramBayes(bins=4),
        minrisk.LDA(),
        minrisk.QDA(),
        minrisk.MultinomialBayes(),
    ],
    ids=repr,
)
def test_many_classes_need_no_rows_by_classes_temporary(model):
    X, y = np.random.default_rng(0).random((100_000, 2)), np.arange(100_000) % 5000
    tracemalloc.start()
    model.fit(X, y).predict(X[:20_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6


@both
def test_a_row_impossible_under_every_class(cls):
    model = cls(alpha=0).fit([[0, 0], [1, 1]], [0, 1])
    for method in (model.predict, model.predict_proba, model.predict_log_proba, model.predict_risk):
        with pytest.raises(ValueError, match="row 1 of X is impossible"):
            method([[0, 0], [0, 1]])
    assert model.predict_joint_log_proba([[0, 1]]).tolist() == [[-np.inf, -np.inf]]


def test_only_the_joint_table_learns_xor():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 1, 1, 0] * 5
    assert HistogramBayes().fit(X, y).score(X, y) == 1
    assert NaiveBayes().fit(X, y).score(X, y) == 0.5


def test_a_table_that_is_too_large_is_refused():
    X = np.random.default_rng(0).random((100, 40))
    with pytest.raises(ValueError, match=r"too large: 20,000,000,000,000.* 40 columns"):
        HistogramBayes(bins=10).fit(X, np.arange(100) % 2)
    with pytest.raises(ValueError, match="too large"):
        NaiveBayes(bins=10**9, strategy="uniform").fit(X, np.arange(100) % 2)


def test_the_joint_table_sums_a_missing_cell_out():
    counts = np.arange(1.0, 25).reshape(2, 3, 4)
    model = HistogramBayes.from_counts(counts, bins={0: [1, 2], 1: [1, 2, 3]})
    joint = np.array([counts[:, 1].sum(1), counts[:, :, 3].sum(1), counts.sum((1, 2))]) / 300
    assert_allclose(np.exp(model.predict_joint_log_proba([[1, nan], [nan, 5], [nan, nan]])), joint)


def test_the_joint_table_skips_incomplete_training_rows():
    X, y = [[0, 0], [1, 1], [0, 1], [9, nan]], [0, 1, 1, 0]
    with pytest.warns(DataWarning, match=r"1 rows with a missing cell in the columns \[1\]"):
        model = HistogramBayes().fit(X, y)
    assert model.counts_.tolist() == [[[1, 0], [0, 0]], [[0, 1], [0, 1]]]
    with pytest.raises(ValueError, match="no row of X is usable"):
        HistogramBayes().fit([[0, nan], [nan, 1]], [0, 1])


@both
def test_a_column_with_no_values_and_a_row_with_none(cls):
    model = cls(alpha=1).fit([[0, nan], [1, nan], [1, nan]], [0, 1, 1])
    expected = [[8 / 14, 6 / 14], [8 / 14, 6 / 14], [1 / 3, 2 / 3]]
    assert_allclose(model.predict_proba([[0, 5], [0, nan], [nan, nan]]), expected)


def test_mixed_kinds_multiply():
    X = [[0, "a", 0], [1, "a", 0], [2, "b", 5], [3, "b", 5], [5, "b", 5], [7, None, 0]]
    model = NaiveBayes(kinds={0: "gaussian"}, bins=[1], alpha=1).fit(X, [0, 0, 0, 1, 1, 1])
    odds = 0.544264 / 0.455736 * (3 / 5) / (1 / 4) * (3 / 5) / (2 / 5)
    assert_allclose(model.predict_proba([[2.5, "a", 0]])[0, 0], odds / (1 + odds), atol=1e-6)


@both
def test_unseen_categories_warn_once_and_carry_no_evidence(cls):
    model = cls(kinds="categorical").fit([[1, "a"], [2, "b"], [2, "b"]], [0, 1, 1])
    with pytest.warns(DataWarning, match=r"(?s)column 1 .*'c'.*column 0 .*\[3\]") as caught:
        assert_allclose(model.predict_proba([[3, "c"]] * 100), [[1 / 3, 2 / 3]] * 100)
    assert len(caught) == 1 and caught[0].filename == __file__


@both
def test_edges_in_other_units_warn(cls):
    with pytest.warns(DataWarning, match="all rows of column 0 in one bin"):
        cls(bins=[1200, 1600]).fit([[1.1], [1.7]], [0, 1])


@both
def test_a_small_first_batch_asks_for_edges(cls):
    with pytest.warns(DataWarning, match="bins="):
        model = cls().partial_fit([[0], [1]], [0, 1])
    assert model.partial_fit([[10], [20]], [0, 1]).bin_edges_[0].tolist() == [0.5]


@both
def test_merge_refuses_other_edges(cls):
    first = cls(alpha=1).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="other bin edges"):
        first.merge(cls().fit([[0], [2]], [0, 1]))
    merged = first.merge(cls(bins=first.bin_edges_).fit([[0], [2]], [0, 1]))
    assert_allclose(merged.predict_proba([[0]]), [[0.75, 0.25]])


def test_a_column_may_get_its_type_and_categories_in_later_batches():
    model = NaiveBayes().partial_fit([[None, "x"]], ["b"])
    model.partial_fit([["q", "y"]], ["a"]).partial_fit([["p", None]], ["b"])
    assert_array_equal(model.categories_[0], ["p", "q"])
    assert [counts.tolist() for counts in model.counts_.values()] == [[[0, 1], [1, 0]]] * 2


@both
def test_labelled_priors_are_matched_by_label(cls):
    model = cls(priors=pd.Series({"well": 0.9, "ill": 0.1})).fit([[0], [1]], ["well", "ill"])
    assert dict(zip(model.classes_, model.priors_, strict=True)) == {"ill": 0.1, "well": 0.9}


@both
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": nan}, "alpha"),
        ({"bins": 0}, "bins"),
        ({"bins": 2.5}, "bins"),
        ({"bins": "sqrt"}, "bins"),
        ({"bins": [2, 1]}, "bins"),
        ({"bins": {3: 2}}, "bins names the column 3"),
        ({"bins": {1: 2}}, "bins names column 1, which is categorical"),
        ({"kinds": "normal"}, "kinds"),
        ({"kinds": {"age": "histogram"}}, "kinds names the column 'age'"),
        ({"kinds": "histogram"}, "column 1 of X must hold numbers"),
        ({"strategy": "kmeans"}, "strategy"),
    ],
)
def test_bad_settings(cls, params, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cls(**params).fit([[0, "a"], [1, "b"]], [0, 1])


@pytest.mark.parametrize(
    ("counts", "bins", "message"),
    [
        ([[1, 2], [3, 4]], [0, 1, 2], "one more bin than edges"),
        ([[1, -2], [3, 4]], [0], "non-negative"),
        ([[0, 0], [0, 0]], [0], "total above 0"),
        ([[1, 2], [3, 4]], {0: [0], 1: [0]}, "bins has 2 columns"),
    ],
)
def test_from_counts_refuses(counts, bins, message):
    with pytest.raises(ValueError, match=message):
        HistogramBayes.from_counts(counts, bins=bins)


def test_labels_and_columns_share_one_warning():
    with pytest.warns(DataWarning, match=r"(?s)'Yes'.*'Red'") as caught:
        NaiveBayes().fit([["red"], ["Red"]], ["yes", "Yes"])
    assert len(caught) == 1


@pytest.mark.parametrize("cls", [NaiveBayes, HistogramBayes, minrisk.MultinomialBayes])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_weights_that_sum_to_one_are_refused(cls, method):
    X, y = np.arange(800).reshape(400, 2) % 3, np.arange(400) % 2
    with pytest.raises(ValueError, match=r"400 rows count as only 1,.* Scale sample_weight"):
        getattr(cls(), method)(X, y, sample_weight=np.full(400, 1 / 400))
    unsmoothed = cls(alpha=0) if cls is minrisk.MultinomialBayes else cls(alpha=0, bins=3)
    expected = unsmoothed.fit(X, y).predict_proba(X)
    assert_allclose(unsmoothed.fit(X, y, np.full(400, 1 / 400)).predict_proba(X), expected)


@both
def test_a_constant_first_batch_warns(cls):
    with pytest.warns(DataWarning, match="column 0 is constant in the first batch"):
        cls().partial_fit(np.zeros((2000, 1)), np.arange(2000) % 2)


def test_a_list_of_rows_keeps_its_masks_and_names():
    model = NaiveBayes().fit(pd.DataFrame({"a": [0, 1], "b": [0, 1]}), [0, 1])
    assert_allclose(model.predict_proba([np.ma.array([1.0, 1], mask=True)]), 0.5)
    with pytest.raises(ValueError, match="same order"):
        model.predict([pd.Series({"b": 0, "a": 1})])


def test_sampled_rows_do_not_overflow_where_numpy_counts_in_int32(monkeypatch):
    arange = np.arange
    X = arange(100_001.0)[:, None]
    monkeypatch.setattr(np, "arange", lambda *a, dtype=np.int32: arange(*a, dtype=dtype))
    model = minrisk.NaiveBayes(bins=2).fit(X, X[:, 0] > 5)
    assert model.bin_edges_[0] == pytest.approx([50_000], abs=5)
