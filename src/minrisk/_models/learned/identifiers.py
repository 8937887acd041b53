"""Keep the categories that each belong to one person out of a model."""

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.columns import Column, with_missing
from ..columns.categorical import Categorical
from ..columns.counted import Counted
from ..columns.screening import check_text
from ..columns.settings import AxisSettings

FEWEST_LONE = 100
LEAST_LONE_SHARE = 0.1  # of the rows that have a value


def without_lone_categories(column: Column) -> Column | None:
    """The column with each category of one row missing, or None unless it has many of those.

    Such a column may be e-mail addresses beside a common "guest", which still is evidence.
    """
    if column.levels is None or len(column.levels) < FEWEST_LONE:
        return None
    codes = column.values.astype(np.intp)
    counts = np.bincount(codes + 1)[1:]
    is_lone = np.append(counts == 1, False)
    if is_lone.sum() < max(FEWEST_LONE, LEAST_LONE_SHARE * counts.sum()):
        return None
    return with_missing(column, is_lone[codes])


def check_are_categories(batch: Batch, settings: AxisSettings, columns: list[int]) -> None:
    """Refuse numbers and dates that were read as text, since they look like identifiers too."""
    if columns:
        axes = Categorical.choose(batch, settings, columns, 1)
        check_text(Counted(columns, axes).summarise(batch), batch.schema, settings)
