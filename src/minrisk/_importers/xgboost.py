"""Read an XGBoost model from its JSON form."""

import itertools
import json
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._kernels.types import Array, Floats
from .float32 import first_at_least, last_at_most, last_below
from .translation import (
    FLOAT32_TOLERANCE,
    Categories,
    Translation,
    as_columns,
    not_probabilities,
    read_categories,
    unsupported,
)
from .trees import Tree, join_trees, with_missing_range

OBJECTIVES = ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax")


class BoosterClassifier:
    """A native `Booster` that answers as a classifier does. Like its `predict`, with all trees."""

    def __init__(self, booster: Any) -> None:
        learner = json.loads(booster.save_config())["learner"]
        self._booster, self._objective = booster, _read_objective(learner)
        self.classes_ = np.arange(max(2, int(learner["learner_model_param"]["num_class"])))
        self.feature_names_in_, self.n_features_in_ = booster.feature_names, booster.num_features()
        self._is_linear = learner["gradient_booster"]["name"] == "gblinear"

    def get_booster(self) -> Any:
        return self._booster

    def predict_proba(self, X: Any) -> Floats:
        gives_labels = self._objective == "multi:softmax"
        if self._is_linear:
            rows = sys.modules["xgboost"].DMatrix(X)
            output = self._booster.predict(rows, output_margin=gives_labels)
        else:
            kind = "margin" if gives_labels else "value"
            output = self._booster.inplace_predict(X, predict_type=kind)
        if not gives_labels:
            return as_columns(output)
        odds = np.exp(output - output.max(axis=1, keepdims=True), dtype=np.float64)
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))


def weight_params(booster: Any) -> dict[str, Any]:
    """From the settings of its objective."""
    settings = json.loads(booster.save_config())["learner"]["objective"].get("reg_loss_param", {})
    return {"scale_pos_weight": float(settings.get("scale_pos_weight", 1))}


def translate(model: Any) -> Translation:
    """From an `XGBClassifier` or a `BoosterClassifier`."""
    if callable(getattr(model, "objective", None)):
        raise unsupported("a custom objective")
    booster = model.get_booster()
    dump = json.loads(booster.save_raw("json"), object_hook=_with_arrays)
    learner = dump["learner"]
    _read_objective(learner)
    params, ensemble = learner["learner_model_param"], learner["gradient_booster"]
    if ensemble["name"] == "gblinear":
        raise unsupported("the booster 'gblinear'")
    forest = ensemble.get("gbtree", ensemble)["model"]
    if (best := getattr(model, "best_iteration", None)) is not None:
        # The classifier skips the later trees. A slice of the booster would lose its categories.
        trees_in_round = len(forest["trees"]) // booster.num_boosted_rounds()
        del forest["trees"][(best + 1) * trees_in_round :]
    # DART's weights are beside the trees in XGBoost 3.4, and one level up in older versions.
    weights = forest.get("weight_drop") or ensemble.get("weight_drop") or itertools.repeat(1.0)
    n_classes, missing = int(params["num_class"]), getattr(model, "missing", None)
    missing = np.nan if missing is None else float(missing)
    if np.isinf(missing):
        raise unsupported(f"missing={missing}")
    names, categories = learner.get("feature_names") or None, _read_categories(forest)
    may_be_frame = names is not None and getattr(model, "feature_types", None) is None
    if dump["version"] < [3, 1] and may_be_frame and "c" in learner["feature_types"]:
        raise unsupported("categories, whose values XGBoost keeps only since version 3.1")

    def trees() -> Iterator[Tree]:
        for fields, k, weight in zip(forest["trees"], forest["tree_info"], weights, strict=False):
            tree = _read_tree(fields)
            tree.values *= float(np.float32(weight))
            tree.first_class = k if n_classes else 1
            _match_by_value(tree, categories, missing)
            yield tree

    term = join_trees(trees(), _base(params), "scores", categories, _code_ranges)
    if not np.isnan(missing):
        columns = np.setdiff1d(term.columns, list(categories))
        low, high = first_at_least(missing), last_at_most(np.float32(missing))
        term = with_missing_range(term, columns, float(low), float(high))
    return Translation(
        term,
        int(params["num_feature"]),
        names,
        categories,
        model.predict_proba,
        FLOAT32_TOLERANCE,
        reads_codes=True,
        warns_of_unseen=True,  # it raises an error, or else takes the next category by name
        absent_is_missing=True,
    )


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    """A tree's lists as arrays, which take a quarter of the memory."""
    if "left_children" not in fields:
        return fields
    return {name: np.array(v) if isinstance(v, list) else v for name, v in fields.items()}


