"""Models that describe a whole distribution, and so can sample it and give any rule's risk."""

from typing import Any

import numpy as np

from ..._inputs.arrays import read_whole_number
from ..._kernels.types import Array, Floats
from ..columns import cells
from .abilities import Normalised
from .model import S
from .rule_risk import Estimate, draw_rows, estimate_rates, estimate_risk


class Generative(Normalised[S]):
    """A model of the whole distribution, whose likelihood can `draw` rows."""

    def sample(self, n: int, *, rng: Any = None) -> tuple[Array, Array]:
        """`n` rows and their classes, drawn with the seed or generator `rng`.

        A value is uniform inside a closed bin, and the point nearest the edge in an open one.

        >>> model = minrisk.LDA.from_params(means=[[0], [2]], covariance=[[1]])
        >>> X, y = model.sample(100, rng=0)
        >>> X.shape, y.shape
        ((100, 1), (100,))
        """
        rng, fitted = np.random.default_rng(rng), self._require_fit()
        drawn, y = draw_rows(fitted, read_whole_number(n, "n", 0), rng)
        parts = zip(fitted.likelihood.axes, fitted.schema.contents, drawn, strict=True)
        columns = [
            axis.values(content, codes, rng.random(n), False) for axis, content, codes in parts
        ]
        return cells.assemble(columns, fitted.schema), fitted.classes[y]

    def bayes_risk(self, *, rng: Any = 0) -> Estimate:
        """R*: the least risk of any rule, if the data follow this model.

        `rng` seeds the Monte Carlo estimate, where there is no exact answer.

        >>> model = minrisk.LDA.from_params(means=[[0], [2]], covariance=[[1]])
        >>> round(model.bayes_risk().value, 4)
        0.1587
        """
        return estimate_risk(self, None, False, rng, "bayes_risk")

    def risk_of(self, rule: Any, *, rng: Any = 0) -> Estimate:
        """R(h) under this model's cost, if the data follow this model.

        `rule` is a fitted model or policy, or a function from an array of rows to actions. It must
        be constant on each bin. A `HistogramBayes` also takes an array with each cell's action.
        `rng` seeds the Monte Carlo estimate, where there is no exact answer.

        >>> model = minrisk.LDA.from_params(means=[[0], [2]], covariance=[[1]])
        >>> round(model.risk_of(lambda X: (X[:, 0] > 0).astype(int)).value, 2)
        0.26
        """
        return estimate_risk(self, self._read_rule(rule), False, rng, "risk_of")

    def excess_risk_of(self, rule: Any, *, rng: Any = 0) -> Estimate:
        """R(h) − R*, with `rule` and `rng` as in `risk_of`.

        >>> model = minrisk.LDA.from_params(means=[[0], [2]], covariance=[[1]])
        >>> round(model.excess_risk_of(lambda X: (X[:, 0] > 0).astype(int)).value, 2)
        0.1
        """
        return estimate_risk(self, self._read_rule(rule), True, rng, "excess_risk_of")

    def rates_of(self, rule: Any, *, rng: Any = 0) -> Floats:
        """P(action | class), (classes, actions), with `rule` and `rng` as in `risk_of`.

        >>> model = minrisk.LDA.from_params(means=[[0], [2]], covariance=[[1]])
        >>> model.rates_of(model).round(2).tolist()
        [[0.84, 0.16], [0.16, 0.84]]
        """
        return estimate_rates(self._require_fit(), self._read_rule(rule), rng, "rates_of")

    def _read_rule(self, rule: Any) -> Any:
        if not callable(getattr(rule, "predict", rule)):
            raise TypeError(f"rule must be a fitted model or a function, not {type(rule).__name__}")
        return rule
