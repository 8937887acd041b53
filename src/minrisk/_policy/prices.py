"""Hold a policy to its limits: on the rows of a fit by prices, and on one batch by allocation."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from .._inputs.messages import collecting, one_warning, show, warn
from .._inputs.picking import Picker
from .._inputs.weights import RowWeights
from .._kernels import prediction
from .._kernels.types import Array, Floats
from .._limits.allocation import fill
from .._limits.batch import fill_under_limits
from .._limits.caps import (
    Cap,
    Kind,
    LimitsError,
    all_hold,
    forbids_outright,
    in_row_units,
    spans_of,
    usage_of,
    with_caps,
    with_units,
)
from .._limits.counting import Population, caps_of, check_has_groups, check_has_shares
from .._limits.feasibility import refuse_fixed_group, refuse_lone_row, refuse_trivial
from .._limits.limit import AnyLimit, Limit, can_bind, groups_of, is_ban, place_limit
from .._limits.paths import HIGHEST_PRICE
from .._limits.pricing import find_prices, notes_on_rounding
from .._limits.search import PriceSearch
from .._rules.run import read_source, refused_rows, run
from .._rules.sources import SourceRows
from .batch_groups import caps_without, rows_left_out, with_highest_price
from .fallback import check_has_room
from .fitted import FittedPolicy, LimitPrices


def priced(
    fitted: FittedPolicy,
    rows: Population,
    given: SourceRows,
    confidence: float | None,
    weights: RowWeights,
) -> FittedPolicy:
    """The policy with prices that keep its limits. `given` is what the source read."""
    is_unusable = refused_rows(fitted.unpriced, rows.X, given)
    found = [caps_of(limit, fitted.costs, rows) for limit in fitted.limits]
    for limit, (caps, groups) in zip(fitted.limits, found, strict=True):
        if not is_ban(limit):
            _check_groups(limit, rows, is_unusable)
        _check_countable(limit, caps, rows, confidence)
        check_has_groups(limit, groups)
    unpriced = [
        _before_search(limit, caps, groups, rows.proba)
        for limit, (caps, groups) in zip(fitted.limits, found, strict=True)
    ]
    fitted = replace(fitted, limit_prices=tuple(unpriced))
    if (is_refused := refused_rows(fitted.priced, rows.X, given)).any():
        given = given._replace(refused=is_refused)  # a limit's own columns may refuse rows too
    binding = {i: found[i][0] for i, limit in enumerate(fitted.limits) if can_bind(limit)}
    is_uneven = (weights.importance[weights.repeats > 0] != 1).any()
    if confidence is not None and is_uneven:
        # How precise a weighted share is depends on the weights of the rows that make it up.
        with collecting([]):
            choices = _choices(_searched(fitted, binding, rows, given, None), rows, given)
        each = weights.effective() / np.where(weights.repeats > 0, weights.repeats, 1)
        binding = {i: with_units(caps, each, choices) for i, caps in binding.items()}
    result = _searched(fitted, binding, rows, given, confidence)
    if not all(isinstance(fitted.limits[i], Limit) for i in binding):
        choices, free_choices = _choices(result, rows, given), _choices(fitted, rows, given)
        _check_decides(result, binding, choices, free_choices, partial(_risks, fitted, rows, given))
    return result


def _before_search(
    limit: AnyLimit, caps: list[Cap], groups: Array | None, proba: Floats
) -> LimitPrices:
    """The prices that need no search: the highest for a group's share of 0, and else none."""
    has_shares = isinstance(limit, Limit) and can_bind(limit)  # a parity's 0 forbids nothing
    prices = [HIGHEST_PRICE if has_shares and cap.fraction == 0 else 0.0 for cap in caps]
    is_flat = is_ban(limit) and bool(caps) and forbids_outright(caps[0], proba)
    return LimitPrices(np.array(prices), groups, is_flat)


