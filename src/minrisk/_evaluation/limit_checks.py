"""Whether decisions kept each limit of a policy."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np

from .._kernels.types import Array, Floats
from .._limits.caps import SHARE_ROUNDING
from .._limits.limit import AnyLimit, ClassLimit, Parity
from .price_texts import describe_price
from .rates import RatesByClass, class_share, shares_by_group
from .rows import JudgedRows

# From the least to the most worrying.
STATUSES = NO_ROWS, KEPT, UNKNOWN, OVER, BROKEN = (
    "no rows",
    "kept",
    "cannot be told",
    "over, within chance",
    "broken",
)


@dataclass(frozen=True, kw_only=True)
class LimitCheck:
    """How one limit of a policy fared on the rows of a report.

    Attributes:
        limit: The `Limit`, `ClassLimit` or `Parity`.
        name: The limit as it is written.
        allowed: The greatest share, or for a `Parity` the greatest gap between two groups.
        reached: The share or the gap in these rows. NaN if there were none to count.
        interval: (low, high) for `reached` in the population.
        status: "broken" if the whole interval is above `allowed`, "over, within chance" if only
            `reached` is, and else "kept". It is "cannot be told" if that depends on rows of
            propensity 0, and "no rows" if there were none. It is None where the limit sets no
            bound: in a segment, and in one group of a `Parity`.
        price: As in the policy's `prices_`. None for a group that is new to it.
        price_text: What the price means, as a sentence.
        group: The group that the figures are for. With `per`, that is the one that fared worst.
        groups: With `per` or for a `Parity`, a check for each group. Their intervals are widened so
            that they hold all at once.
    """

    limit: AnyLimit
    name: str
    allowed: float
    reached: float
    interval: tuple[float, float]
    status: str | None
    price: Any
    price_text: str
    group: Any = None
    groups: dict[Any, LimitCheck] | None = None

    @property
    def is_broken(self) -> bool:
        """Whether the limit was exceeded by more than chance explains."""
        return self.status == BROKEN

    def shares(self) -> float | dict[Any, float]:
        """The share reached, or with groups that of each."""
        if self.groups is None:
            return self.reached
        return {group: check.reached for group, check in self.groups.items()}

    def to_dict(self) -> dict[str, Any]:
        """Each attribute but `limit`, as plain Python values."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name != "limit"}
        if self.groups is not None:
            values["groups"] = {group: check.to_dict() for group, check in self.groups.items()}
        return values | {"interval": list(self.interval), "is_broken": self.is_broken}

    def without_status(self) -> LimitCheck:
        """The same figures, for rows on which the limit was never promised to hold."""
        groups = self.groups and {g: check.without_status() for g, check in self.groups.items()}
        return replace(self, status=None, groups=groups)


class CountedLimit(NamedTuple):
    """A limit, with what it reads in each row. Actions and classes are positions."""

    limit: AnyLimit
    actions: tuple[int, ...]
    true_class: int | None
    sizes: Floats | None
    codes: Array | None  # positions in `groups`, or -1 for a row in none
    groups: list[Any]  # [None] for a limit without groups, as which the next two have one entry
    allowed: list[float]
    prices: list[float | None]
    fitted_prices: Mapping[Any, float]  # by the groups of the fit
    is_flat: bool  # whether the price is charged on every row, and not by its class

    def take(self, rows: Array | slice) -> CountedLimit:
        return self._replace(
            sizes=None if self.sizes is None else self.sizes[rows],
            codes=None if self.codes is None else self.codes[rows],
        )


