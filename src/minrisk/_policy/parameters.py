"""Copy and check what a policy was given."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._costs.cost import Cost, columns_read, fixed_cost, table_of
from .._costs.table import CostTable
from .._decision.classes import check_label_order, plain_arrays
from .._decision.priors import plain_priors, read_priors
from .._inputs.labels import Target, plain_label, positions_of
from .._inputs.messages import show, show_all
from .._inputs.picking import Picker
from .._limits.caps import read_confidence
from .._limits.limit import AnyLimit, Limit, can_bind, columns_of, is_ban, place_limit
from .._models.base.classifier import Classifier as OwnClassifier
from .._models.base.classifier import declared_order
from .._rules.inputs import Inputs, PickedInputs
from .._rules.score_source import ScoreSource, Units
from .._rules.sources import ClassifierSource, ColumnSource, Source
from .calibration import METHODS
from .fitted import FittedPolicy
from .source import find_source


def copied(params: dict[str, Any]) -> dict[str, Any]:
    """A copy of the parameters that later edits cannot reach. The source is not copied."""
    return {
        name: value if name == "source" else copy.deepcopy(value) for name, value in params.items()
    }


def bare_policy(
    params: dict[str, Any], names: tuple[Any, ...] | None, n_columns: int, is_stored: bool = False
) -> FittedPolicy:
    """A policy that has learned nothing yet: its parameters, checked against the columns of `X`.

    `is_stored` says that they come from a file or a pickle.
    """
    source, source_keys = find_source(
        params["source"], params["features"], names, n_columns, is_stored
    )
    if _read_logits(params["logits"]):
        source = _as_scores(source)
    limits, priors = params["limits"], params["priors"]
    is_inherited = params["cost"] is None and isinstance(params["source"], OwnClassifier)
    cost = fixed_cost(params["source"].cost if is_inherited else params["cost"])
    if cost is None or _laid_out(cost, source).has_arrays:
        raise TypeError(
            "a policy's cost cannot be a function or hold vectors. Put those in X, and read them "
            "with minrisk.col"
        )
    limits = _read_limits(limits)
    if not any(params["calibration"] == method for method in (None, "check", *METHODS)):
        raise ValueError(
            'calibration must be "check", "logistic", "isotonic" or None, not '
            + show(params["calibration"])
        )
    if params["confidence"] is not None:
        read_confidence(params["confidence"])
        _check_can_bound(limits, has_priors=priors is not None)
    plain_priors(params["train_priors"], "train_priors")
    classes, shares = source.classes.tolist(), None
    if priors is not None:
        shares = dict(zip(classes, read_priors(priors, classes).tolist(), strict=True))
    for limit in limits:
        place_limit(limit, table_of(cost, source.classes))
    users = dict.fromkeys(columns_read(cost), "cost")
    users |= {key: repr(limit) for limit in limits for key in columns_of(limit) if key not in users}
    takes_anything = isinstance(source, ClassifierSource) and params["features"] is None
    inputs = _picked(Inputs(names, n_columns), source_keys, users, takes_anything)
    fallback = _read_fallback(params["fallback"], table_of(cost, source.classes), limits)
    inputs = replace(inputs, fills_gaps=fallback is not None)
    return FittedPolicy(inputs, source, cost, limits, shares, fallback=fallback)


def with_new_terms(
    old: FittedPolicy, params: dict[str, Any], X: Picker
) -> tuple[dict[str, Any], FittedPolicy]:
    """The parameters, and a policy without prices, for `old` under another cost or other limits.

    Its columns are those of the old fit, and then any of `X` that only the new terms read.
    """
    names, n_columns = old.inputs.names, old.inputs.n_columns
    if names is not None and X.own_names is not None:
        cost = fixed_cost(params["cost"])
        keys = [] if cost is None else list(columns_read(cost))
        keys += [key for limit in _read_limits(params["limits"]) for key in columns_of(limit)]
        added = [name for name in X.own_names if name in keys and name not in names]
        names, n_columns = (*names, *added), n_columns + len(added)
        if added and not isinstance(params["source"], Mapping):
            params = params | {"features": list(old.inputs.source_columns)}
    bare = bare_policy(params, names, n_columns, is_stored=True)
    return params, replace(bare, source=old.source, calibration=old.calibration, shift=old.shift)


def check_class_order(bare: FittedPolicy, source: Any, target: Target | None, *priors: Any) -> None:
    """Refuse a cost or priors without labels, if the source or `y` has its own order of classes."""
    declared = list(source) if isinstance(source, Mapping) else declared_order(source)
    declared = declared or (None if target is None else target.declared)
    check_label_order(bare.source.classes, declared, plain_arrays(bare.cost, *priors))


def _laid_out(cost: Cost, source: Source) -> CostTable:
    """The cost for the source's classes. An error says how to name classes that are numbered."""
    try:
        return table_of(cost, source.classes)
    except ValueError as error:
        is_numbered = source.classes.tolist() == list(range(len(source.classes)))
        if isinstance(source, ColumnSource) or not is_numbered or "not one of" not in str(error):
            raise
        raise ValueError(
            f"{error}. Key the cost by those numbers, or name the classes of a booster with "
            "minrisk.import_model(source, classes=[...]), in the order of their numbers"
        ) from None


