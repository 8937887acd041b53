"""Gaussian NaiveBayes, LDA and QDA on hard data. Expected values are P(class 0)."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from awkward import rngs
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import special, stats
from sklearn import datasets, discriminant_analysis, naive_bayes

from minrisk import LDA, QDA, NaiveBayes

X, y = np.array([[0.0], [1], [2], [3], [5], [7]]), np.array([0, 0, 0, 1, 1, 1])


def GNB(**params):
    return NaiveBayes(kinds="gaussian", **params)


def p0(model, *query):
    return model.predict_proba([query])[0, 0]


def six_digits(value):
    return approx(value, abs=5e-7)


each = pytest.mark.parametrize(
    ("make", "expected"), [(GNB, 0.544264), (QDA, 0.544264), (LDA, 0.768525)]
)


@each
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1e9)])
def test_units_and_offsets(make, expected, scale, offset):
    assert p0(make().fit(X * scale + offset, y), 2.5 * scale + offset) == six_digits(expected)


@each
@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 1e300])
def test_scales_that_cannot_be_squared_are_refused(make, expected, scale):
    for data in (X, np.array([[-1.0], [0], [1], [-2], [0], [2]]), y[:, None] + 1.0):
        with pytest.raises(ValueError, match=r"column 0 .* rescale"):
            make().fit(data * scale, y)
    model = make().partial_fit(X[:1] * scale, y[:1])
    with pytest.raises(ValueError, match=r"column 0 .* rescale"):
        model.partial_fit(X[1:2] * scale, y[1:2])


def test_far_queries_are_right_or_refused():
    assert p0(LDA().fit(X, y), 1e200) == 0
    for make in (GNB, QDA):
        assert p0(make().fit(X, y), 1e100) == 0
        with pytest.raises(ValueError, match=r"row 0 .* too far"):
            p0(make().fit(X, y), 1e200)
        # Equal variances: the squares cancel, and rounding would leave a tie.
        with pytest.raises(ValueError, match=r"row 0 .* too far"):
            p0(make().fit([[0], [2], [4], [6]], [0, 0, 1, 1]), 1e20)


@each
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("constant", [0, 0.1, 1])
def test_a_constant_column_carries_no_evidence(make, expected, dtype, constant):
    model = make().fit(np.hstack([X, np.full_like(X, constant)]).astype(dtype), y)
    assert p0(model, 2.5, 1e5) == six_digits(expected)


@pytest.mark.parametrize(("make", "expected"), [(QDA, 0.544264), (LDA, 0.768525)])
def test_a_collinear_column_adds_nothing(make, expected):
    assert p0(make().fit(np.hstack([X, 2 * X]), y), 2.5, 5) == six_digits(expected)


def test_a_large_column_does_not_raise_the_floor_of_a_small_one():
    data = np.column_stack([X * 1e-3, [-1e3, 0, 1e3] * 2])
    assert p0(GNB().fit(data, y), 1e-3, 0) == six_digits(0.975711)


def test_lda_with_a_column_that_rounds():
    assert p0(LDA().fit(np.hstack([X, np.full_like(X, 0.1)])[:5], y[:5]), 2.5, 0.1) == approx(0.6)


@pytest.mark.parametrize("make", [GNB, LDA, QDA])
@pytest.mark.parametrize("mixing", [np.eye(2), [[1, 0], [0, 1e9]], [[1e-9, 0], [0, 1]]])
def test_a_perfectly_separating_column(make, mixing):
    data = np.array([[0, 1], [0, 2], [1, 1], [1, 2]]) @ mixing
    assert make().fit(data, [0, 0, 1, 1]).predict(data).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("make", [LDA, QDA])
def test_a_perfectly_separating_direction(make):
    data = np.array([[1, 1], [2, 2], [2, 1], [3, 2]])
    assert make().fit(data, [0, 0, 1, 1]).predict(data).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("make", [GNB, LDA, QDA])
def test_with_nothing_but_a_constant_the_prior_remains(make):
    assert p0(make().fit([[4], [4], [4]], [0, 1, 1]), 4) == approx(1 / 3)


def test_qda_on_breast_cancer_in_any_units():
    data, target = datasets.load_breast_cancer(return_X_y=True)
    decisions = QDA().fit(data, target).predict(data)
    assert (decisions == target).mean() > 0.97
    rescaled = data * 10.0 ** np.random.default_rng(0).integers(-8, 9, 30)
    assert_array_equal(QDA().fit(rescaled, target).predict(rescaled), decisions)


@pytest.mark.parametrize("shrinkage", [0.1, 1, "auto"])
@pytest.mark.parametrize("ddof", [0, 1])
def test_shrinkage_serves_classes_with_too_few_rows(shrinkage, ddof):
    labels = np.array([0, 1, 1, 1, 2, 2, 2, 2])
    data = np.random.default_rng(0).normal(size=(8, 12)) + 4 * labels[:, None]
    for make in (LDA, QDA):
        assert_array_equal(
            make(shrinkage=shrinkage, ddof=ddof).fit(data, labels).predict(data), labels
        )
        automatic = make(shrinkage="auto", ddof=ddof).fit(data, labels)
        assert_array_equal(make(ddof=ddof).fit(data, labels).covariance_, automatic.covariance_)


def test_shrinkage_pulls_toward_the_pooled_diagonal():
    data, labels = np.random.default_rng(0).normal(size=(40, 3)) * [1, 10, 100], np.arange(40) % 2
    own = np.array([np.cov(data[labels == k].T, ddof=0) for k in (0, 1)])
    target = np.diag(own.mean(axis=0).diagonal())
    assert_allclose(QDA(shrinkage=0.3).fit(data, labels).covariance_, 0.7 * own + 0.3 * target)
    assert_allclose(
        LDA(shrinkage=0.3).fit(data, labels).covariance_, 0.7 * own.mean(0) + 0.3 * target
    )


@pytest.mark.parametrize("make", [LDA, QDA])
def test_auto_shrinkage_is_near_the_best_amount(make):
    rng, truth = np.random.default_rng(0), 0.7 * np.eye(20) + 0.3
    samples, labels = rng.multivariate_normal(np.zeros(20), truth, (20, 60)), np.arange(60) % 2

    def error(shrinkage):
        """The formula minimises the expected error, so this is a mean over samples."""
        fits = [make(shrinkage=shrinkage, ddof=1).fit(data, labels) for data in samples]
        return np.mean([(fit.covariance_ - truth) ** 2 for fit in fits])

    assert error("auto") < min(error(1e-12), 1.15 * min(map(error, np.linspace(0, 1, 11))))


def test_lda_priors_and_tails():
    assert p0(LDA(priors=[0.9, 0.1]).fit(X, y), 4) == six_digits(0.449479)
    assert LDA().fit(X, y).predict_log_proba([[30]])[0, 0] == approx(-64.8)
    assert p0(LDA().fit(X, y), 20) == approx(1.908909e-18, abs=5e-25)


@each
def test_weights(make, expected):
    assert p0(make().fit(X, y, np.full(6, 1e-10)), 2.5) == six_digits(expected)
    assert p0(make().fit([*X, [1e200]], [*y, 0], [1] * 6 + [0]), 2.5) == six_digits(expected)
    with pytest.raises(ValueError, match="ddof=1"):
        make(ddof=1).fit(X, y, np.full(6, 1e-10))


def test_an_outlier_of_weight_zero():
    assert p0(GNB().fit([*X, [1e6]], [*y, 0], [1] * 6 + [0]), 1) == six_digits(0.975711)


def test_float32_sums_keep_their_digits():
    data, labels = np.tile(np.float32([[1000], [1001]]), (250_000, 1)), np.zeros(500_000, int)
    for model, spread in [(GNB(), "variances_"), (LDA(), "covariance_"), (QDA(), "covariance_")]:
        assert model.fit(data, labels).means_.item() == approx(1000.5, rel=1e-14)
        assert getattr(model, spread).item() == approx(0.25, rel=1e-12)


def test_missing_cells_are_skipped_in_fitting_and_predicting():
    data = np.vstack([np.column_stack([X, X**2]), [[np.nan, 3], [np.nan, 30]]])
    assert p0(GNB().fit(data, [*y, 0, 1]), 2.5, np.nan) == six_digits(0.544264)
    assert p0(GNB().fit(data * [1, np.nan], [*y, 0, 1]), 2.5, 9) == six_digits(0.544264)


def test_a_class_that_never_had_a_column_takes_the_whole_column():
    model = GNB().fit([*X, [np.nan]], [*y, 2])
    assert (model.means_[2, 0], model.variances_[2, 0]) == approx((X.mean(), X.var()))


@pytest.mark.parametrize("make", [LDA, QDA])
def test_discriminants_refuse_missing_cells(make):
    with pytest.raises(ValueError, match=r"NaN\) in row 6, column 0"):
        make().fit([*X, [np.nan]], [*y, 0])
    with pytest.raises(ValueError, match=r"NaN\) in row 1, column 0"):
        make().fit(X, y).predict([[1], [np.nan]])


def oracle(data, labels, queries, form):
    """Log-posteriors in 60-digit arithmetic."""
    groups = [mpmath.matrix(data[labels == k].tolist()) for k in np.unique(labels)]
    means = [mpmath.ones(1, g.rows) * g / g.rows for g in groups]
    centred = [g - mpmath.ones(g.rows, 1) * m for g, m in zip(groups, means, strict=True)]
    covariances = [c.T * c / c.rows for c in centred]
    if form is LDA:
        covariances = [
            sum((c.T * c for c in centred[1:]), centred[0].T * centred[0]) / len(data)
        ] * len(groups)
    if form is GNB:
        covariances = [mpmath.diag([c[j, j] for j in range(c.rows)]) for c in covariances]
    for query in queries:
        gaps = [mpmath.matrix([query.tolist()]) - m for m in means]
        joint = [
            mpmath.log(g.rows) - mpmath.log(mpmath.det(c)) / 2 - (gap * c**-1 * gap.T)[0] / 2
            for g, c, gap in zip(groups, covariances, gaps, strict=True)
        ]
        yield [
            float(-mpmath.log1p(sum(mpmath.exp(o - j) for o in joint if o is not j))) for j in joint
        ]


@pytest.mark.parametrize("make", [GNB, LDA, QDA])
@settings(max_examples=5)
@given(rngs)
def test_against_high_precision_in_the_middle_and_the_tails(make, rng):
    labels = np.arange(31) % 3
    data = (rng.normal(size=(31, 3)) @ (np.eye(3) + 0.5) + labels[:, None]) * [1e-6, 1, 1e6]
    queries = data[:6] * np.array([1, 1, 3, 10, 30, 1000])[:, None]
    with mpmath.workdps(60):
        expected = np.array(list(oracle(data, labels, queries, make)))
    model = make().fit(data, labels)
    assert_allclose(model.predict_log_proba(queries), expected, rtol=1e-9, atol=1e-300)
    assert_allclose(model.predict_proba(queries), np.exp(expected), rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_against_scikit_learn(n_classes):
    data, labels = datasets.load_wine(return_X_y=True)
    data, labels = data[labels < n_classes], labels[labels < n_classes]
    lsqr = discriminant_analysis.LinearDiscriminantAnalysis(solver="lsqr")
    quadratic = discriminant_analysis.QuadraticDiscriminantAnalysis(tol=0)
    for ours, theirs in [(GNB(), naive_bayes.GaussianNB(var_smoothing=0)), (LDA(), lsqr)]:
        expected = theirs.fit(data, labels).predict_proba(data)
        assert_allclose(ours.fit(data, labels).predict_proba(data), expected, atol=1e-9)
    for name in ("means_", "covariance_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(lsqr, name), rtol=1e-7)
    expected = quadratic.fit(data, labels).predict_proba(data)
    assert_allclose(QDA().fit(data, labels).predict_proba(data), expected, atol=1e-9)


def test_ddof_one_gives_the_unbiased_variances():
    assert_allclose(GNB(ddof=1).fit(X, y).variances_, [[1], [4]])
    assert_allclose(QDA(ddof=1).fit(X, y).covariance_, [[[1]], [[4]]])
    assert_allclose(LDA(ddof=1).fit(X, y).covariance_, [[2.5]])


@pytest.mark.parametrize("d", [3, 130])
def test_joint_log_densities(d):
    rng = np.random.default_rng(0)
    means, factors = rng.normal(size=(40, d)), rng.normal(size=(2, d, 2 * d))
    covariances, rows = factors @ factors.swapaxes(1, 2), rng.normal(size=(500, d))
    quadratic = [stats.multivariate_normal(means[k], covariances[k]).logpdf(rows) for k in (0, 1)]
    found = QDA.from_params(means[:2], covariances).predict_joint_log_proba(rows)
    assert_allclose(found.T, quadratic - np.log(2))
    linear = stats.multivariate_normal(cov=covariances[0]).logpdf(rows[:, None] - means)
    assert_allclose(
        LDA.from_params(means, covariances[0]).predict_joint_log_proba(rows), linear - np.log(40)
    )


def test_from_params_follows_the_given_classes():
    model = QDA.from_params(
        [[5], [1]], [[[8 / 3]], [[2 / 3]]], classes=["z", "a"], priors=[0.25, 0.75]
    )
    odds = 3 * 0.544264 / 0.455736
    assert p0(model, 2.5) == six_digits(odds / (1 + odds))
    with pytest.raises(ValueError, match="from_params"):
        model.partial_fit([[1]], ["a"])


@pytest.mark.parametrize(
    ("covariance", "message"),
    [
        ([[1, 2], [2, 1]], "positive semi-definite"),
        ([[-1, 0], [0, 1]], "positive semi-definite"),
        ([[1, 0.5], [0, 1]], "symmetric"),
        ([[1]], "shape"),
        ([[np.nan, 0], [0, 1]], "finite"),
    ],
)
def test_from_params_refuses(covariance, message):
    with pytest.raises(ValueError, match=f"covariance .*{message}"):
        LDA.from_params([[0, 0], [1, 1]], covariance)


@pytest.mark.parametrize("params", [{"shrinkage": 1.5}, {"shrinkage": "ledoit"}, {"ddof": -1}])
def test_bad_settings(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        LDA(**params).fit(X, y)


@pytest.mark.parametrize("offset", [0.1, 1e3])
def test_wide_lda_with_many_classes(offset):
    """At this width the product is summed over several slabs of columns."""
    rng = np.random.default_rng(0)
    means, rows = rng.normal(size=(50, 260)) / 10, rng.normal(size=(4500, 260))
    cost = rng.random((len(rows), 50, 2))
    expected = special.softmax(rows @ means.T - (means**2).sum(axis=1) / 2, axis=1)
    model = LDA.from_params(means + offset, np.eye(260))
    assert_allclose(model.predict_proba(rows + offset), expected, rtol=1e-9)
    best = np.einsum("nk,nka->na", expected, cost).argmin(axis=1)
    assert_array_equal(model.predict(rows + offset, cost=cost), best)
    rows[4400, 7] = np.nan
    with pytest.raises(ValueError, match="row 4400, column 7"):
        model.predict(rows)


@pytest.mark.parametrize("make", [GNB, LDA, QDA])
@pytest.mark.parametrize("column", range(6))
def test_infinity_is_refused_even_in_a_column_that_carries_no_evidence(make, column):
    data = np.random.default_rng(0).normal(size=(96, 6)) * [0, 1, 1, 0, 1, 0]
    model = make().fit(data, np.arange(96) % 2)
    data[50, column] = -np.inf
    for method in (model.predict, model.predict_joint_log_proba):
        with pytest.raises(ValueError, match=f"row 50, column {column}"):
            method(data)


@pytest.mark.parametrize("extra", [[0, 0], [0, 2], [1e6, 1]])
def test_a_redundant_column_leaves_a_narrow_class_narrow(extra):
    corners = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]])
    data, query = np.vstack([corners * [1e-6, 1], corners]), np.array([[3e-5, 0]])
    widen = np.column_stack([np.eye(2), extra])
    found = QDA().fit(data @ widen, [0] * 4 + [1] * 4).predict_log_proba(query @ widen)
    assert found[0, 0] == approx(np.log(1e6) - 450, rel=1e-6)


def test_a_frame_of_means_is_matched_by_label():
    means = pd.DataFrame({"a": [2, 0], "b": [0, 0]}, index=["well", "ill"])
    for classes in (None, ["ill", "well"], ["well", "ill"]):
        model = LDA.from_params(means, np.eye(2), classes=classes)
        assert model.predict(means).tolist() == ["well", "ill"]
    assert model.feature_names_in_.tolist() == ["a", "b"]


@pytest.mark.parametrize("make", [GNB, LDA, QDA])
def test_a_class_without_rows_has_no_mean(make):
    assert_allclose(make().partial_fit(X, y, classes=[0, 1, 2]).means_, [[1], [5], [np.nan]])
