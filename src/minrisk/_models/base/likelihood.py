"""A formula, with what it takes to feed it a table and to word its faults."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._costs.table import CostTable
from ..._formula import (
    Computed,
    Counts,
    Diagonal,
    Formula,
    Linear,
    Lookup,
    Quadratic,
    Questions,
    Rates,
)
from ..._inputs.categories import kernel_input, warn_of_unseen
from ..._inputs.errors import (
    count_error,
    first_infinity,
    incomplete_error,
    infinity_error,
    poisson_error,
)
from ..._inputs.messages import one_warning
from ..._inputs.table import Table
from ..._kernels import isa, prediction
from ..._kernels.baseline import Fault, Scorer, Source
from ..._kernels.scorers import scorer_of
from ..._kernels.types import Array, Dense, Floats, KernelFault
from ..columns.family import Axis
from ..columns.line import Line
from ..gaussians.densities import Gaussians

COMPUTED_ROWS = 2**15
WHY_IMPOSSIBLE = {
    Lookup: "with alpha=0 each class rules out one of its values",
    Counts: "with alpha=0 each class rules out one of its columns",
    Rates: "with alpha=0 each class has a rate of 0 for one of its counts",
    Computed: "no distribution of a class with a prior above 0 can give it",
    **dict.fromkeys(
        [Diagonal, Linear, Quadratic, Questions], "it is too far from the training data for float64"
    ),
}


@dataclass(frozen=True, eq=False)
class Likelihood:
    """What a model makes of its statistics. The functions come with the model's abilities."""

    formula: Formula
    axes: list[Axis]  # one for each column, or none if they are plain counts
    # For each column, a code or a value for rows of the given classes.
    draw: Callable[[Array, np.random.Generator], list[Array]] | None = None
    # P(outcome | class) for a column that these rows lack: (K, outcomes), or that for each row.
    outcomes: Callable[[int, Floats], Floats] | None = None
    gaussians: Callable[[], Gaussians] | None = None  # if the classes are that in every column
    line: Callable[[], Line | None] = lambda: None  # if there is one column, without cells
    holed: Callable[[], Quadratic] | None = None  # from which missing cells are integrated out

    @cached_property
    def scorer(self) -> Scorer:
        return scorer_of(self.formula, is_relative=True)

    @cached_property
    def _density_scorer(self) -> Scorer:
        may_differ = self.scorer.n_classes == 2 or self._counted
        return scorer_of(self.formula) if may_differ else self.scorer

    @cached_property
    def _sparse_scorer(self) -> Scorer:
        return scorer_of(self.formula, is_sparse=True)

    @cached_property
    def _shared(self) -> Likelihood | None:
        n_columns, _, term = self.formula
        if term is None:
            return None
        return Likelihood(
            Formula(n_columns, (term,)), self.axes, holed=self.holed and self._centred
        )

    def _centred(self) -> Quadratic:
        assert self.holed is not None
        centre, roots, shifts, peaks = self.holed()
        return Quadratic(centre, roots, np.zeros_like(shifts[:1]), peaks[:1])

    @cached_property
    def _holed_scorer(self) -> Scorer:
        assert self.holed is not None
        return isa.loops.HoledScorer(self.scorer, self.formula.shared is not None, *self.holed())

    @cached_property
    def _computed(self) -> Computed | None:
        return next((term for term in self.formula.terms if isinstance(term, Computed)), None)

    @cached_property
    def _counted(self) -> list[int]:
        return [j for term in self.formula.terms if isinstance(term, Rates) for j in term.columns]

    @cached_property
    def _finite_columns(self) -> list[int]:
        """The columns that refuse an infinity. In a binned one, it falls in an outer bin."""
        columns: list[int] = []
        for term in self.formula.terms:
            if isinstance(term, Lookup | Questions):
                columns += [coding.column for coding in term.codings if coding.is_categorical]
            elif isinstance(term, Diagonal | Rates):
                columns += term.columns
            else:
                return list(range(self.formula.n_columns))
        return columns

    @cached_property
    def _unseen_apart(self) -> set[int]:
        """The columns in which an unseen category is not a missing cell."""
        terms = [term for term in self.formula.terms if isinstance(term, Questions)]
        return {c.column for term in terms for c in term.codings if c.has_unseen_code}

    def check_is_plain(self, verb: str) -> None:
        """Raise unless the arrays of the formula say all that there is to say."""
        if self._computed is not None:
            raise TypeError(f"KnownBayes cannot be {verb}, since it calls SciPy; it can be pickled")
        if self.holed is not None:
            raise ValueError(
                f'a model with missing="ignore" cannot be {verb}. For rows that are complete, call '
                'set_params(missing="raise") first'
            )

    @cached_property
    def joint_size(self) -> int:
        """The numbers in a joint table, or 0 if there is none."""
        return sum(t.cells.size for t in self.formula.terms if isinstance(t, Lookup) and t.is_joint)

    @cached_property
    def _reads_numbers(self) -> bool:
        return all(axis.positions is None for axis in self.axes)

    def predict(
        self,
        table: Table,
        log_priors: Floats,
        output: int,
        costs: CostTable | None = None,
        out: Array | None = None,
    ) -> Array:
        if self._computed is not None:
            scores = self._compute(table, self._computed)
            return self._run(table, scores, log_priors, output, costs, out)
        if table.is_dense_matrix and self._reads_numbers:
            return self._run(table, isa.loops.Rows(table.data), log_priors, output, costs, out)
        with one_warning():
            rows = isa.loops.Rows(self._kernel_input(table)) if self.axes else table.source()
            return self._run(table, rows, log_priors, output, costs, out)

    def _kernel_input(self, table: Table) -> Dense:
        return kernel_input(table, dict(enumerate(self.axes)), self._unseen_apart)

    def _compute(self, table: Table, term: Computed) -> Source:
        rows, scores = self.numbers(table), np.empty((table.n_rows, term.n_classes))
        for start in range(0, len(rows), COMPUTED_ROWS):
            part = slice(start, start + COMPUTED_ROWS)
            scores[part] = term.function(rows[part])
        return isa.loops.Rows(scores)

    def _run(
        self,
        table: Table,
        rows: Source,
        log_priors: Floats,
        output: int,
        costs: CostTable | None,
        out: Array | None,
        has_holes: bool = False,
    ) -> Array:
        if has_holes:
            scorer = self._holed_scorer
        elif not table.is_dense_matrix and table.is_sparse:
            scorer = self._sparse_scorer
        else:
            scorer = self._density_scorer if output == prediction.LOG_JOINT else self.scorer
        kernel = None if costs is None else costs.kernel
        actions = costs.actions if costs is not None and output == prediction.DECISIONS else None
        # Summing cells out can take the whole table, and Ctrl-C must still get through.
        is_slow = self.joint_size > 2**14 and table.first_cell(np.isnan)
        effort = 10 * self.joint_size if is_slow else 0
        try:
            result, unseen = prediction.predict(
                scorer, rows, log_priors, output, kernel, actions, out, effort
            )
        except KernelFault as fault:
            if fault.fault == Fault.BAD_CELL and self.holed is not None and not has_holes:
                return self._run(table, rows, log_priors, output, costs, out, has_holes=True)
            raise (costs and costs.error(fault)) or self._error(table, fault) from None
        if unseen:
            warn_of_unseen(table, self.axes, unseen)
        if output == prediction.LOG_JOINT and self._shared is not None:
            result += self._shared.predict(table, np.zeros(1), output)
        return result

    def densities(self, rows: Floats) -> Floats:
        """P(x|y) for rows that `numbers` has read, of a formula that is one term."""
        scorer, source = self._density_scorer, isa.loops.Rows(rows)
        logs, _ = prediction.predict(
            scorer, source, np.zeros(scorer.n_classes), prediction.LOG_JOINT
        )
        return np.exp(logs)

    def numbers(self, table: Table) -> Floats:
        """The rows as the formula reads them, with the errors and the warning of a prediction."""
        if first_infinity(table, 0, self._finite_columns):
            raise infinity_error(table, 0, self._finite_columns)
        if self._counted and (error := poisson_error(table, self._counted)):
            raise error
        with one_warning():
            data = self._kernel_input(table)
            matched = [j for j, axis in enumerate(self.axes) if axis.coding(j).is_categorical]
            warn_of_unseen(table, self.axes, matched)
        rows = np.array(data, np.float64).T if isinstance(data, list) else data
        return np.asarray(rows, np.float64)

    def _error(self, table: Table, fault: KernelFault) -> ValueError:
        kinds, row = list(dict.fromkeys(map(type, self.formula.terms))), fault.row
        if fault.fault == Fault.IMPOSSIBLE:
            why = ", or ".join(WHY_IMPOSSIBLE[kind] for kind in kinds)
            return ValueError(f"row {row} of X is impossible under every class: {why}")
        if fault.fault == Fault.OUT_OF_RANGE and self._computed is not None:
            return self._computed_error(table, row, self._computed)
        if fault.fault == Fault.OUT_OF_RANGE:
            return ValueError(
                f"row {row} of X is too far from the training data for float64 to tell the "
                "classes apart"
            )
        if Counts in kinds:
            return count_error(table, row)
        if self._counted and (error := poisson_error(table, self._counted, row)):
            return error
        needs_every_cell = (Linear in kinds or Quadratic in kinds) and self.holed is None
        if needs_every_cell and (error := incomplete_error(table, row)):
            return error
        return infinity_error(table, row, self._finite_columns)

    def _computed_error(self, table: Table, row: int, term: Computed) -> ValueError:
        values = self.numbers(table.take(slice(row, row + 1)))
        if (term.function(values) < np.inf).all():
            cause = "is too far from every class for float64 to tell them apart"
        elif np.isnan(values).any():
            cause = "has a missing cell, which a multivariate distribution cannot take"
        else:
            cause = "has a density that is infinite or NaN under one of the distributions"
        return ValueError(f"row {row} of X {cause}")
