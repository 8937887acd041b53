"""Where a rule's probabilities come from: columns of `X`, or another library's classifier.

A formula with its priors is in formula_source.py, and columns of scores are in score_source.py.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._decision.proba import proba_scorer, read_proba
from .._decision.rounding import beyond_repair, repair_rounding
from .._inputs.columns import Column
from .._inputs.labels import read_classes
from .._inputs.picking import Picker
from .._inputs.table import Table
from .._kernels import isa
from .._kernels.baseline import AnyRows, Fault, Scorer
from .._kernels.types import Array, Floats, KernelFault
from .foreign import CategoryCheck
from .inputs import Inputs
from .refusals import refused_for_gaps, stand_ins, take_rows


class SourceRows(NamedTuple):
    """What a source has read of `X`: a kernel that scores it, and the rows for that kernel."""

    scorer: Scorer
    rows: AnyRows
    table: Table  # the same rows, for naming a bad cell
    extra_effort: float = 0  # cycles a row, beyond the scorer's own estimate
    refused: Array | None = None  # whether each row gets the fallback, whatever its place holds


class Source(ABC):
    """`classes` are sorted. A source of scores has `log_priors`, and one of probabilities None."""

    classes: Array
    log_priors: Floats | None = None

    @abstractmethod
    def read(self, X: Any, inputs: Inputs) -> SourceRows:
        """Read the source's columns from an `X` that `inputs` has read."""

    @abstractmethod
    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        """The rows in a form that gets past the kernel's fault, or else the user's error."""

    @abstractmethod
    def rows_of(self, table: Table) -> SourceRows:
        """The kernel's rows for a table like one that `read` gave."""

    @abstractmethod
    def refuses(self, table: Table) -> Array:
        """Whether each row of such a table has a cell that `recover` cannot get past."""

    def read_leniently(self, X: Any, inputs: Inputs) -> SourceRows:
        """As `read`, but a row that it would refuse for its values is set aside."""
        return self.read(X, inputs)

    def set_aside(self, table: Table, is_refused: Array) -> SourceRows:
        """The kernel's rows, in which one that is not refused stands in for those that are."""
        if is_refused.all():  # no kernel will run
            blank = Table(np.zeros((table.n_rows, 1)))
            return _proba_rows(blank, 2, 0)._replace(refused=is_refused)
        return self.rows_of(table.take(stand_ins(is_refused)))._replace(refused=is_refused)

    def warn_of_unseen(self, given: SourceRows, columns: list[int]) -> None:  # noqa: B027
        """Called with the columns in which the kernel met a category that it does not know."""

    def check_is_plain(self, verb: str) -> None:  # noqa: B027
        """Raise unless it is all plain data, as it must be to be "compiled" or "exported"."""

    def array_scorer(self) -> tuple[Scorer, list[int]] | None:
        """A kernel that takes any row of numbers, and the order in which it reads the columns."""
        return None


def _proba_rows(table: Table, n_classes: int, remainder: int | None = None) -> SourceRows:
    return SourceRows(proba_scorer(n_classes, remainder), isa.loops.Rows(table.numbers()), table)


def _check_is_bad_cell(fault: KernelFault) -> None:
    if fault.fault != Fault.BAD_CELL:
        raise ValueError(
            f"row {fault.row} of X is impossible under the priors: all its probability is on "
            "classes whose prior is 0"
        )


