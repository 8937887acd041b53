"""Covariance matrices: shrinking them, and inverting them whatever their rank and units."""

import numpy as np

from ..._kernels.types import Array, Floats
from .densities import FLOOR, LOG_TWO_PI, Gaussians
from .variances import borrowed_variances, column_variances, is_noise

ROWS_PER_COLUMN = 2  # with fewer, the least eigenvalues of a covariance are mostly noise


def diagonals(matrices: Floats) -> Floats:
    return matrices.diagonal(axis1=-2, axis2=-1)


def check_covariances(matrices: Floats, name: str) -> None:
    deviations = np.sqrt(np.abs(diagonals(matrices)))
    bounds = deviations[:, :, None] * deviations[:, None, :]
    if (np.abs(matrices / 2 - matrices.swapaxes(1, 2) / 2) > 1e-6 * bounds).any():
        raise ValueError(f"{name} is not symmetric")
    correlations = matrices / np.where(bounds > 0, bounds, 1)
    if matrices[bounds == 0].any() or np.linalg.eigvalsh(correlations).min() < -FLOOR:
        raise ValueError(f"{name} is not positive semi-definite")


def auto_shrinkage(covariances: Floats, target: Floats, degrees: Floats) -> Floats:
    """For each matrix, the estimated share of its distance from diag(target) that is noise.

    For Gaussian rows, a covariance s_ij has the variance (s_ij² + s_ii s_jj) / degrees. Columns
    are standardised by the target, so units do not matter.
    """
    inverse = (target > 0) / np.sqrt(np.where(target > 0, target, 1))
    standard = covariances * inverse[:, None] * inverse
    variances = diagonals(standard)
    noise = (standard**2).sum(axis=(1, 2)) + variances.sum(axis=1) ** 2
    if len(covariances) == 1:  # the diagonal is its own target
        noise -= 2 * (variances**2).sum(axis=1)
    distance = degrees * ((standard - np.diag(target > 0)) ** 2).sum(axis=(1, 2))
    return np.where(
        distance > np.maximum(noise, 0),
        np.maximum(noise, 0) / np.where(distance > 0, distance, 1),
        1,
    )


def has_too_few_rows(scatters: Floats, degrees: Floats) -> Array:
    """Which scatter matrices have so few degrees of freedom that they must be shrunk."""
    pooled = scatters.sum(axis=0)
    varies = diagonals(pooled) > 0
    n_rows, n_columns = degrees + 1, np.count_nonzero(varies)
    if (n_rows >= ROWS_PER_COLUMN * n_columns).all():
        return np.zeros(len(scatters), bool)
    deviations = np.sqrt(diagonals(pooled)[varies])
    correlations = pooled[np.ix_(varies, varies)] / deviations[:, None] / deviations
    rank = np.count_nonzero(np.linalg.eigvalsh(correlations) > FLOOR)
    spare = degrees.clip(0).sum() - rank
    if spare < -0.5:  # more directions than degrees: the weights are not numbers of rows
        return np.zeros(len(scatters), bool)
    # With degrees to spare, the directions that are missing are collinear columns.
    return np.asarray(n_rows < ROWS_PER_COLUMN * (rank if spare > 0.5 else n_columns))


def fill_constant_columns(covariances: Floats, means: Floats, weights: Floats) -> Floats:
    """Give a class that is constant in a column the variance that the other classes have there."""
    is_constant = is_noise(diagonals(covariances), means)
    if not is_constant.any():
        return covariances
    borrowed = borrowed_variances(diagonals(covariances), weights[:, None], is_constant)
    classes, columns = np.nonzero(is_constant & (borrowed > 0))
    filled = covariances.copy()
    filled[classes, columns, columns] = borrowed[columns]
    return filled


def shrink(covariances: Floats, target: Floats, amounts: Floats) -> Floats:
    if not amounts.any():
        return covariances
    shrunk = covariances * (1 - amounts[:, None, None])
    on_diagonal = np.arange(len(target))
    shrunk[:, on_diagonal, on_diagonal] += amounts[:, None] * target
    return shrunk


def invert(means: Floats, covariances: Floats, weights: Floats, is_given: bool) -> Gaussians:
    """The Gaussians of these covariances, whatever their rank.

    Where only some classes are flat in a direction, they stay so if the covariances are given.
    If they are estimated, those classes get the pooled variance there.
    """
    seen, is_pooled = weights > 0, len(covariances) == 1
    pooled = covariances[0] if is_pooled else np.tensordot(weights / weights.sum(), covariances, 1)
    if not seen.all():  # a class with no rows has no prior, so any valid parameters will do
        means = np.where(seen[:, None], means, means[np.argmax(seen)])
        covariances = (
            covariances if is_pooled else np.where(seen[:, None, None], covariances, pooled)
        )
    scales = np.sqrt(column_variances(means, diagonals(pooled), seen[:, None]))
    varies = ~is_noise(diagonals(covariances), np.abs(means).max(axis=0) if is_pooled else means)
    found = _invert_regular(covariances) if varies.all() else None
    if found is None:
        covariances = covariances * varies[:, :, None] * varies[:, None, :]
        pooled = pooled * np.outer(varies.any(axis=0), varies.any(axis=0))
        found = _invert_singular(means, covariances, pooled, scales, FLOOR if is_given else 1)
    roots, log_determinants = found
    peaks = -(roots.shape[2] * LOG_TWO_PI + log_determinants) / 2
    return Gaussians(means, roots, peaks * np.ones(len(means)), scales)


