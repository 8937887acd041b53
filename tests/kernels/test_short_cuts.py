"""Each short cut, against the general loop and against the reference."""

import numpy as np
import pytest
from awkward import FLOATS, layouts, rngs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import Cost, conditional_risk, decide, reference

pytestmark = pytest.mark.usefixtures("loops")
row_counts = st.sampled_from([1, 5, 24, 47, 48, 49, 250, 5001, 60_000])


@st.composite
def problems(draw):
    """Probabilities, a `Cost` and the same as an array. Tenths make many near-ties."""
    rng, n, layout = draw(rngs), draw(row_counts), draw(layouts)
    n_classes, n_actions = (
        draw(st.sampled_from([2, 2, 3, 4, 9])),
        draw(st.sampled_from([1, 2, 2, 3, 17])),
    )
    n = min(n, 5001) if n_classes * n_actions > 12 else n
    proba = rng.multinomial(10, np.full(n_classes, 1 / n_classes), n) / 10
    proba = proba[:, 1] if n_classes == 2 and draw(st.booleans()) else proba
    cells = rng.integers(-1, 4, (n_classes, n_actions)).astype(float)
    array, spec = (
        np.tile(cells, (n, 1, 1)),
        {k: dict(enumerate(row)) for k, row in enumerate(cells)},
    )
    for k, a in rng.integers(0, [n_classes, n_actions], (draw(st.sampled_from([0, 0, 1, 3])), 2)):
        vector = rng.integers(0, 4, n).astype(rng.choice(["f8", "f8", "f4"]))
        vector[rng.random(n) < (0.001 if a else 0)] = np.inf
        array[:, k, a], spec[k][a] = vector, layout(vector)
    return layout(proba.astype(draw(st.sampled_from(FLOATS)))), Cost(spec), array


@settings(max_examples=150)
@given(problems(), st.sampled_from([1, 3]))
def test_decisions_are_those_of_the_general_loop(problem, n_threads):
    proba, cost, array = problem
    risks = conditional_risk(proba, cost)  # which no short cut serves
    assert_allclose(risks, reference.conditional_risk(proba, array), atol=1e-12)
    with minrisk.num_threads(n_threads):
        for _ in range(2):  # the second call can follow the first
            assert_array_equal(decide(proba, cost, indices=True), risks.argmin(axis=1))
        assert_array_equal(decide(proba, array), conditional_risk(proba, array).argmin(axis=1))
        fixed = np.nan_to_num(array[0], posinf=2)
        for plain in (fixed, np.asfortranarray(fixed, int)):
            assert_array_equal(decide(proba, plain), conditional_risk(proba, plain).argmin(axis=1))
        assert_array_equal(decide(proba), reference.decide(proba))


@settings(max_examples=100)
@given(problems(), rngs, st.booleans(), layouts)
def test_mean_risks(problem, rng, weighted, layout):
    proba, cost, array = problem
    risks, n = reference.conditional_risk(proba, array), len(proba)
    taken = rng.integers(0, risks.shape[1], n).astype(rng.choice(["i8", "u1"]))
    weights = np.append(rng.choice([0, 0.5, 3], n - 1), 1) if weighted else np.ones(n)
    options, kept = {"sample_weight": layout(weights) if weighted else None}, weights > 0
    least, chosen = risks.min(axis=1)[kept], risks[np.arange(n), taken][kept]

    def found():
        return [
            minrisk.bayes_risk(proba, cost, **options),
            minrisk.expected_risk(proba, layout(taken), cost, **options),
            minrisk.excess_risk(proba, layout(taken), cost, **options),
        ]

    expected = [np.average(v, weights=weights[kept]) for v in (least, chosen, chosen - least)]
    assert_allclose(found(), expected, rtol=1e-11, atol=1e-12)


def test_large_calls_have_the_same_bits_for_any_number_of_threads():
    rng = np.random.default_rng(0)
    p, amounts, y = *rng.random((2, 1_500_001)), rng.integers(0, 2, 1_500_001)
    cost = Cost.binary(false_positive=0.3, false_negative=amounts)

    def results(n_threads):
        with minrisk.num_threads(n_threads):
            assert_array_equal(decide(p, cost), p * amounts > (1 - p) * 0.3)
            return minrisk.excess_risk(p, y, cost), minrisk.risk(y, y[::-1], cost, sample_weight=p)

    assert results(1) == results(2) == results(7)


