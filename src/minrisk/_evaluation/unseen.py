"""The cheapest and the costliest row that a sample might have held, which widen its interval.

A row may have any class, with any decisions that some row got. Where costs differ by row, it is
priced at a size-biased mean, which leans to the large amounts without letting the largest set the
width alone.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from .._costs.table import CostTable
from .._kernels.types import Array, Floats
from .tallies import ratio

PLAUSIBLE = 0.4  # a chance above which luck may explain a sample
FEW_ROWS = 10  # with this many, a class's own spread counts as much as that of the other classes


class Outcomes(NamedTuple):
    """What is averaged: the cost of one action, less that of another if there is `less`.

    Rows with the same actions form a group. `actions` and `less` have an entry for each group.
    """

    costs: CostTable
    groups: Array
    actions: Array
    less: Array | None

    @classmethod
    def of_rows(cls, costs: CostTable, actions: Array, less: Array | None) -> Self:
        n_actions = len(costs.actions)
        codes = actions if less is None else actions.astype(np.intp) * n_actions + less
        is_used = np.bincount(codes) > 0
        used, groups = np.flatnonzero(is_used), (np.cumsum(is_used) - 1).take(codes)
        if less is None:
            return cls(costs, groups, used, None)
        return cls(costs, groups, used // n_actions, used % n_actions)

    def fixed(self, k: int) -> Floats:
        """For each group, the part of the outcome in class `k` that is the same in every row."""
        row = self.costs.matrix[k]
        with np.errstate(invalid="ignore"):
            return np.asarray(row[self.actions] - (0 if self.less is None else row[self.less]))

    def varying(self, k: int, group: int) -> list[tuple[int, Floats]]:
        """The sign and the values of each vector that adds to a group's outcome in class `k`."""
        added, removed = self.actions[group], None if self.less is None else self.less[group]
        if added == removed:
            return []
        return [
            (1 if vector.action == added else -1, vector.values)
            for vector in self.costs.vectors
            if vector.true_class == k and vector.action in (added, removed)
        ]


class Amounts(NamedTuple):
    """A summary of how far some rows lie beyond the mean outcome, counting 0 for the others."""

    n_rows: float
    mean: float
    size_biased: float

    @classmethod
    def of_rows(cls, distances: Floats, repeats: Floats, weights: Floats, bias: int) -> Self:
        """The size-biased mean weighs each distance by its own power `bias`."""
        distances = np.where(np.isfinite(distances), np.maximum(distances, 0), 0)
        n_rows, unit = float(repeats.sum()), float(distances.max(initial=0))
        if not unit or not weights.any():
            return cls(n_rows, 0, 0)
        distances /= unit
        sizes = weights * distances**bias
        biased = float(ratio((sizes * distances).sum(), sizes.sum()))
        return cls(n_rows, unit * float((weights * distances).sum() / weights.sum()), unit * biased)

    def informed_by(self, wider: Self) -> Self:
        """Few rows may lack the large amounts of a wider set, so take those too.

        They are scaled down as far as these rows are smaller on average, unless so few rows might
        well lack them by luck.
        """
        mean = self.mean + (wider.mean - self.mean) / (self.n_rows + 1)
        scale = 1.0
        if mean < wider.mean:
            share_of_large = min(wider.mean / wider.size_biased, 1)
            chance_of_none = (1 - share_of_large) ** self.n_rows
            scale = max(mean / wider.mean, min(chance_of_none / PLAUSIBLE, 1))
        return self._replace(
            mean=max(mean, self.mean), size_biased=max(self.size_biased, scale * wider.size_biased)
        )

    def spread_like(self, other: Self) -> Self:
        """A handful of rows shows how large amounts are, but not how long their tail is."""
        if not other.mean:
            return self
        shortfall = max(self.mean * (other.size_biased / other.mean) - self.size_biased, 0)
        return self._replace(
            size_biased=self.size_biased + shortfall * FEW_ROWS / (FEW_ROWS + self.n_rows)
        )


def distances_of(
    outcomes: Outcomes,
    k: int,
    mean: float,
    membership: Callable[[int], Array],
    repeats: Floats,
    weights: Floats,
) -> Floats:
    """How far below and above `mean` a further row of class `k` may lie, as (2, groups).

    It is priced from the rows of its class, whatever they got, and from those among them that got
    the same decisions. The other classes' rows fill in for what few rows cannot show.
    `membership(k)` is how far each row is of the class, from 0 to 1.
    """
    fixed = outcomes.fixed(k) - mean
    distances = np.where(np.isfinite(fixed), np.maximum([-fixed, fixed], 0), 0)
    if not any(vector.true_class == k for vector in outcomes.costs.vectors):
        return distances
    inside = membership(k)
    outside = 1.0 - inside
    of_class, of_others = np.flatnonzero(inside), np.flatnonzero(outside)
    for group in np.flatnonzero(np.isfinite(fixed)).tolist():
        if not (vectors := outcomes.varying(k, group)):
            continue
        with np.errstate(invalid="ignore"):
            amounts = np.sum([sign * values.astype(float) for sign, values in vectors], axis=0)
        of_cell = of_class[outcomes.groups[of_class] == group]
        sets = (of_others, outside, 1), (of_class, inside, 2), (of_cell, inside, 2)
        for side, sign in enumerate((-1, 1)):
            gaps = sign * (fixed[group] + amounts)
            # A class's own rows may be few, and those understate a long tail, so they lean further.
            others, own, cell = (
                Amounts.of_rows(gaps[rows], (repeats * part)[rows], (weights * part)[rows], bias)
                for rows, part, bias in sets
            )
            if (sign * amounts[of_class] > 0).any():  # on the other side there is no tail
                own = own.spread_like(others)
            distances[side, group] = cell.informed_by(own.informed_by(others)).size_biased
    return distances
