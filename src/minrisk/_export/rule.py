"""The whole of `predict` as a target's operations: the twin of the kernel `Rule`."""

import math
from typing import Any

import numpy as np

from .._costs.expressions import Expression, products_in
from .._costs.table import CostTable
from .._decision.rounding import (
    DECIMALS,
    HALF_PRECISION_ERROR,
    OVERSHOOT,
    SIGNIFICANT_DIGITS,
    allowed_rounding,
)
from .._kernels.baseline import LARGEST_COST, SUM_TOLERANCE
from .._kernels.types import Floats
from .needed_edges import simplified
from .plan import Plan
from .target import Block, Target
from .terms import finite, posteriors

LEAST_CALIBRATED = 1e-15


def translate(plan: Plan, target: Target) -> tuple[Block, Block, Block]:
    """The position of the action, the probabilities, and whether `predict` accepts the row."""
    if plan.model is None:
        proba = _given(plan, target)
    else:
        proba = posteriors(target, simplified(plan.model), plan.costs.forbids)
    if plan.calibration is not None or plan.shift is not None:
        proba = _mended(target, proba, plan.calibration, plan.shift)
    risks = _risks(plan, target, proba)
    least = risks.min()
    target.require(least < np.inf)
    choice = (least < risks).choose(risks.width, np.arange(risks.width, dtype=float)).min()
    return choice, proba, target.is_accepted()


def _given(plan: Plan, target: Target) -> Block:
    """Probabilities that only rounding spoiled are put right, as `predict` does."""
    given = target.numbers([place for place in plan.given if place is not None])
    high = 1.0 if given.width == 1 else 1 + SUM_TOLERANCE
    target.require_within(given, -OVERSHOOT, max(high, 1 + OVERSHOOT))
    proba = given.clip(0, high)
    if None in plan.given:
        parts = [proba[k] for k in range(proba.width)]
        parts.insert(plan.given.index(None), (1 - proba.sum()).at_least(0))
        proba = target.join(parts)
    if given.width == 1:
        return proba
    total = proba.sum()
    error = abs(total - 1)
    target.require(error < _rounding_error(target, proba))
    return proba / (error > SUM_TOLERANCE).choose(total, 1)


def _rounding_error(target: Target, proba: Block) -> Block:
    """A bound on the error of each row's sum, given the digits that its numbers show."""
    minus_log = -proba.at_least(1e-290).log()

    def last_digit(base: int, n_digits: int) -> Block:
        first_place = _nearest_whole(minus_log / math.log(base) + 0.5)
        return ((1 - n_digits - first_place) * math.log(base)).exp()

    def if_multiples(step: Block | float, error: float) -> Block:
        steps = proba / step
        is_whole = abs(steps - _nearest_whole(steps)) < steps * OVERSHOOT + 1e-300
        return target.reduce("and", is_whole).choose(np.nextafter(error, 1), 0)

    errors = [
        target.constant(np.nextafter(SUM_TOLERANCE, 1)),
        *(if_multiples(10.0**-d, allowed_rounding(proba.width, d)) for d in DECIMALS),
        if_multiples(last_digit(10, SIGNIFICANT_DIGITS), 5 / 10**SIGNIFICANT_DIGITS),
        if_multiples(last_digit(2, 11), HALF_PRECISION_ERROR),  # float16 has 11 bits
    ]
    return target.combine("max", errors)


def _nearest_whole(values: Block) -> Block:
    """For values from 0 to 2⁵²: beyond that a double has no fraction, so the sum rounds."""
    return values + 2.0**52 - 2.0**52


def _mended(
    target: Target, proba: Block, calibration: tuple[Any, ...] | None, shift: Floats | None
) -> Block:
    if calibration is not None and len(calibration) == 3:
        slopes, intercepts, floor = calibration
        scores = proba.at_least(np.maximum(floor, 1e-300)).log() * slopes + intercepts
        proba = (scores - scores.max()).exp().at_least(1e-200)
    elif calibration is not None:
        second = _interpolated(target, proba[1], *calibration)
        proba = target.join([1 - second, second])
    if shift is not None:
        proba = proba * (shift / shift.max())
    total = proba.sum()
    target.require(-total < 0)
    if calibration is None:
        return proba / total
    floors = np.where(True if shift is None else shift > 0, LEAST_CALIBRATED, 0.0)
    return (proba / total).clip(floors, 1 - LEAST_CALIBRATED)


def _interpolated(target: Target, value: Block, x: Floats, y: Floats) -> Block:
    segments = np.column_stack([x[:-1], np.diff(x), y[:-1], np.diff(y)])
    value = value.clip(x[0], x[-1])
    segment = target.gather(np.vstack([segments, segments[:1]]), [target.search(value, x[1:-1])])
    return segment[2] + (value - segment[0]) / segment[1] * segment[3]


def _risks(plan: Plan, target: Target, proba: Block) -> Block:
    risks = _fixed_risks(plan.costs, target, proba)
    if not (plan.costs.vectors or plan.prices):
        return risks
    charges = [[risks[a]] for a in range(risks.width)]
    for k, action, cell in plan.costs.vectors:
        charges[action].append(proba[k] * _evaluated(plan, target, cell, -LARGEST_COST))
    for action, payer, weight, amounts, groups in plan.prices:
        price = target.constant(highest := np.nanmax(amounts))
        if groups is not None:
            if not plan.inputs[groups.column].is_text:
                finite(target, [groups.column], may_be_missing=True)
            code = target.match(groups.column, plan.groups(groups.column))
            price = target.gather(np.where(np.isnan(amounts), highest, amounts)[:, None], [code])
        charge = _evaluated(plan, target, weight, 0) * price
        charges[action].append(charge if payer is None else proba[payer] * charge)
    return target.join([target.combine("add", parts) for parts in charges])


def _fixed_risks(costs: CostTable, target: Target, proba: Block) -> Block:
    """Class by class, since a matrix product may round two equal actions differently."""
    parts = [proba.sum() - proba] if costs.constants is None or costs.after_zero_one else []
    if costs.constants is not None:
        shares = []
        for k, cells in enumerate(costs.constants):
            p, is_forbidden = proba[k], np.isinf(cells)
            shares.append(p * np.where(is_forbidden, 0, cells))
            if is_forbidden.any():
                shares.append((p > 0).choose(np.where(is_forbidden, np.inf, 0), 0))
        parts.append(target.combine("add", shares))
    return target.join(parts)


def _evaluated(plan: Plan, target: Target, expression: Expression, least: float) -> Block:
    products = []
    for coefficient, columns in products_in(expression) or [(0.0, ())]:
        factors = [finite(target, [plan.place_of(key)]) for key in columns]
        products.append(target.combine("mul", [target.constant(coefficient), *factors]))
    total = target.combine("add", products)
    target.require_within(total, least, LARGEST_COST)
    return total
