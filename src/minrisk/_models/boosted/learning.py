"""Add tables until they stop helping rows that were held out, then fit them on all rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from ..._inputs.messages import warn
from ..._kernels.baseline import TABLE_DEPTH
from ..._kernels.types import Array, Floats
from .booster import N_CELLS, Booster
from .readings import ColumnReading
from .rows import BoostingRows
from .seeker import AT_ONCE, Seeker, next_questions

PATIENCE = 40  # tables
# Up to so many rows: the parts that they are cut into, how many of those are held out in turn, and
# the ridge on each cell. The models of the turns are averaged.
PLANS = {2000: (5, 5, 10.0), 6000: (3, 3, 3.0), np.inf: (7, 1, 3.0)}
# In nats, on the held-out rows. By Ville's inequality, noise gains g with a chance under exp(-g).
LEAST_GAIN = 5.0
EXTRA_SHARE = 0.2  # more tables, for the rows that come back
# With max_tables=None, a fit goes beyond USUAL_TABLES only if the last STRETCH of them cut the
# held-out loss by CLEAR_GAIN nats a row. It then goes on while each stretch gains FURTHER_GAIN.
USUAL_TABLES, STRETCH = 1024, 256
CLEAR_GAIN, FURTHER_GAIN = 0.01, 0.001
MOST_TABLES, MOST_NUMBERS = 8192, 2**25  # the numbers in all cells, which grow with the classes


def table_limit(max_tables: int | None, n_classes: int) -> int:
    """The most tables that a fit may have."""
    if max_tables is not None:
        return int(max_tables)
    return max(min(MOST_NUMBERS // (N_CELLS * n_classes), MOST_TABLES), USUAL_TABLES)


def learn_questions(
    rows: BoostingRows,
    readings: list[ColumnReading],
    n_classes: int,
    max_tables: int | None,
    rng: np.random.Generator,
    tick: Callable[[int], object],
) -> tuple[Array, Floats]:
    """The questions and the cells of the tables. `tick` is told of each few that are tried."""
    total, most = rows.weights.sum(), table_limit(max_tables, n_classes)
    priors = np.bincount(rows.classes, rows.weights, n_classes) / total

    n_parts, n_folds, ridge = next(plan for most_rows, plan in PLANS.items() if total <= most_rows)
    n_folds = min(n_folds, -(-most // PATIENCE))  # a few tables do more in one model

    def booster(weights: Floats) -> Booster:
        return Booster(rows, readings, weights, priors, ridge)

    folds = [
        (booster(rows.weights - held), booster(held))
        for held in islice(rows.held_out(n_parts, rng), n_folds)
        if readings and n_classes > 1 and held.any() and (held < rows.weights).any()
    ]
    n_folds, each = len(folds), most // max(len(folds), 1)
    usual = each if max_tables is not None else USUAL_TABLES // max(n_folds, 1)
    found, allowed = _search(folds, readings, usual, each, rng, tick)
    del folds
    room = each if allowed > usual else usual  # for the tables that the refit adds
    if max_tables is None and sum(map(len, found)) > most - n_folds:
        warn(
            f"BoostedBayes stopped at its default limit of {most:,} tables while more still "
            "helped. A larger max_tables would give better probabilities, and slower predictions"
        )
    tables = [
        table
        for questions in found
        for table in _refit(booster(rows.weights), questions, readings, room, rng)
    ]
    cells = np.zeros((len(tables), N_CELLS, n_classes))
    for padded, (_, own) in zip(cells, tables, strict=True):
        padded[:, -own.shape[1] :] = own / n_folds
    return np.array([asked for asked, _ in tables], np.int32).reshape(-1, TABLE_DEPTH, 3), cells


def _search(
    folds: list[tuple[Booster, Booster]],
    readings: list[ColumnReading],
    allowed: int,
    most: int,
    rng: np.random.Generator,
    tick: Callable[[int], object],
) -> tuple[list[list[Array]], int]:
    """For each fold the questions of its tables, up to the least loss of all folds together.

    The number of tables `allowed` in a fold rises toward `most` while they clearly help, and is
    returned too.
    """
    seekers = [Seeker(train, readings, rng) for train, _ in folds]
    found: list[list[Array]] = [[] for _ in folds]
    held_weight = sum(float(held.weights.sum()) for _, held in folds)
    stretch = STRETCH // max(len(folds), 1)
    losses: list[float] = []  # the least so far, after each round
    best, least, count = 0, np.inf, 0
    patience, needed_gain = PATIENCE, CLEAR_GAIN
    while folds and count <= min(allowed, best + patience):
        loss = 0.0
        for (train, held), new, own in zip(folds, next_questions(seekers), found, strict=True):
            for questions in new:
                held.take(questions, train.fit(questions))
                loss += held.loss() if len(own) == count else 0  # of the tables before this one
                own.append(questions)
        if loss < least:
            best, least = count, loss - (0 if count else LEAST_GAIN)
        losses.append(least)
        count += AT_ONCE
        tick(AT_ONCE * len(folds))
        if count > allowed and allowed < most:
            gain = (losses[-1 - stretch // AT_ONCE] - least) / held_weight
            if gain > needed_gain:
                allowed = min(allowed + stretch, most)
                patience, needed_gain = max(stretch, PATIENCE), FURTHER_GAIN
    return [own[: allowed if best > allowed - AT_ONCE else best] for own in found], allowed


def _refit(
    whole: Booster,
    found: list[Array],
    readings: list[ColumnReading],
    most: int,
    rng: np.random.Generator,
) -> Iterator[tuple[Array, Floats]]:
    for questions in found:
        yield questions, whole.fit(questions)
    if n_rounds := min(int(EXTRA_SHARE * len(found)), most - len(found)) // AT_ONCE:
        seeker = Seeker(whole, readings, rng)
        for _ in range(n_rounds):
            for questions in next_questions([seeker])[0]:
                yield questions, whole.fit(questions)
