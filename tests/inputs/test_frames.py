"""X as pandas, Polars and Arrow frames, and as CSV files read with no options."""

import datetime as dt
import decimal
import io
import sys
import tracemalloc

import dask.dataframe as dd
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from minrisk import (
    LDA,
    BoostedBayes,
    DataWarning,
    HistogramBayes,
    NaiveBayes,
    TreeAugmentedBayes,
    num_threads,
)

FRAMES = {
    "pandas": pd.DataFrame,
    "pandas-objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas-nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow-batch": pa.record_batch,
    "narwhals": lambda columns: nw.from_native(pl.DataFrame(columns)),
}
every_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
table_models = pytest.mark.parametrize(
    "cls", [NaiveBayes, HistogramBayes, TreeAugmentedBayes, BoostedBayes]
)

Y = [0, 0, 0, 1, 1]
DAY = dt.datetime(2024, 3, 1)
PAIRS = {
    "floats": (0.5, 2.3),
    "integers": (-3, 7),
    "text": ("Male", "Female"),
    "booleans": (True, False),
    "decimals": (decimal.Decimal("0.5"), decimal.Decimal("2.3")),
    "dates": (DAY.date(), dt.date(2024, 3, 2)),
    "datetimes": (DAY, DAY + dt.timedelta(hours=1)),
    "durations": (dt.timedelta(seconds=1), dt.timedelta(days=1)),
    "times": (dt.time(8), dt.time(20, 30)),
}
# P(class 1) after the first value, the second and neither, when each class has only its own:
# 2/5 × 1/4 against 3/5 × 4/5, 2/5 × 3/4 against 3/5 × 1/5, and the prior.
FIRST, SECOND, PRIOR = 5 / 29, 5 / 7, 2 / 5


def column_of(pair):
    return [pair[label] for label in Y]


def eta(model, X):
    return model.predict_proba(X)[:, 1]


@every_frame
@pytest.mark.parametrize("kind", PAIRS)
def test_every_type_with_a_missing_cell(frame, kind):
    pair = PAIRS[kind]
    model = NaiveBayes(alpha=1).fit(frame({"x": column_of(pair)}), Y)
    assert list(model.categories_) == ["x"] * (kind in ("text", "booleans"))
    for other in (frame, pl.DataFrame):
        assert_allclose(eta(model, other({"x": [*pair, None]})), [FIRST, SECOND, PRIOR])
    assert_allclose(eta(model, frame({"x": [None]})), [PRIOR])
    holed = NaiveBayes().fit(frame({"x": [*column_of(pair), None]}), [*Y, 1])
    assert_array_equal(holed.counts_["x"], model.counts_["x"])


@table_models
@pytest.mark.parametrize("pair", [PAIRS["floats"], PAIRS["text"]], ids=repr)
def test_missing_cells_are_all_alike_and_a_row_of_them_gives_the_priors(cls, pair):
    model = cls().fit([[value, value] for value in column_of(pair)], Y)
    markers = [np.nan, None, pd.NA, pd.NaT, np.ma.masked]
    cells = np.fromiter([pair[0], *markers], object)
    assert_allclose(eta(model, np.column_stack([cells, cells]))[1:], PRIOR)
    assert_allclose(eta(model, np.ma.array([pair], mask=True)), PRIOR)
    assert_allclose(eta(model, [[np.nan, np.nan]]), PRIOR)


@every_frame
@table_models
def test_a_column_that_is_all_missing_carries_no_evidence(frame, cls):
    words = column_of(PAIRS["text"])
    model = cls().fit(frame({"gone": [None] * 5, "x": words}), Y)
    expected = eta(cls().fit(frame({"x": words}), Y), frame({"x": words}))
    for later in ([None] * 5, [1.5] * 5, ["new"] * 5):
        assert_allclose(eta(model, frame({"gone": later, "x": words})), expected)


@every_frame
def test_columns_are_checked_by_name(frame):
    model = NaiveBayes().fit(frame({"a": Y, "b": Y}), Y)
    assert model.feature_names_in_.tolist() == ["a", "b"]
    with pytest.raises(ValueError, match=r"same order(.|\n)*Column 0 of X is 'b', but was 'a'"):
        model.predict(frame({"b": Y, "a": Y}))
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- ' b'\n.*missing:\n- b"):
        model.predict(frame({"a": Y, " b": Y}))


