"""Imported trees: a batch, one row, and the import itself."""

import numpy as np

import minrisk

from .data import SMALL


class ImportedTrees:
    params = ("LightGBM", "LightGBM with categories", "random forest")
    param_names = ("source",)

    def setup(self, source):
        from lightgbm import LGBMClassifier
        from sklearn.ensemble import RandomForestClassifier

        rng, n_trees = np.random.default_rng(0), 5 if SMALL else 100
        self.X = X = rng.standard_normal((500 if SMALL else 20_000, 16))
        X[:, 0] = rng.integers(200, size=len(X))
        y = np.sin(X[:, 0]) + X[:, 1] * X[:, 2] + rng.logistic(size=len(X)) > 0
        if source == "random forest":
            self.source = RandomForestClassifier(n_trees, random_state=0).fit(X, y)
        else:
            categorical = [0] if source.endswith("categories") else []
            self.source = LGBMClassifier(n_estimators=n_trees, verbose=-1)
            self.source.fit(X, y, categorical_feature=categorical)
        self.model = minrisk.import_model(self.source)
        self.predictor, self.row = self.model.compile(), X[0].tolist()

    def time_predict_proba(self, source):
        self.model.predict_proba(self.X)

    def time_one_row(self, source):
        self.predictor.predict(self.row)

    def time_explain(self, source):
        minrisk.explain(self.model, self.X[: 48 if source == "random forest" else 2000])

    def time_import(self, source):
        minrisk.import_model(self.source)
