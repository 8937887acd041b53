"""Decisions under several scenarios at once, when the costs or the probabilities are uncertain."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import as_cost
from .._decision.proba import read_proba
from .._display import Printable, Sheet, cell_text
from .._inputs.alignment import check_aligned
from .._inputs.messages import one_warning, show, show_all
from .._kernels.prediction import DECISIONS
from .._kernels.types import Array, Floats
from .._rules.decider import Decider, describe, rule_for
from .._rules.run import run


@dataclass(frozen=True, eq=False, repr=False)
class Robustness(Printable):
    """What `robustness` found. It prints as a table."""

    decisions: Array | None
    stable: Array
    regret: Floats
    _names: list[Any]

    @property
    def safest(self) -> Any:
        """The name of the scenario whose worst regret is least."""
        return self._names[self._safest_position]

    @property
    def _safest_position(self) -> int:
        return int(self.regret.max(axis=1).argmin())

    def to_dict(self) -> dict[str, Any]:
        """Each attribute as plain Python values and lists."""
        return {
            "decisions": None if self.decisions is None else self.decisions.tolist(),
            "stable": self.stable.tolist(),
            "regret": self.regret.tolist(),
            "safest": self.safest,
        }

    def _parts(self) -> list[Sheet | str]:
        names = list(map(str, self._names))
        rows = [
            [name, *row, max(row)] for name, row in zip(names, self.regret.tolist(), strict=True)
        ]
        return [
            f"{self.stable.sum():,} of {len(self.stable):,} rows ({self.stable.mean():.1%}) get "
            "the same action in every scenario. The mean regret:",
            Sheet(
                "The extra mean cost of deciding under one scenario when another is true",
                ["assumed \\ true", *names, "worst"],
                rows,
                {(self._safest_position, len(names) + 1)},
            ),
            f"The safest scenario to assume is {cell_text(self.safest)}.",
        ]


class Scenario(NamedTuple):
    """What one scenario does with the rows. `choices` are positions in `actions`."""

    actions: Array
    choices: Array
    risks: Callable[[], Floats]  # (rows, actions), computed late so that one is held at a time
    has_limits: bool = False

    def in_order_of(self, first: Scenario) -> Scenario:
        """The same with its actions numbered as in `first`."""
        own, actions = self.actions.tolist(), first.actions.tolist()
        if set(own) != set(actions):
            raise ValueError(
                f"the actions are {show_all(own)}, but the first has {show_all(actions)}"
            )
        order = np.array([own.index(action) for action in actions])
        choices = np.argsort(order)[self.choices]
        return Scenario(first.actions, choices, lambda: self.risks()[:, order], self.has_limits)

    def excess(self) -> Floats:
        """How much more each action costs in each row than the one that it takes."""
        risks = self.risks()
        excess: Floats = risks - np.take_along_axis(risks, self.choices[:, None], axis=1)
        excess[np.isnan(excess)] = 0  # a row that gets a fallback has no risks to regret
        # Only a limit keeps a row from its cheapest action; anything else below 0 is rounding.
        return excess if self.has_limits else np.maximum(excess, 0)


def robustness(
    scenarios: Any, *, X: Any = None, classes: Any = None, positive: Any = None
) -> Robustness:
    """How much the decisions for the same rows depend on which scenario is true.

    Args:
        scenarios: A dict from each name to a fitted policy or model, or to a pair `(proba, cost)`
            as in `decide`. All have the same actions.
        X: The rows, for a policy or a model, and for a cost that reads columns. Each counts once.
        classes, positive: As in `decide`, for every pair.

    Returns:
        An object with four attributes. `regret[i, j]` is how much more the decisions of scenario i
        cost a row than those of scenario j, under the probabilities and the cost of j. A policy's
        decisions keep its limits, so one with looser limits may have a negative regret. `safest`
        names the scenario of least worst regret. `stable` says for each row whether all scenarios
        give it the same action. `decisions` has each row's action of least worst regret. It is
        None unless all scenarios are pairs, since a choice row by row would break a limit.

    >>> p = [0.05, 0.3, 0.9]
    >>> found = minrisk.robustness({"even": (p, None), "dear": (p, [[0, 1], [9, 0]])})
    >>> found.decisions.tolist(), found.stable.tolist(), found.safest
    ([0, 1, 1], [True, False, True], 'dear')
    """
    if not isinstance(scenarios, Mapping):
        raise TypeError(
            "scenarios must be a dict from each name to a policy or (proba, cost), not "
            + show(scenarios)
        )
    if not scenarios:
        raise ValueError("scenarios is empty")
    pairs = {name: given for name, given in scenarios.items() if not isinstance(given, Decider)}
    with one_warning():
        read: list[Scenario] = []
        for name, given in scenarios.items():
            try:
                if isinstance(given, Decider):
                    scenario = _read_policy(given, X)
                else:
                    scenario = _read_pair(given, X, classes, positive)
                first = read[0] if read else scenario
                _check_rows("proba" if name in pairs else "X", scenario, first)
                read.append(scenario.in_order_of(first))
            except (TypeError, ValueError) as error:
                error.args = (f"in the scenario {show(name)}: {error}",)
                raise
        check_aligned(X=X, **{f"proba in {show(name)}": pair[0] for name, pair in pairs.items()})
        regret, worst = _regrets(read)
    choices = np.array([scenario.choices for scenario in read])
    stable = (choices == choices[0]).all(axis=0)
    if len(pairs) < len(scenarios):
        return Robustness(None, stable, regret, list(scenarios))
    has_no_action = np.isinf(worst).all(axis=1)
    if has_no_action.any():
        raise ValueError(f"no action in row {has_no_action.argmax()} is allowed by every scenario")
    decisions = read[0].actions[np.where(stable, choices[0], worst.argmin(axis=1))]
    return Robustness(decisions, stable, regret, list(scenarios))


def _check_rows(argument: str, scenario: Scenario, first: Scenario) -> None:
    n_rows, expected = len(scenario.choices), len(first.choices)
    if not n_rows:
        raise ValueError(f"{argument} has no rows")
    if n_rows != expected:
        raise ValueError(f"{argument} has {n_rows} rows, but the first has {expected}")


def _regrets(scenarios: list[Scenario]) -> tuple[Floats, Floats]:
    """The mean regrets by assumed and true scenario, and the worst by row and action."""
    rows = np.arange(len(scenarios[0].choices))
    regret = np.empty((len(scenarios), len(scenarios)))
    worst = np.zeros((len(rows), len(scenarios[0].actions)))
    for j, true in enumerate(scenarios):
        excess = true.excess()
        regret[:, j] = [excess[rows, assumed.choices].mean() for assumed in scenarios]
        np.maximum(worst, excess, out=worst)
    return regret, worst


def _read_policy(policy: Decider, X: Any) -> Scenario:
    if X is None:
        raise ValueError(f"a {describe(policy)} needs X, the rows to decide")
    rule = rule_for(policy, X)
    choices = run(rule, X, DECISIONS, positions=True)
    has_limits = bool(rule.prices or rule.bans)
    return Scenario(rule.actions, choices, lambda: policy.predict_risk(X), has_limits)


def _read_pair(pair: Any, X: Any, classes: Any, positive: Any) -> Scenario:
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise TypeError(
            f"a scenario is a pair (proba, cost), a Policy or a minrisk model, not {show(pair)}"
        )
    proba, cost = pair
    given = read_proba(proba, cost if X is None else as_cost(cost).bind(X), classes, positive)
    return Scenario(given.costs.actions, given.choices(), given.risks)
