"""A model remembers the order in which its classes were listed, and never guesses between two."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import minrisk

CLASSES, PLAIN = ["healthy", "cancer"], [[0, 1], [5, 0]]
X = np.arange(1000.0, 2000, 50).reshape(-1, 1)
ORDERED = pd.Series(pd.Categorical(["cancer", "healthy"] * 10, CLASSES, ordered=True))
DIGITS = np.array(["2", "10"] * 10)  # as text, "10" comes first
MODELS = {
    "counts": lambda: minrisk.HistogramBayes.from_counts(
        [[1, 10, 89], [20, 50, 30]], bins=[1200, 1600], classes=CLASSES
    ),
    "means": lambda: minrisk.LDA.from_params([[1800], [1400]], [[40000]], classes=CLASSES),
    "ordered labels": lambda: minrisk.LDA().fit(X, ORDERED),
    "stream": lambda: minrisk.LDA().partial_fit(X, ORDERED).partial_fit(X, ORDERED.astype(str)),
    "wrapper": lambda: minrisk.MinRiskClassifier(LogisticRegression()).fit(X, ORDERED),
    "digits": lambda: minrisk.LDA().fit(X, DIGITS),
    "digits, boosted": lambda: minrisk.BoostedBayes().fit(X, DIGITS),
    "digits, stream": lambda: minrisk.LDA().partial_fit(X, ["2"] * 20).partial_fit(X, ["10"] * 20),
    "digits, wrapper": lambda: minrisk.MinRiskClassifier(LogisticRegression()).fit(X, DIGITS),
    "digits, imported": lambda: minrisk.import_model(LogisticRegression().fit(X, DIGITS)),
}
CALLS = {
    "replace": lambda model: model.replace(cost=PLAIN),
    "priors": lambda model: model.replace(priors=[0.9, 0.1]),
    "set_params": lambda model: model.set_params(cost=PLAIN).predict(X),
    "predict": lambda model: model.predict(X, cost=PLAIN),
    "policy": lambda model: minrisk.Policy(model, PLAIN).fit(X),
    "pickled": lambda model: pickle.loads(pickle.dumps(model)).replace(cost=PLAIN),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("model", MODELS)
def test_a_later_array_without_labels_is_refused(model, call):
    fitted = MODELS[model]()
    with pytest.raises(ValueError, match=r"order of the .* is ambiguous.*Label them"):
        CALLS[call](fitted)


def test_a_saved_model_remembers_too_and_takes_labels(clinic, tmp_path):
    clinic.save(tmp_path / "clinic")
    model = minrisk.load(tmp_path / "clinic")
    with pytest.raises(ValueError, match="ambiguous"):
        model.replace(cost=PLAIN)
    labelled = model.replace(cost=minrisk.Cost(PLAIN, classes=CLASSES))
    assert float(labelled.bayes_risk()) == pytest.approx(0.249)
