"""Probabilities beside the true classes, as curves and plots read them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import cost_for_call
from .._costs.table import CostTable
from .._decision.classes import Clues, require_positive
from .._decision.proba import read_proba
from .._decision.risks import check_has_weight, place_classes
from .._inputs.alignment import check_aligned
from .._inputs.labels import read_target
from .._kernels.types import Array, Floats


class ScoredRows(NamedTuple):
    """The rows that have weight. `shares` add up to 1, after any priors."""

    proba: Floats
    costs: CostTable
    positive: int
    truth: Array
    counts: Floats
    shares: Floats

    @property
    def labels(self) -> list[Any]:
        return list(self.costs.classes.tolist())

    def ranked(self) -> Ranked:
        return Ranked.of(self.proba[:, self.positive], self.truth == self.positive, self.shares)


class Ranked(NamedTuple):
    """Ascending distinct scores, and each class's share at or above each, then a last 0."""

    scores: Floats
    negatives: Floats
    positives: Floats

    @classmethod
    def of(cls, scores: Floats, is_positive: Array, shares: Floats) -> Ranked:
        levels, ranks = np.unique(scores, return_inverse=True)
        sums = (
            np.bincount(ranks, shares * side)[::-1].cumsum() for side in (~is_positive, is_positive)
        )
        return cls(levels, *(np.append(above[::-1], 0) for above in sums))

    def treated(self, thresholds: Floats, at_a_tie: bool) -> tuple[Floats, Floats]:
        """The shares of false and of true positives."""
        places = np.searchsorted(self.scores, thresholds, "left" if at_a_tie else "right")
        return self.negatives[places], self.positives[places]


def read_labelled(
    y: Any,
    proba: Any,
    classes: Any,
    positive: Any,
    priors: Any,
    sample_weight: Any,
    *,
    cost: Any = None,
    about_one: str | None = None,
) -> ScoredRows:
    """Read the classes, probabilities and weights of some rows.

    `about_one` names a result that needs two classes, and is about the positive one.
    """
    cost = cost_for_call(cost)
    check_aligned(y=y, proba=proba, sample_weight=sample_weight, cost=cost)
    target = read_target(y, sample_weight, None)
    given = read_proba(
        proba, cost, classes, positive, priors=[priors], target=target, trusts_target=True
    )
    labels = given.costs.classes
    if about_one and len(labels) != 2:
        raise ValueError(f"{about_one} needs two classes, but proba has {len(labels)}")
    if about_one and not given.is_single:
        clues = Clues(cost, classes, positive)
        require_positive(labels, clues, about_one)
    check_has_weight(target.weights, given.table.n_rows)
    truth, weights = place_classes(target, given.costs, priors)
    counts, weights = (
        np.ones(len(truth)) if part is None else part.astype(np.float64)
        for part in (target.weights, weights)
    )
    matrix, rows = given.matrix(), weights > 0
    shares = weights[rows] / weights.sum()
    return ScoredRows(
        matrix[rows], given.costs.take(rows), given.positive, truth[rows], counts[rows], shares
    )
