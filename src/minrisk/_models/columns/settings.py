"""The parameters `kinds`, `bins` and `strategy`, read and matched to columns."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from ..._inputs.arrays import read_edges, read_whole_number
from ..._inputs.columns import Column, as_array, read_column
from ..._inputs.frames import is_series, read_series
from ..._inputs.messages import show
from ..._inputs.schema import Schema
from ..._kernels.types import Floats

Bins: TypeAlias = int | Floats | None  # a number of bins, edges, or None for "auto"
DICT_REMEDY = "For a number of bins in each column, make bins a dict from column to number"


class AxisSettings:
    def __init__(self, kinds: Any, bins: Any, strategy: Any, allowed: list[str]) -> None:
        if not (isinstance(strategy, str) and strategy in ("quantile", "uniform")):
            raise ValueError(f'strategy must be "quantile" or "uniform", not {show(strategy)}')
        self.strategy = strategy
        self._kinds: Mapping[Any, str] = kinds if isinstance(kinds, Mapping) else {}
        self._kind: str | None = None if isinstance(kinds, Mapping) else kinds
        named = list(self._kinds.values()) if self._kind is None else [self._kind]
        for kind in named:
            if not (isinstance(kind, str) and kind in allowed):
                raise ValueError(
                    f"kinds must be one of {allowed} or a dict from column to one of them, "
                    f"not {show(kind)}"
                )
        by_column = bins if isinstance(bins, Mapping) else {}
        self._bins = {key: _read_bins(v, f"bins[{show(key)}]") for key, v in by_column.items()}
        self._given_bins = bins
        self._all_bins = None if isinstance(bins, Mapping) else _read_bins(bins, "bins")

    def kinds(self, schema: Schema) -> list[str | None]:
        """The kind of each column, where the user named one."""
        named = _by_position(self._kinds, schema, "kinds")
        return [named.get(j, self._kind) for j in range(len(schema.contents))]

    def named_bins(self, schema: Schema) -> dict[int, Bins]:
        return _by_position(self._bins, schema, "bins")

    def bins(self, schema: Schema) -> list[Bins]:
        named = self.named_bins(schema)
        return [named.get(j, self._all_bins) for j in range(len(schema.contents))]

    def check_edges(self, schema: Schema, binned: list[int]) -> None:
        """Refuse edges that could be read in two ways for the columns `binned`."""
        given = self._given_bins
        if isinstance(given, Mapping):
            edges = _by_position(given, schema, "bins")
        else:
            edges = dict.fromkeys(binned, given)
            is_one_each = len(binned) > 1 and np.size(given) in (len(binned), len(schema.contents))
            if is_one_each and _could_be_numbers_of_bins(given):
                raise ValueError(
                    f"bins={show(given)} could be a number of bins for each column, or edges for "
                    f"all. {DICT_REMEDY}; for edges, write them as floats"
                )
        for j in schema.zoned:
            if (times := _as_times(edges.get(j), "bins")) is not None:
                schema.check_zone(j, times.zoned, "the edges in bins")


def _could_be_numbers_of_bins(bins: Any) -> bool:
    return np.iterable(bins) and all(isinstance(n, int | np.integer) and n > 0 for n in bins)


def _by_position(settings: Mapping[Any, Any], schema: Schema, argument: str) -> dict[int, Any]:
    placed = {schema.position(key, argument): value for key, value in settings.items()}
    if len(placed) < len(settings):
        raise ValueError(f"{argument} names a column twice, by its name and by its position")
    return placed


def _read_bins(bins: Any, name: str) -> Bins:
    if isinstance(bins, str) or bins is None:
        if bins != "auto":
            raise ValueError(f'{name} must be "auto", a number of bins or edges, not {show(bins)}')
        return None
    if not np.iterable(bins):
        return read_whole_number(bins, name, 1)
    times = _as_times(bins, name)
    try:
        return read_edges(as_array(bins, name) if times is None else times.numbers(), name)
    except ValueError as error:
        if name == "bins" and _could_be_numbers_of_bins(bins):
            raise ValueError(f"{error}. {DICT_REMEDY}") from None
        raise


def _as_times(edges: Any, name: str) -> Column | None:
    if is_series(edges):
        column = read_series(edges, name)
    elif np.iterable(edges) and (array := as_array(edges, name)).ndim == 1:
        column = read_column(array, name)
    else:
        return None
    return column if column.content in ("date", "duration") else None
