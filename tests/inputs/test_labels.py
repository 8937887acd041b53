"""Labels, weights, priors, costs and probabilities in every container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import minrisk
from minrisk import LDA, Cost, DataWarning, NaiveBayes

X = [[0], [1], [2], [3], [5], [7]]
CODES = [0, 0, 0, 1, 1, 1]
SERIES = {
    "list": list,
    "objects": lambda values: np.array(values, object),
    "pandas": lambda values: pd.Series(pd.array(values), index=range(len(values), 0, -1)),
    "pandas-index": lambda values: pd.Index(pd.array(values)),
    "pandas-category": lambda values: pd.Categorical(pd.array(values)),
    "pandas-arrow": lambda values: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow-chunks": lambda values: pa.chunked_array([pa.array(values)[:2], pa.array(values)[2:]]),
    "arrow-dictionary": lambda values: pa.array(values).dictionary_encode(),
}
every_series = pytest.mark.parametrize("series", SERIES.values(), ids=SERIES)
every_frame = pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])


@every_series
@pytest.mark.parametrize(
    "labels", [(2**53 + 1, 2**53), (True, False), ("well", "ill"), (1, -1), (2.0, 1.0)], ids=repr
)
def test_decisions_are_labels_of_the_kind_given(series, labels):
    y = [labels[code] for code in CODES]
    model = LDA().fit(X, series(y))
    assert model.classes_.tolist() == sorted(labels)
    decisions = model.predict([[0], [7]]).tolist()
    assert [(type(d), d) for d in decisions] == [(type(label), label) for label in labels]
    assert model.predict_proba([[2.5]])[0, 1] == pytest.approx(0.768525, abs=1e-6)
    assert minrisk.risk(series(y), series([labels[0]] * 4 + [labels[1]] * 2)) == 1 / 6


@pytest.mark.parametrize("y", [[2**63 + 1, 2**63, 1], ["a\0", "a", "b"]], ids=repr)
def test_listed_labels_that_numpy_would_merge(y):
    assert NaiveBayes(bins=3).fit([[0], [1], [2]], y).predict([[0], [1], [2]]).tolist() == y


def test_unused_categories_are_not_classes():
    y = ["b", "b", "b", "a", "a", "a"]
    for labels in (pd.Categorical(y, ["z", "b", "a"]), pl.Series(y, dtype=pl.Enum(["z", *"ba"]))):
        assert LDA().fit(X, labels).classes_.tolist() == ["a", "b"]


@every_series
@pytest.mark.parametrize("labels", [(0, 1), ("a", "b"), (False, True), (0.0, 1.0)], ids=repr)
def test_a_missing_label(series, labels):
    with pytest.raises(ValueError, match=r"y has a missing label .* in row 3"):
        LDA().fit(X, series([*labels, labels[0], None, *labels]))


@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        ([1, "1"], ValueError, "y mixes types: it has 1, but row 1 is '1'"),
        (pd.Series([1, "1"]), ValueError, "y mixes types"),
        (["a", b"b"], ValueError, "y mixes types"),
        ([2**53 + 1, 2.0**53], ValueError, "float64 cannot tell apart"),
        ([0, np.nan], ValueError, "missing label .* row 1"),
        (["a", np.nan], ValueError, "missing label .* row 1"),
        ([0, pd.NA], ValueError, "missing label .* row 1"),
        (pl.Series([0, np.nan], dtype=pl.Float64), ValueError, "missing label .* row 1"),
        (np.ma.array([0, 1], mask=[0, 1]), ValueError, "missing label .* row 1"),
        ([0, 0.5], ValueError, r"continuous. Row 1 of y is 0\.5"),
        (pa.array([0, 0.5]), ValueError, r"continuous. Row 1 of y is 0\.5"),
        ([0, np.inf], ValueError, "Row 1 of y is inf"),
        (pd.to_datetime(["2020", "2021"]), TypeError, "y holds dates"),
        ([0, 1, 1], ValueError, "y has length 3, but there are 2 rows"),
        (pl.DataFrame({"a": [0, 1], "b": [0, 1]}), ValueError, r"not of shape \(2, 2\)"),
    ],
)
def test_bad_labels(y, error, message):
    with pytest.raises(error, match=message):
        NaiveBayes().fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("Ill", "y has 'Ill' and 'ill', which differ only in case or spaces"),
        ("ill ", "differ only in case or spaces"),
        ("ill.", "one word spelled two ways"),
    ],
)
def test_doubtful_labels_are_kept_with_a_warning(other, message):
    with pytest.warns(DataWarning, match=message):
        model = LDA().fit(X, ["well"] * 3 + ["ill", "ill", other])
    assert len(model.classes_) == 3


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_decision(missing):
    with pytest.raises(ValueError, match=r"decisions has a missing action .* row 1"):
        minrisk.risk([0, 1], pd.Series(["review", missing], dtype=object))


@every_frame
def test_frames_of_one_column_for_labels_and_weights(frame):
    with pytest.warns(UserWarning, match="column-vector y"):
        model = LDA().fit(X, frame({"y": list("aaabbb")}), frame({"w": [1, 1, 1, 1, 0, 0]}))
    assert model.means_.tolist() == [[1], [3]]
    assert minrisk.risk(list("ab"), frame({"action": list("aa")})) == 0.5


@every_series
def test_weights(series):
    assert LDA().fit(X, CODES, series([1, 1, 2, 3, 0, 1])).means_.tolist() == [[1.25], [4]]
    with pytest.raises(ValueError, match=r"sample_weight .* row 4 is nan"):
        LDA().fit(X, CODES, series([1, 1, 2, 3, None, 1]))
    with pytest.raises(TypeError, match=r"sample_weight must hold numbers, not text such as '1,5'"):
        LDA().fit(X, CODES, series(["1", "1,5", "1", "1", "1", "1"]))


@pytest.mark.parametrize(
    "priors",
    [
        pd.Series({"well": 0.9, "ill": 0.1}),
        pd.Series(["well"] * 9 + ["ill"], dtype="category").value_counts(normalize=True),
        pl.Series(["well"] * 9 + ["ill"]).value_counts(normalize=True),
        pd.DataFrame({"p": [0.9, 0.1]}, index=["well", "ill"]),
        pl.DataFrame({"well": [0.9], "ill": [0.1]}),
        pa.table({"class": ["well", "ill"], "p": [0.9, 0.1]}),
        pl.Series([0.1, 0.9]),
        pa.array([0.1, 0.9]),
    ],
    ids=lambda priors: type(priors).__name__,
)
def test_priors(priors):
    model = LDA(priors=priors).fit(X, ["well"] * 3 + ["ill"] * 3)
    assert_allclose(model.priors_, [0.1, 0.9])
    assert model.predict_proba([[4]])[0, 1] == pytest.approx(0.449479, abs=1e-6)


@pytest.mark.parametrize(
    "cost",
    [
        pd.DataFrame({"wait": [0, 5], "treat": [1, 0]}, index=["well", "ill"]),
        pl.DataFrame({"class": ["well", "ill"], "wait": [0, 5], "treat": [1, 0]}),
        pa.table({"class": ["well", "ill"], "wait": [0, 5], "treat": [1, 0]}),
        pl.DataFrame({"wait": [5, 0], "treat": [0, 1]}),
    ],
    ids=lambda cost: type(cost).__name__,
)
@every_frame
def test_costs_and_probabilities_as_frames(cost, frame):
    proba, classes = frame({"well": [0.9, 0.75], "ill": [0.1, 0.25]}), ["ill", "well"]
    assert_allclose(
        minrisk.conditional_risk(proba, cost, classes=classes), [[0.5, 0.9], [1.25, 0.75]]
    )
    assert minrisk.decide(proba, cost, classes=classes).tolist() == ["wait", "treat"]


@every_frame
def test_a_frames_columns_name_the_classes(frame):
    assert minrisk.decide(frame({"z": [0.9, 0.2], "a": [0.1, 0.8]})).tolist() == ["z", "a"]
    with pytest.raises(ValueError, match=r"missing value .* in row 1, column 'a'"):
        minrisk.decide(frame({"z": [0.9, 1.0], "a": [0.1, None]}))


@every_series
def test_series_of_probabilities_and_of_per_row_costs(series):
    cost = Cost.binary(false_positive=1, false_negative=series([1, 10, 3]))
    assert minrisk.decide(series([0.2, 0.2, 0.3]), cost).tolist() == [0, 1, 1]
