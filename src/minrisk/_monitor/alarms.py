"""The checks behind each kind of alarm, and how they share the chance of a false one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._limits.limit import AnyLimit, Parity
from .baseline import Baseline
from .batches import allowed_shares, kinds_in, needs_labels
from .evidence import (
    PeriodRuns,
    evidence,
    least_share,
    reference_allowance,
    runs_of,
    share_evidence,
)
from .periods import Period
from .sums import Figures, Moments, Sums, all_groups

KINDS = ("cost", "limit", "drift")
# The parts of 1 − confidence that each may spend.
FOR_COST, FOR_LIMITS, FOR_DRIFT, FOR_REFERENCE = 0.5, 0.25, 0.125, 0.125


class Alarm(NamedTuple):
    """The period in which the evidence became clear, the kind of alarm, and what was found."""

    period: Any
    kind: str
    message: str


class Stream(NamedTuple):
    """The periods that have recorded rows, or those that have resolved ones, in order."""

    periods: list[Period]
    figures: list[Figures]

    def sums(self, name: str) -> list[Sums]:
        return [figures[name] for figures in self.figures]


class Finding(NamedTuple):
    """An alarm, with the position of its limit if it is about one."""

    period: Period
    kind: str
    message: str
    limit: int | None = None


class Crossing(NamedTuple):
    """The first run of periods in which a check failed, with the sums of all groups in that run."""

    check: int
    start: int
    end: int
    rows: Moments

    def finding(self, stream: Stream, kind: str, found: str) -> Finding:
        first, last = stream.periods[self.start], stream.periods[self.end]
        return Finding(last, kind, f"{_when(first, last)}, {found}")


def _when(first: Period, last: Period) -> str:
    start = f"period {first.text}" if first.kind == "a number" else first.text
    return f"In {start}" if first is last else f"From {start} to {last.text}"


def first_crossings(margins: Iterable[tuple[PeriodRuns, Floats]]) -> list[Crossing]:
    """For each check, the earliest run whose margin is above 0, and of several the clearest.

    Margins are (periods, checks).
    """
    found: dict[int, tuple[tuple[int, float], Crossing]] = {}
    for runs, margin in margins:
        has_crossed = margin > 0
        for check in np.flatnonzero(has_crossed.any(axis=0)).tolist():
            end = int(has_crossed[:, check].argmax())
            rank = end, -float(margin[end, check])
            if check not in found or rank < found[check][0]:
                rows = Moments(*(moment[end] for moment in runs.rows))
                found[check] = rank, Crossing(check, int(runs.starts[end]), end, rows)
    return [found[check][1] for check in sorted(found)]


def _crossings(sums: list[Sums], margin: Callable[[PeriodRuns], Floats]) -> list[Crossing]:
    return first_crossings((runs, margin(runs)) for runs in runs_of(sums))


@dataclass(frozen=True)
class Checks:
    """All that a monitor tests. `chance` is that of any false alarm in its life."""

    actions: Array
    limits: Sequence[AnyLimit]
    baseline: Baseline
    tolerance: float
    chance: float

    def findings(self, recorded: Stream, resolved: Stream) -> list[Finding]:
        """By period, and then by kind."""
        findings: list[Finding] = []
        if resolved.periods:
            findings += self._cost(resolved)
        for i, limit in enumerate(self.limits):
            stream = resolved if needs_labels(limit) else recorded
            if stream.periods:
                check = self._parity if isinstance(limit, Parity) else self._limit
                findings += [found._replace(limit=i) for found in check(stream, i)]
        if recorded.periods:
            findings += [*self._promise_drift(recorded), *self._action_drift(recorded)]
        return sorted(findings, key=lambda found: found.period.key)

    def _cost(self, stream: Stream) -> Iterator[Finding]:
        def margin(runs: PeriodRuns) -> Floats:
            level = self.tolerance * np.sign(runs.rows.bottom)  # a promise may be a profit
            return evidence(runs, level) - runs.needed(self.chance * FOR_COST)

        for period, figures in zip(stream.periods, stream.figures, strict=True):
            if n_rows := kinds_in(figures).forbidden:
                found = f"{n_rows:,} of the decisions had an infinite cost in their true class"
                yield Finding(period, "cost", f"{_when(period, period)}, {found}")
                break
        for crossing in _crossings(stream.sums("excess"), margin):
            within = stream.figures[crossing.start : crossing.end + 1]
            n_rows = sum(kinds_in(figures).promised for figures in within)
            promised = crossing.rows.bottom[0] / n_rows
            realised = promised + crossing.rows.shown_top[0] / n_rows
            found = (
                f"the realised cost was {realised:.3g} a row, where {promised:.3g} was promised, "
                f"over {n_rows:,} rows"
            )
            yield crossing.finding(stream, "cost", found)

    def _chance_for_each_group(self, sums: list[Sums]) -> Floats:
        """By period. Only the groups seen so far count, so a later one withdraws no alarm."""
        seen, counts = set[Any](), []
        for own in sums:
            has_rows = (own.moments.bottom_squares > 0).tolist()
            seen.update(group for group, has in zip(own.groups, has_rows, strict=True) if has)
            counts.append(max(len(seen), 1))
        return np.asarray(self.chance * FOR_LIMITS / len(self.limits) / np.array(counts)[:, None])

    def _limit(self, stream: Stream, i: int) -> Iterator[Finding]:
        limit, sums = self.limits[i], stream.sums(f"limit {i}")
        groups, chance = all_groups(sums), self._chance_for_each_group(sums)
        levels = allowed_shares(limit, groups) * (1 + self.tolerance)

        def margin(runs: PeriodRuns) -> Floats:
            return share_evidence(runs, levels) - runs.needed(chance)

        for crossing in _crossings(sums, margin):
            g = crossing.check
            where = "" if limit.per is None else f" in the group {show(groups[g])}"
            found = f"{limit!r} reached {crossing.rows.shown()[g]:.3g}{where}"
            yield crossing.finding(stream, "limit", found)

    def _parity(self, stream: Stream, i: int) -> Iterator[Finding]:
        """One group's share is surely above another's by more than is allowed."""
        limit, sums = self.limits[i], stream.sums(f"limit {i}")
        groups, chance = all_groups(sums), self._chance_for_each_group(sums) / 2
        if not groups:
            return
        allowed = allowed_shares(limit, groups)[0] * (1 + self.tolerance)
        margins, extremes = [], {}
        for runs, rest in zip(runs_of(sums), runs_of(stream.sums(f"rest {i}")), strict=True):
            lows = least_share(runs, runs.needed(chance))
            highs = 1 - least_share(rest, runs.needed(chance))
            margin = (lows.max(axis=1) - highs.min(axis=1) - allowed)[:, None]
            if margin.max() > 0:
                margins.append((runs, margin))
                end = int(np.argmax(margin > 0))
                extremes[runs.starts[end], end] = lows[end].argmax(), highs[end].argmin()
        for crossing in first_crossings(margins):
            shares = crossing.rows.shown()
            most, least = (
                f"{shares[g]:.3g} in the group {show(groups[g])}"
                for g in extremes[crossing.start, crossing.end]
            )
            yield crossing.finding(stream, "limit", f"{limit!r} reached {most} and {least}")

    def _promise_drift(self, stream: Stream) -> Iterator[Finding]:
        low, high = self.baseline.caps
        before = self.baseline.figures["promise"].moments.shown()[0]
        for crossing, verb in self._drifts(stream, "promise", zero=-low / (high - low)):
            found = (
                f"the promised cost {verb} to {crossing.rows.shown()[0]:.3g} a row, from "
                f"{before:.3g} in the reference"
            )
            yield crossing.finding(stream, "drift", found)

    def _action_drift(self, stream: Stream) -> Iterator[Finding]:
        before = self.baseline.figures["actions"].moments.shown()
        for crossing, verb in self._drifts(stream, "actions", zero=0):
            a = crossing.check
            found = (
                f"the share of {show(self.actions[a])} {verb} to {crossing.rows.shown()[a]:.3g}, "
                f"from {before[a]:.3g} in the reference"
            )
            yield crossing.finding(stream, "drift", found)

    def _drifts(self, stream: Stream, name: str, zero: float) -> Iterator[tuple[Crossing, str]]:
        """Where a share has left the reference's. Sizes are measured from the share `zero`."""
        sums, before = stream.sums(name), self.baseline.figures[name]
        rest = [own.complement() for own in sums]
        for crossing in self._rises(sums, before, zero):
            yield crossing, "rose"
        for crossing in self._rises(rest, before.complement(), 1 - zero):
            rows = crossing.rows
            fallen = rows._replace(shown_top=rows.shown_bottom - rows.shown_top)
            yield crossing._replace(rows=fallen), "fell"

    def _rises(self, sums: list[Sums], before: Sums, zero: float) -> list[Crossing]:
        n_checks = 2 * (len(self.actions) + 1)
        chance, unlucky = (self.chance * part / n_checks for part in (FOR_DRIFT, FOR_REFERENCE))
        highest = 1 - least_share(next(runs_of([before.complement()])), -math.log(unlucky))
        levels = highest + self.tolerance * np.abs(highest - zero)
        allowance = partial(reference_allowance, n_reference=self.baseline.n_rows, chance=unlucky)

        def margin(runs: PeriodRuns) -> Floats:
            return share_evidence(runs, levels, allowance(runs)) - runs.needed(chance)

        return _crossings(sums, margin)
