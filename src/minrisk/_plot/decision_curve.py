"""Net benefit against the threshold of treatment."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.messages import one_warning
from .._reports.labelled import read_labelled
from .._reports.net_benefit import benefit_at, read_thresholds
from . import legends, styling

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def decision_curve(
    y: Any,
    proba: Any,
    thresholds: Any = None,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: Any = None,
    sample_weight: Any = None,
    label: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """`net_benefit` at each threshold, beside that of treating all and of treating none.

    Args:
        y, proba, classes, priors, sample_weight, label, ax: As in `cost_curve`.
        thresholds: By default those of a model already on `ax`, else as far as `proba` reaches.
        positive: The class that treatment helps. It may be left out as in `decide`.

    >>> minrisk.plot.decision_curve([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9]).get_ylabel()
    'net benefit'
    """
    if thresholds is not None and not len(thresholds := np.sort(read_thresholds(thresholds))):
        raise ValueError("thresholds is empty")
    with one_warning():
        rows = read_labelled(
            y, proba, classes, positive, priors, sample_weight, about_one="decision_curve"
        )
    ranked, ax = rows.ranked(), styling.get_axes(ax)
    prevalence, earlier = float(ranked.positives[0]), legends.series_of(ax)
    if thresholds is None and earlier:
        thresholds = np.asarray(earlier[0].get_xdata())
    elif thresholds is None:  # past the point where all but a fiftieth of the cases go untreated
        reach = ranked.scores[max(int((ranked.positives > prevalence / 50).sum()) - 1, 0)]
        thresholds = np.linspace(0, min(max(1.05 * reach, 2 * prevalence), 0.99) or 0.99, 201)
    (line,) = ax.plot(
        thresholds, benefit_at(ranked, thresholds), linewidth=2, **styling.line_style(len(earlier))
    )
    legends.enter(line, "model" if label is None else str(label), is_series=True)
    everyone = prevalence - thresholds / (1 - thresholds) * ranked.negatives[0]
    legends.draw_guide(ax, thresholds, everyone, "treat all", "--")
    legends.draw_guide(ax, thresholds, np.zeros(len(thresholds)), "treat none", "-")
    top = max(1.08 * prevalence, ax.get_ylim()[1] if earlier else 0) or 1
    ax.set(ylim=(-0.15 * top, top), ylabel="net benefit")
    ax.margins(x=0)
    ax.set_xlabel(f"threshold probability of class {rows.labels[rows.positive]}", **styling.PLAIN)
    legends.show_entered(ax)
    return ax
