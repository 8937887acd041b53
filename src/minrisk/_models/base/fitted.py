"""A fitted model as reports, plots and `compile` see it."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._costs.cost import Cost, cost_on, fixed_cost
from ..._costs.table import CostTable, per_row_error
from ..._decision.priors import log_of, read_priors
from ..._inputs.alignment import check_aligned
from ..._inputs.arrays import deliver, direct_target
from ..._inputs.picking import Picker
from ..._inputs.schema import Schema
from ..._inputs.table import Table, read_table
from ..._kernels import prediction
from ..._kernels.types import Array, Floats
from .likelihood import Likelihood
from .summary import Summary


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """All that a classifier has learned. It is replaced whole, so a failed call changes nothing."""

    params: Any  # an unfitted twin of the model, with its own copies of the cost and the priors
    classes: Array
    class_weights: Floats
    function_actions: Array | None  # what a cost function offered on the training rows

    @abstractmethod
    def infer(
        self, X: Any, output: int, costs: CostTable | None = None, out: Array | None = None
    ) -> Array:
        """One of the outputs of `prediction`. Risks and decisions come with costs."""

    @cached_property
    def priors(self) -> Floats:
        if self.params.priors is None:
            return np.asarray(self.class_weights / self.class_weights.sum())
        return read_priors(self.params.priors, self.classes.tolist())

    @cached_property
    def cost(self) -> Cost | None:
        """None if it is a function."""
        return fixed_cost(self.params.cost)

    @cached_property
    def costs(self) -> CostTable | None:
        return None if self.cost is None else self.cost._on(self.classes)

    def costs_for(self, X: Any, cost: Any = None) -> CostTable:
        """Of `cost`, or else the model's."""
        if cost is None and (costs := self.costs) is not None:
            if not costs.vectors:
                return costs
            check_aligned(X=X, cost=self.cost)
            return costs.bind(Picker(X, self.names)) if costs.columns else costs
        return cost_on(self.params.cost if cost is None else cost, X, self.names)._on(self.classes)

    @property
    def names(self) -> tuple[Any, ...] | None:
        """Of the columns in training, if known."""
        return None

    def fixed_costs(self, purpose: str) -> CostTable:
        """The model's cost, which must be the same for all rows."""
        if self.costs is None or self.costs.vectors:
            raise per_row_error(purpose)
        return self.costs

    def with_param(self, name: str, value: Any) -> Self:
        params = copy.copy(self.params)
        setattr(params, name, value)
        actions = None if name == "cost" else self.function_actions
        return self._changed(params=params, function_actions=actions)

    def with_offer(self, offered: Cost | None) -> Self:
        """With the actions of what a cost function gave."""
        if offered is None:
            return self
        return self._changed(function_actions=offered._on(self.classes).actions)

    def _changed(self, **fields: Any) -> Self:
        return replace(self, **fields)


@dataclass(frozen=True, eq=False)
class FittedModel(Fitted):
    """Of a model that has learned its own likelihood."""

    summary: Summary

    @property
    def schema(self) -> Schema:
        return self.summary.schema

    @property
    def names(self) -> tuple[Any, ...] | None:
        return self.schema.names

    @cached_property
    def likelihood(self) -> Likelihood:
        self.params._check_params()
        likelihood: Likelihood = self.params._likelihood(self.summary.statistics)
        return likelihood

    @cached_property
    def effective_priors(self) -> Floats:
        """The priors, with none on a class that has no rows yet."""
        priors = self.priors * (self.class_weights > 0)
        if not priors.any():
            raise ValueError("priors are 0 for every class that has training rows")
        return np.asarray(priors / priors.sum())

    @cached_property
    def log_priors(self) -> Floats:
        return log_of(self.effective_priors)

    def read(self, X: Any) -> Table:
        table = read_table(X, "X", self.params._takes_sparse)
        self.summary.schema.check(table, type(self.params).__name__)
        return table

    def infer(
        self, X: Any, output: int, costs: CostTable | None = None, out: Array | None = None
    ) -> Array:
        table = self.read(X)
        if costs is not None and costs.vectors:
            costs.check_rows(table.n_rows)
        if out is None:
            return self.likelihood.predict(table, self.log_priors, output, costs)
        target = direct_target(out, (table.n_rows, len(self.classes)), np.float64, table.arrays())
        return deliver(self.likelihood.predict(table, self.log_priors, output, costs, target), out)

    def densities(self, X: Any) -> Floats:
        """P(x|y) for each row and class."""
        no_priors = np.zeros(len(self.classes))
        return np.exp(self.likelihood.predict(self.read(X), no_priors, prediction.LOG_JOINT))

    def _changed(self, **fields: Any) -> Self:
        """Another cost or other priors leave the likelihood as it is."""
        changed = replace(self, **fields)
        others = vars(self.params).keys() - {"cost", "priors"}
        is_same = all(vars(changed.params)[name] is vars(self.params)[name] for name in others)
        if is_same and "likelihood" in vars(self):
            vars(changed)["likelihood"] = self.likelihood
        return changed
