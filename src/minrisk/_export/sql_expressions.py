"""Each node as an expression of sqlglot, which quotes all that comes from the user."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import sqlglot
from sqlglot import exp, parse_one

from .._kernels.types import Floats
from .columns import Input
from .sql_cells import Cell, read_cell
from .sql_dialects import Dialect
from .sql_nodes import BYTES_A_NUMBER, Categories, Node

Tree: TypeAlias = Any  # sqlglot's base class has another name in each major version
BRANCHES = 8  # of one CASE in a search
MOST_LISTED = 32  # categories that are tried one after another
BINARY = {"add": exp.Add, "sub": exp.Sub, "mul": exp.Mul, "and": exp.And, "or": exp.Or}
FUNCTIONS = {"abs": "ABS", "exp": "EXP", "log": "LN", "max": "GREATEST", "min": "LEAST"}
# These mention an operand more than once, so it is worked out beforehand.
REPEATING = ("search", "match", "tree", "bounded product")
UNICODE_ESCAPES = str.maketrans({"\\": r"\005C", "%": r"\0025", ":": r"\003A"})
TEMPLATES = {
    "div": ":a / NULLIF(:b, 0)",
    "bounded product": """:a * (SIGN(:b) * CASE WHEN ABS(:b) > :d THEN CAST('Infinity' AS DOUBLE)
        ELSE GREATEST(ABS(:b), :c) END)""",
}


@functools.cache
def _parsed(template: str, dialect: str) -> Tree:
    return parse_one(template, read=dialect)


def call(name: str, *arguments: Tree) -> Tree:
    return exp.Anonymous(this=name, expressions=list(arguments))


def case(branches: Sequence[tuple[Tree, Tree]], default: Tree = None, of: Tree = None) -> Tree:
    ifs = [exp.If(this=when, true=then) for when, then in branches]
    return exp.Case(this=of, ifs=ifs, default=default) if ifs else default


def whole(number: int) -> Tree:
    return exp.Literal(this=str(number), is_string=False)


def _verbatim(sql: str) -> Tree:
    return exp.Paren(this=exp.Var(this=sql))


class Writer:
    def __init__(self, dialect: Dialect, inputs: list[Input], table_alias: str) -> None:
        self.dialect, self.inputs, self.table_alias = dialect, inputs, table_alias
        self._generator = sqlglot.Dialect.get_or_raise(dialect.name).generator()

    def name(self, name: str) -> Tree:
        self.dialect.check_name(name)
        return self._without_placeholders(exp.to_identifier(name, quoted=True))

    def text(self, text: str) -> Tree:
        self.dialect.check_text(text)
        if self.dialect.name == "spark" and "${" in text:  # which it replaces even in a string
            pieces = text.replace("${", "$\0{").split("\0")
            return call("CONCAT", *map(exp.Literal.string, pieces))
        return self._without_placeholders(exp.Literal.string(text))

    def _without_placeholders(self, quoted: Tree) -> Tree:
        """PostgreSQL's drivers take % for a placeholder, and SQLAlchemy :, even within quotes."""
        if self.dialect.name != "postgres" or not ("%" in quoted.this or ":" in quoted.this):
            return quoted
        return exp.Var(this="U&" + quoted.sql("postgres").translate(UNICODE_ESCAPES))

    def number(self, value: float) -> Tree:
        return exp.Var(this=self._number_sql(value))

    def _number_sql(self, value: float) -> str:
        """The very same double. A plain literal is a decimal in some engines."""
        is_sqlite = self.dialect.name == "sqlite"
        if math.isnan(value):
            return "NULL"
        if self.dialect.name == "postgres":
            return f"FLOAT8 '{value!r}'".replace("inf", "Infinity")
        if math.isinf(value) and not is_sqlite:
            return f"CAST('{value!r}' AS DOUBLE)".replace("inf", "Infinity")
        if value < 0:
            return f"(-{self._number_sql(-value)})"
        if is_sqlite and math.isfinite(value) and not (value < 2**32 and value * 256 % 1 == 0):
            # Its parser may round a long decimal to the wrong neighbour.
            exponent = max(math.frexp(value)[1] - 53, -1074)
            return f"({int(math.ldexp(value, -exponent))} * POWER(2, {exponent}))"
        digits = "9e999" if math.isinf(value) else repr(abs(value))
        return digits if "e" in digits else f"{digits}e0"

    def labels(self, labels: list[Any]) -> list[Tree]:
        """Write labels as literals of their type, or as text if their types are mixed."""
        types = set(map(type, labels))
        if types == {bool}:
            return [exp.Boolean(this=label) for label in labels]
        if types == {int}:
            return list(map(whole, labels))
        if types == {float}:
            return list(map(self.number, labels))
        return [self.text(str(label)) for label in labels]

    def write(self, node: Node, operands: list[Tree]) -> Tree:
        operation, data = node.operation, node.data
        if operation in BINARY:
            join = BINARY[operation]
            return exp.Paren(
                this=functools.reduce(lambda a, b: join(this=a, expression=b), operands)
            )
        if operation in FUNCTIONS:
            is_own = self.dialect.name == "sqlite" and operation in ("max", "min")
            return call(operation.upper() if is_own else FUNCTIONS[operation], *operands)
        if operation in TEMPLATES:
            return self._filled(TEMPLATES[operation], **dict(zip("abcd", operands, strict=False)))
        match operation, operands:
            case "constant", _:
                return exp.Boolean(this=data) if isinstance(data, bool) else self.number(data)
            case "number" | "text", _:
                return _verbatim(self._read(operation, data).value)
            case "readable", _:
                return _verbatim(self._read(*data).is_readable)
            case "less", [a, b]:
                return exp.Paren(this=exp.LT(this=a, expression=b))
            case "missing", [x]:
                return exp.Paren(this=exp.Is(this=x, expression=exp.Null()))
            case "where", [condition, if_true, otherwise]:
                return case([(condition, if_true)], otherwise)
            case "search", [x]:
                return _verbatim(self._search(self._sql(x), data))
            case "match", [x]:
                return _verbatim(self._match(self._sql(x), data))
            case "answer", _:
                bits = (
                    f"CASE WHEN {self._sql(x)} BETWEEN {low} AND {high} THEN {2**i} ELSE 0 END"
                    for i, (x, (low, high)) in enumerate(zip(operands, data, strict=True))
                )
                return _verbatim(" + ".join(bits))
            case "tree", _:
                return _verbatim(data.format(*map(self._sql, operands)))
            case "index", _:
                strides = [whole(math.prod(data[i + 1 :])) for i in range(len(data))]
                steps = [
                    exp.Mul(this=c, expression=n) for c, n in zip(operands, strides, strict=True)
                ]
                return self.write(Node("add"), steps)
            case "gather", [index]:
                return self._gather(data, index)
        raise NotImplementedError(operation)

    def _read(self, form: str, place: int) -> Cell:
        column = self.inputs[place]
        x = f"{self.table_alias}.{self._sql(self.name(column.name))}"
        return read_cell(self.dialect.name, column, x, as_text=form == "text")

    # Searches are most of a query, so they are written as text, which is far faster than trees.

    def _search(self, x: str, edges: Sequence[float]) -> str:
        found = self._descend(x, edges, range(len(edges) + 1), 1, lambda run: str(run[0]))
        return f"CASE WHEN {x} IS NULL THEN {len(edges) + 1} ELSE {found} END"

    def _match(self, x: str, categories: Categories) -> str:
        lows, highs, has_unseen_code = categories
        order = sorted(range(len(lows)), key=lows.__getitem__)

        def listed(run: Sequence[int]) -> str:
            tests = [self._literal(lows[code]) for code in run]
            is_exact = all(lows[code] == highs[code] for code in run)
            if not is_exact:
                tests = [
                    f"{x} BETWEEN {low} AND {self._literal(highs[code])}"
                    for low, code in zip(tests, run, strict=True)
                ]
            branches = " ".join(f"WHEN {t} THEN {code}" for t, code in zip(tests, run, strict=True))
            start = f"CASE {x}" if is_exact else "CASE"
            return f"{start} {branches} ELSE {len(lows) + has_unseen_code} END"

        # Beyond ASCII, the order of text depends on the database's encoding.
        is_ordered = all(key.isascii() for key in lows if isinstance(key, str))
        edges = [lows[code] for code in order[1:]]
        found = self._descend(x, edges, order, MOST_LISTED if is_ordered else len(lows), listed)
        if has_unseen_code:
            return f"CASE WHEN {x} IS NULL THEN {len(lows)} ELSE {found} END"
        return found

    def _descend(
        self,
        x: str,
        edges: Sequence[Any],
        codes: Sequence[int],
        leaf_size: int,
        leaf: Callable[[Sequence[int]], str],
    ) -> str:
        """A tree of comparisons, where each edge lies between two of the codes."""
        if len(codes) <= leaf_size:
            return leaf(codes)
        step = max(math.ceil(len(codes) / BRANCHES), leaf_size)
        *lower, last = (
            self._descend(x, edges[i : i + step - 1], codes[i : i + step], leaf_size, leaf)
            for i in range(0, len(codes), step)
        )
        branches = " ".join(
            f"WHEN {x} < {self._literal(edge)} THEN {below}"
            for edge, below in zip(edges[step - 1 :: step], lower, strict=True)
        )
        return f"CASE {branches} ELSE {last} END"

    def _gather(self, cells: Floats, index: Tree) -> Tree:
        """One string holds the cells, which engines parse far faster than as many literals."""
        numbers = map(repr, cells.tolist())
        if self.dialect.name == "sqlite":
            text = "".join(n.replace("inf", "9e999").ljust(BYTES_A_NUMBER) for n in numbers)
        else:
            text = ",".join(numbers).replace("inf", "Infinity")
        text = {"postgres": "{%s}", "duckdb": "[%s]"}.get(self.dialect.name, "%s") % text
        strings = {"cells": exp.Literal.string(text), "blank": self.text(" " * BYTES_A_NUMBER)}
        return self._filled(self.dialect.gather, i=index, **strings)

    def _literal(self, value: str | float) -> str:
        return self._sql(self.text(value)) if isinstance(value, str) else self._number_sql(value)

    def _sql(self, tree: Tree) -> str:
        return str(self._generator.generate(tree, copy=False))

    def _filled(self, template: str, **parts: Tree) -> Tree:
        tree, used = exp.Paren(this=_parsed(template, self.dialect.name).copy()), set()
        for hole in list(tree.find_all(exp.Placeholder)):
            hole.replace(parts[hole.name].copy() if hole.name in used else parts[hole.name])
            used.add(hole.name)
        return tree
