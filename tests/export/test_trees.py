"""Terms of trees on each engine, against their NumPy twin."""

import numpy as np
import pyarrow as pa
import pytest
from engines import SQLite
from forests import random_trees, telling_rows
from numpy.testing import assert_allclose

from minrisk import reference
from minrisk._costs.table import CostTable
from minrisk._formula import Formula, Trees
from minrisk._inputs.schema import Schema
from minrisk._models.columns.family import Axis
from minrisk._rules.decider import Decider
from minrisk._rules.formula_source import FormulaSource
from minrisk._rules.inputs import Inputs
from minrisk._rules.rule import Rule
from minrisk._rules.scoring import Scoring
from minrisk.export import to_sql


class Number(Axis):
    kind = "number"


class TreeModel(Decider):
    """The least that makes a term into something that exports."""

    def __init__(self, term, n_columns):
        self.term, self.n_columns = term, n_columns
        self.classes_ = self.actions_ = np.arange(len(term.base))

    def _rule(self, purpose):
        n, classes = self.n_columns, self.classes_
        scoring = Scoring(Formula(n, (self.term,)), [Number()] * n)
        source = FormulaSource(classes, scoring, np.zeros(len(classes)), Schema(("number",) * n))
        return Rule(Inputs(None, n), source, CostTable(classes, classes))

    def _stated_priors(self):
        return None

    def _positive_class(self):
        return None


def answers(engine, term, X):
    rows = pa.table({f"x{j}": column for j, column in enumerate(X.T)})
    return engine.answers(TreeModel(term, X.shape[1]), rows)


def check(engine, term, X):
    expected = reference.posterior(reference._log_likelihood(Formula(X.shape[1], (term,)), X))
    decisions, proba = answers(engine, term, X)
    assert_allclose(proba, expected, 0, 1e-12)
    assert decisions == expected.argmax(axis=1).tolist()


def chain(thresholds, leaves, link="scores"):
    """One tree on one column. Split i sends a row left to leaf i, or right to the next split."""
    n = len(thresholds)
    return Trees(
        roots=np.array([0]),
        first_classes=np.array([0]),
        columns=np.zeros(n, int),
        thresholds=np.array(thresholds, float),
        missing_goes_right=np.arange(n) < n // 2,
        children=np.column_stack([~np.arange(n), [*range(1, n), ~n]]),
        member_starts=np.zeros(n + 1, int),
        members=np.empty(0, int),
        leaves=np.array(leaves, float),
        base=np.zeros(2),
        categories={},
        missing_ranges={},
        link=link,
    )


SHAPES = {
    "a booster": {"n_trees": 19},
    "one against all": {"link": "log_odds", "n_categories": 300},
    "a forest": {"link": "probabilities", "leaf_size": 3, "n_trees": 3, "most_leaves": 300},
    "one column": {"n_columns": 1, "n_classes": 2, "n_trees": 8, "most_leaves": 2},
    "only leaves": {"most_leaves": 1, "leaf_size": 2},
}


@pytest.mark.parametrize("name", SHAPES)
def test_rows_on_and_beside_every_threshold(name, engine):
    rng = np.random.default_rng(0)
    term = random_trees(rng, **SHAPES[name])
    check(engine, term, telling_rows(rng, term, 1000, SHAPES[name].get("n_columns", 4)))


def test_trees_that_split_only_categories(engine):
    rng = np.random.default_rng(0)
    term = random_trees(rng)
    term = term._replace(columns=np.ones_like(term.columns), thresholds=np.zeros(len(term.columns)))
    check(engine, term, telling_rows(rng, term, 200, 4))


def test_infinite_thresholds_by_hand(engine):
    shares = np.array([0.1, 0.2, 0.3, 0.4])
    term = chain([-np.inf, 0, np.inf], np.column_stack([shares, 1 - shares]), "probabilities")
    term = term._replace(missing_goes_right=np.ones(3, bool))
    largest = np.finfo(float).max
    values = [-np.inf, -largest, -0.0, 5e-324, largest, np.inf, np.nan]
    _, proba = answers(engine, term, np.array(values)[:, None])
    assert_allclose(proba[:, 0], [0.1, 0.2, 0.2, 0.3, 0.3, 0.3, 0.4])


def test_a_tree_far_deeper_than_an_engine_can_nest(engine):
    leaves = np.random.default_rng(0).normal(size=(1201, 2))
    check(engine, chain(range(1200), leaves), np.append(np.arange(0, 1300, 7.0), np.nan)[:, None])


def test_a_pure_leaf_a_tie_and_a_refused_missing_cell(engine):
    term = chain([0, 1], [[0, 1], [0.5, 0.5], [1, 0]], "probabilities")
    X = np.array([[0, 0], [1, 0], [2, 0], [0, np.nan]])
    decisions, proba = answers(engine, term._replace(refuses_missing=True), X)
    assert decisions == [1, 0, 0, None]
    assert proba[:3].tolist() == [[0, 1], [0.5, 0.5], [1, 0]]


@pytest.mark.slow
def test_500_trees_of_31_leaves(engine):
    rng = np.random.default_rng(0)
    term = random_trees(rng, n_columns=20, n_classes=2, n_trees=500, most_leaves=31)
    term = term._replace(leaves=term.leaves / 20)
    check(engine, term, telling_rows(rng, term, 50, 20))


def full_tree_after_stumps(depth, n_stumps):
    """Every leaf of the last tree is at this depth, which is the worst case for nesting."""
    rng, n_splits = np.random.default_rng(0), 2**depth - 1
    nodes = np.arange(1, 2 * n_splits + 1)
    nodes = np.where(nodes < n_splits, nodes, ~(nodes - n_splits))
    children = np.append(nodes, ~(2**depth + np.arange(2 * n_stumps))).reshape(-1, 2)
    n = len(children)
    term = chain(rng.integers(9, size=n), rng.normal(size=(n + n_stumps + 1, 1)) / 20)
    roots = np.append(np.arange(n_splits, n), 0)
    return term._replace(roots=roots, first_classes=np.zeros_like(roots), children=children)


def test_the_nesting_that_sqlite_can_parse():
    database = SQLite()
    for depth in 9, 13:
        check(database, full_tree_after_stumps(depth, 299), np.arange(9.0)[:, None])
    database.close()
    with pytest.raises(ValueError, match=r"too large for SQLite.*limit is 13"):
        to_sql(TreeModel(full_tree_after_stumps(14, 0), 1), "rows", dialect="sqlite")


def test_a_forest_that_is_too_large_for_sql():
    term = chain(np.arange(500_001), np.ones((500_002, 2)))
    with pytest.raises(ValueError, match=r"too large for SQL.*fewer or smaller trees"):
        to_sql(TreeModel(term, 1), "rows")
