"""Tables of the engines' own types: a query decides as `predict` does on the driver's rows."""

import datetime as dt
import os

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from engines import DuckDB
from numpy.testing import assert_allclose

from minrisk import BoostedBayes, Cost, NaiveBayes
from minrisk.export import to_onnx, to_sql

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.DataWarning")

WORDS, CODES, FRACTIONS = ["ab", "é", "abcde"], ["11", "22", "33"], ["0.6", "0.7", "0.8"]
DAYS = ["2020-01-01", "2020-01-02", "2021-07-01"]
MOMENTS = ["1969-12-31 23:59:59.5", "2020-01-01 10:00:00", "2020-01-01 10:00:00.000002"]
CLOCK = ["00:00:00", "09:30:00.25", "23:59:59"]
SPANS = ["-2 years -1 month", "1 year", "365 days 1 hour", "361 days", "3 years 2 months 1 day"]
DECIMALS = [f"{x:.18f}" for x in np.random.default_rng(0).uniform(1, 1000, 40)]
LARGE = [str(2**60 + i) for i in range(3)]
COMMON = {"DECIMAL(38, 18)": DECIMALS, "BIGINT": LARGE, "DATE": DAYS, "TIMESTAMP": MOMENTS}
COMMON |= {"CHAR(5)": WORDS, "SMALLINT": CODES, "BOOLEAN": ["true", "false"], "REAL": FRACTIONS}
TYPES = {
    "duckdb": COMMON
    | {"BLOB": ["ab", r"\xC3\xA9", "it''s"], "ENUM('11', '22', '33')": CODES, "HUGEINT": CODES}
    | {"INTERVAL": SPANS, "TIME": CLOCK, "TIMESTAMP_NS": MOMENTS, "TEXT": WORDS},
    "postgres": COMMON
    | {"BYTEA": WORDS, "INTERVAL": SPANS, "TIME": CLOCK, "TIMESTAMPTZ": MOMENTS, "NAME": WORDS}
    | {"flag": ["true", "false"], "rate": FRACTIONS, "code": WORDS, "word": WORDS},
    "sqlite": {"TEXT": WORDS, "BLOB": WORDS, "REAL": FRACTIONS, "INTEGER": LARGE},
    "spark": COMMON
    | {"BINARY": WORDS, "TIME": CLOCK, "TIMESTAMP_NTZ": MOMENTS, "INTERVAL DAY": CODES}
    | {"INTERVAL HOUR TO SECOND": CLOCK, "STRING COLLATE UTF8_LCASE": ["a", "A"]},
}
POSTGRES_TYPES = """
    CREATE DOMAIN pg_temp.flag AS BOOLEAN; CREATE DOMAIN pg_temp.rate AS REAL;
    CREATE DOMAIN pg_temp.code AS CHAR(5); CREATE TYPE pg_temp.word AS ENUM ('é', 'ab', 'abcde')"""


@pytest.fixture
def typed(database):
    """Make the view `typed`, with a column x of this type and these cells, and then a NULL."""
    if database.dialect == "postgres":
        database.execute("DISCARD TEMP")
        database.execute(POSTGRES_TYPES)

    def make(type_name, cells):
        if database.dialect == "spark":  # it stores a CHAR, but does not cast to one
            type_name = type_name.replace("CHAR(5)", "STRING")
        literals = [*(f"'{cell}'" for cell in cells), "NULL"]
        rows = ", ".join(f"({i}, {literal})" for i, literal in enumerate(literals))
        query = f"WITH t(i, c) AS (VALUES {rows}) SELECT i, CAST(c AS {type_name}) AS x FROM t"
        database.execute("DROP VIEW IF EXISTS typed")
        database.execute(f"CREATE TEMPORARY VIEW typed AS {query}")

    return make


def fitted_on(cells, **options):
    """A model that gives each cell a probability of its own."""
    X = pd.DataFrame({"x": pd.Series(cells * 2, dtype=object)})
    weights = np.append(np.full(len(cells), 5), 7 * np.arange(1, len(cells) + 1))
    return NaiveBayes(**options).fit(X, np.repeat([0, 1], len(cells)), weights)


def queried(database, model):
    sql = to_sql(model, "typed", dialect=database.dialect)
    return np.array(database.fetch(f"SELECT p_1 FROM ({sql}) AS q ORDER BY i"), float).ravel()


