"""The statistics of LDA and QDA."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._inputs.labels import spread
from ..._inputs.schema import Schema
from ..._inputs.sizes import check_table_size
from ..._kernels.statistics import Moments, Scatter
from ..._kernels.types import Array, Floats
from ..._storage.checks import stored_floats
from .covariance import diagonals
from .variances import check_merged


def check_size(n_matrices: int, n_columns: int) -> None:
    cause = f"It has {n_matrices} covariance matrices of {n_columns} × {n_columns}"
    check_table_size(n_matrices * n_columns**2, cause, copies=7)


class ScatterStatistics(NamedTuple):
    """Each class's weight, mean and scatter matrix.

    With `is_given`, the matrices are covariances from the user, and the weights are all 1.
    """

    scatter: Scatter
    is_pooled: bool
    is_given: bool = False

    @property
    def class_weights(self) -> Floats:
        return self.scatter.weights

    def moments(self) -> Moments:
        weights, means, matrices = self.scatter
        return Moments(weights[:, None] * np.ones_like(means), means, diagonals(matrices))

    def for_classes(self, positions: Array, n_classes: int) -> ScatterStatistics:
        weights, means, matrices = self.scatter
        if not self.is_pooled:
            check_size(n_classes, means.shape[1])
            matrices = spread(matrices, positions, n_classes)
        weights, means = (spread(part, positions, n_classes) for part in (weights, means))
        return self._replace(scatter=Scatter(weights, means, matrices))

    def merge(self, other: ScatterStatistics, schema: Schema) -> ScatterStatistics:
        if self.is_given or other.is_given:
            raise ValueError("a model from from_params has no rows to add others to; fit a new one")
        merged = self._replace(scatter=self.scatter.merge(other.scatter))
        columns = list(range(len(schema.contents)))
        check_merged(self.moments(), other.moments(), merged.moments(), schema, columns)
        return merged

    def state(self) -> dict[str, Any]:
        return {**self.scatter._asdict(), "is_pooled": self.is_pooled, "is_given": self.is_given}

    @classmethod
    def from_state(
        cls, state: Mapping[str, Any], schema: Schema, n_classes: int
    ) -> ScatterStatistics:
        d, is_pooled = len(schema.contents), bool(state["is_pooled"])
        matrices = stored_floats(
            state["matrices"], "matrices", (1 if is_pooled else n_classes, d, d)
        )
        stored_floats(diagonals(matrices), "variances", matrices.shape[:2], True)
        weights = stored_floats(state["weights"], "class weights", (n_classes,), True)
        means = stored_floats(state["means"], "means", (n_classes, d))
        if not (is_given := bool(state["is_given"])):
            counts = weights.sum(keepdims=True) if is_pooled else weights
            with np.errstate(over="ignore"):
                sizes = np.abs(matrices).max(axis=(1, 2)) / np.where(counts, counts.clip(max=1), 1)
                stored_floats(sizes.sum(keepdims=True), "covariances", (1,))
        return cls(Scatter(weights, means, matrices), is_pooled, is_given)
