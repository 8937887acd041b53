"""A fit as passes over the partitions: each summarises its rows, and a tree merges them."""

import copy
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import dask
import numpy as np

from .._costs.cost import Cost
from .._inputs.batch import Batch
from .._inputs.messages import one_warning, warn
from .._inputs.text import check_text_labels
from .._models.base.binned import Binned, settings_of
from .._models.base.streaming import Learner
from .._models.base.summary import Summary
from . import edges
from .partitions import reduce_in_tree, split, whole_rows, working_on


class Part(NamedTuple):
    """What one pass found in a run of partitions that has rows."""

    first: int
    last: int
    summary: Summary
    notes: list[str]
    function_cost: Cost | None  # what a cost function gave for the first partition

    def place(self) -> str:
        if self.first == self.last:
            return f"partition {self.first}"
        return f"partitions {self.first} to {self.last}"


def fit(model: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    learner, X = Learner(model), whole_rows(X)
    partitions, worker = split(X, y, sample_weight), copy.copy(learner.model)
    no_rows = X._meta if hasattr(X, "divisions") else np.empty((0, X.shape[1]), X.dtype)
    if isinstance(worker, Binned) and edges.needs_edges(settings := settings_of(worker), no_rows):
        surveyor = Learner(copy.copy(worker).set_params(cost=None))
        found = _run_pass(surveyor, partitions, partial(edges.survey, settings)).summary
        worker.set_params(bins=edges.choose_bins(settings, found, learner.is_joint))
    whole = _run_pass(Learner(worker), partitions, None)
    with one_warning():
        warn(whole.notes)
        if isinstance(whole.summary.classes[0], str | bytes):  # spellings may differ by partition
            check_text_labels(whole.summary.classes, "y")
        return learner.finish(whole.summary, whole.function_cost)


def _run_pass(
    learner: Learner, partitions: list[Any], instead: Callable[[Batch], Any] | None
) -> Part:
    shipped = dask.delayed(learner, traverse=False)
    tasks = [
        dask.delayed(_read_partition)(shipped, instead, number, *partition)
        for number, partition in enumerate(partitions)
    ]
    merger = Learner(copy.copy(learner.model).set_params(cost=None))
    whole: Part | None = reduce_in_tree(partial(_merge_parts, merger), tasks)
    if whole is None:
        raise ValueError("X has 0 rows, so nothing to fit")
    whole.summary.check_usable()
    return whole


def _read_partition(
    learner: Learner, instead: Any, number: int, X: Any, y: Any, sample_weight: Any
) -> Part | None:
    with working_on(f"in partition {number}") as notes:
        summary = learner.summarise(X, y, sample_weight, instead)
        return (
            Part(number, number, summary, notes, learner.call_cost_function(X))
            if summary.n_rows
            else None
        )


def _merge_parts(learner: Learner, *parts: Part | None) -> Part | None:
    def merge(first: Part, second: Part) -> Part:
        with working_on(f"in adding {second.place()} to {first.place()}") as notes:
            summary = learner.merge(first.summary, second.summary)
        notes = list(dict.fromkeys(first.notes + second.notes + notes))
        return Part(first.first, second.last, summary, notes, first.function_cost)

    present = [part for part in parts if part is not None]
    return reduce(merge, present) if present else None
