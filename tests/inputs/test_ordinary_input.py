"""Input as people bring it: read, or refused with its real cause."""

import datetime as dt
import io
import pickle

import ml_dtypes
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import minrisk
from minrisk import LDA, Cost, DataWarning, NaiveBayes, decide

COST = [[0, 1], [5, 0]]


def test_probabilities_rounded_to_three_decimals():
    assert decide([[0.7, 0.2, 0.099], [0.2, 0.7, 0.101]]).tolist() == [0, 1]
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], 5000).round(3)
    assert_array_equal(decide(proba), proba.argmax(axis=1))


def test_rows_that_are_further_off_are_rescaled_with_one_warning():
    proba = np.array([[0.17, 0.17, 0.67], [0.5, 0.2, 0.3005]])
    with pytest.warns(DataWarning, match=r"row 0 sums to 1.01.*rescaled, 1 in all") as caught:
        risks = minrisk.conditional_risk(proba, np.eye(3))
        minrisk.evaluate([2, 0], proba)
    assert len(caught) == 2
    assert_allclose(risks, proba / [[1.01], [1]])
    for row in ([0.17, 0.17, 0.68], [0.053] * 20):
        with pytest.raises(ValueError, match="row 0 of proba sums to"):
            decide([row])


@pytest.mark.parametrize("last", [19, 23])
def test_a_distribution_that_was_cut_off_is_not_rounded(last):
    demand = stats.poisson(13).pmf(np.arange(last + 1))
    for row in (demand, demand.round(4), demand.astype(np.float32), np.append(demand, [0] * 20)):
        with pytest.raises(ValueError, match="rounding does not explain that"):
            decide([row])


@pytest.mark.parametrize("written", ["%.2f", "%.3f", "%.3g"])
def test_rounding_is_forgiven_to_the_digits_shown(written):
    proba = np.random.default_rng(0).dirichlet([2] * 8, 3000)
    rounded = np.char.mod(written, proba).astype(float)
    for dtype in (np.float64, np.float32):
        with pytest.warns(DataWarning, match="looks rounded"):
            assert_allclose(minrisk.conditional_risk(rounded.astype(dtype)), 1 - proba, atol=0.02)


def test_bfloat16():
    proba = np.random.default_rng(0).dirichlet([1, 1, 1], 500).astype(ml_dtypes.bfloat16)
    with pytest.warns(DataWarning, match="looks rounded"):
        assert_array_equal(decide(proba), proba.astype(float).argmax(axis=1))


def test_a_probability_that_rounding_took_past_its_bounds():
    assert minrisk.conditional_risk([1.0000000000000002, 1 - 0.8 - 0.2], COST).tolist() == [
        [5, 0],
        [0, 1],
    ]
    assert decide([[0.8, 0.2, 1 - 0.8 - 0.2]]) == 0
    with pytest.raises(ValueError, match="between 0 and 1"):
        decide([1.00001])


def test_decisions_as_one_column():
    assert minrisk.risk([0, 1], np.array([[0], [0]]), COST) == 2.5
    assert minrisk.expected_risk([0.5, 0.5], [[0], [1]], COST) == 1.5


VECTORS = [[0.9, 0.1], [0.2, 0.8]]


@pytest.mark.parametrize(
    "proba",
    [
        pd.Series(VECTORS),
        pd.Series(list(np.array(VECTORS))).to_numpy(),
        pl.Series(VECTORS),
        pa.array(VECTORS),
    ],
)
def test_a_vector_in_each_cell(proba):
    assert decide(proba).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(["b", "a", "unused"])])
def test_arrow_dictionaries_from_polars(dtype):
    frame, y = pl.DataFrame({"x": pl.Series(["a", "b", None, "a"], dtype=dtype)}), [0, 1, 1, 0]
    keys = pa.array([1, 0, None, 1], pa.uint8())
    unsigned = pa.table({"x": pa.DictionaryArray.from_arrays(keys, ["b", "a"])})
    for X in (pa.table(frame), unsigned.to_pandas(types_mapper=pd.ArrowDtype)):
        # P(a|0) = 3/4 and P(a|1) = 1/3, with alpha = 1.
        assert_allclose(
            NaiveBayes(alpha=1).fit(X, y).predict_proba(X)[:3, 0], [9 / 13, 3 / 11, 1 / 2]
        )


ODD_NAMES = {
    "nan": lambda: pd.get_dummies(pd.Series([1.5, None, 1.5, 2.5]), dummy_na=True),
    "NA": lambda: pd.get_dummies(pd.Series([1, None, 1, 2], dtype="Int64"), dummy_na=True),
    "intervals": lambda: pd.get_dummies(pd.cut([1, 5, 1, 9], 3)),
    "periods": lambda: pd.get_dummies(pd.PeriodIndex(["2020", "2021", "2020", "2022"], freq="Y")),
    "dates": lambda: pd.get_dummies(pd.to_datetime(["2020", None, "2020", "2022"]), dummy_na=True),
}


