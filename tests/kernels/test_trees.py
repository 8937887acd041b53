"""The kernels for trees against the NumPy reference, and the checks that come before them."""

import numpy as np
import pytest
from awkward import dtypes, layouts, rngs, values
from forests import random_trees, telling_rows
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import reference
from minrisk._formula import Formula, Linear, Trees
from minrisk._inputs.table import read_table
from minrisk._kernels import prediction, tree_checks, trees
from minrisk._kernels.scorers import scorer_of
from minrisk._kernels.types import KernelFault
from minrisk._rules.formula_errors import check_cells, fault_error
from minrisk._rules.predictor import RowParts
from minrisk._storage.trees import stored_trees, trees_state

# Around the sizes at which rows go one by one, and those of a tile and a run.
row_counts = st.sampled_from([1, 8, 9, 48, 49, 97, 191, 192, 193, 200, 500])
links = st.sampled_from(["scores", "log_odds", "probabilities"])


def kernel_scores(loops, term, X, *other_terms):
    scorer = scorer_of(Formula(X.shape[1], (term, *other_terms)))
    flat = np.zeros(scorer.n_classes)
    return prediction.predict(scorer, loops.Rows(X), flat, prediction.LOG_JOINT)[0]


def row_predictor(loops, term, n_columns):
    scorer, n_classes = scorer_of(Formula(n_columns, (term,))), len(term.base)
    pipeline, actions = loops.Pipeline(n_classes, np.zeros(n_classes)), tuple(range(n_classes))
    parts = RowParts(scorer, pipeline, range(n_columns), [], actions, (True,) * n_columns)
    return loops.RowPredictor(parts)


def check(loops, term, X):
    """Sums of single leaves are made in the reference's order, so they have its bits."""
    expected = reference._log_likelihood(Formula(X.shape[1], (term,)), X.astype(float))
    is_exact = term.link == "scores" and term.leaves.shape[1] == 1
    tolerance = 0 if is_exact else 1e-13
    assert_allclose(kernel_scores(loops, term, X), expected, rtol=tolerance, atol=tolerance)
    one = row_predictor(loops, term, X.shape[1])
    by_row = [one.predict_proba(row) for row in X[:20].astype(float)]
    assert_allclose(by_row, reference.posterior(expected[:20]), rtol=1e-11, atol=1e-300)


def by_hand():
    """A tree on a number and on categories, and a constant tree."""
    return Trees(
        roots=np.array([0, ~3]),
        first_classes=np.array([1, 1]),
        columns=np.array([0, 1]),
        thresholds=np.array([0.5, 0]),
        missing_goes_right=np.array([True, False]),
        children=np.array([[~0, 1], [~1, ~2]]),
        member_starts=np.array([0, 0, 1]),
        members=np.array([1]),
        leaves=np.array([[1.0], [2], [3], [10]]),
        base=np.array([0.0, 100]),
        categories={1: np.array([[0, 0], [1, 1.9]])},
        missing_ranges={0: (0.0, 0.0)},
    )


def test_a_term_worked_by_hand(loops):
    nan, inf = np.nan, np.inf
    rows = [[0.5, 1], [-inf, 1], [0, 1.9], [inf, 1], [0.6, 0], [1, 7], [1, inf], [nan, nan]]
    expected = [[0, total] for total in [111, 111, 113, 113, 112, 112, 112, 112]]
    assert_array_equal(reference._tree_scores(by_hand(), np.array(rows)), expected)
    assert_array_equal(kernel_scores(loops, by_hand(), np.array(rows)), expected)
    assert_array_equal(kernel_scores(loops, by_hand(), np.array(rows * 9)), expected * 9)


@pytest.mark.parametrize(
    ("link", "sums", "scores"),
    [
        ("log_odds", [-1000, 0, np.log(3), 1000], [-1000, np.log(0.5), np.log(0.75), 0]),
        ("probabilities", [0, 0.5, 1], [-np.inf, np.log(0.5), 0]),
    ],
)
def test_links(loops, link, sums, scores):
    term = random_trees(np.random.default_rng(0), 1, len(sums), n_trees=0, link=link)
    term, X = term._replace(base=np.array(sums, float)), np.zeros((10, 1))
    assert_allclose(reference._tree_scores(term, X), [scores] * 10)
    assert_allclose(kernel_scores(loops, term, X), [scores] * 10)


@given(rngs, row_counts, st.integers(1, 6), st.integers(1, 5), st.integers(0, 40), links, layouts)
def test_values_on_and_beside_thresholds(loops, rng, n, d, n_classes, n_trees, link, layout):
    leaf_size = rng.choice([1, rng.integers(1, n_classes + 1)])
    term = random_trees(rng, d, n_classes, n_trees, 7, leaf_size, link, rng.choice([0, 1, 20]))
    check(loops, term, layout(telling_rows(rng, term, n, d)))


@given(rngs, row_counts, dtypes, layouts)
def test_every_dtype(loops, rng, n, dtype, layout):
    check(loops, random_trees(rng, n_trees=4), layout(values(rng, (n, 4), dtype, missing=True)))


