"""Each kernel that makes statistics, against its NumPy twin."""

import inspect

import numpy as np
import pytest
from awkward import dtypes, layouts, rngs, row_counts, values, widths
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import minrisk
from minrisk import reference
from minrisk._kernels import statistics
from minrisk._kernels.types import KernelFault

pytestmark = pytest.mark.usefixtures("loops")
finite = st.floats(allow_nan=False, allow_infinity=False)


def labelled(loops, rng, n, n_classes):
    y = rng.integers(0, n_classes, n).astype(rng.choice(["i8", "u1", "i4"]))
    weights = rng.choice([0, 0.25, 1, 3], n) if rng.random() < 0.5 else None
    return y, np.ones(n) if weights is None else weights, loops.Labels(y, weights, n_classes)


@given(rngs, row_counts, widths, widths, dtypes, layouts)
def test_count(rng, n, d, n_classes, dtype, layout):
    X, y = values(rng, (n, d), dtype, missing=True), rng.integers(0, n_classes, n)
    edges = np.unique(values(rng, rng.integers(0, 40), "f8"))
    weights = rng.choice([0, 0.25, 1, 3], n)
    options = {"n_classes": n_classes, "sample_weight": layout(weights)}
    expected = reference.count(X, y, edges, **options)
    for given_edges in (edges, edges.tolist()):  # a list goes the general way at any size
        assert_array_equal(minrisk.count(layout(X), layout(y), given_edges, **options), expected)


@given(st.lists(finite, min_size=1, max_size=50, unique=True), st.lists(finite, max_size=20))
def test_count_is_exact_at_and_beside_any_edges(edges, others):
    edges = np.sort(edges)
    with np.errstate(over="ignore"):
        x = np.hstack([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), others])
    x = np.append(x, [-np.inf, np.inf])[:, None]
    y = np.arange(len(x))  # a class for each value, so that no two errors can cancel
    for given_edges in (edges, edges.tolist()):
        assert_array_equal(minrisk.count(x, y, given_edges), reference.count(x, y, edges))


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**-8, 1, 2.0**70])
@pytest.mark.parametrize("centre", [0, -700, 2**40])
def test_edges_from_halving_are_exact(scale, centre):
    rng = np.random.default_rng(0)
    edges = np.unique([0, *(centre + rng.integers(-999, 999, 300)), *(centre + rng.random(9))])
    edges = edges[np.abs(edges - centre) < 1000] * scale
    x = np.hstack([edges, np.nextafter(edges, -np.inf), [np.nan, -1e300, 1e300, -5e-324, -0.0]])
    x = rng.permutation(np.append(x, rng.uniform(edges[0], edges[-1], 5000)))
    expected = np.where(np.isnan(x), len(edges) + 1, np.searchsorted(edges, x, "right"))
    assert_array_equal(statistics.encode(x[:, None], [(0, edges, False)])[0], [expected])
    codes, _ = statistics.encode(np.append(x, [-np.inf, np.inf])[:, None], [(0, edges, False)])
    assert_array_equal(codes, [[*expected, 0, len(edges)]])
    with pytest.raises(KernelFault):
        statistics.encode(np.append(x, -np.inf)[:, None], [(0, edges, True)])


@pytest.mark.parametrize("categories", [range(256), range(1, 257), range(-1, 255), range(255)])
def test_every_byte_gets_its_category(categories):
    X = np.arange(512).astype(np.uint8).reshape(2, 256).T.copy()
    codes, _ = statistics.encode(X, [(1, np.array(categories, float), True)])
    expected = [categories.index(v) if v in categories else len(categories) for v in range(256)]
    assert codes.tolist() == [expected]


