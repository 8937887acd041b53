"""A whole rule as a target's operations, in the steps of the kernels' pipeline."""

import math
from typing import Any

import numpy as np

from .._costs.table import CostTable, per_row_error
from .._decision.rounding import (
    DECIMALS,
    HALF_PRECISION_ERROR,
    SIGNIFICANT_DIGITS,
    allowed_rounding,
)
from .._kernels.baseline import LARGEST_COST, LEAST_CALIBRATED, OVERSHOOT, SUM_TOLERANCE
from .._kernels.types import Floats
from .._rules.decider import rule_of
from .._rules.formula_source import FormulaSource
from .._rules.rule import Rule
from .._rules.sources import ColumnSource
from .._steps import Calibration, Charge, Isotonic, Logistic, Product
from .target import Block, Target
from .terms import finite, posteriors


def exportable_rule(model: Any) -> Rule:
    """The rule of a model, a wrapper or a policy, which must be all plain data."""
    rule = rule_of(model, "export")
    rule.source.check_is_plain("exported")
    if rule.costs.has_arrays:
        raise per_row_error("export", "or write it with minrisk.col")
    return rule


def translate(rule: Rule, target: Target) -> tuple[Block, Block, Block]:
    """The position of the action, the probabilities, and whether `predict` accepts the row."""
    if isinstance(rule.source, FormulaSource):
        proba = posteriors(target, rule.source, rule.costs.forbids)
    else:
        assert isinstance(rule.source, ColumnSource)
        proba = _given(rule.source, target)
    if rule.calibration is not None or rule.shift is not None:
        proba = _adjusted(target, proba, rule.calibration, rule.shift)
    risks = _risks(rule, target, proba)
    least = risks.min()
    target.require(least < np.inf)
    choice = (least < risks).choose(risks.width, np.arange(risks.width, dtype=float)).min()
    return choice, proba, target.is_accepted()


def _given(source: ColumnSource, target: Target) -> Block:
    """Probabilities that only rounding spoiled are put right, as `predict` does."""
    given = target.numbers(source.given_places)
    high = 1.0 if given.width == 1 else 1 + SUM_TOLERANCE
    target.require_within(given, -OVERSHOOT, max(high, 1 + OVERSHOOT))
    proba = given.clip(0, high)
    if source.remainder is not None:
        parts = [proba[k] for k in range(proba.width)]
        parts.insert(source.remainder, (1 - proba.sum()).at_least(0))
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


def _adjusted(
    target: Target, proba: Block, calibration: Calibration | None, shift: Floats | None
) -> Block:
    if isinstance(calibration, Logistic):
        slopes, intercepts, floor = calibration
        scores = proba.at_least(np.maximum(floor, 1e-300)).log() * slopes + intercepts
        proba = (scores - scores.max()).exp().at_least(1e-200)
    elif isinstance(calibration, Isotonic):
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


def _risks(rule: Rule, target: Target, proba: Block) -> Block:
    risks = _fixed_risks(rule.costs, target, proba)
    if not rule.charges:
        return risks
    by_action = [[risks[a]] for a in range(risks.width)]
    for charge in rule.charges:
        amount = _amount(rule, target, charge)
        weighed = amount if charge.true_class is None else proba[charge.true_class] * amount
        by_action[charge.action].append(weighed)
    return target.join([target.combine("add", parts) for parts in by_action])


def _amount(rule: Rule, target: Target, charge: Charge) -> Block:
    """The sum of a charge's products, times its price if it has one."""
    products = []
    for coefficient, columns in charge.products or [Product(0.0, ())]:
        places = [rule.inputs.place_of(rule.charge_keys[j]) for j in columns]
        factors = [finite(target, [place]) for place in places]
        products.append(target.combine("mul", [target.constant(coefficient), *factors]))
    total = target.combine("add", products)
    target.require_within(total, -LARGEST_COST if charge.prices is None else 0, LARGEST_COST)
    if charge.prices is None:
        return total
    highest = np.nanmax(charge.prices)
    if charge.groups is None:
        return total * target.constant(highest)
    key = rule.charge_keys[charge.groups.column]
    place, reader = rule.inputs.place_of(key), rule.group_readers[key]
    if reader.positions is None:
        finite(target, [place], may_be_missing=True)
    prices = np.where(np.isnan(charge.prices), highest, charge.prices)
    return total * target.gather(prices[:, None], [target.match(place, reader.points)])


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
