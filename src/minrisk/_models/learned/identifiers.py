"""Keep the categories that each belong to one person out of a model."""

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.categories import category_list
from ..._inputs.columns import Column
from ..columns.categorical import Categorical
from ..columns.counted import Counted
from ..columns.screening import check_text
from ..columns.settings import AxisSettings

FEWEST_LONE = 100
LEAST_LONE_SHARE = 0.1  # of the rows that have a value
FEWEST_ROWS = 5  # for a category of such a column to be kept
RARE = "(rare)"


def without_lone_categories(column: Column) -> Column | None:
    """The column with its rare categories as one, or None unless many have a single row.

    Such a column may be e-mail addresses beside a common "guest", which still is evidence.
    Rare numbers have no name to share, and become missing.
    """
    if column.levels is None or len(column.levels) < FEWEST_LONE:
        return None
    codes = column.values.astype(np.intp)
    counts = np.bincount(codes + 1, minlength=len(column.levels) + 1)[1:]
    if np.count_nonzero(counts == 1) < max(FEWEST_LONE, LEAST_LONE_SHARE * counts.sum()):
        return None
    is_common = counts >= FEWEST_ROWS
    levels = column.levels[is_common]
    places = np.where(is_common, is_common.cumsum() - 1, -1)
    if column.content == "text" and is_common.any():
        places[~is_common] = len(levels)
        levels = np.array([*category_list(levels), RARE], object)
    return column._replace(values=np.append(places, -1).astype(np.int32)[codes], levels=levels)


def check_are_categories(batch: Batch, settings: AxisSettings, columns: list[int]) -> None:
    """Refuse numbers and dates that were read as text, since they look like identifiers too."""
    if columns:
        axes = Categorical.choose(batch, settings, columns, 1)
        check_text(Counted(columns, axes).summarise(batch), batch.schema, settings)
