"""Notice when the edges from a stream's first batch fail to tell its later rows apart."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.text import NEARLY_ALL
from ..._kernels.types import Array, Floats
from .counted import Counted
from .histogram import Histogram
from .settings import AxisSettings

FEWEST_ROWS = 50  # small batches are gathered until there are this many rows to judge
SAMPLE_ROWS = 1000
MANY_VALUES = 10
WIDEST_STEP = 10  # on average, between the values of a running number


class EdgeWatch(NamedTuple):
    """What a stream remembers about one column whose edges it learned. It is never stored."""

    first_weights: Floats  # of each bin, after the first batch
    waiting: Floats  # later values that were too few to judge


def watch_edges(
    watches: Mapping[int, EdgeWatch],
    earlier: Counted,
    after: Counted,
    batch: Batch,
    settings: AxisSettings,
) -> dict[int, EdgeWatch]:
    """The watches after this batch. It raises if the edges have failed a column of many values.

    Dates and running numbers always outgrow their edges, and are let through.
    """
    schema, bins, updated = batch.schema, settings.bins(batch.schema), dict(watches)
    for (j, axis, before), counts in zip(earlier, after.tallies, strict=True):
        is_learned = not isinstance(bins[j], np.ndarray) and bins[j] != 1
        if not (isinstance(axis, Histogram) and is_learned and schema.contents[j] == "number"):
            continue
        first, waiting = watches.get(j) or EdgeWatch(before.sum(axis=0), np.empty(0))
        crowded = _crowded_bins((counts.sum(axis=0) - first).tolist())
        if not crowded:
            if j not in watches or len(waiting):
                updated[j] = EdgeWatch(first, np.empty(0))
            continue
        values, weights = batch.table.column_numbers(j), batch.target.weights
        values = values if weights is None else values[weights > 0]
        values = np.append(waiting, values) if len(waiting) else values
        if len(values) < FEWEST_ROWS:
            updated[j] = EdgeWatch(first, values.astype(np.float64))
            continue
        updated[j] = EdgeWatch(first, np.empty(0))
        was_crowded = axis.size > 1 and first[crowded].sum() >= 0.75 * first.sum()
        if was_crowded and settings.strategy == "uniform":  # as even edges do to a long tail
            continue
        if _are_lumped(values, axis, crowded, was_crowded) and not _is_running_number(values):
            where = "one bin" if len(crowded) == 1 else "the two outer bins"
            raise ValueError(
                f"the bin edges of {schema.place(j)} came from the first batch, and put nearly all "
                f"later rows in {where}, though they have many values. Start again with edges in "
                "bins= that cover the whole stream"
            )
    return updated


def _crowded_bins(weights: list[float]) -> list[int]:
    """The one bin, or else the two outer ones, that hold nearly all of the weight."""
    most, fullest = NEARLY_ALL * sum(weights), max(weights)
    if fullest > most:
        return [weights.index(fullest)]
    is_outside = len(weights) > 4 and weights[0] + weights[-1] > most
    return [0, len(weights) - 1] if is_outside else []


def _are_lumped(values: Array, axis: Histogram, crowded: list[int], was_crowded: bool) -> bool:
    """Whether many different values share the crowded bins."""
    sample = values[:: len(values) // SAMPLE_ROWS + 1]
    sample = sample[~np.isnan(sample)]
    inside = sample[np.isin(axis.points.searchsorted(sample, "right"), crowded)]
    repeats = np.unique(inside, return_counts=True)[1]
    if len(repeats) < MANY_VALUES:
        return False
    # A value that has always been the commonest, such as 0, is bound to fill its bin.
    return not (was_crowded and 2 * repeats.max() > len(inside))


def _is_running_number(values: Array) -> bool:
    """Whether the values are distinct, nearly consecutive integers."""
    values = np.sort(values[np.isfinite(values)])
    steps = np.diff(values)
    is_whole = bool((values == np.floor(values)).all())
    return is_whole and bool(steps.all() and steps.sum() <= WIDEST_STEP * len(steps))
