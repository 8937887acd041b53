"""Choose the kernel that scores a formula, and feed it a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .._formula import Computed, Counts, Formula, Lookup, Quadratic, Questions
from .._inputs.categories import ColumnReader, kernel_input, warn_of_unseen
from .._inputs.messages import one_warning
from .._inputs.table import Table
from .._kernels import isa
from .._kernels.baseline import Fault, Scorer
from .._kernels.scorers import scorer_of
from .._kernels.types import Array, Dense, Floats, KernelFault
from .formula_errors import (
    check_cells,
    computed_error,
    counted_columns,
    fault_error,
    rows_with_bad_cells,
)
from .sources import SourceRows

COMPUTED_ROWS = 2**15
LARGE_JOINT_TABLE = 2**14


@dataclass(frozen=True, eq=False)
class Scoring:
    """A formula with its kernels, which are built on first need.

    `axes` say how each column is read; a formula of plain counts has none. `incomplete` gives the
    term from which missing cells are integrated out, if the formula cannot skip them itself.
    """

    formula: Formula
    axes: Sequence[ColumnReader]
    incomplete: Callable[[], Quadratic] | None = field(default=None, kw_only=True)

    @cached_property
    def scorer(self) -> Scorer:
        """For posteriors, so its scores may be off by a constant in each row."""
        return scorer_of(self.formula, is_relative=True)

    @cached_property
    def density_scorer(self) -> Scorer:
        """For log P(x|y), which still lacks the term `shared`."""
        may_differ = self.scorer.n_classes == 2 or counted_columns(self.formula)
        return scorer_of(self.formula) if may_differ else self.scorer

    @cached_property
    def _sparse_scorer(self) -> Scorer:
        return scorer_of(self.formula, is_sparse=True)

    @cached_property
    def _incomplete_scorer(self) -> Scorer:
        assert self.incomplete is not None
        is_linear = self.formula.shared is not None
        return isa.loops.IncompleteScorer(self.scorer, is_linear, *self.incomplete())

    @cached_property
    def shared(self) -> Scoring | None:
        """Of the term that adds to every class alike."""
        n_columns, _, term = self.formula
        if term is None:
            return None
        incomplete = None if self.incomplete is None else self._centred
        return Scoring(Formula(n_columns, (term,)), self.axes, incomplete=incomplete)

    def _centred(self) -> Quadratic:
        assert self.incomplete is not None
        centre, roots, shifts, peaks = self.incomplete()
        return Quadratic(centre, roots, np.zeros_like(shifts[:1]), peaks[:1])

    @cached_property
    def _computed(self) -> Computed | None:
        return next((term for term in self.formula.terms if isinstance(term, Computed)), None)

    @cached_property
    def takes_sparse(self) -> bool:
        return all(isinstance(term, Counts) for term in self.formula.terms)

    @cached_property
    def joint_size(self) -> int:
        """The numbers in a joint table, or 0 if there is none."""
        return sum(t.cells.size for t in self.formula.terms if isinstance(t, Lookup) and t.is_joint)

    @cached_property
    def _reads_numbers(self) -> bool:
        return self._computed is None and all(axis.positions is None for axis in self.axes)

    @property
    def reads_arrays(self) -> bool:
        """Whether `scorer` takes a matrix of numbers as it is, at a cost that it can foresee."""
        return self._reads_numbers and self.joint_size <= LARGE_JOINT_TABLE

    @cached_property
    def _unseen_apart(self) -> set[int]:
        """The columns in which an unseen category is not a missing cell."""
        terms = [term for term in self.formula.terms if isinstance(term, Questions)]
        return {c.column for term in terms for c in term.codings if c.has_unseen_code}

    def check_is_plain(self, verb: str) -> None:
        """Raise unless the arrays of the formula say all that there is to say."""
        if self._computed is not None:
            raise TypeError(f"KnownBayes cannot be {verb}, since it calls SciPy; it can be pickled")
        if self.incomplete is not None:
            raise ValueError(
                f'a model with missing="ignore" cannot be {verb}. For rows that are complete, call '
                'set_params(missing="raise") first'
            )

    def read(self, table: Table, for_densities: bool = False) -> SourceRows:
        """The table as the kernel's rows, with the kernel that suits it."""
        scorer = self.density_scorer if for_densities else self.scorer
        if table.is_dense_matrix and self._reads_numbers:
            rows = isa.loops.Rows(table.data)
        elif self._computed is not None:
            rows = isa.loops.Rows(self._compute(table, self._computed))
        elif table.is_sparse:
            return SourceRows(self._sparse_scorer, table.kernel_rows(), table)
        else:
            rows = isa.loops.Rows(self._kernel_input(table) if self.axes else table.numbers())
        # Summing cells out can take the whole table, and Ctrl-C must still get through.
        is_slow = self.joint_size > LARGE_JOINT_TABLE and _has_missing_cell(table)
        return SourceRows(scorer, rows, table, 10 * self.joint_size if is_slow else 0)

    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        """Turn to the slower kernel that takes missing cells, or else raise the user's error."""
        allows_missing = self.incomplete is not None
        is_bad_cell = fault.fault == Fault.BAD_CELL
        if is_bad_cell and allows_missing and given.scorer is not self._incomplete_scorer:
            return given._replace(scorer=self._incomplete_scorer)
        if fault.fault == Fault.OUT_OF_RANGE and self._computed is not None:
            values = self.numbers(given.table.take(slice(fault.row, fault.row + 1)))
            raise computed_error(self._computed, values, fault.row)
        raise fault_error(self.formula, given.table, fault, allows_missing)

    def refuses(self, table: Table) -> Array:
        """Whether each row has a cell that no kernel of the formula takes."""
        return rows_with_bad_cells(self.formula, table, self.incomplete is not None)

    @property
    def checks_as_it_reads(self) -> bool:
        """Whether a bad cell is an error in `read`, and so never reaches a kernel."""
        return self._computed is not None

    def warn_of_unseen(self, table: Table, columns: list[int]) -> None:
        warn_of_unseen(table, self.axes, columns)

    def numbers(self, table: Table) -> Floats:
        """The rows as the formula reads them, with the errors and the warning of a prediction."""
        check_cells(self.formula, table)
        with one_warning():
            data = self._kernel_input(table)
            matched = [j for j, axis in enumerate(self.axes) if axis.coding(j).is_categorical]
            self.warn_of_unseen(table, matched)
        rows = np.array(data, np.float64).T if isinstance(data, list) else data
        return np.asarray(rows, np.float64)

    def _kernel_input(self, table: Table) -> Dense:
        return kernel_input(table, dict(enumerate(self.axes)), self._unseen_apart)

    def _compute(self, table: Table, term: Computed) -> Floats:
        rows, scores = self.numbers(table), np.empty((table.n_rows, term.n_classes))
        for start in range(0, len(rows), COMPUTED_ROWS):
            part = slice(start, start + COMPUTED_ROWS)
            scores[part] = term.function(rows[part])
        return scores


def _has_missing_cell(table: Table) -> bool:
    if table.is_dense_matrix and table.data.dtype.kind != "f":
        return False
    return table.first_cell(np.isnan) is not None
