"""A cost on one line, and as a table."""

from collections.abc import Sequence
from typing import Any

from .._display import Sheet
from .._inputs.messages import show, show_all
from .expressions import Expression
from .forms import Binary, Matrix, Step, Times, WithAction, ZeroOne, fold

MOST_SHOWN = 20


def one_line(steps: Sequence[Step]) -> str:
    return fold(steps, _describe, _describe_action, "({} + {})".format)


def as_sheet(cells: dict[Any, dict[Any, Any]], keeps_numbers: bool = False) -> Sheet:
    """Numbers are written out in full, unless the sheet is to align them."""

    def shown(items: list[Any]) -> list[Any]:
        return items if len(items) <= MOST_SHOWN else [*items[:MOST_SHOWN], "..."]

    def text(cell: Any) -> Any:
        if keeps_numbers and isinstance(cell, float):
            return cell
        return str(cell) if isinstance(cell, Expression | str) else _describe_cell(cell)

    header = ["class \\ action", *shown(list(map(str, next(iter(cells.values())))))]
    listed = [(k, list(row.values())) for k, row in list(cells.items())[:MOST_SHOWN]]
    rows = [[str(k), *shown(list(map(text, row)))] for k, row in listed]
    cheapest = {
        (i, 1 + row.index(min(row)))
        for i, (_, row) in enumerate(listed)
        if len(row) <= MOST_SHOWN and all(isinstance(cell, float) for cell in row)
    }
    rows = rows if len(cells) <= MOST_SHOWN else [*rows, ["..."] * len(header)]
    return Sheet("The cost of each action for each true class", header, rows, cheapest)


def _describe_cell(cell: Any) -> str:
    if isinstance(cell, Expression):
        return repr(cell)
    return f"{cell + 0:g}" if isinstance(cell, float) else f"<{len(cell)} rows>"


def _describe_action(step: WithAction | Times, base: str) -> str:
    if isinstance(step, Times):
        return f"({step.factor:g} * {base})"
    prices = list(map(_describe_cell, step.prices))
    pairs = (f"{show(k)}: {price}" for k, price in zip(step.classes or (), prices, strict=False))
    price = f"{{{', '.join(pairs)}}}" if step.classes else prices[0]
    return f"{base}.with_action({show(step.name)}, {price})"


def _describe(term: Matrix | ZeroOne | Binary) -> str:
    if isinstance(term, ZeroOne):
        return "Cost.zero_one()"
    if isinstance(term, Binary):
        names = ["true_negative", "false_positive", "false_negative", "true_positive"]
        cells = zip(names, map(_describe_cell, term.cells[0] + term.cells[1]), strict=True)
        parts = [f"{name}={cell}" for name, cell in cells if cell != "0" or "false" in name]
        if term.positive is not None:
            parts.append(f"positive={show(term.positive)}")
        if term.actions:
            parts.append(f"actions={show_all(term.actions)}")
        return f"Cost.binary({', '.join(parts)})"
    rows: list[list[Any]] = term.matrix.tolist()
    for k, a, values in term.vectors:
        rows[k][a] = values
    written = ", ".join(f"[{', '.join(map(_describe_cell, row))}]" for row in rows)
    parts = [f"[{written}]" if term.matrix.size <= 100 else f"<{term.matrix.shape} matrix>"]
    labelled = [("classes", term.classes), ("actions", term.actions)]
    parts += [f"{name}={show_all(labels)}" for name, labels in labelled if labels]
    return f"Cost({', '.join(parts)})"
