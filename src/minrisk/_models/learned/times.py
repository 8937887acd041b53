"""Tell the times and running numbers whose effect passes from those that show a trend.

A storm on the last day of training says nothing about next month, but that new accounts are risky
still holds for newer ones. To tell which, the latest rows are held out at several cut-offs.
"""

from typing import NamedTuple

import numpy as np

from ..._inputs.labels import Target
from ..._inputs.table import Table
from ..._kernels.types import Array, Floats
from ..columns.edges import quantile_edges, sample_rows

GLANCE_ROWS, JUDGED_ROWS = 128, 2**17
FEWEST_NUMBERS = 50
MOST_GAP = 20  # between running numbers, on average: a sample of the rows still counts
LEAST_DISTINCT = 0.99
UNIX_SECONDS = (6e8, 4e9)  # from 1989 to 2096
YEARS = (1989, 2096)
FEWEST_TICKS = 20  # distinct values of a count of days or seconds
N_STRETCHES = 100
CUT_OFFS = (*np.arange(0.3, 0.96, 0.05).tolist(), 0.97, 0.98, 0.99)
RECENT_SHARE = 0.05
PSEUDO_ROWS = 10
CLEAR = 6.0  # nats by which two stretches differ, beyond one for each class
LEAST_SETBACK, MOST_SHOCKS = 0.05, 0.1  # as shares of the greatest gain
EARLY_ROWS, LEAST_EARLY_GAIN = 0.7, 0.5  # as shares of all rows, and of the greatest gain
MOST_EVENTS = 0.45  # the share of the rows outside the commonest class, where labels may come late
VANISHED = 0.05  # as a share of their earlier rate
SORTED = 0.05  # changes of class from one row to the next, as a share of those by chance


class _Forecast(NamedTuple):
    """How the latest rows foretell later ones, beside all earlier rows, in nats a row."""

    gain: float  # the greatest clear one
    cut: int  # the first stretch after the cut-off of that gain
    setback: float  # the greatest clear loss


def passing_times(
    table: Table, target: Target, is_categorical: list[bool], customers: Array | None
) -> list[int]:
    """The columns of times and running numbers whose effect ends with the training rows."""
    passing = []
    glance = table.take(sample_rows(table.n_rows, min(table.n_rows, GLANCE_ROWS)))
    for j in _whole_or_dates(glance):
        if is_categorical[j]:
            continue
        column = table.column(j)
        values = column.numbers()
        some = glance.column(j).numbers()
        is_time = column.content == "date" or _is_unix_time(some) or _are_digit_dates(some)
        if not (is_time or _is_running_number(values, customers) or _counts_up(values)):
            continue
        is_sorted_file = not is_time and _is_sorted_by_class(values, target.codes, customers)
        if is_sorted_file or not _has_trend(values, target):
            passing.append(j)
    return passing


def _whole_or_dates(glance: Table) -> list[int]:
    """The columns of dates, and of whole numbers that are many or large."""
    if glance.is_dense_matrix:
        numbers = glance.data.astype(np.float64)
        is_date = np.zeros(glance.n_columns, bool)
    else:
        blank = np.full(glance.n_rows, np.nan)
        is_date = np.array([column.content == "date" for column in glance.data])
        kept = [c.numbers() if c.content == "number" else blank for c in glance.data]
        numbers = np.column_stack(kept).astype(np.float64)
    numbers = np.sort(numbers, axis=0)
    is_whole = ~(np.floor(numbers) < numbers).any(axis=0)
    is_many = (numbers[1:] > numbers[:-1]).sum(axis=0) + 1 >= FEWEST_TICKS
    is_large = numbers[0] >= YEARS[0] * 100
    return np.flatnonzero(is_date | (is_whole & is_many) | is_large).tolist()


def _is_unix_time(values: Array) -> bool:
    """Whether these could all be seconds since 1970, or thousandths of them and so on."""
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    units = (1, 1e3, 1e6, 1e9)
    return any(UNIX_SECONDS[0] * unit <= low < high <= UNIX_SECONDS[1] * unit for unit in units)