@pytest.mark.parametrize("type_name", sorted({name for types in TYPES.values() for name in types}))
def test_a_model_that_was_fitted_on_the_drivers_rows(type_name, database, typed):
    if type_name not in TYPES[database.dialect]:
        pytest.skip("the engine has no such type")
    typed(type_name, TYPES[database.dialect][type_name])
    cells = [x for (x,) in database.fetch("SELECT x FROM typed ORDER BY i")]
    cells = [bytes(x) if isinstance(x, bytearray) else x for x in cells]
    models = [fitted_on(cells[:-1], kinds="categorical")]
    if type_name in ("REAL", "rate", "DECIMAL(38, 18)"):  # with every cell on an edge
        edges = np.sort(np.array(cells[:-1], float))
        models += [fitted_on(cells[:-1], kinds="histogram", bins={"x": edges})]
    for model in models:
        expected = model.predict_proba(pd.DataFrame({"x": pd.Series(cells, dtype=object)}))[:, 1]
        assert len(set(expected[:-1])) == len(cells) - 1
        assert_allclose(queried(database, model), expected, 0, 1e-9)


TRAINED = {
    "words": ["yes", "no"],
    "codes": ["11", "22"],
    "numbers": [11.0, 22.5],
    "large": [11, 2**60],
    "dates": [dt.datetime(2020, 1, 1), dt.datetime(2021, 1, 1)],
    "zoned": [dt.datetime(2020, 1, 1, tzinfo=dt.UTC), dt.datetime(2021, 1, 1, tzinfo=dt.UTC)],
    "durations": [dt.timedelta(1), dt.timedelta(2)],
}
EVERY = "duckdb postgres sqlite spark"


@pytest.mark.parametrize(
    ("trained", "type_name", "cell", "dialects"),
    [
        ("words", "BOOLEAN", "yes", EVERY),
        ("codes", "REAL", "11", EVERY),
        ("codes", "INTEGER", "11", EVERY),
        ("large", "REAL", "11", EVERY),
        ("numbers", "TEXT", "11", "duckdb postgres sqlite"),
        ("numbers", "TIMESTAMP", "2020-01-01", "spark"),
        ("words", "CHAR(5)", "yes", "postgres"),
        ("dates", "TIMESTAMPTZ", "2020-01-01", "duckdb postgres"),
        ("dates", "DATE", "infinity", "duckdb postgres"),
        ("dates", "INTERVAL", "1 day", "postgres"),
        ("dates", "TEXT", "12:30", "sqlite"),
        ("dates", "TEXT", "2020-01-01 10:00+02:00", "sqlite"),
        ("zoned", "TEXT", "2020-01-01 10:00", "sqlite"),
        ("zoned", "DATE", "2020-01-01", "duckdb postgres spark"),
        ("durations", "DATE", "2020-01-01", "duckdb spark"),
    ],
)
def test_another_type_is_never_taken_for_missing(
    trained, type_name, cell, dialects, database, typed
):
    if database.dialect not in dialects:
        pytest.skip("the engine has no such type")
    model = fitted_on(TRAINED[trained], kinds="categorical")
    typed(type_name, [cell])
    assert_allclose(queried(database, model), [np.nan, 21 / 31])


def test_a_csv_whose_words_duckdb_takes_for_booleans(tmp_path):
    X, path = pd.DataFrame({"member": ["yes", "no"] * 5}), str(tmp_path / "rows.csv")
    X.to_csv(path, index=False)
    model, database = NaiveBayes().fit(X, [1, 0] * 5), DuckDB()
    assert {row[1] for row in database.fetch(to_sql(model, path))} == {None}
    database.execute(f"CREATE VIEW words AS FROM read_csv('{path}', types={{'member': 'TEXT'}})")
    assert [row[1] for row in database.fetch(to_sql(model, "words"))] == [1, 0] * 5
    database.close()


