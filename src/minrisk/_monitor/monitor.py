"""The public face of a monitor."""

from __future__ import annotations

import copy
import os
import secrets
import threading
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from .._costs.table import per_row_error
from .._inputs.alignment import check_aligned
from .._inputs.arrays import read_number
from .._inputs.frames import frame_names, is_frame
from .._inputs.messages import one_warning, show_all
from .._kernels.types import Array, Floats
from .._limits.caps import read_confidence
from .._rules.decider import Decider, own_columns, rule_for
from .._rules.named_columns import column_or_values
from .._storage import archive
from .._storage.registry import BY_CLASS, StoredType, register
from .._storage.versions import FORMAT
from .alarms import Alarm, Checks, Finding, Stream
from .baseline import Baseline
from .batches import (
    Decided,
    decide_rows,
    limits_of,
    read_outcomes,
    recorded_figures,
    resolved_figures,
)
from .clusters import read_buckets
from .periods import check_one_kind, split_by_period
from .state import baseline_state, check_same_rule, entry_state, stored_baseline, stored_entries
from .sums import combined, has_clusters
from .table import Entry, MonitorTable

ROUNDING = 1e-9  # the least tolerance, so that rounding alone raises no alarm


class Monitor:
    """Watches a policy after launch, and raises an alarm when it stops being right.

    Tell it of each batch twice: by `record` when the decisions are made, and by `resolve` when
    the labels are in. It keeps sums for each period, and no rows. However often it is asked, the
    chance that it ever raises a false alarm is at most 1 − `confidence`.

    Args:
        policy: A fitted `Policy`, or a minrisk model with its cost. The monitor keeps a copy.
        reference: Rows from before launch that are like those to come, without their labels.
            Drift is measured from them, so the source should not have been trained on them.
        tolerance: How far a cost, a limit or a share may be off without an alarm, as a share of
            its own size.
        confidence: The probability that no false alarm is ever raised, of any kind.

    >>> X = np.random.default_rng(0).uniform(size=(1000, 1))
    >>> monitor = minrisk.Monitor(minrisk.Policy({"fraud": 0, "legit": None}).fit(X), X)
    >>> monitor.record(X, "2024-03")
    >>> monitor.resolve(X, ["fraud"] * 1000, "2024-03")  # far more fraud than the scores say
    >>> [(period, kind) for period, kind, message in monitor.alarms]
    [('2024-03', 'cost')]
    """

    __module__ = "minrisk"

    def __init__(
        self, policy: Any, reference: Any, *, tolerance: float = 0.1, confidence: float = 0.95
    ) -> None:
        tolerance = read_number(tolerance, "tolerance", 0)
        confidence = read_confidence(confidence)
        costs = rule_for(policy, own_columns(policy, reference)).costs
        if costs.has_arrays and not callable(policy.cost):
            raise per_row_error("Monitor", "or one of minrisk.col")
        policy = copy.copy(policy)
        with one_warning():
            rows = decide_rows(policy, reference, with_proba=False)[0]
        self._start(policy, rows.costs.actions, Baseline.of(rows, tolerance), tolerance, confidence)

    def _start(
        self,
        policy: Decider,
        actions: Array,
        baseline: Baseline,
        tolerance: float,
        confidence: float,
    ) -> None:
        self._policy, self._tolerance, self._confidence = policy, tolerance, confidence
        self._checks = Checks(
            actions, limits_of(policy), baseline, max(tolerance, ROUNDING), 1 - confidence
        )
        self._entries: dict[Any, Entry] = {}
        self._clustered: dict[str, bool] = {}  # for each side that has had rows
        # A random number for each monitor that began to fill, and whose rows are now in this one.
        self._origins: frozenset[int] = frozenset()
        self._findings: list[Finding] | None = None  # until they are asked for
        self._lock = threading.RLock()

    @property
    def policy(self) -> Any:
        """A copy of the policy or model that is watched."""
        return copy.copy(self._policy)

    @property
    def tolerance(self) -> float:
        """How far a figure may be off without an alarm, as a share of its own size."""
        return self._tolerance

    @property
    def confidence(self) -> float:
        """The probability that no false alarm is ever raised."""
        return self._confidence

    def record(self, X: Any, period: Any, *, clusters: Any = None) -> None:
        """Count the policy's decisions on the rows `X`, at the time that they are made.

        This feeds the drift alarms, and those of the limits that need no labels.

        Args:
            X: The rows, as `predict` takes them. Record each row once.
            period: The day, week or month of the rows: a date, a number, text or a tuple. It may
                also be a label for each row, or the name of a column. Periods may come in any
                order, and each in several batches.
            clusters: A label for each row, shared by rows that are not independent, as those of
                one day or one customer. It may also be the name of a column, or one date for the
                whole batch. A label means the same cluster in every batch.

        >>> X = np.array([[0.1], [0.2], [0.3], [0.9]])
        >>> monitor = minrisk.Monitor(minrisk.Policy({"fraud": 0, "legit": None}).fit(X), X)
        >>> monitor.record(X, [1, 1, 2, 2])
        >>> monitor.report().to_dict()["P(fraud)"]
        [0.0, 0.5]
        """
        check_aligned(X=X, period=period, clusters=clusters)
        with one_warning(), np.errstate(over="ignore", invalid="ignore"):
            rows, _ = self._decided(X, clusters, with_proba=False)
            parts = split_by_period(_column_or_label(X, period), len(rows.choices))
            caps = self._checks.baseline.caps
            entries = [Entry(when, recorded_figures(rows.take(at), caps)) for when, at in parts]
        self._add(entries)

    def resolve(
        self, X: Any, y: Any, period: Any, *, propensity: Any = None, clusters: Any = None
    ) -> None:
        """Compare what the policy's decisions on `X` cost with what it promised.

        This feeds the cost alarm, and those of the limits that count a true class. Wait until a
        row's label is final: if frauds are reported sooner than good payments are confirmed, the
        early labels are no fair sample.

        Args:
            X: The rows as they were when they were decided. Resolve each row once.
            y: The true class of each row. With `propensity`, None where it was never learned.
            period: That in which the rows were decided, as in `record`.
            propensity: The chance that each row had of getting its label, as `Policy.explore`
                gives it, or the name of a column. Pass the rows without a label too.
            clusters: As in `record`.

        >>> X = np.array([[0.1], [0.2], [0.3], [0.9]])
        >>> monitor = minrisk.Monitor(minrisk.Policy({"fraud": 0, "legit": None}).fit(X), X)
        >>> monitor.resolve(X, ["legit", "legit", "fraud", "fraud"], "2024-03")
        >>> round(monitor.report().to_dict()["realised"][0], 2)
        0.25
        """
        check_aligned(X=X, y=y, period=period, propensity=propensity, clusters=clusters)
        with one_warning(), np.errstate(over="ignore", invalid="ignore"):
            rows, proba = self._decided(X, clusters, with_proba=True)
            assert proba is not None
            propensity = column_or_values(X, propensity, "propensity")
            outcomes = read_outcomes(y, propensity, proba, rows)
            parts = split_by_period(_column_or_label(X, period), len(proba))
            tolerance = self._checks.tolerance
            entries = [
                Entry(when, None, resolved_figures(rows.take(at), outcomes.take(at), tolerance))
                for when, at in parts
            ]
        self._add(entries)

    def _decided(self, X: Any, clusters: Any, with_proba: bool) -> tuple[Decided, Floats | None]:
        rows, proba = decide_rows(self._policy, X, with_proba)
        actions, known = rows.costs.actions, self._checks.actions
        if actions is not known and actions.tolist() != known.tolist():
            raise ValueError(
                f"the cost has the actions {show_all(actions)} on these rows, but had "
                f"{show_all(known)} on the reference"
            )
        if clusters is None:
            return rows, proba
        return rows._replace(buckets=read_buckets(X, clusters, len(rows.choices))), proba

    def _add(self, entries: Iterable[Entry], origins: frozenset[int] = frozenset()) -> None:
        """Take in all of these, or raise and take none. New rows come without `origins`."""
        with self._lock:
            clustered, changed = dict(self._clustered), dict[Any, Entry]()
            first = next(iter(self._entries.values()), None)
            for entry in entries:
                first = first or entry
                check_one_kind([first.period, entry.period])
                _note_clusters(entry, clustered)
                key = entry.period.key
                if (old := changed.get(key) or self._entries.get(key)) is not None:
                    recorded = combined(old.recorded, entry.recorded)
                    entry = Entry(old.period, recorded, combined(old.resolved, entry.resolved))
                _check_finite(entry)
                changed[key] = entry
            self._entries.update(changed)
            self._origins |= origins
            if changed and not self._origins:
                self._origins = frozenset([secrets.randbits(63)])
            self._clustered, self._findings = clustered, None

    def _in_order(self) -> list[Entry]:
        with self._lock:
            return [self._entries[key] for key in sorted(self._entries)]

    @property
    def alarms(self) -> list[Alarm]:
        """A list of `(period, kind, message)`, in order of period. It is empty if all is well.

        The kind "cost" is a realised cost above the promised one by more than `tolerance`.
        "limit" is a limit exceeded by as much. "drift" is a promised cost or an action's share that
        has moved as far from the reference's. Each is listed once, at the first period in which
        the evidence was clear, and stays there whatever later periods show.
        """
        return [Alarm(found.period.label, found.kind, found.message) for found in self._found()]

    def _found(self) -> list[Finding]:
        with self._lock:
            if self._findings is None:
                entries = self._in_order()
                streams = _stream(entries, "recorded"), _stream(entries, "resolved")
                self._findings = self._checks.findings(*streams)
            return self._findings

    def report(self) -> MonitorTable:
        """A table with a row for each period. It prints, and `to_dict()` gives its columns.

        They are the `period`, its recorded `rows`, each action's share, the `promised` cost, the
        `resolved` rows, their `labels`, their `realised` cost, its `excess` over the promise of
        those same rows, the share that each limit reached, and the kinds of `alarms`. Costs are
        means over rows, and what is not known yet is NaN. A limit with groups shows its worst
        group, and a parity its widest gap. Rows that got a policy's fallback are left out of the
        costs, and if there are any, a column counts the `fallbacks`.

        >>> X = np.array([[0.1], [0.2], [0.3], [0.9]])
        >>> monitor = minrisk.Monitor(minrisk.Policy({"fraud": 0, "legit": None}).fit(X), X)
        >>> monitor.record(X, "2024-03")
        >>> monitor.report()
        period   rows  P(fraud)  P(legit)  promised  resolved  labels  realised  excess  alarms
        2024-03     4      0.25      0.75     0.175         0       0
        """
        with self._lock:
            return MonitorTable(self._in_order(), self._checks, list(self._found()))

    def merge(self, other: Monitor) -> Self:
        """A new monitor that has seen the rows of this one and those of `other`.

        Its table and alarms are those of one monitor that was given all the batches. Both must
        have the same policy, reference and settings. Start each worker from an empty monitor:
        two copies of one that already had rows are refused, since those rows would count twice.

        >>> X = np.array([[0.1], [0.2], [0.3], [0.9]])
        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit(X)
        >>> east, west = minrisk.Monitor(policy, X), minrisk.Monitor(policy, X)
        >>> east.record(X[:1], "2024-03")
        >>> west.record(X[1:], "2024-03")
        >>> east.merge(west).report().to_dict()["rows"]
        [4]
        """
        if not isinstance(other, Monitor):
            raise TypeError(f"other must be a Monitor, not {type(other).__name__}")
        if other is self:
            raise ValueError("a monitor cannot be merged with itself: each row would count twice")
        for name in ("tolerance", "confidence"):
            if (ours := getattr(self, name)) != (theirs := getattr(other, name)):
                raise ValueError(
                    f"monitors with a different {name} cannot be merged: {ours:g} and {theirs:g}"
                )
        check_same_rule(self._policy, self._checks, other._policy, other._checks)
        merged, other = copy.copy(self), copy.copy(other)
        if merged._origins & other._origins:  # noqa: SLF001
            raise ValueError(
                "these monitors share rows, which would count twice: both come from one monitor "
                "that already had rows, or one was merged into the other before. Give each worker "
                "an empty Monitor(policy, reference), and merge each into the saved one once"
            )
        merged._add(other._in_order(), other._origins)  # noqa: SLF001
        return merged

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the monitor and its policy to one file at `path`. `minrisk.load` reads it.

        >>> X = np.array([[0.1], [0.2], [0.3], [0.9]])
        >>> monitor = minrisk.Monitor(minrisk.Policy({"fraud": 0, "legit": None}).fit(X), X)
        >>> monitor.record(X, "2024-03")
        >>> monitor.save("monitor.minrisk")
        >>> minrisk.load("monitor.minrisk").report().to_dict()["rows"]
        [4]
        """
        if type(self._policy) not in BY_CLASS:
            raise TypeError(
                f"a monitor is saved with its model, but a {type(self._policy).__name__} cannot be "
                "saved. Pickle the monitor"
            )
        archive.write(path, self)

    def __copy__(self) -> Self:
        """It shares the sums so far, which are never altered."""
        twin = object.__new__(type(self))
        with self._lock:
            own = {"_entries": dict(self._entries), "_lock": threading.RLock()}
            vars(twin).update(vars(self) | own)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "policy": self._policy,
            "tolerance": self._tolerance,
            "confidence": self._confidence,
            "reference": baseline_state(self._checks.actions, self._checks.baseline),
            "periods": [entry_state(entry) for entry in self._in_order()],
            "origins": np.array(sorted(self._origins), np.int64),
        }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if not isinstance(policy := state["policy"], Decider):
            raise ValueError("it watches no model")
        tolerance = read_number(state["tolerance"], "its tolerance", 0)
        actions, baseline = stored_baseline(state["reference"])
        self._start(policy, actions, baseline, tolerance, read_confidence(state["confidence"]))
        origins = frozenset(map(int, state["origins"]))
        self._add(stored_entries(state["periods"], self._checks), origins)

    def __repr__(self) -> str:
        return f"<Monitor: periods={len(self._entries)}, alarms={len(self.alarms)}>"


def _stream(entries: list[Entry], side: str) -> Stream:
    kept = [entry for entry in entries if getattr(entry, side) is not None]
    return Stream([entry.period for entry in kept], [getattr(entry, side) for entry in kept])


def _note_clusters(entry: Entry, clustered: dict[str, bool]) -> None:
    for side, figures in (("recorded", entry.recorded), ("resolved", entry.resolved)):
        if figures is None:
            continue
        if clustered.setdefault(side, has_clusters(figures)) != has_clusters(figures):
            raise ValueError(
                f"some rows were {side} with clusters and some without. Pass clusters with every "
                "batch, or with none"
            )


def _check_finite(entry: Entry) -> None:
    for figures in (entry.recorded or {}, entry.resolved or {}):
        if not all(sums.table.max(initial=0) < 1e300 for sums in figures.values()):
            raise ValueError(
                f"the costs or weights of period {entry.period.text} are too large to be watched, "
                "since their squares are added up. They must be below about 1e140"
            )


def _column_or_label(X: Any, period: Any) -> Any:
    is_column = isinstance(period, str) and is_frame(X) and period in (frame_names(X, "X") or ())
    return X[period] if is_column else period


def _restored(state: dict[str, Any]) -> Monitor:
    monitor = object.__new__(Monitor)
    monitor.__setstate__(state)
    return monitor


register(Monitor, StoredType("Monitor", Monitor.__getstate__, _restored))
