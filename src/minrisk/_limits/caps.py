"""Caps on how often an action is taken, each read into a number of rows."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from enum import Enum, auto
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._inputs.arrays import read_number
from .._inputs.labels import plain_label, positions_of
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK

SHARE_ROUNDING = 1e-12  # 0.52 - 0.5 is more than 0.02
MOST_ROUNDED = 0.01  # of a parity's rows: what its groups that may be rounded hold together


class LimitsError(ValueError):
    """The arguments are sound, but no rule was found that keeps the limits on these rows."""


class Kind(Enum):
    """What a cap bounds, and so how its price is charged."""

    SHARE = auto()  # Its price is never negative.
    CLASS = auto()  # A row weighs its class, 0 or 1, less `fraction`, and the sum is at most 0.
    PARITY = auto()  # Groups' shares differ by at most `fraction`. A price has either sign.


class Cap(NamedTuple):
    """The `weights` of the rows that get one of `actions` may add up to `cap`, out of `total`.

    The caps of a limit by group follow each other and share their arrays. Each counts the rows
    whose code in `groups` is its `group`.
    """

    name: str
    fraction: float
    actions: tuple[int, ...]
    true_class: int | None  # None for a share of all rows
    weights: Array  # booleans where rows simply count
    total: float
    cap: float
    sizes: Floats | None = None  # what the price is charged on, if not on each row alike
    groups: Array | None = None
    group: int = 0
    unit: float = 1.0  # the weight that is as informative as one row among equals
    kind: Kind = Kind.SHARE
    masses: Array | None = None  # in a limit on a class, what each row weighs in any class
    group_name: str = ""
    leeway: float = 0.0  # how far the share of a tiny group may be from the band of its parity

    @property
    def title(self) -> str:
        return self.name if self.groups is None else f"{self.name} in the group {self.group_name}"

    @property
    def is_plain(self) -> bool:
        """Whether it bounds a share of rows for one action, with one price for them all."""
        is_simple = self.kind is Kind.SHARE and len(self.actions) == 1
        return is_simple and self.sizes is None and self.groups is None

    def takes(self, choices: Array) -> Array:
        """Whether each row gets one of the actions."""
        taken: Array = choices == self.actions[0]
        for action in self.actions[1:]:
            taken |= choices == action
        return taken

    def usage(self, choices: Array, rows: Array | slice = slice(None)) -> Floats:
        """For every group of this cap's limit, as far as the last that has one of these rows."""
        taken, weights = self.takes(choices), self.weights[rows]
        if self.groups is not None:
            return np.bincount(self.groups[rows], weights * taken).astype(np.float64)
        if weights.dtype == bool:
            return np.array([np.count_nonzero(taken & weights)], np.float64)
        return np.array([(weights * taken).sum()])


def usage_of(limits: list[Cap], choices: Array, rows: Array | slice = slice(None)) -> Floats:
    usage = np.zeros(len(limits))
    for j, limit in enumerate(limits):
        if limit.group == 0:
            used = limit.usage(choices, rows)
            usage[j : j + len(used)] = used
    return usage


def spans_of(limits: list[Cap]) -> list[slice]:
    """Where the caps of each limit are."""
    firsts = [j for j, limit in enumerate(limits) if limit.group == 0]
    return [slice(first, end) for first, end in pairwise([*firsts, len(limits)])]


def gap_of(parity: list[Cap], usage: Floats) -> float:
    """The greatest share of a group less the least, after each has used its leeway."""
    counted = [(used / c.total, c.leeway) for c, used in zip(parity, usage, strict=True) if c.total]
    greatest = max((share - leeway for share, leeway in counted), default=0)
    return float(greatest - min((share + leeway for share, leeway in counted), default=0))


