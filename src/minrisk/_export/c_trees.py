"""Trees in C: one table of nodes, and a loop that walks several trees at once without a branch."""

from typing import NamedTuple

import numpy as np

from .._formula import Trees
from .._kernels.types import Array
from .c_data import Tables, number
from .program import Forest

ABREAST = 8  # trees, so that the processor has work while it waits for a node

# Each number is there twice: first with a missing value below every threshold, and then with it
# above. No threshold is above DBL_MAX, to which an infinite value is lowered.
LOOP = """\
{{
    double values[{n_values}];
    for (int j = 0; j < {n_numbers}; j++) {{
        double x = lesser($a[j], DBL_MAX);
        values[2 * j] = is_missing($a[j]) ? -HUGE_VAL : x;
        values[2 * j + 1] = is_missing($a[j]) ? HUGE_VAL : x;
    }}
    for (int k = 0; k < {n_classes}; k++) $out[k] = 0;
    for (int t = 0; t < {n_trees}; t += {abreast}) {{
        const tree_node *nodes = {nodes};
        int at[{abreast}];
        unsigned before, after = 0;
{starts}
        do {{
            before = after;
{steps}
            after = {total};
        }} while (after != before);
{ends}
        for (int r = 0; r < {abreast} && t + r < {n_trees}; r++) {{
            const double *leaf = {leaves} + {leaf_of}[at[r]] * {width};
            for (int k = 0; k < {width}; k++) $out[{first_classes}[t + r] + k] += leaf[k];
        }}
    }}
}}"""
IS_ABOVE = "(values[nodes[{n}].value] > nodes[{n}].threshold)"
IS_MEMBER = "has_bit({members}, {first_bits}[{n}] + $b[{codes}[{n}]])"


class Layout(NamedTuple):
    """The nodes level by level, so that the roots come first and siblings are neighbours."""

    nodes: Array  # as `Trees` numbers them
    lefts: Array  # the position of each node's left child, or its own for a leaf


def tree_loop(forest: Forest, n_numbers: int, tables: Tables) -> str:
    """Statements that add up leaves in $out. $a has the numbers, and $b a 0 and then the codes."""
    trees, layout = forest.trees, _layout(forest.trees)
    n_trees = len(trees.roots)
    goes_right = IS_ABOVE
    if forest.coded:
        goes_right = f"({IS_ABOVE} | {_membership(forest, layout, tables)})"
    names = [f"n{r}" for r in range(ABREAST)]
    # The last group may be short, and then repeats its first tree.
    last = f"t + {{r}} < {n_trees} ? t + {{r}} : t" if n_trees % ABREAST else "t + {r}"
    steps = [f"{n} = nodes[{n}].left + {goes_right.format(n=n)};" for n in names]
    return LOOP.format(
        n_values=2 * n_numbers,
        n_numbers=n_numbers,
        n_classes=len(trees.base),
        n_trees=n_trees,
        abreast=ABREAST,
        nodes=_node_table(forest, layout, tables),
        starts="\n".join(f"        int {n} = {last.format(r=r)};" for r, n in enumerate(names)),
        steps="\n".join(f"            {step}" for step in steps),
        total=" + ".join(f"(unsigned){n}" for n in names),
        ends="        " + " ".join(f"at[{r}] = {n};" for r, n in enumerate(names)),
        leaves=tables.doubles(trees.leaves),
        leaf_of=tables.integers(np.where(layout.nodes < 0, ~layout.nodes, 0)),
        width=trees.leaves.shape[1],
        first_classes=tables.integers(trees.first_classes),
    )


def _layout(trees: Trees) -> Layout:
    levels = [trees.roots.astype(int)]
    while (levels[-1] >= 0).any():
        levels.append(trees.children[levels[-1][levels[-1] >= 0]].ravel())
    nodes = np.concatenate(levels)
    is_split = nodes >= 0
    lefts = len(trees.roots) + 2 * (is_split.cumsum() - 1)
    return Layout(nodes, np.where(is_split, lefts, np.arange(len(nodes))))


def _node_table(forest: Forest, layout: Layout, tables: Tables) -> str:
    """Only a split on a number has a threshold that a value can be above."""
    trees, splits = forest.trees, layout.nodes.clip(0)
    is_numeric = (layout.nodes >= 0) & (forest.sets[splits] < 0)
    thresholds = np.minimum(trees.thresholds[splits], np.finfo(float).max)
    values = 2 * forest.inputs[splits] + trees.missing_goes_right[splits]
    nodes = zip(
        map(number, np.where(is_numeric, thresholds, np.inf).tolist()),
        np.where(is_numeric, values, 0).tolist(),
        layout.lefts.tolist(),
        strict=True,
    )
    return tables.records("tree_node", nodes)


def _membership(forest: Forest, layout: Layout, tables: Tables) -> str:
    """Whether the node {n} splits on a set of codes that holds the row's. Others read bit 0."""
    bits = np.concatenate([[False], *(column.sets.ravel() for column in forest.coded)])
    first_bits = np.cumsum([1, *(column.sets.size for column in forest.coded)])
    n_codes = np.array([column.sets.shape[1] for column in forest.coded])
    splits = layout.nodes.clip(0)
    is_coded = (layout.nodes >= 0) & (forest.sets[splits] >= 0)
    columns = np.where(is_coded, forest.inputs[splits], 0)
    starts = first_bits[columns] + forest.sets[splits] * n_codes[columns]
    return IS_MEMBER.format(
        members=tables.integers(np.packbits(bits, bitorder="little"), "unsigned char"),
        first_bits=tables.integers(np.where(is_coded, starts, 0)),
        codes=tables.integers(np.where(is_coded, columns + 1, 0)),
        n="{n}",
    )
