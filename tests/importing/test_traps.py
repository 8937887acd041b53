"""Each library's own predictions are the oracle for what it does with an awkward model or row."""

import sys
import warnings

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from boosters import catboost, frame, lightgbm, numbers, xgboost, xgboost_with_categories
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import Version
from scipy import sparse
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

import minrisk
from minrisk import import_model
from minrisk._importers.float32 import last_at_most, last_below

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")


def histogram(**settings):
    return HistGradientBoostingClassifier(**{"max_iter": 8, "min_samples_leaf": 5, **settings})


def histogram_with_categories():
    return histogram(categorical_features="from_dtype")


def forest(**settings):
    return RandomForestClassifier(5, random_state=0, **settings)


def extra_trees():
    return ExtraTreesClassifier(3, random_state=0)


def gradient(**settings):
    return GradientBoostingClassifier(n_estimators=6, **settings)


TREES = [lightgbm, xgboost, catboost, histogram, forest, extra_trees, gradient]
WITH_CATEGORIES = [lightgbm, xgboost_with_categories, histogram_with_categories]


def assert_same(source, X, imported=None, expected=None):
    expected = source.predict_proba(X) if expected is None else expected
    tolerance = 1e-5 if type(source).__module__.startswith("xgboost") else 1e-12
    found = (imported or import_model(source)).predict_proba(X)
    assert_allclose(found, expected, rtol=0, atol=tolerance)


def with_each(X, values):
    """The first rows, with each of the values in each column in turn."""
    blocks = []
    for j in range(X.shape[1]):
        for value in values:
            blocks.append(X[:25].copy())
            blocks[-1][:, j] = value
    return np.vstack(blocks)


def test_float32_comparisons_become_exact_thresholds():
    largest = np.finfo(np.float32).max
    edges = np.float32([0, 1e-45, -1e-45, 1, -1, largest, -largest, 2**24, 0.1, 1e-38])
    edges = np.append(edges, np.random.default_rng(0).normal(size=100).astype(np.float32))
    between = edges.astype(float) * (1 + 1e-9)
    for last, compare, limits in [
        (last_at_most(edges), np.less_equal, edges),
        (last_at_most(between), np.less_equal, between),
        (last_below(edges), np.less, edges),
    ]:
        with np.errstate(over="ignore"):
            assert compare(last.astype(np.float32), limits).all()
            assert not compare(np.nextafter(last, np.inf).astype(np.float32), limits).any()


@pytest.mark.parametrize("make", TREES)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_values_on_and_beside_a_threshold(make, n_classes):
    X, y = numbers(n_classes=n_classes, holes=False)
    X = X.round(1)
    source, grid = make().fit(X, y), np.arange(-20, 21) / 20  # the values, and their midpoints
    single = grid.astype(np.float32)
    below, above = np.nextafter(single, np.float32(-9)), np.nextafter(single, np.float32(9))
    halfway = (single.astype(float) + below) / 2
    values = [grid, single, below, above, halfway, np.nextafter(halfway, -9), np.nextafter(grid, 9)]
    rows = with_each(X, np.concatenate(values))
    assert_same(source, rows)
    assert_same(source, rows.astype(np.float32))


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost, histogram, forest])
def test_holes_also_in_columns_that_had_none(make):
    X, y = numbers()
    assert_same(make().fit(X, y), with_each(X, [np.nan]))


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost, histogram])
def test_infinities(make):
    X, y = numbers()
    assert_same(make().fit(X, y), with_each(X, [np.inf, -np.inf, 1e300, -1e300]))


def test_an_infinity_that_a_forest_refuses_is_a_large_value():
    X, y = numbers()
    source = forest().fit(X, y)
    expected = source.predict_proba(with_each(X, [1e30, -1e30]))
    assert_same(source, with_each(X, [np.inf, -np.inf]), expected=expected)


@pytest.mark.parametrize("make", [gradient, LogisticRegression])
def test_a_hole_is_refused_where_the_source_refuses_it(make):
    X, y = numbers(holes=False)
    imported = import_model(make().fit(X, y))
    with pytest.raises(ValueError, match="does not take missing cells"):
        imported.predict(with_each(X, [np.nan]))
    with pytest.raises(ValueError, match="missing value"):
        imported.compile().predict([0, np.nan, 1, 0])


