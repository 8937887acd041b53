import pickle

import numpy as np
import pandas as pd
import pytest
from awkward import rngs
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import Cost, conditional_risk, decide

inf, nan = np.inf, np.nan
TRIAGE = {"well": {"wait": 0, "test": 1, "treat": 4}, "ill": {"wait": 20, "test": 6, "treat": 4}}


def cells(cost, classes):
    """The matrix of a cost, read back as the risks under certainty."""
    return conditional_risk(np.eye(len(classes)), cost, classes=classes).tolist()


def test_an_infinite_cost_binds_only_where_its_class_is_possible():
    assert decide([[1, 0]], [[1, 0], [inf, 0]]).tolist() == [1]
    assert decide([[1, 0]], [[0, 1], [inf, 0]]).tolist() == [0]
    assert decide([[1, 1e-300]], [[0, 1], [inf, 0]]).tolist() == [1]


@pytest.mark.parametrize("function", [decide, conditional_risk, minrisk.bayes_risk])
def test_a_row_with_no_allowed_action(function):
    with pytest.raises(ValueError, match="no action in row 1"):
        function([[1, 0], [0.5, 0.5]], [[0, inf], [inf, 0]])


def test_zero_one_is_a_true_argmax_and_keeps_small_risks():
    almost_tied = [[0.1, np.nextafter(0.1, 1), *[0.08] * 10]]
    for cost in (None, Cost.zero_one(), 1 - np.eye(12)):
        assert decide(almost_tied, cost).tolist() == [1]
    assert conditional_risk([[1, 1e-30]]).tolist() == [[1e-30, 1]]


def test_decisions_keep_the_type_of_their_labels():
    proba = [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]
    assert decide(proba, Cost([[0, 1], [2, 0]], actions=[1, 2])).tolist() == [1, 2, 2]
    mixed = decide(proba, Cost.zero_one().with_action("review", 0.2))
    assert mixed.dtype == object
    assert [(type(a), a) for a in mixed] == [(int, 0), (str, "review"), (int, 1)]
    for classes in ([False, True], np.uint8([3, 9]), ["no", "yes"], [0.0, 1.0]):
        assert decide(proba, classes=classes).dtype == np.asarray(classes).dtype


def test_a_reused_cost_follows_the_labels_of_each_call():
    cost = Cost.binary(false_positive=1, false_negative=5)
    for classes in ([0, 1], [False, True], [1, 0], [-1, 1], [0, 1]):
        found = decide([[0.5, 0.5]], cost, classes=classes)
        assert found == 1 and found.dtype == np.asarray(classes).dtype


def test_a_tie_goes_to_the_first_action():
    flat = {"b": {"b": 1, "a": 1}, "a": {"b": 1, "a": 1}}
    assert decide([[0.5, 0.5]], flat, classes=["a", "b"]) == "a"  # the order of the classes
    assert decide([[0.5, 0.5]], {0: {"z": 1, "y": 1}, 1: {"y": 1, "z": 1}}) == "z"  # first mention


def test_an_unsorted_cost_asks_for_classes(clinic):
    cost, X = Cost([[0, 1], [5, 0]], classes=["healthy", "cancer"]), [[1000], [1400], [2000]]
    with pytest.raises(ValueError, match="classes="):
        decide(clinic.predict_proba(X), cost)
    found = decide(clinic.predict_proba(X), cost, classes=clinic.classes_)
    assert (
        found.tolist() == clinic.predict(X, cost=cost).tolist() == ["cancer", "cancer", "healthy"]
    )


@pytest.mark.parametrize("classes", [["healthy", "cancer"], ["cancer", "healthy"]])
def test_one_probability_is_that_of_the_positive_class(classes, five_to_one):
    assert decide([0.2, 0.16], five_to_one, classes=classes).tolist() == ["cancer", "healthy"]
    bands = minrisk.thresholds(five_to_one, classes=classes)
    assert bands == [("healthy", 0, 1 / 6), ("cancer", 1 / 6, 1)]
    with pytest.raises(ValueError, match="classes="):
        decide([0.2], five_to_one)


@pytest.mark.parametrize("row", [[nan, 1], [2.0, -1.3], [0.5, 0.4], [inf, 0], [1.002, 0]])
def test_decide_names_a_row_that_is_not_probabilities(row):
    with pytest.raises(ValueError, match="row 50"):
        decide([[0.5, 0.5005]] * 50 + [row])