LARGE = {
    "the most leaves that a byte holds": {"most_leaves": 256, "n_trees": 3, "n_categories": 0},
    "small trees among larger ones": {"most_leaves": 65, "n_trees": 12, "leaf_size": 2},
    "one leaf more": {"most_leaves": 257, "n_trees": 4, "n_classes": 1},
    "deep trees of vectors": {"most_leaves": 900, "n_trees": 2, "leaf_size": 3},
    "many thresholds": {"most_leaves": 31, "n_trees": 60, "n_columns": 1},
    "more trees than walk at once": {"most_leaves": 3, "n_trees": 400, "n_classes": 1},
    "categories that fill one table": {"n_categories": 110, "n_columns": 2},
    "one category more": {"n_categories": 111, "n_columns": 2},
    "many categories": {"n_categories": 700, "n_columns": 2},
}


@pytest.mark.parametrize("node_cycles", [0, 1e9], ids=["walked", "swept"])
@pytest.mark.parametrize("case", LARGE)
def test_large_terms(loops, case, node_cycles, monkeypatch):
    monkeypatch.setattr(trees, "NODE_CYCLES", node_cycles)
    rng, settings = np.random.default_rng(0), {"n_columns": 4, **LARGE[case]}
    term = random_trees(rng, **settings)
    check(loops, term, telling_rows(rng, term, 3000, settings["n_columns"]))


def test_a_forest_so_large_that_several_runs_of_rows_share_each_tree(loops):
    rng = np.random.default_rng(0)
    small, deep = random_trees(rng, n_classes=2), chain(9000)
    term = joined([deep, small, deep, deep])
    X = telling_rows(rng, small, 2000, 4)
    X[::2, 0] = rng.integers(300, size=1000)
    X[np.isposinf(X) | (X > 1e9)] = 7  # so that no walk is long
    with minrisk.num_threads(1):
        check(loops, term, X)


def joined(terms):
    """The trees of all these terms. The second gives the rest, and alone may have categories."""
    first_splits = np.cumsum([0, *(len(term.columns) for term in terms)])
    first_leaves = np.cumsum([0, *(len(term.leaves) for term in terms)])

    def whole(field):
        return np.concatenate([getattr(term, field) for term in terms])

    def renumbered(field):
        parts = zip((getattr(t, field) for t in terms), first_splits, first_leaves, strict=False)
        return np.concatenate([np.where(n < 0, n - leaf, n + split) for n, split, leaf in parts])

    plain = ["first_classes", "columns", "thresholds", "missing_goes_right", "leaves"]
    set_sizes = np.concatenate([np.diff(term.member_starts) for term in terms])
    return terms[1]._replace(
        **{field: whole(field) for field in plain},
        **{field: renumbered(field) for field in ("roots", "children")},
        member_starts=np.append(0, set_sizes.cumsum()),
    )


def chain(n_splits):
    """A tree whose leaf is the value of column 0, for whole numbers up to `n_splits`."""
    splits = np.arange(n_splits)
    return by_hand()._replace(
        roots=np.array([0]),
        first_classes=np.array([0]),
        columns=0 * splits,
        thresholds=splits + 0.5,
        missing_goes_right=splits < 0,
        children=np.column_stack([~splits, np.append(splits[1:], ~n_splits)]),
        member_starts=np.zeros(n_splits + 1, int),
        members=splits[:0],
        leaves=np.arange(n_splits + 1.0)[:, None],
        base=np.zeros(1),
        categories={},
        missing_ranges={},
    )


@pytest.mark.parametrize("n_splits", [63, 64, 254, 255, 256, tree_checks.MOST_DEPTH])
def test_every_leaf_is_reached(loops, n_splits):
    X = np.arange(n_splits + 1.0)[-300:, None]
    assert_array_equal(kernel_scores(loops, chain(n_splits), X), X)


def test_small_trees_are_swept_and_large_ones_walked(loops):
    methods = [trees.lay_out(chain(n), 1).trees[0, -1] for n in (63, 64, 256)]
    assert methods == [trees.SWEPT_SMALL, trees.SWEPT, trees.WALKED]


def test_a_row_has_the_same_bits_in_any_batch_and_on_any_threads(loops):
    rng = np.random.default_rng(0)
    term = random_trees(rng, n_trees=30, most_leaves=300, leaf_size=2, link="log_odds")
    X = telling_rows(rng, term, 5000, 4)
    with minrisk.num_threads(1):
        whole = kernel_scores(loops, term, X)
    for n_threads in (2, 7):
        with minrisk.num_threads(n_threads):
            assert_array_equal(kernel_scores(loops, term, X), whole)
    for part in (slice(3, 4), slice(5, 12), slice(100, 160)):
        assert_array_equal(kernel_scores(loops, term, X[part]), whole[part])


