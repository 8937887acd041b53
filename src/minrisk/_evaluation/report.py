"""What `evaluate` returns, and how it prints."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from .._costs.display import as_sheet
from .._costs.expressions import Expression
from .._costs.table import CostTable
from .._display import Printable, Sheet, Span, cell_text
from .._kernels.types import Array, Floats

SHOWN_LABELS = 20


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
            None if the decisions were given.
        confusion: `[true class, action]`: the rows, after any weights and priors. It adds up to
            `n_rows`.
        classes, actions: The labels of the rows and columns of `confusion`.
        gain: The baseline's risk less `risk`. None without a baseline.
        gain_interval: (low, high) for the gain, from the same rows under both rules.
        limits: From `Policy.evaluate`: the share that each limit reached. Else None.
        n_rows: The number of rows, each counted `repeats` times.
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
    n_rows: float | None = None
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
    _limit_names: tuple[str, ...] = ()
    _parities: tuple[str, ...] = ()
    _constant_action: Any = None
    _misfit: tuple[int, float, float, float] | None = None

    def to_dict(self) -> dict[str, Any]:
        """Each attribute as plain Python numbers and lists."""
        values = {f.name: getattr(self, f.name) for f in fields(self) if f.name[0] != "_"}
        limits = {} if values.pop("limits") is None else {"limits": copy.deepcopy(self.limits)}
        return {name: np.asarray(value).tolist() for name, value in values.items()} | limits

    def _parts(self) -> list[Sheet | str]:
        interval = f"{100 * self.confidence:.10g}% interval"
        scores = [
            ["AUC", self.auc],
            ["Brier score", self.brier],
            ["log-loss", self.log_loss],
            ["calibration slope", self.calibration_slope],
        ]
        sheets = [
            Sheet("What the decisions cost", ["", "cost per row", interval], self._costs()),
            Sheet("The limits", ["limit", "share reached"], self._reached()),
            self._counts(),
            Sheet("How often the decisions are right", ["", "rate", interval], self._diagnostics),
            Sheet(
                "How good the probabilities are",
                ["probabilities", "score"],
                [s for s in scores if s[1] is not None],
            ),
        ]
        return [*self._setting(), *(sheet for sheet in sheets if sheet.rows), *self._verdict()]

    def _setting(self) -> list[Sheet | str]:
        if self.n_rows is None:
            return []
        rows = f"{self.n_rows:,.10g} rows"
        if self._is_weighted:
            rows += " of unequal weight"
        if self._is_reweighed:
            rows += ", reweighted by the priors in every figure and count"
        if isinstance(self._cost_cells, str):
            return [f"{rows}, under {self._cost_cells}."]
        sheet = as_sheet(self._cost_cells)
        return [f"{rows}, under this cost:", sheet._replace(header=["cost", *sheet.header[1:]])]

    def _costs(self) -> list[list[Any]]:
        single = "best single action, without limits" if self.limits else "best single action"
        figures: list[list[Any]] = [
            ["risk", self.risk, Span(*self.interval)],
            ["promised by the probabilities", self.promised_risk, ""],
            [f"{single}: {cell_text(self._constant_action)}", self.constant_risk, ""],
            ["lost to miscalibration", self.calibration_regret, ""],
        ]
        if self.gain_interval is not None:
            figures.append(["gain over the baseline", self.gain, Span(*self.gain_interval)])
        return [figure for figure in figures if figure[1] is not None]

    def _reached(self) -> list[list[Any]]:
        reached: list[list[Any]] = []
        for name, share in zip(self._limit_names, self.limits or (), strict=True):
            if name in self._parities:
                shares = [value for value in share.values() if value == value] or [np.nan]
                name, share = f"{name}, the gap", max(shares) - min(shares)
            elif isinstance(share, dict):
                counted = {group: value for group, value in share.items() if value == value}
                group = max(counted, key=counted.__getitem__, default=None)
                name, share = f"{name}, at most in {cell_text(group)}", counted.get(group, np.nan)
            reached.append([name, share])
        return reached

    def _counts(self) -> Sheet:
        caption = "Rows by true class and action"
        if self._is_reweighed or self._is_weighted:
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
        row[vector.action] = str(values + fixed) if is_written and np.isfinite(fixed) else "by row"
    return {k: dict(zip(actions, row, strict=True)) for k, row in zip(classes, cells, strict=True)}
