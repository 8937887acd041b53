import json

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import confusion_matrix

import minrisk
from minrisk import Cost, evaluate

COST = np.array([[0, 1, 0.4], [5, -1, 0.7]])


def two_normals(rng, n, prior=0.5, gap=2, y=None):
    y = (rng.random(n) < prior).astype(int) if y is None else y
    return y, expit(gap * rng.normal(gap * y) - gap**2 / 2 + logit(prior))


def true_risk(cut, miss, prior, gap):
    """Of deciding 1 above the probability `cut`, when a false alarm costs 1."""
    x = (logit(cut) - logit(prior)) / gap + gap / 2
    return (1 - prior) * stats.norm.sf(x) + prior * miss * stats.norm.cdf(x - gap)


@pytest.mark.parametrize("priors", [None, [0.9, 0.1]])
def test_figures_match_sums_over_rows(priors):
    rng = np.random.default_rng(0)
    y, eta = two_normals(rng, 300)
    cost, counts = COST * rng.lognormal(0, 0.5, (300, 2, 3)), rng.integers(0, 4, 300)
    baseline, rows = rng.integers(0, 3, 300), np.arange(300)
    report = evaluate(y, eta, cost, priors=priors, repeats=counts, baseline=baseline)

    weights = counts * 1.0
    if priors:
        weights *= (priors / np.bincount(y, counts))[y] * counts.sum()
    risks = (1 - eta)[:, None] * cost[:, 0] + eta[:, None] * cost[:, 1]
    decisions, paid = risks.argmin(axis=1), cost[rows, y]
    assert report.risk == pytest.approx(np.average(paid[rows, decisions], weights=weights))
    assert report.promised_risk == pytest.approx(np.average(risks.min(axis=1), weights=weights))
    assert report.constant_risk == pytest.approx(np.average(paid, 0, weights).min())
    gains = paid[rows, baseline] - paid[rows, decisions]
    assert report.gain == pytest.approx(np.average(gains, weights=weights))
    table = confusion_matrix(y, decisions, sample_weight=weights)[:2]
    np.testing.assert_allclose(report.confusion, table)


@pytest.mark.parametrize("priors", [None, [0.9, 0.1]])
def test_repeats_are_repeated_rows_in_any_order(priors):
    rng = np.random.default_rng(1)
    y, eta = two_normals(rng, 300)
    eta, counts, baseline = eta**4, rng.integers(0, 8, 300), rng.integers(0, 3, 300)
    weighted = evaluate(y, eta, COST, priors=priors, repeats=counts, baseline=baseline)
    rows = rng.permutation(np.repeat(np.arange(300), counts))
    repeated = evaluate(y[rows], eta[rows], COST, priors=priors, baseline=baseline[rows])
    assert priors or weighted.calibration_regret > 0
    for name, value in weighted.to_dict().items():
        np.testing.assert_allclose(value, repeated.to_dict()[name], rtol=1e-9, err_msg=name)


@pytest.mark.parametrize(("errors", "n"), [(0, 400), (1, 400), (7, 100), (150, 400), (50, 50)])
@pytest.mark.parametrize("confidence", [0.8, 0.95])
def test_an_error_rate_gets_the_clopper_pearson_interval(errors, n, confidence):
    report = evaluate(np.arange(n) < errors, np.zeros(n), confidence=confidence)
    exact = stats.binomtest(errors, n).proportion_ci(confidence)
    assert report.interval == pytest.approx(tuple(exact), abs=1e-9)


@pytest.mark.parametrize(
    ("prior", "gap", "miss", "spread", "priors", "widest"),
    [
        pytest.param(0.5, 2, 1, 0, None, 1.15, id="common errors"),
        pytest.param(0.02, 3, 100, 0, None, 2.2, id="a rare costly error"),
        pytest.param(0.03, 2, 20, 1, None, 1.6, id="per-row amounts"),
        pytest.param(0.02, 3, 100, 0, [0.98, 0.02], 1.25, id="balanced sample with priors"),
    ],
)
def test_intervals_cover_and_are_not_much_wider_than_the_true_spread(
    prior, gap, miss, spread, priors, widest
):
    rng, reports = np.random.default_rng(0), []
    for _ in range(500):
        y, eta = two_normals(rng, 400, prior, gap, np.arange(400) % 2 if priors else None)
        amounts = rng.lognormal(-(spread**2) / 2, spread, 400) if spread else 1  # of mean 1
        cost = Cost.binary(false_positive=amounts, false_negative=miss * amounts)
        reports.append(evaluate(y, eta, cost, priors=priors, baseline=(eta > 0.7).astype(int)))
    risk = true_risk(1 / (1 + miss), miss, prior, gap)
    gain = true_risk(0.7, miss, prior, gap) - risk
    for truth, name, ends in [(risk, "risk", "interval"), (gain, "gain", "gain_interval")]:
        low, high = np.transpose([getattr(report, ends) for report in reports])
        assert np.mean((low <= truth) & (truth <= high)) >= 0.92
        deviation = np.std([getattr(report, name) for report in reports])
        assert np.mean(high - low) <= widest * 2 * 1.96 * deviation
    assert np.mean(["cannot be trusted" in str(report) for report in reports]) <= 0.08
    if miss == 100 and not priors:
        assert np.mean([report.confusion[1, 0] == 0 for report in reports]) > 0.5


