"""Small tables as aligned text and as HTML. A label is always shown as text."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

MOST_DECIMALS = 6
# These classes keep notebooks from typesetting dollar signs in labels.
_AS_TEXT = 'class="tex2jax_ignore mathjax_ignore"'


class Span(NamedTuple):
    """An interval, as a cell."""

    low: float
    high: float


class Sheet(NamedTuple):
    """A table to print.

    Only HTML shows the `caption`, and the cells in `marked`, by row and column, in bold.
    """

    caption: str
    header: Sequence[Any]
    rows: Sequence[Sequence[Any]]
    marked: Collection[tuple[int, int]] = ()

    def text(self) -> str:
        lines = [[cell_text(value) for value in line] for line in [self.header, *self.rows]]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
            for line in lines
        )

    def html(self) -> str:
        from html import escape

        styles = [even_style(column) for column in zip(*self.rows, strict=True)]

        def cell(i: int, j: int) -> str:
            text = escape(cell_text(self.rows[i][j], styles[j]))
            text = f"<strong>{text}</strong>" if (i, j) in self.marked else text
            return f"<td>{text}</td>"

        head = "".join(f"<th>{escape(cell_text(value))}</th>" for value in self.header)
        body = "".join(
            f"<tr>{''.join(cell(i, j) for j in range(len(styles)))}</tr>"
            for i in range(len(self.rows))
        )
        return (
            f'<table {_AS_TEXT} style="text-align: right; font-variant-numeric: tabular-nums">'
            f"<caption>{escape(self.caption)}</caption>"
            f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
        )


class Printable:
    """Prints its `_parts`, tables and sentences, in a terminal and in a notebook."""

    def _parts(self) -> Sequence[Sheet | str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(part if isinstance(part, str) else part.text() for part in self._parts())

    def _repr_html_(self) -> str:
        from html import escape

        return "".join(
            f"<p {_AS_TEXT}>{escape(part)}</p>" if isinstance(part, str) else part.html()
            for part in self._parts()
        )


def cell_text(value: Any, style: Callable[[float], str] = "{:.4g}".format) -> str:
    if isinstance(value, Span):
        return " to ".join(map(style, value))
    if isinstance(value, float):
        return style(value)
    text = str(value)
    return text if text.isprintable() else repr(text)


def even_style(column: Sequence[Any]) -> Callable[[float], str]:
    """The same decimals throughout: four digits of the greatest number, and two of the least."""
    numbers = [x for cell in column for x in (cell if isinstance(cell, Span) else [cell])]
    sizes = [abs(x) for x in numbers if isinstance(x, float) and 0 < abs(x) < 1e15] or [1.0]
    needed = max(3 - math.floor(math.log10(max(sizes))), 1 - math.floor(math.log10(min(sizes))), 0)
    decimals = min(needed, MOST_DECIMALS)
    while decimals and all(math.isclose(x, round(x, decimals - 1)) for x in sizes):
        decimals -= 1
    return partial(_with_decimals, decimals)


def _with_decimals(decimals: int, value: float) -> str:
    fits = value == 0 or 10.0**-decimals / 2 < abs(value) < 1e15
    return f"{value + 0:,.{decimals}f}" if fits else f"{value:.1e}"