@pytest.mark.parametrize("jitter", [0, 2e-7, 1e-4])
@pytest.mark.parametrize(
    ("low", "high"), [(-4, 4), (0.1, 0.7), (1e9, 1e9 + 1), (0, 1e-300), (-1e300, 3e300)]
)
def test_even_edges_are_exact_for_a_lone_value_near_one(low, high, jitter):
    """Each value has a column to itself, so no other sends it to the search."""
    width = (high - low) / 10
    edges = np.linspace(low, high, 11) + np.arange(11) % 2 * jitter * width
    steps = np.outer([-1, 1], [0, 1e-9, 1e-7, 9e-7, 2e-6, 5e-5, 0.3, 1, 17.5, 1e7]).ravel() * width
    near = [np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf), *(edges + steps[:, None])]
    x = np.hstack([*near, -1e308, 1e308, -np.inf, np.inf, np.nan])[None]
    assert_array_equal(minrisk.count(x, [0], edges), reference.count(x, [0], edges))


@given(rngs, row_counts, dtypes, layouts, st.sampled_from([1, 0.5, 1000]))
def test_encode(rng, n, dtype, layout, spacing):
    X = values(rng, (n, 5), dtype, missing=True)
    points = np.unique(np.append(rng.integers(-4, 9, 6), 8 * spacing)).astype(float)
    coders = [(j, points, exact) for j in (4, 0, 2) for exact in (False, True)]
    codes, unseen = statistics.encode(layout(X), coders)
    X = X.astype(float)
    assert_array_equal(codes, [reference._encode(X[:, j], p, exact) for j, p, exact in coders])
    assert unseen == [
        j for j in (0, 2, 4) if (~np.isin(X[:, j], points) & ~np.isnan(X[:, j])).any()
    ]


@given(rngs, row_counts, widths, dtypes, layouts, st.booleans())
def test_pair_and_joint_counts(loops, rng, n, n_classes, dtype, layout, joint):
    X = values(rng, (n, 4), dtype, missing=True)
    y, weights, labels = labelled(loops, rng, n, n_classes)
    coders = [(3, np.array([0.5]), False), (0, np.arange(3.0), True), (1, np.arange(4.0), False)]
    codes = [reference._encode(X[:, j].astype(float), p, exact) for j, p, exact in coders]
    groups = [(2, 0, 1)] if joint else [(1,), (2, 0), (0, 1)]
    tables = [
        reference._count_table(
            [codes[c] for c in group], y, weights, (*([3, 4, 6][c] for c in group), n_classes)
        )
        for group in groups
    ]
    if joint:
        complete = tables[0][:-1, :-1, :-1]
        tables = [complete, tables[0].sum((0, 1, 2)) - complete.sum((0, 1, 2))]
    expected = np.vstack([table.reshape(-1, n_classes) for table in tables])
    assert_array_equal(statistics.count_cells(layout(X), labels, coders, groups, joint), expected)


@given(rngs, row_counts, widths, widths, dtypes, layouts)
def test_class_weights_ranges_and_moments(loops, rng, n, d, n_classes, dtype, layout):
    X = values(rng, (n, d), dtype, missing=True)
    y, weights, labels = labelled(loops, rng, n, n_classes)
    data, X = layout(X) if rng.random() < 0.7 else list(X.T), X.astype(float)
    assert_array_equal(statistics.class_weights(labels), np.bincount(y, weights, n_classes))
    assert_array_equal(statistics.column_ranges(data, labels), reference._ranges(X, weights))
    expected = reference._moments(X, y, weights, n_classes)
    assert_allclose(statistics.moments(data, labels), expected, rtol=1e-12, atol=1e-12)


