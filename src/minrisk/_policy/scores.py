"""`logits=True`: check that the source's columns are logits, or find the units of their points."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._inputs.messages import show_all
from .._inputs.table import Table
from .._kernels.types import Floats
from .._models.agreement import Labelled
from .._rules.score_source import ScoreSource, Units
from .checking import TRUSTING

CERTAIN = 37.0  # log-odds from which a probability rounds to 1
WIDEST_LOGITS = 100.0  # among more than two classes, wider gaps are taken for points
TELLING_ROWS = 20


def standardised(source: ScoreSource, table: Table, rows: Labelled) -> ScoreSource:
    """The source in units that calibration can work on, whatever the scale of its scores.

    Points would give probabilities of exactly 0 and 1, so they are centred and brought to a spread
    of 1. The sign is the one under which a class's own rows find it likelier than others do.
    """
    is_present = rows.weights > 0
    scores, weights = _scores_in(table)[is_present], rows.weights[is_present]
    is_finite = np.isfinite(scores)
    finite = np.where(is_finite, scores, 0)
    size = float(np.abs(finite).max()) or 1.0  # in its units, no square overflows
    shares = is_finite * weights[:, None] / weights.sum()
    means = (shares * (finite / size)).sum(axis=0) / np.maximum(shares.sum(axis=0), 1e-300)
    variance = (shares * (finite / size - means) ** 2).sum(axis=0).mean()
    units = Units(means * size, 1 / max(float(np.sqrt(variance)) * size, 1e-12 * size, 1e-300))
    if len(source.classes) > 2 and _gaps(source.logits(finite)).max() <= WIDEST_LOGITS:
        units = source.units  # each class's slope acts on its log-probability, which units change

    logits = replace(source, units=units).logits(scores).clip(-1e300, 1e300)
    proba = np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    centred = proba - weights @ proba / weights.sum()
    is_reversed = weights @ centred[np.arange(len(proba)), rows.truth[is_present]] < 0
    can_reverse = is_finite.all() or scores.shape[1] == 1  # -inf would become +inf
    if is_reversed and can_reverse:
        units = units._replace(scale=-units.scale)
    return replace(source, units=units)


def check_are_logits(source: ScoreSource, table: Table) -> None:
    """Refuse scores that look like points, or like probabilities."""
    scores = _scores_in(table)
    scores = scores[np.isfinite(scores).all(axis=1)]
    if not len(scores):
        return
    columns = show_all(table.names or ())
    if (gap := np.median(_gaps(source.logits(scores)))) > CERTAIN and scores.shape[1] == 1:
        raise ValueError(
            f"the scores in {columns} look like points: as log-odds their typical size of "
            f'{gap:.4g} makes most rows certain. Pass y to fit, with calibration="logistic". '
            + TRUSTING
        )
    if len(np.unique(scores)) >= TELLING_ROWS and scores.min() >= 0 and scores.max() <= 1:
        raise ValueError(
            f"the scores in {columns} all lie between 0 and 1, so they look like probabilities. "
            f"Leave out logits=True. {TRUSTING}"
        )


def _scores_in(table: Table) -> Floats:
    return np.vstack([block for _, block in table.blocks()])


def _gaps(logits: Floats) -> Floats:
    """In each row, between the likeliest class and the least likely."""
    with np.errstate(over="ignore"):
        return np.asarray(np.ptp(logits, axis=1))
