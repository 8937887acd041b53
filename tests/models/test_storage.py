"""Saved files and pickles: round trips, damage, and the files that releases saved.

Running this file adds to `saved/` the files of each model that has none there. A file from a
released version is never rewritten.
"""

import copy
import datetime as dt
import io
import json
import operator
import os
import pickle
import pickletools
import struct
import sys
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import minrisk
from minrisk import LDA, Cost, DataWarning, NaiveBayes

SAVED = Path(__file__).with_name("saved")
SETTINGS = {
    "NaiveBayes": {"kinds": {"x": "gaussian", "n": "categorical"}, "bins": {"day": 3}},
    "HistogramBayes": {"bins": 2, "alpha": 0.5},
    "TreeAugmentedBayes": {},
    "LDA": {"ddof": 1},
    "QDA": {"shrinkage": "auto"},
    "MultinomialBayes": {"alpha": 0.5},
    "NaiveBayes-kernel": {"kinds": {"x": "kernel", "n": "poisson"}, "alpha": "prior"},
    "QDA-missing": {"missing": "ignore"},
    "BoostedBayes": {"max_tables": 10},
}
every_model = pytest.mark.parametrize("name", SETTINGS)


def rows_for(name, n=60):
    """By arithmetic, so that no change in a random generator can move them."""
    i = np.arange(n)
    codes = i % 3
    X = pd.DataFrame({"x": (i * 7 % 11) / 4 + codes, "n": (i * 5 % 7 + 3 * codes) // 3})
    if name.startswith(("Naive", "Histogram", "TreeAugmented", "Boosted")):
        X["town"] = np.array(["Köln", "Oslo", "Pisa"])[(codes + (i % 5 == 0)) % 3]
        X["day"] = np.datetime64("2024-03-01") + (i % 13 + 4 * codes)
    return X, np.array(["a", "b", "c"])[codes]


def fitted(name):
    cost = Cost([[0, 1, np.inf], [2, 0, 1], [3, 1, 0]]).with_action(0, 0.4)
    model = getattr(minrisk, name.partition("-")[0])(
        cost=cost, priors={"c": 0.2, "a": 0.5, "b": 0.3}
    )
    return model.set_params(**SETTINGS[name]).fit(*rows_for(name))


def assert_same(found, expected, X):
    assert type(found) is type(expected)
    assert_array_equal(found.classes_, expected.classes_, strict=True)
    assert_array_equal(found.predict_proba(X), expected.predict_proba(X))
    assert_array_equal(found.predict(X), expected.predict(X), strict=True)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.minrisk"


def reloaded(model, path):
    model.save(path)
    return minrisk.load(path)


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_members(path, members, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def npy(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


def npy_header(shape):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


@every_model
def test_round_trips(name, path):
    model, (X, _) = fitted(name), rows_for(name)
    for twin in (reloaded(model, path), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_same(twin, model, X)
        assert repr(twin) == repr(model)
        assert twin.feature_names_in_.tolist() == list(X.columns)
    first = path.read_bytes()
    minrisk.load(str(path)).save(str(path))
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    "name", [name for name in SETTINGS if not name.startswith(("Tree", "Boost"))]
)
def test_a_loaded_model_goes_on_learning(name, path):
    X, y = rows_for(name)
    early, model = y != "c", fitted(name)
    if hasattr(model, "bin_edges_"):
        model.set_params(bins=model.bin_edges_)
    stream = type(model)(**model.get_params()).partial_fit(X[early], y[early])
    stream = reloaded(stream, path).partial_fit(X[~early], y[~early])
    assert_allclose(stream.predict_risk(X), model.predict_risk(X), rtol=1e-9)


def test_fixed_classes_stay_fixed(path):
    model = reloaded(LDA().partial_fit([[0], [1]], [0, 0], classes=[0, 1]), path)
    with pytest.raises(ValueError, match="y has 2, which is not one of the classes"):
        model.partial_fit([[0]], [2])


@pytest.mark.parametrize(
    "labels",
    [[False, True], [2**63, 2**63 + 1], [1.0, 2.0], [b"a", b"\xff"], ["\ud800", "é"]],
    ids=ascii,
)
@pytest.mark.parametrize("dtype", [None, object])
def test_labels_keep_their_type(labels, dtype, path):
    model = NaiveBayes(priors=dict(zip(labels, [0.4, 0.6], strict=True)))
    model.fit([[0], [1]], np.array(labels, dtype))
    assert_same(reloaded(model, path), model, [[0], [1]])


@pytest.mark.parametrize(
    "names", [[1, 0], [("a", 1), ("a", 2)], pd.to_datetime(["2020", "2021"]), [0.5, "b"]], ids=str
)
def test_column_names_of_other_types(names, path):
    X = pd.DataFrame([[0, 1], [1, 0]], columns=pd.Index(names))
    model = NaiveBayes(bins={X.columns[0]: [0.5]}).fit(X, [0, 1])
    loaded = reloaded(model, path)
    assert_same(loaded.partial_fit(X, [0, 1]), model.partial_fit(X, [0, 1]), X)
    with pytest.raises(ValueError, match="same order"):
        loaded.predict(X.iloc[:, ::-1])


@pytest.mark.parametrize(
    "edges",
    [
        [dt.date(2024, 3, 9)],
        np.array(["2024-03-09"], "M8[D]"),
        pd.DatetimeIndex(["2024-03-09 09:00"], tz="Asia/Tokyo"),
    ],
    ids=lambda edges: type(edges).__name__,
)
def test_parameters_in_other_containers(edges, path):
    X, y = rows_for("NaiveBayes")
    if isinstance(edges, pd.DatetimeIndex):
        X = X.assign(day=X["day"].dt.tz_localize("UTC"))
    cost = pd.DataFrame({"go": [0, 1, 3], "stop": [1, 1, 0]}, index=["c", "a", "b"])
    priors = pd.Series({"c": 0.2, "a": 0.5, "b": 0.3})
    model = NaiveBayes(bins={"day": edges, "x": range(1, 3)}, cost=cost, priors=priors).fit(X, y)
    assert_same(reloaded(model, path).fit(X, y), model, X)


def test_models_from_given_numbers(clinic, five_to_one, path):
    model = reloaded(clinic.replace(cost=five_to_one), path)
    assert float(model.bayes_risk()) == pytest.approx(0.249)
    model = reloaded(LDA.from_params([[0], [2.56]], [[1]], classes=["z", "a"]), path)
    assert float(model.bayes_risk()) == pytest.approx(0.1002725680)
    assert model.predict([[0]]).tolist() == ["z"]


class Subclass(LDA):
    pass


def test_what_cannot_be_saved_leaves_no_file(path):
    X, y = [[0], [1]], [0, 1]
    per_row = Cost.binary(false_positive=[1, 2], false_negative=1)
    for model, error, message in [
        (NaiveBayes(), ValueError, "not fitted"),
        (NaiveBayes(cost=lambda X: None).fit(X, y), ValueError, "save needs one cost matrix"),
        (NaiveBayes(cost=per_row).fit(X, y), ValueError, "save needs one cost matrix"),
        (Subclass.from_params(X, [[1]]), TypeError, "pickle the subclass Subclass"),
    ]:
        with pytest.raises(error, match=message):
            model.save(path)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_old_file(path, monkeypatch, failure):
    fitted("LDA").save(path)
    before = path.read_bytes()

    def fail(descriptor):
        assert path.read_bytes() == before
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        fitted("QDA").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_errors_of_the_file_system_name_the_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent[/\\]+model"):
        fitted("LDA").save(tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError, match="absent"):
        minrisk.load(tmp_path / "absent")


@pytest.mark.skipif(os.name != "posix", reason="links, modes and pipes")
def test_links_and_modes_are_kept_and_pipes_refused(path, tmp_path):
    path.touch(0o600)
    (tmp_path / "link").symlink_to(path)
    fitted("LDA").save(tmp_path / "link")
    assert type(minrisk.load(path)) is LDA
    assert path.stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="is a pipe or a device"):
        fitted("LDA").save(tmp_path / "pipe")


def test_truncated_files_and_files_of_other_kinds(path):
    fitted("LDA").save(path)
    data = path.read_bytes()
    for damaged in [*(data[:size] for size in range(0, len(data), 37)), pickle.dumps(LDA())]:
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match=r"model\.minrisk.*truncated, corrupted or not a"):
            minrisk.load(path)
    write_members(path, {"a.npy": npy(np.zeros(3))})
    with pytest.raises(ValueError, match="not a saved model"):
        minrisk.load(path)


def test_one_changed_number_is_noticed(path):
    model = fitted("LDA")
    model.save(path)
    mean = model.means_[1, 1]
    path.write_bytes(path.read_bytes().replace(mean.tobytes(), np.nextafter(mean, 9).tobytes()))
    with pytest.raises(ValueError, match="corrupted"):
        minrisk.load(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 4}, "format version 4, from a newer minrisk"),
        ({"format": "1"}, "format version '1' is not valid"),
        ({"model": "Popen"}, "unknown type 'Popen'"),
        ({"model": "QDA"}, "belong to another model"),
        ({"model": "MultinomialBayes"}, "parameters that MultinomialBayes does not"),
    ],
)
def test_other_versions_and_types(path, changes, message):
    fitted("LDA").save(path)
    members = members_of(path)
    document = json.dumps({**json.loads(members["model.json"]), **changes})
    write_members(path, {**members, "model.json": document})
    with pytest.raises(ValueError, match=message):
        minrisk.load(path)