@dataclass(frozen=True, eq=False)
class ColumnSource(Source):
    """Columns of `X` that hold the probabilities.

    `places` has the place of each class's column, or None for the class that gets the remainder.
    """

    classes: Array
    places: tuple[int | None, ...]

    @cached_property
    def remainder(self) -> int | None:
        return self.places.index(None) if None in self.places else None

    @cached_property
    def given_places(self) -> list[int]:
        return [place for place in self.places if place is not None]

    def read(self, X: Picker, inputs: Inputs) -> SourceRows:
        positions = inputs.source_positions(X)
        columns = [Column(X.unchecked_numbers(positions[place])) for place in self.given_places]
        names = tuple(inputs.columns[place] for place in self.given_places)
        return self.rows_of(Table(columns, names))

    def rows_of(self, table: Table) -> SourceRows:
        return _proba_rows(table, len(self.classes), self.remainder)

    def refuses(self, table: Table) -> Array:
        table = self._completed(table)
        return beyond_repair(table, table.n_columns == 1)

    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        _check_is_bad_cell(fault)
        table = self._completed(given.table)
        is_single = table.n_columns == 1
        repaired = repair_rounding(table, is_single)
        return _proba_rows(repaired, len(self.classes), self.remainder if is_single else None)

    def _completed(self, table: Table) -> Table:
        """With a column for the remainder, unless one column serves two classes."""
        if self.remainder is None or len(self.classes) == 2:
            return table
        with np.errstate(invalid="ignore", over="ignore"):
            remainder = 1 - np.sum(table.numbers(), axis=0, dtype=np.float64)
        columns, names = list(table.data), list(table.names or ())
        columns.insert(self.remainder, Column(np.nan_to_num(remainder).clip(0, 1)))
        names.insert(self.remainder, None)
        return Table(columns, tuple(names))

    def array_scorer(self) -> tuple[Scorer, list[int]]:
        return proba_scorer(len(self.classes), self.remainder), self.given_places


class MatrixSource(Source):
    """A source whose `read` gives a column of probabilities for every class."""

    def rows_of(self, table: Table) -> SourceRows:
        return _proba_rows(table, len(self.classes))

    def refuses(self, table: Table) -> Array:
        return beyond_repair(table, False)

    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        _check_is_bad_cell(fault)
        return self.rows_of(repair_rounding(given.table, False))


@dataclass(frozen=True, eq=False)
class CachedSource(MatrixSource):
    """What another source gave for one `X`, for many rules on those same rows.

    `refused` flags the rows that it refused, if the rule has a fallback.
    """

    classes: Array
    proba: Floats
    refused: Array | None = None

    def read(self, X: Any, inputs: Inputs) -> SourceRows:
        return self.rows_of(Table(self.proba))._replace(refused=self.refused)


class ClassifierSource(MatrixSource):
    """Another library's fitted classifier. `role` is what errors call it, such as "source"."""

    def __init__(self, estimator: Any, role: str) -> None:
        self.estimator, self._name = estimator, f"the {role}'s probabilities"
        self._labels = read_classes(estimator.classes_, f"the {role}'s classes_")
        self.classes = np.sort(self._labels)
        self._categories = CategoryCheck(estimator)
        self.why_not_imported: str | None = None

    def read(self, X: Any, inputs: Inputs) -> SourceRows:
        n_rows = X.n_rows if isinstance(X, Picker) else None
        if n_rows == 0:  # which other people's classifiers refuse
            return self.rows_of(Table(np.empty((0, len(self.classes)))))
        return self.rows_of(self._ask(inputs.for_source(X), n_rows))

    def read_leniently(self, X: Any, inputs: Inputs) -> SourceRows:
        try:
            return self.read(X, inputs)
        except ValueError:
            rows = inputs.for_source(X)
            is_refused = refused_for_gaps(rows, lambda some: self._ask(some, None))
            if not is_refused.any():
                raise
        if is_refused.all():
            return self.set_aside(Table(np.zeros((X.n_rows, 1))), is_refused)
        table = self._ask(take_rows(rows, stand_ins(is_refused)), X.n_rows)
        return self.rows_of(table)._replace(refused=is_refused)

    def _ask(self, rows: Any, n_rows: int | None) -> Table:
        """The classifier's probabilities, in the order of the sorted classes."""
        self._categories.check(rows)
        proba = self.estimator.predict_proba(rows)
        given = read_proba(proba, None, self._labels, self._labels[-1], name=self._name)
        table = given.table
        if n_rows not in (None, table.n_rows):
            raise ValueError(f"{self._name} have {table.n_rows} rows, but X has {n_rows}")
        if given.is_single or not np.array_equal(self._labels, self.classes):
            table = Table(given.matrix()[:, np.argsort(self._labels)], None, self._name)
        return table

    def check_is_plain(self, verb: str) -> None:
        reason = f". It was not imported: {self.why_not_imported}" if self.why_not_imported else ""
        raise TypeError(
            f"a rule that calls a {type(self.estimator).__name__} cannot be {verb}. Make it a "
            "Policy on a classifier that minrisk.import_model takes. Or else pickle it, or put "
            "the probabilities in a column and name that in the source of a Policy" + reason
        )
