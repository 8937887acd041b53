"""From counts to probabilities."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np

from ..._decision.priors import log_of
from ..._kernels.types import Array, Floats
from .leave_one_out import best_pseudo_rows

Alpha: TypeAlias = float | str
SMALL_WEIGHT = 0.25  # a mean weight below this does not count rows
FEWEST_STREAMED = 20  # rows, from which the mean weight of a stream is judged


class SharedRows(NamedTuple):
    """Pseudo-rows that are spread evenly over a table's cells, and among its classes by weight."""

    total: float


Pseudo: TypeAlias = float | SharedRows  # a number is added to every count


class Smoothing(NamedTuple):
    """The parameters that act on finished statistics."""

    alpha: Alpha
    ddof: float


def settle_alpha(tables: list[Floats], alpha: Alpha) -> list[Pseudo]:
    """What `alpha` adds to each table of counts, (n_classes, n_cells)."""
    if not isinstance(alpha, str):
        return [alpha] * len(tables)
    totals = best_pseudo_rows(tables) if alpha == "auto" else [table.size for table in tables]
    return [SharedRows(total) for total in totals]


def smoothed(counts: Floats, alpha: Pseudo) -> Floats:
    """Probabilities from (n_classes, n_cells) counts. A class with nothing at all is uniform."""
    if isinstance(alpha, SharedRows):
        # Rows that are shared by weight mix every class with the same dose of uniform.
        totals = counts.sum(axis=1, keepdims=True)
        whole = totals.sum()
        if not totals.all():
            counts = np.where(totals > 0, counts, counts.sum(axis=0))
            totals = np.where(totals > 0, totals, whole or 1)
        dose = alpha.total / counts.shape[1] / (whole + alpha.total)
        return np.asarray(counts / totals * (whole / (whole + alpha.total)) + dose)
    table = (counts + alpha) / max(alpha, 1)  # scaled, so that no sum overflows
    totals = table.sum(axis=1, keepdims=True)
    if totals.all():
        return np.asarray(table / totals)
    return np.where(totals > 0, table / np.where(totals > 0, totals, 1), 1 / counts.shape[1])


def with_pseudo_counts(counts: Floats, alpha: Pseudo) -> Floats:
    """The parameters of the Dirichlet distributions whose means `smoothed` gives."""
    if not isinstance(alpha, SharedRows):
        return counts + alpha
    totals, whole = counts.sum(axis=1, keepdims=True), counts.sum() or 1
    return np.asarray(
        smoothed(counts, alpha) * np.where(totals > 0, totals, whole) * (1 + alpha.total / whole)
    )


def are_small_weights(class_weights: Floats, n_rows: int, is_stream: bool) -> bool:
    """Whether the rows count as far fewer than they are."""
    is_too_soon = is_stream and n_rows < FEWEST_STREAMED
    return not is_too_soon and bool(class_weights.sum() < SMALL_WEIGHT * n_rows)


def check_not_swamped(class_weights: Floats, n_rows: int, pseudo_rows: float) -> None:
    """Refuse small weights if smoothing, worth `pseudo_rows` in a class, would swamp one."""
    total = class_weights.sum()
    if class_weights[class_weights > 0].min() < 10 * pseudo_rows:
        raise ValueError(
            f"sample_weight counts as repeated rows, so these {n_rows} rows count as only "
            f"{total:.3g}, and smoothing swamps them. Scale sample_weight to a mean of 1"
        )


def log_cells(counts: Floats, alpha: Pseudo) -> Floats:
    """A kernel's cells: log-probabilities, then zeros for a missing value."""
    return np.vstack([log_of(smoothed(counts, alpha)).T, np.zeros(len(counts))])


def draw_cells(probabilities: Floats, y: Array, rng: np.random.Generator) -> Array:
    """For each row, a cell drawn from its class's row of `probabilities`."""
    cells, order = np.empty(len(y), np.intp), np.argsort(y, kind="stable")
    for k, rows in enumerate(np.split(order, np.cumsum(np.bincount(y))[:-1])):
        cells[rows] = rng.choice(probabilities.shape[1], len(rows), p=probabilities[k])
    return cells
