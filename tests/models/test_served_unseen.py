"""A compiled predictor answers unseen categories itself, once it has warned of them."""

import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import minrisk
from minrisk import DataWarning, Limit, NaiveBayes, Policy


def training():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 2, 600)
    columns = {
        "amount": rng.normal(y, 1),
        "channel": np.where(rng.random(600) < 0.2 + 0.6 * y, "web", "shop"),
        "code": pd.Categorical(rng.integers(0, 3, 600) + y),
    }
    return pd.DataFrame(columns), y


@pytest.mark.skipif(
    getattr(sys.flags, "context_aware_warnings", False), reason="every row warns there"
)
@pytest.mark.parametrize(
    "make", [NaiveBayes, minrisk.HistogramBayes, minrisk.TreeAugmentedBayes, minrisk.BoostedBayes]
)
def test_each_column_warns_once_and_the_answers_are_those_of_the_batch(make):
    X, y = training()
    model = make().fit(X, y)
    predictor = model.compile()
    rows = [[0.3, "phone", 1], [0.9, "post", 2], [0.3, "web", 77], [-1.0, "fax", 78]]
    with pytest.warns(DataWarning):
        expected = model.predict_proba(pd.DataFrame(rows, columns=X.columns))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(2):
            assert_allclose([predictor.predict_proba(row) for row in rows], expected, atol=1e-12)
            assert [predictor.predict(row) for row in rows] == expected.argmax(axis=1).tolist()
    first, second = (str(warning.message) for warning in caught)
    assert "'phone'" in first and "77" in second


def test_new_filters_hear_of_it_again():
    predictor, row = NaiveBayes().fit(*training()).compile(), [0.3, "phone", 1]
    for _ in range(2):
        with pytest.warns(DataWarning, match="'phone'"):
            predictor.predict(row)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        predictor.predict(row)
        warnings.simplefilter("error")
        for _ in range(2):
            with pytest.raises(DataWarning):
                predictor.predict(row)


def test_a_bad_row_is_still_refused_after_the_warning():
    predictor = NaiveBayes().fit(*training()).compile()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        predictor.predict([0.3, "phone", 77])
        for row in ([0.3, 5, 1], [0.3, "phone", "77"], [0.3, "phone", np.inf]):
            with pytest.raises(ValueError, match="column"):
                predictor.predict(row)


def test_a_new_group_warns_every_time():
    X, y = training()
    X["p"] = 1 / (1 + np.exp(-X["amount"]))
    policy = Policy({1: "p", 0: None}, limits=[Limit(1, 0.2, per="channel")]).fit(X, y)
    predictor = policy.compile()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predictor.predict_proba([0.9, "phone"])
        predictor.predict([0.9, "phone"])
        predictor.predict([0.9, "phone"])
    assert ["not kept" in str(warning.message) for warning in caught] == [True, True]


def test_a_mapping_is_read_by_name():
    predictor = NaiveBayes().fit(*training()).compile()
    row = {"code": 3, "id": 12, "channel": "web", "amount": 2.0}
    assert predictor.predict(row) == predictor.predict([2.0, "web", 3]) == 1
    assert_allclose(predictor.predict_proba(row), predictor.predict_proba([2.0, "web", 3]))
    with pytest.raises(ValueError, match=r"lacks the columns \['channel', 'code'\]"):
        predictor.predict({"amount": 2.0})
