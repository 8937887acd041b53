"""A whole rule as a program's operations, in the steps of the kernels' pipeline."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable, per_row_error
from .._decision.rounding import (
    DECIMALS,
    HALF_PRECISION_ERROR,
    SIGNIFICANT_DIGITS,
    allowed_rounding,
)
from .._kernels.baseline import LARGEST_COST, LEAST_CALIBRATED, OVERSHOOT, SUM_TOLERANCE, Fault
from .._kernels.types import Floats
from .._rules.decider import rule_of
from .._rules.formula_source import FormulaSource
from .._rules.rule import Rule
from .._rules.score_source import ScoreSource
from .._rules.sources import ColumnSource
from .._steps import Calibration, Charge, Isotonic, Logistic, Product
from .derived import Derived, derived_columns
from .program import Block, Program
from .terms import finite, forest_shares, gaps_to_best, posteriors, score_gaps


def exportable_rule(model: Any) -> Rule:
    """The rule of a model, a wrapper or a policy, which must be all plain data."""
    rule = rule_of(model, "export")
    rule.source.check_is_plain("exported")
    if rule.costs.has_arrays:
        raise per_row_error("export", "or write it with minrisk.col")
    return rule


class Posterior(NamedTuple):
    """The probabilities, and the gaps between scores if these rank the classes in the same way."""

    proba: Block
    gaps: Block | None = None


def translate(rule: Rule, program: Program) -> tuple[Block, Block]:
    """The position of the action, and the probabilities."""
    posterior = posterior_of(rule, program)
    return choice_of(rule, program, posterior), posterior.proba


def posterior_of(rule: Rule, program: Program) -> Posterior:
    """Write the steps from a row to its final probabilities."""
    if isinstance(rule.source, FormulaSource) and rule.source.log_priors is None:
        posterior = Posterior(forest_shares(program, rule.source))
    elif isinstance(rule.source, FormulaSource):
        gaps = score_gaps(program, rule.source)
        posterior = Posterior(posteriors(gaps, rule.costs.forbids), gaps)
    elif isinstance(rule.source, ScoreSource):
        gaps = gaps_to_best(program, _logits(rule.source, program), has_squares=False)
        posterior = Posterior(posteriors(gaps, rule.costs.forbids), gaps)
    else:
        assert isinstance(rule.source, ColumnSource)
        posterior = Posterior(_given(rule.source, program))
    if rule.calibration is None and rule.shift is None:
        return posterior
    return Posterior(_adjusted(program, posterior.proba, rule.calibration, rule.shift))


def choice_of(rule: Rule, program: Program, posterior: Posterior) -> Block:
    """Write the steps from the probabilities to the position of the first action of least risk."""
    if posterior.gaps is not None and rule.costs.constants is None and not rule.charges:
        is_worse = posterior.gaps < 0  # under 0-1 cost, the scores alone decide
    else:
        risks = _risks(rule, program, posterior.proba)
        least = risks.min()
        program.require(least < np.inf, Fault.NO_ACTION)
        is_worse = least < risks
    return is_worse.choose(is_worse.width, np.arange(is_worse.width, dtype=float)).min()


def _given(source: ColumnSource, program: Program) -> Block:
    """Read the columns of probabilities, and repair their rounding as `predict` does."""
    given = program.numbers(source.given_places)
    high = 1.0 if given.width == 1 else 1 + SUM_TOLERANCE
    program.require_within(given, -OVERSHOOT, max(high, 1 + OVERSHOOT))
    proba = given.clip(0, high)
    if source.remainder is not None:
        parts = [proba[k] for k in range(proba.width)]
        parts.insert(source.remainder, (1 - proba.sum()).at_least(0))
        proba = program.join(parts)
    if given.width == 1:
        return proba
    total = proba.sum()
    error = abs(total - 1)
    is_near_one = error < np.nextafter(SUM_TOLERANCE, 1)
    program.require_either(is_near_one, lambda: error < _rounding_error(program, proba))
    return proba / (error > SUM_TOLERANCE).choose(total, 1)


def _logits(source: ScoreSource, program: Program) -> Block:
    """Read the columns of scores, and give each class's logit, which is below +inf."""
    scores = program.numbers(source.given_places)
    program.require(scores.is_missing().choose(1, 0) < 1)
    logits = (scores - source.units.centres) * source.units.scale
    if logits.width == 1:
        parts, rest = [-(-logits).at_least(0)], -logits.at_least(0)
    else:
        program.require(logits < np.inf)
        parts = [logits[j] for j in range(logits.width)]
        rest = parts[0].clip(0, 0)  # a 0 for each row
    if source.remainder is not None:
        parts.insert(source.remainder, rest)
    return program.join(parts)


def _rounding_error(program: Program, proba: Block) -> Block:
    """A bound on the error of each row's sum, given the digits that its numbers show."""
    minus_log = -proba.at_least(1e-290).log()

    def last_digit(base: int, n_digits: int) -> Block:
        first_place = _nearest_whole(minus_log / math.log(base) + 0.5)
        return ((1 - n_digits - first_place) * math.log(base)).exp()

    def if_multiples(step: Block | float, error: float) -> Block:
        steps = proba / step
        is_whole = abs(steps - _nearest_whole(steps)) < steps * OVERSHOOT + 1e-300
        return program.reduce("and", is_whole).choose(np.nextafter(error, 1), 0)

    errors = [
        *(if_multiples(10.0**-d, allowed_rounding(proba.width, d)) for d in DECIMALS),
        if_multiples(last_digit(10, SIGNIFICANT_DIGITS), 5 / 10**SIGNIFICANT_DIGITS),
        if_multiples(last_digit(2, 11), HALF_PRECISION_ERROR),  # float16 has 11 bits
    ]
    return program.combine("max", errors)


