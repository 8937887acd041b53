"""The columns that a model was fitted on, and the check that new rows have the same."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from .columns import CONTENT_WORDS, Content
from .messages import show
from .picking import find_column
from .table import Table
from .text import separator_hint


@dataclass(frozen=True)
class Schema:
    contents: tuple[Content, ...]
    names: tuple[Any, ...] | None = None
    zoned: Mapping[int, bool] = field(default_factory=dict)  # by column of dates, where known
    # The columns whose type says that they are categories. It is not stored.
    categorical: frozenset[int] = field(default=frozenset(), compare=False)

    @classmethod
    def of(cls, table: Table) -> Schema:
        contents = table.contents()
        dates = [j for j, c in enumerate(contents) if c == "date"] if "date" in contents else []
        zoned = {j: table.column(j).zoned for j in dates}
        columns = table.data if type(table.data) is list else []
        categorical = frozenset(j for j, column in enumerate(columns) if column.categorical)
        return cls(contents, table.names, zoned, categorical)

    @cached_property
    def takes_numbers(self) -> bool:
        return set(self.contents) <= {"number", "empty"}

    def key(self, j: int) -> Any:
        return j if self.names is None else self.names[j]

    def place(self, j: int) -> str:
        return f"column {show(self.key(j))}"

    def title(self, j: int) -> str:
        """For a heading or an axis."""
        if self.names:
            return str(self.names[j])
        return f"x{j}" if len(self.contents) > 1 else "x"

    def position(self, key: Any, argument: str) -> int:
        key = int(key) if isinstance(key, np.integer) else key
        return find_column(key, self.names, len(self.contents), argument)

    def check(self, table: Table, owner: str) -> None:
        if table.names is not None or table.n_columns != len(self.contents):
            self.check_names(table.names, table.n_columns, owner)
        if self.takes_numbers and type(table.data) is not list:
            return
        for j, expected in enumerate(self.contents):
            column = table.column(j)
            if expected not in (column.content, "empty") and not column.is_empty():
                raise self._content_error(j, column.describe())
            if expected == "date" and not column.is_empty():
                self.check_zone(j, column.zoned, "its new times in X")

    def check_zone(self, j: int, zoned: bool, others: str) -> None:
        """Refuse times with a zone beside times without one, which may be hours apart."""
        if self.zoned.get(j, zoned) == zoned:
            return
        if zoned:
            ours, theirs = "no", "one"
            remedy = "Convert them to the clock of the training rows and drop the zone"
        else:
            ours, theirs, remedy = "a", "none", "Give them their zone"
        raise ValueError(
            f"{self.place(j)} had {ours} time zone in training, but {others} have {theirs}, so "
            f"they may be hours apart. {remedy}, as with tz_localize in pandas"
        )

    def check_names(self, names: tuple[Any, ...] | None, n_columns: int, owner: str) -> None:
        if names is not None and self.names is not None and names != self.names:
            raise ValueError(_describe_renaming(self.names, names))
        if n_columns != len(self.contents):
            raise ValueError(
                f"X has {n_columns} features, but {owner} is expecting "
                f"{len(self.contents)} features as input"
            )

    def merge(self, other: Schema, owner: str) -> Schema:
        """A column that was all missing so far takes the type that it has in `other`."""
        self.check_names(other.names, len(other.contents), owner)
        for j, is_zoned in other.zoned.items():
            self.check_zone(j, is_zoned, "its new times in X")
        names, zoned = self.names or other.names, {**other.zoned, **self.zoned}
        categorical = self.categorical | other.categorical
        if other.contents == self.contents:
            return Schema(self.contents, names, zoned, categorical)
        pairs = list(zip(self.contents, other.contents, strict=True))
        for j, (ours, theirs) in enumerate(pairs):
            if ours != theirs and "empty" not in (ours, theirs):
                raise self._content_error(j, CONTENT_WORDS[theirs])
        contents = tuple(theirs if ours == "empty" else ours for ours, theirs in pairs)
        return Schema(contents, names, zoned, categorical)

    def _content_error(self, j: int, found: str) -> ValueError:
        return ValueError(
            f"{self.place(j)} of X holds {found}, but held "
            f"{CONTENT_WORDS[self.contents[j]]} in training"
        )


def _lacking(names: tuple[Any, ...], others: tuple[Any, ...]) -> list[Any]:
    """Older NumPy hashes a date unlike the equal one of pandas, so a set alone is not enough."""
    return [n for n in set(names) - set(others) if isinstance(n, str | int) or n not in others]


def _describe_renaming(fitted: tuple[Any, ...], given: tuple[Any, ...]) -> str:
    """scikit-learn's checks require these words."""
    lines = ["The feature names should match those that were passed during fit."]
    for title, names in [
        ("Feature names unseen at fit time:", _lacking(given, fitted)),
        ("Feature names seen at fit time, yet now missing:", _lacking(fitted, given)),
    ]:
        listed = sorted(n if isinstance(n, str) and n.strip() == n else repr(n) for n in names)
        if listed:
            lines += [title, *(f"- {name}" for name in listed[:5])]
        if len(listed) > 5:
            lines.append("- ...")
    if len(lines) == 1:
        j = next(j for j, name in enumerate(given) if (name,) != fitted[j : j + 1])
        lines.append("Feature names must be in the same order as they were in fit.")
        lines.append(f"Column {j} of X is {show(given[j])}, but was {show(fitted[j])}.")
    if len(fitted) > 1 and (hint := separator_hint(given)):
        lines.append(f"X has one column{hint}")
    return "\n".join(lines) + "\n"
