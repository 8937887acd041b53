"""An infinity falls in an outer bin, and a fraction is one category in float32 and float64."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import BoostedBayes, HistogramBayes, NaiveBayes, TreeAugmentedBayes, reference
from minrisk._kernels import statistics

MODELS = [NaiveBayes, HistogramBayes, TreeAugmentedBayes, BoostedBayes]
SHARES = np.array([0.1, 0.9, 0.3])
LABELS = (np.arange(300)[:, None] % 10 < 10 * SHARES).ravel().astype(int)


def check_every_path(model, values, expected):
    X, predictor = values[:, None], model.compile()
    proba = model.predict_proba(X)
    assert_allclose(proba[:, 1], expected, 0, 0.03)
    assert_allclose([predictor.predict_proba(row) for row in X], proba)
    assert_allclose([predictor.predict_proba(list(row)) for row in X], proba)
    rows = X.astype(float)
    codes = [predictor.c_function(predictor.c_context, row.ctypes.data, 1) for row in rows]
    assert codes == (np.array(expected) > 0.5).tolist()


@pytest.mark.parametrize("cls", MODELS)
@pytest.mark.parametrize(("trained", "given"), [("f8", "f4"), ("f4", "f8")])
def test_fractions_as_categories(cls, trained, given):
    rates = np.array([0.6, 0.7, 0.8])
    model = cls(kinds="categorical").fit(np.tile(rates, 300).astype(trained)[:, None], LABELS)
    check_every_path(model, rates.astype(given), SHARES)
    with pytest.warns(minrisk.DataWarning, match=r"0\.65") as caught:
        model.predict(np.array([[0.7], [0.65625]], given))
    assert "0.69" not in str(caught[0].message)


def test_batches_of_both_widths_share_their_categories():
    X = np.tile([0.6, 0.7, 0.8], 300)[:, None]
    model = NaiveBayes(kinds="categorical").partial_fit(X, LABELS)
    model.partial_fit(X.astype("f4"), LABELS)
    twice = NaiveBayes(kinds="categorical").fit(np.vstack([X, X]), np.tile(LABELS, 2))
    assert model.categories_[0].tolist() == [0.6, 0.7, 0.8]
    assert_allclose(model.predict_proba(X[:3]), twice.predict_proba(X[:3]))


@pytest.mark.usefixtures("loops")
@pytest.mark.parametrize("has_unseen_code", [False, True])
def test_whole_numbers_and_close_categories_are_matched_exactly(has_unseen_code):
    points = np.array([-0.7, 0.1, 0.1 + 1e-12, 1, 2**24, 1e300])
    x = np.append(points, [np.float32(-0.7), np.float32(0.1), 1 + 1e-12, 2**24 + 1, np.nan])
    expected = [*range(6), 0, *[6 + has_unseen_code] * 3, 6]
    codes, _ = statistics.encode(x[:, None], [(0, points, True, has_unseen_code)])
    assert_array_equal(codes[0], expected)
    assert_array_equal(reference._encode(x, points, True, has_unseen_code), expected)


@pytest.mark.parametrize(
    "model", [*(cls() for cls in MODELS), NaiveBayes(strategy="uniform")], ids=repr
)
def test_infinities_in_a_binned_column(model):
    values = np.tile([-1.5, 0.5, 2.5], 300)
    values[:450] = np.tile([-np.inf, 0.5, np.inf], 150)
    model.fit(values[:, None], LABELS)
    check_every_path(model, np.array([-np.inf, 0.5, np.inf]), SHARES)


def test_the_error_names_the_column_that_refuses_an_infinity():
    X = pd.DataFrame({"ratio": [np.inf, 1.5, 2.5, 3.5], "size": [1.0, 2, 3, 5]})
    model = NaiveBayes(kinds={"size": "gaussian"}).fit(X, [0, 0, 1, 1])
    with pytest.raises(ValueError, match="row 1, column 'size'"):
        model.predict(X.assign(size=[1, np.inf, 2, 3]))
