"""Ask a rule, which may be a model, a function or an array, what it does in a model's cells."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._costs.table import CostTable
from ..._decision.risks import place_actions
from ..._inputs.messages import show_all
from ..._inputs.picking import Picker
from ..._inputs.schema import Schema
from ..._kernels.types import Array
from ..._rules.decider import Decider, posterior_rule_of, rule_of
from ..._rules.inputs import PickedInputs
from ..columns import cells
from ..columns.histogram import Histogram
from .fitted import FittedModel
from .view import find_view

PURPOSE = "the risk of a rule"


class Asker:
    """Finds the actions of `rule` in the cells of the model `truth`, as positions in `costs`.

    A `rule` that is an array has the position of an action for each cell. `believed` is the view
    of a rule that decides from a minrisk model on just these columns, and else None.
    """

    def __init__(self, rule: Any, truth: FittedModel, costs: CostTable) -> None:
        self.rule, self.costs, self.axes = rule, costs, truth.likelihood.axes
        self.schema, self._truth = truth.schema, truth
        self.believed = view = find_view(rule)
        inputs = posterior_rule_of(rule).inputs if isinstance(rule, Decider) else None
        self._picked_inputs = inputs if isinstance(inputs, PickedInputs) else None
        positions = list(range(len(self.axes)))
        if self._picked_inputs is not None:
            self._check_has_columns(self._picked_inputs)
            no_rows = self._picked_inputs.read(self._named(np.empty((0, len(self.axes)))))
            positions = self._picked_inputs.source_positions(no_rows)
            if positions != list(range(len(self.axes))):
                self.believed = None
        elif view is not None:  # it gets unnamed rows, so its names are checked here
            view.fitted.schema.check_names(self.schema.names, len(self.axes), type(rule).__name__)
        elif hasattr(rule, "feature_names_in_"):
            own = Schema(self.schema.contents, tuple(rule.feature_names_in_))
            own.check_names(self.schema.names, len(self.axes), "rule")
        if view is not None:
            if _reads_columns_for_costs(rule):
                self.believed = None
            zoned = {positions[j]: is_zoned for j, is_zoned in view.fitted.schema.zoned.items()}
            self.schema = replace(self.schema, zoned=zoned)

    @property
    def is_bayes_rule(self) -> bool:
        """Whether the rule is the true model's own: its distribution, its priors and its cost."""
        view = self.believed
        if view is None or view.fitted is not self._truth or view.is_calibrated:
            return False
        rule = rule_of(self.rule, PURPOSE)
        return (
            not rule.prices
            and np.array_equal(view.source.log_priors, self._truth.log_priors)
            and rule.actions.tolist() == self.costs.actions.tolist()
            and (rule.costs is self.costs or np.array_equal(rule.costs.matrix, self.costs.matrix))
        )

    def _check_has_columns(self, inputs: PickedInputs) -> None:
        if inputs.names is not None and self.schema.names is not None:
            has_all = set(inputs.columns) <= set(self.schema.names)
        else:
            has_all = len(inputs.columns) <= len(self.axes)
        if not has_all:
            own = [self.schema.key(j) for j in range(len(self.axes))]
            raise ValueError(
                f"rule reads the columns {show_all(inputs.columns)}, but the model describes only "
                f"{show_all(own)}. Judge the policy on real rows, with its evaluate"
            )

    def _named(self, rows: Array) -> Any:
        """The rows for the rule. A policy picks its columns by name, if both sides have names."""
        inputs = self._picked_inputs
        if inputs is None or inputs.names is None or self.schema.names is None:
            return rows
        return Picker(rows, self.schema.names)

    def actions(self, codes: list[Array], n_probed: int = 0) -> Array:
        """The action in each cell, which must be the same at the ends of its bins.

        The first `n_probed` are also tried at the high end of each column alone.
        """
        if isinstance(self.rule, np.ndarray):
            return np.asarray(self.rule[tuple(codes)])
        low_rows, taken = self._ask(codes, set())
        binned = [j for j, axis in enumerate(self.axes) if isinstance(axis, Histogram)]
        corners: list[tuple[set[int], int | None]] = [(set(binned), None)] if binned else []
        corners += [({j}, n_probed) for j in binned if len(binned) > 1 and n_probed]
        for high, n_rows in corners:
            rows, other = self._ask([column[:n_rows] for column in codes], high)
            if (differs := other != taken[: len(other)]).any():
                i = int(differs.argmax())
                raise ValueError(
                    f"rule splits a bin: it decides differently at {show_all(low_rows[i])} and "
                    f"{show_all(rows[i])}, which lie in one cell. A table says nothing about where "
                    "x lies inside a bin"
                )
        return taken

    def _ask(self, codes: list[Array], high: set[int]) -> tuple[Array, Array]:
        rows = cells.corner_rows(self.axes, self.schema, codes, high)
        answer = getattr(self.rule, "predict", self.rule)(self._named(rows.copy()))
        return rows, place_actions(answer, self.costs, len(rows), "the rule's answer")


def _reads_columns_for_costs(decider: Any) -> bool:
    """Whether its cost or prices may differ between rows that have the same posterior."""
    return callable(decider.cost) or bool(rule_of(decider, PURPOSE).charge_keys)
