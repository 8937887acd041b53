"""What the price of a limit means, in words."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.messages import show
from .._limits.limit import AnyLimit, ClassLimit, Parity, actions_of, class_of


def describe_price(limit: AnyLimit, prices: Mapping[Any, float | None], is_flat: bool) -> str:
    """One sentence. `prices` is by group, and its one key is None for a limit without groups."""
    known = {group: price for group, price in prices.items() if price is not None}
    actions = " or ".join(map(show, actions_of(limit)))
    if not known:
        return "It has no price of its own here, since the fit had no rows of the group."
    if not any(known.values()):
        return "Its price is 0: it did not bind in the fit, so loosening it would save nothing."
    label = None if is_flat and not isinstance(limit, ClassLimit) else class_of(limit)
    rows = "row" if label is None else f"{show(label)} row"
    if isinstance(limit, Parity):
        least, most = min(known, key=known.__getitem__), max(known, key=known.__getitem__)
        charges = " and ".join(
            f"{known[group]:+,.4g} in {show(group)}" for group in dict.fromkeys([most, least])
        )
        return f"To narrow the gap, the rule counts {actions} as costing {charges} for each {rows}."
    finite = {group: price for group, price in known.items() if price < np.inf}
    if not finite:
        return f"It forbids {actions} where it applies, so it has no finite price."
    group = max(finite, key=finite.__getitem__)
    room = f"one more {rows}"
    if limit.weight is not None:
        room = f"one more unit of {show(limit.weight)} in {rows}s"
    where = "" if group is None else f" in {show(group)}"
    if len(finite) > 1:
        where += ", where the price is highest"
    return f"Room to give {actions} to {room} would save about {finite[group]:,.4g}{where}."
