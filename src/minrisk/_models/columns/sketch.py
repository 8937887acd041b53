"""One class's values in one column, condensed so that they merge and still give their density."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from ..._kernels import isa
from ..._kernels.types import Array, Floats

USUAL_SIZE = 2**12
LARGEST_SIZE = 2**16  # for heavy tails, whose lone values would leave few cells for the middle
CELLS_IN_THE_MIDDLE = 128  # between the quartiles


class Sketch(NamedTuple):
    """Ascending values. Each is the mean of a cell of the width `step`, or exact if that is 0.

    A step is a power of two, so cells nest, and batches give the sketch of their rows together.
    """

    values: Floats
    weights: Floats
    step: float = 0

    @classmethod
    def of(cls, values: Floats, weights: Floats | None, least_step: float = 0) -> Sketch:
        if weights is None:
            whole = cls(np.sort(values), np.ones(len(values)), least_step)
        else:
            order = np.argsort(values)
            whole = cls(values[order], weights[order], least_step)
        if not len(values):
            return whole
        whole = whole._on_grid(least_step)
        if len(whole.values) <= USUAL_SIZE:
            return whole
        step, fine_enough = whole._finest_step(USUAL_SIZE), whole._spread() / CELLS_IN_THE_MIDDLE
        if step > fine_enough > 0:
            step = max(2.0 ** math.floor(math.log2(fine_enough)), whole._finest_step(LARGEST_SIZE))
        return whole._on_grid(max(step, least_step))

    @classmethod
    def joined(cls, parts: list[Sketch]) -> Sketch:
        values, weights, steps = zip(*parts, strict=True)
        return cls.of(np.concatenate(values), np.concatenate(weights), max(steps))

    def _starts(self, step: float) -> Array:
        cells = np.floor(self.values / step) if step else self.values
        return np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))

    def _finest_step(self, size: int) -> float:
        coarsest = math.ceil(math.log2(np.abs(self.values[[0, -1]]).max()))
        exponents = range(max(coarsest - 900, -1000), max(coarsest, -1000) + 1)
        place = bisect_left(exponents, True, key=lambda e: len(self._starts(2.0**e)) <= size)
        return 2.0 ** exponents[place]

    def _on_grid(self, step: float) -> Sketch:
        starts = self._starts(step)
        if len(starts) == len(self.values):
            return self._replace(step=step)
        firsts, sizes = self.values[starts], np.diff(starts, append=len(self.values))
        weights = np.add.reduceat(self.weights, starts)
        moves = np.add.reduceat((self.values - firsts.repeat(sizes)) * self.weights, starts)
        lasts = self.values[starts + sizes - 1]
        return Sketch(np.minimum(firsts + moves / weights, lasts), weights, step)

    def _spread(self) -> float:
        """Between the quartiles of the repeated rows, as R and NumPy find them."""
        totals = np.cumsum(self.weights)
        ranks = max(totals[-1] - 1, 0) * np.array([0.25, 0.75])
        below, above = (
            self.values[np.searchsorted(totals[:-1], np.floor(ranks) + i, "right")] for i in (0, 1)
        )
        return float(np.diff(below + (above - below) * (ranks % 1))[0])

    def bandwidth(self) -> float:
        """Silverman's rule, by the standard deviation alone if the quartiles are equal."""
        total, deviations = self.weights.sum(), self.values - self.values[0]
        deviations -= deviations @ (self.weights / total)
        variance = deviations**2 @ (self.weights / (total - 1 if total > 1 else total))
        deviation = math.sqrt(variance)
        scale = min(deviation, self._spread() / 1.34) or deviation
        return float(max(0.9 * scale * total**-0.2, self.step))

    def log_density(self, points: Floats, bandwidth: float) -> Floats:
        """The log of the kernel density at `points`, which must ascend."""
        logs = np.empty(len(points))
        isa.loops.sum_kernels(
            self.values, self.weights / self.weights.sum(), points, bandwidth, logs
        )
        return np.asarray(logs - math.log(bandwidth * math.sqrt(2 * math.pi)))


def bandwidths(sketches: list[Sketch]) -> list[float]:
    """The bandwidth of each class, in a column that is not constant."""
    varying = [sketch for sketch in sketches if len(sketch.values) > 1]
    if len(varying) == len(sketches):
        return [sketch.bandwidth() for sketch in sketches]
    usual = Sketch.joined(varying or sketches).bandwidth()

    def of_constant(sketch: Sketch) -> float:
        """Narrower with every row, but no taller than other classes' share of the value allows."""
        widths = [usual / max(sketch.weights[0], 1)]
        for other in varying:
            is_same = np.abs(other.values - sketch.values[0]) <= other.step
            if share := other.weights[is_same].sum() / other.weights.sum():
                density = math.exp(other.log_density(sketch.values, other.bandwidth())[0])
                widths.append(share / density / math.sqrt(2 * math.pi))
        return float(max(widths))

    return [s.bandwidth() if len(s.values) > 1 else of_constant(s) for s in sketches]
