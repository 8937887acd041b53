"""Input that would give a wrong model is refused, and input with one meaning is not."""

import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import minrisk
import minrisk.dask
from minrisk import LDA, QDA, DataWarning, HistogramBayes, NaiveBayes

both = pytest.mark.parametrize("cls", [NaiveBayes, HistogramBayes])
Y = np.arange(1200) % 2
EMAILS = [f"user{i}@example.com" for i in range(1200)]


def in_memory(model, X):
    return model.fit(X, Y)


def in_batches(model, X):
    for start in range(0, 1200, 300):
        model.partial_fit(X[start : start + 300], Y[start : start + 300])
    return model


def with_dask(model, X):
    lazy = dd.from_pandas(X.assign(y=Y), npartitions=3)
    return minrisk.dask.fit(model, lazy[list(X.columns)], lazy["y"])


every_way = pytest.mark.parametrize("fit", [in_memory, in_batches, with_dask])


@both
@every_way
@pytest.mark.parametrize(
    "cells",
    [EMAILS, pd.Categorical(EMAILS), [c if i % 3 else "guest" for i, c in enumerate(EMAILS)]],
    ids=["text", "categorical", "a third are guests"],
)
def test_identifiers_are_refused_unless_kinds_names_them(cls, fit, cells):
    X = pd.DataFrame({"email": cells})
    with pytest.raises(ValueError, match=r"'email' .* identifier.*kinds=\{'email': 'categorical'"):
        fit(cls(), X)
    assert len(fit(cls(kinds={"email": "categorical"}), X).categories_["email"]) > 800


def test_identifiers_are_found_among_missing_cells_and_weights():
    X = pd.DataFrame({"email": [c if i % 4 == 0 else None for i, c in enumerate(EMAILS)]})
    for weights in (None, np.full(1200, 50)):
        with pytest.raises(ValueError, match="identifier"):
            NaiveBayes().fit(X, Y, weights)


def test_many_categories_are_no_identifier_in_a_small_first_batch():
    shops = np.random.default_rng(0).choice(EMAILS[:300], (1200, 1))
    stream = NaiveBayes()
    for rows in np.split(np.arange(1200), 40):
        stream.partial_fit(shops[rows], Y[rows])
    assert_array_equal(stream.counts_[0], NaiveBayes().fit(shops, Y).counts_[0])


@every_way
def test_codes_as_text_need_a_categorical_type(fit):
    X = pd.DataFrame({"code": ["31", "42", "53"] * 400})
    with pytest.raises(ValueError, match=r"looks like numbers.*kinds="):
        fit(NaiveBayes(), X)
    model = fit(NaiveBayes(), X.astype("category"))
    with pytest.warns(DataWarning, match=r"not seen in training.*\['311'\]$"):
        model.predict([["311"]])


@pytest.mark.parametrize("cls", [NaiveBayes, minrisk.TreeAugmentedBayes, minrisk.BoostedBayes])
def test_every_table_model_refuses_numbers_as_text(cls):
    X = pl.DataFrame({"amount": [f"{i},50" for i in range(40)] * 30})
    with pytest.raises(ValueError, match="looks like numbers"):
        cls().fit(X, Y)
    assert len(cls().fit(X.cast(pl.Categorical), Y).classes_) == 2


def test_a_stream_that_began_with_categorical_codes_goes_on_after_loading(tmp_path):
    NaiveBayes().fit(pd.DataFrame({"code": pd.Categorical(["1", "2"])}), [0, 1]).save(
        tmp_path / "m"
    )
    model = minrisk.load(tmp_path / "m").partial_fit(pd.DataFrame({"code": ["3"]}), [0])
    assert model.categories_["code"].tolist() == ["1", "2", "3"]


@pytest.mark.parametrize("word", ["NA", "n/a", "NULL", "?", "", "#DIV/0!"])
def test_a_word_for_a_missing_cell_stays_a_category_with_a_warning(word):
    with pytest.warns(DataWarning, match="which is not a missing cell"):
        assert word in NaiveBayes().fit([["red"], [word]], [0, 1]).categories_[0]


@pytest.mark.parametrize("blank", ["", "  "])
def test_a_blank_label_is_refused(blank):
    with pytest.raises(ValueError, match="y has the blank label"):
        LDA().fit([[0], [1], [2]], ["ill", "well", blank])


@both
@every_way
@pytest.mark.parametrize("bins", [(8, 16, 32), [8, 8, 8], np.array([4, 5, 6])])
def test_a_number_of_bins_for_each_column_needs_a_dict(cls, fit, bins):
    X = pd.DataFrame(np.random.default_rng(0).uniform(0, 64, (1200, 3)), columns=list("rgb"))
    with pytest.raises(ValueError, match="make bins a dict"):
        fit(cls(bins=bins), X)
    assert fit(cls(bins=(8.0, 16.0, 32.0)), X).bin_edges_["b"].tolist() == [8, 16, 32]
    assert fit(cls(bins=(8, 16)), X).bin_edges_["b"].tolist() == [8, 16]


