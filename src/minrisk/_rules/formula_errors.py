"""Say why a formula's kernel stopped at a row."""

import numpy as np

from .._formula import (
    Computed,
    Counts,
    Diagonal,
    Formula,
    Linear,
    Lookup,
    Quadratic,
    Questions,
    Rates,
    Trees,
)
from .._inputs.errors import (
    count_error,
    first_infinity,
    incomplete_error,
    infinity_error,
    poisson_error,
)
from .._inputs.table import Table
from .._kernels.baseline import LARGEST_COUNT, Fault
from .._kernels.types import Array, Floats, KernelFault

TOO_FAR = "it is too far from the training data for float64"
WHY_IMPOSSIBLE = {
    Lookup: "with alpha=0 each class rules out one of its values",
    Counts: "with alpha=0 each class rules out one of its columns",
    Rates: "with alpha=0 each class has a rate of 0 for one of its counts",
    Trees: "the trees give no probability to any class with a prior above 0",
    Computed: "no distribution of a class with a prior above 0 can give it",
}


def counted_columns(formula: Formula) -> list[int]:
    """The Poisson columns, which hold whole numbers."""
    return [j for term in formula.terms if isinstance(term, Rates) for j in term.columns]


def _finite_columns(formula: Formula) -> list[int]:
    """The columns that refuse an infinity. In a binned one, it falls in an outer bin."""
    columns: list[int] = []
    for term in formula.terms:
        if isinstance(term, Lookup | Questions):
            columns += [coding.column for coding in term.codings if coding.is_categorical]
        elif isinstance(term, Diagonal | Rates):
            columns += term.columns
        elif not isinstance(term, Trees):
            return list(range(formula.n_columns))
    return columns


def _refuses_missing(formula: Formula) -> bool:
    return any(isinstance(term, Trees) and term.refuses_missing for term in formula.terms)


def _missing_error(table: Table, start: int = 0) -> ValueError | None:
    cell = table.first_cell(np.isnan, start)
    if cell is None:
        return None
    return table.cell_error(*cell, "the imported model does not take missing cells")


def check_cells(formula: Formula, table: Table) -> None:
    """Refuse the infinities, counts and missing cells that the kernel would."""
    finite, counted = _finite_columns(formula), counted_columns(formula)
    if first_infinity(table, 0, finite):
        raise infinity_error(table, 0, finite)
    if counted and (error := poisson_error(table, counted)):
        raise error
    if _refuses_missing(formula) and (error := _missing_error(table)):
        raise error


def rows_with_bad_cells(formula: Formula, table: Table, allows_missing: bool) -> Array:
    """Whether each row has a cell that the kernel would refuse."""
    kinds, columns = set(map(type, formula.terms)), np.arange(formula.n_columns)
    if Counts in kinds:
        return table.rows_with(lambda x: ~((x >= 0) & (x < np.inf)))
    needs_every_cell = bool(kinds & {Linear, Quadratic}) and not allows_missing
    refuses_missing = needs_every_cell or _refuses_missing(formula)
    is_finite = np.isin(columns, _finite_columns(formula))
    is_counted = np.isin(columns, counted_columns(formula))

    def are_bad(x: Floats) -> Array:
        is_bad = np.isinf(x) & is_finite
        if refuses_missing:
            is_bad |= np.isnan(x)
        if is_counted.any():
            is_bad |= ((x < 0) | (x > np.floor(x)) | (x > LARGEST_COUNT)) & is_counted
        return np.asarray(is_bad)

    return table.rows_with(are_bad)


def fault_error(
    formula: Formula, table: Table, fault: KernelFault, allows_missing: bool
) -> ValueError:
    """The error for a fault of the kernel on this table."""
    kinds, row = list(dict.fromkeys(map(type, formula.terms))), fault.row
    if fault.fault == Fault.IMPOSSIBLE:
        why = ", or ".join(WHY_IMPOSSIBLE.get(kind, TOO_FAR) for kind in kinds)
        return ValueError(f"row {row} of X is impossible under every class: {why}")
    if fault.fault == Fault.OUT_OF_RANGE:
        return ValueError(
            f"row {row} of X is too far from the training data for float64 to tell the classes "
            "apart"
        )
    if _refuses_missing(formula) and (error := _missing_error(table, row)):
        return error
    if kinds == [Trees]:
        return ValueError(f"the trees give no probabilities for row {row} of X, or one soon after")
    if Counts in kinds:
        return count_error(table, row)
    if (counted := counted_columns(formula)) and (error := poisson_error(table, counted, row)):
        return error
    needs_every_cell = (Linear in kinds or Quadratic in kinds) and not allows_missing
    if needs_every_cell and (error := incomplete_error(table, row)):
        return error
    return infinity_error(table, row, _finite_columns(formula))


def computed_error(term: Computed, values: Floats, row: int) -> ValueError:
    """The error for the one row `values`, whose scores under known distributions are unusable."""
    if (term.function(values) < np.inf).all():
        cause = "is too far from every class for float64 to tell them apart"
    elif np.isnan(values).any():
        cause = "has a missing cell, which a multivariate distribution cannot take"
    else:
        cause = "has a density that is infinite or NaN under one of the distributions"
    return ValueError(f"row {row} of X {cause}")
