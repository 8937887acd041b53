"""Errors for when too many rows would get a policy's fallback."""

from dataclasses import replace

import numpy as np

from .._inputs.messages import show
from .._inputs.picking import Picker
from .._inputs.weights import RowWeights
from .._kernels.prediction import DECISIONS
from .._kernels.types import Array
from .._rules.inputs import PickedInputs
from .._rules.rule import Rule
from .._rules.run import refused_rows, run
from .._rules.sources import SourceRows


def check_has_room(rule: Rule, is_refused: Array, counts: dict[int, int]) -> None:
    """Refuse a capacity that the rows which get the fallback exceed on their own."""
    n_refused = np.count_nonzero(is_refused)
    if rule.fallback is not None and n_refused > counts.get(rule.fallback, n_refused):
        raise ValueError(
            f"capacity allows {counts[rule.fallback]:,} rows {show(rule.actions[rule.fallback])}, "
            f"but {n_refused:,} get it as the fallback. Correct their values, or allow more"
        )


def check_few_are_refused(rule: Rule, X: Picker, given: SourceRows, weights: RowWeights) -> None:
    """Refuse a fit in which most rows would get the fallback, as when scores are in percent."""
    if rule.fallback is None:
        return
    totals = weights.total()
    share = totals @ refused_rows(rule, X, given) / totals.sum()
    if share <= 0.5:
        return
    assert isinstance(rule.inputs, PickedInputs)
    strict = replace(rule, inputs=replace(rule.inputs, fills_gaps=False), fallback=None)
    try:
        run(strict, X, DECISIONS)
    except ValueError as error:
        raise ValueError(
            f"{share:.0%} of the rows would get the fallback, which is too many to fit on. Correct "
            f"them, or fit on other rows. For example: {error}"
        ) from None
