"""A formula's terms as a program's operations, and from their scores to posteriors."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from .._formula import (
    Coding,
    Counts,
    Diagonal,
    Linear,
    Lookup,
    Quadratic,
    Questions,
    Rates,
    Term,
    Trees,
)
from .._inputs.categories import ColumnReader
from .._inputs.sizes import check_table_size
from .._kernels.baseline import FAR_SCORE, LARGEST_COUNT, TIE_GAP, Fault
from .._kernels.types import Array, Floats
from .._models.columns.counted import Blank
from .._rules.formula_source import FormulaSource
from ..reference import _with_margins
from .needed_edges import with_needed_edges
from .program import Block, Code, Program
from .trees import linked, tree_sums


def score_gaps(program: Program, source: FormulaSource) -> Block:
    """Each class's score, with its prior, less the best one. A tie with the best is exactly 0."""
    (n_columns, terms, _), axes = source.scoring.formula, source.scoring.axes
    terms = tuple(with_needed_edges(t) if isinstance(t, Questions) else t for t in terms)
    parts = [part for term in terms for part in _scores(program, term, axes, n_columns)]
    scores = program.combine("add", parts) + source.log_priors
    return gaps_to_best(program, scores, any(isinstance(t, Diagonal | Quadratic) for t in terms))


def gaps_to_best(program: Program, scores: Block, has_squares: bool) -> Block:
    """The scores less the best one. `has_squares` says that they hold squared distances."""
    best = scores.max()
    gaps = scores - best
    program.require(scores < np.inf, Fault.OUT_OF_RANGE)
    program.require(best > -np.inf, Fault.IMPOSSIBLE)
    if not has_squares:
        return (gaps < -TIE_GAP).choose(gaps, 0)
    n_close = (gaps < best * 1e-14 - 40).choose(0, 1).sum()
    program.require((best > FAR_SCORE) | (n_close < 2), Fault.OUT_OF_RANGE)
    return gaps


def posteriors(gaps: Block, keeps_possible: bool) -> Block:
    """Normalise scores. With `keeps_possible`, only -inf gives 0, as an infinite cost needs."""
    odds = gaps.exp()
    if keeps_possible:
        odds = (gaps > -np.inf).choose(odds.at_least(np.finfo(float).tiny), 0)
    return odds / odds.sum()


def forest_shares(program: Program, source: FormulaSource) -> Block:
    """The probabilities of a forest, which come without a logarithm so that its ties stay exact."""
    n_columns, (trees,), _ = source.scoring.formula
    assert isinstance(trees, Trees)
    sums = tree_sums(program, trees, source.scoring.axes, n_columns)
    total = sums.sum()
    program.require((total > 0) & (total < np.inf))
    return sums / total


def finite(program: Program, places: Sequence[int], may_be_missing: bool = False) -> Block:
    """Read these places as numbers, and refuse a row in which one is not finite."""
    x = program.numbers(places)
    program.require(x.is_missing() | (abs(x) < np.inf) if may_be_missing else abs(x) < np.inf)
    return x


def _scores(
    program: Program, term: Term, axes: Sequence[ColumnReader], n_columns: int
) -> Iterator[Block]:
    """Pieces that add up to the term, but for a constant in each row."""
    if (scores := program.own_scores(term)) is not None:
        yield scores
        return
    match term:
        case Lookup(codings, groups):
            codes = [_code(program, coding, axes[coding.column]) for coding in codings]
            for group, cells in zip(groups, lookup_tables(term), strict=True):
                yield program.gather(cells, [codes[c] for c in group])
        case Diagonal(columns, centre, scales, shifts, peaks):
            x = finite(program, columns, may_be_missing=True)
            centred, is_missing, by_class = x - centre, x.is_missing(), []
            for scale, shift, peak in zip(scales.T, shifts.T, peaks.T, strict=True):
                z = centred * scale + shift
                by_class.append(is_missing.choose(0, peak - z * z).sum())
            yield program.join(by_class)
        case Linear(centre, slopes, offsets):
            yield (finite(program, range(n_columns)) - centre) @ slopes + offsets
        case Quadratic(centre, roots, shifts, peaks):
            centred = finite(program, range(n_columns)) - centre
            whitened = (centred @ root + shift for root, shift in zip(roots, shifts, strict=True))
            yield peaks - program.join([(z * z).sum() for z in whitened])
        case Counts(log_rates):
            x = program.numbers(range(n_columns))
            program.require_within(x, 0, np.nextafter(np.finfo(float).max, 0))
            yield from _products(x, log_rates)
        case Rates(columns):
            (slopes, gaps, _), x = term.against_greatest(), program.numbers(columns)
            is_present, x = x.is_missing().choose(0, 1), x.is_missing().choose(0, x)
            program.require_within(x, 0, LARGEST_COUNT)
            rounded = x + 2.0**52 - 2.0**52
            program.require(abs(rounded - x) < np.finfo(float).tiny)
            yield from _products(x, slopes)
            yield is_present @ gaps
        case Questions(codings, readings, questions, _, tables):
            codes = [_code(program, coding, axes[coding.column]) for coding in codings]
            read = [program.gather(1.0 * by_code[:, None], [codes[c]]) for c, by_code in readings]
            yield program.constant(np.zeros(tables.shape[2]))
            for asked, cells in zip(questions, tables, strict=True):
                ranges, flipped = _unwrapped(asked)
                answer = program.answer([read[r] for r in asked[:, 0]], ranges)
                yield program.gather(relative(cells[np.arange(len(cells)) ^ flipped]), [answer])
        case Trees():
            yield linked(term, tree_sums(program, term, axes, n_columns))
        case _:
            raise NotImplementedError(f"a {type(term).__name__} term has no translation")


def _unwrapped(questions: Array) -> tuple[Array, int]:
    """The least and greatest byte of each range. One that wraps round is asked the other way."""
    lows, highs = questions[:, 1], questions[:, 1] + questions[:, 2]
    wraps = highs > 255
    ranges = np.where(wraps, [highs - 255, lows - 1], [lows, highs])
    return ranges.T, int(wraps @ 2 ** np.arange(len(wraps)))


def _products(counts: Block, log_rates: Floats) -> Iterator[Block]:
    is_never = np.isinf(log_rates)
    yield counts @ np.where(is_never, 0, log_rates)
    if is_never.any():
        yield (counts @ is_never.astype(float) > 0).choose(-np.inf, 0)


def _code(program: Program, coding: Coding, axis: ColumnReader) -> Code:
    # A blank column is of no known type, and matching it with no points leaves it unread.
    if isinstance(axis, Blank) or axis.positions is not None:
        return program.match(coding.column, axis.points, coding.has_unseen_code)
    if coding.is_categorical:
        finite(program, [coding.column], may_be_missing=True)
        return program.match(coding.column, coding.points, coding.has_unseen_code)
    return program.search(program.numbers([coding.column]), coding.points)


def lookup_tables(term: Lookup) -> list[Floats]:
    """The table of each group, with a place for a missing value on each axis."""
    return [relative(_margined(table) if term.is_joint else table) for table in term.tables()]


def _margined(table: Floats) -> Floats:
    size = table.shape[-1] * math.prod(n + 1 for n in table.shape[:-1])
    check_table_size(size, "An exported joint table has a place for a missing value on each axis")
    return _with_margins(table)


def relative(cells: Floats) -> Floats:
    """Subtract the cells of the first class, which then needs no table."""
    return cells - cells[..., :1] if np.isfinite(cells).all() else cells
