"""Another library's classifier as the baseline of `evaluate`."""

import numpy as np
import pandas as pd
import pytest

from minrisk import Policy


@pytest.mark.parametrize("columns", [["score", "unit price"], ["day", "unit price", "score"]])
def test_a_booster_gets_its_own_columns_in_its_own_order(columns):
    lightgbm, rng = pytest.importorskip("lightgbm"), np.random.default_rng(0)
    X = pd.DataFrame({"unit price": rng.random(200), "score": rng.random(200)})
    y = np.where(X["unit price"] > 0.5, "fraud", "legit")
    booster = lightgbm.LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1).fit(X, y)
    policy = Policy({"fraud": "score", "legit": None}).fit(X)
    gain = np.mean(booster.predict(X) != y) - np.mean(policy.predict(X) != y)
    rows = X.assign(day=pd.Timestamp("2024-03-01"))[columns]
    assert policy.evaluate(rows, y, baseline=booster).gain == pytest.approx(gain)