def _are_digit_dates(values: Array) -> bool:
    """Whether these could all be dates in digits, such as 202401, 20240131 or 2024013118."""
    values = values[np.isfinite(values)].astype(np.float64)
    if len(values) < FEWEST_TICKS or values.min() < YEARS[0] * 100 or (values % 1).any():
        return False
    n_digits = int(np.log10(values.max())) + 1
    years, months = np.divmod(values // 10.0 ** (n_digits - 6), 100)
    days = values // 10.0 ** (n_digits - 8) % 100 if n_digits >= 8 else 1
    are_dates = (years >= YEARS[0]) & (years <= YEARS[1]) & (months >= 1) & (months <= 12)
    return n_digits in (6, 8, 10, 12, 14) and bool((are_dates & (days >= 1) & (days <= 31)).all())


def _counts_up(values: Array) -> bool:
    """Whether the rows are in the order of these whole numbers, as those of a log are in time.

    A clock ticks evenly, unlike an amount or an age that a file happens to be sorted by.
    """
    first = values[:GLANCE_ROWS][np.isfinite(values[:GLANCE_ROWS])]
    if (first[1:] < first[:-1]).any() and (first[1:] > first[:-1]).any():
        return False
    values = values[np.isfinite(values)].astype(np.float64)
    steps = np.diff(values)
    if np.count_nonzero(steps) + 1 < FEWEST_TICKS or (steps.min() < 0 < steps.max()):
        return False
    fifths = np.histogram(values, 5)[0] / len(values)
    return bool(fifths.min() > 0.1 and not (values % 1).any())


def _is_running_number(values: Array, customers: Array | None) -> bool:
    """Whether the rows, or the customers, have distinct and nearly consecutive numbers."""
    if customers is not None:
        one_of_each = np.zeros(int(customers.max()) + 1, values.dtype)
        one_of_each[customers] = values
        if (one_of_each[customers] == values).all():
            values = one_of_each
    values = values[np.isfinite(values)]
    if len(values) < FEWEST_NUMBERS:
        return False
    if float(values.max()) - float(values.min()) + 1 < LEAST_DISTINCT * len(values):
        return False
    gaps = np.diff(np.sort(values).astype(np.float64))
    # The median lets the numbers jump now and then, as from one year's series to the next.
    is_dense = np.median(gaps) <= min(MOST_GAP, len(values) / FEWEST_NUMBERS)
    return bool(is_dense and np.count_nonzero(gaps) >= LEAST_DISTINCT * len(gaps))


def _is_sorted_by_class(values: Array, classes: Array, customers: Array | None) -> bool:
    """Whether the numbers were given out class by class, which looks like a trend but is none."""
    rows = np.arange(len(values)) if customers is None else np.unique(customers, True)[1]
    in_order = classes[rows[np.argsort(values[rows])]]
    counts = np.bincount(in_order)
    changes = np.count_nonzero(in_order[1:] != in_order[:-1]) - (np.count_nonzero(counts) - 1)
    return bool(changes <= SORTED * (len(rows) - (counts**2).sum() / len(rows)))


def _has_trend(values: Array, target: Target) -> bool:
    """Whether the latest rows foretell later ones better than all earlier rows do.

    That must be clearly so at some cut-off, and clearly wrong at none. The gain must also dwarf
    the passing shocks, or the last of those would be taken for a trend.
    """
    rows = np.flatnonzero(np.isfinite(values))
    rows = rows[sample_rows(len(rows), JUDGED_ROWS)] if len(rows) > JUDGED_ROWS else rows
    weights = None if target.weights is None else target.weights[rows]
    edges, _ = quantile_edges(values[rows], weights, N_STRETCHES)
    if len(edges) < 2:
        return False
    n_classes = len(target.classes)
    cells = edges.searchsorted(values[rows], "right") * n_classes + target.codes[rows]
    totals = np.bincount(cells, weights, (len(edges) + 1) * n_classes)
    counts = totals.astype(np.float64).reshape(-1, n_classes)
    forecast = _forecast(counts)
    return (
        forecast.setback < LEAST_SETBACK * forecast.gain
        and _shocks(counts) < MOST_SHOCKS * forecast.gain
        and not _may_be_late_labels(counts, forecast)
    )


def _may_be_late_labels(counts: Floats, forecast: _Forecast) -> bool:
    """Whether the trend is that rare events, such as frauds, fade out toward the latest rows.

    So they do if they are reported late. A real fall shows in the early rows too, and leaves some.
    """
    sizes = counts.sum(axis=1)
    events = sizes - counts[:, counts[: forecast.cut].sum(axis=0).argmax()]

    def rates_around(cut: int) -> tuple[float, float]:
        return events[:cut].sum() / sizes[:cut].sum(), events[cut:].sum() / sizes[cut:].sum()

    before, after = rates_around(forecast.cut)
    if not after < before < MOST_EVENTS:
        return False
    n_early = min(int(sizes.cumsum().searchsorted(EARLY_ROWS * sizes.sum())) + 1, len(sizes) - 1)
    early, late = rates_around(n_early)
    if n_early < 3 or late < VANISHED * early:
        return True
    return _forecast(counts[:n_early]).gain < LEAST_EARLY_GAIN * forecast.gain


def _forecast(counts: Floats) -> _Forecast:
    """Try each cut-off on the (stretches, classes) counts, of which there are three or more."""
    n_classes = counts.shape[1]
    before = np.vstack([np.zeros(n_classes), counts.cumsum(axis=0)])
    shares = before.sum(axis=1) / counts.sum()
    gains, setbacks = [(0.0, 0)], [0.0]
    for cut in np.unique(shares.searchsorted(CUT_OFFS).clip(2, len(counts) - 1)):
        width = min(RECENT_SHARE, 1 - shares[cut])
        start = int(np.clip(shares.searchsorted(shares[cut] - width), 1, cut - 1))
        past, later = before[cut], counts[cut:].sum(axis=0)
        recent = counts[start:cut].sum(axis=0)
        usual = (past + 1 / n_classes) / (past.sum() + 1)
        latest = (recent + PSEUDO_ROWS * usual) / (recent.sum() + PSEUDO_ROWS)
        gain = float(later @ np.log(latest / usual) / later.sum())
        if gain > 0 and _differ(past, later):
            gains.append((gain, int(cut)))
        elif gain < 0 and _differ(recent, later) and _differ(before[start], recent):
            setbacks.append(-gain)
    return _Forecast(*max(gains), max(setbacks))


def _shocks(counts: Floats) -> float:
    """By how many nats a row neighbouring stretches differ, beyond what chance could explain."""
    first, second = counts[:-1], counts[1:]
    sizes = first.sum(axis=1, keepdims=True), second.sum(axis=1, keepdims=True)
    shares = (first + second) / (sizes[0] + sizes[1])
    variances = shares * (1 / sizes[0] + 1 / sizes[1])
    squares = ((first / sizes[0] - second / sizes[1]) ** 2)[shares > 0] / variances[shares > 0]
    freedom = len(squares) - len(first)
    return float((squares.sum() - freedom - np.sqrt(3 * freedom)) / (2 * counts.sum()))


def _differ(first: Floats, second: Floats) -> bool:
    """Whether two counts of the classes clearly differ in their shares, by a likelihood ratio."""
    counts = np.array([first, second])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    seen = counts > 0
    nats = counts[seen] @ np.log(counts[seen] / expected[seen])
    return bool(nats > CLEAR + len(first) - 2)
