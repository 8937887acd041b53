"""A monitor's sums, to and from plain data, and whether two monitors may be merged."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from .._inputs.labels import read_label_list
from .._kernels.tallies import N_BUCKETS
from .._kernels.types import Array
from .._limits.limit import Parity
from .._rules.decider import Decider
from .._storage.checks import stored_floats, stored_labels
from .alarms import Checks
from .baseline import Baseline
from .batches import RowKinds, needs_labels
from .periods import label_state, read_period, stored_label
from .sums import WHOLE, Figures, Moments, Sums
from .table import Entry

# The groups that each figure must have, or None for those that its rows bring.
Layout = dict[str, tuple[Any, ...] | None]


def baseline_state(actions: Array, baseline: Baseline) -> dict[str, Any]:
    figures = _figures_state(baseline.figures)
    return {"actions": actions, "caps": np.array(baseline.caps), "figures": figures}


def entry_state(entry: Entry) -> dict[str, Any]:
    return {
        "period": label_state(entry.period.label),
        "recorded": entry.recorded and _figures_state(entry.recorded),
        "resolved": entry.resolved and _figures_state(entry.resolved),
    }


def _figures_state(figures: Figures) -> dict[str, Any]:
    """All figures side by side, since a file with thousands of small arrays is slow."""
    buckets = [sums.buckets for sums in figures.values() if sums.buckets is not None]
    return {
        "groups": {name: sums.groups for name, sums in figures.items()},
        "sums": np.concatenate([sums.table for sums in figures.values()], axis=1),
        "buckets": np.concatenate(buckets, axis=1) if buckets else None,
    }


def stored_baseline(state: Mapping[str, Any]) -> tuple[Array, Baseline]:
    actions = stored_labels(state["actions"], "actions")
    low, high = stored_floats(state["caps"], "caps", (2,)).tolist()
    if not low < high:
        raise ValueError("its caps are out of order")
    figures = _stored_figures(state["figures"], _recorded_layout(len(actions)))
    return actions, Baseline((low, high), figures)


def _recorded_layout(n_actions: int) -> Layout:
    return {"actions": tuple(range(n_actions)), "promise": WHOLE}


def stored_entries(states: list[Mapping[str, Any]], checks: Checks) -> Iterator[Entry]:
    recorded = _recorded_layout(len(checks.actions))
    resolved: Layout = {"rows": RowKinds._fields, "excess": WHOLE}
    for i, limit in enumerate(checks.limits):
        layout = resolved if needs_labels(limit) else recorded
        layout[f"limit {i}"] = WHOLE if limit.per is None else None
        if isinstance(limit, Parity):
            layout[f"rest {i}"] = None
    for state in states:
        yield Entry(
            read_period(stored_label(state["period"])),
            None if state["recorded"] is None else _stored_figures(state["recorded"], recorded),
            None if state["resolved"] is None else _stored_figures(state["resolved"], resolved),
        )


def _stored_figures(state: Mapping[str, Any], layout: Layout) -> Figures:
    groups = {name: tuple(own) for name, own in state["groups"].items()}
    if set(groups) != set(layout) or any(layout[n] not in (None, groups[n]) for n in layout):
        raise ValueError("its figures do not fit its policy")
    n_columns = sum(map(len, groups.values()))
    table = stored_floats(state["sums"], "sums", (len(Moments._fields), n_columns))
    if (buckets := state["buckets"]) is not None:
        buckets = stored_floats(buckets, "buckets", (2, n_columns, N_BUCKETS))
    figures, end = {}, 0
    for name, own in groups.items():
        if layout[name] is None and own:
            sorted(read_label_list(own, "its groups"))  # which raises unless they have an order
        span = slice(end, end := end + len(own))
        figures[name] = Sums(own, table[:, span], None if buckets is None else buckets[:, span])
    if not (figures.get("rows") or figures["actions"]).moments.bottom.min() >= 1:
        raise ValueError("it has a period without rows")
    return figures


def check_same_rule(
    ours: Decider, our_checks: Checks, theirs: Decider, their_checks: Checks
) -> None:
    """Refuse to merge the monitors of different policies, or of different references.

    A source may be any classifier, so the two are compared by what they did on their references.
    """
    pairs = {
        "actions": (our_checks.actions.tolist(), their_checks.actions.tolist()),
        "limits": (list(our_checks.limits), list(their_checks.limits)),
    }
    for name, (first, second) in pairs.items():
        if first != second:
            raise ValueError(
                f"monitors of different policies cannot be merged: one has the {name} {first}, and "
                f"the other {second}"
            )
    if not (our_checks.baseline.is_like(their_checks.baseline) and _has_same_terms(ours, theirs)):
        raise ValueError(
            "these monitors watch different policies, or have different reference rows, so they "
            "cannot be merged. Make one monitor, and give each worker a copy while it is empty"
        )


def _has_same_terms(ours: Decider, theirs: Decider) -> bool:
    """Whether their costs and prices agree, also where no row of the reference shows them."""
    if callable(ours.cost) or callable(theirs.cost):  # type: ignore[attr-defined]
        return True
    first, second = ours._rule("merge"), theirs._rule("merge")  # noqa: SLF001
    if first.classes.tolist() != second.classes.tolist() or first.fallback != second.fallback:
        return False
    if list(map(repr, first.costs.vectors)) != list(map(repr, second.costs.vectors)):
        return False
    tables = [
        [np.empty(0) if rule.costs.constants is None else rule.costs.constants]
        + [price.amounts for price in rule.prices]
        for rule in (first, second)
    ]
    return len(tables[0]) == len(tables[1]) and all(
        a.shape == b.shape and np.allclose(a, b, rtol=1e-7, atol=0, equal_nan=True)
        for a, b in zip(*tables, strict=True)
    )
