"""`Policy.frontier`, against a ranking in NumPy and against `reprice` with `evaluate`."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import KNeighborsClassifier

from minrisk import LDA, ClassLimit, Limit, Parity, Policy, plot

SOURCE = {"fraud": "p", "legit": None}


def test_each_share_reviews_the_rows_that_gain_most(payments, cost, risks_of):
    policy = Policy(SOURCE, cost, limits=[Limit("review", 0.1)]).fit(payments(500)[0])
    prices, (X, y) = policy.prices_, payments(1000, seed=1)
    table = policy.frontier(X, y, 0, [0.2, 0, 0.1, 1])

    risks, paid = risks_of(X["p"], X), risks_of(1.0 * (y == "fraud"), X)
    otherwise = np.where(risks[:, 0] <= risks[:, 2], 0, 2)
    worth = risks[range(1000), otherwise] - 4
    expected = []
    for places in (200, 0, 100, (worth > 0).sum()):
        taken = otherwise.copy()
        taken[np.argsort(-worth)[:places]] = 1
        expected.append(paid[range(1000), taken].mean())
    assert table.share.tolist() == [0.2, 0, 0.1, 1] and table.feasible.all()
    assert_allclose(table.risk, expected)
    assert_allclose(table.gain, expected[2] - np.array(expected), atol=1e-12)
    ranked = np.sort(worth)[::-1]
    assert (
        ranked[200] <= table.price[0] <= ranked[199] and ranked[100] <= table.price[2] <= ranked[99]
    )
    assert table.price[1] == np.inf and table.price[3] == 0
    assert policy.prices_ == prices
    assert table.to_dict()["risk"] == table.risk.tolist()


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
@pytest.mark.parametrize(
    ("limit", "share", "settings", "argument"),
    [
        (Limit("block", 0.05, among="legit"), 0.02, {"confidence": 0.9}, "clusters"),
        (Limit("block", 0.1, weight="amount"), 0.05, {}, "sample_weight"),
        (
            Limit("block", 0.1, per="region"),
            {"north": 0.02, "south": 0.1, "west": 0},
            {},
            "repeats",
        ),
        (ClassLimit("fraud", 0.1, among="approve"), 0.08, {}, "propensity"),
        (Parity("block", "region", 0.1), 0.02, {}, "clusters"),
        (
            Limit(["review", "block"], 0.1),
            0.02,
            {"priors": {"fraud": 0.1, "legit": 0.9}},
            "clusters",
        ),
    ],
)
def test_it_is_reprice_and_evaluate(payments, cost, limit, share, settings, argument):
    model = LDA().fit(payments(500)[0][["score"]], payments(500)[1])
    other = Limit("review", 0.3)
    policy = Policy(model, cost, limits=[other, limit], calibration="logistic", **settings)
    policy.fit(*payments(1000, seed=1))
    (X, y), rng = payments(1000, seed=2), np.random.default_rng(0)
    values = rng.uniform(0.3, 1, 1000) if argument == "propensity" else rng.integers(0, 40, 1000)
    if argument == "propensity":
        y = np.where(rng.random(1000) < values, y, None)
    table = policy.frontier(X.assign(extra=values), y, 1, [share], **{argument: "extra"})

    pricing = {} if argument == "clusters" else {argument: values}
    resized = replace(limit, **{"within" if isinstance(limit, Parity) else "share": share})
    new = policy.reprice(X, y, limits=[other, resized], **pricing)
    report = new.evaluate(X, y, baseline=policy.reprice(X, y, **pricing), **{argument: values})
    assert report.gain != 0 and table.price[0] == pytest.approx(new.prices_[1])
    assert_allclose([table.risk[0], *table.interval[0]], [report.risk, *report.interval])
    assert_allclose([table.gain[0], *table.gain_interval[0]], [report.gain, *report.gain_interval])
    assert repr(limit) in repr(table)


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
def test_another_librarys_classifier_is_called_once(payments, cost, monkeypatch):
    X, y = payments(300)
    source, calls = KNeighborsClassifier(30).fit(X[["p"]], y), []
    policy = Policy(source, cost, limits=[Limit("review", 0.2)], calibration=None).fit(X)
    own = KNeighborsClassifier.predict_proba
    monkeypatch.setattr(
        KNeighborsClassifier, "predict_proba", lambda *given: calls.append(1) or own(*given)
    )
    policy.frontier(X, y, 0, [0.1, 0.2, 0.3])
    assert len(calls) == 1


def test_a_share_that_cannot_hold_has_no_figures_and_is_drawn_as_a_cross(payments, cost):
    X, y = payments(400)
    limits = [Limit("approve", 0.7), Limit("review", 0.2), Limit("block", 0.3)]
    table = Policy(SOURCE, cost, limits=limits).fit(X).frontier(X, y, 0, [0.9, 0.1, 0.7])
    assert table.feasible.tolist() == [True, False, True]
    assert np.isnan([table.price[1], table.risk[1], *table.interval[1], table.gain[1]]).all()
    assert "cannot hold" in repr(table) and "With Limit('approve', 0.1), " in repr(table)

    ax = plot.frontier(table, label="$a_$", ax=Figure().subplots())
    curve, own, crosses = ax.lines
    assert_array_equal(curve.get_xydata().T, [[0.1, 0.7, 0.9], table.risk[[1, 2, 0]]])
    assert own.get_xdata()[0] == 0.7 and crosses.get_xdata().tolist() == [0.1]
    band = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == set(table.interval[[0, 2]].ravel())
    ax.figure.draw_without_rendering()  # which fails if the label is read as mathematics


@pytest.mark.parametrize(
    ("limit", "shares", "message"),
    [
        (1, [0.1], "from 0 to 0, but is 1"),
        ("review", [0.1], "a position in limits"),
        (0, 0.1, "must be a list"),
        (0, [], "is empty"),
        (0, [0.1, 15], "share .*15"),
    ],
)
def test_bad_arguments(payments, cost, limit, shares, message):
    X, y = payments(100)
    policy = Policy(SOURCE, cost, limits=[Limit("review", 0.1)]).fit(X)
    with pytest.raises((TypeError, ValueError), match=message):
        policy.frontier(X, y, limit, shares)
