"""Find the rows of one customer in a table that does not say whose they are.

A customer's rows agree in a set of columns, the key, far more often than chance would have it, and
they share a label far more than rows with neighbouring keys do. Keys are sought on a sample.
One column of many values, such as an address or an income, can be a key by itself.
"""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ..._inputs.columns import Column
from ..._inputs.table import Table
from ..._kernels.types import Array, Floats
from ..._libraries import IMPORT_LOCK
from ..columns.edges import sample_rows
from .groups import comparable, label_likeness, row_hashes
from .identifiers import MERCHANT_ROWS, are_people, has_addresses

FEWEST_SAMPLED, SAMPLED_PER_ROOT = 800, 14  # so that a hundred rows or more meet a mate
FEWEST_CONFIRMING = 4000  # rows, and twice the sample, on which the best key is judged again
MOST_COLUMNS = 32
N_SINGLE_STARTS, FEWEST_MIXED_STARTS, MOST_MIXED_STARTS = 2, 3, 64
FEWEST_PAIRS, JUDGED_PAIRS = 25, 200
FEWEST_CUSTOMERS, FEWEST_BY_FEW_COLUMNS = 30, 200
LEAST_EXCESS = 2  # equal keys, over those that independent columns would give
# How far mates must share labels: if most columns agree, if few do, and if they may be merchants.
LEAST_LIKENESS, SOME_LIKENESS, HIGH_LIKENESS = 0.05, 0.25, 0.8
PROMISING, CLEAR = 2.0, 4.5  # in standard errors
LEAST_REPEATED = 0.3  # the share of the rows that are not their customer's first
MANY_MATES = 2  # with so many for the average row, half that share will do if their labels agree
NEARLY_ALWAYS, MOSTLY, ABOUT_HALF = 0.95, 0.5, 0.47
MOST_MERCHANT_IDS = 2
MOST_CLASSES = 8  # more are merged, to judge a single column
CROWDED = 0.02  # a value with this share of the rows, such as "guest" or 0, is no one customer's
COARSE = 0.02  # a key of few columns needs one in which rows agree with less than this chance
FINE = 10  # a fine column gives a value to fewer customers than this


class _Sample(NamedTuple):
    """The columns that vary, in some of the rows. A key is a list of positions among them."""

    columns: list[int]
    ranks: Array  # (columns, rows)
    marks: Array  # a hash for each of those cells, so that a key's hash is a sum
    chances: Floats  # for each column, that two rows agree in it
    classes: Array

    def pairs(self, key: list[int]) -> tuple[Array, Array]:
        """Rows that follow each other among those with an equal key."""
        # A sort is faster than an argsort, so the row's number rides in the lowest bits.
        rows = np.arange(len(self.classes))
        bits = len(rows).bit_length()
        ordered = np.sort(self.marks[key].sum(axis=0) >> bits << bits | rows)
        places = np.flatnonzero((ordered[1:] ^ ordered[:-1]) >> bits == 0)
        return ordered[places] & (2**bits - 1), ordered[places + 1] & (2**bits - 1)

    def tied(self) -> Array:
        """The columns in which enough rows agree to be part of a key."""
        n_values = self.ranks.max(axis=1, initial=0) + 1
        return np.flatnonzero(len(self.classes) - n_values >= FEWEST_PAIRS)

    def is_most(self, key: list[int]) -> bool:
        """Whether the key is about half of the columns. A nearly constant one counts for little."""
        spreads = 1 - self.chances
        return len(key) > 1 and bool(spreads[key].sum() >= ABOUT_HALF * spreads.sum())

    def disagreement(self) -> float:
        """The chance that two rows differ in class."""
        counts = np.bincount(self.classes)
        return float(1 - counts @ counts / len(self.classes) ** 2)

    def agreement(self, first: Array, second: Array) -> Floats:
        """For each column, from 0 if these pairs agree by chance to 1 if they always do."""
        step = len(first) // JUDGED_PAIRS + 1
        is_equal = self.ranks.take(first[::step], 1) == self.ranks.take(second[::step], 1)
        return np.asarray((is_equal.mean(axis=1) - self.chances) / (1 - self.chances))


