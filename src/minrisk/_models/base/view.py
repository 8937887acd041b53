"""What reports and plots read: a rule, and the distribution of the model at its source."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._costs.table import per_row_error
from ..._inputs.messages import show, show_all
from ..._inputs.picking import Picker
from ..._inputs.table import Table
from ..._kernels.types import Floats
from ..._rules.decider import Decider, posterior_rule_of, rule_of, source_estimator
from ..._rules.formula_source import FormulaSource
from ..._rules.inputs import Inputs
from ..._rules.rule import Rule
from ..columns.categorical import Categorical
from .abilities import check_able
from .fitted import FittedModel
from .model import Model


@dataclass(frozen=True, eq=False)
class ModelView:
    """A model, wrapper or policy whose probabilities come from a minrisk model.

    Attributes:
        decider: What the user passed. Its rule gives the posteriors and the decisions.
        model: The model at its source, which may be the decider itself.
        fitted: What that model learned: the columns, and each class's distribution.
        posterior_rule: A rule with the decider's probabilities.
        source: That rule's source, which has the model's formula and the decider's priors.
    """

    decider: Decider
    model: Model[Any]
    fitted: FittedModel
    posterior_rule: Rule
    source: FormulaSource

    @property
    def is_calibrated(self) -> bool:
        return self.posterior_rule.calibration is not None

    @property
    def has_given_priors(self) -> bool:
        """Whether the priors were stated, and not learned."""
        return self.decider._stated_priors() is not None or self.fitted.params.priors is not None

    @cached_property
    def source_priors(self) -> Floats:
        """The priors under which the formula gives its posterior, before any calibration."""
        if np.array_equal(self.source.log_priors, self.fitted.log_priors):
            return self.fitted.effective_priors
        return np.exp(self.source.log_priors)

    @cached_property
    def priors(self) -> Floats:
        """The class shares of the population that it decides for."""
        stated = self.decider._stated_priors() if self.is_calibrated else None
        if stated is None:
            return self.source_priors
        return np.array([stated[label] for label in self.source.classes.tolist()])

    def read(self, X: Any) -> Table:
        """The model's columns of `X`."""
        inputs = self.posterior_rule.inputs
        return self.source.read_table(inputs.for_source(inputs.read(X)))

    def rule_on_model_columns(self, purpose: str) -> Rule:
        """The rule that decides, for rows that hold just the model's columns.

        Its cost and prices may read only the model's categorical columns, so that all the values
        in a bin get one decision. `purpose` names the call in errors.
        """
        return self._on_model_columns(rule_of(self.decider, purpose), purpose)

    def unpriced_rule_on_model_columns(self, purpose: str) -> Rule:
        """The same without the limits, so that its risks are the true ones."""
        rule = rule_of(self.decider, purpose)
        if rule.prices or rule.bans:
            rule = self.decider._unpriced_rule_for(None)
        return self._on_model_columns(rule, purpose)

    @property
    def decides_by_cell(self) -> bool:
        """Whether the cost and the prices read no columns but the model's categorical ones."""
        if callable(self.decider.get_params(deep=False)["cost"]):
            return False
        return not self._other_keys(rule_of(self.decider, "predict"))

    def _other_keys(self, rule: Rule) -> list[Any]:
        """The columns that the cost or the prices read, but for the model's categorical ones."""
        axes = self.fitted.likelihood.axes
        categorical = [j for j, axis in enumerate(axes) if isinstance(axis, Categorical)]
        # A served row starts with the source's columns.
        return [key for key in rule.charge_keys if rule.inputs.place_of(key) not in categorical]

    def _on_model_columns(self, rule: Rule, purpose: str) -> Rule:
        others = self._other_keys(rule)
        if rule.costs.has_arrays or set(others) & set(rule.costs.columns):
            raise self._per_row_error(purpose, others)
        if others:
            raise ValueError(
                f"{purpose} needs a decision that follows from the model's categories and bins, "
                f"but the prices of the limits also depend on the column {show(others[0])}. Use a "
                "policy whose limits do not read it, or the policy's source"
            )
        places = {key: rule.inputs.place_of(key) for key in rule.charge_keys}
        inputs = ModelColumns(n_columns=len(self.fitted.schema.contents), places=places)
        # These rows are made up, and may hold a time as a number, so they are not checked.
        return replace(rule, inputs=inputs, source=replace(self.source, schema=None))

    def _per_row_error(self, purpose: str, keys: list[Any]) -> ValueError:
        if hasattr(self.decider, "replace"):
            return per_row_error(purpose)
        return per_row_error(purpose, f"in a policy whose cost does not read {show_all(keys)}")


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelColumns(Inputs):
    """Rows of a model's own columns. `places` locates those that a cost or a limit reads."""

    places: dict[Any, int]

    def place_of(self, key: Any) -> int:
        return self.places[key] if key in self.places else super().place_of(key)

    def picker(self, X: Any) -> Picker:
        return Picker(X).with_keys(self.places)


def view_of(decider: Any, *abilities: type, any_will_do: bool = False) -> ModelView:
    """The view of a model, wrapper or policy, whose source must have these abilities."""
    model = source_estimator(decider)
    if model is decider:
        check_able(model, *abilities, any_will_do=any_will_do)
    else:
        found = "columns of probabilities" if model is None else "{found}"
        refusal = f"the source of this {type(decider).__name__} must be a {{able}}, not {found}"
        check_able(model, *abilities, any_will_do=any_will_do, refusal=refusal)
    view = find_view(decider)
    if view is None:
        raise TypeError(
            f"this {type(decider).__name__} gets its probabilities through another policy or an "
            "overridden predict_proba, which hides the distribution of its "
            f"{type(model).__name__}. Make that model its source"
        )
    return view


def find_view(decider: Any) -> ModelView | None:
    """The view, or None if the probabilities do not come straight from a minrisk model."""
    model = source_estimator(decider)
    if not isinstance(model, Model):
        return None
    rule = posterior_rule_of(decider)
    if not isinstance(rule.source, FormulaSource):
        return None
    return ModelView(decider, model, model._require_fit(), rule, rule.source)


def priced_matrix(rule: Rule) -> Floats:
    """The cost matrix with the prices added, for a rule whose cost and prices read no column."""
    if not rule.charges:
        return rule.costs.matrix
    matrix = rule.costs.matrix.copy()
    for charge in rule.charges:
        assert charge.prices is not None and not rule.charge_keys
        classes = slice(None) if charge.true_class is None else charge.true_class
        weight = sum(product.coefficient for product in charge.products)
        matrix[classes, charge.action] += weight * charge.prices[0]
    return matrix