@every_way
def test_edges_without_a_zone_for_times_that_have_one(fit):
    times = pd.date_range("2024-01-01", periods=1200, freq="h", tz="Asia/Tokyo")
    X = pd.DataFrame({"at": times, "x": Y})
    with pytest.raises(ValueError, match="the edges in bins have none"):
        fit(NaiveBayes(bins={"at": [pd.Timestamp("2024-01-05")]}), X)


@every_way
@pytest.mark.parametrize("dtype", ["int64", "uint64", "Int64"])
@pytest.mark.parametrize(
    "model", [NaiveBayes(), NaiveBayes(kinds="gaussian"), HistogramBayes(), LDA(), QDA()], ids=repr
)
def test_integers_that_float64_cannot_tell_apart(model, dtype, fit):
    with pytest.raises(ValueError, match=r"column 'n' of X has integers beyond 2\*\*53"):
        fit(model, pd.DataFrame({"n": 2**60 + 10 * Y}, dtype=dtype))


def test_large_integers_that_lie_far_apart_are_binned():
    nanoseconds = 1_700_000_000 * 10**9 + np.arange(1200)[:, None] * (10**9 + 1)
    later = np.arange(1200) >= 600
    assert NaiveBayes(bins=2).fit(nanoseconds, later).score(nanoseconds, later) == 1


def test_tiny_weights_are_refused_in_small_batches_too():
    model, weights = NaiveBayes(kinds="categorical"), np.full(10, 1 / 1200)
    model.partial_fit(Y[:10, None], Y[:10], sample_weight=weights)
    with pytest.raises(ValueError, match="smoothing swamps them"):
        model.partial_fit(Y[:10, None], Y[:10], sample_weight=weights)


def stream(model, first, later, size):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*constant in the first batch")
        model.partial_fit(first[:, None], np.arange(len(first)) % 2)
    for start in range(0, len(later), size):
        batch = later[start : start + size, None]
        model.partial_fit(batch, np.arange(len(batch)) % 2)
    return model


NORMAL = np.random.default_rng(0).normal(size=600)


@both
@pytest.mark.parametrize("size", [1, 600])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        (np.zeros(600), NORMAL),
        (np.append(np.zeros(599), 50), NORMAL),
        (NORMAL, NORMAL + 10),
        (NORMAL / 1000, NORMAL),
        (np.arange(600) // 3, 200 + np.arange(600) // 3),
    ],
    ids=["constant", "nearly constant", "shifted", "other units", "sorted"],
)
def test_edges_that_later_rows_outgrow_are_refused(cls, first, later, size):
    with pytest.raises(ValueError, match=r"came from the first batch.*bins="):
        stream(cls(), first, later, size)


@both
@pytest.mark.parametrize("size", [7, 600])
@pytest.mark.parametrize(
    ("first", "later"),
    [
        (np.arange(600), np.arange(600, 1200)),
        (np.arange(600).astype("M8[D]"), np.arange(600, 1200).astype("M8[D]")),
        (np.zeros(600), 1.0 * (NORMAL > 0)),
        (NORMAL.clip(1.7), NORMAL[::-1].clip(1.7)),
    ],
    ids=["running number", "dates", "flag", "mostly one value"],
)
def test_other_streams_go_on(cls, first, later, size):
    counts = stream(cls(), first, later, size).counts_
    assert (counts[0] if cls is NaiveBayes else counts).sum() == 1200


def test_a_plain_rule_is_refused_if_the_categories_were_given_in_another_order(tmp_path):
    counts = {"ill": [90, 10], "well": [20, 80]}
    model = HistogramBayes.from_counts(counts, categories=["positive", "negative"])
    model.save(tmp_path / "model")
    for same in (model, minrisk.load(tmp_path / "model"), model.merge(model)):
        with pytest.raises(ValueError, match="rule is a plain array"):
            same.risk_of(["ill", "well"])
        labelled = pd.Series({"positive": "ill", "negative": "well"})
        assert same.risk_of(labelled).value == pytest.approx(0.15)
    model.fit([["negative"], ["positive"]], ["well", "ill"])
    assert model.risk_of(["well", "ill"]).value == 0


@pytest.mark.parametrize("plain", [{"priors": [0.9, 0.1]}, {"cost": [[0, 1], [5, 0]]}], ids=str)
def test_plain_arrays_are_refused_beside_unsorted_classes(plain):
    X, y = [[0], [1], [2], [3]], ["ill", "ill", "well", "well"]
    for model in (LDA(**plain), LDA(**plain).fit(X, y)):
        with pytest.raises(ValueError, match="classes="):
            model.partial_fit(X, y, classes=["well", "ill"])
