"""What a monitor keeps, and what it takes: periods, batches, workers and files."""

import datetime as dt
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from monitoring.payments import COST, SOURCE, labels, launched, paid, payments
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsClassifier

import minrisk
from minrisk import ClassLimit, Limit, Monitor, Parity, Policy, col

LIMITS = [
    Limit("review", 0.1),
    Limit("review", 0.3, weight="amount", per="region"),
    Limit("block", 0.05, among="legit"),
    ClassLimit("fraud", 0.06, among="approve"),
    Parity("approve", "region", 0.05),
    Parity("block", "region", 0.2, among="fraud"),
]


@pytest.fixture(scope="module")
def launch():
    return launched(np.random.default_rng(0), LIMITS)


@pytest.fixture(scope="module")
def rows():
    """Thirty days, in which fraud grows from the tenth on."""
    rng = np.random.default_rng(1)
    X = pd.concat([payments(rng, 3000)[0], payments(rng, 6000, rate=0.25)[0]], ignore_index=True)
    X["day"] = np.repeat(np.arange(30), 300)
    X["customer"] = [f"c{i}" for i in rng.integers(0, 2000, len(X))]
    return X, labels(rng, X["p"].to_numpy(), odds=np.where(X["day"] < 10, 1, 4))


def fed(launch, X, y, **options):
    monitor = Monitor(*launch)
    monitor.record(X, "day", **options)
    monitor.resolve(X, y, "day", **options)
    return monitor


def assert_same(first, second):
    assert first.alarms == second.alarms
    frames = (pd.DataFrame(monitor.report().to_dict()) for monitor in (first, second))
    pd.testing.assert_frame_equal(*frames)


def test_the_table_has_each_periods_figures(launch, rows):
    (X, y), policy = rows, launch[0]
    table = pd.DataFrame(fed(launch, X, y).report().to_dict()).set_index("period")
    for day in (0, 29):
        own, truth = X[X["day"] == day], y[X["day"] == day].to_numpy()
        decisions = policy.predict(own)
        if_fraud, if_legit = (paid(own, [k] * len(own), decisions) for k in ("fraud", "legit"))
        promised = (own["p"] * if_fraud + (1 - own["p"]) * if_legit).mean()
        own = own.assign(**{action: decisions == action for action in policy.actions_})
        regions = [own[own["region"] == region] for region in ("east", "north", "west")]
        expected = {
            "rows": 300,
            "labels": 300,
            "P(block)": own["block"].mean(),
            "promised": promised,
            "realised": paid(own, truth, decisions).mean(),
            "excess": paid(own, truth, decisions).mean() - promised,
        }
        reached = [
            own["review"].mean(),
            max(np.average(part["review"], weights=part["amount"]) for part in regions),
            own["block"][truth == "legit"].mean(),
            (truth[own["approve"]] == "fraud").mean(),
            np.ptp([part["approve"].mean() for part in regions]),
            np.ptp(own[truth == "fraud"].groupby("region", observed=True)["block"].mean()),
        ]
        expected |= dict(zip(map(repr, LIMITS), reached, strict=True))
        assert_allclose(table.loc[day, list(expected)].astype(float), list(expected.values()))


def test_hidden_labels_are_corrected_for(launch, rows):
    (X, y), policy, rng = rows, launch[0], np.random.default_rng(2)
    decisions, monitor = policy.predict(X), Monitor(*launch)
    chance = np.select([decisions == "block", decisions == "review"], [0.2, 0], 1)
    is_seen = rng.random(len(X)) < chance
    monitor.resolve(X.assign(chance=chance), y.where(is_seen), 1, propensity="chance")
    expected = policy.predict_risk(X)[
        np.arange(len(X)), pd.Index(policy.actions_).get_indexer(decisions)
    ]
    surprise = (paid(X, y, decisions) - expected)[is_seen] / chance[is_seen]
    table = monitor.report()
    assert table.to_dict()["realised"] == [pytest.approx(expected.mean() + surprise.sum() / len(X))]
    assert table.to_dict()["labels"] == [is_seen.sum()]
    assert f"{(chance == 0).sum():,} resolved rows had no chance" in repr(table)


