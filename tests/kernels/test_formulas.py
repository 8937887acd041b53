"""The kernel of every formula and of every model, against the NumPy reference."""

import re
from pathlib import Path

import numpy as np
import pytest
from awkward import dtypes, layouts, rngs, row_counts, values, widths
from forests import random_trees
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import minrisk
from minrisk import reference
from minrisk._formula import (
    Coding,
    Counts,
    Diagonal,
    Formula,
    Linear,
    Lookup,
    Quadratic,
    Questions,
    Rates,
    Trees,
)
from minrisk._kernels import prediction
from minrisk._kernels.scorers import scorer_of
from minrisk._models.base.abilities import Normalised
from minrisk._models.base.model import MODELS
from minrisk._rules.predictor import RowParts


def tables(rng, n, d, n_classes, dtype, is_joint=False):
    X = values(rng, (n, 4), dtype, missing=True)
    X[:, 0] = np.floor(X[:, 0].astype(float))
    codings = [Coding(3, np.array([0.5]), False), Coding(0, np.arange(-4.0, 9), True)]
    codings.append(Coding(1, np.arange(4.0), False))
    groups = [(2, 0, 1)] if is_joint else [(1,), (2, 0), (0, 1)]
    cells = -5 * rng.random((5 * 2 * 13 + 1 if is_joint else 14 + 6 * 3 + 3 * 14, n_classes))
    return X, [Lookup(codings, groups, cells, is_joint)]


def byte_tables(rng, n, d, n_classes, dtype):
    """Now and then a byte is no category, which sends its tile the general way."""
    X = rng.choice(np.array([0, 3, 200, 7], np.uint8), (n, d), p=[0.4, 0.3, 0.299, 0.001])
    codings = [Coding(j, np.array([0.0, 3, 200]), True) for j in range(d)]
    return X, [Lookup(codings, [(j,) for j in range(d)], -rng.random((4 * d, n_classes)))]


def diagonal(rng, n, d, n_classes, dtype):
    """Two terms of each kind, which the kernel must join."""
    terms = [
        Lookup([Coding(j, np.array([0.5]), False)], [(0,)], rng.normal(size=(3, n_classes)))
        for j in (0, 2)
    ]
    for columns in ([1], list(range(3, d + 3))):
        parts = rng.normal(size=(3, len(columns), n_classes)) / 3
        terms.append(Diagonal(columns, rng.normal(size=len(columns)), *parts))
    return values(rng, (n, d + 3), dtype, missing=True), terms


def linear(rng, n, d, n_classes, dtype):
    parts = (rng.normal(size=shape) for shape in (d, (d, n_classes), n_classes))
    return values(rng, (n, d), dtype), [Linear(*parts)]


def quadratic(rng, n, d, n_classes, dtype):
    centre, roots, *rest = (
        rng.normal(size=s) for s in (d, (n_classes, d, d), (n_classes, d), n_classes)
    )
    return values(rng, (n, d), dtype), [Quadratic(centre, np.tril(roots) / d, *rest)]


def counts(rng, n, d, n_classes, dtype):
    d = rng.choice([d, 300], p=[0.8, 0.2])
    log_rates = -rng.random((d, n_classes))
    log_rates[rng.random(log_rates.shape) < rng.choice([0, 0.05])] = -np.inf
    return np.abs(values(rng, (n, d), dtype)), [Counts(log_rates)]


def rates(rng, n, d, n_classes, dtype):
    X, terms = diagonal(rng, n, 1, n_classes, dtype)
    counted = np.floor(np.abs(values(rng, (n, d), dtype, missing=True).astype(float))).astype(
        X.dtype
    )
    term = Rates(list(range(4, d + 4)), 9 * rng.random((d, n_classes)))
    return np.hstack([X, counted]), [*terms, term]


def questions(rng, n, d, n_classes, dtype, first_class=1):
    X, (lookup,) = tables(rng, n, d, n_classes, dtype)
    readings = [
        (c, rng.integers(0, 256, lookup.codings[c].size + 1).astype("u1")) for c in (2, 0, 1, 1)
    ]
    asked = rng.integers(0, [4, 256, 256], (rng.choice([1, 33, 70]), 6, 3)).astype(np.int32)
    cells = rng.normal(size=(len(asked), 64, n_classes))
    cells[..., 0] *= first_class
    return X, [lookup, Questions(lookup.codings, readings, asked, None, cells)][d % 2 :]


def trees(rng, n, d, n_classes, dtype):
    return values(rng, (n, d), dtype, missing=True), [random_trees(rng, d, n_classes)]


CASES = {
    "tables": tables,
    "odds": lambda rng, n, d, _, dtype: tables(rng, n, d, 2, dtype),
    "bytes": byte_tables,
    "byte odds": lambda rng, n, d, _, dtype: byte_tables(rng, n, d, 2, dtype),
    "joint": lambda *sizes: tables(*sizes, is_joint=True),
    "diagonal": diagonal,
    "rates": rates,
    "questions": questions,
    "questions of two": lambda rng, n, d, _, dtype: questions(rng, n, d, 2, dtype, 0),
    "trees": trees,
    "linear": linear,
    "quadratic": quadratic,
    "counts": counts,
    "sparse counts": counts,
}


