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
        return np.array(table) * total

    def constant_risks(self) -> Floats:
        constants = (np.full(len(self.taken), a) for a in range(len(self.costs.actions)))
        return np.array([self.mean(self._terms(self._by_class(each))) for each in constants])

    def unverified_risk(self) -> float:
        """The part of the risk that comes from the rows that had no chance of a label."""
        return self.mean(np.where(self.is_unverified, self._terms(self._by_class(self.taken)), 0))

    def membership(self, k: int) -> Floats:
        return np.where(self.labelling.is_seen, self.truth == k, self.guesses[:, k])

    def _by_class(self, actions: Array) -> Floats:
        """What each row's action costs in each class, as (rows, classes).

        An infinite cost counts where it occurred, or where no label could show that it did not.
        Elsewhere it is taken to be impossible, and the row's worst finite cost takes its place.
        """
        costs = np.array(self.costs.matrix.T[actions], float, order="F")
        for k, action, values in self.costs.vectors:
            costs[:, k] += np.where(actions == action, values, 0)
        if not self.costs.forbids:
            return costs
        occurs = self.is_unverified[:, None] & (self.guesses > 0)
        occurs[np.arange(len(costs)), self.truth] |= self.labelling.is_seen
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
        surprises = self._surprises(outcomes, Outcomes.of_rows(self.costs, actions, less), mean)

        def interval_with(unverified: Floats) -> Interval:
            values = np.where(self.is_unverified, unverified, terms)
            return self._interval(values, actions, less, confidence, surprises)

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

    def _surprises(self, outcomes: Floats, choices: Outcomes, mean: float) -> Floats:
        """How far below and above `mean` one more label may put a term, times its row's weight.

        Any row whose label was left to chance might have shown any class.
        """
        rows = self.labelling.left_to_chance()
        chances, groups = self.labelling.propensity[rows], choices.groups[rows]
        expected = np.einsum("nk,nk->n", self.guesses[rows], outcomes[rows])
        importance = 1.0 if self.importance is None else self.importance[rows]
        furthest = np.zeros(2)
        for outcome in outcomes[rows].T:
            gaps = importance * (expected + (outcome - expected) / chances - mean)
            for side, sign in enumerate((-1, 1)):
                found = size_biased(sign * gaps, self.repeats[rows] * chances, groups)
                furthest[side] = max(furthest[side], found.max(initial=0))
        return furthest

    def _stands_for(self, outcomes: Outcomes, k: int) -> Floats:
        """For each group, the mean of 1 / propensity, over the rows where most is at stake."""
        stakes = np.nan_to_num(outcomes.fixed(k), nan=0, posinf=0, neginf=0)[outcomes.groups]
        for group in range(len(outcomes.actions)):
            for sign, values in outcomes.varying(k, group):
                stakes += (
                    np.where((outcomes.groups == group) & np.isfinite(values), values, 0) * sign
                )
        # The further row's amount is a mean of cubes over squares, which this then cancels.
        stakes = np.abs(stakes) * ~self.is_unverified
        stakes = self.weights * ratio(stakes, stakes.max()) ** 3
        inverses = np.bincount(outcomes.groups, ratio(stakes, self.labelling.propensity))
        return np.maximum(ratio(inverses, np.bincount(outcomes.groups, stakes)), 1)


def size_biased(values: Floats, weights: Floats, groups: Array, n_groups: int = 0) -> Floats:
    """For each group, the mean of its positive values, each weighed by its own size too."""
    unit = float(values.max(initial=0)) or 1.0
    sizes = np.maximum(values, 0) / unit
    squares = np.bincount(groups, weights * sizes**2, n_groups).astype(float)
    return unit * ratio(squares, np.bincount(groups, weights * sizes, n_groups).astype(float))
