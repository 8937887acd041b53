"""The parts of the page that try other limits and other costs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._kernels.types import Array
from ..._limits.limit import AnyLimit, Parity, share_of
from ..._policy.frontier import Frontier, extent, resized_limits, trace_frontier
from ..._policy.trials import Trials
from ..._policy.wrong_costs import CostItem, cost_items, try_wrong_cost
from .charts import frontier_chart
from .tables import Cell, Estimate, Table, share_cell, table_of
from .wording import MOST_LABELS, allowed_text, describe_limit, quoted

SCALES = (0.25, 0.5, 0.75, 1, 1.25, 1.5, 2)  # of a limit's share
SHARES_FOR_A_BAN = (0, 0.01, 0.02, 0.05, 0.1, 0.2)
FACTORS = {"halved": 0.5, "doubled": 2.0}
MOST_COSTS = 10
MOST_ROWS_PRICED = 24_000_000  # over all variants together, which takes about half a minute
PARITY_EFFORT = 5  # how many times as long a Parity takes to price beside another limit
LEAST_SAMPLE = 100_000


class FrontierSection(NamedTuple):
    """`table` and `chart` are None if the limit cannot be priced on these rows."""

    title: str
    table: Table | None = None
    chart: str | None = None


class WrongCostSection(NamedTuple):
    """`n_costs` is how many costs there are, of which the table has the `n_shown` largest."""

    table: Table
    n_shown: int
    n_costs: int


def shares_to_try(limit: AnyLimit) -> list[Any]:
    own = share_of(limit)
    if own == 0:
        return list(SHARES_FOR_A_BAN)

    def scaled(share: float, scale: float) -> float:
        return share if scale == 1 else min(float(f"{share * scale:.12g}"), 1.0)

    if isinstance(own, Mapping):
        return [{group: scaled(share, scale) for group, share in own.items()} for scale in SCALES]
    return sorted({scaled(own, scale) for scale in SCALES})


def costs_to_try(trials: Trials) -> list[CostItem]:
    costs = trials.rows.costs
    return [] if max(len(costs.classes), len(costs.actions)) > MOST_LABELS else cost_items(trials)


def count_variants(trials: Trials, n_costs: int) -> int:
    n_shares = sum(len(shares_to_try(limit)) for limit in trials.limits)
    return n_shares + len(FACTORS) * min(n_costs, MOST_COSTS)


def sample_for(trials: Trials, n_variants: int) -> Array | None:
    """The positions of random rows to try the variants on, or None if all are quick enough."""
    if not trials.limits:
        return None
    is_slow = len(trials.limits) > 1 and any(isinstance(limit, Parity) for limit in trials.limits)
    effort = n_variants * (PARITY_EFFORT if is_slow else 1)
    n_rows, size = len(trials.taken), max(MOST_ROWS_PRICED // effort, LEAST_SAMPLE)
    if n_rows <= size:
        return None
    return np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))


def frontier_section(trials: Trials, position: int, tick: Callable[[], object]) -> FrontierSection:
    limit = trials.limits[position]
    title = f"{position + 1}. {describe_limit(limit)}"
    resized = resized_limits(trials.limits, position, shares_to_try(limit))
    try:
        found = trace_frontier(trials, position, resized, tick)
    except ValueError:  # a policy decides rows that it could not be fitted on, as without a group
        return FrontierSection(title)
    chart = frontier_chart(found) if found.feasible.any() else None
    return FrontierSection(title, _frontier_table(found), chart)


def _frontier_table(found: Frontier) -> Table:
    rows: list[list[Any]] = []
    shares, own = found.share.tolist(), share_of(found.limit)
    for i, share in enumerate(shares):
        allowed = Cell(allowed_text(share), "now" if share == own else "")
        if not found.feasible[i]:
            rows.append([allowed, "", Cell("cannot hold", is_figure=True), ""])
            continue
        risk = Estimate(found.risk.item(i), found.interval[i].tolist())
        gain = Estimate(found.gain.item(i), found.gain_interval[i].tolist())
        saving = "" if share == own else gain if gain.value else 0.0
        rows.append([allowed, extent(found.price.item(i)), risk, saving])
    name = "Gap allowed" if isinstance(found.limit, Parity) else "Allowed"
    return table_of([name, "Price", "Mean cost", "Saving"], rows, shares.index(own))


def wrong_cost_section(
    trials: Trials, items: list[CostItem], tick: Callable[[], object]
) -> WrongCostSection | None:
    """None if there is no cost to try, or if the policy cannot be priced on these rows."""
    if not items or not _can_be_priced(trials):
        return None
    rows: list[list[Any]] = []
    for item in items[:MOST_COSTS]:
        for change, factor in FACTORS.items():
            name = _describe_item(trials, item)
            try:
                switched, kept_risk, adapted = try_wrong_cost(trials, item, factor)
            except ValueError:  # the limits cannot hold, or the labels cannot show that they do
                rows.append([name, change, "", "", Cell("no prices found", is_figure=True), ""])
            else:
                assert adapted.gain is not None and adapted.gain_interval is not None
                regret = Estimate(adapted.gain, adapted.gain_interval) if switched else 0.0
                rows.append([name, change, share_cell(switched), kept_risk, adapted.risk, regret])
            tick()
    header = ["Cost", "If it is", "Decisions that would change"]
    header += ["Mean cost if unchanged", "Mean cost if adapted", "Regret"]
    return WrongCostSection(table_of(header, rows), min(len(items), MOST_COSTS), len(items))


def _can_be_priced(trials: Trials) -> bool:
    try:
        return not trials.limits or trials.own is not None
    except ValueError:
        return False


def _describe_item(trials: Trials, item: CostItem) -> str:
    costs = trials.rows.costs
    action = quoted(costs.actions.item(item.action))
    if len(item.classes) > 1:
        return f"{action} for any row"
    return f"{action} for a {quoted(costs.classes.item(item.classes[0]))} row"
