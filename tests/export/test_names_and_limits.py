"""What comes from the user stays text, and what an engine cannot hold is refused."""

import datetime as dt
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from engines import SQLite
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

import minrisk
from minrisk import LDA, Cost, NaiveBayes, Policy
from minrisk._export import onnx_graph
from minrisk._export.sql_dialects import DIALECTS
from minrisk.export import to_onnx, to_sql

pytestmark = pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
AWKWARD = ["O'Brien\"; --", "back\\", "\\'", "${env:HOME}", "%s :x ? {0}", "a\nb", "/* `", "$$"]


def on_columns(*names, classes=("a", "b")):
    return NaiveBayes(alpha=1).fit(pa.table({name: [0.0, 1.0] for name in names}), list(classes))


@pytest.mark.parametrize("name", ['a"b', "a`b'c\\", "select", "x.y z", "%s ?", "_0", "value", "é"])
def test_awkward_names_and_categories(name, agrees):
    X, y = pa.table({name: AWKWARD * 3}), ["it's", 'a "b"'] * 12
    actions = [AWKWARD[0], AWKWARD[3]]
    model = NaiveBayes(cost=Cost([[0, 1], [1, 0]], actions=actions)).fit(X, y)
    assert model.predict(X).tolist() == actions[::-1] * 12
    assert agrees(model, X) == []


@pytest.mark.parametrize(
    ("actions", "expected"),
    [([-7, 2**40], 2**40), ([False, True], True), ([0.1, 0.3], 0.3), (["no", 1], "1")],
)
def test_the_type_of_the_decision(actions, expected, database):
    model = on_columns("x").replace(cost=Cost([[0, 1], [1, 0]], actions=actions))
    assert database.answers(model, pa.table({"x": [1.0]}))[0] == [expected]


def test_a_table_in_a_schema_a_prefix_and_a_filter_around_it(database):
    name = "new_rows" if database.dialect == "spark" else "new; rows"  # it is strict with views
    rows = pa.table({"decision": [0.0, 1.0], "other": ["u", "v"]})
    database.load(name, rows)
    schema = {"postgres": ["public"], "spark": []}.get(database.dialect, ["main"])
    sql = to_sql(on_columns("decision"), (*schema, name), dialect=database.dialect, prefix="m_")
    assert sql.startswith("SELECT ") and sql.count(";") == name.count(";")
    names, [row] = database.query(f"SELECT * FROM ({sql}) AS q WHERE m_decision = 'b'")
    assert names == ["decision", "other", "m_decision", "m_p_a", "m_p_b"]
    assert tuple(row)[:3] == (1, "v", "b")
    assert_allclose(tuple(row)[3:], [1 / 3, 2 / 3])


def test_a_filter_on_the_decision_of_a_model_with_many_classes(database):
    """A planner that pastes each working column into its uses would never finish this."""
    rng = np.random.default_rng(0)
    X, y = pa.table({f"c{j}": rng.normal(size=400) for j in range(12)}), np.arange(400) % 10
    policy = Policy(
        NaiveBayes(alpha=1).fit(X, y), rng.random((10, 10)) - 9 * np.eye(10), calibration="logistic"
    )
    database.load("rows", X)
    sql = to_sql(policy.fit(X, y), "rows", dialect=database.dialect)
    _, [row] = database.query(f"SELECT COUNT(*) FROM ({sql}) AS q WHERE decision = 3")
    assert 0 < row[0] == (policy.predict(X) == 3).sum()


def test_an_old_decision_in_the_table_is_never_taken_for_the_new_one(database):
    database.load("rows", pa.table({"x": [1.0], "decision": ["stale"]}))
    sql = to_sql(on_columns("x"), "rows", dialect=database.dialect)
    with pytest.raises(Exception, match=r"(?i)(ambiguous|duplicate).*decision|decision.*ambiguous"):
        database.query(f"SELECT decision FROM ({sql}) AS q")


def test_a_column_that_the_table_lacks_is_an_error(database):
    database.load("rows", pa.table({"other": [1.0]}))
    with pytest.raises(Exception, match="absent"):
        database.query(to_sql(on_columns("absent"), "rows", dialect=database.dialect))


def test_sqlite_refuses_cells_of_another_type_and_ignores_a_collation():
    days = [dt.date(2020, 1, 1), dt.date(2021, 1, 1)]
    model = NaiveBayes(alpha=1).fit(pa.table({"x": [0, 9], "day": days, "w": ["a", "b"]}), [0, 1])
    database = SQLite()
    database.execute("CREATE TABLE t (x, day, w COLLATE NOCASE)")
    database.execute(
        "INSERT INTO t VALUES ('n/a', NULL, NULL), (NULL, '1/2/2020', NULL), (NULL, NULL, 'B'), "
        "(NULL, 1609459200, NULL), (NULL, '2021-01-01 10:00', NULL)"
    )
    found = [row[-1] for row in database.query(to_sql(model, "t", dialect="sqlite"))[1]]
    database.close()
    assert_allclose(np.array(found, float), [np.nan, np.nan, 0.5, 2 / 3, 2 / 3])