@pytest.mark.parametrize("n_rows", [5, 400])
def test_a_forest_gives_exact_shares_of_its_votes(loops, n_rows):
    rng = np.random.default_rng(0)
    term = random_trees(rng, 4, 2, n_trees=10, leaf_size=2, link="probabilities")
    term = term._replace(leaves=np.eye(2)[rng.integers(2, size=len(term.leaves))], base=np.zeros(2))
    X, scorer = (
        telling_rows(rng, term, n_rows, 4),
        scorer_of(Formula(4, (term,)), as_probabilities=True),
    )
    votes, rows, actions = reference._tree_sums(term, X), loops.Rows(X), np.arange(2)
    assert_array_equal(prediction.predict(scorer, rows, None, prediction.PROBA)[0], votes / 10)
    decisions, _ = prediction.predict(scorer, rows, None, prediction.DECISIONS, None, actions)
    assert_array_equal(decisions, votes.argmax(axis=1))
    parts = RowParts(scorer, loops.Pipeline(2, None), range(4), [], (0, 1), (True,) * 4)
    assert_array_equal(list(map(loops.RowPredictor(parts).predict_proba, X)), votes / 10)
    silent = Formula(4, (term._replace(leaves=0 * term.leaves),))
    with pytest.raises(KernelFault):
        prediction.predict(scorer_of(silent, as_probabilities=True), rows, None, prediction.PROBA)


def test_trees_add_to_other_terms(loops):
    rng = np.random.default_rng(0)
    linear = Linear(np.zeros(4), rng.normal(size=(4, 3)), np.zeros(3))
    terms, X = (random_trees(rng), linear, random_trees(rng)), rng.normal(size=(250, 4))
    expected = reference._log_likelihood(Formula(4, terms), X)
    assert_allclose(kernel_scores(loops, terms[0], X, *terms[1:]), expected, atol=1e-12)


def test_a_missing_cell_can_be_refused_even_in_an_unused_column(loops):
    term, X = by_hand()._replace(refuses_missing=True), np.full((400, 3), np.inf)
    assert_array_equal(kernel_scores(loops, term, X)[:, 1], 112)
    X[333, 2] = np.nan
    with pytest.raises(KernelFault) as fault:
        kernel_scores(loops, term, X)
    formula, table = Formula(3, (term,)), read_table(X, "X")
    message = str(fault_error(formula, table, fault.value, False))
    assert "333" in message
    assert "does not take missing cells" in message
    with pytest.raises(ValueError, match="does not take missing cells"):
        check_cells(formula, table)


def test_the_stored_form_gives_the_same_scores(loops):
    rng = np.random.default_rng(0)
    term = random_trees(rng)
    X, restored = telling_rows(rng, term, 100, 4), stored_trees(trees_state(term), 4, 3)
    assert_array_equal(kernel_scores(loops, restored, X), kernel_scores(loops, term, X))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("roots", [0, ~4], "node that does not exist"),
        ("roots", [0, 0], "twice"),
        ("roots", [0.0, 1.0], "wrong type"),
        ("children", [[~0, 2], [~1, ~2]], "node that does not exist"),
        ("children", [[~0, ~1], [1, ~2]], "before its parent"),
        ("children", [[~0, 1], [~1, 0]], "twice"),
        ("children", [~0, 1, ~1, ~2], "wrong type"),
        ("columns", [0, 2], "column that does not exist"),
        ("columns", [-1, 1], "column that does not exist"),
        ("columns", [0, 0], "category that does not exist"),
        ("thresholds", [np.nan, 0], "threshold"),
        ("thresholds", [np.finfo(float).max, 0], "threshold"),
        ("missing_goes_right", [2, 0], "wrong type"),
        ("member_starts", [0, 2, 1], "do not fit together"),
        ("member_starts", [0, 0, 2], "do not fit together"),
        ("members", [2], "category that does not exist"),
        ("members", [-1], "category that does not exist"),
        ("first_classes", [1, 2], "class that does not exist"),
        ("first_classes", [-1, 0], "class that does not exist"),
        ("leaves", np.ones((4, 2)), "class that does not exist"),
        ("leaves", np.ones((3, 1)), "wrong type"),
        ("leaves", np.full((4, 1), np.inf), "not finite"),
        ("base", np.zeros(3), "do not fit its classes"),
        ("categories", {1: np.array([[0.0, 1], [1, 2]])}, "ascending"),
        ("categories", {1: np.array([[0, 0], [1, np.inf]])}, "without an end"),
        ("categories", {2: np.zeros((1, 2))}, "column that does not exist"),
        ("categories", {True: np.zeros((1, 2))}, "column that does not exist"),
        ("missing_ranges", {0: (1.0, 0.0)}, "ascending"),
        ("missing_ranges", {0: (1.0,)}, "wrong type"),
        ("link", "softmax", "link"),
        ("refuses_missing", None, "wrong type"),
        ("surplus", 1, "expected fields"),
    ],
)
def test_a_damaged_state_is_refused(field, value, message):
    state = {**trees_state(by_hand()), field: np.array(value) if type(value) is list else value}
    with pytest.raises(ValueError, match=message):
        stored_trees(state, 2, 2)


def test_no_kernel_is_built_for_an_unchecked_term():
    negative = by_hand()._replace(link="probabilities", base=-np.ones(2))
    for term, message in [(negative, "negative"), (chain(tree_checks.MOST_DEPTH + 1), "deep")]:
        with pytest.raises(ValueError, match=message):
            scorer_of(Formula(2, (term,)))
