"""What decisions cost on labelled rows, with an interval."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from .._kernels.types import Array, Floats
from .intervals import FurtherRow, Strata, clustered_interval, mean_interval
from .rows import JudgedRows
from .tallies import Tally, ratio
from .unseen import Outcomes, distances_of

Interval = tuple[float, float]


class Sample:
    """Means over rows, and their intervals. With priors, each class is a sample of its own."""

    def __init__(self, rows: JudgedRows) -> None:
        self.rows = rows = rows.condensed()
        self.costs, self.truth, self.taken = rows.costs, rows.truth, rows.taken
        self.baseline, self.clusters, self.has_priors = (
            rows.baseline,
            rows.clusters,
            rows.has_priors,
        )
        self.repeats, self.importance, self.weights = rows.repeats, rows.importance, rows.weights()
        shares = rows.shares() if self.has_priors else self.weights
        self.shares = shares / shares.sum()
        codes, self.members = np.zeros(len(shares), np.intp), [list(range(len(self.costs.classes)))]
        if self.has_priors:
            present, codes = np.unique(self.truth, return_inverse=True)
            self.members = [[k] for k in present.tolist()]
        stratum_shares = np.asarray(np.bincount(codes, self.shares), float)
        self.strata = Strata(codes, self.weights, self.importance, stratum_shares)

    @cached_property
    def tally(self) -> Tally:
        """The weights by class and action, before any priors."""
        return self._tally(self.taken, len(self.costs.actions))

    def risk(self, confidence: float) -> tuple[float, Interval]:
        return self._estimate(self.taken, None, confidence)

    def gain(self, confidence: float) -> tuple[float, Interval] | tuple[None, None]:
        if self.baseline is None:
            return None, None
        return self._estimate(self.baseline, self.taken, confidence)

    def confusion(self, total: float) -> Floats:
        """The weights by class and action, after any priors, scaled to add up to `total`."""
        table = self.tally.total
        if self.has_priors:
            factors = np.zeros(len(table))
            factors[np.ravel(self.members)] = self.strata.shares / self.strata.sums(1.0)
            return np.asarray(table * factors[:, None] * total)
        if self.importance is None and np.isclose(table.sum(), total, rtol=1e-12, atol=0):
            return table.copy()
        return np.asarray(table / table.sum() * total)

    def mean(self, values: Floats) -> float:
        return float((values * self.shares).sum())

    def membership(self, k: int) -> Array:
        """From 0 to 1, how far each row is thought to be of class `k`."""
        return np.asarray(self.truth == k)

    def constant_risks(self) -> Floats:
        """The risk of taking each action in every row."""
        class_shares = np.bincount(self.truth, self.shares, len(self.costs.classes))
        present = class_shares > 0
        risks: Floats = (class_shares[present, None] * self.costs.matrix[present]).sum(axis=0)
        for vector in self.costs.vectors:
            paid = np.where(self.truth == vector.true_class, vector.values, 0)
            risks[vector.action] += self.mean(paid)
        return risks

    def _tally(self, groups: Array, n_groups: int) -> Tally:
        shape = len(self.costs.classes), n_groups
        return Tally.of_rows(self.truth, groups, shape, self.repeats, self.importance)

    def _estimate(
        self, actions: Array, less: Array | None, confidence: float
    ) -> tuple[float, Interval]:
        """The mean cost of `actions`, minus that of `less`, and its interval."""
        values = self.costs.incurred(self.truth, actions)
        with np.errstate(invalid="ignore"):
            if less is not None:
                values = values - self.costs.incurred(self.truth, less)
            mean = self.mean(values)
        if not np.isfinite(values).all():
            return mean, (mean, mean)
        low, high = self._interval(values, actions, less, confidence)
        return mean, (min(low, mean), max(high, mean))

    def _interval(
        self, values: Floats, actions: Array, less: Array | None, confidence: float
    ) -> Interval:
        """For the mean of `values`, which are what `actions` cost more than `less`."""
        means = self.strata.sums(values) / self.strata.sums(1.0)
        choices = [Outcomes.of_rows(self.costs, actions, less)]
        singly = np.ones(len(self.costs.classes))
        lowest, highest = self._further_rows(means, choices, singly)
        if np.allclose(lowest.values, highest.values, rtol=1e-12, atol=0):
            # These rows leave no doubt, but an unseen row might get another action.
            constants = (np.full(len(values), a) for a in range(len(self.costs.actions)))
            choices = [Outcomes.of_rows(self.costs, each, less) for each in constants]
            lowest, highest = self._further_rows(means, choices, singly)
        low, high = mean_interval(values, lowest, highest, self.strata, confidence)
        if self.clusters is not None:
            clumps = self._clumps(self.clusters)
            lowest, highest = self._further_rows(means, choices, clumps)
            ends = clustered_interval(
                values, lowest, highest, self.strata, self.clusters, confidence
            )
            low, high = min(low, ends[0]), max(high, ends[1])
        return low, high

    def _clumps(self, clusters: Array) -> Floats:
        """For each class, how many of its rows come at once, as the rows of one fraudster do.

        It is the design effect of the class's share, which is 1 if clusters say nothing of it.
        """
        sizes, clumps = np.bincount(clusters, self.repeats), np.ones(len(self.costs.classes))
        for k in np.unique(self.truth).tolist():
            counts = np.bincount(clusters, self.repeats * self.membership(k))
            share = counts.sum() / sizes.sum()
            if 0 < share < 1:
                effect = ((counts - share * sizes) ** 2).sum() / (counts.sum() * (1 - share))
                clumps[k] = max(min(effect, counts @ counts / counts.sum()), 1)
        return clumps

    def _label_luck(self, outcomes: Outcomes, k: int) -> Floats:
        """How much further down and up a row of class `k` pulls by standing for unlabelled ones.

        It is a distance times a weight, as (2, groups).
        """
        return np.zeros((2, len(outcomes.actions)))

    def _further_rows(
        self, means: Floats, choices: Iterable[Outcomes], clumps: Floats
    ) -> tuple[FurtherRow, FurtherRow]:
        """For each stratum, the unseen rows that would lower and raise its mean the most.

        `clumps` is how many rows of each class are added at once.
        """
        sizes = self.strata.sums(1.0)
        pulls, gaps, weights = np.zeros((3, 2, len(means)))  # each by side and stratum
        for outcomes in choices:
            n_groups = len(outcomes.actions)
            if self.importance is None:
                further = np.broadcast_to(clumps[:, None], (len(clumps), n_groups))
            else:
                further = self._tally(outcomes.groups, n_groups).further * clumps[:, None]
            for s, members in enumerate(self.members):
                for k in members:
                    found = distances_of(
                        outcomes, k, means[s], self.membership, self.repeats, self.weights
                    )
                    found += ratio(self._label_luck(outcomes, k) * clumps[k], further[k])
                    moves = found * (further[k] / (sizes[s] + further[k]))
                    for side, group in enumerate(moves.argmax(axis=1)):
                        if moves[side, group] > pulls[side, s]:
                            pulls[side, s] = moves[side, group]
                            gaps[side, s], weights[side, s] = found[side, group], further[k, group]
        return FurtherRow(means - gaps[0], weights[0]), FurtherRow(means + gaps[1], weights[1])