def find_customers(
    table: Table, classes: Array, is_categorical: list[bool], declared: Collection[int] = ()
) -> Array | None:
    """Each row's customer, numbered from 0, or None if the rows seem independent.

    The columns that the user `declared` to be categories are no key by themselves.
    """
    if table.n_rows < 2 * FEWEST_CUSTOMERS:
        return None
    size = max(FEWEST_SAMPLED, SAMPLED_PER_ROOT * math.isqrt(table.n_rows))
    columns = sample_rows(table.n_columns, min(table.n_columns, MOST_COLUMNS)).tolist()
    for j in np.flatnonzero(is_categorical).tolist():
        levels = table.column(j).levels
        if levels is not None and len(levels) >= FEWEST_BY_FEW_COLUMNS and j not in columns:
            columns.append(j)
    sample = _draw_sample(table, classes, columns, size)
    customers = _by_several_columns(table, classes, sample, size)
    if customers is None:
        customers = _by_one_column(table, classes, sample, is_categorical, declared)
    return customers


def _by_several_columns(table: Table, classes: Array, sample: _Sample, size: int) -> Array | None:
    """The customers by the key that most clearly marks them in a sample of `size`, if any does."""
    if len(sample.tied()) < 2:
        return None
    scored = [
        (_score(sample, key, table.n_rows), [sample.columns[i] for i in key])
        for key in _candidate_keys(sample, _starts(sample, table))
        if len(key) > 1
    ]
    score, key_columns = max(scored, key=lambda pair: (pair[0], len(pair[1])), default=(0, []))
    if score < PROMISING:
        return None
    sample = _draw_sample(table, classes, sample.columns, max(FEWEST_CONFIRMING, 2 * size))
    key = [sample.columns.index(j) for j in key_columns]
    if _score(sample, key, table.n_rows) < CLEAR:
        return None

    def owners_by(key: list[int]) -> Array:
        cells = (comparable(table.column(sample.columns[i])) for i in key)
        return np.unique(row_hashes(cells, table.n_rows), return_inverse=True)[1]

    customers = owners_by(key)
    if not _are_customers(customers, classes, sample, key):
        return None
    shorter = _pruned(sample, key, table.n_rows)
    return _joined(customers if shorter == key else owners_by(shorter), table, sample, shorter)


def _by_one_column(
    table: Table,
    classes: Array,
    sample: _Sample,
    is_categorical: list[bool],
    declared: Collection[int],
) -> Array | None:
    """The customers by the column whose equal values most clearly share a label, if any does."""
    suspects = [
        i
        for i in sample.tied()
        if sample.ranks[i].max() >= FEWEST_BY_FEW_COLUMNS / 2 and sample.columns[i] not in declared
    ]
    if not suspects:
        return None
    commonest = int(np.bincount(classes).argmax())
    scores = {}
    for i in suspects:
        j = sample.columns[i]
        scores[j] = _column_score(sample.ranks[i], sample.classes, commonest, is_categorical[j])
    for j in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[j] < PROMISING:
            break
        column = table.column(j)
        ranks = _ranks(column.values)
        if _column_score(ranks, classes, commonest, is_categorical[j]) >= CLEAR:
            customers = _customers_of(column, ranks, classes, is_categorical[j])
            if customers is not None:
                return customers
    return None


def _column_score(ranks: Array, classes: Array, commonest: int, is_categorical: bool) -> float:
    """How clearly equal values share a label more than neighbouring ones, in standard errors.

    It is 0 unless they do so by far. Only the rarer classes can show it, so only they are counted.
    """
    width = min(int(classes.max()) + 1, MOST_CLASSES)
    n_values = int(ranks.max()) + 1
    cells = classes.astype(np.intp) % width * n_values + ranks
    counts = np.bincount(cells, minlength=width * n_values).reshape(width, n_values)
    sizes = counts.sum(axis=0)
    counts = counts[np.arange(width) != commonest % width]
    shares = counts / sizes
    kept = np.flatnonzero((sizes > 1) & (sizes <= CROWDED * len(ranks)))
    if is_categorical:  # every category is a neighbour
        nearby = shares.mean(axis=1, keepdims=True)
    else:
        nearby = shares.take(kept + 1, axis=1, mode="wrap")
    counts, sizes = counts.take(kept, axis=1), sizes[kept]
    # For each value, its rows whose label is that of a mate, and of a neighbour, drawn at random.
    like_mate = (counts * (counts - 1)).sum(axis=0) / (sizes - 1)
    like_neighbour = (counts * nearby).sum(axis=0)
    # Here each value counts once, since a few prices that frauds favour are no customers.
    excess = ((like_mate - like_neighbour) / sizes).sum()
    if excess <= SOME_LIKENESS * ((counts.sum(axis=0) - like_neighbour) / sizes).sum():
        return 0
    # The root of a count has a variance of 1/4, or 1/2 if it counts each pair twice.
    return (math.sqrt(like_mate.sum()) - math.sqrt(like_neighbour.sum())) / math.sqrt(3 / 4)


