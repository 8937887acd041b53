"""Fit and predict on Dask arrays and data frames. Needs the extra `minrisk[dask]`."""

from typing import Any, TypeVar

try:
    from ._dask import fitting as _fitting
    from ._dask import predicting as _predicting
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "minrisk.dask needs Dask: pip install 'minrisk[dask]'", name=error.name
    ) from error

__all__ = ["fit", "predict", "predict_proba"]

_M = TypeVar("_M")


def fit(model: _M, X: Any, y: Any, sample_weight: Any = None) -> _M:
    """A new model, as if `model.fit` had been given all the rows.

    It computes at once: one pass over the data, and one before it if bin edges must be learned.

    Args:
        model: A `NaiveBayes`, `HistogramBayes`, `LDA`, `QDA` or `MultinomialBayes`. Only its
            parameters are used, and it is not changed.
        X: A Dask array or data frame.
        y: A Dask array or series with the partitions of `X`. If `X` is an array of known chunk
            sizes, `y` may be chunked otherwise, or be in memory.
        sample_weight: Counts as repeated rows, in any form that `y` takes.

    >>> import dask.array as da
    >>> X = da.from_array(np.array([[0], [1], [2], [3], [5], [7]]), chunks=2)
    >>> model = minrisk.dask.fit(minrisk.LDA(), X, [0, 0, 0, 1, 1, 1])
    >>> model.predict_proba([[2.5]]).round(3).tolist()
    [[0.769, 0.231]]
    """
    fitted: _M = _fitting.fit(model, X, y, sample_weight)
    return fitted


def predict(model: Any, X: Any) -> Any:
    """The action of least risk for each row, lazily: a Dask array, or for a frame a series.

    Args:
        model: Any fitted minrisk model or policy. Per-row costs must come from `col`, or from a
            function, which gets one partition at a time.
        X: A Dask array or data frame.

    >>> import dask.array as da
    >>> model = minrisk.LDA.from_params([[0], [2]], [[1]])
    >>> minrisk.dask.predict(model, da.from_array(np.array([[0], [3]]))).compute().tolist()
    [0, 1]
    """
    return _predicting.lazy_decisions(model, X)


def predict_proba(model: Any, X: Any) -> Any:
    """P(y|x), lazily: a Dask array, or for a frame a frame with the classes as its columns.

    Args:
        model: Any fitted minrisk model or policy.
        X: A Dask array or data frame.

    >>> import dask.array as da
    >>> model = minrisk.LDA.from_params([[0], [2]], [[1]])
    >>> minrisk.dask.predict_proba(model, da.ones((1, 1))).compute().tolist()
    [[0.5, 0.5]]
    """
    return _predicting.lazy_proba(model, X)
