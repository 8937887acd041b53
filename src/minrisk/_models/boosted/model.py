"""Boosted tables: as good a posterior as gradient boosting's, by look-ups alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from ..._costs.types import CostOrFunction
from ..._inputs.arrays import read_whole_number
from ..._inputs.batch import Batch
from ..._inputs.labels import Target
from ..._inputs.options import Kinds, PriorsLike
from ..._inputs.sizes import check_memory
from ..base.abilities import Additive
from ..base.binned import settings_of
from ..base.likelihood import Likelihood
from ..columns.family import Axis
from ..columns.screening import screened_columns
from ..learned.local import ColumnTable
from ..learned.model import Learned
from ..learned.training import Training
from ..tree_augmented.learning import bins_per_column, learn_tables
from .learning import learn_questions
from .readings import coarsened, read_rows
from .rows import distinct_rows
from .tables import BoostedTables

FINE_BINS, BINS = 1024, 254  # of 256 bytes, one is for a missing cell and one stays unused
MOST_CLASSES = 1024
# The part that the tables of a TreeAugmentedBayes get, at these numbers of rows and between them.
BLEND_ROWS, BLEND_SHARES = (300, 2000), (0.7, 0.3)


class BoostedBayes(Learned[BoostedTables], Additive[BoostedTables]):
    """The model to try first on a table of numbers and categories. It has nothing to tune.

    A row's evidence is a sum of table cells. Each table is indexed by six yes-or-no questions, and
    corrects the ones before it. Being missing may be evidence. A new category, or a hole in a
    column that had none, is averaged over that column's values.

    Args:
        cost: A `Cost`, what `Cost` takes, or a function from `X` to either. None is 0-1 cost.
        priors: None for the class shares of the training weight, "uniform", an array or a mapping.
        kinds: "histogram", "categorical", or a dict from column to one of them. By default
            numbers and times get histograms, and the rest categories.
        max_tables: It stops sooner when more tables no longer help rows that it holds out. With
            None, it goes beyond 1,024 only while they clearly help, and to at most 8,192.
        random_state: The seed of its samples, or None for a new one in each fit.
        verbose: Whether `fit` shows a progress bar.

    >>> X = np.random.default_rng(0).normal(size=(5000, 3))
    >>> y = np.where(X.prod(axis=1) > 0, "even", "odd")  # no two columns say anything
    >>> minrisk.BoostedBayes().fit(X, y).predict([[1, 1, 1], [1, -1, 1]]).tolist()
    ['even', 'odd']
    """

    __module__ = "minrisk"
    _statistics_type = BoostedTables

    def __init__(
        self,
        *,
        cost: CostOrFunction | None = None,
        priors: PriorsLike | None = None,
        kinds: Kinds | None = None,
        max_tables: int | None = None,
        random_state: int | None = 0,
        verbose: bool = False,
    ) -> None:
        self.cost, self.priors, self.kinds = cost, priors, kinds
        self.max_tables, self.random_state, self.verbose = max_tables, random_state, verbose

    def _check_params(self) -> None:
        super()._check_params()
        if self.max_tables is not None:
            read_whole_number(self.max_tables, "max_tables", 1)
        if self.random_state is not None:
            read_whole_number(self.random_state, "random_state", 0)

    def _learn(self, training: Training) -> BoostedTables:
        batch = training.batch
        table, target, n_classes = batch.table, batch.target, len(batch.target.classes)
        if n_classes > MOST_CLASSES:
            raise ValueError(
                f"y has {n_classes:,} classes, but BoostedBayes takes up to {MOST_CLASSES:,}"
            )
        cause = (
            f"It has {table.n_rows:,} rows × {table.n_columns:,} columns and {n_classes} classes"
        )
        check_memory(table.n_rows * (table.n_columns + n_classes + 16) // 2, cause)
        axes = self._axes(batch)
        rng = np.random.default_rng(None if self.random_state is None else int(self.random_state))
        rows = distinct_rows(table, target, training.groups, axes, int(rng.integers(2**62)))
        rows, readings = read_rows(rows, axes, n_classes, rng)
        with _progress((self.verbose or 0) > 0, self.max_tables) as tick:
            found = learn_questions(rows, readings, n_classes, self.max_tables, rng, tick)
        tables = BoostedTables.of(target.class_weights, axes, readings, rows, *found)
        n_rows = rows.weights.sum() if len(tables.questions) else 0  # a faint sign is as few rows
        if n_rows <= BLEND_ROWS[-1]:
            settings = settings_of(self, bins_per_column(table.n_columns, n_classes))
            pairs = learn_tables(training, screened_columns(batch, settings))
            tables = tables.blended(pairs, float(np.interp(n_rows, BLEND_ROWS, BLEND_SHARES)))
        return tables.without_unread_categories()

    def _with_columns(self, tables: BoostedTables, added: dict[int, ColumnTable]) -> BoostedTables:
        return tables.with_columns(added)

    def _axes(self, batch: Batch) -> list[Axis]:
        """Only the columns' totals matter here, so the rows are counted as one class."""
        n_rows, target, settings = batch.table.n_rows, batch.target, settings_of(self, FINE_BINS)
        total = target.class_weights.sum(keepdims=True)
        batch = batch._replace(
            target=Target(target.classes[:1], total, np.zeros(n_rows, np.uint8), target.weights)
        )
        counted = screened_columns(batch, settings)
        return [coarsened(axis, counts[0], BINS) for _, axis, counts in counted]

    def _likelihood(self, statistics: BoostedTables) -> Likelihood:
        return Likelihood(statistics.formula(), statistics.axes)


@contextmanager
def _progress(is_shown: bool, max_tables: int | None) -> Iterator[Callable[[int], object]]:
    if not is_shown:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    most = np.inf if max_tables is None else int(max_tables)
    with tqdm(total=max_tables, desc="BoostedBayes", unit="table") as bar:
        yield lambda count: bar.update(min(count, most - bar.n))
        bar.set_postfix_str("stopped early" if bar.n < most else "reached max_tables")
        bar.total = bar.n  # a bar that is not full looks like a failure
