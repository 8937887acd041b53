"""An interval for a mean cost that allows for costly outcomes which the sample did not show.

Each end is a quantile of the Bayesian bootstrap of the mean, after adding one row with the
extreme outcome on that side. For a cost of 0 or 1, that is the Clopper–Pearson interval. The
quantile is taken from the beta curve with the same three moments, so nothing is random.
"""

from typing import NamedTuple, Self

import numpy as np

from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK


class Strata(NamedTuple):
    """Rows sampled in groups whose `shares` of the population are known: the classes, or one."""

    codes: Array
    weights: Floats  # of each row, with its repeats
    importance: Floats | None  # the weight of each single repeat; None for 1
    shares: Floats

    def sums(self, values: Floats | float) -> Floats:
        return np.asarray(np.bincount(self.codes, self.weights * values, len(self.shares)), float)


class FurtherRow(NamedTuple):
    """For each stratum, the outcome and the weight of the row that is added to it."""

    values: Floats
    weights: Floats


class StratumSums(NamedTuple):
    """For each stratum, sums over its observations of their shares s and deviations d."""

    means: Floats
    second: Floats  # Σ s² dʲ, for j from 0 to 2
    third: Floats  # Σ s³ dʲ, for j from 0 to 3

    @classmethod
    def of_rows(cls, values: Floats, strata: Strata) -> Self:
        sizes = strata.sums(1.0)
        means = strata.sums(values) / sizes
        deviations = values - means[strata.codes]
        squares = deviations**2
        powers: list[Floats | float] = [1.0, deviations, squares, squares * deviations]
        if strata.importance is None:
            second = np.array([strata.sums(power) for power in powers]) / sizes / sizes
            return cls(means, second[:3], second / sizes)
        shares = strata.importance / sizes[strata.codes]
        second = np.array([strata.sums(shares * power) for power in powers[:3]])
        third = np.array([strata.sums(shares**2 * power) for power in powers])
        return cls(means, second / sizes, third / sizes)

    def negated(self) -> Self:
        signs = np.array([[1], [-1], [1], [-1]])
        return type(self)(-self.means, self.second * signs[:3], self.third * signs)

    def cumulants(self, gap: Floats | float, share: Floats | float) -> Floats:
        """The first three of the bootstrap's mean, after adding a row `gap` above the mean.

        The new row has `share` of the stratum's weight.
        """
        shift, rest = gap * share, 1 - share
        (s0, s1, s2), (t0, t1, t2, t3) = self.second, self.third
        squares = rest**2 * (s2 - 2 * shift * s1 + shift**2 * s0 + shift**2)
        cubes = rest**3 * (t3 - 3 * shift * t2 + 3 * shift**2 * t1 - shift**3 * t0 + shift**3)
        inverse_size = rest**2 * s0 + share**2
        variance = squares / (1 + inverse_size)
        third = 2 * cubes / (1 + inverse_size) / (1 + 2 * inverse_size)
        return np.array([self.means + shift, variance, third])


def mean_interval(
    values: Floats, lowest: FurtherRow, highest: FurtherRow, strata: Strata, confidence: float
) -> tuple[float, float]:
    """The interval for the weighted mean of `values`, which are all finite."""
    floor = float(min(values.min(), lowest.values.min()))
    ceiling = float(max(values.max(), highest.values.max()))
    unit, tail = max(abs(floor), abs(ceiling)) or 1.0, (1 - confidence) / 2
    moments = StratumSums.of_rows(values / unit, strata)
    low = -_upper_end(
        moments.negated(), lowest._replace(values=-lowest.values / unit), strata, tail
    )
    high = _upper_end(moments, highest._replace(values=highest.values / unit), strata, tail)
    return max(low * unit, floor) + 0.0, min(high * unit, ceiling) + 0.0


def clustered_interval(
    values: Floats,
    lowest: FurtherRow,
    highest: FurtherRow,
    strata: Strata,
    clusters: Array,
    confidence: float,
) -> tuple[float, float]:
    """The interval for a mean with each cluster as one row, at its jackknife pseudo-value.

    The further ends of that interval and of Student's are taken: the first allows for skew, and the
    second for how little a few clusters say about their spread.
    """
    with IMPORT_LOCK:
        from scipy.special import stdtrit

    sizes = strata.sums(1.0)
    means = strata.sums(values) / sizes
    shares = strata.weights * (strata.shares / sizes)[strata.codes]
    mean, own = float(means @ strata.shares), np.bincount(clusters, shares)
    n = len(own)
    pulls = np.bincount(clusters, shares * (values - means[strata.codes]))
    pseudo = (n - 1) * pulls / np.maximum(1 - own, 1e-12)
    pseudo -= pseudo.mean()
    whole = Strata(np.zeros(n, np.intp), np.ones(n), None, np.ones(1))
    unseen = [
        n * strata.shares * (rows.values - means) * rows.weights / (sizes + rows.weights)
        for rows in (lowest, highest)
    ]
    possible = np.concatenate([pseudo, *unseen])
    least = FurtherRow(possible.min(keepdims=True), np.ones(1))
    most = FurtherRow(possible.max(keepdims=True), np.ones(1))
    low, high = mean_interval(pseudo, least, most, whole, confidence)
    # Unequal clusters leave fewer degrees of freedom than their number.
    degrees, unit = max(1 / float(own @ own) - 1, 1), float(np.abs(pseudo).max()) or 1.0
    quantile = stdtrit(degrees, (1 + confidence) / 2)
    half = float(quantile * (pseudo / unit).std(ddof=1) / np.sqrt(n)) * unit
    floor, ceiling = min(values.min(), lowest.values.min()), max(values.max(), highest.values.max())
    return float(max(mean + min(low, -half), floor)), float(min(mean + max(high, half), ceiling))


def _upper_end(moments: StratumSums, further: FurtherRow, strata: Strata, tail: float) -> float:
    scales = strata.shares ** np.array([[1], [2], [3]])
    share = further.weights / (strata.sums(1.0) + further.weights)
    plain = scales * moments.cumulants(0.0, 0.0)
    padded = scales * moments.cumulants(further.values - moments.means, share)
    # The extra row joins whichever stratum it does the most harm in.
    candidates = plain.sum(axis=1, keepdims=True) - plain + padded
    size = float((1 / moments.second[0]).sum()) + 1
    end = max(_quantile(c[0], c[1], c[2], size, tail) for c in candidates.T.tolist())
    return max(end, float(plain[0].sum()))


def _quantile(mean: float, variance: float, third: float, size: float, tail: float) -> float:
    """A quantile of the beta distribution of concentration `size`, fitted to these moments."""
    with IMPORT_LOCK:
        from scipy.special import betainccinv, betaincinv

    if variance <= 0:
        return mean
    size = min(size, 1e7)  # beyond this the shape no longer changes
    deviation = float(np.sqrt(variance))
    lean = abs(third) / variance / deviation * (size + 2) / (2 * np.sqrt(size + 1))
    root = float(np.hypot(lean, 2))
    centre = 2 / (root * (root + lean))  # the mean of the beta that has this skew
    a, b = size * centre, size * (1 - centre)
    distance = betainccinv(a, b, tail) - centre if third > 0 else centre - betaincinv(a, b, tail)
    return float(mean + deviation * distance / np.sqrt(centre * (1 - centre) / (size + 1)))
