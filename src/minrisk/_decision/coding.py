"""Whether true labels and decisions name the classes in the same way."""

from typing import Any

from .._inputs.messages import show, show_all
from .headers import spelling

USUAL_CODES = (-1, 0, 1, 2)


def check_same_coding(truth: list[Any], decided: list[Any], n_classes: int | None) -> None:
    """Refuse decisions that look like the true labels written another way.

    Every such row would count as a mistake. `n_classes` is how many the cost has, if known.
    """
    only_decided = set(decided) - set(truth)
    if not only_decided:
        return
    for label in only_decided:
        if spelling(label) == "":
            raise ValueError(f"decisions has the blank label {show(label)}. Drop or fill its rows")
    is_respelled = not set(map(spelling, truth)).isdisjoint(map(spelling, only_decided))
    fills_the_cost = n_classes == len({*truth, *decided})
    if is_respelled or (not fills_the_cost and _are_other_codes(set(truth), set(decided))):
        raise ValueError(
            f"the true labels are {show_all(truth)} and the decisions are among "
            f"{show_all(decided)}, so they seem to be coded differently. Recode one side. If they "
            "are different classes, list them all in classes= or in the cost"
        )


def _are_other_codes(truth: set[Any], decided: set[Any]) -> bool:
    """A small sample may lack a class on either side, so that alone is not enough."""
    if truth <= decided or decided <= truth:
        return False
    labels = truth | decided
    if len(labels) == 2:
        return labels == {-1, 0}
    if truth.isdisjoint(decided):
        return True
    are_codes = all(isinstance(label, str) or label in USUAL_CODES for label in labels)
    if are_codes and len(truth) == len(decided) == 2:
        return True
    are_numbers = all(isinstance(label, int | float) for label in labels)
    return are_numbers and any({label + step for label in decided} == truth for step in (-1, 1))
