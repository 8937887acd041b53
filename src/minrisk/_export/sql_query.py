"""One SELECT from a graph of nodes. What is used twice becomes a working column of a step."""

from __future__ import annotations

import graphlib
from collections import Counter
from typing import Any

from sqlglot import exp

from .._inputs.messages import show
from .._rules.rule import Rule
from .columns import inputs_of, output_names
from .rule import translate
from .sql_dialects import DIALECTS
from .sql_expressions import REPEATING, Tree, Writer, call, case, whole
from .sql_nodes import FAN, Node, Nodes, graph_of

DEEPEST = 8  # operations inside one another, since an older SQLite parses only 100 levels
STEM = "_minrisk_"
TABLE, STEP = f"{STEM}table", f"{STEM}step"


class Steps:
    """`step_of` says in which step, from 1, each working column is made."""

    def __init__(self, results: list[Node]) -> None:
        graph, uses = graph_of(results), Counter(results * 2)
        for node in graph:
            uses.update(node.operands * (2 if node.operation in REPEATING else 1))
        self.step_of: dict[Node, int] = {}
        order = list(graphlib.TopologicalSorter(graph).static_order())
        depth, ready = dict[Node, int](), dict[Node, int]()
        for node in order:
            depth[node] = 1 + max((depth[operand] for operand in node.operands), default=0)
            ready[node] = max((ready[operand] for operand in node.operands), default=0)
            is_deep = node.needs_column or depth[node] >= DEEPEST
            if not node.is_constant and (uses[node] > 1 or is_deep):
                depth[node], ready[node] = 0, ready[node] + 1
                self.step_of[node] = ready[node]
        self.names = {node: f"{STEM}{i}" for i, node in enumerate(self.step_of)}
        self.count = max(self.step_of.values(), default=1)
        self._last_read = dict.fromkeys(results, self.count + 1)
        for node in reversed(order):
            step = self.step_of.get(node) or self._last_read[node]
            for operand in node.operands:
                self._last_read[operand] = max(self._last_read.get(operand, 0), step)

    def made_in(self, step: int) -> list[Node]:
        return [node for node, own in self.step_of.items() if own == step]

    def carried_through(self, step: int) -> list[Node]:
        return [node for node, own in self.step_of.items() if own < step < self._last_read[node]]


