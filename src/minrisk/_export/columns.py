"""The columns that an export reads, and the names of those that it writes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from .._inputs.categories import ColumnReader
from .._inputs.columns import Content
from .._inputs.messages import show
from .._rules.formula_source import FormulaSource
from .._rules.rule import Rule


class Input(NamedTuple):
    name: str
    position: int  # in the X of fitting
    content: Content
    is_zoned: bool | None  # None if the model does not know
    axis: ColumnReader | None

    @property
    def is_text(self) -> bool:
        """Whether it is matched as text, as integer categories beyond float64 are too."""
        return self.content == "text" or (self.axis is not None and self.axis.positions is not None)


def inputs_of(rule: Rule) -> list[Input]:
    """The columns of a served row, of which a place is a position."""
    inputs, source = rule.inputs, rule.source
    axes: dict[int, ColumnReader] = {}
    contents, zoned = dict[int, Content](), dict[int, bool]()
    if isinstance(source, FormulaSource) and source.schema is not None:
        axes = dict(enumerate(source.scoring.axes))
        contents, zoned = dict(enumerate(source.schema.contents)), dict(source.schema.zoned)
    for readers in (rule.group_readers, rule.code_readers):
        axes |= {inputs.place_of(key): reader for key, reader in readers.items()}
    positions = {name: j for j, name in enumerate(inputs.names or range(inputs.n_columns))}
    return [
        Input(
            f"x{column}" if inputs.names is None else str(column),
            positions[column],
            contents.get(place, "number"),
            zoned.get(place),
            axes.get(place),
        )
        for place, column in enumerate(inputs.columns)
    ]


def output_names(
    prefix: Any, outputs: list[str], inputs: list[str], fold: Callable[[str], str] = str
) -> list[str]:
    """Prefix the outputs, and refuse names that the engine confuses: those equal after `fold`."""
    if not isinstance(prefix, str):
        raise TypeError(f"prefix must be a string, not {show(prefix)}")
    outputs = [prefix + name for name in outputs]
    names, seen = inputs + outputs, dict[str, int]()
    for i, name in enumerate(names):
        first = seen.setdefault(fold(name), i)
        if first == i:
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
