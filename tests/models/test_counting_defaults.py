"""The counting models give sound answers with their default settings."""

import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

import minrisk
import minrisk.dask
from minrisk import LDA, QDA, HistogramBayes, NaiveBayes

both = pytest.mark.parametrize("cls", [NaiveBayes, HistogramBayes])


def shared_out(counts, pseudo_rows):
    return pseudo_rows * counts.sum(axis=1, keepdims=True) / counts.sum()


def left_out_likelihood(counts, pseudo_rows):
    """Straight from the definition, one cell at a time."""
    total, added = 0, shared_out(counts, pseudo_rows)[:, 0]
    for (k, _), count in np.ndenumerate(counts):
        if count:
            rest = count - min(count, 1) + added[k] / counts.shape[1]
            total += count * np.log(rest / (counts[k].sum() - min(count, 1) + added[k]))
    return total


@pytest.mark.parametrize("scale", [1, 0.4])
@pytest.mark.parametrize("seed", range(4))
def test_auto_alpha_maximises_the_left_out_likelihood(seed, scale):
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(12, 0.2 + seed), 3)
    counts = scale * rng.multinomial([200, 60, 8], shares)
    tried = np.geomspace(1, 1e4, 600)
    added = shared_out(counts, max(tried, key=lambda m: left_out_likelihood(counts, m)))
    joint = (counts + added / 12) / (counts.sum() + added.sum())
    model = HistogramBayes.from_counts(counts, bins=np.arange(1, 12), alpha="auto")
    assert_allclose(model.predict_proba(np.arange(12)[:, None]).T, joint / joint.sum(0), rtol=0.01)


def test_each_column_gets_its_own_smoothing():
    rng = np.random.default_rng(0)
    y = rng.random(2000) < 0.3
    X = np.column_stack([y, rng.integers(200, size=2000)])
    model = NaiveBayes(kinds="categorical").fit(X, y)
    assert model.predict_proba([[1, np.nan]])[0, 1] > 0.999
    noise = np.column_stack([np.full(200, np.nan), np.arange(200)])
    assert_allclose(model.predict_proba(noise)[:, 1], y.mean(), atol=0.05)


def test_a_large_table_is_smoothed_as_its_column_is_among_others():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=5000)
    X = np.column_stack([rng.normal(y), rng.normal(y)])
    edges = np.linspace(-30, 30, 5000)
    alone = HistogramBayes(bins=edges).fit(X[:, :1], y).predict_proba(X[:50, :1])
    among = NaiveBayes(bins={0: edges}).fit(X, y).predict_proba(X[:50] * [1, np.nan])
    assert_allclose(alone, among)


def test_an_empty_cell_keeps_the_share_of_a_rare_class():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(10_000, 1)) + rng.normal(0, 0.2, (10_000, 2)), np.arange(10_000) < 20
    assert_allclose(HistogramBayes().fit(X, y).predict_proba([[-3, 3]])[0, 1], 0.002)


def test_the_risk_of_a_sparse_table_of_colours_is_its_held_out_error():
    pytest.importorskip("PIL")
    from sklearn.datasets import load_sample_images

    pixels = np.vstack([image.reshape(-1, 3) for image in load_sample_images().images])
    rows = np.random.default_rng(0).choice(len(pixels), 60_000, replace=False)
    X, y = pixels[rows], rows >= len(pixels) // 2
    model = HistogramBayes(bins=np.arange(8, 256, 8)).fit(X[:20_000], y[:20_000])
    error = 1 - model.score(X[20_000:], y[20_000:])
    assert model.bayes_risk().value == pytest.approx(error, abs=0.02)


@pytest.mark.filterwarnings("ignore::minrisk.DataWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: HistogramBayes(bins=[0.0]),
        lambda: LDA(missing="ignore"),
        lambda: QDA(missing="ignore"),
    ],
    ids=["HistogramBayes", "LDA", "QDA"],
)
def test_skipped_rows_count_in_the_priors_however_the_model_is_made(make, tmp_path):
    rng = np.random.default_rng(0)
    y, weights = np.where(np.arange(600) % 3, "legit", "fraud"), rng.uniform(1, 2, 600)
    X = rng.normal(size=(600, 2))
    X[(y == "fraud") & (rng.random(600) < 0.8), 1] = np.nan
    X[:10, 0] = X[300:310, 0] = np.nan  # whole batches, the first among them
    stream = make()
    for rows in np.split(np.arange(600), [10, 300, 310]):
        stream.partial_fit(X[rows], y[rows], sample_weight=weights[rows])
    halves = [make().fit(X[rows], y[rows], weights[rows]) for rows in np.split(np.arange(600), 2)]
    whole = make().fit(X, y, weights)
    whole.save(tmp_path / "model")
    for model in [
        whole,
        stream,
        halves[0].merge(halves[1]),
        minrisk.dask.fit(make(), da.from_array(X, chunks=(10, 2)), y, weights),
        minrisk.load(tmp_path / "model"),
        pickle.loads(pickle.dumps(stream)),
    ]:
        share = np.average(y == "fraud", weights=weights)
        assert model.priors_[0] == pytest.approx(share)
        assert model.predict_proba([[np.nan, np.nan]])[0, 0] == pytest.approx(share)


