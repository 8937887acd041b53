"""Labels that only some rows got, and the doubly robust terms that correct for it.

A row's term is expected + seen / propensity × (realised − expected). Over the luck of which rows
get a label, its mean is the realised outcome, whatever the probabilities are. Good probabilities
only make it less noisy. Where the propensity is 0 the term is just what they expect.
"""

from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import check_length, read_weights
from .._inputs.labels import Target, read_target, read_vector
from .._kernels.types import Array, Floats

LEAST_PROPENSITY = 1e-12
SURPRISE = 14  # luck gives a gap that is refused with a chance below 2 exp(−14)
ROUGHNESS = 0.25  # of the labels expected: what estimated propensities may be off by


class Labelling(NamedTuple):
    """For each row, the chance that it had of getting its label, and whether it got it."""

    propensity: Floats
    is_seen: Array

    def take(self, rows: Array | slice) -> "Labelling":
        return Labelling(self.propensity[rows], self.is_seen[rows])

    def unless_complete(self) -> "Labelling | None":
        """None if every row was sure of its label, so that there is nothing to correct."""
        return None if (self.propensity == 1).all() else self

    def left_to_chance(self) -> Array:
        """The positions of the rows that might have got a label, and might not."""
        return np.flatnonzero((self.propensity > 0) & (self.propensity < 1))

    def factors(self) -> Floats:
        """seen / propensity: how many rows each label stands for, and 0 where there is none."""
        return np.asarray(self.is_seen / np.where(self.is_seen, self.propensity, 1))

    def terms(self, expected: Floats, realised: Floats) -> Floats:
        """Each row's doubly robust term. `realised` may hold anything where there is no label."""
        factors = self.factors()
        with np.errstate(invalid="ignore"):
            corrected = expected + factors * (realised - expected)
        return np.where(factors == 1, realised, np.where(self.is_seen, corrected, expected))

    def memberships(self, proba: Floats, truth: Array) -> Floats:
        """The terms of "this row is of that class", as (rows, classes).

        Each row adds up to 1, but an entry may be negative or above 1. Any count or cost by class
        is corrected by weighing with these. `truth` is any valid position where there is no label.
        """
        factors = self.factors()
        corrected: Floats = proba * (1 - factors)[:, None]
        corrected[np.arange(len(truth)), truth] += factors
        return corrected


def read_partial_target(
    y: Any,
    propensity: Any,
    weights: Floats | None,
    n_rows: int | None,
    name: str = "y",
    *,
    repeats: Floats | None = None,
    clusters: Array | None = None,
) -> tuple[Target, Labelling]:
    """Read labels that may be missing, and the chance that each row had of getting one.

    The target's weights are `weights` / propensity, and 0 for a row without a label. A row of
    weight 0 is absent. `repeats` and the codes in `clusters` say how far luck can move the number
    of labels.
    """
    labelling = read_labelling(y, propensity, weights, n_rows, name, repeats, clusters)
    n_rows = len(labelling.is_seen)
    totals = np.ones(n_rows) if weights is None else weights
    has_rows = (totals > 0) if repeats is None else (totals > 0) & (repeats > 0)
    if has_rows.any() and not labelling.is_seen.any():
        raise ValueError(f"{name} has no label in any row, so nothing can be learned from it")
    return read_target(y, totals * labelling.factors(), n_rows, name), labelling


def read_labelling(
    y: Any,
    propensity: Any,
    weights: Floats | None,
    n_rows: int | None,
    name: str = "y",
    repeats: Floats | None = None,
    clusters: Array | None = None,
) -> Labelling:
    """Which rows have a label, checked against their chances. It may be that none has."""
    codes = read_vector(y, name).factorized()[0]
    n_rows = len(codes) if n_rows is None else n_rows
    check_length(name, len(codes), n_rows)
    totals = np.ones(n_rows) if weights is None else weights
    labelling = Labelling(_read_propensity(propensity, n_rows), codes >= 0)
    counts = np.where(totals > 0, 1.0 if repeats is None else repeats, 0.0)
    _check_certain_rows(labelling, counts > 0, name)
    _check_number_of_labels(labelling, counts, clusters, name)
    _check_some_label_is_missing(labelling, counts, clusters, name)
    return labelling._replace(is_seen=labelling.is_seen & (counts > 0))


