"""log P(x|y) as plain data: a sum of terms that, but for `Computed`, hold only arrays.

The kernels, the NumPy reference and the reports all read a model through this. A row is numbers,
with NaN for a missing cell, and a text category is its position among the sorted ones.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

_Floats: TypeAlias = NDArray[Any]
_Integers: TypeAlias = NDArray[Any]


class Coding(NamedTuple):
    """Turns a column into its bin between `points`, or its category among them.

    A missing value gets the code `size`. So does an unseen category, unless `has_unseen_code`
    gives it `size + 1`, which only a `Questions` term has a place for.
    """

    column: int
    points: _Floats
    is_categorical: bool
    has_unseen_code: bool = False

    @property
    def size(self) -> int:
        return len(self.points) + (not self.is_categorical)


class Lookup(NamedTuple):
    """One cell from each table. A group lists the codings that index a table.

    Each axis of a table ends in a place for a missing value. With `is_joint` there is one table
    without such places, and a missing value is summed out; its last cell is spare.
    """

    codings: list[Coding]
    groups: list[tuple[int, ...]]
    cells: _Floats  # (n_cells, n_classes): the tables end to end, in C order
    is_joint: bool = False

    def shapes(self) -> list[tuple[int, ...]]:
        sizes = [coding.size + (not self.is_joint) for coding in self.codings]
        return [tuple(sizes[c] for c in group) for group in self.groups]

    def tables(self) -> Iterator[_Floats]:
        """The table of each group, with the classes last."""
        start = 0
        for shape in self.shapes():
            stop = start + math.prod(shape)
            yield self.cells[start:stop].reshape(*shape, -1)
            start = stop


class Diagonal(NamedTuple):
    """peak - ((x - centre) * scale + shift)² for each of `columns` that is not missing."""

    columns: list[int]
    centre: _Floats
    scales: _Floats  # (len(columns), n_classes), like the next two
    shifts: _Floats
    peaks: _Floats


class Linear(NamedTuple):
    """(x - centre) @ slopes + offsets."""

    centre: _Floats
    slopes: _Floats
    offsets: _Floats


class Quadratic(NamedTuple):
    """peaks[k] - |(x - centre) @ roots[k] + shifts[k]|², with each root lower triangular."""

    centre: _Floats
    roots: _Floats
    shifts: _Floats
    peaks: _Floats


class Counts(NamedTuple):
    """x @ log_rates, for counts that are not negative. A count of 0 adds nothing."""

    log_rates: _Floats


class Rates(NamedTuple):
    """The Poisson log-probability of each of `columns` that is not missing."""

    columns: list[int]
    rates: _Floats  # (len(columns), n_classes)

    def against_greatest(self) -> tuple[_Floats, _Floats, _Floats]:
        """x * slope + gap is the log-ratio to the greatest rate, which comes third."""
        tops = self.rates.max(axis=1, keepdims=True)
        gaps, divisors = tops - self.rates, np.where(tops > 0, tops, 1)
        with np.errstate(divide="ignore"):
            near, far = np.log1p(-gaps / divisors), np.log(self.rates / divisors)
        return np.where(gaps < tops / 2, near, far), gaps, tops[:, 0]


class Questions(NamedTuple):
    """One cell from each table, whose index has a bit for each of six yes-or-no questions.

    A reading is a coding's position and a byte for each of its codes. A question (reading, low,
    span) asks whether (byte - low) % 256 <= span.
    """

    codings: list[Coding]
    readings: list[tuple[int, _Floats]]
    questions: _Floats  # (n_tables, 6, 3) integers
    yes_shares: _Floats  # (n_tables, 6), in training; only explanations need them
    cells: _Floats  # (n_tables, 64, n_classes)


class Trees(NamedTuple):
    """Decision trees whose leaves add up, in order, to one sum for each class.

    A node is a split's position, or `~leaf` if it is negative. Every node has one parent or is one
    root, and a split comes before its children. At a split, a row goes right:

    - if its value is missing, when `missing_goes_right` says so. NaN is missing, and so is a value
      within the column's `missing_ranges`.
    - in a column of `categories`, when its category is one of the split's members. Category i takes
      the values from `categories[column][i, 0]` to `[i, 1]`, and a value in no category goes left.
    - in any other column, when its value is above the threshold. Infinities are ordinary values.

    Ranges include both ends. `link` says what the sums are, and so how they become scores: as they
    are for "scores", by the log of the sigmoid for "log_odds", and by the log for "probabilities".
    """

    roots: _Integers  # (n_trees,) nodes
    first_classes: _Integers  # (n_trees,): a tree's leaves add to the classes from this one on
    columns: _Integers  # (n_splits,)
    thresholds: _Floats  # (n_splits,), and 0 in a column of categories
    missing_goes_right: NDArray[np.bool_]  # (n_splits,)
    children: _Integers  # (n_splits, 2): the left node and the right one
    member_starts: _Integers  # (n_splits + 1,): where each split's stretch of `members` starts
    members: _Integers  # positions among the categories of the split's column
    leaves: _Floats  # (n_leaves, the number of classes that one tree adds to)
    base: _Floats  # (n_classes,): the sums before the first tree
    categories: dict[int, _Floats]  # by column, (n_categories, 2): ascending ranges, all apart
    missing_ranges: dict[int, tuple[float, float]]  # by column
    link: Literal["scores", "log_odds", "probabilities"] = "scores"
    refuses_missing: bool = False  # NaN in any column is an error
    leaf_weights: _Floats | None = None  # (n_leaves,), in training; only explanations need them

    def members_of(self, split: int) -> _Integers:
        """The categories that go right at this split."""
        return self.members[self.member_starts[split] : self.member_starts[split + 1]]


class Computed(NamedTuple):
    """What a function gives for rows that are finite or missing. No other term goes beside it."""

    function: Callable[[_Floats], _Floats]
    n_classes: int


Term: TypeAlias = (
    Lookup | Diagonal | Linear | Quadratic | Counts | Rates | Questions | Trees | Computed
)


class Formula(NamedTuple):
    """`shared` is a term of one class that adds to them all, so only densities need it."""

    n_columns: int
    terms: tuple[Term, ...]
    shared: Term | None = None
