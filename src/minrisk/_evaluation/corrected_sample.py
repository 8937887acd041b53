"""What decisions cost on rows of which only some got a label, with an interval."""

from functools import cached_property

import numpy as np

from .._kernels.types import Array, Floats
from .rows import JudgedRows
from .sample import Interval, Sample
from .tallies import ratio
from .unseen import Outcomes


def sample_of(rows: JudgedRows) -> Sample:
    return Sample(rows) if rows.labelling is None else CorrectedSample(rows)


class CorrectedSample(Sample):
    """Means of doubly robust terms.

    The row that an interval adds may now also be a surprise among the rows that seldom get a
    label. Rows that never get one are at their best in the low end, and their worst in the high.
    """

    def __init__(self, rows: JudgedRows) -> None:
        super().__init__(rows)
        assert rows.labelling is not None and rows.guesses is not None
        self.labelling, self.guesses = rows.labelling, rows.guesses
        self.is_unverified = rows.labelling.propensity == 0

    @cached_property
    def memberships(self) -> Floats:
        return self.labelling.memberships(self.guesses, self.truth)

    def confusion(self, total: float) -> Floats:
        n_actions = len(self.costs.actions)
        table = [
            np.bincount(self.taken, self.shares * own, n_actions) for own in self.memberships.T
        ]
        return np.asarray(np.array(table) * total)

    def constant_risks(self) -> Floats:
        constants = (np.full(len(self.taken), a) for a in range(len(self.costs.actions)))
        return np.array([self.mean(self._terms(self._by_class(each))) for each in constants])

    def unverified_risk(self) -> float:
        """The part of the risk that comes from the rows that had no chance of a label."""
        return self.mean(np.where(self.is_unverified, self._terms(self._by_class(self.taken)), 0))

    def membership(self, k: int) -> Floats:
        return np.where(self.labelling.is_seen, self.truth == k, self.guesses[:, k])

    def _by_class(self, actions: Array, rows: Array | slice = slice(None)) -> Floats:
        """What the action of each of `rows` costs in each class, as (rows, classes).

        An infinite cost counts where it occurred, or where no label could show that it did not.
        Elsewhere it is taken to be impossible, and the row's worst finite cost takes its place.
        """
        costs = np.array(self.costs.matrix.T[actions], float, order="F")
        for k, action, values in self.costs.vectors:
            costs[:, k] += np.where(actions == action, values[rows], 0)
        if not self.costs.forbids:
            return costs
        occurs = self.is_unverified[rows, None] & (self.guesses[rows] > 0)
        occurs[np.arange(len(costs)), self.truth[rows]] |= self.labelling.is_seen[rows]
        is_finite = np.isfinite(costs)
        worst = costs.max(axis=1, where=is_finite, initial=-np.inf, keepdims=True)
        return np.where(is_finite | occurs | (worst == -np.inf), costs, worst)

    def _terms(self, outcomes: Floats) -> Floats:
        """Each row's doubly robust term, from its outcome in each class."""
        with np.errstate(invalid="ignore"):
            terms: Floats = np.einsum("nk,nk->n", self.memberships, outcomes)
            if np.isfinite(terms).all():
                return terms
            return np.where(np.isfinite(terms), terms, outcomes.sum(axis=1))

    def _estimate(
        self, actions: Array, less: Array | None, confidence: float
    ) -> tuple[float, Interval]:
        outcomes = self._by_class(actions)
        with np.errstate(invalid="ignore"):
            if less is not None:
                outcomes = outcomes - self._by_class(less)
            terms = self._terms(outcomes)
            mean = self.mean(terms)
        if not np.isfinite(terms).all():
            return mean, (mean, mean)

        def interval_with(unverified: Floats) -> Interval:
            values = np.where(self.is_unverified, unverified, terms)
            return self._interval(values, actions, less, confidence)

        if self.is_unverified.any():
            low = interval_with(outcomes.min(axis=1))[0]
            high = interval_with(outcomes.max(axis=1))[1]
        else:
            low, high = interval_with(terms)
        # Single terms lie far beyond what any row can cost, but the true mean does not.
        if not self.costs.vectors:
            matrix = self.costs.matrix
            if less is None and np.isfinite(matrix).all():
                low, high = max(low, float(matrix.min())), min(high, float(matrix.max()))
        if less is None and outcomes.min() >= 0:
            low = max(low, 0.0)
        return mean, (min(low, mean), max(high, mean))

    def _label_luck(self, outcomes: Outcomes, k: int) -> Floats:
        """Any row whose label was left to chance might have shown this class."""
        rows, n_groups = self.labelling.left_to_chance(), len(outcomes.actions)
        chances, groups = self.labelling.propensity[rows], outcomes.groups[rows]
        by_class = self._by_class(outcomes.actions[groups], rows)
        with np.errstate(invalid="ignore"):
            if outcomes.less is not None:
                by_class -= self._by_class(outcomes.less[groups], rows)
            errors = by_class[:, k] - np.einsum("nk,nk->n", self.guesses[rows], by_class)
        sizes = np.where(np.isfinite(errors), errors, 0) * (1 / chances - 1)
        if self.importance is not None:
            sizes *= self.importance[rows]
        sides = -sizes, sizes
        return np.array(
            [
                typical_surprise(each, chances, self.repeats[rows], groups, n_groups)
                for each in sides
            ]
        )


def typical_surprise(
    sizes: Floats, propensity: Floats, repeats: Floats, groups: Array, n_groups: int
) -> Floats:
    """For each group, the size of a term that one more label may bring.

    A row would bring its entry of `sizes`, which times its propensity is what is at stake in it.
    The result is a mean of the positive sizes that leans to the large stakes, since those may be of
    a class of their own. A few rows of a tiny propensity have huge sizes but little at stake, so no
    size counts for more than the stakes of the rows that reach it add up to.
    """
    sizes = np.maximum(sizes, 0)
    stakes, order = sizes * propensity, np.argsort(-sizes)
    allowed = np.cumsum((repeats * stakes)[order])
    sizes = np.minimum(sizes, np.minimum(sizes[order], allowed).max(initial=0))
    weights = repeats * ratio(stakes, stakes.max(initial=0)) ** 2
    sums = np.bincount(groups, weights * sizes, n_groups).astype(float)
    return ratio(sums, np.bincount(groups, weights, n_groups).astype(float))
