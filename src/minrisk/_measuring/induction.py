"""The best step in every state of knowledge, by backward induction over the measured columns."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._kernels.types import Array, Floats

IMPOSSIBLE = -1  # the step in a state that no class can produce
ROUNDING = 1e-12  # a later step must be cheaper by this share, so that ties go to the earlier


class Solution(NamedTuple):
    """The least expected cost, and the step to take in each state.

    `steps` has an axis for the cells of the free columns, and one for each priced column, whose
    last position means "not measured". A step is an action's position, or else the number of
    actions plus the position of the priced column to measure.
    """

    risk: float
    steps: Array


class States(NamedTuple):
    """The states in which one set of columns is measured. The other columns' axes have length 1.

    Costs are multiplied by the state's chance, so that summing over a column averages it out.
    """

    chances: Floats
    action_costs: Floats  # with the actions along a first axis
    least_costs: Floats


def solve(chances: Floats, action_costs: Floats, prices: list[float]) -> Solution:
    """Plan from P(x), as (free cells, *priced columns), and P(x) R(a|x), with the actions first."""
    n_free_cells, *sizes = chances.shape
    n_actions, columns = len(action_costs), range(len(sizes))
    steps = np.empty((n_free_cells, *(size + 1 for size in sizes)), np.int32)
    later: dict[frozenset[int], States] = {}
    for n_measured in range(len(sizes), -1, -1):
        current = {}
        for measured in map(frozenset, combinations(columns, n_measured)):
            after = {j: later[measured | {j}] for j in columns if j not in measured}
            if after:
                j = min(after)
                chances = after[j].chances.sum(axis=1 + j, keepdims=True)
                action_costs = after[j].action_costs.sum(axis=2 + j, keepdims=True)
            options = dict(enumerate(action_costs))
            for j, states in after.items():
                if prices[j] < np.inf:
                    rest = states.least_costs.sum(axis=1 + j, keepdims=True)
                    options[n_actions + j] = prices[j] * chances + rest
            best, least_costs = _cheapest(options)
            place = [slice(-1) if j in measured else slice(-1, None) for j in columns]
            steps[:, *place] = np.where(chances > 0, best, IMPOSSIBLE)
            current[measured] = States(chances, action_costs, least_costs)
        later = current
    return Solution(float(later[frozenset()].least_costs.sum()), steps)


def _cheapest(options: dict[int, Floats]) -> tuple[Array, Floats]:
    """For each state, the first step that costs the least, and that cost."""
    costs = np.stack(list(options.values()))
    least = costs.min(axis=0)
    first = (costs <= least + ROUNDING * np.abs(least)).argmax(axis=0)
    return np.array(list(options))[first], least
