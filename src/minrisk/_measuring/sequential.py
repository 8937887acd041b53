"""Wald's sequential test, with the thresholds of least expected cost."""

import copy
import math
from typing import Any

import numpy as np

from .._costs.cost import as_cost
from .._costs.table import per_row_error
from .._decision.bands import exact_bands
from .._decision.classes import Clues, require_positive
from .._display import cell_text
from .._inputs.arrays import read_number
from .._inputs.frames import is_frame
from .._inputs.messages import show_all
from .._inputs.table import Table
from .._kernels.types import Floats
from .._models.base.fitted import FittedModel
from .._models.base.generative import Generative
from .._models.base.rule_risk import can_be_listed, possible_cells
from .._models.base.view import ModelView, view_of
from .._models.columns import cells
from .._rules.decider import rule_of
from .._rules.named_columns import trained_columns
from .._rules.run import log_joint
from .stopping import Observations, class_chances, is_within, solve
from .views import plannable_view

DRAWS, DRAWN_CELLS = 400_000, 2**22  # rows in all, and cells at a time


def sequential_test(model: Any, price: float, *, positive: Any = None) -> "SequentialTest":
    """The cheapest rule for observing one case again and again, and then acting.

    Each observation is a row of the model's columns, and is independent of the others given the
    class. The test goes on while the probability of `positive` is between its `bounds`, and its
    `risk` is the expected cost with the prices. `test.run(X)` takes the observations of one case,
    and gives the decision, or None if they ran out, and how many it used.

    Args:
        model: A fitted model of two classes that can `sample`, or a policy on one without
            calibration or limits. Its cost and priors are used.
        price: That of each observation, in the units of the cost.
        positive: The class whose probability `bounds` is about. It may be left out as in `decide`.

    >>> counts = [[7, 3], [3, 7]]  # a result that is right 70% of the time
    >>> model = minrisk.HistogramBayes.from_counts(counts, bins=[0.5], cost=[[0, 100], [100, 0]])
    >>> test = minrisk.sequential_test(model, 1)
    >>> round(test.risk, 4)
    12.6108
    >>> test.run([1, 0, 1, 1, 1, 1, 0, 0])  # it stops when one result leads by four
    (1, 6)
    """
    view = plannable_view(model, "sequential_test", Generative)
    costs = rule_of(model, "sequential_test").costs
    if len(costs.classes) != 2:
        raise ValueError(
            f"sequential_test needs two classes, but they are {show_all(costs.classes)}"
        )
    if costs.vectors:
        raise per_row_error("sequential_test")
    if costs.forbids:
        raise ValueError(
            "sequential_test needs a finite cost, since no number of observations may be enough "
            "to rule a class out. Put a large number in place of inf"
        )
    if not view.priors.all():
        raise ValueError("sequential_test needs both classes to have rows and a prior above 0")
    if read_number(price, "price", 0) == 0:
        raise ValueError("price must be above 0, or the test would never stop")
    cost = model.cost if model.cost is not None else view.fitted.cost
    position = require_positive(costs.classes, Clues(as_cost(cost), None, positive), "each bound")
    return SequentialTest(view, float(price), position)