@pytest.mark.parametrize(
    "make",
    [
        lambda: lightgbm(min_child_samples=1000),
        lambda: xgboost(gamma=1e9),
        lambda: histogram(min_samples_leaf=1000),
        lambda: forest(min_samples_leaf=1000),
        lambda: catboost(depth=0),
    ],
)
def test_constant_trees(make):
    X, y = numbers(n_classes=3)
    assert_same(make().fit(X, y > 0), X)


@pytest.mark.parametrize("make", [lightgbm, catboost, histogram, forest, LogisticRegression])
@pytest.mark.parametrize("labels", [["legit", "fraud"], ["low", "mid", "high"]])
def test_labels_that_are_text(make, labels):
    X, y = numbers(n_classes=len(labels), holes=False)
    source = make().fit(X, np.take(labels, y))
    assert import_model(source).classes_.tolist() == sorted(labels)
    assert_array_equal(import_model(source).predict(X), source.predict(X).ravel())
    assert_same(source, X)


@pytest.mark.parametrize("make", WITH_CATEGORIES)
def test_categories_are_matched_by_value_in_any_frame(make):
    X, y = frame()
    source = make().fit(X, y)
    imported, expected = import_model(source), source.predict_proba(X)
    plain = X.astype({"city": object, "plan": int})
    for rows in (
        X,
        X[1:].assign(city=X.city.cat.reorder_categories(sorted(X.city.cat.categories))),
        plain,
        plain[plain.columns[::-1]].assign(id="x"),
        pl.from_pandas(plain),
        pl.from_pandas(plain).with_columns(pl.col("city").cast(pl.Categorical)),
        pa.Table.from_pandas(X),
        plain.to_numpy(),
    ):
        assert_same(source, rows, imported, expected[-len(rows) :])
    assert imported.categories_["plan"].tolist() == [10, 20, 30]


@pytest.mark.parametrize("make", [lightgbm, histogram_with_categories])
def test_unseen_categories(make):
    X, y = frame()
    new = X.assign(
        city=X.city.cat.rename_categories({"bath": "rome", "york": "oslo"}),
        plan=X.plan.cat.rename_categories({10: 15, 30: 0}),
    )
    assert_same(make().fit(X, y), new)


@pytest.mark.parametrize(("column", "old", "new"), [("city", "bath", "rome"), ("plan", 10, 15)])
def test_an_unseen_category_is_missing_where_xgboost_has_no_answer(column, old, new):
    X, y = frame()
    source = xgboost_with_categories().fit(X, y)
    expected = source.predict_proba(X.assign(**{column: X[column].where(X[column] != old)}))
    with pytest.warns(minrisk.DataWarning, match=str(new)):
        rows = X.assign(**{column: X[column].cat.rename_categories({old: new})})
        assert_same(source, rows, expected=expected)


@pytest.mark.parametrize("make", [lightgbm, xgboost_with_categories])
def test_numbers_that_could_be_values_or_codes_are_refused(make):
    X, y = frame()
    X = X.drop(columns="city")
    imported = import_model(make().fit(X, y))
    with pytest.raises(ValueError, match="values or their codes"):
        imported.predict(X.to_numpy(float))
    with pytest.raises(ValueError, match="'age' of X holds categories"):
        imported.predict(X.astype({"age": "category"}))


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost])
@pytest.mark.parametrize("names", [["unit price", "b", "c d", "é"], [7, 3, 1, 0], [0, 1, 2, 3]])
def test_columns_are_found_under_the_names_of_training(make, names):
    X, y = numbers()
    X = pd.DataFrame(X, columns=names)
    source = make().fit(X, y)
    assert_same(source, X[names[::-1]], expected=source.predict_proba(X))
    with pytest.raises(ValueError, match="lacks the columns"):
        import_model(source).predict(X.rename(columns={names[0]: "other"}))


@pytest.mark.parametrize("make", [lightgbm, xgboost, catboost, forest, LogisticRegression])
def test_what_a_sparse_matrix_leaves_out(make):
    X, y = numbers(holes=False)
    rows = sparse.csr_matrix(X)
    assert_same(make().fit(rows, y), rows)


