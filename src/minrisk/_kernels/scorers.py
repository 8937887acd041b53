"""From a formula to the kernel that scores it. Any terms add up, and common sums are fused."""

from typing import Any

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
from . import isa
from .baseline import Scorer
from .trees import lay_out


def scorer_of(
    formula: Formula,
    is_sparse: bool = False,
    is_relative: bool = False,
    as_probabilities: bool = False,
) -> Scorer:
    """The kernel that scores this formula.

    Args:
        formula: Its terms add up.
        is_sparse: Whether the rows will come as a sparse matrix.
        is_relative: Whether the scores may be off by a constant in each row, as posteriors allow.
        as_probabilities: For a forest alone: give its shares of the votes, and not their logs,
            which would round exact ties apart.
    """
    if as_probabilities:
        return _forest_scorer(formula)
    loops, n_columns = isa.loops, formula.n_columns
    lookups, diagonals, rates, questions = [], [], [], []
    parts: list[Scorer] = []
    for term in formula.terms:
        match term:
            case Lookup(codings, groups, cells, is_joint=True):
                encoder = loops.Encoder(codings, n_columns)
                parts.append(loops.LookupScorer(encoder, groups, cells, True))
            case Lookup():
                lookups.append(term)
            case Diagonal():
                diagonals.append(term)
            case Rates():
                rates.append(term)
            case Questions():
                questions.append(term)
            case Trees():
                parts.append(loops.TreeScorer(lay_out(term, n_columns), n_columns))
            case Linear():
                parts.append(loops.LinearScorer(*term))
            case Quadratic():
                parts.append(loops.QuadraticScorer(*term))
            case Counts(log_rates):
                counter = loops.SparseCountScorer if is_sparse else loops.DenseCountScorer
                parts.append(counter(log_rates))
            case Computed(_, n_classes) if len(formula.terms) == 1:
                parts.append(loops.GivenScores(n_classes, True))  # its rows are the function's
            case _:
                raise TypeError(f"no kernel scores a {type(term).__name__} in this formula")
    # The plain tables ride along with the first scorer that has room for them.
    for term in questions:
        parts.append(_question_scorer(n_columns, lookups, term))
        lookups = []
    if _may_fuse(lookups, diagonals, rates):
        parts.append(_fused_scorer(n_columns, lookups, diagonals, rates, is_relative))
    else:
        parts += [_fused_scorer(n_columns, lookups, [], [], is_relative)] if lookups else []
        parts += [_fused_scorer(n_columns, [], [term], [], is_relative) for term in diagonals]
        parts += [_fused_scorer(n_columns, [], [], [term], is_relative) for term in rates]
    return parts[0] if len(parts) == 1 else loops.SumScorer(parts)


def _forest_scorer(formula: Formula) -> Scorer:
    match formula.terms:
        case [Trees(link="probabilities") as term]:
            return isa.loops.TreeScorer(lay_out(term, formula.n_columns), formula.n_columns, True)
    raise TypeError("only a formula that is one forest gives probabilities")


def _may_fuse(lookups: list[Lookup], diagonals: list[Diagonal], rates: list[Rates]) -> bool:
    """Whether one kernel can score all these terms.

    It changes columns in place, so no two of the terms may read the same one.
    """
    changed = [j for term in diagonals for j in term.columns]
    changed += [j for term in rates for j in term.columns]
    looked_up = {coding.column for term in lookups for coding in term.codings}
    is_apart = len(set(changed)) == len(changed) and looked_up.isdisjoint(changed)
    return bool(lookups or diagonals or rates) and is_apart and len(rates) <= 1


def _fused_scorer(
    n_columns: int,
    lookups: list[Lookup],
    diagonals: list[Diagonal],
    rates: list[Rates],
    is_relative: bool,
) -> Scorer:
    """One kernel for tables, Gaussian columns and at most one term of Poisson columns."""
    loops = isa.loops
    if not (diagonals or rates):
        codings, groups, cells, _ = _joined(lookups)
        encoder = loops.Encoder(codings, n_columns)
        if is_relative and cells.shape[1] == 2 and np.isfinite(cells).all():
            return loops.OddsScorer(encoder, groups, cells[:, 1] - cells[:, 0])
        return loops.LookupScorer(encoder, groups, cells)
    nothing = (diagonals[0].peaks if diagonals else rates[0].rates)[:0]
    lookup = _joined(lookups or [Lookup([], [], nothing)])
    diagonals = diagonals or [Diagonal([], np.empty(0), nothing, nothing, nothing)]
    others: tuple[Any, ...] = (
        loops.Encoder(lookup.codings, n_columns),
        lookup.groups,
        lookup.cells,
        *map(np.concatenate, zip(*diagonals, strict=True)),
    )
    if not rates:
        return loops.DiagonalScorer(*others)
    slopes, gaps, tops = rates[0].against_greatest()
    return loops.RateScorer(rates[0].columns, slopes, gaps, None if is_relative else tops, *others)


def _question_scorer(n_columns: int, lookups: list[Lookup], term: Questions) -> Scorer:
    lookup = _joined([Lookup(term.codings, [], np.empty((0, term.cells.shape[2]))), *lookups])
    encoder = isa.loops.Encoder(lookup.codings, n_columns)
    return isa.loops.QuestionScorer(
        encoder, lookup.groups, lookup.cells, term.readings, term.questions, term.cells
    )


def _joined(lookups: list[Lookup]) -> Lookup:
    """The tables of all these terms as one term."""
    if len(lookups) == 1:
        return lookups[0]
    whole = Lookup([], [], np.vstack([lookup.cells for lookup in lookups]))
    for codings, groups, _, _ in lookups:
        whole.groups.extend(tuple(len(whole.codings) + c for c in group) for group in groups)
        whole.codings.extend(codings)
    return whole
