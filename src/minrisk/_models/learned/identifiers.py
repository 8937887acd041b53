"""Keep the categories that each belong to one person out of a model."""

import re

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.categories import category_list
from ..._inputs.columns import Column
from ..._kernels.types import Array
from ..columns.categorical import Categorical
from ..columns.counted import Counted
from ..columns.edges import sample_rows
from ..columns.screening import check_text
from ..columns.settings import AxisSettings

FEWEST_LONE = 100
LEAST_LONE_SHARE = 0.1  # of the rows that have a value
FEWEST_CUSTOMERS = 5  # for a category of such a column to be kept
MERCHANT_ROWS, MOST_PERSONAL_ROWS = 20, 50  # in a group, on average
MOSTLY_ONE_LABEL, ONE_LABEL = 0.7, 0.9  # as likenesses
FEWEST_ADDRESSES, GLANCED_LEVELS = 20, 40
ADDRESS = re.compile(r"[^@\s]@[^@\s]+\.\w")
RARE = "(rare)"


def are_people(groups: Array, label_likeness: float) -> bool:
    """Whether a table of these groups would be a list of people with their labels."""
    sizes = np.bincount(groups)
    n_rows = sizes[sizes > 1].mean()
    least = MOSTLY_ONE_LABEL if n_rows < MERCHANT_ROWS else ONE_LABEL
    return bool(n_rows < MOST_PERSONAL_ROWS and label_likeness > least)


def has_addresses(column: Column) -> bool:
    """Whether many of the categories are e-mail addresses, which are people whatever they show."""
    if column.content != "text" or column.levels is None or len(column.levels) < FEWEST_ADDRESSES:
        return False
    glance = column.levels[sample_rows(len(column.levels), min(len(column.levels), GLANCED_LEVELS))]
    return bool(np.count_nonzero(_are_addresses(glance)) >= FEWEST_ADDRESSES)


def _are_addresses(levels: Array) -> Array:
    return np.array([ADDRESS.search(level) is not None for level in category_list(levels)], bool)


def has_lone_categories(column: Column) -> bool:
    """Whether many of the categories have a single row."""
    if column.levels is None or len(column.levels) < FEWEST_LONE:
        return False
    counts = np.bincount(column.values.astype(np.intp) + 1)[1:]
    return bool(np.count_nonzero(counts == 1) >= max(FEWEST_LONE, LEAST_LONE_SHARE * counts.sum()))


def without_people(column: Column, customers: Array | None) -> Column:
    """The column with the addresses and the categories of few customers as one category.

    A common one, such as "guest", still is evidence. Rare numbers have no name to share, and become
    missing. Without `customers`, each row is one.
    """
    codes, levels = column.factorized()
    codes, width = codes.astype(np.intp), len(levels) + 1
    held = codes + 1 if customers is None else np.unique(customers * width + codes + 1) % width
    is_common = np.bincount(held, minlength=width)[1:] >= FEWEST_CUSTOMERS
    if column.content == "text":
        is_common[is_common] = ~_are_addresses(levels[is_common])
    if not is_common.any():
        return blank_column(len(codes))
    levels = levels[is_common]
    places = np.where(is_common, is_common.cumsum() - 1, -1)
    if column.content == "text":
        places[~is_common] = len(levels)
        levels = np.array([*category_list(levels), RARE], object)
    return column._replace(values=np.append(places, -1).astype(np.int32)[codes], levels=levels)


def blank_column(n_rows: int) -> Column:
    return Column(np.full(n_rows, np.nan, np.float32))


def check_are_categories(batch: Batch, settings: AxisSettings, columns: list[int]) -> None:
    """Refuse numbers and dates that were read as text, since they look like identifiers too."""
    if columns:
        axes = Categorical.choose(batch, settings, columns, 1)
        check_text(Counted(columns, axes).summarise(batch), batch.schema, settings)