@pytest.mark.parametrize(
    "settings",
    [
        {"zero_as_missing": True},
        {"use_missing": False},
        {"sigmoid": 0.3},
        {"objective": "cross_entropy"},
        {"boosting_type": "dart"},
        {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
    ],
    ids=str,
)
def test_lightgbm_settings(settings):
    X, y = numbers()
    tiny = float(np.float32(1e-35))
    rows = with_each(X, [np.nan, 0, -0.0, 1e-36, -1e-36, tiny, -tiny, 2e-35, -2e-35])
    assert_same(lightgbm(**settings).fit(X, y), np.vstack([X, rows]))


def test_lightgbm_one_against_all_is_normalised():
    X, y = numbers(n_classes=3)
    source = lightgbm(objective="multiclassova", sigmoid=2.0).fit(X, y)
    separate = source.predict_proba(X)
    assert_same(source, X, expected=separate / separate.sum(axis=1, keepdims=True))


def test_lightgbm_stops_at_its_best_iteration():
    X, y = numbers()
    rows = lgb.Dataset(X[:200], y[:200])
    booster = lgb.train(
        {"objective": "binary", "verbose": -1, "learning_rate": 1, "num_threads": 1},
        rows,
        valid_sets=[lgb.Dataset(X[200:], y[200:], reference=rows)],
        callbacks=[lgb.early_stopping(5, verbose=False)],
        keep_training_booster=True,
    )
    assert booster.best_iteration < booster.num_trees()
    assert_allclose(import_model(booster).predict_proba(X)[:, 1], booster.predict(X), atol=1e-12)


def test_codes_with_fractions_signs_and_holes():
    X, y = numbers()
    rows = with_each(X, [np.nan, -1, -0.5, 0.5, 1.99999999, 2.7, 3, 40, 1e9, 1e20, np.inf])
    assert_same(lightgbm().fit(X, y, categorical_feature=[2]), rows)
    types = ["q", "q", "c", "q"]
    assert_same(xgboost(enable_categorical=True, feature_types=types).fit(X, y), rows)


@pytest.mark.parametrize("zero_as_missing", [False, True])
def test_lightgbm_splits_ordered_categories_by_their_codes(zero_as_missing):
    X, y = frame()
    X = X.assign(city=X.city.cat.as_ordered())
    source = lightgbm(zero_as_missing=zero_as_missing).fit(X, y)
    assert_same(source, X)
    assert_same(source, X.assign(city=X.city.cat.rename_categories({"hull": "rome"})))


def test_lightgbm_with_categories_of_both_kinds_after_a_reload():
    X, y = frame()
    X.insert(0, "constant", pd.Categorical(["same"] * len(X)))
    source = lightgbm().fit(X, y, categorical_feature=["constant", "city", "age", "plan"])
    booster = lgb.Booster(model_str=source.booster_.model_to_string())
    assert_same(source, X, import_model(booster))


def test_lightgbm_categories_that_fit_two_columns_are_refused_until_a_frame_shows_them():
    X, y = frame()
    plan = X.plan.cat.add_categories(40).cat.as_ordered()  # so `children` has the last code
    X = X.assign(plan=plan, children=np.arange(len(X)) % 4)
    source = lightgbm().fit(X, y)
    with pytest.raises(ValueError, match="categories whose columns cannot be told"):
        import_model(source)
    predictor = minrisk.Policy(source).fit(X).compile()
    found = [predictor.predict_proba(row) for row in X.to_numpy().tolist()]
    assert_allclose(found, source.predict_proba(X))


def test_catboost_that_was_trained_on_infinities():
    X, y = numbers()
    X[y == 1, 0] = -np.inf
    source = catboost().fit(X, y)
    with pytest.raises(ValueError, match="infinities"):
        import_model(source)
    assert_allclose(minrisk.Policy(source).fit(X).predict_proba(X), source.predict_proba(X))


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("make", [lightgbm, histogram_with_categories, forest, LogisticRegression])
def test_importing_neither_warns_nor_touches_the_filters_that_threads_share(make, monkeypatch):
    X, y = frame()
    X = X[["unit price", "plan"]]
    source = make().fit(X, y)
    original, callers = warnings.catch_warnings, []

    def spy(*args, **options):
        callers.append(sys._getframe(1).f_globals["__name__"])
        return original(*args, **options)

    monkeypatch.setattr(warnings, "catch_warnings", spy)
    import_model(source)
    minrisk.Policy(source).fit(X).compile()
    assert not [name for name in callers if name.startswith("minrisk")]


def test_xgboost_early_stopping_differs_between_classifier_and_booster():
    X, y = numbers()
    source = xgboost(n_estimators=50, learning_rate=1, early_stopping_rounds=5)
    source.fit(X[:200], y[:200], eval_set=[(X[200:], y[200:])], verbose=False)
    booster = source.get_booster()
    with_all = booster.predict(pytest.importorskip("xgboost").DMatrix(X))
    assert np.abs(with_all - source.predict_proba(X)[:, 1]).max() > 0.01
    assert_same(source, X)
    assert_allclose(import_model(booster).predict_proba(X)[:, 1], with_all, atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"booster": "dart"}, {"num_parallel_tree": 2}], ids=str)