def with_leeway(parity: list[Cap]) -> list[Cap]:
    """The caps of a parity, in which a tiny group may miss the band by less than one row.

    Three rows can have only the shares 0, 1/3, 2/3 and 1, and must not drag all the other groups
    there. With this leeway, a group that has no share inside the band may take the next one on
    either side.
    """
    first, totals = parity[0], np.array([cap.total for cap in parity])
    heaviest = np.zeros(len(parity))
    np.maximum.at(heaviest, np.asarray(first.groups), np.asarray(first.weights, np.float64))
    steps = heaviest / np.where(totals > 0, totals, np.inf)
    # Groups of one size are treated alike.
    ordered = np.sort(totals)
    up_to_own_size = ordered.cumsum()[ordered.searchsorted(totals, "right") - 1]
    is_tiny = up_to_own_size <= MOST_ROUNDED * totals.sum()
    leeways = np.where(is_tiny, np.maximum(steps - first.fraction, 0), 0).tolist()
    return [cap._replace(leeway=leeway) for cap, leeway in zip(parity, leeways, strict=True)]


def all_hold(limits: list[Cap], usage: Floats) -> bool:
    for span in spans_of(limits):
        first = limits[span.start]
        is_parity = first.kind is Kind.PARITY
        if is_parity and gap_of(limits[span], usage[span]) > first.fraction + SHARE_ROUNDING:
            return False
    return bool((usage <= [limit.cap for limit in limits]).all())


def describe(limits: list[Cap]) -> str:
    """The limits by name. One from a dict, such as max_share[...], is shown with its value."""
    names = (c.name if c.name.endswith(")") else f"{c.name} = {c.fraction:g}" for c in limits)
    named = list(dict.fromkeys(names))
    return " and ".join(named if len(named) <= 6 else [*named[:6], f"{len(named) - 6} more"])


def read_limits(
    max_share: Any,
    max_rate: Any,
    confidence: Any,
    costs: CostTable,
    proba: Floats,
    truth: Array | None,
) -> list[Cap]:
    """The limits that could bind. One of 100% cannot, and is left out. Those of 0 come last."""
    shares = _entries(max_share, "max_share", "{action: share}")
    rates = _entries(max_rate, "max_rate", "{(class, action): rate}")
    if not shares and not rates:
        raise ValueError("there is nothing to price: give max_share, max_rate or both")
    if confidence is not None:
        confidence = read_confidence(confidence)
        if truth is None and any(rate > 0 for _, _, rate in rates):
            raise ValueError("max_rate with confidence needs y_true, to count each class's rows")
    limits, n_rows = [], len(proba)
    for key, name, share in shares:
        action = _position(key, costs.actions, "max_share", "actions")
        limits.append(Cap(name, share, (action,), None, np.ones(n_rows, bool), n_rows, 0))
    for key, name, rate in rates:
        if not isinstance(key, tuple) or len(key) != 2:
            raise TypeError(f"max_rate has the key {show(key)}, but needs (class, action)")
        k = _position(key[0], costs.classes, "max_rate", "classes")
        action = _position(key[1], costs.actions, "max_rate", "actions")
        weights = proba[:, k].copy() if truth is None else truth == k
        if rate > 0 and not weights.any():
            source = "proba gives it no probability" if truth is None else "y_true has no row of it"
            raise ValueError(f"{name} limits the class {show(key[0])}, but {source}")
        limits.append(Cap(name, rate, (action,), k, weights, float(weights.sum()), 0))
    binding = with_caps([limit for limit in limits if 0 < limit.fraction < 1], confidence)
    return binding + [limit for limit in limits if limit.fraction == 0]


def forbids_outright(limit: Cap, proba: Floats) -> bool:
    """Whether a limit of 0 on one class must forbid its action in every row.

    It is enough to forbid it where the class is possible, unless rows of the class gave it no
    probability.
    """
    k = limit.true_class
    return k is not None and bool(limit.weights[proba[:, k] == 0].any())


