"""Which class each number is about. Every function, report and plot asks here."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from .._costs.cost import Cost, fixed_cost, is_sorted
from .._costs.forms import Binary, has_usual_positive
from .._inputs.labels import Target, label_array, plain_label, positions_of, read_label_list
from .._inputs.messages import show, show_all
from .._inputs.table import Table
from .._kernels.types import Array
from .headers import check_is_header, columns_by_label, natural_order, respelled, spelling
from .priors import plain_priors

SORTED = "the sorted classes"


class ClassOrder(NamedTuple):
    """The classes as some part of a call lists them. `origin` names that part in an error."""

    classes: list[Any]
    origin: str


class Clues(NamedTuple):
    """All that a call says about its classes, apart from `proba` itself."""

    cost: Cost
    classes: Any = None
    positive: Any = None
    priors: Sequence[Any] = ()
    target: Target | None = None
    trusts_target: bool = False  # to name the classes even if it holds numbers other than 0, 1, ...

    def named_positive(self) -> Any:
        if self.positive is None:
            return self.cost._positive
        return plain_label(self.positive, "positive")

    def mentioned(self) -> list[Any]:
        """The classes that the call names anywhere, perhaps not all."""
        own = [self.cost._positive] if self.cost._named is None else self.cost._named.tolist()
        if self.classes is not None:
            own = [*own, *read_label_list(self.classes, "classes").tolist()]
        return [k for listing in (own, *self.listings()) for k in listing if k is not None]

    def listings(self) -> list[list[Any]]:
        """The classes as the priors and the true labels list them."""
        listed = [list(p) for p in map(_quietly_read, self.priors) if isinstance(p, dict)]
        return listed if self.target is None else [*listed, self.target.classes.tolist()]


def name_columns(table: Table, clues: Clues) -> tuple[Table, Array]:
    """A column for each class, and the classes in the order that plain arrays follow."""
    if table.names is not None:
        check_is_header(table.names, table.name, clues.mentioned())
    if clues.classes is not None:
        labels = read_label_list(clues.classes, "classes")
        return columns_by_label(table, labels.tolist()), labels
    if table.names is None:
        return table, name_classes(table.n_columns, clues, has_columns=True)
    are_whole = set(map(type, table.names)) == {int}
    is_numbered = are_whole and table.names == tuple(range(table.n_columns))
    if is_numbered and clues.cost._named is None and not clues.priors:
        return table, _numbered(table.n_columns)
    header = read_label_list(table.names, f"the columns of {table.name}").tolist()
    return table, label_array(follow_header(header, table.name, clues))


def follow_header(header: list[Any], owner: str, clues: Clues) -> list[Any]:
    """The classes of named columns, in their order, spelled as the rest of the call has them."""
    if header == list(range(len(header))) and clues.cost._named is None and not clues.priors:
        return header
    listings = clues.listings() if clues.cost._named is None else [clues.cost._named.tolist()]
    if any(isinstance(step, Binary) for step in clues.cost._steps):
        listings += [[0, 1], [-1, 1]] if clues.cost._positive in (None, 1) else []
    numbers = [name for name in map(spelling, header) if not isinstance(name, str)]
    if any(set(known) < set(numbers) for known in listings):  # a sample may lack a class
        listings.append(numbers)
    if not any(set(known) <= set(header) for known in listings):
        header = next(filter(None, (respelled(header, known) for known in listings)), header)
    check_order(
        ClassOrder(header, f"the columns of {owner}"),
        ClassOrder(natural_order(header), SORTED),
        plain_arrays(clues.cost, *clues.priors),
    )
    return header


def name_classes(n_classes: int, clues: Clues, has_columns: bool = False) -> Array:
    """The classes of probabilities that have no header. `has_columns` if there is one a class.

    The first of these wins: `classes=`, in its own order; the classes that the cost lists; those
    that the priors, the true labels and `positive` name between them; 0, 1, 2 and so on. All but
    the first are sorted, and refused if a plain array could follow another order.
    """
    if clues.classes is not None:
        return read_label_list(clues.classes, "classes")
    named = clues.cost._named
    if named is None and clues.named_positive() is None and not clues.listings():
        return _numbered(n_classes)
    listing = _listed_elsewhere(n_classes, clues, has_columns) if named is None else named.tolist()
    plain = plain_arrays(clues.cost, *clues.priors) + ([PLAIN_PROBA] if has_columns else [])
    if is_sorted(listing):
        labels = label_array(listing) if named is None else named
    else:
        labels = label_array(_sorted_if_possible(listing))
        origin = "this call's list of classes" if named is None else "the cost's unsorted classes"
        check_order(ClassOrder(labels.tolist(), SORTED), ClassOrder(listing, origin), plain)
        if has_columns:  # the labels are of mixed types
            raise ValueError(f"the classes {show_all(listing)} have no order. {PLAIN_PROBA.remedy}")
    if clues.target is not None:
        check_label_order(labels, clues.target.declared, plain)
    return labels


@lru_cache(maxsize=8)
def _numbered(n_classes: int) -> Array:
    """The same array each time, by which a cost knows its last layout without reading it."""
    labels = np.arange(n_classes)
    labels.flags.writeable = False
    return labels


def _listed_elsewhere(n_classes: int, clues: Clues, has_columns: bool) -> list[Any]:
    """The classes where the cost does not list them: as others do, else 0, 1, 2 and so on."""
    known = list(dict.fromkeys(label for listing in clues.listings() for label in listing))
    positive, numbers = clues.named_positive(), range(n_classes)
    if positive is not None and positive not in known and len(known) < n_classes:
        known = _sorted_if_possible([*known, positive])
    are_numbered = all(label in numbers for label in known)
    # Other numbers may be a mistake, and priors alone say nothing of the order of columns.
    is_text = any(isinstance(label, str | bytes) for label in known)
    is_plausible = clues.trusts_target or (is_text and not (has_columns and clues.target is None))
    if len(known) == n_classes and (are_numbered or is_plausible or positive is not None):
        return sorted(known) if are_numbered else known
    if positive is not None and len(known) > n_classes:
        raise ValueError(f"proba has {n_classes} classes, but this call names {show_all(known)}")
    if positive is not None and not (are_numbered and clues.cost._positive is None):
        source = "positive=" if clues.cost._positive is None else "cost"
        raise ValueError(
            f"{source} names the class {show(positive)} but not the other. Pass classes=, such as "
            "the model's classes_"
        )
    return [False, True] if isinstance(positive, bool) and n_classes == 2 else list(numbers)


def find_positive(labels: Array, clues: Clues) -> int:
    """The position of the class that a report is about: the one named, else 1, else the second."""
    positive = clues.named_positive()
    if positive is None:
        pair = labels.tolist() if len(labels) == 2 else []
        return pair.index(1) if has_usual_positive(pair) else 1
    return positions_of([positive], labels.tolist(), "positive", "classes")[0]


def require_positive(labels: Array, clues: Clues, subject: str, title: Any = None) -> int:
    """The position of the class that one number is about, which is never guessed.

    `subject` names the number in an error. `title` is the name of its series, if it has one.
    """
    position, classes = find_positive(labels, clues), labels.tolist()
    if clues.positive is not None:
        return position
    remedy = f"Pass positive={show(classes[0])} or positive={show(classes[1])}"
    if clues.cost._positive is None and not has_usual_positive(classes):
        raise ValueError(
            f"{subject} is about one class of {show_all(classes)}, but nothing says which. {remedy}"
        )
    if title is not None and spelling(title) == spelling(classes[1 - position]):
        raise ValueError(
            f"{subject} is named {show(title)}, but the positive class is "
            f"{show(classes[position])}, so it could be about either. {remedy}"
        )
    return position


class PlainArray(NamedTuple):
    """An argument whose numbers are tied to the classes by their position alone."""

    name: str
    remedy: str


PLAIN_COST = PlainArray("the rows of cost", "Label them, with a dict or Cost(cost, classes=...)")
PLAIN_PRIORS = PlainArray("the priors", "Label them, with a dict from class to share")
PLAIN_PROBA = PlainArray(
    "the columns of proba", "Name the columns in classes=, such as the model's classes_"
)


def plain_arrays(cost: Any, *priors: Any) -> list[PlainArray]:
    """Those among a call's cost and priors."""
    fixed = fixed_cost(cost)
    found = [PLAIN_COST] if fixed is not None and fixed._needs_classes() else []
    if any(isinstance(_quietly_read(given), np.ndarray) for given in priors if given is not None):
        found.append(PLAIN_PRIORS)
    return found


