"""Costs on columns, and prices, laid out for the kernel that applies a whole rule."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._costs.expressions import Expression, columns_in, products_in
from .._costs.table import CostTable
from .._formula import Coding
from .._kernels import isa
from .._kernels.baseline import Rule
from .._kernels.types import Floats


class Price(NamedTuple):
    """`amounts` × `weight` × P(`payer`), on one action. With `groups`, an amount for each code."""

    action: int
    payer: int | None
    weight: Expression
    amounts: Floats
    groups: Coding | None = None


def build_rule(
    costs: CostTable,
    place_of: Callable[[Any], int],
    given: list[int] | None = None,
    prices: Sequence[Price] = (),
    calibration: tuple[Any, ...] | None = None,
    shift: Floats | None = None,
) -> tuple[Rule, list[int]]:
    """The kernel, and the places in a row of the columns that it reads. See `Rule` for the rest."""
    cells = [*costs.vectors, *((price.payer, price.action, price.weight) for price in prices)]
    codings = [price.groups for price in prices if price.groups]
    places = list(map(place_of, columns_in(cell for _, _, cell in cells)))
    used = list(dict.fromkeys(places + [coding.column for coding in codings]))

    def products(cell: Expression) -> list[tuple[float, list[int]]]:
        return [(a, [used.index(place_of(c)) for c in columns]) for a, columns in products_in(cell)]

    n_classes, coders = len(costs.classes), iter(range(len(codings)))
    charges: list[Any] = [(a, k, products(cell), None, -1) for k, a, cell in costs.vectors]
    if is_implicit := costs.constants is None and n_classes > 2:  # 1 - p, which keeps ties
        charges += [
            (a, k, [(c, [])], None, -1) for a in range(n_classes) for k, c in ((-1, 1), (a, -1))
        ]
    for action, payer, weight, amounts, groups in prices:
        coder = next(coders) if groups else -1
        charges.append((action, -1 if payer is None else payer, products(weight), amounts, coder))
    constants = np.empty((0, n_classes)) if is_implicit else costs.matrix
    codings = [coding._replace(column=used.index(coding.column)) for coding in codings]
    rule = isa.loops.Rule(
        given or [0] * n_classes, used, constants, charges, codings, calibration, shift
    )
    return rule, used
