"""Decisions under several scenarios at once, when the costs or the probabilities are uncertain."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._decision.proba import Proba, read_proba
from .._display import Printable, Sheet
from .._inputs.alignment import check_aligned
from .._inputs.messages import one_warning, show, show_all
from .._kernels.types import Array, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Robustness(Printable):
    """What `robustness` found. It prints as a table."""

    decisions: Array
    stable: Array
    regret: Floats
    _names: list[Any]

    def to_dict(self) -> dict[str, list[Any]]:
        """Each attribute as plain lists."""
        return {name: getattr(self, name).tolist() for name in ("decisions", "stable", "regret")}

    def _parts(self) -> list[Sheet | str]:
        names, worst = list(map(str, self._names)), self.regret.max(axis=1)
        rows = [
            [name, *row, most]
            for name, row, most in zip(names, self.regret.tolist(), worst.tolist(), strict=True)
        ]
        caption = "The mean excess risk of deciding under one scenario when another is true"
        return [
            f"{self.stable.sum():,} of {len(self.stable):,} rows ({self.stable.mean():.1%}) get "
            "the same action in every scenario. The mean regret:",
            Sheet(
                caption,
                ["assumed \\ true", *names, "worst"],
                rows,
                {(int(worst.argmin()), len(names) + 1)},
            ),
        ]


class Scenario(NamedTuple):
    """One scenario, with its actions numbered as in the first."""

    proba: Proba
    order: Array  # where it has each of the first one's actions
    choices: Array


def robustness(scenarios: Any, *, classes: Any = None, positive: Any = None) -> Robustness:
    """How much the decisions for the same rows depend on which scenario is true.

    Args:
        scenarios: `{name: (proba, cost)}`, each as in `decide`, all with the same actions.
        classes, positive: As in `decide`, for every scenario.

    Returns:
        An object with `decisions`, each row's action of least worst-case regret; `stable`, whether
        all scenarios give the row the same action; and `regret[i, j]`, the mean excess risk of
        deciding under scenario i when j is true.

    >>> p = [0.05, 0.3, 0.9]
    >>> found = minrisk.robustness({"even": (p, None), "dear": (p, [[0, 1], [9, 0]])})
    >>> found.decisions.tolist(), found.stable.tolist()
    ([0, 1, 1], [True, False, True])
    """
    if not isinstance(scenarios, Mapping):
        raise TypeError(
            f"scenarios must be a dict from name to (proba, cost), not {show(scenarios)}"
        )
    if not scenarios:
        raise ValueError("scenarios is empty")
    with one_warning():
        read: list[Scenario] = []
        for name, pair in scenarios.items():
            try:
                read.append(_read(pair, classes, positive, read[0].proba if read else None))
            except (TypeError, ValueError) as error:
                raise type(error)(f"in the scenario {show(name)}: {error}") from None
    check_aligned(**{f"proba in {show(name)}": proba for name, (proba, _) in scenarios.items()})
    choices, actions = (
        np.array([scenario.choices for scenario in read]),
        read[0].proba.costs.actions,
    )
    rows, regret = np.arange(choices.shape[1]), np.empty((len(read), len(read)))
    worst = np.zeros((len(rows), len(actions)))
    for j, scenario in enumerate(read):
        risks = scenario.proba.risks()[:, scenario.order]
        excess = np.maximum(risks - risks[rows, scenario.choices, None], 0)
        regret[:, j] = [excess[rows, assumed].mean() for assumed in choices]
        np.maximum(worst, excess, out=worst)
    has_no_action = np.isinf(worst).all(axis=1)
    if has_no_action.any():
        raise ValueError(f"no action in row {has_no_action.argmax()} is allowed by every scenario")
    stable = (choices == choices[0]).all(axis=0)
    safest = np.where(stable, choices[0], worst.argmin(axis=1))
    return Robustness(actions[safest], stable, regret, list(scenarios))


def _read(pair: Any, classes: Any, positive: Any, first: Proba | None) -> Scenario:
    """Read one scenario, and match its actions to those of the `first`."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise TypeError(f"a scenario is a pair (proba, cost), not {show(pair)}")
    given = read_proba(pair[0], pair[1], classes, positive)
    first = first or given
    own, actions = given.costs.actions.tolist(), first.costs.actions.tolist()
    if not given.table.n_rows:
        raise ValueError("proba has no rows")
    if given.table.n_rows != first.table.n_rows:
        raise ValueError(
            f"proba has {given.table.n_rows} rows, but the first has {first.table.n_rows}"
        )
    if set(own) != set(actions):
        raise ValueError(f"the actions are {show_all(own)}, but the first has {show_all(actions)}")
    order = np.array([own.index(action) for action in actions])
    return Scenario(given, order, np.argsort(order)[given.choices()])
