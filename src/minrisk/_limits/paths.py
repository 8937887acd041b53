"""Every set of decisions that one price can give, from the lowest price to the highest."""

from typing import NamedTuple

import numpy as np

from .._kernels.types import Array, Floats

HIGHEST_PRICE = 1e280


class Path(NamedTuple):
    """Each point is a range of prices, from `lows` to `highs`, in which no decision changes.

    Row `order[i]` is the i-th to switch: out of the priced actions if its `signs[i]` is -1, and
    into them if it is 1. `n_switched` of them have done so at each point. `starts_in` says which
    rows have those actions at the first point.
    """

    lows: Floats
    highs: Floats
    starts_in: Array
    order: Array
    signs: Floats
    n_switched: Array

    def changes(self, values: Array) -> Floats:
        """How the sum of `values` over the rows that get the actions differs from the first."""
        return np.asarray(np.append(0, np.cumsum(self.signs * values[self.order]))[self.n_switched])

    def sums(self, weights: Array) -> Floats:
        """The sum of `weights` over the rows that get the actions, at each point."""
        return np.asarray(weights[self.starts_in].sum() + self.changes(weights))

    def price_at(self, point: int, present: float, scale: float) -> float:
        """A price in that point's range: 0 or the present one if it can be, else one near 0."""
        low, high = self.lows[point], self.highs[point]
        for price in (0.0, present):
            if low < price < high:
                return price
        return price_above(low, high, scale) if low >= 0 else -price_above(-high, -low, scale)


def price_above(low: float, high: float, scale: float) -> float:
    """A price between two that are not negative, and at most about twice the lower."""
    reach = max(low, 1e-6 * scale)
    step = min((high - low) / 2, reach) if high < np.inf else 1e-6 * reach
    return float(max(low + step, np.nextafter(low, np.inf)))


def trace_path(lead: Floats, blur: Floats, exposure: Floats, is_present: Array) -> Path:
    """The path of rows that get the actions while price × `exposure` is below their `lead`.

    An exposure may have either sign. Rows whose leads are within their `blur` switch together.
    """
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        turns = lead / exposure
    can_switch = is_present & (np.abs(turns) < HIGHEST_PRICE)
    order = np.flatnonzero(can_switch)
    order = order[np.argsort(turns[order])]
    turns, widths = turns[order], blur[order] / np.abs(exposure[order])
    lows = np.append(-np.inf, np.maximum.accumulate(turns + widths))
    highs = np.append(np.minimum.accumulate((turns - widths)[::-1])[::-1], np.inf)
    points = np.flatnonzero(lows < highs)
    starts_in = np.where(can_switch, exposure > 0, lead > 0)
    return Path(lows[points], highs[points], starts_in, order, -np.sign(exposure[order]), points)
