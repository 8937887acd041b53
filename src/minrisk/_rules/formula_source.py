"""A formula with its priors, as the source of a rule."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._decision.priors import log_of
from .._inputs.messages import collecting
from .._inputs.schema import Schema
from .._inputs.table import Table, read_table
from .._kernels.baseline import Scorer
from .._kernels.types import Array, Floats, KernelFault
from .inputs import Inputs
from .scoring import Scoring
from .sources import Source, SourceRows


@dataclass(frozen=True, eq=False)
class FormulaSource(Source):
    """New rows must match `schema`, if there is one. `owner` names the model in errors."""

    classes: Array
    scoring: Scoring
    log_priors: Floats = None  # type: ignore[assignment]
    schema: Schema | None = None
    owner: str = "the model"

    def read_table(self, X: Any) -> Table:
        table = read_table(X, "X", self.scoring.takes_sparse)
        if self.schema is not None:
            self.schema.check(table, self.owner)
        return table

    def read(self, X: Any, inputs: Inputs) -> SourceRows:
        return self.scoring.read(self.read_table(inputs.for_source(X)))

    def read_leniently(self, X: Any, inputs: Inputs) -> SourceRows:
        if not self.scoring.checks_as_it_reads:
            return self.read(X, inputs)
        table = self.read_table(inputs.for_source(X))
        return self.set_aside(table, self.refuses(table))

    def rows_of(self, table: Table) -> SourceRows:
        with collecting([]):  # `read` has warned of what these rows hold
            return self.scoring.read(table)

    def refuses(self, table: Table) -> Array:
        return self.scoring.refuses(table)

    def numbers(self, table: Table) -> Floats:
        """The rows as the formula reads them, with the errors and the warning of a prediction."""
        return self.scoring.numbers(table)

    def recover(self, given: SourceRows, fault: KernelFault) -> SourceRows:
        return self.scoring.recover(given, fault)

    def warn_of_unseen(self, given: SourceRows, columns: list[int]) -> None:
        self.scoring.warn_of_unseen(given.table, columns)

    def check_is_plain(self, verb: str) -> None:
        self.scoring.check_is_plain(verb)

    def array_scorer(self) -> tuple[Scorer, list[int]] | None:
        if self.schema is None or not (self.schema.takes_numbers and self.scoring.reads_arrays):
            return None
        return self.scoring.scorer, list(range(self.scoring.formula.n_columns))

    def shifted(self, factors: Floats) -> FormulaSource:
        """With its priors multiplied by `factors`."""
        log_priors = self.log_priors + log_of(factors)
        if not np.isfinite(log_priors).any():
            raise ValueError("priors are 0 for every class that the source can give")
        return replace(self, log_priors=log_priors - np.logaddexp.reduce(log_priors))
