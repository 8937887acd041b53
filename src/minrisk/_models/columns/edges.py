"""Choose bin edges. A value x is in bin i when edges[i - 1] <= x < edges[i]."""

import numpy as np

from ..._formula import Coding
from ..._inputs.labels import Target
from ..._inputs.table import Table
from ..._kernels import isa, statistics
from ..._kernels.threads import map_items
from ..._kernels.types import Array, Floats

ALL_ROWS = 100_000  # above this, quantiles come from a sample
SAMPLE_ROWS = 50_000
MOST_AUTO_BINS = 256


def auto_bins(total_weight: float, n_joint_columns: int) -> int:
    """The rate that balances a histogram's bias and variance."""
    return int(min(max(round(total_weight ** (1 / (n_joint_columns + 2))), 2), MOST_AUTO_BINS))


def sample_rows(n_rows: int, size: int) -> Array:
    """One row from each of `size` equal stretches: in order, and the same on every run."""
    bounds = np.arange(size + 1, dtype=np.int64) * n_rows // size
    return np.asarray(np.random.default_rng(0).integers(bounds[:-1], bounds[1:]))


def between(lower: Floats, upper: Floats) -> Floats:
    """Midpoints that keep lower < edge <= upper, even for neighbouring floats."""
    middle = lower / 2 + upper / 2
    return np.where((lower < middle) & (middle <= upper), middle, upper)


def _with_finite_ends(ordered: Floats) -> Floats:
    """Sorted values with ±inf moved to well beyond the others, so that it can have an outer bin."""
    if not len(ordered) or (-np.inf < ordered[0] and ordered[-1] < np.inf):
        return ordered
    low, high = finite_range(ordered)
    low, high = (low, high) if low <= high else (0.0, 0.0)
    reach = 2 * ((high - low) or abs(high) or 1)
    return np.asarray(ordered.clip(*np.nan_to_num([low - reach, high + reach])))


def finite_range(values: Array) -> tuple[float, float]:
    """The least and greatest finite value, or (inf, -inf) if there is none."""
    finite = values[np.isfinite(values)].astype(np.float64)
    return float(finite.min(initial=np.inf)), float(finite.max(initial=-np.inf))


def quantile_edges(
    values: Array, weights: Array | None, n_bins: int
) -> tuple[Floats, Floats | None]:
    """Edges at the gaps nearest the quantiles, and the distinct values if each got its own bin."""
    values = np.asarray(values, np.float64)
    order = None if weights is None else np.argsort(values)
    ordered = np.sort(values) if order is None else values[order]
    present = slice(ordered.searchsorted(np.nan))
    ordered = _with_finite_ends(ordered[present])
    gaps = (ordered[1:] != ordered[:-1]).nonzero()[0]
    if len(gaps) < n_bins:
        return between(ordered[gaps], ordered[gaps + 1]), np.append(ordered[gaps], ordered[-1:])
    below: Array = gaps + 1.0
    total = float(len(ordered))
    if weights is not None and order is not None:
        running = np.cumsum(weights[order[present]], dtype=np.float64)
        below, total = running[gaps], running[-1]
    # The nudge breaks a tie the same way, however the weights were rounded.
    goals = np.arange(1, n_bins) * (total / n_bins * (1 - 1e-10))
    after = np.minimum(below.searchsorted(goals), len(gaps) - 1)
    before = np.maximum(after - 1, 0)
    chosen = gaps[np.unique(np.where(goals - below[before] <= below[after] - goals, before, after))]
    return between(ordered[chosen], ordered[chosen + 1]), None


def learn_quantile_edges(table: Table, target: Target, n_bins: dict[int, int]) -> dict[int, Floats]:
    weights = target.weights
    present: Array | slice = (
        slice(None) if weights is None or weights.all() else weights.nonzero()[0]
    )
    n_present = table.n_rows if isinstance(present, slice) else len(present)
    rows = present
    if n_present > ALL_ROWS:
        rows = sample_rows(n_present, SAMPLE_ROWS)
        rows = rows if isinstance(present, slice) else present[rows]

    def learn(j: int, rows: Array | slice) -> tuple[Floats, Floats | None]:
        values = table.column_numbers(j)[rows]
        return quantile_edges(values, None if weights is None else weights[rows], n_bins[j])

    columns = list(n_bins)
    found = map_items(lambda j: learn(j, rows), columns, 30 * min(n_present, ALL_ROWS))
    edges = {j: column_edges for j, (column_edges, _) in zip(columns, found, strict=True)}
    few = {j: values for j, (_, values) in zip(columns, found, strict=True) if values is not None}
    if few and rows is not present:
        # The sample may have missed a rare value, which is owed a bin of its own.
        missed = _columns_with_other_values(table, target, few)
        redone = map_items(lambda j: learn(j, present)[0], missed, 30 * n_present)
        edges.update(zip(missed, redone, strict=True))
    return edges


def _columns_with_other_values(table: Table, target: Target, known: dict[int, Floats]) -> list[int]:
    """Count in bins that each hold one known value or the gap between two."""
    columns = sorted(known)
    with np.errstate(over="ignore"):
        fences = [np.union1d(known[j], np.nextafter(known[j], np.inf)) for j in columns]
    fences = [edges[np.isfinite(edges)] for edges in fences]
    labels = isa.loops.Labels(np.broadcast_to(0, table.n_rows), target.weights, 1)
    codings = [Coding(position, edges, False) for position, edges in enumerate(fences)]
    cells = statistics.count_cells(table.numbers(columns), labels, codings)
    counts = np.split(cells[:, 0], np.cumsum([len(edges) + 2 for edges in fences])[:-1])
    return [
        j for j, c in zip(columns, counts, strict=True) if np.count_nonzero(c[:-1]) > len(known[j])
    ]


def uniform_edges(low: float, high: float, n_bins: int) -> Floats:
    if not low < high:
        return np.empty(0)
    edges = np.unique(2 * np.linspace(low / 2, high / 2, n_bins + 1)[1:-1])  # halved: no overflow
    return np.asarray(edges[edges > low])


def learn_uniform_edges(table: Table, target: Target, n_bins: dict[int, int]) -> dict[int, Floats]:
    columns = sorted(n_bins)
    lows, highs = statistics.column_ranges(table.numbers(columns), target.labels())
    return {j: uniform_edges(lows[i], highs[i], n_bins[j]) for i, j in enumerate(columns)}
