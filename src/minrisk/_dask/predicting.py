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
from .._rules.decider import posterior_rule_of, rule_of
from .._rules.formula_source import FormulaSource
from .._rules.inputs import PickedInputs
from .partitions import whole_rows, working_on


def lazy_decisions(model: Any, X: Any) -> Any:
    posterior_rule_of(model)  # which refuses what is no fitted model, wrapper or policy
    if not callable(model.cost) and rule_of(model, "predict").costs.has_arrays:
        raise ValueError(
            "the model's cost has per-row cells, which cannot follow the rows into their "
            "partitions. Make cost a function of X, or use minrisk.col"
        )
    # After `replace` with a cost function, the actions are not known until it is called.
    no_rows = np.empty(0, model.actions_.dtype if hasattr(model, "actions_") else object)
    return _predict_lazily(model, whole_rows(X), "predict", no_rows)


def lazy_proba(model: Any, X: Any) -> Any:
    no_rows = np.empty((0, len(posterior_rule_of(model).classes)))
    return _predict_lazily(model, whole_rows(X), "predict_proba", no_rows)


def _check_columns(model: Any, X: Any) -> None:
    """Refuse the wrong columns now, where that needs no rows, rather than in every partition."""
    rule, has_names = posterior_rule_of(model), is_frame(X._meta)
    inputs, source = rule.inputs, rule.source
    if isinstance(inputs, PickedInputs):
        if has_names:
            inputs.source_positions(inputs.read(X._meta))
    elif isinstance(source, FormulaSource) and source.schema and not np.isnan(X.shape[1]):
        names = tuple(X.columns) if has_names else None
        source.schema.check_names(names, X.shape[1], source.owner)


def _predict_lazily(model: Any, X: Any, method: str, no_rows: Array) -> Any:
    """Call `method` on each partition. `no_rows` has the type and width of its result."""
    _check_columns(model, X)
    # A copy, so that a later change to the model cannot reach a result that is still to come.
    shipped = dask.delayed(copy.copy(model), traverse=False)
    if is_frame(X._meta):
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
