"""SQL that reads a cell as the engine's Python driver does, and that checks its type.

A query is written without seeing the table, so each expression must be valid for every type that
it accepts. That is why some go by way of text. Any other type fails, or is refused by the check.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from .columns import Input


class Cell(NamedTuple):
    """Two SQL expressions. The value is NULL for a missing cell, and a time is in seconds."""

    value: str
    is_readable: str  # whether `predict` would take a cell of this type


def read_cell(dialect: str, column: Input, x: str, as_text: bool) -> Cell:
    """How the engine reads `column`, whose quoted name is `x`."""
    reader = READERS[dialect](column, x)
    if as_text:
        cell = reader.text() if reader.has_words else reader.digits()
    elif column.content == "date":
        cell = reader.date()
    elif column.content == "duration":
        cell = reader.duration()
    else:
        cell = reader.number()
    return Cell(cell.value, f"{x} IS NULL OR ({cell.is_readable})")


def _seconds(ticks: str, ticks_a_second: int = 10**6, double: str = "DOUBLE") -> str:
    """Whole seconds plus the rest, which rounds as our own reading of a time does."""
    # PostgreSQL's drivers would take % for a placeholder, and SQLite's MOD is inexact.
    rest = (
        f"({ticks} % {ticks_a_second})" if double == "REAL" else f"MOD({ticks}, {ticks_a_second})"
    )
    whole = f"({ticks} - {rest}) / {ticks_a_second}"
    return f"CAST({whole} AS {double}) + CAST({rest} AS {double}) / {ticks_a_second}"


def _is_among(name: str, options: Iterable[str]) -> str:
    quoted = ", ".join(f"'{option}'" for option in options)
    return f"{name} IN ({quoted})"


class Reader(ABC):
    """One method for each kind of value that a column may have held in training."""

    def __init__(self, column: Input, x: str) -> None:
        self.column, self.x = column, x
        self.points = [] if column.axis is None else column.axis.points.tolist()
        self.has_words = any(isinstance(point, str) for point in self.points)

    @abstractmethod
    def number(self) -> Cell: ...

    @abstractmethod
    def text(self) -> Cell: ...

    @abstractmethod
    def digits(self) -> Cell:
        """An integer as text, for categories that a double cannot hold."""

    @abstractmethod
    def date(self) -> Cell: ...

    @abstractmethod
    def duration(self) -> Cell: ...

    def date_types(self, zoned: list[str], unzoned: list[str]) -> list[str]:
        """Those of the types that agree with training on whether there is a time zone."""
        if self.column.is_zoned is None:
            return zoned + unzoned
        return zoned if self.column.is_zoned else unzoned

    @property
    def has_escaped_bytes(self) -> bool:
        """Whether a category may stand for bytes that are not UTF-8, which SQL would not match."""
        return any("\\x" in point for point in self.points)


class DuckDB(Reader):
    INTEGER = "U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)"

    def has_type(self, pattern: str) -> str:
        return f"REGEXP_FULL_MATCH(TYPEOF({self.x}), '(?s){pattern}')"

    def number(self) -> Cell:
        # The direct cast of a wide decimal may round to the wrong neighbour.
        value = (
            f"CASE WHEN {self.has_type('DECIMAL.*|U?HUGEINT')} "
            f"THEN CAST(CAST({self.x} AS TEXT) AS DOUBLE) ELSE CAST({self.x} AS DOUBLE) END"
        )
        types = f"{self.INTEGER}|BOOLEAN|FLOAT|DOUBLE|DECIMAL.*"
        return Cell(f"NULLIF({value}, CAST('NaN' AS DOUBLE))", self.has_type(types))

    def text(self) -> Cell:
        text = f"CAST({self.x} AS TEXT)"
        value = (
            f"CASE WHEN {self.has_type('BLOB')} THEN DECODE(CAST({text} AS BLOB)) ELSE {text} END"
        )
        types = "VARCHAR( COLLATE .*)?|ENUM.*[)]|BLOB|UUID|JSON"
        return Cell(f'({value}) COLLATE "binary"', self.has_type(types))

    def digits(self) -> Cell:
        return Cell(f"CAST({self.x} AS TEXT)", self.has_type(f"{self.INTEGER}|DECIMAL.*,0[)]"))

    def date(self) -> Cell:
        value = (
            f"CASE WHEN {self.has_type('TIMESTAMP_NS')} "
            f"THEN {_seconds(f'EPOCH_NS({self.x})', 10**9)} "
            f"ELSE {_seconds(f'EPOCH_US({self.x})')} END"
        )
        types = self.date_types(["TIMESTAMP WITH TIME ZONE"], ["DATE", "TIMESTAMP(_S|_MS|_NS)?"])
        return Cell(value, f"{self.has_type('|'.join(types))} AND ISFINITE({self.x})")

    def duration(self) -> Cell:
        return Cell(_seconds(f"EPOCH_US({self.x})"), self.has_type("INTERVAL|TIME"))


class Postgres(Reader):
    DOUBLE = "DOUBLE PRECISION"
    INTEGERS = ("smallint", "integer", "bigint")

    @property
    def type(self) -> str:
        """COALESCE turns a domain into the type that it is based on."""
        return f"PG_TYPEOF(COALESCE({self.x}, NULL))"

    def has_type(self, *names: str) -> str:
        return f"{self.type} = ANY(CAST('{{{','.join(names)}}}' AS REGTYPE[]))"

    def number(self) -> Cell:
        # The driver reads a real from its digits: 0.7, not 0.699999988.
        text = f"CAST({self.x} AS TEXT)"
        from_text = f"CAST({text} AS {self.DOUBLE})"
        if set(self.points) <= {0, 0.5, 1}:
            # Nothing that was learned rules out a boolean, which has no cast to a double.
            branches = f"{self.has_type('boolean')} THEN CAST(CAST({text} AS BOOLEAN) AS INT)"
            value = f"CASE WHEN {branches} ELSE {from_text} END"
        else:
            direct = f"CAST({self.x} AS {self.DOUBLE})"
            value = f"CASE WHEN {self.has_type('real')} THEN {from_text} ELSE {direct} END"
        types = self.has_type(*self.INTEGERS, "boolean", "real", "float8", "numeric")
        return Cell(f"NULLIF({value}, CAST('NaN' AS {self.DOUBLE}))", types)

    def text(self) -> Cell:
        # CONCAT keeps the padding of a CHAR(n), as the driver does, and a cast drops it.
        padded, text = f"CONCAT({self.x})", f"CAST({self.x} AS TEXT)"
        value = (
            f"CASE WHEN {self.has_type('bytea')} THEN CONVERT_FROM(CAST({text} AS BYTEA), 'UTF8') "
            f"WHEN {self.x} IS NOT NULL THEN {padded} END"
        )
        strings_and_enums = "SELECT oid FROM pg_catalog.pg_type WHERE typcategory IN ('S', 'E')"
        is_readable = f"({self.has_type('bytea')} OR {self.type} IN ({strings_and_enums}))"
        if not any(point.endswith(" ") for point in self.points):
            # Training saw no padding, so the padding alone would make the cell unseen.
            is_readable += f" AND LENGTH({padded}) = LENGTH({text})"
        return Cell(f'({value}) COLLATE "C"', is_readable)

    def digits(self) -> Cell:
        text = f"CAST({self.x} AS TEXT)"
        is_readable = f"{self.has_type(*self.INTEGERS, 'numeric')} AND STRPOS({text}, '.') = 0"
        return Cell(f'{text} COLLATE "C"', is_readable)

    def date(self) -> Cell:
        types = self.has_type(*self.date_types(["timestamptz"], ["date", "timestamp"]))
        value = self.seconds(f"EXTRACT(EPOCH FROM {self.x})")
        return Cell(value, f"{types} AND ISFINITE({self.x})")

    def duration(self) -> Cell:
        # A year has 365.25 days in EPOCH, and 365 in the driver.
        span = f"CAST({self.x} AS INTERVAL)"
        value = self.seconds(f"EXTRACT(EPOCH FROM {span}) - EXTRACT(YEAR FROM {span}) * 21600")
        return Cell(value, f"{self.has_type('interval', 'time')} AND ISFINITE({span})")

    def seconds(self, epoch: str) -> str:
        return _seconds(f"CAST(({epoch}) * 1000000 AS DECIMAL)", double=self.DOUBLE)


class SQLite(Reader):
    """Each cell has a type of its own, and there is none for times."""

    def has_type(self, *names: str) -> str:
        return _is_among(f"TYPEOF({self.x})", names)

    def number(self) -> Cell:
        return Cell(f"CAST({self.x} AS REAL)", self.has_type("integer", "real"))

    def text(self) -> Cell:
        is_readable = self.has_type("text")
        if not self.has_escaped_bytes:
            is_utf8 = "LENGTH(CAST('a' AS BLOB)) = 1"
            is_readable += f" OR ({self.has_type('blob')} AND {is_utf8})"
        return Cell(f"CAST({self.x} AS TEXT) COLLATE BINARY", is_readable)

    def digits(self) -> Cell:
        return Cell(f"CAST({self.x} AS TEXT) COLLATE BINARY", self.has_type("integer"))

    def date(self) -> Cell:
        x, tail = self.x, f"SUBSTR({self.x}, 20)"
        whole = f"STRFTIME('%s', SUBSTR({x}, 1, 19) || LTRIM({tail}, '.0123456789'))"
        fraction = f"CASE WHEN {tail} GLOB '.*' THEN CAST(ROUND({tail} * 1e6) AS INT) ELSE 0 END"
        seconds = _seconds(f"({whole} * 1000000 + {fraction})", double="REAL")
        is_iso = f"{x} GLOB '[0-9][0-9][0-9][0-9]-*' AND {whole} IS NOT NULL"
        if self.column.is_zoned is not None:
            is_iso += f" AND (SUBSTR({x}, 11) GLOB '*[Zz+-]*') = {int(self.column.is_zoned)}"
        is_text, number = self.has_type("text"), self.number()
        return Cell(
            f"CASE WHEN {is_text} THEN {seconds} ELSE {number.value} END",
            f"CASE WHEN {is_text} THEN {is_iso} ELSE {number.is_readable} END",
        )

    def duration(self) -> Cell:
        return self.number()


class Spark(Reader):
    INTEGER = "tinyint|smallint|int|bigint"
    FIELDS = ("DAY", "HOUR", "MINUTE", "SECOND")

    def has_type(self, pattern: str) -> str:
        return f"TYPEOF({self.x}) RLIKE '^({pattern})$'"

    def number(self) -> Cell:
        value = f"NULLIF(CAST({self.x} AS DOUBLE), CAST('NaN' AS DOUBLE))"
        return Cell(value, self.has_type(f"{self.INTEGER}|boolean|float|double|decimal.*"))

    def text(self) -> Cell:
        types = "string.*|char.*|varchar.*" + ("" if self.has_escaped_bytes else "|binary")
        return Cell(f"CAST({self.x} AS STRING) COLLATE UTF8_BINARY", self.has_type(types))

    def digits(self) -> Cell:
        return Cell(f"CAST({self.x} AS STRING)", self.has_type(f"{self.INTEGER}|decimal.*,0[)]"))

    def date(self) -> Cell:
        # The driver gives a TIMESTAMP its zone in Arrow, and the session's clock time in pandas.
        types = self.date_types(["timestamp"], ["date", "timestamp", "timestamp_ntz"])
        if self.column.is_zoned:
            ticks = f"UNIX_MICROS(CAST({self.x} AS TIMESTAMP))"
        else:
            start = "CAST('1970-01-01' AS TIMESTAMP_NTZ)"
            ticks = f"TIMESTAMPDIFF(MICROSECOND, {start}, CAST({self.x} AS TIMESTAMP_NTZ))"
        return Cell(_seconds(ticks), self.has_type("|".join(types)))

    def duration(self) -> Cell:
        # A TIME has no cast to an interval, and text is cast only to an interval with its fields.
        spans = {"time[(].*": "HOUR TO SECOND"}
        for i, first in enumerate(self.FIELDS):
            for fields in [first, *(f"{first} TO {last}" for last in self.FIELDS[i + 1 :])]:
                spans[f"interval {fields.lower()}"] = fields
        branches = " ".join(
            f"WHEN {self.has_type(name)} THEN CAST(CAST({self.x} AS STRING) AS INTERVAL {fields})"
            for name, fields in spans.items()
        )
        ticks = f"CAST(CAST(CASE {branches} END AS DECIMAL(24, 6)) * 1000000 AS BIGINT)"
        return Cell(_seconds(ticks), self.has_type("|".join(spans)))


READERS: dict[str, type[Reader]] = {
    "duckdb": DuckDB,
    "postgres": Postgres,
    "sqlite": SQLite,
    "spark": Spark,
}
