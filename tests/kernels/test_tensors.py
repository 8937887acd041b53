"""Arrays of any shape, against the same rows as a matrix and against the reference."""

import tracemalloc

import numpy as np
import pytest
from awkward import layouts, rngs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import minrisk
from minrisk import Cost, conditional_risk, decide, posterior, reference

pytestmark = pytest.mark.usefixtures("loops")
SHAPES = [(), (1,), (7,), (3, 1), (2, 50), (61, 3), (2, 401), (2, 3, 5), (3, 1, 2, 97), (700, 30)]
dtypes = st.sampled_from(["f4", "f8", "f2"])


def broadcastable(rng, shape):
    """Whole numbers, in a shape that lacks some of the axes."""
    own = [rng.choice([1, size]) for size in shape][rng.integers(len(shape) + 1) :]
    return rng.integers(0, 4, own).astype(rng.choice(["f8", "f4", "i8"]))


@st.composite
def problems(draw):
    """An array with its options and `Cost`, then the same as a matrix and a cost for each row."""
    rng, shape, logits = draw(rngs), draw(st.sampled_from(SHAPES)), draw(st.booleans())
    multilabel = draw(st.booleans())
    n_classes = 2 if multilabel else draw(st.sampled_from([2, 3, 5, 19]))
    proba = rng.multinomial(8, np.full(n_classes, 1 / n_classes), shape) / 8
    with np.errstate(divide="ignore"):
        values = np.log(proba) if logits else proba
    if multilabel:
        values = values[..., 1] - values[..., 0] if logits else values[..., 1]
    values = np.asarray(values, draw(dtypes))
    rows = values.reshape(-1) if multilabel else values.reshape(-1, n_classes)
    options = {"logits": logits, "multilabel": multilabel}
    if not multilabel:
        options["axis"] = draw(st.integers(-values.ndim, values.ndim - 1))
        values = np.moveaxis(values, -1, options["axis"]).copy()
    cells = rng.integers(0, 4, (n_classes, draw(st.sampled_from([2, 3, n_classes])))).astype(float)
    by_row = np.tile(cells, (*shape, 1, 1))
    spec = {k: dict(enumerate(row)) for k, row in enumerate(cells)}
    for k, a in rng.integers(0, cells.shape, (draw(st.integers(0, 2)), 2)):
        by_row[..., k, a] = spec[k][a] = broadcastable(rng, shape)
    values = draw(layouts)(values) if values.ndim else values
    return values, options, Cost(spec), shape, rows, by_row.reshape(-1, *cells.shape)


def reference_risks(rows, by_row, logits):
    rows = rows.astype(float)
    if logits:
        rows = expit(rows) if rows.ndim == 1 else softmax(rows, axis=1)
    return reference.conditional_risk(rows, by_row)


@settings(max_examples=150)
@given(problems(), st.sampled_from([1, 3]))
def test_decisions_and_their_risks(problem, n_threads):
    values, options, cost, shape, rows, by_row = problem
    with minrisk.num_threads(n_threads):
        risks, decisions = (
            conditional_risk(values, cost, **options),
            decide(values, cost, **options),
        )
    assert risks.flags.c_contiguous
    risks = np.moveaxis(risks, options.get("axis", -1), -1)
    assert decisions.shape == risks.shape[:-1] == shape
    expected = reference_risks(rows, by_row, options["logits"])
    assert_allclose(risks.reshape(expected.shape), expected, atol=1e-12)
    assert_array_equal(decisions, risks.argmin(axis=-1))
    if not options["logits"]:  # eighths add up exactly, so ties are exact too
        assert_array_equal(decisions.ravel(), expected.argmin(axis=1))


@settings(max_examples=150)
@given(problems(), rngs, layouts)
def test_mean_risks_pass_over_rows_of_weight_zero(problem, rng, layout):
    values, options, cost, shape, rows, by_row = problem
    risks = reference_risks(rows, by_row, options["logits"])
    weights = broadcastable(rng, shape)
    weights.flat[0] = 1
    spread = np.broadcast_to(weights, shape)
    taken = rng.integers(0, risks.shape[1], shape)
    least, chosen = risks.min(axis=1), risks[np.arange(len(risks)), taken.ravel()]
    expected = np.average([least, chosen, chosen - least], axis=1, weights=spread.ravel())
    is_absent = (
        spread == 0 if options["multilabel"] else np.expand_dims(spread == 0, options["axis"])
    )
    values = np.where(is_absent, values.dtype.type(rng.choice([np.nan, -np.inf, 0, 7])), values)
    taken = np.where(spread == 0, -100, taken).astype(rng.choice(["i8", "i1", "f8"]))
    if shape:
        values, taken = layout(values), layout(taken)
    found = [
        minrisk.bayes_risk(values, cost, sample_weight=weights, **options),
        minrisk.expected_risk(values, taken, cost, sample_weight=weights, **options),
        minrisk.excess_risk(values, taken, cost, sample_weight=weights, **options),
    ]
    assert_allclose(found, expected, atol=1e-11)


@given(rngs, st.sampled_from(SHAPES), st.sampled_from([2, 5, 203]), dtypes, layouts, st.booleans())
def test_posteriors_have_the_bits_of_a_matrix(rng, shape, n_classes, dtype, layout, log):
    shape = shape[-1:] if n_classes > 5 else shape
    scores = rng.normal(size=(*shape, n_classes)).astype(dtype)
    axis, priors = rng.integers(scores.ndim), rng.dirichlet(np.ones(n_classes))
    rows = scores.reshape(-1, n_classes).astype(float)
    result = posterior(layout(np.moveaxis(scores, -1, axis).copy()), priors, log=log, axis=axis)
    found = np.moveaxis(result, axis, -1).reshape(rows.shape)
    assert_array_equal(found, posterior(rows, priors, log=log))
    assert_allclose(found, reference.posterior(rows, priors, log=log), atol=1e-12)


def test_every_float16_is_read_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    halves = halves[np.isfinite(halves) | (halves == np.inf)].reshape(-1, 1)
    cost = Cost({0: {"pay": 0, "free": 0}, 1: {"pay": halves, "free": 0}})
    risks = conditional_risk(np.ones(halves.shape), cost, multilabel=True)
    assert_array_equal(risks[..., 0], halves.astype(float))


@pytest.mark.parametrize("dtype", ["f2", "f4"])
def test_nothing_is_copied_whole(dtype):
    scores = np.random.default_rng(0).normal(size=(2, 19, 128, 129)).astype(dtype)[..., 1:]
    out, risks = np.empty((2, 128, 128), np.uint8), np.empty((2, 2, 128, 128))
    cells = np.empty(scores.shape, np.int8)
    cost = Cost(np.arange(38.0).reshape(19, 2) % 3)
    by_column = Cost.binary(false_positive=1, false_negative=np.arange(128.0))
    calls = [
        lambda: decide(scores, cost, axis=1, logits=True, indices=True, out=out),
        lambda: conditional_risk(scores, cost, axis=1, logits=True, out=risks),
        lambda: minrisk.excess_risk(scores, out, cost, axis=1, logits=True, sample_weight=[[1]]),
        lambda: decide(scores, by_column, multilabel=True, logits=True, indices=True, out=cells),
    ]
    for call in calls:
        call()
        tracemalloc.start()
        call()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 150_000
