"""A predictor reads any row that has names by those names."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from minrisk import Policy, col

COST = {"bad": {"approve": col("loss rate"), "decline": 0}, "good": {"approve": 0, "decline": 1}}
ROWS = pd.DataFrame({"loss rate": [0.125], "p": [0.75]})  # not in the order of columns_


class SparkRow(tuple):
    __slots__ = ()
    __fields__ = ("loss rate", "p")


def database_row():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        return database.execute('SELECT 0.125 AS "loss rate", 0.75 AS p').fetchone()


@pytest.fixture(scope="module")
def predictor():
    return Policy({"bad": "p", "good": None}, COST).fit(ROWS).compile()


@pytest.mark.parametrize(
    "row",
    [
        database_row(),
        SparkRow([0.125, 0.75]),
        ROWS.iloc[0],
        ROWS.assign(id="a").iloc[0],
        ROWS.to_records()[0],
        pd.Series([0.75, 0.125]),
    ],
)
def test_a_row_is_read_by_its_names(predictor, row):
    assert predictor.predict_risk(row).tolist() == [0.75 * 0.125, 0.25]
    assert predictor.predict_proba(row).tolist() == [0.75, 0.25]
    assert predictor.predict(row) == "approve"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (pd.Series({"p": 0.75, "rate": 0.125}), r"lacks the columns \['loss rate'\]"),
        (next(ROWS.itertuples()), r"lacks the columns \['loss rate'\]"),
        (pd.Series([0.1, 0.2, 0.3], ["p", "p", "loss rate"]), "more than one value named 'p'"),
    ],
)
def test_a_row_with_the_wrong_names_is_refused(predictor, row, message):
    with pytest.raises(ValueError, match=message):
        predictor.predict(row)
