"""The mean cost against the size of a limit."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._limits.limit import Parity, share_of
from .._policy.frontier import Frontier
from . import legends, styling

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def frontier(table: Frontier, *, label: Any = None, ax: Axes | None = None) -> Axes:
    """The mean cost at each size of a limit, with its interval.

    A dotted line marks the policy's own share, and a cross marks each share at which the limits
    cannot hold. Shares that differ by group are drawn at their mean.

    Args:
        table: What `Policy.frontier` returned.
        label, ax: As in `cost_curve`.

    >>> X, y = [[0.1], [0.6], [0.7], [0.9]], ["legit", "legit", "fraud", "fraud"]
    >>> limits = [minrisk.Limit("fraud", 0.25)]
    >>> policy = minrisk.Policy({"fraud": 0, "legit": None}, limits=limits).fit(X)
    >>> minrisk.plot.frontier(policy.frontier(X, y, 0, [0.25, 0.5])).get_ylabel()
    'mean cost'
    """
    if not isinstance(table, Frontier):
        raise TypeError(f"table must come from policy.frontier, but is a {type(table).__name__}")
    ax = styling.get_axes(ax)
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    shares = np.array([_mean(share) for share in table.share.tolist()])
    order, number = np.argsort(shares), len(legends.series_of(ax))
    (line,) = ax.plot(
        shares[order], table.risk[order], linewidth=2, markersize=5, **styling.marker_style(number)
    )
    legends.enter(line, "mean cost" if label is None else str(label), is_series=True)
    colour = styling.colour(number)
    ax.fill_between(shares[order], *table.interval[order].T, color=colour, alpha=0.15, linewidth=0)
    own = _mean(share_of(table.limit))
    legends.enter(ax.axvline(own, linestyle=":", **styling.GUIDE), "the limit now")
    if not table.feasible.all():
        refused = shares[~table.feasible]
        along_the_foot: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "color": colour}
        (crosses,) = ax.plot(refused, np.full(len(refused), 0.04), "x", **along_the_foot)
        legends.enter(crosses, "cannot hold")
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
    allowed = "gap allowed" if isinstance(table.limit, Parity) else "share allowed"
    ax.set(xlabel=allowed, ylabel="mean cost")
    legends.show_entered(ax)
    return ax


def _mean(share: float | Mapping[Any, float]) -> float:
    return float(np.mean(list(share.values()))) if isinstance(share, Mapping) else share
