"""Rows added up by class and by group, with the weight that one more row might have.

An interval allows for one row that the sample did not show. Where weights differ, that row needs a
weight too. Weights may go with the class, as in a case-control sample, or with the action, as when
few approved rows are checked. So a cell borrows from its class, its group and all rows, and
discounts that only as far as the sample shows its own rows to be lighter.
"""

from typing import NamedTuple, Self

import numpy as np

from .._inputs.sizes import check_memory
from .._kernels.types import Array, Floats


class Tally(NamedTuple):
    """Sums of the weights and of their squares, and the weight of a further row, in one shape."""

    total: Floats
    squares: Floats
    further: Floats

    @classmethod
    def of_rows(
        cls,
        classes: Array,
        groups: Array,
        shape: tuple[int, int],
        repeats: Floats,
        importance: Floats | None,
    ) -> Self:
        """A table of classes by groups. `importance` is None if all rows matter alike."""
        cells = classes.astype(np.intp) * shape[1] + groups

        def add_up(values: Floats) -> Floats:
            return np.bincount(cells, values, shape[0] * shape[1]).astype(float).reshape(shape)

        if importance is None:
            return cls.of_counts(add_up(repeats))
        check_memory(8 * shape[0] * shape[1], "Weights are added up by class and by action")
        weights = repeats * importance
        return cls.of_sums(add_up(repeats), add_up(weights), add_up(weights * importance))

    @classmethod
    def of_counts(cls, counts: Floats) -> Self:
        return cls(counts, counts, np.broadcast_to(1.0, counts.shape))

    @classmethod
    def of_sums(cls, counts: Floats, total: Floats, squares: Floats) -> Self:
        """Make a tally from tables of the numbers of rows, their weights and squared weights."""
        noise = _spread_within_cells(counts, total, squares)
        of_class = ratio(squares.sum(axis=1), total.sum(axis=1))[:, None]
        of_group = ratio(squares.sum(axis=0), total.sum(axis=0))
        of_all = ratio(squares.sum(), total.sum())
        class_discount = _lightness(counts, total, noise)[:, None]
        group_discount = _lightness(counts.T, total.T, noise)
        borrowed = np.maximum(
            np.maximum(of_class, of_all * class_discount) * group_discount,
            of_group * class_discount,
        )
        return cls(total, squares, np.maximum(ratio(squares, total), borrowed))

    def transposed(self) -> Self:
        return type(self)(self.total.T, self.squares.T, self.further.T)

    def part(self, index: int) -> Self:
        """One row of the table."""
        return type(self)(self.total[index], self.squares[index], self.further[index])

    def others(self) -> Self:
        """For each cell of a table, the other cells of its row taken together."""
        return type(self)(
            self.total.sum(axis=1, keepdims=True) - self.total,
            self.squares.sum(axis=1, keepdims=True) - self.squares,
            largest_of_others(self.further),
        )

    def with_further_row(self) -> Self:
        return self._replace(
            total=self.total + self.further, squares=self.squares + self.further**2
        )

    def as_equal_rows(self) -> tuple[Floats, Floats]:
        """The number and the weight of the equal rows that have the same two sums."""
        weight = ratio(self.squares, self.total)
        return ratio(self.total, weight), weight


def ratio(numerator: Floats, denominator: Floats) -> Floats:
    """The quotient, or 0 where the denominator is 0."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf))


def largest_of_others(table: Floats) -> Floats:
    """For each cell, the largest of the other cells in its row."""
    ranked = np.sort(table, axis=1)
    largest, runner_up = ranked[:, -1:], ranked[:, -2:][:, :1]
    return np.where(table == largest, runner_up, largest)


def _spread_within_cells(counts: Floats, total: Floats, squares: Floats) -> float:
    """The weights' squared coefficient of variation. At 0, one row tells the weight of its cell."""
    is_telling = (counts > 1) & (squares > 0)
    if not is_telling.any():
        return np.inf
    spread = ratio(counts * ratio(squares, total), total)[is_telling] - 1
    return max(float(np.average(spread, weights=counts[is_telling])), 0)


def _lightness(counts: Floats, total: Floats, noise: float) -> Floats:
    """The mean weight in each row of a table over that in the other rows, up to 1.

    They are compared within columns, as by Mantel and Haenszel. A few rows may lack the heavy
    ones by chance, so the ratio is raised by two standard errors, which grow with `noise`. A row
    that shares no column with another gets 1.
    """
    column_counts = counts.sum(axis=0)
    other_counts, other_total = column_counts - counts, total.sum(axis=0) - total
    own = ratio(total * other_counts, column_counts).sum(axis=1)
    other = ratio(other_total * counts, column_counts).sum(axis=1)
    evidence = ratio(counts * other_counts, column_counts).sum(axis=1)
    error = np.sqrt(noise / np.maximum(evidence, 1e-300))
    found = ratio(own, other) * np.exp(2 * np.minimum(error, 300))
    return np.where(found > 0, np.minimum(found, 1), 1)
