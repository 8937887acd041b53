"""Rows on which an imported model is compared with its source."""

from typing import NamedTuple

import numpy as np

from .._formula import Linear, Trees
from .._inputs.columns import Column, Content
from .._inputs.table import Table
from .._kernels.types import Array, Floats
from .translation import Translation

MOST_ROWS, LEAST_ROWS, MOST_CELLS = 4096, 64, 2**21
LARGEST = float(np.finfo(np.float32).max)  # beyond it, some libraries refuse a row
ODD_VALUES = (0.0, -1.0, -0.5, 0.5, 1e-36, -1e-36, LARGEST, -LARGEST)


class Probes(NamedTuple):
    """The same rows twice: with categories as values for minrisk, and as codes for the source."""

    table: Table
    coded: Floats


def make_probes(translation: Translation) -> Probes:
    """Rows that lie on and beside the thresholds. They are the same at every call."""
    rng, term = np.random.default_rng(0), translation.term
    n_rows = min(max(MOST_CELLS // translation.n_columns, LEAST_ROWS), MOST_ROWS)
    if isinstance(term, Linear):
        sizes = np.abs(term.slopes).max(axis=1) * np.sqrt(translation.n_columns)
        rows = rng.normal(size=(n_rows, len(sizes))) / sizes.clip(1e-30)
    else:
        rows = _tree_rows(term, n_rows, translation.n_columns, rng)
    if not translation.categories:
        return Probes(Table(rows), rows.copy())
    columns, coded = [Column(values) for values in rows.T], rows.copy()
    for j, categories in translation.categories.items():
        numbers = categories.as_numbers()
        positions = np.where(np.isin(rows[:, j], numbers), numbers.searchsorted(rows[:, j]), -1)
        content: Content = "text" if categories.values.dtype == object else "number"
        columns[j] = Column(positions, content, categories.values)
        coded[:, j] = np.append(categories.codes, np.nan)[positions]
    return Probes(Table(columns), coded)


def _tree_rows(term: Trees, n_rows: int, n_columns: int, rng: np.random.Generator) -> Floats:
    """Each row reaches a split. A third lie on it, a third just beyond, and a third are odd."""
    rows, every_row, n_splits = np.zeros((n_rows, n_columns)), np.arange(n_rows), len(term.columns)
    if not n_splits:
        return rows
    # What the path leaves open is filled from other splits, so that the other trees work too.
    for j, splits in _splits_by_column(term).items():
        rows[:, j] = _values_at(term, rng.choice(splits, n_rows), rng.random(n_rows) < 0.5, rng)
    targets = rng.choice(n_splits, n_rows // 3 + 1, replace=n_splits <= n_rows // 3)
    targets = targets[every_row // 3]
    parents, is_right_child = np.full(n_splits, -1), np.zeros(n_splits, bool)
    above, sides = np.nonzero(term.children >= 0)
    parents[term.children[above, sides]], is_right_child[term.children[above, sides]] = above, sides
    # Climb to the root. Of two splits on one column, the lower is the stricter.
    is_set = np.zeros(rows.shape, bool)
    climbing, splits, go_right = every_row, targets, every_row % 3 == 1
    while len(climbing):
        cells = climbing, term.columns[splits]
        rows[cells] = np.where(is_set[cells], rows[cells], _values_at(term, splits, go_right, rng))
        is_set[cells] = True
        has_parent = parents[splits] >= 0
        climbing, splits = climbing[has_parent], splits[has_parent]
        splits, go_right = parents[splits], is_right_child[splits]
    odd = every_row[2::3]
    rows[odd, term.columns[targets[odd]]] = rng.choice(_odd_values(term), len(odd))
    return rows.clip(-LARGEST, LARGEST)


def _splits_by_column(term: Trees) -> dict[int, Array]:
    order = np.argsort(term.columns, kind="stable")
    columns, starts = np.unique(term.columns[order], return_index=True)
    return dict(zip(columns.tolist(), np.split(order, starts[1:]), strict=True))


def _values_at(term: Trees, splits: Array, go_right: Array, rng: np.random.Generator) -> Floats:
    """The last value to go left or the first to go right. For categories, any or a member."""
    values = term.thresholds[splits]
    values = np.where(go_right, np.nextafter(values, np.inf), values)
    columns = term.columns[splits]
    for j in term.categories.keys() & set(columns.tolist()):
        ranges, places = term.categories[j], np.flatnonzero(columns == j)
        if not len(ranges):
            continue
        starts, stops = term.member_starts[splits[places]], term.member_starts[splits[places] + 1]
        chosen = rng.integers(len(ranges), size=len(places))
        is_member = go_right[places] & (starts < stops)
        chosen[is_member] = term.members[rng.integers(starts[is_member], stops[is_member])]
        values[places] = ranges[chosen, rng.integers(2, size=len(places))]
    return values


def _odd_values(term: Trees) -> list[float]:
    """Values that libraries treat specially. Half of them are NaN, if the trees take that."""
    values = list(ODD_VALUES)
    for low, high in sorted(set(term.missing_ranges.values())):
        values += [low, high, np.nextafter(low, -np.inf), np.nextafter(high, np.inf)]
    return values if term.refuses_missing else values + [np.nan] * len(values)
