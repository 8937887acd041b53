"""What a monitor keeps of its rows: sums that add up over batches and workers.

Every figure that is watched is a ratio of two sums over rows, a top and a bottom. For an action's
share the top counts the rows that got it, and the bottom all rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._kernels.tallies import N_BUCKETS
from .._kernels.types import Array, Floats

WHOLE = (None,)  # the groups of a figure that has none


class Moments(NamedTuple):
    """Sums over rows of their tops and bottoms, of their squares and of their products.

    A row that could not get a label counts in the way that speaks most against an alarm. In
    `shown_top` and `shown_bottom`, which are for the report, it counts as the model expects.
    `downside` is the expected square of what luck might have taken off each row's top.
    """

    top: Any
    bottom: Any
    top_squares: Any
    products: Any
    bottom_squares: Any
    downside: Any
    shown_top: Any
    shown_bottom: Any

    def shown(self) -> Floats:
        """The ratio, or NaN where there was nothing to count."""
        return np.asarray(self.shown_top / np.where(self.shown_bottom, self.shown_bottom, np.nan))


# Where a row's top is 0 or 1 and its bottom is 1, a moment is nothing (0), hits (1) or rows (2).
MOMENTS_OF_COUNTS = np.array(
    Moments(
        top=1,
        bottom=2,
        top_squares=1,
        products=1,
        bottom_squares=2,
        downside=0,
        shown_top=1,
        shown_bottom=2,
    )
)


class Terms(NamedTuple):
    """What each row adds to a figure. By default `bottom` is 1, and both are shown as they are."""

    top: Array
    bottom: Array | None = None
    downside: Floats | None = None
    shown_top: Floats | None = None
    shown_bottom: Floats | None = None


class Sums(NamedTuple):
    """The sums of one figure, for each of its `groups`.

    `table` is (moments, groups). `buckets` is (2, groups, buckets), with the top and the bottom of
    each bucket of clusters, or None if the rows are independent.
    """

    groups: tuple[Any, ...]
    table: Floats
    buckets: Floats | None

    @property
    def moments(self) -> Moments:
        return Moments(*self.table)

    def for_groups(self, groups: tuple[Any, ...]) -> Sums:
        """The same sums laid out for `groups`, which include its own."""
        if groups == self.groups:
            return self
        place_of = {group: g for g, group in enumerate(groups)}
        places = [place_of[group] for group in self.groups]

        def spread(values: Floats) -> Floats:
            result = np.zeros((len(values), len(groups), *values.shape[2:]))
            result[:, places] = values
            return result

        buckets = None if self.buckets is None else spread(self.buckets)
        return Sums(groups, spread(self.table), buckets)

    def plus(self, other: Sums) -> Sums:
        groups = self.groups if self.groups == other.groups else all_groups([self, other])
        ours, theirs = self.for_groups(groups), other.for_groups(groups)
        if ours.buckets is None or theirs.buckets is None:
            return Sums(groups, ours.table + theirs.table, None)
        return Sums(groups, ours.table + theirs.table, ours.buckets + theirs.buckets)

    def complement(self) -> Sums:
        """The sums of 1 less the share, for a figure that needs no labels."""
        own = self.moments
        rest = own._replace(
            top=own.bottom - own.top,
            top_squares=own.bottom_squares - 2 * own.products + own.top_squares,
            products=own.bottom_squares - own.products,
            shown_top=own.shown_bottom - own.shown_top,
        )
        if self.buckets is None:
            return Sums(self.groups, np.array(rest), None)
        tops, bottoms = self.buckets
        return Sums(self.groups, np.array(rest), np.array([bottoms - tops, bottoms]))


# The sums of some rows, by the name of the figure.
Figures: TypeAlias = dict[str, Sums]


def all_groups(parts: Sequence[Sums]) -> tuple[Any, ...]:
    if all(part.groups == parts[0].groups for part in parts):
        return parts[0].groups
    return tuple(sorted({group for part in parts for group in part.groups}))


def combined(first: Figures | None, second: Figures | None) -> Figures | None:
    if first is None or second is None:
        return first or second
    return {name: sums.plus(second[name]) for name, sums in first.items()}


def has_clusters(figures: Figures) -> bool:
    return any(sums.buckets is not None for sums in figures.values())


def add_up(
    terms: Terms,
    buckets: Array | None,
    codes: Array | None = None,
    groups: tuple[Any, ...] = WHOLE,
) -> Sums:
    """The sums of the rows' terms. `codes` are positions in `groups`, and -1 is in none."""
    top = np.asarray(terms.top, np.float64)
    bottom = np.ones(len(top)) if terms.bottom is None else np.asarray(terms.bottom, np.float64)
    cells = None if codes is None else codes.astype(np.intp) + 1

    def total(values: Floats, factor: Floats | None = None) -> Any:
        if cells is None:
            return [values.sum() if factor is None else np.einsum("i,i", values, factor)]
        weights = values if factor is None else values * factor
        return np.bincount(cells, weights, len(groups) + 1)[1:]

    tops, bottoms = total(top), total(bottom)
    moments = Moments(
        top=tops,
        bottom=bottoms,
        top_squares=total(top, top),
        products=total(top, bottom),
        bottom_squares=total(bottom, bottom),
        downside=np.zeros(len(groups)) if terms.downside is None else total(terms.downside),
        shown_top=tops if terms.shown_top is None else total(terms.shown_top),
        shown_bottom=bottoms if terms.shown_bottom is None else total(terms.shown_bottom),
    )
    table = np.array(moments, np.float64)
    if buckets is None:
        return Sums(groups, table, None)
    places = np.add(buckets, N_BUCKETS * (1 if cells is None else cells), dtype=np.intp)
    size = N_BUCKETS * (len(groups) + 1)
    sides = [np.bincount(places, side, size)[N_BUCKETS:] for side in (top, bottom)]
    by_bucket = np.array(sides, np.float64)
    return Sums(groups, table, by_bucket.reshape(2, len(groups), N_BUCKETS))


def of_counts(groups: tuple[Any, ...], hits: Array, rows: Array, has_buckets: bool) -> Sums:
    """The sums of shares of rows, from counts that are (groups, buckets), or (groups, 1)."""
    sides = np.zeros((3, len(groups)))
    sides[1], sides[2] = hits.sum(axis=1), rows.sum(axis=1)
    table = sides.take(MOMENTS_OF_COUNTS, axis=0)
    if not has_buckets:
        return Sums(groups, table, None)
    buckets = np.empty((2, *hits.shape))
    buckets[0], buckets[1] = hits, rows
    return Sums(groups, table, buckets)