@pytest.mark.parametrize("eta", [nan, -0.1, 1.1])
def test_decide_names_a_bad_single_probability(eta):
    with pytest.raises(ValueError, match="row 1"):
        decide([0.5, eta])


def test_every_way_of_writing_a_cost_agrees():
    expected, actions = [[20, 6, 4], [0, 1, 4]], ["wait", "test", "treat"]
    for cost in [
        TRIAGE,
        expected,
        Cost(expected[::-1], classes=["well", "ill"], actions=actions),
        Cost(TRIAGE, classes=["ill", "well"], actions=actions),
        Cost([[20], [0]], actions=["wait"])
        .with_action("test", {"well": 1, "ill": 6})
        .with_action("treat", 4),
        Cost([[1, 0, 0], [1, 0, 0]], actions=actions)
        + {"well": {"treat": 4, "test": 1, "wait": -1}, "ill": {"treat": 4, "test": 6, "wait": 19}},
        np.array([[20, 6, 0], [0, 0, 0]]) + Cost([[0, 0, 4], [0, 1, 4]]),
        pickle.loads(pickle.dumps(Cost(TRIAGE))),
    ]:
        assert cells(cost, ["ill", "well"]) == expected


def test_binary_cells():
    cost = Cost.binary(false_positive=1, false_negative=2, true_positive=3, true_negative=4)
    assert cells(cost, [0, 1]) == [[4, 1], [2, 3]]
    assert cells(cost, [1, -1]) == [[3, 2], [1, 4]]


def test_per_row_cells_follow_their_rows_and_labels():
    amounts = np.array([1, 10, 100])
    cost = Cost.binary(false_positive=2, false_negative=amounts, positive="bad")
    cost = cost.with_action("ask", {"bad": 1, "good": amounts / 10})
    risks = conditional_risk([[0.5, 0.5]] * 3, cost, classes=["bad", "good"])
    assert_allclose(risks, [[1, 0.5, 0.55], [1, 5, 1], [1, 50, 5.5]])
    with pytest.raises(ValueError, match="per-row cost has length 3, but there are 2 rows"):
        decide([[0.5, 0.5]] * 2, cost, classes=["bad", "good"])


def test_a_cost_keeps_its_own_matrix():
    matrix = np.array([[0.0, 1], [5, 0]])
    cost = Cost(matrix)
    matrix[:] = 9
    assert cells(cost, [0, 1]) == [[0, 1], [5, 0]]


def test_a_vector_spoiled_later_gives_no_decision():
    amounts = np.ones(2)
    cost = Cost.binary(false_positive=1, false_negative=amounts)
    amounts[1] = nan
    with pytest.raises(ValueError, match="row 1"):
        decide([0.5, 0.5], cost)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {a: {k: TRIAGE[k][a] for k in TRIAGE} for a in TRIAGE["ill"]}, "looks transposed"),
        (lambda: np.zeros((3, 2)), "looks transposed"),
        (lambda: {"ill": {"a": 1}, "wel": {"a": 1}}, "'wel', which is not one of the classes"),
        (lambda: {"ill": {"a": 1}}, "nothing for the class 'well'"),
        (lambda: {"ill": {"a": 1, "b": 2}, "well": {"a": 1}}, "no cell for class 'well'"),
        (lambda: [[0, nan], [1, 0]], "nan at class 0, action 1"),
        (lambda: [[0, 1], [-inf, 0]], "-inf at class 1, action 0"),
        (lambda: [0, 1], "cost must be"),
        (lambda: [[0, 1], [1]], "different lengths"),
        (lambda: Cost([[0, 1], [1, 0]], actions=["a", "a"]), "more than once"),
        (lambda: Cost([[0, 1], [1, 0]], actions=["a"]), "actions has 1 labels"),
        (lambda: Cost.binary(false_positive=1, false_negative=1), "positive="),
        (lambda: Cost.binary(false_positive=1, false_negative=1, positive="Ill"), "'Ill'"),
        (lambda: Cost.binary(false_positive=[1, nan], false_negative=1), "false_positive .* row 1"),
        (lambda: Cost(TRIAGE).with_action("wait", 1), "already has"),
        (lambda: Cost(TRIAGE) + Cost.zero_one(), "same actions"),
    ],
)
def test_a_bad_cost_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        decide([[0.5, 0.5]], make(), classes=["ill", "well"])