def test_integer_names_are_checked_too():
    frame = pd.DataFrame({0: Y, 1: Y})
    with pytest.raises(ValueError, match="Column 0 of X is 1, but was 0"):
        LDA().fit(frame, Y).predict(frame[[1, 0]])


def test_the_same_categories_under_other_codes():
    model = NaiveBayes(alpha=1).fit(
        pd.DataFrame({"x": pd.Categorical(column_of("pq"), list("qzp"))}), Y
    )
    assert model.categories_["x"].tolist() == ["p", "q"]
    chunks = [pa.array(part).dictionary_encode() for part in (["q"], ["p", None, "q"])]
    values = ["q", "p", None, "q"]
    for X in [
        pd.DataFrame({"x": pd.Categorical(values, ["new", "p", "q"], ordered=True)}),
        pl.DataFrame({"x": pl.Series(values, dtype=pl.Enum(["new", "q", "p"]))}),
        pl.DataFrame({"x": pl.Series(["new", *values], dtype=pl.Categorical)})[1:],
        pa.table({"x": pa.chunked_array(chunks)}),
        pa.table({"x": pa.array(values, pa.string_view())}),
    ]:
        assert_allclose(eta(model, X), [SECOND, FIRST, PRIOR, SECOND])
        assert model.predict_proba(X[:0]).shape == (0, 2)


@every_frame
def test_an_unseen_category(frame):
    model = NaiveBayes(alpha=1).fit(frame({"sex": column_of(PAIRS["text"])}), Y)
    message = r"column 'sex' has categories not seen .* Is ' male' meant to be 'Male'\?"
    with pytest.warns(DataWarning, match=message) as caught:
        assert_allclose(eta(model, frame({"sex": [" male", "Male"]})), [PRIOR, FIRST])
    assert [warning.filename for warning in caught] == [__file__]


@every_frame
@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("Male", "male "), "differ only in case or spaces"),
        (("K\u00f6ln", "Ko\u0308ln"), r"'Ko\\u0308ln' and 'K\\xf6ln'"),
    ],
)
def test_near_duplicates_are_kept_apart(frame, pair, message):
    with pytest.warns(DataWarning, match=f"column 'x' has .*{message}"):
        model = NaiveBayes(alpha=1).fit(frame({"x": column_of(pair)}), Y)
    assert_allclose(eta(model, frame({"x": list(pair)})), [FIRST, SECOND])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,5", "2,5"] * 15, "looks like numbers, such as '1,5'"),
        (["1 200", "950"] * 15, "looks like numbers, such as '1 200'"),
        (["7"] * 29 + ["n/a"], r"looks like numbers, such as '7' beside \['n/a'\]"),
        (["2024-03-01", "2024-03-02"] * 15, "looks like dates"),
        ([f"patient {i}" for i in range(30)], "nearly all distinct"),
        (["5 Mar 2024", "March 6, 2024", "07.03.2024"] * 10, "looks like dates"),
        (["unknown"] * 15 + [f"{i}.5" for i in range(15)], "looks like numbers"),
    ],
)
def test_text_that_is_not_categories_is_refused_unless_kinds_names_it(frame, cells, cause):
    with pytest.raises(ValueError, match=f"column 'x' .*{cause}.*kinds="):
        NaiveBayes().fit(frame({"x": cells}), [0, 1] * 15)
    NaiveBayes(kinds={"x": "categorical"}).fit(frame({"x": cells}), [0, 1] * 15)