@given(rngs, row_counts, widths | st.just(statistics.BLAS_COLUMNS + 1), widths, dtypes, layouts)
def test_scatter(loops, rng, n, d, n_classes, dtype, layout):
    X = values(rng, (n, d), dtype)
    y, weights, labels = labelled(loops, rng, n, n_classes)
    expected = reference._scatter(X.astype(float), y, weights, n_classes)
    means = reference._moments(X.astype(float), y, weights, n_classes)[1]
    for pooled in (False, True):
        found = statistics.scatter(layout(X), labels, pooled)
        matrices = expected.sum(axis=0, keepdims=True) if pooled else expected
        assert_allclose(found.matrices, matrices, rtol=1e-12, atol=1e-10)
        assert_allclose(found.means, means, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("d", [6, statistics.BLAS_COLUMNS])
def test_scatter_over_many_chunks_and_stripes(loops, d):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600_000 // d + 5000, d)) + 1e6
    y, weights, labels = labelled(loops, rng, len(X), 3)
    expected = reference._scatter(X - 1e6, y, weights, 3)
    assert_allclose(statistics.scatter(X, labels, False).matrices, expected, atol=1e-4)
    assert_allclose(statistics.moments(X, labels).squares, expected.diagonal(0, 1, 2), rtol=1e-9)


@given(rngs, row_counts, widths | st.just(700), widths, dtypes, layouts)
def test_class_sums(loops, rng, n, d, n_classes, dtype, layout):
    X = np.abs(values(rng, (n, d), dtype))
    y, weights, labels = labelled(loops, rng, n, n_classes)
    expected = reference._class_sums(X.astype(float), y, weights, n_classes)
    csr = sparse.csr_array(X.astype(float))
    compressed = loops.SparseRows(csr.indptr, layout(csr.indices), csr.data.astype(dtype), d)
    for rows in (loops.Rows(layout(X)), compressed):
        assert_allclose(statistics.class_sums(rows, labels), expected, rtol=1e-12)


@pytest.mark.parametrize("code", [-1, 3, np.nan, 2.0**40, 2**32, -(2**63)])
def test_a_class_out_of_range_is_a_fault(loops, code):
    X, labels = np.ones((96, 4)), loops.Labels(np.append(np.zeros(95, int), code), None, 3)
    for call in (
        lambda: statistics.class_weights(labels),
        lambda: statistics.count_cells(X, labels, [(0, np.zeros(1), False)]),
        lambda: statistics.moments(X, labels),
        lambda: statistics.scatter(X, labels, True),
        lambda: statistics.class_sums(loops.Rows(X), labels),
    ):
        with pytest.raises(KernelFault):
            call()


@given(rngs, st.sampled_from([600, 5000, 20_001]), widths, st.sampled_from(["u1", "i2"]), layouts)
def test_unweighted_rows_are_counted_in_integers(loops, rng, n, d, dtype, layout):
    X, y = rng.choice([0, 1, 9, 255], (n, d)).astype(dtype), rng.integers(0, 3, n)
    points = np.array([0.0, 9, 255])
    found = statistics.count_cells(
        layout(X), loops.Labels(y, None, 3), [(j, points, True) for j in range(d)]
    )
    tables = [
        reference._count_table([reference._encode(x, points, True)], y, 1, (4, 3)) for x in X.T
    ]
    assert_array_equal(found, np.vstack(tables))


@given(rngs, st.sampled_from([700, 4801]), widths, st.sampled_from([1, 5, 40]), st.booleans())
def test_count_on_many_unweighted_rows(rng, n, d, n_edges, are_even):
    X, y = values(rng, (n, d + 6), "f8", missing=True), rng.integers(0, 2, n)
    edges = np.linspace(-3, 3, n_edges) if are_even else np.sort(rng.normal(0, 2, n_edges))
    assert_array_equal(minrisk.count(X, y, edges), reference.count(X, y, edges))
    X[n // 2, 3:5] = np.inf, -np.inf
    assert_array_equal(minrisk.count(X, y, edges), reference.count(X, y, edges))


@pytest.mark.parametrize("n_edges", [1, 2, 7, 15, 16, 31, 32, 63, 64, 100, 127, 128])
def test_the_search_on_float32_keys_is_exact(n_edges):
    """Each value has a column to itself, so no other sends it to the search in float64."""
    rng = np.random.default_rng(n_edges)
    edges = np.cumsum(rng.random(n_edges) + 0.1) - n_edges / 4
    steps = np.outer([-1, 1], [0, 1e-16, 1e-12, 1e-8, 1e-7, 1e-6, 1e-3]).ravel()
    x = np.append(edges * (1 + steps[:, None]), [-1e300, 1e300, 1e-320, np.nan])
    x = np.append(x, [-np.inf, np.inf])[None]
    assert_array_equal(minrisk.count(x, [0], edges), reference.count(x, [0], edges))


@given(
    rngs,
    st.sampled_from([5, 5000]),
    st.sampled_from([2, 3, 17]),
    st.booleans(),
    st.booleans(),
    layouts,
)
def test_risk_of_labels(rng, n, n_classes, per_row, weighted, layout):
    y, taken = rng.integers(0, n_classes, (2, n)).astype(rng.choice(["i8", "u1", "i4"]))
    cost = rng.integers(-1, 9, (n,) * per_row + (n_classes, n_classes)).astype(float)
    weights = np.append(rng.choice([0, 0.5, 2], n - 1), 1) if weighted else None
    paid = np.broadcast_to(cost, (n, n_classes, n_classes))[np.arange(n), y, taken]
    fees = 1 - np.eye(n_classes)  # so that a per-row cost has a fixed part too
    options = {"classes": range(n_classes), "sample_weight": weights}
    found = minrisk.risk(layout(y), layout(taken), minrisk.Cost(cost) + fees, **options)
    assert_allclose(found, np.average(paid + (y != taken), weights=weights), rtol=1e-12)


@given(rngs, st.integers(1, 300), st.sampled_from([1e-3, 0.1, 10]))
def test_sums_of_kernels(loops, rng, n, bandwidth):
    centres, points = np.sort(rng.standard_cauchy(n)), np.sort(5 * rng.normal(size=50))
    weights, found = rng.random(n) + 0.01, np.empty(50)
    loops.sum_kernels(centres, weights, points, bandwidth, found)
    terms = np.log(weights) - ((points[:, None] - centres) / bandwidth) ** 2 / 2
    assert_allclose(found, np.logaddexp.reduce(terms, axis=1), rtol=1e-10, atol=1e-10)


def test_every_counting_kernel_has_a_test_that_would_catch_a_fault(loops, monkeypatch):
    def run_tests():
        rng, plain = np.random.default_rng(0), ("f8", np.asarray)
        test_count.hypothesis.inner_test(rng, 50, 2, 2, *plain)
        test_risk_of_labels.hypothesis.inner_test(rng, 5000, 2, True, True, np.asarray)
        for test in (test_class_weights_ranges_and_moments, test_scatter, test_class_sums):
            for d in (3, statistics.BLAS_COLUMNS):
                test.hypothesis.inner_test(loops, rng, 50, d, 2, *plain)

    run_tests()
    kernels = {n: f for n, f in vars(loops).items() if inspect.isbuiltin(f) and n[0] != "_"}
    assert "add_counts" in kernels
    for name in kernels.keys() - {
        "add_joint_counts",  # in test_small_integers.py
        "are_plain_cells",  # in test_cached_calls.py
        "category_ranges",
        "count_small",  # in test_small_integers.py
        "faster_builds",
        "decide_plain",
        "decide_small",
        "first_doubtful_cost",
        "newton_steps",
        "posterior_along",
        "posterior_small",
        "suits_posterior_along",
        "sum_kernels",
    }:

        def skip_rows(*arguments, kernel=kernels[name]):
            start = next(i for i, argument in enumerate(arguments) if type(argument) is int)
            return kernel(*arguments[:start], arguments[start] + 40, *arguments[start + 1 :])

        with monkeypatch.context() as patch, pytest.raises(AssertionError):
            patch.setattr(loops, name, skip_rows)
            run_tests()


@pytest.mark.parametrize("near_zero", [[5e-324], [0, 5e-324], [-5e-324, 0]])
def test_an_edge_next_to_zero_among_many_round_ones(loops, near_zero):
    edges = np.sort(np.r_[np.arange(1, 101) * 1024, np.arange(1, 101) * -1024, near_zero])
    values = np.tile([0, 5e-324, -5e-324, 1, -0.0, -1], 1000)
    expected = np.bincount(np.searchsorted(edges, values, "right"), minlength=len(edges) + 1)
    counts = minrisk.count(values[:, None], np.zeros(len(values), int), edges)
    assert counts[0, 0].tolist() == expected.tolist()
