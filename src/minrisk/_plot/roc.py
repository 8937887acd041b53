"""The ROC curve, and where a cost puts the rule on it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._costs.types import CostLike
from .._decision.bands import exact_bands
from .._decision.proba import Proba
from .._evaluation.rates import mean_costs
from .._inputs.messages import one_warning, show
from .._inputs.options import PriorsLike
from .._inputs.table import Table
from .._reports.labelled import ScoredRows, read_labelled
from . import legends, styling

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def roc(
    y: Any,
    proba: Any,
    cost: CostLike | None = None,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: PriorsLike | None = None,
    sample_weight: Any = None,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The ROC curve, the point at which `decide` operates, and the line of equal cost there.

    Where the curve rises above that line, another threshold would have been cheaper on these rows.

    Args:
        y, proba, classes, priors, sample_weight, label, ax: As in `cost_curve`.
        cost: As in `decide`. With more than two actions, each threshold gets a point and a line.
            Costs that differ by row enter the line as their means in each class.
        positive: The class of the sensitivity. It may be left out as in `decide`.

    >>> minrisk.plot.roc([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], [[0, 1], [5, 0]]).get_xlabel()
    '1 − specificity'
    """
    with one_warning():
        rows = read_labelled(
            y, proba, classes, positive, priors, sample_weight, cost=cost, about_one="roc"
        )
    ranked = rows.ranked()
    absent = np.setdiff1d([0, 1], rows.truth)
    if len(absent):
        raise ValueError(
            f"roc needs rows of both classes, but y has none of {show(rows.labels[absent[0]])}"
        )
    false = ranked.negatives[::-1] / ranked.negatives[0]
    true = ranked.positives[::-1] / ranked.positives[0]
    points = _operating_points(rows, float(ranked.negatives[0] / ranked.positives[0]))

    ax = styling.get_axes(ax)
    style = styling.line_style(len(legends.series_of(ax)))
    area = np.diff(false) @ (true[1:] + true[:-1]) / 2
    (line,) = ax.plot(false, true, linewidth=2, **style)
    legends.enter(line, f"AUC {area:.3f}" if label is None else str(label), is_series=True)
    for x, height, slope in points:
        dot: dict[str, Any] = {
            "markeredgecolor": "black",
            "markersize": 8,
            "zorder": 3,
            "clip_on": False,
        }
        legends.enter(
            ax.plot([x], [height], "o", color=style["color"], **dot)[0], "operating point"
        )
        if slope is not None:
            ends = np.clip(x + (np.array([0, 1]) - height) / slope, 0, 1)
            (line,) = ax.plot(
                ends, height + slope * (ends - x), "--", color=style["color"], linewidth=1
            )
            legends.enter(line, "equal cost")
    legends.draw_guide(ax, [0, 1], [0, 1], "chance", ":")
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel="1 − specificity", aspect="equal")
    ax.set_ylabel(f"sensitivity for class {rows.labels[rows.positive]}", **styling.PLAIN)
    legends.show_entered(ax)
    return ax


def _operating_points(
    rows: ScoredRows, odds_against: float
) -> list[tuple[float, float, float | None]]:
    """For each threshold, the two rates of the decisions above it, and the slope of equal cost."""
    sides = [1 - rows.positive, rows.positive]
    choices = Proba(Table(rows.proba), rows.costs).choices()
    matrix = mean_costs(rows.costs, rows.truth, rows.shares)[sides]
    bands = exact_bands(matrix)
    with np.errstate(invalid="ignore"):
        leanings = matrix[0] - matrix[1]  # greater for an action that suits the positive class more
    if len(bands) == 1:
        corner = float(leanings[bands[0][0]] > leanings.min())
        return [(corner, corner, None)]
    points: list[tuple[float, float, float | None]] = []
    for action, threshold, _ in bands[1:]:
        is_above = leanings[choices] >= leanings[action]
        false, true = (np.average(is_above, weights=rows.shares * (rows.truth == k)) for k in sides)
        points.append(
            (float(false), float(true), odds_against * float(threshold / (1 - threshold)))
        )
    return points
