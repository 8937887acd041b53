"""What a model makes of its statistics: a formula, and the functions that its abilities need."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..._costs.table import CostTable
from ..._inputs.table import Table
from ..._kernels import isa, prediction
from ..._kernels.types import Array, Floats
from ..._rules.formula_source import FormulaSource
from ..._rules.inputs import Inputs
from ..._rules.rule import Rule
from ..._rules.run import run
from ..._rules.scoring import Scoring
from ..columns.family import Axis
from ..columns.line import Line
from ..gaussians.densities import Gaussians


@dataclass(frozen=True, eq=False)
class Likelihood(Scoring):
    """P(x|y): a formula with its kernels, and the functions behind the model's abilities.

    A function is None if the model lacks that ability.
    """

    axes: list[Axis]
    # For each column, a code or a value for rows of the given classes.
    draw: Callable[[Array, np.random.Generator], list[Array]] | None = None
    # P(outcome | class) for a column that these rows lack: (K, outcomes), or that for each row.
    outcomes: Callable[[int, Floats], Floats] | None = None
    gaussians: Callable[[], Gaussians] | None = None  # if the classes are that in every column
    line: Callable[[], Line | None] = lambda: None  # if there is one column, without cells

    def posteriors(self, table: Table, log_priors: Floats) -> Floats:
        """P(y|x) for a table that is not checked against the columns of training."""
        numbered = np.arange(len(log_priors))
        source = FormulaSource(numbered, self, log_priors)
        return run(Rule(Inputs(), source, CostTable(numbered, numbered)), table, prediction.PROBA)

    def densities(self, rows: Floats) -> Floats:
        """P(x|y) for rows that `numbers` has read, of a formula that is one term."""
        scorer, source = self.density_scorer, isa.loops.Rows(rows)
        logs, _ = prediction.predict(
            scorer, source, np.zeros(scorer.n_classes), prediction.LOG_JOINT
        )
        return np.exp(logs)
