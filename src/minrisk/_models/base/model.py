"""The base of the models that learn their own likelihoods.

A model supplies statistics and a likelihood made from them. Everything else is derived here.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from ..._costs.cost import Cost
from ..._costs.expressions import columns_in, numbers_in
from ..._costs.table import per_row_error
from ..._decision.priors import plain_priors
from ..._inputs.batch import Batch, read_batch
from ..._inputs.messages import one_warning, warn
from ..._inputs.schema import Schema
from ..._kernels.types import Array
from ..._rules.estimator import parameter_defaults
from ..._storage import archive
from ..._storage.checks import stored_classes, stored_labels, stored_order, stored_schema
from ..._storage.registry import StoredType, register
from .classifier import Classifier
from .fitted import FittedModel
from .likelihood import Likelihood
from .summary import Statistics, Summary

S = TypeVar("S", bound=Statistics)
MODELS: list[type] = []


class Model(Classifier[FittedModel], ABC, Generic[S]):
    """A classifier that sums its rows up as statistics, and makes a likelihood of those.

    A subclass whose `__module__` is "minrisk" is public, and so can be saved.
    """

    _statistics_type: ClassVar[type[Statistics]]
    _takes_sparse: ClassVar[bool] = False
    _is_joint: ClassVar[bool] = False  # one table over all columns, which needs complete rows

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__ == "minrisk":
            MODELS.append(cls)
            register(cls, StoredType(cls.__name__, cls._saved_state, cls._restored))

    @abstractmethod
    def _summarise(self, batch: Batch) -> S: ...

    @abstractmethod
    def _likelihood(self, statistics: S) -> Likelihood: ...

    def _needed(self, schema: Schema) -> list[int]:
        """The columns without which a training row is skipped."""
        return [j for j, c in enumerate(schema.contents) if c != "empty"] if self._is_joint else []

    def _check_statistics(self, fitted: FittedModel) -> None:
        """Raise now whatever would stop `_likelihood`, which runs only on first need."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows `X` and their classes `y`, forgetting any earlier fit.

        `sample_weight` counts as repeated rows, and weight 0 means that the row is absent.

        >>> X, y = [[950, "web"], [900, "web"], [21, "shop"], [24, None]], [1, 1, 0, 0]
        >>> minrisk.NaiveBayes().fit(X, y).predict([[990, "web"]]).tolist()
        [1]
        """
        self._check_params()
        params = self._unfitted()
        with one_warning():  # it comes before the change, since it may be raised as an error
            batch = read_batch(X, y, sample_weight, self._takes_sparse)
            summary = Summary.of(batch, params._summarise, params._needed(batch.schema))
            summary.check_usable()
            fitted = params._finish(summary, params._call_cost_function(X))
        self._fitted = fitted
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file at `path`, atomically. `minrisk.load` reads it.

        >>> model = minrisk.NaiveBayes().fit([["web"], ["shop"]], ["fraud", "legit"])
        >>> model.save("fraud.minrisk")
        >>> minrisk.load("fraud.minrisk").predict([["web"]]).tolist()
        ['fraud']
        """
        archive.write(path, self)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return len(self._require_fit().schema.contents)

    @property
    def feature_names_in_(self) -> Array:
        """The column names, if the model was fitted on a frame whose names are all strings."""
        names = self._require_fit().schema.names
        if names is None or not all(isinstance(name, str) for name in names):
            raise AttributeError("the model was not fitted on columns named by strings")
        return np.array(names, object)

    @property
    def _statistics(self) -> S:
        statistics: S = self._require_fit().summary.statistics
        return statistics

    def _fitted_to(self, summary: Summary, actions: Array | None = None) -> FittedModel:
        """Make the fit from a summary. Call it on an unfitted twin, which the fit keeps."""
        kept, weights = summary.settled(), summary.statistics.class_weights
        return FittedModel(self, kept.classes, weights, actions, kept, declared=kept.declared)

    def _finish(self, summary: Summary, function_cost: Cost | None) -> FittedModel:
        fitted = self._fitted_to(summary)
        self._check_statistics(fitted)
        if summary.n_rows:
            warn(summary.warnings())
            self._check_label_order(summary.classes, summary.declared)
        return self._with_checked_cost(fitted, function_cost)

    def _check_cost_and_priors(self, fitted: FittedModel) -> None:
        super()._check_cost_and_priors(fitted)
        cells = [vector.values for vector in fitted.costs.vectors] if fitted.costs else []
        numbers = set(numbers_in(cells))
        for key in columns_in(cells):
            j = fitted.schema.position(key, "cost")
            takes_text = key not in numbers and fitted.schema.contents[j] == "text"
            if not takes_text and fitted.schema.contents[j] not in ("number", "empty"):
                raise ValueError(f"cost reads {fitted.schema.place(j)}, which must hold numbers")

    def _saved_state(self) -> dict[str, Any]:
        """The plain data that `save` writes.

        The cost is not laid out, since a stream may not yet have met all its classes.
        """
        fitted, state = self._require_fit(), self.__getstate__()
        fitted.params._check_params()
        if fitted.cost is None or fitted.cost._is_per_row(fitted.classes.tolist()):
            raise per_row_error("save")
        params = fitted.params.get_params(deep=False)
        params["cost"] = None if params["cost"] is None else fitted.cost
        params["priors"] = plain_priors(params["priors"])
        return {"format": state["format"], "params": params, "fitted": state["fitted"]}

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Self:
        if not set(state["params"]) <= set(parameter_defaults(cls)):
            raise ValueError(f"it has parameters that {cls.__name__} does not")
        model = object.__new__(cls)
        model.__setstate__({**state, "attributes": state["params"]})
        model._saved_state()  # what could not have been saved is not loaded
        return model

    def __getstate__(self) -> dict[str, Any]:
        if (fitted := self._fitted) is None:
            return self._state(None)
        schema, summary = fitted.schema, fitted.summary
        stored = {
            "contents": list(schema.contents),
            "names": None if schema.names is None else list(schema.names),
            "classes": fitted.classes,
            "classes_are_fixed": summary.classes_are_fixed,
            "declared": fitted.declared,
            "function_actions": fitted.function_actions,
            "statistics": summary.statistics.state(),
        }
        if schema.zoned:
            stored["zoned"] = dict(schema.zoned)
        return self._state(stored)

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if (stored := self._restore_attributes(state)) is not None:
            schema, classes = stored_schema(stored), stored_classes(stored["classes"])
            statistics = self._statistics_type.from_state(
                stored["statistics"], schema, len(classes)
            )
            if not 0 < statistics.class_weights.sum() < np.inf:
                raise ValueError("its classes have no weight")
            summary = Summary(schema, classes, statistics, bool(stored["classes_are_fixed"]))
            summary = summary._replace(declared=stored_order(stored.get("declared"), classes))
            actions = stored["function_actions"]
            actions = None if actions is None else stored_labels(actions, "actions")
            self._fitted = self._unfitted()._fitted_to(summary, actions)
