"""The action for a row that a policy would refuse for its values."""

import collections
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import minrisk
from minrisk import Limit, Policy, col

NAN, INF = np.nan, np.inf
SOURCE = {"fraud": "p", "legit": None}
COST = {
    "fraud": {"approve": col("amount"), "review": 4, "block": 0},
    "legit": {"approve": 0, "review": 4, "block": 10},
}


def payments(n=2000, seed=0):
    """Clean rows, the same with some scores and amounts spoiled, and the labels."""
    rng = np.random.default_rng(seed)
    clean = pd.DataFrame({"p": rng.beta(0.7, 3, n), "amount": rng.lognormal(3.5, 0.8, n)})
    spoiled = clean.copy()
    spoiled.loc[::50, "p"] = rng.choice([NAN, INF, 1.5, -0.2], len(clean[::50]))
    spoiled.loc[7::100, "amount"] = rng.choice([NAN, INF], len(clean[7::100]))
    return clean, spoiled, np.where(rng.random(n) < clean.p, "fraud", "legit")


def one_by_one(method, X, if_refused):
    """What a policy without a fallback says of each row alone."""
    answers = []
    for i in range(X.shape[0]):
        try:
            answers.append(method(X[i : i + 1])[0])
        except ValueError:
            answers.append(if_refused)
    return np.array(answers)


def check_against_strict(source, clean, X, cost=None, fallback=1, **settings):
    settings = {"calibration": None, **settings}
    strict = Policy(source, cost, **settings).fit(clean)
    policy = Policy(source, cost, fallback=fallback, **settings).fit(clean)
    risks = one_by_one(strict.predict_risk, X, np.full(len(strict.actions_), NAN))
    is_refused = np.isnan(risks[:, 0])
    assert 0 < is_refused.sum() < len(is_refused)
    assert_array_equal(policy.predict(X), one_by_one(strict.predict, X, fallback))
    assert_allclose(policy.predict_risk(X), risks, rtol=1e-12)
    proba = one_by_one(strict.predict_proba, X, np.full(len(strict.classes_), NAN))
    assert_allclose(policy.predict_proba(X), proba, rtol=1e-12)
    assert_allclose(np.exp(policy.predict_log_proba(X)), proba, rtol=1e-12)
    assert policy.predict(X[is_refused]).tolist() == [fallback] * is_refused.sum()
    return policy


@pytest.mark.parametrize("logits", [False, True])
def test_only_the_bad_rows_get_it(logits, tmp_path):
    clean, X, _ = payments(220)
    policy = check_against_strict(SOURCE, clean, X, COST, "block", logits=logits)
    expected = policy.predict(X).tolist()
    policy.save(tmp_path / "policy")
    for twin in (minrisk.load(tmp_path / "policy"), pickle.loads(pickle.dumps(policy))):
        assert twin.predict(X).tolist() == expected
    for rows in (X.to_numpy(), pl.from_pandas(X), pa.table(X), X.astype("Float64")):
        assert policy.predict(rows).tolist() == expected

    predictor, rows = policy.compile(), np.ascontiguousarray(X.to_numpy())
    assert list(map(predictor.predict, rows)) == expected
    assert predictor.predict({"p": None, "amount": 1}) == "block"
    codes = [predictor.c_function(predictor.c_context, row.ctypes.data, 2) for row in rows]
    assert predictor.actions_[codes].tolist() == expected and min(codes) >= 0
    assert predictor.c_function(predictor.c_context, rows.ctypes.data, 1) == -5
    assert_allclose(list(map(predictor.predict_risk, rows)), policy.predict_risk(X))
    assert_allclose(list(map(predictor.predict_proba, rows)), policy.predict_proba(X))


@pytest.mark.slow
def test_a_large_batch_on_threads_and_in_dask():
    clean, X, _ = payments(100_000)
    strict = Policy(SOURCE, COST).fit(clean)
    expected = np.where((clean == X).all(axis=1), strict.predict(clean), "review")
    policy = Policy(SOURCE, COST, fallback="review").fit(X)
    with minrisk.num_threads(3):
        assert_array_equal(policy.predict(X), expected)
    lazy = pytest.importorskip("dask.dataframe").from_pandas(X, npartitions=3)
    assert_array_equal(minrisk.dask.predict(policy, lazy).compute(), expected)


def spoil(X, values):
    X, rng = X.astype(float), np.random.default_rng(0)
    return np.where(rng.random(X.shape) < 0.1, rng.choice(values, X.shape), X)


@pytest.mark.parametrize(
    "make",
    [
        minrisk.LDA,
        lambda: minrisk.QDA(missing="ignore"),
        lambda: minrisk.NaiveBayes(kinds={0: "poisson", 1: "gaussian"}),
        minrisk.MultinomialBayes,
        lambda: GradientBoostingClassifier(n_estimators=3),
        LogisticRegression,
        lambda: make_pipeline(
            make_column_transformer((SimpleImputer(), [0]), remainder="passthrough"),
            LogisticRegression(),
        ),
    ],
)
def test_each_kind_of_source(make):
    y = np.arange(60) % 2
    clean = np.random.default_rng(1).poisson(3 + y[:, None], (60, 3)).astype(float)
    check_against_strict(make().fit(clean, y), clean, spoil(clean, [NAN, INF, -1, 0.5]))