def _customers_of(
    column: Column, ranks: Array, classes: Array, is_categorical: bool
) -> Array | None:
    """A customer for each value, or None if they are too few to matter or are like merchants."""
    sizes = np.bincount(ranks)
    is_nobodys = column.missing() | (sizes[ranks] > CROWDED * len(ranks))
    owners = np.where(is_nobodys, len(sizes) + np.arange(len(ranks)), ranks)
    _, customers, sizes = np.unique(owners, return_inverse=True, return_counts=True)
    n_values = len(sizes) - np.count_nonzero(is_nobodys)
    if n_values < FEWEST_BY_FEW_COLUMNS or np.count_nonzero(sizes > 1) < FEWEST_CUSTOMERS:
        return None
    likeness = label_likeness(customers, classes)
    if is_categorical and (are_people(customers, likeness) or has_addresses(column)):
        return customers
    if 1 - len(sizes) / len(ranks) < LEAST_REPEATED / 2:
        return None
    if np.count_nonzero(~is_nobodys) < MERCHANT_ROWS * n_values:
        return customers
    # With so many rows each, they may be merchants, unless the column is a measurement.
    if is_categorical:
        return None
    values = column.numbers()[~is_nobodys]
    return customers if likeness >= HIGH_LIKENESS or (values.round() != values).any() else None


def _draw_sample(table: Table, classes: Array, columns: list[int], size: int) -> _Sample:
    """About `size` rows, which include those of any smaller sample."""
    rows, rng = np.arange(table.n_rows), np.random.default_rng(0)
    if size < table.n_rows:  # only rows of a rare class can show that its labels go together
        rates = even_rates(np.bincount(classes), size).astype(np.float32)
        rows = np.flatnonzero(rng.random(table.n_rows, np.float32) < rates.take(classes))
    ranks = np.array([_ranks(table.column(j).values[rows]) for j in columns], np.int32)
    varying = np.flatnonzero(ranks.any(axis=1))
    ranks = ranks[varying]
    squares = np.array([counts @ counts for counts in map(np.bincount, ranks)])
    chances = (squares - len(rows)) / (len(rows) * (len(rows) - 1))
    draws = rng.integers(2**62, size=len(rows) + len(ranks))
    marks = draws.take(ranks) * (2 * draws[len(rows) :, None] + 1)
    return _Sample([columns[i] for i in varying], ranks, marks, chances, classes[rows])


def even_rates(counts: Array, size: int) -> Floats:
    """Each class's chance to be among `size` rows that are spread as evenly as can be."""
    ascending = np.sort(counts)
    smaller = np.cumsum(ascending) - ascending
    quota = ((size - smaller) / np.arange(len(counts), 0, -1)).max()
    return np.asarray(np.minimum(quota / counts, 1))


def _ranks(values: Array) -> Array:
    """Each value's place among the distinct ones. Missing cells share the last."""
    values = values.astype(np.float64)
    values[np.isnan(values)] = np.inf
    low, high = float(values.min()), float(values.max())
    if high - low < len(values) and (np.floor(values) == values).all():  # these need no sort
        codes = (values - low).astype(np.intp)
        return np.asarray((np.bincount(codes) > 0).cumsum().take(codes) - 1)
    order = np.argsort(values)
    ordered, ranks = values[order], np.zeros(len(values), np.intp)
    ranks[order[1:]] = (ordered[1:] != ordered[:-1]).cumsum()
    return ranks


def _candidate_keys(sample: _Sample, starts: Iterator[list[int]]) -> Iterator[list[int]]:
    """Grow each start by the columns in which its pairs agree as well."""
    seen, by_chance = set(), sample.disagreement() or 1

    def likeness(first: Array, second: Array) -> float:
        return float(1 - (sample.classes[first] != sample.classes[second]).mean() / by_chance)

    for start in starts:
        first, second = sample.pairs(start)
        if len(first) < FEWEST_PAIRS:
            continue
        # Many of these pairs may be strangers, who differ even in columns of the key.
        others = sample.agreement(first, second)
        others[start] = 0
        least = max(0.8 * others.max(), CLEAR / math.sqrt(min(len(first), JUDGED_PAIRS)))
        key = sorted([*start, *np.flatnonzero(others >= least).tolist()])
        if tuple(key) in seen:
            continue
        seen.add(tuple(key))
        if len(key) > len(start):
            first, second = sample.pairs(key)
            if len(first) < FEWEST_PAIRS:
                continue
            key = np.flatnonzero(sample.agreement(first, second) >= NEARLY_ALWAYS).tolist()
        if likeness(first, second) >= (0 if sample.is_most(key) else SOME_LIKENESS):
            yield key