def _read_propensity(given: Any, n_rows: int) -> Floats:
    if isinstance(given, int | float | np.number):
        given = np.full(n_rows, given)
    chances = np.asarray(read_weights(given, n_rows, "propensity"), np.float64)
    is_bad = (chances > 1) | ((chances > 0) & (chances < LEAST_PROPENSITY))
    if is_bad.any():
        row = int(is_bad.argmax())
        raise ValueError(
            f"propensity is {chances[row]:g} in row {row}, but it is the chance that the row had "
            f"of getting its label: 0, or from {LEAST_PROPENSITY:g} to 1"
        )
    return chances


def _check_certain_rows(labelling: Labelling, is_present: Array, name: str) -> None:
    propensity, is_seen = labelling
    if (is_lacking := is_present & ~is_seen & (propensity == 1)).any():
        raise ValueError(
            f"{name} has a missing label in row {is_lacking.argmax()}, where propensity is 1. Give "
            "the chance that the row had of getting a label, which is 0 if it had none. If labels "
            "come late, use only the periods whose labels are all in"
        )
    if (is_surplus := is_present & is_seen & (propensity == 0)).any():
        raise ValueError(
            f"{name} has a label in row {is_surplus.argmax()}, where propensity is 0. Put None "
            "there if the true class was never learned, or else give the chance that it had"
        )


def _check_some_label_is_missing(
    labelling: Labelling, counts: Floats, clusters: Array | None, name: str
) -> None:
    """Refuse a label in every row that was left to chance, if luck cannot explain that.

    It is what dropping or filling in the other rows leaves, and its chance is known exactly. So
    it is found in far fewer rows than a wrong number of labels is.
    """
    rows = labelling.left_to_chance()
    rows = rows[counts[rows] > 0]
    if not labelling.is_seen[rows].all():
        return
    chances, counts = labelling.propensity[rows], counts[rows]
    surprises = -counts * np.log(chances)
    if clusters is not None:  # a whole cluster may get its labels by one draw
        surprises = np.zeros(clusters.max(initial=0) + 1)
        np.maximum.at(surprises, clusters[rows], -np.log(chances))
    if surprises.sum() > SURPRISE:
        raise ValueError(
            f"{name} has a label in all {counts.sum():,.0f} rows whose propensity is between 0 and "
            "1, which chance does not explain. Were the rows without a label dropped or filled "
            "in? Pass all rows, with None where the true class was never learned"
        )


def _check_number_of_labels(
    labelling: Labelling, counts: Floats, clusters: Array | None, name: str
) -> None:
    """Refuse far more or fewer labels than the propensities give, by Bennett's inequality."""
    chances = labelling.propensity
    counts = counts * ((chances > 0) & (chances < 1))
    expected, found = float(counts @ chances), float(counts @ labelling.is_seen)
    variance, largest = float(counts @ (chances * (1 - chances))), 1.0
    if clusters is not None and counts.any():  # a whole cluster may get its labels by one draw
        spreads = np.bincount(clusters, counts * np.sqrt(chances * (1 - chances)))
        variance, largest = float(spreads @ spreads), float(np.bincount(clusters, counts).max())
    gap = abs(found - expected)
    if gap <= ROUGHNESS * expected:
        return
    excess = largest * gap / variance
    if variance / largest**2 * ((1 + excess) * np.log1p(excess) - excess) > SURPRISE:
        raise ValueError(
            f"{name} has {found:,.0f} labels in the rows whose propensity is between 0 and 1, but "
            f"those propensities would give about {expected:,.0f}. Pass all rows, with None where "
            "the true class was never learned, and the chance that each had of getting its label"
        )
