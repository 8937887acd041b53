"""The cost matrix by which a rule decides each row, with the prices of its limits."""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.categories import find_categories
from .._inputs.picking import Picker
from .._kernels.types import Array, Floats
from .._limits.limit import groups_of, sizes_of
from .._rules.rule import Price, Rule


class Addition(NamedTuple):
    """What each row adds to an action's cost in some classes."""

    classes: int | slice
    action: int
    amounts: Array


class RowCosts:
    """The cost matrices of the rows of `X`. `fixed` is the part that is the same in all."""

    def __init__(self, rule: Rule, X: Any, n_rows: int) -> None:
        costs = rule.costs
        if rule.charge_keys or rule.prices:
            picker = rule.inputs.picker(rule.inputs.read(X))
            costs = costs.bind(picker)
        costs.check_rows(n_rows)
        self.fixed = costs.matrix.copy()
        self._additions = [
            Addition(vector.true_class, vector.action, vector.values) for vector in costs.vectors
        ]
        for price in rule.prices:
            classes = slice(None) if price.true_class is None else price.true_class
            amounts = _charged(rule, price, picker)
            if amounts.ndim:
                self._additions.append(Addition(classes, price.action, amounts))
            else:
                self.fixed[classes, price.action] += amounts

    @property
    def differ_by_row(self) -> bool:
        return bool(self._additions)

    def matrices(self, rows: Array) -> Floats:
        """The cost matrix of each of these rows, as (rows, classes, actions)."""
        matrices = np.tile(self.fixed, (len(rows), 1, 1))
        for addition in self._additions:
            # With the rows last, their amounts are broadcast over the classes.
            matrices.T[addition.action, addition.classes] += addition.amounts[rows]
        return matrices


def _charged(rule: Rule, price: Price, X: Picker) -> Floats:
    """What the price comes to in each row, or one number if that is the same in all."""
    limit, amounts = price.limit, price.amounts[0]
    if limit.per is not None:
        codes, groups = groups_of(X, X.find(limit.per))
        known = find_categories(groups, rule.group_readers[limit.per].points)
        by_group = np.append(price.amounts[known], np.nan)  # the last is for a missing group
        amounts = np.nan_to_num(by_group, nan=np.nanmax(price.amounts))[codes]
    sizes = sizes_of(limit, X)
    return np.asarray(amounts if sizes is None else amounts * sizes)
