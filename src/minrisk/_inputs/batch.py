"""Training rows, read and ready to be summarised."""

from typing import Any, NamedTuple

import numpy as np

from .._kernels.types import Array
from .alignment import check_aligned
from .labels import Target, read_target
from .schema import Schema
from .sizes import check_table_size
from .table import Table, read_table


class Batch(NamedTuple):
    """`earlier` is the statistics of what a stream has seen so far."""

    table: Table
    target: Target
    schema: Schema
    earlier: Any = None
    is_stream: bool = False

    def find_incomplete(self, columns: list[int]) -> tuple[Array, list[int]]:
        """Which rows that have weight lack a cell in these columns, and in which of them."""
        table, weights = self.table, self.target.weights
        incomplete, columns_with_holes = np.zeros(table.n_rows, bool), []
        if table.is_dense_matrix and not np.isnan(table.data.min()):
            return incomplete, []
        for j in columns:
            missing = table.column(j).missing()
            missing = missing if weights is None else missing & (weights > 0)
            if missing.any():
                incomplete |= missing
                columns_with_holes.append(j)
        return incomplete, columns_with_holes


def read_batch(X: Any, y: Any, sample_weight: Any, takes_sparse: bool) -> Batch:
    check_aligned(X=X, y=y, sample_weight=sample_weight)
    table = read_table(X, "X", takes_sparse)
    target = read_target(y, sample_weight, table.n_rows)
    if takes_sparse:  # such a matrix can be too wide even to list its columns
        check_counts_size(max(len(target.classes), 1), table.n_columns)
    return Batch(table, target, Schema.of(table))


def check_counts_size(n_classes: int, n_columns: int) -> None:
    cause = f"It has {n_classes} classes × {n_columns} columns"
    check_table_size(n_classes * n_columns, cause, copies=2)
