"""Other libraries, in ways that their oldest supported versions must allow too."""

import sqlite3
from contextlib import closing

import dask.dataframe as dd
import numpy as np
import onnx
import pandas as pd
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV, cross_val_score

import minrisk

X, Y = load_iris(return_X_y=True)


def test_scikit_learn_stratifies_its_folds():
    assert_allclose(cross_val_score(minrisk.LDA(), X, Y, cv=3), [1, 0.98, 0.96])
    search = GridSearchCV(minrisk.LDA(), {"ddof": [0]}, cv=3, scoring=minrisk.make_scorer(None))
    assert_allclose(search.fit(X, Y).best_score_, -0.02)


def test_dask_fits_and_predicts_on_a_frame():
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcd")).assign(y=Y), npartitions=3)
    model, expected = (
        minrisk.dask.fit(minrisk.LDA(), frame[list("abcd")], frame["y"]),
        minrisk.LDA().fit(X, Y),
    )
    assert_array_equal(
        minrisk.dask.predict(model, frame[list("abcd")]).compute(), expected.predict(X)
    )
    proba = minrisk.dask.predict_proba(model, frame[list("abcd")]).compute()
    assert_allclose(proba, expected.predict_proba(X), atol=1e-9)


def test_matplotlib_draws_every_plot():
    figure, y, p = Figure(), Y == 2, X[:, 3] / 3
    axes = figure.subplots(4)
    minrisk.plot.posterior(minrisk.LDA().fit(X[:, :1], Y), ax=axes[0])
    minrisk.plot.regions(minrisk.LDA().fit(X[:, :2], Y), X[:, :2], Y, ax=axes[1])
    minrisk.plot.cost_curve(y, p, ax=axes[2])
    minrisk.plot.reliability(y, p, ax=axes[3])
    figure.draw_without_rendering()
    assert np.all([ax.has_data() for ax in axes])


def test_jinja_and_matplotlib_write_the_report_page(tmp_path):
    limits = [minrisk.Limit(2, 0.2)]
    policy = minrisk.Policy(minrisk.LDA().fit(X, Y), limits=limits).fit(X, Y)
    minrisk.plot.write_report(tmp_path / "page.html", policy, X, Y)
    assert "data:image/svg+xml" in (tmp_path / "page.html").read_text("utf-8")


def test_sqlglot_and_onnx_export():
    frame = pd.DataFrame({"x": X[:, 2], "w": np.where(X[:, 0] < 5, "it's", "long")})
    model = minrisk.NaiveBayes().fit(frame, Y)
    onnx.checker.check_model(minrisk.export.to_onnx(model), full_check=True)
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database)
        found = pd.read_sql(minrisk.export.to_sql(model, "t", dialect="sqlite"), database)
    assert_allclose(found[["p_0", "p_1", "p_2"]], model.predict_proba(frame), atol=1e-9)
    for dialect, word in [("duckdb", "EXCLUDE"), ("spark", "EXCEPT"), ("postgres", "LATERAL")]:
        assert word in minrisk.export.to_sql(model, "t", dialect=dialect)
