"""Prior probabilities of the classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.arrays import finite_array
from .._inputs.frames import index_of, is_frame
from .._inputs.labels import match_classes, read_label_list
from .._inputs.messages import show, show_all
from .._inputs.table import read_table
from .._kernels.types import Floats

PRIOR_TOLERANCE = 1e-6


def plain_priors(priors: Any, name: str = "priors") -> Floats | dict[Any, float] | str | None:
    """Priors as None, "uniform", an array or a dict, checked as far as can be without classes."""
    if priors is None:
        return None
    if isinstance(priors, str):
        if priors != "uniform":
            raise ValueError(f'{name} must be "uniform", an array or a mapping, not {show(priors)}')
        return priors
    if is_frame(priors):
        labels, priors = _read_frame(priors, name)
    elif isinstance(priors, Mapping):
        labels, priors = list(priors), list(priors.values())
    else:
        labels = index_of(priors)
    values = finite_array(priors, name, non_negative=True)
    if values.ndim != 1:
        found = f"the shape {values.shape}" if values.ndim else f"the lone number {values:g}"
        raise ValueError(
            f"{name} must have one number a class, not {found}. Give every class its share, as "
            'in {"fraud": 0.1, "legit": 0.9}'
        )
    if not abs(values.sum() - 1) <= PRIOR_TOLERANCE:
        raise ValueError(f"{name} must sum to 1, but sum to {values.sum():.9g}")
    if labels is None:
        return values
    return dict(zip(read_label_list(labels, name).tolist(), values.tolist(), strict=True))


def _read_frame(frame: Any, name: str) -> tuple[list[Any] | None, Any]:
    table = read_table(frame, name)
    if table.n_rows == 1 and table.column(0).content != "text":
        return list(table.names or ()), [table.column_numbers(j)[0] for j in range(table.n_columns)]
    if table.n_columns == 1:
        return index_of(frame), table.column_numbers(0)
    if table.n_columns == 2:
        codes, levels = table.column(0).factorized()
        return [None if code < 0 else levels[code] for code in codes], table.column_numbers(1)
    raise ValueError(f"{name} as a frame must be one row, or a column of classes and one of priors")


def read_priors(priors: Any, classes: list[Any], name: str = "priors") -> Floats:
    """One probability for each class, in their order. None is uniform."""
    plain = plain_priors(priors, name)
    if plain is None or isinstance(plain, str):
        return np.full(len(classes), 1 / len(classes))
    if isinstance(plain, dict):
        plain = np.array(list(plain.values()))[match_classes(list(plain), classes, name)]
    if len(plain) != len(classes):
        raise ValueError(
            f"{name} has {len(plain)} numbers, but there are {len(classes)} classes: "
            f"{show_all(classes)}"
        )
    return np.asarray(plain / plain.sum())


def required_priors(priors: Any, classes: list[Any], name: str) -> Floats:
    """`read_priors` for an argument that has no default."""
    if priors is None:
        raise TypeError(f'{name} must be priors: an array, a mapping or "uniform"')
    return read_priors(priors, classes, name)


def log_of(probabilities: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(probabilities)
