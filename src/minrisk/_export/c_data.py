"""Numbers, text and tables as constants in C. The file holds only printable ASCII."""

import math
import re
from collections.abc import Iterable, Sequence

import numpy as np

from .._kernels.types import Array

ITEMS_A_LINE = 4
LONGEST_STRING = 4095  # in bytes; a C99 compiler need not take a longer literal
# These could end a string, start an escape or a trigraph, or open or close a comment.
UNSAFE = b'"\\?*'


def number(value: float) -> str:
    """A literal for the very same double."""
    if math.isnan(value):
        return "(double)NAN"
    return repr(float(value)).replace("inf", "HUGE_VAL")


def utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def string(data: bytes) -> str:
    """A literal for these bytes, which is also safe inside a comment."""
    characters = (chr(b) if 32 <= b < 127 and b not in UNSAFE else f"\\{b:03o}" for b in data)
    return f'"{"".join(characters)}"'


class Tables:
    """The constant arrays of a file. Equal arrays are written once."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], str] = {}

    def doubles(self, values: Array) -> str:
        """Add an array of the values in C order, and give its name. So do the next four."""
        return self.add("double", list(map(number, np.ravel(values).tolist())))

    def integers(self, values: Array | Sequence[int], c_type: str = "int") -> str:
        return self.add(c_type, list(map(str, np.ravel(values).tolist())), 4 * ITEMS_A_LINE)

    def records(self, c_type: str, records: Iterable[Iterable[object]]) -> str:
        return self.add(c_type, ["{" + ", ".join(map(str, fields)) + "}" for fields in records])

    def strings(self, texts: Sequence[bytes]) -> str:
        return self.add("char *const", list(map(self._string_of_any_length, texts)))

    def add(self, c_type: str, items: Sequence[str], items_a_line: int = ITEMS_A_LINE) -> str:
        lines = (", ".join(items[i : i + items_a_line]) for i in range(0, len(items), items_a_line))
        body = ",\n    ".join(lines)
        return self._names.setdefault((c_type, body), f"table_{len(self._names)}")

    def definitions(self, code: str) -> list[str]:
        """Define the tables that `code` needs. A compiler would warn of the others."""
        needed, found = set(re.findall(r"table_\d+", code)), []
        for (c_type, body), name in reversed(self._names.items()):
            if name in needed:
                found.append(f"static const {c_type} {name}[] = {{\n    {body}\n}};")
                outside_strings = re.sub('"[^"]*"', "", body)
                needed.update(re.findall(r"table_\d+", outside_strings))
        return found[::-1]

    def _string_of_any_length(self, data: bytes) -> str:
        if len(data) <= LONGEST_STRING:
            return string(data)
        return self.add("char", [f"'\\{b:03o}'" for b in data + b"\0"], 3 * ITEMS_A_LINE)
