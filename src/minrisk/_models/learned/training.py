"""From the rows as they were given to the rows that a model should learn from."""

from typing import NamedTuple

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.columns import Column
from ..._inputs.labels import Target, weigh_classes
from ..._inputs.schema import Schema
from ..._inputs.table import Table
from ..._inputs.weights import RowWeights
from ..._kernels.types import Array, Floats
from ..columns.categorical import Categorical
from ..columns.choosing import choose_kinds
from ..columns.settings import AxisSettings
from .customers import find_customers
from .groups import ids_of_groups, likeness_within, shuffled_groups
from .identifiers import (
    are_people,
    blank_column,
    check_are_categories,
    has_addresses,
    has_lone_categories,
    without_people,
)
from .local import LocalColumn
from .times import passing_times
from .weighing import in_observations, varies_within_a_class, without_giants

MOST_COPIED_CELLS = 2**22  # up to here, `repeats` are written out as copies
N_PARTS = 16  # into which a row of many repeats is cut, so that some of them can be held out


class Observed(NamedTuple):
    """The rows that are present. The batch's weights are `weights.total()`."""

    batch: Batch
    weights: RowWeights | None
    groups: Array | None


class Training(NamedTuple):
    """Rows whose weights count observations, without the columns that would not hold later.

    Rows with one number in `groups` must be held out together: `groups % n_folds` gives folds.
    Without `groups`, the rows are independent and their weights count copies.
    """

    batch: Batch
    groups: Array | None


class Prepared(NamedTuple):
    training: Training
    class_weights: Floats  # from which the priors come
    local_columns: list[LocalColumn]


def observed_rows(batch: Batch, weights: RowWeights | None, groups: Array | None) -> Observed:
    """Leave out the absent rows, and turn repeats into copies where there is room."""
    table, target = batch.table, batch.target
    if weights is None or not table.n_rows:
        return Observed(batch, None, groups)
    if not weights.repeats.any():
        raise ValueError("sample_weight or repeats is zero for every row: there is nothing to fit")
    rows, repeats = _written_out(weights, target.codes, table.n_columns)
    if len(rows) != table.n_rows or (rows != np.arange(len(rows))).any():
        table = table.take(rows)
    weights = RowWeights(weights.importance[rows], repeats)
    weighed = weigh_classes(target.classes, target.codes[rows], weights.total())
    if target.declared is not None:
        present = set(weighed.classes.tolist())
        weighed = weighed._replace(declared=[k for k in target.declared if k in present])
    groups = None if groups is None else groups[rows]
    return Observed(Batch(table, weighed, Schema.of(table)), weights, groups)


def _written_out(weights: RowWeights, classes: Array, n_columns: int) -> tuple[Array, Floats]:
    """Which row each new row comes from, and its repeats."""
    rows = np.flatnonzero(weights.repeats)
    repeats = weights.repeats[rows]
    if (repeats % 1 == 0).all() and repeats.sum() * n_columns <= MOST_COPIED_CELLS:
        rows = rows.repeat(repeats.astype(np.intp))
        return rows, np.ones(len(rows))
    if repeats.max() <= 1 or not varies_within_a_class(weights.importance[rows], classes[rows]):
        return rows, repeats
    draws = np.ceil(np.minimum(repeats, 2**50)).astype(np.int64)
    parts = np.random.default_rng(0).multinomial(draws, np.full(N_PARTS, 1 / N_PARTS))
    kept, places = np.nonzero(parts)
    return rows[kept], parts[kept, places] * (repeats / draws)[kept]


def prepare(observed: Observed, settings: AxisSettings) -> Prepared:
    """Find the customers, weigh the rows, and set the times and ids aside."""
    batch, weights, labels = observed
    table, classes = batch.table, batch.target.codes
    is_categorical = [kind is Categorical for kind in choose_kinds(batch, settings)]
    kinds = settings.kinds(batch.schema)
    categorical = {j for j in range(table.n_columns) if is_categorical[j]}
    unnamed = {j for j in categorical if kinds[j] is None}
    if labels is None:
        customers = find_customers(table, classes, is_categorical, categorical - unnamed)
    else:
        customers = _given_customers(labels)

    target = _reweighed(batch.target, in_observations(weights, classes))
    personal = {j for j in unnamed if has_addresses(table.column(j))}
    ids, local_ids = list[int](), list[LocalColumn]()
    if customers is not None:
        likeness = likeness_within(customers, table, classes)
        ids = ids_of_groups(customers, table, is_categorical)
        if are_people(customers, likeness.labels):
            personal.update(j for j in ids if j in unnamed)
        ids = [j for j in ids if j not in personal]
        local_ids = [LocalColumn(j, table.column(j), True, target, None) for j in ids]
        weights = without_giants(weights, classes, customers, likeness.rows)
        target = _reweighed(target, in_observations(weights, classes, customers, likeness.rows))
    personal.update(j for j in unnamed if j not in ids and has_lone_categories(table.column(j)))

    groups = None
    if customers is not None or (weights and varies_within_a_class(weights.importance, classes)):
        groups = shuffled_groups(customers, table, target)
    times = passing_times(table, target, is_categorical, customers)
    local = [LocalColumn(j, table.column(j), False, target, customers) for j in times] + local_ids
    lasting = _set_aside(batch, settings, customers, personal, times, ids)._replace(target=target)
    if weights is None:
        return Prepared(Training(lasting, groups), batch.target.class_weights, local)
    class_weights = np.bincount(classes, weights.effective()).astype(np.float64)
    return Prepared(Training(lasting, groups), class_weights, local)


def _given_customers(labels: Array) -> Array | None:
    """Numbered from 0, or None if no two rows are of one customer."""
    distinct, customers = np.unique(labels, return_inverse=True)
    if len(distinct) == len(labels):
        return None
    if len(distinct) == 1:
        raise ValueError("groups has one label for all rows, so none of them can be held out")
    return customers


def _reweighed(target: Target, weights: Floats | None) -> Target:
    if weights is None and target.weights is None:
        return target
    return weigh_classes(target.classes, target.codes, weights)


def _set_aside(
    batch: Batch,
    settings: AxisSettings,
    customers: Array | None,
    personal: set[int],
    times: list[int],
    ids: list[int],
) -> Batch:
    """The batch without what names a person. Of each time, it keeps only whether it is missing."""
    table = batch.table
    changed = {j: blank_column(table.n_rows) for j in ids}
    changed |= {j: without_people(table.column(j), customers) for j in personal}
    check_are_categories(batch, settings, sorted(changed))
    for j in times:
        changed[j] = Column(np.where(table.column(j).missing(), np.float32("nan"), np.float32(0)))
    if not changed:
        return batch
    columns = [changed[j] if j in changed else table.column(j) for j in range(table.n_columns)]
    table = Table(columns, table.names, table.name)
    return batch._replace(table=table, schema=Schema.of(table))
