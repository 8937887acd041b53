"""The family of all columns that have cells: each is counted by class, and looked up."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..._formula import Coding, Lookup
from ..._inputs.batch import Batch
from ..._inputs.categories import kernel_input
from ..._inputs.columns import Content
from ..._inputs.errors import infinity_error
from ..._inputs.schema import Schema
from ..._inputs.sizes import check_table_size
from ..._kernels import statistics
from ..._kernels.types import Array, Floats, KernelFault
from ..._storage.checks import stored_floats
from .family import Axis, Family
from .smoothing import Smoothing, draw_cells, log_cells, settle_alpha, smoothed


class Counted(Family):
    """The tallies are (n_classes, axis.size) for each column."""

    def __iter__(self) -> Iterator[tuple[int, Axis, Floats]]:
        return zip(self.columns, self.axes, self.tallies, strict=True)

    def summarise(self, batch: Batch) -> Self:
        """Categories without weight go, and a column without any becomes blank."""
        self._check_size(len(batch.target.classes), batch.schema)
        data = kernel_input(batch.table, dict(zip(self.columns, self.axes, strict=True)))
        codings = self._codings()
        try:
            cells = statistics.count_cells(data, batch.target.labels(), codings)
        except KernelFault as fault:
            refusing = [coding.column for coding in codings if coding.is_categorical]
            raise infinity_error(batch.table, fault.row, refusing) from None
        block, start = type(self)(self.columns, []), 0
        has_weight = np.einsum("ck->c", cells) > 0  # far quicker than `any` along short rows
        for axis, coding in zip(self.axes, codings, strict=True):
            own, start = slice(start, start + axis.size), start + axis.size + 1
            used, counts = has_weight[own], cells[own]
            n_used = np.count_nonzero(used)
            if not n_used:
                axis, counts = BLANK, counts[:1]
            elif coding.is_categorical and n_used < len(used):
                axis, counts = type(axis)(axis.points[used]), counts[used]
            block.axes.append(axis)
            block.tallies.append(counts.T)
        return block

    def merge(self, other: Self, schema: Schema) -> Self:
        axes = unite(self.axes, other.axes, list(map(schema.place, self.columns)))
        merged, n_classes = type(self)(self.columns, axes), len(self.tallies[0])
        merged._check_size(n_classes, schema)
        merged.tallies.extend(np.zeros((n_classes, axis.size)) for axis in axes)
        for part in (self, other):
            for (_, wider, total), (_, axis, counts) in zip(merged, part, strict=True):
                total[:, axis.places_in(wider)] += counts
        return merged

    def term(self, smoothing: Smoothing) -> Lookup:
        alphas = settle_alpha(self.tallies, smoothing.alpha)
        cells = np.vstack(list(map(log_cells, self.tallies, alphas)))
        return Lookup(self._codings(), [(i,) for i in range(len(self.axes))], cells)

    def draw(self, smoothing: Smoothing, y: Array, rng: np.random.Generator) -> Iterator[Array]:
        tables = map(smoothed, self.tallies, settle_alpha(self.tallies, smoothing.alpha))
        return (draw_cells(table, y, rng) for table in tables)

    def outcomes(self, smoothing: Smoothing, i: int) -> Floats:
        (alpha,) = settle_alpha([self.tallies[i]], smoothing.alpha)
        return smoothed(self.tallies[i], alpha)

    def state(self, n_columns: int) -> dict[str, Any]:
        """The file gives each column of another family one empty cell."""
        own, empty = {j: counts for j, _, counts in self}, np.zeros((len(self.tallies[0]), 1))
        return {"counts": np.hstack([own.get(j, empty) for j in range(n_columns)])}

    def restore(self, state: Mapping[str, Any], n_classes: int, n_columns: int) -> Self:
        sizes = np.ones(n_columns, np.int64)
        sizes[self.columns] = [axis.size for axis in self.axes]
        counts = stored_floats(state["counts"], "counts", (n_classes, sizes.sum()), True)
        parts = np.split(counts, sizes.cumsum()[:-1], axis=1)
        return replace(self, tallies=[parts[j] for j in self.columns])

    def _codings(self) -> list[Coding]:
        return [axis.coding(j) for j, axis in zip(self.columns, self.axes, strict=True)]

    def _check_size(self, n_classes: int, schema: Schema) -> None:
        sizes = [axis.size for axis in self.axes]
        check_table_size(
            n_classes * sum(sizes),
            f"It has {n_classes} classes × {sum(sizes)} bins and categories, {max(sizes)} of them "
            f"in {schema.place(self.columns[sizes.index(max(sizes))])}",
        )


class Blank(Axis):
    """A column that has had no value yet, and so no kind."""

    kind, family, has_cells = "blank", Counted, True

    def values(self, content: Content, codes: Array, share: Floats | float, far: bool) -> Array:
        return np.full(len(codes), np.nan)

    def is_valid(self, content: Content) -> bool:
        return super().is_valid("empty")


BLANK = Blank()


def unite(first: list[Axis], second: list[Axis], places: list[str]) -> list[Axis]:
    """For each column, the axis that serves the rows of both."""
    axes = []
    for ours, theirs, place in zip(first, second, places, strict=True):
        if isinstance(ours, Blank) or isinstance(theirs, Blank):
            axes.append(theirs if isinstance(ours, Blank) else ours)
        elif ours.kind != theirs.kind:
            raise ValueError(f"{place} is {ours.kind} in one model and {theirs.kind} in the other")
        else:
            axes.append(ours.union(theirs, place))
    return axes
