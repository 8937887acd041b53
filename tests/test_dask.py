"""minrisk.dask against one local fit, on the threaded scheduler and on a real cluster."""

import os
import threading
import warnings

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

import minrisk
import minrisk.dask
from minrisk import LDA, QDA, Cost, DataWarning, HistogramBayes, MultinomialBayes, NaiveBayes

CHUNKS = (0, 150, 1, 0, 249, 100, 60, 40, 0)
COST = {"a": {"go": 0, "stop": 2}, "b": {"go": 1, "stop": 1.5}, "c": {"go": 5, "stop": 0}}
PRIORS = {"c": 0.5, "a": 0.3, "b": 0.2}
MODELS = [
    NaiveBayes(),
    NaiveBayes(bins=[2.0, 4.0]),
    NaiveBayes(bins={0: [3.0], 1: 7}, kinds={2: "gaussian"}),
    NaiveBayes(bins=5, strategy="uniform"),
    HistogramBayes(),
    HistogramBayes(bins=[2.0, 4.0]),
    LDA(ddof=1),
    QDA(shrinkage="auto"),
    MultinomialBayes(),
]


@pytest.fixture(scope="module")
def rows():
    """Sorted by class, so that most partitions lack most classes."""
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], 200)
    X = rng.gamma(2 + codes[:, None], size=(600, 3))
    weights = rng.integers(0, 4, 600).astype(float)
    weights[500:560] = 0
    return X, np.array(["a", "b", "c"])[codes], weights


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(1)
    y = np.repeat([0, 1], 200)
    frame = pd.DataFrame(
        {
            "size": rng.normal(y, 1),
            "town": pd.array(np.repeat(list("pqrst"), 80), "str"),
            "member": rng.random(400) < 0.3 + 0.4 * y,
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 99, 400), "D"),
            "y": y,
            "weight": rng.integers(1, 4, 400),
        }
    )
    frame.loc[:99, "size"] = np.nan
    frame.loc[100:199, "town"] = None
    frame.loc[[250, 390], "size"] = np.nan
    frame.loc[300:349, "y"] = 0
    return frame


def chunked(array):
    return da.from_array(array, chunks=(CHUNKS, *[2] * (array.ndim - 1)))


def with_params(model, **params):
    return type(model)(**{**model.get_params(), **params})


def assert_same_model(found, expected, X):
    assert_array_equal(found.classes_, expected.classes_, strict=True)
    for key, edges in getattr(expected, "bin_edges_", {}).items():
        assert_array_equal(found.bin_edges_[key], edges)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), rtol=1e-9)
    assert_array_equal(found.predict(X), expected.predict(X))


@pytest.mark.parametrize("model", MODELS, ids=repr)
@pytest.mark.parametrize("weighted", [False, True])
def test_fit_equals_one_local_fit(rows, model, weighted):
    X, y, weights = rows
    model = with_params(model, cost=COST, priors=PRIORS)
    found = minrisk.dask.fit(model, chunked(X), chunked(y), chunked(weights) if weighted else None)
    assert not hasattr(model, "classes_")
    assert found.get_params() == model.get_params()
    assert_same_model(found, model.fit(X, y, weights if weighted else None), X)


def test_an_earlier_fit_is_forgotten_and_the_result_goes_on_learning(rows):
    X, y, _ = rows
    used = QDA().fit(X[:, :2] + 9, y)
    found = minrisk.dask.fit(used, da.from_array(X[::2], chunks=70), y[::2])
    assert_same_model(found.partial_fit(X[1::2], y[1::2]), QDA().fit(X, y), X)
    assert used.n_features_in_ == 2


@pytest.mark.parametrize("form", [list, pd.Series, lambda y: da.from_array(y, chunks=77)])
def test_labels_need_not_be_chunked_like_known_rows(rows, form):
    X, y, _ = rows
    y = np.unique(y, return_inverse=True)[1]
    assert_same_model(minrisk.dask.fit(LDA(), chunked(X), form(y)), LDA().fit(X, y), X)


def test_unknown_chunk_sizes(rows):
    X, y, _ = rows
    kept, mask = X[:, 0] > 2, chunked(X[:, 0]) > 2
    some = chunked(X)[mask]
    found = minrisk.dask.fit(NaiveBayes(), some, chunked(y)[mask])
    expected = NaiveBayes().fit(X[kept], y[kept])
    assert_same_model(found, expected, X)
    assert_array_equal(minrisk.dask.predict(found, some).compute(), expected.predict(X[kept]))
    with pytest.raises(TypeError, match="y must be a Dask array or series with the partitions"):
        minrisk.dask.fit(LDA(), some, y[kept])
    with pytest.raises(ValueError, match="y has 1 partitions and X has 9"):
        minrisk.dask.fit(LDA(), some, da.from_array(y[kept]))
    with pytest.raises(ValueError, match=r"in partition 1: .* y has length 150"):
        minrisk.dask.fit(LDA(), some.blocks[:2], chunked(y).blocks[:2])


