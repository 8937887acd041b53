"""What a policy would cost at each size of one limit."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .._display import Printable, Sheet, Span
from .._inputs.arrays import read_whole_number
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._limits.caps import LimitsError
from .._limits.limit import AnyLimit, Parity, share_of
from .trials import Result, Trials

UNKNOWN = (np.nan, np.nan)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Frontier(Printable):
    """What `Policy.frontier` found, with an entry for each share. It prints as a table.

    Attributes:
        limit: The limit that was varied, as the policy has it.
        share: What the limit allowed.
        price: Its price, in the form of an entry of `prices_`.
        risk: The mean cost. Like the other figures, it is NaN where the limits cannot hold.
        interval: (low, high) for each risk.
        gain: The risk at the limit's own share, less this one.
        gain_interval: (low, high) for each gain. It compares the two row by row, and so is much
            narrower than the intervals of the risks suggest.
        feasible: Whether all the limits could hold.
        confidence: That of the intervals.
    """

    limit: AnyLimit
    share: Array
    price: Array
    risk: Floats
    interval: Floats
    gain: Floats
    gain_interval: Floats
    feasible: Array
    confidence: float
    _refusal: str | None  # why the first infeasible share is so

    def to_dict(self) -> dict[str, list[Any]]:
        """Each attribute that has an entry for each share, as a plain list."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: v.tolist() for name, v in values.items() if isinstance(v, np.ndarray)}

    def _parts(self) -> list[Sheet | str]:
        interval = f"{100 * self.confidence:.10g}% interval"
        rows = []
        for i, share in enumerate(self.share.tolist()):
            figures = [
                extent(self.price.item(i)),
                self.risk.item(i),
                Span(*self.interval[i].tolist()),
                self.gain.item(i),
                Span(*self.gain_interval[i].tolist()),
            ]
            blanks = ["", "cannot hold", "", "", ""]
            rows.append([extent(share), *(figures if self.feasible[i] else blanks)])
        name = "within" if isinstance(self.limit, Parity) else "share"
        header = [name, "price", "mean cost", interval, "gain", interval]
        return [
            f"The gain is over {self.limit!r}, with prices set on the same rows.",
            Sheet("The mean cost at each size of the limit", header, rows),
            *([] if self._refusal is None else [self._refusal]),
        ]


class Point(NamedTuple):
    price: Any
    result: Result


def extent(value: float | Mapping[Any, float]) -> float | Span:
    """A number, or the range of those in a dict by group."""
    return Span(min(value.values()), max(value.values())) if isinstance(value, Mapping) else value


def resized_limits(limits: tuple[AnyLimit, ...], limit: Any, shares: Any) -> list[AnyLimit]:
    """The limit at the position `limit`, once for each of `shares`."""
    if not limits:
        raise ValueError("the policy has no limit to vary. Give it one with reprice(limits=...)")
    if read_whole_number(limit, "limit, a position in limits,", 0) >= len(limits):
        raise ValueError(
            f"limit is a position in limits, from 0 to {len(limits) - 1}, but is {limit}"
        )
    if isinstance(shares, Mapping | str) or not np.iterable(shares):
        raise TypeError(f"shares must be a list of shares, not {show(shares)}")
    varied = limits[limit]
    name = "within" if isinstance(varied, Parity) else "share"
    resized = [replace(varied, **{name: share}) for share in shares]
    if not resized:
        raise ValueError("shares is empty")
    return resized


def trace_frontier(
    trials: Trials, position: int, resized: list[AnyLimit], tick: Callable[[], object] = bool
) -> Frontier:
    """Price and judge the policy with each of `resized` at that position. `tick` follows each."""
    try:
        own = trials.own
    except LimitsError:  # another share may still hold on these rows
        own = None
    points, refusals = [], []
    for limit in resized:
        limits = [*trials.limits[:position], limit, *trials.limits[position + 1 :]]
        try:
            is_own = own is not None and limit == trials.limits[position]
            fitted, taken = trials.own if is_own else trials.reprice(limits=limits)
        except LimitsError as error:
            points.append(Point(np.nan, Result(np.nan, UNKNOWN, None, None)))
            refusals.append(f"With {limit!r}, {error}.")
        else:
            result = trials.judge(taken, None if own is None else own.taken)
            if is_own:  # a rule gains nothing over itself, on any rows
                result = replace(result, gain=0.0, gain_interval=(0.0, 0.0))
            points.append(Point(fitted.plain_prices()[position], result))
        tick()
    results = [point.result for point in points]
    return Frontier(
        limit=trials.limits[position],
        share=np.array([share_of(limit) for limit in resized]),
        price=np.array([point.price for point in points]),
        risk=np.array([result.risk for result in results]),
        interval=np.array([result.interval for result in results]),
        gain=np.array([result.gain for result in results], float),
        gain_interval=np.array([result.gain_interval or UNKNOWN for result in results]),
        feasible=np.array([result.interval is not UNKNOWN for result in results]),
        confidence=trials.confidence,
        _refusal=refusals[0] if refusals else None,
    )
