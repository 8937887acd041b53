"""Columns of `X` that an argument names, and those that a model was trained on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._costs.expressions import Expression, columns_in
from .._costs.table import bound
from .._inputs.frames import frame_columns, frame_names, is_frame
from .._inputs.picking import Picker
from .foreign import find_trained, trained_names
from .inputs import Inputs

LABEL_ARGUMENTS = ("by", "clusters")


def column_or_values(X: Any, given: Any, argument: str, names: Sequence[Any] | None = None) -> Any:
    """The column of `X` that `given` names, or else `given` itself.

    `names` are those of the columns of an `X` that has none. Labels come as a `Column`, and may
    be named by position. Numbers come as an array, and need `col` for that, since `repeats=1` more
    likely means 1 in every row.
    """
    is_position = isinstance(given, int | np.integer) and argument in LABEL_ARGUMENTS
    if not (is_position or isinstance(given, str | Expression)):
        return given
    rows = Picker(X, names)
    if isinstance(given, Expression):
        for key in columns_in([given]):
            rows.find(key, argument)
        return bound(given, rows)
    j = rows.find(int(given) if is_position else given, argument)
    return rows.column(j) if argument in LABEL_ARGUMENTS else rows.unchecked_numbers(j)


def trained_columns(model: Any, X: Any, inputs: Inputs | None) -> Any:
    """`X` without the columns that a model was not trained on, if it would refuse them.

    `inputs` are those of a minrisk model. If they pick its columns, its cost may read the others.
    """
    trained = getattr(model, "feature_names_in_", None)
    if inputs is None:
        trained = trained_names(model)
    if trained is None or not is_frame(X):
        return X
    if inputs is None:  # another library may respell the names, and read the columns by position
        found = [j for j in find_trained(trained, frame_names(X, "X")) if j is not None]
        return frame_columns(X, found) if len(found) == len(trained) else X
    places = {name: j for j, name in enumerate(frame_names(X, "X"))}
    if not set(trained) < set(places):
        return X
    if inputs.for_source(X) is not X:
        return X
    return frame_columns(X, [places[name] for name in trained])