@pytest.mark.parametrize(
    ("member", "data", "message"),
    [
        ("1.npy", npy_header((2**40,)), "size does not match its data"),
        ("1.npy", npy_header((2**27, 0)), "size does not match its data"),
        ("1.npy", npy(np.array([print], object)), "type object, which no model stores"),
        ("extra", b"", "members that belong to no model"),
        ("model.json", b"[" * 100_000, "corrupted"),
    ],
    ids=["huge", "huge-and-empty", "pickled", "extra", "nested"],
)
def test_members_that_no_model_has(path, member, data, message):
    fitted("LDA").save(path)
    write_members(path, {**members_of(path), member: data})
    with pytest.raises(ValueError, match=message):
        minrisk.load(path)


def test_members_larger_than_their_file(path):
    fitted("LDA").save(path)
    data, members = bytearray(path.read_bytes()), members_of(path)
    struct.pack_into("<II", data, data.rindex(b"PK\x01\x02") + 20, 2**31, 2**31)
    path.write_bytes(data)
    with pytest.raises(ValueError, match="claim to be larger than the file"):
        minrisk.load(path)
    write_members(path, members, zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        minrisk.load(path)


def globals_named_by(data):
    names = [arg for op, arg, _ in pickletools.genops(data) if op.name == "GLOBAL"]
    return {tuple(name.split()) for name in names if name.startswith("minrisk")}


@every_model
def test_pickles_name_only_public_classes(name):
    model = fitted(name).set_fit_request(sample_weight=True)
    model.predict(rows_for(name)[0])
    wrapper = minrisk.MinRiskClassifier(model).fit(*rows_for(name))
    data = pickle.dumps([wrapper, minrisk.make_scorer(None)], protocol=2)
    public = {type(model).__name__, "Cost", "MinRiskClassifier", "make_scorer"}
    assert globals_named_by(data) == {("minrisk", name) for name in public}


def test_a_newer_pickle():
    state = {**fitted("LDA").__getstate__(), "format": 4}
    with pytest.raises(ValueError, match="from a newer minrisk"):
        LDA().__setstate__(state)


FUZZ_ROUNDS = 150
ODD_VALUES = [
    *[None, True, -1, 0, 1, 2, 2**31, 2**70, 0.5, 1e308, "", "text", "gaussian", "blank", "empty"],
    *["histogram", "categorical", "number", [], [0], [[]], {"float": "nan"}, {"dict": []}],
]
ODD_NUMBERS = [0, -1, 1, 2, 100, 1e-320, 1e-200, 1e200, 1.7e308, -1.7e308, np.inf, np.nan]


def pick(rng, options):
    return options[rng.integers(len(options))]


def slots_in(node):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots_in(node[key])


def with_another_field(members, rng):
    document = json.loads(members["model.json"])
    slots = list(slots_in(document))
    (node, key), (other, other_key) = pick(rng, slots), pick(rng, slots)
    move = rng.integers(6)
    if move == 0:
        del node[key]
    elif move == 1:
        node[key], other[other_key] = copy.deepcopy((other[other_key], node[key]))
    else:
        node[key] = pick(rng, ODD_VALUES)
    return {**members, "model.json": json.dumps(document)}


def with_another_array(members, rng):
    name = pick(rng, [name for name in members if name != "model.json"])
    array = np.load(io.BytesIO(members[name]))
    if array.size and rng.random() < 0.7:
        cells = rng.random(array.shape) < pick(rng, [1 / array.size, 0.3, 1])
        array[cells] = np.array(pick(rng, ODD_NUMBERS)).astype(array.dtype)
    else:
        forms = [array[::-1], array[1:], array[..., 1:], array[None], array.ravel(), array[:0]]
        dtypes = ["f4", "i8", "u1", "?", "U3", "M8[s]"] * (array.dtype.kind != "U")
        array = pick(rng, [*forms, *(array.astype(dtype) for dtype in dtypes)])
    return {**members, name: npy(np.ascontiguousarray(array))}


@every_model
def test_fuzzed_bytes_are_refused_or_harmless(name, path):
    rng, model, (X, _) = np.random.default_rng(0), fitted(name), rows_for(name, 9)
    model.save(path)
    original, n_refused = np.frombuffer(path.read_bytes(), np.uint8), 0
    for _ in range(FUZZ_ROUNDS):
        data = original.copy()
        data[rng.integers(len(data))] ^= rng.integers(1, 256, dtype=np.uint8)
        path.write_bytes(data.tobytes())
        try:
            loaded = minrisk.load(path)
        except ValueError:
            n_refused += 1
        else:  # such as a timestamp in the zip
            assert_same(loaded, model, X)
    assert n_refused > FUZZ_ROUNDS / 2


@every_model
@pytest.mark.parametrize("mutate", [with_another_field, with_another_array])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_fuzzed_contents_are_refused_or_predict_without_nan(name, mutate, path):
    rng, (X, _) = np.random.default_rng(1), rows_for(name, 9)
    fitted(name).save(path)
    members, outcomes = members_of(path), set()
    for _ in range(FUZZ_ROUNDS):
        write_members(path, mutate(members, rng))
        try:
            loaded = minrisk.load(path)
        except ValueError:
            outcomes.add("refused")
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)
            try:
                proba, risks = loaded.predict_proba(X), loaded.predict_risk(X)
            except ValueError as error:  # a sound model, but of other columns, classes or values
                assert_blames_the_call(error)
                continue
        assert_allclose(proba.sum(axis=1), 1)
        assert not np.isnan(risks).any()
        outcomes.add("predicted")
    assert outcomes == {"refused", "predicted"}


