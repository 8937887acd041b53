"""Read a LightGBM model from its text form."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np

from .._kernels.types import Array, Floats
from .translation import (
    Categories,
    Translation,
    as_columns,
    not_probabilities,
    read_categories,
    unsupported,
)
from .trees import Tree, bit_positions, join_trees, with_missing_range

OBJECTIVES = ("binary", "cross_entropy", "multiclass", "multiclassova")
ZERO = float(np.float32(1e-35))  # LightGBM reads any value of at most this size as 0
# The parts of a split's `decision_type`. The kind of missing value is in the next two bits.
IS_CATEGORICAL, MISSING_GOES_LEFT = 1, 2
NOTHING_IS_MISSING, ZERO_IS_MISSING, NAN_IS_MISSING = range(3)


class BoosterClassifier:
    """A native `Booster` that answers as a classifier does."""

    def __init__(self, booster: Any) -> None:
        header = _read_header(booster.model_to_string(num_iteration=1))
        self.booster_ = booster
        self.classes_ = np.arange(max(2, int(header["num_class"])))
        self.feature_names_in_ = booster.feature_name()

    def predict_proba(self, X: Any) -> Floats:
        return as_columns(self.booster_.predict(X))


def weight_params(booster: Any) -> dict[str, Any]:
    """From the text form, which has them whatever alias was used and after loading too."""
    text = booster.model_to_string(num_iteration=1)
    found = dict(re.findall(r"^\[(is_unbalance|scale_pos_weight): (.+)\]$", text, re.MULTILINE))
    return {
        "is_unbalance": found.get("is_unbalance") == "1",
        "scale_pos_weight": float(found.get("scale_pos_weight", 1)),
    }


def translate(model: Any, category_names: Collection[Any] = ()) -> Translation:
    """From an `LGBMClassifier` or a `BoosterClassifier`.

    `category_names` are the columns of the type "category" in a frame like that of training.
    """
    booster = model.booster_
    if booster.params.get("pred_early_stop"):
        raise unsupported("pred_early_stop")
    text = booster.model_to_string()  # up to the best iteration, as its predictions are
    header = _read_header(text)
    objective, *settings = header["objective"].split()
    n_outputs, names = int(header["num_class"]), booster.feature_name()
    scale = float(dict(s.partition(":")[::2] for s in settings).get("sigmoid", 1))
    if "average_output" in header:
        scale *= n_outputs / len(header["tree_sizes"].split())
    spelled = {str(name).replace(" ", "_") for name in category_names}
    seen = [j for j, name in enumerate(names) if name in spelled]
    categories = _pandas_categories(booster.pandas_categorical or [], header, text, seen)
    missing_kinds: set[tuple[int, int]] = set()

    def trees() -> Iterator[Tree]:
        for number, block in enumerate(re.finditer(r"^Tree=\d+\n(?:.+\n)+", text, re.MULTILINE)):
            tree, kinds = _read_tree(_read_fields(block[0]), categories)
            tree.values *= scale
            tree.first_class = 1 if n_outputs == 1 else number % n_outputs
            missing_kinds.update(kinds)
            yield tree

    term = join_trees(
        trees(),
        np.zeros(max(2, n_outputs)),
        "log_odds" if objective == "multiclassova" else "scores",
        categories,
        _code_ranges,
    )
    zero_columns = [j for j, kind in missing_kinds if kind == ZERO_IS_MISSING]
    if any((j, NAN_IS_MISSING) in missing_kinds for j in zero_columns):
        raise unsupported("zero_as_missing in only some of its trees")
    has_names = names != [f"Column_{j}" for j in range(len(names))]
    return Translation(
        with_missing_range(term, zero_columns, -ZERO, ZERO),
        len(names),
        names if has_names else None,
        categories,
        lambda rows: as_columns(booster.predict(rows)),
        reads_codes=True,
    )


def _read_fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _read_header(text: str) -> dict[str, str]:
    """The fields before the first tree. Refuses an objective that gives no probabilities."""
    header = _read_fields(text[: text.index("\n\n")])
    objective = header.get("objective", "custom").split()[0]
    if objective == "custom":
        raise not_probabilities("a custom objective")
    if objective not in OBJECTIVES:
        raise not_probabilities(f"the objective {objective!r}")
    return header


def _read_tree(
    fields: dict[str, str], categories: dict[int, Categories]
) -> tuple[Tree, set[tuple[int, int]]]:
    """The tree, and each pair of a column and a kind of missing value in its splits on numbers."""
    if fields.get("is_linear") == "1":
        raise unsupported("linear leaves (linear_tree)")

    def numbers(name: str, dtype: type = np.int64) -> Array:
        return np.array(fields.get(name, "").split(), dtype)

    leaves, given = numbers("leaf_value", np.float64), numbers("threshold", np.float64)
    columns, decisions = numbers("split_feature"), numbers("decision_type")
    n_splits, kinds = len(columns), decisions >> 2 & 3
    children = np.column_stack([numbers("left_child"), numbers("right_child")])
    children = np.where(children < 0, n_splits + ~children, children)
    # No threshold may part the values that are all read as 0.
    around_zero = np.where(given < 0, np.nextafter(-ZERO, -1), ZERO)
    thresholds = np.where(np.abs(given) <= ZERO, around_zero, given)
    missing_goes_right = np.where(
        kinds == NOTHING_IS_MISSING, thresholds < 0, decisions & MISSING_GOES_LEFT == 0
    )
    tree = Tree(
        np.vstack([children, np.full((len(leaves), 2), -1)]),
        columns,
        thresholds,
        missing_goes_right,
        np.concatenate([np.zeros(n_splits), leaves])[:, None],
        np.concatenate([np.zeros(n_splits), numbers("leaf_count") if n_splits else [1]]),
    )
    is_set = decisions & IS_CATEGORICAL != 0
    starts, words = numbers("cat_boundaries"), numbers("cat_threshold")
    for node in np.flatnonzero(is_set).tolist():
        # The set goes left and all else right, which is the mirror image of our split.
        place = int(given[node])
        tree.missing_goes_right[node] = True
        tree.swap_children(node)
        tree.right_codes[node] = bit_positions(words[starts[place] : starts[place + 1]])
    is_ordered = ~is_set & np.isin(columns, list(categories))
    for node in np.flatnonzero(is_ordered).tolist():
        # Ordered categories are split by their codes, as numbers are.
        codes = np.arange(len(categories[columns[node]].codes))
        goes_right = codes > thresholds[node]
        if kinds[node] == ZERO_IS_MISSING:
            goes_right[0] = missing_goes_right[node]
        tree.right_codes[node] = codes[goes_right]
        tree.send_unseen_with_missing(node, len(codes))
    is_plain = ~is_set & ~is_ordered
    return tree, set(zip(columns[is_plain].tolist(), kinds[is_plain].tolist(), strict=True))


def _code_ranges(codes: Array) -> Floats:
    """LightGBM drops the fraction of a number, so -0.5 has the code 0."""
    lows = np.where(codes == 0, np.nextafter(-1, 0), codes)
    return np.column_stack([lows, np.nextafter(codes + 1.0, 0)])


class _Match(NamedTuple):
    """Columns for the first lists of categories. `is_tied` says that others fit as well."""

    score: int
    columns: tuple[int, ...]
    is_tied: bool = False


def _pandas_categories(
    lists: list[list[Any]], header: dict[str, str], text: str, seen: list[int]
) -> dict[int, Categories]:
    """By column, the categories of the pandas frame of training.

    LightGBM keeps these lists in the order of their columns, but not which columns those were.
    They are found from the values that each column had in training, and are among the columns
    `seen` to be categorical if those are as many as the lists.
    """
    infos = header["feature_infos"].split()
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]$", text, re.MULTILINE)
    declared_columns = set(map(int, declared[1].split(","))) if declared else set()
    # best[i] is the best match of the first i lists among the columns so far.
    best: list[_Match | None] = [_Match(0, ()), *[None] * len(lists)]
    for j, info in enumerate(infos):
        if len(seen) == len(lists) and j not in seen:
            continue
        for i in reversed(range(len(lists))):
            shorter, rival = best[i], best[i + 1]
            if shorter is None:
                continue
            fit = _fit(info, j in declared_columns, len(lists[i]))
            if fit is None:
                continue
            match = _Match(shorter.score + fit, (*shorter.columns, j), shorter.is_tied)
            if rival is None or match.score > rival.score:
                best[i + 1] = match
            elif match.score == rival.score:
                best[i + 1] = rival._replace(is_tied=True)
    if (found := best[-1]) is None or found.is_tied:
        raise unsupported(
            "pandas categories whose columns cannot be told from its columns of integers",
            "Train it on a frame in which the categorical features, and only they, have the "
            'unordered type "category". Or fit a Policy on a pandas frame, which shows them',
        )
    return dict(zip(found.columns, map(read_categories, lists), strict=True))


def _fit(info: str, is_declared: bool, n_categories: int) -> int | None:
    """1 for a categorical feature and 0 for another, or None if its values cannot be the codes."""
    if info == "none":  # it was constant
        return int(is_declared)
    values = [float(value) for value in info.strip("[]").split(":")]
    is_categorical = not info.startswith("[")
    are_codes = is_categorical or all(value >= 0 and value.is_integer() for value in values)
    return int(is_categorical) if are_codes and max(values) < n_categories else None