def _check_decides(
    fitted: FittedPolicy,
    binding: dict[int, list[Cap]],
    choices: Array,
    free_choices: Array,
    get_risks: Callable[[], Floats],
) -> None:
    """Any ClassLimit or Parity holds if no row gets its action, which is not what it asks for."""
    for i, caps in binding.items():
        if caps[0].kind is Kind.SHARE:
            continue
        was_kept = all_hold(with_caps(caps, None), usage_of(caps, free_choices))
        if fitted.limit_prices[i].prices.any() or not was_kept:
            refuse_lone_row(caps, choices, free_choices)
            refuse_fixed_group(caps, free_choices, get_risks)
            refuse_trivial(caps[0], choices, [own[0] for own in binding.values()])


def _check_countable(
    limit: AnyLimit, caps: list[Cap], rows: Population, confidence: float | None
) -> None:
    if is_ban(limit):
        return
    check_has_shares(caps)
    if not any(cap.total for cap in caps):
        raise ValueError(f"{limit!r} has no rows to count, or none with any weight")
    for cap in caps:
        if cap.total < 0:
            raise ValueError(
                f"{cap.title} has too few labels to count its class, given their propensity. Fit "
                "on more rows, or explore with a greater budget"
            )
    counts_class = isinstance(limit, Limit) and limit.among is not None
    if confidence is not None and counts_class and rows.truth is None:
        raise ValueError(f"{limit!r} with confidence needs y, to count the class's rows")


def _check_groups(limit: AnyLimit, rows: Population, is_refused: Array) -> None:
    """Each row needs its group, unless it is absent or gets the fallback."""
    if limit.per is None:
        return
    j = rows.X.find(limit.per)
    is_present = True if rows.weights is None else rows.weights > 0
    is_missing = (groups_of(rows.X, j)[0] < 0) & is_present & ~is_refused
    if is_missing.any():
        raise ValueError(
            f"{rows.X.place(j)} has a missing value in row {is_missing.argmax()}, but {limit!r} "
            "needs each row's group. Give such rows a group of their own, or leave them out"
        )


def _choices(fitted: FittedPolicy, rows: Population, given: SourceRows) -> Array:
    with collecting([]):  # the group of an absent row need not be known
        return run(fitted.priced, rows.X, prediction.DECISIONS, given=given, positions=True)


def _risks(fitted: FittedPolicy, rows: Population, given: SourceRows) -> Floats:
    """Without prices, and infinite where the cost, a ban or the fallback rules an action out."""
    return run(fitted.with_bans(fitted.limits), rows.X, prediction.RISKS, given=given)


@contextmanager
def _naming_fixed_rows(
    fitted: FittedPolicy, is_refused: Array | None, get_risks: Callable[[], Floats]
) -> Iterator[None]:
    """Add to an error about limits the rows that no price can move, which may be its cause."""
    try:
        yield
    except LimitsError as error:
        actions, causes = fitted.costs.actions.tolist(), []
        is_forbidden = np.isinf(get_risks())
        n_rows = len(is_forbidden)
        if fitted.fallback is not None and is_refused is not None and is_refused.any():
            fallback = show(actions[fitted.fallback])
            causes.append(f"{is_refused.sum():,} get the fallback {fallback}")
            is_forbidden = is_forbidden[~is_refused]
        for action, count in zip(actions, is_forbidden.sum(axis=0), strict=True):
            if count:
                causes.append(f"{count:,} may not get {show(action)}")
        if not causes:
            raise
        raise LimitsError(
            f"{error}. Of the {n_rows:,} rows, {' and '.join(causes)}, and these count towards the "
            "limits too"
        ) from None


