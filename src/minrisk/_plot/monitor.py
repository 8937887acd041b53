"""A monitor's costs, shares and limits by period, with its alarms."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from .._limits.limit import AnyLimit
from .._monitor.batches import allowed_shares
from .._monitor.monitor import Monitor
from .._monitor.periods import Period
from .._monitor.table import MonitorTable
from . import legends, styling

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_ACTIONS = 8  # lines; those of the actions that moved most
DOMINANT = 0.75  # an action with more of the rows would flatten the others' lines
MOST_LIMITS = 4  # panels
MOST_MARKERS = 60
N_TICKS = 6
ALARM_COLOUR = "#B2182B"


def monitor(monitor: Monitor, *, ax: Axes | None = None) -> Axes:
    """The promised and the realised cost by period, above the actions' shares and the limits.

    A red line marks each alarm, in the panel of its kind. The result is the panel of the costs,
    and its `figure` has the others. At most eight actions are drawn, without one that takes most
    of the rows, and the first four limits.

    Args:
        monitor: A `Monitor` that has recorded or resolved some rows.
        ax: Axes on which to draw only the costs, with the alarms of every kind.

    >>> X = np.array([[0.1], [0.2], [0.3], [0.9]])
    >>> monitor = minrisk.Monitor(minrisk.Policy({"fraud": 0, "legit": None}).fit(X), X)
    >>> monitor.record(X, [1, 1, 2, 2])
    >>> minrisk.plot.monitor(monitor).get_ylabel()
    'cost a row'
    """
    if not isinstance(monitor, Monitor):
        raise TypeError(f"monitor must be a minrisk.Monitor, not {type(monitor).__name__}")
    table = monitor.report()
    if not len(table):
        raise ValueError("the monitor has no periods to draw. Call its record or resolve first")
    periods = [line.period for line in table.lines]
    top = styling.get_axes(ax)
    has_shares = any(line.n_rows for line in table.lines)
    limits = list(table.limits[:MOST_LIMITS])
    panels = [top] if ax is not None else _add_panels(top, has_shares + len(limits))
    places = _lay_out(panels[-1], periods)
    _draw_costs(top, places, table)
    panel_of: dict[Any, Axes] = {}
    if ax is None:
        if has_shares:
            panel_of["drift"] = panels[1]
            _draw_shares(panels[1], places, table)
        for i, limit in enumerate(limits):
            panel_of[i] = panels[1 + has_shares + i]
            _draw_limit(panel_of[i], places, [line.limits[i] for line in table.lines], limit)
    place_of = {period.key: place for period, place in zip(periods, places, strict=True)}
    for found in table.findings:
        panel = panel_of.get(found.kind if found.limit is None else found.limit, top)
        dashes = {"cost": "-", "limit": "--", "drift": ":"}[found.kind]
        line = panel.axvline(place_of[found.period.key], color=ALARM_COLOUR, linestyle=dashes)
        legends.enter(line, f"{found.kind} alarm")
    for panel in panels:
        panel.update_datalim([(places[0], 0)])  # so that a change looks no larger than it is
        panel.autoscale_view()
        legends.show_entered(panel)
    return top


def _add_panels(top: Axes, count: int) -> list[Axes]:
    figure = top.get_figure()
    assert figure is not None
    grid = figure.add_gridspec(1 + count, height_ratios=[3] + [2] * count)
    top.set_subplotspec(grid[0])
    figure.set(figheight=3.2 + 1.9 * count)
    panels = [top] + [figure.add_subplot(grid[1 + i], sharex=top) for i in range(count)]
    for panel in panels[:-1]:
        panel.tick_params(labelbottom=False)
    return panels


def _lay_out(ax: Axes, periods: list[Period]) -> list[float]:
    """Label the axis, and give each period's place. Dates and numbers keep their distances."""
    from matplotlib.dates import ConciseDateFormatter, date2num
    from matplotlib.ticker import MaxNLocator

    ax.set_xlabel("period")
    keys = [period.key for period in periods]
    if len(periods) > 1 and periods[0].kind == "a number":
        is_whole = all(isinstance(key, int) for key in keys)
        ax.xaxis.set_major_locator(MaxNLocator(N_TICKS, integer=is_whole))
        ax.ticklabel_format(axis="x", style="plain", useOffset=False)
        return keys
    if len(periods) > N_TICKS and periods[0].kind.startswith("a date"):
        ax.xaxis_date()
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
        return list(date2num(keys))  # type: ignore[no-untyped-call]
    ticks = range(0, len(periods), -(-len(periods) // N_TICKS))
    ax.set_xticks(ticks, [textwrap.fill(periods[i].text, 12) for i in ticks], **styling.PLAIN)
    return list(range(len(periods)))


def _draw_series(ax: Axes, places: list[float], values: Any, label: str, k: int) -> None:
    """A period without a value is passed over, so that a lone value does not vanish in a gap."""
    is_known = np.isfinite(values)
    if is_known.any():
        marker = "o" if is_known.sum() <= MOST_MARKERS else None
        points = np.asarray(places, float)[is_known], np.asarray(values)[is_known]
        (line,) = ax.plot(*points, marker=marker, markersize=3, **styling.line_style(k))
        legends.enter(line, label, is_series=True)


def _draw_costs(ax: Axes, places: list[float], table: MonitorTable) -> None:
    _draw_series(ax, places, [line.realised for line in table.lines], "realised", 1)
    _draw_series(ax, places, [line.promised for line in table.lines], "promised", 0)
    ax.set_ylabel("cost a row")


def _draw_shares(ax: Axes, places: list[float], table: MonitorTable) -> None:
    """Each action beside a dotted line at its share of the reference."""
    shares = np.array([line.shares for line in table.lines])
    moves = np.nanmax(np.abs(shares - table.reference_shares), axis=0)
    drawn = np.sort(np.argsort(-moves, kind="stable")[:MOST_ACTIONS])
    if len(drawn) > 1:
        drawn = drawn[table.reference_shares[drawn] <= DOMINANT]
    for k, a in enumerate(drawn.tolist()):
        _draw_series(ax, places, shares[:, a], str(table.actions[a]), k)
        ax.axhline(table.reference_shares[a], color=styling.colour(k), linewidth=1, linestyle=":")
    ax.set_ylabel("share of rows")


def _draw_limit(ax: Axes, places: list[float], reached: list[float], limit: AnyLimit) -> None:
    _draw_series(ax, places, reached, textwrap.shorten(repr(limit), 60), 0)
    share = getattr(limit, "share", None)
    groups = tuple(share) if isinstance(share, dict) else (None,)
    for allowed in sorted(set(allowed_shares(limit, groups).tolist()) - {1.0}):
        legends.enter(ax.axhline(allowed, linestyle="--", **styling.GUIDE), "allowed")
    ax.set_ylabel("share reached" if share is not None else "widest gap")