@every_frame
@pytest.mark.parametrize(
    ("trained", "given", "message"),
    [
        ("floats", "text", r"holds text such as 'Male' \(row 0\), but held numbers"),
        ("text", "integers", "holds numbers, but held text"),
        ("dates", "floats", "holds numbers, but held dates"),
        ("durations", "dates", "holds dates, but held durations"),
    ],
)
def test_a_column_that_changes_type(frame, trained, given, message):
    model = NaiveBayes().fit(frame({"x": column_of(PAIRS[trained])}), Y)
    with pytest.raises(ValueError, match=f"column 'x' of X {message} in training"):
        model.predict(frame({"x": column_of(PAIRS[given])}))


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_times_are_binned_whatever_their_unit_or_zone(unit):
    days = [DAY + dt.timedelta(days=n) for n in (-1, 0)]
    model = NaiveBayes(bins=[DAY], alpha=1).fit(pd.DataFrame({"x": column_of(days)}), Y)
    table = pa.table({"x": pa.array([DAY - dt.timedelta(seconds=1), DAY], pa.timestamp(unit))})
    zoned = table.cast(pa.schema({"x": pa.timestamp(unit, "Asia/Tokyo")}))
    periods = pd.DataFrame({"x": pd.period_range("2024-02", periods=2, freq="M")})
    for X in (table, table.to_pandas(), periods):
        assert_allclose(eta(model, X), [FIRST, SECOND])
    for X in (zoned, zoned.to_pandas(), pl.DataFrame(zoned)):
        with pytest.raises(ValueError, match="'x' had no time zone in training"):
            eta(model, X)
    hour = dt.timedelta(hours=1)
    model = NaiveBayes(bins=[hour], alpha=1).fit(
        pl.DataFrame({"x": column_of([hour / 2, hour])}), Y
    )
    table = pa.table({"x": pa.array([hour * 0.99, hour], pa.duration(unit))})
    clock = pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit)
    times = pa.table({"x": pa.array([dt.time(0, 59), dt.time(1)], clock)})
    for X in (table, table.to_pandas(), times, times.to_pandas(types_mapper=pd.ArrowDtype)):
        assert_allclose(eta(model, X), [FIRST, SECOND])


@every_frame
def test_mixed_numbers_stay_exact(frame):
    columns = {"f": [0.5] * 5, "big": column_of((2**53, 2**53 + 1)), "b": [True] * 5}
    model = NaiveBayes(kinds={"big": "categorical"}).fit(frame(columns), Y)
    assert model.categories_["big"].tolist() == [2**53, 2**53 + 1]
    model = NaiveBayes(kinds={"big": "categorical"}).fit(frame({**columns, "big": Y}), Y)
    assert [points.dtype.kind for points in model.categories_.values()] == ["i", "b"]


@pytest.mark.parametrize("backend", ["numpy_nullable", "pyarrow"])
def test_nullable_numbers_read_alike_in_small_and_large_frames(backend, monkeypatch):
    columns = {"i": [1, None, 1, 2, 2], "f": [None, 0.5, 0.5, 1.5, 1.5]}
    columns["b"] = [True, None, False, True, True]
    X = pd.DataFrame(columns).convert_dtypes(dtype_backend=backend)
    before = X.copy()
    for cells in (2**20, 0):
        monkeypatch.setattr("minrisk._inputs.frames.SMALL_FRAME_CELLS", cells)
        counts = NaiveBayes().fit(X, Y).counts_
        assert counts["i"].tolist() == counts["f"].tolist() == [[2, 0], [0, 2]]
        assert counts["b"].tolist() == [[1, 1], [0, 2]]
    assert X.equals(before)


