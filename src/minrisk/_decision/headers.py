"""Column names that stand for classes, as they come back from files and other tools."""

import re
import string
from contextlib import suppress
from functools import lru_cache
from typing import Any

from .._inputs.labels import match_classes
from .._inputs.messages import show, show_all
from .._inputs.table import Table
from .._inputs.text import folded, words_in

SHORTEST_PART = 3  # a shorter label counts in a name only as a word of its own
# A number from 0 to 1, and what a CSV reader adds to one that is repeated.
PROBABILITY = re.compile(r"([01]|[01]?\.\d+|\d(\.\d+)?e[-+]\d+)(\.\d+|_duplicated_\d+)?")


@lru_cache(maxsize=1024, typed=True)
def spelling(label: Any) -> str | float:
    """What is left of a label however it is written: 1, "1", "1.0" and "TRUE" are one."""
    if type(label) is int:
        return label
    text = folded(label.decode(errors="replace") if isinstance(label, bytes) else label)
    text = {"false": "0", "true": "1"}.get(text, text.removeprefix("\ufeff"))
    if not text[-1:].isdigit():
        return text
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def natural_order(labels: list[Any]) -> list[Any]:
    """Sorted, with numbers that are written as text in the order of numbers."""
    for key in (lambda label: spelling(label) + 0, None):  # type: ignore[operator]
        with suppress(TypeError):
            return sorted(labels, key=key)
    return labels


def respelled(names: list[Any], classes: list[Any]) -> list[Any] | None:
    """The class that each name spells, if the names spell every class once."""
    by_spelling, spelled = {spelling(k): k for k in classes}, list(map(spelling, names))
    if len(names) == len(by_spelling) == len(classes) and set(spelled) == set(by_spelling):
        return [by_spelling[name] for name in spelled]
    return None


def check_is_header(names: tuple[Any, ...], owner: str, classes: list[Any]) -> None:
    """Refuse names that are a file's first row of probabilities, unless they are in `classes`."""
    if names[0] == "sep=":
        raise ValueError(f"the header of {owner} is a file's sep= line. Read it with skiprows=1")
    if not all(isinstance(name, str) and PROBABILITY.fullmatch(folded(name)) for name in names):
        return
    are_zero_and_one = all(spelling(name) in (0, 1) for name in names)
    if not are_zero_and_one and not set(names) <= set(classes):
        raise ValueError(
            f"{owner} has the header {show_all(names)}, which looks like a row of probabilities. "
            "If the file has no header, read it with header=None. If these are the classes, "
            "list them in classes="
        )


def columns_by_label(table: Table, classes: list[Any]) -> Table:
    """Columns named after classes are matched to them. Other names are only positions."""
    names = list(table.names or classes)
    if names == classes:
        return table
    if set(names).isdisjoint(classes):
        names = respelled(names, classes) or names
    is_numbered = names == list(range(len(names))) and set(names) != set(classes)
    if is_numbered or set(names).isdisjoint(classes):
        if len(names) == len(classes):
            _check_positions(names, classes, table.name)
        return table
    order = match_classes(names, classes, f"the header of {table.name}")
    return Table([table.column(j) for j in order], tuple(classes), table.name)


def misleading_name(names: list[Any], classes: list[Any]) -> str | None:
    """In words, a name such as "p_fraud" that mentions another class than the one in its place."""
    positions = {_squeezed(label): k for k, label in enumerate(classes)}
    mentions = [_classes_mentioned(name, positions) for name in names]
    # Numbers in names often only count the columns, as in V1, V2.
    are_numbers = not any(isinstance(label, str) for label in classes)
    only_count = are_numbers and not all(mentions) and _count_upwards(names)
    if only_count or len(positions) < len(classes):
        return None
    for j, mentioned in enumerate(mentions):
        if mentioned and j not in mentioned:
            return f"{show(names[j])} mentions {show(classes[min(mentioned)])}"
    return None


def _check_positions(names: list[Any], classes: list[Any], owner: str) -> None:
    if (finding := misleading_name(names, classes)) is not None:
        raise ValueError(
            f"the columns {show_all(names)} of {owner} are not named after the classes "
            f"{show_all(classes)}, and cannot be taken by position, since {finding}. Name the "
            "columns after the classes, or list classes= in their order"
        )


def _count_upwards(names: list[Any]) -> bool:
    """Whether the names are one prefix, followed by numbers that rise by one."""
    prefixes = [str(name).rstrip(string.digits) for name in names]
    digits = [str(name).removeprefix(prefixes[0]) for name in names]
    if len(set(prefixes)) > 1 or not all(digits):
        return False
    return [int(number) - j for j, number in enumerate(digits)] == [int(digits[0])] * len(names)


def _squeezed(label: Any) -> str:
    return "".join(words_in(f"{label:g}" if isinstance(label, float) else label))


def _classes_mentioned(name: Any, positions: dict[str, int]) -> set[int]:
    """The classes with the longest label inside `name`, so that "not fraud" is not "fraud"."""
    text = _squeezed(name)
    ends = range(SHORTEST_PART, len(text) + 1)
    parts = {text[start:end] for end in ends for start in range(end - SHORTEST_PART + 1)}
    parts = {part for part in parts if not part.isdigit()} | {text, *words_in(name)}
    found = [part for part in parts if part in positions]
    return {positions[part] for part in found if len(part) == max(map(len, found))}
