"""What calibration would save a policy, which must keep its limits afterwards too."""

from collections.abc import Sequence

import numpy as np

from .._costs.table import CostTable
from .._decision.proba import Proba
from .._inputs.messages import collecting
from .._inputs.table import Table
from .._kernels.types import Array, Floats
from .._limits.caps import Cap, in_row_units, with_caps
from .._limits.counting import Population, caps_of, check_has_shares
from .._limits.limit import AnyLimit, can_bind
from .._limits.pricing import find_prices
from .._limits.search import PriceSearch
from .recalibration import recalibrate, saving
from .rows import JudgedRows


def limited_regret(
    limits: Sequence[AnyLimit],
    costs: CostTable,
    population: Population,
    labelled: JudgedRows,
    positions: Array,
) -> float | None:
    """The fall in cost, with prices set on these rows both before and after calibrating.

    At the old prices, calibration would seem to save what is only gained by breaking a limit.

    Args:
        limits: Those of the policy.
        costs: For all rows of `population`, and infinite where a limit forbids the action.
        population: All rows of `X`, with a weight only for those of `labelled`.
        labelled, positions: The rows that have a label and a weight, and where they are in `X`.

    Returns:
        None if no prices keep the limits.
    """
    pieces, shares = recalibrate(population.proba[positions], labelled), labelled.shares()
    calibrated = population.proba.copy()
    for k, column in enumerate(pieces.proba.T):
        sums = np.bincount(pieces.rows, pieces.shares * column, len(positions))
        calibrated[positions, k] = sums / np.bincount(pieces.rows, pieces.shares, len(positions))
    try:
        with collecting([]):  # the notes of a search are about prices that nobody will use
            caps = _caps(limits, costs, population)
            choices = [
                _priced_choices(caps, costs, proba, population.weights)
                for proba in (population.proba, calibrated)
            ]
    except ValueError:
        return None
    before, after = (
        labelled.costs.mean_paid(labelled.truth, each[positions], shares) for each in choices
    )
    return saving(before, after)


def _caps(limits: Sequence[AnyLimit], costs: CostTable, population: Population) -> list[Cap]:
    caps = []
    for limit in filter(can_bind, limits):
        own = caps_of(limit, costs, population)[0]
        check_has_shares(own)
        if any(cap.total for cap in own):
            caps += in_row_units(with_caps(own, None))[0]
    return caps


def _priced_choices(
    caps: list[Cap], costs: CostTable, proba: Floats, weights: Array | None
) -> Array:
    risks = Proba(Table(proba), costs).risks()

    def choose(search: PriceSearch | None) -> Array:
        return risks.argmin(axis=1) if search is None else search.choices()

    return choose(find_prices(caps, proba, lambda: risks, choose, False, weights))