@pytest.mark.parametrize("name", ODD_NAMES)
def test_columns_with_odd_names(name, tmp_path):
    make, y = ODD_NAMES[name], [0, 1, 0, 1]
    model = NaiveBayes().fit(make(), y)
    copies = [model, pickle.loads(pickle.dumps(model)), model.merge(NaiveBayes().fit(make(), y))]
    try:
        model.save(tmp_path / "model")
        copies.append(minrisk.load(tmp_path / "model"))
    except TypeError as error:
        assert name != "nan" and "Name the columns by text" in str(error)
    for copy in copies:
        assert copy.predict(make()).tolist() == y
    with pytest.raises(ValueError, match="same order"):
        model.predict(make().iloc[:, ::-1])


class Unclonable:
    def __init__(self, depth=None):
        self.depth = [depth]

    def get_params(self, deep=True):
        return {"depth": self.depth}

    def fit(self, X, y):
        return self

    def predict_proba(self, X):
        raise NotImplementedError


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LDA().fit(nw.from_native(pl.LazyFrame({"x": [1]})), [0]), "lazy frame; collect"),
        (lambda: decide(nw.from_native(pl.LazyFrame({"x": [1]}))), "lazy frame; collect"),
        (lambda: decide(0.3, COST), r"one number.*pass \[0.3\]"),
        (lambda: LDA(priors=0.1).fit([[0], [1]], [0, 1]), "lone number 0.1. Give every class"),
        (
            lambda: Cost.binary(false_positive=pl.col("a") * 2, false_negative=1),
            "polars expression",
        ),
        (lambda: Cost({0: {0: nw.col("a")}}), "expression.*Pass the column itself"),
        (lambda: minrisk.thresholds(np.ones((3, 2, 2))), "per-row costs.*or call decide"),
    ],
)
def test_errors_name_the_cause_and_the_remedy(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_an_estimator_that_cannot_be_cloned():
    import sklearn.base  # noqa: F401  (its clone is used once it is loaded)

    with pytest.raises(TypeError, match=r"cannot be copied.*FrozenEstimator"):
        minrisk.MinRiskClassifier(Unclonable()).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("word", ["?", "\\N", "<NA>", "."])
def test_other_words_for_a_missing_cell(word):
    with pytest.warns(DataWarning, match="which is not a missing cell"):
        NaiveBayes().fit([["red"], ["blue"], [word]], [0, 1, 1])


NAIVE = pd.DataFrame({"at": pd.date_range("2024-01-01", periods=8, freq="3h")})
TOKYO = NAIVE.assign(at=NAIVE["at"].dt.tz_localize("Asia/Tokyo"))
HALVES = [0] * 4 + [1] * 4


@pytest.mark.parametrize(("fitted", "other"), [(NAIVE, TOKYO), (TOKYO, NAIVE)])
def test_times_with_and_without_a_zone(fitted, other, tmp_path):
    model = NaiveBayes().fit(fitted, HALVES)
    model.save(tmp_path / "model")
    calls = [
        lambda: model.predict(other),
        lambda: model.predict(pl.DataFrame(other)),
        lambda: model.compile().predict([other["at"][0].to_pydatetime()]),
        lambda: minrisk.load(tmp_path / "model").predict(other),
        lambda: model.replace().partial_fit(other, HALVES),
        lambda: NaiveBayes(bins=other["at"][2:6]).fit(fitted, HALVES),
        lambda: NaiveBayes(bins={"at": other["at"][2:6].tolist()}).fit(fitted, HALVES),
    ]
    for call in calls:
        with pytest.raises(ValueError, match=r"'at' had (a|no) time zone in training"):
            call()
    assert model.predict(fitted).tolist() == HALVES
    assert model.excess_risk_of(model).value == 0
    assert minrisk.rule_table(model).to_dict()["decision"] == [0, 1]


def test_any_two_zones_agree_but_a_column_may_not_mix():
    model = NaiveBayes().fit(TOKYO, HALVES)
    assert model.predict(TOKYO.assign(at=TOKYO["at"].dt.tz_convert("UTC"))).tolist() == HALVES
    with pytest.raises(ValueError, match="both with and without"):
        model.predict([[dt.datetime(2024, 1, 1)], [dt.datetime(2024, 1, 1, tzinfo=dt.UTC)]])


@pytest.mark.parametrize(
    ("role", "text", "message"),
    [
        ("proba", "a;b\n0.2;0.8\n", "separator ';'"),
        ("proba", "a\tb\n0.2\t0.8\n", r"separator '\\t'"),
        ("proba", "0.3,0.7\n0.2,0.8\n", "looks like a row of probabilities"),
        ("cost", "class;go;stop\n0;0;1\n1;5;0\n", "separator ';'"),
        ("cost", "class, go, stop\n0, 0, 1\n1, 5, 0\n", "' go', whose spaces are kept"),
        ("cost", "class,go,stop,\n0,0,1,\n1,5,0,\n", "'Unnamed: 3'.*empty row or column"),
    ],
)
def test_csv_files_as_people_save_them(role, text, message):
    with pytest.raises((ValueError, DataWarning), match=message):
        decide(**{"proba": [0.5], role: pd.read_csv(io.StringIO(text))})