@pytest.mark.parametrize("n", [3, 10, 40])
def test_an_error_rate_is_covered_whatever_it_is(n):
    ends = np.array([evaluate(np.arange(n) < m, np.zeros(n)).interval for m in range(n + 1)])
    rates = np.linspace(0, 1, 2001)[:, None]
    chances = stats.binom.pmf(np.arange(n + 1), n, rates)
    assert (chances * ((ends[:, 0] <= rates) & (rates <= ends[:, 1]))).sum(axis=1).min() >= 0.95


def test_a_sample_without_variety_still_leaves_doubt():
    same = evaluate([0, 1] * 50, [0.1, 0.9] * 50, baseline=[0, 1] * 50)
    assert same.gain == 0
    assert same.gain_interval[0] < -0.03 < 0.03 < same.gain_interval[1]
    low, high = evaluate([0, 1] * 50, [0.5] * 100, Cost.zero_one().with_action(2, 0.2)).interval
    assert low < 0.195 < 0.205 < high


def test_naive_bayes_on_copies_of_a_column_is_not_trusted():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 8000)
    X = rng.normal(2 * y)[:, None] + rng.normal(0, 0.01, (8000, 6))

    def report_on(columns):
        model = minrisk.NaiveBayes(kinds="gaussian").fit(X[:4000, columns], y[:4000])
        return evaluate(y[4000:], model.predict_proba(X[4000:, columns]))

    copies, single = report_on(slice(6)), report_on(slice(1))
    assert copies.promised_risk == pytest.approx(0.03, abs=0.005)
    bayes_errors = (X[4000:, 0] > 1) != y[4000:]
    assert copies.risk == pytest.approx(bayes_errors.mean(), abs=0.003)
    assert "cannot be trusted" in str(copies)
    assert "cannot be trusted" in copies._repr_html_()
    assert single.promised_risk == pytest.approx(stats.norm.cdf(-1), abs=0.01)


def test_regret_is_the_excess_risk_of_a_distorted_posterior():
    y, eta = two_normals(np.random.default_rng(0), 50_000)
    cost = [[0, 1], [5, 0]]
    excess = true_risk(np.sqrt(1 / 6), 5, 0.5, 2) - true_risk(1 / 6, 5, 0.5, 2)
    assert evaluate(y, eta**2, cost).calibration_regret == pytest.approx(excess, rel=0.15)
    assert evaluate(y, eta, cost).calibration_regret < 0.02 * excess


def test_regret_with_three_classes():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 20_000)
    proba = minrisk.posterior(2 * rng.normal(2 * np.eye(3)[y]))
    skewed = minrisk.shift_priors(proba, "uniform", [0.9, 0.07, 0.03])
    excess = np.mean(skewed.argmax(axis=1) != y) - np.mean(proba.argmax(axis=1) != y)
    assert evaluate(y, skewed).calibration_regret == pytest.approx(excess, rel=0.15)


def test_regret_is_not_won_by_fitting_the_same_rows():
    """Fitted and judged on the same rows, a calibration would nearly always find a saving."""
    rng = np.random.default_rng(0)
    regrets = []
    for _ in range(100):
        y, eta = two_normals(rng, 200, gap=1)
        regrets.append(evaluate(y[np.argsort(eta)], np.sort(eta)).calibration_regret)
    assert np.mean(np.equal(regrets, 0)) > 0.5


