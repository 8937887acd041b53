"""Average a column out where its value is unknown: a new category, or a hole where none was.

Such a value has the byte `UNKNOWN`. Each table answers its questions as for one training value of
the column, and the tables' values are spread evenly over the column, so their sum is near the mean
evidence. The mean probability is not that of the mean evidence, so a shift for each column makes up
the difference. All of this is settled in fitting: the result is ordinary tables of questions.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._formula import Coding, Formula, Questions
from ..._kernels import isa, prediction
from ..._kernels.baseline import TABLE_DEPTH
from ..._kernels.scorers import scorer_of
from ..._kernels.types import Array, Floats
from .booster import N_CELLS
from .readings import UNKNOWN
from .rows import BoostingRows

NEVER = 255  # the byte that no value has
# The multiples of these spread evenly between 0 and 1, and those of any two do so jointly.
STEPS = np.sqrt([2, 3, 13, 7, 19, 29, 43, 31, 53, 57, 71, 21, 58, 73, 91, 22]) % 1
FEWEST_SAMPLED, MOST_SAMPLED, MOST_SCORED = 256, 4096, 2**17  # rows
# The sample is scored once for each column. With two classes, that is as much work as so many
# passes over the training rows.
PASSES = 2
SHIFT_STEPS = 25

ANSWERS = np.arange(N_CELLS)[:, None] >> np.arange(TABLE_DEPTH) & 1  # of each cell

Readings = list[tuple[int, Array]]


class WeightedCodes(NamedTuple):
    """A few rows that stand for the training rows. The weights sum to 1."""

    codes: dict[int, Array]  # by column
    weights: Floats


class Shifts(NamedTuple):
    """Tables of questions, as in `Questions`, that give no evidence while every value is known."""

    questions: Array
    cells: Floats

    @classmethod
    def empty(cls, n_classes: int) -> Shifts:
        return cls(np.empty((0, TABLE_DEPTH, 3), np.int32), np.empty((0, N_CELLS, n_classes)))


def sample_of(rows: BoostingRows, columns: set[int], priors: Floats) -> WeightedCodes:
    """Equally many rows of each class, so that a rare class is well represented."""
    n_scored = min(PASSES * int(rows.weights.sum()), MOST_SCORED) * 2 // max(len(priors), 2)
    size = min(n_scored // max(len(columns), 1), MOST_SAMPLED)
    each = -(-max(size, FEWEST_SAMPLED) // len(priors))
    order = np.argsort(rows.classes.astype(np.uint16), kind="stable")
    totals = np.bincount(rows.classes, rows.weights, len(priors))
    marks = np.cumsum(totals)[:, None] - np.outer(totals, (np.arange(each) + 0.5) / each)
    places = np.cumsum(rows.weights[order]).searchsorted(marks.ravel())
    chosen, copies = np.unique(order.take(places, mode="clip"), return_inverse=True)
    weights = np.bincount(copies, np.repeat(priors / each, each)).astype(np.float64)
    return WeightedCodes({j: rows.codes[j][chosen] for j in columns}, weights)


def with_stand_ins(
    readings: Readings, questions: Array, sample: WeightedCodes
) -> tuple[Readings, Array]:
    """Questions that answer an unknown value as they would their table's stand-in for it.

    No answer for a known value changes. Where a question's range of bytes cannot be stretched to
    `UNKNOWN`, it goes to a copy of its reading, in which unknown values have the stand-in's byte.
    """
    stand_ins = _stand_in_bytes(readings, questions[..., 0], sample)
    asked, lows, spans = np.moveaxis(questions, 2, 0).copy()
    # A range that wraps round is turned into its opposite, which does not hold UNKNOWN.
    is_turned = (lows + spans >= NEVER) & (spans > 0)
    lows, spans = _opposite(lows, spans, is_turned)
    highs = lows + spans
    needs_yes = (lows <= stand_ins) & (stand_ins <= highs)
    known = [by_code[by_code != UNKNOWN] for _, by_code in readings]
    at_top = needs_yes & (highs >= np.array([own.max() for own in known])[asked])
    at_bottom = needs_yes & ~at_top & (lows <= np.array([own.min() for own in known])[asked])
    spans[at_top] = UNKNOWN - lows[at_top]
    lows[at_bottom], spans[at_bottom] = UNKNOWN, highs[at_bottom] + 256 - UNKNOWN

    in_middle = needs_yes & ~at_top & ~at_bottom
    wanted, copies = np.unique((256 * asked + stand_ins)[in_middle], return_inverse=True)
    asked[in_middle] = len(readings) + copies
    added = []
    for r, byte in zip(*np.divmod(wanted, 256), strict=True):
        column, by_code = readings[r]
        added.append((column, np.where(by_code == UNKNOWN, np.uint8(byte), by_code)))
    return readings + added, np.stack([asked, *_opposite(lows, spans, is_turned)], axis=2)


def _opposite(lows: Array, spans: Array, where: Array) -> tuple[Array, Array]:
    return np.where(where, (lows + spans + 1) % 256, lows), np.where(where, 254 - spans, spans)


def _stand_in_bytes(readings: Readings, asked: Array, sample: WeightedCodes) -> Array:
    """For each question, the byte of its table's stand-in; -1 if no value can be unknown."""
    found = np.full(asked.shape, -1)
    n_asked = np.bincount(asked.ravel(), minlength=len(readings))
    for i, (column, own) in enumerate(_readings_by_column(readings).items()):
        codes, is_about = sample.codes[column], np.isin(asked, own)
        order = np.argsort(readings[own[n_asked[own].argmax()]][1][codes], kind="stable")
        turns = np.cumsum(is_about.any(axis=1)) + i // len(STEPS)
        places = np.cumsum(sample.weights[order]).searchsorted(turns * STEPS[i % len(STEPS)] % 1)
        by_table = codes[order.take(places, mode="clip")]
        for r in own:
            tables, depths = np.nonzero(asked == r)
            found[tables, depths] = readings[r][1][by_table[tables]]
    return found


