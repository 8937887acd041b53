"""One likelihood for each column, multiplied together."""

from __future__ import annotations

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from .._costs.types import CostOrFunction
from .._formula import Formula
from .._inputs.arrays import read_number
from .._inputs.batch import Batch
from .._inputs.options import Alpha, Kinds, PriorsLike, Strategy
from .._kernels.types import Array, Floats
from .base.abilities import Additive, Measurable
from .base.binned import settings_of
from .base.fitted import FittedModel
from .base.generative import Generative
from .base.likelihood import Likelihood
from .base.smoothed import Smoothed
from .columns.choosing import choose_axes
from .columns.counted import Blank
from .columns.gaussian import Normal
from .columns.marginals import Marginals
from .columns.smoothing import Smoothing
from .gaussians.variances import Normals


class NaiveBayes(
    Smoothed[Marginals],
    Generative[Marginals],
    Additive[Marginals],
    Measurable[Marginals],
):
    """Columns that are independent given the class, each with a likelihood of its own kind.

    A missing cell, or a category not seen in training, carries no evidence.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        kinds: "histogram", "categorical", "gaussian", "kernel", "poisson", or a dict from column to
            one of them. By default numbers and times get histograms, and the rest categories.
        bins: "auto", a number of bins, a list of edges, or a dict from column to one of them.
        strategy: How a number of bins becomes edges: "quantile" or "uniform".
        alpha: "auto" smooths each table as much as best predicts rows that are left out, and a
            cell without rows gives the priors. "prior" does so with one row for each count. A
            number is added to every count.
        ddof: A Gaussian's variance divides by its class's weight less this.

    >>> X = [[1.0, "red"], [2.0, "red"], [8.0, "blue"], [9.0, None]]
    >>> model = minrisk.NaiveBayes().fit(X, ["low", "low", "high", "high"])
    >>> model.predict([[7.0, None]]).tolist()
    ['high']
    """

    __module__ = "minrisk"
    _statistics_type = Marginals
    _needs_cells = False

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        kinds: Kinds | None = None,
        bins: Any = "auto",
        strategy: Strategy = "quantile",
        alpha: Alpha = "auto",
        ddof: float = 0,
    ) -> None:
        self.cost, self.priors, self.kinds = cost, priors, kinds
        self.bins, self.strategy, self.alpha, self.ddof = bins, strategy, alpha, ddof

    @property
    def counts_(self) -> dict[Any, Floats]:
        """(classes, bins or categories) for each column that is counted, before smoothing."""
        key, counted = self._require_fit().schema.key, self._statistics.counted()
        return {key(j): counts.copy() for j, axis, counts in counted if not isinstance(axis, Blank)}

    @property
    def means_(self) -> Floats:
        """(classes, Gaussian columns), with NaN for a class that has no rows yet."""
        return self._unless_empty(self._normals().means)

    @property
    def variances_(self) -> Floats:
        """(classes, Gaussian columns), as used in scoring; 0 where a column is constant."""
        return self._normals().variances

    def _check_params(self) -> None:
        super()._check_params()
        read_number(self.ddof, "ddof", 0)

    def _summarise(self, batch: Batch) -> Marginals:
        return Marginals.of(batch, choose_axes(batch, settings_of(self)))

    def _check_statistics(self, fitted: FittedModel) -> None:
        if self.ddof:  # which may leave a class too few rows for a variance
            fitted.check_likelihood()

    def _tables(self, statistics: Marginals) -> list[Floats]:
        return statistics.counted().tallies

    def _normals(self) -> Normals:
        for block in self._statistics.blocks:
            if isinstance(block, Normal):
                return block.normals(Smoothing(self.alpha, self.ddof))
        return Normals(*np.zeros((2, len(self.classes_), 0)))

    def _likelihood(self, statistics: Marginals) -> Likelihood:
        axes, blocks = statistics.axes, statistics.blocks
        smoothing, first = Smoothing(self.alpha, self.ddof), blocks[0]

        def draw(y: Array, rng: np.random.Generator) -> list[Array]:
            drawn = {type(block): block.draw(smoothing, y, rng) for block in blocks}
            return [next(drawn[axis.family]) for axis in axes]

        @lru_cache(1)
        def outcomes(j: int) -> Floats:
            return next(b.outcomes(smoothing, b.columns.index(j)) for b in blocks if j in b.columns)

        formula, gaussians = Formula(len(axes), tuple(b.term(smoothing) for b in blocks)), None
        if isinstance(first, Normal) and len(blocks) == 1:
            gaussians = partial(first.gaussians, smoothing)
        line = cache(lambda: first.line(smoothing) if len(axes) == 1 else None)
        return Likelihood(formula, axes, draw, lambda j, _: outcomes(j), gaussians, line)
