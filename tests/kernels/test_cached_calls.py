"""Costs that are written anew for each call, and small calls of a policy: the kernels alone must
answer them as the general path does."""

import numpy as np
import pytest
from awkward import FLOATS, HAS_SHORT_CUTS, layouts, rngs
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import Cost, Policy, col, conditional_risk, decide, reference

pytestmark = pytest.mark.usefixtures("loops")
row_counts = st.sampled_from([1, 5, 47, 48, 49, 100, 5001, 60_000])
BINARY_CELLS = ["true_negative", "false_positive", "false_negative", "true_positive"]


def tenths(rng, n, n_classes):
    """Probabilities that make many ties, and many that only rounding breaks."""
    return rng.multinomial(10, np.full(n_classes, 1 / n_classes), n) / 10


def random_cell(rng, n):
    if rng.random() < 0.3:
        return rng.integers(-1, 10, n).astype(rng.choice(["f8", "f8", "f4", "i8"]))
    return [0, 0, 1, 3, 0.7, np.float64(-2)][rng.integers(6)]


def as_array(cells, n):
    """(rows, classes, actions) from lists of cells."""
    return np.array([[np.broadcast_to(c, n) for c in row] for row in cells], "f8").transpose(
        2, 0, 1
    )


def check_both_paths(loops, proba, make_cost, array, actions, **options):
    """`array` is the same cost for the reference, in the order of the classes and `actions`."""
    risks = conditional_risk(proba, make_cost(), **options)  # which no short cut serves
    assert_allclose(risks, reference.conditional_risk(proba, array), atol=1e-12)
    expected = [actions[a] for a in risks.argmin(axis=1)]
    assert decide(proba, make_cost(), **options).tolist() == expected
    arguments = options.get("classes"), options.get("positive"), False
    found = loops.decide_small(proba, make_cost(), *arguments)
    if not HAS_SHORT_CUTS:
        assert found is None
    elif proba.flags.aligned and proba.dtype.isnative:
        assert found.tolist() == expected


@settings(max_examples=100)
@given(rngs, row_counts, st.sampled_from(FLOATS), layouts, st.sampled_from([1, 3]))
def test_binary_costs(loops, rng, n, dtype, layout, n_threads):
    proba = tenths(rng, n, 2).astype(dtype)
    proba = layout(proba[:, 1] if rng.random() < 0.7 else proba)
    actions = [None, ["no", "yes"], [7, 5]][rng.integers(3)]
    has_review = rng.random() < 0.3
    for _ in range(2):  # the same template, with other cells
        cells, review = [random_cell(rng, n) for _ in range(4)], random_cell(rng, n)

        def make_cost(cells=cells, review=review):
            cost = Cost.binary(**dict(zip(BINARY_CELLS, cells, strict=True)), actions=actions)
            return cost.with_action("review", review) if has_review else cost

        extra = [review] if has_review else []
        array = as_array([cells[:2] + extra, cells[2:] + extra], n)
        with minrisk.num_threads(n_threads):
            check_both_paths(loops, proba, make_cost, array, [*(actions or [0, 1]), "review"])


@settings(max_examples=100)
@given(rngs, row_counts, st.sampled_from([2, 3, 4]), st.sampled_from([1, 2, 3, 5]), st.booleans())
def test_dicts_in_any_order(loops, rng, n, n_classes, n_actions, is_built):
    classes, actions = list("abcd")[:n_classes], list("vwxyz")[:n_actions]
    proba = tenths(rng, n, n_classes)
    order = rng.permutation(n_classes)
    for _ in range(2):
        cells = [[random_cell(rng, n) for _ in actions] for _ in classes]
        spec = {classes[k]: dict(zip(actions, cells[k], strict=True)) for k in order}
        last = classes[order[-1]]
        spec[last] = dict(reversed(spec[last].items()))

        def make_cost(spec=spec):
            return Cost(spec) if is_built else spec

        check_both_paths(loops, proba, make_cost, as_array(cells, n), actions, classes=classes)


