import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

import minrisk
from minrisk import (
    LDA,
    QDA,
    DataWarning,
    Estimate,
    HistogramBayes,
    KnownBayes,
    NaiveBayes,
    least_favourable_priors,
    value_of_information,
)

MISS = [[0, 1], [5, 0]]
TEST = {"ill": [90, 10], "well": [20, 80]}


class TestMinimax:
    @pytest.mark.parametrize(
        "model",
        [
            LDA.from_params([0, 2], 1, cost=MISS),
            KnownBayes({0: stats.norm(0), 1: stats.norm(2)}, cost=MISS),
        ],
    )
    def test_two_normals(self, model):
        priors = least_favourable_priors(model)
        rule = model.replace(priors=priors)
        found = [priors[1], *minrisk.decision_boundaries(rule), rule.bayes_risk().value]
        assert_allclose(found, [0.364034, 0.474230, 0.317668], atol=5e-7)
        assert_allclose((rule.rates_of(rule) * MISS).sum(axis=1), 0.317668, atol=5e-7)

    def test_the_clinic_needs_a_coin(self, clinic, five_to_one):
        model = clinic.replace(cost=five_to_one)
        with pytest.warns(DataWarning, match="worst case is 1, which is 0.372385 above"):
            priors = least_favourable_priors(model)
        assert priors[0] == approx(0.372385, abs=5e-7)
        assert model.replace(priors=priors).bayes_risk().value == approx(0.627615, abs=5e-7)

    def test_a_symmetric_table_needs_none(self):
        model = HistogramBayes.from_counts([[3, 1], [1, 3]], bins=[0])
        assert least_favourable_priors(model).tolist() == [0.5, 0.5]

    def test_by_monte_carlo(self):
        laws = {k: [stats.norm(k * 2**0.5)] * 2 for k in (0, 1)}
        assert least_favourable_priors(KnownBayes(laws, cost=MISS))[1] == approx(0.364, abs=0.005)

    def test_three_classes_are_refused(self):
        with pytest.raises(ValueError, match="needs two classes"):
            least_favourable_priors(LDA.from_params([0, 1, 2], 1))


class TestOneColumn:
    def test_any_number_of_gaussians_is_exact(self):
        model = LDA.from_params([0, 2, 4], 1)
        assert model.bayes_risk() == Estimate(approx(4 / 3 * stats.norm.cdf(-1), abs=1e-12))
        assert_allclose(minrisk.decision_boundaries(model), [1, 3])
        below = stats.norm.cdf([-np.inf, 1, 3, np.inf], [[0], [2], [4]])
        assert_allclose(model.rates_of(model), np.diff(below), atol=1e-12)

    def test_narrow_gaussians_far_apart(self):
        model = QDA.from_params([0, 1e3, 2e3], [1e-12, 1e-12, 1e-12])
        assert model.bayes_risk() == Estimate(0)

    def test_a_table_as_the_rule(self):
        rule = HistogramBayes.from_counts([[1, 0, 1], [0, 1, 0]], bins=[0.3, 0.3 + 1e-7])
        inside = np.diff(stats.norm.cdf([0.3, 0.3 + 1e-7], [[0], [2]]))[:, 0]
        assert_allclose(LDA.from_params([0, 2], 1).rates_of(rule)[:, 1], inside, rtol=1e-6)

    @pytest.mark.parametrize("kind", ["gaussian", "kernel"])
    @pytest.mark.parametrize("value", [3, np.nan])
    def test_a_column_that_says_nothing(self, kind, value):
        model = NaiveBayes(kinds=kind).fit([[value]] * 4, [0, 1, 2, 2])
        assert model.bayes_risk() == Estimate(0.5)
        assert not len(minrisk.decision_boundaries(model))


