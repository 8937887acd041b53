"""The calibration that a policy fitted, as it shows it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal

from .._display import Printable, Sheet
from .._kernels.types import Floats
from .._rules.score_source import ScoreSource
from .._rules.sources import Source
from .._steps import Calibration, Logistic


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CalibrationSummary(Printable):
    """What `Policy.calibration_` holds. The fields of the other method are None.

    Attributes:
        method: "logistic" or "isotonic".
        classes: The sorted classes.
        slopes, intercepts, floors: By class. The calibrated probabilities are the softmax of
            slope × log(max(p, floor)) + intercept.
        x, y: The corners of the rising line from the source's probability of the second class to
            the calibrated one.
        centres, scale: Only with `logits`. A class's score becomes a logit as (score - centre) ×
            scale, and the softmax of those is what is calibrated.
    """

    method: Literal["logistic", "isotonic"]
    classes: list[Any]
    slopes: dict[Any, float] | None = None
    intercepts: dict[Any, float] | None = None
    floors: dict[Any, float] | None = None
    x: Floats | None = None
    y: Floats | None = None
    centres: dict[Any, float] | None = None
    scale: float | None = None

    def describe(self) -> str:
        """The calibration in words."""
        if self.centres is None:
            return self._describe_method()
        centres = ", ".join(f"{centre:.6g} for {label!r}" for label, centre in self.centres.items())
        return (
            f"The scores are centred on {centres}, and multiplied by {self.scale:.4g} to give "
            f"logits. {self._describe_method()}"
        )

    def _describe_method(self) -> str:
        if self.slopes is None or self.intercepts is None:
            assert self.x is not None and self.y is not None
            return (
                f"Isotonic calibration: the probability of {self.classes[1]!r} follows a rising "
                f"line with {len(self.x):,} corners, from {self.y[0]:.3g} to {self.y[-1]:.3g}."
            )
        if len(self.classes) != 2 or len(set(self.slopes.values())) > 1:
            return (
                "Logistic calibration: each class's log-probability gets a slope and an intercept."
            )
        first, second = self.classes
        shift = self.intercepts[second] - self.intercepts[first]
        return (
            f"Logistic calibration: the log-odds of {second!r} against {first!r} are multiplied "
            f"by {self.slopes[second]:.3g}, and then {abs(shift):.3g} is "
            f"{'taken off' if shift < 0 else 'added'}."
        )

    def _parts(self) -> list[Sheet | str]:
        if self.slopes is None or self.intercepts is None:
            return [self.describe()]
        rows = [[str(k), self.slopes[k], self.intercepts[k]] for k in self.classes]
        return [self.describe(), Sheet("The calibration", ["class", "slope", "intercept"], rows)]


def summary_of(calibration: Calibration, source: Source) -> CalibrationSummary:
    labels = source.classes.tolist()
    summary = _of_method(calibration, labels)
    if not isinstance(source, ScoreSource):
        return summary
    scored = [k for k, place in zip(labels, source.places, strict=True) if place is not None]
    centres = dict(zip(scored, source.units.centres.tolist(), strict=True))
    return replace(summary, centres=centres, scale=float(source.units.scale))


def _of_method(calibration: Calibration, labels: list[Any]) -> CalibrationSummary:
    if not isinstance(calibration, Logistic):
        x, y = calibration.x.copy(), calibration.y.copy()
        return CalibrationSummary(method="isotonic", classes=labels, x=x, y=y)
    slopes, intercepts, floors = (dict(zip(labels, p.tolist(), strict=True)) for p in calibration)
    return CalibrationSummary(
        method="logistic", classes=labels, slopes=slopes, intercepts=intercepts, floors=floors
    )
