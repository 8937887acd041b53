"""An expression as it was written: a flat list of tokens in postfix order.

Nothing here recurses, and a part that is used twice is listed twice, so the limits on the list
bound all later work on it.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from .._inputs.columns import is_missing
from .._inputs.messages import show
from .._inputs.picking import read_key
from .._kernels.baseline import LARGEST_COST

MOST_TOKENS = 1_000
MOST_DEPTH = 50
MOST_KEYS = 100_000

# These read one column and look its value up. A flag is a column that serves as a condition.
LOOKUPS = ("map", "is_in", "flag")
N_OPERANDS = {
    **dict.fromkeys(("col", "number", "never", *LOOKUPS), 0),
    **dict.fromkeys(("negative", "~"), 1),
    **dict.fromkeys(("+", "-", "*", "/", "<", "<=", ">", ">=", "&", "|"), 2),
    **dict.fromkeys(("at_least", "at_most"), 2),
    **dict.fromkeys(("clip", "where"), 3),
}
CONDITIONS = ("<", "<=", ">", ">=", "&", "|", "~", "is_in", "flag", "never")
N_CONDITIONS = {"where": 1, "~": 1, "&": 2, "|": 2}  # how many of its first operands must be one
# A run such as a + b - c is one level deep.
RUNS = {"+": ("+", "-"), "-": ("+", "-"), "&": ("&",), "|": ("|",)}

T = TypeVar("T")


class KeyTable(NamedTuple):
    """What a lookup gives for each of a column's values. None refuses the row.

    The keys are sorted, and are all text or all numbers.
    """

    column: Any
    keys: tuple[Any, ...]
    values: tuple[float, ...]
    if_missing: float | None
    default: float | None

    @property
    def has_text(self) -> bool:
        return bool(self.keys) and isinstance(self.keys[0], str)


class Token(NamedTuple):
    """An operation on the tokens before it. `data` is a column, a number or a `KeyTable`."""

    name: str
    data: Any = None


class Written(NamedTuple):
    """A whole expression, with the measures that are limited."""

    tokens: tuple[Token, ...]
    depth: int = 0
    n_keys: int = 0

    @property
    def last(self) -> Token:
        return self.tokens[-1]

    @property
    def is_condition(self) -> bool:
        return self.last.name in CONDITIONS


class TooLargeError(ValueError):
    """An expression is past one of the limits."""


def column(key: Any) -> Written:
    return Written((Token("col", read_key(key, "col's name")),))


def number(value: Any) -> Written:
    return Written((Token("number", _read_number(value)),))


def never() -> Written:
    """The condition that holds in no row."""
    return Written((Token("never"),))


def lookup(name: str, key: Any, pairs: Iterable[tuple[Any, Any]], default: Any) -> Written:
    """One of `LOOKUPS` on the column `key`. Among the keys, None or NaN is a missing cell."""
    values: dict[Any, float] = {}
    for count, (given, value) in enumerate(pairs):
        _check_size(n_keys=count + 1)
        if not isinstance(value, Real | np.bool_):
            raise TypeError(
                f"map gives numbers, but has {show(value)} for the key {show(given)}. To choose "
                "between expressions, write where(col(...).is_in([...]), a, b)"
            )
        own, value = _read_lookup_key(given, name), read_outcome(value)
        if values.setdefault(own, value) != value:
            raise ValueError(f"{name} has two values for the key {show(own)}")
    if_missing = values.pop(None, None)
    texts = [own for own in values if isinstance(own, str)]
    if 0 < len(texts) < len(values):
        other = next(own for own in values if not isinstance(own, str))
        raise TypeError(
            f"{name} has both text and numbers, such as {show(texts[0])} and {show(other)}, but a "
            "column holds only one kind"
        )
    keys = tuple(sorted(values))
    table = KeyTable(
        read_key(key, "col's name"),
        keys,
        tuple(values[own] for own in keys),
        if_missing,
        None if default is None else read_outcome(default),
    )
    return Written((Token(name, table),), n_keys=len(keys))


def apply(name: str, *operands: Written) -> Written:
    """The operation `name` on its operands."""
    depths = [operand.depth + 1 for operand in operands]
    if operands[0].last.name in RUNS.get(name, ()):
        depths[0] -= 1
    n_keys = sum(operand.n_keys for operand in operands)
    _check_size(sum(len(operand.tokens) for operand in operands) + 1, max(depths), n_keys)
    tokens: tuple[Token, ...] = ()
    for operand in operands:
        tokens += operand.tokens
    return Written((*tokens, Token(name)), max(depths), n_keys)


def as_condition(written: Written, user: str) -> Written:
    """A condition as it is, and a lone column as one of True and False."""
    if written.is_condition:
        return written
    if written.last.name == "col":
        return lookup("flag", written.last.data, [(0, 0), (1, 1)], None)
    raise TypeError(
        f"{user} needs a condition, such as col('age') < 18, but got a number. Put each comparison "
        "in brackets of its own: (a < b) & (c < d)"
    )


def read_outcome(value: Any) -> float:
    """A number that `map` or `where` may give."""
    outcome = _read_number(value)
    if outcome == -math.inf:
        raise ValueError("an expression may give inf, to forbid an action, but never -inf")
    return outcome


def _read_number(value: Any) -> float:
    if not isinstance(value, Real | np.bool_):
        raise TypeError(f"an expression holds only columns and numbers, not {show(value)}")
    if value != value:
        raise ValueError("a number in an expression cannot be NaN")
    size = abs(value if isinstance(value, int) else float(value))
    if LARGEST_COST < size < math.inf:
        raise TooLargeError("a number in an expression is at most 1e300 in size, or inf")
    return float(value)


def _read_lookup_key(key: Any, name: str) -> Any:
    is_time = isinstance(key, np.datetime64 | np.timedelta64)
    key = key.item() if isinstance(key, np.generic) and not is_time else key
    if isinstance(key, str):
        return str(key)
    if isinstance(key, int) and -(2**63) <= key < 2**64:
        return key
    if isinstance(key, float) and math.isfinite(key):
        return int(key) if key.is_integer() and abs(key) < 2**63 else key
    if not isinstance(key, np.ndarray) and is_missing(key):
        return None
    raise TypeError(
        f"{name} takes text, finite numbers of up to 64 bits, and None for a missing cell, not "
        + show(key)
    )


def _check_size(n_tokens: int = 0, depth: int = 0, n_keys: int = 0) -> None:
    if n_tokens > MOST_TOKENS:
        limit = f"at most {MOST_TOKENS:,} columns, numbers and operations, counting each use"
    elif depth > MOST_DEPTH:
        limit = f"a depth of at most {MOST_DEPTH} operations inside one another"
    elif n_keys > MOST_KEYS:
        limit = f"at most {MOST_KEYS:,} keys in its map and is_in, counting each use"
    else:
        return
    raise TooLargeError(
        f"the expression is too large: it may have {limit}. Add a part of it to X as a column"
    )


def fold(tokens: Iterable[Token], visit: Callable[[Token, list[T]], T]) -> T:
    """Call `visit` on each token, with what it gave for that token's operands."""
    stack: list[T] = []
    for token in tokens:
        first = len(stack) - N_OPERANDS[token.name]
        if first < 0:
            raise ValueError(f"the operation {token.name} of an expression lacks an operand")
        stack[first:] = [visit(token, stack[first:])]
    if len(stack) != 1:
        raise ValueError("an expression must come to one value")
    return stack[0]


