"""Other ways to run a LightGBM model, each on one thread and each optional.

    pip install onnxmltools tl2cgen scikit-learn-intelex lleaves llvmlite==0.43

Each takes the model's file and the rows, and gives a call for the probability of class 1. What it
compiles is kept beside that file.
"""

from importlib.util import find_spec

import lightgbm
import numpy as np

MOST_LEAVES_FOR_LLEAVES = 20_000  # beyond this it compiles for many minutes


def onnxruntime(path, X):
    import onnxmltools
    import onnxruntime
    from onnxmltools.convert.common.data_types import FloatTensorType

    if not (graph := path.with_suffix(".onnx")).exists():
        inputs = [("X", FloatTensorType([None, X.shape[1]]))]
        booster = lightgbm.Booster(model_file=path)
        converted = onnxmltools.convert_lightgbm(booster, initial_types=inputs, zipmap=False)
        graph.write_bytes(converted.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session, singles = onnxruntime.InferenceSession(graph, options), X.astype(np.float32)
    return lambda: session.run(None, {"X": singles})[1][:, 1]


def tl2cgen(path, X):
    import tl2cgen
    import treelite

    if not (library := path.with_suffix(".so")).exists():
        model = treelite.frontend.load_lightgbm_model(path)
        tl2cgen.export_lib(model, "gcc", library, {"quantize": 1, "parallel_comp": 8}, nthread=1)
    predictor = tl2cgen.Predictor(library, nthread=1)
    return lambda: predictor.predict(tl2cgen.DMatrix(X)).ravel()


def onedal(path, X):
    import daal4py

    daal4py.daalinit(1)
    model = daal4py.mb.convert_model(lightgbm.Booster(model_file=path))
    return lambda: model.predict_proba(X)[:, 1]


def lleaves(path, X):
    import lleaves

    booster = lightgbm.Booster(model_file=path)
    if booster.num_trees() * booster.params["num_leaves"] > MOST_LEAVES_FOR_LLEAVES:
        return None
    model = lleaves.Model(str(path))
    model.compile(cache=str(path.with_suffix(".o")))
    return lambda: model.predict(X, n_jobs=1)


# By name, the function and the module that it needs beyond the `bench` extra.
PEERS = {
    "onnxruntime": (onnxruntime, "onnxmltools"),
    "tl2cgen": (tl2cgen, "tl2cgen"),
    "oneDAL": (onedal, "daal4py"),
    "lleaves": (lleaves, "lleaves"),
}


def installed(path, X):
    """By name, the call of each peer that is installed and takes this model."""
    calls = {name: make(path, X) for name, (make, module) in PEERS.items() if find_spec(module)}
    return {name: call for name, call in calls.items() if call is not None}