def _read_logits(given: Any) -> bool:
    if not isinstance(given, bool | np.bool_):
        raise TypeError(f"logits must be True or False, not {show(given)}")
    return bool(given)


def _as_scores(source: Source) -> ScoreSource:
    if not isinstance(source, ColumnSource):
        raise ValueError(
            "logits=True is for a source that names columns of scores, but this source is a "
            "classifier, which gives probabilities. Leave logits out"
        )
    return ScoreSource(source.classes, source.places, Units(np.zeros(len(source.given_places)), 1))


def _read_fallback(given: Any, costs: CostTable, limits: tuple[AnyLimit, ...]) -> int | None:
    """The position of the action."""
    if given is None:
        return None
    label = plain_label(given, "fallback")
    (action,) = positions_of([label], costs.actions.tolist(), "fallback", "actions")
    for limit in limits:
        if is_ban(limit) and action in place_limit(limit, costs)[0]:
            raise ValueError(f"fallback is {show(label)}, which {limit!r} forbids. Choose another")
    return int(action)


def _read_limits(given: Any) -> tuple[AnyLimit, ...]:
    limits = [given] if isinstance(given, AnyLimit) else given or ()
    if not (isinstance(limits, list | tuple) and all(isinstance(x, AnyLimit) for x in limits)):
        raise TypeError(f"limits must be a list of Limit, ClassLimit or Parity, not {show(limits)}")
    return tuple(limits)


def _check_can_bound(limits: tuple[AnyLimit, ...], has_priors: bool) -> None:
    """Refuse `confidence` for a limit whose share is not that of a count of rows."""
    for limit in limits:
        if not isinstance(limit, Limit):
            if can_bind(limit):
                raise ValueError(
                    f"confidence cannot be given for {limit!r}: its binomial bound holds only for "
                    "a Limit. Leave confidence out, and tighten the limits by a margin of your own"
                )
            continue
        is_reweighed = has_priors and limit.among is None
        if not is_ban(limit) and (limit.weight is not None or is_reweighed):
            cause = "priors, unless it has among" if limit.weight is None else "a weight"
            raise ValueError(
                f"confidence cannot be given for {limit!r}: its binomial bound does not hold "
                f"with {cause}"
            )


def _picked(
    whole: Inputs, source_keys: list[Any], users: dict[Any, str], takes_anything: bool
) -> PickedInputs:
    """The inputs that pick the columns of the source, the cost and the limits, which must exist.

    `users` has, for each key of the cost or a limit, the argument to blame in an error.
    """
    source_columns = source_keys
    if source_keys != whole.columns:
        source_columns = [whole.resolve(key, "source") for key in source_keys]
    if len(set(source_columns)) < len(source_columns):
        raise ValueError(f"the source's columns {show_all(source_keys)} name one twice")
    for key, user in users.items():
        whole.resolve(key, user)
    return PickedInputs(
        whole.names,
        whole.n_columns,
        source_columns=source_columns,
        other_keys=list(users),
        hands_on_whole=takes_anything and whole.names is None and not users,
    )
