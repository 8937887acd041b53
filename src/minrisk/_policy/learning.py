"""Fit a policy: calibrate or check the source, move to the priors, then set the prices."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._decision.posteriors import prior_factors
from .._decision.priors import read_priors
from .._decision.risks import check_has_weight, place_classes
from .._evaluation.propensity import Labelling, read_partial_target
from .._inputs.labels import Target, positions_of, read_target
from .._inputs.messages import collecting, show, warn
from .._inputs.picking import Picker
from .._inputs.weights import RowWeights, read_row_weights
from .._kernels import prediction
from .._kernels.types import Array, Floats
from .._limits.counting import Population
from .._limits.limit import class_of
from .._models.agreement import CLEAR, IF_WEIGHTED, Labelled, backwards_class, far_from_shares
from .._rules.named_columns import column_or_values
from .._rules.run import read_source, refused_rows, run
from .._rules.score_source import ScoreSource
from .._rules.sources import SourceRows
from .calibration import METHODS
from .checking import check_against_labels, check_settings, weights_left_in
from .fallback import check_few_are_refused
from .fitted import FittedPolicy
from .hidden_labels import (
    check_curve_covers,
    check_limits_are_known,
    refuse_hidden,
    warn_of_hidden,
)
from .prices import priced
from .scores import check_are_logits, standardised
from .source import priors_of


class GivenLabels(NamedTuple):
    """The labels and weights that a fit was given. With `labelling`, labels may be missing."""

    target: Target | None
    weights: RowWeights
    labelling: Labelling | None = None


def read_outcomes(
    y: Any, sample_weight: Any, repeats: Any, propensity: Any, X: Picker
) -> GivenLabels:
    """The weights and `propensity` may name columns of `X`, as in `evaluate`."""
    sample_weight = column_or_values(X.X, sample_weight, "sample_weight", X.names)
    repeats = column_or_values(X.X, repeats, "repeats", X.names)
    propensity = column_or_values(X.X, propensity, "propensity", X.names)
    weights = read_row_weights(sample_weight, repeats, X.n_rows)
    check_has_weight(weights.total(), X.n_rows)
    if propensity is None:
        return GivenLabels(
            None if y is None else read_target(y, weights.total(), X.n_rows), weights
        )
    if y is None:
        raise ValueError("propensity needs y, with None where the true class was never learned")
    target, labelling = read_partial_target(
        y, propensity, weights.total(), X.n_rows, repeats=weights.repeats
    )
    return GivenLabels(target, weights, labelling)


class FitRows(NamedTuple):
    """The rows of a fit.

    `read` is what the source read of them, `given` its probabilities, and `truth` each row's class.
    With `labelling`, `truth` means nothing in the rows that got no label. A row that is flagged
    in `is_unscored` gets the fallback, and its probabilities are only the mean of the others.
    """

    X: Picker
    read: SourceRows
    given: Floats
    truth: Array | None
    weights: RowWeights
    labelling: Labelling | None
    is_unscored: Array

    def are_hidden(self) -> Array:
        """Whether each row is present, but had no chance of getting a label."""
        if self.labelling is None:
            return np.zeros(len(self.given), bool)
        return np.asarray((self.labelling.propensity == 0) & (self.weights.repeats > 0))

    def label_weights(self) -> RowWeights:
        """The weights with which the labelled rows stand for all that could have got a label."""
        if self.labelling is None:
            return self.weights
        importance = self.weights.importance * self.labelling.factors()
        return read_row_weights(importance, self.weights.repeats, len(importance))

    def labelled(self, priors: dict[Any, float] | None = None) -> Labelled:
        """With `priors`, reweighed so that the classes have those shares."""
        assert self.truth is not None
        weights = self.label_weights()
        rows = Labelled(self.truth, weights.effective(), weights.repeats)
        if priors is None:
            return rows
        refuse_hidden(self.are_hidden(), "priors", "leave out priors")
        shares = rows.shares(len(priors))
        factors = np.array(list(priors.values())) / np.where(shares > 0, shares, 1)
        return rows._replace(weights=rows.weights * factors[self.truth])

    def scored(self, priors: dict[Any, float] | None = None) -> Labelled:
        """As `labelled`, but the rows without probabilities are absent."""
        truth, weights, repeats = self.labelled(priors)
        if not (weights * ~self.is_unscored).any():
            raise ValueError("no row has both a label and a score, so the source cannot be judged")
        return Labelled(truth, weights * ~self.is_unscored, repeats * ~self.is_unscored)


def learn(
    bare: FittedPolicy, params: dict[str, Any], X: Picker, outcomes: GivenLabels
) -> FittedPolicy:
    """The policy with its calibration and its prices, as these rows give them."""
    rows = _fit_rows(bare, X, outcomes)
    truth, method = rows.truth, params["calibration"]
    if isinstance(bare.source, ScoreSource) and method == "check":
        check_are_logits(bare.source, rows.read.table)
    elif isinstance(bare.source, ScoreSource) and method in METHODS and truth is not None:
        bare = replace(bare, source=standardised(bare.source, rows.read.table, rows.scored()))
        rows = _fit_rows(bare, X, outcomes)
    if method is not None or _counts_classes(bare):
        warn_of_hidden(rows.are_hidden())
    if method in METHODS:
        if truth is None:
            raise ValueError("calibration needs y, the class of each row")
        pricing_rows = rows
        if method == "isotonic" and params["confidence"] is not None and _counts_classes(bare):
            # Its steps follow the labels so closely that the same rows would understate a rate.
            rows, pricing_rows = _halves(rows, truth)
        return _with_prices(_calibrated(bare, method, rows), pricing_rows, params["confidence"])

    if method == "check" and truth is None and params["train_priors"] is None:
        check_settings(params["source"], has_priors=bare.priors is not None)
    fitted = _with_prices(_moved_from_source(bare, params, rows), rows, params["confidence"])
    if method == "check" and truth is not None:

        def costs() -> tuple[float, float]:
            with collecting([]):
                repaired = _calibrated(bare, "logistic", rows)
                try:
                    repaired = _with_prices(repaired, rows, params["confidence"])
                except ValueError:  # no calibrated policy keeps the limits, so none is cheaper
                    repaired = fitted
                return _mean_cost(fitted, rows), _mean_cost(repaired, rows)

        proba = run(fitted.unpriced, X, prediction.PROBA, given=rows.read)
        setting = weights_left_in(params["source"], has_priors=bare.priors is not None)
        is_weighted = params["train_priors"] is None and setting is not None
        margin = IF_WEIGHTED if is_weighted else CLEAR
        check_against_labels(margin, proba, rows.scored(bare.priors), bare.source.classes, costs)
    return fitted


def repriced(
    fitted: FittedPolicy, confidence: float | None, X: Picker, outcomes: GivenLabels
) -> FittedPolicy:
    """A policy that is calibrated already, with prices for these rows.

    Rows with propensities are the population, as they are to `evaluate` and to a monitor. The
    priors would weigh them back to the class shares from before launch.
    """
    priors = fitted.priors if outcomes.labelling is None else None
    rows = _fit_rows(replace(fitted, shift=None, priors=priors), X, outcomes)
    if _counts_classes(fitted):
        warn_of_hidden(rows.are_hidden())
    is_fair = rows.truth is None and not _need_moving(fitted, rows)
    found = _with_prices(replace(fitted, priors=priors), rows, confidence, is_fair)
    return replace(found, priors=fitted.priors)


def _counts_classes(fitted: FittedPolicy) -> bool:
    return any(class_of(limit) is not None for limit in fitted.limits)


def _fit_rows(fitted: FittedPolicy, X: Picker, outcomes: GivenLabels) -> FitRows:
    target, weights, labelling = outcomes
    read = read_source(fitted.unpriced, X)
    given, truth = run(fitted.unpriced, X, prediction.PROBA, given=read), None
    if target is not None:
        classes = fitted.source.classes.tolist()
        positions_of(target.classes.tolist(), classes, "y", "source's classes")
        truth = place_classes(target, fitted.costs, fitted.priors)[0]
    check_few_are_refused(fitted.unpriced, X, read, weights)
    is_unscored = refused_rows(fitted.unpriced, X, read, prediction.PROBA)
    return FitRows(fitted.inputs.picker(X), read, given, truth, weights, labelling, is_unscored)


def _need_moving(fitted: FittedPolicy, rows: FitRows) -> bool:
    """Whether unlabelled rows are likelier under the old class shares than under the priors.

    The rows of a fit may be a sample with other shares, while those after launch are not.
    """
    if fitted.priors is None or fitted.shift is None:
        return False
    priors = np.array(list(fitted.priors.values()))
    is_possible = fitted.shift > 0
    ratios = fitted.shift * (priors[is_possible] / fitted.shift[is_possible]).sum()
    evidence = np.log(np.maximum(rows.given @ ratios, np.finfo(float).tiny))
    return bool(evidence @ rows.weights.total() < 0)


def _halves(rows: FitRows, truth: Array) -> tuple[FitRows, FitRows]:
    """Every other observation of each class, and the rest."""
    importance, repeats = rows.weights
    taken = np.empty(len(truth))
    for k in np.unique(truth):
        ends = repeats[truth == k].cumsum()
        taken[truth == k] = np.diff(ends // 2 + np.minimum(ends % 2, 1), prepend=0)
    taken = taken.clip(0, repeats)
    return (
        rows._replace(weights=RowWeights(importance, taken)),
        rows._replace(weights=RowWeights(importance, repeats - taken)),
    )


def _calibrated(bare: FittedPolicy, method: str, rows: FitRows) -> FittedPolicy:
    """Calibrated on the rows, and then moved from their class shares to the priors."""
    classes, labelled = bare.source.classes, rows.scored()
    if len(classes) != 2 and (method == "isotonic" or len(classes) == 1):
        raise ValueError(f"calibration={method!r} is for two classes, not {len(classes)}")
    if labelled.repeats.sum() < np.count_nonzero(labelled.repeats) / 20:
        raise ValueError(
            f"repeats counts observations, but adds up to only {labelled.repeats.sum():.3g}. Pass "
            "weights that are only relative as sample_weight"
        )
    if method == "isotonic" and rows.labelling is not None:
        check_curve_covers(rows.given[:, 1], rows.labelling.is_seen, rows.are_hidden())
    if (k := backwards_class(rows.given, labelled)) is not None:
        finding = f"the class {show(classes[k])} is rarer where the source finds it likelier"
        if method == "isotonic":
            raise ValueError(
                f"{finding}, which no rising curve can repair. Give each class its own "
                'probability in source, or pass calibration="logistic"'
            )
        if len(classes) == 2:
            warn(f"{finding}, so calibration reversed it. Are the classes swapped in source?")
    kept = slice(None) if labelled.weights.all() else labelled.weights > 0
    calibration = METHODS[method](rows.given[kept], labelled.truth[kept], labelled.weights[kept])
    fitted = replace(bare, calibration=calibration)
    return fitted if bare.priors is None else _moved(fitted, _shares(rows), bare.priors)


def _moved_from_source(bare: FittedPolicy, params: dict[str, Any], rows: FitRows) -> FittedPolicy:
    """Moved from the priors behind the source to those of the policy, or else to those of `y`."""
    old = params["train_priors"]
    if bare.priors is None:
        if old is None:
            return bare
        if rows.truth is None:
            raise ValueError(
                "train_priors needs class shares to move the probabilities to. Give them in "
                "priors, or pass y to fit"
            )
        return _moved(bare, old, _shares(rows))
    old = priors_of(params["source"]) if old is None else old
    if old is not None:
        return _moved(bare, old, bare.priors)
    is_checked = params["calibration"] == "check" and rows.truth is not None
    if is_checked and not far_from_shares(
        rows.given, rows.scored(bare.priors), bare.source.classes
    ):
        return bare  # the labels show that the source is for these priors already
    raise ValueError(
        "priors needs train_priors, those behind the source's probabilities, or else "
        'calibration="logistic"'
    )


def _shares(rows: FitRows) -> Floats:
    """Of the classes in `y`. One that it lacks gets half a row, so that it stays possible."""
    refuse_hidden(rows.are_hidden(), "counting the class shares", "leave out the priors")
    labelled = rows.labelled()
    shares = labelled.shares(rows.given.shape[1])
    shares = np.where(shares > 0, shares, 0.5 / labelled.weights.sum())
    return np.asarray(shares / shares.sum())


def _moved(fitted: FittedPolicy, old: Any, new: Any) -> FittedPolicy:
    classes = fitted.source.classes.tolist()
    old, new = read_priors(old, classes, "train_priors"), read_priors(new, classes)
    return replace(fitted, shift=prior_factors(old, new, classes))


def _with_prices(
    fitted: FittedPolicy, rows: FitRows, confidence: float | None, is_fair: bool = False
) -> FittedPolicy:
    """`is_fair` says that rows without labels have the class shares that the policy is for."""
    if not fitted.limits:
        fitted.costs.bind(rows.X)  # which names a bad cell, as the search for prices would
        return fitted
    is_bounded = confidence is not None and _counts_classes(fitted)
    if rows.labelling is not None and (is_bounded or fitted.priors is not None):
        # Both need weights that are never negative, which doubly robust terms can be.
        setting = "confidence" if is_bounded else "priors"
        refuse_hidden(rows.are_hidden(), setting, f"leave out {setting}")
        rows = rows._replace(weights=rows.label_weights(), labelling=None)
    is_even = all((part == 1).all() for part in rows.weights)
    counts = weights = None if is_even else rows.weights.effective()
    if fitted.priors is not None and rows.truth is not None:
        weights = rows.labelled(fitted.priors).weights
    elif fitted.shift is not None and rows.truth is None and not is_fair:
        # A row is as much likelier as the classes that it may have.
        weights = rows.given @ fitted.shift * rows.weights.effective()
    proba = run(fitted.unpriced, rows.X, prediction.PROBA, given=rows.read)
    population = Population(rows.X, proba, rows.truth, counts, weights)
    if rows.labelling is not None and rows.truth is not None:
        population = population._replace(memberships=rows.labelling.memberships(proba, rows.truth))
    fitted = priced(fitted, population, rows.read, confidence, rows.weights)
    if (is_hidden := rows.are_hidden()).any():
        choices = run(fitted.priced, rows.X, prediction.DECISIONS, given=rows.read, positions=True)
        check_limits_are_known(fitted, population, choices, is_hidden)
    return fitted


def _mean_cost(fitted: FittedPolicy, rows: FitRows) -> float:
    labelled = rows.labelled(fitted.priors)
    choices = run(fitted.priced, rows.X, prediction.DECISIONS, given=rows.read, positions=True)
    return fitted.costs.bind(rows.X).mean_paid(labelled.truth, choices, labelled.weights)
