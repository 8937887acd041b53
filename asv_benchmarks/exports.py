"""Models and a policy beside their own exports, on DuckDB, on onnxruntime and in C."""

import c_export
import duckdb
import lightgbm
import numpy as np
import onnxruntime
from benchmarks import serving
from benchmarks.data import Data

import minrisk


def races():
    """The name, our call, those of the engines, and the test of their answers."""
    for name, model, X in _rules():
        yield name, *_sides(model, X)


def c_times():
    """The name, and the seconds for one row of the exported C and of `c_function`."""
    for name, model, X in _rules():
        yield name, *c_export.seconds_a_row(model, X)
    data = Data(columns=8, classes=2)
    X, y = data.X[: c_export.ROWS], data.y[: c_export.ROWS]
    booster = minrisk.import_model(lightgbm.LGBMClassifier(verbose=-1).fit(X, y))
    yield "LightGBM, 100 trees", *c_export.seconds_a_row(booster, X)


def _rules():
    (served := serving.Serving()).setup()
    yield "a policy", served.policy, served.X
    data = Data(columns=8, classes=2)
    for model in minrisk.LDA(), minrisk.NaiveBayes(bins=32), minrisk.TreeAugmentedBayes():
        yield f"`{type(model).__name__}`, 8 columns", model.fit(data.X, data.y), data.X


def _sides(model, X):
    database = duckdb.connect()
    database.register("given", {f"x{j}": column.copy() for j, column in enumerate(X.T)})
    database.execute("CREATE TABLE rows AS FROM given")
    sql = f"SELECT decision FROM ({minrisk.export.to_sql(model, 'rows')})"
    session = onnxruntime.InferenceSession(minrisk.export.to_onnx(model).SerializeToString())
    engines = {
        "DuckDB": lambda: database.execute(sql).to_arrow_table()["decision"],
        "onnxruntime": lambda: session.run(["decision"], {"X": X})[0],
    }

    def agree(ours, theirs):
        labels = model.actions_[theirs] if isinstance(theirs, np.ndarray) else theirs.to_numpy()
        return np.mean(ours != labels) < 1e-5

    return lambda: model.predict(X), engines, agree
