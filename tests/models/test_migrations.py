"""A state of an earlier format means what it meant then."""

import copy

import pytest

import minrisk
from minrisk._storage.migrations import upgrade_cost, upgrade_estimator


class OwnBayes(minrisk.NaiveBayes):
    pass


@pytest.mark.parametrize(
    ("cls", "name", "then"),
    [
        (minrisk.NaiveBayes, "alpha", 1.0),
        (OwnBayes, "alpha", 1.0),
        (minrisk.HistogramBayes, "alpha", 1.0),
        (minrisk.BoostedBayes, "max_tables", 1024),
        (minrisk.QDA, "missing", "raise"),
        (minrisk.Policy, "calibration", None),
    ],
)
def test_an_absent_parameter_has_the_default_of_its_time(cls, name, then):
    model = object.__new__(cls)
    model.__setstate__({"format": 2, "attributes": {}, "fitted": None})
    assert getattr(model, name) == then


def test_a_stored_parameter_wins():
    state = {"format": 1, "attributes": {"alpha": 0.5}, "fitted": None}
    assert upgrade_estimator(minrisk.NaiveBayes, state)["attributes"] == {"alpha": 0.5}


def test_a_policy_gets_a_floor_for_each_class_and_its_state_is_not_changed():
    fitted = {"calibration": ([1.0, 1.0, 1.0], [0.0, 0.0, 0.0], 0.01)}
    state = {"format": 2, "attributes": {"calibration": "logistic"}, "fitted": fitted}
    before = copy.deepcopy(state)
    upgraded = upgrade_estimator(minrisk.Policy, state)["fitted"]
    assert upgraded["calibration"][2].tolist() == [0.01, 0.01, 0.01]
    assert upgraded["checks_row_order"] is False
    assert state == before


def test_nested_steps_of_a_cost_come_after_their_operands():
    scaled = {"form": "times", "factor": 2.0, "base": {"form": "zero_one"}}
    cost = {"form": "sum", "first": scaled, "second": {"form": "zero_one"}}
    steps = upgrade_cost({"format": 2, "cost": cost})["cost"]["steps"]
    assert [step["form"] for step in steps] == ["zero_one", "times", "zero_one", "sum"]
