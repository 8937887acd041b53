"""Imports run one way, by the contracts in pyproject.toml, and bring in little."""

import ast
import pickle
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import minrisk

CONFIG = Path(__file__).parent.parent / "pyproject.toml"


def fresh(code):
    """What `code` prints in a new process."""
    return subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("reference.py", ""),
        ("_kernels/pool.py", "import minrisk._models.naive_bayes"),
        ("_inputs/text.py", "def late():\n    from .._decision import cost"),
        ("_models/columns/cells.py", "from minrisk._models.base import model"),
        ("_inputs/messages.py", "from . import table"),
    ],
    ids=["clean", "absolute", "inside a function", "inside the models", "a circle"],
)
def test_imports_run_one_way_and_a_planted_fault_is_caught(tmp_path, file, line):
    ignored = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(minrisk.__file__).parent, tmp_path / "minrisk", ignore=ignored)
    with open(tmp_path / "minrisk" / file, "a", encoding="utf-8") as source:
        source.write(f"{line}\n")
    lint = "from importlinter.cli import lint_imports_command as lint; lint()"
    command = [sys.executable, "-c", lint, "--no-cache", "--config", CONFIG]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True)
    assert (result.returncode, b"BROKEN" in result.stdout) == ((1, True) if line else (0, False))


def test_importing_fitting_and_predicting_on_arrays_need_only_numpy():
    code = """
import sys, numpy as np
before = set(sys.modules)
import minrisk
X, y = np.random.default_rng(0).random((50, 2)), np.arange(50) % 2
for model in minrisk.NaiveBayes, minrisk.HistogramBayes, minrisk.LDA, minrisk.QDA:
    minrisk.decide(model().fit(X, y).predict_proba(X))
new = {name.partition(".")[0] for name in set(sys.modules) - before if "cython" not in name}
print(*sorted(new - set(sys.stdlib_module_names) - {"numpy"}))
"""
    assert fresh(code).split() == ["lazy_loader", "minrisk"]


def test_counting_normalising_and_deciding_load_no_model():
    code = """
import sys, minrisk
minrisk.count([[0.5], [1.5], [1.5]], [0, 1, 0], [1.0])
cost = minrisk.Cost.binary(false_positive=1, false_negative=5)
minrisk.decide(minrisk.posterior([[0.2, 0.4]], [0.5, 0.5]), cost)
print(*{name.split(".")[1] for name in sys.modules if name.startswith("minrisk.")})
"""
    loaded = set(fresh(code).split())
    assert "_decision" in loaded
    assert not loaded & {"_models", "_rules", "_limits", "_policy", "_reports", "reference"}


def test_a_star_import_and_help_load_no_extra():
    code = """
import inspect, sys, minrisk
assert set(minrisk.__all__) <= set(dir(minrisk))
from minrisk import *
inspect.getmembers(minrisk)
print(decide.__name__, *{"matplotlib", "dask", "onnx"} & set(sys.modules))
"""
    assert fresh(code).split() == ["decide"]


def test_a_misspelled_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="module 'minrisk' has no attribute 'decied'"):
        _ = minrisk.decied


@pytest.mark.parametrize("module", ["minrisk", "minrisk.plot", "minrisk.dask", "minrisk.export"])
def test_a_public_name_is_pickled_by_its_public_module(module):
    module = import_module(module)
    for name in module.__all__:
        if callable(value := getattr(module, name)):
            assert value.__module__ == module.__name__
            assert pickle.loads(pickle.dumps(value)) is value


def test_a_public_class_has_its_module_before_its_name_is_used():
    """A function can return an instance, as `evaluate` does a `Report`."""
    code = """
import ast, importlib, pathlib, minrisk
for node in ast.parse(pathlib.Path(minrisk.__file__ + "i").read_text()).body:
    if isinstance(node, ast.ImportFrom) and node.module:
        name = node.names[0].name
        value = getattr(importlib.import_module("minrisk." + node.module), name)
        if isinstance(value, type) or name in ("col", "make_scorer"):
            print(value.__module__)
"""
    assert set(fresh(code).split()) == {"minrisk"}


@pytest.mark.parametrize("kind", ["minrisk", "pickle"])
def test_a_fresh_process_opens_a_policy_on_a_model(tmp_path, kind):
    X, y = [[0.0], [1.0], [2.0], [5.0], [6.0], [7.0]], [0, 0, 0, 1, 1, 1]
    cost = minrisk.Cost.zero_one().with_action(2, 0.6 + minrisk.col(0))
    policy = minrisk.Policy(minrisk.QDA().fit(X, y), cost).fit(X, y)
    policy.save(tmp_path / "minrisk")
    (tmp_path / "pickle").write_bytes(pickle.dumps(policy))
    opening = {"minrisk": "minrisk.load(path)", "pickle": "pickle.load(open(path, 'rb'))"}[kind]
    code = f"import minrisk, pickle; path = {str(tmp_path / kind)!r}; policy = {opening}"
    assert fresh(f"{code}; print(*policy.predict([[1.0], [6.0]]))").split() == ["0", "1"]


def test_threads_may_each_be_the_first_to_use_a_name():
    code = """
import sys, threading, minrisk
from concurrent.futures import ThreadPoolExecutor
sys.setswitchinterval(1e-5)
start = threading.Barrier(len(minrisk.__all__))
def use(name):
    start.wait()
    return getattr(minrisk, name)
with ThreadPoolExecutor(start.parties) as threads:
    print(len(list(threads.map(use, minrisk.__all__))))
"""
    assert int(fresh(code)) == len(minrisk.__all__)


def test_an_error_lists_models_that_nothing_has_loaded_yet():
    code = """
import minrisk
try:
    minrisk.explain("no model", [[0]])
except TypeError as error:
    print(error)
"""
    with pytest.raises(TypeError, match="NaiveBayes") as expected:
        minrisk.explain("no model", [[0]])
    assert fresh(code).strip() == str(expected.value)


def test_no_inner_package_imports_anything():
    """Threads that unpickle at once could deadlock between such a package and its modules."""
    for path in Path(minrisk.__file__).parent.glob("*/**/__init__.py"):
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in nodes), path


def test_a_pickle_of_a_model_or_a_cost_names_no_private_module():
    X, y = [[0.0], [1.0], [2.0], [5.0], [6.0], [7.0]], [0, 0, 0, 1, 1, 1]
    cost = minrisk.Cost({0: {0: 0, 1: [1, 2, 3]}, 1: {0: 5, 1: 0}}).with_action(2, 0.4)
    model = minrisk.NaiveBayes(cost=[[0, 1], [5, 0]]).fit(X, y)
    policy = minrisk.Policy(model, limits=[minrisk.Limit(1, 0.5)], calibration=None).fit(X, y)
    for value in (cost, model, model.compile(), policy, minrisk.make_scorer(model.cost)):
        assert b"minrisk._" not in pickle.dumps(value)
