"""Decide where the data lives: in a database, or in a service that is not Python."""

from typing import Any

try:
    from onnx import ModelProto as _ModelProto

    from ._export.onnx_graph import Graph as _Graph
    from ._export.sql_query import Query as _Query
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "minrisk.export needs sqlglot and onnx: pip install 'minrisk[export]'", name=error.name
    ) from error
from ._export.rule import exportable_rule as _exportable_rule

__all__ = ["to_onnx", "to_sql"]


def to_sql(
    model: Any, table: str | tuple[str, ...], *, dialect: str = "duckdb", prefix: str = ""
) -> str:
    """One SELECT that gives the table's columns, then `decision`, then `p_<class>` for each class.

    A row that `predict` would refuse gets NULL in all of these.

    Args:
        model: A fitted model or policy: any that `save` takes.
        table: One name, which is quoted, or a tuple such as (schema, name).
        dialect: "duckdb", "postgres", "sqlite" or "spark".
        prefix: Goes before the name of each output.

    >>> import sqlite3
    >>> model = minrisk.LDA.from_params([[0], [2]], [[1]], classes=["a", "b"])
    >>> database = sqlite3.connect(":memory:")
    >>> _ = database.execute("CREATE TABLE cases AS SELECT 1.0 AS x0")
    >>> database.execute(minrisk.export.to_sql(model, "cases", dialect="sqlite")).fetchall()
    [(1.0, 'a', 0.5, 0.5)]
    >>> database.close()
    """
    return _Query(_exportable_rule(model), table, dialect, prefix).sql()


def to_onnx(model: Any, *, prefix: str = "") -> _ModelProto:
    """A graph with the outputs `decision`, a position in `actions_`, and `proba`.

    It has a 1-D input for each named column, of doubles or strings, or else one matrix `X`. NaN or
    the empty string is a missing cell. A row that `predict` would refuse gets −1 and NaN.

    Args:
        model: A fitted model or policy: any that `save` takes.
        prefix: Goes before the name of each output.

    >>> graph = minrisk.export.to_onnx(minrisk.LDA.from_params([[0], [2]], [[1]])).graph
    >>> [value.name for value in [*graph.input, *graph.output]]
    ['X', 'decision', 'proba']
    """
    return _Graph(_exportable_rule(model), prefix).model()