def test_indices_and_out():
    out, proba = np.empty(2, np.intp), [[0.9, 0.1], [0, 1]]
    assert decide(proba, TRIAGE, classes=["ill", "well"], indices=True, out=out) is out
    assert out.tolist() == [2, 0]
    with pytest.raises(ValueError, match="indices=True"):
        decide(proba, out=out)


@given(rngs)
def test_thresholds_agree_with_a_search_over_probabilities(rng):
    cost = rng.integers(-3, 9, (2, rng.integers(1, 6))).astype(float)
    cost[:, 1:][rng.random((2, cost.shape[1] - 1)) < 0.15] = inf
    bands = minrisk.thresholds(cost)
    assert [low for _, low, _ in bands] + [1] == [0] + [high for _, _, high in bands]
    eta = rng.random(200)
    from_bands = [next(a for a, low, high in bands if low < p < high) for p in eta]
    assert_array_equal(from_bands, minrisk.reference.decide(eta, cost))


def test_thresholds_of_an_action_allowed_only_at_certainty():
    assert minrisk.thresholds([[0, 1], [inf, 0]]) == [(0, 0, 0), (1, 0, 1)]


@pytest.mark.parametrize(
    ("cost", "message"), [(np.ones((3, 3)), "3 rows"), (np.ones((5, 2, 2)), "per-row")]
)
def test_thresholds_refuses(cost, message):
    with pytest.raises(ValueError, match=message):
        minrisk.thresholds(cost)


def test_a_frame_that_names_some_classes_must_name_all():
    proba = pd.DataFrame({"well": [0.9], "ill": [0.1]})
    assert decide(proba, classes=["ill", "well"]) == "well"
    assert decide(pd.DataFrame([[0.9, 0.1]]), classes=[1, 2]) == 1
    with pytest.raises(ValueError, match="'well', which is not one of the classes"):
        decide(proba, classes=["ill", "Well"])


def test_a_series_of_prices_is_by_class_only_if_it_names_classes(tmp_path):
    def ask(index):
        return Cost.zero_one().with_action("ask", pd.Series([0.1, 0.4], index))

    assert cells(ask(["well", "ill"]), ["ill", "well"]) == [[0, 1, 0.4], [1, 0, 0.1]]
    assert cells(ask(["row a", "row b"]), ["ill", "well"]) == [[0, 1, 0.1], [1, 0, 0.4]]
    with pytest.raises(ValueError, match="'wel'"):
        cells(ask(["wel", "ill"]), ["ill", "well"])
    with pytest.raises(ValueError, match="per-row"):
        minrisk.LDA.from_params([0, 1], 1, cost=ask(["row a", "row b"])).save(tmp_path / "model")


def test_a_frame_with_a_headed_column_of_integer_classes():
    cost = pd.DataFrame({"class": [1, 0], "wait": [20, 0], "treat": [4, 4]})
    assert cells(cost, [0, 1]) == [[0, 4], [20, 4]]


def test_unlabelled_rows_beside_actions_in_another_order():
    cost = Cost([[0, 1], [5, 0]], actions=["well", "ill"])
    with pytest.raises(ValueError, match=r"another order.*Cost\(..., classes="):
        decide([[0.5, 0.5]], cost, classes=["ill", "well"])


def test_actions_that_look_like_the_classes_warn():
    with pytest.warns(minrisk.DataWarning, match="only look like"):
        assert decide([0.5], Cost([[0, 1], [5, 0]], actions=["0", "1"])) == "1"


def test_labels_in_either_byte_order():
    classes = np.array(["a", "b"], ">U1")
    assert decide([0.9], classes=classes, positive="b") == "b"
    assert minrisk.NaiveBayes().fit([[0], [1]], classes).predict([[1]]) == "b"


def test_a_column_of_one_class_is_told_to_be_flat():
    with pytest.raises(ValueError, match=r"row 0.* 1-D"):
        decide([[0.1], [0.9]])


def test_a_long_sum_of_columns_reads_each_product_once(monkeypatch):
    from minrisk._costs import expressions

    merged, read = expressions._merged, []
    monkeypatch.setattr(
        expressions, "_merged", lambda terms: read.extend(t := list(terms)) or merged(t)
    )
    total = sum(minrisk.col(i) for i in range(4000))
    cost = Cost.binary(false_positive=1, false_negative=total).bind(np.ones((1, 4000)))
    assert minrisk.conditional_risk([1.0], cost).tolist() == [[4000, 0]]
    assert len(read) < 3 * 4000