def test_rows_that_the_source_refuses_do_not_stop_its_import():
    clean, X, y = payments(200)
    source = GradientBoostingClassifier(n_estimators=2).fit(clean, y)
    policy = Policy(source, COST, fallback="review").fit(X.assign(p=X.p.where(X.p == clean.p)))
    assert policy.compile().predict([NAN, 1]) == "review"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_called_classifier_on_a_frame(frame):
    clean, X, y = payments(120)
    source = make_pipeline(LogisticRegression()).fit(clean, y)
    policy = Policy(source, COST, fallback="review", calibration=None).fit(clean)
    expected = np.where(
        np.isfinite(X).all(axis=1), policy.predict(X.where(np.isfinite(X), 0)), "review"
    )
    assert_array_equal(policy.predict(frame(X.to_dict("list"))), expected)


def test_sparse_counts_and_known_distributions():
    clean = np.random.default_rng(1).poisson(2, (40, 3)).astype(float)
    model = minrisk.MultinomialBayes().fit(clean, np.arange(40) % 2)
    check_against_strict(model, clean, sparse.csr_array(spoil(clean, [NAN, -1])))
    known = minrisk.KnownBayes({0: stats.uniform(0, 2), 1: stats.uniform(1, 2)})
    check_against_strict(known, [[1.5]], np.array([[0.5], [INF], [2.5], [9]]))


def test_impossible_rows_and_rows_without_an_action():
    clean = np.array([[0.0, 0], [1, 1]])
    model = minrisk.NaiveBayes(alpha=0).fit(clean, [0, 1])
    check_against_strict(model, clean, np.array([[0.0, 0], [0, 1], [1, 1], [1, 0]] * 15))
    X = np.array([[0.0], [0.5], [1]])
    check_against_strict({0: None, 1: 0}, X[:1], X, [[0, INF], [INF, 0]])
    check_against_strict({0: None, 1: 0}, X[:1], X, priors=[1, 0], train_priors=[0.5, 0.5])


@pytest.mark.filterwarnings("ignore:.*looks rounded")
def test_rounded_probabilities_are_still_repaired():
    X = np.array([[0.5, 0.25, 0.25], [0.34, 0.34, 0.33], [0.7, 0.7, 0], [NAN, 0.5, 0.5]])
    for source in ({0: 0, 1: 1, 2: 2}, {0: 0, 1: 1, 2: None}):
        policy = check_against_strict(source, X[:1], X, fallback=2)
        assert [policy.compile().predict(row[policy.columns_]) for row in X] == [0, 0, 2, 2]


@pytest.mark.parametrize("weight", [None, col("fee")])
def test_such_rows_use_up_a_limit(weight):
    _, X, y = payments()
    X["fee"] = np.where(np.arange(len(X)) % 40 == 3, NAN, 2.0)
    policy = Policy(SOURCE, COST, limits=[Limit("review", 0.1, weight=weight)], fallback="review")
    is_refused = ~(X.p.between(0, 1) & np.isfinite(X.amount) & (X.fee.notna() | (weight is None)))
    for decisions in (policy.fit(X, y).predict(X), policy.allocate(X, {"block": 300})):
        assert (decisions[is_refused] == "review").all()
        assert 198 <= (decisions == "review").sum() <= 200
    with pytest.raises(ValueError, match="review"):
        policy.reprice(X, limits=[Limit("review", 0.01)])


def test_allocate_gives_the_other_rows_what_is_left():
    clean, X, _ = payments(500)
    is_good = (clean == X).all(axis=1).to_numpy()
    policy = Policy(SOURCE, COST, fallback="review").fit(X)
    expected = policy.allocate(X[is_good], {"review": 40 - int((~is_good).sum())})
    decisions = policy.allocate(X, {"review": 40})
    assert_array_equal(decisions[is_good], expected)
    assert (decisions[~is_good] == "review").all()


@pytest.mark.parametrize("calibration", ["logistic", "isotonic", "check"])
def test_rows_without_a_score_do_not_calibrate(calibration):
    clean, _, y = payments()
    X = pd.concat([clean, clean[:600].assign(p=NAN)], ignore_index=True)
    policy = Policy(SOURCE, COST, calibration=calibration, fallback="review")
    strict = Policy(SOURCE, COST, calibration=calibration).fit(clean, y)
    policy.fit(X, [*y, *["fraud"] * 600])
    assert_allclose(policy.predict_proba(clean), strict.predict_proba(clean), rtol=1e-5)


