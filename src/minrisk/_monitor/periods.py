"""The labels of periods: reading them, putting them in order and storing them."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import check_length
from .._inputs.columns import as_time, is_missing
from .._inputs.labels import read_vector
from .._inputs.messages import show
from .._kernels.types import Array
from .._libraries import if_loaded

MOST_PERIODS = 10_000  # in one batch
EPOCH = dt.datetime(1970, 1, 1)
MONTHS = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|"
    "nov(ember)?|dec(ember)?"
)
# Dates whose text does not sort as they do: "March", "5 Mar 2024", "03/2024" and "31.3.24".
UNSORTED_DATE = re.compile(
    rf"[\d\W]*({MONTHS})[\d\W]*|(\d\d?[-/.]){{1,2}}\d{{4}}\b.*|\d\d?[/.]\d\d?[/.]\d\d",
    re.IGNORECASE,
)


class Period(NamedTuple):
    """`label` is what the user gave. Labels with the same `key` are one period, and keys sort."""

    label: Any
    key: Any
    kind: str
    text: str


def read_period(label: Any) -> Period:
    """One period. A day is the same period as a date, a timestamp or a NumPy time."""
    if isinstance(label, np.generic) and not isinstance(label, np.datetime64 | np.timedelta64):
        label = label.item()
    if isinstance(label, tuple) and label:
        labels, keys, kinds, texts = zip(*map(read_period, label), strict=True)
        return Period(labels, keys, f"({', '.join(kinds)})", f"({', '.join(texts)})")
    if not hasattr(label, "__len__") and is_missing(label):
        raise ValueError("period is missing (None, NaN or NaT). Give the day or month of the rows")
    if isinstance(label, str):
        if UNSORTED_DATE.fullmatch(label):
            raise ValueError(
                f"period is {show(label)}, but such text does not sort in the order of time. Pass "
                "dates, or text with the year first, such as '2024-03'"
            )
        return Period(label, (_in_natural_order(label), label), "text", label)
    if isinstance(label, int | float) and math.isfinite(label):
        return Period(label, label, "a number", f"{label:.15g}")
    if _is_pandas_period(label):
        return Period(label, _time_period(label.start_time).key, "a date", str(label))
    if isinstance(label, dt.date | np.datetime64):
        return _time_period(label)
    raise TypeError(
        f"period must be a date, a finite number, text or a tuple of those, not {show(label)}"
    )


def _in_natural_order(text: str) -> tuple[Any, ...]:
    """A key by which "week 9" comes before "week 10"."""
    parts = re.split(r"([0-9]{1,18})", text)
    return tuple(int(part) if i % 2 else part for i, part in enumerate(parts))


def _is_pandas_period(label: Any) -> bool:
    return isinstance(label, if_loaded("pandas", "Period") or ())


def _time_period(label: Any) -> Period:
    time = as_time(label).astype("M8[us]").item()
    if not isinstance(time, dt.datetime):
        raise ValueError(f"period is {show(label)}, which is outside the years 1 to 9999")
    if getattr(label, "tzinfo", None) is not None:
        return Period(label, time, "a date with a time zone", f"{time} UTC")
    return Period(label, time, "a date", str(time).removesuffix(" 00:00:00"))


def split_by_period(given: Any, n_rows: int) -> list[tuple[Period, Array | slice]]:
    """Each period with its rows. `given` is one label, or a label for each row."""
    if isinstance(given, np.ndarray) and not given.ndim:
        given = given[()]
    if isinstance(given, str | bytes | tuple | Mapping) or not hasattr(given, "__len__"):
        period = read_period(given)
        return [(period, slice(None))] if n_rows else []
    codes, labels = _factorized(given)
    check_length("period", len(codes), n_rows)
    if n_rows and codes.min() < 0:
        raise ValueError(f"period is missing (None, NaN or NaT) in row {codes.argmin()}")
    counts = np.bincount(codes, minlength=len(labels))
    if (n_periods := np.count_nonzero(counts)) > MOST_PERIODS:
        raise ValueError(
            f"period has {n_periods:,} distinct values, where a batch may have {MOST_PERIODS:,}. "
            "Round times to their hour, day or week"
        )
    if n_periods == 1:
        return [(read_period(labels[codes[0]]), slice(None))]
    narrow = codes.astype(np.min_scalar_type(len(labels)))  # which NumPy sorts in one or two passes
    members = np.split(np.argsort(narrow, kind="stable"), counts.cumsum()[:-1])
    return [(read_period(labels[code]), members[code]) for code in np.flatnonzero(counts)]


def _factorized(given: Any) -> tuple[Array, list[Any]]:
    """A code for each row, which is -1 if it has no period, and the label of each code."""
    if str(getattr(given, "dtype", "")).startswith("period["):
        codes, periods = given.factorize()
        return codes, list(periods)
    column = read_vector(given, "period")
    if column.content == "duration":
        raise TypeError("period holds durations. Pass dates, numbers or text")
    codes, levels = column.factorized()
    if column.content != "date":
        return codes, levels.tolist()
    times = [EPOCH + dt.timedelta(seconds=seconds) for seconds in levels[: MOST_PERIODS + 1]]
    if column.zoned:
        return codes, [time.replace(tzinfo=dt.UTC) for time in times]
    return codes, [time.date() if time.time() == dt.time() else time for time in times]


def check_one_kind(periods: Iterable[Period]) -> None:
    """Refuse periods that have no order among them."""
    by_kind = {period.kind: period for period in periods}
    if len(by_kind) > 1:
        first, second = list(by_kind.values())[:2]
        raise ValueError(
            f"the period {show(second.label)} is {second.kind}, but {show(first.label)} is "
            f"{first.kind}, so they cannot be put in order. Label all periods in one way"
        )


def label_state(label: Any) -> Any:
    """A label as data that a saved file gives back with its type."""
    if isinstance(label, tuple):
        return tuple(map(label_state, label))
    if _is_pandas_period(label):
        return {"start": label.start_time.isoformat(), "frequency": label.freqstr}
    if isinstance(label, dt.date):
        return {"time" if isinstance(label, dt.datetime) else "date": label.isoformat()}
    return label


def stored_label(state: Any) -> Any:
    if isinstance(state, tuple):
        return tuple(map(stored_label, state))
    if not isinstance(state, dict):
        return state
    if "date" in state:
        return dt.date.fromisoformat(state["date"])
    if "time" in state:
        return dt.datetime.fromisoformat(state["time"])
    import pandas

    return pandas.Period(state["start"], state["frequency"])
