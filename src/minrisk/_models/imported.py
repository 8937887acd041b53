"""Another library's model as a minrisk model."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._costs.table import CostTable, per_row_error
from .._costs.types import CostOrFunction
from .._decision.classes import other_order
from .._decision.posteriors import prior_factors
from .._decision.priors import plain_priors, read_priors
from .._formula import Linear, Trees
from .._importers.libraries import READERS, as_classifier, reader_of
from .._importers.probes import make_probes
from .._importers.translation import Translation, comes_from, unsupported
from .._importers.trees import with_classes_in_order
from .._inputs.labels import read_classes
from .._inputs.messages import show_all
from .._inputs.options import PriorsLike
from .._kernels.prediction import PROBA
from .._kernels.types import Array, Floats
from .._rules.decider import describe
from .._rules.estimator import parameter_defaults
from .._rules.foreign import are_positions
from .._rules.imported_source import ImportedInputs, ImportedSource
from .._rules.inputs import Inputs
from .._rules.rule import Rule
from .._rules.run import run
from .._storage import archive
from .._storage.checks import stored_classes, stored_order
from .._storage.registry import StoredType, register
from .base.classifier import Classifier
from .base.fitted import Fitted
from .imported_state import build_source, source_state, stored_source
from .reweighting import find_reweighting


@dataclass(frozen=True, eq=False)
class FittedImport(Fitted):
    """An imported source, with what is known of its training.

    `reweighting` names its class weights, if it had any.
    """

    source: ImportedSource
    reweighting: str | None

    @property
    def names(self) -> tuple[Any, ...] | None:
        trained = self.source.trained
        return None if trained is None or are_positions(trained) else trained

    @cached_property
    def train_priors(self) -> Floats | None:
        given = self.params.train_priors
        return None if given is None else read_priors(given, self.classes.tolist(), "train_priors")

    @cached_property
    def priors(self) -> Floats:
        if self.params.priors is not None:
            return read_priors(self.params.priors, self.classes.tolist())
        if self.train_priors is None:
            raise AttributeError("the priors of an imported model are not known: give train_priors")
        return self.train_priors

    @cached_property
    def factors(self) -> Floats | None:
        """What moves the source's probabilities to the priors."""
        self._check_order(None, self.params.priors, self.params.train_priors)
        train_priors = self.train_priors
        if self.params.priors is None:
            return None
        if train_priors is None:
            raise ValueError(
                "priors needs train_priors, the class shares behind the model's probabilities"
            )
        return prior_factors(train_priors, self.priors, self.classes.tolist())

    @cached_property
    def posterior_rule(self) -> Rule:
        n_columns = self.source.scoring.formula.n_columns
        inputs = ImportedInputs(self.names, n_columns, trained=self.source.trained)
        rule = Rule(inputs, self.source, CostTable(self.classes, self.classes))
        return rule.shifted(self.factors)

    def check_priors(self) -> None:
        self.factors  # noqa: B018


