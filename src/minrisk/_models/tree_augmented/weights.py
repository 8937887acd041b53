"""Weigh the columns' evidence, so that what they share is not counted twice.

The weights maximise the likelihood of the classes, with each row or its fold left out of the
counts that score it. A table that only remembers its rows therefore earns no weight.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK
from ..columns.categorical import Categorical
from .columns import N_VIEWS, CountedColumn, evidence_of, held_out_evidence
from .sample import LearningSample

if TYPE_CHECKING:
    from scipy.sparse import csr_array

WEIGHT_RIDGE, TREND_RIDGE = 0.4, 0.5  # times the uncertainty about a column
LEAST_UNCERTAINTY = 4
INTERCEPT_RIDGE = 0.1
MANY_CATEGORIES = 64
LEAST_GAIN = 4.0  # in nats, on held-out rows
FEWEST_ITERATIONS, MOST_ITERATIONS = 20, 60
MOST_EFFORT = 2**30  # numbers visited, over all iterations


class ColumnEvidence(NamedTuple):
    tables: list[Floats]  # (axis.size, n_classes) for each column
    held_out: Floats  # (n_classes, n_rows): their sum on the sample, each row left out
    strengths: Floats  # how much each column says on its own


def weigh_columns(columns: list[CountedColumn], sample: LearningSample) -> ColumnEvidence:
    blend = _Blend(columns, sample)
    parameters = blend.best_parameters()
    if useless := _useless_columns(columns, blend, parameters):
        columns = [_emptied(c) if j in useless else c for j, c in enumerate(columns)]
        blend = _Blend(columns, sample)
        parameters = blend.best_parameters()
    if sample.folds is not None:
        parameters *= blend.credibility(parameters)
    weights, slopes, intercepts = blend.unpack(parameters)
    tables = []
    for j, column in enumerate(columns):
        table = blend.trends[j][:, None] * slopes[j] + blend.shares[j] * intercepts
        for weight, evidence in zip(weights[j], evidence_of(column), strict=True):
            table += weight * evidence
        tables.append(table)
    return ColumnEvidence(tables, blend.row_evidence(parameters), blend.strengths)


def _useless_columns(columns: list[CountedColumn], blend: _Blend, parameters: Floats) -> list[int]:
    """The columns of many categories that do not clearly help.

    Their categories may be people, and so are not kept for a gain that may be chance.
    """
    useless = []
    for j, column in enumerate(columns):
        if isinstance(column.axis, Categorical) and column.axis.size > MANY_CATEGORIES:
            without = parameters.copy()
            blend.unpack(without)[0][j] = 0
            if blend.loss(without) - blend.loss(parameters) < LEAST_GAIN:
                useless.append(j)
                parameters = without
    return useless


def _emptied(column: CountedColumn) -> CountedColumn:
    by_fold = None if column.by_fold is None else np.zeros_like(column.by_fold)
    return column._replace(counts=np.zeros_like(column.counts), by_fold=by_fold)


def _indicators(places: Array, ones: Floats, width: int) -> csr_array[np.float64, tuple[int, int]]:
    """A matrix with a 1 at each of each row's places."""
    with IMPORT_LOCK:
        from scipy.sparse import csr_array

    bounds = np.arange(0, places.size + 1, places.shape[1], dtype=np.int32)
    return csr_array((ones, places.ravel(), bounds), (len(places), width))


