"""Models whose statistics add up, so that they can learn in batches and merge."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np

from ..._costs.cost import Cost, fixed_cost
from ..._decision.classes import SORTED, ClassOrder, check_order, plain_arrays
from ..._decision.priors import read_priors
from ..._inputs.batch import Batch, read_batch
from ..._inputs.labels import positions_of, read_classes
from ..._inputs.messages import one_warning, show_all, warn
from ..._inputs.schema import Schema
from ..._kernels.types import Array, Floats
from ..._rules.estimator import UNCHANGED
from ..._storage.checks import stored_floats, stored_labels
from .abilities import check_able
from .fitted import FittedModel
from .model import Model
from .summary import AdditiveStatistics, Skipped, Summary, by_class

A = TypeVar("A", bound=AdditiveStatistics)
REFUSAL = (
    "model must be a {able}, whose statistics can be merged, not {found}. Fit another model on "
    "rows that are in memory; minrisk.dask.predict takes it then"
)


class Streaming(Model[A]):
    # What the first batches left, if they had no usable row: `classes`, and the skipped weights.
    _awaited_classes: Array | None = None
    _awaited_weights: Mapping[Any, float] = {}

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add the rows `X` and their classes `y` to what the model has learned.

        New classes may appear in any batch, unless `classes` lists them all. `sample_weight`
        counts as repeated rows. A batch that is refused leaves the model as it was. Plain priors
        and costs follow the sorted classes, so with those, `classes` must be sorted too.

        >>> model = minrisk.MultinomialBayes().partial_fit([[1, 0], [0, 1]], ["a", "b"])
        >>> model.partial_fit([[2, 0]], ["a"]).counts_.tolist()
        [[3.0, 0.0], [0.0, 1.0]]
        """
        with vars(self).setdefault("_lock", threading.RLock()):  # or a thread's batch could be lost
            before = self._fitted
            params = self._unfitted() if before is None else before.params
            params._check_params()
            with one_warning():
                batch = read_batch(X, y, sample_weight, self._takes_sparse)
                allowed = self._allowed_classes(classes)
                summary, batch = params._summarise_next(before, batch, allowed)
                if before is None:
                    skipped = Skipped(self._awaited_weights).merge(summary.skipped)
                    summary = summary._replace(skipped=skipped)
                fitted = params._with_summary(before, summary, batch, allowed, X)
            if fitted is None:
                self._awaited_classes, self._awaited_weights = allowed, summary.skipped.weights
            else:
                self._fitted = fitted
        return self

    def merge(self, other: Self) -> Self:
        """A new model with this one's parameters, as if fitted on its rows and those of `other`.

        >>> monday = minrisk.MultinomialBayes().fit([[1, 0], [0, 1]], ["a", "b"])
        >>> tuesday = minrisk.MultinomialBayes().fit([[2, 0], [0, 5]], ["a", "b"])
        >>> monday.merge(tuesday).counts_.tolist()
        [[3.0, 0.0], [0.0, 6.0]]
        """
        if type(other) is not type(self):
            raise TypeError(f"other must be a {type(self).__name__}, not {type(other).__name__}")
        twin, fitted = self._copy(), self._require_fit()
        with one_warning():
            summary = self._merged(fitted.summary, other._require_fit().summary)
            summary.check_usable()
            warn(summary.warnings())
        is_same = np.array_equal(summary.classes, fitted.classes)
        twin._fitted = fitted.params._fitted_to(
            summary, fitted.function_actions if is_same else None
        )
        return twin

    def set_partial_fit_request(
        self, *, classes: Any = UNCHANGED, sample_weight: Any = UNCHANGED
    ) -> Self:
        """Say whether scikit-learn routes `classes` and `sample_weight` to `partial_fit`."""
        return self._request("partial_fit", classes=classes, sample_weight=sample_weight)

    def _unless_empty(self, by_class: Floats) -> Floats:
        return np.where(self._require_fit().class_weights[:, None] > 0, by_class, np.nan)

    def _allowed_classes(self, classes: Any) -> Array | None:
        before = self._fitted
        fixed = before.classes if before and before.summary.classes_are_fixed else None
        fixed = self._awaited_classes if before is None else fixed
        if classes is None:
            return fixed
        listed = read_classes(classes)
        given = np.sort(listed)
        if fixed is not None and given.tolist() != fixed.tolist():
            raise ValueError(
                f"classes={show_all(given)} is not the same as on an earlier call to "
                f"partial_fit: {show_all(fixed)}"
            )
        if before is not None:
            positions_of(before.classes.tolist(), given.tolist(), "the model", "given classes")
        orders = ClassOrder(given.tolist(), SORTED), ClassOrder(listed.tolist(), "classes=")
        check_order(*orders, plain_arrays(self.cost, self.priors))
        return given

    def _summarise_next(
        self, before: FittedModel | None, batch: Batch, allowed: Array | None
    ) -> tuple[Summary, Batch]:
        """The summary of a stream's next batch, and the batch as the model has read it."""
        batch = batch._replace(is_stream=True)
        if before is not None:
            schema = before.schema.merge(batch.schema, type(self).__name__)
            # A joint table needs every column that it has had.
            batch = batch._replace(
                earlier=before.summary.statistics, schema=schema if self._is_joint else batch.schema
            )
        if allowed is not None:
            positions_of(batch.target.classes.tolist(), allowed.tolist(), "y", "classes")
        return Summary.of(batch, self._summarise, self._needed(batch.schema)), batch

    def _with_summary(
        self,
        before: FittedModel | None,
        summary: Summary,
        batch: Batch,
        allowed: Array | None,
        X: Any,
    ) -> FittedModel | None:
        """The model after a batch, or None if the stream has had no usable row yet."""
        if summary.statistics is None:
            warn(summary.warnings())
            if before is None:
                return None
            skipped = before.summary.skipped.merge(summary.skipped)
            kept = before.summary._replace(skipped=skipped)
            return self._fitted_to(kept, before.function_actions)
        if before is None:
            self._check_label_order(summary.classes, summary.declared)
        else:
            summary = self._merged(before.summary, summary)
        summary = self._checked(summary, batch)
        fitted = self._fitted_to(
            summary if allowed is None else summary.with_classes(allowed, True)
        )
        warn(summary.warnings())
        if allowed is not None:
            return self._with_checked_cost(fitted, self._call_cost_function(X))
        with suppress(ValueError):  # the cost and the priors may name classes that are to come
            fitted = fitted.with_actions_of(self._call_cost_function(X))
        return fitted

    def _checked(self, summary: Summary, batch: Batch | None) -> Summary:
        """Refuse, or warn of, what has been learned. A stream passes its latest `batch`.

        The result has what the checks of the next batch need in its `watches`.
        """
        return summary

    def _finish(self, summary: Summary, function_cost: Cost | None) -> FittedModel:
        if summary.n_rows:
            summary.check_every_class_is_used()
            summary = self._checked(summary, None)
        return super()._finish(summary, function_cost)

    def _fitted_to(self, summary: Summary, actions: Array | None = None) -> FittedModel:
        fitted = super()._fitted_to(summary, actions)
        if summary.skipped.weights:
            return replace(fitted, class_weights=summary.class_weights())
        return fitted

    def __getstate__(self) -> dict[str, Any]:
        twin = self._copy()  # which no other thread's batch can reach
        state = super(Streaming, twin).__getstate__()
        if twin._fitted is not None and (skipped := twin._fitted.summary.skipped.weights):
            state["fitted"]["skipped"] = {
                "classes": read_classes(list(skipped)),
                "weights": np.array(list(skipped.values())),
            }
        return state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        super().__setstate__(state)
        if (fitted := self._fitted) is not None and (stored := state["fitted"].get("skipped")):
            classes = stored_labels(stored["classes"], "skipped classes")
            weights = stored_floats(stored["weights"], "skipped weights", classes.shape, True)
            summary = fitted.summary._replace(skipped=Skipped(by_class(classes, weights)))
            self._fitted = fitted.params._fitted_to(summary, fitted.function_actions)

    def _merged(self, first: Summary, second: Summary) -> Summary:
        return first.merge(second, type(self).__name__, self._is_joint)

    def _take_given(self, statistics: A, schema: Schema, classes: Any) -> Self:
        """Become a model from statistics that are in the user's order of classes."""
        n_classes = len(statistics.class_weights)
        labels = np.arange(n_classes) if classes is None else read_classes(classes)
        if len(labels) != n_classes:
            raise ValueError(f"classes has {len(labels)} labels, but there are {n_classes} classes")
        self._check_params()
        order = np.argsort(labels)
        declared = labels.tolist() if (order != np.arange(n_classes)).any() else None
        if declared:
            # Plain arrays follow the order given here, while the model sorts its classes.
            statistics = statistics.for_classes(np.argsort(order), n_classes)
            if self.priors is not None:
                shares = read_priors(self.priors, labels.tolist()).tolist()
                self.priors = dict(zip(labels.tolist(), shares, strict=True))
            if self.cost is not None and (cost := fixed_cost(self.cost)) is not None:
                self.cost = cost._pinned(labels)
        summary = Summary(schema, labels[order], statistics, declared=declared)
        self._fitted = self._unfitted()._finish(summary, None)
        return self


class Learner:
    """The steps of a fit one by one, for rows that lie in many places."""

    def __init__(self, model: Any) -> None:
        check_able(model, Streaming, refusal=REFUSAL)
        model._check_params()
        self.model: Streaming[Any] = model._unfitted()
        self.is_joint: bool = model._is_joint

    def summarise(
        self, X: Any, y: Any, sample_weight: Any, instead: Callable[[Batch], Any] | None = None
    ) -> Summary:
        """Sum the rows up as the model's statistics, or as those that `instead` makes."""
        batch = read_batch(X, y, sample_weight, self.model._takes_sparse)
        return Summary.of(batch, instead or self.model._summarise, self.model._needed(batch.schema))

    def call_cost_function(self, X: Any) -> Cost | None:
        return self.model._call_cost_function(X)

    def merge(self, first: Summary, second: Summary) -> Summary:
        return self.model._merged(first, second)

    def finish(self, summary: Summary, function_cost: Cost | None) -> Any:
        result = self.model._copy()
        result._fitted = self.model._finish(summary, function_cost)
        return result
