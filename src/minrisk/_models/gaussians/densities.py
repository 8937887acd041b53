"""One multivariate Gaussian for each class, in the form that scoring and exact risks use."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._formula import Formula, Linear, Quadratic
from ..._kernels.types import Array, Floats

FLOOR = 1e-9  # the share of a column's variance that stands in for a variance of 0
LOG_TWO_PI = float(np.log(2 * np.pi))


def centre_of(means: Floats, precisions: Floats) -> Floats:
    """For each column the mean of its narrowest class, which has the most digits to lose."""
    return np.take_along_axis(means, precisions.argmax(axis=0)[None], axis=0).ravel()


class QuadraticForm(NamedTuple):
    """Σ squares × u² + Σ linear × u + constant."""

    squares: Floats
    linear: Floats
    constant: float


class Gaussians(NamedTuple):
    """log P(x|k) = peaks[k] - |(x - means[k]) @ roots[k]|² / 2.

    A root is (n_columns, rank) and lower triangular. Directions in which no row and no class
    differs are left out. One root may stand for all classes.
    """

    means: Floats
    roots: Floats
    peaks: Floats
    scales: Floats  # a typical spread of each column

    def formula(self, is_pooled: bool) -> Formula:
        """The log-densities as a formula.

        With one covariance, the density around the centre is the same for all classes.
        """
        if not is_pooled:
            return Formula(self.means.shape[1], (self._quadratic(self.means, self.peaks),))
        centre = self._median()
        whitened = (self.means - centre) @ self.roots[0]
        linear = Linear(centre, self.roots[0] @ whitened.T, -(whitened**2).sum(axis=1) / 2)
        return Formula(len(centre), (linear,), self._quadratic(centre[None], self.peaks[:1]))

    def for_incomplete_rows(self, is_pooled: bool) -> Quadratic:
        """The densities, for integrating cells out. A pooled root is not repeated."""
        full = self._spanning()
        if not is_pooled:
            return full._quadratic(self.means, self.peaks)
        centre, (root,), _, _ = full._quadratic(self._median()[None], self.peaks)
        return Quadratic(centre, root[None], (centre - self.means) @ root, self.peaks)

    def _spanning(self) -> Gaussians:
        """The densities with their collinear directions held tight.

        A copy of a column then stands in for it where it is missing.
        """
        varies, (n_roots, n_columns, rank) = self.scales > 0, self.roots.shape
        if rank >= varies.sum():
            return self
        scales = self.scales[varies, None]
        spanned = self.roots[0, varies] * scales
        directions = np.linalg.qr(spanned, mode="complete")[0][:, rank:]
        tight = np.zeros((n_roots, n_columns, directions.shape[1]))
        tight[:, varies] = directions / scales / np.sqrt(FLOOR)
        roots = np.linalg.qr(np.dstack([self.roots, tight]).swapaxes(1, 2), mode="r")
        return self._replace(roots=np.asarray(roots).swapaxes(1, 2))

    def _median(self) -> Floats:
        """The median of the means. As the centre, it keeps a remote class from costing digits."""
        return np.asarray(np.sort(self.means, axis=0)[len(self.means) // 2])

    def _quadratic(self, means: Floats, peaks: Floats) -> Quadratic:
        square = self.roots * np.sqrt(0.5)
        if n_dropped := square.shape[1] - square.shape[2]:
            square = np.pad(square, [(0, 0), (0, 0), (0, n_dropped)])
        if len(means) == 1:
            return Quadratic(means[0], square, np.zeros_like(means), peaks)
        square = np.broadcast_to(square, (len(means), *square.shape[1:]))
        centre = centre_of(means, np.abs(square).max(axis=2))
        return Quadratic(centre, square, ((centre - means)[:, None, :] @ square)[:, 0], peaks)

    def root(self, k: int) -> Floats:
        return np.asarray(self.roots[k if len(self.roots) > 1 else 0])

    def factor(self, k: int) -> Floats:
        """The matrix F for which means[k] + z @ F follows class k when z is standard normal."""
        return np.asarray(np.linalg.pinv(self.root(k) * self.scales[:, None]) * self.scales)

    def draw(self, y: Array, rng: np.random.Generator) -> Floats:
        noise = rng.standard_normal((len(y), self.roots.shape[2]))
        if len(self.roots) == 1:
            return np.asarray(self.means[y] + noise @ self.factor(0))
        values: Floats = self.means[y]
        for k in np.unique(y):
            values[y == k] += noise[y == k] @ self.factor(k)
        return values

    def log_ratio(self, mean: Floats, factor: Floats) -> QuadraticForm:
        """log P(x|1) - log P(x|0) at x = mean + z @ factor, as Σ a u² + b u + c.

        The u are a rotation of z, so they too are independent standard normals.
        """
        maps = [factor @ self.root(k) for k in (0, 1)]
        gaps = [(mean - self.means[k]) @ self.root(k) for k in (0, 1)]
        squares, rotation = np.linalg.eigh((maps[0] @ maps[0].T - maps[1] @ maps[1].T) / 2)
        linear = (maps[0] @ gaps[0] - maps[1] @ gaps[1]) @ rotation
        constant = self.peaks[1] - self.peaks[0] + (gaps[0] - gaps[1]) @ (gaps[0] + gaps[1]) / 2
        return QuadraticForm(squares, linear, float(constant))