class Query:
    def __init__(self, rule: Rule, table: Any, dialect: Any, prefix: str) -> None:
        if not isinstance(dialect, str) or dialect not in DIALECTS:
            raise ValueError(f"dialect must be one of {list(DIALECTS)}, not {show(dialect)}")
        columns = inputs_of(rule)
        self.rule, self.dialect = rule, DIALECTS[dialect]
        self.writer = Writer(self.dialect, columns, TABLE)
        self.table = self._read_table(table)
        inputs = [column.name for column in columns]
        outputs = ["decision", *(f"p_{label}" for label in rule.costs.classes.tolist())]
        fold = str.lower if self.dialect.ignores_case else str
        self.outputs = output_names(prefix, outputs, inputs, fold)
        self.dialect.check_columns(len(inputs) + len(outputs))
        for name in [*inputs, table if isinstance(table, str) else table[-1]]:
            if name.lower().startswith(STEM):
                raise ValueError(f"names that start with {STEM} are the query's own: {show(name)}")
        nodes = Nodes(self.dialect, [column.is_text for column in columns])
        choice, proba = translate(rule, nodes)
        is_readable = nodes.is_readable(
            [*choice.handle, *proba.handle, *nodes.is_accepted().handle]
        )
        nodes.require(is_readable)
        is_accepted = nodes.is_accepted()
        if rule.fallback is not None:
            # A cell of the wrong type is a mistake in the table, so no action has its position.
            choice = is_accepted.choose(choice, is_readable.choose(rule.fallback, -1))
        self.results = [*is_accepted.handle, *choice.handle, *proba.handle]
        self.steps = Steps(self.results)

    def sql(self) -> str:
        if self.dialect.drops_columns:
            query = self._in_passing()
        else:
            query = self._through_json() if self.dialect.name == "sqlite" else self._lateral()
        text: str = query.sql(self.dialect.name, copy=False)
        self.dialect.check_length(len(text.encode()))
        return text

    def _in_passing(self) -> Tree:
        """The table's columns pass through every step, and the working ones are dropped last."""
        working, results = list(self.steps.names.values()), list(map(self._tree, self.results))
        last: list[Tree] = [exp.Star()]
        if self.dialect.name == "spark":
            # It would push a filter on an output through every step, and paste each column into
            # all its uses. A generator stops that, and still lets other filters reach the table.
            names = [f"{STEM}result_{i}" for i in range(len(results))]
            fields = [exp.Alias(this=r, alias=n) for r, n in zip(results, names, strict=True)]
            last.append(call("INLINE", call("ARRAY", call("STRUCT", *fields))))
            working, results = working + names, [exp.column(name, TABLE) for name in names]
        own = exp.Star(except_=list(map(exp.column, working)))
        return _select([own, *self._answers(results)], _subquery(self._chain(*last), TABLE))

    def _lateral(self) -> Tree:
        """The steps work on one row, beside the table."""
        steps = exp.Lateral(this=_subquery(self._chain(exp.Star())), alias=_alias(STEP))
        return self._beside(steps, [self._tree(node) for node in self.results])

    def _through_json(self) -> Tree:
        """SQLite has no LATERAL, but a function in FROM may take the row and give an array."""
        values = [self._tree(node) for node in self.results]
        runs = [
            call("JSON_ARRAY", *values[i : i + 2 * FAN]) for i in range(0, len(values), 2 * FAN)
        ]
        steps = _subquery(self._chain(call("JSON_ARRAY", call("JSON_ARRAY", *runs))))
        paths = ("$[{}][{}]".format(*divmod(i, 2 * FAN)) for i in range(len(values)))
        results = [
            call("JSON_EXTRACT", exp.column("value", STEP), self.writer.text(p)) for p in paths
        ]
        return self._beside(exp.Table(this=call("JSON_EACH", steps), alias=_alias(STEP)), results)

    def _beside(self, steps: Tree, results: list[Tree]) -> Tree:
        own = exp.Column(this=exp.Star(), table=exp.to_identifier(TABLE))
        query = _select([own, *self._answers(results)], self.table)
        if self.dialect.name == "sqlite":
            query.join(self._sqlite_name_check(), copy=False)
        return query.join(exp.Join(this=steps, kind="CROSS"), copy=False)

    def _sqlite_name_check(self) -> Tree:
        """A join that fails as ambiguous if the table has a column with an output's name.

        SQLite and DuckDB would rename the output, and so pass that column off as the answer.
        """
        ones = [exp.Alias(this=whole(1), alias=self.writer.name(name)) for name in self.outputs]
        columns = [exp.Column(this=self.writer.name(name)) for name in self.outputs]
        row = _subquery(_select(ones, None), f"{STEM}outputs")
        return exp.Join(this=row, on=exp.In(this=whole(1), expressions=columns))

    def _duckdb_name_check(self) -> Tree:
        """The table, or an error if it has a column with an output's name."""
        fields = [
            exp.PropertyEQ(this=self.writer.name(name), expression=whole(1))
            for name in self.outputs
        ]
        # TYPEOF needs no cell, so this costs nothing for each row.
        row_type = call("TYPEOF", call("STRUCT_INSERT", exp.column(TABLE), *fields))
        always = exp.NEQ(this=row_type, expression=self.writer.text(""))
        return _subquery(_select([exp.Star()], self.table).where(always, copy=False), TABLE)

    def _chain(self, *results: Tree) -> Tree:
        """Each step reads the one before, and the results come from the last."""
        passes = self.dialect.drops_columns
        source, ctes = self.table if passes else None, []
        if self.dialect.name == "duckdb":
            source = self._duckdb_name_check()
        for step in range(1, self.steps.count + 1):
            made = [
                exp.Alias(this=self._defined(node), alias=exp.to_identifier(self.steps.names[node]))
                for node in self.steps.made_in(step)
            ]
            kept = [exp.Star()] if passes else map(self._tree, self.steps.carried_through(step))
            query = _select([*kept, *made], source)
            self.dialect.check_columns(len(query.expressions))
            if passes:
                # As text, since sqlglot would recurse once for each step.
                source = _subquery(exp.Var(this=query.sql(self.dialect.name, copy=False)), TABLE)
                continue
            # The offset keeps the planner from pasting each column into all its uses.
            name = f"{STEP}_{step}"
            if self.dialect.name == "sqlite":  # which has no offset without a limit
                query.limit(-1, copy=False)
            ctes.append(exp.CTE(this=query.offset(0, copy=False), alias=_alias(name)))
            source = exp.Table(this=exp.to_identifier(name), alias=_alias(STEP))
        query = _select(list(results), source)
        query.set("with_", exp.With(expressions=ctes) if ctes else None)
        return query

    def _answers(self, results: list[Tree]) -> list[Tree]:
        is_accepted, choice, *proba = results
        labels = self.writer.labels(self.rule.costs.actions.tolist())
        decision = case([(whole(a), label) for a, label in enumerate(labels)], of=choice)
        if self.rule.fallback is None:
            decision = case([(is_accepted.copy(), decision)])
        answers = [decision, *(case([(is_accepted.copy(), value)]) for value in proba)]
        return [
            exp.Alias(this=answer, alias=self.writer.name(name))
            for answer, name in zip(answers, self.outputs, strict=True)
        ]

    def _tree(self, node: Node) -> Tree:
        if (name := self.steps.names.get(node)) is None:
            return self._defined(node)
        return exp.column(name, TABLE if self.dialect.drops_columns else STEP)

    def _defined(self, node: Node) -> Tree:
        return self.writer.write(node, [self._tree(operand) for operand in node.operands])

    def _read_table(self, table: Any) -> Tree:
        parts = table if isinstance(table, tuple | list) else (table,)
        if not (0 < len(parts) <= 3 and all(isinstance(part, str) for part in parts)):
            raise TypeError(
                f"table must be a name, or a tuple such as (schema, name), not {show(table)}"
            )
        names = zip(("this", "db", "catalog"), map(self.writer.name, parts[::-1]), strict=False)
        return exp.Table(**dict(names), alias=_alias(TABLE))


def _alias(name: str) -> Tree:
    return exp.TableAlias(this=exp.to_identifier(name))


def _subquery(query: Tree, name: str | None = None) -> Tree:
    return exp.Subquery(this=query, alias=None if name is None else _alias(name))


def _select(columns: list[Tree], source: Tree) -> Tree:
    query = exp.Select(expressions=columns)
    return query if source is None else query.from_(source, copy=False)
