"""Models that read their columns as bins and categories."""

from typing import Any, ClassVar

from ..._kernels.types import Array, Floats
from ..columns.categorical import Categorical
from ..columns.choosing import available_kinds
from ..columns.family import Axis
from ..columns.histogram import Histogram
from ..columns.settings import AxisSettings
from .model import Model, S


class Binned(Model[S]):
    """A model that reads each column through an axis, which its statistics keep in `axes`."""

    _needs_cells: ClassVar[bool] = True
    kinds: Any

    @property
    def bin_edges_(self) -> dict[Any, Floats]:
        """The edges of each histogram column, as `bins=` takes them. Times are in seconds."""
        return self._points_of(Histogram)

    @property
    def categories_(self) -> dict[Any, Array]:
        """The sorted categories of each categorical column."""
        return self._points_of(Categorical)

    def _points_of(self, kind: type[Axis]) -> dict[Any, Array]:
        schema, _, statistics, *_ = self._require_fit().summary
        axes = enumerate(statistics.axes)
        return {schema.key(j): axis.points.copy() for j, axis in axes if isinstance(axis, kind)}

    def _check_params(self) -> None:
        super()._check_params()
        settings_of(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def settings_of(model: Binned[Any], bins: Any = "auto") -> AxisSettings:
    """Read the model's settings for its columns. `bins` serves one without that parameter."""
    bins, strategy = getattr(model, "bins", bins), getattr(model, "strategy", "quantile")
    return AxisSettings(model.kinds, bins, strategy, available_kinds(model._needs_cells))
