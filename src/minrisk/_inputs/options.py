"""The types of the public options, by which a user's type checker catches a misspelling."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias


class SupportsArray(Protocol):
    """An array, a series, a frame or a tensor."""

    def __array__(self) -> Any: ...


# Neither `Sequence` nor NumPy's `ArrayLike` would do, since any string is one of those.
Values: TypeAlias = SupportsArray | list[Any] | tuple[Any, ...] | range

PriorsLike: TypeAlias = Literal["uniform"] | Mapping[Any, Any] | Values
Alpha: TypeAlias = float | Literal["auto", "prior"]
Shrinkage: TypeAlias = float | Literal["auto"]
Strategy: TypeAlias = Literal["quantile", "uniform"]
Missing: TypeAlias = Literal["raise", "ignore"]
CalibrationMethod: TypeAlias = Literal["check", "logistic", "isotonic"]
DialectName: TypeAlias = Literal["duckdb", "postgres", "sqlite", "spark"]

KindName: TypeAlias = Literal["categorical", "gaussian", "histogram", "kernel", "poisson"]
# A checker takes the values of a dict in a variable for plain strings, so those are left open.
Kinds: TypeAlias = KindName | Mapping[Any, Any] | Values
