"""What every model with additive statistics promises, whatever its likelihood."""

import pickle
import warnings

import numpy as np
import pytest
from awkward import LAYOUTS, rngs
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import LDA, QDA, HistogramBayes, MultinomialBayes, NaiveBayes

EDGES = [2.5, 4, 6.5]
GAUSSIAN = {
    "gaussian": lambda **p: NaiveBayes(kinds="gaussian", **p),
    "LDA": LDA,
    "QDA": lambda **p: QDA(ddof=1, **p),
    "LDA auto": lambda **p: LDA(shrinkage="auto", **p),
    "QDA auto": lambda **p: QDA(shrinkage="auto", **p),
}
OWN_EDGES = {"quantile": NaiveBayes, "joint quantile": HistogramBayes}
ADDITIVE = {
    **GAUSSIAN,
    "mixed": lambda **p: NaiveBayes(kinds={0: "gaussian", 2: "categorical"}, bins=EDGES, **p),
    "joint": lambda **p: HistogramBayes(kinds={2: "categorical"}, bins=EDGES, **p),
    "multinomial": MultinomialBayes,
}
few = settings(max_examples=8)


def over(models):
    return pytest.mark.parametrize("make", models.values(), ids=list(models))


def data(rng=None, n=90):
    rng, y = rng or np.random.default_rng(0), np.arange(n) % 3
    X = 6 * rng.random((n, 3)) + y[:, None]
    X[:, 2] = np.floor(X[:, 2])
    return X, y


def assert_same(first, second, X, other_X=None, atol=1e-11):
    assert_array_equal(first.classes_, second.classes_)
    expected = second.predict_proba(X if other_X is None else other_X)
    assert_allclose(first.predict_proba(X), expected, rtol=0, atol=atol)


@over({**GAUSSIAN, **OWN_EDGES})
@few
@given(rngs)
def test_units_and_offsets(make, rng):
    X, y = data(rng)
    moved = (X + rng.normal(size=3) * 1e4) * 10.0 ** rng.integers(-50, 50, 3)
    assert_same(make().fit(X, y), make().fit(moved, y), X, moved, atol=1e-9)


@over({**ADDITIVE, **OWN_EDGES})
@few
@given(rngs)
def test_row_order(make, rng):
    (X, y), order = data(rng), rng.permutation(90)
    assert_same(make().fit(X, y), make().fit(X[order], y[order]), X)


@over({**ADDITIVE, **OWN_EDGES})
@few
@given(rngs)
def test_weights_are_repeats(make, rng):
    (X, y), weights = data(rng), rng.integers(0, 4, 90)
    y[0], X[0], weights[0] = 7, 99, 0  # a class and a category that only an absent row has
    repeated = make().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert_same(make().fit(X, y, weights), repeated, X[weights > 0])


@over(ADDITIVE)
@few
@given(rngs)
def test_any_batches_give_the_model_of_one_fit(make, rng):
    (X, y), model, weights = data(rng), make(), rng.integers(1, 3, 90)
    order = np.argsort(-y, kind="stable") if rng.random() < 0.5 else rng.permutation(90)
    cuts = np.arange(1, 90) if rng.random() < 0.3 else np.sort(rng.integers(0, 90, 6))
    for rows in np.split(order, cuts):
        model.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    assert_same(model, make().fit(X, y, weights), X)


@over(ADDITIVE)
def test_merge_makes_a_new_model(make):
    X, y = data()
    first, second = (make().partial_fit(X[rows], y[rows]) for rows in (y == 2, y < 2))
    before = pickle.dumps((first, second))
    assert_same(first.merge(second), make().fit(X, y), X)
    assert pickle.dumps((first, second)) == before
    with pytest.raises(TypeError, match="other must be"):
        first.merge(minrisk.MinRiskClassifier(first))


@over(GAUSSIAN)
def test_a_stream_of_single_rows_far_from_zero(make):
    (X, y), model = data(), make()
    for row, label in zip(X + 1e9, y, strict=True):
        model.partial_fit([row], [label])
    assert_same(model, make().fit(X, y), X + 1e9, X, atol=1e-5)


@over(ADDITIVE)
def test_a_class_with_no_rows_yet_has_posterior_zero(make):
    X, y = data()
    model = make(priors="uniform").partial_fit(X, y + 1, classes=[3, 2, 1, 0])
    assert_array_equal(model.predict_proba(X)[:, 0], 0)
    assert_allclose(model.predict_proba(X)[:, 1:], make().fit(X, y).predict_proba(X), atol=1e-12)
    with pytest.raises(ValueError, match="y has 4"):
        model.partial_fit(X[:1], [4])


@over(ADDITIVE)
def test_costs_may_name_classes_that_a_stream_has_not_met(make):
    (X, y), cost = data(), [[0, 1], [2, 0], [3, 1]]
    model = make(cost=cost).partial_fit(X[y == 0], y[y == 0])
    model.partial_fit(X[y > 0], y[y > 0])
    assert_array_equal(model.predict(X), make(cost=cost).fit(X, y).predict(X))


