"""A written expression as text, with only the brackets that Python needs."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from .written import LOOKUPS, Token, fold

# How tightly each operator binds, as in Python.
RANKS = {"<": 1, "<=": 1, ">": 1, ">=": 1, "|": 2, "&": 3, "+": 4, "-": 4, "*": 5, "/": 5}
COMPARISON, UNARY, ATOM = 1, 6, 7
MOST_BRIEF_KEYS = 6


class Text(NamedTuple):
    text: str
    rank: int = ATOM

    def within(self, rank: int) -> str:
        return self.text if self.rank >= rank else f"({self.text})"


def spell(tokens: Iterable[Token], name_of: Callable[[Any], str], is_brief: bool) -> str:
    """`name_of` writes a column. With `is_brief`, only the start of a long list is written."""

    def visit(token: Token, operands: list[Text]) -> Text:
        name = token.name
        if name in RANKS:
            rank, (left, right) = RANKS[name], operands
            left_rank = rank + 1 if rank == COMPARISON else rank
            return Text(f"{left.within(left_rank)} {name} {right.within(rank + 1)}", rank)
        if name in LOOKUPS:
            return Text(name_of(token.data.column) + _lookup_call(token, is_brief))
        match name, operands:
            case "col", _:
                return Text(name_of(token.data))
            case "number", _:
                return Text(_number(token.data), UNARY)
            case "never", _:
                return Text("False")
            case "negative" | "~", [x]:
                return Text(("~" if name == "~" else "-") + x.within(UNARY), UNARY)
            case "at_least", [x, low]:
                return Text(f"{x.within(ATOM)}.clip({low.text}, None)")
            case "at_most", [x, high]:
                return Text(f"{x.within(ATOM)}.clip(None, {high.text})")
            case "clip", [x, low, high]:
                return Text(f"{x.within(ATOM)}.clip({low.text}, {high.text})")
        return Text(f"where({', '.join(operand.text for operand in operands)})")

    return fold(tokens, visit).text


def _number(value: float) -> str:
    return repr(value).removesuffix(".0")


def _lookup_call(token: Token, is_brief: bool) -> str:
    name, table = token
    if name == "flag":
        return ""
    pairs = list(zip(table.keys, table.values, strict=True))
    if table.if_missing is not None:
        pairs.append((None, table.if_missing))
    shown = pairs[:MOST_BRIEF_KEYS] if is_brief else pairs
    rest = ", ..." if len(shown) < len(pairs) else ""
    if name == "is_in":
        return f".is_in([{', '.join(repr(key) for key, _ in shown)}{rest}])"
    items = ", ".join(f"{key!r}: {_number(value)}" for key, value in shown)
    default = "" if table.default is None else f", default={_number(table.default)}"
    return f".map({{{items}{rest}}}{default})"