def _invert_regular(covariances: Floats) -> tuple[Floats, Floats] | None:
    """Roots and log-determinants by Cholesky, if every correlation matrix is far from singular."""
    deviations = np.sqrt(diagonals(covariances))
    correlations = covariances / deviations[:, :, None] / deviations[:, None, :]
    try:  # with the columns reversed, the root comes out lower triangular
        factors: Array = np.linalg.cholesky(correlations[:, ::-1, ::-1])
    except np.linalg.LinAlgError:
        return None
    roots = _invert_lower(factors).swapaxes(1, 2)[:, ::-1, ::-1]
    if not np.einsum("kij,kij->k", roots, roots).max() < 1 / FLOOR:  # the trace of the inverse
        return None
    log_determinants = 2 * np.log(diagonals(factors) * deviations[:, ::-1]).sum(axis=1)
    return roots / deviations[:, :, None], log_determinants


def _invert_lower(factors: Floats) -> Floats:
    """Invert lower triangles by halves, since NumPy's only inverse does not use the triangle."""
    half = factors.shape[1] // 2
    if half <= 16:
        return np.tril(np.linalg.inv(factors))
    inverse = np.zeros_like(factors)
    top = inverse[:, :half, :half] = _invert_lower(factors[:, :half, :half])
    bottom = inverse[:, half:, half:] = _invert_lower(factors[:, half:, half:])
    inverse[:, half:, :half] = -bottom @ factors[:, half:, :half] @ top
    return inverse


def _triangle(matrices: Floats) -> Floats:
    """The upper triangular R for which R'R = M'M."""
    return np.asarray(np.linalg.qr(matrices, mode="r"))


def _invert_singular(
    means: Floats, covariances: Floats, pooled: Floats, scales: Floats, flat_spread: float
) -> tuple[Floats, Floats]:
    """Work where the pooled covariance is the identity.

    Of the directions with no spread inside the classes, those along which the class means differ
    get the floor, and the rest carry no evidence. A class that alone is flat gets `flat_spread`.
    """
    kept = scales > 0
    scale = scales[kept]
    values, vectors = np.linalg.eigh(pooled[np.ix_(kept, kept)] / scale[:, None] / scale)
    solid = values > FLOOR
    flat = vectors[:, ~solid]
    _, gaps, turns = np.linalg.svd((means - means[0])[:, kept] / scale @ flat, full_matrices=False)
    separating = flat @ turns[gaps > np.sqrt(FLOOR)].T
    basis = np.hstack([vectors[:, solid], separating])
    spreads = np.append(values[solid], np.full(separating.shape[1], FLOOR))
    whiten = np.zeros((len(scales), len(spreads)))
    whiten[kept] = basis / np.sqrt(spreads) / scale[:, None]
    # The volume of the kept directions in the user's units, so that densities integrate to 1.
    stretch = diagonals(_triangle(basis * scale[:, None]))
    log_determinant = np.log(spreads).sum() + 2 * np.log(np.abs(stretch)).sum()

    own, turned = np.ones((1, len(spreads))), whiten[None]
    if len(covariances) > 1 and len(spreads):
        own, rotations, is_zero = _class_spreads(covariances, whiten, separating.shape[1])
        own = np.where(is_zero, flat_spread, own)
        turned = whiten @ rotations / np.sqrt(own)[:, None]
    roots = _triangle(turned.swapaxes(1, 2)).swapaxes(1, 2)
    return roots, log_determinant + np.log(own).sum(axis=1)


def _class_spreads(
    covariances: Floats, whiten: Floats, n_separating: int
) -> tuple[Floats, Floats, Array]:
    """Each class's variances along its own whitened axes, those axes, and which are flat.

    Rank is judged on the class's own correlations, so a class that is merely narrow stays so. The
    last `n_separating` directions have their floor already.
    """
    deviations = np.sqrt(diagonals(covariances))
    divisors = np.where(deviations > 0, deviations, 1)
    values, vectors = np.linalg.eigh(covariances / divisors[:, :, None] / divisors[:, None, :])
    solid, rank = values > FLOOR, whiten.shape[1]
    factors = whiten.T @ (
        deviations[:, :, None] * vectors * np.sqrt(np.where(solid, values, 0))[:, None]
    )
    floors = np.tile(np.eye(rank)[:, rank - n_separating :], (len(factors), 1, 1))
    rotations, spreads, _ = np.linalg.svd(np.dstack([factors, floors]), full_matrices=False)
    is_zero = np.arange(rank) >= solid.sum(axis=1)[:, None] + n_separating
    is_zero |= spreads <= 1e-14 * spreads[:, :1]
    return spreads**2, rotations, is_zero
