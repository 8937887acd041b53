"""`explain` for imported trees, and `reasons`."""

import itertools
import math

import boosters
import numpy as np
import pandas as pd
import pytest
from forests import random_trees, telling_rows
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logit
from sklearn import ensemble, linear_model, tree

import minrisk
from minrisk import NaiveBayes, Policy, explain, import_model, reasons, reference
from minrisk._kernels.shapley import TreeShap


def shapley(worth, n_columns):
    """By the definition. `worth` takes the known columns, and gives (rows, classes)."""
    sizes = range(n_columns + 1)
    sets = [frozenset(s) for n in sizes for s in itertools.combinations(range(n_columns), n)]
    worths = {known: worth(known) for known in sets}
    values = [
        sum(
            (worths[known | {j}] - worths[known]) / math.comb(n_columns - 1, len(known))
            for known in sets
            if j not in known
        )
        for j in range(n_columns)
    ]
    return np.stack(values, axis=1) / n_columns


def by_class(contributions, n_rows, n_classes):
    """A booster's own contributions without their last column, the mean, in explain's shape."""
    own = np.reshape(contributions, (n_rows, 1 if n_classes == 2 else n_classes, -1))[:, :, :-1]
    return (np.concatenate([0 * own, own], axis=1) if n_classes == 2 else own).swapaxes(1, 2)


def best_columns(favour, names, top=3):
    ranked = [sorted(zip(-row, range(len(row)), strict=True))[:top] for row in favour]
    return [[names[j] if value < -1e-9 else None for value, j in row] for row in ranked]


@pytest.mark.parametrize("leaf_size", [1, 3])
def test_the_kernel_gives_shapleys_values(leaf_size):
    rng = np.random.default_rng(leaf_size)
    term = random_trees(rng, 5, n_trees=4, most_leaves=25, leaf_size=leaf_size)
    weights = rng.integers(3, size=len(term.leaves)) * rng.lognormal(0, 3, len(term.leaves))
    X = telling_rows(rng, term, 110, 5)

    def weight(node):
        return weights[~node] if node < 0 else sum(map(weight, term.children[node]))

    def mean(node, known):
        if node < 0:
            return np.tile(term.leaves[~node], (len(X), 1))
        (left, right), j = term.children[node], term.columns[node]
        share = weight(right) / weight(node) if weight(node) else 0.5
        if j in known:
            share = reference._goes_right(term, node, X[:, j])[:, None] * 1.0
        return (1 - share) * mean(left, known) + share * mean(right, known)

    def worth(known):
        sums = np.tile(term.base, (len(X), 1))
        for root, k in zip(term.roots, term.first_classes, strict=True):
            sums[:, k : k + leaf_size] += mean(root, known)
        return sums

    shap = TreeShap(term._replace(leaf_weights=weights), 5)
    assert_allclose(shap.values(X), shapley(worth, 5), atol=1e-12)
    assert_allclose(shap.mean, worth(())[0], atol=1e-12)


@pytest.mark.parametrize(
    ("n_classes", "settings"),
    [
        (2, {"num_leaves": 40, "subsample": 0.7, "subsample_freq": 1}),
        (2, {"zero_as_missing": True, "boosting_type": "dart"}),
        (3, {}),
        (3, {"objective": "multiclassova"}),
    ],
)
def test_lightgbms_own_contributions(n_classes, settings):
    X, y = boosters.numbers(n_classes=n_classes)
    source = boosters.lightgbm(**settings).fit(X, y, categorical_feature=[2])
    expected = by_class(source.predict(X, pred_contrib=True), len(X), n_classes)
    assert_allclose(explain(import_model(source), X), expected, atol=1e-12)


@pytest.mark.parametrize(("n_classes", "settings"), [(2, {"max_depth": 7, "gamma": 0.5}), (3, {})])
def test_xgboosts_own_contributions(n_classes, settings):
    X, y = boosters.numbers(n_classes=n_classes)
    source = boosters.xgboost(**settings).fit(X, y)
    own = source.get_booster().predict(
        pytest.importorskip("xgboost").DMatrix(X), pred_contribs=True
    )
    assert_allclose(explain(import_model(source), X), by_class(own, len(X), n_classes), atol=1e-5)


