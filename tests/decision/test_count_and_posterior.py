import numpy as np
import pandas as pd
import pytest
from awkward import LAYOUTS
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import reference

inf, nan = np.inf, np.nan


def test_a_value_on_an_edge_belongs_to_the_bin_on_its_right():
    counts = minrisk.count(49 * np.arange(10)[:, None], np.zeros(10, int), 49 * np.arange(1, 10))
    assert counts.tolist() == [[[1] * 10]]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, pd.DataFrame])
def test_a_large_table_is_counted_in_bands_of_columns(form):
    rng = np.random.default_rng(0)
    X, y, edges = rng.normal(size=(300, 203)), np.arange(300) % 100, np.linspace(-2, 2, 60)
    X[rng.random(X.shape) < 0.1] = np.nan
    assert_array_equal(minrisk.count(form(X), y, edges), reference.count(X, y, edges))
    X[250, 0] = X[7, 202] = np.inf
    assert_array_equal(minrisk.count(form(X), y, edges), reference.count(X, y, edges))


def test_float32_is_compared_with_the_edge_as_float64():
    X = np.float32([[0.7]])  # a little below 0.7
    assert minrisk.count(X, [0], [0.7]).tolist() == [[[1, 0]]]


def test_float32_weights_add_up_in_float64():
    assert minrisk.count([[0], [0]], [0, 0], [], sample_weight=np.float32([1e8, 1])) == 100000001


@pytest.mark.slow
def test_more_rows_than_an_int32_holds():
    n = 2**31 + 5
    counts = minrisk.count(np.broadcast_to(1.0, (n, 1)), np.broadcast_to(0, n), [0], n_classes=1)
    assert counts.tolist() == [[[0, n]]]


def test_memory_mapped_input(tmp_path):
    np.save(tmp_path / "X.npy", [[0.25, 0.75], [0.5, 0.5]])
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert minrisk.count(X, [0, 0], [0.5]).tolist() == [[[1, 1], [0, 2]]]
    assert minrisk.decide(X).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": [0, -1]}, "y must .* row 1 is -1"),
        ({"y": [0, 2], "n_classes": 2}, "from 0 to 1, but row 1 is 2"),
        ({"y": [0, 0.5]}, "row 1 is 0.5"),
        ({"y": [0, nan]}, "row 1 is nan"),
        ({"y": [0]}, "y has length 1"),
        ({"y": [0, 2_000_000_000]}, "too large"),
        ({"X": [0, 1]}, "X must be 2-D"),
        ({"X": [["a"], ["b"]]}, "column 0 of X must hold numbers"),
        ({"edges": [2, 1]}, "edges must be .* increasing"),
        ({"edges": [1, 1]}, "edges must be .* increasing"),
        ({"edges": [nan]}, "edges must be finite"),
        ({"sample_weight": [1, -1]}, "sample_weight .* row 1"),
        ({"sample_weight": [nan, 1]}, "sample_weight .* row 0"),
    ],
)
def test_count_refuses(change, message):
    with pytest.raises(ValueError, match=message):
        minrisk.count(**{"X": [[0], [1]], "y": [0, 1], "edges": [0.5], **change})


def test_a_log_posterior_near_zero_keeps_its_digits():
    found = minrisk.posterior([[0, -45]], log=True)
    assert_allclose(found, [[-2.862518581e-20, -45]], rtol=2e-10)


def test_a_constant_in_a_row_changes_nothing():
    assert minrisk.posterior([[-1e300, -1e300], [1e15, 1e15]]).tolist() == [[0.5, 0.5]] * 2


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("row", [[-inf, -inf], [nan, 0], [0, nan], [0, inf], [inf, inf]])
def test_posterior_names_a_bad_row(row, log):
    with pytest.raises(ValueError, match="row 70"):
        minrisk.posterior([[0, 0]] * 70 + [row], log=log)


def test_a_prior_of_zero():
    assert minrisk.posterior([[5, 0]], [0, 1]).tolist() == [[0, 1]]
    with pytest.raises(ValueError, match=r"row 0 .* impossible"):
        minrisk.posterior([[0, -inf]], [0, 1])


@pytest.mark.parametrize("priors", [[-0.5, 1.5], [0.9, 0.9], [1], [0.5, 0.25, 0.25], [nan, 1], "x"])
def test_bad_priors(priors):
    with pytest.raises(ValueError, match="priors"):
        minrisk.posterior([[0, 0]], priors)


@pytest.mark.parametrize("layout", ["plain", "fortran", "strided", "unaligned"])
def test_out_is_filled_and_returned(layout):
    out = LAYOUTS[layout](np.zeros((3, 2)))
    assert minrisk.posterior(np.log([[1, 3]] * 3), out=out) is out
    assert_allclose(out, [[0.25, 0.75]] * 3)


def test_out_may_be_the_input_and_survives_a_failure():
    scores = np.zeros((200, 2))
    assert_array_equal(minrisk.posterior(scores, out=scores), 0.5)
    scores[-1] = nan
    before = scores.copy()
    scores[0] = before[0] = 7
    with pytest.raises(ValueError, match="row 199"):
        minrisk.posterior(scores, out=scores)
    assert_array_equal(scores, before)


@pytest.mark.parametrize(
    "out",
    [np.zeros((2, 2)), np.zeros((1, 2), "f4"), [[0, 0]], LAYOUTS["read-only"](np.zeros((1, 2)))],
)
def test_a_bad_out_is_refused(out):
    with pytest.raises((TypeError, ValueError), match="out"):
        minrisk.posterior([[0, 0]], out=out)


def test_no_rows():
    assert minrisk.posterior(np.zeros((0, 3))).shape == (0, 3)
    assert minrisk.decide(np.zeros((0, 3))).shape == (0,)
    assert minrisk.count(np.zeros((0, 1)), [], [1], n_classes=2).tolist() == [[[0, 0]]] * 2
