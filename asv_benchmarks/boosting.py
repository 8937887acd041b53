"""BoostedBayes beside LightGBM and CatBoost, in quality and in speed. Arguments choose tables.

With the one argument `growth`, its time and memory on large made-up tables instead.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import boosting_peers as peers
import numpy as np
from benchmarks import tables
from benchmarks.data import SMALL
from measure import best_time, extra_megabytes, timed
from scipy.stats import gmean

import minrisk

PREDICTED_ROWS = 1000 if SMALL else 20_000
SHAPES = [  # rows, columns, classes and categories
    *((10**power, 16, 2, 0) for power in (5, 6, 7)),
    (50_000, 1000, 2, 0),
    (50_000, 16, 100, 0),
    (1_000_000, 16, 2, 50_000),
]
HEADING = [
    "Table",
    "Rows × columns, classes",
    "`TreeAugmentedBayes`",
    "LightGBM",
    "CatBoost",
    "`BoostedBayes`",
    "Log-loss ÷ better peer's",
    "Cost ÷ better peer's",
    "Fit vs LightGBM",
    "Predict vs LightGBM",
    "Predict vs CatBoost",
]


class Result(NamedTuple):
    log_loss: float
    cost: float
    fit_time: float
    predict_time: float


def ours(kind: type, X: Any, y: Any) -> peers.Prepare:
    model = kind().fit(X, y)
    return lambda rows: partial(model.predict_proba, rows)


def result_of(fit: Callable[[Any, Any], peers.Prepare | None], split: Any) -> Result | None:
    X, y, X_test, y_test = split
    prepare, fit_time = timed(partial(fit, X, y))
    if prepare is None:
        return None
    if fit_time < 2:
        fit_time = best_time(partial(fit, X, y), fit_time)
    batch = X_test.sample(PREDICTED_ROWS, replace=True, random_state=0)
    return Result(*tables.judge(prepare(X_test)(), y_test, y), fit_time, best_time(prepare(batch)))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def shown(ratios: Any) -> list[str]:
    return [f"{r:.3f}" for r in ratios[:2]] + [f"{r:.{int(r < 10)}f}×" for r in ratios[2:]]


def compare_on(name: str) -> list[float]:
    split = X, y, X_test, y_test = tables.load(name)
    pairs, boosted = (
        result_of(partial(ours, kind), split)
        for kind in (minrisk.TreeAugmentedBayes, minrisk.BoostedBayes)
    )
    assert pairs is not None and boosted is not None
    numeric = peers.without_times(X), y, peers.without_times(X_test), y_test
    fits = [peers.catboost, peers.lightgbm, peers.lightgbm_on_target_codes]
    catboost, *both = filter(None, (result_of(fit, numeric) for fit in fits))
    lightgbm = min(both)
    ratios = [
        boosted.log_loss / min(lightgbm.log_loss, catboost.log_loss),
        boosted.cost / min(lightgbm, catboost).cost,
        lightgbm.fit_time / boosted.fit_time,
        lightgbm.predict_time / boosted.predict_time,
        catboost.predict_time / boosted.predict_time,
    ]
    losses = [f"{result.log_loss:.3f}" for result in (pairs, lightgbm, catboost, boosted)]
    print_row(name, f"{len(X):,} × {X.shape[1]}, {y.max() + 1}", *losses, *shown(ratios))
    return ratios


def made_up(n_rows: int, n_columns: int, n_classes: int, n_categories: int) -> tuple[Any, Any]:
    """Four columns decide the class, with noise. The first holds any categories, as numbers."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_columns), np.float32)
    if n_categories:
        codes = rng.integers(n_categories, size=n_rows)
        X[:, 0] = rng.standard_normal(n_categories)[codes]
    score = X[:, 0] + X[:, 1] * X[:, 2] + np.sin(2 * X[:, 3]) + rng.logistic(size=n_rows)
    return X, np.quantile(score, np.arange(1, n_classes) / n_classes).searchsorted(score)


def growth() -> None:
    print_row("Rows", "Columns", "Classes", "Categories", "Fit", "Extra MB")
    print_row(*["---"] * 6)
    for shape in [(2000, 4, 3, 40)] if SMALL else SHAPES:
        model = minrisk.BoostedBayes(kinds={0: "categorical"} if shape[-1] else None)
        megabytes, seconds = timed(partial(extra_megabytes, partial(model.fit, *made_up(*shape))))
        print_row(*(f"{size:,}" for size in shape), f"{seconds:.1f} s", f"{megabytes:.0f}")


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", minrisk.DataWarning)  # the test rows have new categories
    groups = (
        {"chosen": names}
        if names
        else {"tuned on": tables.TUNED_ON, "second group": tables.HELD_OUT}
    )
    print_row(*HEADING)
    print_row(*["---"] * len(HEADING))
    for title, group in groups.items():
        means = gmean(np.array([compare_on(name) for name in group]))
        print_row(f"**Geometric mean, {title}**", *[""] * 5, *shown(means))
    for name in [] if names else tables.SPLIT_AS_IN_USE:
        compare_on(name)


if __name__ == "__main__":
    growth() if sys.argv[1:] == ["growth"] else main(sys.argv[1:])
