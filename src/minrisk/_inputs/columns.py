"""One column of any type, as numbers or as codes into its distinct values."""

from __future__ import annotations

import datetime as dt
from numbers import Complex, Integral, Number, Real
from typing import Any, Literal, NamedTuple

import numpy as np

from .._kernels.factorize import factorize_bytes, factorize_objects, lists_text, plain_floats
from .._kernels.strings import factorize_strings
from .._kernels.types import Array, Floats
from .._libraries import if_loaded
from .messages import show
from .text import is_plain_number

Content = Literal["number", "text", "date", "duration", "empty"]
CONTENT_WORDS = {
    "number": "numbers",
    "text": "text",
    "date": "dates",
    "duration": "durations",
    "empty": "only missing cells",
}
EXACT_INTEGERS = 2**53  # below this size, float64 holds every integer


class Column(NamedTuple):
    """Without `levels`, the values are numbers and NaN is missing; times are in seconds.

    With `levels`, the values are positions in it and -1 is missing. A level may be unused.
    """

    values: Array
    content: Content = "number"
    levels: Array | None = None
    categorical: bool = False  # declared so by its dtype, or boolean
    ordered: bool = False  # its dtype lists the levels in an order that someone chose
    zoned: bool = False  # dates that came with a time zone

    def numbers(self) -> Array:
        if self.levels is None:
            return self.values
        return np.append(self.levels.astype(np.float64), np.nan).take(self.values)

    def missing(self) -> Array:
        return np.isnan(self.values) if self.levels is None else self.values < 0

    def is_empty(self) -> bool:
        first = self.values.item(0) if len(self.values) else None
        may_be = first is None or (first != first if self.levels is None else first < 0)
        return may_be and bool(self.missing().all())

    def take(self, rows: Array | slice) -> Column:
        return self._replace(values=self.values[rows])

    def factorized(self) -> tuple[Array, Array]:
        """Codes, and the distinct values in no set order."""
        if self.levels is not None:
            return self.values, self.levels
        if self.values.dtype.kind != "f":
            return factorize_bytes(self.values)
        # Adding 0 turns -0.0 into 0.0, whose bytes differ.
        codes, levels = factorize_bytes(np.add(self.values, 0.0, dtype=np.float64))
        return _drop_levels(codes, levels.astype(self.values.dtype), np.isnan(levels))

    def describe(self) -> str:
        words = CONTENT_WORDS[self.content]
        if self.content == "text" and self.levels is not None and not self.is_empty():
            # The cell to show is the one that kept a CSV reader from taking numbers.
            odd = np.array([not is_plain_number(level) for level in self.levels] + [False])
            suspects = odd.take(self.values)
            row = int(np.argmax(suspects if suspects.any() else self.values >= 0))
            return f"{words} such as {show(self.levels[self.values[row]])} (row {row})"
        return words


def is_masked_array(value: Any) -> bool:
    """It does not import `numpy.ma`, which takes as long as the rest of a first call."""
    return isinstance(value, if_loaded("numpy.ma", "MaskedArray") or ())


def _has_masked_cells(value: Any) -> bool:
    return is_masked_array(value) and np.ma.is_masked(value)


def as_array(value: Any, name: str) -> Array:
    """An array in which numbers listed beside text are still numbers, and integers are exact."""
    if isinstance(value, np.ndarray):
        return value if _has_masked_cells(value) else np.asarray(value)
    # As NumPy's own strings, every cell would take the room of the longest.
    has_text = isinstance(value, list | tuple) and lists_text(value)
    try:
        array = np.asarray(value, object if has_text else None)
        if has_text and array.ndim == 1 and not {list, tuple}.isdisjoint(map(type, value)):
            raise ValueError("some rows are lists")
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if isinstance(value, list | tuple) and array.ndim == 2 and any(map(_has_masked_cells, value)):
        return np.ma.array(array, mask=[np.ma.getmaskarray(row) for row in value])
    is_altered = array.dtype.kind in "US" or (
        isinstance(value, list | tuple) and _rounds_integers(value, array)
    )
    return np.asarray(value, dtype=object) if is_altered else array


