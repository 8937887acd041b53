import gc
import pickle

import numpy as np
import pytest
from awkward import LAYOUTS
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import LDA, QDA, Cost, DataWarning, HistogramBayes, NaiveBayes

nan = np.nan
MODELS = [LDA(), QDA(), NaiveBayes(kinds={0: "gaussian", 4: "categorical"}), HistogramBayes(bins=3)]


def training(n_classes=3):
    y = np.arange(40 * n_classes) % n_classes
    X = np.random.default_rng(0).normal(size=(len(y), 5)) + y[:, None] % 3
    X[:, 4] = X[:, 4].round()
    return X, np.char.add("c", y.astype(str))


@pytest.fixture
def text_model():
    X = [[1.0, "red"], [2.0, "red"], [8.0, "blue"], [9.0, "blue"], [7.0, "blue"]]
    return NaiveBayes().fit(X, [0, 0, 1, 1, 1])


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("n_classes", [2, 5, 600])
@pytest.mark.parametrize("cost", [None, Cost.zero_one().with_action("ask", 0.3)])
def test_every_form_of_row_agrees_with_the_batch(model, n_classes, cost):
    X, y = training(n_classes)
    model = model.fit(X, y).replace(cost=cost)
    rows, predictor = X[:30].astype("f4").astype("f8"), model.compile()
    if hasattr(model, "counts_"):
        rows[np.random.default_rng(0).random(rows.shape) < 0.2] = nan
    for form in (list, tuple, np.ndarray.tolist, np.float32, *LAYOUTS.values()):
        assert [predictor.predict(form(row)) for row in rows] == model.predict(rows).tolist()
        found = [predictor.predict_proba(form(row)) for row in rows]
        assert_allclose(found, model.predict_proba(rows), rtol=0, atol=1e-12)
    positions = [predictor.c_function(predictor.c_context, row.ctypes.data, 5) for row in rows]
    assert_array_equal(predictor.actions_[positions], model.predict(rows))


def test_rows_wider_than_the_stack():
    means = np.random.default_rng(0).normal(size=(4, 1500))
    predictor = NaiveBayes(kinds="gaussian").fit(means, [0, 0, 1, 1]).compile()
    assert [predictor.predict(row) for row in means] == [0, 0, 1, 1]


def test_text_rows(text_model):
    predictor = text_model.compile()
    for row in ([1, "blue"], (None, "red"), np.array([8.5, nan], object), [nan, None]):
        assert_allclose(predictor.predict_proba(row), text_model.predict_proba([row])[0])
    with pytest.warns(DataWarning, match="'green'"):
        assert_allclose(predictor.predict_proba([nan, "green"]), [0.4, 0.6])
    for row in ([1.0, 0], np.array([1.0, 0]), ["1", "red"]):
        with pytest.raises(ValueError, match=r"column \d of X holds"):
            predictor.predict(row)


def test_the_c_function_takes_text_by_its_position(text_model):
    predictor = text_model.compile()
    assert text_model.categories_[1].tolist() == ["blue", "red"]
    rows = np.array([[nan, 0], [nan, 1], [nan, 2], [np.inf, 0]])
    found = [predictor.c_function(predictor.c_context, row.ctypes.data, 2) for row in rows]
    assert found == [1, 0, 1, 1]
    assert predictor.predict([np.inf, "blue"]) == predictor.actions_[1]  # the outer bin
    assert predictor.c_function(predictor.c_context, rows.ctypes.data, 3) == -5
    assert predictor.c_function(None, None, 2) == -5


def test_the_c_function_from_numba():
    numba = pytest.importorskip("numba")
    X, y = training()
    model = QDA().fit(X, y)
    predictor = model.compile()

    @numba.njit(nogil=True)
    def decide_all(function, context, rows):
        return [function(context, row.ctypes.data, len(row)) for row in rows]

    found = decide_all(predictor.c_function, predictor.c_context, np.vstack([X, np.full(5, nan)]))
    assert_array_equal(predictor.actions_[found[:-1]], model.predict(X))
    assert found[-1] < 0


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([1.0], "2 values"),
        (np.ones((1, 2)), "1-D"),
        ("ab", "1-D"),
        (None, "1-D"),
        ([1.0, nan], "NaN"),
        ([1.0, None], "NaN"),
        (np.ma.array([1.0, 2], mask=[0, 1]), "NaN"),
        (np.array([1.0, np.inf]), "inf"),
        ([1.0, "2"], "column 1"),
        ([1.0, 1j], "complex"),
        ([1.0, 10**400], "64 bits"),
    ],
)
def test_a_bad_row_is_refused_and_out_is_untouched(row, message):
    predictor, out = LDA.from_params(np.eye(2), np.eye(2)).compile(), np.full(2, 7.0)
    for call in (predictor.predict, lambda row: predictor.predict_proba(row, out=out)):
        with pytest.raises((TypeError, ValueError), match=message):
            call(row)
    assert out.tolist() == [7, 7]


def test_out():
    predictor = LDA.from_params([0, 2], 1).compile()
    for out in (np.zeros(2), np.zeros(4)[::2]):
        assert predictor.predict_proba([1], out) is out and out.tolist() == [0.5, 0.5]
    for out in (np.zeros(3), np.zeros(2, "f4"), LAYOUTS["read-only"](np.zeros(2)), [0, 0]):
        with pytest.raises((TypeError, ValueError), match="out"):
            predictor.predict_proba([1], out=out)


def test_a_predictor_is_immutable_and_outlives_its_model():
    model = LDA().fit([[0], [1], [4], [5]], [0, 0, 1, 1])
    predictor = model.compile()
    model.fit([[0], [1], [4], [5]], [1, 1, 0, 0])
    del model
    gc.collect()
    assert predictor.predict([0]) == predictor.predict(range(1)) == 0
    assert pickle.loads(pickle.dumps(predictor)).predict([0]) == 0
    for name in ("c_context", "predict", "_model", "anything"):
        with pytest.raises(AttributeError, match="immutable"):
            setattr(predictor, name, 0)


def test_what_cannot_be_compiled():
    with pytest.raises(ValueError, match=r"compile .* per-row"):
        LDA.from_params([0, 2], 1, cost=np.ones((9, 2, 2))).compile()
    with pytest.raises(TypeError, match="MultinomialBayes cannot be compiled"):
        minrisk.MultinomialBayes().fit([[1]], [0]).compile()


def test_many_classes_with_a_review():
    cost = minrisk.Cost.zero_one().with_action("review", 0.3)
    predictor = minrisk.LDA.from_params(np.arange(300), [[0.01]], cost=cost).compile()
    assert [predictor.predict([x]) for x in (7.1, 7.5, 299)] == [7, "review", 299]
