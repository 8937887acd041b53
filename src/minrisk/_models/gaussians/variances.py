"""Variances from sums of squares. Every floor and test is relative to its own column."""

from typing import NamedTuple

import numpy as np

from ..._formula import Diagonal
from ..._inputs.errors import first_infinity, incomplete_error, infinity_error
from ..._inputs.labels import Target
from ..._inputs.schema import Schema
from ..._inputs.table import Table
from ..._kernels import statistics
from ..._kernels.statistics import Moments
from ..._kernels.types import Array, Floats
from .densities import FLOOR, LOG_TWO_PI, Gaussians, centre_of

ROUNDING = 2 * np.finfo(np.float64).eps  # a spread within this share of the mean is noise
TINY = 1e-130  # squares of values below this, times the floor, come near underflow


def _scale_error(place: str, size: str) -> ValueError:
    return ValueError(f"{place} of X has values too {size} to square in float64; rescale it")


def check_spread(
    moments: Moments, table: Table, target: Target, columns: list[int], allow_missing: bool
) -> None:
    """Name the cause if a batch's moments are not finite, or its squares have underflowed."""
    finite = np.isfinite(moments.means + moments.squares).all(axis=0)
    if not finite.all():
        if not allow_missing and (error := incomplete_error(table)):
            raise error
        if first_infinity(table, 0, columns):
            raise infinity_error(table, 0, columns)
        raise _scale_error(table.place(columns[np.argmin(finite)]), "large")
    if (suspects := np.flatnonzero(_is_tiny(moments))).size:
        lows, highs = statistics.column_ranges(table.numbers(columns), target.labels())
        if (varying := suspects[lows[suspects] < highs[suspects]]).size:
            raise _scale_error(table.place(columns[varying[0]]), "small")
    with np.errstate(over="ignore"):
        apart = np.isinf(np.square(np.ptp(moments.means, axis=0)))
    if apart.any():
        raise _scale_error(table.place(columns[np.argmax(apart)]), "large")


def check_merged(
    first: Moments, second: Moments, merged: Moments, schema: Schema, columns: list[int]
) -> None:
    """Check the variances after a merge, in which each side alone may have been constant."""
    seen = np.vstack([first.weights, second.weights]) > 0
    means = np.vstack([first.means, second.means])
    with np.errstate(over="ignore", invalid="ignore"):
        span = means.max(0, where=seen, initial=-np.inf) - means.min(0, where=seen, initial=np.inf)
        large = ~np.isfinite(merged.squares.sum(axis=0) + np.maximum(span, 0) ** 2)
    for bad, size in ((large, "large"), (_is_tiny(merged) & (span > 0), "small")):
        if bad.any():
            raise _scale_error(schema.place(columns[np.argmax(bad)]), size)


def _is_tiny(moments: Moments) -> Array:
    no_spread = moments.squares.sum(axis=0) <= TINY**2 * moments.weights.sum(axis=0)
    return np.asarray(no_spread & (np.abs(moments.means).max(axis=0) < TINY))


def per_degree_of_freedom(squares: Floats, degrees: Floats, ddof: float) -> Floats:
    """`squares / degrees`. A single row has no spread, whatever `ddof` is."""
    if ((degrees <= 0) & (squares != 0)).any():
        raise ValueError(
            f"ddof={ddof} leaves no weight to divide by: sample_weight counts as repeated rows, "
            "so each class needs a total above ddof"
        )
    return np.asarray(squares / np.where(degrees > 0, degrees, 1))


def is_noise(variances: Floats, means: Floats) -> Array:
    return np.asarray(np.sqrt(variances) <= ROUNDING * np.abs(means))


def column_variances(means: Floats, within: Floats, seen: Array) -> Floats:
    """Each column's own scale: its variance within classes, else between them; 0 if constant."""
    highest = means.max(axis=0, where=seen, initial=-np.inf)
    lowest = means.min(axis=0, where=seen, initial=np.inf)
    size = np.abs(means).max(axis=0, where=seen, initial=0)
    between = (np.maximum(highest - lowest, 0) / 2) ** 2
    return np.where(is_noise(within, size), np.where(is_noise(between, size), 0, between), within)


def borrowed_variances(variances: Floats, weights: Floats, is_constant: Array) -> Floats:
    """For each column, the pooled variance of the classes that vary in it, or else 0.

    A class that is constant there takes this. With a variance near 0, it would claim every row
    that lacks a rare flag.
    """
    weights = np.where(is_constant, 0, weights)
    totals = weights.sum(axis=0)
    return np.asarray((weights / np.where(totals > 0, totals, 1) * variances).sum(axis=0))


class Normals(NamedTuple):
    """Independent Gaussians, (n_classes, n_columns). A variance of 0 marks a constant column."""

    means: Floats
    variances: Floats

    def _precisions(self) -> tuple[Floats, Floats]:
        """One over each standard deviation, and the log-density at each mean."""
        varies = self.variances > 0
        variances = np.where(varies, self.variances, 1)
        return varies / np.sqrt(variances), varies * -(LOG_TWO_PI + np.log(variances)) / 2

    def term(self, columns: list[int]) -> Diagonal:
        precisions, peaks = self._precisions()
        centre, scales = centre_of(self.means, precisions), precisions * np.sqrt(0.5)
        gaps = np.where(scales > 0, centre - self.means, 0)
        return Diagonal(columns, np.nan_to_num(centre), scales.T, (gaps * scales).T, peaks.T)

    def as_gaussians(self) -> Gaussians:
        precisions, peaks = self._precisions()
        varies = precisions[0] > 0
        roots = precisions[:, :, None] * np.eye(len(varies))[:, varies]
        scales = np.sqrt(self.variances.max(axis=0))
        return Gaussians(np.nan_to_num(self.means), roots, peaks.sum(axis=1), scales)


def fit_normals(moments: Moments, ddof: float) -> Normals:
    weights, means, squares = moments
    seen = weights > 0
    totals = np.where(seen.any(axis=0), weights.sum(axis=0), 1)
    variances = per_degree_of_freedom(squares, weights - ddof, ddof)
    scale = column_variances(means, squares.sum(axis=0) / totals, seen)
    is_constant = is_noise(variances, means) | (variances < TINY**2 * scale)
    borrowed = borrowed_variances(variances, weights, is_constant)
    variances = np.where(is_constant, np.where(borrowed > 0, borrowed, FLOOR * scale), variances)
    if not seen.all():  # a class that never had the column takes the column as a whole
        anchor = np.take_along_axis(means, seen.argmax(axis=0)[None], axis=0)[0]
        overall = anchor + (weights / totals * np.where(seen, means - anchor, 0)).sum(axis=0)
        gaps = np.where(seen, means - overall, 0)
        variances = np.where(
            seen, variances, (weights / totals * (variances + gaps**2)).sum(axis=0)
        )
        means = np.where(seen, means, np.where(seen.any(axis=0), overall, np.nan))
    return Normals(means.copy(), np.where(scale > 0, variances, 0))