def columns_of(tokens: Iterable[Token]) -> list[Any]:
    return [
        token.data if token.name == "col" else token.data.column
        for token in tokens
        if token.name == "col" or token.name in LOOKUPS
    ]


def has_infinity(tokens: Iterable[Token]) -> bool:
    for name, data in tokens:
        if name == "number" and math.isinf(data):
            return True
        if name in LOOKUPS and math.inf in (*data.values, data.if_missing, data.default):
            return True
    return False


def as_state(written: Written) -> list[tuple[str, Any]]:
    """The tokens as plain tuples."""
    return [(name, tuple(data) if name in LOOKUPS else data) for name, data in written.tokens]


def from_state(state: Sequence[tuple[str, Any]]) -> Written:
    """What `as_state` gave, with the checks that the user's input had."""
    _check_size(n_tokens=len(state))
    _check_size(n_keys=sum(len(data[1]) for name, data in state if name in LOOKUPS))
    for name, _ in state:
        if name not in N_OPERANDS:
            raise ValueError(f"an expression has the unknown operation {show(name)}")
    return fold((Token(*token) for token in state), _restored)


def _restored(token: Token, operands: list[Written]) -> Written:
    name, data = token
    if name in LOOKUPS:
        table = KeyTable(*data)
        pairs = list(zip(table.keys, table.values, strict=True))
        if table.if_missing is not None:
            pairs.append((None, table.if_missing))
        if name != "map" and not {*(value for _, value in pairs), table.default} <= {0, 1, None}:
            raise ValueError(f"the condition {name} of an expression gives other numbers")
        return lookup(name, table.column, pairs, table.default)
    if name == "col":
        return column(data)
    if name == "number":
        return number(data)
    if name == "never":
        return never()
    conditions = operands[: N_CONDITIONS.get(name, 0)]
    if not all(operand.is_condition for operand in conditions):
        raise ValueError(f"the operation {name} of an expression lacks its condition")
    return apply(name, *operands)
