"""Give each column its kind and its axis: the first step of every model that has `kinds`."""

from ..._inputs.batch import Batch
from ..._inputs.table import Table
from . import categorical, gaussian, histogram, kernel, poisson  # noqa: F401 (this fills KINDS)
from .categorical import Categorical
from .counted import BLANK, Blank
from .family import KINDS, Axis
from .histogram import Histogram
from .precision import check_precision
from .settings import AxisSettings


def available_kinds(need_cells: bool) -> list[str]:
    return [
        kind
        for kind, cls in KINDS.items()
        if cls is not Blank and (cls.has_cells or not need_cells)
    ]


def default_kind(table: Table, j: int) -> type[Axis]:
    if table.is_dense_matrix:
        return Categorical if table.data.dtype == bool else Histogram
    column = table.column(j)
    return Categorical if column.categorical or column.content == "text" else Histogram


def choose_kinds(batch: Batch, settings: AxisSettings) -> list[type[Axis]]:
    table, named_bins, kinds = batch.table, settings.named_bins(batch.schema), []
    earlier = batch.earlier.axes if batch.earlier else [BLANK] * table.n_columns
    for j, name in enumerate(settings.kinds(batch.schema)):
        kind = default_kind(table, j) if name is None else KINDS[name]
        if not isinstance(earlier[j], Blank):
            kind = type(earlier[j])
        elif kind.has_cells and batch.schema.contents[j] == "empty":
            kind = Blank
        if j in named_bins and not issubclass(kind, Histogram | Blank):
            raise ValueError(f"bins names {table.place(j)}, which is {kind.kind} and has no bins")
        kinds.append(kind)
    if batch.earlier is None:
        settings.check_edges(batch.schema, [j for j, k in enumerate(kinds) if k is Histogram])
    check_precision(batch, [j for j, kind in enumerate(kinds) if kind is not Categorical])
    return kinds


def choose_axes(batch: Batch, settings: AxisSettings, is_joint: bool = False) -> list[Axis]:
    kinds = choose_kinds(batch, settings)
    axes: dict[int, Axis] = {}
    n_joint = len(kinds) - kinds.count(Blank) if is_joint else 1
    for kind in dict.fromkeys(kinds):
        columns = [j for j, other in enumerate(kinds) if other is kind]
        axes |= dict(zip(columns, kind.choose(batch, settings, columns, n_joint), strict=True))
    return [axes[j] for j in range(len(kinds))]
