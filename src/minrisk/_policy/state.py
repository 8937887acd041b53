"""What a policy has learned, to and from plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._decision.priors import plain_priors
from .._inputs.arrays import read_number, read_whole_number
from .._inputs.columns import Content
from .._limits.limit import Parity
from .._models.columns.categorical import Categorical
from .._models.columns.family import stored_axis
from .._rules.rule import check_builds
from .._rules.score_source import ScoreSource, Units
from .._storage.checks import stored_floats, stored_names
from .._storage.versions import FORMAT
from .calibration import METHODS, stored_calibration
from .fitted import FittedPolicy, LimitPrices


def learned_state(fitted: FittedPolicy) -> dict[str, Any]:
    source = fitted.source
    return {
        "names": fitted.inputs.names,
        "n_columns": fitted.inputs.n_columns,
        "calibration": None if fitted.calibration is None else tuple(fitted.calibration),
        "shift": fitted.shift,
        "units": source.units._asdict() if isinstance(source, ScoreSource) else None,
        "checks_row_order": fitted.checks_row_order,
        "tariffs": [found._asdict() for found in fitted.limit_prices],
    }


def saved_state(fitted: FittedPolicy, params: dict[str, Any]) -> dict[str, Any]:
    """What a file holds: the parameters as plain data, and what was learned."""
    plain = params | {"cost": fitted.cost, "limits": list(fitted.limits)}
    plain |= {name: plain_priors(params[name]) for name in ("priors", "train_priors")}
    if fitted.fallback is not None:
        plain["fallback"] = fitted.costs.actions.item(fitted.fallback)
    if params["features"] is not None:
        plain["features"] = fitted.inputs.source_columns
    return {"format": FORMAT, "params": plain, "fitted": learned_state(fitted)}


def stored_columns(state: Mapping[str, Any]) -> tuple[tuple[Any, ...] | None, int]:
    n_columns = read_whole_number(state["n_columns"], "n_columns", 1)
    if n_columns > 2**28:
        raise ValueError("its column names do not fit its columns")
    return stored_names(state["names"], n_columns), n_columns


def with_learned(bare: FittedPolicy, method: str | None, state: Mapping[str, Any]) -> FittedPolicy:
    n_classes, calibration, shift, limit_prices = len(bare.source.classes), None, None, []
    if method in METHODS:
        calibration = stored_calibration(method, state["calibration"], n_classes)
    if state["shift"] is not None:
        shift = stored_floats(state["shift"], "priors", (n_classes,), True)
    if len(state["tariffs"]) != len(bare.limits):
        raise ValueError("it does not have a price for each limit")
    for limit, stored in zip(bare.limits, state["tariffs"], strict=True):
        groups = None
        if limit.per is not None:
            axis = {"kind": Categorical.kind, "points": stored["groups"]}
            content: Content = "text" if stored["groups"].dtype == object else "number"
            groups = stored_axis(axis, content).points
        shape = (1 if groups is None else len(groups),)
        prices = stored_floats(stored["prices"], "prices", shape, not isinstance(limit, Parity))
        rebate = read_number(stored.get("rebate", 0), "its rebate", 0, 1)
        limit_prices.append(LimitPrices(prices, groups, bool(stored["is_flat"]), rebate))
    fitted = replace(bare, calibration=calibration, shift=shift, limit_prices=tuple(limit_prices))
    fitted = replace(fitted, checks_row_order=bool(state["checks_row_order"]))
    if isinstance(bare.source, ScoreSource):
        fitted = replace(fitted, source=_in_stored_units(bare.source, state["units"]))
    check_builds(fitted.priced)
    return fitted


def _in_stored_units(source: ScoreSource, stored: Mapping[str, Any]) -> ScoreSource:
    centres = stored_floats(stored["centres"], "centres", (len(source.given_places),))
    if (scale := read_number(stored["scale"], "its scale", -1e300, 1e300)) == 0:
        raise ValueError("its scale is 0")
    return replace(source, units=Units(centres, scale))