class ImportedModel(Classifier[FittedImport]):
    """A model of LightGBM, XGBoost, CatBoost or scikit-learn that needs its library no more.

    `import_model` makes one, and describes `cost`, `priors` and `train_priors`. It predicts, saves,
    compiles and exports as other models do, but it cannot be fitted.

    >>> from sklearn.tree import DecisionTreeClassifier
    >>> tree = DecisionTreeClassifier().fit([[20], [900]], ["legit", "fraud"])
    >>> minrisk.import_model(tree).compile().predict([750])
    'fraud'
    """

    __module__ = "minrisk"
    _priors_params = ("priors", "train_priors")

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        train_priors: PriorsLike | None = None,
    ) -> None:
        self.cost, self.priors, self.train_priors = cost, priors, train_priors

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file at `path`, atomically. `minrisk.load` reads it.

        >>> from sklearn.tree import DecisionTreeClassifier
        >>> tree = DecisionTreeClassifier().fit([[20], [900]], ["legit", "fraud"])
        >>> minrisk.import_model(tree).save("fraud.minrisk")
        >>> minrisk.load("fraud.minrisk").predict([[750]]).tolist()
        ['fraud']
        """
        archive.write(path, self)

    @property
    def n_features_in_(self) -> int:
        """The number of columns."""
        return self._require_fit().source.scoring.formula.n_columns

    @property
    def feature_names_in_(self) -> Array:
        """The column names as the library spelled them, if it kept any."""
        if (names := self._require_fit().source.trained) is None:
            raise AttributeError("the model was not trained on columns with names")
        return np.array(names, object)

    @property
    def categories_(self) -> dict[Any, Array]:
        """By column, the sorted categories that are matched by value."""
        fitted = self._require_fit()
        return {
            fitted.names[j] if fitted.names else j: axis.points.copy()
            for j, axis in enumerate(fitted.source.scoring.axes)
            if axis.kind == "categorical"
        }

    def _require_fit(self) -> FittedImport:
        if self._fitted is None:
            raise AttributeError("this ImportedModel is empty: make one with minrisk.import_model")
        return self._fitted

    def _attach(
        self, source: ImportedSource, reweighting: str | None, declared: list[Any] | None
    ) -> None:
        params, unknown_shares = self._unfitted(), np.ones(len(source.classes))
        self._fitted = FittedImport(
            params, source.classes, unknown_shares, None, source, reweighting, declared=declared
        )

    def __sklearn_clone__(self) -> Self:
        """It cannot be fitted again, so a clone keeps what was imported."""
        return self._copy()

    def __getstate__(self) -> dict[str, Any]:
        if (fitted := self._fitted) is None:
            return self._state(None)
        stored = {
            "classes": fitted.classes,
            "reweighting": fitted.reweighting,
            "declared": fitted.declared,
        }
        return self._state(stored | source_state(fitted.source))

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if (stored := self._restore_attributes(state)) is not None:
            if not isinstance(stored["reweighting"], str | None):
                raise ValueError("its class weights are not named by text")
            source = stored_source(stored, stored_classes(stored["classes"]))
            declared = stored_order(stored["declared"], source.classes)
            self._attach(source, stored["reweighting"], declared)

    def _saved_state(self) -> dict[str, Any]:
        fitted, state = self._require_fit(), self.__getstate__()
        if fitted.cost is None or fitted.cost._is_per_row(fitted.classes.tolist()):
            raise per_row_error("save")
        self._check_cost_and_priors(fitted)
        params = {
            "cost": None if fitted.params.cost is None else fitted.cost,
            "priors": plain_priors(fitted.params.priors),
            "train_priors": plain_priors(fitted.params.train_priors),
        }
        return {"format": state["format"], "params": params, "fitted": state["fitted"]}


def _restored(state: dict[str, Any]) -> ImportedModel:
    if not set(state["params"]) <= set(parameter_defaults(ImportedModel)):
        raise ValueError("it has parameters that ImportedModel does not")
    if state["fitted"] is None:
        raise ValueError("it has no fit")
    model = object.__new__(ImportedModel)
    model.__setstate__({**state, "attributes": state["params"]})
    model._saved_state()  # what could not have been saved is not loaded
    return model


register(ImportedModel, StoredType("ImportedModel", ImportedModel._saved_state, _restored))


def import_model(
    model: Any,
    *,
    classes: Any = None,
    cost: CostOrFunction | None = None,
    priors: PriorsLike | None = None,
    train_priors: PriorsLike | None = None,
) -> ImportedModel:
    """Translate a fitted model of LightGBM, XGBoost, CatBoost or scikit-learn.

    The result gives the same probabilities. That is checked here, on rows made to lie on and
    beside the model's thresholds.

    Args:
        model: A classifier or a native `Booster`. It may be inside a search or a `FrozenEstimator`.
        classes: Names for the classes 0, 1, and so on, in that order.
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: The priors to decide under, which need `train_priors`.
        train_priors: The class shares behind the model's probabilities.

    Raises:
        TypeError: The model is of a kind that cannot be imported.
        ValueError: It has a feature that cannot be reproduced, such as linear leaves.

    >>> from lightgbm import LGBMClassifier
    >>> X, y = np.arange(100.0)[:, None], ["legit"] * 70 + ["fraud"] * 30
    >>> model = minrisk.import_model(LGBMClassifier(verbose=-1).fit(X, y))
    >>> model.predict([[10], [90]]).tolist()
    ['legit', 'fraud']
    """
    imported = ImportedModel(cost=cost, priors=priors, train_priors=train_priors)
    return import_into(imported, model, classes)


def import_into(
    imported: ImportedModel, model: Any, classes: Any = None, category_names: Collection[Any] = ()
) -> ImportedModel:
    """Fill an empty `ImportedModel`. `category_names` are as in `reader_of`."""
    imported._check_params()
    inner = as_classifier(_unwrapped(model))
    if (translate := reader_of(inner, category_names)) is None:
        names = ", ".join(reader.class_name for reader in READERS)
        raise TypeError(
            f"model must be a Booster of LightGBM or XGBoost, or one of {names}; not "
            f"{describe(inner)}. A Policy can call any classifier that has predict_proba"
        )
    if (own := getattr(inner, "classes_", None)) is None or not len(own):
        raise ValueError("model has no classes_: fit it first")
    translation = translate(inner)
    labels = _read_labels(own, classes, translation.n_classes)
    order = np.argsort(labels)
    source = build_source(_with_classes_in_order(translation, order), labels[order])
    _check_against_source(source, translation, order)
    is_declared = classes is not None or (order != np.arange(len(order))).any()
    declared = other_order(source.classes, labels.tolist() if is_declared else None)
    setting = find_reweighting(_unwrapped(model))
    imported._attach(source, None if setting is None else str(setting), declared)
    imported._check_label_order(source.classes, declared)
    imported._check_cost_and_priors(imported._require_fit())
    return imported


def reweighting_of(model: ImportedModel) -> str | None:
    """The parameter by which the source weighed its classes in training, such as "is_unbalance"."""
    return model._require_fit().reweighting


def _unwrapped(model: Any) -> Any:
    """The estimator inside any of scikit-learn's searches and freezes."""
    if comes_from(model, "sklearn", "FrozenEstimator"):
        return _unwrapped(model.estimator)
    if not comes_from(model, "sklearn", "BaseSearchCV"):
        return model
    if not hasattr(model, "best_estimator_"):
        raise ValueError("the search has no best_estimator_: fit it first, with refit=True")
    return _unwrapped(model.best_estimator_)


