"""Intervals keep their promise with rare classes, large amounts and unequal weights."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats
from scipy.special import expit, logit

from minrisk import Cost, HistogramBayes, NaiveBayes, evaluate, plot, uncertainty


def share_covered(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high))


def test_frauds_that_are_rare_and_larger_than_other_payments():
    rng, reports = np.random.default_rng(2), []
    for _ in range(300):
        y = rng.random(2000) < 0.002
        blocked = (rng.normal(3 * y) > 2.6) * 1
        cost = Cost.binary(false_positive=10, false_negative=rng.lognormal(np.where(y, 6, 3.5)))
        reports.append(evaluate(y * 1, None, cost, decisions=blocked, baseline=0))
    at_stake = 0.002 * np.exp(6.5)
    risk = at_stake * stats.norm.cdf(-0.4) + 9.98 * stats.norm.sf(2.6)
    assert share_covered([report.interval for report in reports], risk) >= 0.9
    assert share_covered([report.gain_interval for report in reports], at_stake - risk) >= 0.9


@pytest.mark.parametrize(("fraud", "legit", "slack"), [(500, 20, 1.01), (20, 500, 1.3)])
def test_an_unseen_miss_is_priced_from_the_frauds(fraud, legit, slack):
    y = (np.arange(5000) < 100) * 1
    cost = Cost.binary(false_positive=10, false_negative=np.where(y, fraud, legit))
    expected = fraud * stats.binomtest(0, 5000).proportion_ci().high
    assert 0.999 * expected < evaluate(y, None, cost, decisions=y).interval[1] < slack * expected


@pytest.mark.parametrize("design", ["amounts", "class", "action", "chance"])
def test_weighted_rows(design):
    rng, share, reports = np.random.default_rng(0), 0.02, []
    for _ in range(200):
        y = rng.random(6000) < share
        score = rng.normal(3 * y)
        is_thinned = {"class": ~y, "action": score < 2.6}.get(design, rng.random(6000) < 0.7)
        kept = ~is_thinned | (rng.random(6000) < 0.03)
        weights = np.where(is_thinned, 1 / 0.03, 1)[kept]
        if design == "amounts":
            weights = rng.lognormal(4, 1, len(weights))
        y, score = y[kept] * 1, score[kept]
        proba, rules = expit(3 * score - 4.5 + logit(share)), (score > [[2.6], [3.6]]) * 1
        options = {"sample_weight": weights, "decisions": rules[0], "baseline": rules[1]}
        reports.append(evaluate(y, proba, [[0, 1], [5, 0]], **options))
    alarms, misses = stats.norm.sf([2.6, 3.6]), stats.norm.cdf([-0.4, 0.6])
    risk, other = (1 - share) * alarms + 5 * share * misses
    for truth, intervals in [
        (risk, [report.interval for report in reports]),
        (other - risk, [report.gain_interval for report in reports]),
        (alarms[0], [report.rate_intervals[0, 1] for report in reports]),
        (misses[0], [report.rate_intervals[1, 0] for report in reports]),
    ]:
        assert share_covered(intervals, truth) >= 0.92
    widths = [np.ptp(report.interval) for report in reports]
    assert np.mean(widths) < 2 * 3.92 * np.std([report.risk for report in reports])
    assert np.mean(["cannot be trusted" in str(report) for report in reports]) <= 0.05


def test_weights_by_class_leave_the_rates_exact():
    y, decisions = np.repeat([0, 0, 1, 1], [95, 5, 0, 40]), np.repeat([0, 1], [95, 45])
    report = evaluate(y, None, decisions=decisions, sample_weight=np.where(y, 1, 1 / 0.03))
    assert_allclose(report.rate_intervals[0, 1], stats.binomtest(5, 100).proportion_ci())
    assert_allclose(report.rate_intervals[1, 0], stats.binomtest(0, 40).proportion_ci())


@pytest.mark.parametrize("priors", [None, [0.9, 0.1]])
@pytest.mark.parametrize("is_clustered", [False, True])
def test_weights_are_relative_and_repeats_are_rows(priors, is_clustered):
    rng = np.random.default_rng(0)
    proba, weights, repeats = rng.random(400), rng.lognormal(size=400), rng.integers(0, 4, 400)
    y, amounts = (rng.random(400) < proba**3) * 1, rng.lognormal(size=400)

    def report_on(rows, **options):
        cost = Cost.binary(false_positive=1, false_negative=amounts[rows])
        clusters = rows % 30 if is_clustered else None
        options |= {"priors": priors, "baseline": 0, "clusters": clusters}
        return evaluate(y[rows], proba[rows], cost, **options)

    rows = np.arange(400)
    counted = report_on(rows, sample_weight=1e9 * weights, repeats=repeats)
    listed = report_on(rows.repeat(repeats), sample_weight=1e-9 * weights.repeat(repeats))
    for name, value in counted.to_dict().items():
        assert_allclose(value, listed.to_dict()[name], rtol=1e-7, err_msg=name)
    assert counted.n_rows == repeats.sum() == approx(counted.confusion.sum())
    assert counted.auc == approx(report_on(rows, repeats=weights * repeats).auc)
    assert priors or "cannot be trusted" in str(counted)


def test_reliability_takes_weights_and_repeats():
    y, proba = np.array([0, 1, 0, 1]), [0.2, 0.2, 0.7, 0.7]

    def bars(**options):
        ax = plot.reliability(y, proba, bins=2, ax=Figure().subplots(), **options)
        return np.array(ax.containers[0][2][0].get_segments())[:, :, 1]

    exact = [stats.binomtest(hits, 50).proportion_ci() for hits in (10, 35)]
    assert_allclose(bars(repeats=[40, 10, 15, 35], sample_weight=[1000] * 4), exact)
    assert_allclose(bars(sample_weight=[1000] * 4), bars())


@pytest.mark.parametrize(
    "name", ["proba", "sample_weight", "repeats", "baseline", "decisions", "clusters"]
)
def test_series_in_another_order_are_refused(name):
    y = pd.Series([0, 0, 1, 1])
    with pytest.raises(ValueError, match=f"y_true and {name} hold the same labels"):
        evaluate(y, **{"proba": [0.1, 0.2, 0.7, 0.9], name: y[::-1]})


def test_no_class_is_taken_for_positive_unless_it_is_named():
    y, decisions = ["fraud", "fraud", "legit"], ["fraud", "legit", "legit"]
    text = str(evaluate(y, None, decisions=decisions))
    assert "P(fraud | decide fraud)" in text and "sensitivity" not in text
    text = str(evaluate(y, None, decisions=decisions, positive="fraud"))
    assert "sensitivity, P(decide fraud | fraud)" in text


@pytest.mark.parametrize(
    ("model", "in_rare", "in_common"),
    [
        pytest.param(NaiveBayes(), 0.9, 0.2, id="a strong sign"),
        pytest.param(NaiveBayes(alpha=1), 0.9, 0.2, id="a given alpha"),
        pytest.param(NaiveBayes(), 0.6, 0.5, id="a weak sign"),
        pytest.param(HistogramBayes(), 0.04, 0.1, id="often no rare row in the cell"),
    ],
)
def test_uncertainty_covers_with_a_class_of_one_percent(model, in_rare, in_common):
    rng, intervals = np.random.default_rng(0), []
    for _ in range(100):
        y = rng.random(2000) < 0.01
        x = rng.random(2000) < np.where(y, in_rare, in_common)
        found = uncertainty(model.fit(x[:, None], y), [[True]])
        intervals.append((found.low[0, 1], found.high[0, 1]))
    assert share_covered(intervals, in_rare / (in_rare + 99 * in_common)) >= 0.9
