"""Lazy predictions, one task for each partition."""

import copy
from contextlib import suppress
from typing import Any

import dask
import numpy as np

from .._inputs.frames import is_frame
from .._inputs.messages import DataWarning, warn
from .._kernels.types import Array
from .._libraries import if_loaded
from .._models.base.abilities import fitted_classifier
from .._models.base.fitted import FittedModel
from .._policy.policy import Policy
from .partitions import working_on


def predict_lazily(model: Any, X: Any, method: str, no_rows: Array) -> Any:
    """`no_rows` has the type and width of the method's result."""
    is_array = not is_frame(X._meta)
    fitted = None if isinstance(model, Policy) else fitted_classifier(model)
    if isinstance(fitted, FittedModel) and not np.isnan(X.shape[1]):
        names = None if is_array else tuple(X.columns)
        fitted.schema.check_names(names, X.shape[1], type(model).__name__)
    # A copy, so that a later change to the model cannot reach a result that is still to come.
    shipped = dask.delayed(copy.copy(model), traverse=False)
    if not is_array:
        meta = _labelled(model, no_rows, X._meta.index)
        return X.map_partitions(
            _predict_frame, shipped, method, no_rows, meta=meta, enforce_metadata=False
        )
    return X.map_blocks(
        _predict_block,
        shipped,
        method,
        dask.delayed(no_rows),
        chunks=(X.chunks[0], *((size,) for size in no_rows.shape[1:])),
        drop_axis=1 if no_rows.ndim == 1 else None,
        dtype=no_rows.dtype,
        meta=no_rows,
    )


def _predict_block(X: Any, model: Any, method: str, no_rows: Array, block_id: Any = None) -> Array:
    if not X.shape[0]:  # which other people's estimators refuse
        return no_rows
    with working_on(f"in partition {block_id[0]}") as notes:
        result: Array = getattr(model, method)(X)
        if result.dtype != no_rows.dtype and no_rows.dtype != object:
            raise ValueError("the cost function gives other actions than it did in training")
    _warn_caller(notes)
    return result.astype(no_rows.dtype, copy=False)


def _predict_frame(
    X: Any, model: Any, method: str, no_rows: Array, partition_info: Any = None
) -> Any:
    result = _predict_block(X, model, method, no_rows, (partition_info["number"],))
    return _labelled(model, result, X.index)


def _labelled(model: Any, result: Array, index: Any) -> Any:
    import pandas as pd

    if result.ndim == 2:
        return pd.DataFrame(result, index, model.classes_)
    return pd.Series(result, index, object if result.dtype == object else None, name="decision")


def _warn_caller(notes: list[str]) -> None:
    get_worker, forward = if_loaded("distributed", "get_worker"), if_loaded("distributed", "warn")
    if notes and get_worker and forward:
        with suppress(ValueError):  # raised outside a worker
            get_worker()
            forward("\n".join(notes), DataWarning)
            return
    warn(notes)