def test_a_batch_without_any_label_counts_too(launch):
    monitor = Monitor(*launch)
    monitor.resolve(launch[1][:2], [None, None], 1, propensity=0.1)
    table = monitor.report().to_dict()
    assert (table["resolved"], table["labels"], table["excess"]) == ([2], [0], [0])


@pytest.mark.parametrize("clusters", [None, "customer", "day"])
def test_workers_and_shuffled_batches_give_what_one_monitor_does(launch, rows, clusters):
    (X, y), rng = rows, np.random.default_rng(3)
    X, y = X[X["day"] % 2 == 0], y[X["day"] % 2 == 0]
    whole = fed(launch, X, y, clusters=clusters)
    workers = [Monitor(*launch), pickle.loads(pickle.dumps(Monitor(*launch)))]
    parts = np.array_split(rng.permutation(len(X)), 2)
    parts += [parts.pop(0)[::-1]]
    for i, part in enumerate(parts):  # the labels may even be there first, and on another worker
        own = pl.from_pandas(X.iloc[part]) if i else X.iloc[part]
        workers[i].resolve(own, y.iloc[part].to_numpy(), "day", clusters=clusters)
        workers[1 - i].record(own, "day", clusters=clusters)
    before = workers[0].report().to_dict()["rows"]
    assert_same(workers[0].merge(workers[1]), whole)
    assert workers[0].report().to_dict()["rows"] == before
    assert whole.alarms or clusters == "day"


def test_groups_may_differ_between_batches(launch, rows):
    X, y = (part[rows[0]["day"] > 27] for part in rows)
    monitor = Monitor(*launch)
    for region in ("west", "east", "north"):
        is_own = X["region"] == region
        monitor.record(X[is_own], "day")
        monitor.resolve(X[is_own], y[is_own], "day")
    assert_same(monitor, fed(launch, X, y))


def test_threads_lose_no_batch(launch):
    monitor, X = Monitor(*launch), launch[1][:10]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: monitor.record(X, 1), range(40)))
    assert monitor.report().to_dict()["rows"] == [400]


def test_memory_does_not_grow_with_rows_or_clusters(launch, rows):
    X = rows[0].assign(day=1)
    few, many = (fed(launch, X[:n], rows[1][:n], clusters="customer") for n in (100, 9000))
    assert len(pickle.dumps(many)) == len(pickle.dumps(few))


PERIODS = {
    "numbers": [-1, 2.5, 10],
    "text": ["week 2", "week 9", "week 10"],
    "dates": [dt.date(2023, 12, 31), dt.date(2024, 1, 1), dt.date(2024, 2, 1)],
    "timestamps": list(pd.date_range("2024-01-01 01:00", periods=3, freq="h")),
    "zoned": list(pd.date_range("2024-01-01", periods=3, tz="Europe/Oslo")),
    "months": list(pd.period_range("2023-12", periods=3, freq="M")),
    "numpy": list(np.arange("2024-01-01", "2024-01-04", dtype="M8[D]")),
    "tuples": [(2023, 52), (2024, 1), (2024, 2)],
}


@pytest.mark.parametrize("kind", PERIODS)
def test_periods_are_sorted_and_saved_with_their_labels(launch, kind, tmp_path):
    monitor, periods, X = Monitor(*launch), PERIODS[kind], launch[1][:3]
    for i in (2, 0, 1, 2):
        monitor.record(X, periods[i])
    monitor.save(tmp_path / "monitor")
    loaded = minrisk.load(tmp_path / "monitor")
    loaded.record(X, periods[0] if kind == "tuples" else pd.Series([periods[0]] * 3))
    assert monitor.report().to_dict()["period"] == loaded.report().to_dict()["period"] == periods
    assert loaded.report().to_dict()["rows"] == [6, 3, 6]


def test_a_day_is_one_period_however_it_is_written(launch):
    monitor, X, day = Monitor(*launch), launch[1][:2], dt.date(2024, 3, 1)
    ways = [day, pd.Timestamp(day), np.datetime64(day, "ns"), [day] * 2, pl.Series([day] * 2)]
    for period in [*ways, pa.array([day] * 2), pd.DatetimeIndex([day] * 2)]:
        monitor.record(X, period)
    assert monitor.report().to_dict()["rows"] == [14]


