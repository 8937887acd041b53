"""The search for prices that keep limits: one price at a time, then all along their trend."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._kernels.types import Array, Floats
from .assignment import cheapest_assignment, separating_prices
from .caps import SHARE_ROUNDING, Cap, Kind, LimitsError, describe, gap_of, usage_of
from .parities import parity_prices, siblings_of
from .paths import HIGHEST_PRICE, price_above
from .priced_risks import PricedRisks

BALANCING_SWEEPS = 40
RAISING_ROUNDS = 12
RELAXING_ROUNDS = 20
MANY_ROWS = 50_000
HOPELESS_ROWS = 50  # an excess of more that does not shrink is not a matter of single rows
FEW_LIMITS = 4  # with more, moving one price at a time is slow to settle
CLOSE_ENOUGH = 1e-4  # of a cap
SETTLING_ROUNDS = 4
WIDEST_MARGIN = 0.25  # as a share of the rows


class Edge(NamedTuple):
    """Prices from `low` to `high` keep a limit, and leave as many rows as any price can."""

    low: float
    high: float
    is_tied: bool = False


class Settled(NamedTuple):
    """Prices that keep the limits, with their mean risk and how they are charged."""

    risk: float
    prices: Floats
    charged: dict[int, int | None]
    rebates: dict[int, float]


class PriceSearch(PricedRisks):
    """It sets one limit's prices at a time, given those of the others.

    With expected usage this climbs the dual of a linear programme. With usage counted from labels
    no such programme exists, so the search goes by the usage that each price gives.
    """

    def __init__(
        self, risks: Floats, proba: Floats, limits: list[Cap], row_weights: Floats | None = None
    ) -> None:
        super().__init__(risks, proba, limits, row_weights)
        # For a parity's groups, these become the usage that their prices were last set for.
        self.caps = np.array([limit.cap for limit in limits], float)
        self.joins_parities = False  # whether a parity's prices keep its siblings too

    def attempts(self) -> Iterator[None]:
        """Stop at each set of prices that seems to keep the limits, for the caller to check."""
        if self.is_signed:
            yield from self._settled_attempts()
            return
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

    def _settled_attempts(self) -> Iterator[None]:
        """With signed terms no price is safe for being high, so balanced ones are only nudged."""
        self.rounding = 2.0**-40  # the terms of a risk may cancel
        self.balance()
        balanced, found = self.prices, self._settled()
        if any(len(siblings_of(self, first)) > 1 for first in self.firsts):
            # Equalised odds: where the best rule tosses a coin, balanced prices only level a group.
            self.joins_parities = True
            self._move(balanced)
            found += self._settled()
            self._move(np.zeros(len(self.limits)))
            self.balance()
            found += self._settled()
        for _, prices, charged, rebates in sorted(found, key=lambda settled: settled.risk):
            self.charged, self.rebates = charged, rebates
            self.exposures = {j: self._exposure(j) for j in self.firsts}
            self._move(np.zeros(len(self.limits)))
            self._move(prices)
            yield

    def _settled(self) -> list[Settled]:
        """Prices near the present ones that keep every limit, from a few tries."""
        found: list[Settled] = []
        for _ in range(SETTLING_ROUNDS):
            if not self._settle():
                break
            risk = self._total_risk(self.prices)
            found.append(Settled(risk, self.prices, dict(self.charged), dict(self.rebates)))
            if not self._sweep(may_fall=True):
                break
        return found

    def _settle(self) -> bool:
        """Reset each broken limit with a margin, which grows until none breaks another."""
        margin = 0.0
        while margin < WIDEST_MARGIN:
            if self._repair(4, margin):
                return True
            margin = max(2 * margin, 0.5 / min(len(self.proba), MANY_ROWS))
        return False

    def _repair(self, n_sweeps: int, margin: float = 0) -> bool:
        """Reset the prices of broken limits, again and again. Whether all then hold."""
        return any(not self._sweep(may_fall=False, margin=margin) for _ in range(n_sweeps))

    def _solve_exactly(self) -> bool:
        """For limits on shares of all rows. False for others, or if the best rule splits a tie."""
        are_shares = all(limit.true_class is None and limit.is_plain for limit in self.limits)
        if self.row_weights is not None or not are_shares:
            return False
        if len({limit.actions[0] for limit in self.limits}) < len(self.limits):
            return False
        actions = [limit.actions[0] for limit in self.limits]
        risks = self.risks.T / self.row_sums[:, None]
        capacity = np.full(len(self.risks), len(risks))
        capacity[actions] = self.caps
        choices = cheapest_assignment(risks, capacity)
        if isinstance(choices, int):
            raise LimitsError(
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
        are_ungrouped = len(self.limits) == len(self.firsts) > 1
        is_large = len(self.proba) > MANY_ROWS and (are_ungrouped or self.is_signed)
        if is_large and not self.is_signed:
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
            if self._repair(4):
                return True
            start = self.prices  # by now the prices have fallen into step
            if self._repair(6):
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
            holds = self._repair(8)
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
        misses = np.where(prices != 0, np.abs(excess), excess)
        sizes = self.caps + 1
        for j in self.rebates:
            sizes[j] += self.limits[j].fraction * self.limits[j].total
        return float((misses / sizes).max())

    def edge(self, j: int, margin: float = 0) -> Edge:
        """The least prices that keep a cap on a share, lowered by `margin` times its total."""
        limit, members = self.limits[j], self.members[j]
        exposure = self.exposures[j - limit.group][members]
        own, rival = self.contest(j, self.without(j))
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            lead = rival - own
            blur = self.rounding * (np.abs(rival) + np.abs(own))
            rows = np.flatnonzero((lead >= -blur) & (own < np.inf))
            lead, blur, exposure = lead[rows], blur[rows], exposure[rows]
            # Each row surely keeps the action below one price, and surely leaves above another.
            stays, leaves = (lead - blur) / exposure, (lead + blur) / exposure
        leaves[np.isnan(leaves)] = np.inf
        cap = max(limit.cap - int(margin * limit.total), 0)
        low = _first_over_cap(leaves, limit.weights[members][rows], cap)
        if low in (-np.inf, np.inf):
            return Edge(low, np.inf)
        above = stays[leaves > low]
        high = float(np.fmin.reduce(above, initial=np.inf))
        if high <= low:
            low, high = _first_gap(low, stays, leaves)
        n_tied = np.count_nonzero((leaves >= low * (1 - 1e-9)) & (leaves <= low))
        return Edge(low, high, bool(n_tied > 1))

    def _sweep(self, may_fall: bool, margin: float = 0) -> bool:
        """Set each price in turn, given the others. Whether any changed or none will do.

        Without `may_fall`, only the prices of broken limits are set, with `margin` to spare.
        """
        changed = False
        for j, limit in enumerate(self.limits):
            if limit.kind is Kind.SHARE:
                changed |= self._price_share(j, may_fall, margin)
            elif limit.kind is Kind.CLASS:
                changed |= self._price_class(j, may_fall, margin)
            elif limit.group == 0:
                changed |= self._price_parity(j, may_fall, margin)
        return changed

    def _price_share(self, j: int, may_fall: bool, margin: float) -> bool:
        changed, (low, high, _) = False, self.edge(j)
        if low > HIGHEST_PRICE and self.charged[first := j - self.limits[j].group] is not None:
            # A price on one class cannot move rows that give that class no probability.
            self._move(self.without(self.spans[first]))
            self.charged[first], changed = None, True
            self.exposures[first] = self._exposure(first)
            low, high, _ = self.edge(j)
        price = self.prices[j]
        if low < price and (price == 0 or not may_fall or (low >= 0 and price < high)):
            return changed
        if margin and (tighter := self.edge(j, margin)).low <= HIGHEST_PRICE:
            # Where other prices have levelled two actions, a step of some rows is next to nothing.
            low, high = tighter.low, tighter.high
            if (least := price * (1 + margin)) > low:
                low, high = least, np.inf
        if low <= HIGHEST_PRICE:
            self._set(j, price_above(low, high, self.scale) if low >= 0 else 0)
        return True

    def _price_class(self, j: int, may_fall: bool, margin: float) -> bool:
        """The least price that keeps a limit on a class. Labels make its usage rise and fall."""
        limit, price = self.limits[j], self.prices[j]
        if (price == 0 or not may_fall) and limit.usage(self.choices())[0] <= limit.cap:
            return False
        path = self.path(j, self.without(j))
        usage = np.where(path.highs > (0 if may_fall else price), path.sums(limit.weights), np.inf)
        for cap in (limit.cap - margin * limit.fraction * limit.total, limit.cap):
            if usage.min() <= cap:
                self._set(j, path.price_at(int(np.argmax(usage <= cap)), price, self.scale))
                return not may_fall or bool(self.prices[j] != price)
        if self.rebates[j]:
            # The labels show that even the rows which earn the rebate have too much of the class.
            self._set(j, 0)
            self.rebates[j] = 0
            self.exposures[j] = self._exposure(j)
            self._price_class(j, may_fall, margin)
        return True

    def _price_parity(self, first: int, may_fall: bool, margin: float) -> bool:
        """The prices of all its groups at once, which bring them into the cheapest band."""
        span, before = self.spans[first], self.prices
        if not may_fall:
            gap = gap_of(self.limits[span], usage_of(self.limits[span], self.choices()))
            if gap <= self.limits[first].fraction + SHARE_ROUNDING:
                return False
        joined = siblings_of(self, first) if self.joins_parities else [first]
        prices = parity_prices(self, first, joined, margin)
        if prices is None:
            return True
        self._move(prices)
        self.caps[span] = usage_of(self.limits[span], self.choices())
        return not may_fall or not np.array_equal(prices, before)

    def _follow(self, trend: Floats, is_far_enough: Callable[[Floats, Floats], bool]) -> None:
        """Move along `trend` to the first point whose excess usage is accepted, if there is one."""
        trend = np.where((self.prices == 0) & ((trend < 0) | self.is_parity), 0, trend)
        if not trend.any():
            return
        # No price passes through 0.
        signs = np.where(self.prices < 0, -1, 1)
        sizes, growth = signs * self.prices, signs * trend
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            room = np.where(growth < 0, -sizes, HIGHEST_PRICE - sizes) / growth
        end = min(float(room[trend != 0].min()), 4.0**20)

        def prices_at(distance: float) -> Floats:
            prices = signs * np.maximum(sizes + distance * growth, 0)
            return np.where((growth < 0) & (distance >= room), 0, prices)

        near, far, before = 0.0, min(1.0, end), self._choices(self.prices)
        if is_far_enough(trend, excess := self._excess(before)):
            return
        while True:
            after = self._choices(prices_at(far))
            if is_far_enough(trend, over := self._excess(after)):
                break
            if far == end:
                if not prices_at(far)[growth < 0].all():  # a price has fallen to nothing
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

    def _excess(self, choices: Array, rows: Array | slice = slice(None)) -> Floats:
        excess: Floats = usage_of(self.limits, choices, rows) - self.caps
        return excess


def _first_over_cap(values: Floats, weights: Array, cap: float) -> float:
    """Going down from the greatest value, the one whose weight breaks the cap, else -inf."""
    if weights.dtype == bool:
        values = values[weights]
        place = len(values) - 1 - int(cap)
        return float(np.partition(values, place)[place]) if place >= 0 else -np.inf
    if weights.min(initial=0) < 0:  # doubly robust terms, whose running sum also falls
        order = np.argsort(-values)
        is_over = weights[order].cumsum() > cap
        is_over[:-1] &= values[order[:-1]] > values[order[1:]]  # rows that tie count together
        return float(values[order[is_over.argmax()]]) if is_over.any() else -np.inf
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
