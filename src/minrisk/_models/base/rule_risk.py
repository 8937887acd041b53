"""The risk of a rule if the data follow a model: exact where it can be, else by Monte Carlo."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ..._costs.table import CostTable
from ..._kernels import prediction
from ..._kernels.types import Array, Floats
from ..._rules.run import run
from ..columns import cells
from .bridges import Bridges
from .exact_rates import exact_rates
from .fitted import FittedModel
from .rules import Asker

MOST_CELLS = 2**21  # of a product of tables; a joint table is always enumerated
DRAWS = 200_000
FEW_DRAWS = 500  # an estimate that rests on fewer than this may have missed what matters
CORNER_ROWS = 2**12  # how many drawn cells are probed one column at a time


@dataclass(frozen=True)
class Estimate:
    """The risk if the model is true. `float()` gives its value, and `evaluate` uses real rows.

    Args:
        value: The risk.
        standard_error: That of a Monte Carlo estimate, allowing for costly rows too rare to have
            been drawn; 0 when exact.
        method: "exact" or "monte carlo".

    >>> minrisk.HistogramBayes.from_counts([[3, 1], [1, 3]], bins=[0]).bayes_risk().method
    'exact'
    """

    __module__ = "minrisk"
    value: float
    standard_error: float = 0.0
    method: Literal["exact", "monte carlo"] = "exact"

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Estimate({shown})  # the risk if the model is true"

    def __str__(self) -> str:
        error = "" if self.method == "exact" else f" ± {self.standard_error:.2g}"
        return f"{self.value:.6g}{error} ({self.method}), the risk if the model is true"

    def __format__(self, spec: str) -> str:
        return format(self.value, spec) if spec else str(self)


def draw_rows(fitted: FittedModel, n: int, rng: np.random.Generator) -> tuple[list[Array], Array]:
    """The codes or values in each column, and the positions of the classes."""
    assert fitted.likelihood.draw is not None
    y = rng.choice(len(fitted.classes), n, p=fitted.effective_priors)
    return fitted.likelihood.draw(y, rng), y


def estimate_risk(model: Any, rule: Any, excess: bool, rng: Any, purpose: str) -> Estimate:
    """The risk of `rule` if the data follow `model`, or with `excess` its part above the least.

    Without a `rule`, it is the Bayes risk. `purpose` names the call in errors.
    """
    fitted: FittedModel = model._require_fit()
    costs = fitted.fixed_costs(purpose)
    best = Asker(model, fitted, costs)
    asker = best if rule is None else Asker(rule, fitted, costs)
    if (exact := _exact_risk(fitted, asker)) is not None:
        return Estimate(max(exact - (_exact_risk(fitted, best) or 0), 0) if excess else exact)
    if excess and asker.is_bayes_rule:
        return Estimate(0.0, 0.0, "exact" if can_be_listed(fitted) else "monte carlo")
    return _mean_loss(fitted, asker, excess, rng)


def _exact_risk(fitted: FittedModel, asker: Asker) -> float | None:
    """The rule's risk in closed form, or None if there is none."""
    priors = fitted.effective_priors
    rates = exact_rates(fitted, asker, priors > 0)
    if rates is None:
        return None
    return float(priors @ risks_by_class(rates * (priors > 0)[:, None], asker.costs.matrix))


def _mean_loss(fitted: FittedModel, asker: Asker, excess: bool, rng: Any) -> Estimate:
    """The mean conditional risk: over all cells if they can be listed, else over draws."""
    priors, is_bayes_rule = fitted.effective_priors, asker.is_bayes_rule
    # What even a rule that knew the class would pay is known exactly, and would only add noise.
    unavoidable, avoidable = _split_costs(asker.costs)
    base = 0.0 if excess else float(priors @ unavoidable)

    def losses(codes: list[Array], n_probed: int) -> Floats:
        """The conditional risk of the rule in each cell."""
        rows = cells.corner_rows(asker.axes, fitted.schema, codes, set())
        risks = run(fitted.rule_under(avoidable), rows, prediction.RISKS)
        least: Floats = risks.min(axis=1)
        if is_bayes_rule:
            return least
        own = risks[np.arange(len(risks)), asker.actions(codes, n_probed)]
        return np.asarray(own - least if excess else own)

    if can_be_listed(fitted):
        parts = possible_cells(fitted, priors)
        return Estimate(base + float(sum(p @ priors @ losses(codes, len(p)) for codes, p in parts)))
    drawn = _monte_carlo(fitted, asker, losses, np.random.default_rng(rng))
    error = drawn.standard_error
    if np.isfinite(drawn.mean) and not (drawn.is_thorough and is_bayes_rule):
        # Allow for one more draw, with the worst loss. Another rule may go wrong anywhere.
        worst = np.where(np.isfinite(avoidable.matrix), avoidable.matrix, 0)[priors > 0].max()
        error = float(np.hypot(error, worst / DRAWS))
    return Estimate(base + drawn.mean, error, "monte carlo")


class DrawnLoss(NamedTuple):
    """A Monte Carlo mean. It `is_thorough` if the draws sought out the classes' borders."""

    mean: float
    standard_error: float = 0.0
    is_thorough: bool = False


def _split_costs(costs: CostTable) -> tuple[Floats, CostTable]:
    """Each class's least cost, and the table of what each action costs beyond that."""
    least = costs.matrix.min(axis=1)
    least = np.where(np.isfinite(least), least, 0)
    if not least.any():
        return least, costs
    return least, CostTable(costs.classes, costs.actions, costs.matrix - least[:, None])


