"""Read a policy's `source` and `features`: where its probabilities come from, and from what."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._decision.priors import read_priors
from .._importers.libraries import as_classifier
from .._inputs.labels import read_classes
from .._inputs.messages import show, show_all
from .._inputs.picking import find_column, read_key
from .._kernels.types import Floats
from .._rules.decider import Decider, source_of
from .._rules.foreign import are_positions, find_trained, trained_names
from .._rules.formula_source import FormulaSource
from .._rules.sources import ColumnSource, Source


def find_source(
    given: Any,
    features: Any,
    names: tuple[Any, ...] | None,
    n_columns: int,
    is_stored: bool = False,
) -> tuple[Source, list[Any]]:
    """The source, and the keys of its columns in an `X` with these `names`.

    With `is_stored`, an earlier fit has accepted `features`, and so they are not refused.
    """
    if isinstance(given, Mapping):
        return _read_columns(given, features)
    given = as_classifier(given)
    if isinstance(given, type) or not hasattr(given, "predict_proba"):
        raise TypeError(
            "source must be a fitted classifier with predict_proba, or a dict from each class "
            f"to the column of X that holds its probability, not {show(given)}"
        )
    if getattr(given, "classes_", None) is None:
        raise ValueError("source has no classes_: fit it first, since a policy never does")
    if isinstance(features, str) or not (features is None or np.iterable(features)):
        raise TypeError(f"features must be a list of columns, not {show(features)}")
    keys = None if features is None else [read_key(key, "features") for key in features]
    source = source_of(given, "source")
    schema = source.schema if isinstance(source, FormulaSource) else None
    trained = schema.names if schema is not None and schema.names else trained_names(given)
    if trained is None and keys is None:
        trained = _policy_columns(given)
    try:
        return source, _classifier_columns(given, trained, keys, names, n_columns)
    except ValueError:
        if not is_stored:
            raise
    return source, keys or list(names or range(n_columns))


def _policy_columns(given: Any) -> list[str] | None:
    """The columns of a source that is itself a policy, if it finds them all by name."""
    columns = getattr(given, "columns_", None) if isinstance(given, Decider) else None
    return columns if columns and all(isinstance(key, str) for key in columns) else None


def priors_of(estimator: Any) -> Floats | None:
    """The estimator's `priors_` in the order of the sorted classes, or None if it has none."""
    if (own := getattr(estimator, "priors_", None)) is None:
        return None
    labels = read_classes(estimator.classes_, "the source's classes_")
    return read_priors(own, labels.tolist(), "train_priors")[np.argsort(labels)]


def _read_columns(given: Mapping[Any, Any], features: Any) -> tuple[Source, list[Any]]:
    if features is not None:
        raise ValueError("features is for a classifier, but source names columns of probabilities")
    classes = np.sort(read_classes(list(given), "source"))
    keys = {
        k: key if key is None else read_key(key, "a value of source") for k, key in given.items()
    }
    if len(keys) < 2 or len(set(keys.values())) < len(keys):
        raise ValueError(
            "source must give every class, at least two, a column of its own; one class may "
            'have None and gets the remainder, as in {"fraud": "score", "legit": None}'
        )
    listed = [key for key in keys.values() if key is not None]
    places = {key: place for place, key in enumerate(listed)}
    return ColumnSource(classes, tuple(places.get(keys[k]) for k in classes.tolist())), listed


def _classifier_columns(
    estimator: Any,
    trained: Sequence[Any] | None,
    features: list[Any] | None,
    names: tuple[Any, ...] | None,
    n_columns: int,
) -> list[Any]:
    """The columns of `X` that a classifier reads, in the order of its training.

    `trained` has the names that they had then, if those are known.
    """
    if features is not None:
        if trained is None or names is None:
            return features
        chosen = [names[find_column(k, names, n_columns, "features")] for k in features]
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
    width = len(trained) if trained else getattr(estimator, "n_features_in_", None)
    if width and width != len(names):
        raise ValueError(
            f"the source was trained on {width} columns without names, but X has {len(names)}. "
            "List its columns in features="
        )
    return list(names)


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
