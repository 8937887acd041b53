"""A model's actions over two columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._decision.risks import place_classes
from .._inputs.frames import is_frame
from .._inputs.labels import read_target
from .._inputs.picking import Picker
from .._inputs.table import Table, read_table
from .._kernels import prediction
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .._models.base.generative import Generative
from .._models.base.view import ModelView, find_view
from .._models.columns import cells
from .._rules.decider import posterior_rule_of, rule_for
from .._rules.inputs import PickedInputs
from .._rules.rule import Rule
from .._rules.run import run
from . import legends, styling
from .spans import PlottedColumn, check_columns, choices_of, middles_of, model_spans, table_spans

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BORDER: dict[str, Any] = {"colors": "0.35", "linewidths": 0.8}
GRID = 200


class DecidedGrid(NamedTuple):
    """A rule's answers on a grid over two columns.

    `choices` is (up, across), with -1 where no class can produce the point, and `risks` adds an
    axis for the actions. `points` has those two columns of the user's rows, if there are any.
    """

    spans: list[PlottedColumn]
    rule: Rule
    choices: Array
    risks: Floats
    points: Table | None


def regions(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The action that a model on two columns takes at each point. Impossible cells stay blank.

    Args:
        model: A fitted model, wrapper or policy. It needs `X`, unless its source has `sample`. A
            policy's two columns are its `columns_`, of which its cost may read one.
        X: Rows to draw as points. The plot stretches to hold them.
        y: The class of each of those rows.
        ax: The axes to draw on and return. By default those of a new figure.

    >>> model = minrisk.LDA.from_params([[0, 0], [2, 1]], np.eye(2))
    >>> minrisk.plot.regions(model).get_xlabel()
    'x0'
    """
    inputs = posterior_rule_of(model).inputs
    check_columns(len(inputs.columns) or getattr(model, "n_features_in_", 2), 2, "regions")
    view = find_view(model)
    if view is not None and _can_span_plot(view, X) and (X is not None or y is None):
        grid = _grid_over_model(view, X)
    elif X is not None:
        grid = _grid_over_rows(model, X)
    else:
        raise ValueError("regions needs X for y, and to know where to plot a model of this kind")
    truth = None
    if y is not None and grid.points is not None:
        target, classes = read_target(y, None, grid.points.n_rows), grid.rule.classes
        truth = place_classes(target, CostTable(classes, classes), None)[0]
    ax = styling.get_axes(ax)
    _draw(ax, grid, truth)
    return ax


def _can_span_plot(view: ModelView, X: Any) -> bool:
    """Whether the model's distribution says where to plot. A cost by row needs `X` instead."""
    is_on_plane = isinstance(view.model, Generative) and len(view.fitted.schema.contents) == 2
    return is_on_plane and (X is None or view.decides_by_cell)


def _grid_over_model(view: ModelView, X: Any) -> DecidedGrid:
    """The grid over where the model's classes lie, and the rows of `X` too."""
    rule = view.rule_on_model_columns("plot.regions")
    points = None if X is None else view.read(X)
    spans = model_spans(view.fitted, points)
    rows = cells.assemble(_mesh(spans), view.fitted.schema)
    choices = choices_of(view, rule, rows)
    risks = np.zeros((len(rows), len(rule.actions)))
    risks[choices >= 0] = run(rule, rows[choices >= 0], prediction.RISKS)
    shape = len(spans[1].values), len(spans[0].values)
    return DecidedGrid(spans, rule, choices.reshape(shape), risks.reshape(*shape, -1), points)


def _grid_over_rows(model: Any, X: Any) -> DecidedGrid:
    """The grid over where the rows of `X` lie, for a model that cannot say."""
    inputs = posterior_rule_of(model).inputs
    if isinstance(inputs, PickedInputs):
        given = inputs.read(X)
        X = given.select([given.find(column, "the policy") for column in inputs.columns])
    points = read_table(X, "X")
    check_columns(points.n_columns, 2, "regions")
    # Beyond its rows, a policy might meet a probability above 1 or a negative amount.
    spans = table_spans(points, 0 if isinstance(inputs, PickedInputs) else 0.05)
    rows = _rows_like(X, _mesh(spans))
    if isinstance(inputs, PickedInputs):
        rows = Picker(rows, inputs.columns)
    rule = rule_for(model, rows)
    shape = len(spans[1].values), len(spans[0].values)
    risks = run(rule, rows, prediction.RISKS).reshape(*shape, -1)
    return DecidedGrid(spans, rule, risks.argmin(axis=2), risks, points)


