"""A compiled model, for deciding one row at a time."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from .._costs.expressions import numbers_in
from .._costs.table import per_row_error
from .._inputs.arrays import deliver, direct_target
from .._inputs.columns import as_array
from .._inputs.frames import named_index
from .._inputs.messages import show, show_all
from .._inputs.schema import Schema
from .._inputs.table import Table, read_table
from .._kernels import isa
from .._kernels.baseline import Pipeline, Scorer
from .._kernels.types import Array, Floats
from .foreign import find_trained
from .formula_source import FormulaSource
from .rule import Rule

if TYPE_CHECKING:
    from .._kernels.baseline import RowPredictor
else:
    RowPredictor = isa.loops.RowPredictor


class RowParts(NamedTuple):
    """What the kernel needs to take one row through a rule. A place is a position in the row.

    For each place, `readers` has True if it takes numbers, None for text that nothing reads, and
    else a dict from each value to its code.
    """

    scorer: Scorer
    pipeline: Pipeline
    source_places: list[int]
    charge_places: list[int]
    actions: list[Any]
    readers: list[Any]
    fallback: int | None = None


class Predictor(RowPredictor):
    """An immutable, thread-safe copy of a model or a policy for serving. `compile()` makes one.

    `predict(row)`, `predict_proba(row, out=None)` and `predict_risk(row)` give the answers,
    warnings and errors of the model. A row is a 1-D array, a list or a tuple in the order of
    `columns_`. A row that has names, such as a dict, a Series or a database's row, is read by them.
    Unseen categories warn once for each column, and again if the warning filters change.

    >>> predictor = minrisk.LDA.from_params([[0], [2]], [[1]], classes=["a", "b"]).compile()
    >>> predictor.predict([1.5])
    'b'
    """

    __module__ = "minrisk"
    __slots__ = ("__weakref__", "_model", "_schema", "_unpriced")
    _model: Any
    _schema: Schema
    _unpriced: RowPredictor

    def __init__(self, parts: RowParts, unpriced: RowParts, schema: Schema, model: Any) -> None:
        if hasattr(self, "_model"):
            self._refuse()
        object.__setattr__(self, "_model", model)
        object.__setattr__(self, "_schema", schema)
        object.__setattr__(self, "_unpriced", RowPredictor(unpriced))

    def predict_risk(self, row: Any, /) -> Floats:
        """The true expected cost of each action for one `row`, in the order of `actions_`.

        >>> policy = minrisk.Policy({"fraud": 0, "legit": None}).fit([[0.1], [0.9]])
        >>> policy.compile().predict_risk([0.25]).tolist()
        [0.75, 0.25]
        """
        row = self._in_order(row)
        risks = self._unpriced._risks(row)
        return self._model.predict_risk(self._as_batch(row))[0] if risks is None else risks

    @property
    def columns_(self) -> list[Any]:
        """The columns of a row, in order: their names, or their positions if they have none."""
        return list(self._schema.names or range(len(self._schema.contents)))

    @property
    def classes_(self) -> Array:
        """The classes, in the order of `predict_proba`."""
        return np.asarray(self._model.classes_)

    @property
    def actions_(self) -> Array:
        """The actions, whose positions `c_function` returns."""
        return np.asarray(self._model.actions_)

    @property
    def c_function(self) -> Any:
        """By ctypes, `intptr_t f(const void *context, const double *row, intptr_t length)`.

        It needs no GIL, and returns a position in `actions_`, or a negative number for a bad row,
        unless a policy has a `fallback` for it. NaN is a missing cell, a text category is its
        position in the model's `categories_`, and a time is in seconds. A policy's `categories_`
        include the text that its expressions list. For a model, text that only its cost lists
        follows its `categories_`, sorted within each `map` or `is_in`.
        """
        from ctypes import CFUNCTYPE, c_ssize_t, c_void_p

        return CFUNCTYPE(c_ssize_t, c_void_p, c_void_p, c_ssize_t)(self._addresses()[0])

    @property
    def c_context(self) -> int:
        """The address to pass first to `c_function`. It is valid while this predictor lives."""
        return self._addresses()[1]

    def _as_batch(self, row: Any) -> Table:
        cells, n_columns = as_array(row, "row"), len(self._schema.contents)
        if cells.shape != (n_columns,):
            raise ValueError(f"row must be 1-D with {n_columns} values, not of shape {cells.shape}")
        if labels := named_index(row):
            self._schema.check_names(tuple(labels), n_columns, type(self._model).__name__)
        # As objects, large integers stay exact beside floats.
        batch = np.array([row], object) if isinstance(row, list | tuple) else cells[None]
        return Table(read_table(batch).data, self._schema.names)

    def _in_order(self, row: Any) -> Any:
        """The values of a row that has names, in the order of the columns. Any other as it is."""
        if isinstance(row, Mapping):
            return self._by_key(row)
        if hasattr(row, "_fields"):
            return self._by_field(row)
        labels = _labels_of(row)
        if not (_has_text(labels) and _has_text(self._schema.names or ())):
            return row
        for name in self.columns_:
            if labels.count(name) > 1:
                raise ValueError(f"row has more than one value named {show(name)}")
        return self._by_key(dict(zip(labels, row, strict=True)))

    def _by_field(self, row: Any) -> tuple[Any, ...]:
        """The values of a named tuple, in the order of the columns."""
        names, fields = self._schema.names or (), row._fields
        if not _has_text(names):
            return tuple(row)
        if set(names) <= set(fields):
            return tuple(getattr(row, name) for name in names)
        if len(fields) != len(names):
            return tuple(self._by_key(dict(zip(fields, row, strict=True))))
        # A field such as _1 stands for a name that Python does not allow.
        given = [names[j] if f[0] == "_" and j < len(names) else f for j, f in enumerate(fields)]
        self._schema.check_names(tuple(given), len(given), type(self._model).__name__)
        return tuple(row)

    def _by_key(self, row: Mapping[Any, Any]) -> list[Any]:
        """The values of a mapping, in the order of the columns. Other keys are ignored."""
        keys = self._schema.names or range(len(self._schema.contents))
        if all(key in row for key in keys):
            return [row[key] for key in keys]
        given = list(row)
        places = find_trained(keys, given)  # LightGBM keeps "unit price" as "unit_price"
        if lacking := [key for key, j in zip(keys, places, strict=True) if j is None]:
            raise ValueError(
                f"row has the keys {show_all(row)}, but lacks the columns {show_all(lacking)}. "
                "Give None for a missing value, or pass a list in the order of the columns"
            )
        return [row[given[j]] for j in places if j is not None]

    def _predict_as_batch(self, row: Any) -> Any:
        if (values := self._in_order(row)) is not row:
            return self.predict(values)
        return self._model.predict(self._as_batch(row)).item(0)

    def _predict_proba_as_batch(self, row: Any, out: Floats | None) -> Floats:
        if (values := self._in_order(row)) is not row:
            return self.predict_proba(values, out)
        direct_target(out, self.classes_.shape, np.float64, [])
        return deliver(self._model.predict_proba(self._as_batch(row))[0], out)

    def _refuse(self, *_: object) -> NoReturn:
        raise AttributeError("a Predictor is immutable; change the model and compile it again")

    __setattr__ = __delattr__ = _refuse

    def __reduce__(self) -> tuple[Callable[[Any], Any], tuple[Any]]:
        return operator.methodcaller("compile"), (self._model,)

    def __repr__(self) -> str:
        return f"{self._model!r}.compile()"


def _labels_of(row: Any) -> list[Any]:
    """The names in a Series, a database driver's row, a Spark row or a NumPy record."""
    if isinstance(row, np.void):
        return list(row.dtype.names or ())
    if isinstance(row, tuple):
        return list(getattr(row, "__fields__", ()))
    # The keys of a data frame name whole columns.
    return list(row.keys()) if hasattr(row, "keys") and getattr(row, "ndim", 1) == 1 else []


