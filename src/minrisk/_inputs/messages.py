"""Warnings, and the wording that errors share."""

import sys
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any

import numpy as np

_OURS = ("minrisk.", "contextlib")
# Where notes go instead of becoming warnings, and which categories of them.
_diverted_notes: ContextVar[tuple[list[str], list[type[Warning]]] | None] = ContextVar(
    "diverted_notes", default=None
)


class DataWarning(UserWarning):
    """The input was used, but it may not be what you meant.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", minrisk.DataWarning)  # refuse such input
    """

    __module__ = "minrisk"


def warn(notes: str | list[str], category: type[Warning] = DataWarning) -> None:
    """Raise one warning for these notes, at the line that called the library."""
    if not notes:
        return
    notes = [notes] if isinstance(notes, str) else notes
    if (diverted := _diverted_notes.get()) is not None and issubclass(category, tuple(diverted[1])):
        diverted[0].extend(notes)
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_OURS):
        frame, level = frame.f_back, level + 1
    notes = list(dict.fromkeys(notes))
    more = [f"... and {len(notes) - 20} more"] if len(notes) > 20 else []
    warnings.warn("\n".join(notes[:20] + more), category, stacklevel=level)


# These two are classes because every prediction enters one, and a generator costs microseconds.
class collecting:
    """Add to `notes` what would have been warnings, so that the caller can warn once."""

    def __init__(self, notes: list[str], category: type[Warning] = DataWarning) -> None:
        self.notes, self.categories = notes, [category]

    def __enter__(self) -> list[str]:
        self.token = _diverted_notes.set((self.notes, self.categories))
        return self.notes

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        # A thread or task that began in here may have a copy of the context, which it keeps.
        self.categories.clear()
        _diverted_notes.reset(self.token)


class one_warning(collecting):
    """Warn once for all the notes inside, unless an error makes them moot."""

    def __init__(self) -> None:
        super().__init__([])

    def __exit__(self, error_type: type[BaseException] | None, *details: object) -> None:
        super().__exit__(error_type)
        if self.notes and error_type is None:
            warn(self.notes)


def show(value: Any) -> str:
    """A value as the user would type it."""
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def show_all(values: Iterable[Any], most: int = 10) -> str:
    listed = list(values)
    more = [f"... {len(listed) - most} more"] if len(listed) > most else []
    return f"[{', '.join([show(value) for value in listed[:most]] + more)}]"
