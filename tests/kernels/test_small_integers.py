"""Bytes and 16-bit values are looked up, not searched for. The same values as floats must agree."""

import numpy as np
import pytest
from awkward import layouts, rngs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import minrisk
from minrisk import Cost, DataWarning, HistogramBayes, reference
from minrisk._kernels import statistics
from minrisk._kernels.types import KernelFault
from minrisk._rules import run

pytestmark = pytest.mark.usefixtures("loops")
small_integers = st.sampled_from(["u1", "u1", "u1", "i1", "u2", "i2"])


def pixels(rng, dtype, d):
    """Rows that are enough for the short cuts, and edges on and between their values."""
    limits = np.iinfo(dtype)
    n = 11_003 if limits.bits == 8 else 132_003
    X = rng.integers(limits.min, limits.max, (n, d), dtype, endpoint=True)
    edges = np.unique(rng.integers(2 * limits.min, 2 * limits.max + 3, 6) / 2)
    return X, edges


@settings(max_examples=25)
@given(rngs, small_integers, st.sampled_from([1, 3, 3, 4]), layouts, st.sampled_from([1, 3]))
def test_joint_counts(rng, dtype, d, layout, n_threads):
    X, edges = pixels(rng, dtype, d)
    y = rng.integers(0, 3, len(X)).astype(rng.choice(["u1", "i4", "i8"]))
    weights = rng.choice([0, 0.25, 3], len(X)) if rng.random() < 0.5 else None
    expected = np.zeros((3, *[len(edges) + 1] * d))
    cells = np.searchsorted(edges, X.T, "right")
    np.add.at(expected, (y, *cells), 1 if weights is None else weights)
    with minrisk.num_threads(n_threads):
        model = HistogramBayes(bins=edges).fit(layout(X), y, sample_weight=weights)
    assert_array_equal(model.counts_, expected)


@settings(max_examples=25)
@given(rngs, small_integers, st.sampled_from([1, 3, 3]), layouts, st.sampled_from([1, 3]))
def test_each_cell_is_answered_once(rng, dtype, d, layout, n_threads):
    X, edges = pixels(rng, dtype, d)
    labels = np.array([[0, 1], [False, True], ["no", "maybe", "yes"]][rng.integers(3)])
    cost = [None, Cost.zero_one().with_action("ask", 0.4)][rng.integers(2)]
    y = labels[np.arange(300) % len(labels)]  # so few rows leave many cells tied
    model = HistogramBayes(bins=edges, cost=cost, alpha=1).fit(X[:300], y)
    with minrisk.num_threads(n_threads):
        for method in (model.predict, model.predict_proba, model.predict_risk):
            assert_array_equal(method(layout(X)), method(X.astype("f8")), strict=True)


def test_the_short_cut_is_taken(monkeypatch):
    X, edges = pixels(np.random.default_rng(0), "u1", 3)
    model, answers, short_cut = (
        HistogramBayes(bins=edges).fit(X, X[:, 0] > 99),
        [],
        run.answer_by_cell,
    )

    def spy(*arguments):
        answers.append(short_cut(*arguments))
        return answers[-1]

    monkeypatch.setattr(run, "answer_by_cell", spy)
    assert model.predict(X) is answers[0]


def test_an_unseen_category_is_averaged_out_with_a_warning():
    X = np.random.default_rng(0).integers(0, 5, (20_000, 3), np.uint8)
    model = HistogramBayes(kinds="categorical").fit(X, X.sum(axis=1) % 2)
    assert model.counts_.shape == (2, 5, 5, 5) and model.counts_.sum() == len(X)
    X[12_345, 1] = 9
    with pytest.warns(DataWarning, match=r"column 1 .* \[9"):
        assert_array_equal(model.predict_proba(X), model.predict_proba(X.astype("f8")))


def test_kept_decisions_do_not_outlive_their_cost_or_priors():
    X = np.zeros((20_000, 1), np.uint8)
    model = minrisk.HistogramBayes.from_counts([[3, 1], [1, 3]], bins=[1])
    assert not model.predict(X).any()  # class 1 has a probability of 1/4
    assert model.predict(X, cost=[[0, 1], [5, 0]]).all()
    assert model.replace(priors=[0.1, 0.9]).predict(X).all()
    assert not model.predict(X).any()
    assert model.set_params(cost=[[0, 1], [5, 0]]).predict(X).all()


def test_an_impossible_cell_is_an_error_only_for_its_rows():
    model = HistogramBayes.from_counts([[3, 0, 1], [1, 0, 3]], bins=[10, 20])
    X = np.tile(np.uint8([[5], [25]]), (10_000, 1))
    assert_array_equal(model.predict(X), np.tile([0, 1], 10_000))
    X[777] = 15
    with pytest.raises(ValueError, match=r"row 777\b"):
        model.predict(X)


@given(rngs, st.sampled_from([47, 100, 5001]), st.sampled_from([1, 3, 9, 17]), layouts)
def test_bytes_in_bins(rng, n, d, layout):
    X, y = rng.integers(0, 256, (n, d), np.uint8), rng.integers(0, 3, n)
    edges = np.unique(rng.integers(rng.choice([-9, 0]), 514, rng.integers(1, 40)) / 2)
    expected = reference.count(X, y, edges, n_classes=3)
    assert_array_equal(minrisk.count(layout(X), y, list(edges), n_classes=3), expected)
    codes, _ = statistics.encode(layout(X), [(j, edges, False) for j in range(d)])
    assert_array_equal(codes, np.searchsorted(edges, X.T, "right"))


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8"])
@pytest.mark.parametrize("n_classes", [1, 2, 8, 33])
def test_classes_are_counted_and_checked(loops, dtype, n_classes):
    y = np.random.default_rng(0).integers(0, n_classes, 5001).astype(dtype)
    assert_array_equal(statistics.class_weights(loops.Labels(y, None, n_classes)), np.bincount(y))
    X = np.zeros((len(y), 3), np.uint8)
    codings = [(j, np.array([9.0]), False) for j in range(3)]
    for bad in (n_classes, np.iinfo(dtype).max, np.iinfo(dtype).min or 128):
        y[500] = bad
        labels = loops.Labels(y, None, n_classes)
        with pytest.raises(KernelFault):
            statistics.class_weights(labels)
        with pytest.raises(KernelFault):
            statistics.count_cells(X, labels, codings, [(0, 1, 2)], joint=True)


def test_few_rows_are_counted_straight_into_many_cells(loops):
    rng = np.random.default_rng(0)
    X, y, edges = rng.normal(size=(500, 4)), rng.integers(0, 3000, 500), np.arange(-2, 3)
    X[::7, 1], X[3] = np.nan, [-np.inf, np.inf, -2, 2]
    expected = reference.count(X, y, edges, n_classes=3000)
    assert_array_equal(loops.count_small(X, y, edges, 3000, None), expected, strict=True)
    for change, message in [
        ({"y": np.where(np.arange(500) == 499, -1, y)}, "row 499 is -1"),
        ({"n_classes": 10}, "from 0 to 9"),
        ({"edges": np.array([1.0, 1])}, "increasing"),
        ({"edges": np.array([np.nan])}, "finite"),
        ({"sample_weight": np.full(500, -1)}, "non-negative"),
        ({"sample_weight": np.ones(499)}, "length 499"),
    ]:
        with pytest.raises(ValueError, match=message):
            minrisk.count(**{"X": X, "y": y, "edges": edges, **change})
