"""Decide where the data lives: in a database, or in a service that is not Python."""

from __future__ import annotations

from collections.abc import Iterator as _Iterator
from contextlib import contextmanager as _contextmanager
from typing import TYPE_CHECKING, Any

from ._export.c_file import c_source as _c_source
from ._export.rule import exportable_rule as _exportable_rule
from ._inputs.options import DialectName

if TYPE_CHECKING:
    from onnx import ModelProto

__all__ = ["to_c", "to_onnx", "to_sql"]


def to_c(model: Any, *, name: str = "minrisk") -> str:
    """The text of one C99 file that decides as the model does, with no Python in the process.

    It defines `NAME_decide`, `NAME_proba` and `NAME_category`, which its first comment describes.
    The row and the codes are those of `Predictor.c_function`.

    Args:
        model: A fitted model or policy: any that `save` takes.
        name: A C identifier, which starts the name of each function.

    >>> model = minrisk.LDA.from_params([[0], [2]], [[1]])
    >>> "int fraud_decide(const double *row);" in minrisk.export.to_c(model, name="fraud")
    True
    """
    return _c_source(_exportable_rule(model), name)


def to_sql(
    model: Any, table: str | tuple[str, ...], *, dialect: DialectName = "duckdb", prefix: str = ""
) -> str:
    """One SELECT that gives the table's columns, then `decision`, then `p_<class>` for each class.

    A row that `predict` would refuse gets NULL in all of these. If a policy has a `fallback`,
    that is the row's decision, and only its probabilities are NULL.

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
    with _needs_extra("to_sql"):
        from ._export.sql_query import Query
    return Query(_exportable_rule(model), table, dialect, prefix).sql()


def to_onnx(model: Any, *, prefix: str = "") -> ModelProto:
    """A graph with the outputs `decision`, a position in `actions_`, and `proba`.

    It has a 1-D input for each named column, of doubles or strings, or else one matrix `X`. NaN or
    the empty string is a missing cell. A row that `predict` would refuse gets −1 and NaN,
    or a policy's `fallback` and NaN.

    Args:
        model: A fitted model or policy: any that `save` takes.
        prefix: Goes before the name of each output.

    >>> graph = minrisk.export.to_onnx(minrisk.LDA.from_params([[0], [2]], [[1]])).graph
    >>> [value.name for value in [*graph.input, *graph.output]]
    ['X', 'decision', 'proba']
    """
    with _needs_extra("to_onnx"):
        from ._export.onnx_graph import Graph
    return Graph(_exportable_rule(model), prefix).model()


@_contextmanager
def _needs_extra(function: str) -> _Iterator[None]:
    """Say how to install a package that an import in this block does not find."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{function} needs {error.name}: pip install 'minrisk[export]'", name=error.name
        ) from error
