"""The source of an imported model: from a translation, and to and from plain data."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from .._formula import Formula, Linear, Trees
from .._importers.translation import Translation
from .._inputs.arrays import read_whole_number
from .._inputs.columns import Content
from .._inputs.schema import Schema
from .._kernels.types import Array
from .._rules.imported_source import ImportedSource, VoteScoring
from .._rules.scoring import Scoring
from .._storage.checks import is_index, stored_floats, stored_names
from .._storage.trees import stored_trees, trees_state
from .columns.categorical import Categorical
from .columns.counted import BLANK
from .columns.family import Axis, stored_axis

HABITS = ("reads_codes", "warns_of_unseen", "absent_is_missing")
MOST_COLUMNS = 2**24


class Number(Axis):
    """A column that the formula reads as it is."""

    kind: ClassVar[str] = "number"


def build_source(translation: Translation, classes: Array) -> ImportedSource:
    """From a translation whose classes are these, in this order."""
    return _source(
        translation.term,
        classes,
        translation.n_columns,
        translation.names,
        {j: categories.values for j, categories in translation.categories.items()},
        {name: getattr(translation, name) for name in HABITS},
    )


def source_state(source: ImportedSource) -> dict[str, Any]:
    (n_columns, (term,), _), axes = source.scoring.formula, source.scoring.axes
    assert isinstance(term, Trees | Linear)
    state = {
        "n_columns": n_columns,
        "names": None if source.trained is None else list(source.trained),
        "categories": {j: a.points for j, a in enumerate(axes) if not isinstance(a, Number)},
        **{name: getattr(source, name) for name in HABITS},
    }
    if isinstance(term, Trees):
        return state | {"trees": trees_state(term)}
    return state | {"slopes": term.slopes, "offsets": term.offsets}


def stored_source(state: Mapping[str, Any], classes: Array) -> ImportedSource:
    """It trusts nothing, and raises ValueError."""
    n_columns, n_classes = read_whole_number(state["n_columns"], "n_columns", 1), len(classes)
    if n_columns > MOST_COLUMNS or n_classes < 2:
        raise ValueError("it has too many columns or too few classes")
    names, categories = stored_names(state["names"], n_columns), dict(state["categories"])
    if not all(isinstance(name, str) for name in names or ()):
        raise ValueError("its column names are not text")
    for j, values in categories.items():
        if not (is_index(j, n_columns) and isinstance(values, np.ndarray)):
            raise ValueError("its categories do not fit its columns")
        if values.size:
            stored_axis({"kind": Categorical.kind, "points": values}, _content_of(values))
    term: Trees | Linear
    if "trees" in state:
        term = stored_trees(state["trees"], n_columns, n_classes)
    else:
        slopes = stored_floats(state["slopes"], "slopes", (n_columns, n_classes))
        offsets = stored_floats(state["offsets"], "offsets", (n_classes,))
        term = Linear(np.zeros(n_columns), slopes, offsets)
    habits = {name: bool(state[name]) for name in HABITS}
    return _source(term, classes, n_columns, names, categories, habits)


def _source(
    term: Trees | Linear,
    classes: Array,
    n_columns: int,
    names: Sequence[str] | None,
    categories: Mapping[int, Array],
    habits: dict[str, bool],
) -> ImportedSource:
    axes: list[Axis] = [Number()] * n_columns
    contents: list[Content] = ["number"] * n_columns
    for j, values in categories.items():
        axes[j] = Categorical(values) if values.size else BLANK
        contents[j] = _content_of(values)
    gives_probabilities = isinstance(term, Trees) and term.link == "probabilities"
    return ImportedSource(
        classes,
        (VoteScoring if gives_probabilities else Scoring)(Formula(n_columns, (term,)), axes),
        None if gives_probabilities else np.zeros(len(classes)),  # type: ignore[arg-type]
        Schema(tuple(contents)),
        "ImportedModel",
        trained=None if names is None else tuple(names),
        **habits,
    )


def _content_of(categories: Array) -> Content:
    if not categories.size:
        return "empty"
    return "text" if categories.dtype == object else "number"
