import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import minrisk
from minrisk import LDA, Cost, NaiveBayes

nan = np.nan
X = [[0, "a", 0], [1, "a", 0], [2, "b", 5], [3, "b", 5], [5, "b", 5], [7, None, 0]]
y = [0, 0, 0, 1, 1, 1]
COST = np.array([[0, 1, 0.35], [3, 0, 0.4]])


@pytest.fixture
def model():
    return NaiveBayes(alpha=1, kinds={0: "gaussian"}, bins=[1], priors=[0.6, 0.4], cost=COST).fit(
        X, y
    )


def test_explain_gives_each_likelihood(model):
    density = stats.norm.pdf(2.5, [1, 5], np.sqrt([2 / 3, 8 / 3]))
    expected = [[density, [3 / 5, 1 / 4], [3 / 5, 2 / 5]], np.ones((3, 2))]
    assert_allclose(np.exp(minrisk.explain(model, [[2.5, "a", 0], [nan, None, nan]])), expected)
    total = minrisk.explain(model, X).sum(axis=1) + np.log(model.priors_)
    assert_allclose(total, model.predict_joint_log_proba(X))


def test_explain_has_the_errors_and_warnings_of_predict(model):
    with pytest.warns(minrisk.DataWarning, match="'z'"):
        assert minrisk.explain(model, [[1, "z", 0]])[0, 1].tolist() == [0, 0]
    with pytest.raises(ValueError, match="inf in row 0, column 0"):
        minrisk.explain(model, [[np.inf, "a", 0]])


def test_value_of_information_against_trying_every_outcome(model):
    def least_risk(rows):
        return (np.exp(model.predict_joint_log_proba(rows)) @ COST).min(axis=1)

    evidence = np.exp(model.predict_joint_log_proba([[nan, None, 5]])).sum()
    now, grid = least_risk([[nan, None, 5]])[0], np.linspace(-12, 20, 40_001)
    expected = [
        now - least_risk([[x, None, 5] for x in grid]).sum() * (grid[1] - grid[0]),
        now - least_risk([[nan, "a", 5], [nan, "b", 5]]).sum(),
        0,
    ]
    found = minrisk.value_of_information(model, [[nan, None, 5]])
    assert_allclose(found[0], np.divide(expected, evidence), atol=1e-6)
    assert found[0, :2].min() > 0.01


def test_value_of_information_with_per_row_and_infinite_costs():
    cost = Cost.binary(false_positive=[1, 10, 2], false_negative=[4, 2, np.inf])
    perfect_test = NaiveBayes(alpha=0).fit([["a"], ["b"]], [0, 1]).replace(cost=cost)
    assert_allclose(minrisk.value_of_information(perfect_test, [[None]] * 3), [[0.5], [1], [1]])


def test_rule_tables_keep_labels_as_text():
    table = minrisk.rule_table(NaiveBayes().fit([["<b>"], ["a\nb"]], ["<i>", "&"]))
    html = table._repr_html_()
    assert "<b>" not in html and "<i>" not in html and "&lt;b&gt;" in html
    assert len(repr(table).splitlines()) == 3
    assert json.loads(json.dumps(table.to_dict()))["decision"] == ["<i>", "&"]


def test_reports_refuse_models_that_they_do_not_fit(model):
    lda = LDA.from_params(np.eye(2), np.eye(2))
    for call in (minrisk.explain, minrisk.value_of_information, lambda m, _: minrisk.rule_table(m)):
        with pytest.raises(TypeError, match="not LDA"):
            call(lda, [[0, 0]])
    with pytest.raises(ValueError, match="gaussian column"):
        minrisk.rule_table(model)
    with pytest.raises(ValueError, match="one column"):
        minrisk.decision_boundaries(lda)
