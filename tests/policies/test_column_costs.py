"""Costs that read columns."""

import pickle

import dask.dataframe as dd
import numpy as np
import pytest

import minrisk
import minrisk.dask
from minrisk import Cost, col


def test_bind_gives_the_vectors(five):
    cell = (0.6 * col("amount") + 15 - col("p") * col(1)) / 2
    bound = Cost({"a": {"x": cell, "y": 1}, "b": {"x": 0, "y": 2}}).bind(five)
    expected = (0.6 * five.amount + 15 - five.p * five.amount) / 2
    assert np.allclose(bound.to_dict()["a"]["x"], expected)


def test_functions_on_arrays_point_to_bind(cost, five):
    with pytest.raises((TypeError, ValueError), match="bind"):
        minrisk.decide(five.p, cost, positive="fraud")
    assert minrisk.bayes_risk(five.p, Cost(cost).bind(five), positive="fraud") == pytest.approx(2.8)


def test_scaling(cost, five):
    for doubled in (2 * Cost(cost), Cost(cost) * 2):
        assert doubled.to_dict()["legit"] == {"approve": 0, "review": 8, "block": 20}
        assert minrisk.bayes_risk(five.p, doubled.bind(five), positive="fraud") == pytest.approx(
            5.6
        )


def test_binary_names_its_actions():
    cost = Cost.binary(
        false_positive=1, false_negative=9, positive="fraud", actions=("approve", "block")
    )
    assert cost.to_dict(["fraud", "legit"]) == {
        "fraud": {"approve": 9, "block": 0},
        "legit": {"approve": 0, "block": 1},
    }
    decisions = minrisk.decide([0.09, 0.11], cost, classes=["fraud", "legit"])
    assert decisions.tolist() == ["approve", "block"]


def test_a_cost_shows_as_a_table_of_text(cost):
    lines = str(Cost(cost)).splitlines()
    assert lines[-1].split() == ["legit", "0", "4", "10"] and "amount" in lines[-2]
    assert "\n" not in repr(Cost(cost))
    assert "<b>" not in Cost({"<b>": {"<b>": col("<b>")}, "c": {"<b>": 0}})._repr_html_()


def test_a_column_divides(five):
    bound = Cost([[1 / col("p"), col("amount") / col("p")]]).bind(five).to_dict()[0]
    assert np.array_equal(bound[0], 1 / five.p) and np.array_equal(bound[1], five.amount / five.p)


@pytest.mark.parametrize("kind", [minrisk.NaiveBayes, minrisk.LDA])
def test_a_model_reads_saves_compiles_and_distributes(kind, cost, payments, risks_of, tmp_path):
    X, y = payments(500)
    X = X[["score", "amount"]]
    model = kind(cost=cost).fit(X, y)
    expected = model.actions_[risks_of(model.predict_proba(X)[:, 0], X).argmin(1)].tolist()
    model.save(tmp_path / "m")
    for twin in (model, minrisk.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        assert twin.predict(X).tolist() == expected
    assert list(map(model.compile().predict, X.to_numpy())) == expected
    assert list(minrisk.dask.predict(model, dd.from_pandas(X, 3)).compute()) == expected
    X.loc[7, "amount"] = np.nan
    with pytest.raises(ValueError, match=r"'amount'.*row 7|row 7.*'amount'"):
        model.predict(X)


def test_a_condition_is_not_taken_for_zero():
    assert 2 * col("a") == col("a") + col("a") != col("a")
    with pytest.raises(TypeError, match="add the condition"):
        10 * (col("country") == "US")
