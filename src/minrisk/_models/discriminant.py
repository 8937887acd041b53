"""Linear and quadratic discriminant analysis: one multivariate Gaussian for each class."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any, ClassVar, Self

import numpy as np

from .._costs.types import CostOrFunction
from .._inputs.arrays import finite_array, read_number
from .._inputs.batch import Batch
from .._inputs.frames import is_frame
from .._inputs.messages import show
from .._inputs.options import Missing, PriorsLike, Shrinkage
from .._inputs.schema import Schema
from .._inputs.table import read_table
from .._kernels import statistics
from .._kernels.statistics import Scatter
from .._kernels.types import Floats
from .base.fitted import FittedModel
from .base.generative import Generative
from .base.likelihood import Likelihood
from .base.streaming import Streaming
from .columns.gaussian import Gaussian, gaussian_line
from .columns.precision import check_precision
from .gaussians.covariance import (
    auto_shrinkage,
    check_covariances,
    diagonals,
    fill_constant_columns,
    has_too_few_rows,
    invert,
    shrink,
)
from .gaussians.densities import Gaussians
from .gaussians.scatter import ScatterStatistics, check_size
from .gaussians.variances import check_spread, per_degree_of_freedom
from .given import align_params


def _gaussians_of(fitted: FittedModel) -> Gaussians:
    assert fitted.likelihood.gaussians is not None
    return fitted.likelihood.gaussians()


class Discriminant(Streaming[ScatterStatistics], Generative[ScatterStatistics]):
    _statistics_type = ScatterStatistics
    _is_pooled: ClassVar[bool]

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        shrinkage: Shrinkage = 0.0,
        ddof: float = 0,
        missing: Missing = "raise",
    ) -> None:
        self.cost, self.priors, self.shrinkage, self.ddof = cost, priors, shrinkage, ddof
        self.missing = missing

    @property
    def means_(self) -> Floats:
        """(classes, columns), with NaN for a class that has no rows yet."""
        return self._unless_empty(self._statistics.scatter.means)

    @property
    def covariance_(self) -> Floats:
        """After shrinkage: (columns, columns) for LDA, and one for each class for QDA."""
        covariances = self._covariances(self._statistics)[0]
        return np.array(covariances[0] if self._is_pooled else covariances)

    @property
    def shrinkage_(self) -> Any:
        """The shrinkage that was used: a number for LDA, and one for each class for QDA."""
        amounts = self._covariances(self._statistics)[1]
        return float(amounts[0]) if self._is_pooled else amounts

    def _check_params(self) -> None:
        super()._check_params()
        read_number(self.ddof, "ddof", 0)
        if not isinstance(self.shrinkage, str):
            read_number(self.shrinkage, "shrinkage", 0, 1)
        elif self.shrinkage != "auto":
            raise ValueError(f'shrinkage must be from 0 to 1 or "auto", not {show(self.shrinkage)}')
        if not (isinstance(self.missing, str) and self.missing in ("raise", "ignore")):
            raise ValueError(f'missing must be "raise" or "ignore", not {show(self.missing)}')

    def _needed(self, schema: Schema) -> list[int]:
        return list(range(len(schema.contents))) if self.missing == "ignore" else []

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "ignore"
        return tags

    def _summarise(self, batch: Batch) -> ScatterStatistics:
        table, target = batch.table, batch.target
        check_size(1 if self._is_pooled else len(target.classes), table.n_columns)
        check_precision(batch, list(range(table.n_columns)))
        scatter = statistics.scatter(table.numbers(), target.labels(), self._is_pooled)
        found = ScatterStatistics(scatter, self._is_pooled)
        check_spread(found.moments(), table, target, list(range(table.n_columns)), False)
        return found

    def _covariances(self, stats: ScatterStatistics) -> tuple[Floats, Floats]:
        """The covariances after shrinkage, and how much of it each had."""
        weights, means, matrices = stats.scatter
        is_auto = isinstance(self.shrinkage, str)
        amounts = np.full(len(matrices), 0.0 if is_auto else float(self.shrinkage))
        if stats.is_given:
            return shrink(matrices, diagonals(matrices).mean(axis=0), amounts), amounts
        ddof, n_seen, total = self.ddof, np.count_nonzero(weights), weights.sum(keepdims=True)
        divisors = total - n_seen * ddof if self._is_pooled else weights - ddof
        covariances = per_degree_of_freedom(matrices, divisors[:, None, None], ddof)
        target = per_degree_of_freedom(diagonals(matrices).sum(axis=0), total - n_seen * ddof, ddof)
        degrees = total - n_seen if self._is_pooled else weights - 1
        is_estimated = np.full(len(matrices), is_auto)
        if self.shrinkage == 0:
            is_estimated = has_too_few_rows(matrices, degrees)
        if not self._is_pooled:
            covariances = fill_constant_columns(covariances, means, weights)
        if is_estimated.any():
            amounts = np.where(is_estimated, auto_shrinkage(covariances, target, degrees), 0)
        return shrink(covariances, target, amounts), amounts

    def _likelihood(self, statistics: ScatterStatistics) -> Likelihood:
        weights, means, _ = statistics.scatter
        gaussians = invert(means, self._covariances(statistics)[0], weights, statistics.is_given)
        return Likelihood(
            gaussians.formula(self._is_pooled),
            [Gaussian()] * means.shape[1],
            draw=lambda y, rng: list(gaussians.draw(y, rng).T),
            gaussians=lambda: gaussians,
            line=cache(lambda: gaussian_line(gaussians) if means.shape[1] == 1 else None),
            incomplete=partial(gaussians.for_incomplete_rows, self._is_pooled)
            if self.missing == "ignore"
            else None,
        )

    def _check_statistics(self, fitted: FittedModel) -> None:
        _gaussians_of(fitted)

    def _take_params(self, means: Any, covariances: Any, name: str, classes: Any) -> Self:
        names = read_table(means, "means").names if is_frame(means) else None
        means, covariances, classes = align_params(
            means, covariances, name, classes, self._is_pooled, self.cost, self.priors
        )
        means, matrices = finite_array(means, "means"), finite_array(covariances, name)
        means = means[:, None] if means.ndim == 1 else means
        if means.ndim != 2 or not means.size:
            raise ValueError(f"means must be (classes, columns), not of shape {means.shape}")
        n_classes, d = means.shape
        shape = (d, d) if self._is_pooled else (n_classes, d, d)
        if matrices.shape != shape and not (d == 1 and matrices.size == np.prod(shape)):
            raise ValueError(f"{name} must have the shape {shape}, not {matrices.shape}")
        matrices = matrices.reshape(-1, d, d)
        check_covariances(matrices, name)
        scatter = Scatter(np.ones(n_classes), means, matrices / 2 + matrices.swapaxes(1, 2) / 2)
        given = ScatterStatistics(scatter, self._is_pooled, is_given=True)
        return self._take_given(given, Schema(("number",) * d, names), classes)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        if self._fitted is not None and self._statistics.is_pooled != self._is_pooled:
            raise ValueError("its scatter matrices belong to another model")


class LDA(Discriminant):
    """Gaussian classes that share one covariance, so that log-odds are linear.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        shrinkage: From 0 to 1, or "auto": how far to pull the covariance toward its diagonal.
            With under two rows for each column, 0 acts as "auto".
        ddof: The covariance divides by the total weight less this for each class.
        missing: "raise", or "ignore" to integrate a missing cell out and skip incomplete training
            rows.

    >>> model = minrisk.LDA().fit([[0], [1], [2], [3], [5], [7]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[2.5]]).round(3).tolist()
    [[0.769, 0.231]]
    """

    __module__ = "minrisk"
    _is_pooled = True

    @classmethod
    def from_params(
        cls,
        means: Any,
        covariance: Any,
        *,
        classes: Any = None,
        priors: PriorsLike | None = None,
        cost: CostOrFunction | None = None,
    ) -> Self:
        """The model of known Gaussians.

        Args:
            means: (classes, columns). A frame's labels name the classes and the columns.
            covariance: (columns, columns).
            classes: The labels, whose order plain arrays in this call follow.
            priors, cost: As for the model, but None is uniform priors.

        >>> round(float(minrisk.LDA.from_params([[0], [2]], [[1]]).bayes_risk()), 4)
        0.1587
        """
        return cls(cost=cost, priors=priors)._take_params(means, covariance, "covariance", classes)

    @property
    def coef_(self) -> Floats:
        """(classes, columns); with two classes one row, for the log-odds of the second."""
        return self._discriminants()[0]

    @property
    def intercept_(self) -> Floats:
        """The constant of each row of `coef_`, priors included."""
        return self._discriminants()[1]

    def _discriminants(self) -> tuple[Floats, Floats]:
        fitted = self._require_fit()
        means, (root,), *_ = _gaussians_of(fitted)
        log_priors = fitted.log_priors
        if len(means) == 2:
            slope = (means[1:] - means[:1]) @ root @ root.T
            return slope, np.diff(log_priors) - slope @ means.mean(axis=0)
        return means @ root @ root.T, log_priors - ((means @ root) ** 2).sum(axis=1) / 2


class QDA(Discriminant):
    """Gaussian classes, each with a covariance of its own.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        shrinkage: From 0 to 1, or "auto": how far to pull each covariance toward the pooled
            diagonal. In a class with under two rows for each column, 0 acts as "auto".
        ddof: A covariance divides by its class's weight less this.
        missing: "raise", or "ignore" to integrate a missing cell out and skip incomplete training
            rows.

    >>> model = minrisk.QDA().fit([[0], [1], [2], [3], [5], [7]], [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[2.5]]).round(3).tolist()
    [[0.544, 0.456]]
    """

    __module__ = "minrisk"
    _is_pooled = False

    @classmethod
    def from_params(
        cls,
        means: Any,
        covariances: Any,
        *,
        classes: Any = None,
        priors: PriorsLike | None = None,
        cost: CostOrFunction | None = None,
    ) -> Self:
        """The model of known Gaussians.

        Args:
            means: (classes, columns). A frame's labels name the classes and the columns.
            covariances: (classes, columns, columns).
            classes: The labels, whose order plain arrays in this call follow.
            priors, cost: As for the model, but None is uniform priors.

        >>> minrisk.QDA.from_params([[0], [0]], [[[1]], [[4]]]).predict([[0], [3]]).tolist()
        [0, 1]
        """
        return cls(cost=cost, priors=priors)._take_params(
            means, covariances, "covariances", classes
        )
