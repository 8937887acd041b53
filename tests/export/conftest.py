import warnings

import numpy as np
import pyarrow as pa
import pytest
from engines import CHOSEN, ENGINES
from numpy.testing import assert_allclose

import minrisk


@pytest.fixture(scope="session", params=CHOSEN)
def engine(request):
    yield (engine := ENGINES[request.param]())
    engine.close()


@pytest.fixture
def database(engine):
    if engine.dialect in ("onnx", "c"):
        pytest.skip("this is about SQL")
    return engine


def own_answers(model, rows, is_named):
    """The decision and the probabilities of each row, or None if `predict` refuses it."""
    X = rows if is_named else np.array([column.to_pylist() for column in rows.columns], object).T
    try:
        return list(zip(model.predict(X).tolist(), model.predict_proba(X), strict=True))
    except ValueError:
        if len(rows) == 1:
            return [None]
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return [answer for half in halves for answer in own_answers(model, half, is_named)]


@pytest.fixture
def agrees(engine):
    """Check the engine against the library, and give the rows that both refuse."""

    def check(model, rows, near_ties=False):
        if not (is_named := not isinstance(rows, np.ndarray)):
            rows = {f"x{j}": column.tolist() for j, column in enumerate(rows.T)}
        rows = pa.table(rows)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", minrisk.DataWarning)
            expected = own_answers(model, rows, is_named)
        decisions, proba = engine.answers(model, rows)
        refused = [i for i, answer in enumerate(expected) if answer is None]
        assert [i for i, decision in enumerate(decisions) if decision is None] == refused
        assert np.isnan(proba[refused]).all()
        kept = [i for i, answer in enumerate(expected) if answer is not None]
        assert_allclose(proba[kept].ravel(), np.ravel([expected[i][1] for i in kept]), 0, 1e-9)
        for i in (i for i in kept if decisions[i] != expected[i][0]):
            assert near_ties, (i, decisions[i], expected[i][0])
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", minrisk.DataWarning)
                risks = model.predict_risk(rows[i : i + 1])[0]
            assert risks[model.actions_.tolist().index(decisions[i])] - risks.min() < 1e-9
        return refused

    return check
