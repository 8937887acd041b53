"""Where a policy's probabilities come from: columns of `X`, or a fitted classifier."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._costs.table import CostTable
from .._decision.priors import read_priors
from .._decision.proba import Proba, read_proba
from .._inputs.columns import Column
from .._inputs.labels import read_classes
from .._inputs.messages import show, show_all
from .._inputs.picking import Picker, find_column, read_key
from .._inputs.table import Table
from .._kernels import prediction
from .._kernels.types import Array, Dense, Floats
from .._models.base.abilities import fitted_model
from .._models.base.fitted import FittedModel
from .._models.base.model import Model
from .._rules.foreign import Categories, are_positions, find_trained, trained_names

NAME = "the source's probabilities"


class Columns:
    """`keys` has the column of each sorted class, or None for the one that gets the remainder."""

    model: FittedModel | None = None
    takes_any_rows = False

    def __init__(self, source: Mapping[Any, Any], features: Any) -> None:
        if features is not None:
            raise ValueError(
                "features is for a classifier, but source names columns of probabilities"
            )
        self.classes = np.sort(read_classes(list(source), "source"))
        given = (source[label] for label in self.classes.tolist())
        self.keys = [None if key is None else read_key(key, "a value of source") for key in given]
        if len(self.keys) < 2 or len(set(self.keys)) < len(self.keys):
            raise ValueError(
                "source must give every class, at least two, a column of its own; one class may "
                'have None and gets the remainder, as in {"fraud": "score", "legit": None}'
            )
        is_lone = len(self.keys) == 2 and None in self.keys
        self.positive = self.classes.item(1 - self.keys.index(None)) if is_lone else None
        self._listed = [key for key in source.values() if key is not None]

    def columns(self, names: tuple[Any, ...] | None, n_columns: int) -> list[Any]:
        return self._listed

    def priors(self) -> None:
        return None

    def proba(self, X: Picker, places: list[int], keeps_possible: bool) -> Dense:
        """Unchecked, and without the remainder."""
        place_of = dict(zip(self._listed, places, strict=True))
        return [X.unchecked_numbers(place_of[key]) for key in self.keys if key is not None]

    def mended(self, proba: Dense) -> Floats:
        """With what rounding spoiled put right, or else the error."""
        names = tuple(key for key in self.keys if key is not None)
        table, costs = Table(list(map(Column, proba)), names), CostTable(self.classes, self.classes)
        if None not in self.keys:
            return Proba(table, costs).matrix()
        rest = self.keys.index(None)
        if len(proba) == 1:
            return Proba(table, costs, 1 - rest, is_single=True).matrix()
        remainder = np.nan_to_num(1 - np.sum(proba, axis=0, dtype=np.float64)).clip(0, 1)
        columns = [*table.data[:rest], Column(remainder), *table.data[rest:]]
        return Proba(Table(columns, tuple(self.keys)), costs).matrix()


class Classifier:
    positive = None  # the class that a report is about, if the source tells

    def __init__(self, source: Any, features: Any) -> None:
        if isinstance(source, type) or not hasattr(source, "predict_proba"):
            raise TypeError(
                "source must be a fitted classifier with predict_proba, or a dict from each class "
                f"to the column of X that holds its probability, not {show(source)}"
            )
        if getattr(source, "classes_", None) is None:
            raise ValueError("source has no classes_: fit it first, since a policy never does")
        if isinstance(features, str) or not (features is None or np.iterable(features)):
            raise TypeError(f"features must be a list of columns, not {show(features)}")
        self.source, self._labels = source, read_classes(source.classes_, "the source's classes_")
        self._features = None if features is None else [read_key(k, "features") for k in features]
        self.classes: Array = np.sort(self._labels)
        self.model = fitted_model(source) if isinstance(source, Model) else None
        self.takes_any_rows = self.model is None and features is None
        self._categories = Categories(source)

    def columns(self, names: tuple[Any, ...] | None, n_columns: int) -> list[Any]:
        """Those of `X` that it reads, in the order of its training."""
        trained = self.model.names if self.model else trained_names(self.source)
        if self._features is not None:
            if trained is None or names is None:
                return self._features
            chosen = [names[find_column(k, names, n_columns, "features")] for k in self._features]
            return _in_trained_order(chosen, trained)
        if names is None:
            return list(range(n_columns))
        if trained is not None:
            places = find_trained(trained, names)
            if None not in places:
                return [names[j] for j in places if j is not None]
            if not are_positions(trained):
                lacking = [name for name, j in zip(trained, places, strict=True) if j is None]
                raise ValueError(
                    f"the source reads the columns {show_all(lacking)}, which X does not have. If "
                    "X has them under other names, list its columns in features="
                )
        width = len(trained) if trained else getattr(self.source, "n_features_in_", None)
        if width and width != len(names):
            raise ValueError(
                f"the source was trained on {width} columns without names, but X has {len(names)}. "
                "List its columns in features="
            )
        return list(names)

    def priors(self) -> Floats | None:
        """Its `priors_`, which follow its own `classes_`, in the order of the sorted classes."""
        if (own := getattr(self.source, "priors_", None)) is None:
            return None
        return read_priors(own, self._labels.tolist(), "train_priors")[np.argsort(self._labels)]

    def proba(self, X: Picker, places: list[int], keeps_possible: bool) -> Dense:
        rows = X.select(places)
        if self.model is not None:
            if not keeps_possible:
                return self.model.infer(rows, prediction.PROBA)
            logs = self.model.infer(rows, prediction.LOG_PROBA)  # an infinite cost asks this
            return np.where(logs > -np.inf, np.maximum(np.exp(logs), np.finfo(float).tiny), 0)
        if not X.n_rows:  # which other people's classifiers refuse
            return np.empty((0, len(self.classes)))
        self._categories.check(rows)
        proba = self.source.predict_proba(rows)
        matrix = read_proba(proba, None, self._labels, self._labels[-1], name=NAME).matrix()
        if len(matrix) != X.n_rows:
            raise ValueError(f"{NAME} have {len(matrix)} rows, but X has {X.n_rows}")
        return matrix[:, np.argsort(self._labels)]

    def mended(self, proba: Dense) -> Floats:
        raise ValueError(f"{NAME} are not valid")


def _in_trained_order(features: list[Any], trained: Sequence[Any]) -> list[Any]:
    """Features that the source knows by name go by name, and others by position."""
    places = find_trained(trained, features)
    if None not in places and len(features) == len(trained):
        return [features[j] for j in places if j is not None]
    if not are_positions(trained) and any(j not in (None, i) for i, j in enumerate(places)):
        raise ValueError(
            f"features has {show_all(features)}, but the source was trained on "
            f"{show_all(trained)}. List the same columns in features, in that order"
        )
    return features


def read_source(source: Any, features: Any) -> Columns | Classifier:
    return (Columns if isinstance(source, Mapping) else Classifier)(source, features)
