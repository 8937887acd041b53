"""The tables of the page, as text that the template escapes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ..._display import Span, cell_text, even_style

Tone = Literal["", "good", "doubtful", "bad"]
NOTHING = "–"
LONGEST_WORD = 15


class Estimate(NamedTuple):
    """A figure with its interval."""

    value: float
    interval: Sequence[float]


class Bar(NamedTuple):
    """A small chart in a cell. Its places run from 0 to 1 across the cell."""

    low: float
    high: float
    point: float | None = None
    guide: float | None = None


class Cell(NamedTuple):
    """`note` goes under the text in small print. A figure is set right, and never broken."""

    text: str = ""
    note: str = ""
    tone: Tone = ""
    is_figure: bool = False
    bar: Bar | None = None

    @property
    def kind(self) -> str:
        """Its classes in the style sheet. Only a long word may be broken to make a table fit."""
        if self.bar is not None:
            return "chart"
        is_long = any(len(word) > LONGEST_WORD for word in f"{self.text} {self.note}".split())
        return ("figure" if self.is_figure else "text") + (" long" if is_long else "")


class Table(NamedTuple):
    """The first cell of a row names it. `marked` is the position of a row to stand out."""

    header: list[Cell]
    rows: list[list[Cell]]
    marked: int | None = None


def table_of(
    header: Sequence[str], rows: Sequence[Sequence[Any]], marked: int | None = None
) -> Table:
    """Write out the rows. A column's numbers all get the same decimals."""
    columns = [_column(column) for column in zip(*rows, strict=True)]
    titles = [
        Cell(title, is_figure=any(cell.is_figure for cell in column))
        for title, column in zip(header, columns, strict=True)
    ]
    return Table(titles, [list(row) for row in zip(*columns, strict=True)], marked)


def name_of(label: Any) -> str:
    """A class, an action, a column or a group, as the user wrote it."""
    return "(missing)" if label is None else cell_text(str(label).removesuffix(" 00:00:00"))


def amount(value: float) -> str:
    return _written(value, even_style([float(value)]))


def between(interval: Sequence[float], write: Callable[[float], str] = amount) -> str:
    return " to ".join(map(write, interval))


def percent(share: float, digits: int = 3) -> str:
    """It never rounds to all or to nothing."""
    if math.isnan(share):
        return NOTHING
    digits = 8 if 0.9995 <= share < 1 else digits
    rounded = float(f"{100 * share:.{digits}g}") + 0
    return f"{rounded:.10f}".rstrip("0").rstrip(".") + "%"


def share_cell(share: float, interval: Sequence[float] | None = None) -> Cell:
    has_interval = interval is not None and not math.isnan(share)
    note = between(interval or (), percent) if has_interval else ""
    return Cell(percent(share), note, is_figure=True)


def count_cell(count: float | None) -> Cell:
    return Cell(f"{round(count or 0):,}", is_figure=True)


def _column(values: Sequence[Any]) -> list[Cell]:
    style = even_style([v.value if isinstance(v, Estimate) else v for v in values])

    def write(number: float) -> str:
        return _written(number, style)

    def cell(value: Any) -> Cell:
        if isinstance(value, Estimate):
            is_known = math.isfinite(value.value)
            note = between(value.interval, write) if is_known else ""
            return Cell(write(value.value), note, is_figure=True)
        if isinstance(value, Span):
            rest = "" if value.low == value.high else f"to {write(value.high)}"
            return Cell(write(value.low), rest, is_figure=True)
        if isinstance(value, float):
            return Cell(write(value), is_figure=True)
        return value if isinstance(value, Cell) else Cell(value)

    return [cell(value) for value in values]


def _written(number: float, style: Callable[[float], str]) -> str:
    if math.isnan(number):
        return NOTHING
    if math.isinf(number):
        return "∞" if number > 0 else "-∞"
    return style(number)