def test_categories_of_a_frame(tmp_path):
    X, y = boosters.frame()
    source = boosters.lightgbm().fit(X, y)
    expected = by_class(source.predict(X, pred_contrib=True), len(X), 2)
    import_model(source).save(tmp_path / "model")
    as_typed = X.astype({"city": object, "plan": int}).iloc[:, ::-1]
    assert_allclose(explain(minrisk.load(tmp_path / "model"), as_typed), expected, atol=1e-12)

    source = boosters.xgboost_with_categories().fit(X, y)
    rows = pytest.importorskip("xgboost").DMatrix(X, enable_categorical=True)
    expected = by_class(source.get_booster().predict(rows, pred_contribs=True), len(X), 2)
    assert_allclose(explain(import_model(source), as_typed), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("make", "output"),
    [
        (lambda: tree.DecisionTreeClassifier(random_state=0), "predict_proba"),
        (lambda: ensemble.ExtraTreesClassifier(3, max_depth=3, random_state=0), "predict_proba"),
        (lambda: ensemble.GradientBoostingClassifier(n_estimators=3), "decision_function"),
        (lambda: ensemble.HistGradientBoostingClassifier(max_iter=3), "decision_function"),
        (boosters.catboost, "predict"),
        (lambda: boosters.catboost(grow_policy="Depthwise"), "predict"),
    ],
)
def test_shapleys_values_of_the_librarys_own_output(make, output):
    """On a full grid the columns are independent, so an unknown one is just averaged out."""
    shape, rng = (3, 2, 4, 2), np.random.default_rng(0)
    grid = np.indices(shape).reshape(4, -1).T.astype(float)
    X = np.tile(grid, (6, 1))
    y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.integers(2, size=len(X))).astype(int) % 3
    source = make().fit(X, y)
    options = {"prediction_type": "RawFormulaVal"} if output == "predict" else {}
    sums = getattr(source, output)(grid, **options).reshape(*shape, 3)

    def worth(known):
        means = sums.mean(tuple({0, 1, 2, 3} - known), keepdims=True)
        return np.broadcast_to(means, sums.shape).reshape(-1, 3)

    assert_allclose(explain(import_model(source), grid), shapley(worth, 4), atol=1e-12)


def test_any_number_of_threads_and_rows_gives_the_same_bits():
    X, y = boosters.numbers(3000)
    model = import_model(boosters.lightgbm(num_leaves=30).fit(X, y))
    with minrisk.num_threads(1):
        expected = explain(model, X)
    with minrisk.num_threads(3):
        assert_array_equal(explain(model, X), expected)
    assert_array_equal(explain(model, X[7:8]), expected[7:8])
    assert explain(model, X[:0]).shape == (0, 4, 2)
    assert reasons(model, X[:0], toward=1).shape == (0, 3)


@pytest.mark.parametrize("make", [boosters.lightgbm, lambda: ensemble.RandomForestClassifier(5)])
def test_the_parts_of_a_calibrated_policy_add_up_to_its_log_odds(make):
    (X, y), (new, new_y) = boosters.numbers(), boosters.numbers(seed=1)
    policy = Policy(make().fit(X, y), calibration="logistic").fit(new, new_y)
    rest = logit(policy.predict_proba(new)[:, 1]) - np.diff(explain(policy, new).sum(axis=1))[:, 0]
    assert np.ptp(rest) < 1e-9


@pytest.mark.parametrize("calibration", [None, "logistic", "isotonic"])
def test_reasons_are_the_largest_contributions_by_name(calibration):
    X, y = boosters.frame()
    labels = np.where(y, "fraud", "legit")
    source = boosters.lightgbm().fit(X, labels)
    for_legit = source.predict(X, pred_contrib=True)[:, :-1]
    rows = X.assign(id=range(len(X))).iloc[:, ::-1]
    policy = Policy(source, calibration=calibration).fit(rows, labels)
    for model in (policy, import_model(source)):
        assert reasons(model, rows, toward="fraud").tolist() == best_columns(-for_legit, X.columns)
    padded = [[*row, None] for row in best_columns(for_legit, X.columns, 4)]
    assert reasons(policy, rows, toward="legit", top=5).tolist() == padded


