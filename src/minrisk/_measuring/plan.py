"""Which column to measure next, and when to stop and act."""

import copy
import math
from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

import numpy as np

from .._display import cell_text
from .._inputs.arrays import read_number
from .._inputs.categories import match_numbers
from .._inputs.messages import collecting, show, show_all
from .._inputs.schema import Schema
from .._inputs.sizes import check_memory
from .._kernels.prediction import RISKS
from .._kernels.types import Array, Floats
from .._models.base.abilities import Measurable
from .._models.base.view import ModelView, view_of
from .._models.columns import cells
from .._models.columns.family import Axis
from .._models.columns.histogram import Histogram
from .._reports.rule_table import cell_labels
from .._rules.named_columns import trained_columns
from .._rules.rule import Rule
from .._rules.run import run
from .induction import IMPOSSIBLE, solve
from .views import plannable_view

MOST_STATES = 10**7
MOST_LINES = 100
MISSING, UNSEEN = -1, -2  # in place of a cell's bin or category


def plan_measurements(model: Any, prices: Any) -> "Plan":
    """The cheapest way to measure columns one at a time, and then to act.

    Each choice may depend on the results so far. The plan is exactly optimal if the model is true.
    It prints as a tree, and its `risk` is the expected cost with the prices. `plan.next(X)` gives
    each row's next column and decision, one of which is None; a missing cell is not measured yet.
    `plan.follow(X)` gives the decisions on complete rows, and which cells the plan saw.

    Args:
        model: A fitted `HistogramBayes`, a `NaiveBayes` whose columns are all counted, or a
            policy on one without calibration or limits. Its cost and priors are used.
        prices: A dict from column to the price of measuring it, in the units of the cost. The
            other columns are free, and known from the start. A price of inf forbids a measurement.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]  # neither column says anything alone
    >>> model = minrisk.HistogramBayes(alpha=0).fit(X, ["even", "odd", "odd", "even"])
    >>> plan = minrisk.plan_measurements(model, {0: 0.1, 1: 0.1})
    >>> round(plan.risk, 4)
    0.2
    >>> measure, decision = plan.next([[1, None], [1, 0]])
    >>> measure.tolist(), decision.tolist()
    ([1, None], [None, 'odd'])
    """
    view = plannable_view(model, "plan_measurements", Measurable)
    return Plan(view, _read_prices(prices, view.fitted.schema))


