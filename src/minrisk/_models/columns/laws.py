"""SciPy's distributions, of the frozen, the multivariate and the newer kind, behind one face."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._inputs.messages import show
from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK
from .angles import PERIODIC, Angle, parameters_of
from .line import Line

TAILS = np.geomspace(1e-13, 0.5, 40)
WIDEST_SHARE = 2**-11  # of a distribution's mass, between two probes
UNEXPLAINED_SHARE = 1e-11
MOST_PROBES = 2**16
SIMPLEX_ROUNDING = 1e-6  # enough for float32
STEPS = np.unique(np.append(np.arange(2048), np.geomspace(2048, 1e15, 5000).round()))


class Law:
    """One distribution, of `width` columns. Only a law that `is_plain` has quantiles.

    `given` is the user's object, and `source` the one that is computed with.
    """

    def __init__(self, source: Any, name: str) -> None:
        with IMPORT_LOCK:
            from scipy import stats

        is_family = isinstance(source, stats.rv_continuous | stats.rv_discrete)
        if is_family and source.numargs:
            raise TypeError(f"{name} has no parameters yet: call it, as in stats.poisson(3)")
        source = source() if is_family else source
        draws = hasattr(source, "rvs") or hasattr(source, "sample")
        has_density = hasattr(source, "logpdf") or hasattr(source, "logpmf")
        if isinstance(source, type) or not (draws and has_density):
            raise TypeError(
                f"{name} must be a SciPy distribution, such as stats.norm(0, 1), or a list with "
                f"one for each column, not {show(source)}"
            )
        self.given = self.source = source
        self.is_plain = hasattr(source, "support")
        if self.is_plain and np.ndim(source.support()[0]):
            raise ValueError(
                f"{name} has arrays for parameters: give a list with one for each column"
            )
        if self.is_plain and np.isnan(source.support()).any():
            raise ValueError(f"{name} has parameters that are not valid")
        self._is_newer = self.is_plain and not hasattr(source, "dist")
        if hasattr(source, "dist"):
            self.is_discrete = isinstance(source.dist, stats.rv_discrete)
        elif self.is_plain:  # the newer kind has both a density and a mass
            self.is_discrete = _has_atoms(source)
        else:
            self.is_discrete = hasattr(source, "logpmf")
        self.width = 1 if self.is_plain else self._width(name)
        if self.width == 1 and hasattr(source, "cov_object"):
            self.source, self.is_plain = stats.norm(source.mean[0], source.cov[0, 0] ** 0.5), True
        self._family = getattr(getattr(source, "dist", None), "name", None)
        if self._family in PERIODIC:
            self.source = Angle(source)

    def _width(self, name: str) -> int:
        try:
            shape = np.shape(self.source.rvs(size=2, random_state=0))
        except TypeError as error:
            raise TypeError(f"{name} needs its parameters: call it with them") from error
        if len(shape) > 2:
            raise ValueError(f"{name} must be a distribution of rows, not of the shape {shape[1:]}")
        return int(np.prod(shape[1:]))

    def normal(self) -> tuple[Floats, Floats] | None:
        """The mean and the covariance, if this is a normal distribution of full rank."""
        if self._family == "norm":
            return np.array([self.source.mean()]), np.array([[self.source.var()]])
        covariance = getattr(self.source, "cov_object", None)
        if covariance is None or covariance.rank < self.width:
            return None
        return self.source.mean, covariance.covariance

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        n = int(n)  # some distributions take a NumPy integer for a shape
        if self._family == "vonmises_line":  # SciPy wraps its draws, but not its density
            kappa, loc, scale = parameters_of(self.source, "kappa")
            drawn = loc + scale * rng.vonmises(0, kappa, n)
        elif hasattr(self.source, "rvs"):
            drawn = self.source.rvs(size=n, random_state=rng)
        else:
            drawn = self.source.sample(n, rng=rng)
        return np.asarray(drawn, np.float64).reshape(n, self.width)

    def log_density(self, rows: Floats) -> Floats:
        """The log-density of each of the rows, which are (n, width).

        A missing cell gives 0 in a law of one column, and else NaN.
        """
        is_missing = np.isnan(rows).any(axis=1)
        logs = np.full(len(rows), 0.0 if self.width == 1 else np.nan)
        if is_missing.all():
            return logs
        present = rows[~is_missing]
        logs[~is_missing] = self._plain(present[:, 0]) if self.is_plain else self._joint(present)
        return logs

    def _joint(self, rows: Floats) -> Floats:
        if not self.is_discrete:
            is_dirichlet = hasattr(self.source, "alpha")
            return _dirichlet_logs(self.source.alpha, rows) if is_dirichlet else self._logs(rows)
        # Distributions of counts may insist on integers.
        are_counts = ((rows % 1 == 0) & (rows >= 0) & (rows < 2**53)).all(axis=1)
        logs = np.full(len(rows), -np.inf)
        if are_counts.any():
            logs[are_counts] = self._logs(rows[are_counts].astype(np.int64))
        return logs

    def _plain(self, x: Floats) -> Floats:
        """The log-density at `x`. A pole gets that beside it, so that two classes still compare.

        So too at the ends of the support, which the newer kind leaves out of it.
        """
        logs = self._logs(x)
        is_edge = logs == np.inf
        if self._is_newer and not self.is_discrete:
            is_edge |= np.isin(x, self.source.support()) & ~np.isfinite(logs)
        if is_edge.any():
            step = np.maximum(np.abs(np.spacing(x[is_edge])), 1e-300)
            logs[is_edge] = np.fmax(self._logs(x[is_edge] - step), self._logs(x[is_edge] + step))
        return logs

    def _logs(self, x: Array) -> Floats:
        with np.errstate(all="ignore"):
            logs = (self.source.logpmf if self.is_discrete else self.source.logpdf)(x)
        return np.array(logs, np.float64).reshape(-1)

    def below(self, x: Floats) -> Floats:
        """P(X < x)."""
        with np.errstate(all="ignore"):
            if not self.is_discrete:
                return np.asarray(self.source.cdf(x))
            if self._is_newer:  # it interpolates between its values
                return np.asarray(self.source.cdf(np.ceil(x) - 1))
            return np.asarray(self.source.cdf(x) - self.source.pmf(x))

    def probes(self) -> Floats:
        """Points that leave little mass between them, and no spike."""
        source = self.source
        with np.errstate(all="ignore"):
            if self.is_discrete:
                low, high = source.support()
                listed = getattr(getattr(source, "dist", None), "xk", None)
                if listed is not None:
                    return np.asarray(listed + (low - listed[0]), np.float64)
                points = source.median() + np.append(-STEPS, STEPS)
                return np.unique(points.clip(low, high))
            if isinstance(source, Angle):
                quantiles = source.landmarks(TAILS)
            elif hasattr(source, "ppf"):
                quantiles = np.append(source.ppf(TAILS), source.isf(TAILS))
            else:
                quantiles = np.append(source.icdf(TAILS), source.iccdf(TAILS))
            points = np.append(source.support(), quantiles)
            return self._refined(np.unique(points[np.isfinite(points)]))

    def _refined(self, points: Floats) -> Floats:
        """Halve each gap that has much mass, or more or less than the density there explains."""
        found, lows, highs = [points], points[:-1], points[1:]
        while 0 < len(lows) <= MOST_PROBES - sum(map(len, found)):
            middles = lows / 2 + highs / 2
            left, centre, right = (np.exp(self._plain(x)) for x in (lows, middles, highs))
            masses = self.below(highs) - self.below(lows)
            by_simpson = (highs - lows) * (left + 4 * centre + right) / 6
            is_rough = (masses > WIDEST_SHARE) | (np.abs(masses - by_simpson) > UNEXPLAINED_SHARE)
            is_rough &= (lows < middles) & (middles < highs) & (masses > UNEXPLAINED_SHARE / 100)
            found.append(middles := middles[is_rough])
            lows, highs = np.append(lows[is_rough], middles), np.append(middles, highs[is_rough])
        return np.sort(np.concatenate(found))


def _has_atoms(source: Any) -> bool:
    """Whether a distribution of the newer kind is discrete: then its density is infinite there.

    Its mass cannot be asked, since that recurses without end in a transformed distribution.
    """
    with np.errstate(all="ignore"):
        return bool(np.isposinf(source.pdf(source.icdf(np.array([0.21, 0.47, 0.83])))).all())


def _dirichlet_logs(alpha: Floats, rows: Floats) -> Floats:
    """SciPy's own raises off the simplex, and at a pole on its boundary."""
    with IMPORT_LOCK:
        from scipy.special import gammaln, xlogy

    is_inside = (rows >= 0).all(axis=1) & (np.abs(rows.sum(axis=1) - 1) < SIMPLEX_ROUNDING)
    beside_poles = np.maximum(rows, np.where(alpha < 1, 1e-300, 0))
    logs = xlogy(alpha - 1, beside_poles).sum(axis=1) + gammaln(alpha.sum()) - gammaln(alpha).sum()
    return np.where(is_inside, logs, -np.inf)


def line_of(laws: list[Law]) -> Line:
    """The probes and the distribution functions of a column with a plain law in each class."""
    return Line(
        np.unique(np.concatenate([law.probes() for law in laws])),
        lambda x: np.column_stack([law.below(x) for law in laws]),
        laws[0].is_discrete,
    )