def _read_labels(own: Any, given: Any, n_classes: int) -> Array:
    """The name of each class, in the library's order."""
    labels = read_classes(own, "the model's classes_")
    if len(labels) < 2:
        raise unsupported("only one class", "Train it on rows of two classes or more")
    if len(labels) != n_classes:
        raise unsupported(f"{len(labels)} classes but {n_classes} outputs")
    if given is None:
        return labels
    named = read_classes(given)
    if len(named) != n_classes:
        raise ValueError(f"classes has {len(named)} names, but the model has {n_classes} classes")
    if labels.tolist() not in (list(range(n_classes)), named.tolist()):
        raise ValueError(
            "classes is for a model whose classes are 0, 1, and so on, but this one has "
            f"{show_all(labels)}. Leave classes out"
        )
    return named


def _with_classes_in_order(translation: Translation, order: Array) -> Translation:
    term = translation.term
    if isinstance(term, Trees):
        return translation._replace(term=with_classes_in_order(term, order))
    linear = Linear(term.centre, term.slopes.take(order, axis=1), term.offsets[order])
    return translation._replace(term=linear)


def _check_against_source(source: ImportedSource, translation: Translation, order: Array) -> None:
    """Refuse a translation that does not give the source's probabilities."""
    probes = make_probes(translation)
    with np.errstate(all="ignore"):  # some of the values are huge
        expected = np.asarray(translation.predict_proba(probes.coded), np.float64)[:, order]
    if isinstance(translation.term, Trees) and translation.term.link == "log_odds":
        expected /= expected.sum(axis=1, keepdims=True)  # the libraries leave that undone
    rule = Rule(Inputs(), source, CostTable(source.classes, source.classes))
    error = np.abs(run(rule, probes.table, PROBA) - expected).max()
    if not error <= translation.tolerance:
        raise unsupported(
            f"a setting that minrisk does not know: a probability was off by {error:.2g}"
        )