class Plan:
    """What `plan_measurements` returns. `risk` is the expected cost of measuring, then acting."""

    def __init__(self, view: ModelView, prices: dict[int, float]) -> None:
        rule = view.rule_on_model_columns("plan_measurements")
        self._model, self._actions = copy.copy(view.decider), rule.actions
        self._axes, self._schema = view.fitted.likelihood.axes, view.fitted.schema
        _check_size(self._axes, self._schema, prices, len(rule.actions))
        # A column with a single cell tells nothing, so the plan never looks at it.
        telling = [j for j, axis in enumerate(self._axes) if axis.size > 1]
        self._free = [j for j in telling if j not in prices]
        self._priced = [j for j in telling if j in prices]
        self._is_free = np.array([j not in prices for j in range(len(self._axes))])
        chances, action_costs = self._cell_costs(view, rule)
        self.risk, self._steps = solve(chances, action_costs, [prices[j] for j in self._priced])
        if self.risk == np.inf:
            raise ValueError(
                "cost allows no action for some results, whatever is measured: each has an "
                "infinite risk. Add an action whose cost is finite in every class"
            )

    def next(self, X: Any) -> tuple[Array, Array]:
        """For each row of `X`, the column to measure next, and the decision.

        A missing cell is one that is not measured yet. Where it is time to stop, the column is
        None, and until then the decision is. A free column that is missing is asked for first.
        """
        codes = self._read(X)
        self._check_seen(codes, np.ones(codes.shape, bool))
        steps = self._steps_for(codes)
        keys = np.fromiter(map(self._schema.key, range(len(self._axes))), object)
        n_actions = len(self._actions)
        measure = np.concatenate([np.full(n_actions, None), keys])
        decision = np.concatenate([self._actions.astype(object), np.full(len(keys), None)])
        return measure[steps], decision[steps]

    def follow(self, X: Any) -> tuple[Array, Array]:
        """The decision for each complete row of `X`, and which cells the plan saw before it.

        The second is a boolean array like `X`, in which the free columns are True. A cell that the
        plan does not ask for may be missing.
        """
        codes, n_actions = self._read(X), len(self._actions)
        measured = np.tile(self._is_free, (len(codes), 1))
        while True:
            self._check_seen(codes, measured)
            self._check_present(codes, measured)
            steps = self._steps_for(np.where(measured, codes, MISSING))
            rows = np.flatnonzero(steps >= n_actions)
            if not len(rows):
                return self._actions[steps], measured
            measured[rows, steps[rows] - n_actions] = True

    def _cell_costs(self, view: ModelView, rule: Rule) -> tuple[Floats, Floats]:
        """P(x) and P(x) R(a|x) for every cell, laid out as `solve` takes them."""
        order = [*self._free, *self._priced]
        order += [j for j in range(len(self._axes)) if j not in order]
        chances, action_costs = [], []
        for chunk in cells.all_cells([self._axes[j] for j in order]):
            codes = [chunk[place] for place in np.argsort(order)]
            rows = cells.corner_rows(self._axes, self._schema, codes, set())
            chance = view.fitted.densities(rows) @ view.priors
            costs, occurs = np.zeros((len(rows), len(rule.actions))), chance > 0
            if occurs.any():
                costs[occurs] = chance[occurs, None] * run(rule, rows[occurs], RISKS)
            chances.append(chance)
            action_costs.append(costs.T)
        shape = [-1, *(self._axes[j].size for j in self._priced)]
        by_action = np.hstack(action_costs).reshape(len(rule.actions), *shape)
        return np.concatenate(chances).reshape(shape), by_action

    def _read(self, X: Any) -> Array:
        """The position of each cell's bin or category, or MISSING or UNSEEN."""
        view = view_of(self._model, Measurable)
        table = view.read(trained_columns(self._model, X, view.posterior_rule.inputs))
        with collecting([]):  # a new category is an error if the plan needs it
            numbers = view.fitted.likelihood.numbers(table)
        codes = np.zeros(numbers.shape, np.intp)
        for j in [*self._free, *self._priced]:
            coding = self._axes[j].coding(j)
            if coding.is_categorical:
                found = match_numbers(numbers[:, j], coding.points)
            else:
                found = coding.points.searchsorted(numbers[:, j], "right")
            found = np.where(found < 0, UNSEEN, found)
            codes[:, j] = np.where(table.column(j).missing(), MISSING, found)
        return codes

    def _check_seen(self, codes: Array, is_used: Array) -> None:
        if len(places := np.argwhere(is_used & (codes == UNSEEN))):
            row, j = places[0].tolist()
            raise ValueError(
                f"{self._schema.place(j)} of X has a new category in row {row}, for which there "
                f"is no plan. The model knows {show_all(self._axes[j].points)}"
            )

    def _check_present(self, codes: Array, is_used: Array) -> None:
        if len(places := np.argwhere(is_used & (codes == MISSING))):
            row, j = places[0].tolist()
            raise ValueError(
                f"{self._schema.place(j)} of X is missing in row {row}, where the plan needs it. "
                "follow takes complete rows; for rows that are still being measured, call next"
            )

    def _steps_for(self, codes: Array) -> Array:
        """For each row an action's position, or the number of actions plus a column's position."""
        n_actions, free_cell = len(self._actions), np.zeros(len(codes), np.intp)
        for j in self._free:
            free_cell = free_cell * self._axes[j].size + np.maximum(codes[:, j], 0)
        # MISSING is the last position of an axis, which stands for "not measured".
        found = self._steps[free_cell, *codes[:, self._priced].T]
        meanings = np.array([*range(n_actions), *(n_actions + j for j in self._priced)])
        steps = np.where(found == IMPOSSIBLE, IMPOSSIBLE, meanings[found])
        for j in reversed(self._free):
            steps[codes[:, j] == MISSING] = n_actions + j
        if (steps == IMPOSSIBLE).any():
            raise ValueError(
                f"row {np.argmax(steps == IMPOSSIBLE)} of X is impossible under every class, so "
                "there is no plan for it. Fit the model with an alpha above 0"
            )
        return steps

    def __repr__(self) -> str:
        """The tree, as deep as fits in about MOST_LINES lines."""
        for depth in range(len(self._priced), -1, -1):
            lines = list(islice(self._tree(depth), MOST_LINES + 1))
            if len(lines) <= MOST_LINES:
                break
        else:
            lines[-1] = "..."
        return "\n".join([f"Expected cost {self.risk:.4g}, if the model is true", *lines])

    def _tree(self, depth: int) -> Iterator[str]:
        """The lines of one tree for each cell of the free columns."""
        labels = [cell_labels(self._axes[j], self._schema.contents[j]) for j in self._free]
        unmeasured = (MISSING,) * len(self._priced)
        for cell, codes in enumerate(np.ndindex(*map(len, labels))):
            known = [
                self._condition(j, [own[code]])
                for j, own, code in zip(self._free, labels, codes, strict=True)
            ]
            yield from self._branch(" and ".join(known), (cell, *unmeasured), depth, "")

    def _branch(
        self, condition: str, state: tuple[int, ...], depth: int, indent: str
    ) -> Iterator[str]:
        """The lines for a state, with the results of `depth` more measurements."""
        step, n_actions = int(self._steps[state]), len(self._actions)
        start = f"{indent}{condition}: " if condition else ""
        if step == IMPOSSIBLE:
            return
        if step < n_actions:
            yield f"{start}decide {cell_text(self._actions.item(step))}"
            return
        j, place = self._priced[step - n_actions], 1 + step - n_actions
        line = f"{start}measure {cell_text(self._schema.title(j))}"
        yield line if depth else f"{line} ..."
        if depth:
            before, after = state[:place], state[place + 1 :]
            states = [(*before, code, *after) for code in range(self._axes[j].size)]
            for code, result in self._results(j, [int(self._steps[each]) for each in states]):
                yield from self._branch(result, states[code], depth - 1, indent + "  ")

    def _results(self, j: int, steps: list[int]) -> Iterator[tuple[int, str]]:
        """The first code and the words of each branch. Neighbours with one decision are joined."""

        def branch_of(code: int) -> tuple[int, int | None]:
            return steps[code], code if steps[code] >= len(self._actions) else None

        runs = [list(codes) for _, codes in groupby(range(len(steps)), branch_of)]
        axis, content = self._axes[j], self._schema.contents[j]
        if isinstance(axis, Histogram):
            joined = Histogram(axis.points[[codes[-1] for codes in runs[:-1]]])
            labels = [[label] for label in cell_labels(joined, content)]
        else:
            categories = cell_labels(axis, content)
            labels = [[categories[code] for code in codes] for codes in runs]
        for codes, own in zip(runs, labels, strict=True):
            yield codes[0], self._condition(j, own)

    def _condition(self, j: int, labels: list[Any]) -> str:
        title, listed = cell_text(self._schema.title(j)), " or ".join(map(str, labels))
        if isinstance(self._axes[j], Histogram):
            return f"{title} in {listed}" if listed.startswith("[") else f"{title} {listed}"
        return f"{title} = {cell_text(listed)}"


