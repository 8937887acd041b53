"""Split the rows of a report into segments."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from .._inputs.columns import Column
from .._kernels.types import Array
from .reading import read_labels
from .rows import members_of

MOST_SEGMENTS = 1000
EPOCH = datetime(1970, 1, 1)


def read_segments(by: Any, n_rows: int, kept: Array | slice) -> dict[Any, Array]:
    """For each group in sorted order, its positions among the `kept` rows. Missing is None."""
    column = read_labels(by, "by", n_rows)
    codes, levels = column.factorized()
    codes = codes[kept].astype(np.intp) + 1
    is_present = np.bincount(codes, minlength=len(levels) + 1) > 0
    n_groups = int(np.count_nonzero(is_present))
    if n_groups > MOST_SEGMENTS:
        raise ValueError(
            f"by has {n_groups:,} groups, where the most is {MOST_SEGMENTS:,}. Put its values in "
            "bands first. For rows that belong together, as one customer's do, use clusters="
        )
    members = members_of((np.cumsum(is_present) - 1).take(codes), n_groups)
    missing = {None: members.pop(0)} if is_present[0] else {}
    groups = [_as_key(level, column) for level in levels[is_present[1:]].tolist()]
    segments = dict(zip(groups, members, strict=True))
    if not column.ordered:
        with suppress(TypeError):
            segments = {group: segments[group] for group in sorted(groups)}
    return segments | missing


def _as_key(level: Any, column: Column) -> Any:
    """A column holds times as seconds, which nobody would look a segment up by."""
    if column.content == "duration":
        return timedelta(seconds=level)
    if column.content == "date":
        return (EPOCH.replace(tzinfo=UTC) if column.zoned else EPOCH) + timedelta(seconds=level)
    return level
