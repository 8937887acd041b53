"""Signs that a text column was misread, and hints about a category not seen in training."""

import re
import unicodedata
from typing import Any

import numpy as np

from .._kernels.types import Array, Floats
from .messages import show, show_all, warn

NEARLY_ALL = 0.9
MOST_COMPARED = 2000

_IP_ADDRESS = r"((25[0-5]|2[0-4]\d|[01]?\d\d?)(\.|$)){4}$"
_NUMBER = re.compile(
    rf"(?!{_IP_ADDRESS})"
    r"[-+−(]?[$€£]?[-+−]?(\d[\d\s.,'’]*|[.,]\d+)(e[-+]?\d+)?\s*[%$€£)]?",  # noqa: RUF001
    re.I,
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}"
    rf"|\d\d?[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = re.compile(rf"([a-z]+, )?({_DAY})([ t,:].*)?|\d{{4}}-(0[1-9]|1[0-2])|\d\d?(:\d\d)+.{{0,7}}")
# What is written for a missing cell: only marks, a spreadsheet's error, or a form of NA or null.
_MISSING = re.compile(r"[?.]*|--+|\\n|#\S+!|\W*(n\W?a[nt]?|null)\W*")
SEPARATORS = ";\t|,"


def folded(text: Any) -> str:
    """The text without what a reader would not notice: case, spaces and Unicode forms."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split()).casefold()


def words_in(name: Any) -> list[str]:
    """The words and numbers of a name such as "P(isFraud)" or ".pred_1"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return re.findall(r"[^\W\d_]+|-?\d+", folded(spaced))


def separator_hint(names: tuple[Any, ...] | None) -> str:
    """For a lone column whose name is a whole header."""
    marks = [m for m in SEPARATORS if names and len(names) == 1 and m in str(names[0])]
    return f"; was the file's separator {marks[0]!r}?" if marks else ""


def is_plain_number(text: Any) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return bool(text.isascii())


def _commonest(weights: Floats) -> Array:
    return np.argsort(-weights, kind="stable")[:MOST_COMPARED]


def misreading(levels: Array, weights: Floats, name: Any) -> str | None:
    """What shows that the column `name` is not categories. `weights` are those of its levels."""
    chosen = _commonest(weights)
    levels, weights = levels[chosen], weights[chosen]
    words = [folded(level) for level in levels]
    is_value = np.array([_MISSING.fullmatch(word) is None for word in words])
    for pattern, what, advice in [
        (_DATE, "dates", "parse them as dates"),
        (_NUMBER, "numbers", "check the decimal mark, spaces and words for missing cells"),
    ]:
        matches = np.array([pattern.fullmatch(word) is not None for word in words])
        if not matches.any():
            continue
        # Going by the distinct values too finds numbers beside any one common word.
        share = max(weights[matches].sum() / weights[is_value].sum(), matches[is_value].mean())
        if share >= NEARLY_ALL:
            beside = "" if matches.all() else f" beside {show_all(levels[~matches], 3)}"
            return (
                f"is text, but nearly all of it looks like {what}, such as "
                f"{show(levels[matches][0])}{beside}: {advice}"
            )
    for mark in SEPARATORS:
        if mark in str(name) and all(mark in level for level in levels):
            return f"looks like whole lines of a file: check whether its separator is {mark!r}"
    return None


def words_for_missing(levels: Array, weights: Floats, place: str) -> list[str]:
    """A warning if a category is a word for a missing cell, such as "NA"."""
    for level in levels[_commonest(weights)]:
        if _MISSING.fullmatch(word := level.strip().lower()):
            what = "text" if word else "blank text"
            return [
                f"{place} has the {what} {show(level)}, which is not a missing cell. If it is "
                "meant as a category, say so in kinds="
            ]
    return []


def near_duplicates(levels: Array, place: str) -> list[str]:
    first_spelling: dict[str, Any] = {}
    for level in levels:
        word = folded(level)
        other = first_spelling.setdefault(word.removesuffix(".") or word, level)
        if other is level:
            continue
        if other.lower().split() == level.lower().split():
            pair = f"{show(other)} and {show(level)}, which differ only in case or spaces"
        else:
            pair = f"{other!a:.80} and {level!a:.80}, which look like one word spelled two ways"
        return [f"{place} has {pair}; they are kept apart"]
    return []


def check_text_labels(classes: Array, name: str) -> None:
    """Refuse a blank label, and warn of labels that look like one word spelled two ways."""
    labels = classes.astype(object)
    for label in labels:
        if not label.strip():
            raise ValueError(
                f"{name} has the blank label {show(label)}, which is how a file shows a missing "
                f"one. Drop those rows, or give their class a name in {name}"
            )
    warn(near_duplicates(labels, name))


def describe_unseen(values: list[Any], categories: Array, place: str) -> str:
    note = f"{place} has categories not seen in training, which are averaged out: "
    note += show_all(values, 5)
    if categories.dtype != object:
        return note
    from difflib import get_close_matches

    spellings = {folded(category): category for category in categories}
    for value in values[:5]:
        word = folded(value)
        close = [word] if word in spellings else []
        is_code = any(map(str.isdigit, word))  # a code that is nearly another is still its own
        if not close and not is_code and len(spellings) <= MOST_COMPARED:
            close = get_close_matches(word, spellings, n=1, cutoff=0.8)
        if close:
            meant = spellings[close[0]]
            look_alike = len({unicodedata.normalize("NFC", str(v)) for v in (value, meant)}) == 1
            spell = ascii if look_alike else show
            return f"{note}. Is {spell(value)} meant to be {spell(meant)}?"
    return note
