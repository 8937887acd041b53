"""One joint table over all columns, which assumes nothing about how they depend on each other."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .._costs.types import CostOrFunction
from .._decision.risks import place_actions
from .._formula import Formula, Lookup
from .._inputs.arrays import finite_array
from .._inputs.batch import Batch
from .._inputs.categories import kernel_input
from .._inputs.labels import spread
from .._inputs.messages import collecting, show_all
from .._inputs.options import Alpha, Kinds, PriorsLike, Strategy
from .._inputs.schema import Schema
from .._inputs.sizes import check_table_size
from .._kernels import statistics
from .._kernels.types import Array, Floats
from .._storage.checks import stored_floats
from .base.abilities import Measurable
from .base.binned import settings_of
from .base.generative import Generative
from .base.likelihood import Likelihood
from .base.smoothed import Smoothed
from .columns.categorical import Categorical
from .columns.choosing import choose_axes
from .columns.counted import Blank, Counted, unite
from .columns.family import Axis, stored_axes
from .columns.histogram import bin_ends
from .columns.smoothing import draw_cells, log_cells, settle_alpha, smoothed
from .given import check_rows_are_classes, rows_by_class
from .layout import CountsLayout, categories_of, in_order, is_labelled_with

MOST_COLUMNS = 31  # NumPy 1 allows 32 axes, and the classes take one


def _check_size(axes: list[Axis], n_classes: int) -> None:
    sizes = [axis.size for axis in axes]
    cause = (
        f"It has {n_classes} classes, and {len(sizes)} columns with {show_all(sizes)} bins and "
        "categories. Use fewer columns or bins, or TreeAugmentedBayes"
    )
    check_table_size(n_classes * math.prod(sizes), cause)
    if len(axes) > MOST_COLUMNS:
        raise ValueError(f"a joint table has at most {MOST_COLUMNS} columns. {cause}")


def _used_categories(batch: Batch, axes: list[Axis]) -> list[Axis]:
    """The axes without the categories that have no weight, which would only swell the table."""
    columns = [j for j, axis in enumerate(axes) if isinstance(axis, Categorical)]
    if not columns:
        return axes
    counted = Counted(columns, [axes[j] for j in columns]).summarise(batch)
    used = dict(zip(columns, counted.axes, strict=True))
    return [used.get(j, axis) for j, axis in enumerate(axes)]


class JointCounts(NamedTuple):
    axes: list[Axis]
    counts: Floats  # (n_classes, *sizes of the axes)
    was_reordered: bool = False  # `from_counts` was given its categories in another order

    @property
    def class_weights(self) -> Floats:
        return np.asarray(self.flat().sum(axis=1))

    def flat(self) -> Floats:
        return self.counts.reshape(len(self.counts), -1)

    def counted(self) -> Counted:
        margins, rest = [], self.counts
        for axis in self.axes:  # each step sums one more axis out, and so has less to add
            rest = rest.reshape(len(self.counts), axis.size, -1)
            margins.append(rest.sum(axis=2))
            rest = rest.sum(axis=1)
        return Counted(list(range(len(self.axes))), self.axes, margins)

    def for_classes(self, positions: Array, n_classes: int) -> JointCounts:
        _check_size(self.axes, n_classes)
        return self._replace(counts=spread(self.counts, positions, n_classes))

    def merge(self, other: JointCounts, schema: Schema) -> JointCounts:
        axes = unite(self.axes, other.axes, list(map(schema.place, range(len(self.axes)))))
        _check_size(axes, len(self.counts))
        counts = np.zeros((len(self.counts), *(axis.size for axis in axes)))
        for part in (self, other):
            cells = (axis.places_in(wider) for axis, wider in zip(part.axes, axes, strict=True))
            same_cells = part.counts.shape == counts.shape
            counts[... if same_cells else np.ix_(np.arange(len(counts)), *cells)] += part.counts
        return JointCounts(axes, counts, self.was_reordered or other.was_reordered)

    def state(self) -> dict[str, Any]:
        axes = [axis.state() for axis in self.axes]
        return {"axes": axes, "counts": self.counts, "was_reordered": self.was_reordered}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], schema: Schema, n_classes: int) -> JointCounts:
        axes = stored_axes(state["axes"], schema, need_cells=True)
        _check_size(axes, n_classes)
        shape = (n_classes, *(axis.size for axis in axes))
        counts = stored_floats(state["counts"], "counts", shape, True)
        return cls(axes, counts, bool(state["was_reordered"]))


class HistogramBayes(Smoothed[JointCounts], Generative[JointCounts], Measurable[JointCounts]):
    """One table over all columns together: the Bayes rule itself, given enough rows for each cell.

    In predicting, a missing cell is summed out. A training row with one counts only in the priors.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        kinds: "histogram", "categorical", or a dict from column to one of them. By default
            numbers and times get histograms, and the rest categories.
        bins: "auto", a number of bins, a list of edges, or a dict from column to one of them.
        strategy: How a number of bins becomes edges: "quantile" or "uniform".
        alpha: "auto" smooths each table as much as best predicts rows that are left out, and a
            cell without rows gives the priors. "prior" does so with one row for each count. A
            number is added to every count.

    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> minrisk.HistogramBayes().fit(X, [0, 1, 1, 0]).predict(X).tolist()
    [0, 1, 1, 0]
    """

    __module__ = "minrisk"
    _statistics_type = JointCounts
    _is_joint = True

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        kinds: Kinds | None = None,
        bins: Any = "auto",
        strategy: Strategy = "quantile",
        alpha: Alpha = "auto",
    ) -> None:
        self.cost, self.priors, self.kinds = cost, priors, kinds
        self.bins, self.strategy, self.alpha = bins, strategy, alpha

    @classmethod
    def from_counts(
        cls,
        counts: Any,
        *,
        bins: Any = None,
        categories: Any = None,
        classes: Any = None,
        priors: PriorsLike | None = None,
        cost: CostOrFunction | None = None,
        alpha: Alpha = 0.0,
    ) -> Self:
        """The model of a table that is already counted.

        Args:
            counts: (classes, bins of column 0, bins of column 1, ...), or `{class: table}`. A frame
                has a row for each class: pass `frame.T` if its classes are the columns.
            bins: One list of edges for all columns, or a dict from column to edges: by position,
                or by name in the order of the table's axes.
            categories: The same for columns of categories, in the order of the table's cells. A
                frame or a series that is labelled with them may have another order.
            classes: The labels, whose order plain arrays in this call follow.
            priors, cost, alpha: As for the model.

        >>> counts = {"healthy": [1, 10, 89], "cancer": [20, 50, 30]}
        >>> model = minrisk.HistogramBayes.from_counts(counts, bins=[1200, 1600])
        >>> model.predict([[1400], [2000]]).tolist()
        ['cancer', 'healthy']
        """
        check_rows_are_classes(counts, classes, cost, priors, categories)
        layout = CountsLayout(bins, categories)
        counts, classes = rows_by_class(layout.by_label(counts), classes, "counts", cost, priors)
        table = finite_array(counts, "counts", non_negative=True)
        if table.ndim < 2 or not 0 < table.sum() < np.inf:
            raise ValueError("counts must be (classes, bins, ...) with a finite total above 0")
        schema, axes, ordered = layout.arrange(table)
        _check_size(axes, len(table))
        model = cls(cost=cost, priors=priors, alpha=alpha, **layout.params(schema, axes))
        return model._take_given(JointCounts(axes, ordered, ordered is not table), schema, classes)

    @property
    def counts_(self) -> Floats:
        """(classes, bins of column 0, bins of column 1, ...), before smoothing."""
        return self._statistics.counts.copy()

    def _tables(self, statistics: JointCounts) -> list[Floats]:
        return [statistics.flat()]

    def _summarise(self, batch: Batch) -> JointCounts:
        axes = _used_categories(batch, choose_axes(batch, settings_of(self), is_joint=True))
        n_classes = len(batch.target.classes)
        _check_size(axes, n_classes)
        codings = [axis.coding(j) for j, axis in enumerate(axes) if not isinstance(axis, Blank)]
        with collecting([]):  # rows without weight may have categories that were left out
            data = kernel_input(batch.table, dict(enumerate(axes)))
        group = tuple(range(len(codings)))
        cells = statistics.count_cells(data, batch.target.labels(), codings, [group], joint=True)
        counts = np.ascontiguousarray(cells[:-1].T)
        return JointCounts(axes, counts.reshape(n_classes, *(axis.size for axis in axes)))

    def _likelihood(self, statistics: JointCounts) -> Likelihood:
        axes, counts = statistics.axes, statistics.counts
        (alpha,) = settle_alpha([statistics.flat()], self.alpha)

        def draw(y: Array, rng: np.random.Generator) -> list[Array]:
            cells = draw_cells(smoothed(statistics.flat(), alpha), y, rng)
            return list(np.unravel_index(cells, counts.shape[1:]))

        codings = [axis.coding(j) for j, axis in enumerate(axes)]
        cells = log_cells(statistics.flat(), alpha)
        formula = Formula(len(axes), (Lookup(codings, [tuple(range(len(axes)))], cells, True),))

        def outcomes(j: int, rows: Floats) -> Floats:
            points, is_categorical = codings[j].points, codings[j].is_categorical
            values = points if is_categorical else bin_ends(points, "number", far=False)[0]
            filled = np.repeat(rows, len(values), axis=0)
            filled[:, j] = np.tile(values, len(rows))
            joint = likelihood.densities(filled).reshape(len(rows), len(values), len(counts))
            totals = joint.sum(axis=1, keepdims=True)
            return np.asarray(joint / np.where(totals > 0, totals, 1)).swapaxes(1, 2)

        likelihood = Likelihood(formula, axes, draw, outcomes)
        return likelihood

    def _read_rule(self, rule: Any) -> Any:
        if (
            callable(getattr(rule, "predict", rule))
            or isinstance(rule, str | Mapping)
            or not np.iterable(rule)
        ):
            return super()._read_rule(rule)
        axes, costs = self._statistics.axes, self._require_fit().fixed_costs("the risk of a rule")
        shape, listed = tuple(axis.size for axis in axes), list(map(categories_of, axes))
        if self._statistics.was_reordered and not is_labelled_with(rule, listed):
            raise ValueError(
                "rule is a plain array, which could follow the categories as given to from_counts "
                "or as sorted in categories_. Make rule a series or frame that is labelled with "
                "them, or a function"
            )
        actions = np.array(in_order(rule, listed, "rule"), object)
        if actions.shape not in (shape, (math.prod(shape),)):
            raise ValueError(
                f"rule must have an action for each cell, {shape}, not {actions.shape}"
            )
        return place_actions(actions.ravel(), costs, actions.size, "rule").reshape(shape)
