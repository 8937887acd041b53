"""Answer many rows of small integers, such as pixels, by working out each cell of a table once."""

import numpy as np

from .._formula import Lookup
from .._kernels import isa, prediction
from .._kernels.prediction import DECISIONS
from .._kernels.threads import map_rows
from .._kernels.types import Array, KernelFault
from .formula_source import FormulaSource
from .rule import Rule
from .sources import SourceRows

ROWS_PER_CELL = 4  # from which the table repays its making


def answer_by_cell(rule: Rule, given: SourceRows, output: int, positions: bool) -> Array | None:
    """What the general path gives for these rows, or None if they are for that path.

    It serves a formula of one joint table, under costs that are the same for every row.
    """
    source, rows = rule.source, given.rows
    if not isinstance(source, FormulaSource) or len(source.scoring.formula.terms) != 1:
        return None
    term = source.scoring.formula.terms[0]
    if not (isinstance(term, Lookup) and term.is_joint and isinstance(rows, isa.loops.Rows)):
        return None
    if rows.n_rows < ROWS_PER_CELL * len(term.cells) or rule.costs.vectors or rule.charges:
        return None
    encoder = isa.loops.Encoder(term.codings, rows.n_columns)
    cells = isa.loops.CellLayout(encoder, term.groups, 1, True)
    if not isa.loops.ValuePlaces.suits(cells, rows):
        return None
    try:
        answers = _answer_cells(rule, term, output, positions)
    except KernelFault:  # some cell has no answer, which is an error only if a row falls in it
        return None
    items = np.arange(len(answers)) if answers.dtype.hasobject else answers
    out = np.empty((rows.n_rows, *items.shape[1:]), items.dtype)
    job = isa.loops.CellAnswers(isa.loops.ValuePlaces(cells, rows), items, out)
    if map_rows(job.run, rows.n_rows, len(term.codings) + 1 + items[0].nbytes / 8) is not None:
        return None
    return out if items is answers else answers.take(out)


def _answer_cells(rule: Rule, term: Lookup, output: int, positions: bool) -> Array:
    """Only decisions are kept for the next call, since other answers are as large as the table."""
    if output != DECISIONS:
        return _run_on_cells(rule, term, output, None)
    if positions not in rule.cell_decisions:
        labels = np.arange(len(rule.actions)) if positions else rule.actions
        rule.cell_decisions[positions] = _run_on_cells(rule, term, output, labels)
    return rule.cell_decisions[positions]


def _run_on_cells(rule: Rule, term: Lookup, output: int, actions: Array | None) -> Array:
    scorer = isa.loops.GivenScores(len(rule.classes))
    scores = isa.loops.Rows(term.cells[:-1])  # the last cell is for rows with a missing value
    return prediction.run_pipeline(scorer, scores, rule.pipeline, None, output, actions)[0]
