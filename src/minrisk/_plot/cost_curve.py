"""The risk of two classes against the ratio of their costs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._kernels.types import Floats
from .._reports.labelled import read_labelled
from . import legends, styling

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def cost_curve(
    y: Any,
    proba: Any,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: Any = None,
    sample_weight: Any = None,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """For two classes: the risk against the ratio of the two errors' costs, which add up to 1.

    Args:
        y: The class of each row.
        proba: (rows, 2), or 1-D for the class `positive`.
        classes: The labels of its columns. By default a frame's names, else the sorted classes.
        positive: The class that can be missed. It may be left out as in `decide`.
        priors: Reweigh the rows so that the classes have these shares. `proba` is used as it is.
        sample_weight: What each row counts for.
        label: The model's name in the legend.
        ax: The axes to draw on and return, which may hold other models. By default a new figure's.

    >>> minrisk.plot.cost_curve([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).get_xscale()
    'log'
    """
    rows = read_labelled(y, proba, classes, positive, priors, sample_weight)
    if len(rows.labels) != 2:
        raise ValueError(f"cost_curve needs two classes, but proba has {len(rows.labels)}")
    ranked = rows.ranked()
    negatives, positives = ranked.negatives[0], ranked.positives[0]
    # The odds are where the best single action changes, so the curve must reach past them.
    odds = negatives / positives if negatives and positives else 1.0
    ratios = np.geomspace(min(0.01, odds / 10), max(100, odds * 10), 401)
    false_alarm, miss = 1 / (1 + ratios), ratios / (1 + ratios)

    def risks(thresholds: Floats) -> Floats:
        false, true = ranked.treated(thresholds, at_a_tie=False)
        return np.asarray(miss * (positives - true) + false_alarm * false)

    ax = styling.get_axes(ax)
    colour = styling.colour(len(legends.series_of(ax)))
    (line,) = ax.plot(ratios, least := risks(false_alarm), color=colour, linewidth=2)
    legends.enter(line, "least expected cost" if label is None else str(label), is_series=True)
    (line,) = ax.plot(ratios, risks(np.array([0.5])), color=colour, linestyle="--", linewidth=1)
    legends.enter(line, "most probable class" if label is None else f"{label}, most probable class")
    constant = np.minimum(miss * positives, false_alarm * negatives)
    legends.draw_guide(ax, ratios, constant, "best single action", "-.")
    earlier = ax.get_ylim()[1] if len(legends.series_of(ax)) > 1 else 0
    top = max(1.25 * constant.max(), 1.05 * least.max(), earlier) or 1
    ax.set(xscale="log", xlim=ratios[[0, -1]], ylim=(0, top))
    name = rows.labels[rows.positive]
    ax.set_xlabel(f"cost of missing class {name} / cost of a false alarm", **styling.PLAIN)
    ax.set_ylabel("risk, when the two costs add up to 1")
    legends.show_entered(ax)
    return ax
