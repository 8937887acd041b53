"""Legends, and the memory that lets several models share one axes."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from .._kernels.types import Floats
from .styling import GUIDE, PLAIN

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

MOST_ABOVE = 6  # entries; more go beside the plot
MOST_LETTERS = 28  # on a line beside the plot
ROWS_BESIDE = 16
# The lines drawn so far, each with whether it has a colour of its own.
_drawn: WeakKeyDictionary[Line2D, bool] = WeakKeyDictionary()


def series_of(ax: Axes) -> list[Line2D]:
    """The lines of the models on the axes. The next one takes the next colour."""
    return [line for line in ax.lines if _drawn.get(line)]


def enter(line: Line2D, label: str, is_series: bool = False) -> None:
    """Give the line a place in the legend. A model never shares its entry with another."""
    taken = [other.get_label() for other in line.axes.lines if other in _drawn] if line.axes else []
    numbered = (f"{label} ({n})" if n > 1 else label for n in range(1, len(taken) + 2))
    line.set_label(next(text for text in numbered if text not in taken) if is_series else label)
    _drawn[line] = is_series


def draw_guide(ax: Axes, x: Any, y: Any, label: str, linestyle: str) -> None:
    """Draw a grey line to compare with, unless an earlier model has drawn the same."""
    points: Floats = np.column_stack([x, y])
    for line in (line for line in ax.lines if line.get_label() == label):
        if np.shape(old := line.get_xydata()) == points.shape and np.allclose(old, points, 1e-9, 0):
            return
    enter(ax.plot(x, y, linestyle=linestyle, **GUIDE)[0], label)


def show_entered(ax: Axes) -> None:
    """Also the lines that the user has labelled."""
    lines = [
        line for line in ax.lines if line in _drawn or not str(line.get_label()).startswith("_")
    ]
    lines.sort(key=lambda line: not _drawn.get(line))
    first_by_label = {str(line.get_label()): line for line in reversed(lines)}
    labels = dict.fromkeys(str(line.get_label()) for line in lines)
    show(ax, [(first_by_label[label], label) for label in labels])


def show(ax: Axes, entries: Sequence[tuple[Any, str]], headroom: float = 0) -> None:
    """Outside the plot, where it hides nothing. `headroom` is in lines of text."""
    labels = [label for _, label in entries]
    longest = max(map(len, labels), default=1)
    room = 12 * ax.bbox.width / ax.figure.dpi  # about the letters that fit across
    n_columns = min(max(int(room / (longest + 6)), 1), len(labels))
    place: dict[str, Any]
    if len(labels) <= min(MOST_ABOVE, 3 * n_columns) and longest < room:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 0.3 + headroom}
        n_columns = -(-len(labels) // -(-len(labels) // n_columns)) if labels else 1
    else:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": "small"}
        n_columns = -(-len(labels) // ROWS_BESIDE)
        labels = [textwrap.fill(label, MOST_LETTERS) for label in labels]
    # Matplotlib drops labels that start with an underscore, so they are set afterwards.
    handles = [handle for handle, _ in entries]
    legend = ax.legend(handles, ["label"] * len(labels), ncols=n_columns, frameon=False, **place)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **PLAIN)
