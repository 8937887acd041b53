"""A column of numbers or times, cut into bins."""

import numpy as np

from ..._inputs.batch import Batch
from ..._inputs.columns import Content
from ..._inputs.messages import show_all, warn
from ..._inputs.sizes import check_table_size
from ..._kernels.types import Array, Floats
from .counted import Counted
from .edges import auto_bins, learn_quantile_edges, learn_uniform_edges
from .family import Axis
from .settings import AxisSettings

SMALL_BATCH = 200
FAR = 1e6  # the far end of an open bin lies this many spans beyond the edge


class Histogram(Axis):
    """A column cut into bins, whose edges are the points."""

    kind, family, has_cells = "histogram", Counted, True

    @classmethod
    def choose(
        cls, batch: Batch, settings: AxisSettings, columns: list[int], n_joint: int
    ) -> list[Axis]:
        """A stream keeps the edges of its first batch."""
        asked, earlier = settings.bins(batch.schema), batch.earlier.axes if batch.earlier else None
        auto = auto_bins(float(batch.target.class_weights.sum()), n_joint)
        edges, n_bins = {}, {}
        for j in columns:
            if earlier and isinstance(earlier[j], cls):
                edges[j] = earlier[j].points
            elif isinstance(bins := asked[j], np.ndarray):
                edges[j] = bins
            else:
                n_bins[j] = auto if bins is None else int(bins)
        if n_bins:
            edges |= _learn_edges(batch, settings.strategy, n_bins)
        return [cls(edges[j]) for j in columns]

    @property
    def size(self) -> int:
        return len(self.points) + 1

    def union(self, other: Axis, place: str) -> Axis:
        if not np.array_equal(self.points, other.points):
            raise ValueError(
                f"{place} has other bin edges in each model, so their counts cannot be added. "
                "Fit both with the same bins=, such as the first one's bin_edges_"
            )
        return self

    def values(self, content: Content, codes: Array, share: Floats | float, far: bool) -> Array:
        lows, highs = (ends[codes] for ends in bin_ends(self.points, content, far))
        return np.asarray(np.clip(lows * (1 - share) + highs * share, lows, highs))

    def is_valid(self, content: Content) -> bool:
        is_real = self.points.dtype == np.float64 and bool(np.isfinite(self.points).all())
        return is_real and content != "text"


def _learn_edges(batch: Batch, strategy: str, n_bins: dict[int, int]) -> dict[int, Floats]:
    table, target = batch.table, batch.target
    if strategy == "quantile":
        edges = learn_quantile_edges(table, target, n_bins)
    else:
        n_classes, total = len(target.classes), sum(n_bins.values())
        cause = f"It has {n_classes} classes, and bins asks for {total} bins"
        check_table_size(n_classes * total, cause, copies=8)
        edges = learn_uniform_edges(table, target, n_bins)
    if batch.is_stream and table.n_rows < max(SMALL_BATCH, 10 * max(n_bins.values())):
        warn(
            f"the bin edges of the columns {show_all(map(batch.schema.key, n_bins))} come from a "
            f"first batch of only {table.n_rows} rows, and cannot change later. Give edges in bins="
        )
    if batch.is_stream:
        warn(
            [
                f"{table.place(j)} is constant in the first batch, so it has one bin and can never "
                "carry evidence. Give edges in bins="
                for j in edges
                if not len(edges[j]) and n_bins[j] > 1
            ]
        )
    return edges


def bin_ends(edges: Floats, content: Content, far: bool) -> tuple[Floats, Floats]:
    """The least and greatest value of each bin. An open end is `far` out, or else at the edge."""
    if not len(edges):
        return np.array([-FAR * far]), np.array([FAR * far])
    lows, highs = edges, np.nextafter(edges, -np.inf)
    if content in ("date", "duration"):  # rows hold whole microseconds
        lows, highs = np.ceil(edges * 1e6 + 0.5) / 1e6, np.floor(edges * 1e6 - 0.5) / 1e6
        if (lows[:-1] > highs[1:]).any():
            raise ValueError(
                "a time column has a bin of about a microsecond or less, which rows cannot be made "
                "for; give the column as numbers"
            )
    with np.errstate(over="ignore"):
        reach = far * FAR * max(abs(edges[0]), abs(edges[-1]), 1)
        reach = reach if content == "number" else min(reach, 3e9)  # a century
        outer = np.nan_to_num([highs[0] - reach, lows[-1] + reach])
    return np.append(outer[0], lows), np.append(highs, outer[1])
