"""What only the C file has: its codes, its function for categories, and its names."""

import ctypes

import numpy as np
import pyarrow as pa
import pytest
from engines import CHOSEN, C
from numpy.testing import assert_allclose

import minrisk
from minrisk import LDA, QDA, Cost, HistogramBayes, NaiveBayes, Policy, col
from minrisk.export import to_c

NAN, INF = np.nan, np.inf
AWKWARD = ["*/ x /*", "??/", "??=", '"', "\\", "a\nb", "%s $a {0}", "é😀", "\x7f1", "", "table_0"]
pytestmark = pytest.mark.skipif("c" not in CHOSEN, reason="C is not among the engines")


@pytest.fixture(scope="module")
def c():
    yield (engine := C())
    engine.close()


def decide(library, *row):
    return library.minrisk_decide(np.array(row, float).ctypes)


def test_each_code(c):
    cost = {"a": {"go": INF}, "b": {"go": col(0)}}
    table = HistogramBayes.from_counts({"a": [1, 0, 0], "b": [1, 1, 0]}, bins=[1, 2], cost=cost)
    library = c.build(to_c(table))
    assert [decide(library, x) for x in (1, NAN, 2, 0)] == [0, -1, -2, -4]
    assert library.minrisk_decide(None) == library.minrisk_proba(np.ones(1).ctypes, None) == -5
    assert decide(c.build(to_c(QDA.from_params([[0], [1]], [[[1]], [[1]]]))), 1e17) == -3


def test_probabilities_need_no_column_of_the_cost(c):
    cost = Cost.binary(false_positive=1, false_negative=col(1), positive="fraud")
    library = c.build(to_c(Policy({"fraud": 0, "legit": None}, cost).fit([[0.5, 1]])))
    row, out = np.array([0.25, NAN]), np.empty(2)
    assert library.minrisk_decide(row.ctypes) == -1
    assert library.minrisk_proba(row.ctypes, out.ctypes) == 0
    assert out.tolist() == [0.25, 0.75]


@pytest.mark.parametrize("language", ["c", "c++"])
def test_names_and_categories_stay_text(language, c):
    words = [*AWKWARD, "long" * 2000, "n\0ul"]
    X = pa.table({"*/ #error\0 ??/\n": words * 2, "\\": [0.0, 1.0] * len(words)})
    y, actions = np.repeat(["/*", "é*/"], len(words)), AWKWARD[:2]
    model = NaiveBayes(kinds="categorical", cost=Cost([[0, 1], [1, 0]], actions=actions))
    model.fit(X, y, np.random.default_rng(0).uniform(1, 50, len(y)))
    source = to_c(model)
    assert source.isascii() and source.replace("\n", "").isprintable()

    rows = X[: len(words) - 1]
    served, codes, proba = c.results(model, rows, language)
    categories = list(model.categories_[X.column_names[0]])
    assert served[:, 0].tolist() == [categories.index(word) for word in words[:-1]]
    assert model.actions_[codes].tolist() == model.predict(rows).tolist()
    assert_allclose(proba, model.predict_proba(rows), 0, 1e-12)

    category = c.build(source, language).minrisk_category
    assert category(0, b"new") == category(0, b"n") == -1
    assert np.isnan(
        [category(0, None), category(1, b"1"), category(2, b""), category(-1, b"")]
    ).all()


def test_any_number_in_place_of_a_category_is_read_as_the_c_function_reads_it(c):
    X = pa.table({"word": ["a", "b", "c", None] * 100})
    model = minrisk.BoostedBayes(max_tables=10).fit(X, [0, 1, 0, 1] * 100)
    library, predictor = c.build(to_c(model)), model.compile()
    values = np.array([0, 1, 2, 3, -1, -0.0, 0.5, 1e300, -1e300, NAN, INF, -INF])
    expected = [
        predictor.c_function(predictor.c_context, x.ctypes.data, 1) for x in values[:, None]
    ]
    assert [decide(library, x) for x in values] == expected
    assert set(expected) == {-1, 0, 1}


def test_two_rules_link_into_one_cpp_program(c, tmp_path):
    (tmp_path / "near.c").write_text(to_c(LDA.from_params([[0], [2]], [[1]]), name="near"))
    (tmp_path / "far.cpp").write_text(to_c(LDA.from_params([[0], [8]], [[1]]), name="far_2"))
    c.run("cc", "-c", "-fPIC", tmp_path / "near.c", "-o", tmp_path / "near.o")
    both = tmp_path / "both.so"
    c.run("c++", "-shared", "-fPIC", tmp_path / "far.cpp", tmp_path / "near.o", "-o", both)
    library, row = ctypes.CDLL(str(both)), np.array([3.0])
    assert (library.near_decide(row.ctypes), library.far_2_decide(row.ctypes)) == (1, 0)


def test_fast_math_is_refused(c, tmp_path):
    (tmp_path / "rule.c").write_text(to_c(LDA.from_params([[0], [2]], [[1]])))
    with pytest.raises(AssertionError, match="without -ffast-math"):
        c.run("cc", "-ffast-math", "-fsyntax-only", tmp_path / "rule.c")


@pytest.mark.parametrize("name", ["", "2x", "a-b", "a b", "é", "x\n", "*/", None])
def test_a_name_that_is_no_identifier(name):
    with pytest.raises((ValueError, TypeError), match="name must be"):
        to_c(LDA.from_params([[0], [2]], [[1]]), name=name)