def _has_text(names: Iterable[Any]) -> bool:
    return any(isinstance(name, str) for name in names)


def compile_rule(rule: Rule, unpriced: Rule, model: Any) -> Predictor:
    """A predictor that decides by `rule`, and takes its risks from `unpriced`.

    `model` has these rules, and answers the rows that need a conversion, a warning or an error.
    """
    parts = row_parts(rule)
    risk_parts = parts if unpriced is rule else row_parts(unpriced)
    # Where only a limit reads a column, the row still holds its text.
    read = {*risk_parts.source_places, *risk_parts.charge_places}
    readers = [(risk_parts if j in read else parts).readers[j] for j in range(len(parts.readers))]
    schema = Schema(tuple("number" for _ in parts.readers), rule.inputs.row_names)
    return Predictor(parts, risk_parts._replace(readers=readers), schema, model)


def row_parts(rule: Rule) -> RowParts:
    """Refuses a rule that cannot run on a row of numbers alone."""
    if rule.costs.has_arrays:
        raise per_row_error("compile")
    source, inputs = rule.source, rule.inputs
    source.check_is_plain("compiled")
    readers: list[Any] = [True] * len(inputs.columns)
    if isinstance(source, FormulaSource):
        scorer, source_places = source.scoring.scorer, list(range(source.scoring.formula.n_columns))
        readers[: len(source_places)] = _formula_readers(source)
    else:
        found = source.array_scorer()
        assert found is not None
        scorer, source_places = found
    for key, reader in rule.code_readers.items():
        readers[inputs.place_of(key)] = reader.positions or readers[inputs.place_of(key)]
    charge_places = list(map(inputs.place_of, rule.charge_keys))
    for place in map(inputs.place_of, numbers_in(rule.expressions)):
        if readers[place] is not True:
            raise ValueError(
                f"column {show(inputs.columns[place])} is compiled as codes, so no cost or weight "
                "can read it"
            )
    actions = rule.actions.tolist()
    return RowParts(
        scorer, rule.pipeline, source_places, charge_places, actions, readers, rule.fallback
    )


def _formula_readers(source: FormulaSource) -> list[Any]:
    if source.scoring.takes_sparse:
        raise TypeError(f"{source.owner} cannot be compiled; call predict on a sparse row instead")
    assert source.schema is not None
    readers: list[Any] = []
    for axis, content in zip(source.scoring.axes, source.schema.contents, strict=True):
        if content == "text" and axis.kind == "blank":
            readers.append(None)
        else:
            readers.append(axis.positions or (True if content in ("number", "empty") else {}))
    return readers