def _rounds_integers(listed: Any, array: Array) -> bool:
    if array.dtype != np.float64 or not (large := np.abs(array) >= EXACT_INTEGERS).any():
        return False
    return any(isinstance(cell, Integral) for cell in np.asarray(listed, dtype=object)[large])


def read_column(array: Array, name: str) -> Column:
    if is_masked_array(array):
        missing, data = np.ma.getmaskarray(array), np.ma.getdata(array)
        data = np.where(missing, np.array(None), data) if array.dtype == object else data
        return with_missing(read_column(data, name), missing)
    kind = array.dtype.kind
    if kind in "fiub":
        return Column(array, categorical=kind == "b")
    if kind in "Mm":
        return Column(to_seconds(array), "date" if kind == "M" else "duration")
    if kind in "US":
        codes, levels = factorize_bytes(array)
        return Column(codes, "text", levels)
    if kind in "OT":
        return _read_objects(array.astype(object, copy=False), name)
    if kind == "V" and np.can_cast(array.dtype, np.float32):  # such as bfloat16
        return Column(array.astype(np.float32))
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real")
    raise TypeError(f"{name} has the dtype {array.dtype}, which is not numbers, text or time")


def with_missing(column: Column, missing: Array) -> Column:
    if not missing.any():
        return column
    values = column.values
    if column.levels is None and values.dtype.kind != "b" and fits_float(values):
        return column._replace(values=np.where(missing, np.nan, values))
    codes, levels = column.factorized()
    return column._replace(values=np.where(missing, -1, codes), levels=levels)


def fits_float(numbers: Array) -> bool:
    if numbers.dtype.kind == "f" or not numbers.size:
        return True
    return int(numbers.min()) > -EXACT_INTEGERS and int(numbers.max()) < EXACT_INTEGERS


def to_seconds(times: Array) -> Floats:
    """Since 1970, or long. The same time gives the same float in every unit."""
    unit = np.datetime_data(times.dtype)[0]
    ticks_a_second = {"ms": 10**3, "us": 10**6, "ns": 10**9, "ps": 10**12}.get(unit, 1)
    in_unit = times.astype(f"{times.dtype.kind}8[{unit if ticks_a_second > 1 else 's'}]")
    ticks = in_unit.view(np.int64)
    whole = ticks // ticks_a_second
    if (whole * ticks_a_second == ticks).all() and not np.isnat(times).any():  # as most times are
        return whole.astype(np.float64)
    whole, rest = np.divmod(np.abs(ticks), ticks_a_second)
    return np.where(np.isnat(times), np.nan, np.copysign(whole + rest / ticks_a_second, ticks))


def _read_objects(array: Array, name: str) -> Column:
    floats = plain_floats(array)
    if floats is not None:
        return Column(floats)
    try:
        codes, levels = factorize_strings(array) or factorize_objects(array)
    except TypeError:  # a cell cannot be hashed
        for row, cell in enumerate(array):
            if not _is_scalar(cell):
                raise _wrong_type(name, row, cell) from None
        codes, levels = factorize_objects(
            np.fromiter((None if _marks_missing(cell) else cell for cell in array), object)
        )
    return from_levels(codes, levels, name)