def _read_objective(learner: dict[str, Any]) -> str:
    """Refuses an objective that gives no probabilities."""
    objective: str = learner["objective"]["name"]
    if objective not in OBJECTIVES:
        raise not_probabilities(f"a custom objective or the objective {objective!r}")
    if int(learner["learner_model_param"].get("num_target", 1)) > 1:
        raise not_probabilities("several labels for each row")
    return objective


def _base(params: dict[str, str]) -> Floats:
    """`base_score` is a probability for two classes, and else a score or a list of them."""
    given = np.array(params["base_score"].strip("[]").split(","), np.float32).astype(np.float64)
    if n_classes := int(params["num_class"]):
        return np.zeros(n_classes) + given
    return np.array([0, np.log(given[0]) - np.log1p(-given[0])])


def _read_tree(fields: dict[str, Any]) -> Tree:
    left, right = fields["left_children"], fields["right_children"]
    is_leaf, conditions = left < 0, fields["split_conditions"].astype(np.float32)
    width = int(fields["tree_param"]["size_leaf_vector"])
    if width <= 1:
        values = conditions[:, None]
    elif "leaf_weights" in fields:  # since 3.2, a leaf's right child is its place among these
        values = fields["leaf_weights"].reshape(-1, width)[np.where(is_leaf, right, 0)]
    else:
        values = fields["base_weights"].reshape(-1, width)
    tree = Tree(
        np.where(is_leaf[:, None], -1, np.column_stack([left, right])),
        fields["split_indices"],
        last_below(conditions),
        fields["default_left"] == 0,
        values.astype(np.float32).astype(np.float64),
        _read_weights(fields),
    )
    # No number is below -inf, which our comparison can say only the other way round.
    has_no_left = np.flatnonzero(~is_leaf & (conditions == -np.inf))
    tree.swap_children(has_no_left)
    tree.thresholds[has_no_left] = np.inf
    sets = (fields[f"categories_{part}"].tolist() for part in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*sets, strict=True):
        tree.right_codes[node] = fields["categories"][start : start + size].astype(np.intp)
    return tree


def _read_weights(fields: dict[str, Any]) -> Floats | None:
    """XGBoost weighs a node by its hessians. Older versions have none for leaves of vectors."""
    hessians = fields.get("sum_hessian", ())
    if len(hessians) != len(fields["left_children"]):
        return None
    return np.asarray(np.maximum(hessians, 0), np.float32)


def _match_by_value(tree: Tree, categories: dict[int, Categories], missing: float) -> None:
    """Make an unseen category a missing cell, and so too one whose code equals `missing`."""
    for node, codes in tree.right_codes.items():
        if (known := categories.get(int(tree.columns[node]))) is None:
            continue
        codes = codes[(codes != missing) & (codes < len(known.codes))]
        if tree.missing_goes_right[node] and missing in known.codes:
            codes = np.append(codes, [int(missing)])
        tree.right_codes[node] = codes
        if not known.are_positions:  # unseen text is read as missing already
            tree.send_unseen_with_missing(node, len(known.codes))


def _code_ranges(codes: Array) -> Floats:
    """XGBoost rounds a number to float32, and then drops its fraction."""
    return np.column_stack([first_at_least(codes), last_below(codes + 1)])


def _read_categories(forest: dict[str, Any]) -> dict[int, Categories]:
    """By column, the categories of the frame of training."""
    categories = {}
    for j, stored in enumerate(forest.get("cats", {}).get("enc", [])):
        values = _read_texts(stored) if "offsets" in stored else stored["values"]
        if values:
            categories[j] = read_categories(values)
    return categories


def _read_texts(stored: dict[str, Any]) -> list[str]:
    """Text categories, which are stored as bytes with offsets."""
    if "utf8_bytes" in stored:
        text = bytes(stored["utf8_bytes"])
    elif all(0 <= byte < 128 for byte in stored["values"]):
        text = bytes(stored["values"])
    else:  # these versions count characters as bytes, and so cut such text wrongly
        raise unsupported("categories that are not ASCII text, which XGBoost garbles before 3.5")
    return [text[start:stop].decode() for start, stop in itertools.pairwise(stored["offsets"])]
