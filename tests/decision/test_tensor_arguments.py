"""What `axis`, `logits`, `multilabel` and `out` take, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import Cost, conditional_risk, decide, posterior

MAP = np.full((2, 4, 3, 5), 0.25)
FIVE_TO_ONE = Cost.binary(false_positive=1, false_negative=5)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.mark.parametrize(
    ("proba", "options", "message"),
    [
        (MAP, {}, "Pass axis="),
        (MAP, {"axis": 4}, "not an axis"),
        (MAP, {"axis": 2}, r"proba\[0, 0, :, 0\] sums to 0.75"),
        (MAP, {"axis": 1, "multilabel": True}, "no axis of classes"),
        (MAP, {"axis": 1, "classes": ["a", "b"]}, "4 classes on axis 1"),
        (MAP[:, :1], {"axis": 1}, "multilabel=True"),
        (MAP[:, :1], {"axis": 1, "logits": True}, "multilabel=True"),
        ([[0.3], [2.0]], {"logits": True}, "log-odds as a 1-D array"),
        (changed(MAP, (1, 2, 0, 3), -2), {"axis": 1}, r"-2.0 at proba\[1, 2, 0, 3\].*logits=True"),
        ([0.5, 3], {}, "logits=True"),
        (changed(MAP, (1, 2, 0, 3), np.inf), {"axis": 1, "logits": True}, r"proba\[1, 2, 0, 3\]"),
        (changed(MAP, 1, -np.inf), {"axis": 1, "logits": True}, r"\[1, :, 0, 0\] is -inf for"),
        ([0, np.inf, np.nan], {"logits": True}, "NaN.* row 2"),
        (MAP, {"multilabel": True, "classes": ["no", "yes"]}, "positive="),
        (MAP, {"axis": 1, "cost": Cost.zero_one().with_action(9, np.ones(3))}, "broadcast"),
        (MAP, {"axis": 1, "cost": np.full((4, 2), np.inf)}, "no action in row 0"),
        ([0.1, 0.2], {"cost": Cost.zero_one().with_action(9, np.ones((2, 2)))}, "a row"),
        (pd.DataFrame(np.eye(2)), {"axis": 0}, "to_numpy"),
    ],
)
def test_refusals_name_the_cause(proba, options, message):
    for function in (decide, conditional_risk, minrisk.bayes_risk):
        with pytest.raises(ValueError, match=message):
            function(proba, **options)


def test_posterior_needs_an_axis_beyond_two_dimensions():
    with pytest.raises(ValueError, match="Pass axis="):
        posterior(MAP)
    with pytest.raises(ValueError, match=r"log_likelihood\[1, :, 0, 0\] is impossible"):
        posterior(changed(MAP, 1, -np.inf), axis=1)


def test_log_odds_are_about_the_positive_class():
    odds = np.array([-np.inf, np.log(1 / 9), np.log(1 / 4), np.inf])
    assert decide(odds, FIVE_TO_ONE, logits=True).tolist() == [0, 0, 1, 1]
    cost = Cost.binary(false_positive=1, false_negative=5, positive="fraud")
    found = decide(odds, cost, classes=["fraud", "legit"], logits=True)
    assert found.tolist() == ["legit", "legit", "fraud", "fraud"]


def test_only_a_masked_class_is_impossible():
    cost = [[0, 1], [np.inf, 1]]
    assert decide([[0, -np.inf], [0, -5000]], cost, logits=True).tolist() == [0, 1]
    assert minrisk.bayes_risk([-np.inf, -5000], cost, logits=True) == 0.5


def test_a_plain_call_is_not_taken_for_one_with_options():
    cost, rows = Cost([[0, 1], [2, 0]]), np.array([[0.75, 0.25], [0.25, 0.75]])
    for _ in range(2):
        assert decide(rows, cost).tolist() == [0, 1]
        assert decide(rows, cost, logits=True).tolist() == [1, 1]
        assert decide(rows, cost, multilabel=True).tolist() == [[1, 0], [0, 1]]


def test_a_frame_of_labels_must_agree_with_a_series_of_costs():
    frame = pd.DataFrame({"cat": [0.3, 0.1], "dog": [0.3, 0.6]})
    misses = pd.Series({"cat": 5.0, "dog": 1.0})
    cost = Cost.binary(false_positive=1, false_negative=misses)
    assert decide(frame, cost, multilabel=True).tolist() == [[1, 0], [0, 1]]
    with pytest.raises(ValueError, match="another order"):
        decide(frame[["dog", "cat"]], cost, multilabel=True)


def test_a_column_of_a_table_is_not_spread_along_the_labels():
    table = pd.DataFrame({"amount": [1.0, 20.0]}, index=["x", "y"])
    frame = pd.DataFrame(0.3, index=table.index, columns=["spam", "urgent"])
    by_amount = Cost.binary(false_positive=1, false_negative=minrisk.col(0))
    costs = [
        by_amount.bind(table),
        2 * by_amount.bind(table.to_numpy()),
        Cost.binary(false_positive=1, false_negative=table["amount"]),
    ]
    calls = [
        (frame, {"multilabel": True}),
        (frame.to_numpy(), {"multilabel": True}),
        (np.full((2, 2, 2), 0.5), {"axis": -1}),
    ]
    for proba, options in calls:
        for cost in costs:
            with pytest.raises(ValueError, match=r"shape \(2, 1\) for one number a row"):
                decide(proba, cost, **options)
        with pytest.raises(ValueError, match="sample_weight comes from a series"):
            minrisk.bayes_risk(proba, sample_weight=table["amount"], **options)
    by_row = Cost.binary(false_positive=1, false_negative=table.to_numpy())
    assert decide(frame, by_row, multilabel=True).tolist() == [[0, 0], [1, 1]]


def test_frames_of_labels_must_list_their_columns_alike():
    proba = pd.DataFrame({"spam": [0.9, 0.1], "urgent": [0.1, 0.9]})
    taken = (proba > 0.5).astype(int)
    swapped = taken[["urgent", "spam"]]
    assert_allclose(minrisk.expected_risk(proba, taken, multilabel=True), 0.1)
    assert minrisk.risk(taken, taken.assign(spam=1)) == 0.25
    for call in (
        lambda: minrisk.expected_risk(proba, swapped, multilabel=True),
        lambda: minrisk.bayes_risk(proba, sample_weight=swapped, multilabel=True),
        lambda: minrisk.risk(taken, swapped),
        lambda: minrisk.risk(taken, taken, sample_weight=swapped),
    ):
        with pytest.raises(ValueError, match="another order"):
            call()
    with pytest.raises(ValueError, match="to_numpy"):
        Cost.binary(false_positive=1, false_negative=swapped)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
def test_an_amount_of_weight_zero_may_be_anything(bad):
    cost = Cost.binary(false_positive=8, false_negative=[5, bad])
    assert minrisk.bayes_risk([0.5, 0.5], cost, sample_weight=[1, 0]) == 2.5
    assert minrisk.bayes_risk([[0.5, 0.5]], cost, sample_weight=[1, 0], multilabel=True) == 2.5
    assert minrisk.risk([1, 1], [0, 0], cost, sample_weight=[1, 0]) == 5
    assert minrisk.risk([[1, 1]], [[0, 0]], cost, sample_weight=[[1, 0]]) == 5
    with pytest.raises(ValueError, match="never NaN"):
        minrisk.risk([1, 1], [0, 0], cost, sample_weight=[0, 1])


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">i4", "u8"])
@pytest.mark.parametrize("n_classes", [2, 5, 128])
def test_out_of_any_integer_type(dtype, n_classes):
    proba = np.random.default_rng(0).dirichlet(np.ones(n_classes), (3, 70))
    for out in (np.empty((3, 70), dtype), np.empty((70, 3), dtype).T):
        assert decide(proba, axis=-1, indices=True, out=out) is out
        assert_array_equal(out, proba.argmax(axis=-1))
    assert_array_equal(decide(proba[0], indices=True, out=np.empty(70, dtype)), out[0])


def test_out_must_hold_every_action():
    with pytest.raises(TypeError, match="cannot hold 129 actions"):
        decide(np.eye(129), indices=True, out=np.empty(129, np.int8))


def test_empty_tensors():
    assert decide(MAP[:, :, :0], axis=1).shape == (2, 0, 5)
    assert conditional_risk(MAP[:0], FIVE_TO_ONE, multilabel=True).shape == (0, 4, 3, 5, 2)
    assert posterior(MAP[..., :0], axis=1).shape == (2, 4, 3, 0)


@pytest.mark.parametrize("padding", [-100, 0.5, np.nan, None, "pad"])
def test_risk_on_padded_labels(padding):
    dtype = None if isinstance(padding, int | float) else object
    y = np.array([[0, 1, 1], [1, padding, padding]], dtype)
    decisions = np.array([[1, 0, 1], [0, padding, 0]], dtype)
    mask = [[1, 1, 1], [1, 0, 0]]
    cost = Cost.binary(false_positive=[[2], [3]], false_negative=[10, 20, 30])
    assert minrisk.risk(y, decisions, sample_weight=mask) == 3 / 4
    assert minrisk.risk(y, decisions, cost, sample_weight=mask) == (2 + 20 + 10) / 4


def test_decisions_must_have_the_shape_of_the_rows():
    with pytest.raises(ValueError, match=r"y_true calls for \(2, 3\)"):
        minrisk.risk(np.zeros((2, 3)), np.zeros((3, 2)))
    with pytest.raises(ValueError, match=r"proba calls for \(2, 3, 5\)"):
        minrisk.expected_risk(MAP, np.zeros((3, 5), int), axis=1)


def test_rounded_rows_are_repaired_beside_absent_ones():
    proba = np.array([[[0.33, 0.33, 0.33], [np.nan] * 3]])
    with pytest.warns(minrisk.DataWarning, match=r"proba\[0, 0, :\] sums to 0.99"):
        assert_allclose(minrisk.bayes_risk(proba, axis=2, sample_weight=[1, 0]), 2 / 3)


class ForeignTensor:
    """What the library sees of a PyTorch tensor."""

    def __init__(self, array, device="cpu", requires_grad=False):
        self.array, self.device, self.requires_grad = array, device, requires_grad
        self.shape, self.dtype = array.shape, array.dtype

    def __array__(self, dtype=None, copy=None):
        if self.requires_grad or self.device != "cpu":
            raise RuntimeError("no view")
        return self.array

    __dlpack__ = detach = None


def test_another_librarys_tensor_is_read_or_told_what_to_call():
    assert_array_equal(decide(ForeignTensor(MAP), axis=1), np.zeros((2, 3, 5)))
    far = ForeignTensor(MAP[0, :, 0].T, "cuda:0", requires_grad=True)
    for function in (decide, posterior, lambda y: minrisk.risk(y, y)):
        with pytest.raises(TypeError, match=r"Pass \w+\.detach\(\)\.cpu\(\)$"):
            function(far)


@pytest.mark.parametrize("names", [["1", "other"], ["p_1", "rest"], ["a1", "b2"], ["V1", "V3"]])
def test_a_header_that_mentions_another_class_is_not_taken_by_position(names):
    with pytest.raises(ValueError, match="cannot be taken by position"):
        decide(pd.DataFrame([[0.9, 0.1]], columns=names), classes=[0, 1])
    assert decide(pd.DataFrame([[0.9, 0.1]], columns=["V1", "V2"]), classes=[0, 1]).tolist() == [0]
