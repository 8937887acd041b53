"""Random terms of trees, and rows that lie on and beside their thresholds."""

import numpy as np

from minrisk._formula import Trees

ODD_THRESHOLDS = [0.0, 1e-35, -1e-35, 1e300, -1e300, np.inf, -np.inf]


def random_trees(
    rng,
    n_columns=4,
    n_classes=3,
    n_trees=10,
    most_leaves=12,
    leaf_size=1,
    link="scores",
    n_categories=5,
):
    """Column 1 has categories, if there are any. In it and in column 2, zeros count as missing."""
    columns, thresholds, children, sets, roots = [], [], [], [], []
    categories = {1: _ranges(rng, n_categories)} if n_categories and n_columns > 1 else {}
    n_leaves = 0
    for tree in range(n_trees):
        size = most_leaves if tree % 2 == 0 else rng.integers(1, most_leaves + 1)
        root = [None]
        open_places = [(root, 0)]
        for _ in range(size - 1):
            parent, side = open_places.pop(rng.integers(len(open_places)))
            parent[side] = len(columns)
            columns.append(rng.integers(n_columns))
            is_set = columns[-1] in categories
            thresholds.append(0.0 if is_set else _threshold(rng))
            share = rng.choice([0, 0.02, 0.5, 0.5, 1])
            sets.append(np.flatnonzero(rng.random(n_categories * is_set) < share))
            children.append([None, None])
            open_places += [(children[-1], 0), (children[-1], 1)]
        for parent, side in open_places:
            parent[side] = ~n_leaves
            n_leaves += 1
        roots += root
    draw = rng.random if link == "probabilities" else rng.standard_normal
    return Trees(
        roots=np.array(roots, int),
        first_classes=rng.integers(n_classes - leaf_size + 1, size=n_trees),
        columns=np.array(columns, int),
        thresholds=np.array(thresholds, float),
        missing_goes_right=rng.random(len(columns)) < 0.5,
        children=np.array(children, int).reshape(-1, 2),
        member_starts=np.cumsum([0, *map(len, sets)]),
        members=np.concatenate([np.empty(0, int), *sets]),
        leaves=draw((n_leaves, leaf_size)),
        base=draw(n_classes),
        categories=categories,
        missing_ranges=dict.fromkeys(range(1, min(n_columns, 3)), (-1e-35, 1e-35)),
        link=link,
    )


def _ranges(rng, n_categories):
    """Whole numbers with gaps. Some take every value up to the next whole number."""
    lows = np.sort(rng.choice(n_categories + 3, n_categories, replace=False)).astype(float)
    highs = np.where(rng.random(n_categories) < 0.5, lows, np.nextafter(lows + 1, 0))
    return np.column_stack([lows, highs])


def _threshold(rng):
    kind = rng.random()
    if kind < 0.05:
        return rng.choice(ODD_THRESHOLDS)
    return rng.integers(-4, 5) / 2 if kind < 0.3 else 2 * rng.standard_normal()


def telling_rows(rng, term, n_rows, n_columns):
    """Values on and next to each threshold and each end of a range, with NaN and infinities."""
    X = np.empty((n_rows, n_columns))
    for j in range(n_columns):
        ends = [*term.missing_ranges.get(j, ()), *np.ravel(term.categories.get(j, ()))]
        marks = np.concatenate([term.thresholds[term.columns == j], ends, [0.0]])
        near = np.concatenate([marks, np.nextafter(marks, np.inf), np.nextafter(marks, -np.inf)])
        odd = rng.choice([np.nan, np.nan, np.inf, -np.inf, -0.0, -1.0, 2.5], n_rows)
        X[:, j] = np.where(rng.random(n_rows) < 0.15, odd, rng.choice(near, n_rows))
    return X
