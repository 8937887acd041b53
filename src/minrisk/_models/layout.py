"""The columns of a table that the user has counted, and where its cells lie."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs.arrays import read_edges
from .._inputs.categories import category_list
from .._inputs.columns import Content, as_array
from .._inputs.frames import frame_names, index_of, is_frame, is_series
from .._inputs.labels import read_classes
from .._inputs.messages import show
from .._inputs.schema import Schema
from .._kernels.types import Floats
from .columns.categorical import Categorical
from .columns.family import Axis
from .columns.histogram import Histogram
from .given import order_of


class CountsLayout:
    """Which column, and which cells, each axis of a table of counts stands for.

    `bins` and `categories` are each None, a list for all columns left, or a dict by column.
    """

    def __init__(self, bins: Any, categories: Any) -> None:
        given = [part for part in (bins, categories) if part is not None]
        if not given:
            raise TypeError("from_counts needs bins, categories or both, to say what the cells are")
        if len(given) == 2 and not any(isinstance(part, Mapping) for part in given):
            raise ValueError(
                "with both bins and categories, give a dict by column for at least one"
            )
        self._bins, self._categories = bins, categories
        self._edges, self._listed = _by_column(bins), _by_column(categories)
        in_both = [key for key in self._edges if key in self._listed]
        if in_both:
            raise ValueError(f"bins and categories both name the column {show(in_both[0])}")

    def by_label(self, counts: Any) -> Any:
        """Put the labelled parts of `counts` in the order of the categories."""
        if self._categories is None:
            return counts
        if isinstance(counts, Mapping):
            return {k: in_order(v, self._lists(np.shape(v)), "counts") for k, v in counts.items()}
        if not is_frame(counts):
            return counts
        header = list(frame_names(counts, "counts"))
        order = order_of(header, self._lists((len(header),))[0], "counts")
        if isinstance(order, slice):
            return counts
        import narwhals

        return narwhals.from_native(counts)[:, order].to_native()

    def arrange(self, table: Floats) -> tuple[Schema, list[Axis], Floats]:
        """The table comes back with its categories sorted."""
        keys, axes, contents = self._keys(table.shape[1:]), list[Axis](), list[Content]()
        given_table = table
        for j, key in enumerate(keys):
            if (listed := self._list_of(key)) is None:
                axes.append(Histogram(read_edges(self._edges.get(key, self._bins), "bins")))
            else:
                is_text = isinstance(listed[0], str)
                axes.append(Categorical(np.sort(np.array(listed, object if is_text else None))))
                if listed != sorted(listed) and len(listed) == table.shape[j + 1]:
                    table = table.take(sorted(range(len(listed)), key=listed.__getitem__), j + 1)
            contents.append("text" if axes[-1].points.dtype == object else "number")
        if (sizes := tuple(axis.size for axis in axes)) != given_table.shape[1:]:
            if self._categories is not None:
                raise ValueError(
                    f"counts has {table.shape[1:]} cells, but the categories and bins make {sizes}"
                )
            raise ValueError(
                f"counts has {table.shape[1:]} bins, but the edges in bins make {sizes}: the "
                "outer bins are open-ended, so there is one more bin than edges"
            )
        is_named = keys != list(range(len(keys)))
        return Schema(tuple(contents), tuple(keys) if is_named else None), axes, table

    def params(self, schema: Schema, axes: list[Axis]) -> dict[str, Any]:
        """The parameters under which the model would learn such a table."""
        if self._categories is None:
            return {"bins": self._bins}
        placed = {schema.key(j): axis for j, axis in enumerate(axes)}
        bins = {k: a.points.tolist() for k, a in placed.items() if isinstance(a, Histogram)}
        return {"kinds": {key: axis.kind for key, axis in placed.items()}, "bins": bins or "auto"}

    def _list_of(self, key: Any) -> list[Any] | None:
        is_for_rest = not isinstance(self._categories, Mapping) and key not in self._edges
        listed = self._listed.get(key, self._categories if is_for_rest else None)
        return None if listed is None else category_list(read_classes(listed, "categories"))

    def _lists(self, shape: tuple[int, ...]) -> list[list[Any] | None]:
        return list(map(self._list_of, self._keys(shape)))

    def _keys(self, shape: tuple[int, ...]) -> list[Any]:
        """The columns in the order of the table's axes."""
        named, positions = [*self._edges, *self._listed], list(range(len(shape)))
        has_rest = any(not isinstance(p, Mapping | None) for p in (self._bins, self._categories))
        if set(named) == set(positions) or (has_rest and set(named) <= set(positions)):
            return positions
        if len(named) != len(shape):
            given = "bins has" if self._categories is None else "categories and bins name"
            raise ValueError(f"{given} {len(named)} columns, but counts has {len(shape)}")
        return self._interleaved(shape) if self._edges and self._listed else named

    def _interleaved(self, shape: tuple[int, ...]) -> list[Any]:
        """Merge the columns of `bins` and `categories` into the order of the axes.

        Each dict keeps its order, and the sizes tell how the two alternate.
        """
        binned = [(key, len(edges) + 1) for key, edges in self._edges.items()]
        listed, keys = [(key, len(values)) for key, values in self._listed.items()], list[Any]()
        for size in shape:
            fitting = [queue for queue in (binned, listed) if queue and queue[0][1] == size]
            if len(fitting) == 2:
                raise ValueError(
                    f"axis {len(keys) + 1} of counts could be {show(binned[0][0])} or "
                    f"{show(listed[0][0])}, which have as many cells. In bins and categories, "
                    "name the columns by position"
                )
            keys.append((fitting or [binned or listed])[0].pop(0)[0])
        return keys


def _by_column(setting: Any) -> dict[Any, Any]:
    return dict(setting) if isinstance(setting, Mapping) else {}


def categories_of(axis: Axis) -> list[Any] | None:
    return axis.points.tolist() if isinstance(axis, Categorical) else None


def _labels_of(table: Any) -> list[list[Any] | None]:
    if is_frame(table):
        return [index_of(table), list(frame_names(table, "the table"))]
    return [index_of(table)] if is_series(table) else []


def is_labelled_with(table: Any, categories: list[list[Any] | None]) -> bool:
    labels = _labels_of(table)
    return len(labels) == len(categories) and all(
        listed is None or set(listed) == set(own or ())
        for own, listed in zip(labels, categories, strict=True)
    )


def in_order(table: Any, categories: list[list[Any] | None], name: str) -> Any:
    """A series or a frame as an array whose axes follow the categories. Anything else is kept."""
    if len(labels := _labels_of(table)) != len(categories):
        return table
    array = as_array(table, name)
    for j, (own, listed) in enumerate(zip(labels, categories, strict=True)):
        array = array[(slice(None),) * j + (order_of(own, listed, name),)]
    return array
