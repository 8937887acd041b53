"""The charts, as images inside the page. The names stand beside them, and never in them."""

from __future__ import annotations

import base64
import io
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ..._policy.frontier import Frontier
from ..._policy.trials import Trials
from ..._reports.labelled import read_labelled
from ..frontier import frontier
from ..reliability import draw_reliability
from .segments import LEAST_ROWS
from .tables import name_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_CLASSES = 6
MOST_BINS = 10
LEAST_CASES = 10  # expected in one group, where there are enough
LOOK = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "minrisk",  # so that the same figures give the same file
}


def frontier_chart(found: Frontier) -> str:
    return _image(lambda ax: frontier(found, ax=ax))


def calibration_charts(trials: Trials) -> dict[str, str]:
    """By class: the rarer of two, or else the commonest few."""
    rows, proba = trials.rows.labelled(), trials.proba[trials.kept]
    if trials.rows.labelling is not None:
        proba = proba[trials.rows.labelling.is_seen]
    classes, weights = rows.costs.classes.tolist(), rows.shares()
    if len(proba) < LEAST_ROWS:
        return {}
    commonest = np.argsort(-np.bincount(rows.truth, weights, len(classes)), kind="stable").tolist()

    def chart(k: int) -> str:
        def draw(ax: Axes) -> None:
            is_class, chances = (rows.truth == k).astype(np.int8), proba[:, k].clip(0, 1)
            scored = read_labelled(is_class, chances, [0, 1], 1, None, weights)
            n_bins = int(np.clip(chances.sum() // LEAST_CASES, 2, MOST_BINS))
            draw_reliability(
                scored, np.ones(len(scored.truth)), n_bins, "observed", ax, by_cases=True
            )
            ax.set_ylabel("observed share")

        return _image(draw)

    drawn = commonest[1:] if len(classes) == 2 else commonest[:MOST_CLASSES]
    return {name_of(classes[k]): chart(k) for k in drawn}


def _image(draw: Callable[[Axes], object]) -> str:
    """An address that holds the drawing itself, made without the user's own style."""
    from matplotlib import style
    from matplotlib.figure import Figure

    with style.context(["default", LOOK]), io.BytesIO() as file:
        figure = Figure(figsize=(4.2, 3.2), layout="constrained")
        draw(figure.subplots())
        figure.savefig(file, format="svg", metadata={"Date": None})
        return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()
