"""From a batch of rows to its sums, when it is decided and when its labels are in."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._evaluation.propensity import Labelling, read_labelling
from .._inputs.labels import positions_of, read_target, renumber
from .._inputs.picking import Picker
from .._kernels import prediction
from .._kernels.tallies import N_BUCKETS, add_rows
from .._kernels.threads import reduce_rows
from .._kernels.types import Array, Floats
from .._limits.counting import MOST_GROUPS, group_key
from .._limits.limit import (
    AnyLimit,
    ClassLimit,
    Parity,
    class_of,
    groups_of,
    place_limit,
    share_of,
    sizes_of,
)
from .._policy.policy import Policy
from .._rules.decider import Decider, own_columns
from .._rules.run import decide_with_promises, read_source, run
from .sums import WHOLE, Figures, Moments, Sums, Terms, add_up, of_counts

Rows = Array | slice
TALLY_EFFORT = 6  # processor cycles for a row


class LimitRows(NamedTuple):
    """A limit, and what it reads in each row. `codes` are positions in `groups`, or -1."""

    limit: AnyLimit
    is_counted: Array  # for each action
    true_class: int | None
    sizes: Floats | None
    codes: Array | None
    groups: tuple[Any, ...]

    def take(self, rows: Rows) -> LimitRows:
        sizes, codes = (None if part is None else part[rows] for part in (self.sizes, self.codes))
        return self._replace(sizes=sizes, codes=codes)


class Decided(NamedTuple):
    """Rows with the rule's decisions, as positions, and the expected cost of each.

    A row that got a policy's fallback has no promise, which is NaN.
    """

    choices: Array
    promises: Floats
    costs: CostTable
    limits: dict[int, LimitRows]  # by their position in the policy
    buckets: Array | None = None

    def take(self, rows: Rows) -> Decided:
        if isinstance(rows, slice):
            return self
        return Decided(
            self.choices[rows],
            self.promises[rows],
            self.costs.take(rows),
            {i: limit.take(rows) for i, limit in self.limits.items()},
            None if self.buckets is None else self.buckets[rows],
        )


class RowTotals(NamedTuple):
    """What `add_rows` keeps. A height is how far a capped promise lies above the low cap."""

    counts: Array  # (actions, buckets)
    by_bucket: Floats  # the sum of the heights, and the number of rows without a promise
    overall: Floats  # the sums of the promises and of the squared heights


class ResolvedRows(NamedTuple):
    """The probabilities and the true classes of some rows. `truth` is 0 where there is no label."""

    proba: Floats
    truth: Array
    labelling: Labelling

    def take(self, rows: Rows) -> ResolvedRows:
        return ResolvedRows(self.proba[rows], self.truth[rows], self.labelling.take(rows))


class RowKinds(NamedTuple):
    """Which of the resolved rows are of each kind, or how many."""

    promised: Any  # all but those that got the fallback
    labelled: Any
    unknowable: Any  # they had no chance of a label
    forbidden: Any  # their cost was infinite


def limits_of(model: Decider) -> tuple[AnyLimit, ...]:
    return model._require_fit().limits if isinstance(model, Policy) else ()  # noqa: SLF001


def needs_labels(limit: AnyLimit) -> bool:
    return class_of(limit) is not None


def decide_rows(model: Decider, X: Any, with_proba: bool) -> tuple[Decided, Floats | None]:
    """Run the model on `X`. With its probabilities come the limits that need labels."""
    if not isinstance(model, Policy):  # which picks its own columns
        X = own_columns(model, X)
    rule = model._rule_for(X)  # noqa: SLF001
    unpriced = model._unpriced_rule_for(X) if isinstance(model, Policy) else rule  # noqa: SLF001
    X = rule.inputs.read(X)
    given = read_source(rule, X)
    choices, promises = decide_with_promises(rule, X, given)
    costs, limits = unpriced.costs, {}
    watched = {i: x for i, x in enumerate(limits_of(model)) if needs_labels(x) == with_proba}
    if watched:
        picker = rule.inputs.picker(X)
        limits = {i: _read_limit(limit, costs, picker) for i, limit in watched.items()}
    if not with_proba:
        bare = CostTable(costs.classes, costs.actions)
        return Decided(choices, promises, bare, limits), None
    if costs.columns:
        costs = costs.bind(rule.inputs.picker(X))
    proba = run(unpriced, X, prediction.PROBA, given=given, marks_refused=True)
    return Decided(choices, promises, costs, limits), np.nan_to_num(proba, nan=1 / proba.shape[1])


def _read_limit(limit: AnyLimit, costs: CostTable, X: Picker) -> LimitRows:
    actions, true_class = place_limit(limit, costs)
    is_counted = np.zeros(len(costs.actions), bool)
    is_counted[list(actions)] = True
    if limit.per is None:
        return LimitRows(limit, is_counted, true_class, sizes_of(limit, X), None, WHOLE)
    codes, levels = groups_of(X, X.find(limit.per))
    if len(levels) > MOST_GROUPS:
        raise ValueError(f"{limit!r} has {len(levels):,} groups, where the most is {MOST_GROUPS:,}")
    groups = tuple(levels.tolist())
    if levels.dtype.kind == "f":
        keys, places = np.unique([group_key(group) for group in groups], return_inverse=True)
        codes, groups = np.append(places, -1).take(codes), tuple(map(group_key, keys.tolist()))
    return LimitRows(limit, is_counted, true_class, sizes_of(limit, X), codes, groups)


def allowed_shares(limit: AnyLimit, groups: tuple[Any, ...]) -> Floats:
    """What the limit allows in each group, which is everything in one that it does not list."""
    share = share_of(limit)
    if not isinstance(share, Mapping):
        return np.full(len(groups), share)
    listed = {group_key(group): value for group, value in share.items()}
    return np.array([listed.get(group, 1.0) for group in groups])


def read_outcomes(y: Any, propensity: Any, proba: Floats, rows: Decided) -> ResolvedRows:
    n_rows = len(proba)
    if propensity is None:
        target = read_target(y, None, n_rows)
        labelling = Labelling(np.ones(n_rows), np.ones(n_rows, bool))
    else:
        labelling = read_labelling(y, propensity, None, n_rows, clusters=rows.buckets)
        if not labelling.is_seen.any():  # in a small batch, which must count like any other
            return ResolvedRows(proba, np.zeros(n_rows, np.intp), labelling)
        target = read_target(y, labelling.factors(), n_rows)
    places = positions_of(target.classes.tolist(), rows.costs.classes.tolist(), "y", "classes")
    return ResolvedRows(proba, renumber(target.codes, places), labelling)


def recorded_figures(rows: Decided, caps: tuple[float, float]) -> Figures:
    """The figures that need no labels. For drift, promises are held between `caps`."""
    n_actions, has_buckets = len(rows.costs.actions), rows.buckets is not None
    tally = _tally(rows, caps)
    counts = tally.counts
    totals = counts.sum(axis=0, keepdims=True)
    figures = {
        "actions": of_counts(tuple(range(n_actions)), counts, totals, has_buckets),
        "promise": _capped_promises(tally, caps, totals[0], has_buckets),
    }
    for i, watched in rows.limits.items():
        if watched.sizes is not None:
            terms = Terms(watched.sizes * watched.is_counted.take(rows.choices), watched.sizes)
            sums = add_up(terms, rows.buckets, watched.codes, watched.groups)
        else:
            table = counts[None]
            if watched.codes is not None:
                cells = (watched.codes + 1) * n_actions + rows.choices
                table = _count(cells, (len(watched.groups) + 1) * n_actions, rows.buckets)
                table = table.reshape(-1, *counts.shape)[1:]
            hits = table[:, watched.is_counted].sum(axis=1)
            sums = of_counts(watched.groups, hits, table.sum(axis=1), has_buckets)
        figures[f"limit {i}"] = sums
        if isinstance(watched.limit, Parity):
            figures[f"rest {i}"] = sums.complement()
    return figures


def _tally(rows: Decided, caps: tuple[float, float]) -> RowTotals:
    shape = len(rows.costs.actions), 1 if rows.buckets is None else N_BUCKETS

    def empty() -> RowTotals:
        return RowTotals(np.zeros(shape, np.int64), np.zeros((2, shape[1])), np.zeros(2))

    task = partial(add_rows, rows.choices, rows.promises, rows.buckets, *caps)
    parts, _ = reduce_rows(task, empty, shape[0] * shape[1], len(rows.choices), TALLY_EFFORT)
    return parts[0] if len(parts) == 1 else RowTotals._make(map(sum, zip(*parts, strict=True)))


def _count(codes: Array, n_codes: int, buckets: Array | None) -> Array:
    """How many rows have each code, as (codes, buckets), or (codes, 1) without buckets."""
    if buckets is None:
        return np.bincount(codes, minlength=n_codes)[:, None]
    counts = np.bincount(codes * N_BUCKETS + buckets, minlength=n_codes * N_BUCKETS)
    return counts.reshape(n_codes, N_BUCKETS)


def _capped_promises(
    tally: RowTotals, caps: tuple[float, float], bucket_sizes: Array, has_buckets: bool
) -> Sums:
    """The promises as shares of the way from the low cap to the high one."""
    (uncapped, squares), width = tally.overall.tolist(), caps[1] - caps[0]
    buckets = np.array([tally.by_bucket[0] / width, bucket_sizes - tally.by_bucket[1]])
    total, n_rows = buckets.sum(axis=1).tolist()
    moments = Moments(
        top=total,
        bottom=n_rows,
        top_squares=squares / width / width,
        products=total,
        bottom_squares=n_rows,
        downside=0,
        shown_top=uncapped,
        shown_bottom=n_rows,
    )
    return Sums(WHOLE, np.array(moments)[:, None], buckets[:, None] if has_buckets else None)


def resolved_figures(rows: Decided, outcomes: ResolvedRows, tolerance: float) -> Figures:
    """The figures that need labels."""
    labelling, has_promise = outcomes.labelling, ~np.isnan(rows.promises)
    paid = rows.costs.incurred(outcomes.truth, rows.choices)
    is_forbidden = has_promise & labelling.is_seen & np.isinf(paid)
    realised = np.where(is_forbidden | ~labelling.is_seen, rows.promises, paid)
    terms = _excess_terms(rows, outcomes, realised, tolerance)
    excess = Terms._make(None if part is None else np.where(has_promise, part, 0) for part in terms)
    kinds = RowKinds(has_promise, labelling.is_seen, labelling.propensity == 0, is_forbidden)
    figures = {
        "rows": _count_kinds(kinds, rows.buckets),
        "excess": add_up(excess, rows.buckets),
    }
    for i, watched in rows.limits.items():
        is_hit = watched.is_counted.take(rows.choices)
        sides = {f"limit {i}": is_hit}
        if isinstance(watched.limit, Parity):
            sides[f"rest {i}"] = ~is_hit
        for name, hits in sides.items():
            terms = _limit_terms(watched, hits, outcomes, tolerance)
            figures[name] = add_up(terms, rows.buckets, watched.codes, watched.groups)
    return figures


def _count_kinds(kinds: RowKinds, buckets: Array | None) -> Sums:
    counts = np.array([_count(is_kind.astype(np.intp), 2, buckets) for is_kind in kinds])
    return of_counts(RowKinds._fields, counts[:, 1], counts.sum(axis=1), buckets is not None)


def kinds_in(resolved: Figures) -> RowKinds:
    return RowKinds(*map(int, resolved["rows"].moments.top))


def _odds_of_no_label(labelling: Labelling) -> Floats:
    """The variance of seen / propensity, or 0 where a label was impossible and luck has no part."""
    return np.asarray(1 / np.where(labelling.propensity > 0, labelling.propensity, 1) - 1)


def _excess_terms(
    rows: Decided, outcomes: ResolvedRows, realised: Floats, tolerance: float
) -> Terms:
    """The realised cost less the promised one, over the promised one."""
    promises, labelling = rows.promises, outcomes.labelling
    slack = tolerance * np.abs(promises)
    best_saving, downside = np.zeros((2, len(promises)))
    for k in range(len(rows.costs.classes)):
        paid = rows.costs.incurred(np.full(len(promises), k), rows.choices)
        saving = np.maximum(promises - paid, 0)
        downside += outcomes.proba[:, k] * (saving + slack) ** 2
        best_saving = np.maximum(best_saving, saving)
    # Where few labels come, the model may be wrong for long without showing it.
    downside += best_saving**2 * _odds_of_no_label(labelling)
    excess = labelling.terms(np.zeros(len(promises)), realised - promises)
    least = np.where(labelling.propensity > 0, excess, -best_saving)
    return Terms(least, promises, downside, shown_top=excess)


def _limit_terms(
    watched: LimitRows, is_hit: Array, outcomes: ResolvedRows, tolerance: float
) -> Terms:
    """The terms of a limit that counts one true class. `is_hit` marks the rows with its action."""
    limit, labelling = watched.limit, outcomes.labelling
    sizes = np.ones(len(is_hit)) if watched.sizes is None else watched.sizes.astype(np.float64)
    expected = outcomes.proba[:, watched.true_class]
    member = labelling.terms(expected, np.asarray(outcomes.truth == watched.true_class, float))
    # Being of the class raises the share in a row with the action, and lowers it in any other.
    least = np.where(labelling.propensity > 0, member, ~is_hit)
    worst_surprise = sizes * np.where(is_hit, expected, 1 - expected)
    downside = worst_surprise**2 * _odds_of_no_label(labelling)
    hits = sizes * is_hit
    if isinstance(limit, ClassLimit):
        return Terms(hits * least, hits, downside * is_hit, hits * member)
    if not isinstance(limit, Parity):  # whose levels are not known beforehand
        levels = np.append(allowed_shares(limit, watched.groups) * (1 + tolerance), 1).clip(0, 1)
        downside *= (is_hit - levels[0 if watched.codes is None else watched.codes]) ** 2
    return Terms(hits * least, sizes * least, downside, hits * member, sizes * member)
