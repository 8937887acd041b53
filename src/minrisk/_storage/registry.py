"""The closed list of types that a saved file may hold."""

from collections.abc import Callable
from typing import Any, NamedTuple

State = dict[str, Any]


class StoredType(NamedTuple):
    """How one type is turned into its state, which is plain data, and back.

    `restore` checks all of the state. Its key "format" is the version that wrote it, and "model"
    is taken by the archive.
    """

    name: str
    state: Callable[[Any], State]
    restore: Callable[[State], Any]


BY_CLASS: dict[type, StoredType] = {}
BY_NAME: dict[str, StoredType] = {}


def register(cls: type, stored: StoredType) -> None:
    BY_CLASS[cls] = BY_NAME[stored.name] = stored