def with_units(limits: list[Cap], each: Floats, choices: Array) -> list[Cap]:
    """The caps of one limit, for a confidence bound on rows that have unequal weights.

    `each` is the weight of one observation of each row. A cap's unit is a weighted mean of that:
    over all its rows, or if it is greater over those that get its action in `choices`. Kish's
    effective sample size takes the plain mean. This takes the root mean square, because the samples
    that understate a share are those that missed the heaviest rows.
    """
    first = limits[0]
    groups = np.zeros(len(each), int) if first.groups is None else first.groups

    def means(weights: Floats) -> Floats:
        totals = np.bincount(groups, weights, len(limits))
        sums = np.bincount(groups, weights * each**2, len(limits))
        return np.asarray(np.sqrt(sums / np.where(totals > 0, totals, 1)))

    units = np.maximum(means(first.weights), means(first.weights * first.takes(choices)))
    return [limit._replace(unit=unit or 1.0) for limit, unit in zip(limits, units, strict=True)]


def with_caps(limits: list[Cap], confidence: float | None) -> list[Cap]:
    if confidence is not None:
        return [limit._replace(cap=_safe_cap(limit, confidence, len(limits))) for limit in limits]
    capped, is_whole = [], False
    for limit in limits:
        if limit.group == 0:
            is_whole = limit.weights.dtype == bool or not (limit.weights % 1).any()
        capped.append(limit._replace(cap=_plain_cap(limit, is_whole and 0 < limit.total < 2**53)))
    return capped


def in_row_units(caps: list[Cap]) -> tuple[list[Cap], float]:
    """The search's tolerances are in rows. Powers of 2 get there without rounding."""
    weights, sizes = caps[0].weights, caps[0].sizes
    if sizes is None:
        return caps, 1.0
    unit = float(2 ** np.round(np.log2(sizes[sizes > 0].mean())))
    scaled: dict[str, Any] = {"weights": weights / unit, "sizes": sizes / unit}
    return [c._replace(total=c.total / unit, cap=c.cap / unit, **scaled) for c in caps], unit


def read_confidence(confidence: Any) -> float:
    value = read_number(confidence, "confidence", 0, 1)
    if value in (0, 1):
        raise ValueError(f"confidence must lie strictly between 0 and 1, not at {value:g}")
    return value


def _entries(given: Any, argument: str, form: str) -> list[tuple[Any, str, float]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise TypeError(f"{argument} must be a dict, {form}, not {show(given)}")
    named = [(key, f"{argument}[{show(key)}]", value) for key, value in given.items()]
    return [(key, name, read_number(value, name, 0, 1)) for key, name, value in named]


def _position(label: Any, known: Array, argument: str, noun: str) -> int:
    return positions_of([plain_label(label, argument)], known.tolist(), argument, noun)[0]


def _plain_cap(limit: Cap, is_whole: bool) -> float:
    if limit.kind is Kind.CLASS:
        return SHARE_ROUNDING / 100 * limit.total
    if limit.kind is Kind.PARITY or limit.fraction == 1:
        return 2 * limit.total  # out of reach, however the sum is rounded
    if not is_whole:
        return limit.fraction * limit.total * (1 - 1e-12)  # holds in any order of summing
    nearest = round(limit.fraction * limit.total)  # 0.29 * 100 falls short of 29
    return nearest - (nearest / limit.total > limit.fraction)


def _safe_cap(limit: Cap, confidence: float, n_limits: int) -> float:
    """The most rows that a rule at the very limit would be unlikely to show so few of."""
    if limit.fraction in (0, 1):
        return _plain_cap(limit, is_whole=False)
    with IMPORT_LOCK:
        from scipy.special import betaincc

    chance, n = (1 - confidence) / n_limits, int(limit.total / limit.unit * (1 + 1e-12))
    too_many = bisect_left(
        range(n), True, key=lambda m: bool(betaincc(m + 1, n - m, limit.fraction) > chance)
    )
    if too_many:
        return (too_many - 1) * limit.unit
    needed = np.ceil(math.log(chance) / math.log1p(-limit.fraction))
    rows = "rows" if limit.true_class is None else "rows of that class"
    found = f"there are {n:,}" if limit.unit == 1 else f"with sample_weight they are worth {n:,}"
    named = describe([limit]) if limit.groups is None else limit.title
    raise LimitsError(
        f"too few rows for confidence={confidence:g}: {named} needs "
        f"at least {needed:,.0f} {rows}, but {found}"
    )