def test_sparse_chunks(rows):
    X, y, _ = rows
    sparse = da.from_array(X, chunks=(250, 3)).map_blocks(scipy.sparse.csr_array)
    found, expected = minrisk.dask.fit(MultinomialBayes(), sparse, y), MultinomialBayes().fit(X, y)
    assert_allclose(minrisk.dask.predict_proba(found, sparse).compute(), expected.predict_proba(X))


@pytest.mark.parametrize("bins", ["auto", {"size": [0.5], "seen": [pd.Timestamp("2020-02-01")]}])
@pytest.mark.parametrize("cls", [NaiveBayes, HistogramBayes])
def test_frames_whose_partitions_lack_columns_and_categories(frame, cls, bins):
    lazy, columns = dd.from_pandas(frame, chunksize=50), ["size", "town", "member", "seen"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        found = minrisk.dask.fit(cls(bins=bins), lazy[columns], lazy["y"], lazy["weight"])
        expected = cls(bins=bins).fit(frame[columns], frame["y"], frame["weight"])
    doubts = [w for w in caught if w.category is DataWarning]
    assert len(doubts) == (2 if cls is HistogramBayes else 0)
    for doubt in doubts:
        assert "202 rows with a missing cell in the columns ['size', 'town']" in str(doubt.message)
        assert doubt.filename == __file__
    assert_same_model(found, expected, frame[columns][200:])
    assert found.feature_names_in_.tolist() == columns


def test_a_class_that_only_skipped_rows_have_is_refused():
    X = np.array([[np.nan, 1], [np.nan, 2], [1, np.nan], [2, np.nan], [1, 1], [2, 2]])
    y = [7, 7, 8, 8, 0, 1]
    with pytest.raises(ValueError, match=r"every row of the classes \[7, 8\] has a missing cell"):
        minrisk.dask.fit(HistogramBayes(), da.from_array(X, chunks=2), y)
    with pytest.raises(ValueError, match="no row of X is usable: 4 rows"):
        minrisk.dask.fit(HistogramBayes(), da.from_array(X[:4], chunks=2), y[:4])


def test_doubts_are_about_the_whole_and_come_once():
    frame = pd.DataFrame({"sex": ["Male"] * 4 + ["male"] * 4, "x": range(8), "y": [0, 1] * 4})
    lazy = dd.from_pandas(frame, npartitions=4)
    with pytest.warns(DataWarning, match="differ only in case") as caught:
        minrisk.dask.fit(NaiveBayes(bins=[3.5]), lazy[["sex", "x"]], lazy[["y"]])
    assert len(caught) == 1
    assert str(caught[0].message).count("column-vector") == 1
    assert "one bin" not in str(caught[0].message)


def test_two_spellings_of_a_label_in_two_partitions():
    with pytest.warns(DataWarning, match="y has 'Ill' and 'ill'"):
        minrisk.dask.fit(NaiveBayes(), da.ones((4, 1), chunks=2), ["ill", "well", "Ill", "well"])


def test_edges_of_many_rows_are_near_the_quantiles_and_keep_rare_values():
    rng, n = np.random.default_rng(2), 400_000
    X = np.column_stack([np.sort(rng.exponential(size=n)), np.zeros(n), np.full(n, np.nan)])
    X[123_456, 1], X[-4:, 2] = 7, [1, 2, 3, 4]
    lazy, y = da.from_array(X, chunks=((150_000, *[25_000] * 10), 3)), rng.integers(0, 2, n)
    edges = minrisk.dask.fit(NaiveBayes(bins=10), lazy, y).bin_edges_
    assert_allclose(X[:, 0].searchsorted(edges[0]) / n, np.arange(1, 10) / 10, atol=1e-3)
    assert edges[1].tolist() == [3.5]
    assert edges[2].tolist() == [1.5, 2.5, 3.5]
    edges = minrisk.dask.fit(NaiveBayes(bins=4, strategy="uniform"), lazy, y).bin_edges_
    assert_allclose(edges[0], np.linspace(X[0, 0], X[-1, 0], 5)[1:-1])


@pytest.mark.parametrize(
    ("model", "n_passes"),
    [
        (NaiveBayes(), 2),
        (NaiveBayes(bins={"x": [0.5]}), 1),
        (NaiveBayes(kinds={"x": "gaussian"}), 1),
        (HistogramBayes(bins=[0.5]), 1),
    ],
    ids=repr,
)
def test_the_source_is_read_once_a_pass_and_not_to_build_a_prediction(model, n_passes):
    reads = []
    piece = pd.DataFrame({"x": [0.0, 1.0], "word": ["u", "v"], "y": [0, 1]})

    def read(number, _):
        reads.append(number)
        return piece

    # The argument keeps Dask from taking this frame for that of another case.
    lazy = dd.from_map(read, range(3), args=[repr(model)], meta=piece[:0])
    found = minrisk.dask.fit(model, lazy[["x", "word"]], lazy["y"])
    minrisk.dask.predict(found, lazy[["x", "word"]])
    minrisk.dask.predict_proba(found, lazy[["x", "word"]])
    assert sorted(reads) == sorted([0, 1, 2] * n_passes)


def amount_cost(X):
    return Cost.zero_one().with_action("review", np.asarray(X)[:, 0] / 10)


@pytest.mark.parametrize(
    "model",
    [
        NaiveBayes(cost=COST),
        LDA(cost=amount_cost),
        minrisk.MinRiskClassifier(LogisticRegression(), cost=amount_cost),
        minrisk.TreeAugmentedBayes(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_predictions_equal_local_ones(rows, model):
    X, y, _ = rows
    model.fit(X, np.unique(y, return_inverse=True)[1] if callable(model.cost) else y)
    decisions, proba = model.predict(X), model.predict_proba(X)
    lazy = minrisk.dask.predict(model, chunked(X)), minrisk.dask.predict_proba(model, chunked(X))
    assert (lazy[0].dtype, lazy[0].shape, lazy[1].shape) == (decisions.dtype, (600,), (600, 3))
    assert_array_equal(lazy[0].compute(), decisions, strict=True)
    assert_allclose(lazy[1].compute(), proba)

    frame = dd.from_pandas(pd.DataFrame(X, index=np.arange(600) * 2), npartitions=4)
    frame = frame[frame.index.to_series() >= 400]
    found = frame.assign(action=minrisk.dask.predict(model, frame)).compute()
    assert found["action"].tolist() == decisions[200:].tolist()
    found = minrisk.dask.predict_proba(model, frame).compute()
    assert found.columns.tolist() == model.classes_.tolist()
    assert found.index.tolist() == list(range(400, 1200, 2))
    assert_allclose(found, proba[200:])


def test_cost_functions(rows):
    X, y, _ = rows
    found = minrisk.dask.fit(NaiveBayes(cost=amount_cost), chunked(X), chunked(y))
    assert found.actions_.tolist() == ["a", "b", "c", "review"]
    replaced = LDA().fit(X, y).replace(cost=amount_cost)
    assert_array_equal(minrisk.dask.predict(replaced, chunked(X)).compute(), replaced.predict(X))
    with pytest.raises(ValueError, match="Make cost a function of X"):
        minrisk.dask.predict(found.replace(cost=amount_cost(X)), chunked(X))


def test_a_lazy_result_keeps_the_model_of_its_call(rows):
    X, y, _ = rows
    model = LDA().fit(X, y)
    expected, lazy = model.predict(X), minrisk.dask.predict(model, chunked(X))
    model.fit(X, y[::-1])
    assert_array_equal(lazy.compute(), expected)


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_errors_name_the_partition(rows, model):
    X, y, _ = rows
    bad = X.copy()
    bad[403, 1] = np.inf
    if isinstance(model, NaiveBayes | HistogramBayes):  # a binned column takes an infinity
        X, bad, model = X.round(), bad.round(), type(model)(kinds="categorical")
    with pytest.raises(ValueError, match="in partition 5: X has inf in row 3, column 1"):
        minrisk.dask.fit(model, chunked(bad), y)
    model = with_params(model).fit(X, y)
    for lazy in (chunked(bad), dd.from_dask_array(chunked(bad))):
        with pytest.raises(ValueError, match="in partition 5: X has inf in row 3, column 1"):
            minrisk.dask.predict(model, lazy).compute()


def test_a_column_that_changes_type_names_the_partitions():
    X = da.from_array(np.array([[1], [2], ["n/a"], ["3"]], object), chunks=2)
    with pytest.raises(ValueError, match="adding partition 1 to partition 0: column 0 of X holds"):
        minrisk.dask.fit(NaiveBayes(), X, [0, 1, 0, 1])


def test_bad_calls(rows):
    X, y, _ = rows
    lazy, wrapper = chunked(X), minrisk.MinRiskClassifier(LogisticRegression())
    fit, predict = minrisk.dask.fit, minrisk.dask.predict
    for call, error, message in [
        (lambda: fit(wrapper, lazy, y), TypeError, "can be merged, not MinRiskClassifier"),
        (lambda: fit(LDA, lazy, y), TypeError, "not the class LDA itself"),
        (lambda: fit(LDA(), X, y), TypeError, "X must be a Dask array or data frame"),
        (lambda: fit(LDA(), lazy[:, 0], y), ValueError, "X must be 2-D"),
        (lambda: fit(LDA(), lazy, y[1:]), ValueError, "y has length 599"),
        (lambda: fit(LDA(), lazy, lazy), ValueError, "y must be .* one value a row"),
        (lambda: fit(LDA(), lazy, None), ValueError, "y is None"),
        (lambda: fit(LDA(), lazy[:0], y[:0]), ValueError, "X has 0 rows"),
        (lambda: fit(LDA(), lazy, y, np.zeros(600)), ValueError, "zero for every row"),
        (lambda: fit(LDA(priors={"a": 0.5, "z": 0.5}), lazy, y), ValueError, "priors has 'z'"),
        (lambda: predict(LDA(), lazy), ValueError, "not fitted"),
        (lambda: predict(LogisticRegression(), lazy), TypeError, "the source of a Policy"),
        (lambda: predict(LDA().fit(X, y), lazy[:, :2]), ValueError, "X has 2 features"),
    ]:
        with pytest.raises(error, match=message):
            call()


def unseen_town():
    model = NaiveBayes().fit(pd.DataFrame({"town": ["p", "q"]}), [0, 1])
    lazy = dd.from_pandas(pd.DataFrame({"town": ["p", "q", "z", "q"]}), npartitions=2)
    return minrisk.dask.predict(model, lazy)


def test_a_prediction_warns_when_it_is_computed():
    lazy = unseen_town()
    with pytest.warns(DataWarning, match=r"not seen in training.*'z'"):
        lazy.compute(scheduler="threads")


class TestOnACluster:
    @pytest.fixture(scope="class")
    @staticmethod
    def client():
        with (
            dask.config.set({"distributed.scheduler.http.routes": []}),
            LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
        ):
            yield client

    @pytest.mark.parametrize("model", [MODELS[i] for i in (0, 5, 6, 7, 8)], ids=repr)
    def test_fit_and_predict(self, client, rows, model):
        X, y, weights = rows
        model = with_params(model, cost=COST, priors=PRIORS)
        found = minrisk.dask.fit(model, chunked(X), chunked(y), chunked(weights))
        assert_same_model(found, model.fit(X, y, weights), X)
        assert_array_equal(minrisk.dask.predict(found, chunked(X)).compute(), model.predict(X))

    def test_rows_and_labels_stay_together_through_a_shuffle(self, client):
        x = np.random.default_rng(3).integers(0, 2, 2000)
        frame = pd.DataFrame({"x": x, "y": x, "key": np.arange(2000)})
        lazy = dd.from_pandas(frame, npartitions=8).shuffle("key")
        found = minrisk.dask.fit(NaiveBayes(bins=[0.5]), lazy[["x"]], lazy["y"])
        assert_array_equal(found.counts_["x"], np.diag(np.bincount(x)))

    def test_a_workers_warning_reaches_the_client(self, client):
        arrived, seen = threading.Event(), []
        with warnings.catch_warnings():
            warnings.simplefilter("always", DataWarning)

            def show(message, category, *_):
                if category is DataWarning:
                    seen.append(str(message))
                    arrived.set()

            warnings.showwarning = show
            unseen_town().compute()
            assert arrived.wait(60)
        assert len(seen) == 1
        assert "'z'" in seen[0]

    def test_a_worker_lost_part_way(self, client, rows, tmp_path):
        X, y, _ = rows

        def die_once(block):
            """The worker that is about to read its third block ends itself."""
            with open(tmp_path / str(os.getpid()), "a") as log:
                log.write(".")
                is_third = log.tell() == 3
            if is_third:
                try:
                    (tmp_path / "lost").mkdir()
                except FileExistsError:
                    return block
                os._exit(1)
            return block

        before = set(client.run(os.getpid).values())
        lazy = da.from_array(X, chunks=(30, 3)).map_blocks(die_once, meta=X[:0])
        found = minrisk.dask.fit(NaiveBayes(bins=[2.0, 4.0]), lazy, y)
        assert len(before) == 2
        assert len(before & set(client.run(os.getpid).values())) == 1
        for j, counts in NaiveBayes(bins=[2.0, 4.0]).fit(X, y).counts_.items():
            assert_array_equal(found.counts_[j], counts)