def check(loops, case, sizes, layout=np.asarray, spoil=lambda term: term):
    """The tile form, and the one-row form if there is one. Returns the scorer."""
    X, terms = CASES[case](*sizes)
    expected = reference._log_likelihood(Formula(X.shape[1], tuple(terms)), X.astype(float))
    scorer = scorer_of(
        Formula(X.shape[1], tuple(map(spoil, terms))), case == "sparse counts", "odds" in case
    )
    expected -= expected[:, :1] if "odds" in case else 0
    rows, flat = loops.Rows(layout(X)), np.zeros(scorer.n_classes)
    if case == "sparse counts":
        full = sparse.csr_array(np.ones(X.shape))  # so that zeros are stored too
        rows = loops.SparseRows(full.indptr, full.indices, layout(X.ravel()), X.shape[1])
    found, _ = prediction.predict(scorer, rows, flat, prediction.LOG_JOINT)
    assert_allclose(found, expected, rtol=1e-12, atol=1e-11)
    if "counts" not in case:
        actions, readers = tuple(range(scorer.n_classes)), (True,) * scorer.n_columns
        relative = (
            scorer_of(Formula(X.shape[1], tuple(terms)), False, True) if case == "rates" else scorer
        )
        pipeline, places = loops.Pipeline(len(flat), flat), range(scorer.n_columns)
        one = loops.RowPredictor(RowParts(relative, pipeline, places, [], actions, readers))
        clean = np.flatnonzero(~(X == 7).any(axis=1) | ("byte" not in case))[:20]
        by_row = np.reshape(
            [one.predict_proba(row) for row in X[clean].astype(float)], (-1, len(flat))
        )
        assert_allclose(by_row, reference.posterior(expected[clean]), rtol=1e-9, atol=1e-300)
    if "byte" in case:
        general, _ = prediction.predict(scorer, loops.Rows(X * 1.0), flat, prediction.LOG_JOINT)
        assert_array_equal(found, general)
    return scorer


@pytest.mark.parametrize("case", CASES)
@given(rngs, row_counts, widths, widths, dtypes, layouts)
def test_scores(loops, case, rng, n, d, n_classes, dtype, layout):
    check(loops, case, (rng, n, d, n_classes, dtype), layout)


def check_holed(loops, rng, n, d, n_classes, layout=np.asarray, error=0):
    X, (term,) = quadratic(rng, n, d, n_classes, "f8")
    term = term._replace(roots=term.roots + 3 * np.eye(d))
    X[:, 1:][rng.random((n, d - 1)) < 0.3] = np.nan
    spoiled = term._replace(peaks=term.peaks + error)
    scorer = loops.IncompleteScorer(loops.QuadraticScorer(*term), False, *spoiled)
    found, _ = prediction.predict(
        scorer, loops.Rows(layout(X)), np.zeros(n_classes), prediction.LOG_JOINT
    )
    assert_allclose(found, reference._integrated(term, X), rtol=1e-11, atol=1e-11)
    return scorer


@given(rngs, row_counts, widths, layouts)
def test_scores_with_holes(loops, rng, n, d, layout):
    check_holed(loops, rng, min(n, 60), d, 2, layout)


def subclasses(cls):
    return {found for sub in cls.__subclasses__() for found in (sub, *subclasses(sub))}


def test_every_scorer_has_a_case_that_would_catch_a_fault(loops):
    def spoil(term):
        name = {Lookup: "cells", Trees: "leaves"}.get(type(term), term._fields[-1])
        return term._replace(**{name: getattr(term, name) * (1 + 1e-6)})

    checked = set()
    for case in CASES:
        checked.add(type(check(loops, case, (np.random.default_rng(0), 50, 3, 3, "f8"))))
        with pytest.raises(AssertionError):
            check(loops, case, (np.random.default_rng(0), 50, 3, 3, "f8"), spoil=spoil)
    checked.add(type(check_holed(loops, np.random.default_rng(0), 50, 3, 3)))
    with pytest.raises(AssertionError):
        check_holed(loops, np.random.default_rng(0), 50, 3, 3, error=1e-6)
    of_formulas = {cls for cls in subclasses(loops.Scorer) if not cls.__name__.startswith("Given")}
    assert of_formulas - {loops.SumScorer} == checked  # which test_sums_of_terms.py checks


def test_every_kernel_has_a_stub(loops):
    names = {n for n, v in vars(loops).items() if getattr(v, "__module__", "") == loops.__name__}
    stub = (Path(minrisk.__file__).parent / "_kernels" / "baseline.pyi").read_text()
    declared = {"Arena", "Groups", *re.findall(r"^(?:class|def) (\w+)", stub, re.M)}
    assert {name for name in names if not name.startswith("_")} <= declared


@pytest.mark.parametrize("cls", MODELS, ids=lambda cls: cls.__name__)
def test_every_model_follows_its_formula(loops, cls):
    rng = np.random.default_rng(0)
    y = rng.integers(0, 3, 500)
    X = np.abs(rng.normal(y[:, None], 1, (500, 3)) + rng.normal(size=(500, 1)))
    X[:, 0] = X[:, 0].round()
    kinds = {0: "categorical", 2: "gaussian" if cls is minrisk.NaiveBayes else "histogram"}
    laws = {k: [stats.norm(k)] * 3 for k in range(3)}
    model = cls(laws) if cls is minrisk.KnownBayes else cls()
    has_kinds = "kinds" in model.get_params()
    (model.set_params(kinds=kinds) if has_kinds else model).fit(X, y)
    if has_kinds:
        X[rng.random(X.shape) < 0.2] = np.nan
    scores = reference._log_likelihood(model._require_fit().likelihood.formula, X)
    assert_allclose(model.predict_proba(X), reference.posterior(scores, model.priors_), atol=1e-13)
    if isinstance(model, Normalised):
        assert_allclose(
            model.predict_joint_log_proba(X), scores + np.log(model.priors_), atol=1e-12
        )
