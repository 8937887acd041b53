"""The checks of `screening`, for a model that has counted its columns itself."""

from ..._inputs.schema import Schema
from .counted import Counted
from .screening import check_text, column_warnings
from .settings import AxisSettings


def doubts_about_columns(
    counted: Counted, schema: Schema, settings: AxisSettings, _: None, n_rows: int, is_stream: bool
) -> list[str]:
    check_text(counted, schema, settings)
    return column_warnings(counted, schema, settings, n_rows, None, is_stream)
