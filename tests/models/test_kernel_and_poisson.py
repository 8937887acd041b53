import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import special, stats
from sklearn.datasets import load_iris, load_wine

import minrisk
from minrisk import Estimate, NaiveBayes


def silverman(x):
    spread = min(x.std(ddof=1), stats.iqr(x) / 1.34) or x.std(ddof=1) or abs(x[0]) or 1
    return 0.9 * spread * len(x) ** -0.2


def by_exact_sums(X, y, queries):
    scores = np.tile(np.log(np.bincount(y)), (len(queries), 1))
    for k, j in np.ndindex(y.max() + 1, X.shape[1]):
        x = X[(y == k) & ~np.isnan(X[:, j]), j]
        kernels = stats.norm.logpdf(queries[:, j, None], x, silverman(x))
        scores[:, k] += np.nan_to_num(special.logsumexp(kernels, axis=1) - np.log(len(x)))
    return special.softmax(scores, axis=1)


class TestKernel:
    def test_iris_as_in_r(self, loops):
        X, y = load_iris(return_X_y=True)
        assert_allclose(
            NaiveBayes(kinds="kernel").fit(X, y).predict_proba(X[[70]]),
            [[0, 0.1867, 0.8133]],
            atol=0.01,
        )
        assert NaiveBayes(kinds="kernel").fit(X[:, [2]], y).predict([[3.5]]) == 1

    @pytest.mark.parametrize("load", [load_iris, load_wine])
    def test_within_two_hundredths_anywhere_among_the_rows(self, load):
        X, y = load(return_X_y=True)
        rng = np.random.default_rng(0)
        queries = np.vstack([X, rng.uniform(X.min(axis=0), X.max(axis=0), (3000, X.shape[1]))])
        X[rng.random(X.shape) < 0.05] = np.nan
        queries[::7, 1] = np.nan
        found = NaiveBayes(kinds="kernel").fit(X, y).predict_proba(queries)
        assert_allclose(found, by_exact_sums(X, y, queries), atol=0.02)

    @pytest.mark.parametrize(
        "law",
        [stats.norm, stats.cauchy, stats.lognorm(2), stats.uniform],
        ids=["normal", "cauchy", "lognormal", "uniform"],
    )
    def test_many_rows_of_any_shape(self, law):
        rng = np.random.default_rng(1)
        y = (rng.random(30_300) < 0.3).astype(int)
        X = 1e6 + law.rvs(size=(len(y), 1), random_state=rng) * (1 + y[:, None]) + 0.3 * y[:, None]
        found = NaiveBayes(kinds="kernel").fit(X[300:], y[300:]).predict_proba(X[:300])
        assert_allclose(found, by_exact_sums(X[300:], y[300:], X[:300]), atol=0.02)

    def test_batches_of_many_rows_give_the_same_model(self):
        rng = np.random.default_rng(2)
        y = rng.integers(0, 2, 30_000)
        X, stream = rng.normal(y[:, None], 1), NaiveBayes(kinds="kernel")
        for rows in np.array_split(np.argsort(X[:, 0]), 7):
            stream.partial_fit(X[rows], y[rows])
        whole = NaiveBayes(kinds="kernel").fit(X, y)
        assert_allclose(stream.predict_proba(X), whole.predict_proba(X), atol=1e-9)

    def test_its_densities_draws_and_risks_agree(self):
        X, y = load_iris(return_X_y=True)
        model, x = NaiveBayes(kinds="kernel").fit(X[:, [0]], y), np.linspace(2, 10, 400_001)
        joint = np.exp(model.predict_joint_log_proba(x[:, None])) * (x[1] - x[0])
        assert_allclose(joint.sum(axis=0), 1 / 3, atol=1e-4)
        assert model.bayes_risk() == Estimate(approx(1 - joint.max(axis=1).sum(), abs=1e-4))
        rows, labels = model.sample(100_000, rng=0)
        assert 1 - model.score(rows, labels) == approx(model.bayes_risk().value, abs=0.005)
        cuts = minrisk.decision_boundaries(model)[:, None]
        assert (model.predict(cuts) != model.predict(np.nextafter(cuts, 0))).all() and len(cuts) > 1
        worth = minrisk.value_of_information(model, [[np.nan]]).item()
        assert worth == approx(2 / 3 - model.bayes_risk().value)

    def test_columns_that_say_little(self):
        X = np.array(
            [[5, np.nan, 1, 2], [5, np.nan, 2, 2], [5, np.nan, np.nan, 2], [5, np.nan, np.nan, 9]]
        )
        model = NaiveBayes(kinds="kernel").fit(X, [0, 0, 0, 1])
        assert_allclose(model.predict_proba([[7, 3, 1.2, np.nan]]), [[0.75, 0.25]])
        query = np.array([[4.0]])
        # Constant classes divide the whole column's bandwidth by their numbers of rows.
        whole = 0.9 * stats.iqr(X[:, 3]) / 1.34 * 4**-0.2
        kernels = stats.norm.pdf(4, [2, 9], [whole / 3, whole]) * [3, 1]
        assert_allclose(
            model.predict_proba(np.pad(query, [(0, 0), (3, 0)], constant_values=np.nan))[0],
            kernels / kernels.sum(),
            atol=0.02,
        )
        assert_array_equal(model.sample(2, rng=0)[0][:, :2], [[5, np.nan]] * 2)


