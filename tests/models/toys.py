"""A kind of column, a model and a stored type, each added by nothing but importing this file."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from minrisk._formula import Diagonal, Formula
from minrisk._models.base.likelihood import Likelihood
from minrisk._models.base.streaming import Streaming
from minrisk._models.columns.family import Axis, Family
from minrisk._models.columns.gaussian import Gaussian
from minrisk._storage.checks import stored_floats
from minrisk._storage.registry import StoredType, register


def unit_term(columns, means):
    scales = np.full(means.T.shape, np.sqrt(0.5))
    peaks = np.full(means.T.shape, -np.log(2 * np.pi) / 2)
    return Diagonal(columns, np.zeros(len(columns)), scales, -means.T * scales, peaks)


def totals(batch, columns):
    X = np.column_stack([batch.table.column_numbers(j) for j in columns])
    members = np.eye(len(batch.target.classes))[batch.target.codes].T
    return [members @ ~np.isnan(X), members @ np.nan_to_num(X)]


class UnitVariance(Family):
    def means(self):
        return self.tallies[1] / np.maximum(self.tallies[0], 1)

    def summarise(self, batch):
        return UnitVariance(self.columns, self.axes, totals(batch, self.columns))

    def merge(self, other, schema):
        return UnitVariance(self.columns, self.axes, list(np.add(self.tallies, other.tallies)))

    def term(self, smoothing):
        return unit_term(self.columns, self.means())

    def draw(self, smoothing, y, rng):
        return iter(rng.normal(self.means()[y]).T)

    def outcomes(self, smoothing, i):
        return np.exp(-((np.arange(-9, 9, 0.01) - self.means()[:, [i]]) ** 2) / 2) / 250.662827

    def state(self, n_columns):
        return {"unit": np.array(self.tallies)}

    def restore(self, state, n_classes, n_columns):
        tallies = stored_floats(state["unit"], "sums", (2, n_classes, len(self.columns)))
        return UnitVariance(self.columns, self.axes, list(tallies))


class Unit(Axis):
    kind, family = "unit", UnitVariance


class Sums(NamedTuple):
    class_weights: np.ndarray
    sums: np.ndarray

    def merge(self, other, schema):
        return Sums(*map(np.add, self, other))

    def state(self):
        return self._asdict()

    @classmethod
    def from_state(cls, state, schema, n_classes):
        return cls(**state)


class Centroids(Streaming):
    __module__ = "minrisk"
    _statistics_type = Sums

    def __init__(self, *, cost=None, priors=None):
        self.cost, self.priors = cost, priors

    def _summarise(self, batch):
        return Sums(batch.target.class_weights, totals(batch, range(batch.table.n_columns))[1])

    def _likelihood(self, statistics):
        means = statistics.sums / statistics.class_weights[:, None]
        d = means.shape[1]
        return Likelihood(Formula(d, (unit_term(list(range(d)), means),)), [Gaussian()] * d)


@dataclass
class Memo:
    subject: Centroids


register(Memo, StoredType("Memo", lambda m: {"format": 3, **vars(m)}, lambda s: Memo(s["subject"])))