def _readings_by_column(readings: Readings) -> dict[int, list[int]]:
    """The positions of the readings that have the byte `UNKNOWN`, which is then their last."""
    found: dict[int, list[int]] = {}
    for r, (column, by_code) in enumerate(readings):
        if by_code[-1] == UNKNOWN:
            found.setdefault(column, []).append(r)
    return found


def fit_shifts(
    readings: Readings, questions: Array, cells: Floats, sample: WeightedCodes, priors: Floats
) -> Shifts:
    """Tables that keep the sample's mean probabilities when one column is unknown, or all are."""
    n_codes = {column: len(by_code) for column, by_code in readings}
    places = {column: place for place, column in enumerate(n_codes)}
    # The kernel reads codes here, and gives a number beyond the points the last code.
    codings = [Coding(places[j], np.arange(n - 1.0), True) for j, n in n_codes.items()]
    placed = [(places[column], by_code) for column, by_code in readings]
    term = Questions(codings, placed, questions, np.empty(0), cells)
    scorer = scorer_of(Formula(len(codings), (term,)))
    log_priors = np.log(np.maximum(priors, np.finfo(float).tiny))

    def posteriors(codes: Array) -> Floats:
        return prediction.predict(scorer, isa.loops.Rows(codes.T), log_priors, prediction.PROBA)[0]

    codes = np.array([sample.codes[column] for column in places], np.int32)
    proba = posteriors(codes)
    means = np.einsum("n,nk->k", sample.weights, proba)
    asked, shifts, influences = [], [], []
    all_unknown = codes.copy()
    for column, own in _readings_by_column(readings).items():
        place = places[column]
        all_unknown[place] = codes[place] = n_codes[column] - 1
        without = posteriors(codes)
        codes[place] = sample.codes[column]
        asked.append(own[0])
        shifts.append(_shift_to(means, without, sample.weights))
        influences.append(np.einsum("n,nk->", sample.weights, np.abs(without - proba)))
    if not asked:
        return Shifts.empty(len(priors))
    rest = _shift_to(means, posteriors(all_unknown), sample.weights) - np.sum(shifts, axis=0)
    return _shift_tables(np.array(asked), np.array(shifts), np.array(influences), rest)


def _shift_to(means: Floats, proba: Floats, weights: Floats) -> Floats:
    """The evidence, relative to the first class, that gives `proba` these weighted means."""
    by_class, factors = np.ascontiguousarray(proba.T) + 1e-100, np.ones(len(means))
    for _ in range(SHIFT_STEPS):
        totals = np.einsum("kn,k->n", by_class, factors)
        before, factors = (
            factors,
            (means + 1e-100) / np.einsum("kn,n->k", by_class, weights / totals),
        )
        if np.abs(factors / before - 1).max() < 1e-3:
            break
    return np.asarray(np.log(factors) - np.log(factors[0]))


def _shift_tables(asked: Array, shifts: Floats, influences: Floats, rest: Floats) -> Shifts:
    """Each table asks of six readings whether they are unknown, and adds the shifts of those.

    Columns that act together, or agree, make the sum of all shifts miss by `rest`. That is shared
    among the pairs in each table, by the product of their influences.
    """
    order = np.argsort(-influences, kind="stable")
    n_tables = -(-len(order) // TABLE_DEPTH)

    def by_table(values: Array, fill: int = 0) -> Array:
        padded = np.full((n_tables * TABLE_DEPTH, *values.shape[1:]), fill, values.dtype)
        padded[: len(order)] = values[order]
        return padded.reshape(n_tables, TABLE_DEPTH, *values.shape[1:])

    lows = by_table(np.full(len(asked), UNKNOWN), NEVER)
    questions = np.stack([by_table(asked), lows, 0 * lows], axis=2).astype(np.int32)
    cells = np.einsum("cd,tdk->tck", ANSWERS, by_table(shifts))
    weights = ANSWERS * by_table(influences)[:, None]
    pairs = weights.sum(axis=2) ** 2 - (weights**2).sum(axis=2)
    if total := pairs[:, -1].sum():
        cells += pairs[..., None] / total * rest
    return Shifts(questions, cells)
