"""Draws from between Gaussian classes, for mistakes too rare for plain Monte Carlo to meet.

A bridge from class j to class k has a density in proportion to P(x|j)¹⁻ᵗ P(x|k)ᵗ. It is Gaussian
too, and for some t it straddles the boundary between the two. The draws come from a mixture of the
classes and their bridges, and importance weights correct for that.
"""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..._kernels.types import Floats
from ..gaussians.densities import Gaussians

STEPS = np.arange(1, 10) / 10
MOST_CLASSES = 64
MOST_WORK = 2**27  # pairs of classes × columns³
CLASS_SHARE = 0.25  # of the draws; it bounds every weight
LEAST_LOG_OVERLAP = -600.0  # so that its reciprocal is still a float


class Bridge(NamedTuple):
    """One Gaussian between the classes j and k."""

    mean: Floats
    root: Floats  # of its precision
    log_overlap: float  # the log of the integral of P(x|j)¹⁻ᵗ P(x|k)ᵗ


class Bridges:
    """A mixture of the classes and the bridges between them.

    Each part is a pair of classes and a step, and a class is a pair with itself.
    """

    def __init__(self, gaussians: Gaussians) -> None:
        n_classes, self._scales = len(gaussians.means), gaussians.scales
        self._means = gaussians.means / self._scales
        self._roots = [gaussians.root(k) * self._scales[:, None] for k in range(n_classes)]
        self._peaks = np.array([np.linalg.slogdet(root)[1] for root in self._roots])
        pairs = combinations(range(n_classes), 2)
        bridges = [(j, k, step) for j, k in pairs for step in range(len(STEPS))]
        overlaps = np.array([self._part(*bridge).log_overlap for bridge in bridges]).reshape(
            -1, len(STEPS)
        )
        # Half goes to all pairs alike, and half to those that are confused the most.
        closeness = np.exp(overlaps.min(axis=1) - overlaps.min(axis=1).max())
        by_pair = (1 - CLASS_SHARE) * (closeness / closeness.sum() + 1 / len(closeness)) / 2
        by_bridge = (by_pair[:, None] * (overlaps > LEAST_LOG_OVERLAP)).ravel() / len(STEPS)
        shares = np.append(by_bridge, np.full(n_classes, CLASS_SHARE / n_classes))
        self._parts = bridges + [(k, k, 0) for k in range(n_classes)]
        self._shares = shares / shares.sum()
        log_totals = np.append(overlaps.clip(LEAST_LOG_OVERLAP), np.zeros(n_classes))
        self._factors = np.zeros((len(STEPS), n_classes, n_classes))
        first, second, steps = np.transpose(self._parts)
        self._factors[steps, first, second] = self._shares * np.exp(-log_totals)

    @classmethod
    def between(cls, gaussians: Gaussians) -> Bridges | None:
        """The mixture for these classes, or None if they are too many or one is singular."""
        n_classes, n_columns = gaussians.means.shape
        is_small = 1 < n_classes <= MOST_CLASSES and n_classes**2 * n_columns**3 <= 2 * MOST_WORK
        has_full_rank = gaussians.roots.shape[2] == n_columns and (gaussians.scales > 0).all()
        return cls(gaussians) if is_small and has_full_rank else None

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Rows, and the weight of each as a draw from each class, as (n, classes)."""
        drawn = []
        for part, size in zip(self._parts, rng.multinomial(n, self._shares), strict=True):
            if size:
                bridge = self._part(*part)
                noise = rng.standard_normal((size, len(bridge.mean)))
                drawn.append(bridge.mean + noise @ np.linalg.inv(bridge.root))
        rows = rng.permutation(np.concatenate(drawn))
        logs = np.column_stack([self._log_density(k, rows) for k in range(len(self._means))])
        logs -= logs.max(axis=1, keepdims=True)
        mixture = np.zeros(n)
        for t, factors in zip(STEPS, self._factors, strict=True):
            mixture += ((np.exp((1 - t) * logs) @ factors) * np.exp(t * logs)).sum(axis=1)
        return rows * self._scales, np.exp(logs) / mixture[:, None]

    def _log_density(self, k: int, rows: Floats) -> Floats:
        """log P(x|k), without the constant that all Gaussians of these columns share."""
        whitened = (rows - self._means[k]) @ self._roots[k]
        return np.asarray(self._peaks[k] - (whitened**2).sum(axis=-1) / 2)

    def _part(self, j: int, k: int, step: int) -> Bridge:
        """The bridge from class `j` to class `k` at one of the `STEPS`."""
        t, first, second = STEPS[step], self._roots[j], self._roots[k]
        stacked = np.vstack([np.sqrt(1 - t) * first.T, np.sqrt(t) * second.T])
        root = np.asarray(np.linalg.qr(stacked, mode="r")).T
        pull = t * second @ ((self._means[k] - self._means[j]) @ second)
        mean = self._means[j] + np.linalg.solve(root.T, np.linalg.solve(root, pull))
        height = (1 - t) * self._log_density(j, mean) + t * self._log_density(k, mean)
        return Bridge(mean, root, float(height - np.linalg.slogdet(root)[1]))
