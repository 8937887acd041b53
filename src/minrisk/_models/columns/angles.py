"""SciPy's distributions of an angle, each confined to one turn of the circle.

SciPy repeats a von Mises density along the whole line, so that it has no finite mass, and draws
both that and a wrapped Cauchy on another turn than the one its distribution function describes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..._kernels.types import Floats

# By SciPy's name: the shape parameter, and where the usual turn starts.
PERIODIC = {"vonmises": ("kappa", -np.pi), "wrapcauchy": ("c", 0.0)}


class Angle:
    """A frozen periodic distribution on the turn from `start`, with the methods of a plain one.

    If it `repeats`, `logpdf` takes an angle on any turn. Otherwise it has no mass off its own.
    """

    def __init__(self, source: Any) -> None:
        shape, self._first = PERIODIC[source.dist.name]
        value, self._loc, self._scale = parameters_of(source, shape)
        self._standard = source.dist(value)
        self.period = 2 * np.pi * self._scale
        self.start, self.repeats = self._first * self._scale, False

    def support(self) -> tuple[float, float]:
        return self.start, self.start + self.period

    def logpdf(self, x: Floats) -> Floats:
        logs = self._standard.logpdf(self._standardised(x)[1]) - np.log(self._scale)
        low, high = self.support()
        return np.where(self.repeats | ((low <= x) & (x <= high)), logs, -np.inf)

    def cdf(self, x: Floats) -> Floats:
        mass = self._unrolled_cdf(np.clip(x, *self.support()))
        return np.asarray(mass - self._unrolled_cdf(np.array(self.start))).clip(0, 1)

    def landmarks(self, tails: Floats) -> Floats:
        """Points that are dense wherever the mass is: quantiles from both ends of a turn."""
        quantiles = np.append(self._standard.ppf(tails), self._standard.ppf(1 - tails))
        return self._on_turn(quantiles)

    def rvs(self, size: int, random_state: np.random.Generator) -> Floats:
        return self._on_turn(self._standard.rvs(size=size, random_state=random_state))

    def _on_turn(self, standard: Floats) -> Floats:
        return self.start + (self._loc + self._scale * standard - self.start) % self.period

    def _standardised(self, x: Floats) -> tuple[Floats, Floats]:
        """The number of whole turns, and the rest as an angle of the standard distribution."""
        turns, rest = np.divmod((x - self._loc) / self._scale - self._first, 2 * np.pi)
        return turns, self._first + rest

    def _unrolled_cdf(self, x: Floats) -> Floats:
        turns, rest = self._standardised(x)
        return np.asarray(turns + self._standard.cdf(rest))


class AngleParameters(NamedTuple):
    shape: float
    loc: float
    scale: float


def parameters_of(source: Any, shape: str) -> AngleParameters:
    """The one shape parameter, the location and the scale of a frozen distribution."""
    given = dict(zip((shape, "loc", "scale"), source.args, strict=False)) | source.kwds
    return AngleParameters(
        float(given[shape]), float(given.get("loc", 0)), float(given.get("scale", 1))
    )


def share_a_turn(column: list[Any]) -> None:
    """Put the angles among one column's distributions on a common turn.

    It is the first angle's usual one, unless the other distributions lie on another.
    """
    angles = [each for each in column if isinstance(each, Angle)]
    if not angles:
        return
    start, period = angles[0].start, angles[0].period
    others = [
        each.support() if hasattr(each, "support") else (-np.inf, np.inf)
        for each in column
        if not isinstance(each, Angle)
    ]
    if others:
        low, high = float(np.min(others)), float(np.max(others))
        fits_a_turn = high - low <= period * (1 + 1e-9)
        if fits_a_turn and (low < start or high > start + period):
            start = low
    on_one_circle = [angle for angle in angles if np.isclose(angle.period, period, rtol=1e-9)]
    for angle in on_one_circle:
        angle.start, angle.repeats = start, len(on_one_circle) == len(column)