def from_levels(codes: Array, values: list[Any], name: str, categorical: bool = False) -> Column:
    """The column whose cells are `values[code]`, where the values are Python objects."""
    levels = np.fromiter(values, object, len(values))
    types = set(map(type, values))
    if types == {str}:
        return Column(codes, "text", levels, categorical)
    codes, levels = _drop_levels(codes, levels, np.array([is_missing(v) for v in values], bool))
    if _are_id_objects(levels):
        return Column(
            codes, "text", np.array([str(level) for level in levels], object), categorical
        )
    contents = [_content_of(level) for level in levels]
    if not contents:
        return Column(codes, "empty", np.empty(0), categorical)
    if None in contents and categorical:  # such as the intervals of pandas.cut
        return Column(codes, "text", np.array([str(level) for level in levels], object), True)
    for position, content in enumerate(contents):
        if content is None or content != contents[0]:
            row = int(np.argmax(codes == position))
            if content is None:
                raise _wrong_type(name, row, levels[position])
            raise ValueError(
                f"{name} mixes types: it has {show(levels[0])}, but row {row} is "
                f"{show(levels[position])}. Use one type, and None or NaN for a missing cell"
            )
    if contents[0] == "text":
        return Column(codes, "text", levels, categorical)
    if contents[0] == "number":
        numbers = _number_array(levels, name)
        return Column(codes, "number", numbers, categorical or numbers.dtype == bool)
    seconds = np.array([*(to_seconds(np.array([as_time(t)]))[0] for t in levels), np.nan])
    zoned = {getattr(time, "tzinfo", None) is not None for time in levels}
    if len(zoned) > 1:
        raise ValueError(
            f"{name} has times both with and without a time zone, which may be hours apart. "
            "Give all of them their zone"
        )
    return Column(seconds.take(codes), contents[0] or "empty", None, categorical, zoned=any(zoned))


def _are_id_objects(levels: Array) -> bool:
    """Whether these are UUIDs or IP addresses, as a database's driver gives them."""
    if not len(levels) or _content_of(levels[0]) is not None:
        return False
    from ipaddress import IPv4Address, IPv6Address
    from uuid import UUID

    return all(isinstance(level, UUID | IPv4Address | IPv6Address) for level in levels)


def _drop_levels(codes: Array, levels: Array, dropped: Array) -> tuple[Array, Array]:
    if not dropped.any():
        return codes, levels
    renumbered = np.append(np.where(dropped, -1, np.cumsum(~dropped) - 1), -1).astype(np.int32)
    return renumbered.take(codes), levels[~dropped]


def is_missing(value: Any) -> bool:
    return _marks_missing(value) or bool(value != value)


def _marks_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant")


def _is_scalar(value: Any) -> bool:
    return _marks_missing(value) or _content_of(value) is not None


def _content_of(value: Any) -> Content | None:
    if isinstance(value, str | bytes):
        return "text"
    if isinstance(value, dt.date | np.datetime64):
        return "date"
    if isinstance(value, dt.timedelta | np.timedelta64 | dt.time):
        return "duration"
    is_decimal = isinstance(value, Number) and not isinstance(value, Complex)
    return "number" if is_decimal or isinstance(value, Real | np.bool_) else None


def _wrong_type(name: str, row: int, value: Any) -> TypeError:
    return TypeError(
        f"row {row} of {name} is a {type(value).__name__}: each cell of the argument must be a "
        "string, a number, a time or missing"
    )


def _number_array(levels: Array, name: str) -> Array:
    if all(isinstance(level, bool | np.bool_) for level in levels):
        return levels.astype(bool)
    if not all(isinstance(level, Integral | np.bool_) for level in levels):
        return levels.astype(np.float64)
    try:
        return levels.astype(np.uint64 if levels.min() >= 0 and levels.max() >= 2**63 else np.int64)
    except OverflowError:
        raise ValueError(f"{name} has integers that do not fit in 64 bits") from None


def as_time(value: Any) -> np.datetime64 | np.timedelta64:
    """A date, in UTC if it has a zone, or a duration. A time of day is one since midnight."""
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
    if hasattr(value, "to_numpy"):  # pandas, which has nanoseconds
        value = value.to_numpy()
    elif isinstance(value, dt.datetime) and value.tzinfo is not None:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    time: np.datetime64 | np.timedelta64 = (
        np.datetime64(value) if _content_of(value) == "date" else np.timedelta64(value)
    )
    return time
