"""How often a class occurs, against its probability."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .._evaluation.shares import share_interval
from .._evaluation.tallies import Tally
from .._inputs.alignment import check_aligned
from .._inputs.arrays import read_whole_number
from .._inputs.labels import read_vector
from .._inputs.weights import read_row_weights
from .._kernels.types import Floats
from .._reports.labelled import ScoredRows, read_labelled
from . import legends, styling

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STRIP = 0.12  # the height of the histogram, as a share of the axes


def reliability(
    y: Any,
    proba: Any,
    *,
    classes: Any = None,
    positive: Any = None,
    priors: Any = None,
    sample_weight: Any = None,
    repeats: Any = None,
    label: Any = None,
    bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """How often a class occurs against its probability, with 95% intervals.

    A histogram along the bottom shows where the probabilities lie. The axes reach only as far as
    those do, and are logarithmic if they crowd near 0. Of two classes only the positive one is
    drawn, since the other is its mirror image.

    Args:
        y, proba, classes, positive, priors, label, ax: As in `cost_curve`, for any classes.
        sample_weight, repeats: As in `evaluate`.
        bins: How many groups of about equal weight to form. Equal probabilities stay together.

    >>> minrisk.plot.reliability([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9], bins=2).get_xlabel()
    'predicted probability'
    """
    bins = read_whole_number(bins, "bins", 1)
    check_aligned(y=y, proba=proba, sample_weight=sample_weight, repeats=repeats)
    weights = read_row_weights(sample_weight, repeats, len(read_vector(y, "y").values))
    rows = read_labelled(y, proba, classes, positive, priors, weights.total())
    counts = np.ones(len(rows.truth))
    if repeats is not None:  # read alike, so that the same rows are left out
        counts = read_labelled(y, proba, classes, positive, priors, weights.repeats).counts
    return draw_reliability(rows, counts, bins, label, ax)


def draw_reliability(
    rows: ScoredRows, counts: Floats, bins: int, label: Any, ax: Axes | None, by_cases: bool = False
) -> Axes:
    """With `by_cases`, the groups expect equally many cases, which suits a rare class."""
    drawn = [rows.positive] if len(rows.labels) == 2 else list(range(len(rows.labels)))
    groups = [_groups(rows, counts, k, bins, by_cases) for k in drawn]
    ax = styling.get_axes(ax)
    first = len(legends.series_of(ax))
    _scale(ax, np.hstack(groups), float(np.quantile(rows.proba[:, drawn], 0.995)), first > 0)
    legends.draw_guide(ax, [0, 1], [0, 1], "calibrated", ":")
    for i, (k, (claimed, rates, low, high)) in enumerate(zip(drawn, groups, strict=True), first):
        errors, name = np.abs([rates - low, high - rates]), f"class {rows.labels[k]}"
        bars = ax.errorbar(
            claimed, rates, errors, elinewidth=0.6, markersize=5, **styling.marker_style(i)
        )
        if label is not None:
            name = str(label) if len(drawn) == 1 else f"{label}, {name}"
        legends.enter(bars.lines[0], name, is_series=True)
    shade = styling.colour(first) if len(drawn) == 1 else "0.5"
    _draw_histogram(ax, rows.proba[:, drawn].ravel(), rows.shares.repeat(len(drawn)), shade)
    ax.set(xlabel="predicted probability", ylabel="observed share of the class")
    if len(drawn) == 1 and label is not None:
        ax.set_ylabel(f"observed share of class {rows.labels[rows.positive]}", **styling.PLAIN)
    legends.show_entered(ax)
    return ax


def _groups(rows: ScoredRows, repeats: Floats, k: int, bins: int, by_cases: bool) -> Floats:
    """For each group: the mean probability, the class's share, and the ends of its interval."""
    levels, ranks = np.unique(rows.proba[:, k], return_inverse=True)
    masses = np.bincount(ranks, rows.shares)
    parts = masses * levels / (masses @ levels) if by_cases and levels.any() else masses
    middles = np.cumsum(parts) - parts / 2
    groups = np.unique(np.minimum(middles * bins // 1, bins - 1), return_inverse=True)[1]
    importance = rows.shares / repeats
    shape = 2, int(groups.max()) + 1
    tally = Tally.of_rows(
        rows.truth == k, groups[ranks], shape, repeats, importance / importance.max()
    )
    low, high = share_interval(tally.part(1), tally.part(0), 0.95).T
    claimed = np.bincount(groups, levels * masses) / np.bincount(groups, masses)
    return np.array([claimed, tally.total[1] / tally.total.sum(axis=0), low, high])


def _scale(ax: Axes, groups: Floats, most: float, is_shared: bool) -> None:
    claimed, rates, _, highs = groups
    top = min(1.1 * max(most, claimed.max(), rates.max(), min(highs.max(), 2 * most)), 1) or 1.0
    if is_shared:
        top = max(top, ax.get_xlim()[1] / 1.02)
    elif 0 < np.median(claimed) < top / 30:
        # Linear below this, so that a share of 0 still has a place.
        least = max(claimed[claimed > 0].min(), top * 1e-5)
        for set_scale in (ax.set_xscale, ax.set_yscale):
            set_scale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
    room = getattr(ax.xaxis.get_transform(), "linthresh", top / 5) / 10
    ax.set(xlim=(-room, 1.02 * top), ylim=(-room, 1.02 * top))


def _draw_histogram(ax: Axes, values: Floats, shares: Floats, colour: str) -> None:
    scale = ax.xaxis.get_transform()
    ends = scale.transform(np.array([0, min(ax.get_xlim()[1], 1)]))
    edges = scale.inverted().transform(np.linspace(ends[0], ends[1], 51))
    heights = np.histogram(values.clip(0, edges[-1]), edges, weights=shares)[0]
    look: dict[str, Any] = {"fill": True, "alpha": 0.25, "color": colour, "linewidth": 0}
    ax.stairs(STRIP * heights / heights.max(), edges, transform=ax.get_xaxis_transform(), **look)
