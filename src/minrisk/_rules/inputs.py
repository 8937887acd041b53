"""Where a rule finds its columns in `X`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._inputs.frames import frame_columns, frame_names, is_frame
from .._inputs.messages import show_all
from .._inputs.picking import Picker, Unread, find_column
from .foreign import are_positions, find_trained


@dataclass(frozen=True, eq=False)
class Inputs:
    """A model's inputs: all of `X` goes to the source, and the cost may read any column of it.

    `names` and `n_columns` are those of the `X` of fitting. A key is a column's name or position,
    as a cost or a limit gives it, and a place is a position in a served row.
    """

    names: tuple[Any, ...] | None = None
    n_columns: int = 0

    @cached_property
    def columns(self) -> list[Any]:
        """The columns of a served row, by name if they have names."""
        return list(self.names or range(self.n_columns))

    @property
    def row_names(self) -> tuple[Any, ...] | None:
        """The names under which a served row is given to `predict`."""
        return self.names

    def resolve(self, key: Any, user: str = "cost") -> Any:
        """The name that a column had in fitting, or its position if it had none."""
        j = find_column(key, self.names, self.n_columns, user)
        return j if self.names is None else self.names[j]

    def place_of(self, key: Any) -> int:
        return self.columns.index(self.resolve(key))

    def read(self, X: Any) -> Any:
        """`X` in the form that the methods below take. Reading twice changes nothing."""
        return X

    def source_positions(self, X: Any) -> list[int]:
        """Where `X` has the source's columns."""
        return list(range(self.n_columns))

    def for_source(self, X: Any) -> Any:
        return X

    def picker(self, X: Any) -> Picker:
        """`X` as the columns that the keys of the cost and the limits stand for."""
        return Picker(X, self.names)


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainedInputs(Inputs):
    """A wrapper's inputs: a frame goes to its estimator with the columns of training, in order.

    LightGBM, for one, ignores their names. `trained` is None where they are not known, and with
    `picks_by_name` the estimator selects its own columns.
    """

    trained: list[Any] | None
    picks_by_name: bool

    def for_source(self, X: Any) -> Any:
        if (trained := self.trained) is None or not is_frame(X):
            return X
        places = find_trained(trained, frame_names(X, "X"))
        found = [j for j in places if j is not None]
        if len(found) == len(trained):
            return X if found == list(range(len(X.columns))) else frame_columns(X, found)
        if self.picks_by_name or (are_positions(trained) and not found):
            return X
        lacking = [name for name, j in zip(trained, places, strict=True) if j is None]
        raise ValueError(f"X lacks the columns {show_all(lacking)} of the estimator's training")


@dataclass(frozen=True, eq=False, kw_only=True)
class PickedInputs(Inputs):
    """A policy's inputs: it picks the columns that it reads, and ignores the others.

    With `hands_on_whole`, an `X` that is no frame goes to the source unread, so that it may hold
    texts or dicts. `fills_gaps` is for a policy with a fallback, and is as in `Picker`.
    """

    source_columns: list[Any]
    other_keys: list[Any]
    hands_on_whole: bool = False
    fills_gaps: bool = False

    @cached_property
    def columns(self) -> list[Any]:
        return list(dict.fromkeys([*self.source_columns, *map(self.resolve, self.other_keys)]))

    @property
    def row_names(self) -> tuple[Any, ...]:
        return tuple(self.columns)

    @cached_property
    def has_two_orders(self) -> bool:
        """Whether a served row has all the columns of fitting, but in another order."""
        in_fitting = list(self.names or range(self.n_columns))
        return len(self.columns) == self.n_columns and self.columns != in_fitting

    def read(self, X: Any) -> Picker:
        """Columns without names are those of fitting, or else those of a served row."""
        if isinstance(X, Picker):
            return X
        if self.hands_on_whole and not is_frame(X):
            return Unread(X, self.n_columns)
        rows = Picker(X, self.names or range(self.n_columns), self.columns)
        if self.names and self.has_two_orders and rows.names and not rows.own_names:
            raise ValueError(
                "X has no column names, so its order may be that of fitting, "
                f"{show_all(self.names)}, or that of columns_, {show_all(self.columns)}. Pass X as "
                "a data frame"
            )
        if rows.names is None:
            raise ValueError(
                f"X has {rows.n_columns} columns without names, but the policy was fitted on "
                f"{self.n_columns} and reads {len(self.columns)}"
            )
        is_by_position = self.names is None and not set(self.columns) <= set(rows.names)
        if is_by_position and rows.n_columns != self.n_columns:
            raise ValueError(
                f"X has {rows.n_columns} columns, but the policy was fitted on {self.n_columns}"
            )
        return rows

    def source_positions(self, X: Picker) -> list[int]:
        if X.names is not None and list(X.names) == self.source_columns:
            return list(range(X.n_columns))
        return [self._find(X, column) for column in self.source_columns]

    def for_source(self, X: Picker) -> Any:
        return X.select(self.source_positions(X))

    def picker(self, X: Picker) -> Picker:
        keys = {key: self._find(X, self.resolve(key)) for key in self.other_keys}
        return X.with_keys(keys, self.fills_gaps)

    def _find(self, X: Picker, column: Any) -> int:
        # A name that is a number must not fall back on a position.
        return find_column(column, X.names, 0 if self.names else X.n_columns, "the policy")
