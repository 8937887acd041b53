"""From caps to prices that are known to keep them: for `shadow_prices` and for policies."""

from collections.abc import Callable
from contextlib import suppress
from itertools import chain

from .._inputs.messages import warn
from .._kernels.types import Array, Floats
from .caps import Cap, Kind, LimitsError, all_hold, describe, spans_of, usage_of
from .feasibility import fewest_in_conflict, refuse_conflict, refuse_impossible
from .parities import coarse_group_notes, rounding_notes
from .search import PriceSearch

SIGNED_SLACK = 0.02  # of the rows: what settling signed prices may leave unused in any fit
MOST_LIMITS_TO_NARROW = 8  # each takes another search


def find_prices(
    limits: list[Cap],
    proba: Floats,
    get_risks: Callable[[], Floats],
    choose: Callable[[PriceSearch | None], Array],
    has_fixed_cost: bool,
    row_weights: Floats | None = None,
) -> PriceSearch | None:
    """The search, stopped at such prices, or None if none are needed.

    `choose` gives the actions under a search's prices, by the very arithmetic that will decide.
    """
    if all_hold(limits, usage := usage_of(limits, choose(None))):
        warn(notes_on_rounding(limits, usage))
        return None
    risks = get_risks()
    refuse_impossible(limits, risks, proba, has_fixed_cost)
    search = PriceSearch(risks, proba, limits, row_weights)
    for _ in search.attempts():
        if all_hold(limits, usage := usage_of(limits, choose(search))):
            notes = _slack_notes(search, usage) + _parity_notes(search)
            warn(notes + notes_on_rounding(limits, usage))
            return search
    if search.is_signed or any(len(limit.actions) > 1 for limit in limits):
        refuse_conflict(limits, risks)
    raise _no_prices_error(search, risks)


def _no_prices_error(search: PriceSearch, risks: Floats) -> LimitsError:
    """It names the fewest limits for which the search still fails."""

    def has_prices(caps: list[Cap]) -> bool:
        part = PriceSearch(risks, search.proba, caps, search.row_weights)
        with suppress(LimitsError):
            tries = chain([None], part.attempts())  # the first is without prices
            return any(all_hold(caps, usage_of(caps, part.choices())) for _ in tries)
        return False

    needed = search.limits
    if len(search.firsts) <= MOST_LIMITS_TO_NARROW:
        needed = fewest_in_conflict(needed, has_prices)
        if len(spans_of(needed)) > 1:
            return LimitsError(
                f"{describe(needed)} conflict: no prices were found that keep them together, but "
                "without any one of them the rest can be kept. Loosen one of these limits, or add "
                "an action that has none"
            )
    return LimitsError(
        f"no prices were found that keep {describe(needed)}, though some may exist. Rows that tie "
        "cannot be split. Loosen a limit or its confidence, or add an action that has none"
    )


def notes_on_rounding(limits: list[Cap], usage: Floats) -> list[str]:
    spans = [span for span in spans_of(limits) if limits[span.start].kind is Kind.PARITY]
    return [note for span in spans for note in rounding_notes(limits[span], usage[span])]


def _slack_notes(search: PriceSearch, usage: Floats) -> list[str]:
    notes = []
    for j, (limit, used) in enumerate(zip(search.limits, usage, strict=True)):
        slack = limit.cap - used
        if limit.kind is not Kind.SHARE or not search.prices[j] or slack < max(1, 1e-3 * limit.cap):
            continue
        if search.is_signed and slack < SIGNED_SLACK * limit.total:
            continue
        if search.edge(j).is_tied:
            cause = "rows that tie must get the same action"
        elif search.is_overpriced(j, slack):
            cause = "no lower price was found that keeps the other limits"
        else:
            continue
        in_rows = f" of {slack:,.0f} of {limit.total:,.0f} rows" if limit.sizes is None else ""
        notes.append(
            f"{limit.title} allows {limit.cap / limit.total:.4g}, but the prices use "
            f"{used / limit.total:.4g}, which leaves a slack{in_rows}: {cause}"
        )
    return notes


def _parity_notes(search: PriceSearch) -> list[str]:
    notes = []
    for first, span in search.spans.items():
        if search.is_parity[first] and search.prices[span].any() and not search.joins_parities:
            notes += coarse_group_notes(search, first)
    return notes
