"""Random expressions, each with a function that computes it on one row in plain Python.

None is no value. The cells lie on a coarse grid, so that many comparisons are ties.
"""

import math
import operator

from minrisk import col, where

SOURCE = {"bad": "p", "good": None}
NUMBERS = [-2.0, -0.5, 0.0, 0.1, 0.3, 1.0, 3.0, 7.0]
VALUES = {"word": ["it's", "b", "é", "new"], "code": [-1, 0, 5, 900]}


def pick(rng, options):
    return options[rng.integers(len(options))]


def random_rows(rng, n_rows):
    def cell(options, odd=(None,)):
        return pick(rng, odd if rng.random() < 0.04 else options)

    return [
        {
            "p": pick(rng, [0.0, 1.0, rng.random(), rng.random(), rng.random()]),
            "x": cell(NUMBERS, [None, math.nan, math.inf]),
            "y": cell(NUMBERS),
            "flag": cell([True, False]),
            **{name: cell(values) for name, values in VALUES.items()},
        }
        for _ in range(n_rows)
    ]


def strict(function, *parts):
    """The function of some values, all of which it needs."""

    def compute(row):
        values = [part(row) for part in parts]
        if None in values or (function is operator.truediv and values[1] == 0):
            return None
        result = function(*values)
        return None if math.isnan(result) else float(result)

    return compute


def random_lookup(rng, is_condition):
    name = pick(rng, list(VALUES))
    keys = VALUES[name][: rng.integers(2, 5)] + [None] * (rng.random() < 0.5)
    if is_condition:
        table, default, expression = dict.fromkeys(keys, 1.0), 0.0, col(name).is_in(keys)
    else:
        table = {key: pick(rng, [*NUMBERS, math.inf]) for key in keys}
        default = pick(rng, [None, 2.0, 2.0, 0.3])
        expression = col(name).map(table, default)
    return expression, lambda row: table.get(row[name], None if row[name] is None else default)


def random_condition(rng, depth):
    kind = pick(rng, ["<", "<", "in", "flag"] + ["&", "|", "~"] * (depth > 0))
    if kind == "in":
        return random_lookup(rng, True)
    if kind == "flag":
        return ~col("flag"), strict(operator.not_, lambda row: row["flag"])
    if kind == "<":
        compare = pick(rng, [operator.lt, operator.le, operator.gt, operator.ge])
        (a, f), (b, g) = random_number(rng, depth - 1), random_operand(rng, depth - 1)
        return compare(a, b), strict(compare, f, g)
    (a, f), (b, g) = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
    if kind == "~":
        return ~a, strict(operator.not_, f)
    settling, both = float(kind == "|"), strict(max, f, g)
    return (
        a | b if kind == "|" else a & b,
        lambda row: settling if settling in (f(row), g(row)) else both(row),
    )


def random_operand(rng, depth):
    if rng.random() < 0.6:
        return random_number(rng, depth)
    number = pick(rng, [x for x in NUMBERS if x])
    return number, lambda row: number


def random_number(rng, depth):
    kinds = ["+", "+", "+", "clip", "where", "where", "if", "-"] if depth > 0 else ["col"] * 2
    kind = pick(rng, [*kinds, "map"])
    if kind == "col":
        name = pick(rng, "xy")
        return col(name), strict(lambda x: x if math.isfinite(x) else math.nan, lambda r: r[name])
    if kind == "map":
        return random_lookup(rng, False)
    if kind == "if":
        return random_condition(rng, depth - 1)
    (a, f), (b, g) = random_number(rng, depth - 1), random_operand(rng, depth - 1)
    if kind == "-":
        return -a, strict(operator.neg, f)
    if kind == "+":
        function = pick(rng, [operator.add, operator.sub, operator.mul, operator.truediv])
        if rng.random() < 0.5:
            return function(b, a), strict(function, g, f)
        return function(a, b), strict(function, f, g)
    if kind == "clip":
        return pick(
            rng,
            [
                (a.clip(b, None), strict(max, f, g)),
                (a.clip(None, b), strict(min, f, g)),
                (a.clip(-1, 3), strict(lambda x: min(max(x, -1), 3), f)),
            ],
        )
    condition, holds = random_condition(rng, depth - 1)
    if rng.random() < 0.3:
        b, g = math.inf, lambda row: math.inf
    return where(condition, b, a), lambda r: None if holds(r) is None else (f, g)[int(holds(r))](r)


def random_cost(rng):
    """A cost whose cells all read columns, and the functions of those cells."""
    cost, cells = {"bad": {}, "good": {}}, {}
    for label in cost:
        for action in "abc":
            condition, holds = random_condition(rng, 0)
            expression, compute = random_number(rng, 3)
            base = rng.random()  # which keeps the actions from tying
            # Many rows pass the expression by, or few would have a value in all six cells.
            cost[label][action] = where(condition, expression, 0) + base
            cells[label, action] = holds, compute, base
    return cost, cells


def risks_by_hand(cells, row):
    """The risk of each action, or None if the row is refused."""
    risks = dict.fromkeys("abc", 0.0)
    for (label, action), (holds, compute, base) in cells.items():
        value = holds(row) and compute(row)
        if value is None or value == -math.inf:
            return None
        p = row["p"] if label == "bad" else 1 - row["p"]
        risks[action] += p * (value + base) if p else 0
    return list(risks.values()) if min(risks.values()) < math.inf else None
