"""What a classifier has learned, and the rule that follows from it."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..._costs.cost import Cost, cost_on, fixed_cost
from ..._costs.table import CostTable, per_row_error
from ..._decision.classes import check_label_order, plain_arrays
from ..._decision.priors import log_of, read_priors
from ..._inputs.alignment import check_aligned
from ..._inputs.picking import Picker
from ..._inputs.schema import Schema
from ..._inputs.table import Table
from ..._kernels.types import Array, Floats
from ..._rules.formula_source import FormulaSource
from ..._rules.inputs import Inputs
from ..._rules.rule import Rule
from ..._rules.run import log_joint
from .likelihood import Likelihood
from .summary import Summary


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """All that a classifier has learned. It is replaced whole, so a failed call changes nothing."""

    params: Any  # an unfitted twin of the model, with its own copies of the cost and the priors
    classes: Array
    class_weights: Floats
    function_actions: Array | None  # the actions that a cost function gave in training
    # The classes as the user lists them. A cost or priors without labels could follow this order.
    declared: list[Any] | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def posterior_rule(self) -> Rule:
        """The rule under 0-1 cost, which gives the probabilities whatever the model's cost is."""

    @cached_property
    def rule(self) -> Rule | None:
        """The rule that decides, or None if the cost is a function."""
        return None if self.costs is None else replace(self.posterior_rule, costs=self.costs)

    def rule_for(self, X: Any, cost: Any = None) -> Rule:
        """The rule for these rows, under `cost` or else the model's."""
        if cost is None and (rule := self.rule) is not None:
            if rule.costs.vectors:
                check_aligned(X=X, cost=self.cost)
            return rule
        return self.rule_under(self.costs_for(X, cost))

    def rule_under(self, costs: CostTable) -> Rule:
        """The rule under these costs. The last one without per-row costs is kept for reuse."""
        last: Rule | None = vars(self).get("_last_rule")
        if last is not None and last.costs is costs:
            return last
        rule = replace(self.posterior_rule, costs=costs)
        if not costs.vectors:
            vars(self)["_last_rule"] = rule
        return rule

    @cached_property
    def priors(self) -> Floats:
        if self.params.priors is None:
            return np.asarray(self.class_weights / self.class_weights.sum())
        # An array follows `classes_`, as do the priors that this library returns.
        if not isinstance(self.params.priors, np.ndarray):
            self._check_order(None, self.params.priors)
        return read_priors(self.params.priors, self.classes.tolist())

    @cached_property
    def cost(self) -> Cost | None:
        """The model's cost, or None if it is a function."""
        return fixed_cost(self.params.cost)

    @cached_property
    def costs(self) -> CostTable | None:
        self._check_order(self.cost)
        return None if self.cost is None else self.cost._on(self.classes)

    def _check_order(self, cost: Any, *priors: Any) -> None:
        """Refuse a cost or priors without labels that could be in either of two orders."""
        if self.declared is not None:
            check_label_order(self.classes, self.declared, plain_arrays(cost, *priors))

    def check_priors(self) -> None:
        """Raise now if the priors do not fit the classes. They are otherwise read on first need."""
        self.priors  # noqa: B018

    def check_cost(self) -> None:
        """Raise now if the cost does not fit the classes."""
        self.costs  # noqa: B018

    def costs_for(self, X: Any, cost: Any = None) -> CostTable:
        """The cost table for the rows `X`, from `cost` or else from the model's cost."""
        if cost is None and (costs := self.costs) is not None:
            if not costs.vectors:
                return costs
            check_aligned(X=X, cost=self.cost)
            return costs.bind(Picker(X, self.names)) if costs.columns else costs
        given = cost_on(self.params.cost if cost is None else cost, X, self.names)
        self._check_order(given)
        return given._on(self.classes)

    @property
    def names(self) -> tuple[Any, ...] | None:
        """The names of the columns in training, if known."""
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

    def with_actions_of(self, function_cost: Cost | None) -> Self:
        """A copy that remembers the actions of the cost that a cost function gave."""
        if function_cost is None:
            return self
        return self._changed(function_actions=function_cost._on(self.classes).actions)

    def _changed(self, **fields: Any) -> Self:
        return replace(self, **fields)


@dataclass(frozen=True, eq=False)
class FittedModel(Fitted):
    """The fit of a model that has learned its own likelihood."""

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

    @cached_property
    def source(self) -> FormulaSource:
        owner = type(self.params).__name__
        return FormulaSource(self.classes, self.likelihood, self.log_priors, self.schema, owner)

    @cached_property
    def posterior_rule(self) -> Rule:
        inputs = Inputs(self.schema.names, len(self.schema.contents))
        return Rule(inputs, self.source, CostTable(self.classes, self.classes))

    def check_likelihood(self) -> None:
        """Raise now whatever would stop the likelihood from being built on first need."""
        self.likelihood  # noqa: B018

    def read(self, X: Any) -> Table:
        return self.source.read_table(X)

    def log_joint(self, X: Any) -> Floats:
        """log P(x|y) + log P(y) for each row and class."""
        return log_joint(self.likelihood, self.read(X), self.log_priors)

    def densities(self, X: Any) -> Floats:
        """P(x|y) for each row and class."""
        return np.exp(log_joint(self.likelihood, self.read(X), np.zeros(len(self.classes))))

    def _changed(self, **fields: Any) -> Self:
        """Another cost or other priors leave the likelihood as it is."""
        changed = replace(self, **fields)
        others = vars(self.params).keys() - {"cost", "priors"}
        is_same = all(vars(changed.params)[name] is vars(self.params)[name] for name in others)
        if is_same and "likelihood" in vars(self):
            vars(changed)["likelihood"] = self.likelihood
        return changed
