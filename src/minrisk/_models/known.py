"""The Bayes rule for distributions that are known rather than learned."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from .._costs.types import CostOrFunction
from .._formula import Computed, Formula
from .._inputs.batch import Batch
from .._inputs.messages import show
from .._inputs.options import PriorsLike
from .._inputs.schema import Schema
from .._kernels.types import Array, Floats
from .._libraries import IMPORT_LOCK
from .base.generative import Generative
from .base.likelihood import Likelihood
from .base.summary import Summary
from .columns.angles import share_a_turn
from .columns.family import Axis
from .columns.laws import Law, line_of
from .columns.line import Line
from .gaussians.densities import LOG_TWO_PI, Gaussians
from .given import rows_by_class


class Continuous(Axis):
    kind = "continuous"


class Discrete(Axis):
    kind, is_discrete = "discrete", True


class Laws(NamedTuple):
    """For each class, the independent distributions of its columns from left to right."""

    by_class: list[list[Law]]

    @property
    def class_weights(self) -> Floats:
        return np.ones(len(self.by_class))

    def axes(self, k: int = 0) -> list[Axis]:
        kinds = [
            Discrete if law.is_discrete else Continuous
            for law in self.by_class[k]
            for _ in range(law.width)
        ]
        return [kind() for kind in kinds]

    def by_column(self) -> list[tuple[Law, ...]]:
        """For each column, the law that covers it in each class."""
        spread = ([law for law in laws for _ in range(law.width)] for laws in self.by_class)
        return list(zip(*spread, strict=True))

    def log_likelihood(self, rows: Floats) -> Floats:
        scores = np.zeros((len(self.by_class), len(rows)))
        for total, laws in zip(scores, self.by_class, strict=True):
            parts = np.split(rows, np.cumsum([law.width for law in laws[:-1]], dtype=int), axis=1)
            total += sum(map(Law.log_density, laws, parts))
        return scores.T

    def draw(self, y: Array, rng: np.random.Generator) -> list[Array]:
        rows = np.empty((len(y), len(self.axes())))
        for k, n in zip(*np.unique(y, return_counts=True), strict=True):
            rows[y == k] = np.hstack([law.draw(n, rng) for law in self.by_class[k]])
        return list(rows.T)

    def is_normal(self) -> bool:
        return all(law.normal() is not None for laws in self.by_class for law in laws)

    def gaussians(self) -> Gaussians:
        """The classes' distributions, if `is_normal`, as exact risks and bridges need them."""
        with IMPORT_LOCK:
            from scipy.linalg import block_diag

        parts = [list(filter(None, map(Law.normal, laws))) for laws in self.by_class]
        means = np.array([np.concatenate([mean for mean, _ in own]) for own in parts])
        covariances = np.array([block_diag(*(block for _, block in own)) for own in parts])
        roots = np.linalg.cholesky(np.linalg.inv(covariances))
        peaks = np.linalg.slogdet(roots)[1] - means.shape[1] * LOG_TWO_PI / 2
        scales = np.sqrt(covariances.diagonal(axis1=1, axis2=2).mean(axis=0))
        return Gaussians(means, roots, peaks, scales)

    def line(self) -> Line | None:
        laws = [law for own in self.by_class for law in own]
        is_single = len(laws) == len(self.by_class) and all(law.is_plain for law in laws)
        return line_of(laws) if is_single else None


def _check_same_columns(laws: Laws, names: list[str]) -> None:
    first = laws.axes()
    for k, name in enumerate(names):
        if len(own := laws.axes(k)) != len(first):
            raise ValueError(f"{name} has {len(own)} columns, but {names[0]} has {len(first)}")
        for j, axis in enumerate(own):
            if axis.kind != first[j].kind:
                raise ValueError(
                    f"column {j} is {axis.kind} in {name} and {first[j].kind} in {names[0]}, "
                    "but a probability cannot be compared with a density"
                )


class KnownBayes(Generative[Any]):
    """The Bayes rule for classes whose distributions are known. It needs no `fit`.

    Args:
        likelihoods: From each class to a SciPy distribution, continuous or discrete, of one column
            or of several; or to a list of them, for columns that are independent.
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None or "uniform" for equal ones, an array or a mapping.

    >>> from scipy import stats
    >>> model = minrisk.KnownBayes({"a": stats.cauchy(3, 1), "b": stats.cauchy(5, 1)})
    >>> model.predict([[3.9], [4.1]]).tolist(), round(float(model.bayes_risk()), 8)
    (['a', 'b'], 0.25)
    """

    __module__ = "minrisk"

    def __init__(
        self,
        likelihoods: Any,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
    ) -> None:
        self.likelihoods, self.cost, self.priors = likelihoods, cost, priors
        self._check_params()
        summary = self._summary_of(likelihoods, cost, priors)
        self._fitted = self._unfitted()._finish(summary, None)

    def fit(self, X: Any = None, y: Any = None, sample_weight: Any = None) -> Self:
        """Nothing is learned from `X`, `y` or `sample_weight`. This lets it stand in a pipeline.

        >>> from scipy import stats
        >>> model = minrisk.KnownBayes({"a": stats.norm(0), "b": stats.norm(2)})
        >>> model.fit([[0], [2]], ["b", "a"]).predict([[0]]).tolist()
        ['a']
        """
        return self

    @staticmethod
    def _summary_of(likelihoods: Any, cost: Any = None, priors: Any = None) -> Summary:
        if not isinstance(likelihoods, Mapping):
            raise TypeError(
                "likelihoods must be a dict from each class to its distribution, not "
                f"{show(likelihoods)}"
            )
        given, classes = rows_by_class(likelihoods, None, "likelihoods", cost, priors)
        names = [f"likelihoods[{show(label)}]" for label in classes]
        listed = [own if isinstance(own, list | tuple) and own else [own] for own in given]
        laws = Laws(
            [[Law(each, name) for each in own] for own, name in zip(listed, names, strict=True)]
        )
        _check_same_columns(laws, names)
        for column in laws.by_column():
            share_a_turn([law.source for law in column])
        return Summary(Schema(tuple("number" for _ in laws.axes())), classes, laws)

    def _summarise(self, batch: Batch) -> NoReturn:
        raise TypeError("KnownBayes learns nothing from rows")

    def _likelihood(self, statistics: Laws) -> Likelihood:
        axes = statistics.axes()
        term = Computed(statistics.log_likelihood, len(statistics.by_class))
        is_normal = len(axes) > 1 and statistics.is_normal()  # one column has its line
        return Likelihood(
            Formula(len(axes), (term,)),
            axes,
            statistics.draw,
            line=cache(statistics.line),
            gaussians=cache(statistics.gaussians) if is_normal else None,
        )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "likelihoods" and self._fitted is not None:
            params = self._unfitted(self._fitted.params)
            params.likelihoods = value
            vars(self)["_fitted"] = params._fitted_to(self._summary_of(value))
        super().__setattr__(name, value)

    def _saved_state(self) -> NoReturn:
        raise TypeError("KnownBayes cannot be saved, since it calls SciPy; it can be pickled")

    def __getstate__(self) -> dict[str, Any]:
        """The state, with the distributions in use even if the user's dict has changed since."""
        state, fitted = self._state(None), self._require_fit()
        sources = ([law.given for law in own] for own in fitted.summary.statistics.by_class)
        return state | {"fitted": dict(zip(fitted.classes.tolist(), sources, strict=True))}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        summary = self._summary_of(self._restore_attributes(state))
        self._fitted = self._unfitted()._fitted_to(summary)