def _searched(
    fitted: FittedPolicy,
    binding: dict[int, list[Cap]],
    rows: Population,
    given: SourceRows,
    confidence: float | None,
) -> FittedPolicy:
    """`binding` has the caps of the limits that need a price, by the limit's position."""
    caps = with_caps([cap for own in binding.values() for cap in own], confidence)
    bounds = np.cumsum([0, *map(len, binding.values())])
    spans = dict(zip(binding, pairwise(bounds), strict=True))
    scales = {}
    for i, (first, end) in spans.items():
        caps[first:end], scales[i] = in_row_units(caps[first:end])

    def with_prices(search: PriceSearch | None) -> FittedPolicy:
        limit_prices = list(fitted.limit_prices)
        if search is not None:
            for i, (first, end) in spans.items():
                is_flat = search.charged[first] != caps[first].true_class
                unpriced, rebate = limit_prices[i], search.rebates.get(first, 0.0)
                prices = search.prices[first:end] / scales[i]
                prices = np.where(unpriced.prices > 0, unpriced.prices, prices)  # shares of 0
                limit_prices[i] = LimitPrices(prices, unpriced.groups, is_flat, rebate)
        return replace(fitted, limit_prices=tuple(limit_prices))

    def choose(search: PriceSearch | None) -> Array:
        return _choices(with_prices(search), rows, given)

    def risks() -> Floats:
        found = _risks(fitted, rows, given)
        for cap in caps:
            if cap.fraction == 0 and cap.kind is Kind.SHARE:
                found[np.ix_(_charged_rows(cap, rows), np.array(cap.actions))] = np.inf
        return found

    has_fixed_cost = not fitted.costs.vectors and given.refused is None
    with _naming_fixed_rows(fitted, given.refused, partial(_risks, fitted, rows, given)):
        search = find_prices(caps, rows.proba, risks, choose, has_fixed_cost, rows.weights)
    return with_prices(search)


def _charged_rows(cap: Cap, rows: Population) -> Array:
    """Whether each row pays any of the price of one group's cap."""
    is_charged: Array = np.asarray(cap.groups) == cap.group
    if cap.true_class is not None:
        is_charged &= rows.proba[:, cap.true_class] > 0
    return is_charged if cap.sizes is None else is_charged & (cap.sizes > 0)


def allocated(fitted: FittedPolicy, X: Picker, counts: dict[int, int]) -> Array:
    """Decisions that keep the counts, and on these rows every limit that no count replaces."""

    def is_replaced(limit: AnyLimit) -> bool:
        if not isinstance(limit, Limit):
            return False
        actions = place_limit(limit, fitted.costs)[0]
        is_plain = limit.among is None and limit.weight is None and limit.per is None
        return is_plain and len(actions) == 1 and actions[0] in counts

    kept = [limit for limit in fitted.limits if not is_replaced(limit)]
    actions, rule = fitted.costs.actions, fitted.with_bans(kept)
    binding = [limit for limit in kept if can_bind(limit)]
    with one_warning():
        given = read_source(rule, X)
        # A limit's own columns may refuse rows too.
        checking = replace(fitted.priced, costs=rule.costs)
        is_refused = refused_rows(checking, X, given)
        check_has_room(rule, is_refused, counts)
        risks = run(rule, X, prediction.RISKS, given=given._replace(refused=is_refused))
        if not binding or not X.n_rows:
            return fill(risks, counts, actions)
        proba = run(rule, X, prediction.PROBA, given=given)
    rows, caps = Population(fitted.inputs.picker(X), proba, None, None, None), []
    charged = risks
    for limit in binding:
        if (is_left_out := rows_left_out(limit, fitted.costs, rows, is_refused)).any():
            found = fitted.limit_prices[fitted.limits.index(limit)]
            charged = with_highest_price(charged, is_left_out, limit, found, fitted.costs, rows)
        own = caps_without(is_left_out, limit, fitted.costs, rows)
        if any(cap.total for cap in own):
            caps += in_row_units(with_caps(own, None))[0]
    with _naming_fixed_rows(fitted, is_refused, lambda: risks):
        choices = fill_under_limits(charged, proba, counts, caps, actions)
    free_choices = risks.argmin(axis=1)
    for span in spans_of(caps):
        own = caps[span]
        if not all_hold(own, usage_of(own, free_choices)):
            refuse_lone_row(own, choices, free_choices)
            refuse_fixed_group(own, free_choices, lambda: risks)
    warn(notes_on_rounding(caps, usage_of(caps, choices)))
    return actions.take(choices)