def _read_prices(prices: Any, schema: Schema) -> dict[int, float]:
    """The prices by the position of their column."""
    if not hasattr(prices, "items"):
        raise TypeError(f"prices must be a dict from column to price, not {show(prices)}")
    by_position = {}
    for key, price in prices.items():
        j = schema.position(key, "prices")
        if j in by_position:
            raise ValueError(f"prices names {schema.place(j)} twice")
        is_forbidden = isinstance(price, float | np.floating) and price == np.inf
        name = f"the price of {schema.place(j)}"
        by_position[j] = np.inf if is_forbidden else read_number(price, name, 0)
    return by_position


def _check_size(axes: list[Axis], schema: Schema, prices: dict[int, float], n_actions: int) -> None:
    for j, axis in enumerate(axes):
        if not axis.has_cells:
            raise ValueError(
                f"plan_measurements needs bins or categories, but {schema.place(j)} is "
                f'{axis.kind}. Fit the model with the kind "histogram" for it'
            )
    # A priced column has one more state than cells: that of not being measured.
    n_states = math.prod(a.size + (j in prices) for j, a in enumerate(axes) if a.size > 1)
    if n_states > MOST_STATES:
        shown = f"{n_states:,}" if n_states < 10**15 else f"over 1e{int(math.log10(n_states))}"
        raise ValueError(
            f"the plan would have {shown} states, but the limit is {MOST_STATES:,}. The columns "
            f"have {show_all(axis.size for axis in axes)} bins and categories. Fit the model on "
            "fewer columns, or with fewer bins"
        )
    check_memory(n_states * n_actions, f"The plan has {n_states:,} states and {n_actions} actions")
