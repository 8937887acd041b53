"""A cost's steps to and from plain data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._inputs.labels import plain_label
from .._inputs.messages import show
from .._storage.migrations import upgrade_cost
from .._storage.versions import FORMAT
from .forms import Binary, Matrix, Plus, Step, Times, WithAction, ZeroOne, fold
from .reading import read_action, read_binary, read_cell, read_factor, read_matrix
from .table import Vector

FORMS = {
    Matrix: "matrix",
    Binary: "binary",
    ZeroOne: "zero_one",
    WithAction: "with_action",
    Times: "times",
    Plus: "sum",
}


def cost_state(steps: Sequence[Step]) -> dict[str, Any]:
    """The steps of a cost as plain data, in postfix order."""
    stored = [{"form": FORMS[type(step)], **step._asdict()} for step in steps]
    for step in stored:
        if "vectors" in step:  # as plain tuples, so that a pickle names no private class
            step["vectors"] = [tuple(vector) for vector in step["vectors"]]
    return {"format": FORMAT, "cost": {"form": "steps", "steps": stored}}


def stored_steps(state: Mapping[str, Any]) -> list[Step]:
    """The steps of a `cost_state` again, with the checks that the user's input had."""
    steps = [_stored_step(step) for step in upgrade_cost(state)["cost"]["steps"]]
    fold(steps, lambda _: None, lambda *_: None, lambda *_: None)  # each step has its operands
    return steps


def _stored_vector(value: Any) -> Any:
    cell = read_cell(value, "cost")
    return np.asarray(cell) if isinstance(cell, float) else cell


def _stored_step(state: Mapping[str, Any]) -> Step:
    form = state["form"]
    if form == "matrix":
        term = read_matrix(state["matrix"], state["classes"], state["actions"])
        vectors = [Vector(k, a, _stored_vector(v)) for k, a, v in state["vectors"]]
        return term._replace(
            vectors=term.vectors + vectors, checks_order=bool(state["checks_order"])
        )
    if form == "binary":
        return read_binary(state["cells"], state["positive"], state["actions"])
    if form == "times":
        return read_factor(state["factor"])
    if form == "with_action":
        prices, classes = state["prices"], state["classes"]
        price = prices[0] if classes is None else dict(zip(classes, prices, strict=True))
        if labels := state["labels"]:
            labels = [plain_label(label, "price") for label in labels]
        return read_action(state["name"], price)._replace(labels=labels)
    if form == "sum":
        return Plus()
    if form == "zero_one":
        return ZeroOne()
    raise ValueError(f"cost has the unknown form {show(form)}")