@given(problems(), rngs, st.sampled_from([np.nan, np.inf, -0.01, 1.5]))
def test_a_bad_probability_is_named_by_every_path(problem, rng, bad):
    proba, cost, array = problem
    decide(proba, cost)
    proba, row = np.array(proba), rng.integers(len(proba))
    proba.reshape(len(proba), -1)[row, -1] = bad
    fixed = np.nan_to_num(array[0], posinf=2)
    for call in (decide, minrisk.bayes_risk):
        for given_cost in (cost, fixed, None):
            with pytest.raises(ValueError, match=rf"row {row}\b"):
                call(proba, given_cost)


@given(problems(), rngs, st.sampled_from([np.nan, -np.inf, 1e301]))
def test_a_bad_cost_is_named_by_every_path(problem, rng, bad):
    proba, _, array = problem
    row, k, a = rng.integers(0, array.shape)
    array[row, k, a] = bad
    for call in (decide, conditional_risk, minrisk.bayes_risk, lambda _, cost: Cost(cost)):
        with pytest.raises(ValueError, match=f"at row {row}, class {k}, action {a}:"):
            call(proba, array)
    with pytest.raises(ValueError, match=f"at class {k}, action {a}:"):
        decide(proba, array[row])


@pytest.mark.parametrize("n", [3, 5000])
def test_an_unknown_action_is_refused_unless_its_row_is_absent(n):
    p, taken = np.full(n, 0.25), np.append(2**52, np.zeros(n - 1, np.int64))
    with pytest.raises(ValueError, match="not one of the actions"):
        minrisk.expected_risk(p, taken)
    assert minrisk.expected_risk(p, taken, sample_weight=taken == 0) == pytest.approx(0.25)


@pytest.mark.parametrize("n", [3, 500])
@pytest.mark.parametrize("dtype", ["?", "i2", "i4", "f8", "U1", "U3", "U5", "U9", "U20", "S7", "O"])
def test_labels_of_every_size(dtype, n):
    classes, p = (
        np.array([0, 123456789012345678 if dtype[0] in "US" else 1]).astype(dtype),
        np.arange(n) % 3 / 2,
    )
    for _ in range(2):
        found = decide(p, classes=classes, positive=classes[1])
        assert_array_equal(found, classes[(p > 0.5) * 1], strict=True)


def test_a_small_call_follows_only_a_call_with_the_same_meaning():
    cost, p = Cost([[0, 1], [5, 0]]), np.array([0.5, 0.9])
    calls = [
        ({}, [1, 1]),
        ({"positive": 0}, [1, 0]),
        ({"classes": [False, True]}, [True, True]),
        ({"classes": [0, 1]}, [1, 1]),
        ({"classes": [1, 0]}, [0, 1]),
        ({"classes": [1, 0], "indices": True}, np.intp([1, 0])),
        ({"classes": [1, 0], "positive": 0}, [0, 0]),
        ({"classes": ["a", "b"], "positive": "b"}, ["b", "b"]),
    ]
    for options, expected in calls:
        for _ in range(2):
            assert_array_equal(decide(p, cost, **options), np.array(expected), strict=True)
    for _ in range(2):
        with pytest.raises(ValueError, match="positive="):
            decide(p, cost, classes=["a", "b"])
    classes = [3, 4]
    decide(p, cost, classes=classes, positive=3)
    classes[1] = 9
    assert decide(p, cost, classes=classes, positive=3).tolist() == [9, 3]


@given(problems(), rngs)
def test_shifted_priors(problem, rng):
    proba = problem[0]
    matrix = reference._two_dimensional(proba)
    old, new = rng.dirichlet(np.ones(matrix.shape[1]), 2)
    expected = matrix * new / old / (matrix @ (new / old))[:, None]
    assert_allclose(
        minrisk.shift_priors(proba, old, new), expected[:, 1] if proba.ndim == 1 else expected
    )


@pytest.mark.parametrize("scale", [1e-13, 1, 700])
def test_two_posteriors_have_the_bits_of_the_general_loop(loops, scale):
    scores = np.random.default_rng(0).normal(scale=scale, size=(301, 3))
    scores[::7, 0] = scores[1::7, 1] = -np.inf
    scores[:, 2] = -np.inf  # an impossible third class changes only the loop that is taken
    of_two, of_three = (
        minrisk.posterior(scores[:, :n], out=np.empty((len(scores), n))) for n in (2, 3)
    )
    assert_array_equal(of_two, of_three[:, :2])
