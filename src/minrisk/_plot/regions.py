"""A model's actions over two columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._costs.table import CostTable
from .._decision.risks import place_classes
from .._inputs.frames import is_frame
from .._inputs.labels import read_target
from .._inputs.table import read_table
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .._models.base.abilities import fitted_classifier, fitted_model
from .._models.base.generative import Generative
from .._models.columns import cells
from . import legends, styling
from .spans import PlottedColumn, check_columns, choices_of, middles_of, model_spans, table_spans

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BORDER: dict[str, Any] = {"colors": "0.35", "linewidths": 0.8}
GRID = 200


def regions(model: Any, X: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The action that a model on two columns takes at each point. Impossible cells stay blank.

    Args:
        model: A fitted model. One that has no `sample` needs `X`.
        X: Rows to draw as points. The plot stretches to hold them.
        y: The class of each of those rows.
        ax: The axes to draw on and return. By default those of a new figure.

    >>> model = minrisk.LDA.from_params([[0, 0], [2, 1]], np.eye(2))
    >>> minrisk.plot.regions(model).get_xlabel()
    'x0'
    """
    fitted = fitted_classifier(model)
    check_columns(getattr(model, "n_features_in_", 2), 2, "regions")
    if X is None and (y is not None or not isinstance(model, Generative)):
        raise ValueError("regions needs X for y, and to know where to plot a model of this kind")
    table = None if X is None else read_table(X, "X")
    if isinstance(model, Generative):
        own = fitted_model(model)
        own.fixed_costs("plot.regions")
        spans = model_spans(own, None if X is None else own.read(X))
        rows = cells.assemble(_mesh(spans), own.schema)
    elif table is not None:
        check_columns(table.n_columns, 2, "regions")
        spans = table_spans(table)
        rows = _rows_like(X, _mesh(spans))
    target = None if y is None or table is None else read_target(y, None, table.n_rows)
    if isinstance(model, Generative):
        choices = choices_of(own, rows)
        risks = np.zeros((len(rows), len(model.actions_)))
        risks[choices >= 0] = model.predict_risk(rows[choices >= 0])
    else:
        choices = (risks := model.predict_risk(rows)).argmin(axis=1)
    choices = choices.reshape(len(spans[1].values), -1)
    truth = None
    if target is not None:
        truth = place_classes(target, CostTable(fitted.classes, fitted.classes), None)[0]

    ax = styling.get_axes(ax)
    from matplotlib.colors import ListedColormap
    from matplotlib.patches import Patch

    classes, actions = fitted.classes.tolist(), model.actions_.tolist()
    owners = _owners(classes, actions, fitted.costs)
    colours = [styling.area_colour(k) for k in owners]
    across, up = (styling.on_axis(span, span.edges) for span in spans)
    shading: dict[str, Any] = {"vmin": -0.5, "vmax": len(actions) - 0.5, "rasterized": True}
    ax.pcolormesh(
        across, up, np.ma.masked_less(choices, 0), cmap=ListedColormap(colours), **shading
    )
    if any(span.has_cells for span in spans):
        _draw_cell_borders(ax, choices, across, up)
    else:
        _draw_smooth_borders(ax, choices, risks.reshape(*choices.shape, -1), across, up)
    patches = {actions[a]: Patch(facecolor=colours[a]) for a in np.unique(choices[choices >= 0])}
    entries: list[tuple[Any, str]] = []
    xs = ys = np.empty(0)
    if table is not None:
        xs, ys = (styling.on_axis(span, span.places(table, j)) for j, span in enumerate(spans))
        size = float(np.clip(6000 / len(xs) if len(xs) else 0, 4, 22))
        dots: dict[str, Any] = {
            "s": size,
            "edgecolors": "0.2",
            "linewidths": size / 70,
            "zorder": 3,
        }
        if truth is None:
            ax.scatter(xs, ys, color="white", **dots)
        for k in () if truth is None else np.unique(truth):
            shown = ax.scatter(xs[truth == k], ys[truth == k], **styling.marker_style(k), **dots)
            patch = patches.pop(classes[k], None)  # a class and its action share one entry
            entries.append((shown if patch is None else (patch, shown), f"class {classes[k]}"))
    _name_regions(ax, choices, across, up, actions, (xs, ys))
    ax.set(xlim=across[[0, -1]], ylim=up[[0, -1]])
    styling.label_axis(ax.xaxis, spans[0])
    styling.label_axis(ax.yaxis, spans[1])
    legends.show(ax, entries + [(patch, f"decide {action}") for action, patch in patches.items()])
    return ax


def _owners(classes: list[Any], actions: list[Any], costs: CostTable | None) -> list[int]:
    """Each action's colour: that of the class it is named after or suits best, else a new one."""
    owners = {actions.index(label): k for k, label in enumerate(classes) if label in actions}
    if costs is not None and not costs.vectors and not owners:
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
    """Where an action's lead over its best rival passes through 0, between the points asked."""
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
    """A frame if `X` is one, since the model may pick its columns by name."""
    if not is_frame(X):
        return np.column_stack(columns)
    import narwhals

    frame = narwhals.from_native(X, eager_only=True)
    named = dict(zip(frame.columns, columns, strict=True))
    return narwhals.from_dict(named, backend=frame.implementation).to_native()
