"""Evidence that lies in pairs of columns.

Each round counts, for every pair, how far the classes are from what the model so far expects.
The spanning forest of greatest surprise names the pairs to try, and a pair gets a table if that
would help rows which were left out of it.
"""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._formula import Coding
from ..._kernels import isa, statistics
from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK
from ..columns.categorical import Categorical
from ..columns.histogram import Histogram
from .columns import CountedColumn
from .corrections import Side, pair_correction
from .sample import LearningSample
from .smoothing import bell, blocks, even_cuts
from .weights import ColumnEvidence

MOST_ROUNDS = 8
MOST_PAIRS = 64
MOST_COLUMNS = 48
MOST_CATEGORIES = 64
MOST_SCREENED = 2**19  # numbers in the tables of all pairs
SCREEN_BINS = 6
FEWEST_TABLE_BINS, MOST_TABLE_BINS = 8, 32
BELL_WIDTHS = (0.2, 0.07, 0.025)
PRICE = 0.5  # in nats, for each nat that it takes to name a pair
LEAST_SURPRISE = 1.0
LEAST_PROGRESS = 1e-3  # the share of the loss that a round must save, for another to follow


class Pair(NamedTuple):
    sides: tuple[Side, Side]
    table: Floats  # (size, size, n_classes)


def _side(
    j: int, column: CountedColumn, sample: LearningSample, n_bins: int, by_entropy: bool
) -> Side:
    if not isinstance(column.axis, Histogram):
        return Side(j, None, sample.codes[j].astype(np.uint8), column.axis.size, [None])
    cuts = even_cuts(column.counts.sum(axis=1), n_bins)
    cuts = np.union1d(cuts, column.cuts) if by_entropy or len(column.cuts) < n_bins else cuts
    size = len(cuts) + 1
    merged = np.append(cuts.searchsorted(np.arange(column.axis.size)), size).astype(np.uint8)
    sharings: list[Floats | None] = [bell(size, width) for width in BELL_WIDTHS]
    if len(column.cuts):
        sharings.append(blocks(size, cuts.searchsorted(column.cuts)))
    return Side(j, cuts, merged[sample.codes[j]], size, sharings if size > 2 else [None])


def _screened_sides(
    columns: list[CountedColumn], sample: LearningSample, strengths: Floats
) -> list[Side]:
    """The strongest columns, coarsely binned, as far as there is room for all their pairs."""
    sides: list[Side] = []
    room = MOST_SCREENED // len(sample.log_priors)
    for j in np.argsort(-strengths, kind="stable").tolist():
        axis = columns[j].axis
        if axis.size < 2 or (isinstance(axis, Categorical) and axis.size > MOST_CATEGORIES):
            continue
        side = _side(j, columns[j], sample, SCREEN_BINS, False)
        room -= (side.size + 1) * sum(other.size + 1 for other in sides)
        if room < 0 or len(sides) == MOST_COLUMNS:
            break
        sides.append(side)
    return sides


def _surprises(sides: list[Side], sample: LearningSample, proba: Floats) -> Floats:
    """For each pair, a chi-squared statistic less its mean, in standard deviations."""
    pairs: list[tuple[int, ...]] = list(combinations(range(len(sides)), 2))
    data = [side.codes for side in sides]
    codings = [Coding(i, np.arange(float(s.size)), True) for i, s in enumerate(sides)]

    def count(classes: Array, weights: Floats, n_classes: int) -> Floats:
        labels = isa.loops.Labels(classes, weights, n_classes)
        return statistics.count_cells(data, labels, codings, pairs)

    observed = count(sample.classes, sample.weights, len(proba))
    totals = observed.sum(axis=1)
    complete = [np.arange(side.size + 1) < side.size for side in sides]
    masks = [(complete[a][:, None] & complete[b]).ravel() for a, b in pairs]
    excess, variance = np.zeros((2, len(totals)))
    one_class = np.zeros_like(sample.classes)
    for k in range(1 if len(proba) == 2 else len(proba)):  # two classes mirror each other
        expected = count(one_class, sample.weights * proba[k], 1)[:, 0]
        spread = count(one_class, sample.weights * proba[k] * (1 - proba[k]), 1)[:, 0]
        excess += ((observed[:, k] - expected) ** 2 - spread) / (spread + 1)
        variance += 2 * (spread / (spread + 1)) ** 2
    starts, mask = np.cumsum([0, *map(len, masks[:-1])]), np.concatenate(masks)
    excess, variance = (np.add.reduceat(part * mask, starts) for part in (excess, variance))
    surprises = np.zeros((len(sides), len(sides)))
    surprises[np.triu_indices(len(sides), 1)] = excess / np.sqrt(variance + 1)
    return surprises


def _forest(surprises: Floats) -> list[tuple[int, int]]:
    """The edges of the spanning forest of greatest surprise, the greatest first."""
    with IMPORT_LOCK:
        from scipy.sparse.csgraph import minimum_spanning_tree

    forest = minimum_spanning_tree(np.where(surprises > LEAST_SURPRISE, -surprises, 0)).tocoo()
    edges = sorted(zip(forest.data.tolist(), forest.row.tolist(), forest.col.tolist(), strict=True))
    return [(min(a, b), max(a, b)) for _, a, b in edges]


def learn_pairs(
    columns: list[CountedColumn], sample: LearningSample, singles: ColumnEvidence
) -> list[Pair]:
    screened = _screened_sides(columns, sample, singles.strengths)
    if len(screened) < 2 or not sample.covers_classes():
        return []
    # Fewer bins for more classes keep the tables in the cache.
    n_bins = max(4 * MOST_TABLE_BINS // max(len(sample.log_priors), 4), FEWEST_TABLE_BINS)
    sides = [_side(s.column, columns[s.column], sample, n_bins, True) for s in screened]
    # The best of many pairs looks good by chance, so each must earn more the more there are.
    price = PRICE * (1 + math.log(math.comb(len(sides), 2)))
    evidence = singles.held_out
    proba, loss = sample.posterior(evidence)
    tables: dict[tuple[int, int], Floats] = {}
    for _ in range(MOST_ROUNDS):
        loss_before = loss
        for a, b in _forest(_surprises(screened, sample, proba)):
            if len(tables) == MOST_PAIRS and (a, b) not in tables:
                continue
            correction = pair_correction(sides[a], sides[b], sample, proba, price)
            if correction is None:
                continue
            table, held_out = correction
            new_proba, new_loss = sample.posterior(evidence + held_out)
            if new_loss < loss:
                evidence, proba, loss = evidence + held_out, new_proba, new_loss
                tables[a, b] = tables.get((a, b), 0) + table
        if loss >= loss_before * (1 - LEAST_PROGRESS):
            break
    return [Pair((sides[a], sides[b]), table) for (a, b), table in tables.items()]
