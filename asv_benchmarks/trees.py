"""Imported trees beside their own libraries and beside compilers of trees, all on one thread.

Arguments choose tables. Fitted models and compiled peers are kept in build/trees, so the first run
takes some minutes longer than the next. tree_peers.py lists the optional peers.
"""

import pickle
import sys
import warnings
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import lightgbm
import numpy as np
import tree_peers
from benchmarks import tables
from benchmarks.data import SMALL
from compare import duration, heading, race, show, times
from sklearn.ensemble import RandomForestClassifier
from threadpoolctl import threadpool_limits

import minrisk

CACHE = Path(__file__).parents[1] / "build" / ("trees-small" if SMALL else "trees")
PREDICTED_ROWS = 500 if SMALL else 20_480
# For each table, the trees of its boosters and the leaves in each.
SIZES = {"bank": (100, 31), "flights": (500, 31), "hotel": (300, 63), "magic": (200, 255)}
COST = [[0, 1], [5, 0]]


class Workload:
    """One table, as a frame and as numbers, with the models that are fitted to it."""

    def __init__(self, name):
        self.name = name
        self.n_trees, self.n_leaves = (5, 7) if SMALL else SIZES[name]
        self.frame, self.y, tested, _ = self._cached("table", partial(tables.load, name))
        self.rows = tested.sample(PREDICTED_ROWS, replace=True, random_state=0)
        self.X, self.numbers = as_numbers(self.frame), as_numbers(self.rows)
        self.title = f"{name}, {self.n_trees} trees of {self.n_leaves} leaves"

    def _cached(self, kind, make):
        if not (path := CACHE / f"{self.name}-{kind}.pickle").exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())

    def lightgbm_file(self, with_categories=False):
        path = CACHE / f"{self.name}-{'categories' if with_categories else 'numbers'}.txt"
        if not path.exists():
            settings = {"objective": "binary", "learning_rate": 0.05, "verbose": -1}
            settings |= {"num_leaves": self.n_leaves, "num_threads": 1}
            data = lightgbm.Dataset(self.frame if with_categories else self.X, self.y)
            lightgbm.train(settings, data, self.n_trees).save_model(path)
        return path

    def xgboost(self):
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=self.n_trees, learning_rate=0.05, n_jobs=1)
        return self._cached("xgboost", partial(model.fit, self.X, self.y))

    def forest(self):
        model = RandomForestClassifier(5 if SMALL else 100, random_state=0)
        return self._cached("forest", partial(model.fit, self.X[:30_000], self.y[:30_000]))


def as_numbers(frame):
    """A matrix in which each category is its code."""
    codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
    return np.ascontiguousarray(frame.assign(**codes), float)


def agree(ours, theirs):
    """Peers that round the rows to float32 send a few of them down other branches."""
    ours, theirs = (np.asarray(p)[:, 1] if np.ndim(p) == 2 else p for p in (ours, theirs))
    return np.mean(np.abs(ours - theirs) < 1e-5) > 0.9


def against_compilers(work):
    path, X = work.lightgbm_file(), work.numbers
    booster = lightgbm.Booster(model_file=path)
    theirs = {"LightGBM": partial(booster.predict, X, num_threads=1)}
    theirs |= tree_peers.installed(path, X)
    result = race(
        work.title, partial(minrisk.import_model(booster).predict_proba, X), theirs, agree
    )
    ratios = {peer: times(seconds / result.seconds) for peer, seconds in result.peers.items()}
    cells = [ratios.get(peer, "") for peer in ["LightGBM", *tree_peers.PEERS]]
    show(work.title, f"{1e9 * result.seconds / len(X):.0f}", *cells)


def other_races(work):
    """The name, our call, the peer's, and the test of their answers."""
    booster, X = lightgbm.Booster(model_file=work.lightgbm_file()), work.numbers
    predict = partial(booster.predict, num_threads=1)
    policy = minrisk.Policy(booster, COST, calibration=None).fit(work.X, work.y)

    def decide_alike(decisions, proba):
        return np.array_equal(np.ravel(decisions), proba > 1 / 6)

    theirs = {"LightGBM": partial(predict, X)}
    yield "`Policy.predict`", partial(policy.predict, X), theirs, decide_alike
    ours, theirs = partial(policy.compile().predict, X[0]), {"LightGBM": partial(predict, X[:1])}
    yield "compiled policy, one row", ours, theirs, decide_alike
    if not work.frame.select_dtypes("category").empty:
        booster = lightgbm.Booster(model_file=work.lightgbm_file(with_categories=True))
        ours = partial(minrisk.import_model(booster).predict_proba, work.rows)
        theirs = {"LightGBM": partial(booster.predict, work.rows, num_threads=1)}
        yield "frame with categories", ours, theirs, agree
    sources = [("100 trees of full depth", "random forest", work.forest())]
    if find_spec("xgboost"):
        sources.append((f"{work.n_trees} trees of depth 6", "XGBoost", work.xgboost()))
    for name, peer, source in sources:
        ours = partial(minrisk.import_model(source).predict_proba, X)
        yield name, ours, {peer: partial(source.predict_proba, X)}, agree


def main(names):
    warnings.simplefilter("ignore", minrisk.DataWarning)  # the policy is fitted on training rows
    works = [Workload(name) for name in names or SIZES]
    with minrisk.num_threads(1), threadpool_limits(1):
        heading("LightGBM model", "ns a row", "LightGBM", *tree_peers.PEERS)
        for work in works:
            against_compilers(work)
        heading("Table", "Work", "minrisk", "Peer", "Ratio")
        for work in works:
            for contest in other_races(work):
                r = race(*contest)
                peer = f"{r.peer}, {duration(r.peers[r.peer])}"
                show(work.name, r.work, duration(r.seconds), peer, f"**{times(r.ratio)}**")


if __name__ == "__main__":
    main(sys.argv[1:])