def test_a_cluster_is_the_same_however_it_is_written(launch):
    X, monitors = launch[1][:2], [Monitor(*launch) for _ in range(4)]
    for monitor, clusters in zip(
        monitors, [[-70] * 2, [-70.0] * 2, pd.Categorical([-70] * 2), [5, 5]], strict=True
    ):
        monitor.record(X, 1, clusters=clusters)
    states = [monitor.__getstate__()["periods"][0]["recorded"]["buckets"] for monitor in monitors]
    assert [np.array_equal(state, states[0]) for state in states] == [True, True, True, False]


BAD_BATCHES = {
    "column 'amount'": lambda m, X, y: m.record(X.drop(columns="amount"), 1),
    "row 5": lambda m, X, y: m.record(X.assign(p=X["p"].mask(X.index == 5)), 1),
    "period is missing": lambda m, X, y: m.record(X, pd.NaT),
    "period is missing .* row 7": lambda m, X, y: m.record(X, X["day"].mask(X.index == 7)),
    "period must be": lambda m, X, y: m.record(X, {"day": 1}),
    "period has length 2": lambda m, X, y: m.record(X, [1, 2]),
    "cannot be put in order": lambda m, X, y: m.record(X, "week 1"),
    "clusters has a missing": lambda m, X, y: m.record(X, 1, clusters=[None] * len(X)),
    "a column's position": lambda m, X, y: m.record(X, 1, clusters=1),
    "'client'": lambda m, X, y: m.record(X, 1, clusters="client"),
    "with clusters and some without": lambda m, X, y: m.resolve(X, y, 1, clusters="day"),
    "'Fraud', which is not one": lambda m, X, y: m.resolve(X, ["Fraud"] * len(X), 1),
    "propensity": lambda m, X, y: m.resolve(X, y.mask(X.index == 3), 1),
    "propensity is 2": lambda m, X, y: m.resolve(X, y, 1, propensity=2),
    "y has length 9": lambda m, X, y: m.resolve(X, y[:9], 1),
    "another order": lambda m, X, y: m.resolve(X, y[::-1], 1),
    "too large": lambda m, X, y: m.record(X.assign(amount=X["amount"] * 1e200 ** X["day"]), "day"),
}


@pytest.mark.parametrize("message", BAD_BATCHES)
def test_a_bad_batch_is_refused_and_changes_nothing(launch, rows, message):
    X, y = (part[:400] for part in rows)
    monitor = fed(launch, X, y)
    before = pickle.dumps(monitor)
    with pytest.raises((ValueError, TypeError), match=message):
        BAD_BATCHES[message](monitor, X, y)
    assert pickle.dumps(monitor) == before


def test_an_empty_batch_makes_no_period(launch, rows):
    monitor = fed(launch, rows[0][:0], rows[1][:0])
    monitor.record(rows[0][:0], 1)
    monitor.resolve(rows[0][:0], [], 1)
    assert (len(monitor.report()), monitor.alarms) == (0, [])
    assert "period" in monitor.report()._repr_html_()


