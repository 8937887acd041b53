"""Find the questions of the next tables, on samples of the rows and of the readings."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._kernels import isa
from ..._kernels.baseline import TABLE_DEPTH
from ..._kernels.threads import map_items
from ..._kernels.types import Array, Floats
from .booster import Booster
from .readings import ColumnReading

AT_ONCE = 2  # tables; it is fixed, so that the number of threads changes nothing
RIDGE = 1.0
SAMPLED_SHARE, MOST_SAMPLED = 0.8, 2**15
MOST_SCANNED = 2**20
FEWEST_ASKED, MOST_ASKED = 8, 32  # readings, of which half are tried for a table
UNTRIED = 100.0  # the promise of a reading, so that all get a first turn


class Round(NamedTuple):
    """`search(i)` fills row i of `questions` and `gains`, for the readings in that of `asked`."""

    search: Callable[[int], None]
    asked: Array
    questions: Array
    gains: Floats


class Seeker:
    def __init__(
        self, booster: Booster, readings: list[ColumnReading], rng: np.random.Generator
    ) -> None:
        self._booster, self._rng, n = booster, rng, len(readings)
        self._n_asked = min(max(n // 2, FEWEST_ASKED), MOST_ASKED, n)
        self._n_scanned = min(booster.rows.n_rows, MOST_SCANNED)
        self._n_sampled = min(SAMPLED_SHARE * self._n_scanned, MOST_SAMPLED)
        sizes = np.array([reading.size for reading in readings], np.int32)
        orders = np.array([reading.order for reading in readings], np.int32)
        extent = int(2 * self._n_sampled), self._n_asked
        self._searches = [
            isa.loops.QuestionSearch(booster.rows, sizes, orders, *extent) for _ in range(AT_ONCE)
        ]
        self._promises = np.full(n, UNTRIED)
        self.effort = self._n_asked * (5 * self._n_sampled + 2e4 * self._searches[0].n_channels)

    def draw(self) -> Round:
        """Choose the rows and the readings of the next tables."""
        booster, rng, n_channels = self._booster, self._rng, self._searches[0].n_channels
        start = int(rng.integers(booster.rows.n_rows - self._n_scanned + 1))
        stop = start + self._n_scanned
        missed = np.einsum("n,n->", booster.weights[start:stop], 1 - booster.own[start:stop])
        rate = self._n_sampled / max(float(missed), 1e-20)
        keys = self._promises + rng.gumbel(size=(AT_ONCE, len(self._promises)))
        asked = np.argsort(-keys)[:, : self._n_asked].astype(np.int32)
        shuffled = np.argsort(rng.random((AT_ONCE, booster.n_classes)))
        channels = (shuffled % n_channels).astype(np.int32)
        phases = rng.integers(2**16, size=AT_ONCE)
        questions, gains = np.empty((AT_ONCE, TABLE_DEPTH, 3), np.int32), np.empty(asked.shape)

        def search(i: int) -> None:
            self._searches[i].run(
                asked[i], channels[i], start, stop, rate, phases[i], RIDGE, questions[i], gains[i]
            )

        return Round(search, asked, questions, gains)

    def note_gains(self, finished: Round) -> None:
        """Favour the readings that helped, if there are too many to try evenly."""
        if len(self._promises) > 2 * MOST_ASKED:
            self._promises[finished.asked] = 2 * np.log(finished.gains + 1e-3)


def next_questions(seekers: list[Seeker]) -> list[Array]:
    """(AT_ONCE, 6, 3) for each seeker. Searches too small to repay a thread may do so together."""
    rounds = [seeker.draw() for seeker in seekers]

    def search(i: int) -> None:
        for own in rounds:
            own.search(i)

    map_items(search, range(AT_ONCE), sum(seeker.effort for seeker in seekers))
    for seeker, finished in zip(seekers, rounds, strict=True):
        seeker.note_gains(finished)
    return [finished.questions for finished in rounds]
