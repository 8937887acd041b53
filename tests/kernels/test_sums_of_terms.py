"""Any terms add up in the kernels, in tiles and in one row, as they do in the reference."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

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
)
from minrisk._kernels import prediction
from minrisk._kernels.scorers import scorer_of
from minrisk._rules.predictor import RowParts

D = 5
KINDS = ["table", "joint", "diagonal", "linear", "quadratic", "counts", "rates", "questions"]


def draw_term(kind, rng, k):
    columns = rng.choice(D, 2, replace=False).tolist()
    codings = [Coding(j, np.array([0.5, 2.5]), False) for j in columns]
    match kind:
        case "table":
            return Lookup(codings, [(0,), (0, 1)], rng.normal(size=(4 + 16, k)))
        case "joint":
            return Lookup(codings, [(0, 1)], rng.normal(size=(9 + 1, k)), True)
        case "diagonal":
            return Diagonal(columns, rng.normal(size=2), *rng.normal(size=(3, 2, k)))
        case "linear":
            return Linear(rng.normal(size=D), rng.normal(size=(D, k)), rng.normal(size=k))
        case "quadratic":
            roots = np.tril(rng.normal(size=(k, D, D))) / 4
            return Quadratic(rng.normal(size=D), roots, rng.normal(size=(k, D)), rng.normal(size=k))
        case "counts":
            return Counts(-rng.random((D, k)))
        case "rates":
            return Rates(columns, rng.random((2, k)) + 0.5)
    readings = [(c, np.arange(4, dtype=np.uint8)) for c in range(2)]
    questions = rng.integers(0, 2, (3, 6, 3)).astype(np.int32)
    return Questions(codings, readings, questions, rng.random((3, 6)), rng.normal(size=(3, 64, k)))


@given(
    st.lists(st.sampled_from(KINDS), min_size=2, max_size=5),
    st.integers(2, 6),
    st.sampled_from(["C", "F"]),
    st.integers(0, 2**32),
)
def test_any_sum_matches_the_reference(loops, kinds, n_classes, order, seed):
    rng = np.random.default_rng(seed)
    formula = Formula(D, tuple(draw_term(kind, rng, n_classes) for kind in kinds))
    X, flat = np.array(rng.integers(0, 5, (70, D)), float, order=order), np.zeros(n_classes)
    expected = reference._log_likelihood(formula, X)
    found, _ = prediction.predict(scorer_of(formula), loops.Rows(X), flat, prediction.LOG_JOINT)
    assert_allclose(found, expected, rtol=1e-10, atol=1e-10)
    scorer, proba = scorer_of(formula, is_relative=True), reference.posterior(expected)
    found, _ = prediction.predict(scorer, loops.Rows(X), flat, prediction.PROBA)
    assert_allclose(found, proba, atol=1e-10)
    if "counts" not in kinds:  # which is never compiled
        pipeline, places = loops.Pipeline(n_classes, flat), list(range(D))
        parts = RowParts(scorer, pipeline, places, [], list(range(n_classes)), [True] * D)
        predictor = loops.RowPredictor(parts)
        assert_allclose([predictor.predict_proba(row) for row in X], proba, atol=1e-10)


class Unknown(NamedTuple):
    value: float


def test_a_term_that_is_not_known_is_refused():
    formula = Formula(D, (draw_term("linear", np.random.default_rng(0), 2), Unknown(1)))
    with pytest.raises(TypeError, match="does not know the term Unknown"):
        reference._log_likelihood(formula, np.zeros((1, D)))
    with pytest.raises(TypeError, match="no kernel scores a Unknown"):
        scorer_of(formula)