def test_postgres_through_pandas(database):
    if database.dialect != "postgres":
        pytest.skip("it needs PostgreSQL")
    import psycopg
    import sqlalchemy

    days = [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]
    X = pa.table({"day": days, "off %": ["50% :x \\", "%s it's %(a)s"]})
    cost = Cost([[0, 1], [1, 0]], actions=["5%", ":no"])
    model = NaiveBayes(cost=cost).fit(X, [0, 1])
    database.load("100%", X)
    sql = to_sql(model, "100%", dialect="postgres")
    source = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: psycopg.connect(os.environ["MINRISK_POSTGRES"])
    )
    for query in (sql, sqlalchemy.text(sql)):
        found = pd.read_sql(query, source)
        assert found["decision"].tolist() == ["5%", ":no"]
        assert_allclose(found["p_1"], model.predict_proba(X)[:, 1])
    source.dispose()


@pytest.mark.parametrize(("trained", "given"), [("f8", "f4"), ("f4", "f8")])
def test_fractions_as_categories_in_the_other_width(trained, given, engine):
    rates = np.array([0.6, 0.7, 1 / 3])
    X = pa.table({"x": np.repeat(rates, 4).astype(trained)})
    model = NaiveBayes(kinds="categorical", alpha=0).fit(X, [0, 0, 0, 1, 0, 1, 1, 1, 1, 1, 1, 1])
    _, proba = engine.answers(model, pa.table({"x": np.append(rates, 0.700001).astype(given)}))
    assert_allclose(proba[:, 1], [1 / 4, 3 / 4, 1, 8 / 12])


def test_an_infinity_falls_in_an_outer_bin(engine):
    model = NaiveBayes(bins={"x": [1.5]}, alpha=0).fit(pa.table({"x": [1, 1, 2]}), [0, 1, 1])
    _, proba = engine.answers(model, pa.table({"x": [-np.inf, np.inf]}))
    assert_allclose(proba[:, 1], [0.5, 1])


def test_a_boosted_model_exports_only_the_columns_that_it_reads(database):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 100))
    model = BoostedBayes(max_tables=3).fit(X, X[:, 0] + X[:, 1] > 0)
    sql = to_sql(model, "rows", dialect=database.dialect)
    read = [j for j in range(100) if database.quoted(f"x{j}") in sql]
    assert {0, 1} <= set(read) and len(read) <= 3 * 6
    assert len(sql) < 40_000 and len(to_onnx(model).graph.node) < 600
    _, proba = database.answers(model, pa.table({f"x{j}": X[:50, j] for j in read}))
    assert_allclose(proba, model.predict_proba(X[:50]), 0, 1e-9)


def with_telling_holes():
    """A missing word or code means class 1, and a new one must not."""
    rng = np.random.default_rng(0)
    y = rng.random(3000) < 0.2
    words = np.where(rng.random(3000) < 0.7 * y, None, rng.choice(["a", "b", "c"], 3000))
    codes = np.where(rng.random(3000) < 0.7 * y, np.nan, rng.choice([1, 2, 3], 3000))
    X = pa.table({"word": words, "code": codes})
    return BoostedBayes(kinds="categorical", max_tables=30).fit(X, y)


def test_onnx_takes_pythons_missing_values_in_text():
    import onnxruntime

    model = with_telling_holes()
    session = onnxruntime.InferenceSession(to_onnx(model).SerializeToString())
    words = np.array(["", None, np.nan, pd.NA], object)
    [proba] = session.run(["proba"], {"word": words, "code": np.ones(4)})
    assert_allclose(proba, model.predict_proba(pa.table({"word": [None] * 4, "code": [1] * 4})))


def test_an_unseen_category_is_not_a_missing_cell(agrees):
    model = with_telling_holes()
    rows = pa.table({"word": [None, "new", "a", "a", "a"], "code": [1, 1, None, 9, np.nan]})
    proba = model.predict_proba(rows)[:, 1]
    assert proba[[0, 2, 4]].min() > 0.8 and proba[[1, 3]].max() < 0.3
    assert agrees(model, rows) == []


def test_a_column_of_identifiers_is_neither_read_nor_exported(agrees):
    rng = np.random.default_rng(0)
    X = pa.table({"email": [f"user{i}@ex.com" for i in range(3000)], "x": rng.normal(size=3000)})
    model = BoostedBayes(max_tables=10).fit(X, X["x"].to_numpy() > 0)
    assert "email" not in to_sql(model, "rows")
    assert b"@ex.com" not in to_onnx(model).SerializeToString()
    assert agrees(model, X[:50]) == []