def _starts(sample: _Sample, table: Table) -> Iterator[list[int]]:
    """Sets of columns that may be part of a key.

    First those in which a row often agrees with the next, and those in which the closest rows
    agree. Then the finest alone, and random mixtures in which few rows agree by chance.
    """
    n_rows = table.n_rows
    rows = sample_rows(n_rows - 1, min(n_rows - 1, JUDGED_PAIRS))
    cells = (table.column(j).values for j in sample.columns)
    shares = np.array([np.count_nonzero(own[rows] == own[rows + 1]) for own in cells]) / len(rows)
    if runs := np.flatnonzero(shares - sample.chances > (1 - sample.chances) / 3).tolist():
        yield runs
    if closest := _columns_of_closest_pairs(sample):
        yield closest
    tied = sample.tied()
    finest = tied[np.argsort(sample.chances[tied], kind="stable")]
    yield from ([i] for i in finest[:N_SINGLE_STARTS].tolist())
    rng = np.random.default_rng(0)
    # A start costs in step with the root of the rows, so a large table can afford more.
    n_mixed = min(max(n_rows // 8000, FEWEST_MIXED_STARTS), MOST_MIXED_STARTS)
    for strangers in np.geomspace(1, 50, n_mixed):
        order = rng.permutation(tied)
        is_crowded = n_rows * np.cumprod(sample.chances[order]) > strangers
        yield order[: np.count_nonzero(is_crowded) + 1].tolist()


def _columns_of_closest_pairs(sample: _Sample) -> list[int]:
    """Compare some rows with all of the sample, and see in what the best matches agree."""
    n_sampled = len(sample.classes)
    rows = sample_rows(n_sampled, min(n_sampled, JUDGED_PAIRS))
    n_equal = np.zeros((len(rows), n_sampled), np.uint8)
    for column in sample.ranks.astype(np.uint8):  # bytes compare fastest, and seldom mislead
        n_equal += (column[rows, None] == column).view(np.uint8)
    n_equal[np.arange(len(rows)), rows] = 0
    best = np.argsort(n_equal.max(axis=1), kind="stable")[-2 * FEWEST_PAIRS :]
    agreement = sample.agreement(rows[best], n_equal[best].argmax(axis=1))
    return np.flatnonzero(agreement >= max(MOSTLY, 0.7 * agreement.max(initial=0))).tolist()


def _score(sample: _Sample, key: list[int], n_rows: int) -> float:
    """How clearly this key marks customers, in standard errors, or 0 if it does not."""
    is_most = sample.is_most(key)
    if not is_most and sample.chances[key].min() > COARSE:
        return 0
    sizes = np.unique(sample.marks[key].sum(axis=0), return_counts=True)[1]
    if len(sizes) < (FEWEST_CUSTOMERS if is_most else FEWEST_BY_FEW_COLUMNS):
        return 0
    n_sampled = len(sample.classes)
    chance = (sizes @ sizes - n_sampled) / (n_sampled * (n_sampled - 1))
    if chance * n_rows < LEAST_REPEATED:
        return 0
    if len(key) > 1 and chance < LEAST_EXCESS * sample.chances[key].prod():
        return 0
    # Sorted by the finest column last, each key follows its nearest neighbour.
    ranks = sample.ranks[sorted(key, key=sample.chances.__getitem__)]
    order = np.lexsort(ranks.astype(np.min_scalar_type(n_sampled)))
    owners = np.append(0, np.diff(ranks.take(order, axis=1)).any(axis=0).cumsum())
    mates, neighbours = _disagreements(owners, sample.classes[order])
    if len(mates) < FEWEST_CUSTOMERS or not neighbours.any():
        return 0
    gaps = neighbours - mates
    least = LEAST_LIKENESS if is_most else SOME_LIKENESS
    if gaps.mean() < least * neighbours.mean():
        return 0
    if gaps.mean() >= HIGH_LIKENESS * neighbours.mean():  # every mate that agrees is then a sign
        return math.sqrt((n_sampled - len(sizes)) * gaps.mean())
    return float(gaps.sum() / math.sqrt(gaps @ gaps))


def _are_customers(owners: Array, classes: Array, sample: _Sample, key: list[int]) -> bool:
    """Whether enough rows repeat to mislead a model, and their owners are not like merchants.

    A merchant has an id that tells all else in its key, and many rows of either class.
    """
    sizes = np.bincount(owners)
    repeated, n_mates = 1 - len(sizes) / len(owners), sizes @ sizes / len(owners) - 1
    if repeated < LEAST_REPEATED / (2 if n_mates >= MANY_MATES else 1):
        return False
    shares = (sample.ranks[key].max(axis=1) + 1) / len(np.unique(sample.marks[key].sum(axis=0)))
    has_id = shares.max() >= NEARLY_ALWAYS and (shares >= MOSTLY).sum() <= MOST_MERCHANT_IDS
    may_be_merchants = has_id and n_mates >= MERCHANT_ROWS
    if sample.is_most(key) and repeated >= LEAST_REPEATED and not may_be_merchants:
        return True
    least = (
        SOME_LIKENESS if repeated >= LEAST_REPEATED and n_mates < MERCHANT_ROWS else HIGH_LIKENESS
    )
    return label_likeness(owners, classes) >= least


def _disagreements(owners: Array, classes: Array) -> tuple[Floats, Floats]:
    """For each owner of several rows, the chance that a row's label is not that of another.

    The other is first one of the owner's own rows, and then one of the next owner's.
    """
    n_classes, sizes = int(classes.max()) + 1, np.bincount(owners)
    cells, counts = np.unique(owners * n_classes + classes, return_counts=True)
    holders = cells // n_classes
    wanted = (holders + 1) % len(sizes) * n_classes + cells % n_classes
    places = cells.searchsorted(wanted).clip(max=len(cells) - 1)
    next_counts = np.where(cells[places] == wanted, counts[places], 0)
    several = sizes > 1
    own = np.bincount(holders, counts * (counts - 1))[several] / (sizes * (sizes - 1))[several]
    across = np.bincount(holders, counts * next_counts) / (sizes * np.roll(sizes, -1))
    return 1 - own, 1 - across[several]


def _pruned(sample: _Sample, key: list[int], n_rows: int) -> list[int]:
    """The key without the columns that only part the rows of one customer, such as an age."""
    for i in sorted(key, key=sample.chances.__getitem__, reverse=True):
        rest = [other for other in key if other != i]
        if rest and _is_as_good(sample, rest, key) and _score(sample, rest, n_rows) >= CLEAR:
            key = rest
    return key


def _is_as_good(sample: _Sample, shorter: list[int], key: list[int]) -> bool:
    """Whether the rows that only the shorter key joins share labels about as often as the rest."""
    first, second = sample.pairs(shorter)
    is_joined = (sample.ranks[key][:, first] != sample.ranks[key][:, second]).any(axis=0)
    differs = sample.classes[first] != sample.classes[second]
    if is_joined.all() or not is_joined.any():
        return False
    among_mates = differs[~is_joined].mean()
    return bool(differs[is_joined].mean() - among_mates < (sample.disagreement() - among_mates) / 4)


def _joined(customers: Array, table: Table, sample: _Sample, key: list[int]) -> Array:
    """Join the customers whose rows mostly agree, as when any cell may change now and then."""
    usual = np.flatnonzero(sample.agreement(*sample.pairs(key)) >= MOSTLY)
    fine = [i for i in usual if sample.chances[i] * (customers.max() + 1) < FINE]
    if len(fine) < 3 or set(fine) <= set(key):
        return customers
    with IMPORT_LOCK:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

    cells = np.array([comparable(table.column(sample.columns[i])) for i in fine])
    links = []
    for column in cells:
        order = np.argsort(column)
        first, second = order[:-1], order[1:]
        agree = (cells[:, first] == cells[:, second]).sum(axis=0) > max(MOSTLY * len(fine), 2)
        links.append(customers[np.array([first[agree], second[agree]])])
    starts, ends = np.hstack(links)
    graph = coo_array((np.ones(len(starts)), (starts, ends)), (customers.max() + 1,) * 2)
    return np.asarray(connected_components(graph, directed=False)[1], np.intp)[customers]
