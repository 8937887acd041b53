"""Find the rows of one customer in a table that does not say whose they are.

A customer's rows agree in a set of columns, the key, far more often than chance would have it, and
they share a label far more than rows with neighbouring keys do. Keys are sought on a sample.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..._inputs.table import Table
from ..._kernels.types import Array, Floats
from ..columns.edges import sample_rows
from .groups import comparable, row_hashes

FEWEST_SAMPLED, SAMPLED_PER_ROOT = 2000, 24  # so that some hundreds of rows meet a mate
MOST_COLUMNS = 48
N_SINGLE_STARTS, N_MIXED_STARTS = 4, 12
FEWEST_PAIRS = 30
FEWEST_CUSTOMERS, FEWEST_BY_FEW_COLUMNS = 30, 200
LEAST_EXCESS = 2  # equal keys, over those that independent columns would give
LEAST_LIKENESS, LIKENESS_BY_FEW_COLUMNS = 0.1, 0.8
LEAST_DEVIATIONS = 4
LEAST_REPEATED = 0.15  # the share of the rows that are not their customer's first
NEARLY_ALWAYS = 0.95


class Sample(NamedTuple):
    """The columns that vary, in some of the rows."""

    columns: list[int]
    ranks: Array  # (columns, rows)
    chances: Floats  # for each column, that two rows agree in it
    classes: Array

    def pairs(self, key: list[int]) -> tuple[Array, Array]:
        """Rows that follow each other among those with an equal key."""
        hashes = row_hashes(self.ranks[key], len(self.classes))
        order = np.argsort(hashes)
        is_equal = np.diff(hashes[order]) == 0
        return order[:-1][is_equal], order[1:][is_equal]

    def agreement(self, first: Array, second: Array) -> Floats:
        """For each column, from 0 if these pairs agree by chance to 1 if they always do."""
        shares = (self.ranks[:, first] == self.ranks[:, second]).mean(axis=1)
        return np.asarray((shares - self.chances) / (1 - self.chances))


def find_customers(table: Table, classes: Array, is_categorical: list[bool]) -> Array | None:
    """Each row's customer, numbered from 0, or None if the rows seem independent."""
    if table.n_rows < 2 * FEWEST_PAIRS:
        return None
    sample = _draw_sample(table, classes)
    best_key, best_score = None, 0.0
    for key in _candidate_keys(sample, table.n_rows):
        if len(key) == 1 and is_categorical[sample.columns[key[0]]]:
            continue  # such as a merchant, which the models know how to weigh
        if (score := _score(sample, key)) > best_score:
            best_key, best_score = key, score
    if best_key is None:
        return None
    columns = [table.column(sample.columns[i]) for i in _pruned(sample, best_key)]
    hashes = row_hashes(map(comparable, columns), table.n_rows)
    distinct, customers = np.unique(hashes, return_inverse=True)
    return customers if len(distinct) <= (1 - LEAST_REPEATED) * table.n_rows else None


def _draw_sample(table: Table, classes: Array) -> Sample:
    rng = np.random.default_rng(0)
    size = max(FEWEST_SAMPLED, SAMPLED_PER_ROOT * math.isqrt(table.n_rows))
    # In random order, or a file that is sorted by class would make neighbours agree.
    rows = rng.choice(table.n_rows, min(size, table.n_rows), replace=False)
    columns, ranks, chances = [], [], []
    for j in sample_rows(table.n_columns, min(table.n_columns, MOST_COLUMNS)).tolist():
        values = table.column(j).values[rows]
        _, own, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) > 1:
            columns.append(j)
            ranks.append(own)
            chances.append((counts * (counts - 1)).sum() / (len(rows) * (len(rows) - 1)))
    stacked = np.array(ranks, np.int32).reshape(-1, len(rows))
    return Sample(columns, stacked, np.array(chances), classes[rows])


def _candidate_keys(sample: Sample, n_rows: int) -> Iterator[list[int]]:
    """Grow each start by the columns in which its pairs agree as well."""
    seen = set()
    for key in _starts(sample, n_rows):
        for is_final in (False, True):
            first, second = sample.pairs(key)
            if len(first) < FEWEST_PAIRS:
                break
            agreement = sample.agreement(first, second)
            # At first many pairs are strangers, and even a column of the key often differs.
            best = np.delete(agreement, key).max(initial=0)
            noise = LEAST_DEVIATIONS / math.sqrt(len(first))
            least = NEARLY_ALWAYS if is_final else min(max(0.8 * best, noise), NEARLY_ALWAYS)
            key = np.flatnonzero(agreement >= least).tolist()
            if tuple(key) in seen:
                break
            if is_final:
                seen.add(tuple(key))
                yield key


def _starts(sample: Sample, n_rows: int) -> Iterator[list[int]]:
    """Sets of columns in which few rows agree by chance: the finest alone, and random mixtures."""
    n_sampled = len(sample.classes)
    tied = np.flatnonzero(n_sampled - 1 - sample.ranks.max(axis=1, initial=0) >= FEWEST_PAIRS)
    finest = tied[np.argsort(sample.chances[tied], kind="stable")]
    yield from ([i] for i in finest[:N_SINGLE_STARTS].tolist())
    rng = np.random.default_rng(0)
    for strangers in np.geomspace(1, 100, N_MIXED_STARTS if len(tied) > 1 else 0):
        order = rng.permutation(tied)
        is_crowded = n_rows * np.cumprod(sample.chances[order]) > strangers
        yield order[: np.count_nonzero(is_crowded) + 1].tolist()


def _score(sample: Sample, key: list[int]) -> float:
    """How clearly this key marks customers, or 0 if it does not."""
    n_sampled = len(sample.classes)
    sizes = np.unique(row_hashes(sample.ranks[key], n_sampled), return_counts=True)[1]
    chance = (sizes * (sizes - 1)).sum() / (n_sampled * (n_sampled - 1))
    if len(key) > 1 and chance < LEAST_EXCESS * sample.chances[key].prod():
        return 0
    is_most = len(key) > 1 and 2 * len(key) >= len(sample.columns)
    if len(sizes) < (FEWEST_CUSTOMERS if is_most else FEWEST_BY_FEW_COLUMNS):
        return 0
    # Sorted by the finest column last, rows with unequal keys follow their nearest neighbours.
    order = np.lexsort(sample.ranks[sorted(key, key=sample.chances.__getitem__)])
    is_mate = ~np.diff(sample.ranks[key][:, order]).any(axis=0)
    differs = sample.classes[order[1:]] != sample.classes[order[:-1]]
    mates, neighbours = differs[is_mate], differs[~is_mate]
    if len(mates) < FEWEST_PAIRS or not neighbours.any():
        return 0
    likeness = 1 - mates.mean() / neighbours.mean()
    error = differs.std() * math.sqrt(1 / len(mates) + 1 / len(neighbours))
    deviations = float((neighbours.mean() - mates.mean()) / error)
    least = LEAST_LIKENESS if is_most else LIKENESS_BY_FEW_COLUMNS
    return deviations if likeness >= least and deviations >= LEAST_DEVIATIONS else 0


def _pruned(sample: Sample, key: list[int]) -> list[int]:
    """The key without the columns that only part the rows of one customer, such as an age."""
    for i in sorted(key, key=sample.chances.__getitem__, reverse=True):
        rest = [other for other in key if other != i]
        if rest and sample.agreement(*sample.pairs(rest))[i] < 1:
            key = rest if _score(sample, rest) > _score(sample, key) else key
    return key
