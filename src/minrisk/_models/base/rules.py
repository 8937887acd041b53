"""Ask a rule, which may be a model, a function or an array, what it does in a model's cells."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..._costs.table import CostTable
from ..._decision.risks import place_actions
from ..._inputs.messages import show_all
from ..._inputs.schema import Schema
from ..._kernels.types import Array
from ..columns import cells
from ..columns.histogram import Histogram
from .fitted import FittedModel
from .model import Model


class Asker:
    """A `rule` that is an array has the position of an action for each cell."""

    def __init__(self, rule: Any, fitted: FittedModel, costs: CostTable) -> None:
        self.rule, self.costs, self.axes = rule, costs, fitted.likelihood.axes
        self.believed = rule._require_fit() if isinstance(rule, Model) else None
        schema, n_columns = fitted.schema, len(self.axes)
        if self.believed is not None:  # it gets unnamed rows, so its names are checked here
            self.believed.schema.check_names(schema.names, n_columns, type(rule).__name__)
        elif hasattr(rule, "feature_names_in_"):
            names = tuple(rule.feature_names_in_)
            Schema(schema.contents, names).check_names(schema.names, n_columns, "rule")
        self.schema = schema
        if self.believed is not None:
            self.schema = replace(schema, zoned=self.believed.schema.zoned)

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
        answer = getattr(self.rule, "predict", self.rule)(rows.copy())
        return rows, place_actions(answer, self.costs, len(rows), "the rule's answer")
