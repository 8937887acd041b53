"""What a rule did on the reference rows, which is what drift is measured from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._kernels.types import Floats
from .batches import Decided, recorded_figures
from .sums import Figures

TAIL = 0.01  # of the reference's promises lie beyond each cap, at most


class Baseline(NamedTuple):
    """The figures of the reference, and the caps between which drift holds a promised cost."""

    caps: tuple[float, float]
    figures: Figures

    @classmethod
    def of(cls, rows: Decided, tolerance: float) -> Baseline:
        promises = rows.promises[~np.isnan(rows.promises)]
        if not len(promises):
            raise ValueError(
                "reference has no rows that the policy can score. Pass rows from before launch"
            )
        caps = _caps(promises, tolerance)
        return cls(caps, recorded_figures(rows._replace(limits={}), caps))

    @property
    def n_rows(self) -> float:
        return float(self.figures["promise"].moments.bottom[0])

    def is_like(self, other: Baseline) -> bool:
        """Whether both are the same but for rounding, which differs between processors."""
        pairs = [(np.array(self.caps), np.array(other.caps))]
        pairs += [(sums.table, other.figures[name].table) for name, sums in self.figures.items()]
        return all(np.allclose(ours, theirs, rtol=1e-7, atol=0) for ours, theirs in pairs)


def _caps(promises: Floats, tolerance: float) -> tuple[float, float]:
    """Quantiles, moved apart if they would leave the mean no room to drift."""
    low, high = np.quantile(promises, [TAIL, 1 - TAIL]).tolist()
    mean = float(promises.clip(low, high).mean()) or float(promises.mean())
    room = abs(mean) or high - low or 1.0
    return min(low, mean - room), max(high, mean + (1 + 2 * tolerance) * room)