def check_order(first: ClassOrder, second: ClassOrder, plain: list[PlainArray]) -> None:
    """Refuse plain arrays where the call has two orders that they could be in."""
    if plain and first.classes != second.classes:
        raise ValueError(
            f"the order of {plain[0].name} is ambiguous: it may be that of {first.origin}, "
            f"{show_all(first.classes)}, or that of {second.origin}, {show_all(second.classes)}. "
            f"{plain[0].remedy}"
        )


def other_order(classes: Array, declared: list[Any] | None) -> list[Any] | None:
    """The order that a fit remembers: the `declared` one, or that of numbers written as text."""
    if declared:
        return declared
    labels = classes.tolist()
    natural = natural_order(labels)
    return None if natural == labels else natural


def check_label_order(classes: Array, declared: list[Any] | None, plain: list[PlainArray]) -> None:
    """Refuse plain arrays where the true labels suggest another order than the sorted `classes`.

    `declared` is the order of their dtype, if it has one. Numbers have an order of their own too.
    """
    if not plain:
        return
    labels = classes.tolist()
    if classes.dtype.kind in "iuf":
        _check_no_stray_number(labels, plain[0])
    own = declared or natural_order(labels)
    present = set(own)
    followed = [label for label in labels if label in present]
    check_order(ClassOrder(followed, SORTED), ClassOrder(own, "the labels themselves"), plain)


def _check_no_stray_number(labels: list[Any], plain: PlainArray) -> None:
    """A label such as -100, beside 0 and 1, is more often padding than the first class."""
    n_classes = len(labels)
    strays = [label for label in labels if not -n_classes <= label < 2 * n_classes]
    if strays and any(0 <= label < n_classes for label in labels):
        raise ValueError(
            f"some of the labels {show_all(labels)} could be positions among {plain.name}, but "
            f"{show(strays[0])} cannot. If it marks padding, give its rows a sample_weight of 0. "
            f"Otherwise the order needs saying. {plain.remedy}"
        )


def _quietly_read(priors: Any) -> Any:
    """An error is left for the caller, which knows the argument's name."""
    with suppress(ValueError, TypeError):
        return plain_priors(priors)
    return None


def _sorted_if_possible(labels: list[Any]) -> list[Any]:
    with suppress(TypeError):
        return sorted(labels)
    return labels