def test_the_positive_class_and_the_types_of_labels_are_part_of_the_template():
    p, amount = np.array([0.05, 0.9]), np.array([10.0, 10.0])
    calls = [
        ({}, {}, [0, 1]),
        ({}, {"positive": True}, [False, True]),
        ({}, {"positive": 1}, [0, 1]),
        ({"positive": 0}, {"classes": [0, 1]}, [1, 0]),
        ({"actions": [2, 3]}, {}, [2, 3]),
        ({"actions": [2.0, 3.0]}, {}, [2.0, 3.0]),
        ({"actions": [3, 2]}, {}, [3, 2]),
        ({}, {"positive": 0}, [1, 1]),
        ({}, {"classes": [-1, 1]}, [-1, 1]),
        ({}, {"classes": np.array([0, 1], "i1")}, np.int8([0, 1])),
        ({"actions": ["b", "a"]}, {"indices": True}, np.intp([0, 1])),
        ({"actions": ["b", "a"]}, {}, ["b", "a"]),
    ]
    for _ in range(2):
        for own, options, expected in calls:
            cost = Cost.binary(false_positive=1, false_negative=amount, **own)
            assert_array_equal(decide(p, cost, **options), np.array(expected), strict=True)


def test_a_binary_cost_is_read_late_only_if_its_cells_are_plain(loops):
    amount = np.arange(2)
    assert loops.are_plain_cells([-1, amount, 0.5, 2**53 - 1])
    arrays = [np.array(1.0), np.ones((3, 1)), np.array(["1"]), np.ma.array([1.0])]
    for other in [np.nan, -np.inf, 1e301, 2**53, 10**400, True, "1", [1], col(0), *arrays]:
        assert not loops.are_plain_cells([amount, other])
    with pytest.raises(ValueError, match="false_positive"):
        Cost.binary(false_positive=np.nan, false_negative=amount)
    cost = Cost.binary(false_positive=1, false_negative=2, true_positive=3, positive="b")
    assert cost.to_dict(["a", "b"]) == {"a": {"a": 0, "b": 1}, "b": {"a": 2, "b": 3}}


def test_a_dict_that_only_resembles_a_cached_one_is_refused():
    p, good = np.array([0.1, 0.9]), {"a": {"x": 1, "y": 0}, "b": {"x": 0, "y": 1}}
    for _ in range(2):
        assert decide(p, good, positive="a").tolist() == ["x", "y"]
    for row, message in [
        ({"x": 0}, "no cell"),
        ({"x": 0, "z": 1}, "no cell"),
        ({"x": 0, "y": 1, "z": 1}, "no cell"),
        ({"x": 0, "y": np.nan}, "never NaN"),
        ({"x": 0, "y": 1e301}, "1e300"),
        ({"x": 0, "y": np.ones(3)}, "length 3"),
        ({"x": 0, "y": np.ones((2, 1))}, "one number a row"),
        ({"x": 0, "y": np.ma.array([1.0, 1], mask=[0, 1])}, "row 1"),
        ({"x": 0, "y": col(0)}, "bind"),
    ]:
        with pytest.raises(ValueError, match=message):
            decide(p, {**good, "b": row}, positive="a")
    with pytest.raises(ValueError, match="positive="):
        decide(p, good)


def test_zero_one_cost_written_out_takes_the_most_probable_class():
    proba = np.array([[0.4, np.nextafter(0.4, 1), 0.2]])
    assert proba[0, 0] + proba[0, 2] == proba[0, 1] + proba[0, 2]  # so a product would tie
    spec = {k: {a: int(k != a) for a in range(3)} for k in range(3)}
    for cost in (spec, spec, 1 - np.eye(3)):
        assert decide(proba, cost).tolist() == [1]


@given(rngs, row_counts, st.sampled_from([np.nan, -np.inf, 1e301, -1e301]), st.sampled_from([1, 3]))
def test_a_bad_amount_is_named_wherever_the_cost_is_used(rng, n, bad, n_threads):
    p, amount, row = rng.random(n), rng.random(n), rng.integers(n)
    name = rng.choice(BINARY_CELLS)

    def binary():
        return Cost.binary(**{"false_positive": 1, "false_negative": 1, name: amount})

    def spec():
        return {0: {"wait": 0, "act": 1}, 1: {"wait": amount, "act": 0}}

    decide(p, binary())
    decide(p, spec())
    decide(p, binary().with_action("ask", amount))
    p[row], amount[row] = rng.integers(2), bad  # a probability of 0 must not hide it
    uses = [
        lambda cost: decide(p, cost),
        lambda cost: minrisk.bayes_risk(p, cost),
        lambda cost: minrisk.risk(p > 0.5, p > 0.5, cost),
        lambda cost: (2 * cost).to_dict([0, 1]),
        lambda cost: decide(p, cost.with_action("review", 1)),
        Cost.__getstate__,
    ]
    with minrisk.num_threads(n_threads):
        for use in uses:
            with pytest.raises(ValueError, match=f"^{name} has .* at row {row}:"):
                use(binary())
        with pytest.raises(ValueError, match=rf"cost\[1\]\['wait'\] has .* at row {row}:"):
            decide(p, spec())
        with pytest.raises(ValueError, match=f"^price has .* at row {row}:"):
            decide(p, Cost.binary(false_positive=1, false_negative=1).with_action("ask", amount))