def _draw(ax: Axes, grid: DecidedGrid, truth: Array | None) -> None:
    """Draw the regions, their borders and names, the user's rows, and the legend."""
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    spans, choices = grid.spans, grid.choices
    classes, actions = grid.rule.classes.tolist(), grid.rule.actions.tolist()
    colours = [styling.area_colour(k) for k in _owners(classes, actions, grid.rule.costs)]
    across, up = (styling.on_axis(span, span.edges) for span in spans)
    shading: dict[str, Any] = {"vmin": -0.5, "vmax": len(actions) - 0.5, "rasterized": True}
    ax.pcolormesh(
        across, up, np.ma.masked_less(choices, 0), cmap=ListedColormap(colours), **shading
    )
    if any(span.has_cells for span in spans):
        _draw_cell_borders(ax, choices, across, up)
    else:
        _draw_smooth_borders(ax, choices, grid.risks, across, up)
    patches = {actions[a]: Patch(facecolor=colours[a]) for a in np.unique(choices[choices >= 0])}
    entries: list[tuple[Any, str]] = []
    xs = ys = np.empty(0)
    if grid.points is not None:
        xs, ys = (styling.on_axis(s, s.places(grid.points, j)) for j, s in enumerate(spans))
        for k, dots in _draw_points(ax, xs, ys, truth).items():
            patch = patches.pop(classes[k], None)  # a class and its action share one entry
            entries.append((dots if patch is None else (patch, dots), f"class {classes[k]}"))
    _name_regions(ax, choices, across, up, actions, (xs, ys))
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    styling.label_axis(ax.xaxis, spans[0])
    styling.label_axis(ax.yaxis, spans[1])
    legends.show(ax, entries + [(patch, f"decide {action}") for action, patch in patches.items()])


def _draw_points(ax: Axes, xs: Array, ys: Array, truth: Array | None) -> dict[int, Any]:
    """Draw the rows, and return the dots of each class by its position."""
    size = float(np.clip(6000 / len(xs) if len(xs) else 0, 4, 22))
    look: dict[str, Any] = {"s": size, "edgecolors": "0.2", "linewidths": size / 70, "zorder": 3}
    if truth is None:
        ax.scatter(xs, ys, color="white", **look)
        return {}
    return {
        k: ax.scatter(xs[truth == k], ys[truth == k], **styling.marker_style(k), **look)
        for k in np.unique(truth).tolist()
    }


def _owners(classes: list[Any], actions: list[Any], costs: CostTable) -> list[int]:
    """Each action's colour: that of the class it is named after or suits best, else a new one."""
    owners = {actions.index(label): k for k, label in enumerate(classes) if label in actions}
    if not costs.vectors and not owners:
        owners = {int(a): k for k, a in enumerate(costs.matrix.argmin(axis=1))}
    others = [a for a in range(len(actions)) if a not in owners]
    owners |= {a: len(classes) + i for i, a in enumerate(others)}
    return [owners[a] for a in range(len(actions))]


def _draw_cell_borders(ax: Axes, choices: Array, across: Array, up: Array) -> None:
    i, j = np.nonzero(choices[:, 1:] != choices[:, :-1])
    ax.vlines(across[j + 1], up[i], up[i + 1], **BORDER)
    i, j = np.nonzero(choices[1:] != choices[:-1])
    ax.hlines(up[i + 1], across[j], across[j + 1], **BORDER)


def _draw_smooth_borders(ax: Axes, choices: Array, risks: Floats, across: Array, up: Array) -> None:
    """Draw where an action's lead over its best rival passes through 0."""
    taken = np.unique(choices[choices >= 0])
    if len(np.unique(choices)) < 2:
        return
    risks = np.pad(
        risks[..., taken].clip(max=1e300), [(0, 0), (0, 0), (0, 1)], constant_values=1e300
    )
    least, second = np.moveaxis(np.partition(risks, 1, axis=2)[..., :2], 2, 0)
    middles = middles_of(across), middles_of(up)
    for i, a in enumerate(taken):
        lead = np.where(
            choices == a,
            np.maximum(second - least, 1e-300),
            np.minimum(least - risks[..., i], -1e-300),
        )
        ax.contour(*middles, lead, [0], **BORDER)


def _name_regions(
    ax: Axes,
    choices: Array,
    across: Array,
    up: Array,
    actions: list[Any],
    points: tuple[Array, Array],
) -> None:
    """Write each action where its region is free of points, so colour is not the only clue."""
    with IMPORT_LOCK:
        from scipy.ndimage import distance_transform_edt

    xs, ys = (np.linspace(edges[0], edges[-1], GRID + 1) for edges in (across, up))
    middles = middles_of(xs), middles_of(ys)
    grid = choices[
        np.ix_(np.searchsorted(up, middles[1]) - 1, np.searchsorted(across, middles[0]) - 1)
    ]
    is_free = np.histogram2d(points[1], points[0], [ys, xs])[0] == 0
    for a in np.unique(grid[grid >= 0]):
        name = str(actions[a])
        # In halves of the label's height and width.
        steps = 1 / (0.04 * GRID), 1 / ((0.009 * len(name) + 0.02) * GRID)
        room = np.pad((grid == a) & is_free, 1)
        depths = np.asarray(distance_transform_edt(room, steps))[1:-1, 1:-1]
        i, j = np.unravel_index(depths.argmax(), depths.shape)
        if depths[i, j] >= 1.2:
            look: dict[str, Any] = {
                "ha": "center",
                "va": "center",
                "color": "0.25",
                "style": "italic",
            }
            ax.text(middles[0][j], middles[1][i], name, **look, **styling.PLAIN)


def _mesh(spans: list[PlottedColumn]) -> list[Array]:
    return [part.ravel() for part in np.meshgrid(*(span.values for span in spans))]


def _rows_like(X: Any, columns: list[Array]) -> Any:
    """The columns as rows: a frame if `X` is one, since the model may pick them by name."""
    if not is_frame(X):
        return np.column_stack(columns)
    import narwhals

    frame = narwhals.from_native(X, eager_only=True)
    named = dict(zip(frame.columns, columns, strict=True))
    return narwhals.from_dict(named, backend=frame.implementation).to_native()
