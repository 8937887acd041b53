"""Trees as the attributes of ONNX's TreeEnsemble."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import numpy_helper

from .._kernels.types import Array
from .program import Forest

BRANCH_LEQ = 0  # a row takes the "true" branch, which is the left one, at or below the threshold


def ensemble_attributes(forest: Forest) -> Iterator[dict[str, Any]]:
    """One ensemble for each value of a leaf, since a leaf in ONNX holds only one.

    Their features are the forest's numbers, and then a 0 or a 1 for each set of each coded column.
    """
    trees, is_coded = forest.trees, forest.sets >= 0
    n_numbers = 0 if forest.numbers is None else forest.numbers.width
    first_sets = np.cumsum([n_numbers, *(len(column.sets) for column in forest.coded)])
    features = forest.inputs.copy()
    features[is_coded] = first_sets[forest.inputs[is_coded]] + forest.sets[is_coded]
    is_leaf = (trees.children < 0).astype(int)
    children = np.where(is_leaf, ~trees.children, trees.children)
    splits = {
        "n_targets": len(trees.base),
        "tree_roots": trees.roots.tolist(),
        "nodes_featureids": features.tolist(),
        "nodes_modes": numpy_helper.from_array(np.full(len(features), BRANCH_LEQ, np.uint8)),
        "nodes_splits": numpy_helper.from_array(np.where(is_coded, 0.5, trees.thresholds)),
        "nodes_missing_value_tracks_true": np.where(trees.missing_goes_right, 0, 1).tolist(),
        "nodes_truenodeids": children[:, 0].tolist(),
        "nodes_trueleafs": is_leaf[:, 0].tolist(),
        "nodes_falsenodeids": children[:, 1].tolist(),
        "nodes_falseleafs": is_leaf[:, 1].tolist(),
    }
    first_classes = _first_classes_of_leaves(forest)
    for k, values in enumerate(trees.leaves.T):
        yield splits | {
            "leaf_targetids": (first_classes + k).tolist(),
            "leaf_weights": numpy_helper.from_array(values.astype(np.float64)),
        }


def _first_classes_of_leaves(forest: Forest) -> Array:
    trees = forest.trees
    found = np.zeros(len(trees.leaves), int)
    nodes, classes = trees.roots, trees.first_classes
    while len(nodes):
        is_leaf = nodes < 0
        found[~nodes[is_leaf]] = classes[is_leaf]
        nodes, classes = trees.children[nodes[~is_leaf]].ravel(), classes[~is_leaf].repeat(2)
    return found
