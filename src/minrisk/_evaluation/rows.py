"""The rows that a report is about."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._costs.table import CostTable
from .._kernels.statistics import condense
from .._kernels.types import Array, Floats
from .propensity import Labelling
from .tallies import ratio


@dataclass(frozen=True, eq=False)
class JudgedRows:
    """The rows that have weight. Classes and actions are positions in `costs`.

    With `labelling`, some labels may be missing. `truth` means nothing there, and `guesses` has
    the probabilities that the labels correct. Such rows have no priors.
    """

    costs: CostTable
    truth: Array
    taken: Array
    baseline: Array | None
    repeats: Floats
    importance: Floats | None  # None if all rows matter alike
    clusters: Array | None
    priors: Array | None  # in proportion to the classes' shares of the population, if known
    labelling: Labelling | None = None
    guesses: Floats | None = None

    @property
    def has_priors(self) -> bool:
        return self.priors is not None

    def weights(self) -> Floats:
        """Before any priors."""
        return self.repeats if self.importance is None else self.repeats * self.importance

    def class_factors(self) -> Floats:
        """For each class, what turns the weight of a row into its share of the population."""
        n_classes = len(self.costs.classes)
        if self.priors is None:
            return np.full(n_classes, 1 / self.weights().sum())
        drawn = np.asarray(np.bincount(self.truth, self.weights(), n_classes), float)
        return ratio(self.priors / self.priors.sum(), drawn)

    def shares(self) -> Floats:
        """Each row's share of the population."""
        return self.weights() * self.class_factors().take(self.truth)

    def take(self, rows: Array) -> Self:
        """The rows at these positions, without priors. One cluster alone counts as none."""
        clusters = None if self.clusters is None else renumbered(self.clusters[rows])
        labelling = None if self.labelling is None else self.labelling.take(rows).unless_complete()
        return type(self)(
            costs=self.costs.take(rows),
            truth=self.truth[rows],
            taken=self.taken[rows],
            baseline=None if self.baseline is None else self.baseline[rows],
            repeats=self.repeats[rows],
            importance=None if self.importance is None else unless_equal(self.importance[rows]),
            clusters=clusters if clusters is not None and clusters.any() else None,
            priors=None,
            labelling=labelling,
            guesses=None if labelling is None or self.guesses is None else self.guesses[rows],
        )

    def scaled(self, factors: Floats) -> Self:
        """A copy in which each row matters that many times as much."""
        importance = factors if self.importance is None else factors * self.importance
        return replace(self, importance=unless_equal(importance))

    def with_priors_as_weights(self) -> Self:
        """For a part of the rows, whose own class shares the priors do not give."""
        if self.priors is None:
            return self
        return replace(self.scaled(self.class_factors().take(self.truth)), priors=None)

    def labelled(self) -> Self:
        """The rows that have a label, each weighted to stand for those like it that have none."""
        if self.labelling is None:
            return self
        weighted = replace(self.scaled(self.labelling.factors()), labelling=None)
        return weighted.take(np.flatnonzero(self.labelling.is_seen))

    def condensed(self) -> Self:
        """A copy in which the rows that differ in nothing are merged."""
        by_row = self.clusters, self.importance, self.labelling
        if self.costs.vectors or any(part is not None for part in by_row):
            return self
        n_classes, n_actions = len(self.costs.classes), len(self.costs.actions)
        if self.baseline is None:
            truth, taken, counts = condense(
                self.truth, self.taken, self.repeats, n_classes, n_actions
            )
            return replace(self, truth=truth, taken=taken, repeats=np.asarray(counts))
        pairs = self.baseline * n_actions + self.taken
        truth, pairs, counts = condense(self.truth, pairs, self.repeats, n_classes, n_actions**2)
        baseline, taken = np.divmod(pairs, n_actions)
        return replace(
            self, truth=truth, taken=taken, baseline=baseline, repeats=np.asarray(counts)
        )


def unless_equal(importance: Floats) -> Floats | None:
    """The weights with the largest as 1, or None if they are all alike."""
    largest = importance.max(initial=0)
    return None if (importance == largest).all() else importance / largest


def renumbered(codes: Array) -> Array:
    """The codes that occur, numbered from 0 in the same order."""
    return np.asarray((np.cumsum(np.bincount(codes) > 0) - 1).take(codes))


def members_of(codes: Array, n_groups: int) -> list[Array]:
    """For each code from 0, the positions of its rows, in order."""
    order = np.argsort(codes.astype(np.min_scalar_type(n_groups)), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=n_groups))[:-1])
