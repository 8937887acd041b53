"""The search for prices that keep limits: one price at a time, then all along their trend."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._kernels.types import Array, Floats
from .assignment import cheapest_assignment, separating_prices
from .caps import Cap, describe, usage_of

HIGHEST_PRICE = 1e280
BALANCING_SWEEPS = 40
RAISING_ROUNDS = 12
RELAXING_ROUNDS = 20
MANY_ROWS = 50_000
HOPELESS_ROWS = 50  # an excess of more that does not shrink is not a matter of single rows
FEW_LIMITS = 4  # with more, moving one price at a time is slow to settle
CLOSE_ENOUGH = 1e-4  # of a cap


class Edge(NamedTuple):
    """Prices from `low` to `high` keep a limit, and leave as many rows as any price can."""

    low: float
    high: float
    is_tied: bool = False


class PriceSearch:
    """A cap's price is charged on its action, in its group, for its class or else for all classes.

    With expected usage this climbs the dual of a linear programme. With usage counted from labels
    no such programme exists, so the search relies only on usage falling as its own price rises.
    """

    def __init__(
        self, risks: Floats, proba: Floats, limits: list[Cap], row_weights: Floats | None = None
    ) -> None:
        self.risks, self.proba, self.limits = np.ascontiguousarray(risks.T), proba, limits
        self.row_weights, self.row_sums = row_weights, proba @ np.ones(proba.shape[1])
        # The first cap of each limit stands for its groups in what they share.
        self.firsts = [j for j, limit in enumerate(limits) if limit.group == 0]
        self.charged = {j: limits[j].true_class for j in self.firsts}
        self.exposures = {j: self._exposure(j) for j in self.firsts}
        self.members: list[Array | slice] = []
        for first, end in pairwise([*self.firsts, len(limits)]):
            if (groups := limits[first].groups) is None:
                self.members.append(slice(None))
            else:
                ends = np.bincount(groups, minlength=end - first).cumsum()
                self.members += np.split(np.argsort(groups, kind="stable"), ends[:-1])
        self.caps = np.array([limit.cap for limit in limits], float)
        self.prices = np.zeros(len(limits))
        self.rounding = 2.0**-48  # risks this close, relative to their size, count as tied
        sample = np.abs(risks[:: len(risks) // 1000 + 1])
        sizes = sample[np.isfinite(sample) & (sample > 0)]
        self.scale = float(np.median(sizes)) if sizes.size else 1.0
        self._priced = self.risks.copy()

    def _exposure(self, first: int) -> Floats:
        k, sizes = self.charged[first], self.limits[first].sizes
        chances = self.row_sums if k is None else self.proba[:, k].copy()
        return chances if sizes is None else chances * sizes

    def attempts(self) -> Iterator[None]:
        """Stop at each set of prices that seems to keep the limits, for the caller to check."""
        if len(self.limits) > FEW_LIMITS and self._solve_exactly():
            yield
        self.balance()
        balanced = self.prices
        while self.rounding < 1e-3 and self.enforce():
            self.relax()
            yield
            self.rounding *= 64  # large costs of opposite signs blur the risks by more
        if len(self.limits) <= FEW_LIMITS and self._solve_exactly():
            yield
        # Raising all prices alike drives rows to the actions that have no limit, if there are any.
        self._move(balanced)
        self._follow(np.full(len(self.limits), 1e-6 * self.scale), lambda _, over: over.max() <= 0)
        yield

    def _solve_exactly(self) -> bool:
        """For limits on shares of all rows. False for others, or if the best rule splits a tie."""
        are_shares = all(limit.true_class is None and limit.is_plain for limit in self.limits)
        if self.row_weights is not None or not are_shares:
            return False
        if len({limit.action for limit in self.limits}) < len(self.limits):
            return False
        actions = [limit.action for limit in self.limits]
        risks = self.risks.T / self.row_sums[:, None]
        capacity = np.full(len(self.risks), len(risks))
        capacity[actions] = self.caps
        choices = cheapest_assignment(risks, capacity)
        if isinstance(choices, int):
            raise ValueError(
                f"the limits cannot all hold: under {describe(self.limits)}, the actions that "
                f"cost allows have no room for the first {choices + 1:,} rows"
            )
        for margin in self.scale * np.logspace(-6, -13, 8):
            prices = separating_prices(risks, choices, margin)
            if prices is not None and not np.delete(prices, actions).any():
                self._move(prices[actions])
                return True
        return False

    def balance(self) -> None:
        """Move toward the prices at which each limit is either just met or free."""
        is_large = len(self.proba) > MANY_ROWS and len(self.limits) == len(self.firsts) > 1
        if is_large:
            self._start_from_sample()
            self._refine_near_boundaries()
        previous, best, least, patience = None, self.prices, np.inf, 0
        for _ in range(BALANCING_SWEEPS):
            if not self._sweep(may_fall=True):
                return
            miss, patience = self._miss(self.prices), patience - 1
            if miss < 0.9 * least:
                patience = 3 if is_large else BALANCING_SWEEPS
            if miss < least:
                best, least = self.prices, miss
            if least <= CLOSE_ENOUGH or patience <= 0:
                break
            start, previous = previous, self.prices
            if start is not None:
                self._follow(self.prices - start, lambda trend, over: (trend * over).sum() <= 0)
        self._move(best)

    def enforce(self) -> bool:
        """Raise prices until every limit holds. False if that does not happen."""
        least = np.inf
        for _ in range(RAISING_ROUNDS):
            for sweep in range(10):
                if sweep == 4:  # by now the prices have fallen into step
                    start = self.prices
                if not self._sweep(may_fall=False):
                    return True
            # Actions that only hand rows to each other must rise together.
            self._follow(self.prices - start, lambda trend, over: over[trend > 0].max() <= 0)
            excess = self._excess(self._choices(self.prices)).clip(0).sum()
            if excess > max(0.99 * least, HOPELESS_ROWS):
                return False
            least = min(least, excess)
        return False

    def relax(self) -> None:
        """Take back what `enforce` overshot: cut prices, raise them anew, keep what is cheaper."""
        best, cut = self.prices, 0.5
        for _ in range(RELAXING_ROUNDS):
            excess = self._excess(self._choices(best))
            if cut < 0.01 or not any(self.is_overpriced(j, -over) for j, over in enumerate(excess)):
                return
            self._move(best * (1 - cut))
            self._sweep(may_fall=True)
            holds = any(not self._sweep(may_fall=False) for _ in range(8))
            if holds and self._total_risk(self.prices) < self._total_risk(best):
                best = self.prices
            else:
                cut /= 2
            self._move(best)

    def is_overpriced(self, j: int, slack: float) -> bool:
        """Whether much of a priced limit is unused, for another reason than ties."""
        if not self.prices[j]:
            return False
        heaviest = float(self.limits[j].weights[self.members[j]].max(initial=0))
        if slack <= max(2 * len(self.firsts) * max(heaviest, 1), 0.01 * self.caps[j]):
            return False
        return not self.edge(j).is_tied

    def choices(self) -> Array:
        """The position of each row's action under the present prices."""
        return self._choices(self.prices)

    def _total_risk(self, prices: Floats) -> float:
        risks = np.take_along_axis(self.risks, self._choices(prices)[None], axis=0)[0]
        return float(np.average(risks, weights=self.row_weights))

    def _start_from_sample(self) -> None:
        rows = np.arange(0, len(self.proba), 13)
        totals = [float(limit.weights[rows].sum()) / limit.total for limit in self.limits]
        self._move(self._balanced_on(rows, self.caps * totals))

    def _refine_near_boundaries(self) -> None:
        """Balance on the rows that a small change of prices could move, holding the rest."""
        best, second = np.full((2, len(self.proba)), np.inf)
        for risks in self._priced:
            second = np.minimum(second, np.maximum(best, risks))
            best = np.minimum(best, risks)
        charges = sum(
            p * exposure for p, exposure in zip(self.prices, self.exposures.values(), strict=True)
        )
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            distances = (second - best) / charges
        rows = np.argpartition(distances, len(best) // 10)[: len(best) // 10]
        choices = self._choices(self.prices)
        caps = self.caps + self._excess(choices[rows], rows) - self._excess(choices)
        if caps.min() >= 0:
            prices = self._balanced_on(rows, caps)
            self._move(min(self.prices, prices, key=self._miss))

    def _balanced_on(self, rows: Array, caps: Floats) -> Floats:
        limits = [
            limit._replace(
                weights=(weights := limit.weights[rows]),
                sizes=None if limit.sizes is None else limit.sizes[rows],
                groups=None,
                total=float(weights.sum()) or 1.0,
                cap=round(cap) if weights.dtype == bool else cap,
            )
            for limit, cap in zip(self.limits, caps.tolist(), strict=True)
        ]
        part = PriceSearch(self.risks[:, rows].T, self.proba[rows], limits)
        part._move(self.prices)
        part.balance()
        return part.prices

    def _miss(self, prices: Floats) -> float:
        """How far the worst limit is from being met, or kept if it is free, relative to its cap."""
        excess = self._excess(self._choices(prices))
        return float((np.where(prices > 0, np.abs(excess), excess) / (self.caps + 1)).max())

    def edge(self, j: int) -> Edge:
        limit, members, others = self.limits[j], self.members[j], self.prices.copy()
        exposure, others[j] = self.exposures[j - limit.group][members], 0
        own = self._risk_of(limit.action, others, members)
        rival = np.full(len(own), np.inf)
        for action, risks in enumerate(self._priced):
            if action != limit.action:
                np.minimum(rival, risks[members], out=rival)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            lead = rival - own
            blur = self.rounding * (np.abs(rival) + np.abs(own))
            rows = np.flatnonzero((lead >= -blur) & (own < np.inf))
            lead, blur, exposure = lead[rows], blur[rows], exposure[rows]
            # Each row surely keeps the action below one price, and surely leaves above another.
            stays, leaves = (lead - blur) / exposure, (lead + blur) / exposure
        leaves[np.isnan(leaves)] = np.inf
        low = _first_over_cap(leaves, limit.weights[members][rows], limit.cap)
        if low in (-np.inf, np.inf):
            return Edge(low, np.inf)
        above = stays[leaves > low]
        high = float(np.fmin.reduce(above, initial=np.inf))
        if high <= low:
            low, high = _first_gap(low, stays, leaves)
        n_tied = np.count_nonzero((leaves >= low * (1 - 1e-9)) & (leaves <= low))
        return Edge(low, high, bool(n_tied > 1))

    def _sweep(self, may_fall: bool) -> bool:
        """Set each price in turn, given the others. Whether any changed or none will do."""
        changed = False
        for j in range(len(self.limits)):
            low, high, _ = self.edge(j)
            if low > HIGHEST_PRICE and self.charged[first := j - self.limits[j].group] is not None:
                # A price on one class cannot move rows that give that class no probability.
                owners = np.array([i - limit.group for i, limit in enumerate(self.limits)])
                self._move(np.where(owners == first, 0, self.prices))
                self.charged[first], changed = None, True
                self.exposures[first] = self._exposure(first)
                low, high, _ = self.edge(j)
            price = self.prices[j]
            if low < price and (price == 0 or not may_fall or (low >= 0 and price < high)):
                continue
            changed = True
            if low <= HIGHEST_PRICE:
                reach = max(low, 1e-6 * self.scale)
                step = min((high - low) / 2, reach) if high < np.inf else 1e-6 * reach
                prices = self.prices.copy()
                prices[j] = max(low + step, np.nextafter(low, np.inf)) if low >= 0 else 0
                self._move(prices)
        return changed

    def _follow(self, trend: Floats, is_far_enough: Callable[[Floats, Floats], bool]) -> None:
        """Move along `trend` to the first point whose excess usage is accepted, if there is one."""
        trend = np.where((self.prices == 0) & (trend < 0), 0, trend)
        if not trend.any():
            return
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            room = np.where(trend < 0, -self.prices, HIGHEST_PRICE - self.prices) / trend
        end = min(float(room[trend != 0].min()), 4.0**20)

        def prices_at(distance: float) -> Floats:
            prices = np.maximum(self.prices + distance * trend, 0)
            return np.where((trend < 0) & (distance >= room), 0, prices)

        near, far, before = 0.0, min(1.0, end), self._choices(self.prices)
        if is_far_enough(trend, excess := self._excess(before)):
            return
        while True:
            after = self._choices(prices_at(far))
            if is_far_enough(trend, over := self._excess(after)):
                break
            if far == end:
                if not prices_at(far)[trend < 0].all():  # a price has fallen to nothing
                    self._move(prices_at(far))
                return
            near, far, before, excess = far, min(4 * far, end), after, over
        # Risks are linear in the distance, so a row that agrees at both ends agrees between them.
        rows = np.flatnonzero(before != after)
        before, after = before[rows], after[rows]
        for _ in range(40):
            if len(rows) <= 1:
                break
            middle = (near + far) / 2
            choices = self._choices(prices_at(middle), rows)
            over = excess + self._excess(choices, rows) - self._excess(before, rows)
            if is_far_enough(trend, over):
                far, after = middle, choices
            else:
                near, before, excess = middle, choices, over
            undecided = before != after
            rows, before, after = rows[undecided], before[undecided], after[undecided]
        self._move(prices_at(far))

    def _move(self, prices: Floats) -> None:
        moved, self.prices = np.flatnonzero(prices != self.prices), prices
        rows = self.members[moved[0]] if len(moved) == 1 else slice(None)
        for action in {self.limits[j].action for j in moved}:
            self._priced[action, rows] = self._risk_of(action, prices, rows)

    def _risk_of(self, action: int, prices: Floats, rows: Array | slice = slice(None)) -> Floats:
        risks: Floats = self.risks[action, rows]
        for j, exposure in self.exposures.items():
            groups = self.limits[j].groups
            if self.limits[j].action == action and (prices[j] or groups is not None):
                risks = risks + prices[j if groups is None else j + groups[rows]] * exposure[rows]
        return risks

    def _choices(self, prices: Floats, rows: Array | slice = slice(None)) -> Array:
        least = self._risk_of(0, prices, rows)
        choices = np.zeros(len(least), np.min_scalar_type(len(self.risks)))
        for action in range(1, len(self.risks)):
            risks = self._risk_of(action, prices, rows)
            np.maximum(choices, (risks < least) * choices.dtype.type(action), out=choices)
            least = np.minimum(least, risks)
        return choices

    def _excess(self, choices: Array, rows: Array | slice = slice(None)) -> Floats:
        excess: Floats = usage_of(self.limits, choices, rows) - self.caps
        return excess


def _first_over_cap(values: Floats, weights: Array, cap: float) -> float:
    """Going down from the greatest value, the one whose weight breaks the cap, else -inf."""
    if weights.dtype == bool:
        values = values[weights]
        place = len(values) - 1 - int(cap)
        return float(np.partition(values, place)[place]) if place >= 0 else -np.inf
    if weights.sum() <= cap:
        return -np.inf
    while len(values) > 1:  # halving is faster than a sort
        half = len(values) // 2
        order = np.argpartition(values, half)
        upper = float(weights[order[half:]].sum())
        kept, cap = (order[half:], cap) if upper > cap else (order[:half], cap - upper)
        values, weights = values[kept], weights[kept]
    return float(values[0])


def _first_gap(low: float, stays: Floats, leaves: Floats) -> tuple[float, float]:
    """The first range of prices above `low` in which rounding decides no row."""
    above = (leaves > low) & (leaves < np.inf)
    order = np.argsort(stays[above])
    starts = np.append(stays[above][order], np.inf)
    ends = np.maximum.accumulate(np.append(low, leaves[above][order]))
    first = int(np.argmax(starts > ends))
    return float(ends[first]), float(starts[first])