def test_a_calibration_that_reverses_the_score_reverses_the_reasons():
    X, y = boosters.numbers()
    source = boosters.lightgbm().fit(X, y)
    with pytest.warns(minrisk.DataWarning, match="reversed"):
        policy = Policy(source, calibration="logistic").fit(X, 1 - y)
    expected = best_columns(-source.predict(X, pred_contrib=True)[:, :-1], range(4))
    assert reasons(policy, X, toward=1).tolist() == expected


def test_a_forests_reasons_raise_its_probability():
    X, y = boosters.numbers(n_classes=3)
    model = import_model(ensemble.RandomForestClassifier(5, random_state=0).fit(X, y))
    expected = best_columns(explain(model, X)[:, :, 1], range(4))
    assert reasons(model, X, toward=1).tolist() == expected


def test_a_column_that_rules_a_rival_out_is_a_reason():
    X = pd.DataFrame({"not c": [*"xxxxxxxxy"], "not b": [*"xxxyyyxxx"], "idle": [*"xyyxyyxyy"]})
    model = NaiveBayes(alpha=0).fit(X, [*"aaabbbccc"])
    assert reasons(model, X[:1], toward="a").tolist() == [["not b", "not c", None]]
    assert reasons(model, X[:1], toward="b").tolist() == [["not c", None, None]]


@pytest.mark.parametrize("objective", ["multiclass", "multiclassova"])
def test_the_shares_of_several_classes_add_up_to_the_calibrated_log_odds(objective):
    from minrisk._reports.evidence import evidence_of
    from minrisk._reports.reasons import _favour

    (X, y), (new, new_y) = boosters.numbers(n_classes=3), boosters.numbers(n_classes=3, seed=1)
    source = boosters.lightgbm(objective=objective).fit(X, y)
    policy = Policy(source, calibration="logistic", priors=[0.7, 0.2, 0.1]).fit(new, new_y)
    evidence = evidence_of(policy)
    shares = _favour(evidence, evidence.parts(new), 1)
    assert np.ptp(logit(policy.predict_proba(new)[:, 1]) - shares.sum(axis=1)) < 1e-6


def test_a_row_that_gets_the_fallback_has_no_reasons():
    X, y = boosters.numbers(holes=False)
    source = ensemble.GradientBoostingClassifier(n_estimators=5).fit(X, y)
    policy, rows = Policy(source, fallback=0).fit(X), np.vstack([[np.nan, 0, 0, 0], X])
    expected = reasons(import_model(source), X, toward=1).tolist()
    assert reasons(policy, rows, toward=1).tolist() == [[None] * 3, *expected]
    assert np.isnan(explain(policy, rows)[0]).all() and np.isnan(explain(policy, rows[:1])).all()
    assert_array_equal(explain(policy, rows)[1:], explain(import_model(source), X))


def test_what_cannot_be_explained_is_refused():
    X, y = boosters.numbers(holes=False)
    source = ensemble.GradientBoostingClassifier(n_estimators=2).fit(X, y)
    linear = import_model(linear_model.LogisticRegression().fit(X, y))
    for model, message in [
        (source, "minrisk.import_model.*not GradientBoostingClassifier"),
        (linear, "means of its columns"),
        (Policy({0: None, 1: 0}).fit([[0.5]]), "not columns of probabilities"),
        (Policy(Policy(source, calibration="isotonic").fit(X, y)).fit(X), "another policy"),
    ]:
        with pytest.raises(TypeError, match=message):
            reasons(model, X, toward=1)
    model = import_model(source)
    with pytest.raises(ValueError, match="toward must be one of the classes"):
        reasons(model, X, toward="block")
    with pytest.raises(ValueError, match="top"):
        reasons(model, X, toward=1, top=0)
    with pytest.raises(ValueError, match="row 0, column 1"):
        explain(model, [[0, np.nan, 0, 0]])
