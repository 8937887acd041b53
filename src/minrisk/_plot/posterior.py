"""A model along its one column."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._decision.bands import exact_bands
from .._kernels import prediction
from .._kernels.types import Array, Floats
from .._models.base.abilities import Normalised
from .._models.base.binned import Binned
from .._models.base.generative import Generative
from .._models.base.view import priced_matrix, view_of
from .._models.columns import cells
from .._reports.boundaries import decision_boundaries
from .._rules.rule import Rule
from .._rules.run import run
from . import legends, styling
from .spans import PlottedColumn, check_columns, choices_of, middles_of, model_spans

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def posterior(model: Any, *, ax: Axes | None = None) -> Axes:
    """The likelihoods, posteriors and decisions of a model on one column.

    With two classes, the decision changes where a posterior crosses its threshold. With more and
    a cost of their own, the actions' risks take the place of the likelihoods. A policy's
    thresholds and risks include its prices.

    Args:
        model: A fitted model other than `MultinomialBayes`, or a wrapper or policy on one.
        ax: The axes to draw on and return. By default those of a new figure.

    >>> minrisk.plot.posterior(minrisk.LDA.from_params([[0], [2]], [[1]])).get_ylabel()
    'posterior P(class | x), lines'
    """
    view = view_of(model, Binned, Generative, any_will_do=True)
    rule, fitted = view.rule_on_model_columns("plot.posterior"), view.fitted
    check_columns(len(fitted.schema.contents), 1, "posterior")
    (span,) = model_spans(fitted)
    rows = cells.assemble([span.values], fitted.schema)
    choices = choices_of(view, rule, rows)
    proba = _where_possible(rule, rows, choices >= 0, prediction.PROBA)

    ax = styling.get_axes(ax)
    edges = styling.on_axis(span, span.edges)
    entries = _draw_posteriors(ax, proba, rule.classes.tolist(), span)
    changes = np.flatnonzero(choices[1:] != choices[:-1]) + 1
    cuts = edges[changes] if span.has_cells else styling.on_axis(span, decision_boundaries(model))
    entries += _draw_boundaries(ax, cuts[(edges[0] < cuts) & (cuts < edges[-1])])
    _name_bands(ax, edges[np.r_[0, changes, -1]], choices[np.r_[0, changes]], rule.actions.tolist())
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1), yticks=np.linspace(0, 1, 6))
    ax.set_ylabel("posterior P(class | x), lines")
    if len(rule.classes) == 2 and not rule.charge_keys:
        rarer = 1 if view.priors[1] <= view.priors[0] else 0
        _draw_thresholds(ax, priced_matrix(rule), rarer)
    if len(rule.classes) > 2 and (rule.costs.constants is not None or rule.prices):
        risks = _where_possible(rule, rows, choices >= 0, prediction.RISKS)
        name = "risk R(action | x) + price" if rule.prices else "risk R(action | x)"
        entries += _draw_risks(ax, risks, edges, span, name)
    elif isinstance(view.model, Normalised):
        _shade_likelihoods(ax, fitted.densities(rows), edges, span)
    styling.label_axis(ax.xaxis, span)
    legends.show(ax, entries, headroom=1.3)
    return ax


def _where_possible(rule: Rule, rows: Array, possible: Array, output: int) -> Floats:
    """The rule's probabilities or risks, with NaN in the rows that cannot occur."""
    found = run(rule, rows[possible], output)
    values = np.full((len(rows), found.shape[1]), np.nan)
    values[possible] = found
    return values


def _draw_posteriors(
    ax: Axes, proba: Floats, classes: list[Any], span: PlottedColumn
) -> list[tuple[Any, str]]:
    """Draw a line for each class, and return the entries of the legend."""
    edges, middles = styling.on_axis(span, span.edges), styling.on_axis(span, span.middles)
    entries = []
    for k, label in enumerate(classes):
        style: dict[str, Any] = styling.line_style(k) | {"clip_on": False}
        line: Any
        if span.has_cells:
            line = ax.stairs(proba[:, k], edges, baseline=None, linewidth=2, **style)
        else:
            (line,) = ax.plot(middles, proba[:, k], linewidth=2, **style)
        entries.append((line, f"class {label}"))
    return entries


