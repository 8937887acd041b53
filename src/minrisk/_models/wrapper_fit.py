"""What a `MinRiskClassifier` has learned, and the checks on its estimator's probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._costs.table import CostTable
from .._decision.posteriors import prior_factors
from .._decision.priors import read_priors
from .._decision.proba import Proba
from .._inputs.messages import collecting
from .._inputs.table import Table
from .._kernels import prediction
from .._kernels.types import Floats
from .._rules.decider import posterior_rule_of, source_of
from .._rules.foreign import (
    are_positions,
    find_trained,
    receivers,
    trained_names,
)
from .._rules.formula_source import FormulaSource
from .._rules.inputs import TrainedInputs
from .._rules.rule import Rule
from .._rules.run import run
from .agreement import CLEAR, GROSS, IF_WEIGHTED, Labelled, far_from_shares, is_worthwhile, log_loss
from .base.fitted import Fitted
from .reweighting import Reweighting, find_reweighting

MEMORISED = 0.9  # the mean recall beyond which training rows may hide the effect of weights


class Misfit(NamedTuple):
    """How an estimator's probabilities miss the class shares, and whether that does no harm.

    That is known only for the cost and the priors of the fit.
    """

    finding: str
    is_harmless: bool


@dataclass(frozen=True, eq=False)
class FittedWrapper(Fitted):
    """A fitted estimator, with what is known of the priors behind its probabilities."""

    estimator: Any
    fit_names: tuple[Any, ...] | None = None  # of the columns of the X that it was fitted on
    weighted_priors: Floats | None = None  # what the estimator's class weights made of the shares
    misfit: Misfit | None = None

    @cached_property
    def train_priors(self) -> Floats:
        if self.params.train_priors is None:
            if self.weighted_priors is not None:
                return self.weighted_priors
            return np.asarray(self.class_weights / self.class_weights.sum())
        return read_priors(self.params.train_priors, self.classes.tolist(), "train_priors")

    @cached_property
    def trained_names(self) -> list[Any] | None:
        """The columns of training, or None if they are unknown or the estimator checks them."""
        names = trained_names(self.estimator)
        is_from_sklearn = type(self.estimator).__module__.startswith("sklearn.")
        if names is not None and is_from_sklearn and receivers(self.estimator) == [self.estimator]:
            return None
        if self.fit_names and (names is None or None in find_trained(names, self.fit_names)):
            return list(self.fit_names) if names is None or are_positions(names) else names
        return names

    @cached_property
    def source_rule(self) -> Rule:
        """The rule that gives the estimator's own probabilities."""
        source = source_of(self.estimator, "estimator")
        if isinstance(source, FormulaSource):
            inputs = posterior_rule_of(self.estimator).inputs
        else:
            by_name = all(hasattr(part, "transformers_") for part in receivers(self.estimator))
            inputs = TrainedInputs(trained=self.trained_names, picks_by_name=by_name)
        return Rule(inputs, source, CostTable(self.classes, self.classes))

    @cached_property
    def factors(self) -> Floats | None:
        """What moves the estimator's probabilities to the priors, if anything needs to."""
        if self.misfit is not None and not self.misfit.is_harmless:
            self._check_misfit_is_explained(self.misfit)
        stated = self.params.priors, self.params.train_priors, self.weighted_priors
        if all(priors is None for priors in stated):
            return None
        return prior_factors(self.train_priors, self.priors, self.classes.tolist())

    def check_priors_can_move(self) -> None:
        """Raise now if no factors lead from the priors of training to those of deciding."""
        self.factors  # noqa: B018

    @cached_property
    def posterior_rule(self) -> Rule:
        return self.source_rule.shifted(self.factors)

    def rule_for(self, X: Any, cost: Any = None) -> Rule:
        if self.misfit is not None and cost is not None:
            self._check_misfit_is_explained(self.misfit)
        return super().rule_for(X, cost)

    def with_param(self, name: str, value: Any) -> Self:
        changed = super().with_param(name, value)
        stays_none = value is None and getattr(self.params, name) is None
        if self.misfit is None or name not in ("cost", "priors") or stays_none:
            return changed
        return replace(changed, misfit=self.misfit._replace(is_harmless=False))

    def _check_misfit_is_explained(self, misfit: Misfit) -> None:
        if self.params.train_priors is None:
            raise _misfit_error(misfit.finding)


def own_proba(fitted: FittedWrapper, X: Any) -> Floats:
    """The estimator's probabilities as they are."""
    with collecting([]):
        return run(fitted.source_rule, X, prediction.PROBA)


