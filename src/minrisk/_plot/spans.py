"""The stretch of a column that a plot shows, cut into pieces that a model can be asked about."""

from typing import NamedTuple

import numpy as np

from .._inputs.columns import Content
from .._inputs.schema import Schema
from .._inputs.table import Table
from .._kernels import prediction
from .._kernels.types import Array, Floats
from .._models.base.fitted import FittedModel
from .._models.base.view import ModelView
from .._models.columns.categorical import Categorical
from .._models.columns.counted import Blank
from .._rules.rule import Rule
from .._rules.run import log_joint, run

PIECES = 400
DRAWS = 1000  # of each class


class PlottedColumn(NamedTuple):
    """Piece i runs from `edges[i]` to `edges[i + 1]`, and `values[i]` stands for it."""

    name: str
    content: Content
    edges: Floats
    values: Array
    has_cells: bool = False
    has_categories: bool = False

    @property
    def middles(self) -> Floats:
        return middles_of(self.edges)

    def places(self, table: Table, j: int) -> Array:
        """Where a column's values lie along the edges. NaN if missing or unknown."""
        if not self.has_categories:
            return table.column_numbers(j)
        codes, levels = table.column(j).factorized()
        known = {value: place for place, value in enumerate(self.values.tolist())}
        return np.array([*(known.get(level, np.nan) for level in levels.tolist()), np.nan])[codes]


def middles_of(edges: Floats) -> Floats:
    return edges[:-1] / 2 + edges[1:] / 2


def model_spans(fitted: FittedModel, table: Table | None = None) -> list[PlottedColumn]:
    """Where the model's classes lie, and the table's rows too."""
    schema, draw, spans = fitted.schema, fitted.likelihood.draw, []
    classes = np.repeat(np.flatnonzero(fitted.class_weights), DRAWS)
    drawn = draw(classes, np.random.default_rng(0)) if draw else []
    for j, (axis, content) in enumerate(zip(fitted.likelihood.axes, schema.contents, strict=True)):
        name = schema.title(j)
        if isinstance(axis, Blank):
            raise ValueError(f"the model has seen no value in column {name}, so it has no plot")
        if isinstance(axis, Categorical):
            edges = np.linspace(-0.5, axis.size - 0.5, axis.size + 1)
            spans.append(
                PlottedColumn(name, content, edges, axis.points, True, has_categories=True)
            )
            continue
        if axis.has_cells:
            low, high = _around_edges(axis.points)
        else:
            low, high = _ends(_without_far_tails(drawn[j].reshape(-1, DRAWS)), 0.02)
        if (ranges := fitted.summary.ranges) is not None and ranges[0, j] < ranges[1, j]:
            inner = axis.points[[0, -1]] if len(axis.points) else (np.inf, -np.inf)
            low = max(low, ranges[0, j]) if ranges[0, j] < min(inner[0], high) else low
            high = min(high, ranges[1, j]) if ranges[1, j] > max(inner[1], low) else high
        if table is not None and np.isfinite(values := table.column_numbers(j)).any():
            others = _ends(values, 0.02)
            low, high = min(low, others[0]), max(high, others[1])
        if axis.has_cells:
            values = axis.values(content, np.arange(axis.size), 0.5, far=False)
            spans.append(PlottedColumn(name, content, np.r_[low, axis.points, high], values, True))
        elif axis.is_discrete:
            spans.append(_discrete_span(name, drawn[j], low, high))
        else:
            spans.append(_even_span(name, content, low, high))
    return spans


def table_spans(table: Table, margin: float) -> list[PlottedColumn]:
    """Where the rows lie, and `margin` of that range beyond, for a model that cannot say."""
    spans, schema = [], Schema.of(table)
    for j, content in enumerate(schema.contents):
        name = schema.title(j)
        if content != "number":
            raise ValueError(f"column {name} of X must hold numbers for a plot of this model")
        spans.append(_even_span(name, content, *_ends(table.column_numbers(j), margin)))
    return spans


def check_columns(found: int, needed: int, name: str) -> None:
    if found != needed:
        noun = "column" if needed == 1 else "columns"
        raise ValueError(f"{name} needs a model of {needed} {noun}, not {found}")


def choices_of(view: ModelView, rule: Rule, rows: Array) -> Array:
    """The position of each row's action, or -1 where no class can produce the row."""
    choices, source = np.full(len(rows), -1), view.source
    scores = log_joint(source.scoring, source.read_table(rows), source.log_priors)
    possible = scores.max(axis=1) > -np.inf
    choices[possible] = run(rule, rows[possible], prediction.DECISIONS, positions=True)
    return choices


def _around_edges(edges: Floats) -> tuple[float, float]:
    """An open bin is drawn as wide as its neighbour, but positive amounts stay so."""
    if len(edges) < 2:
        return _ends(edges, 0.5)
    low, high = 2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2]
    return max(low, 0) if edges[0] > 0 else low, high


def _without_far_tails(by_class: Floats) -> Floats:
    first, third = np.quantile(by_class, [0.25, 0.75], axis=1, keepdims=True)
    reach = 4 * (third - first)
    return np.asarray(by_class[~(np.abs(by_class - (first + third) / 2) > reach) | (reach == 0)])


def _discrete_span(name: str, drawn: Floats, low: float, high: float) -> PlottedColumn:
    values = np.unique(np.nan_to_num(drawn))
    if (values % 1 == 0).all():
        values = np.unique(np.linspace(np.ceil(low), np.floor(high), PIECES).round())
    steps = np.diff(values) if len(values) > 1 else np.ones(1)
    edges = np.r_[
        values[0] - steps[0] / 2, values[:-1] + np.diff(values) / 2, values[-1] + steps[-1] / 2
    ]
    return PlottedColumn(name, "number", edges, values, has_cells=True)


def _ends(values: Array, margin: float) -> tuple[float, float]:
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    padding = margin * (high - low or abs(high) or 1)
    return low - padding, high + padding


def _even_span(name: str, content: Content, low: float, high: float) -> PlottedColumn:
    edges = np.linspace(low, high, PIECES + 1)
    return PlottedColumn(name, content, edges, middles_of(edges))
