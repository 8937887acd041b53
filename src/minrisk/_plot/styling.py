"""Colours and axes for the plots. A label is always shown as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._kernels.types import Array
from .._models.columns.cells import as_times
from .spans import PlottedColumn

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's palette, then Paul Tol's muted one. Both are made for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442", "#000000")
COLOURS_BEYOND = ("#882255", "#332288", "#999933", "#44AA99", "#AA4499", "#CC6677", "#117733")
DASHES = ("-", "--", "-.", ":")
MARKERS = ("o", "^", "s", "D", "v", "P", "X")
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
GUIDE: dict[str, Any] = {"color": "0.4", "linewidth": 1, "zorder": 1.5}


def get_axes(ax: Axes | None) -> Axes:
    try:
        from matplotlib.axes import Axes
    except ImportError as error:
        raise ImportError('minrisk.plot needs matplotlib: pip install "minrisk[plot]"') from error
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(7.5, 4.5), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def colour(k: int) -> str:
    return (palette := COLOURS + COLOURS_BEYOND)[k % len(palette)]


def line_style(k: int) -> dict[str, Any]:
    return {"color": colour(k), "linestyle": DASHES[k // len(COLOURS + COLOURS_BEYOND) % 4]}


def marker_style(k: int) -> dict[str, Any]:
    return {"color": colour(k), "marker": MARKERS[k % len(MARKERS)]}


def area_colour(k: int) -> Any:
    """Pale, so that points and lines show on top."""
    from matplotlib.colors import to_rgb

    return tuple(0.78 + 0.22 * part for part in to_rgb(colour(k)))


def on_axis(span: PlottedColumn, places: Array) -> Array:
    """Places as matplotlib counts them, which differs only for dates."""
    if span.content != "date" or span.has_categories:
        return places
    from matplotlib.dates import date2num

    origin: float = date2num(np.datetime64(0, "s"))  # type: ignore[no-untyped-call]
    return np.asarray(origin + places / 86400)


def label_axis(axis: Any, span: PlottedColumn) -> None:
    name = span.name
    if span.has_categories:
        is_time = span.content in ("date", "duration")
        labels = (as_times(span.values, span.content) if is_time else span.values).tolist()
        axis.set_ticks(span.middles, list(map(str, labels)), **PLAIN)
    elif span.content == "date":
        from matplotlib.dates import ConciseDateFormatter

        axis.axis_date()
        axis.set_major_formatter(ConciseDateFormatter(axis.get_major_locator()))  # type: ignore[no-untyped-call]
    elif span.content == "duration":
        name += " (seconds)"
    axis.set_label_text(name, **PLAIN)