def assert_blames_the_call(error):
    """A stream may be saved before it has the classes of its cost, or more weight than ddof."""
    causes = ("of X", "feature names", "cost", "the price of", "priors", "ddof")
    assert type(error) is ValueError
    assert any(cause in str(error) for cause in causes), error


@every_model
def test_the_files_of_each_release_still_load(name):
    expected, (X, _) = json.loads((SAVED / f"{name}.json").read_text()), rows_for(name, 9)
    pickled = pickle.loads((SAVED / f"{name}.pickle").read_bytes())
    for model in (minrisk.load(SAVED / f"{name}.minrisk"), pickled):
        assert type(model) is type(fitted(name))
        assert_allclose(model.predict_proba(X), expected["proba"], rtol=1e-9)
        assert_allclose(model.predict_risk(X)[:, [0, 1, 3]], expected["finite_risks"], rtol=1e-9)
        assert model.predict(X).tolist() == expected["decisions"]


def test_functions_and_reports_that_the_first_release_pickled():
    stored = pickle.loads((SAVED / "objects.pickle").read_bytes())
    assert len(stored["functions"]) == 30
    for path, function in stored["functions"].items():
        assert function is operator.attrgetter(path)(minrisk)
    assert stored["report"].risk == 0.25 and "best single action: 1" in str(stored["report"])
    assert stored["rule table"].to_dict()["decision"] == [0, 1]
    assert float(stored["estimate"]) == pytest.approx(0.25)
    assert stored["predictor"].predict([11]) == 1
    assert stored["scorer"](stored["wrapper"], [[0], [20]], [1, 1]) == -2.5
    assert minrisk.conditional_risk([0.5], stored["cost"]).tolist() == [[3, 1, 0.5]]
    with pytest.raises(ValueError, match="y has 7"):
        stored["waiting"].partial_fit([[0, 0]], [7])
    assert stored["waiting"].get_metadata_routing().fit.requests == {"sample_weight": True}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_saving_over_a_private_file_keeps_it_private(path, monkeypatch):
    path.touch(0o600)
    if os.geteuid() == 0:
        os.chown(path, 1234, 5678)
    before, synced = path.stat(), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor)))
    fitted("LDA").save(path)
    draft, folder = synced
    for found in (draft, path.stat()):
        assert (found.st_mode, found.st_uid, found.st_gid) == (
            before.st_mode,
            before.st_uid,
            before.st_gid,
        )
    assert folder.st_ino == path.parent.stat().st_ino


def add_saved_files(name):
    model, (X, _) = fitted(name), rows_for(name, 9)
    model.save(SAVED / f"{name}.minrisk")
    (SAVED / f"{name}.pickle").write_bytes(pickle.dumps(model, protocol=4))
    expected = {
        "proba": model.predict_proba(X).tolist(),
        "finite_risks": model.predict_risk(X)[:, [0, 1, 3]].tolist(),
        "decisions": model.predict(X).tolist(),
    }
    (SAVED / f"{name}.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    SAVED.mkdir(exist_ok=True)
    for name in SETTINGS:
        if not (SAVED / f"{name}.minrisk").exists():
            add_saved_files(name)
