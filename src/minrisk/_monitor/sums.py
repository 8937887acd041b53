"""What a monitor keeps of its rows: sums that add up over batches and workers.

Every figure that is watched is a ratio of two sums over rows, a top and a bottom. For an action's
share the top counts the rows that got it, and the bottom all rows.
"""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._inputs.arrays import check_length
from .._inputs.columns import Column
from .._inputs.labels import read_vector
from .._kernels.types import Array, Floats

# Clusters are dealt into this many buckets by their labels, so that memory is bounded and a cluster
# stays whole however its rows arrive. It is prime, which keeps consecutive days apart.
N_BUCKETS = 67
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
        groups = all_groups([self, other])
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
    places = buckets + N_BUCKETS * (1 if cells is None else cells)
    size = N_BUCKETS * (len(groups) + 1)
    sides = [np.bincount(places, side, size)[N_BUCKETS:] for side in (top, bottom)]
    by_bucket = np.array(sides, np.float64)
    return Sums(groups, table, by_bucket.reshape(2, len(groups), N_BUCKETS))


def of_counts(groups: tuple[Any, ...], hits: Array, rows: Array, has_buckets: bool) -> Sums:
    """The sums of shares of rows, from counts that are (groups, buckets), or (groups, 1)."""
    table = np.zeros((len(Moments._fields), len(groups)))
    moments, n_hits, n_rows = Moments(*table), hits.sum(axis=1), rows.sum(axis=1)
    moments.top[:] = moments.top_squares[:] = moments.products[:] = moments.shown_top[:] = n_hits
    moments.bottom[:] = moments.bottom_squares[:] = moments.shown_bottom[:] = n_rows
    buckets = np.array(np.broadcast_arrays(hits, rows), np.float64) if has_buckets else None
    return Sums(groups, table, buckets)


def read_buckets(clusters: Any, n_rows: int) -> Array:
    """The bucket of each row's cluster, which is the same in every batch and process."""
    if isinstance(clusters, Column):
        column = clusters
    elif hasattr(clusters, "__len__"):
        column = read_vector(clusters, "clusters")
    else:  # one label for the whole batch
        column = read_vector([clusters], "clusters").take(np.zeros(n_rows, np.intp))
    check_length("clusters", len(column.values), n_rows)
    if (is_missing := column.missing()).any():
        raise ValueError(f"clusters has a missing label (None or NaN) in row {is_missing.argmax()}")
    if column.levels is None:
        return _buckets_of_numbers(column.values)
    if column.content != "text":
        return _buckets_of_numbers(column.levels).take(column.values)
    hashes = np.array([zlib.crc32(_as_bytes(label)) for label in column.levels.tolist()], np.int64)
    return _buckets_of_numbers(hashes).take(column.values)


def _as_bytes(label: str | bytes) -> bytes:
    return label if isinstance(label, bytes) else label.encode("utf-8", "surrogatepass")


def _buckets_of_numbers(labels: Array) -> Array:
    """A whole number has the same bucket as an integer and as a float."""
    if labels.dtype.kind == "f":
        labels = labels.astype(np.float64)
        is_whole = (labels == np.floor(labels)) & (np.abs(labels) < 2**63)
        labels = np.where(
            is_whole, np.where(is_whole, labels, 0).astype(np.int64), labels.view(np.int64)
        )
    elif labels.dtype != np.uint64:
        labels = labels.astype(np.int64, copy=False)
    # NumPy divides by a constant several times as fast as it takes a remainder.
    return np.asarray(labels - labels // N_BUCKETS * N_BUCKETS, np.intp)
