"""What the reader of each library gives, and the errors that they share."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._formula import Linear, Trees
from .._inputs.categories import category_list
from .._inputs.columns import fits_float, from_levels
from .._inputs.messages import show_all
from .._kernels.types import Array, Floats

FLOAT64_TOLERANCE = 1e-12
FLOAT32_TOLERANCE = 1e-5


class Categories(NamedTuple):
    """The categories of one column, which are matched by value."""

    values: Array  # sorted
    codes: Array  # the library's number for each value

    @property
    def are_positions(self) -> bool:
        """Whether a formula reads their positions, since float64 cannot hold the values."""
        return self.values.dtype == object or not fits_float(self.values)

    def as_numbers(self) -> Floats:
        """The number that a formula reads for each value."""
        return (np.arange(len(self.values)) if self.are_positions else self.values).astype(float)


class Translation(NamedTuple):
    """A model in minrisk's terms, not yet checked against its source.

    Attributes:
        term: Its classes are in the library's order.
        n_columns: How many columns the model reads.
        names: Those of the columns as the library spells them, or None.
        categories: By column, the categories that are matched by value.
        predict_proba: The source's probabilities for a matrix in which a category is its code.
        tolerance: How far a probability may be from the source's.
        reads_codes: Whether the library takes a number in a column of categories for a code.
        warns_of_unseen: Whether the library has no sound answer for an unseen category.
        absent_is_missing: Whether a cell that a sparse matrix leaves out is missing, and not 0.
    """

    term: Trees | Linear
    n_columns: int
    names: list[str] | None
    categories: dict[int, Categories]
    predict_proba: Callable[[Floats], Any]
    tolerance: float = FLOAT64_TOLERANCE
    reads_codes: bool = False
    warns_of_unseen: bool = False
    absent_is_missing: bool = False

    @property
    def n_classes(self) -> int:
        return len(self.term.base if isinstance(self.term, Trees) else self.term.offsets)


def unsupported(feature: str, remedy: str = "A Policy can still call it") -> ValueError:
    """The error for a model that has something which cannot be reproduced."""
    return ValueError(f"the model cannot be imported, because it has {feature}. {remedy}")


def not_probabilities(objective: str) -> ValueError:
    """The error for a model that was not trained to give the probabilities of classes."""
    return unsupported(objective, "Put its probabilities in a column, and name that in a Policy")


def read_categories(listed: Sequence[Any]) -> Categories:
    """From a library's list, in which a category's position is its code."""
    if not len(listed):
        return Categories(np.empty(0), np.empty(0, np.intp))
    column = from_levels(np.arange(len(listed)), list(listed), "a list of categories", True)
    values = column.levels
    if values is None or len(values) != len(listed):
        raise unsupported(f"categories other than text or numbers, {show_all(listed, 5)}")
    if column.content == "text":
        values = np.array(category_list(values), object)
    elif not np.isfinite(values).all():
        raise unsupported("an infinite category")
    codes = np.argsort(values)
    return Categories(values[codes], codes)


def comes_from(model: Any, library: str, *class_names: str) -> bool:
    """Whether the model is of one of these classes, which needs no import of their library."""
    return any(
        cls.__name__ in class_names and cls.__module__.partition(".")[0] == library
        for cls in type(model).__mro__
    )


def as_columns(proba: Any) -> Floats:
    """A booster's output, which for two classes is one number, with a column for each class."""
    proba = np.asarray(proba, np.float64)
    return np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba
