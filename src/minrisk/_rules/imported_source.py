"""How rows reach a model that was imported from another library."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._formula import Linear, Trees
from .._inputs.columns import Column
from .._inputs.frames import is_frame
from .._inputs.messages import collecting, show_all
from .._inputs.picking import Picker
from .._inputs.table import Table, read_table
from .._kernels.baseline import Scorer
from .._kernels.scorers import scorer_of
from .._kernels.types import Floats, KernelFault
from .foreign import are_positions, find_trained
from .formula_source import FormulaSource
from .inputs import Inputs
from .scoring import Scoring
from .sources import SourceRows


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedInputs(Inputs):
    """An imported model's inputs: it picks its columns from a frame by name.

    `trained` has their names as the library spelled them, or is None if they had none.
    """

    trained: tuple[str, ...] | None

    def resolve(self, key: Any, user: str = "cost") -> Any:
        if self.names is not None and isinstance(key, str):
            key = key if key in self.names else key.replace(" ", "_")
        elif self.names is not None and str(key) in self.names:
            key = str(key)
        return super().resolve(key, user)

    def for_source(self, X: Any) -> Any:
        if self.trained is None or (type(X) is np.ndarray and X.dtype.names is None):
            return X
        rows = Picker(X)
        positions = self._positions(rows)
        return X if positions is None else rows.select(positions)

    def picker(self, X: Any) -> Picker:
        """A position in a cost is that of training, wherever a frame has the column."""
        rows = super().picker(X)
        if self.trained is None or (positions := self._positions(rows)) is None:
            return rows
        keys = dict(enumerate(positions)) | dict(zip(self.trained, positions, strict=True))
        keys |= {int(name): keys[name] for name in self.trained if name.isdecimal()}
        own = set(rows.own_names or ())
        return rows.with_keys({key: j for key, j in keys.items() if key not in own})

    def _positions(self, rows: Picker) -> list[int] | None:
        """Where the rows have the columns of training, or None if they go by position."""
        assert self.trained is not None
        if rows.own_names is None:
            return None
        places = find_trained(self.trained, rows.own_names)
        found = [j for j in places if j is not None]
        if len(found) == len(places):
            return found
        if are_positions(self.trained) and not found:
            return None
        lacking = [name for name, j in zip(self.trained, places, strict=True) if j is None]
        raise ValueError(f"X lacks the columns {show_all(lacking)} of the model's training")


class VoteScoring(Scoring):
    """Of a forest, whose kernel gives its shares of votes. A logarithm would lose their ties."""

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.formula, as_probabilities=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class ImportedSource(FormulaSource):
    """A formula that takes the rows which its library took.

    Attributes:
        trained: The names of the columns as the library spelled them, or None.
        reads_codes: Whether the library takes a number in a column of categories for a code.
        warns_of_unseen: Whether the library has no sound answer for an unseen category.
        absent_is_missing: Whether a cell that a sparse matrix leaves out is missing, and not 0.
    """

    trained: tuple[str, ...] | None
    reads_codes: bool
    warns_of_unseen: bool
    absent_is_missing: bool

    @cached_property
    def _by_value(self) -> list[int]:
        """The columns of categories that are matched by value."""
        return [j for j, axis in enumerate(self.scoring.axes) if axis.kind == "categorical"]

    @cached_property
    def _has_numbered_categories(self) -> bool:
        """Whether a number in an array could be a category to us, and a code to the library."""
        axes = self.scoring.axes
        return self.reads_codes and any(axes[j].points.dtype != object for j in self._by_value)

    def read(self, X: Any, inputs: Inputs) -> SourceRows:
        table = self.read_table(inputs.for_source(X))
        if self.warns_of_unseen:
            self.scoring.warn_of_unseen(table, self._by_value)
            return self.scoring.read(table)
        if not self._by_value:
            return self.scoring.read(table)
        with collecting([]):
            return self.scoring.read(table)

    def numbers(self, table: Table) -> Floats:
        if self.warns_of_unseen:
            return self.scoring.numbers(table)
        with collecting([]):
            return self.scoring.numbers(table)

    def read_table(self, X: Any) -> Table:
        assert self.schema is not None
        table = read_table(X, "X", sparse=True)
        self.schema.check_names(None, table.n_columns, self.owner)
        if self._has_numbered_categories and not (is_frame(X) or isinstance(X, Table)):
            self._check_is_not_codes(table)
        table = self._made_dense(table) if table.is_sparse else self._in_trained_order(table)
        if not table.is_dense_matrix:
            columns = [self._checked_column(table, j) for j in range(table.n_columns)]
            table = Table(columns, table.names)
        self.schema.check(table, self.owner)
        return table

    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        is_linear = isinstance(self.scoring.formula.terms[0], Linear)
        if is_linear and (cell := given.table.first_cell(np.isnan, fault.row)):
            raise given.table.cell_error(*cell, "the imported model does not take missing cells")
        return super().recover(given, fault)

    def warn_of_unseen(self, given: SourceRows, columns: list[int]) -> None:
        """`read` has given any warning already."""

    def array_scorer(self) -> tuple[Scorer, list[int]] | None:
        return None if self._has_numbered_categories else super().array_scorer()

    def shifted(self, factors: Floats) -> FormulaSource:
        if not isinstance(self.scoring, VoteScoring):
            return super().shifted(factors)
        in_logs = Scoring(self.scoring.formula, self.scoring.axes)
        return replace(self, scoring=in_logs, log_priors=np.zeros(len(factors))).shifted(factors)

    def _check_is_not_codes(self, table: Table) -> None:
        if table.names is None and (table.is_dense_matrix or table.is_sparse):
            raise ValueError(
                "the model was trained on categorical columns, so the numbers in this X could be "
                "their values or their codes. Pass X as a data frame"
            )

    def _made_dense(self, table: Table) -> Table:
        """Only the columns that the formula reads take memory."""
        term, matrix = self.scoring.formula.terms[0], table.data.tocsc(copy=True)
        matrix.sum_duplicates()
        absent = np.nan if self.absent_is_missing else 0.0
        used = list(range(table.n_columns))
        if isinstance(term, Trees) and not term.refuses_missing:
            used = np.unique(term.columns).tolist()
        columns = [Column(np.broadcast_to(0.0, table.n_rows))] * table.n_columns
        for j in used:
            cells, values = slice(*matrix.indptr[j : j + 2]), np.full(table.n_rows, absent)
            values[matrix.indices[cells]] = matrix.data[cells]
            columns[j] = Column(values)
        return Table(columns)

    def _in_trained_order(self, table: Table) -> Table:
        """A policy that was fitted on an array hands a frame on as it comes."""
        trained, names = self.trained, table.names
        if names is None or trained is None or names == trained or are_positions(trained):
            return table
        places = find_trained(trained, names)
        if all(j in (None, i) for i, j in enumerate(places)):
            return table
        order = [j for j in places if j is not None]
        if len(order) < len(places):
            raise ValueError(
                f"X has the columns {show_all(names)}, but the model was trained on "
                + show_all(trained)
            )
        return Table([table.column(j) for j in order], tuple(names[j] for j in order))

    def _checked_column(self, table: Table, j: int) -> Column:
        """Refuses categories that the library would read by their codes, and reads numerals."""
        column, axis = table.column(j), self.scoring.axes[j]
        if column.levels is None or axis.kind == "categorical" or column.is_empty():
            return column
        if axis.kind == "blank":
            return Column(np.broadcast_to(np.nan, table.n_rows))
        if self.reads_codes and column.categorical and column.levels.dtype != bool:
            raise ValueError(
                f"{table.place(j)} of X holds categories, but the model knows only numbers or "
                "codes there. Give that column the numbers that it had in training"
            )
        if column.content == "text":
            try:
                return Column(column.numbers())
            except ValueError:  # the schema words this error
                pass
        return column
