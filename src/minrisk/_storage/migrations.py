"""From the state that an earlier release stored to that of the current format.

Files and pickles both pass through here, so the code that restores an object reads one format.
Nothing is checked here but the version, and the given state is never changed.

One step is elsewhere. `BoostedBayes` tables of format 2 have no `shifts`, and working those out
takes the model's own code, in `_models/boosted/old_tables.py`.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from .versions import check_version

Stored: TypeAlias = Mapping[str, Any]

# What a parameter means if a state of format 1 or 2 leaves it out.
DEFAULTS_BEFORE_FORMAT_3: dict[str, dict[str, Any]] = {
    "BoostedBayes": {"max_tables": 1024},
    "HistogramBayes": {"alpha": 1.0},
    "LDA": {"missing": "raise"},
    "NaiveBayes": {"alpha": 1.0},
    "Policy": {"calibration": None},
    "QDA": {"missing": "raise"},
}


def upgrade_estimator(cls: type, state: Stored) -> Stored:
    """The state of a model, a wrapper or a policy of the class `cls`, in the current format."""
    check_version(state["format"])
    if state["format"] >= 3:
        return state
    name, fitted = _public_name(cls), state["fitted"]
    attributes = {**DEFAULTS_BEFORE_FORMAT_3.get(name, {}), **state["attributes"]}
    if fitted is not None and name in _FITTED_UPGRADES:
        fitted = _FITTED_UPGRADES[name](fitted, attributes)
    return {"format": 3, "attributes": attributes, "fitted": fitted}


def _public_name(cls: type) -> str:
    """The name of a class of ours, also for a user's subclass of it."""
    return next((base.__name__ for base in cls.__mro__ if base.__module__ == "minrisk"), "")


def _upgrade_histogram(fitted: Stored, params: Stored) -> Stored:
    return {**fitted, "statistics": {"was_reordered": False, **fitted["statistics"]}}


def _upgrade_wrapper(fitted: Stored, params: Stored) -> Stored:
    return {**dict.fromkeys(("declared", "fit_names", "weighted_priors", "misfit")), **fitted}


def _upgrade_policy(fitted: Stored, params: Stored) -> Stored:
    # Unpickling a predictor compiles its policy again, which must not be refused now.
    upgraded = {"checks_row_order": False, **fitted}
    if params["calibration"] == "logistic":  # which had one floor for all classes
        slopes, intercepts, floor = fitted["calibration"]
        upgraded["calibration"] = (slopes, intercepts, np.full(len(slopes), floor))
    return upgraded


_FITTED_UPGRADES = {
    "HistogramBayes": _upgrade_histogram,
    "MinRiskClassifier": _upgrade_wrapper,
    "Policy": _upgrade_policy,
}


def upgrade_cost(state: Stored) -> Stored:
    """The state of a cost, in the current format."""
    check_version(state["format"])
    if state["format"] >= 3:
        return state
    steps = [_upgrade_step(step) for step in _in_postfix_order(state["cost"])]
    return {"format": 3, "cost": {"form": "steps", "steps": steps}}


def _in_postfix_order(cost: Stored) -> list[Stored]:
    """A step used to hold its operands, unless the cost had very many steps."""
    if cost["form"] == "steps":
        return list(cost["steps"])
    steps = []
    for key in ("base", "first", "second"):
        if key in cost:
            steps += _in_postfix_order(cost[key])
    return [*steps, cost]


def _upgrade_step(step: Stored) -> Stored:
    """A step keeps the meaning that it had, even where a new one would be refused."""
    if step["form"] == "matrix":
        return {**step, "checks_order": step["from_frame"]}
    if step["form"] == "binary":
        return {"actions": None, **step}
    if step["form"] == "with_action" and not all(isinstance(k, str) for k in step["labels"] or ()):
        return {**step, "labels": None}
    return step
