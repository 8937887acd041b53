"""Kernel densities as a table, with narrow cells only where the odds of the classes change fast."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels.types import Array, Floats
from .sketch import Sketch, bandwidths

SPLITS = 2**15  # the most cells that are halved in one column
SPLITS_AT_ONCE = 2**11
SURE_ODDS = 10  # beyond about these log-odds, only a relative error matters
SHAPE_ERROR = 0.03  # of a density near its peak
LEAST_WIDTH = 1e-100  # of a kernel, as a share of the column's range, so that squares stay finite


class DensityTable(NamedTuple):
    """The log-density between each two edges, and beyond the outer ones: (cells, n_classes)."""

    edges: Floats
    logs: Floats

    def masses(self) -> Floats:
        """(n_classes, cells between the edges)."""
        return np.asarray(np.exp(self.logs[1:-1].T + np.log(np.diff(self.edges))))


def tabulate(sketches: list[Sketch], odds_error: float) -> DensityTable:
    """Tabulate each class's kernel density on one grid of cells.

    Cells are halved until no class's log-odds differ by `odds_error` between a middle and an end.
    """
    low, high = min(s.values[0] for s in sketches), max(s.values[-1] for s in sketches)
    least = max((high - low) * LEAST_WIDTH, 1e-300)
    widths = [
        max(width, least, 8 * np.spacing(np.abs(np.median(sketch.values))))
        for sketch, width in zip(sketches, bandwidths(sketches), strict=True)
    ]

    def logs_at(points: Floats) -> Floats:
        pairs = zip(sketches, widths, strict=True)
        return np.array([sketch.log_density(points, width) for sketch, width in pairs])

    reach = max(10 * max(widths), (high - low) / 2)
    grids = map(_around, sketches, widths)
    edges = np.unique(np.concatenate([[low - reach, high + reach], *grids]))
    at_edges = logs_at(edges)
    outer = at_edges[:, [0, -1]]
    cells = _refined_cells(edges, at_edges, logs_at, odds_error)
    starts, logs = cells[0, 0], cells[1, 1:]
    order = np.argsort(starts)
    logs = np.vstack([outer[:, 0], logs.T[order], outer[:, 1]])
    table = DensityTable(np.append(starts[order], edges[-1]), logs)
    return table._replace(logs=logs - np.log(table.masses().sum(axis=1)))


def _refined_cells(
    edges: Floats, at_edges: Floats, logs_at: Callable[[Floats], Floats], odds_error: float
) -> Floats:
    """Halve the rough cells between the edges, the most urgent first, up to `SPLITS` times.

    The result is (3, 1 + classes, cells), in no order: for the start, the middle and the end of
    each cell, its place and then each class's log-density.
    """
    peaks = at_edges.max(axis=1, keepdims=True)
    ends = np.vstack([edges, at_edges])
    firsts, lasts = ends[:, :-1], ends[:, 1:]
    waiting, urgencies = np.empty((3, len(ends), 0)), np.empty(0)
    room, settled = SPLITS, []
    while firsts.size:
        middles = firsts[0] / 2 + lasts[0] / 2
        cells = np.array([firsts, np.vstack([middles, logs_at(middles)]), lasts])
        is_rough = (firsts[0] < middles) & (middles < lasts[0])
        is_rough &= _is_rough(cells[:, 1:], peaks, odds_error)
        settled.append(cells[..., ~is_rough])
        waiting = np.dstack([waiting, cells[..., is_rough]])
        urgencies = np.append(urgencies, _urgency(cells[:, 1:, is_rough], peaks))
        chosen = np.argsort(-urgencies, kind="stable")[: min(room, SPLITS_AT_ONCE)]
        halved = waiting[..., chosen[np.argsort(waiting[0, 0, chosen])]]
        firsts, lasts = (
            halved[i : i + 2].transpose(1, 2, 0).reshape(len(ends), -1) for i in (0, 1)
        )
        waiting, urgencies = np.delete(waiting, chosen, 2), np.delete(urgencies, chosen)
        room -= len(chosen)
    return np.dstack([*settled, waiting])


def _around(sketch: Sketch, width: float) -> Floats:
    """Points less than a bandwidth apart near each value, on a grid that the classes share."""
    step = 2.0 ** np.floor(np.log2(width))
    return np.asarray(
        (np.unique(np.floor(sketch.values / step))[:, None] + np.arange(-1, 3)).ravel() * step
    )


def _is_rough(three: Floats, peaks: Floats, odds_error: float) -> Array:
    """Whether the log-odds vary too much within each cell.

    `three` has each class's log-density at the start, the middle and the end of each cell.
    """
    odds = SURE_ODDS * np.arcsinh((three - three.max(axis=1, keepdims=True)) / SURE_ODDS)
    shapes = 2 * np.exp((three - peaks) / 2)
    errors = np.maximum(
        np.abs(odds - odds[1]) / odds_error, np.abs(shapes - shapes[1]) / SHAPE_ERROR
    )
    return np.asarray(errors.max(axis=(0, 1)) > 1)


def _urgency(three: Floats, peaks: Floats) -> Floats:
    """Heavy tails use up the splits, so close calls and dense places go first."""
    closest = np.sort((three - three.max(axis=1, keepdims=True)).max(axis=0), axis=0)[-2:][0]
    return np.asarray(closest.clip(-30) / 2 + (three - peaks).max(axis=(0, 1)).clip(-12))