class TestPoisson:
    @pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, pd.DataFrame])
    @pytest.mark.parametrize("n_classes", [2, 5])
    def test_against_scipy(self, loops, layout, n_classes):
        rng = np.random.default_rng(0)
        y = rng.integers(0, n_classes, 500)
        X = rng.poisson(rng.uniform(0.2, 30, (n_classes, 6))[y]).astype(float)
        X[:100][rng.random((100, 6)) < 0.2] = np.nan
        model = NaiveBayes(kinds="poisson", alpha=0.5).fit(layout(X), y)
        rates = [
            (np.nansum(X[y == k], 0) + 0.5) / (X[y == k] >= 0).sum(0) for k in range(n_classes)
        ]
        parts = np.nan_to_num(stats.poisson.logpmf(X[:, None], rates))
        joint = parts.sum(axis=2) + np.log(np.bincount(y) / 500)
        assert_allclose(model.predict_joint_log_proba(layout(X)), joint)
        assert_allclose(model.predict_proba(layout(X)), special.softmax(joint, axis=1), atol=1e-12)
        assert_allclose(minrisk.explain(model, X), parts.swapaxes(1, 2))

    def test_the_textbook_risk(self):
        model = NaiveBayes(kinds="poisson", alpha=0).fit([[2], [5]], [0, 1])
        assert model.bayes_risk() == Estimate(approx(0.203951, abs=5e-7))
        assert minrisk.decision_boundaries(model).tolist() == [4]
        assert minrisk.value_of_information(model, [[None]]).item() == approx(0.296049, abs=5e-7)

    def test_large_counts_keep_their_digits(self):
        model = NaiveBayes(kinds="poisson", alpha=0).fit([[10**14], [10**14 + 10**7]], [0, 1])
        logs = model.predict_log_proba([[10**14 + 2 * 10**7]])[0]
        assert logs[1] - logs[0] == approx(1.5, abs=1e-6)

    def test_a_rate_of_zero(self):
        model = NaiveBayes(kinds="poisson", alpha=0).fit([[0, 1], [1, 0]], [0, 1])
        for predict in (model.predict_proba, lambda X: list(map(model.compile().predict_proba, X))):
            assert_array_equal(predict([[0, 0], [3, 0], [0, 1]]), [[0.5, 0.5], [0, 1], [1, 0]])
            with pytest.raises(ValueError, match="row 0 of X is impossible"):
                predict([[1, 1]])

    @pytest.mark.parametrize("bad", [-1, 2.5, np.inf, 1e16, 1e-300])
    def test_what_is_not_a_count(self, bad):
        X, y = np.ones((300, 5)), np.arange(300) % 2
        model = NaiveBayes(kinds={3: "poisson"}).fit(X, y)
        X[271, 3] = bad
        calls = [model.predict, lambda X: model.fit(X, y), lambda X: minrisk.explain(model, X)]
        for call in calls:
            with pytest.raises(ValueError, match="in row 271, column 3"):
                call(X)
        with pytest.raises(ValueError, match="column 3"):
            model.compile().predict(X[271])
        model.fit(X, y, np.arange(300) != 271)


class TestAmongOtherKinds:
    KINDS = (("amount", "kernel"), ("tries", "poisson"), ("age", "gaussian"))

    @pytest.fixture
    def rows(self):
        rng = np.random.default_rng(3)
        y = rng.integers(0, 3, 400)
        X = pd.DataFrame(
            {
                "amount": rng.lognormal(y),
                "shop": rng.choice(list("abc"), 400),
                "tries": rng.poisson(1 + y),
                "age": rng.normal(y),
                "hour": rng.random(400) * (2 + y),
            }
        )
        return X.mask(rng.random(X.shape) < 0.1), np.array(["fraud", "legit", "test"])[y]

    def model(self):
        return NaiveBayes(kinds=dict(self.KINDS), bins=[1, 2])

    def test_the_columns_add_up(self, rows):
        X, y = rows
        model = self.model().fit(X, y)
        joint = minrisk.explain(model, X).sum(axis=1) + np.log(model.priors_)
        assert_allclose(model.predict_joint_log_proba(X), joint)
        assert_allclose(model.predict_proba(X), special.softmax(joint, axis=1), atol=1e-12)
        compiled = model.compile()
        assert_allclose([compiled.predict_proba(row) for row in X.values], model.predict_proba(X))

    def test_weights_streams_and_files(self, rows, tmp_path):
        X, y = rows
        weights = np.random.default_rng(0).integers(0, 4, len(y))
        repeated = np.repeat(np.arange(len(y)), weights)
        expected = self.model().fit(X.iloc[repeated], y[repeated]).predict_proba(X)
        parts = [self.model().fit(X[y == k], y[y == k], weights[y == k]) for k in np.unique(y)]
        merged = parts[2].merge(parts[0]).merge(parts[1])
        merged.save(tmp_path / "model")
        twins = [minrisk.load(tmp_path / "model"), pickle.loads(pickle.dumps(merged))]
        for model in (self.model().fit(X, y, weights), merged, *twins):
            assert_allclose(model.predict_proba(X), expected, atol=1e-9)
