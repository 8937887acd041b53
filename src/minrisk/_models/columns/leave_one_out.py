"""How much to smooth a table of counts, chosen by leaving out one row at a time.

With t pseudo-rows for each real one, spread evenly over C cells, a row that is left out of a count
n, in a class of weight N, has the probability (a + t / C) / (b + t). There a = (n − d) / N and
b = 1 − d / N, and d is what is left out: 1, or all of a count below 1.
"""

from typing import NamedTuple

import numpy as np

from ..._kernels.types import Floats

MOST_PER_ROW = 1e6  # pseudo-rows for each real one, at which a table says as good as nothing
HALVINGS = 12
LARGE_TABLE = 4096  # cells, from which it pays to take equal counts together


class Entries(NamedTuple):
    """The counts above 0 in a table."""

    counts: Floats
    class_weights: Floats  # of the class of each count
    repeats: Floats  # how many cells each count stands for


def best_pseudo_rows(tables: list[Floats]) -> list[float]:
    """For each table, the number of pseudo-rows, at least 1, of greatest left-out likelihood.

    The tables are (n_classes, n_cells), and are searched together.
    """
    best = np.ones(len(tables))
    wholes = np.array([table.sum() for table in tables])
    searched = np.flatnonzero(wholes * MOST_PER_ROW > 1)
    if len(searched):
        best[searched] = _search([tables[i] for i in searched], wholes[searched])
    return list(best.tolist())


def _search(tables: list[Floats], wholes: Floats) -> Floats:
    """Bisect for the log of t at which the slope of the log-likelihood is 0."""
    entries = [_entries(table) for table in tables]
    lengths = np.array([len(each.counts) for each in entries])
    starts = lengths.cumsum() - lengths
    counts, class_weights, repeats = map(np.concatenate, zip(*entries, strict=True))
    left_out = np.minimum(counts, 1)
    n_cells = np.repeat([table.shape[1] for table in tables], lengths)
    in_cell = (counts - left_out) / class_weights * n_cells  # a × C
    in_class = (class_weights - left_out) / class_weights  # b
    pulls = counts / wholes.repeat(lengths) * repeats * (in_class - in_cell)

    def slope(log_t: Floats) -> Floats:
        t = np.exp(log_t).repeat(lengths)
        return np.asarray(np.add.reduceat(pulls / (in_cell + t) * (t / (in_class + t)), starts))

    low = -np.log(wholes)
    width = np.log(MOST_PER_ROW) - low
    for _ in range(HALVINGS):
        width = width / 2
        low = low + width * (slope(low + width) > 0)
    # What is left is so short that the slope is nearly a line there.
    at_low, at_high = slope(low), slope(low + width)
    crosses = (at_low > 0) & (at_high <= 0)
    share = np.divide(at_low, at_low - at_high, out=(at_low > 0) * 1.0, where=crosses)
    return np.asarray(np.maximum(np.exp(low + share * width) * wholes, 1))


def _entries(table: Floats) -> Entries:
    class_weights = table.sum(axis=1)
    if table.shape[1] < LARGE_TABLE:
        classes, cells = table.nonzero()
        return Entries(table[classes, cells], class_weights[classes], np.ones(len(cells)))
    counts, repeats = zip(*(np.unique(r[r > 0], return_counts=True) for r in table), strict=True)
    lengths = [len(distinct) for distinct in counts]
    return Entries(np.concatenate(counts), class_weights.repeat(lengths), np.concatenate(repeats))