def test_bad_settings_are_refused(launch):
    policy, X = launch
    for message, arguments, options in [
        ("reference has no rows", (policy, X[:0]), {}),
        ("tolerance", launch, {"tolerance": -0.1}),
        ("confidence", launch, {"confidence": 95}),
        ("not fitted", (Policy(SOURCE), X), {}),
        ("source of a Policy", (KNeighborsClassifier(), X), {}),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            Monitor(*arguments, **options)


def test_only_monitors_of_one_policy_merge():
    policy, X = launched(np.random.default_rng(0), n=200)
    monitor = Monitor(policy, X)
    unused = {k: own | {"call": 100} for k, own in COST.items()}
    dearer = {k: own | {"call": 200} for k, own in COST.items()}
    for first, second, message in [
        (monitor, monitor, "itself"),
        (monitor, policy, "must be a Monitor"),
        (monitor, Monitor(policy, X[1:]), "different reference"),
        (monitor, Monitor(policy, X, tolerance=0.2), "different tolerance"),
        (monitor, Monitor(policy.reprice(X, limits=[Limit("review", 0.9)]), X), "the limits"),
        (*(Monitor(Policy(SOURCE, cost).fit(X), X) for cost in (unused, dearer)), "different pol"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            first.merge(second)
    assert monitor.merge(Monitor(Policy(SOURCE, COST).fit(X), X[::-1])).alarms == []


def test_a_later_fit_does_not_reach_the_monitor():
    policy, X = launched(np.random.default_rng(0), [Limit("review", 0.1)], n=200)
    monitor, share = Monitor(policy, X), np.mean(policy.predict(X) == "review")
    policy.set_params(limits=[Limit("review", 0)]).fit(X)
    monitor.record(X, 1)
    assert monitor.report().to_dict()["P(review)"] == [share] != [0]


@pytest.mark.parametrize("clusters", [None, "customer"])
def test_a_saved_monitor_goes_on_as_the_original(launch, rows, clusters, tmp_path):
    X, y = (part[rows[0]["day"] > 24] for part in rows)
    monitor = fed(launch, X[:700], y[:700], clusters=clusters)
    monitor.save(tmp_path / "monitor")
    twins = [minrisk.load(tmp_path / "monitor"), pickle.loads(pickle.dumps(monitor))]
    for own in [monitor, *twins]:
        own.record(X[700:], "day", clusters=clusters)
        own.resolve(X[700:], y[700:], "day", clusters=clusters)
    for twin in twins:
        assert_same(twin, monitor)
    assert monitor.alarms


@pytest.mark.parametrize(
    ("old", "new"),
    [('"limit 0"', '"limit 9"'), ('"north"', "7"), ('"tolerance": ', '"tolerance": -')],
)
def test_a_damaged_file_is_refused(launch, rows, old, new, tmp_path):
    fed(launch, rows[0][:50], rows[1][:50]).save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for name in good.namelist():
            bad.writestr(name, new.encode().join(good.read(name).rsplit(old.encode(), 1)))
    with pytest.raises(ValueError, match="cannot load"):
        minrisk.load(tmp_path / "bad")


def test_any_model_with_a_cost_is_watched(rows, tmp_path):
    X, y = rows[0][["p", "amount"]][:500], rows[1][:500]

    def cost_of(X):
        return minrisk.Cost(COST).bind(X)

    models = [
        minrisk.NaiveBayes(cost=COST),
        minrisk.LDA(cost=cost_of),
        minrisk.MinRiskClassifier(KNeighborsClassifier(50), cost=COST),
    ]
    for model in models:
        monitor = Monitor(model.fit(X, y), X)
        monitor.record(rows[0][:300], "day")  # with columns that it was not trained on
        monitor.resolve(rows[0][:300], y[:300], "day")
        table = monitor.report().to_dict()
        assert_allclose(table["realised"], paid(X[:300], y[:300], model.predict(X[:300])).mean())
        assert_allclose(table["promised"], model.predict_risk(X[:300]).min(axis=1).mean())
    with pytest.raises(TypeError, match="Pickle the monitor"):
        monitor.save(tmp_path / "monitor")
    with pytest.raises(ValueError, match="particular rows"):
        Monitor(minrisk.LDA(cost=cost_of(X)).fit(X, y), X)


def test_rows_that_get_the_fallback_count_in_shares_but_not_in_costs():
    X = pd.DataFrame({"p": [0.01, 0.9, None, 0.5], "amount": [100, 100, 100, None]})
    policy = Policy(SOURCE, COST, fallback="review").fit(X[:2])
    monitor = fed((policy, X), X.assign(day=1), ["fraud"] * 4, clusters="day")
    monitor.record(X[2:], 2, clusters=[2, 2])
    monitor.resolve(X[2:], ["legit", None], 2, propensity=0.5, clusters=[2, 2])
    table = monitor.report().to_dict()
    columns = [table[name] for name in ("fallbacks", "P(review)", "promised", "realised")]
    assert_allclose(columns, [[2, 2], [0.5, 1], [1, np.nan], [50, np.nan]])
    assert "about 2 clusters so far" in repr(monitor.report())


@pytest.mark.parametrize("cost", [None, COST])
@pytest.mark.parametrize("limits", [[], [Limit("legit", 0.5), Limit("fraud", 0.9, per="region")]])
def test_decisions_and_promises_are_those_of_predict_and_predict_risk(loops, rows, cost, limits):
    X, y = rows[0][["p", "amount", "region"]][:1001], rows[1][:1001]
    if cost and limits:
        limits = LIMITS[1:3]
    for source in (SOURCE, minrisk.NaiveBayes().fit(X, y)):
        policy = Policy(source, cost, limits=limits, calibration=None).fit(X)
        monitor = Monitor(policy, X)
        monitor.record(X, 1)
        is_taken, table = policy.predict(X)[:, None] == policy.actions_, monitor.report().to_dict()
        assert_allclose(table["promised"], policy.predict_risk(X)[is_taken].mean())
        assert [table[f"P({a})"][0] for a in policy.actions_] == is_taken.mean(axis=0).tolist()


def test_arrays_are_taken_like_frames():
    X, cost = (
        np.array([[0.1, 50], [0.9, 5]]),
        minrisk.Cost.binary(false_positive=10, false_negative=col(1)),
    )
    monitor = Monitor(Policy({0: None, 1: 0}, cost).fit(X), X)
    monitor.resolve(X, [1, 0], "day")
    assert monitor.report().to_dict()["realised"] == [30]


def test_the_plot_shows_the_table_and_the_alarms(launch, rows):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    monitor = Monitor(*launch)
    with pytest.raises(ValueError, match="no periods"):
        minrisk.plot.monitor(monitor)
    monitor = fed(launch, *(part[rows[0]["day"] % 3 == 0] for part in rows))
    top, table = minrisk.plot.monitor(monitor), monitor.report().to_dict()
    lines = {line.get_label(): line for ax in top.figure.axes for line in ax.lines}
    for label, column in [("realised", "realised"), ("block", "P(block)"), (repr(LIMITS[0]),) * 2]:
        assert_allclose(lines[label].get_xydata().T, [table["period"], table[column]])
    alone = minrisk.plot.monitor(monitor, ax=pyplot.subplots()[1])
    marked = [(line.get_xdata()[0], line.get_label()) for line in alone.lines[2:]]
    assert marked == [(period, f"{kind} alarm") for period, kind, _ in monitor.alarms] != []
    pyplot.close("all")


def test_monitors_that_share_rows_do_not_merge(launch, tmp_path):
    X, path = launch[1][:10], tmp_path / "monitor"
    past, worker = Monitor(*launch), Monitor(*launch)
    past.record(X, 1)
    worker.record(X, 1)  # equal rows may well come twice
    past.save(path)
    east, west = minrisk.load(path), pickle.loads(pickle.dumps(past))
    east.record(X, 2)
    merged = east.merge(worker)
    assert merged.report().to_dict()["rows"] == [20, 10]
    for first, second in [(east, west), (past, east), (merged, worker), (worker, merged)]:
        with pytest.raises(ValueError, match="share rows"):
            first.merge(second)


@pytest.mark.parametrize(
    "period", ["March", "mar-24", "5 Sept 2024", "03/2024", "31.3.24", "1/4/2024 09:00"]
)
def test_dates_whose_text_does_not_sort_are_refused(launch, period):
    monitor, X = Monitor(*launch), launch[1][:2]
    for given in (period, [period] * 2):
        with pytest.raises(ValueError, match="year first"):
            monitor.record(X, given)
    for given in ("2024-03", "2024/03/01", "24-03-01", "2024Q1", "market 1"):
        monitor.record(X, given)
    assert len(monitor.report()) == 5


def test_the_table_says_when_other_rows_were_resolved_than_recorded(launch):
    monitor, X = Monitor(*launch), launch[1][:4]
    monitor.record(X, 1)
    notes = []
    for _ in range(3):
        monitor.resolve(X[:2], ["fraud", "legit"], 1)
        notes.append([words in repr(monitor.report()) for words in ("fair sample", "twice")])
    assert notes == [[True, False], [False, False], [False, True]]
