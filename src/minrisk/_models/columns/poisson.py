"""A column of counts that is Poisson in each class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..._formula import Rates
from ..._inputs.batch import Batch
from ..._inputs.errors import poisson_error
from ..._inputs.schema import Schema
from ..._kernels import statistics
from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK
from ..._storage.checks import stored_floats
from .family import Axis, Family
from .line import Line
from .smoothing import Smoothing

REACH = np.linspace(-12, 12, 961)  # in standard deviations


class Counting(Family):
    """A block of Poisson columns.

    The tallies are the observed weights and the sums, each (n_classes, n_columns).
    """

    def rates(self, smoothing: Smoothing) -> Floats:
        """A class that never had the column takes the column as a whole."""
        weights, sums = self.tallies
        totals = np.where(weights.any(axis=0), weights.sum(axis=0), 1)
        is_seen, alpha = weights > 0, smoothing.alpha
        weights = np.where(is_seen, weights, totals)
        sums = np.where(is_seen, sums, sums.sum(axis=0))
        added = len(weights) * weights / totals if isinstance(alpha, str) else alpha
        return np.where(is_seen.any(axis=0), (sums + added) / weights, 1)

    def summarise(self, batch: Batch) -> Self:
        table, target = batch.table, batch.target
        weights, means, _ = statistics.moments(table.numbers(self.columns), target.labels())
        if error := poisson_error(table, self.columns, weights=target.weights):
            raise error
        return replace(self, tallies=[weights, weights * means.clip(0)])

    def merge(self, other: Self, schema: Schema) -> Self:
        return replace(self, tallies=list(np.add(self.tallies, other.tallies)))

    def term(self, smoothing: Smoothing) -> Rates:
        return Rates(self.columns, self.rates(smoothing).T)

    def draw(self, smoothing: Smoothing, y: Array, rng: np.random.Generator) -> Iterator[Array]:
        drawn = rng.poisson(self.rates(smoothing)[y])
        return iter(np.where(self.tallies[0].any(axis=0), drawn, np.nan).T)

    def outcomes(self, smoothing: Smoothing, i: int) -> Floats:
        """The chance of each count in each class, or where the rates are large, of thin runs."""
        rates = self.rates(smoothing)[:, i]
        below = _below(_likely_counts(rates)[1:], rates).T
        shares = np.diff(below, prepend=0, append=1)
        return np.where(rates[:, None] > 0, np.maximum(shares, 1e-150), shares)

    def line(self, smoothing: Smoothing) -> Line:
        rates = self.rates(smoothing)[:, 0]
        probes = np.union1d(_likely_counts(rates), np.geomspace(1, 1e15, 300).round())
        return Line(probes, lambda x: _below(x, rates), is_discrete=True)

    def state(self, n_columns: int) -> dict[str, Any]:
        return {"poisson": np.array(self.tallies)}

    def restore(self, state: Mapping[str, Any], n_classes: int, n_columns: int) -> Self:
        shape = (2, n_classes, len(self.columns))
        return replace(self, tallies=list(stored_floats(state["poisson"], "counts", shape, True)))


class Poisson(Axis):
    kind, family, is_discrete = "poisson", Counting, True


def _likely_counts(rates: Floats) -> Floats:
    around = rates[:, None] + np.sqrt(rates + 4)[:, None] * REACH
    return np.union1d(0.0, around.round().clip(0, 1e15))


def _below(counts: Floats, rates: Floats) -> Floats:
    with IMPORT_LOCK:
        from scipy.special import gammaincc

    return np.where(counts[:, None] > 0, gammaincc(np.maximum(counts[:, None], 1), rates), 0)
