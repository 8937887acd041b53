"""What differs between SQL engines: their limits, and how they read an array."""

from __future__ import annotations

from typing import NamedTuple

from .._inputs.messages import show


class Dialect(NamedTuple):
    """`gather` is SQL for item :i, counted from 0, of :cells, a list of numbers as text."""

    name: str
    title: str
    gather: str
    most_bytes: int
    most_columns: int | None = None
    most_name_bytes: int | None = None
    most_nested_cases: int | None = None
    ignores_case: bool = True
    drops_columns: bool = False  # it has SELECT * without some columns
    raises_out_of_range: bool = False

    def check_length(self, n_bytes: int) -> None:
        if n_bytes > self.most_bytes:
            raise ValueError(
                f"the model is too large for {self.title}: the SQL would take over {n_bytes:,} "
                f"bytes, where its limit is {self.most_bytes:,}"
            )

    def check_columns(self, count: int) -> None:
        if self.most_columns is not None and count > self.most_columns:
            raise ValueError(
                f"the model is too large for {self.title}: it needs {count:,} columns in one "
                f"SELECT, where its limit is {self.most_columns:,}"
            )

    def check_nesting(self, depth: int) -> None:
        if self.most_nested_cases is not None and depth > self.most_nested_cases:
            raise ValueError(
                f"a tree is too large for {self.title}: it needs {depth} CASEs inside one another, "
                f"where its limit is {self.most_nested_cases}. Use to_c, or smaller trees"
            )

    def check_name(self, name: str) -> None:
        self.check_text(name)
        if not name:
            raise ValueError("a name in SQL cannot be empty")
        if self.most_name_bytes is not None and len(name.encode()) > self.most_name_bytes:
            raise ValueError(
                f"{self.title} would cut the name {show(name)} short: its limit is "
                f"{self.most_name_bytes} bytes"
            )
        if self.name == "spark" and "${" in name:
            raise ValueError(f"Spark would take part of the name {show(name)} for a variable")

    def check_text(self, text: str) -> None:
        if "\0" in text or text.encode(errors="ignore").decode() != text:
            raise ValueError(f"{show(text)} has a character that SQL cannot hold")


_SQLITE_WIDTH = "LENGTH(CAST(:blank AS BLOB))"  # of a cell, in the database's encoding

DIALECTS = {
    dialect.name: dialect
    for dialect in [
        Dialect(
            "duckdb",
            "DuckDB",
            "LIST_EXTRACT(CAST(:cells AS DOUBLE[]), :i + 1)",
            most_bytes=2**32,
            drops_columns=True,
        ),
        Dialect(
            "postgres",
            "PostgreSQL",
            "(CAST(:cells AS DOUBLE[]))[(:i) + 1]",
            most_bytes=2**30,
            most_columns=1664,
            most_name_bytes=63,
            ignores_case=False,
            raises_out_of_range=True,
        ),
        Dialect(
            "sqlite",
            "SQLite",
            # Among bytes, unlike characters, a position is found without a scan.
            f"""CAST(SUBSTR(
                CAST(:cells AS BLOB), :i * {_SQLITE_WIDTH} + 1, {_SQLITE_WIDTH}) AS REAL)""",
            most_bytes=10**9,
            most_columns=2000,
            most_nested_cases=13,  # before version 3.46, its parser's stack has 100 places
        ),
        Dialect(
            "spark",
            "Spark",
            "GET(CAST(SPLIT(:cells, ',') AS ARRAY<DOUBLE>), :i)",
            most_bytes=2**31 - 1,
            drops_columns=True,
        ),
    ]
}
