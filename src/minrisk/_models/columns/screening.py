"""Checks of counted columns: text that was misread, identifiers, and edges that split nothing."""

from dataclasses import replace

import numpy as np

from ..._inputs import text
from ..._inputs.batch import Batch
from ..._inputs.messages import show_all, warn
from ..._inputs.schema import Schema
from ..._kernels.types import Floats
from .categorical import Categorical
from .choosing import choose_axes
from .counted import BLANK, Counted
from .family import Axis
from .histogram import SMALL_BATCH, Histogram
from .marginals import Marginals
from .settings import AxisSettings

FEWEST_IDENTIFIERS = 20  # a few distinct words are what any small table has
FEWEST_LONE = 500  # categories of one row each, where other categories are common


def screened_columns(batch: Batch, settings: AxisSettings) -> Counted:
    """Choose, count and check the columns for a model that ignores identifiers.

    An identifier comes back blank, so none of its values is kept.
    """
    counted = Marginals.of(batch, choose_axes(batch, settings)).counted()
    schema, target = batch.schema, batch.target
    n_rows = target.count_weighted_rows()
    check_text(counted, schema, settings)
    axes, tallies = list(counted.axes), list(counted.tallies)
    for j in identifier_columns(counted, schema, settings, n_rows, target.class_weights.sum()):
        place = counted.columns.index(j)
        axes[place], tallies[place] = BLANK, np.zeros((len(target.classes), 1))
    counted = replace(counted, axes=axes, tallies=tallies)
    warn(column_warnings(counted, schema, settings, n_rows))
    return counted


def identifier_columns(
    counted: Counted, schema: Schema, settings: AxisSettings, n_rows: int, total_weight: float
) -> list[int]:
    """The columns, not named in `kinds`, in which nearly every row has a category of its own."""
    kinds = settings.kinds(schema)
    return [
        j
        for j, axis, counts in counted
        if kinds[j] is None
        and isinstance(axis, Categorical)
        and axis.size >= FEWEST_IDENTIFIERS
        and axis.size >= text.NEARLY_ALL * n_rows * (counts.sum() / total_weight)
    ]


def personal_columns(
    counted: Counted, schema: Schema, settings: AxisSettings, n_rows: int, total_weight: float
) -> list[int]:
    """The identifiers, and the columns in which half of the rows have a category of their own.

    Their counts would be a list of people with their labels.
    """
    found = set(identifier_columns(counted, schema, settings, n_rows, total_weight))
    kinds, one_row = settings.kinds(schema), min(1, total_weight / max(n_rows, 1))
    for j, axis, counts in counted:
        if kinds[j] is None and isinstance(axis, Categorical) and axis.size >= FEWEST_LONE:
            weights = counts.sum(axis=0)
            lone = weights[weights <= one_row * (1 + 1e-9)]
            if len(lone) >= FEWEST_LONE and 2 * lone.sum() >= weights.sum():
                found.add(j)
    return sorted(found)


def check_text(
    counted: Counted, schema: Schema, settings: AxisSettings, earlier: Counted | None = None
) -> None:
    """Refuse text that is really numbers, dates or whole lines of a file.

    `earlier` is what a stream had before this batch. What it took for categories stays so.
    """
    kinds = settings.kinds(schema)
    before = {j: (axis, counts) for j, axis, counts in earlier or ()}

    def misreading(j: int, axis: Axis, counts: Floats) -> str | None:
        if axis.points.dtype != object:
            return None
        return text.misreading(axis.points, counts.sum(axis=0), schema.key(j))

    for j, axis, counts in counted:
        is_declared = kinds[j] is not None or j in schema.categorical
        if is_declared or (j in before and _is_unchanged(before[j][0], axis)):
            continue
        cause = misreading(j, axis, counts)
        if cause and not (j in before and misreading(j, *before[j])):
            raise ValueError(
                f"{schema.place(j)} {cause}. If it is meant as categories, pass "
                f"{kinds_remedy(schema, j)}"
            )


def kinds_remedy(schema: Schema, j: int) -> str:
    return f"kinds={{{schema.key(j)!r}: 'categorical'}}"


def column_warnings(
    counted: Counted,
    schema: Schema,
    settings: AxisSettings,
    n_rows: int,
    earlier: Counted | None = None,
    is_stream: bool = False,
) -> list[str]:
    """Warnings about the columns whose axes are new, or have grown since `earlier`."""
    kinds, bins, notes = settings.kinds(schema), settings.bins(schema), []
    before = {j: axis for j, axis, _ in earlier or ()}
    for j, axis, counts in counted:
        if j in before and _is_unchanged(before[j], axis):
            continue
        place = schema.place(j)
        if axis.points.dtype == object:
            notes += text.near_duplicates(axis.points, place)
            if kinds[j] is None and j not in schema.categorical:
                notes += text.words_for_missing(axis.points, counts.sum(axis=0), place)
        elif (
            isinstance(axis, Histogram)
            and isinstance(bins[j], np.ndarray)
            and n_rows >= (SMALL_BATCH if is_stream else 2)
            and np.count_nonzero(counts.any(axis=0)) == 1 < axis.size
        ):
            notes.append(
                f"the edges {show_all(axis.points, 5)} put all rows of {place} in one bin; are "
                "they in the column's units?"
            )
    return notes


def _is_unchanged(before: Axis, after: Axis) -> bool:
    return (before.kind, before.size) == (after.kind, after.size)
