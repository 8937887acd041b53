"""A column of numbers that is normal in each class."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..._formula import Diagonal
from ..._inputs.batch import Batch
from ..._inputs.schema import Schema
from ..._kernels import statistics
from ..._kernels.statistics import Moments
from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK
from ..._storage.checks import stored_floats
from ..gaussians.densities import Gaussians
from ..gaussians.variances import Normals, check_merged, check_spread, fit_normals
from .family import Axis, Family
from .line import Line, point_line
from .smoothing import Smoothing

MOST_SLICES = 2**13  # but each class keeps at least 70
REACH = 1e6  # standard deviations; further out, float64 cannot compare the classes


class Normal(Family):
    """A block of Gaussian columns, whose tallies are the three arrays of `Moments`."""

    def normals(self, smoothing: Smoothing) -> Normals:
        return fit_normals(Moments(*self.tallies), smoothing.ddof)

    def gaussians(self, smoothing: Smoothing) -> Gaussians:
        return self.normals(smoothing).as_gaussians()

    def summarise(self, batch: Batch) -> Self:
        moments = statistics.moments(batch.table.numbers(self.columns), batch.target.labels())
        check_spread(moments, batch.table, batch.target, self.columns, allow_missing=True)
        return replace(self, tallies=list(moments))

    def merge(self, other: Self, schema: Schema) -> Self:
        ours, theirs = Moments(*self.tallies), Moments(*other.tallies)
        check_merged(ours, theirs, merged := ours.merge(theirs), schema, self.columns)
        return replace(self, tallies=list(merged))

    def term(self, smoothing: Smoothing) -> Diagonal:
        return self.normals(smoothing).term(self.columns)

    def draw(self, smoothing: Smoothing, y: Array, rng: np.random.Generator) -> Iterator[Array]:
        means, variances = self.normals(smoothing)
        noise = rng.standard_normal((len(y), len(self.columns)))
        return iter((means[y] + np.sqrt(variances)[y] * noise).T)

    def outcomes(self, smoothing: Smoothing, i: int) -> Floats:
        """Slices so thin that little is lost by them."""
        with IMPORT_LOCK:
            from scipy.special import ndtr

        means, variances = fit_normals(Moments(*(t[:, [i]] for t in self.tallies)), smoothing.ddof)
        if not variances.all():
            return np.ones_like(means)
        cuts = np.unique(means + np.sqrt(variances) * np.linspace(-7, 7, 2801))
        # Thinning by rank leaves the most cuts where classes overlap, and so decisions change.
        cuts = cuts[:: min(len(cuts) // MOST_SLICES + 1, 40)]
        below = ndtr((cuts - means) / np.sqrt(variances))
        return np.maximum(np.diff(below, prepend=0, append=1), 1e-150)

    def line(self, smoothing: Smoothing) -> Line:
        if np.isnan(means := self.normals(smoothing).means).all():
            return point_line(np.nan, len(means))
        return gaussian_line(self.gaussians(smoothing))

    def state(self, n_columns: int) -> dict[str, Any]:
        return {"moments": np.array(self.tallies)}

    def restore(self, state: Mapping[str, Any], n_classes: int, n_columns: int) -> Self:
        shape = (n_classes, len(self.columns))
        weights, means, squares = stored_floats(state["moments"], "moments", (3, *shape))
        stored_floats(np.minimum(weights, squares), "moments", shape, True)
        return replace(self, tallies=[weights, means, squares])


class Gaussian(Axis):
    kind, family = "gaussian", Normal


def gaussian_line(gaussians: Gaussians) -> Line:
    """The probes and the distribution functions of Gaussians of one column."""
    with IMPORT_LOCK:
        from scipy.special import ndtr

    means = gaussians.means[:, 0]
    if not gaussians.roots.size:
        return point_line(means[0], len(means))
    deviations = np.ones_like(means) / np.abs(gaussians.roots[:, 0, 0])
    # The irrational steps keep probes off the round numbers at which actions tie.
    offsets = np.append(np.arange(0.01, 12, np.pi / 200), np.geomspace(12, REACH, 400))
    around = means[:, None] + deviations[:, None] * np.append(-offsets, offsets)
    # The odds of two classes turn round once, and a narrow band can hide only there.
    precisions = (deviations.min() / deviations) ** 2
    curvatures = precisions[:, None] - precisions
    pulls = precisions * (means - means[0])
    bent = np.abs(curvatures) > 1e-9 * precisions
    turns = means[0] + (pulls[:, None] - pulls)[bent] / curvatures[bent]
    turns = turns[(around.min() < turns) & (turns < around.max())]
    return Line(
        np.unique(np.append(around, turns)), lambda x: ndtr((x[:, None] - means) / deviations)
    )
