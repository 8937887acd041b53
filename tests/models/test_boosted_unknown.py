"""What a BoostedBayes has never seen is averaged out, however the model is served."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

import minrisk
from minrisk import BoostedBayes, DataWarning, reference
from minrisk._models.boosted.readings import UNKNOWN
from minrisk._models.boosted.unknown import WeightedCodes, with_stand_ins

pytestmark = pytest.mark.filterwarnings("ignore:.*not seen in training")


def chance(model, **row):
    return model.predict_proba(pd.DataFrame({name: [v] for name, v in row.items()}))[0, 1]


@pytest.mark.parametrize("n_merchants", [3, 20, 400])
@pytest.mark.parametrize("as_text", [True, False])
def test_a_new_merchant_gets_the_class_share(n_merchants, as_text):
    rng = np.random.default_rng(n_merchants)
    merchant = rng.integers(n_merchants, size=20_000)
    y = rng.random(20_000) < np.where(merchant % 10 == 1, 0.5, 0.005)
    X = pd.DataFrame({"m": merchant, "x": rng.normal(size=20_000)})
    X["m"] = "m" + X["m"].astype(str) if as_text else X["m"].astype("category")
    model = BoostedBayes().fit(X, y)
    for unknown in ("new" if as_text else 9999, None):
        rows = X[:500].assign(m=unknown)
        assert model.predict_proba(rows)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)
        assert model.predict_proba(rows)[:, 1].std() < y.mean() / 2


@pytest.mark.parametrize("n_categories", [3, 100])
def test_a_new_category_does_not_borrow_the_evidence_of_a_hole(n_categories):
    rng = np.random.default_rng(0)
    phone = rng.integers(n_categories, size=8000).astype(str).astype(object) + "x"
    phone[rng.random(8000) < 0.05] = None
    y = rng.random(8000) < np.where(pd.isna(phone), 0.9, 0.05)
    model = BoostedBayes().fit(pd.DataFrame({"phone": phone}), y)
    assert chance(model, phone=None) == pytest.approx(0.9, abs=0.05)
    with pytest.warns(DataWarning, match="not seen in training"):
        assert chance(model, phone="fax") == pytest.approx(y.mean(), abs=0.02)


@pytest.mark.parametrize("n_rows", [800, 6000])
def test_a_first_hole_is_not_the_median(n_rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n_rows)
    y = rng.random(n_rows) < np.where(abs(x) > 1, 0.8, 0.02)
    model = BoostedBayes().fit(pd.DataFrame({"x": x}), y)
    assert chance(model, x=np.nan) == pytest.approx(y.mean(), abs=0.03)


@pytest.mark.parametrize("kind", ["numbers", "categories"])
@pytest.mark.parametrize("joined", [np.logical_and, np.logical_xor])
def test_columns_that_act_together(kind, joined):
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 12_000))
    y = rng.random(12_000) < np.where(joined(a > 0, b > 0), 0.9, 0.05)
    X, yes, no, unknown = pd.DataFrame({"a": a, "b": b}), 1.0, -1.0, np.nan
    if kind == "categories":
        X, yes, no, unknown = (X > 0).map({True: "up", False: "down"}.get), "up", "down", "new"
    model = BoostedBayes().fit(X, y)
    for value, is_up in ((yes, True), (no, False)):
        right = np.where(joined([True, False], is_up), 0.9, 0.05).mean()
        assert chance(model, a=unknown, b=value) == pytest.approx(right, abs=0.1)
        assert chance(model, a=value, b=unknown) == pytest.approx(right, abs=0.1)
    assert chance(model, a=unknown, b=unknown) == pytest.approx(y.mean(), abs=0.1)


def test_the_other_columns_still_count_with_several_classes():
    rng = np.random.default_rng(0)
    shop, x = rng.integers(12, size=20_000), rng.normal(size=20_000)
    effects, slopes = rng.normal(size=(12, 4)), np.array([0, 1, -1, 0.5])
    y = (effects[shop] + np.outer(x, slopes) + rng.gumbel(size=(20_000, 4))).argmax(axis=1)
    model = BoostedBayes().fit(
        pd.DataFrame({"shop": np.array(list("abcdefghijkl"))[shop], "x": x}), y
    )
    grid = np.linspace(-1.5, 1.5, 7)
    right = softmax(effects[:, None] + np.outer(grid, slopes), axis=2).mean(axis=0)
    assert_allclose(model.predict_proba(pd.DataFrame({"shop": "new", "x": grid})), right, atol=0.08)


def test_stand_ins_change_no_answer_for_a_known_value():
    rng = np.random.default_rng(0)
    by_code = np.append(np.arange(1, 9), UNKNOWN).astype(np.uint8)
    lows = rng.integers(1, 9, (300, 6))
    spans = rng.integers(0, 9 - lows)
    is_turned = rng.random(lows.shape) < 0.5
    lows, spans = np.where(is_turned, [lows + spans + 1, 254 - spans], [lows, spans])
    questions = np.stack([0 * lows, lows, spans], axis=2).astype(np.int32)
    questions[::7, 5] = 0, 255, 0  # a question that is not asked
    sample = WeightedCodes({0: np.arange(8)}, np.arange(1, 9) / 36)
    readings, changed = with_stand_ins([(0, by_code)], questions, sample)
    read = np.array([own for _, own in readings], int)
    for before, after in zip(questions, changed, strict=True):
        cells = reference._cells_asked(after, read)
        assert_array_equal(cells[:-1], reference._cells_asked(before, read)[:-1])
        assert cells[-1] in cells[:-1]


@pytest.fixture(scope="module")
def served():
    """A model, and rows with new categories, first holes and holes that are evidence."""
    rng, n = np.random.default_rng(0), 7000
    X = pd.DataFrame(
        {
            "phone": rng.choice(["a", "b", "c", "d", None], n),
            "shop": rng.integers(60, size=n).astype(float),
            "x": rng.normal(size=n),
        }
    )
    logits = 3 * X["phone"].isna() + (X["phone"] == "b") + X["shop"] % 3 + X["x"] - 2
    model = BoostedBayes(kinds={"shop": "categorical"}, max_tables=60)
    model.fit(X, rng.random(n) < expit(logits))
    values = [["b", "new", None], [7.0, 99.0, np.nan], [-1.0, 1.0, np.nan]]
    return model, pd.MultiIndex.from_product(values, names=X.columns).to_frame(index=False)


def test_the_reference_explanations_and_a_saved_file_agree(served, tmp_path):
    model, X = served
    proba, fitted = model.predict_proba(X), model._require_fit()
    assert (proba[18:, 1] > proba[9:18, 1] + 0.1).all()
    rows = fitted.likelihood.numbers(fitted.read(X))
    scores = reference._log_likelihood(fitted.likelihood.formula, rows)
    assert_allclose(reference.posterior(scores, model.priors_), proba)
    assert_allclose(reference.posterior(minrisk.explain(model, X).sum(1), model.priors_), proba)
    model.save(tmp_path / "model")
    assert_array_equal(minrisk.load(tmp_path / "model").predict_proba(X), proba)


def test_the_compiled_predictor_and_the_c_function_agree(served):
    model, X = served
    predictor, decisions = model.compile(), model.predict(X)
    assert (decisions[18:] != decisions[9:18]).any()
    assert_allclose([predictor.predict_proba(row) for row in X.values], model.predict_proba(X))
    rows = np.ascontiguousarray(X.assign(phone=X["phone"].map({"b": 1, "new": -1})), float)
    found = [predictor.c_function(predictor.c_context, row.ctypes.data, 3) for row in rows]
    assert_array_equal(model.actions_[found], decisions)


def test_sql_agrees(served):
    duckdb, (model, X) = pytest.importorskip("duckdb"), served
    database = duckdb.connect()
    database.register("payments", X)
    found = database.sql(minrisk.export.to_sql(model, "payments")).df()
    assert_allclose(found.iloc[:, -1], model.predict_proba(X)[:, 1])


def test_onnx_agrees(served):
    runtime, (model, X) = pytest.importorskip("onnxruntime"), served
    session = runtime.InferenceSession(minrisk.export.to_onnx(model).SerializeToString())
    feed = {name: column.to_numpy() for name, column in X.fillna({"phone": ""}).items()}
    assert_allclose(session.run(None, feed)[1], model.predict_proba(X))


@pytest.mark.parametrize("n_rows", [500, 4000])
def test_a_column_that_no_table_reads_is_not_kept(n_rows, tmp_path, recwarn):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "email": [f"user{i}@example.com" for i in range(n_rows)],
            "firm": "owner@example.com",
            "x": rng.normal(size=n_rows),
        }
    )
    model = BoostedBayes().fit(X, rng.random(n_rows) < expit(2 * X["x"]))
    model.save(tmp_path / "model")
    assert b"example.com" not in (tmp_path / "model").read_bytes()
    assert "example.com" not in minrisk.export.to_sql(model, "rows")
    assert not model.categories_
    recwarn.clear()
    assert_array_equal(model.predict_proba(X.assign(email="a", firm="b")), model.predict_proba(X))
    assert not recwarn


def test_only_the_columns_that_are_read_are_coded():
    X = np.random.default_rng(0).normal(size=(7000, 100))
    model = BoostedBayes(max_tables=4).fit(X, X[:, :50].sum(axis=1) > 0)
    (term,) = model._require_fit().likelihood.formula.terms
    assert 0 < len(term.codings) <= 4 * 6


def test_tables_stored_in_the_second_format_average_too():
    model = minrisk.load(Path(__file__).with_name("saved") / "BoostedBayes-col.minrisk")
    X = pd.DataFrame({"amount": 100.0, "age": np.arange(18.0, 79), "region": "north"})
    X["time"] = pd.Timestamp("2024-03-02", tz="UTC")
    tables, columns = model._statistics, model._require_fit()
    # Without the blended tables, for which a hole was never evidence.
    formula = tables._replace(pairs=None).formula()

    def posteriors(rows):
        rows = columns.likelihood.numbers(columns.read(rows))
        return reference.posterior(reference._log_likelihood(formula, rows), model.priors_)[:, 0]

    by_age, (found,) = posteriors(X), posteriors(X[:1].assign(age=np.nan))
    assert found == pytest.approx(by_age.mean(), abs=0.01)
    assert abs(np.median(by_age) - by_age.mean()) > 0.02
