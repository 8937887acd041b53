"""The risks of some rows under the prices of their limits, which a search moves."""

import numpy as np

from .._kernels.types import Array, Floats
from .caps import SHARE_ROUNDING, Cap, Kind, spans_of
from .paths import Path, trace_path


class PricedRisks:
    """A cap's price is charged on its actions, in its group, times each row's exposure.

    The exposure is the probability of the class that is `charged`, or else 1, times the row's size.
    Terms may have either sign. A limit on a class takes a rebate off the probability, and so pays
    for the rows that dilute the class. A parity charges some groups and pays others.
    """

    def __init__(
        self, risks: Floats, proba: Floats, limits: list[Cap], row_weights: Floats | None = None
    ) -> None:
        self.risks, self.proba, self.limits = np.ascontiguousarray(risks.T), proba, limits
        self.row_weights, self.row_sums = row_weights, proba @ np.ones(proba.shape[1])
        # The first cap of each limit stands for its groups in what they share.
        self.spans = {span.start: span for span in spans_of(limits)}
        self.firsts = list(self.spans)
        self.charged = {j: limits[j].true_class for j in self.firsts}
        self.rebates = {j: limits[j].fraction for j in self.firsts if limits[j].kind is Kind.CLASS}
        self.exposures = {j: self._exposure(j) for j in self.firsts}
        self.is_parity = np.array([limit.kind is Kind.PARITY for limit in limits])
        self.is_signed = bool(self.rebates) or bool(self.is_parity.any())
        self.members: list[Array | slice] = []
        for first, span in self.spans.items():
            if (groups := limits[first].groups) is None:
                self.members.append(slice(None))
            else:
                ends = np.bincount(groups, minlength=span.stop - first).cumsum()
                self.members += np.split(np.argsort(groups, kind="stable"), ends[:-1])
        self.prices = np.zeros(len(limits))
        self.rounding = 2.0**-48  # risks this close, relative to their size, count as tied
        sample = np.abs(risks[:: len(risks) // 1000 + 1])
        sizes = sample[np.isfinite(sample) & (sample > 0)]
        self.scale = float(np.median(sizes)) if sizes.size else 1.0
        self._priced = self.risks.copy()

    def _exposure(self, first: int) -> Floats:
        k, sizes = self.charged[first], self.limits[first].sizes
        chances = self.row_sums if k is None else self.proba[:, k].copy()
        if self.rebates.get(first):
            chances = chances - self.rebates[first]
            chances[np.abs(chances) < SHARE_ROUNDING] = 0
        return chances if sizes is None else chances * sizes

    def choices(self) -> Array:
        """The position of each row's action under the present prices."""
        return self._choices(self.prices)

    def contest(self, j: int, prices: Floats) -> tuple[Floats, Floats]:
        """In a cap's rows, the least risk of its actions under `prices`, and that of the rest."""
        actions, members = self.limits[j].actions, self.members[j]
        own = self._risk_of(actions[0], prices, members)
        for action in actions[1:]:
            own = np.minimum(own, self._risk_of(action, prices, members))
        rival = np.full(len(own), np.inf)
        for action, risks in enumerate(self._priced):
            if action not in actions:
                np.minimum(rival, risks[members], out=rival)
        return own, rival

    def path(self, j: int, others: Floats) -> Path:
        members, (own, rival) = self.members[j], self.contest(j, others)
        is_present = np.True_ if self.row_weights is None else self.row_weights[members] > 0
        blur = self.rounding * (np.abs(rival) + np.abs(own))
        exposure = self.exposures[j - self.limits[j].group][members]
        return trace_path(rival - own, blur, exposure, np.asarray(is_present))

    def without(self, *caps: int | slice) -> Floats:
        """The present prices, but 0 for these caps."""
        prices = self.prices.copy()
        for j in caps:
            prices[j] = 0
        return prices

    def risk_at_stake(self) -> float:
        """The size of the rows' least risks without prices, added up."""
        least = np.abs(self.risks.min(axis=0))
        weighted = least if self.row_weights is None else least * self.row_weights
        return float(weighted.sum())

    def _total_risk(self, prices: Floats) -> float:
        risks = np.take_along_axis(self.risks, self._choices(prices)[None], axis=0)[0]
        return float(np.average(risks, weights=self.row_weights))

    def _set(self, j: int, price: float) -> None:
        prices = self.prices.copy()
        prices[j] = price
        self._move(prices)

    def _move(self, prices: Floats) -> None:
        moved, self.prices = np.flatnonzero(prices != self.prices), prices
        rows = self.members[moved[0]] if len(moved) == 1 else slice(None)
        for action in {action for j in moved for action in self.limits[j].actions}:
            self._priced[action, rows] = self._risk_of(action, prices, rows)

    def _risk_of(self, action: int, prices: Floats, rows: Array | slice = slice(None)) -> Floats:
        risks: Floats = self.risks[action, rows]
        for j, exposure in self.exposures.items():
            groups = self.limits[j].groups
            if action in self.limits[j].actions and (prices[j] or groups is not None):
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