def _monte_carlo(
    fitted: FittedModel,
    asker: Asker,
    losses: Callable[[list[Array], int], Floats],
    rng: np.random.Generator,
) -> DrawnLoss:
    """The mean of `losses` over draws from the model, or from its borders if few draws count."""
    batches = list(_batches(asker))
    drawn = np.concatenate([losses(draw_rows(fitted, n, rng)[0], probed) for n, probed in batches])
    if not np.isfinite(drawn).all():
        return DrawnLoss(float(drawn.mean()))
    bridges = _bridges_of(fitted) if _effective_number(drawn) < FEW_DRAWS else None
    if bridges is not None:
        parts = []
        for n, _ in batches:
            rows, by_class = bridges.draw(n, rng)
            weights = by_class @ fitted.effective_priors
            parts.append(weights * np.where(weights > 0, losses(list(rows.T), 0), 0))
        drawn = np.concatenate(parts)
    unit = float(drawn.max())  # the squares of tiny losses would underflow
    if not 0 < unit < np.inf:
        return DrawnLoss(unit)
    error = unit * float((drawn / unit).std(ddof=1) / np.sqrt(DRAWS))
    is_thorough = bridges is not None and _effective_number(drawn) >= FEW_DRAWS / 10
    return DrawnLoss(float(drawn.mean()), error, is_thorough)


def _effective_number(losses: Floats) -> float:
    """How many draws carry their sum."""
    if not (unit := losses.max()) > 0:
        return 0.0
    return float((losses / unit).sum() ** 2 / ((losses / unit) ** 2).sum())


def _bridges_of(fitted: FittedModel) -> Bridges | None:
    gaussians = fitted.likelihood.gaussians
    if gaussians is None or not fitted.class_weights.all() or "empty" in fitted.schema.contents:
        return None
    return Bridges.between(gaussians())


def estimate_rates(fitted: FittedModel, rule: Any, rng: Any, purpose: str) -> Floats:
    """P(action | class), with NaN for a class that has no rows yet."""
    asker, has_rows = Asker(rule, fitted, fitted.fixed_costs(purpose)), fitted.class_weights > 0
    if (rates := exact_rates(fitted, asker, has_rows)) is None:
        if can_be_listed(fitted):
            rates = np.zeros((len(has_rows), len(asker.costs.actions)))
            for codes, likelihoods in possible_cells(fitted, has_rows):
                np.add.at(rates.T, asker.actions(codes, len(likelihoods)), likelihoods)
        else:
            rates = _drawn_rates(fitted, asker, np.random.default_rng(rng))
    return np.where(has_rows[:, None], rates, np.nan)


def _drawn_rates(fitted: FittedModel, asker: Asker, rng: np.random.Generator) -> Floats:
    """Estimate P(action | class) by draws from each class.

    A rate that few of them show is taken from the bridges instead.
    """
    n_actions, draw = len(asker.costs.actions), fitted.likelihood.draw
    assert draw is not None
    rates = np.zeros((len(fitted.classes), n_actions))
    for k in np.flatnonzero(fitted.class_weights):
        for n, n_probed in _batches(asker):
            taken = asker.actions(draw(np.full(n, k), rng), n_probed)
            rates[k] += np.bincount(taken, minlength=n_actions) / DRAWS
    is_rare = rates < FEW_DRAWS / 10 / DRAWS
    if not is_rare.any() or (bridges := _bridges_of(fitted)) is None:
        return rates
    rare = np.zeros_like(rates)
    for n, _ in _batches(asker):
        rows, weights = bridges.draw(n, rng)
        np.add.at(rare.T, asker.actions(list(rows.T)), weights / DRAWS)
    rates = np.where(is_rare, rare, rates)
    return np.asarray(rates / rates.sum(axis=1, keepdims=True))


def risks_by_class(rates: Floats, matrix: Floats) -> Floats:
    """An action that is never taken costs nothing, even if it is forbidden."""
    return np.asarray((rates * np.where(rates > 0, matrix, 0)).sum(axis=1))


def _batches(asker: Asker) -> Iterator[tuple[int, int]]:
    """Split the draws into batches: the size of each, and its rows to probe column by column."""
    step = min(DRAWS, 2**22 // (len(asker.axes) + len(asker.costs.actions)) + 1)
    for done in range(0, DRAWS, step):
        yield min(step, DRAWS - done), 0 if done else CORNER_ROWS


def can_be_listed(fitted: FittedModel) -> bool:
    """Whether the model is a table with few enough cells to sum over."""
    axes = fitted.likelihood.axes
    is_small = fitted.likelihood.joint_size or cells.n_cells(axes) <= MOST_CELLS or len(axes) == 1
    return bool(is_small) and all(axis.has_cells for axis in axes)


def possible_cells(fitted: FittedModel, counted: Array) -> Iterator[tuple[list[Array], Floats]]:
    """The codes of the cells that can occur in a class that is `counted`, and P(x|y) for each."""
    for codes in cells.all_cells(fitted.likelihood.axes):
        rows = cells.corner_rows(fitted.likelihood.axes, fitted.schema, codes, set())
        likelihoods = fitted.densities(rows)
        if (can_occur := likelihoods @ counted > 0).any():
            yield [column[can_occur] for column in codes], likelihoods[can_occur]