class TestTables:
    def test_rates(self, clinic):
        assert_allclose(clinic.rates_of(clinic), [[0.2, 0.8], [0.01, 0.99]])
        all_healthy = clinic.replace(priors={"cancer": 0, "healthy": 1})
        assert_allclose(all_healthy.rates_of(clinic), [[0.2, 0.8], [0.01, 0.99]])

    def test_a_rule_given_cell_by_cell(self, clinic):
        rule = ["cancer", "cancer", "healthy"]
        assert_allclose(clinic.rates_of(rule), [[0.7, 0.3], [0.11, 0.89]])
        assert clinic.risk_of(rule).value == approx(0.1 * 0.3 + 0.9 * 0.11)
        assert clinic.excess_risk_of(np.array(rule)).value == approx(0.129 - 0.089)
        with pytest.raises(ValueError, match=r"an action for each cell, \(3,\)"):
            clinic.risk_of(rule[:2])
        with pytest.raises(ValueError, match="rule has 'flu'"):
            clinic.risk_of(["flu"] * 3)

    def test_a_diagnostic_table(self, tmp_path):
        model = HistogramBayes.from_counts(TEST, categories=["positive", "negative"])
        model.save(tmp_path / "model")
        for twin in (model, minrisk.load(tmp_path / "model")):
            assert_allclose(twin.predict_proba([["positive"]]), [[90 / 110, 20 / 110]])
        labelled = pd.Series({"positive": "ill", "negative": "well"})
        assert_allclose(model.rates_of(labelled), [[0.9, 0.1], [0.2, 0.8]])
        with pytest.raises(ValueError, match="rule is a plain array"):
            model.rates_of(["ill", "well"])
        assert_array_equal(model.partial_fit([["negative"]], ["ill"]).counts_, [[11, 90], [80, 20]])

    def test_labels_beat_positions(self):
        frame = pd.DataFrame(TEST, index=["positive", "negative"]).T
        for counts in (frame, dict(frame.iterrows())):
            for categories in (["negative", "positive"], {"test": ["positive", "negative"]}):
                model = HistogramBayes.from_counts(counts, categories=categories)
                assert_array_equal(model.counts_, [[10, 90], [80, 20]])

    def test_bins_beside_categories(self):
        counts = np.arange(12.0).reshape(2, 2, 3)
        named = {"categories": {"smokes": [True, False]}, "bins": {"age": [40, 60]}}
        for layout in (named, {"categories": {0: [True, False]}, "bins": [40, 60]}):
            model = HistogramBayes.from_counts(counts, **layout)
            assert_allclose(model.predict_proba([[True, 50]]), [[1 / 8, 7 / 8]])
        with pytest.raises(ValueError, match="could be 'age' or 'sex'"):
            HistogramBayes.from_counts(
                counts[..., :2], categories={"sex": ["f", "m"]}, bins={"age": [40]}
            )

    @pytest.mark.parametrize(
        ("layout", "message"),
        [
            ({}, "needs bins, categories or both"),
            ({"categories": ["a", "b", "c"]}, r"make \(3,\)"),
            ({"categories": ["a", "a"]}, "more than once"),
            ({"categories": ["a", None]}, "missing label"),
            ({"categories": ["a", "b"], "bins": [1]}, "give a dict"),
            ({"categories": {"x": ["a", "b"]}, "bins": {"x": [1]}}, "both name"),
        ],
    )
    def test_bad_layouts(self, layout, message):
        with pytest.raises((TypeError, ValueError), match=message):
            HistogramBayes.from_counts(TEST, **layout)


class TestValueOfAJointTable:
    def test_a_copy_is_worth_nothing(self):
        x, y = [0, 0, 0, 1, 0, 1, 1, 1, 1], [0, 0, 0, 0, 1, 1, 1, 1, 1]
        X, query = np.c_[x, x], [[0, np.nan], [1, np.nan]]
        assert not value_of_information(HistogramBayes(alpha=0).fit(X, y), query).any()
        assert value_of_information(NaiveBayes(alpha=0).fit(X, y), query).any()

    def test_against_enumeration(self):
        rng = np.random.default_rng(0)
        counts, cost = rng.integers(0, 9, (3, 2, 4, 3)), rng.random((3, 4))
        layout = {"categories": {0: ["a", "b"]}, "bins": {1: [1, 2, 3], 2: [1, 2]}}
        model = HistogramBayes.from_counts(counts, cost=cost, **layout)
        risks = np.einsum("kij,ka->ija", counts[:, 1], cost) / counts[:, 1].sum()
        now = risks.sum(axis=(0, 1)).min()
        expected = [0, *(now - risks.sum(axis=other).min(axis=1).sum() for other in (1, 0))]
        assert_allclose(value_of_information(model, [["b", None, None]]), [expected], atol=1e-15)
