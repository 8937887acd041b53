"""Run the kernels that turn rows into statistics, and merge what the threads found."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from . import isa
from .baseline import BAND_COLUMNS, TILE_ROWS, AnyRows, Costs, Labels, Rows
from .threads import map_rows, reduce_rows
from .types import Array, Dense, Floats, KernelFault

if TYPE_CHECKING:
    from .._formula import Coding

Totals = TypeVar("Totals")

BLAS_COLUMNS = 96  # from this width on, BLAS forms scatter matrices faster than our loop
BLAS_ROWS = 4096


class Moments(NamedTuple):
    """For each class and column: observed weight, mean, and sum of squared deviations."""

    weights: Floats
    means: Floats
    squares: Floats

    def merge(self, other: Moments) -> Moments:
        weights, means, moves = _merge_means(self.weights, self.means, other.weights, other.means)
        with np.errstate(over="ignore", invalid="ignore"):
            return Moments(weights, means, self.squares + other.squares + moves**2)


class Scatter(NamedTuple):
    """Class weights and means, and a scatter matrix for each class or one for all."""

    weights: Floats
    means: Floats
    matrices: Floats

    def merge(self, other: Scatter) -> Scatter:
        weights, means, moves = _merge_means(
            self.weights[:, None], self.means, other.weights[:, None], other.means
        )
        with np.errstate(over="ignore", invalid="ignore"):
            pooled = len(self.matrices) == 1
            between = moves.T @ moves if pooled else moves[:, :, None] * moves[:, None, :]
            return Scatter(weights[:, 0], means, self.matrices + other.matrices + between)


def _merge_means(
    weights: Floats, means: Floats, other_weights: Floats, other_means: Floats
) -> tuple[Floats, Floats, Floats]:
    """Total weights and means, and the deviation whose square the merge adds to the spread."""
    with np.errstate(over="ignore", invalid="ignore"):
        total = weights + other_weights
        share = other_weights / np.where(total > 0, total, 1)
        gap = other_means - means
        return total, means + gap * share, gap * np.sqrt(weights * share)


def _reduce(
    task: Callable[[int, int, Totals], int | None],
    new_totals: Callable[[], Totals],
    size: int,
    n_rows: int,
    row_effort: float,
) -> list[Totals]:
    totals, bad_row = reduce_rows(task, new_totals, size, n_rows, row_effort)
    if bad_row is not None:
        raise KernelFault(bad_row)
    return totals


def _add_up(
    task: Callable[[int, int, Floats], int | None],
    shape: tuple[int, int],
    n_rows: int,
    row_effort: float,
) -> Floats:
    total, *others = _reduce(task, lambda: np.zeros(shape), shape[0] * shape[1], n_rows, row_effort)
    for other in others:
        with np.errstate(over="ignore"):
            total += other
    return total


def class_weights(labels: Labels) -> Floats:
    def task(start: int, stop: int, totals: Floats) -> int | None:
        return isa.loops.add_class_weights(labels, start, stop, totals)

    return _add_up(task, (labels.n_classes, 1), labels.n_rows, 4)[:, 0]


def count_cells(
    data: Dense,
    labels: Labels,
    codings: Sequence[tuple[int, Floats, bool] | Coding],
    groups: list[tuple[int, ...]] | None = None,
    joint: bool = False,
) -> Floats:
    """The weight of each class in each cell of a `CellLayout`: (n_cells, n_classes)."""
    rows = isa.loops.Rows(data)
    encoder = isa.loops.Encoder(codings, rows.n_columns)
    tables = isa.loops.CellLayout(encoder, groups, labels.n_classes, joint)
    shape = tables.n_cells, labels.n_classes
    if joint and isa.loops.ValuePlaces.suits(tables, rows):
        task = partial(isa.loops.add_joint_counts, isa.loops.ValuePlaces(tables, rows), labels)
        return _add_up(task, shape, rows.n_rows, len(codings) + 3)
    if tables.counts_bytes(rows, labels):
        row_effort = len(codings) + 4
    else:
        row_effort = 3 * (len(codings) + tables.n_tables) + 8
    task = partial(isa.loops.add_counts, tables, rows, labels)
    return _add_up(task, shape, rows.n_rows, row_effort)


def encode(data: Dense, codings: list[Coding]) -> tuple[Array, list[int]]:
    """The codes, (n_coders, n_rows), and the columns that held an unseen category."""
    rows = isa.loops.Rows(data)
    encoder = isa.loops.Encoder(codings, rows.n_columns)
    codes, unseen = np.empty((len(codings), rows.n_rows), np.int32), np.zeros(rows.n_columns, bool)

    def task(start: int, stop: int) -> int | None:
        return encoder.encode(rows, start, stop, codes, unseen)

    bad_row = map_rows(task, rows.n_rows, 4 * len(codings) + 1)
    if bad_row is not None:
        raise KernelFault(bad_row)
    return codes, np.flatnonzero(unseen).tolist()


def column_ranges(data: Dense, labels: Labels) -> tuple[Floats, Floats]:
    """The least and greatest finite values; inf and -inf for a column with none."""
    rows = isa.loops.Rows(data)
    d = rows.n_columns
    parts = _reduce(
        lambda start, stop, ends: isa.loops.extend_ranges(rows, labels, start, stop, *ends),
        lambda: (np.full(d, np.inf), np.full(d, -np.inf)),
        2 * d,
        rows.n_rows,
        2 * d + 2,
    )
    return np.min([low for low, _ in parts], axis=0), np.max([high for _, high in parts], axis=0)


def class_sums(rows: AnyRows, labels: Labels) -> Floats:
    def task(start: int, stop: int, totals: Floats) -> int | None:
        return isa.loops.add_sums(rows, labels, start, stop, totals)

    return _add_up(task, (labels.n_classes, rows.n_columns), rows.n_rows, 2 * rows.row_size + 4)


def _padded(n_columns: int) -> int:
    return -(-n_columns // BAND_COLUMNS) * BAND_COLUMNS


def moments(data: Dense, labels: Labels) -> Moments:
    rows = isa.loops.Rows(data)
    shape = (3, labels.n_classes, _padded(rows.n_columns))
    parts = _reduce(
        lambda start, stop, totals: isa.loops.add_moments(rows, labels, start, stop, *totals),
        lambda: Moments(*np.zeros(shape)),
        shape[0] * shape[1] * shape[2],
        rows.n_rows,
        2 * shape[2] + 8,
    )
    return Moments(*(part[:, : rows.n_columns].copy() for part in reduce(Moments.merge, parts)))


def scatter(data: Dense, labels: Labels, pooled: bool) -> Scatter:
    rows = isa.loops.Rows(data)
    d, width, n_classes = rows.n_columns, _padded(rows.n_columns), labels.n_classes
    shape = (1 if pooled else n_classes, width, width)

    def new_totals() -> Scatter:
        return Scatter(np.zeros(n_classes), np.zeros((n_classes, width)), np.zeros(shape))

    if d >= BLAS_COLUMNS:
        total = _add_scatter_by_blas(rows, labels, new_totals())
        matrices = np.ascontiguousarray(total.matrices[:, :d, :d])
    else:
        parts = _reduce(
            lambda start, stop, totals: isa.loops.add_scatter(rows, labels, start, stop, *totals),
            new_totals,
            (shape[0] * width + n_classes) * width,
            rows.n_rows,
            width * (3 + width / 12) + 8,
        )
        total = reduce(Scatter.merge, parts)
        upper = total.matrices[:, :d, :d]
        matrices = np.where(np.tri(d, dtype=bool), upper.swapaxes(1, 2), upper)
    return Scatter(total.weights, total.means[:, :d].copy(), matrices)


def _add_scatter_by_blas(rows: Rows, labels: Labels, total: Scatter) -> Scatter:
    step = min(rows.n_rows, BLAS_ROWS)
    deviations = np.zeros(
        (step + min(step, labels.n_classes) + 2 * TILE_ROWS, total.means.shape[1])
    )
    for start in range(0, rows.n_rows, BLAS_ROWS):
        stop = min(start + step, rows.n_rows)
        groups = isa.loops.centre_rows(rows, labels, start, stop, *total[:2], deviations)
        if groups and len(total.matrices) == 1:
            groups = [(0, 0, groups[-1][2])]
        with np.errstate(over="ignore", invalid="ignore"):
            for k, first, last in groups:
                total.matrices[k] += deviations[first:last].T @ deviations[first:last]
    return total


def condense(
    first: Array, second: Array, weights: Array | None, n_first: int, n_second: int
) -> tuple[Array, Array, Array | None]:
    """Each pair of codes once, with its total weight, if that is far fewer rows."""
    if 16 * n_first * n_second > min(len(first), 2**22):
        return first, second, weights
    pair = isa.loops.Labels(first, weights, n_first), isa.loops.Labels(second, None, n_second)
    table = _add_up(partial(isa.loops.add_pairs, *pair), (n_first * n_second, 4), len(first), 3)
    totals = table.sum(axis=1).reshape(n_first, n_second)
    rows, columns = totals.nonzero()
    return rows.astype(first.dtype), columns.astype(second.dtype), totals[rows, columns]


def per_row_paid(costs: Costs, truth: Labels, taken: Labels, scale: float) -> float:
    task = partial(isa.loops.add_paid, costs, truth, taken, scale)
    return float(_add_up(task, (1, 1), truth.n_rows, 8)[0, 0])
