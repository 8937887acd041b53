"""Read a CatBoost model from its JSON form."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from .._kernels.types import Array, Floats
from .float32 import last_at_most
from .translation import Translation, unsupported
from .trees import Tree, join_trees

LOSSES = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")


class _Nodes(NamedTuple):
    """One tree, as `Tree` has it but with CatBoost's own borders and values."""

    children: Array
    columns: Array
    borders: Floats
    values: Floats
    weights: Floats | None


def translate(model: Any) -> Translation:
    """From a `CatBoostClassifier`."""
    if model.get_cat_feature_indices():
        raise unsupported("categorical columns (cat_features)")
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise unsupported("columns of text or of embeddings")
    with TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        try:
            model.save_model(str(path), format="json")
        except sys.modules["catboost"].CatBoostError as error:
            cause = "a number that CatBoost cannot write out, as after training on infinities"
            raise unsupported(cause) from error
        dump = json.loads(path.read_bytes(), object_hook=_with_arrays)
    loss = dump["model_info"].get("params", {}).get("loss_function", {}).get("type", LOSSES[0])
    if loss not in LOSSES:
        is_custom = "UserDefined" in loss
        raise unsupported("a custom objective" if is_custom else f"the objective {loss!r}")
    features = dump["features_info"]["float_features"]
    missing_goes_right = np.array([f["nan_value_treatment"] == "AsTrue" for f in features])
    scale, bias = dump["scale_and_bias"]
    width = len(bias)

    def trees() -> Iterator[Tree]:
        is_symmetric = "oblivious_trees" in dump
        for fields in dump["oblivious_trees" if is_symmetric else "trees"]:
            read = _read_symmetric if is_symmetric else _read_nested
            nodes = read(fields, width)
            yield Tree(
                nodes.children,
                nodes.columns,
                last_at_most(nodes.borders.astype(np.float32)),
                missing_goes_right[nodes.columns],
                scale * nodes.values,
                nodes.weights,
                first_class=1 if width == 1 else 0,
            )

    base = np.array([0, *bias] if width == 1 else bias, np.float64)
    term = join_trees(trees(), base, "log_odds" if loss == "MultiClassOneVsAll" else "scores")
    names = list(model.feature_names_)
    return Translation(term, len(names), names, {}, model.predict_proba)


def _with_arrays(fields: dict[str, Any]) -> dict[str, Any]:
    """Of a symmetric tree only what is needed, with its leaves as an array to save memory."""
    if "leaf_values" not in fields:
        return fields
    return {
        "leaf_values": np.array(fields["leaf_values"], float),
        "leaf_weights": np.array(fields.get("leaf_weights") or [], float),
        "splits": fields["splits"] or [],
    }


def _read_symmetric(fields: dict[str, Any], width: int) -> _Nodes:
    """A tree with one split for each level.

    The last split gives the highest bit of a leaf's position, so that one becomes the root.
    """
    splits, leaves = fields["splits"][::-1], fields["leaf_values"].reshape(-1, width)
    n_splits, level_sizes = len(leaves) - 1, 2 ** np.arange(len(splits))
    children = np.arange(1, 2 * n_splits + 1).reshape(-1, 2)
    weights = fields["leaf_weights"]
    return _Nodes(
        np.vstack([children, np.full((len(leaves), 2), -1)]),
        np.array([split["float_feature_index"] for split in splits], np.intp).repeat(level_sizes),
        np.array([split["border"] for split in splits], np.float64).repeat(level_sizes),
        np.vstack([np.zeros((n_splits, width)), leaves]),
        np.append(np.zeros(n_splits), weights) if len(weights) == len(leaves) else None,
    )


def _read_nested(root: dict[str, Any], width: int) -> _Nodes:
    """A tree in which each node holds its two children."""
    nodes = [root]
    for node in nodes:
        if "split" in node:
            nodes += [node["left"], node["right"]]
    children, columns = np.full((len(nodes), 2), -1), np.zeros(len(nodes), np.intp)
    borders, values = np.zeros(len(nodes)), np.zeros((len(nodes), width))
    next_child = 1
    for i, node in enumerate(nodes):
        if "split" in node:
            children[i], next_child = (next_child, next_child + 1), next_child + 2
            columns[i], borders[i] = node["split"]["float_feature_index"], node["split"]["border"]
        else:
            values[i] = node["value"]
    weights = np.array([node.get("weight", 0) for node in nodes], float)
    return _Nodes(children, columns, borders, values, weights if weights.any() else None)
