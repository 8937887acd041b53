"""A model or a policy as the plain data that a translation needs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from .._costs.table import CostTable, per_row_error
from .._inputs.columns import Content
from .._inputs.messages import show
from .._kernels.types import Array, Floats
from .._models.base.abilities import check_able, fitted_model
from .._models.base.fitted import FittedModel
from .._models.base.model import Model
from .._models.columns.family import Axis
from .._policy.fitted import FittedPolicy
from .._policy.policy import Policy
from .._rules.rule import Price


class Input(NamedTuple):
    name: str
    position: int  # in the X of fitting
    content: Content
    is_zoned: bool | None  # None if the model does not know
    axis: Axis | None

    @property
    def is_text(self) -> bool:
        """Integer categories that float64 cannot hold are matched by their digits."""
        return self.content == "text" or (self.axis is not None and self.axis.positions is not None)


class Plan(NamedTuple):
    """A place is a position in `inputs`. A model's columns come first."""

    inputs: list[Input]
    n_unnamed: int  # the width of an X without names, or else 0
    place_of: Callable[[Any], int]
    costs: CostTable
    model: FittedModel | None
    given: Sequence[int | None] = ()  # without a model, each class's place; None is the remainder
    calibration: tuple[Any, ...] | None = None
    shift: Floats | None = None
    prices: Sequence[Price] = ()

    def groups(self, place: int) -> Array:
        axis = self.inputs[place].axis
        assert axis is not None
        return axis.points


def plan_of(model: Any) -> Plan:
    if isinstance(model, Policy):
        return _policy_plan(model._require_own_source("export"))  # noqa: SLF001
    check_able(model, Model, refusal="export takes a Policy or a {able}, not {found}")
    fitted = fitted_model(model)
    schema, costs = fitted.schema, fitted.costs
    if costs is None or costs.has_arrays:
        raise per_row_error("export", "or write it with minrisk.col")
    width = len(schema.contents)
    inputs = _inputs(schema.names, range(width), fitted, {})
    place_of = partial(schema.position, argument="cost")
    return Plan(inputs, 0 if schema.names else width, place_of, costs, fitted)


def _policy_plan(policy: FittedPolicy) -> Plan:
    names, model = policy.names, policy.source.model
    positions = policy.columns if names is None else list(map(names.index, policy.columns))
    return Plan(
        _inputs(names, positions, model, policy.categories),
        0 if names else policy.n_columns,
        policy.place_of,
        policy.allowed_costs,
        model,
        policy.given_places or (),
        policy.calibration,
        policy.shift,
        policy.prices(),
    )


def _inputs(
    names: Sequence[Any] | None,
    positions: Sequence[int],
    model: FittedModel | None,
    categories: Mapping[int, Axis],
) -> list[Input]:
    axes = {**dict(enumerate(model.likelihood.axes if model else [])), **categories}
    contents = dict(enumerate(model.schema.contents if model else []))
    zoned = model.schema.zoned if model else {}
    return [
        Input(
            f"x{j}" if names is None else str(names[j]),
            j,
            contents.get(place, "number"),
            zoned.get(place),
            axes.get(place),
        )
        for place, j in enumerate(positions)
    ]


def output_names(
    prefix: Any, outputs: list[str], inputs: list[str], fold: Callable[[str], str] = str
) -> list[str]:
    """With the prefix. The engine takes names for the same if `fold` makes them so."""
    if not isinstance(prefix, str):
        raise TypeError(f"prefix must be a string, not {show(prefix)}")
    outputs, seen = [prefix + name for name in outputs], dict[str, int]()
    for i, name in enumerate(names := inputs + outputs):
        if (first := seen.setdefault(fold(name), i)) == i:
            continue
        if first < len(inputs) <= i:
            raise ValueError(
                f"the output {show(name)} is named like the column {show(names[first])}, which "
                'the model reads. Pass a prefix, such as prefix="model_"'
            )
        raise ValueError(
            f"the engine cannot tell the names {show(names[first])} and {show(name)} apart: "
            f"rename one of these {'columns' if i < len(inputs) else 'classes'}"
        )
    return outputs
