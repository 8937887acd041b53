"""What the rows that got a rule's fallback really cost."""

from typing import Any

import numpy as np

from .._costs.expressions import Expression, where_known
from .._inputs.messages import show
from .._kernels.types import Array
from .rule import Rule


def check_fallback_costs(rule: Rule, X: Any, truth: Array, taken: Array, counts: Any) -> None:
    """Refuse to judge a row whose fallback has a cost that cannot be worked out.

    `truth` and `taken` are positions. A row for which `counts` is 0 or False is not judged.
    """
    for k, action, cell in rule.costs.vectors:
        if action != rule.fallback or not isinstance(cell, Expression):
            continue
        is_paid = (taken == action) & (truth == k) & (True if counts is None else counts > 0)
        is_unknown = is_paid & ~where_known(cell, rule.inputs.picker(X))
        if is_unknown.any():
            raise ValueError(
                f"row {np.argmax(is_unknown)} gets the fallback {show(rule.actions[action])}, "
                f"whose cost {cell} cannot be worked out there. Fill the cells that it reads, or "
                "leave the row out"
            )
