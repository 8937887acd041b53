"""What a policy keeps of its source: an imported model if it can, and else a copy."""

import copy
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .._costs.table import CostTable
from .._importers.libraries import as_classifier
from .._importers.translation import FLOAT32_TOLERANCE
from .._inputs.arrays import is_sparse
from .._inputs.frames import is_frame, pandas_index
from .._inputs.messages import collecting
from .._inputs.picking import Picker, Unread
from .._kernels.prediction import PROBA
from .._kernels.types import Floats
from .._models.base.model import Model
from .._models.imported import ImportedModel, import_into
from .._rules.foreign import own_copy, wrapped_by
from .._rules.inputs import Inputs, PickedInputs
from .._rules.rule import Rule
from .._rules.run import run
from .._rules.sources import ClassifierSource, Source
from .source import find_source

# A policy on one of these is all plain data.
PLAIN_SOURCES = (Mapping, Model, ImportedModel)
COMPARED_ROWS = 1000


def copied_source(source: Any) -> Any:
    """So that a later fit of it changes nothing. A minrisk model never alters what it learned."""
    return copy.copy(source) if isinstance(source, PLAIN_SOURCES) else own_copy(source)


def read_for_fit(source: Any, X: Any) -> Picker:
    """`X` as a table. Another library's classifier may take what is none, such as texts."""
    try:
        return Picker(X)
    except (TypeError, ValueError):
        if is_frame(X) or isinstance(source, PLAIN_SOURCES):
            raise
    return Unread(X)


class KeptSource(NamedTuple):
    source: Any
    why_not_imported: str | None = None


def kept_source(source: Any, features: Any, rows: Picker, has_fallback: bool) -> KeptSource:
    """The source that a policy will use once it is fitted on these rows."""
    if isinstance(source, PLAIN_SOURCES):
        return KeptSource(copied_source(source))
    try:
        return KeptSource(_imported(source, features, rows, has_fallback))
    except Exception as error:  # whatever stops the import, the source itself may still work
        reason = str(error)
    return KeptSource(copied_source(source), reason)


def _imported(source: Any, features: Any, rows: Picker, has_fallback: bool) -> ImportedModel:
    """Raises unless the imported model takes these rows, and answers them as the source does."""
    if isinstance(rows, Unread) or is_sparse(rows.X):
        raise ValueError("the policy was fitted on an X that is not a dense table")
    inner = source
    while (wrapped := wrapped_by(inner)) is not None:
        inner = wrapped
    dtypes = {} if pandas_index(rows.X) is None else dict(rows.X.dtypes)
    category_names = [name for name, dtype in dtypes.items() if dtype.name == "category"]
    imported = import_into(ImportedModel(), inner, category_names=category_names)
    formula, keys = find_source(imported, features, rows.own_names, rows.n_columns)
    columns = list(map(Inputs(rows.own_names, rows.n_columns).resolve, keys))
    inputs = PickedInputs(rows.own_names, rows.n_columns, source_columns=columns, other_keys=[])
    first_rows = _first_rows(rows.X)
    found = _proba(formula, inputs, first_rows, has_fallback)
    try:
        called = ClassifierSource(as_classifier(source), "source")
        expected = _proba(called, inputs, first_rows, has_fallback)
    except Exception:  # it takes fewer kinds of frame, so there is nothing to differ from
        return imported
    is_taken = ~np.isnan(expected[:, 0])
    if not np.allclose(found[is_taken], expected[is_taken], rtol=0, atol=FLOAT32_TOLERANCE):
        raise ValueError("the source reads the X of the fit otherwise than its import does")
    return imported


def _first_rows(X: Any) -> Any:
    is_sliceable = is_frame(X) or isinstance(X, np.ndarray | list | tuple)
    rows = X if pandas_index(X) is None else X.iloc
    return rows[:COMPARED_ROWS] if is_sliceable else X


def _proba(source: Source, inputs: PickedInputs, X: Any, has_fallback: bool) -> Floats:
    """With `has_fallback`, a row that is refused has NaN."""
    costs = CostTable(source.classes, source.classes)
    rule = Rule(inputs, source, costs, fallback=0 if has_fallback else None)
    with collecting([]):  # the fit itself gives those that apply
        return run(rule, X, PROBA, marks_refused=True)