class _Blend:
    """The held-out log-loss of a sample, as a function of one vector of parameters.

    They are a weight for each view of each column, and for each class a slope on each column's
    trend and an intercept. Only the cells that the sample reaches take part.
    """

    def __init__(self, columns: list[CountedColumn], sample: LearningSample) -> None:
        self.sample, self.n_columns, self.n_classes = sample, len(columns), len(sample.log_priors)
        cells = list(sample.codes)
        if sample.folds is not None:  # a code then has a cell for each fold
            pairs = zip(columns, cells, strict=True)
            cells = [sample.folds * (column.axis.size + 1) + codes for column, codes in pairs]
        reached = [np.unique(own) for own in cells]
        self.sizes = np.array([len(own) for own in reached])
        self.starts = np.cumsum(self.sizes) - self.sizes
        self._lay_out_cells(columns, cells, reached)

        def by_cell(values: list[Floats]) -> Floats:
            return np.concatenate(
                [
                    np.append(v, 0)[own % (len(v) + 1)]
                    for v, own in zip(values, reached, strict=True)
                ]
            )

        priors = np.exp(sample.log_priors - sample.log_priors.max())
        priors /= priors.sum()
        curvature = self._curvature(priors)
        self.strengths = curvature.mean(axis=1)
        total_strength = self.strengths.sum() or 1
        by_class = sample.covers_classes()
        self.trends = [column.trend() * by_class for column in columns]
        self.trend = by_cell(self.trends)
        # A missing cell must add nothing, so the intercept is shared out among the columns, in
        # proportion to their evidence: one that is unseen or useless takes little of it away.
        self.shares = by_class * self.strengths / total_strength
        self.share = by_cell(
            [np.full(c.axis.size, share) for c, share in zip(columns, self.shares, strict=True)]
        )

        # The more columns, the less each is expected to matter, unless it stands out on its own.
        n_varying = max(sum(column.axis.size > 1 for column in columns), 1)
        uncertainty = LEAST_UNCERTAINTY + 2 / (
            1 / n_varying + self.strengths[:, None] / total_strength
        )
        self.ridge = self._pack(
            WEIGHT_RIDGE * uncertainty, TREND_RIDGE * uncertainty, INTERCEPT_RIDGE
        )
        # In units of equal curvature, the optimiser needs far fewer steps.
        class_curvature = sample.weights.sum() * priors * (1 - priors)
        self.units = (self._pack(curvature, class_curvature, class_curvature) + self.ridge) ** -0.5

    def _lay_out_cells(
        self, columns: list[CountedColumn], by_row: list[Array], reached: list[Array]
    ) -> None:
        """Put the columns' cells end to end, and find each row among them."""
        sample, n_cells = self.sample, int(self.sizes.sum())
        places = np.empty((len(sample.classes), self.n_columns), np.int32)
        # A row gets `evidence` for every class, and `own_change` on top for its own.
        self.evidence, self.own_change = np.empty((2, N_VIEWS, n_cells, self.n_classes))
        for j, (start, cells) in enumerate(zip(self.starts, reached, strict=True)):
            places[:, j] = start + cells.searchsorted(by_row[j])
            other, own = held_out_evidence(columns[j], cells)
            span = slice(start, start + len(cells))
            self.evidence[:, span], self.own_change[:, span] = other, own - other
        own_places = places * self.n_classes + sample.classes[:, None].astype(np.int32)
        ones = np.ones(places.size)
        self.rows = _indicators(places, ones, n_cells)
        self.own_rows = _indicators(own_places, ones, n_cells * self.n_classes)

    def _curvature(self, priors: Floats) -> Floats:
        """The curvature of the loss along each weight, where all the parameters are 0."""
        cell_weights = np.asarray(self.rows.T @ self.sample.weights)
        centred = self.evidence - np.einsum("vck,k->vc", self.evidence, priors)[:, :, None]
        variances = np.einsum("vck,vck,k->cv", centred, centred, priors)
        return self._by_column(variances * cell_weights[:, None])

    def _by_column(self, by_cell: Floats) -> Floats:
        return np.add.reduceat(by_cell, self.starts)

    def _pack(
        self, weights: Floats | float, slopes: Floats | float, intercepts: Floats | float
    ) -> Floats:
        packed = np.empty(self.n_columns * (N_VIEWS + self.n_classes) + self.n_classes)
        for part, values in zip(self.unpack(packed), (weights, slopes, intercepts), strict=True):
            part[...] = values
        return packed

    def unpack(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        weights, slopes, intercepts = np.split(
            parameters, [self.n_columns * N_VIEWS, -self.n_classes]
        )
        return weights.reshape(-1, N_VIEWS), slopes.reshape(-1, self.n_classes), intercepts

    def row_evidence(self, parameters: Floats) -> Floats:
        """(n_classes, n_rows)."""
        weights, slopes, intercepts = self.unpack(parameters)
        weights = np.repeat(weights, self.sizes, axis=0)
        cells = np.einsum("cv,vck->ck", weights, self.evidence)
        cells += self.trend[:, None] * np.repeat(slopes, self.sizes, axis=0)
        cells += self.share[:, None] * intercepts
        evidence = np.ascontiguousarray((self.rows @ cells).T)
        own = self.own_rows @ np.einsum("cv,vck->ck", weights, self.own_change).ravel()
        evidence[self.sample.classes, np.arange(len(own))] += own
        return evidence

    def loss(self, parameters: Floats) -> float:
        return self.sample.posterior(self.row_evidence(parameters))[1]

    def credibility(self, parameters: Floats) -> float:
        """How far to trust a fit: 0 if it gains what it would on noise, up to 1 at twice that."""
        freedom = (1 - self.ridge * self.units**2)[parameters != 0].sum()
        gain = self.loss(np.zeros_like(parameters)) - self.loss(parameters)
        return float(np.clip(2 * gain / freedom - 1, 0, 1)) if freedom > 0 else 0.0

    def loss_and_gradient(self, scaled: Floats) -> tuple[float, Floats]:
        parameters, sample = scaled * self.units, self.sample
        proba, loss = sample.posterior(self.row_evidence(parameters))
        residuals = sample.residuals(proba) * sample.weights
        by_cell = np.asarray(self.rows.T @ residuals.T)
        own_residuals = residuals[sample.classes, np.arange(len(sample.classes))]
        own = np.asarray(self.own_rows.T @ own_residuals)
        by_view = np.einsum("vck,ck->cv", self.evidence, by_cell)
        by_view += np.einsum("vck,ck->cv", self.own_change, own.reshape(by_cell.shape))
        ascent = self._pack(
            self._by_column(by_view),
            self._by_column(self.trend[:, None] * by_cell),
            np.einsum("c,ck->k", self.share, by_cell),
        )
        pull = self.ridge * parameters
        return loss + (pull * parameters).sum() / 2, (pull - ascent) * self.units

    def best_parameters(self) -> Floats:
        with IMPORT_LOCK:
            from scipy.optimize import Bounds, minimize

        effort = self.rows.size * self.n_classes + 4 * self.evidence.size
        n_iterations = int(np.clip(MOST_EFFORT // effort, FEWEST_ITERATIONS, MOST_ITERATIONS))
        result = minimize(
            self.loss_and_gradient,
            np.zeros(len(self.units)),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(self._pack(0, -np.inf, -np.inf), np.inf),
            options={"maxiter": n_iterations, "ftol": 1e-6},
        )
        return np.asarray(result.x * self.units)