def check_limit(counted: CountedLimit, rows: JudgedRows, confidence: float) -> LimitCheck:
    limit, name, present = counted.limit, repr(counted.limit), [0]
    if counted.codes is not None:
        present = np.flatnonzero(np.bincount(counted.codes + 1)[1:]).tolist()
    n_claims = len(present) * (len(present) - 1) // 2 if isinstance(limit, Parity) else len(present)
    found, is_unverified = _count(counted, rows, 1 - (1 - confidence) / max(n_claims, 1))

    def check_of(g: int) -> LimitCheck:
        reached, (low, high) = float(found.values[g]), found.intervals[g].tolist()
        return LimitCheck(
            limit=limit,
            name=name,
            allowed=counted.allowed[g],
            reached=reached,
            interval=(low, high),
            status=_status(counted.allowed[g], reached, (low, high), is_unverified),
            price=counted.prices[g],
            price_text=describe_price(
                limit, {counted.groups[g]: counted.prices[g]}, counted.is_flat
            ),
            group=counted.groups[g],
        )

    if counted.codes is None:
        return check_of(0)
    groups = {counted.groups[g]: check_of(g) for g in present}
    prices = dict(counted.fitted_prices)
    whole = LimitCheck(
        limit=limit,
        name=name,
        allowed=np.nan,
        reached=np.nan,
        interval=(np.nan, np.nan),
        status=NO_ROWS,
        price=prices,
        price_text=describe_price(limit, prices, counted.is_flat),
        groups=groups,
    )
    if isinstance(limit, Parity):
        gap, interval = _gap(found, is_unverified)
        return replace(
            whole,
            allowed=limit.within,
            reached=gap,
            interval=interval,
            status=_status(limit.within, gap, interval, is_unverified),
            groups={g: replace(check, allowed=np.nan, status=None) for g, check in groups.items()},
        )
    worst = max(groups.values(), key=_worry, default=whole)
    return replace(worst, price=prices, price_text=whole.price_text, groups=groups)


def _count(counted: CountedLimit, rows: JudgedRows, confidence: float) -> tuple[RatesByClass, bool]:
    """The share in each group, and whether any rests on rows that could get no label."""
    is_taken, k = np.isin(rows.taken, counted.actions), counted.true_class
    is_class_limit = isinstance(counted.limit, ClassLimit)
    rows = rows.with_priors_as_weights()
    is_counted = is_taken if is_class_limit else np.ones(len(is_taken), bool)
    if counted.sizes is not None:
        rows, is_counted = rows.scaled(counted.sizes), is_counted & (counted.sizes > 0)
    if counted.codes is not None:
        is_counted = is_counted & (counted.codes >= 0)
    if k is not None and not is_class_limit and rows.labelling is None:
        is_counted = is_counted & (rows.truth == k)
    kept, n_groups = np.flatnonzero(is_counted), len(counted.groups)
    if not len(kept):
        return RatesByClass(np.full(n_groups, np.nan), np.full((n_groups, 2), np.nan)), False
    rows = rows if len(kept) == len(is_counted) else rows.take(kept)
    is_unverified = (
        k is not None and rows.labelling is not None and not rows.labelling.propensity.all()
    )
    if is_class_limit:
        assert k is not None
        share, interval = class_share(rows, k, confidence)
        return RatesByClass(np.array([share]), np.array([interval])), is_unverified
    codes = np.zeros(len(kept), np.intp) if counted.codes is None else counted.codes[kept]
    return shares_by_group(rows, k, codes, n_groups, is_taken[kept], confidence), is_unverified


def _gap(found: RatesByClass, is_unverified: bool) -> tuple[float, tuple[float, float]]:
    """The greatest share less the least, with the furthest ends of any two groups' difference.

    Errors of chance add up as squares, as by Newcombe. What no label can show adds up in full.
    """
    has_rows = ~np.isnan(found.values)
    if not has_rows.any():
        return np.nan, (np.nan, np.nan)
    shares, (lows, highs) = found.values[has_rows], found.intervals[has_rows].T
    join, low, high = np.add if is_unverified else np.hypot, 0.0, 0.0
    for g, share in enumerate(shares):
        others = np.arange(len(shares)) != g
        least = share - shares - join(share - lows[g], highs - shares)
        most = share - shares + join(highs[g] - share, shares - lows)
        low, high = least[others].max(initial=low), most[others].max(initial=high)
    return float(np.ptp(shares)), (float(low), float(high))


def _status(
    allowed: float, reached: float, interval: tuple[float, float], is_unverified: bool
) -> str | None:
    if np.isnan(reached):
        return NO_ROWS
    if np.isnan(allowed):  # a dict of shares does not list this group
        return None
    low, high = interval
    if low > allowed + SHARE_ROUNDING:
        return BROKEN
    if is_unverified and high > allowed:
        return UNKNOWN
    return OVER if reached > allowed + SHARE_ROUNDING else KEPT


def _worry(check: LimitCheck) -> tuple[int, float]:
    rank = -1 if check.status is None else STATUSES.index(check.status)
    return rank, float(np.nan_to_num(check.reached - check.allowed))
