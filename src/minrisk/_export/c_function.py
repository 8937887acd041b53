"""The body of one C function, from a graph of values.

A value that is read once is pasted into its reader, so that a chain of operations is one loop. Any
other gets a variable. What neither the result nor a check depends on is left out.
"""

from __future__ import annotations

import itertools
import textwrap
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from string import Template
from typing import Literal, NamedTuple

from .._kernels.baseline import Fault

DEEPEST = 16  # operations pasted into one another; a C99 compiler need take only 63 parentheses
WIDEST_UNROLLED = 4  # such short arrays stay in registers if each element has its own statement
_serials = itertools.count()


@dataclass(frozen=True, eq=False)
class Value:
    """`width` numbers of the C type `c_type`. In `template`, $a, $b and $c are the operands.

    | kind | `template` is |
    |---|---|
    | each | the expression for element $i, from the same element of each operand |
    | pick | the position of an element of the operand |
    | reduce | the expression that combines two elements of the operand |
    | join | unused: the operands are put side by side |
    | loop | statements that fill the array $out, from operands that are whole arrays |
    """

    kind: Literal["each", "pick", "reduce", "join", "loop"]
    template: str
    operands: tuple[Value, ...] = ()
    width: int = 1
    c_type: str = "double"
    serial: int = field(default_factory=_serials.__next__)  # greater than those of its operands


class Check(NamedTuple):
    """The function returns minus `fault` if all of `options` fail, which are tried in turn."""

    options: tuple[Value, ...]
    fault: Fault


def body_of(
    checks: Sequence[Check], result: Value, ending: str, fallback: int | None = None
) -> str:
    """The checks in order, and then the statement `ending` for each element $a of the result.

    A check that fails returns `fallback` if there is one.
    """
    writer = _Writer([*(option for check in checks for option in check.options), result])
    for options, fault in checks:
        writer.check(options, -int(fault) if fallback is None else fallback)
    writer.repeat(result.width, _filled(ending, a=writer.evaluate(result)))
    return textwrap.indent("\n".join(writer.lines), "    ")


class _Writer:
    def __init__(self, roots: list[Value]) -> None:
        self.lines: list[str] = []
        self._elements: dict[Value, str] = {}  # the expression for element $i
        self._depths: dict[Value, int] = {}
        self._n_variables = 0
        self._n_readers = Counter(roots)
        for value in _in_order(roots, ()):
            for operand in set(value.operands):
                is_broadcast = value.kind == "each" and operand.width < value.width
                self._n_readers[operand] += 2 if is_broadcast else 1

    def check(self, options: Sequence[Value], code: int) -> None:
        failure = f"if (!{self.evaluate(options[0])})"
        if len(options) == 1:
            self.lines.append(f"{failure} return {code};")
            return
        outer_lines, outer_elements = self.lines, self._elements
        self.lines, self._elements = [], dict(outer_elements)
        self.check(options[1:], code)
        outer_lines.append(_block(failure, "\n".join(self.lines)))
        self.lines, self._elements = outer_lines, outer_elements

    def evaluate(self, root: Value) -> str:
        """Write what the value still needs, and give the expression for its element $i."""
        for value in _in_order([root], self._elements):
            self._depths[value] = 0
            self._elements[value] = self._write(value)
        return self._elements[root]

    def repeat(self, stop: int, statement: str, start: int = 0) -> None:
        """Write the statement for each $i in a range."""
        if stop <= WIDEST_UNROLLED:
            self.lines += [_filled(statement, i=i) for i in range(start, stop)]
        else:
            self.lines.append(f"for (int i = {start}; i < {stop}; i++) {_filled(statement, i='i')}")

    def _write(self, value: Value) -> str:
        operands = [self._elements[operand] for operand in value.operands]
        match value.kind:
            case "reduce":
                name = self._variable(value.c_type, 1, _filled(operands[0], i=0))
                combined = _filled(value.template, a=name, b=operands[0])
                self.repeat(value.operands[0].width, f"{name} = {combined};", start=1)
                return name
            case "join":
                name, start = self._array(value.c_type, value.width), 0
                for operand, element in zip(value.operands, operands, strict=True):
                    place = start if operand.width == 1 else f"{start} + $i"
                    self.repeat(operand.width, f"{name}[{place}] = {element};")
                    start += operand.width
                return f"{name}[$i]"
            case "loop":
                arrays = dict(zip("abc", map(self._as_array, value.operands), strict=False))
                name = self._array(value.c_type, value.width)
                self.lines.append(_filled(value.template, out=name, **arrays))
                return f"{name}[0]" if value.width == 1 else f"{name}[$i]"
            case "pick":
                element = _filled(operands[0], i=value.template)
            case "each":
                element = _filled(value.template, **dict(zip("abc", operands, strict=False)))
        depth = 1 + max((self._depths[operand] for operand in value.operands), default=0)
        if value.operands and (self._n_readers[value] > 1 or depth >= DEEPEST):
            return self._variable(value.c_type, value.width, element)
        self._depths[value] = depth
        return element

    def _as_array(self, value: Value) -> str:
        element = self._elements[value]
        name = element.removesuffix("[$i]")
        if name == element or not name.isidentifier():
            name = self._array(value.c_type, value.width)
            self.repeat(value.width, f"{name}[$i] = {element};")
        return name

    def _variable(self, c_type: str, width: int, element: str) -> str:
        if width == 1:
            name = self._new_name()
            self.lines.append(f"{c_type} {name} = {element};")
            return name
        name = self._array(c_type, width)
        self.repeat(width, f"{name}[$i] = {element};")
        return f"{name}[$i]"

    def _array(self, c_type: str, width: int) -> str:
        name = self._new_name()
        self.lines.append(f"{c_type} {name}[{width}];")
        return name

    def _new_name(self) -> str:
        self._n_variables += 1
        return f"v{self._n_variables}"


def _in_order(roots: list[Value], known: Collection[Value]) -> list[Value]:
    """The values that the roots need and that are not known yet, each after its operands."""
    found, waiting = set(), list(roots)
    while waiting:
        value = waiting.pop()
        if value not in found and value not in known:
            found.add(value)
            waiting.extend(value.operands)
    return sorted(found, key=lambda value: value.serial)


def _filled(template: str, **parts: object) -> str:
    return Template(template).safe_substitute(parts)


def _block(head: str, body: str) -> str:
    return f"{head} {{\n{textwrap.indent(body, '    ')}\n}}"
