"""What `evaluate` returns, and how it prints."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import islice
from typing import Any

import numpy as np

from .._costs.display import as_sheet
from .._costs.expressions import Expression
from .._costs.table import CostTable
from .._display import Printable, Sheet, Span, cell_text
from .._kernels.types import Array, Floats
from .._limits.limit import Parity
from .limit_checks import BROKEN, LimitCheck

SHOWN_LABELS = 20
SHOWN_SEGMENTS = 60


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(Printable):
    """What `evaluate` found. It prints as tables.

    Args:
        risk: The mean cost that the decisions had.
        interval: (low, high) for the risk in the population that the rows came from.
        confidence: That of the intervals.
        promised_risk: The mean cost that the probabilities claim for the same decisions. None
            without probabilities.
        constant_risk: The mean cost of the best single action for all rows, whatever the limits.
        calibration_regret: How much of `risk` calibrating the probabilities would save, or 0.
            A policy's limits are kept, at new prices. None if the decisions were given. With
            limits, it is also None in a segment, if some propensity is 0, or if no prices keep
            them.
        confusion: `[true class, action]`: the rows, after any weights and priors. It adds up to
            `n_rows`. With `propensity` the counts are estimates, and a small one may be negative.
        classes, actions: The labels of the rows and columns of `confusion`.
        gain: The baseline's risk less `risk`. None without a baseline.
        gain_interval: (low, high) for the gain, from the same rows under both rules.
        limits: For a policy, the share that each limit reached, in the form of `prices_`.
        limit_checks: For a policy, a record for each limit, with `allowed`, `reached`, `interval`,
            `status`, `is_broken`, `price`, `price_text`, and the same by group in `groups`.
        segments: With `by`, a report for each group. Rows without a group are under None.
        n_rows: The number of rows, each counted `repeats` times.
        n_labelled: How many of them have a label.
        unverified_share: The share of the rows whose propensity is 0.
        unverified_risk: The part of `risk` that comes from those rows, and so from the
            probabilities alone.
        rates: P(action | class), like `confusion`. NaN for a class without rows.
        rate_intervals: The low and the high end for each of `rates`, along a last axis.
        log_loss, brier: As scikit-learn defines them. None without probabilities.
        auc: For two classes, the area under the ROC curve.
        calibration_slope: For two classes, that of a logistic regression on the logit. Below 1,
            the probabilities are too bold. None if the logits separate the classes.

    >>> report = minrisk.evaluate([0, 0, 1, 1], [0.1, 0.6, 0.7, 0.9])
    >>> report.to_dict()["confusion"]
    [[1.0, 1.0], [0.0, 2.0]]
    """

    __module__ = "minrisk"
    risk: float
    interval: tuple[float, float]
    confidence: float
    promised_risk: float | None
    constant_risk: float
    calibration_regret: float | None
    confusion: Floats
    classes: Array
    actions: Array
    gain: float | None = None
    gain_interval: tuple[float, float] | None = None
    limits: list[Any] | None = None
    limit_checks: list[LimitCheck] | None = None
    segments: dict[Any, Report] | None = None
    n_rows: float | None = None
    n_labelled: float | None = None
    unverified_share: float = 0.0
    unverified_risk: float = 0.0
    rates: Floats | None = None
    rate_intervals: Floats | None = None
    log_loss: float | None = None
    brier: float | None = None
    auc: float | None = None
    calibration_slope: float | None = None
    _cost_cells: dict[Any, dict[Any, Any]] | str = ""
    _is_reweighed: bool = False
    _is_weighted: bool = False
    _diagnostics: Sequence[Sequence[Any]] = ()
    _limit_names: tuple[str, ...] = ()  # what a pickle of 0.2 has in place of `limit_checks`
    _notes: Sequence[str] = ()
    _constant_action: Any = None
    _misfit: tuple[int, float, float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Each attribute as plain Python numbers and lists."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name[0] != "_"}
        limits, checks, segments = map(values.pop, ("limits", "limit_checks", "segments"))
        plain = {name: np.asarray(value).tolist() for name, value in values.items()}
        if limits is not None:
            plain["limits"] = copy.deepcopy(limits)
        if checks is not None:
            plain["limit_checks"] = [check.to_dict() for check in checks]
        if segments is not None:
            plain["segments"] = {group: part.to_dict() for group, part in segments.items()}
        return plain

    def _parts(self) -> list[Sheet | str]:
        interval = f"{100 * self.confidence:.10g}% interval"
        scores = [
            ["AUC", self.auc],
            ["Brier score", self.brier],
            ["log-loss", self.log_loss],
            ["calibration slope", self.calibration_slope],
        ]
        parts: list[Sheet | str] = [
            *self._setting(),
            Sheet("What the decisions cost", ["", "cost per row", interval], self._costs()),
            *self._unverified(),
            *self._limits(interval),
            *self._segments(interval),
            self._counts(),
            Sheet("How often the decisions are right", ["", "rate", interval], self._diagnostics),
            Sheet(
                "How good the probabilities are",
                ["probabilities", "score"],
                [s for s in scores if s[1] is not None],
            ),
            *self._verdict(),
            *self._notes,
        ]
        return [part for part in parts if isinstance(part, str) or part.rows]

    @property
    def _lacks_labels(self) -> bool:
        return self.n_labelled not in (None, self.n_rows)

    def _setting(self) -> list[Sheet | str]:
        if self.n_rows is None:
            return []
        rows = f"{self.n_rows:,.10g} rows"
        if self._is_weighted:
            rows += " of unequal weight"
        if self._lacks_labels:
            rows += (
                f", of which {self.n_labelled:,.10g} have a label, corrected by their propensities"
            )
        if self._is_reweighed:
            rows += ", reweighted by the priors in every figure and count"
        if isinstance(self._cost_cells, str):
            return [f"{rows}, under {self._cost_cells}."]
        sheet = as_sheet(self._cost_cells)
        return [f"{rows}, under this cost:", sheet._replace(header=["cost", *sheet.header[1:]])]

    def _costs(self) -> list[list[Any]]:
        single = "best single action, without limits" if self.limits else "best single action"
        figures: list[list[Any]] = [
            ["mean cost", self.risk, Span(*self.interval)],
            ["promised by the probabilities", self.promised_risk, ""],
            [f"{single}: {cell_text(self._constant_action)}", self.constant_risk, ""],
            ["calibration would save", self.calibration_regret, ""],
        ]
        if self.gain_interval is not None:
            figures.append(["gain over the baseline", self.gain, Span(*self.gain_interval)])
        return [figure for figure in figures if figure[1] is not None]

    def _unverified(self) -> list[str]:
        if not self.unverified_share:
            return []
        return [
            f"{100 * self.unverified_share:.3g}% of the rows had no chance of a label, so "
            f"{self.unverified_risk:.4g} of the mean cost of {self.risk:.4g} rests on the model "
            "alone. The intervals allow for the best and the worst in those rows, and the scores "
            "and the check of calibration leave them out."
        ]

    def _limits(self, interval: str) -> list[Sheet | str]:
        if self.limit_checks is None:
            reached = zip(self._limit_names, self.limits or (), strict=True)
            return [Sheet("The limits", ["limit", "share reached"], list(reached))]
        rows, prices = [], []
        for check in self.limit_checks:
            name = check.name
            if isinstance(check.limit, Parity):
                name += ", the gap"
            elif check.group is not None:
                name += f", worst in {cell_text(check.group)}"
            status = "BROKEN" if check.status == BROKEN else check.status or ""
            rows.append([name, check.allowed, check.reached, Span(*check.interval), status])
            prices.append(f"{check.name}: {check.price_text}")
        broken = {(i, 4) for i, check in enumerate(self.limit_checks) if check.is_broken}
        header = ["limit", "allowed", "reached", interval, ""]
        return [Sheet("The limits", header, rows, broken), *prices]

    def _segments(self, interval: str) -> list[Sheet | str]:
        if not self.segments:
            return []
        header, rows = ["segment", "rows", "mean cost", interval], []
        header += [] if self.promised_risk is None else ["promised"]
        header += [] if self.gain is None else ["gain", interval]
        for group, part in islice(self.segments.items(), SHOWN_SEGMENTS):
            name = "(missing)" if group is None else str(group).removesuffix(" 00:00:00")
            row = [name, f"{part.n_rows:,.10g}", part.risk, Span(*part.interval)]
            row += [] if part.promised_risk is None else [part.promised_risk]
            row += [] if part.gain_interval is None else [part.gain, Span(*part.gain_interval)]
            rows.append(row)
        n_more = len(self.segments) - len(rows)
        rest = [f"... and {n_more:,} more in `segments`"] if n_more else []
        return [Sheet("Each segment", header, rows), *rest]

    def _counts(self) -> Sheet:
        caption = "Rows by true class and action"
        if self._lacks_labels:
            caption += ", estimated"
        elif self._is_reweighed or self._is_weighted:
            caption += ", reweighted"
        if max(self.confusion.shape) > SHOWN_LABELS:
            return Sheet(caption, [], [])
        decimals = 0 if (self.confusion % 1 == 0).all() else 1 if self.confusion.max() > 10 else 4
        rows = [
            [str(label), *(f"{n:,.{decimals}f}" for n in counts)]
            for label, counts in zip(self.classes.tolist(), self.confusion.tolist(), strict=True)
        ]
        return Sheet(caption, ["class \\ action", *map(str, self.actions.tolist())], rows)

    def _verdict(self) -> list[str]:
        if self._misfit is None:
            return []
        position, n_rows, claimed, observed = self._misfit
        verdict = (
            f"The probabilities cannot be trusted: on {n_rows:,.6g} rows they give the class "
            f"{cell_text(self.classes[position])} {claimed:.3g} on average, but its share there "
            f"is {observed:.3g}, which chance does not explain."
        )
        if self.calibration_regret != 0:
            return [verdict]
        return [
            f"{verdict} The loss to miscalibration is still 0, because recalibrating them did not "
            "make these decisions cheaper. Under another cost it may."
        ]


def describe_misfit(report: Report) -> str | None:
    """Why the probabilities cannot be trusted, or None if the labels give no such reason."""
    return " ".join(report._verdict()) or None  # noqa: SLF001


def cells_to_show(costs: CostTable) -> dict[Any, dict[Any, Any]] | str:
    """The cost as a small table that holds no rows, or else in words."""
    classes, actions = costs.classes.tolist(), costs.actions.tolist()
    if costs.constants is None:
        return "0-1 cost"
    if max(len(classes), len(actions)) > SHOWN_LABELS:
        return f"a cost of {len(classes):,} classes and {len(actions):,} actions"
    cells = costs.matrix.tolist()
    for vector in costs.vectors:
        row, values = cells[vector.true_class], vector.values
        fixed = row[vector.action]
        is_written = isinstance(values, Expression) and not isinstance(fixed, str)
        if is_written and np.isfinite(fixed):
            row[vector.action] = str(values + fixed if fixed else values)
        else:
            row[vector.action] = "by row"
    return {k: dict(zip(actions, row, strict=True)) for k, row in zip(classes, cells, strict=True)}