def _nearest_whole(values: Block) -> Block:
    """Round values from 0 to 2⁵². Beyond that a double has no fraction, so the sum rounds."""
    return values + 2.0**52 - 2.0**52


def _adjusted(
    program: Program, proba: Block, calibration: Calibration | None, shift: Floats | None
) -> Block:
    if isinstance(calibration, Logistic):
        slopes, intercepts, floor = calibration
        scores = proba.at_least(np.maximum(floor, 1e-300)).log() * slopes + intercepts
        proba = (scores - scores.max()).exp().at_least(1e-200)
    elif isinstance(calibration, Isotonic):
        second = _interpolated(program, proba[1], *calibration)
        proba = program.join([1 - second, second])
    if shift is not None:
        proba = proba * (shift / shift.max())
    total = proba.sum()
    program.require(total > 0, Fault.IMPOSSIBLE)
    if calibration is None:
        return proba / total
    floors = np.where(True if shift is None else shift > 0, LEAST_CALIBRATED, 0.0)
    return (proba / total).clip(floors, 1 - LEAST_CALIBRATED)


def _interpolated(program: Program, value: Block, x: Floats, y: Floats) -> Block:
    segments = np.column_stack([x[:-1], np.diff(x), y[:-1], np.diff(y)])
    value = value.clip(x[0], x[-1])
    segment = program.gather(np.vstack([segments, segments[:1]]), [program.search(value, x[1:-1])])
    return segment[2] + (value - segment[0]) / segment[1] * segment[3]


def _risks(rule: Rule, program: Program, proba: Block) -> Block:
    risks = _fixed_risks(rule.costs, program, proba)
    if not rule.charges:
        return risks
    by_action = [[risks[a]] for a in range(risks.width)]
    derived = derived_columns(rule, program)
    for charge in rule.charges:
        if charge.may_forbid:
            assert charge.true_class is not None
            cell = _factor(rule, program, charge.products[0].columns[0], derived)
            by_action[charge.action].append(_weighed_cell(program, proba[charge.true_class], cell))
            continue
        amount = _amount(rule, program, charge, derived)
        weighed = amount if charge.true_class is None else proba[charge.true_class] * amount
        by_action[charge.action].append(weighed)
    return program.join([program.combine("add", parts) for parts in by_action])


def _weighed_cell(program: Program, p: Block, cell: Block) -> Block:
    """A cell that may be infinite, which counts only where its class is possible."""
    is_finite = cell < np.inf
    amount = is_finite.choose(cell, 0)
    program.require_within(amount, -LARGEST_COST, LARGEST_COST)
    return is_finite.choose(p * amount, (p > 0).choose(np.inf, 0))


def _factor(rule: Rule, program: Program, j: int, derived: dict[int, Derived]) -> Block:
    """Column j of the charges. A row in which it has no value is refused."""
    if j not in derived:
        return finite(program, [rule.inputs.place_of(rule.charge_keys[j])])
    if derived[j].needs:
        program.require(program.combine("and", derived[j].needs))
    return derived[j].value


def _amount(rule: Rule, program: Program, charge: Charge, derived: dict[int, Derived]) -> Block:
    """The sum of a charge's products, times its price if it has one."""
    products = []
    for coefficient, columns in charge.products or [Product(0.0, ())]:
        factors = [_factor(rule, program, j, derived) for j in columns]
        products.append(program.combine("mul", [program.constant(coefficient), *factors]))
    total = program.combine("add", products)
    program.require_within(total, -LARGEST_COST if charge.prices is None else 0, LARGEST_COST)
    if charge.prices is None:
        return total
    highest = np.nanmax(charge.prices)
    if charge.groups is None:
        return total * program.constant(highest)
    key = rule.charge_keys[charge.groups.column]
    place, reader = rule.inputs.place_of(key), rule.group_readers[key]
    if reader.positions is None:
        finite(program, [place], may_be_missing=True)
    prices = np.where(np.isnan(charge.prices), highest, charge.prices)
    return total * program.gather(prices[:, None], [program.match(place, reader.points)])


def _fixed_risks(costs: CostTable, program: Program, proba: Block) -> Block:
    """Weigh the costs class by class. A matrix product may round equal actions differently."""
    parts = [proba.sum() - proba] if costs.constants is None or costs.after_zero_one else []
    if costs.constants is not None:
        shares = []
        for k, cells in enumerate(costs.constants):
            p, is_forbidden = proba[k], np.isinf(cells)
            shares.append(p * np.where(is_forbidden, 0, cells))
            if is_forbidden.any():
                shares.append((p > 0).choose(np.where(is_forbidden, np.inf, 0), 0))
        parts.append(program.combine("add", shares))
    return program.join(parts)
