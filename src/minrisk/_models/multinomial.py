"""Rows of counts, such as the words of documents."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from .._costs.types import CostOrFunction
from .._decision.priors import log_of
from .._formula import Counts, Formula
from .._inputs.arrays import read_number
from .._inputs.batch import Batch, check_counts_size
from .._inputs.errors import count_error
from .._inputs.labels import spread
from .._inputs.options import PriorsLike
from .._inputs.schema import Schema
from .._kernels import statistics
from .._kernels.types import Array, Floats, KernelFault
from .._storage.checks import stored_floats
from .base.abilities import Normalised
from .base.likelihood import Likelihood
from .base.streaming import Streaming
from .base.summary import Summary
from .columns.smoothing import are_small_weights, check_not_swamped, smoothed


def _checked_sums(sums: Floats) -> Floats:
    if not sums.max() < 1e290:
        raise ValueError("X has counts too large to add up in float64; rescale it")
    return sums


class CountSums(NamedTuple):
    class_weights: Floats
    sums: Floats  # (n_classes, n_columns)

    def for_classes(self, positions: Array, n_classes: int) -> CountSums:
        check_counts_size(n_classes, self.sums.shape[1])
        return CountSums(*(spread(part, positions, n_classes) for part in self))

    def merge(self, other: CountSums, schema: Schema) -> CountSums:
        sums = _checked_sums(self.sums + other.sums)
        return CountSums(self.class_weights + other.class_weights, sums)

    def state(self) -> dict[str, Any]:
        return self._asdict()

    @classmethod
    def from_state(cls, state: Mapping[str, Any], schema: Schema, n_classes: int) -> CountSums:
        sums = stored_floats(state["sums"], "counts", (n_classes, len(schema.contents)), True)
        weights = stored_floats(state["class_weights"], "class weights", (n_classes,), True)
        return cls(weights, _checked_sums(sums))


class MultinomialBayes(Streaming[CountSums], Normalised[CountSums]):
    """Naive Bayes for rows of counts, dense or SciPy sparse. Sparse input is never made dense.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        alpha: Added to every count.

    >>> model = minrisk.MultinomialBayes().fit([[5, 0], [1, 4]], ["ham", "spam"])
    >>> model.predict([[0, 2]]).tolist()
    ['spam']
    """

    __module__ = "minrisk"
    _statistics_type = CountSums
    _takes_sparse = True

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        alpha: float = 1.0,
    ) -> None:
        self.cost, self.priors, self.alpha = cost, priors, alpha

    @property
    def counts_(self) -> Floats:
        """(classes, columns), before smoothing."""
        return self._statistics.sums.copy()

    def _check_params(self) -> None:
        super()._check_params()
        read_number(self.alpha, "alpha", 0)

    def _summarise(self, batch: Batch) -> CountSums:
        try:
            sums = statistics.class_sums(batch.table.kernel_rows(), batch.target.labels())
        except KernelFault as fault:
            raise count_error(batch.table, fault.row) from None
        return CountSums(batch.target.class_weights, _checked_sums(sums))

    def _checked(self, summary: Summary, batch: Batch | None) -> Summary:
        weights, sums = summary.statistics
        if are_small_weights(weights, summary.n_used, batch is not None) and sums.any():
            counts_per_row = sums.sum() / weights.sum()
            check_not_swamped(weights, summary.n_used, self.alpha * sums.shape[1] / counts_per_row)
        return summary

    def _likelihood(self, statistics: CountSums) -> Likelihood:
        log_rates = log_of(smoothed(statistics.sums, self.alpha)).T
        return Likelihood(Formula(len(log_rates), (Counts(log_rates),)), [])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True  # on the checks' blobs, which are not counts
        return tags