def test_a_decimal_on_an_edge():
    X = pa.table({"x": column_of([decimal.Decimal("2.3"), decimal.Decimal("2.4")])})
    model = NaiveBayes(bins=[np.nextafter(2.3, 3)]).fit(X, Y)
    assert model.counts_["x"].tolist() == [[3, 0], [0, 2]]


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "more than one column named 'a'"),
        (pd.DataFrame({"a": [1, "b"]}), ValueError, "column 'a' of X mixes types.* row 1 is 'b'"),
        (pd.DataFrame({"a": [None, [1]]}), TypeError, "row 1 of column 'a' of X is a list"),
        (pl.DataFrame({"a": [[1], [2]]}), TypeError, "column 'a' of X has the type List"),
        (pl.DataFrame({"a": [1, 2**99]}, {"a": pl.Int128}), ValueError, "'a' .* in 64 bits"),
        (pl.LazyFrame({"a": [1, 2]}), TypeError, "collect it first"),
        (dd.from_pandas(pd.DataFrame({"a": [1, 2]})), TypeError, "use minrisk.dask"),
        ({"a": [1, 2]}, TypeError, "make a data frame"),
        (pd.Series([1, 2]), ValueError, "X must be 2-D"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_frames(X, error, message):
    with pytest.raises(error, match=message):
        NaiveBayes().fit(X, [0, 1])


def count_calls(function):
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        function()
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_no_call_and_no_object_for_each_cell(frame):
    rng, n = np.random.default_rng(0), 200_000
    words = pa.array(["north", "south", None]).take(rng.integers(0, 3, n))
    table = pa.table({"a": words, "b": words, "c": words, "d": words, "x": rng.random(n)})
    X, y = table.to_pandas() if frame is pd.DataFrame else frame(table), rng.integers(0, 2, n)
    model = NaiveBayes().fit(X[:100], y[:100])
    with num_threads(1):  # a profiler sees only its own thread
        assert count_calls(lambda: model.fit(X, y).predict(X)) < n / 10
    tracemalloc.start()
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * n  # what the strings of one column alone would take


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_wide_frame_of_floats_is_read_in_one_step(frame):
    numbers = np.random.default_rng(0).random((5, 1000))
    X = frame({f"c{j}": column for j, column in enumerate(numbers.T)})
    model = NaiveBayes().fit(X, Y)
    assert_array_equal(model.predict_proba(X), model.predict_proba(numbers))
    assert count_calls(lambda: model.predict(X)) < 3000


LINES = ["calories,sex,status"] + [
    f"{1000.5 + 37 * i},{'Male' if i % 3 else 'Female'},{'well' if i > 11 else 'ill'}"
    for i in range(30)
]
CLEAN = "\n".join(LINES) + "\n"
every_reader = pytest.mark.parametrize("reader", [pd.read_csv, pl.read_csv])


def read(reader, text):
    table = reader(io.BytesIO(text.encode()))
    names = list(table.columns)
    return (table[names[:-1]], table[names[-1]]) if names[1:] else (table, [0, 1] * 15)


@every_reader
@pytest.mark.parametrize(
    "text", ["\ufeff" + CLEAN, CLEAN.replace("\n", "\r\n"), CLEAN.replace("Male", '"Male"')]
)
def test_files_that_give_the_clean_result(reader, text):
    X, y = read(pd.read_csv, CLEAN)
    expected = NaiveBayes().fit(X, y).predict_proba(X)
    assert_array_equal(NaiveBayes().fit(*read(reader, text)).predict_proba(X), expected)


@every_reader
@pytest.mark.parametrize(
    ("text", "in_fit", "in_predict"),
    [
        (CLEAN.replace(",", ";"), "separator is ';'", "separator ';'"),
        ("sex;status\n" + "Male;ill\nFemale;well\n" * 15, "separator is ';'", "separator ';'"),
        (CLEAN.replace(",", "\t"), r"separator is '\\t'", r"separator '\\t'"),
        (
            CLEAN.replace("1074.5", '"1074,5"'),
            "column 'calories' is text, but .* numbers.* decimal mark",
            r"column 'calories' of X holds text such as '1074,5' \(row 2\)",
        ),
        (
            CLEAN.replace("1074.5,Male", "1074.5,MALE "),
            "column 'sex' has 'MALE ' and 'Male'",
            "column 'sex' .* Is 'MALE ' meant to be 'Male'",
        ),
        (CLEAN.replace("Male,ill", "Male,Ill", 1), "y has 'Ill' and 'ill'", None),
        (CLEAN + ",,\n,,\n", "missing label .* row 30.* empty rows", None),
        (CLEAN.replace("sex", " Sex"), None, "unseen at fit time:\n- ' Sex'"),
    ],
    ids=["semicolons", "few-lines", "tabs", "comma", "case", "label-case", "empty-rows", "header"],
)
def test_files_that_get_a_message(reader, text, in_fit, in_predict):
    X, y = read(reader, text)
    if in_fit:
        with pytest.raises((DataWarning, ValueError), match=in_fit):
            NaiveBayes().fit(X, y)
    if in_predict:
        model = NaiveBayes().fit(*read(reader, CLEAN))
        with pytest.raises((DataWarning, ValueError), match=in_predict):
            model.predict(X)
