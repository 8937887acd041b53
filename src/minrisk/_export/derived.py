"""The columns that a rule derives for its expressions, as a program's operations.

Engines disagree on NaN, so it cannot stand for no value here. Each column comes with the conditions
under which it has a value, and holds anything where they fail.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._kernels.baseline import LARGEST_COST
from .._rules.rule import Rule
from .._steps import Operation
from .program import Block, Program

BEYOND_LARGEST = float(np.nextafter(LARGEST_COST, np.inf))


class Derived(NamedTuple):
    value: Block
    needs: tuple[Block, ...] = ()  # it has a value where all of these hold
    may_be_infinite: bool = False


def derived_columns(rule: Rule, program: Program) -> dict[int, Derived]:
    """By the number that the rule's charges have for each."""
    columns: dict[int, Derived] = {}
    operations = dict(enumerate(rule.operations, len(rule.charge_keys)))
    links = _inner_links(rule, operations)
    conditions: dict[int, list[int]] = {}  # that each "and" or "or" joins
    for j, operation in operations.items():
        if operation.name in ("and", "or"):
            parts = (conditions[k] if k in links else [k] for k in operation.operands)
            conditions[j] = list(dict.fromkeys(k for part in parts for k in part))
            if j not in links:
                columns[j] = _joined(program, operation.name, [columns[k] for k in conditions[j]])
        elif operation.name == "constant":
            assert operation.values is not None
            is_infinite = bool(np.isinf(operation.values[0]))
            columns[j] = Derived(program.constant(operation.values), (), is_infinite)
        elif operation.name == "read":
            x = program.numbers([rule.inputs.place_of(rule.charge_keys[operation.operands[0]])])
            is_number = abs(x) < BEYOND_LARGEST
            columns[j] = Derived(is_number.choose(x, 0), (is_number,))
        elif operation.name == "lookup":
            columns[j] = _looked_up(rule, program, operation)
        else:
            operands = [columns[operand] for operand in operation.operands]
            columns[j] = _computed(program, operation.name, operands)
    return columns


def _inner_links(rule: Rule, operations: dict[int, Operation]) -> set[int]:
    """The columns that only operations of their own kind read, as `a | b` in `a | b | c`.

    Such a chain is written as one operation, since Spark cannot nest a subquery for each link.
    """
    needed = {j for charge in rule.charges for part in charge.products for j in part.columns}
    for operation in operations.values():
        operands = () if operation.name in ("read", "lookup") else operation.operands
        needed.update(j for j in operands if operations[j].name != operation.name)
    return {j for j in operations.keys() - needed if operations[j].name in ("and", "or")}


def _joined(program: Program, name: str, parts: list[Derived]) -> Derived:
    """All or any of some conditions. One that settles the matter lets the others have no value."""
    value = program.combine("min" if name == "and" else "max", [part.value for part in parts])
    needs = tuple(dict.fromkeys(need for part in parts for need in part.needs))
    if not needs:
        return Derived(value)
    by_one = [
        _all(program, [part.value < 0.5 if name == "and" else part.value > 0.5, *part.needs])
        for part in parts
    ]
    return Derived(value, (program.combine("or", [*by_one, _all(program, needs)]),))


def _looked_up(rule: Rule, program: Program, operation: Operation) -> Derived:
    values, coding = operation.values, operation.coding
    assert values is not None and coding is not None
    key = rule.charge_keys[coding.column]
    place, reader = rule.inputs.place_of(key), rule.code_readers.get(key)
    has_value = ~np.isnan(values)
    table = np.column_stack([np.where(has_value, values, 0), has_value])
    needs: tuple[Block, ...] = ()
    if reader is not None:
        found = program.gather(table, [program.match(place, reader.points, True)])
    else:
        x = program.numbers([place])
        needs = (x.is_missing() | (abs(x) < np.inf),)
        if len(coding.points):
            found = program.gather(table, [program.match(place, coding.points, True)])
        else:
            found = x.is_missing().choose(table[0], table[1])
    return Derived(found[0], (*needs, found[1] > 0), bool(np.isinf(values).any()))


def _computed(program: Program, name: str, operands: list[Derived]) -> Derived:
    if name == "where":
        return _chosen(program, *operands)
    a, b = operands
    x, y, needs = a.value, b.value, tuple(dict.fromkeys(a.needs + b.needs))
    may_be_infinite = a.may_be_infinite or b.may_be_infinite
    match name:
        case "less":
            return Derived((x < y).choose(1, 0), needs)
        case "less_equal":
            return Derived((y < x).choose(0, 1), needs)
        case "max" | "min":
            value = program.apply("max" if name == "max" else "min", x, y)
        case "add" | "sub":
            value = x + y if name == "add" else x - y
            if a.may_be_infinite and b.may_be_infinite:
                needs += ((value < np.inf) | (-value < np.inf),)
        case "mul":
            value = x * y
            needs += (_is_in_range(value, [a, b]),)
        case _:
            is_divisor = abs(y) > 0
            value = program.quotient(x, is_divisor.choose(y, 1))
            needs += (is_divisor, _is_in_range(value, [a]))
            may_be_infinite = a.may_be_infinite
    return Derived(value, needs, may_be_infinite)


def _chosen(program: Program, condition: Derived, if_true: Derived, otherwise: Derived) -> Derived:
    holds, needs = condition.value > 0.5, condition.needs
    if if_true.needs or otherwise.needs:
        first = _all(program, [holds, *if_true.needs])
        needs += (first | _all(program, [condition.value < 0.5, *otherwise.needs]),)
    may_be_infinite = if_true.may_be_infinite or otherwise.may_be_infinite
    return Derived(holds.choose(if_true.value, otherwise.value), needs, may_be_infinite)


def _is_in_range(result: Block, operands: list[Derived]) -> Block:
    """Whether the result is infinite if one of these operands is, and else at most 1e300."""
    size = abs(result)
    sizes = [abs(operand.value) for operand in operands if operand.may_be_infinite]
    if not sizes:
        return size < BEYOND_LARGEST
    is_finite = result.program.combine("max", sizes) < np.inf
    return is_finite.choose(size, -size) < is_finite.choose(BEYOND_LARGEST, -LARGEST_COST)


def _all(program: Program, conditions: Sequence[Block]) -> Block:
    return program.combine("and", conditions)