def _draw_boundaries(ax: Axes, cuts: Array) -> list[tuple[Any, str]]:
    """Draw a line at each cut, and return the one entry of the legend that they share."""
    lines = [ax.axvline(cut, color="black", linestyle="--", linewidth=1) for cut in cuts]
    return [(lines[0], "boundary")] if lines else []


def _draw_thresholds(ax: Axes, matrix: Floats, k: int) -> None:
    """Mark the probabilities of class `k` at which the decision changes."""
    for _, low, _ in exact_bands(matrix[[1 - k, k]])[1:]:
        ax.axhline(float(low), color=styling.colour(k), linestyle=":", linewidth=1.2)
        ax.annotate(
            f"threshold {float(low):.3g}",
            (0.99, float(low)),
            (0, 3 if low < 0.9 else -12),
            ax.get_yaxis_transform(),
            "offset points",
            horizontalalignment="right",
            color=styling.colour(k),
            fontsize="small",
            bbox={"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1},
        )


def _second_axis(ax: Axes, low: float, high: float, label: str) -> Axes:
    """Behind the first, and with its ticks on the same lines."""
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(
        MaxNLocator(5 if low == 0 else 4, steps=[1, 2, 2.5, 4, 5, 10]).tick_values(low, high)
    )
    ticks = ticks[0] + (ticks[1] - ticks[0]) * np.arange(6)
    other: Axes = ax.twinx()
    other.set(ylim=ticks[[0, -1]], yticks=ticks, ylabel=label, zorder=ax.get_zorder() - 1)
    ax.patch.set_visible(False)
    return other


def _shade_likelihoods(ax: Axes, likelihoods: Floats, edges: Array, span: PlottedColumn) -> None:
    label = f"likelihood {'P' if span.has_cells else 'p'}(x | class), shaded"
    other = _second_axis(
        ax, 0, min(1.2 * likelihoods.max(), 1 if span.has_cells else np.inf), label
    )
    for k, heights in enumerate(likelihoods.T):
        other.stairs(heights, edges, fill=True, alpha=0.18, color=styling.colour(k))


def _draw_risks(
    ax: Axes, risks: Floats, edges: Array, span: PlottedColumn, name: str
) -> list[tuple[Any, str]]:
    least = risks.min(axis=1)
    low, high = min(np.nanmin(least), 0), np.nanmax(least)
    other = _second_axis(ax, low, high + (high - low or 1), f"{name}, grey")

    def draw(values: Floats, **look: Any) -> Any:
        values = np.where(np.isfinite(values), values, np.nan)
        if span.has_cells:
            return other.stairs(values, edges, baseline=None, **look)
        return other.plot(middles_of(edges), values, **look)[0]

    thin = [draw(column, color="0.55", linewidth=0.7) for column in risks.T]
    return [
        (thin[0], "an action's risk"),
        (draw(least, color="0.7", linewidth=4, zorder=0), "least risk"),
    ]


def _name_bands(ax: Axes, ends: Array, choices: Array, actions: list[Any]) -> None:
    """Write each band's action above it, or if all its bands are narrow, inside the widest."""
    rooms = 60 * np.diff(ends) / (ends[-1] - ends[0])  # about the letters that fit
    names = {i: str(actions[choices[i]]) for i in np.flatnonzero((choices >= 0) & (rooms > 1))}
    if all(len(f"decide {name}") <= rooms[i] for i, name in names.items()):
        names = {i: f"decide {name}" for i, name in names.items()}
    for i, name in names.items():
        fits = len(name) <= rooms[i]
        if not fits and i != max(np.flatnonzero(choices == choices[i]), key=rooms.__getitem__):
            continue
        ax.text(
            ends[i : i + 2].mean(),
            1.01 if fits else 0.5,
            name if fits or len(name) <= 32 else f"{name[:31]}…",
            transform=ax.get_xaxis_transform(),
            horizontalalignment="center",
            verticalalignment="bottom" if fits else "center",
            rotation=0 if fits else 90,
            **styling.PLAIN,
        )
