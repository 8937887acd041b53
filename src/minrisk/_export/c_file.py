"""One C99 file: a comment on its use, the tables, and the three public functions."""

from typing import Any

from .._inputs.messages import show
from .._rules.rule import Rule
from .._version import __version__
from .c_data import Tables, string, utf8
from .c_function import body_of
from .c_helpers import helpers_for
from .c_program import CProgram
from .columns import Input, inputs_of
from .rule import choice_of, posterior_of

HEAD = """\
/* A decision rule, written by minrisk {version}. It is C99, and also compiles as C++.
 * It allocates nothing and keeps no state, so threads may share it. Link with -lm.
 *
 * {name}_decide gives the position of an action.
 * {name}_proba writes the probability of each class to `out`, and gives 0.
 * Both give a negative code instead for a row that they refuse:
 *   -1  a cell holds a value that the model or the cost cannot take
 *   -2  the row is impossible under every class
 *   -3  the row is too far from the training data
 *   -4  the cost allows no action
 *   -5  a pointer is null
{fallback} * {name}_category gives what to put in a column of the row for a text in UTF-8.
 *
 * The row, in which NaN is a missing cell:
{columns}
 * The classes:
{classes}
 * The actions:
{actions}
 */

#include <float.h>
#include <math.h>
#include <string.h>

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "This file needs NaN and infinities. Compile it without -ffast-math."
#endif

#ifdef __cplusplus
extern "C" {{
#endif
int {name}_decide(const double *row);
int {name}_proba(const double *row, double *out);
double {name}_category(int column, const char *text);
#ifdef __cplusplus
}}
#endif"""

FUNCTIONS = """\
int {name}_decide(const double *row) {{
    if (!row) return -5;
{decide}
}}

int {name}_proba(const double *row, double *out) {{
    if (!row || !out) return -5;
{proba}
    return 0;
}}

double {name}_category(int column, const char *text) {{
    if (!text) return (double)NAN;
    switch (column) {{
{categories}    default: return (double)NAN;
    }}
}}
"""
FALLBACK = " * But in place of -1 to -4, {name}_decide gives the fallback, which is {action}.\n"
CONTENTS = {"date": "seconds since 1970 in UTC", "duration": "seconds"}


def c_source(rule: Rule, name: Any) -> str:
    """The text of the file, whose public functions start with `name`."""
    if not isinstance(name, str):
        raise TypeError(f"name must be a string, not {show(name)}")
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(
            "name must be a C identifier, made of ASCII letters, digits and underscores and not "
            f"starting with a digit, but it is {show(name)}"
        )
    columns = inputs_of(rule)
    program = CProgram([column.is_text for column in columns])
    posterior = posterior_of(rule, program)
    proba = body_of(program.checks, posterior.proba.handle, "out[$i] = $a;")
    choice = choice_of(rule, program, posterior)
    decide = body_of(program.checks, choice.handle, "return (int)$a;", rule.fallback)
    categories = "".join(_case(j, column, program.tables) for j, column in enumerate(columns))
    functions = FUNCTIONS.format(name=name, decide=decide, proba=proba, categories=categories)
    head = HEAD.format(
        name=name,
        version=__version__,
        fallback="" if rule.fallback is None else FALLBACK.format(name=name, action=rule.fallback),
        columns=_numbered([f"{_quoted(c.name)}: {_content(c, name)}" for c in columns]),
        classes=_numbered(list(map(_quoted, rule.classes.tolist()))),
        actions=_numbered(list(map(_quoted, rule.actions.tolist()))),
    )
    code = decide + proba + categories
    return "\n\n".join([head, *helpers_for(code), *program.tables.definitions(code), functions])


def _case(place: int, column: Input, tables: Tables) -> str:
    """The line of NAME_category that searches this column's texts, if it has any."""
    if column.axis is None or column.axis.positions is None:
        return ""
    known = sorted((utf8(str(text)), at) for text, at in column.axis.positions.items())
    known = [(text, at) for text, at in known if b"\0" not in text]  # which would end a C string
    if not known:
        return f"    case {place}: return -1;\n"
    texts = tables.strings([text for text, _ in known])
    positions = tables.integers([at for _, at in known])
    return f"    case {place}: return find_text({texts}, {positions}, {len(known)}, text);\n"


def _content(column: Input, name: str) -> str:
    if column.is_text:
        return f"what {name}_category gives"
    return CONTENTS.get(column.content, "a number")


def _quoted(label: Any) -> str:
    return string(utf8(str(label)))


def _numbered(items: list[str]) -> str:
    return "\n".join(f" * {position:4}  {item}" for position, item in enumerate(items))
