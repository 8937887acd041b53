"""The short cuts for many classes, against the general loop and against the reference."""

from functools import partial

import numpy as np
import pytest
from awkward import HAS_SHORT_CUTS, layouts, rngs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax

import minrisk
from minrisk import Cost, conditional_risk, decide, posterior, reference
from minrisk._kernels import prediction

pytestmark = pytest.mark.usefixtures("loops")
class_counts = st.sampled_from([9, 15, 16, 17, 19, 33, 64, 100, 259, 1030, 2050])
dtypes = st.sampled_from(["f4", "f4", "f8", "f8", "f2"])
usual_layouts = st.sampled_from([np.ascontiguousarray, np.asfortranarray]) | layouts
COST_KINDS = ["0-1", "reject", "reject by class", "whole", "gains", "near", "huge", "tiny"]


def outcome(call):
    """The result of a call as a list, or the words of its error."""
    try:
        return call().tolist()
    except ValueError as error:
        return str(error)


def by_tiles(call):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(prediction, "screen", lambda *_: None)
        patch.setattr(prediction, "normalise_long_rows", lambda *_: False)
        return outcome(call)


def draw_cost(rng, kind, n_classes, action_counts=(1, 2, 5, 12, 19, 33, 70)):
    """A `Cost` and its matrix. Many have actions that float32 cannot tell apart."""
    if kind == "0-1":
        return None, None
    if kind.startswith("reject"):
        prices = rng.choice([0.25, 0.5, 0.75, 0.9], n_classes if "class" in kind else 1)
        prices = np.resize(prices, n_classes)
        cost = Cost.zero_one().with_action(n_classes, dict(enumerate(prices.tolist())))
        return cost, np.column_stack([1 - np.eye(n_classes), prices])
    shape = n_classes, rng.choice(action_counts)
    matrix = rng.integers(0, 3, shape).astype(float)
    if kind == "gains":
        matrix = rng.normal(size=(n_classes, 1)) * 1e4 + matrix
    elif kind == "near":
        matrix = rng.random((n_classes, 1)) + matrix * rng.choice([1e-15, 1e-8, 1e-6])
    elif kind != "whole":
        matrix *= rng.choice([1e24, 1e60] if kind == "huge" else [1e-36, 1e-44, 1e-200])
    return Cost(matrix), matrix


def draw_rows(rng, n_rows, n_classes, logits):
    """Rows with exact ties, near ties, masked classes and nothing special."""
    counts = rng.multinomial(8, rng.dirichlet(np.full(n_classes, 0.1)), n_rows)
    noise = rng.normal(size=counts.shape) * rng.choice([0, 1e-16, 1e-13, 1e-7, 1], (n_rows, 1))
    if logits:
        scores = (counts + noise) * rng.choice([1e-14, 1, 1, 30]) + rng.choice([0, 0, -8, 3000])
        return np.where((counts == 0) & (rng.random((n_rows, 1)) < 0.3), -np.inf, scores)
    odds = counts * np.exp(noise) + rng.choice([0, 1e-42, 0.01], (n_rows, 1))
    return odds / odds.sum(axis=1, keepdims=True)