def checked(
    fitted: FittedWrapper, X: Any, rows: Labelled, held_out: Callable[[], Floats | None]
) -> FittedWrapper:
    """Hold the estimator's probabilities against the class shares that they are taken to be for.

    `held_out` gives those of copies that were not fitted on the row, or None if it cannot.
    """
    proba, setting = own_proba(fitted, X), find_reweighting(fitted.estimator)
    result = _compared(fitted, X, rows, proba, setting)
    if setting is None or result is not fitted or not _is_memorised(proba, rows):
        return result
    weighted = setting.priors(fitted.classes, fitted.train_priors)
    if weighted is not None and np.allclose(weighted, fitted.train_priors, rtol=0.2):
        return fitted
    if (fresh := held_out()) is None:
        raise _misfit_error(
            f"has {setting}, and knows these rows too well for them to show what that does"
        )
    return _compared(fitted, X, rows, fresh, setting)


def _is_memorised(proba: Floats, rows: Labelled) -> bool:
    """Whether the likeliest class is nearly always the right one, in every class."""
    counts, hits = np.bincount(rows.truth), np.bincount(rows.truth, proba.argmax(1) == rows.truth)
    return bool((hits[counts > 0] / counts[counts > 0]).mean() > MEMORISED)


def _compared(
    fitted: FittedWrapper, X: Any, rows: Labelled, proba: Floats, setting: Reweighting | None
) -> FittedWrapper:
    """`fitted` itself if the probabilities suit the shares, and else with a repair or a misfit."""
    classes, shares = fitted.classes, fitted.train_priors
    weighted = None if setting is None else setting.priors(classes, shares)
    can_undo = weighted is not None and weighted.all()
    if weighted is not None and can_undo and far_from_shares(proba, rows, classes, IF_WEIGHTED):
        undone = _shifted(proba, shares / weighted)
        # A tree that fits its rows closely follows its weights less than they say.
        is_better = log_loss(undone, rows) < log_loss(proba, rows)
        if is_better and not far_from_shares(undone, rows, classes):
            return replace(fitted, weighted_priors=weighted)
    margin = CLEAR if setting is None or can_undo else IF_WEIGHTED
    if (misfit := far_from_shares(proba, rows, classes, margin)) is None:
        return fitted
    if setting is not None:
        misfit = f"has {setting} and {misfit}"
    if fitted.params.priors is None and not _is_costly(fitted, X, proba, rows):
        return replace(fitted, misfit=Misfit(misfit, is_harmless=True))
    raise _undoing_error(misfit) if can_undo else _misfit_error(misfit)


def check_undoing(fitted: FittedWrapper, X: Any, rows: Labelled) -> None:
    """Refuse to move from training priors that the estimator's probabilities do not follow."""
    old, shares = fitted.train_priors, rows.shares(len(fitted.classes))
    if np.allclose(old, shares, rtol=0.2):
        return
    undone = _shifted(own_proba(fitted, X), shares / np.where(old > 0, old, 1))
    if misfit := far_from_shares(undone, rows, fitted.classes, GROSS):
        raise _undoing_error(f"with its weights undone {misfit}")


def _is_costly(fitted: FittedWrapper, X: Any, proba: Floats, rows: Labelled) -> bool:
    """Whether moving the probabilities to the class shares would clearly cut the cost."""
    try:
        fitted.check_cost()
    except ValueError:  # a fit lets that pass only where scikit-learn wants just the probabilities
        return True
    costs = fitted.costs_for(X)
    moved, shares = proba, rows.shares(len(fitted.classes))
    for _ in range(30):  # iterative proportional fitting
        means = np.average(moved, axis=0, weights=rows.weights)
        moved = _shifted(moved, shares / np.where(means > 0, means, 1))
    before, after = (
        costs.mean_paid(rows.truth, Proba(Table(p), costs).choices(), rows.weights)
        for p in (proba, moved)
    )
    return is_worthwhile(before, after)


def _shifted(proba: Floats, factors: Floats) -> Floats:
    odds = proba * np.maximum(factors, 1e-12)
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def _misfit_error(misfit: str) -> ValueError:
    return ValueError(
        f"the estimator {misfit}. Give the class shares behind its probabilities in train_priors, "
        'such as "uniform" after balanced weights. If weights are not the cause, wrap it in '
        "scikit-learn's CalibratedClassifierCV"
    )


def _undoing_error(misfit: str) -> ValueError:
    return ValueError(
        f"the estimator {misfit}. It follows its weights too loosely for train_priors to undo "
        "them. Train it without class weights, since the cost does their job, or wrap it in "
        "scikit-learn's CalibratedClassifierCV"
    )