@pytest.mark.parametrize("common", [0, 1])
@pytest.mark.parametrize(
    "model", [QDA(), LDA(), NaiveBayes(kinds="gaussian"), NaiveBayes(kinds="kernel")], ids=repr
)
def test_a_rare_flag_that_one_class_never_had(model, common):
    rng = np.random.default_rng(0)
    y = (np.arange(2000) < 100) ^ common
    X = np.column_stack([rng.normal(y), (rng.random(2000) < 0.02) & (y == 0)])
    unflagged = X[X[:, 1] == 0]
    without = model.fit(X[:, :1], y).predict_proba(unflagged[:, :1])
    assert_allclose(model.fit(X, y).predict_proba(unflagged), without, atol=0.1)


def test_qda_where_two_flags_agree_in_one_class_only():
    rng = np.random.default_rng(0)
    y, first = np.arange(4000) < 200, rng.random(4000) < 0.5
    second = first ^ (~y & (rng.random(4000) < 0.01))
    X = np.column_stack([first, second]) * 1.0
    assert QDA().fit(X, y).predict_proba([[1, 1], [0, 0]])[:, 1] == pytest.approx(0.05, abs=0.01)


@pytest.mark.parametrize("n_rows", [10, 24, 38])
@pytest.mark.parametrize("cls", [LDA, QDA])
def test_too_few_rows_for_a_covariance(cls, n_rows):
    y = np.arange(2000) % 2
    X = np.random.default_rng(0).normal(size=(2000, 20)) + 0.6 * y[:, None]
    model = cls().fit(X[:n_rows], y[:n_rows])
    assert log_loss(y[100:], model.predict_proba(X[100:])) < (1.5 if n_rows == 10 else np.log(2))


@pytest.mark.parametrize("cls", [LDA, QDA])
def test_small_weights_are_not_taken_for_too_few_rows(cls):
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    X = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 4))
    weighted = cls().fit(X, y, np.full(200, 1 / 200))
    assert_allclose(weighted.covariance_, cls().fit(X, y).covariance_)


@pytest.mark.parametrize("offset", [0, -968, 1e6])
def test_a_kernel_column_that_is_constant_in_one_class(offset):
    x = np.append(np.random.default_rng(0).normal(960, 5, 500), np.full(500, 968)) + offset
    model = NaiveBayes(kinds="kernel").fit(x[:, None], np.arange(1000) >= 500)
    proba = model.predict_proba(np.array([[968], [966]]) + offset)[:, 1]
    assert_allclose(proba, [1, 0], atol=0.01)


@both
@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("strategy", ["quantile", "uniform"])
def test_infinities_go_to_the_outer_bins(cls, strategy, sign):
    x = np.append(np.linspace(0, 1, 990), [sign * np.inf] * 10)[:, None]
    y = x[:, 0] > 0.5
    local = cls(bins=4, strategy=strategy).fit(x, y)
    assert_allclose(local.bin_edges_[0], [0.25, 0.5, 0.75], atol=0.01)
    assert_allclose(*local.predict_proba([[sign * np.inf], [sign * 9]]))
    spread = minrisk.dask.fit(cls(bins=4, strategy=strategy), da.from_array(x, chunks=300), y)
    assert_allclose(spread.bin_edges_[0], local.bin_edges_[0])


@both
def test_an_infinity_among_few_values_has_a_bin_of_its_own(cls):
    x = np.array([np.inf, 1, -np.inf] * 100)[:, None]
    assert cls().fit(x, [0, 1, 2] * 100).predict([[np.inf], [1], [-np.inf]]).tolist() == [0, 1, 2]


@both
def test_a_stream_with_its_edges_given_equals_one_fit(cls):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=900), "shop": rng.choice(list("abcdefgh"), 900)})
    y, edges = rng.random(900) < expit(X["x"]), np.linspace(-3, 3, 40)
    stream = cls(bins=edges).partial_fit(X[:300], y[:300]).partial_fit(X[300:600], y[300:600])
    merged = stream.merge(cls(bins=edges).fit(X[600:], y[600:]))
    assert_allclose(merged.predict_proba(X), cls(bins=edges).fit(X, y).predict_proba(X))
