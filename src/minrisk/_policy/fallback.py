"""Keep a fallback from hiding a mistake."""

from dataclasses import replace

from .._inputs.picking import Picker
from .._inputs.weights import RowWeights
from .._kernels.prediction import DECISIONS
from .._rules.rule import Rule
from .._rules.run import refused_rows, run
from .._rules.sources import SourceRows


def check_few_are_refused(rule: Rule, X: Picker, given: SourceRows, weights: RowWeights) -> None:
    """Refuse a fit in which most rows would get the fallback, as when scores are in percent."""
    if rule.fallback is None:
        return
    totals = weights.total()
    share = totals @ refused_rows(rule, X, given) / totals.sum()
    if share <= 0.5:
        return
    strict = replace(rule, inputs=replace(rule.inputs, fills_gaps=False), fallback=None)  # type: ignore[call-arg]
    try:
        run(strict, X, DECISIONS)
    except ValueError as error:
        raise ValueError(
            f"{share:.0%} of the rows would get the fallback, which is too many to fit on. Correct "
            f"them, or fit on other rows. For example: {error}"
        ) from None
