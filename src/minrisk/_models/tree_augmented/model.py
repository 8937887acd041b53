"""Naive Bayes with weighed columns, and tables for the pairs that act together."""

from ..._costs.types import CostOrFunction
from ..._formula import Formula
from ..._inputs.options import Kinds, PriorsLike
from ..base.abilities import Additive
from ..base.binned import settings_of
from ..base.likelihood import Likelihood
from ..columns.screening import screened_columns
from ..learned.local import ColumnTable
from ..learned.model import Learned
from ..learned.training import Training
from .learning import bins_per_column, learn_tables
from .tables import EvidenceTables


class TreeAugmentedBayes(Learned[EvidenceTables], Additive[EvidenceTables]):
    """Tables for single columns and for pairs of them. It has nothing to tune.

    It counts each column as `NaiveBayes` does, then weighs the columns so that shared evidence
    is not counted twice, and adds tables for pairs of columns that act together. A missing cell,
    or a category not seen in training, carries no evidence. Nor does an identifier, or a time
    beyond the training rows unless it shows a trend.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        kinds: "histogram", "categorical", or a dict from column to one of them. By default
            numbers and times get histograms, and the rest categories.

    >>> X = [[0.0, "red"], [0.0, "blue"], [1.0, "red"], [1.0, "blue"]] * 25
    >>> y = ["no", "yes", "yes", "no"] * 25  # neither column says anything alone
    >>> model = minrisk.TreeAugmentedBayes().fit(X, y)
    >>> model.predict([[0.0, "blue"], [1.0, "blue"]]).tolist()
    ['yes', 'no']
    """

    __module__ = "minrisk"
    _statistics_type = EvidenceTables

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        kinds: Kinds | None = None,
    ) -> None:
        self.cost, self.priors, self.kinds = cost, priors, kinds

    def _learn(self, training: Training) -> EvidenceTables:
        batch = training.batch
        table, target = batch.table, batch.target
        settings = settings_of(self, bins_per_column(table.n_columns, len(target.classes)))
        tables = learn_tables(training, screened_columns(batch, settings))
        return tables.without(tables.unread_columns())

    def _with_columns(
        self, tables: EvidenceTables, added: dict[int, ColumnTable]
    ) -> EvidenceTables:
        return tables.with_columns(added)

    def _likelihood(self, statistics: EvidenceTables) -> Likelihood:
        return Likelihood(Formula(len(statistics.axes), (statistics.term(),)), statistics.axes)
