"""The compiled passes behind `record`, against NumPy, zlib and Python's integers."""

import datetime as dt
import zlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk._costs.table import CostTable
from minrisk._monitor.batches import Decided, recorded_figures
from minrisk._monitor.clusters import read_buckets

IDS = ["", "é", "客户-7", *("customer-0123456789-abcdefghijklmnop"[:n] for n in range(1, 36))] * 2


def polars_series(values):
    return pytest.importorskip("polars").Series(values)


def arrow_chunks(values):
    return pytest.importorskip("pyarrow").chunked_array([["cut", *values[:5]], values[5:]])[1:]


def arrow_backed(values):
    pytest.importorskip("pyarrow")
    return pd.Series(values, dtype="string[pyarrow]")


TEXT_FORMS = {
    "list": list,
    "objects": lambda values: np.array(values, object),
    "pandas": pd.Series,
    "pandas objects": lambda values: pd.Series(values, dtype=object),
    "pandas strings": lambda values: pd.Series(values, dtype="string[python]"),
    "pandas on Arrow": arrow_backed,
    "categories": lambda values: pd.Series(values, dtype="category"),
    "Polars": polars_series,
    "Arrow": arrow_chunks,
}


@pytest.mark.parametrize("n_rows", [1, 1025, 300_000])
@pytest.mark.parametrize("has_buckets", [False, True])
def test_sums_are_those_of_numpy_on_any_number_of_threads(n_rows, has_buckets):
    rng = np.random.default_rng(n_rows)
    choices, promises = rng.choice(np.arange(3), n_rows), rng.lognormal(0, 2, n_rows) - 1
    promises[5::7] = np.nan
    buckets = rng.integers(0, 67, n_rows, np.int32) if has_buckets else None
    rows = Decided(choices, promises, CostTable(np.arange(2), np.arange(3)), {}, buckets)
    with minrisk.num_threads(1):
        figures = recorded_figures(rows, (-0.5, 19.5))
    with minrisk.num_threads(3):
        np.testing.assert_equal(recorded_figures(rows, (-0.5, 19.5)), figures)

    is_kept = ~np.isnan(promises)
    shares, found = (promises[is_kept].clip(-0.5, 19.5) + 0.5) / 20, figures["promise"].moments
    expected = [shares.sum(), (shares**2).sum(), np.nansum(promises), len(shares)]
    actual = np.ravel([found.top, found.top_squares, found.shown_top, found.bottom])
    assert_allclose(actual, expected, rtol=1e-12)
    assert_array_equal(figures["actions"].moments.top, np.bincount(choices, minlength=3))
    if has_buckets:
        sides = [np.bincount(buckets[is_kept], weights, 67) for weights in (shares, None)]
        assert_allclose(figures["promise"].buckets[:, 0], sides, rtol=1e-12)
        hits = [np.bincount(buckets[choices == action], minlength=67) for action in range(3)]
        assert_array_equal(figures["actions"].buckets[0], hits)


@pytest.mark.parametrize("form", TEXT_FORMS.values(), ids=TEXT_FORMS)
def test_text_has_the_bucket_of_its_checksum_in_every_form(form):
    expected = [zlib.crc32(label.encode()) % 67 for label in IDS]
    assert_array_equal(read_buckets(None, form(IDS), len(IDS)), expected)
    with pytest.raises(ValueError, match=r"missing label \(None or NaN\) in row 9"):
        read_buckets(None, form([*IDS[:9], None]), 10)


def test_unusual_text_and_a_named_column_have_the_same_buckets():
    expected = [zlib.crc32(label.encode()) % 67 for label in IDS]
    X = pd.DataFrame({"customer": IDS})
    for labels in ("customer", np.array(IDS), [label.encode() for label in IDS]):
        assert_array_equal(read_buckets(X, labels, len(IDS)), expected)
    lone_surrogate = np.array(["\ud800"], object)
    assert read_buckets(None, lone_surrogate, 1) == zlib.crc32(b"\xed\xa0\x80") % 67


@pytest.mark.parametrize(
    "labels",
    [
        np.array([-(2**63), -68, -67, -1, 0, 66, 67, 2**63 - 1]),
        np.array([0, 2**63, 2**64 - 1], np.uint64),
        np.arange(-128, 128).astype(np.int8)[::-3],
        np.array([-(2.0**62), -1, -0.0, 200, 2.0**53]),
        np.array([5, -300], ">f4"),
        np.array([True, False]),
    ],
)
def test_a_whole_number_has_the_bucket_of_its_remainder(labels):
    expected = [int(label) % 67 for label in labels]
    assert_array_equal(read_buckets(None, labels, len(labels)), expected)


def test_other_numbers_count_as_their_bits_and_dates_as_their_seconds():
    labels = np.array([0.5, -2.25, 2.0**63, -(2.0**63), np.inf])
    assert_array_equal(read_buckets(None, labels, 5), labels.view(np.int64) % 67)
    assert_array_equal(read_buckets(None, dt.date(1970, 1, 3), 4), [2 * 86_400 % 67] * 4)


@pytest.mark.parametrize("bad", [["a", None, "c"], ["a", "b"], ["a", 2, "c"], [1, np.nan, 3]])
def test_a_batch_with_bad_clusters_changes_nothing(bad):
    X = pd.DataFrame({"p": [0.1, 0.6, 0.9], "customer": ["a", "b", "c"]})
    monitor = minrisk.Monitor(minrisk.Policy({"fraud": "p", "legit": None}).fit(X), X)
    monitor.record(X, 1, clusters="customer")
    before = monitor.report().to_dict()
    with pytest.raises(ValueError, match="clusters"):
        monitor.record(X, 1, clusters=pd.Series(bad))
    np.testing.assert_equal(monitor.report().to_dict(), before)
