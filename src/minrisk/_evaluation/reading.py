"""Read the arguments of `evaluate` that have an entry for each row."""

from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._decision.risks import check_has_weight, place_actions, place_classes
from .._inputs.arrays import check_length
from .._inputs.columns import Column
from .._inputs.labels import Target, label_array, read_target, read_vector
from .._inputs.weights import RowWeights, read_row_weights
from .._kernels.types import Array, Floats
from .propensity import Labelling, read_partial_target
from .rows import JudgedRows, renumbered, unless_equal
from .tallies import ratio


class Observed(NamedTuple):
    """The labels and the weights of all rows. `totals` is None if no weights were given."""

    target: Target
    weights: RowWeights
    totals: Array | None
    clusters: Array | None
    labelling: Labelling | None

    @property
    def n_rows(self) -> int:
        return len(self.target.codes)


def read_observed(
    y: Any,
    name: str,
    n_rows: int | None,
    *,
    sample_weight: Any,
    repeats: Any,
    clusters: Any,
    propensity: Any,
) -> Observed:
    """Read the labels `y`, which errors call `name`. `n_rows` is None if only they tell it."""
    labelling = None
    if sample_weight is None and repeats is None and propensity is None:
        target = read_target(y, None, n_rows, name)
        ones = np.ones(len(target.codes))
        weights, codes = RowWeights(ones, ones), _read_clusters(clusters, len(ones))
        check_has_weight(None, len(ones))
        return Observed(target, weights, None, codes, None)
    n_rows = len(read_vector(y, name).values) if n_rows is None else n_rows
    weights, codes = (
        read_row_weights(sample_weight, repeats, n_rows),
        _read_clusters(clusters, n_rows),
    )
    if n_rows and not weights.repeats.any() and repeats is not None:
        culprit = "repeats" if sample_weight is None else "repeats or sample_weight"
        raise ValueError(f"{culprit} is zero for every row")
    totals = weights.total()
    check_has_weight(totals, n_rows)
    if propensity is None:
        target = read_target(y, totals, n_rows, name)
    else:
        target, labelling = read_partial_target(
            y, propensity, totals, n_rows, name, repeats=weights.repeats, clusters=codes
        )
    return Observed(target, weights, totals, codes, labelling)


class Placed(NamedTuple):
    """Each row's position among the classes, and its weight after any priors, or None for 1."""

    truth: Array
    weights: Array | None
    has_priors: bool

    @classmethod
    def of(cls, observed: Observed, costs: CostTable, priors: Any) -> "Placed":
        if priors is not None and observed.labelling is not None:
            raise ValueError(
                "priors and propensity cannot be combined: rows whose class may be unknown were "
                "not sampled by class. Leave out priors, and give the weights of any other "
                "sampling as sample_weight"
            )
        truth, weights = place_classes(observed.target, costs, priors)
        return cls(truth, observed.totals if priors is None else weights, priors is not None)

    def kept(self) -> Array | slice:
        """The rows that are present. One without weight is absent, even if it costs inf."""
        weights = self.weights
        return slice(None) if weights is None or weights.all() else np.flatnonzero(weights)


def judged_rows(
    observed: Observed,
    placed: Placed,
    costs: CostTable,
    taken: Array,
    baseline: Any,
    proba: Floats | None,
) -> JudgedRows:
    """The rows that are present. `taken` and `proba` have an entry for the absent ones too."""
    kept, (truth, weights, has_priors) = placed.kept(), placed
    labelling, guesses = None, None
    if observed.labelling is not None:
        labelling = observed.labelling.take(kept).unless_complete()
    if labelling is not None:
        guesses = _shares_by_action(observed, truth, taken, costs) if proba is None else proba
    if isinstance(baseline, str | bytes | int | float | np.generic):
        baseline = label_array([baseline]).repeat(observed.n_rows)
    if baseline is not None:
        baseline = place_actions(baseline, costs, observed.n_rows, "baseline", weights)[kept]
    return JudgedRows(
        costs=costs.take(kept),
        truth=truth[kept],
        taken=taken[kept],
        baseline=baseline,
        repeats=observed.weights.repeats[kept],
        importance=unless_equal(observed.weights.importance[kept]),
        clusters=None if observed.clusters is None else _present_clusters(observed.clusters[kept]),
        priors=np.bincount(truth, weights, len(costs.classes)) if has_priors else None,
        labelling=labelling,
        guesses=None if guesses is None else guesses[kept],
    )


def _shares_by_action(observed: Observed, truth: Array, taken: Array, costs: CostTable) -> Floats:
    """In place of probabilities: the class shares of the labelled rows with the same action."""
    counts = np.zeros((len(costs.actions), len(costs.classes)))
    np.add.at(counts, (taken, truth), np.asarray(observed.target.weights))
    counts[~counts.any(axis=1)] = counts.sum(axis=0)
    return np.asarray(ratio(counts, counts.sum(axis=1, keepdims=True))[taken])


def read_labels(given: Any, name: str, n_rows: int) -> Column:
    """A label for each row, which may be a column of `X` that was read already."""
    column = given if isinstance(given, Column) else read_vector(given, name)
    if isinstance(given, list) and len(given) != n_rows:
        raise ValueError(
            f"{name} has {len(given):,} entries for {n_rows:,} rows. It is one column, with a "
            "label for each row: to use several, join them into one first"
        )
    check_length(name, len(column.values), n_rows)
    return column


def _read_clusters(clusters: Any, n_rows: int) -> Array | None:
    if clusters is None:
        return None
    codes = read_labels(clusters, "clusters", n_rows).factorized()[0]
    if n_rows and codes.min() < 0:
        raise ValueError(f"clusters has a missing label (None or NaN) in row {codes.argmin()}")
    return codes


def _present_clusters(clusters: Array) -> Array:
    codes = renumbered(clusters)
    if not codes.any():
        raise ValueError("clusters has only one cluster, which says nothing of how they vary")
    return codes