def test_the_inputs_outputs_and_labels_of_a_graph():
    model = NaiveBayes().fit(pa.table({"proba": [0, 1], "w": ["u", "v"]}), ["a", "b"])
    exported = to_onnx(model, prefix="m_")
    values = [*exported.graph.input, *exported.graph.output]
    assert [(v.name, v.type.tensor_type.elem_type) for v in values] == [
        ("proba", 11),  # a double
        ("w", 8),  # a string
        ("m_decision", 7),  # an int64
        ("m_proba", 11),
    ]
    labels = {entry.key: json.loads(entry.value) for entry in exported.metadata_props}
    assert labels == {"classes": ["a", "b"], "actions": ["a", "b"]}


def wide(n_columns, n_classes=2):
    means = np.random.default_rng(0).normal(size=(n_classes, n_columns))
    return NaiveBayes(kinds="gaussian").fit(np.vstack([means, -means]), [*range(n_classes)] * 2)


def foreign():
    return Policy(GaussianNB().fit([[0], [1]], [0, 1])).fit([[0]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: to_sql(on_columns("Decision"), "t"), "named like the column 'Decision'.*prefix"),
        (lambda: to_sql(on_columns("p_a"), "t", dialect="postgres"), "prefix"),
        (lambda: to_onnx(on_columns("proba")), "prefix"),
        (lambda: to_sql(on_columns("x", "X"), "t"), "cannot tell the names 'x' and 'X' apart"),
        (lambda: to_sql(on_columns("x", classes="aA"), "t"), "rename one of these classes"),
        (lambda: to_sql(on_columns("é" * 32), "t", dialect="postgres"), "limit is 63 bytes"),
        (lambda: to_sql(on_columns("${a}"), "t", dialect="spark"), "for a variable"),
        (lambda: to_sql(on_columns("_minrisk_1"), "t"), "the query's own"),
        (lambda: to_sql(on_columns(""), "t"), "cannot be empty"),
        (lambda: to_onnx(on_columns("")), "name is empty"),
        (lambda: to_sql(NaiveBayes().fit([["a\0b"], ["c"]], [0, 1]), "t"), "SQL cannot hold"),
        (lambda: to_onnx(NaiveBayes().fit([[""], ["c"]], [0, 1])), "empty string as a category"),
        (lambda: to_sql(on_columns("x"), "t", dialect="mysql"), "dialect must be one of"),
        (lambda: to_sql(on_columns("x"), pa.table({})), "table must be a name"),
        (lambda: to_sql(on_columns("x"), "t", prefix=None), "prefix must be a string"),
        (lambda: to_sql(LDA(), "t"), "not fitted"),
        (
            lambda: to_sql(LogisticRegression(), "t"),
            "a minrisk model or a Policy, not LogisticRegression",
        ),
        (lambda: to_onnx(foreign()), "put the probabilities in a column"),
        (lambda: to_onnx(on_columns("x").replace(cost=lambda X: None)), "minrisk.col"),
        (lambda: to_sql(wide(1998), "t", dialect="sqlite"), "SQLite.*limit is 2,000"),
        (lambda: to_sql(wide(60, 30), "t", dialect="postgres"), "PostgreSQL.*limit is 1,664"),
        (lambda: to_sql(LDA.from_params(np.eye(800), np.eye(800) + 1), "t"), "500,000 operations"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_model_past_the_limits_on_bytes(monkeypatch):
    model = minrisk.HistogramBayes.from_counts(
        [range(1, 2001), range(2000, 0, -1)], bins=range(1999)
    )
    monkeypatch.setitem(DIALECTS, "sqlite", DIALECTS["sqlite"]._replace(most_bytes=10_000))
    with pytest.raises(ValueError, match=r"SQLite.*limit is 10,000"):
        to_sql(model, "t", dialect="sqlite")
    monkeypatch.setattr(onnx_graph, "MOST_BYTES", 10_000)
    with pytest.raises(ValueError, match="limit is 2 GB"):
        to_onnx(model)


def test_only_c_needs_no_extra():
    code = """
import sys
sys.modules["sqlglot"] = sys.modules["onnx"] = None
import minrisk.export
model = minrisk.LDA.from_params([[0], [2]], [[1]])
print("minrisk_decide" in minrisk.export.to_c(model))
for call in lambda: minrisk.export.to_sql(model, "t"), lambda: minrisk.export.to_onnx(model):
    try:
        call()
    except ModuleNotFoundError as error:
        print("minrisk[export]" in str(error))
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stdout.split() == ["True"] * 3, result.stderr


def test_the_manuals_recipe_for_spark(engine):
    if engine.dialect != "spark":
        pytest.skip("it needs Spark")
    page = (Path(__file__).parents[2] / "docs/guides/deploying.md").read_text("utf-8")
    rows = pa.table({"score": [0.01, 0.1, 0.9], "amount": [100.0] * 3, "id": [1, 2, 3]})
    engine.load("payments", rows)
    scope = {"spark": engine.session}
    for fence in ("python", "py"):
        exec(re.search(rf"```{fence}\n(.*?)```", page, re.S)[1], scope)
    found = [(row.id, row.decision) for row in scope["decided"].collect()]
    assert sorted(found) == [(1, "approve"), (2, "review"), (3, "block")]