@st.composite
def problems(draw):
    rng, n_classes, logits = draw(rngs), draw(class_counts), draw(st.booleans())
    n_rows = min(draw(st.sampled_from([1, 3, 16, 27, 49, 200, 500])), 60_000 // n_classes)
    rows = draw_rows(rng, n_rows, n_classes, logits).astype(draw(dtypes))
    return rows, logits, *draw_cost(rng, draw(st.sampled_from(COST_KINDS)), n_classes)


@settings(max_examples=250)
@given(problems(), usual_layouts)
def test_decisions_are_those_of_the_general_loop(problem, layout):
    rows, logits, cost, matrix = problem
    rows = layout(rows)
    expected = by_tiles(lambda: decide(rows, cost, logits=logits, indices=True, axis=1))
    for _ in range(2):  # the second call can follow the first
        assert decide(rows, cost, logits=logits, indices=True).tolist() == expected
    proba = softmax(rows.astype(float), axis=1) if logits else rows.astype(float)
    risks = -proba if cost is None else proba @ matrix
    slack = 1e-11 * (1 if cost is None else abs(matrix).max())
    assert (risks[np.arange(len(rows)), expected] <= risks.min(axis=1) + slack).all()


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
@settings(max_examples=150)
@given(problems(), usual_layouts, rngs)
def test_errors_are_those_of_the_general_loop(problem, layout, rng):
    rows, logits, cost, _ = problem
    row, column = rng.integers(len(rows)), rng.choice([0, -1, rng.integers(rows.shape[1])])
    fault = rng.choice(["cell", "cell", "sum", "row"])
    if fault == "cell":
        rows[row, column] = rng.choice([np.nan, np.inf, -np.inf, -1e-3, -1e-60, -0.0, 2])
    elif fault == "sum":
        rows[row] *= 1 + rng.choice([-1, 1]) * rng.choice([1.0009e-3, 1.0011e-3, 0.1])
    else:
        rows[row] = rng.choice([0, -np.inf])
    rows = layout(rows)

    def call():
        return decide(rows, cost, logits=logits, axis=1)

    assert outcome(call) == by_tiles(call)


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
@settings(max_examples=300)
@given(rngs, st.sampled_from(["0-1", "0-1", "0-1", *COST_KINDS[3:]]), usual_layouts)
def test_a_repeated_call_with_few_rows_or_actions(rng, kind, layout):
    n_classes = rng.choice([2, 3, 8, 11, 16, 31, 32, 47, 100, 530, 1024, 1025, 1100])
    n_rows = rng.choice([1, 2, 4, 5, 6, 7, 8, 9, 15, 16, 17, 50, 193, 256, 257])
    rows = draw_rows(rng, n_rows, n_classes, False).astype(rng.choice(["f4", "f8"]))
    cost, _ = draw_cost(rng, kind, n_classes, range(1, 9))
    decide(rows, cost or Cost.zero_one())
    for bad in (None, rng.choice([np.nan, np.inf, -1e-4, -1e-60, -0.0, 2])):
        if bad is not None:
            rows[rng.integers(n_rows), rng.choice([0, -1, rng.integers(n_classes)])] = bad
        proba = layout(rows)
        out = np.empty(n_rows, int)  # which keeps the call from the other short cuts
        expected = by_tiles(partial(decide, proba, cost, indices=True, out=out))
        assert outcome(partial(decide, proba, cost)) == expected
        if cost is None:
            assert outcome(partial(decide, proba, Cost.zero_one())) == expected


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("n_actions", range(1, 9))
def test_a_few_actions_read_only_their_own_rows(loops, order, n_actions):
    rng = np.random.default_rng(n_actions)
    whole, matrix = np.full((40, 600), -np.nan, order=order), rng.random((600, n_actions))
    whole[3:24] = softmax(3 * rng.normal(size=(21, 600)), axis=1)
    cost, expected = Cost(matrix), (whole[3:24] @ matrix).argmin(axis=1)
    assert_array_equal(decide(whole[3:24], cost), expected)
    found = loops.decide_small(whole[3:24], cost, None, None, False)
    assert_array_equal(found, expected if HAS_SHORT_CUTS else None)


@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize(
    ("shape", "n_actions"),
    [((3, 19, 7001), 19), ((2500, 1001, 1), 0), ((700, 300, 1), 70), ((2000, 500, 1), 3)],
)
def test_the_short_cut_serves_usual_rows_on_any_number_of_threads(shape, n_actions, logits):
    rng = np.random.default_rng(0)
    scores = 3 * rng.standard_normal(shape, np.float32)
    rows = scores if logits else softmax(scores, axis=1)
    cost = Cost(rng.random((shape[1], n_actions))) if n_actions else None
    expected = conditional_risk(rows, cost, axis=1, logits=logits).argmin(axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(prediction, "run_pipeline")
        for n_threads in (1, 3):
            with minrisk.num_threads(n_threads):
                assert_array_equal(decide(rows, cost, axis=1, logits=logits), expected)


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_probability_below_zero_by_less_than_any_float_is_zero(order):
    rng = np.random.default_rng(0)
    rows, cost = np.eye(40)[rng.integers(40, size=100)], Cost(rng.random((40, 30)))
    spoiled = np.array(np.where(rows == 0, -1e-60, rows), order=order)
    assert_array_equal(decide(spoiled, cost), conditional_risk(rows, cost).argmin(axis=1))


@pytest.mark.parametrize("gap", [5e-14, 3e-13, 1e-12, 1e-10])
def test_logits_that_tie_only_as_risks(gap):
    """Among many even classes, a lead in the logits is lost in the sum of the others."""
    scores, cost = np.zeros((1, 50_000)), Cost.zero_one().with_action(-1, 2)
    scores[0, [5, 40_000]] = 1, 1 + gap
    expected = conditional_risk(scores, cost, logits=True).argmin(axis=1)
    assert_array_equal(decide(scores, cost, logits=True), expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_one_long_row_with_a_reject_action(dtype):
    cost = Cost.zero_one().with_action("reject", 0.5)
    for place in (0, 1023, 1024, 49_999):
        for top, expected in [(0.75, place), (0.5, place), (0.25, "reject")]:
            row = np.zeros((1, 50_000), dtype)
            row[0, 2000:34_768], row[0, place] = (1 - top) / 2**15, top
            assert decide(row, cost).tolist() == [expected]


@settings(max_examples=80)
@given(rngs, class_counts | st.integers(2, 8), dtypes, usual_layouts, st.booleans())
def test_posteriors_along_rows_have_the_bits_of_tiles(rng, n_classes, dtype, layout, has_priors):
    scores = draw_rows(rng, rng.choice([1, 5, 50]), n_classes, True).astype(dtype)
    priors = rng.dirichlet(np.ones(n_classes)) if has_priors else None
    assert_allclose(posterior(scores, priors), reference.posterior(scores, priors), atol=1e-11)
    if rng.random() < 0.3:
        scores[-1, rng.choice([0, -1, slice(None)])] = rng.choice([np.nan, np.inf, -np.inf])
    scores = layout(scores)
    expected = by_tiles(lambda: posterior(scores, priors, out=np.empty(scores.shape)))
    assert outcome(lambda: posterior(scores, priors)) == expected
    expected = by_tiles(lambda: posterior(scores, priors, log=True))
    assert outcome(lambda: posterior(scores, priors, log=True)) == expected
