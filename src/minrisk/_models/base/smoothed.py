"""Models whose likelihood is their counts, smoothed by `alpha`."""

from abc import abstractmethod
from typing import Any

from ..._inputs.arrays import read_number
from ..._inputs.batch import Batch
from ..._inputs.messages import show, warn
from ..._inputs.text import separator_hint
from ..._kernels.types import Floats
from ..columns.counted import Counted
from ..columns.drift import watch_edges
from ..columns.histogram import SMALL_BATCH
from ..columns.screening import check_text, column_warnings, kinds_remedy, personal_columns
from ..columns.settings import AxisSettings
from ..columns.smoothing import (
    are_small_weights,
    check_not_swamped,
    settle_alpha,
    with_pseudo_counts,
)
from .binned import Binned, settings_of
from .fitted import FittedModel
from .streaming import A, Streaming
from .summary import Summary

CELLS_OF_A_CURVE = 4  # the least that automatic bins or a kernel need rows for


class Smoothed(Streaming[A], Binned[A]):
    """A model of smoothed counts. Its statistics give each column's counts in `counted()`."""

    alpha: Any

    @abstractmethod
    def _tables(self, statistics: A) -> list[Floats]:
        """The counts that are smoothed together, each (n_classes, n_cells)."""

    def _check_params(self) -> None:
        super()._check_params()
        if not isinstance(self.alpha, str):
            read_number(self.alpha, "alpha", 0)
        elif self.alpha not in ("auto", "prior"):
            raise TypeError(
                f'alpha must be a number at least 0, "auto" or "prior", not {show(self.alpha)}'
            )

    def _checked(self, summary: Summary, batch: Batch | None) -> Summary:
        counted, schema, settings = summary.statistics.counted(), summary.schema, settings_of(self)
        earlier = batch.earlier.counted() if batch and batch.earlier else None
        is_stream = batch is not None
        check_text(counted, schema, settings, earlier)
        _check_identifiers(summary, counted, settings, batch)
        weights = summary.statistics.class_weights
        if are_small_weights(weights, summary.n_used, is_stream):
            check_not_swamped(weights, summary.n_used, self._pseudo_rows(summary, settings))
        warn(column_warnings(counted, schema, settings, summary.n_rows, earlier, is_stream))
        if batch is None or earlier is None:
            return summary
        watches = watch_edges(summary.watches, earlier, counted, batch, settings)
        return summary._replace(watches=watches)

    def _pseudo_rows(self, summary: Summary, settings: AxisSettings) -> float:
        """About how many rows of a class it takes to outweigh the smoothing."""
        alpha = 1 if isinstance(self.alpha, str) else self.alpha
        sizes = [table.shape[1] for table in self._tables(summary.statistics)]
        rows = [alpha * max(sizes, default=0)]
        for axis, bins in zip(summary.statistics.axes, settings.bins(summary.schema), strict=True):
            if axis.kind == "kernel" or (axis.kind == "histogram" and bins is None):
                rows.append(CELLS_OF_A_CURVE)
            elif axis.kind == "poisson":
                rows.append(alpha)
        return float(max(rows))


def dirichlets_of(fitted: FittedModel) -> list[Floats]:
    """For each table of a `Smoothed` model, its counts with those that smoothing adds."""
    tables = fitted.params._tables(fitted.summary.statistics)
    return list(map(with_pseudo_counts, tables, settle_alpha(tables, fitted.params.alpha)))


def _check_identifiers(
    summary: Summary, counted: Counted, settings: AxisSettings, batch: Batch | None
) -> None:
    """Refuse a column whose counts would keep each person's label."""
    # A stream's first few rows are mostly distinct in any column of many categories.
    schema, fewest_rows = summary.schema, 0 if batch is None else SMALL_BATCH
    if summary.n_used < fewest_rows:
        return
    weight = summary.statistics.class_weights.sum()
    found = personal_columns(counted, schema, settings, summary.n_used, weight)
    if found and batch and batch.earlier:
        n_before = summary.n_used - batch.target.count_weighted_rows()
        if n_before >= fewest_rows:  # a stored model that has such a column goes on learning
            weight = batch.earlier.class_weights.sum()
            had = personal_columns(batch.earlier.counted(), schema, settings, n_before, weight)
            found = [j for j in found if j not in had]
    if found:
        j = found[0]
        raise ValueError(
            f"{schema.place(j)} is nearly all distinct, like an identifier: it has "
            f"{summary.statistics.axes[j].size} categories in {summary.n_used} rows, and the model "
            f"would keep the label of each. Drop it from X, or pass {kinds_remedy(schema, j)} to "
            f"keep it{separator_hint(schema.names)}"
        )
