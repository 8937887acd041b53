"""How often the rows of one class get each action, where only some rows got a label.

A rate is hits / (hits + misses), and both are sums of doubly robust terms over different rows. Each
sum gets an interval from the gamma curve with its three moments, after adding one surprising row.
The two are joined by Donner and Zou's recovery of variances, which needs no normal shape.
"""

from typing import NamedTuple, Self

import numpy as np

from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .corrected_sample import CorrectedSample, typical_surprise
from .tallies import largest_of_others, ratio

LEAST_SKEW = 1e-3  # below this, the gamma curve is as good as normal


class CorrectedSums(NamedTuple):
    """Tables of groups by outcomes."""

    powers: Floats  # the sums of the terms, their squares and their cubes, along a first axis
    rise: Floats  # what one surprising label may add
    fall: Floats  # and what it may take away

    def others(self) -> Self:
        """For each cell, the other cells of its row taken together."""
        rest = self.powers.sum(axis=2, keepdims=True) - self.powers
        return type(self)(rest, largest_of_others(self.rise), largest_of_others(self.fall))

    def total(self) -> Floats:
        return np.asarray(np.maximum(self.powers[0], 0))

    def high(self, tail: float) -> Floats:
        return np.maximum(_upper_end(self.powers, self.rise, tail), self.total() + self.rise)

    def low(self, tail: float) -> Floats:
        negated = self.powers * np.array([-1, 1, -1])[:, None, None]
        return np.clip(-_upper_end(negated, self.fall, tail), 0, self.total())


def corrected_rates(
    sample: CorrectedSample,
    k: int,
    groups: Array,
    outcomes: Array,
    shape: tuple[int, int],
    confidence: float,
) -> tuple[Floats, Floats]:
    """P(outcome | class `k`, group) as a table of `shape`, and its intervals along a last axis."""
    cells, n_cells = groups.astype(np.intp) * shape[1] + outcomes, shape[0] * shape[1]
    importance = np.ones(len(cells)) if sample.importance is None else sample.importance

    def powers_of(memberships: Floats) -> Floats:
        terms = importance * memberships
        first = sample.repeats * terms
        sums = [
            np.bincount(cells, each, n_cells) for each in (first, first * terms, first * terms**2)
        ]
        return np.array(sums, float).reshape(3, *shape)

    rise, fall = (each.reshape(shape) for each in _surprises(sample, k, importance, cells, n_cells))
    own = sample.memberships[:, k]
    fewest = most = estimate = CorrectedSums(powers_of(own), rise, fall)
    if sample.is_unverified.any():
        fewest = CorrectedSums(powers_of(np.where(sample.is_unverified, 0, own)), rise, fall)
        most = CorrectedSums(powers_of(np.where(sample.is_unverified, 1, own)), rise, fall)
    tail, totals = (1 - confidence) / 2, estimate.total().sum(axis=1, keepdims=True)
    rates = estimate.total() / np.where(totals > 0, totals, np.nan)
    low = _least_share(fewest, most.others(), tail)
    high = 1 - _least_share(fewest.others(), most, tail)
    return rates, np.stack([np.minimum(low, rates), np.maximum(high, rates)], axis=-1)


def _surprises(
    sample: CorrectedSample, k: int, importance: Floats, cells: Array, n_cells: int
) -> tuple[Floats, Floats]:
    """For each cell, the size of a further term if its label is of class `k`, and if it is not."""
    rows = sample.labelling.left_to_chance()
    chances, guesses = sample.labelling.propensity[rows], sample.guesses[rows, k]
    gained = importance[rows] * (guesses + (1 - guesses) / chances)
    lost = importance[rows] * guesses * (1 / chances - 1)
    rise, fall = (
        typical_surprise(each, chances, sample.repeats[rows], cells[rows], n_cells)
        for each in (gained, lost)
    )
    weights = sample.repeats * importance
    heavy_row = max(
        float(ratio((weights * among) @ importance, (weights * among).sum()))
        for among in (1.0, sample.membership(k))
    )
    return np.maximum(rise, heavy_row), fall


def _upper_end(powers: Floats, further: Floats, tail: float) -> Floats:
    """A quantile of the sum under the Bayesian bootstrap, with one `further` term."""
    with IMPORT_LOCK:
        from scipy.special import gammainccinv, gammaincinv

    deviation = np.sqrt(np.maximum(powers[1], 0) + further**2)
    skew = np.clip(2 * ratio(powers[2] + further**3, deviation**3), -2, 2)
    shape = 4 / np.maximum(np.abs(skew), LEAST_SKEW) ** 2
    distance = np.where(
        skew > 0, gammainccinv(shape, tail) - shape, shape - gammaincinv(shape, tail)
    )
    return np.asarray(powers[0] + further + deviation * distance / np.sqrt(shape))


def _least_share(hits: CorrectedSums, misses: CorrectedSums, tail: float) -> Floats:
    """The low end for hits / (hits + misses)."""
    low, high = hits.low(tail), misses.high(tail)
    product, near = hits.total() * misses.total(), low * (2 * hits.total() - low)
    far = high * (2 * misses.total() - high)
    return ratio(near, near + product + np.sqrt(np.maximum(product**2 - near * far, 0)))
