"""When to stop observing: Bellman's equation for two classes, solved on a grid of log-odds."""

import math
from typing import NamedTuple

import numpy as np

from .._decision.bands import exact_bands
from .._kernels.types import Array, Floats

GRID_SIZES = (64, 128, 256, 512, 1024, 1536)  # each grid starts from the answer on the last
MARGIN = 0.1  # a grid reaches this share of the width beyond where the last one went on
NEGLIGIBLE = 1e-3  # a grid may overstate an observation's information by this share
ROUNDING = 1e-12


class Observations(NamedTuple):
    """All that one observation may show."""

    chances: Floats  # P(outcome | class), as (2, outcomes)
    evidence: Floats  # log P(outcome | class 1) − log P(outcome | class 0)


class Stopping(NamedTuple):
    """The open ranges of the log-odds of class 1 in which to go on, and the expected cost."""

    ranges: list[tuple[float, float]]
    risk: float


def solve(outcomes: Observations, matrix: Floats, price: float, prior_log_odds: float) -> Stopping:
    """The best rule for stopping, under a finite cost `matrix` and a `price` above 0."""
    # What even a rule that knew the class would pay has no bearing on when to stop.
    regrets = matrix - matrix.min(axis=1, keepdims=True)
    risk_now = float((class_chances(np.array([prior_log_odds])) @ matrix).min())
    kinks = [
        math.log(high.numerator) - math.log(high.denominator - high.numerator)
        for _, _, high in exact_bands(regrets)[:-1]
    ]
    if not kinks:  # one action is best in both classes
        return Stopping([], risk_now)

    # Beyond these ends, not even the class itself would be worth the price.
    worst_first, worst_second = np.log(regrets.max(axis=1)) - math.log(price)
    low, high = min(-worst_second, kinks[0]) - 1, max(worst_first, kinks[-1]) + 1
    ranges: list[tuple[float, float]] = []
    for size in GRID_SIZES:
        grid, spacing = np.linspace(low, high, size, retstep=True)
        stopping = (class_chances(grid) @ regrets).min(axis=1)
        moves, fixed = _one_observation(outcomes, grid, regrets, price)
        going_on = _cost_of_going_on(moves, fixed, stopping, is_within(grid, ranges))
        ranges = _positive_ranges(grid, stopping - going_on)
        ends = [*kinks, *np.ravel(ranges)]
        margin = MARGIN * (max(ends) - min(ends)) + 3 * spacing
        low, high = min(ends) - margin, max(ends) + margin

    if not is_within(np.array([prior_log_odds]), ranges)[0]:
        return Stopping(ranges, risk_now)
    unavoidable = class_chances(np.array([prior_log_odds]))[0] @ matrix.min(axis=1)
    risk = float(unavoidable + np.interp(prior_log_odds, grid, going_on))
    return Stopping(ranges, min(risk, risk_now))


def class_chances(log_odds: Floats) -> Floats:
    """The probabilities of both classes, as (n, 2), each with its full precision."""
    return np.asarray(np.exp(-np.logaddexp(0, np.column_stack([log_odds, -log_odds]))))


def is_within(log_odds: Floats, ranges: list[tuple[float, float]]) -> Array:
    inside = np.zeros(len(log_odds), bool)
    for low, high in ranges:
        inside |= (low < log_odds) & (log_odds < high)
    return inside


def _one_observation(
    outcomes: Observations, grid: Floats, regrets: Floats, price: float
) -> tuple[Floats, Floats]:
    """The chance of moving from each point to each other, and what else the observation costs.

    That is its price, and the cost of acting if it leads off the grid.
    """
    n, posterior = len(grid), class_chances(grid)
    shifts = _shifts(outcomes, float(grid[-1] - grid[0]) / (n - 1), n)
    # Row i of a class's windows has its chances of the shifts from −i to n − 1 − i.
    windows = np.lib.stride_tricks.sliding_window_view(shifts.chances, n, axis=1)[:, n:0:-1]
    moves = posterior[:, :1] * windows[0] + posterior[:, 1:] * windows[1]
    below = shifts.chances.cumsum(axis=1)[:, n - 1 :: -1].T
    above = shifts.chances[:, ::-1].cumsum(axis=1)[:, 1 : n + 1].T
    lowest, highest = (posterior[[0, -1]] @ regrets).argmin(axis=1)
    leaving = (posterior * (below * regrets[:, lowest] + above * regrets[:, highest])).sum(axis=1)
    # Evidence that is faint beside the spacing gains by the rounding, and must pay for that.
    overstated = _information(shifts) / max(_information(outcomes), 1e-300)
    return moves, leaving + price * (overstated if overstated > 1 + NEGLIGIBLE else 1)


def _shifts(outcomes: Observations, spacing: float, n: int) -> Observations:
    """The outcomes as moves of −n to n + 1 points along the grid.

    Each is split between its two neighbours, so that both classes keep their total chance.
    """
    points = np.clip(outcomes.evidence, -n * spacing, n * spacing) / spacing
    lower = np.maximum(np.floor(points), -n)
    rest, places = (points - lower) * spacing, (lower + n).astype(np.intp)
    upper_share = np.expm1(rest) / math.expm1(spacing)
    upper_parts = outcomes.chances * [upper_share, upper_share * np.exp(spacing - rest)]
    chances = [
        np.bincount(places, whole - upper, 2 * n + 2) + np.bincount(places + 1, upper, 2 * n + 2)
        for whole, upper in zip(outcomes.chances, upper_parts, strict=True)
    ]
    return Observations(np.maximum(chances, 0), np.arange(-n, n + 2, dtype=np.float64) * spacing)


def _information(outcomes: Observations) -> float:
    """How far the outcomes tell the classes apart: twice the squared Hellinger distance."""
    return float((np.diff(np.sqrt(outcomes.chances), axis=0) ** 2).sum())


def _cost_of_going_on(moves: Floats, fixed: Floats, stopping: Floats, goes_on: Array) -> Floats:
    """The least expected cost at each point with one more observation, by policy iteration.

    `goes_on` is a first guess at where to go on.
    """
    for _ in stopping:  # each round moves the border by a point or more, and a few are enough
        values = np.where(goes_on, 0, stopping)
        system = np.eye(int(goes_on.sum())) - moves[np.ix_(goes_on, goes_on)]
        values[goes_on] = np.linalg.solve(system, (fixed + moves @ values)[goes_on])
        going_on: Floats = fixed + moves @ values
        is_cheaper = going_on < stopping * np.where(goes_on, 1 + ROUNDING, 1 - ROUNDING)
        if np.array_equal(is_cheaper, goes_on):
            break
        goes_on = is_cheaper
    return going_on


def _positive_ranges(grid: Floats, gains: Floats) -> list[tuple[float, float]]:
    """Where the line through the gains is above 0."""
    is_positive = gains > 0
    before = np.flatnonzero(is_positive[:-1] != is_positive[1:])
    shares = gains[before] / (gains[before] - gains[before + 1])
    crossings = grid[before] + shares * (grid[before + 1] - grid[before])
    ends = np.concatenate([grid[:1][is_positive[:1]], crossings, grid[-1:][is_positive[-1:]]])
    return [(low, high) for low, high in ends.reshape(-1, 2).tolist()]
