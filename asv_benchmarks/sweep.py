"""Time count, posterior and decide on seeded random shapes, each beside its best line of NumPy.

A ratio is NumPy's time over ours. The lines check nothing, and where several are known the fastest
counts. A cost is built beforehand, as the lines' arrays are, unless it has an amount for each row.
"""

import argparse
import math
import timeit
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import minrisk

MOST_CELLS = 4_000_000
MOST_COST_CELLS = 1_000_000
MOST_PRODUCTS = 1_000_000_000
REJECT = 0.6
LAYOUTS = {
    "C order": np.ascontiguousarray,
    "Fortran order": np.asfortranarray,
    "every other row": lambda values: values.repeat(2, axis=0)[::2],
}


class Case(NamedTuple):
    work: str
    rows: int
    classes: int
    dtype: str
    layout: str
    seed: int

    def __str__(self):
        return f"{self.work}, {self.rows:,} × {self.classes:,}, {self.dtype}, {self.layout}"

    def arranged(self, values):
        return LAYOUTS[self.layout](values.astype(self.dtype))


class Race(NamedTuple):
    ours: Callable
    lines: list[Callable]


def scores_of(case, rng):
    return 3 * rng.standard_normal((case.rows, case.classes), np.float32)


def proba_of(case, rng):
    odds = np.exp(scores_of(case, rng))
    return case.arranged(odds / odds.sum(axis=1, keepdims=True))


def count(case, rng):
    columns, bins = int(rng.choice([1, 4])), int(rng.choice([4, 32]))
    X = case.arranged(rng.standard_normal((case.rows, columns)))
    y, edges = rng.integers(0, case.classes, case.rows), np.sort(rng.normal(size=bins - 1))
    shape, starts = (case.classes, columns, bins), np.arange(columns) * bins

    def line():
        cells = np.searchsorted(edges, X, "right") + starts + y[:, None] * (columns * bins)
        return np.bincount(cells.ravel(), minlength=math.prod(shape)).reshape(shape)

    return Race(lambda: minrisk.count(X, y, edges, n_classes=case.classes), [line])


def posterior(case, rng):
    scores = case.arranged(scores_of(case, rng))

    def line():
        """In float64, as our result is."""
        odds = np.subtract(scores, scores.max(1, keepdims=True), dtype=np.float64)
        np.exp(odds, out=odds)
        odds /= odds.sum(1, keepdims=True)
        return odds

    return Race(lambda: minrisk.posterior(scores), [line])


def zero_one(case, rng):
    proba = proba_of(case, rng)
    lines = [lambda: proba.argmax(1)]
    if case.classes == 2:
        lines.append(lambda: (proba[:, 1] > 0.5).astype(np.intp))
    return Race(lambda: minrisk.decide(proba), lines)


def reject(case, rng):
    proba, cost = proba_of(case, rng), minrisk.Cost.zero_one().with_action(-1, REJECT)
    return Race(
        lambda: minrisk.decide(proba, cost),
        [lambda: np.where(proba.max(1) >= 1 - REJECT, proba.argmax(1), -1)],
    )


def by_matrix(case, rng, n_actions):
    proba, matrix = proba_of(case, rng), rng.random((case.classes, n_actions)).astype(case.dtype)
    cost = minrisk.Cost(matrix)
    return Race(lambda: minrisk.decide(proba, cost), [lambda: (proba @ matrix).argmin(1)])


def few_actions(case, rng):
    return by_matrix(case, rng, int(rng.integers(2, 9)))


def full(case, rng):
    return by_matrix(case, rng, case.classes)


def amounts(case, rng):
    p, amount = proba_of(case, rng)[:, 1], rng.lognormal(3, 1, case.rows).astype(case.dtype)

    def ours():
        return minrisk.decide(p, minrisk.Cost.binary(false_positive=10, false_negative=amount))

    return Race(ours, [lambda: (p * amount > (1 - p) * 10).astype(np.intp)])


WORKS = {
    "count": count,
    "posterior": posterior,
    "decide, 0-1 cost": zero_one,
    "decide, a reject action": reject,
    "decide, a few actions": few_actions,
    "decide, a full cost": full,
    "decide, an amount a row": amounts,
}


def draw_case(rng, work):
    """Rows and classes are uniform in their logarithms, among the shapes that are not too large."""
    while True:
        rows = round(10 ** rng.uniform(0, 6))
        classes = 2 if WORKS[work] is amounts else round(2 * 25_000 ** rng.random())
        is_small = rows * classes <= MOST_CELLS or WORKS[work] is count
        if WORKS[work] is full:
            is_small &= classes**2 <= min(MOST_COST_CELLS, MOST_PRODUCTS / rows)
        if is_small:
            dtype, layout = rng.choice(["float32", "float64"]), rng.choice(list(LAYOUTS))
            return Case(work, rows, classes, str(dtype), str(layout), int(rng.integers(2**32)))


def check_agreement(case, ours, theirs):
    """A line in float32 may decide a near tie the other way."""
    is_same = np.isclose(ours, theirs, rtol=0, atol=1e-5)
    if is_same.size - is_same.sum() > 1e-3 * is_same.size:
        raise SystemExit(f"{case}: minrisk and NumPy disagree")


def least_times(calls):
    """The seconds that each call takes. They run in turns, so that a slow spell hits all."""
    repeats = [int(0.001 / timeit.timeit(call, number=1)) + 1 for call in calls]
    turns = [
        [timeit.timeit(call, number=n) / n for call, n in zip(calls, repeats, strict=True)]
        for _ in range(5)
    ]
    return np.min(turns, axis=0)


def measure(case):
    """Our seconds, and the ratio."""
    race = WORKS[case.work](case, np.random.default_rng(case.seed))
    for line in race.lines:
        check_agreement(case, race.ours(), line())
    ours, *theirs = least_times([race.ours, *race.lines])
    return ours, min(theirs) / ours


def show_summary(work, ratios):
    cells = f"{np.median(ratios):.2f}× | {ratios.min():.2f}× | {np.mean(ratios > 1):.0%}"
    print(f"| {work} | {len(ratios)} | {cells} |")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--like", default="", help="only the work with this in its name")
    parser.add_argument("--worst", type=int, default=10, help="how many cases to list")
    options = parser.parse_args(arguments)
    rng, works = np.random.default_rng(options.seed), list(WORKS)
    cases = [draw_case(rng, works[i % len(works)]) for i in range(options.cases)]
    cases = [case for case in cases if options.like in case.work]
    seconds, ratios = np.transpose([measure(case) for case in cases])
    print("| Work | Cases | Median | Worst | Above 1× |\n| --- | --- | --- | --- | --- |")
    for work in dict.fromkeys(case.work for case in cases):
        show_summary(work, ratios[[case.work == work for case in cases]])
    show_summary("All", ratios)
    print("\n| Case | minrisk | Ratio |\n| --- | --- | --- |")
    for i in np.argsort(ratios)[: options.worst]:
        print(f"| {cases[i]} | {seconds[i] * 1e6:,.1f} µs | {ratios[i]:.2f}× |")


if __name__ == "__main__":
    main()
