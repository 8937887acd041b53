"""What a policy has learned, to and from plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._inputs.arrays import read_whole_number
from .._inputs.columns import Content
from .._models.columns.family import stored_axis
from .._storage.checks import stored_floats, stored_names
from .calibration import METHODS, stored_calibration
from .fitted import FittedPolicy, Tariff


def learned_state(fitted: FittedPolicy) -> dict[str, Any]:
    return {
        "names": fitted.names,
        "n_columns": fitted.n_columns,
        "calibration": fitted.calibration,
        "shift": fitted.shift,
        "checks_row_order": fitted.checks_row_order,
        "tariffs": [tariff._asdict() for tariff in fitted.tariffs],
    }


def stored_columns(state: Mapping[str, Any]) -> tuple[tuple[Any, ...] | None, int]:
    n_columns = read_whole_number(state["n_columns"], "n_columns", 1)
    if n_columns > 2**28:
        raise ValueError("its column names do not fit its columns")
    return stored_names(state["names"], n_columns), n_columns


def with_learned(bare: FittedPolicy, method: str | None, state: Mapping[str, Any]) -> FittedPolicy:
    n_classes, calibration, shift, tariffs = len(bare.source.classes), None, None, []
    if method in METHODS:
        calibration = stored_calibration(method, state["calibration"], n_classes)
    if state["shift"] is not None:
        shift = stored_floats(state["shift"], "priors", (n_classes,), True)
    if len(state["tariffs"]) != len(bare.limits):
        raise ValueError("it does not have a price for each limit")
    for limit, tariff in zip(bare.limits, state["tariffs"], strict=True):
        groups = None
        if limit.per is not None:
            axis = {"kind": "categorical", "points": tariff["groups"]}
            content: Content = "text" if tariff["groups"].dtype == object else "number"
            groups = stored_axis(axis, content).points
        prices = stored_floats(
            tariff["prices"], "prices", (1 if groups is None else len(groups),), True
        )
        tariffs.append(Tariff(prices, groups, bool(tariff["is_flat"])))
    fitted = replace(bare, calibration=calibration, shift=shift, tariffs=tuple(tariffs))
    fitted = replace(fitted, checks_row_order=bool(state.get("checks_row_order")))
    _ = fitted.priced
    return fitted