def test_xgboost_early_stopping_keeps_the_categories(settings):
    X, y = frame()
    y = y + (X.age > 60)
    source = xgboost_with_categories(n_estimators=50, learning_rate=1, **settings)
    source.set_params(early_stopping_rounds=3)
    source.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False)
    assert source.best_iteration < 40
    assert_same(source, X)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"missing": 0},
        {"missing": 0.1},
        {"base_score": 0.2},
        {"booster": "dart", "rate_drop": 0.5},
        {"num_parallel_tree": 3, "subsample": 0.7},
        {"multi_strategy": "multi_output_tree"},
        {"tree_method": "exact", "gamma": 3, "max_depth": 6},
    ],
    ids=str,
)
def test_xgboost_settings(settings, n_classes):
    X, y = numbers(n_classes=n_classes)
    y[:100] = 0  # so that the classes start from different scores
    rows = with_each(X, [np.nan, 0, 1e-50, 0.1, float(np.float32(0.1))])
    assert_same(xgboost(**settings).fit(X, y), np.vstack([X, rows]))


def test_xgboost_counts_a_category_with_the_code_of_missing_as_missing():
    X, y = frame()
    assert_same(xgboost_with_categories(missing=0).fit(X, y), X)


def test_xgboost_softmax_booster_gives_probabilities():
    X, y = numbers(n_classes=3)
    source = xgboost(objective="multi:softmax").fit(X, y)
    assert_same(source, X, import_model(source.get_booster()))


def test_a_forest_with_thousands_of_leaves():
    X, y = numbers(12_000, n_classes=3)
    source = forest().set_params(n_estimators=2).fit(X, y)
    assert source.estimators_[0].get_n_leaves() > 2000
    assert_same(source, numbers(2000, seed=1)[0])


def squared_error(y, scores):
    return scores - y, np.ones_like(scores)


class Sharpened(DecisionTreeClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X).round()


@pytest.mark.parametrize(
    ("make", "feature"),
    [
        (lambda: lightgbm(linear_tree=True), "linear leaves"),
        (lambda: lightgbm(objective=squared_error), "custom objective"),
        (lambda: lightgbm(objective="regression"), "objective 'regression'"),
        (lambda: lightgbm(pred_early_stop=True), "pred_early_stop"),
        (lambda: xgboost(objective=squared_error), "custom objective"),
        (lambda: xgboost(objective="binary:hinge"), "binary:hinge"),
        (lambda: xgboost(booster="gblinear", max_depth=None), "gblinear"),
        (lambda: gradient(init=LogisticRegression()), "init"),
        (Sharpened, "predict_proba of its own"),
    ],
)
def test_what_cannot_be_reproduced_is_named(make, feature):
    source = make().fit(*numbers(holes=False))
    with pytest.raises(ValueError, match=feature):
        import_model(source)


def test_categories_that_cannot_be_reproduced_are_named():
    X, y = frame()
    with pytest.raises(ValueError, match="categorical columns"):
        import_model(catboost(cat_features=["plan"]).fit(X.drop(columns="city"), y))
    X["city"] = X.city.cat.rename_categories({"york": "köln"})
    model = xgboost_with_categories().fit(X, y)
    if Version(pytest.importorskip("xgboost").__version__) >= Version("3.5"):
        assert_allclose(import_model(model).predict_proba(X), model.predict_proba(X), atol=1e-5)
    else:
        with pytest.raises(ValueError, match="not ASCII"):
            import_model(model)


def test_a_model_that_predicts_otherwise_than_its_trees_say_is_refused():
    class Shifted(HistGradientBoostingClassifier):
        def _raw_predict(self, X, **options):
            return super()._raw_predict(np.nextafter(X, np.inf), **options)

    with pytest.raises(ValueError, match="a probability was off"):
        import_model(Shifted(max_iter=5).fit(*numbers()))


def test_a_search_and_a_freeze_are_looked_into():
    X, y = numbers()
    search = GridSearchCV(lightgbm(), {"num_leaves": [3, 5]}, cv=2)
    with pytest.raises(ValueError, match="fit it first"):
        import_model(search)
    assert_same(search.fit(X, y), X)
    assert_same(pytest.importorskip("sklearn.frozen").FrozenEstimator(search), X)
