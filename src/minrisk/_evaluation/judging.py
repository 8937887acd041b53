"""From the rows to their report."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._decision.proba import Proba
from .._inputs.sizes import check_memory
from .._inputs.table import Table
from .._kernels.threads import map_items
from .._kernels.types import Array, Floats
from .calibration_test import find_misfit
from .corrected_sample import CorrectedSample, sample_of
from .limit_checks import CountedLimit, check_limit
from .rates import diagnostics, rates_by_class
from .recalibration import calibration_regret
from .report import Report
from .rows import JudgedRows
from .scores import corrected_scores, scores_of


@dataclass(frozen=True, eq=False, kw_only=True)
class Judge:
    """What is the same for a report and for its segments.

    Attributes:
        confidence: That of the intervals.
        positive: The position of the class that the scores are about.
        names_positive: Whether that class is known, so that the rates can go by their usual names.
        follows_proba: Whether the decisions are simply the best under the probabilities.
        cost_cells: The cost, as the report shows it.
    """

    confidence: float
    positive: int
    names_positive: bool
    follows_proba: bool
    cost_cells: dict[Any, dict[Any, Any]] | str

    def report(
        self,
        rows: JudgedRows,
        proba: Floats | None,
        n_rows: float,
        limits: Sequence[CountedLimit] | None = None,
        segments: Mapping[Any, Array] | None = None,
    ) -> Report:
        """The report on these rows, and on those at each segment's positions."""
        report = self._judge_decisions(rows, n_rows)
        if proba is not None:
            report = replace(report, **self._judge_probabilities(proba, rows))
        if limits is not None:
            checks = [check_limit(limit, rows, self.confidence) for limit in limits]
            report = replace(report, limits=[c.shares() for c in checks], limit_checks=checks)
        if segments is None:
            return report
        weighted = rows.with_priors_as_weights()
        parts = {
            group: self._segment(weighted, proba, limits, members, report)
            for group, members in segments.items()
        }
        return replace(report, segments=parts)

    def _segment(
        self,
        all_rows: JudgedRows,
        proba: Floats | None,
        limits: Sequence[CountedLimit] | None,
        members: Array,
        whole: Report,
    ) -> Report:
        rows = all_rows.take(members)
        report = self.report(
            rows,
            None if proba is None else proba[members],
            float(rows.repeats.sum()),
            None if limits is None else [limit.take(members) for limit in limits],
        )
        checks, notes = report.limit_checks, []
        if all_rows.clusters is not None and rows.clusters is None:
            notes = ["These rows are all of one cluster, so the intervals hold only for that one."]
        return replace(
            report,
            limit_checks=checks and [check.without_status() for check in checks],
            _is_reweighed=whole._is_reweighed,  # noqa: SLF001
            _notes=notes,
        )

    def _judge_decisions(self, rows: JudgedRows, n_rows: float) -> Report:
        """The part of the report that needs no probabilities."""
        costs, confidence = rows.costs, self.confidence
        check_memory(
            8 * len(costs.classes) * len(costs.actions), "The report counts each class by action"
        )
        sample = sample_of(rows)
        risk, interval = sample.risk(confidence)
        gain, gain_interval = sample.gain(confidence)
        constants, rates = sample.constant_risks(), rates_by_class(sample, confidence)
        positive = self.positive if self.names_positive else None
        report = Report(
            risk=risk,
            interval=interval,
            confidence=confidence,
            promised_risk=None,
            constant_risk=float(constants.min()),
            calibration_regret=None,
            confusion=sample.confusion(n_rows),
            classes=costs.classes.copy(),
            actions=costs.actions.copy(),
            gain=gain,
            gain_interval=gain_interval,
            n_rows=_as_count(n_rows),
            rates=rates.values,
            rate_intervals=rates.intervals,
            _cost_cells=self.cost_cells,
            _is_reweighed=rows.has_priors,
            _is_weighted=rows.importance is not None,
            _diagnostics=diagnostics(sample, rates, positive, confidence),
            _constant_action=costs.actions.tolist()[int(np.argmin(constants))],
        )
        if not isinstance(sample, CorrectedSample):
            return replace(report, n_labelled=report.n_rows)
        return replace(
            report,
            n_labelled=_as_count(float(rows.repeats @ sample.labelling.is_seen)),
            unverified_share=sample.mean(sample.is_unverified * 1.0),
            unverified_risk=sample.unverified_risk(),
        )

    def _judge_probabilities(self, proba: Floats, rows: JudgedRows) -> dict[str, Any]:
        """The promise, the scores, the regret and the misfit, by their names in `Report`."""
        promised = Proba(Table(proba), rows.costs).mean_risk(rows.taken, rows.shares())
        labelled, chances, verifiable = rows, proba, 1.0
        scores: Callable[[], Any] = partial(
            scores_of, proba, rows.truth, rows.shares(), self.positive
        )
        if rows.labelling is not None:
            if not rows.labelling.is_seen.any():
                return {"promised_risk": promised}
            labelled, chances = rows.labelled(), proba[rows.labelling.is_seen]
            verifiable = float(rows.shares() @ (rows.labelling.propensity > 0))
            scores = partial(corrected_scores, proba, rows, self.positive)
        tasks: list[Callable[[], Any]] = [
            lambda: (
                verifiable * calibration_regret(chances, labelled) if self.follows_proba else None
            ),
            partial(find_misfit, chances, labelled, self.positive, 1 - self.confidence),
            scores,
        ]
        regret, misfit, found = map_items(operator.call, tasks, 50 * len(proba))
        return {
            "promised_risk": promised,
            "calibration_regret": regret,
            "_misfit": misfit and tuple(misfit),
            **found,
        }


def _as_count(count: float) -> float:
    return int(count) if count.is_integer() else count