def test_evaluate_charges_the_fallback():
    _, X, y = payments()
    policy = Policy(SOURCE, COST, limits=[Limit("review", 0.1)], fallback="review").fit(X)
    decisions, is_fraud = policy.predict(X), y == "fraud"
    paid = np.select(
        [decisions == "review", decisions == "block"],
        [4, 10 * ~is_fraud],
        X.amount.where(is_fraud, 0),
    )
    report = policy.evaluate(X, y)
    assert_allclose([report.risk, 1 - policy.score(X, y)], paid.mean())
    assert_allclose(report.limits, [(decisions == "review").mean()])
    assert "Rows that got the fallback: 60." in str(report)
    scenarios = {"tight": policy, "free": policy.reprice(X, limits=[])}
    assert minrisk.robustness(scenarios, X=X).regret[0, 1] > 0


def test_a_fallback_of_unknown_cost_cannot_be_judged():
    X = pd.DataFrame({"p": [0.1, 0.9, 0.1], "amount": [5, 50, NAN]})
    policy = Policy(SOURCE, COST, fallback="approve").fit(X)
    assert policy.evaluate(X, ["fraud", "fraud", "legit"]).risk == pytest.approx(5 / 3)
    assert policy.score(X, ["fraud"] * 3, [1, 1, 0]) == 1 - 5 / 2
    for judge in (policy.evaluate, policy.score):
        with pytest.raises(ValueError, match="row 2 gets the fallback 'approve'"):
            judge(X, ["fraud"] * 3)


def test_an_unlisted_key_a_zero_divisor_and_an_empty_row():
    X, _, y = payments(400)
    X = X.assign(plan=["card", "loan"] * 200, term=2.0, region=["north"] * 200 + ["south"] * 200)
    X.loc[3, "plan"], X.loc[4, "term"], X.loc[5] = "gift", 0, None
    loss = col("amount") * col("plan").map({"card": 1, "loan": 2}) / col("term")
    cost = {**COST, "fraud": {**COST["fraud"], "approve": loss}}
    policy = Policy(SOURCE, cost, limits=[Limit("review", 0.1, per="region")], fallback="review")
    with pytest.warns(minrisk.DataWarning, match="new or missing"):
        decisions, report = policy.fit(X, y).predict(X), policy.evaluate(X, y)
    assert np.flatnonzero(np.isnan(policy.predict_risk(X)[:, 0])).tolist() == [3, 4, 5]
    assert "Rows that got the fallback: 3." in str(report)
    rows, predictor = X[:5].to_dict("records"), policy.compile()
    assert list(map(predictor.predict, rows)) == decisions[:5].tolist()
    assert_allclose(list(map(predictor.predict_risk, rows)), policy.predict_risk(X[:5]))
    for found in (decisions, policy.allocate(X, {})):
        assert found[3:6].tolist() == ["review"] * 3
        assert (found[:200] == "review").sum() in (19, 20)
    with pytest.raises(ValueError, match="allows 2 rows 'review', but 3 get it as the fallback"):
        policy.allocate(X, {"review": 2})


def test_the_frontier_counts_the_fallback():
    _, X, y = payments()
    policy = Policy(SOURCE, COST, limits=[Limit("review", 0.1)], fallback="review").fit(X)
    expected = policy.reprice(X, y, limits=[Limit("review", 0.05)]).evaluate(X, y).risk
    assert_allclose(policy.frontier(X, y, 0, [0.05]).risk, expected)


def test_mistakes_stay_errors():
    clean, X, _ = payments(200)
    policy = Policy(SOURCE, COST, fallback="review").fit(X)
    for rows, message in [(X[["p"]], "amount"), (X.assign(p="high"), "must hold numbers")]:
        with pytest.raises(ValueError, match=message):
            policy.predict(rows)
        with pytest.raises(ValueError, match=message):
            policy.compile().predict(rows.iloc[1].to_dict())
    with pytest.raises(ValueError, match=r"of the rows would get the fallback.*between 0 and 1"):
        Policy(SOURCE, COST, fallback="review").fit(clean * 100)
    with pytest.raises(ValueError, match=r"fallback.*'hold'"):
        Policy(SOURCE, COST, fallback="hold").fit(clean)
    with pytest.raises(ValueError, match="forbids"):
        Policy(SOURCE, COST, limits=[Limit("review", 0)], fallback="review").fit(clean)


def test_a_predictor_reads_names_and_gives_true_risks():
    X = payments()[0].assign(region=["north", "south"] * 1000)
    policy = Policy(SOURCE, COST, limits=[Limit("review", 0.02, per="region")]).fit(X)
    predictor = policy.compile()
    assert predictor.columns_ == ["p", "amount", "region"]
    row = {"id": 7, "region": "south", "amount": 100, "p": 0.25}
    for given in (row, collections.namedtuple("Row", row)(**row), [0.25, 100, "south"]):
        assert predictor.predict_risk(given).tolist() == [25, 4, 7.5]
        assert predictor.predict(given) == policy.predict(pd.DataFrame([row]))[0]
    model = minrisk.LDA.from_params([[0], [2]], [[1]])
    assert model.compile().columns_ == [0]
    assert_allclose(model.compile().predict_risk([0.3]), model.predict_risk([[0.3]])[0])
    with pytest.raises(ValueError, match="missing"):
        model.compile().predict_risk([NAN])
