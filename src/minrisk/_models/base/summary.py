"""What is kept of training rows. `fit`, `partial_fit` and Dask all summarise, merge and finish."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from ..._decision.classes import other_order
from ..._inputs.batch import Batch
from ..._inputs.labels import Target, positions_of, sorted_union, weigh_classes
from ..._inputs.messages import show_all
from ..._inputs.schema import Schema
from ..._kernels.statistics import column_ranges
from ..._kernels.types import Array, Floats


class Statistics(Protocol):
    """What a model keeps of its training rows. Immutable, with the classes in sorted order."""

    @property
    def class_weights(self) -> Floats: ...

    def state(self) -> dict[str, Any]:
        """Plain data: dicts, lists, strings, numbers and arrays."""

    @classmethod
    def from_state(cls, state: Mapping[str, Any], schema: Schema, n_classes: int) -> Self:
        """The inverse of `state`. It trusts nothing, and raises ValueError."""


class AdditiveStatistics(Statistics, Protocol):
    def for_classes(self, positions: Array, n_classes: int) -> Self:
        """The statistics with each class moved to its position among more classes."""

    def merge(self, other: Self, schema: Schema) -> Self:
        """The statistics of the rows of both, which have the same classes."""


class Skipped(NamedTuple):
    """The rows that were skipped for a missing cell. They still count in the priors."""

    weights: Mapping[Any, float] = {}  # by class
    n_rows: int = 0
    columns: frozenset[int] = frozenset()  # in which the cells were missing

    @classmethod
    def of(cls, target: Target, is_skipped: Array, columns: list[int]) -> Skipped:
        weights = None if target.weights is None else target.weights[is_skipped]
        totals = np.bincount(target.codes[is_skipped], weights, len(target.classes))
        return cls(by_class(target.classes, totals), int(is_skipped.sum()), frozenset(columns))

    def merge(self, other: Skipped) -> Skipped:
        weights = dict(self.weights)
        for label, weight in other.weights.items():
            weights[label] = weights.get(label, 0) + weight
        return Skipped(weights, self.n_rows + other.n_rows, self.columns | other.columns)


def by_class(classes: Array, weights: Array) -> dict[Any, float]:
    pairs = zip(classes.tolist(), weights.tolist(), strict=True)
    return {label: float(weight) for label, weight in pairs if weight}


class Summary(NamedTuple):
    """The statistics of some rows, and what errors and warnings need to know about those rows.

    `statistics` is None if no row was usable.
    """

    schema: Schema
    classes: Array
    statistics: Any
    classes_are_fixed: bool = False
    n_rows: int = 0
    n_used: int = 0
    skipped: Skipped = Skipped()
    declared: list[Any] | None = None  # as in `Target`
    ranges: Floats | None = None  # (2, columns), if they are few enough to plot; never stored
    watches: Mapping[int, Any] = {}  # on the edges that a stream has learned; never stored

    @classmethod
    def of(cls, batch: Batch, summarise: Callable[[Batch], Any], needed: list[int]) -> Summary:
        """Summarise a batch, skipping the rows that lack a cell in the columns `needed`."""
        target, skipped = batch.target, Skipped()
        if needed and len(target.classes):
            is_skipped, columns = batch.find_incomplete(needed)
            if columns:
                skipped = Skipped.of(target, is_skipped, columns)
                weights = np.where(is_skipped, 0, 1 if target.weights is None else target.weights)
                target = weigh_classes(target.classes, target.codes, weights)
        statistics = summarise(batch._replace(target=target)) if len(target.classes) else None
        return cls(
            batch.schema,
            target.classes,
            statistics,
            n_rows=batch.table.n_rows,
            n_used=target.count_weighted_rows(),
            skipped=skipped,
            declared=batch.target.declared,
            ranges=None if statistics is None else _ranges(batch),
        )

    def class_weights(self) -> Floats:
        """Each class's weight with its skipped rows, or 0 while it has no usable row."""
        used: Floats = self.statistics.class_weights
        if not self.skipped.weights:
            return used
        skipped = [self.skipped.weights.get(label, 0) for label in self.classes.tolist()]
        return np.where(used > 0, used + skipped, 0)

    def settled(self) -> Summary:
        """A copy with nothing left to warn about."""
        # A stored or given model knows only its weight.
        n_used = self.n_used or round(min(self.statistics.class_weights.sum(), 2**62))
        skipped = Skipped(self.skipped.weights)
        declared = other_order(self.classes, self.declared) if self.n_rows else self.declared
        return self._replace(n_rows=0, n_used=n_used, skipped=skipped, declared=declared)

    def with_classes(self, classes: Array, are_fixed: bool = False) -> Summary:
        statistics = self.statistics
        if len(classes) != len(self.classes):
            positions = positions_of(self.classes.tolist(), classes.tolist(), "y", "classes")
            statistics = statistics.for_classes(np.array(positions), len(classes))
        return self._replace(classes=classes, statistics=statistics, classes_are_fixed=are_fixed)

    def merge(self, other: Summary, owner: str, is_joint: bool) -> Summary:
        schema = self.schema.merge(other.schema, owner)
        first, second = (s._complete_in(schema) if is_joint else s for s in (self, other))
        merged = second if first.statistics is None else first
        are_fixed = first.classes_are_fixed and second.classes_are_fixed
        are_both_used = first.statistics is not None and second.statistics is not None
        if are_both_used or (are_fixed and merged.statistics is not None):
            classes = sorted_union(first.classes, second.classes, "y")
            merged = merged.with_classes(classes, are_fixed)
        if are_both_used:
            theirs = second.with_classes(merged.classes).statistics
            ranges = _widest(first.ranges, second.ranges)
            merged = merged._replace(
                statistics=merged.statistics.merge(theirs, schema), ranges=ranges
            )
        return merged._replace(
            schema=schema,
            n_rows=first.n_rows + second.n_rows,
            n_used=first.n_used + second.n_used,
            skipped=first.skipped.merge(second.skipped),
            declared=max(first.declared or [], second.declared or [], key=len) or None,
        )

    def _complete_in(self, schema: Schema) -> Summary:
        """A joint table ignores an empty column, until other rows turn out to have it."""
        pairs = enumerate(zip(self.schema.contents, schema.contents, strict=True))
        lacking = {j for j, (here, overall) in pairs if here != overall}
        if not lacking or self.statistics is None:
            return self
        weights = by_class(self.classes, self.statistics.class_weights)
        skipped = self.skipped.merge(Skipped(weights, self.n_used, frozenset(lacking)))
        return self._replace(statistics=None, n_used=0, skipped=skipped)

    def warnings(self) -> list[str]:
        if not self.skipped.columns:
            return []
        columns = show_all(map(self.schema.key, sorted(self.skipped.columns)))
        return [
            f"{self.skipped.n_rows} rows with a missing cell in the columns {columns} were skipped "
            "and count only in the priors; NaiveBayes and TreeAugmentedBayes can use them"
        ]

    def check_every_class_is_used(self) -> None:
        used = by_class(self.classes, self.statistics.class_weights)
        if lost := [label for label in self.skipped.weights if label not in used]:
            columns = show_all(map(self.schema.key, sorted(self.skipped.columns)))
            raise ValueError(
                f"every row of the classes {show_all(lost)} has a missing cell in the columns "
                f"{columns}, and this model learns only from complete rows. Fill or drop those "
                "columns of X, or use NaiveBayes"
            )

    def check_usable(self) -> None:
        if self.statistics is not None:
            return
        if self.skipped.columns:
            raise ValueError(f"no row of X is usable: {self.warnings()[0]}")
        if not self.n_rows:
            shape = (0, len(self.schema.contents))
            raise ValueError(f"X has 0 rows (shape={shape}), so nothing to fit")
        raise ValueError("sample_weight is zero for every row, so there is nothing to fit")


def _ranges(batch: Batch) -> Floats | None:
    table = batch.table
    if table.n_columns > 2 or table.is_sparse:
        return None
    nothing = np.broadcast_to(np.nan, table.n_rows)
    contents = enumerate(batch.schema.contents)
    columns = [nothing if content == "text" else table.column_numbers(j) for j, content in contents]
    return np.array(column_ranges(columns, batch.target.labels()))


def _widest(first: Floats | None, second: Floats | None) -> Floats | None:
    if first is None or second is None:
        return None
    return np.array([np.minimum(first[0], second[0]), np.maximum(first[1], second[1])])