def test_infinite_costs():
    cost, eta = [[0, 1], [np.inf, 0]], [0, 0, 0.2, 0.9]
    avoided = evaluate([0, 0, 0, 1], eta, cost, baseline=[0, 0, 0, 0])
    assert (avoided.risk, avoided.constant_risk, avoided.gain) == (0.25, 0.75, np.inf)
    assert avoided.calibration_regret == 0
    assert avoided.interval == pytest.approx(tuple(stats.binomtest(1, 4).proportion_ci()))
    incurred = evaluate([1, 0, 0, 1], eta, cost)
    assert incurred.risk == incurred.calibration_regret == np.inf
    assert "cannot be trusted" in str(incurred)
    assert evaluate([1, 0, 0, 1], eta, cost, sample_weight=[0, 1, 1, 1]).risk == 1 / 3


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_units_only_scale_the_report(unit):
    y, eta = two_normals(np.random.default_rng(0), 200)
    plain, scaled = (evaluate(y, eta**4, COST * factor) for factor in (1, unit))
    np.testing.assert_allclose(np.divide(scaled.interval, unit), plain.interval)
    np.testing.assert_allclose(scaled.calibration_regret / unit, plain.calibration_regret)


def test_one_row():
    report = evaluate([1], [0.9])
    assert report.risk == report.interval[0] == 0
    assert 0.8 < report.interval[1] <= 1


def test_labels_are_shown_as_text_and_the_dict_is_plain():
    cost = Cost.zero_one().with_action(7, 0.3)
    report = evaluate(
        ["z", "<b>", "z"], [0.1, 0.9, 0.5], cost, classes=["z", "<b>"], positive="<b>"
    )
    assert "<b>" in str(report)
    assert "<b>" not in report._repr_html_()
    plain = json.loads(json.dumps(report.to_dict()))
    assert (plain["classes"], plain["actions"]) == (["z", "<b>"], ["z", "<b>", 7])
    assert plain["confusion"] == [[1, 0, 1], [0, 1, 0]]
    assert plain["gain"] is plain["gain_interval"] is None


@pytest.mark.parametrize("weight", [1e-200, 0.25, 1000, 1e200])
def test_equal_weights_change_nothing(weight):
    y, eta = [0, 0, 1, 1], [0.1, 0.7, 0.6, 0.9]
    assert evaluate(y, eta, sample_weight=[weight] * 4).to_dict() == evaluate(y, eta).to_dict()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y_true": [0, 1, 1]}, "y_true has length 3"),
        ({"y_true": [0, 2]}, "y_true has 2, which is not one of the classes"),
        ({"y_true": [0, None]}, "row 1"),
        ({"proba": [0.5, np.nan]}, "[Rr]ow 1"),
        ({"baseline": [0, "ask"]}, "baseline has 'ask'"),
        ({"baseline": [0]}, "baseline has length 1"),
        ({"confidence": 95}, "confidence must"),
        ({"confidence": 1}, "confidence must"),
        ({"sample_weight": [0, 0]}, "zero for every row"),
        ({"y_true": [0, 0], "priors": "uniform"}, "has no row of it"),
        ({"cost": np.ones((3, 2, 2))}, "per-row cost has length 3"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        evaluate(**{"y_true": [0, 1], "proba": [0.2, 0.9], **arguments})


def test_miscalibration_is_told_even_if_the_promised_risk_is_right():
    y, eta = np.arange(500) < 100, np.full(500, 0.47)
    report = evaluate(y, eta, [[1, 2], [1, 2]])
    assert report.promised_risk == pytest.approx(report.risk) and report.calibration_regret == 0
    assert "class True 0.47 on average, but its share there is 0.2," in str(report)
    assert "loss to miscalibration is still 0, because" in str(report)


@pytest.mark.parametrize("priors", [None, [0.95, 0.05]])
def test_the_verdict_keeps_its_level_and_has_power(priors):
    rng = np.random.default_rng(0)
    labels = None if priors is None else np.arange(600) % 2
    samples = [two_normals(rng, 600, 0.05, y=labels) for _ in range(100)]

    def share_distrusted(distort):
        reports = (evaluate(y, distort(eta), priors=priors) for y, eta in samples)
        return np.mean(["cannot be trusted" in str(report) for report in reports])

    assert share_distrusted(lambda eta: eta) <= 0.05
    assert share_distrusted(lambda eta: expit(3 * logit(eta))) >= 0.95


def test_an_estimate_says_what_it_assumes(clinic):
    estimate = clinic.bayes_risk()
    assert str(estimate) == "0.089 (exact), the risk if the model is true"
    assert "if the model is true" in repr(estimate)