@over(ADDITIVE)
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_a_refused_call_changes_nothing(make, method):
    X, y = data()
    model, spoiled = make().fit(X, y), X.copy()
    before = pickle.dumps(model)
    binned = getattr(model, "bin_edges_", {})  # such a column takes an infinity
    for j in {0, 1, 2} - set(binned):
        spoiled[:] = X
        spoiled[77, j] = np.inf
        for call in (lambda X: getattr(model, method)(X, y + 5), model.predict):
            with pytest.raises(ValueError, match=f"inf in row 77, column {j}"):
                call(spoiled)
    for arguments, options in [
        ((X, y[1:]), {}),
        ((X, y + 0.5), {}),
        ((X, y), {"sample_weight": -y}),
    ]:
        with pytest.raises(ValueError):
            getattr(model, method)(*arguments, **options)
    assert pickle.dumps(model) == before


def test_a_warning_raised_as_an_error_changes_nothing():
    model = NaiveBayes()
    with warnings.catch_warnings(), pytest.raises(minrisk.DataWarning):
        warnings.simplefilter("error")
        model.partial_fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="not fitted"):
        model.predict([[0]])


@over({**ADDITIVE, **OWN_EDGES})
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
def test_layouts(make, layout):
    X, y = data()
    assert_same(make().fit(layout(X), layout(y)), make().fit(X, y), layout(X), X)


@over(ADDITIVE)
def test_priors_and_costs_sit_on_top_of_the_likelihoods(make):
    (X, y), priors, cost = data(), np.array([0.7, 0.2, 0.1]), [[0, 1], [2, 0.4713], [9.01, 1]]
    plain = make().fit(X, y)
    shifted = plain.predict_proba(X) * priors
    shifted /= shifted.sum(axis=1, keepdims=True)
    for model in (
        plain.replace(cost=cost, priors=priors),
        make(cost=cost, priors=priors).fit(X, y),
        make().fit(X, y).set_params(cost=cost, priors=priors),
    ):
        assert_allclose(model.predict_proba(X), shifted, atol=1e-12)
        assert_allclose(np.exp(model.predict_log_proba(X)), shifted, atol=1e-12)
        assert_allclose(model.predict_risk(X), shifted @ cost, atol=1e-12)
        decisions = (shifted @ cost).argmin(axis=1)
        assert_array_equal(model.predict(X), decisions)
        assert_allclose(
            model.score(X, y), 1 - 3 * np.mean(priors[y] * np.array(cost)[y, decisions])
        )
    assert plain.cost is None and plain.replace(cost=cost).replace(cost=None).cost is None
    with pytest.raises(ValueError, match="priors"):
        plain.replace(priors=[0.5, 0.5])


def test_a_model_judges_possibility_by_the_log_posterior():
    model = LDA.from_params([[0], [1]], [[1]], cost=[[0, 1], [np.inf, 0]])
    assert model.predict_proba([[-1e4]]).tolist() == [[1, 0]]
    assert model.predict([[-1e4]]) == model.compile().predict([-1e4]) == 1
    assert model.replace(priors=[1, 0]).predict([[-1e4]]) == 0


def test_a_cost_function_gets_the_rows_being_decided():
    def cost(X):
        return minrisk.Cost.binary(false_positive=1, false_negative=X[:, 1]).with_action("ask", 2)

    model = NaiveBayes(cost=cost, bins=1).fit(np.array([[0, 1], [1, 2]]), [0, 1])
    assert model.actions_.tolist() == [0, 1, "ask"]
    assert model.predict(np.array([[0, 0.5], [0, 3]])).tolist() == [0, 1]
    for call in (model.compile, model.bayes_risk, lambda: model.save("unused")):
        with pytest.raises(ValueError, match="per-row"):
            call()


def test_attributes_are_copies():
    X, y = data()
    model = LDA().fit(X, y)
    before = model.predict(X)
    model.classes_[:] = model.actions_[:] = model.means_[:] = 0
    assert_array_equal(model.replace(priors=None).predict(X), before)


def test_later_edits_to_priors_and_costs_change_nothing():
    (X, y), priors, cost = data(), np.array([0.7, 0.2, 0.1]), 1 - np.eye(3) + np.tri(3)
    models = [
        LDA(priors=priors, cost=cost).fit(X, y),
        LDA().fit(X, y).replace(priors=priors, cost=cost),
    ]
    expected = LDA(priors=priors.copy(), cost=cost.copy()).fit(X, y)
    priors[:], cost[:] = priors[::-1], cost.T
    for model in models:
        assert_array_equal(model.priors_, expected.priors_)
        assert_array_equal(model.predict_risk(X), expected.predict_risk(X))
        assert model.score(X, y) == expected.score(X, y)


def test_classes_given_with_an_unusable_first_batch_are_kept():
    X, y = data()
    model = LDA().partial_fit(X, y, classes=range(4), sample_weight=0 * y).partial_fit(X, y)
    assert model.classes_.tolist() == [0, 1, 2, 3]


def test_a_stream_learns_the_actions_of_its_cost_function():
    model = LDA(cost=lambda X: np.ones((len(X), 3, 2))).partial_fit(*data())
    assert model.actions_.tolist() == [0, 1]


def test_a_joint_stream_drops_the_class_of_a_row_that_turns_out_incomplete():
    model = HistogramBayes(bins=[2.5]).partial_fit([[0, np.nan]], ["c"])
    with pytest.warns(minrisk.DataWarning, match="skipped"):
        model.partial_fit([[1, 1], [5, 5]], ["a", "b"])
    assert model.classes_.tolist() == ["a", "b"]
