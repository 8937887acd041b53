"""The stored form of a term of trees."""

from typing import Any

import numpy as np

from .._formula import Trees
from .._kernels.tree_checks import check_trees
from .registry import State

INDICES = ("roots", "first_classes", "columns", "children", "member_starts", "members")


def trees_state(term: Trees) -> State:
    """The term's fields as plain data."""
    state = term._asdict()
    state.update({name: state[name].astype(np.int32) for name in INDICES})
    if (weights := term.leaf_weights) is not None:
        with np.errstate(over="ignore"):
            narrow = weights.astype(np.float32)  # which holds most libraries' weights exactly
        state["leaf_weights"] = narrow if np.array_equal(narrow, weights) else weights
    return state


def stored_trees(state: Any, n_columns: int, n_classes: int) -> Trees:
    """The term of a state that `trees_state` gave, once every field of it is checked."""
    if not isinstance(state, dict) or set(state) != set(Trees._fields):
        raise ValueError("its trees do not have the expected fields")
    term = Trees(**state)
    if isinstance(weights := term.leaf_weights, np.ndarray) and weights.dtype == np.float32:
        term = term._replace(leaf_weights=weights.astype(np.float64))
    check_trees(term, n_columns)
    if len(term.base) != n_classes:
        raise ValueError("its trees do not fit its classes")
    return term