class SequentialTest:
    """What `sequential_test` returns. `risk` is the expected cost of observing and then acting."""

    def __init__(self, view: ModelView, price: float, positive: int) -> None:
        costs = rule_of(view.decider, "sequential_test").costs
        self._model, self._positive = copy.copy(view.decider), positive
        self._matrix, self._actions, self._classes = costs.matrix, costs.actions, costs.classes
        self._start = float(np.diff(np.log(view.priors))[0])
        self._ranges, self.risk = solve(_outcomes(view.fitted), costs.matrix, price, self._start)

    @property
    def bounds(self) -> tuple[float, float]:
        """The test goes on while the probability of the positive class is between these.

        They are equal if no observation is ever worth its price.
        """
        ranges = self._probability_ranges()
        if len(ranges) > 1:
            raise ValueError(
                "this test has no single pair of bounds, since it also stops for an action in "
                f"between. It goes on {self._describe_ranges()}. Its risk and run are not affected"
            )
        if ranges:
            return ranges[0]
        threshold = float(exact_bands(self._matrix)[0][2])
        threshold = threshold if self._positive else 1 - threshold
        return threshold, threshold

    def run(self, X: Any) -> tuple[Any, int]:
        """The decision on the observations `X` of one case, in order, and how many it used.

        The decision is None if they ran out first. For a model of one column, `X` may be a flat
        list. A missing cell carries no evidence.
        """
        with np.errstate(invalid="ignore"):  # what follows a certain result is never read
            path = np.append(self._start, self._evidence(X)).cumsum()
        goes_on = is_within(path, self._ranges)
        if goes_on.all():
            return None, len(path) - 1
        n_used = int(goes_on.argmin())
        if np.isnan(path[n_used]):
            raise ValueError(f"row {n_used - 1} of X is impossible under both classes")
        risks = class_chances(path[[n_used]]) @ self._matrix
        return self._actions.item(risks.argmin()), n_used

    def _evidence(self, X: Any) -> Floats:
        if hasattr(X, "__len__") and not len(X):
            return np.empty(0)
        view = view_of(self._model, Generative)
        if len(view.fitted.schema.contents) == 1 and not is_frame(X) and np.ndim(X) == 1:
            X = np.asarray(X, object if isinstance(X, list | tuple) else None)[:, None]
        X = trained_columns(self._model, X, view.posterior_rule.inputs)
        return _log_ratios(view.fitted, view.read(X))

    def _probability_ranges(self) -> list[tuple[float, float]]:
        ends = np.sort(class_chances(np.ravel(self._ranges))[:, self._positive])
        return [(low, high) for low, high in ends.reshape(-1, 2).tolist()]

    def _describe_ranges(self) -> str:
        ranges = [f"between {_shown(a)} and {_shown(b)}" for a, b in self._probability_ranges()]
        label = cell_text(self._classes.item(self._positive))
        return f"while P({label}) is {' or '.join(ranges)}"

    def __repr__(self) -> str:
        rule = "No observation is worth its price"
        if self._ranges:
            rule = f"Observe {self._describe_ranges()}"
        return f"Expected cost {self.risk:.4g}, if the model is true\n{rule}"


def _shown(probability: float) -> str:
    """With three digits of its distance from 0 or 1, whichever is nearer."""
    distance = max(min(probability, 1 - probability), 1e-14)
    return f"{probability:.{2 - math.floor(math.log10(distance))}f}"


def _log_ratios(fitted: FittedModel, table: Table) -> Floats:
    """log P(x | second class) − log P(x | first class) for each row."""
    logs = log_joint(fitted.likelihood, table, np.zeros(2))
    with np.errstate(invalid="ignore"):
        return np.asarray(logs[:, 1] - logs[:, 0])


def _outcomes(fitted: FittedModel) -> Observations:
    """A table's cells, or else seeded draws that stand for the model's distributions."""
    if can_be_listed(fitted):
        chances = np.vstack([part for _, part in possible_cells(fitted, np.ones(2))]).T
    else:
        # Both classes' draws serve each class, weighted. That fills in the tails which mislead.
        chances = class_chances(_drawn_log_ratios(fitted)).T
        chances /= chances.sum(axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        return Observations(chances, np.log(chances[1]) - np.log(chances[0]))


def _drawn_log_ratios(fitted: FittedModel) -> Floats:
    """For as many draws from one class as from the other."""
    axes, draw, rng = fitted.likelihood.axes, fitted.likelihood.draw, np.random.default_rng(0)
    assert draw is not None
    parts = []
    for classes in np.array_split(np.arange(DRAWS) % 2, DRAWS * len(axes) // DRAWN_CELLS + 1):
        rows = cells.corner_rows(axes, fitted.schema, draw(classes, rng), set())
        parts.append(_log_ratios(fitted, fitted.read(rows)))
    return np.concatenate(parts)