@given(rngs, row_counts, st.sampled_from([np.nan, np.inf, -np.inf, -0.01, 1.5]), st.booleans())
def test_a_bad_probability_is_named_beside_amounts(rng, n, bad, is_single):
    proba, amount, row = tenths(rng, n, 2), rng.random(n), rng.integers(n)
    proba = proba[:, 1].copy() if is_single else proba
    decide(proba, Cost.binary(false_positive=amount, false_negative=amount))
    proba.reshape(n, -1)[row, rng.integers(proba.ndim)] = bad
    with pytest.raises(ValueError, match=rf"row {row}\b"):
        decide(proba, Cost.binary(false_positive=amount, false_negative=amount))


def test_an_infinite_amount_forbids_the_action_only_where_its_class_is_possible():
    p, amount = np.tile([0, 1e-9, 0.5], 40), np.tile([np.inf, np.inf, 0.1], 40)
    for amounts, expected in [(np.ones(120), [0, 0, 0]), (amount, [0, 1, 0])]:
        found = decide(p, Cost.binary(false_positive=1, false_negative=amounts))
        assert_array_equal(found, np.tile(expected, 40))


def test_many_rows_on_any_number_of_threads(loops):
    rng = np.random.default_rng(0)
    p, amount = rng.random((2, 1_000_003))
    expected = p * amount > (1 - p) * 0.3
    for n_threads in (1, 1, 2, 7):
        with minrisk.num_threads(n_threads):
            cost = Cost.binary(false_positive=0.3, false_negative=amount)
            assert_array_equal(decide(p, cost), expected)
    found = loops.decide_small(p, cost, None, None, False)
    assert_array_equal(found, expected if HAS_SHORT_CUTS else None)


def test_a_cost_of_many_classes_with_one_more_action():
    proba = np.full((2, 3000), 0.1 / 2999)
    proba[0, 17], proba[1] = 0.9, 1 / 3000
    for name, price, expected in [
        ("ask", 0.2, [17, "ask"]),
        (-1, 0.2, [17, -1]),
        (-1, 0, [-1, -1]),
    ]:
        for _ in range(2):
            found = decide(proba, Cost.zero_one().with_action(name, price))
            assert found.tolist() == expected
            assert found.dtype == (object if name == "ask" else int)
    with pytest.raises(ValueError, match="already has"):
        decide(proba, Cost.zero_one().with_action(5, 0.2))


@settings(max_examples=100)
@given(rngs, st.sampled_from([1, 5, 48, 100]), st.sampled_from(FLOATS), layouts)
def test_a_policy_on_a_small_array(rng, n, dtype, layout):
    n_classes, n_actions = rng.integers(2, 4), rng.integers(1, 5)
    X = np.column_stack([tenths(rng, n, n_classes), rng.integers(0, 9, (n, 2))]).astype(dtype)
    source = {k: k for k in range(n_classes)}
    if rng.random() < 0.5:
        source[rng.integers(n_classes).item()] = None
    amounts = [col(int(n_classes)), col(int(n_classes) + 1)]
    choices = [0, 1, 3, 0.7, *amounts, *amounts, 2 * amounts[0]]
    cost = {
        k: {f"a{a}": choices[rng.integers(len(choices))] for a in range(n_actions)} for k in source
    }
    policy = Policy(source, cost).fit(X)
    expected = policy.actions_[policy.predict_risk(X).argmin(axis=1)]
    assert_array_equal(policy.predict(layout(X)), expected, strict=True)
    row = rng.integers(n)
    X[row] = np.nan
    with pytest.raises(ValueError, match=rf"row {row}\b"):
        policy.predict(X)
