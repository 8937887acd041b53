"""pandas inputs are paired by position, unless their indexes say that they pair another way."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import minrisk
from minrisk import LDA, Cost, col, plot
from minrisk._inputs.weights import read_row_weights

X = pd.DataFrame({"x": [0.0, 1, 2, 5, 6, 7]}, index=list("abcdef"))
Y = pd.Series([0, 0, 0, 1, 1, 1], X.index)
P = pd.Series([0.1, 0.2, 0.3, 0.7, 0.8, 0.9], X.index)
MODEL = LDA().fit(X, Y)


def missing(price):
    return Cost.binary(false_positive=1, false_negative=price)


CALLS = {
    "risk": lambda move: minrisk.risk(move(Y), Y),
    "weights": lambda move: minrisk.risk(Y, 1 - Y, sample_weight=move(P)),
    "expected": lambda move: minrisk.expected_risk(P, move(Y)),
    "excess": lambda move: minrisk.excess_risk(P, move(Y)),
    "bayes": lambda move: minrisk.bayes_risk(P, sample_weight=move(P)),
    "binary cost": lambda move: minrisk.decide(P, missing(move(P))),
    "dict cost": lambda move: minrisk.decide(P, {0: {0: 0, 1: 1}, 1: {0: move(P), 1: 0}}),
    "price": lambda move: minrisk.decide(P, Cost.zero_one().with_action("ask", move(P))),
    "scaled sum": lambda move: minrisk.risk(Y, Y, missing(1) + 2 * missing(move(P))),
    "two cells": lambda move: Cost.binary(false_positive=P, false_negative=move(P)).to_dict()[0][0],
    "bound cost": lambda move: minrisk.decide(P, missing(col("x")).bind(move(X))),
    "fit": lambda move: LDA().fit(X, move(Y)).means_,
    "partial_fit": lambda move: LDA().partial_fit(X, Y, sample_weight=move(P)).means_,
    "score": lambda move: MODEL.score(X, move(Y)),
    "predict": lambda move: MODEL.predict(X, cost=missing(move(P))),
    "own cost": lambda move: MODEL.replace(cost=missing(move(P))).predict(X),
    "scorer": lambda move: minrisk.make_scorer(None)(MODEL, X, move(Y)),
    "count": lambda move: minrisk.count(X, move(Y), [3]),
    "net_benefit": lambda move: minrisk.net_benefit(move(Y), P, [0.5]),
    "roc": lambda move: plot.roc(move(Y), P, ax=Figure().subplots()).lines[0].get_ydata(),
    "robustness": lambda move: minrisk.robustness({"a": (P, None), "b": (move(P), None)}).regret,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_the_same_labels_in_another_order_are_refused(call):
    with pytest.raises(ValueError, match=r"same labels in another order: row 0.*to_numpy"):
        call(lambda rows: rows[::-1])
    assert np.array_equal(call(lambda rows: rows.reset_index(drop=True)), call(lambda rows: rows))


def test_repeated_and_missing_labels_in_an_index():
    y = pd.Series([0, 1, 1], [7, 7, np.nan])
    assert minrisk.risk(y, y.copy()) == 0
    with pytest.raises(ValueError, match="another order"):
        minrisk.risk(y, y[::-1])


def test_the_scale_of_relative_weights_does_not_matter_but_that_of_repeats_does():
    weights = np.array([1.0, 1, 2, 0])
    for scale in (1e-9, 1, 1e9):
        found = read_row_weights(weights * scale, None, 4).effective()
        assert found == pytest.approx(weights * 4 / 6)  # Kish: 4² / 6 equal rows
    assert read_row_weights(None, weights, 4).effective().tolist() == weights.tolist()
