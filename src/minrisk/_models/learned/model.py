"""The base of the models that judge their tables on rows which they hold out."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from ..._inputs.alignment import check_aligned
from ..._inputs.batch import Batch, read_batch
from ..._inputs.messages import one_warning
from ..._inputs.weights import read_row_weights
from ..._rules.estimator import UNCHANGED
from ..base.binned import Binned, settings_of
from ..base.model import S
from ..base.summary import Summary
from .groups import read_groups
from .local import ColumnTable, learn_local_tables
from .training import Observed, Training, observed_rows, prepare


class Learned(Binned[S]):
    """The statistics are a named tuple.

    A model learns in two steps. `_learn` sees only what will hold for later rows and for new
    customers. Times and ids then each get one table on top, which is 0 for values beyond training.
    """

    _fit_metadata: ClassVar[tuple[str, ...]] = ("sample_weight", "repeats", "groups")

    @abstractmethod
    def _learn(self, training: Training) -> S: ...

    @abstractmethod
    def _with_columns(self, tables: S, added: dict[int, ColumnTable], /) -> S:
        """The tables, with one more for each of these columns."""

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, repeats: Any = None, groups: Any = None
    ) -> Self:
        """Learn from the rows `X` and their classes `y`, forgetting any earlier fit.

        Args:
            sample_weight: How much each row matters, as an amount or a survey's weight does.
                Scaling them all changes nothing, and a row of weight 0 is absent.
            repeats: How many times each row was observed, as in a table of counts.
            groups: A label for each row's customer or patient, whose rows are held out together.
                By default, they are found from the columns in which rows agree and share a class.

        >>> X, y = [["web"], ["web"], ["shop"], ["shop"]], ["fraud", "legit", "fraud", "legit"]
        >>> model = minrisk.TreeAugmentedBayes().fit(X, y, repeats=[300, 700, 10, 990])
        >>> model.predict_proba([["web"]]).round(1).tolist()
        [[0.3, 0.7]]
        """
        self._check_params()
        params = self._unfitted()
        with one_warning():  # it comes before the change, since it may be raised as an error
            check_aligned(X=X, y=y, sample_weight=sample_weight, repeats=repeats, groups=groups)
            batch = read_batch(X, y, None, self._takes_sparse)
            n_rows = batch.table.n_rows
            is_weighted = sample_weight is not None or repeats is not None
            weights = read_row_weights(sample_weight, repeats, n_rows) if is_weighted else None
            observed = observed_rows(batch, weights, read_groups(groups, n_rows))
            summary = Summary.of(observed.batch, lambda _: params._learn_in_steps(observed), [])
            summary.check_usable()
            fitted = params._finish(summary, params._call_cost_function(X))
        self._fitted = fitted
        return self

    def set_fit_request(
        self, *, sample_weight: Any = UNCHANGED, repeats: Any = UNCHANGED, groups: Any = UNCHANGED
    ) -> Self:
        """Say whether scikit-learn routes each of these to `fit`: True, False or an alias."""
        return self._request("fit", sample_weight=sample_weight, repeats=repeats, groups=groups)

    def _summarise(self, batch: Batch) -> S:
        return self._learn_in_steps(Observed(batch, None, None))

    def _learn_in_steps(self, observed: Observed) -> S:
        training, class_weights, local_columns = prepare(observed, settings_of(self))
        tables: Any = self._learn(training)
        if local_columns:
            predict = self._likelihood(tables).posteriors
            added = learn_local_tables(local_columns, training.batch.table, predict)
            tables = self._with_columns(tables, added) if added else tables
        finished: S = tables._replace(class_weights=class_weights)
        return finished
